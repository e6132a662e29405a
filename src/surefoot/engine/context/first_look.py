"""What most jobs would spend their first round on. It holds no log text, and never tries sudo."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from surefoot.actions.base import Context, Halt, Petition
from surefoot.actions.output import OutputSink
from surefoot.actions.process import execute
from surefoot.core.text import clip, size
from surefoot.core.vitals import Service, ServiceRole, ServiceState, Vitals
from surefoot.engine.context import prompts
from surefoot.engine.drafting import new_id
from surefoot.hosts.base import HostError, ShellCommand, VitalsRequest
from surefoot.policy.gate import RunCommand
from surefoot.tools.toolbox import require_same_machine

PATIENCE = 5.0
CLOSER_PATIENCE = 1.0
BUDGET = 1900
FULL_PERCENT = 85
_LINE_BYTES = 450
_SERVICES, _PORTS = "systemctl list-units", "ss -ltnp"
"""The vitals show the same, so what forbids these forbids that too."""
_READS = {
    "date": "date '+%a %F %T %z'",
    "space": "df -Pl",
    "inodes": "df -Pil",
    "errors": "journalctl -q -p err --since=-24h -n 2000 -o cat --output-fields=_SYSTEMD_UNIT"
    " | sort | uniq -c | sort -rn",
}
_SUDO = {
    None: "",
    False: "sudo: has worked here before",
    True: "sudo: has worked here before, with a password that the user gives",
}
_WORD = re.compile(r"(?<![\w:/.~@+-])(?:~/)?[\w/.@+-]+", re.ASCII)
"""None needs quoting in a command."""
_SHOW_UNIT = (
    "systemctl show -p FragmentPath,DropInPaths,User,WorkingDirectory,EnvironmentFiles,Result,ExecMainStatus -- {name};"
    " systemctl show -p ExecStart -- {name} | head -n 1 | cut -d ';' -f 1"
)
"""Of its command only the program is kept: any argument may be a password."""
_ENTRY = re.compile(r"^[-a-z][-rwxsStT]{9}.*", re.MULTILINE)
_SEARCHED = 4000
_MOST_CLOSER = 3
_MOST_ENTRIES = 12
_PLUMBING = re.compile(r"systemd-|dbus")


async def first_look(context: Context) -> str:
    """Empty if the host is too slow to tell: the model can look for itself."""
    state, looks = context.journal.state, list[Vitals]()
    with suppress(Halt, HostError):
        await require_same_machine(context)
        parts = await _read(context, _READS, PATIENCE, VitalsRequest(looks.append))
        services = next((look for look in looks if _is_allowed(context, _SERVICES)), None)
        lines = (
            *_from_reads(parts),
            *(_services(services) if services else ()),
            *(_ports(look) for look in looks if _is_allowed(context, _PORTS)),
            _SUDO[context.store.sudo_needed_password(state.info.host)],
        )
        overview = context.redactor.redact("\n".join(filter(None, lines)))
        message = state.runs[-1].text if state.runs else ""
        if found := overview + await _closer_look(context, message, services, BUDGET - size(overview)):
            return f"{prompts.FIRST_LOOK}\n{prompts.data(found)}"
    return ""


def _is_allowed(context: Context, command: str) -> bool:
    verdict = context.gate.judge(intent := RunCommand(command))
    return not verdict.change and context.gate.authority(Petition(intent), None) is not None


async def _read(
    context: Context, reads: Mapping[str, str], patience: float, vitals: VitalsRequest | None = None
) -> dict[str, str]:
    """The redacted output of each read that the gate lets run unasked."""
    allowed = {name: read for name, read in reads.items() if _is_allowed(context, read)}
    if not (allowed or vitals):
        return {}
    mark = f"#{new_id()}"  # No output can pass for it.
    text = "".join(f"echo '{mark}'; {{ {read}; }} 2>/dev/null\n" for read in allowed.values())
    command = ShellCommand(f"{text}true", env={"LC_ALL": "C"}, vitals=vitals)
    output = (await execute(context, command, OutputSink(context.redactor), patience)).output
    return dict(zip(allowed, output.split(f"{mark}\n")[1:], strict=False))


async def _closer_look(context: Context, message: str, look: Vitals | None, room: int) -> str:
    """At failing services, and the services and paths that the message names. What does not fit is left out."""
    words = list(dict.fromkeys(word.rstrip(".") for word in _WORD.findall(message[:_SEARCHED])))
    paths = [word for word in words if word.startswith(("/", "~/")) and word.strip("/")][:_MOST_CLOSER]
    known, failing = (_own_services(look), _failing(look)) if look else ({}, [])
    named = [name for word in words if (name := word.removesuffix(".service")) in known]
    services = list(dict.fromkeys((*named, *failing)))[:_MOST_CLOSER]
    reads = {f"service {name}": _SHOW_UNIT.format(name=shlex.quote(name)) for name in services}
    reads |= {f"ls -lAh {path}": f"ls -lAh {path} | head -n {_MOST_ENTRIES + 2}" for path in paths}
    shown = ""
    for name, output in (await _read(context, reads, CLOSER_PATIENCE)).items():
        text = _unit(output) if name.startswith("service ") else _listing(output)
        if text and size(longer := f"{shown}\n{context.redactor.redact(name)}:{text}") <= room:
            shown = longer
    return shown


def _unit(properties: str) -> str:
    lines = properties.replace("ExecStart={ path=", "program=").splitlines()
    telling = (each.strip() for each in lines if not each.endswith(("=", "=success", "Status=0")))
    return ";".join(f" {clip(each, 200)}" for each in telling)


def _listing(output: str) -> str:
    lines = [" ".join(each.split()) for each in _ENTRY.findall(output)]
    was_cut = output.count("\n") > _MOST_ENTRIES + 1  # The first line is the total.
    return "".join(f"\n{each}" for each in lines[:_MOST_ENTRIES]) + "\n(and more)" * was_cut


def _listed(heading: str, entries: Iterable[str]) -> str:
    shown: list[str] = []
    entries = [clip(each, 100) for each in entries]
    for each in entries:
        if size(", ".join((*shown, each))) > _LINE_BYTES:
            shown.append(f"and {len(entries) - len(shown)} more")
            break
        shown.append(each)
    return f"{heading}: {', '.join(shown) or 'none'}"


def _from_reads(parts: dict[str, str]) -> Iterator[str]:
    if date := parts.get("date", "").strip():
        yield f"date: {date}"
    if parts.get("space"):
        usage = (
            f"{folder} {percent}%{' of inodes' * (kind == 'inodes')}"
            for kind in ("space", "inodes")
            for percent, folder in re.findall(r"^(?!/dev/loop).* (\d+)% +(/.*)", parts.get(kind, ""), re.MULTILINE)
            if int(percent) >= FULL_PERCENT
        )
        yield _listed(f"disks {FULL_PERCENT}% full or more", usage)
    # An older journalctl ignores the field and prints messages. Only what is shaped like a service's name is kept.
    if counts := re.findall(r"^ *(\d+) ([\w@.:-]+)\.service$", parts.get("errors", ""), re.MULTILINE):
        yield _listed("journal errors in 24 h", (f"{name} {count}" for count, name in counts[:8]))


def _own_services(look: Vitals) -> dict[str, Service]:
    return {name: each for name, each in sorted((look.services or {}).items()) if not _PLUMBING.match(name)}


def _failing(look: Vitals) -> list[str]:
    services = sorted((look.services or {}).items())
    return [name for name, each in services if each.state is ServiceState.FAILED or each.may_be_crashing(look.time)]


def _services(look: Vitals) -> Iterator[str]:
    if look.services is None:
        return
    failing, own = _failing(look), _own_services(look).items()
    daemons = [(name, each) for name, each in own if each.role is ServiceRole.DAEMON and name not in failing]
    yield _listed("failed or crashing services", failing)
    if stopped := [name for name, each in daemons if each.enabled and each.state is ServiceState.STOPPED]:
        yield _listed("enabled but stopped", stopped)
    yield _listed("running", (name for name, each in daemons if each.alive))


def _ports(look: Vitals) -> str:
    ports = (f"{port} {program}".strip() for port, program in (look.ports or {}).items())
    return "" if look.ports is None else _listed("listening", ports)
