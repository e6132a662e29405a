"""Asks for the vitals, and reads what `scripts/vitals.sh` prints."""

import ipaddress
import json
import math
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from shlex import quote

from surefoot.core.text import digest, spelt_names
from surefoot.core.vitals import Service, ServiceRole, ServiceState, Vitals, service_name
from surefoot.hosts import script
from surefoot.hosts.base import VitalsRequest
from surefoot.hosts.shell import Message
from surefoot.policy.firewall import BY_OTHERS

MOST_CRASHES = 200
_COSTLY = ("services", "ports", "packages", "etc")
"""Parts that the host leaves out while their stamp is that of the last look."""
# One name that systemctl rejects would spoil the whole listing.
_UNIT = re.compile(r"\w[\w:.\\-]{0,120}(@\w[\w:.\\-]{0,120})?", re.ASCII)
_OF_LOGINS = re.compile(r"(user|user-runtime-dir|getty|autovt|serial-getty|container-getty)@|console-getty$")
_OF_EVERY_UNIT = re.compile(r'.*\.slice"?|sysinit\.target|-\.mount')
# A socket's instance for one connection. After a daemon-reload only its name tells that it is one.
_OF_A_CONNECTION = re.compile(r"@\d+(-[\da-f.:_]+){2,}\.service")
# DHCP clients, and the X11 displays that sshd forwards.
_PASSING_PORTS = re.compile(r"(.*:)?(68|546)/udp|(127\.0\.0\.1|\[::1\]):60[1-9]\d")
# Caches, locks and the backups that the account tools make.
_CHURN = re.compile(
    r"/etc/(ld\.so\.cache|mtab|adjtime|\.updated|\.pwd\.lock|blkid\.tab.*|lvm/cache/.*"
    r"|(passwd|group|g?shadow|sub[ug]id)(-|\.lock))|.*/\.[^/]+\.sw[px]"
)


Reader = Callable[[Collection[Message]], Vitals]


class Looks:
    """One host's looks. Each refusal by sudo is logged and may lock an account, so none is provoked twice."""

    def __init__(self, password: Callable[[], str | None]) -> None:
        self._password = password
        self._refused: set[str | None] = set()
        self._last: tuple[dict[str, Message], Vitals] = {}, Vitals()
        """The last look's stamps and listing of services, and the look."""

    def forget_refusals(self) -> None:
        self._refused.discard(None)

    @property
    def has_password(self) -> bool:
        return self._password() is not None

    @property
    def may_sudo(self) -> bool:
        return self._password() not in self._refused

    def note_refusal(self, messages: Iterable[Message]) -> None:
        if any(message.word == "unprivileged" for message in messages):
            self._refused.add(self._password())

    def prepare(self, sudo: bool, services: Collection[str], only_running: bool = False) -> tuple[str, Reader]:
        """The script for one look, and what reads its messages."""
        password = self._password()
        units = " ".join(f"{service_name(name)}.service" for name in services if _UNIT.fullmatch(name))
        known, last = self._last
        listed = (last.services or {}).values()
        settings = {
            "crashes": str(MOST_CRASHES),
            "named": units,
            "restarted": "1" * any(each.restarts for each in listed),
            "spare": ("root" if last.root else "login") * bool(only_running and known),
        }
        for part in _COSTLY:
            stamp = getattr(last, part) is not None and known.get(f"{part}_stamp")
            settings[part] = stamp.data.decode(errors="replace") if stamp else ""
        if any(each.state is ServiceState.CHANGING for each in listed):
            settings["services"] = ""  # A job that came after the stamp may go again without a trace.
        look = " ".join(f"sf_{name}={quote(value)}" for name, value in settings.items())
        look += f"\n{script.load('vitals')}\nlook"
        if sudo and password not in self._refused:
            look = f"sf_password={quote(password or '')}; as_root_or_login {quote(look)}"

        def read(messages: Collection[Message]) -> Vitals:
            if any(message.word == "unprivileged" for message in messages):
                self._refused.add(password)
            parts = {message.word: message for message in messages if message.values == ["0"]}
            if "same_services" in parts:  # They are read again, with the crashes and packages of now.
                parts["services"] = known["services"]
            same = {part: getattr(last, part) for part in _COSTLY if f"same_{part}" in parts and part not in parts}
            if "spared" in parts:
                same |= {part: getattr(last, part) for part in ("packages", "firewall", "etc")}
                parts = {word: each for word, each in known.items() if word in ("packages_stamp", "etc_stamp")} | parts
            found = read_vitals(parts.values(), same)
            self._last = {word: each for word, each in parts.items() if word.endswith(("_stamp", "services"))}, found
            return found

        return look, read

    def after(self, request: VitalsRequest | None) -> tuple[str, Callable[[list[Message]], None] | None]:
        """The same for a look that follows a command."""
        if request is None:
            return "", None
        look, read = self.prepare(request.sudo, request.services, request.only_running)

        def deliver(messages: list[Message]) -> None:
            if messages:
                request.deliver(read(messages))

        return ('[ "$status" != 0 ] || exit\n' if request.only_after_failure else "") + look, deliver


def read_vitals(messages: Iterable[Message], same: Mapping[str, dict[str, str]] = {}) -> Vitals:
    """`same` has the parts that the host left out, since they are as at the last look."""
    found = {message.word: message.data for message in messages if message.values == ["0"]}
    parts = {
        word: spelt_names(data) if word == "etc" else data.decode(errors="replace") for word, data in found.items()
    }
    # Some `date`s know no %N.
    clock = re.match(r"(\d+) (\d+(\.\d+)?)", parts.get("clock", ""))
    packages = same.get("packages") or _packages(parts.get("packages", ""))
    return Vitals(
        time=float(clock[2]) if clock else 0,
        root=bool(clock and clock[1] == "0"),
        boot_id=parts.get("boot", "").strip() or None,
        services=_services(parts, packages) if "services" in parts else None,
        ports=_ports(parts["ports"]) if "ports" in parts else same.get("ports"),
        packages=packages or None,
        firewall=_firewall(parts["firewall"]) if "firewall" in parts else same.get("firewall"),
        etc=_etc(parts.get("etc", "")) or same.get("etc"),
    )


def _services(parts: dict[str, str], packages: Collection[str]) -> dict[str, Service]:
    enabled = set(parts.get("enabled", "").split())
    crashes = list(_crashes(parts.get("crashes", "")))
    last_crash = dict(crashes)
    # One service that crashes fast pushes the others' entries out of what was read.
    known_since = math.inf if "crashes" not in parts else crashes[0][1] if len(crashes) >= MOST_CRASHES else 0
    services = {}
    for block in parts["services"].split("\n\n"):
        unit = defaultdict(str, re.findall(r"^(\w+)=(.*)", block, re.MULTILINE))
        name, names = service_name(unit["Id"]), unit["Names"].split()
        at_boot = not enabled.isdisjoint(names)
        nothing_there = unit["LoadState"] == "not-found" and unit["ActiveState"] == "inactive" and not at_boot
        if not name or nothing_there or _OF_LOGINS.match(name):
            continue
        restarts, started_at = int(unit["NRestarts"] or 0), _seconds(unit["ExecMainStartTimestamp"])
        unmarked = unit["Restart"] == "no" and unit["UnitFileState"] == "static" and not at_boot
        stem = re.sub(r"@(\d+)?.*", r"-\1", name).rstrip("-")  # postgresql@15-main comes with postgresql-15
        needed = {*unit["Requires"].split(), *unit["BindsTo"].split()}
        services[name] = Service(
            state=_state(unit),
            role=_role(unit, at_boot),
            enabled=at_boot,
            may_end=unmarked or bool(unit["TriggeredBy"]),
            restarts=restarts,
            invocation=unit["InvocationID"][:8] or unit["ExecMainStartTimestamp"],
            started_at=started_at,
            crashed_at=last_crash.get(unit["Id"], 0 if started_at >= known_since else None) if restarts else 0,
            package=next((each for each in (f"{stem}-server", stem) if each in packages), ""),
            aliases=tuple(sorted({*map(service_name, names + unit["PartOf"].split())} - {name})),
            requires=tuple(sorted(service_name(each) for each in needed if not _OF_EVERY_UNIT.fullmatch(each))),
        )
    return services


def _crashes(text: str) -> Iterator[tuple[str, float]]:
    for line in text.splitlines():
        with suppress(ValueError, KeyError):
            entry = json.loads(line)
            yield str(entry["UNIT"]), int(entry["__REALTIME_TIMESTAMP"]) / 1e6


def _seconds(timestamp: str) -> int:
    with suppress(ValueError):
        return int(datetime.fromisoformat(timestamp[4:23]).replace(tzinfo=UTC).timestamp())
    return 0


def _state(unit: dict[str, str]) -> ServiceState:
    active = unit["ActiveState"]
    if "auto-restart" in unit["SubState"]:
        return ServiceState.WAITING if unit["Result"] == "success" else ServiceState.CRASHED
    if active in ("active", "reloading", "refreshing"):
        return ServiceState.EXITED if unit["SubState"] == "exited" else ServiceState.RUNNING
    if active not in ("failed", "inactive") or unit["Job"] not in ("", "0"):
        return ServiceState.CHANGING
    return ServiceState.FAILED if active == "failed" else ServiceState.STOPPED


def _role(unit: dict[str, str], enabled: bool) -> ServiceRole:
    scheduled = re.search(r"\.(timer|path)( |$)", unit["TriggeredBy"])
    # An enabled daemon, such as Docker, may have a socket or a bus name as well.
    called = not enabled and (unit["TriggeredBy"] or unit["BusName"] or _OF_A_CONNECTION.search(unit["Id"]))
    if scheduled or called or "yes" in (unit["Transient"], unit["StopWhenUnneeded"]):
        return ServiceRole.ON_DEMAND
    if unit["Type"] == "oneshot":
        return ServiceRole.ONE_SHOT if unit["RemainAfterExit"] == "yes" else ServiceRole.ON_DEMAND
    return ServiceRole.DAEMON


def _ports(text: str) -> dict[str, str]:
    ephemeral = re.search(r"^ephemeral (\d+) (\d+)", text, re.MULTILINE)
    low, high = map(int, ephemeral.groups()) if ephemeral else (49152, 65535)
    ports: dict[str, str] = {}
    for protocol, address, port, program in sorted(re.findall(r"^(tcp|udp) (\S+)[:.](\w+) ?(.*)", text, re.MULTILINE)):
        if re.fullmatch(r"[0-9A-F]{8,32}", address):  # /proc gives words in the processor's order
            words = struct.unpack(f">{len(address) // 8}I", bytes.fromhex(address))
            address, port = str(ipaddress.ip_address(struct.pack(f"<{len(words)}I", *words))), int(port, 16)
        address = address.strip("[]")
        where = "" if address in ("*", "0.0.0.0", "::") else f"[{address}]:" if ":" in address else f"{address}:"
        name = f"{where}{port}{'/udp' * (protocol == 'udp')}"
        # A range that was widened to take in most ports must not hide the services among them.
        if not (max(low, 32768) <= int(port) <= high or _PASSING_PORTS.fullmatch(name)):
            ports[name] = ports.get(name) or program
    return ports


@lru_cache(maxsize=4)
def _packages(text: str) -> dict[str, str]:
    versions = defaultdict(set)
    for name, version, status in re.findall(r"^(\S+) (\S+)(.*)", text, re.MULTILINE):
        if not status.endswith(("not-installed", "config-files")):
            versions[name].add(version)
    return {name: ", ".join(sorted(each)) for name, each in versions.items()}


def _firewall(text: str) -> dict[str, str]:
    """Takes nft's listing, iptables-save's or pfctl's. Empty chains are left out, since a mere listing makes them."""
    text = re.sub(r"(flags [\w,]*(?:dynamic|timeout)[^{}]*)elements = \{[^}]*\}", r"\1", text)
    tables = defaultdict(list)
    family, table, chain = "ip", "pf", ""
    for line in map(str.strip, text.splitlines()):
        if line in ("*ip", "*ip6"):
            family = line[1:]
        elif line.startswith(("table ", "*")):
            table, chain = f"{family} {line[1:]}" if line[0] == "*" else " ".join(line.split()[1:3]), ""
        elif line.endswith("{"):
            chain = line
        elif not re.fullmatch(r"|\}|COMMIT|#.*|type .* policy accept;|:\S+ (ACCEPT|-) .*", line):
            rule = chain + re.sub(r"\[\d+:\d+\]|packets \d+ bytes \d+", "", line)
            if not BY_OTHERS.search(f"{table} {rule}"):
                tables[table].append(rule)
    return {table: digest("\n".join(rules).encode())[:16] for table, rules in tables.items()}


@lru_cache(maxsize=4)
def _etc(text: str) -> dict[str, str]:
    # A folder's size and time only repeat what its entries show.
    return {
        path: owned if owned[0] == "d" else owned + written
        for owned, written, name in re.findall(r"^(\S+ \d+ \d+)( [^|\n]+)\|/etc/*(.*)", text, re.MULTILINE)
        if not _CHURN.fullmatch(path := f"/etc/{name}".rstrip("/"))
    }
