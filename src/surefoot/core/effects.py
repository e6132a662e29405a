"""What changed on a server between two looks, in a few entries."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum
from posixpath import dirname

from surefoot.core.access import OF_SSHD, Area, area_of, area_of_service
from surefoot.core.values import Value
from surefoot.core.vitals import Service, ServiceRole, ServiceState, Vitals

MOST_OF_A_KIND = 8
# These are listed last, so that what was asked for is among the names shown.
_RUNLEVEL = re.compile(r"/etc/rc.\.d/")
_LIBRARY = re.compile(r"lib|.*-(common|data|libs)\b")


class EffectKind(StrEnum):
    REBOOTED = "rebooted"
    INSTALLED = "installed"
    UPGRADED = "upgraded"
    REMOVED = "removed"
    FILE_CREATED = "file_created"
    FILE_CHANGED = "file_changed"
    FILE_REMOVED = "file_removed"
    SERVICE_STARTED = "service_started"
    SERVICE_RESTARTED = "service_restarted"
    SERVICE_STOPPED = "service_stopped"
    SERVICE_FAILED = "service_failed"
    PORT_LISTENS = "port_listens"
    PORT_CLOSED = "port_closed"
    FIREWALL_CHANGED = "firewall_changed"


class Effect(Value):
    kind: EffectKind
    name: str = ""
    detail: str = ""
    """A package's version, or a port's program."""
    count: int = 1
    """How many things it stands for: the files in the folder `name` or, with no name, the rest of its kind."""

    @property
    def may_cut_access(self) -> bool:
        """The account files change with every new user, and what acts on the login's own is known by its name."""
        if self.name.startswith("/"):
            return area_of(self.name) not in (None, Area.ACCOUNT) or self.name == "/etc/ssh"
        on_service = self.kind.startswith("service_") and area_of_service(self.name) is not None
        return on_service or self.kind is EffectKind.FIREWALL_CHANGED


def left_unloaded(found: Collection[Effect]) -> frozenset[Area]:
    """sshd's files have changed, and neither a restart nor a package's own scripts have loaded them."""
    by_package = any(each.kind in (EffectKind.INSTALLED, EffectKind.UPGRADED, EffectKind.REBOOTED) for each in found)
    ran = any(each.kind.startswith("service_") and area_of_service(each.name) is Area.SSHD for each in found)
    edited = {area_of(each.name) for each in found if each.name[:1] == "/"}
    return frozenset() if by_package or ran else OF_SSHD & edited


def effects(before: Vitals, after: Vitals) -> tuple[Effect, ...]:
    """Only what both looks could see is compared."""
    found = [Effect(kind=EffectKind.REBOOTED)] if after.rebooted_since(before) else []
    for compare in (_packages, _files, _services, _ports, _firewall):
        found += compare(before, after)
    return tuple(effect for kind in EffectKind for effect in _bounded([each for each in found if each.kind is kind]))


def _bounded(found: list[Effect]) -> list[Effect]:
    if len(found) <= MOST_OF_A_KIND:
        return found
    shown, rest = found[: MOST_OF_A_KIND - 1], found[MOST_OF_A_KIND - 1 :]
    return [*shown, Effect(kind=found[0].kind, count=sum(each.count for each in rest))]


def _differences(
    old: Mapping[str, str] | None, new: Mapping[str, str] | None
) -> list[tuple[str, str | None, str | None]]:
    if old is None or new is None or old == new:
        return []
    return [(key, old.get(key), new.get(key)) for key in sorted({key for key, _ in old.items() ^ new.items()})]


def _packages(before: Vitals, after: Vitals) -> Iterator[Effect]:
    for name, old, new in sorted(
        _differences(before.packages, after.packages), key=lambda d: bool(_LIBRARY.match(d[0]))
    ):
        kind = EffectKind.INSTALLED if old is None else EffectKind.REMOVED if new is None else EffectKind.UPGRADED
        yield Effect(kind=kind, name=name, detail=" -> ".join(filter(None, (old, new))))


def _files(before: Vitals, after: Vitals) -> Iterator[Effect]:
    differences = _differences(before.etc, after.etc)
    if not differences:
        return
    created = _surely_absent([path for path, old, _ in differences if old is None], before)
    removed = _surely_absent([path for path, _, new in differences if new is None], after)
    changed = [path for path, old, new in differences if old and new]
    for kind, paths in (
        (EffectKind.FILE_CREATED, _leaves(created)),
        (EffectKind.FILE_CHANGED, changed),
        (EffectKind.FILE_REMOVED, _leaves(removed)),
    ):
        yield from (Effect(kind=kind, name=name, count=count) for name, count in _by_folder(paths))


def _surely_absent(paths: list[str], look: Vitals) -> list[str]:
    """Leaves out what may only have been hidden in a folder that was closed to the login."""
    if look.root or not paths:
        return paths
    seen = look.etc or {}
    listed = {dirname(path) for path in seen}

    def in_open_folder(path: str) -> bool:
        while (path := dirname(path)) not in seen and path != dirname(path):
            pass
        return path in listed or not re.match(r"d.{6}(-|..[-T])", seen.get(path, ""))

    return list(filter(in_open_folder, paths))


def _leaves(paths: list[str]) -> list[str]:
    folders = {dirname(path) for path in paths}
    return [path for path in paths if path not in folders]


def _by_folder(paths: list[str]) -> list[tuple[str, int]]:
    """Folds the deepest paths into their folders until few are left. A file that is alone keeps its name."""
    groups = {path: path for path in paths}
    for depth in (5, 4, 3):
        if len(set(groups.values())) > MOST_OF_A_KIND:
            groups = {path: "/".join(path.split("/")[:depth]) for path in paths}
    counts = Counter(groups.values())
    groups = dict(sorted(groups.items(), key=lambda item: bool(_RUNLEVEL.match(item[0]))))
    return list({group if counts[group] > 1 else path: counts[group] for path, group in groups.items()}.items())


def _services(before: Vitals, after: Vitals) -> Iterator[Effect]:
    if before.services is None or after.services is None:
        return
    missing = Service(state=ServiceState.STOPPED)
    for name in sorted(before.services.keys() | after.services.keys()):
        old, new = before.services.get(name, missing), after.services.get(name, missing)
        if ServiceRole.ON_DEMAND in (old.role, new.role):
            continue
        kind = _service_effect(old, new, before.time)
        if kind and not (kind is EffectKind.SERVICE_RESTARTED and after.rebooted_since(before)):
            yield Effect(kind=kind, name=name)


def _service_effect(old: Service, new: Service, since: float) -> EffectKind | None:
    down = (ServiceState.STOPPED, ServiceState.FAILED)
    by_hand = new.restarted_by_hand(old)
    if new.state is ServiceState.FAILED:
        same = old.state is ServiceState.FAILED and old.invocation == new.invocation
        return None if same else EffectKind.SERVICE_FAILED
    if new.state is ServiceState.STOPPED or (new.state is ServiceState.EXITED and old.state is ServiceState.RUNNING):
        return None if old.state in down else EffectKind.SERVICE_STOPPED
    crashed = new.state is ServiceState.CRASHED or (new.restarts > 0 and (new.crashed_at or 0) > since)
    if crashed and (by_hand or not old.may_be_crashing(since)):
        return EffectKind.SERVICE_FAILED
    if old.state in down:
        return EffectKind.SERVICE_STARTED
    return EffectKind.SERVICE_RESTARTED if by_hand else None


def _ports(before: Vitals, after: Vitals) -> Iterator[Effect]:
    for port, old, new in _differences(before.ports, after.ports):
        if old is None or new is None:
            kind = EffectKind.PORT_LISTENS if old is None else EffectKind.PORT_CLOSED
            yield Effect(kind=kind, name=port, detail=old or new or "")


def _firewall(before: Vitals, after: Vitals) -> Iterator[Effect]:
    for table, _, _ in _differences(before.firewall, after.firewall):
        yield Effect(kind=EffectKind.FIREWALL_CHANGED, name=table)
