"""Whether a run left a server worse than it found it."""

from collections.abc import Collection, Iterator, Mapping
from enum import StrEnum

from surefoot.core.effects import EffectKind, effects
from surefoot.core.values import Phrase, Value
from surefoot.core.vitals import Service, ServiceRole, ServiceState, Vitals, is_named, service_name

_MISSING = Service(state=ServiceState.STOPPED)
_BRIEF, _STEADY = 30, 5
"""A brief life takes fewer seconds than the first. A steady one has lasted as many times as long as the second."""
_WORTH_WATCHING = (
    EffectKind.REBOOTED,
    EffectKind.SERVICE_STARTED,
    EffectKind.SERVICE_RESTARTED,
    EffectKind.SERVICE_STOPPED,
    EffectKind.SERVICE_FAILED,
)


class HarmKind(StrEnum):
    FAILED = "failed"
    CRASHING = "crashing"
    STUCK = "stuck"
    STOPPED = "stopped"
    DID_NOT_STAY_UP = "did_not_stay_up"
    NOT_BACK = "not_back"
    NOT_LISTENING = "not_listening"
    UNREACHABLE = "unreachable"
    LOCKED_OUT = "locked_out"
    SUDO_LOST = "sudo_lost"
    RESTORED = "restored"
    """The way in was cut, and the access settings have gone back."""


class Harm(Value):
    kind: HarmKind
    name: str
    host: str = ""

    @property
    def phrase(self) -> Phrase:
        return Phrase(code=f"verdict.harm_{self.kind}", values={"name": self.name}).on(self.host)

    @property
    def definite(self) -> bool:
        """Whether it counts at once. The rest may pass by itself or with a later step, and is judged at the end."""
        return self.kind is HarmKind.FAILED


def harm(
    baseline: Vitals,
    earlier: Vitals,
    now: Vitals,
    stops: Collection[str] = (),
    starts: Collection[str] = (),
    reloads: Collection[str] = (),
) -> tuple[Harm, ...]:
    """`earlier` is from the start of the hold. The rest is what the run plainly stopped, started and reloaded."""
    if baseline.services is None or now.services is None:
        silent = {name for look in (baseline, earlier) for name in _silent_programs(look, now, stops)}
        return tuple(Harm(kind=HarmKind.NOT_LISTENING, name=name) for name in sorted(silent))
    before, during = baseline.daemons, earlier.daemons
    silent = set(_silent_programs(baseline, earlier, stops)) & set(_silent_programs(baseline, now, stops))
    found = []
    for name, known in sorted({**before, **during, **now.services}.items()):
        old, held, new = (services.get(name, _MISSING) for services in (before, during, now.services))
        started, rebooted = is_named(name, known, starts), now.rebooted_since(baseline)
        # A stop excuses nothing once a script has started the service again, or a boot has.
        ran_again = (rebooted and new.enabled) or (not rebooted and new.invocation not in ("", old.invocation))
        is_back = new.alive or (ran_again and new.state is ServiceState.FAILED)
        stopped = any(is_named(name, each, stops) for each in (known, old)) and not is_back
        is_called = name in starts or (name in reloads and new.started_at >= int(baseline.time))
        if known.role is ServiceRole.ON_DEMAND and is_called and new.state is ServiceState.FAILED:
            found.append(Harm(kind=HarmKind.FAILED, name=name))
        if known.role is not ServiceRole.DAEMON or stopped:
            continue
        touched = started or (not rebooted and new.alive and new.restarted_by_hand(old))
        if old.alive:
            watched = touched or not old.may_be_crashing(baseline.time)
        elif rebooted:
            watched = started or (known.enabled and not old.enabled and bool(known.invocation))
        else:
            watched = started or (known.invocation not in ("", old.invocation) and (known.enabled or not known.may_end))
        if not watched:
            continue
        if new.state is ServiceState.FAILED:
            found.append(Harm(kind=HarmKind.FAILED, name=name))
        elif new.alive:
            # A program that prints its usage and exits 0 looks like a worker, but for its port or its past.
            ended_by = earlier.time if held.state is ServiceState.WAITING else now.time
            is_suspect = silent or _is_short_lived(old, held, baseline.time, ended_by)
            gives_up = is_suspect and touched and _ends(held, new) and old.alive and not old.cycles(baseline.time)
            may_cycle = old.alive or is_named(name, known, stops)  # With no past, only the plan can say so.
            if gives_up or _crashes(old, held, new, baseline.time, earlier.time, touched):
                found.append(Harm(kind=HarmKind.CRASHING, name=name))
            elif now.time > earlier.time and _hangs(held, new) and not _hangs(old, new):
                found.append(Harm(kind=HarmKind.STUCK, name=name))
            elif _ends(held, new) and ended_by - held.started_at < _BRIEF and not may_cycle:
                found.append(Harm(kind=HarmKind.DID_NOT_STAY_UP, name=name))
        elif old.alive and old.package and now.packages and old.package not in now.packages:
            found.append(Harm(kind=HarmKind.STOPPED, name=name))  # A purge leaves nothing that is enabled.
        elif kind := _ended(old, held, new, started=started, rebooted=rebooted):
            found.append(Harm(kind=kind, name=name))
        elif old.alive and not rebooted and _is_left_behind(old, new, before, now.services, starts):
            found.append(Harm(kind=HarmKind.STOPPED, name=name))
    return tuple(found)


def _is_left_behind(
    old: Service, new: Service, before: Mapping[str, Service], now: Mapping[str, Service], starts: Collection[str]
) -> bool:
    """systemd stops a service along with what it requires, and does not start it again with that."""

    def is_back(name: str) -> bool:
        if name not in before:  # a mount or a one-shot unit
            return is_named(name, _MISSING, starts)
        return name in now and now[name].alive and now[name].invocation != before[name].invocation

    return not (old.enabled or new.enabled) and any(map(is_back, old.requires))


def _ends(held: Service, new: Service) -> bool:
    return ServiceState.WAITING in (held.state, new.state) or new.restarts > held.restarts


def _is_short_lived(old: Service, held: Service, began: float, ended_by: float) -> bool:
    """For one whose `held` process has ended: that life was brief, and far shorter than the one before."""
    at_most = ended_by - held.started_at
    return at_most < _BRIEF and began - old.started_at > _STEADY * at_most


def _hangs(first: Service, then: Service) -> bool:
    return first.state is then.state is ServiceState.CHANGING and first.invocation == then.invocation


def _crashes(old: Service, held: Service, new: Service, began: float, hold_began: float, touched: bool) -> bool:
    if new.state is ServiceState.CRASHED:
        return True
    if new.crashed_at is not None:
        return new.crashed_at > hold_began
    # Without the journal a crash looks like a worker's clean exit, so only a new habit of restarting counts.
    if old.cycles(began) or ServiceState.WAITING in (held.state, new.state):
        return False
    ended_in_hold = new.restarts > held.restarts + (held.state is ServiceState.CRASHED)
    return ended_in_hold and (touched or new.restarts > old.restarts + 1)


def _ended(old: Service, held: Service, new: Service, *, started: bool, rebooted: bool) -> HarmKind | None:
    """For a service that has no process, and did not fail."""
    if new.state is ServiceState.EXITED and ServiceState.RUNNING not in (old.state, held.state):
        return None  # an init script that only sets something up
    if any(each.enabled and each.may_end for each in (held, new)):
        return None  # its socket brings it back
    if old.alive and rebooted:
        return HarmKind.NOT_BACK
    if old.alive and (new.enabled or (started and new.invocation in ("", old.invocation))):
        return HarmKind.STOPPED
    if started or (not old.alive and not rebooted and (held.alive or not old.enabled)):
        return HarmKind.DID_NOT_STAY_UP
    return None


def _silent_programs(baseline: Vitals, now: Vitals, stops: Collection[str]) -> Iterator[str]:
    if baseline.ports is None or now.ports is None:
        return
    opened = [program for port, program in now.ports.items() if port not in baseline.ports]
    listening = set(now.ports.values())
    names = [service_name(name).rstrip("*") for name in stops]
    for port, program in baseline.ports.items():
        if not program:
            # With no name to go by, any new port may be this one moved, and any stop may be this one's.
            if port not in now.ports and not opened and not stops:
                yield port
            continue
        may_be_hidden = now.ports.get(port) == "" or "" in opened
        # A service and its program seldom differ by more than an ending: ssh and sshd, postgresql and postgres.
        stopped = any(name and (program.startswith(name) or name.startswith(program)) for name in names)
        if not (program in listening or may_be_hidden or stopped):
            yield program


def needs_hold(baseline: Vitals, now: Vitals, starts: Collection[str] = ()) -> bool:
    """Whether anything has been started or stopped, so that the host must be watched before `harm` can tell."""
    if starts or any(effect.kind in _WORTH_WATCHING for effect in effects(baseline, now.brief())):
        return True
    if baseline.services is None or now.services is None:
        return baseline.ports != now.ports
    before = baseline.daemons
    return any(
        new.restarts > old.restarts and not old.cycles(baseline.time)
        for name, new in now.daemons.items()
        if (old := before.get(name))
    )


def unsettled(earlier: Vitals, now: Vitals) -> bool:
    """Whether to hold once more: a service is still starting or stopping, or is only just back from a crash."""
    during = earlier.daemons
    return any(
        (new.state is ServiceState.CHANGING and new.restarts == 0)
        or (held.state is ServiceState.CRASHED and new.state is ServiceState.RUNNING)
        for name, new in now.daemons.items()
        for held in [during.get(name, _MISSING)]
    )
