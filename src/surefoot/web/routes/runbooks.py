"""The API for what a rollout needs first: a runbook and hosts. It keeps nothing."""

import asyncio
from collections.abc import Collection

from fastapi import APIRouter
from pydantic import Field

from surefoot.api.fleet import Fleet, Rollout
from surefoot.core.values import UsageError, Value
from surefoot.fleet.members import enlist
from surefoot.fleet.model import Description
from surefoot.runbooks import inventory, load
from surefoot.runbooks.inventory import Listed
from surefoot.runbooks.schema import Runbook
from surefoot.store.home import decode
from surefoot.views.text import visible, visible_output
from surefoot.views.words import Words
from surefoot.web.live.state import Body, ServerState, TheServer, TheWords, explain
from surefoot.web.routes.sessions import Upload

router = APIRouter()
HOSTS_LIMIT = 32 * 1024 * 1024
_NAMES_SHOWN = 8
_SAMPLE_SECRET = "x7Kq2mVd9RtLw4Zp"


class RunbookText(Body):
    text: str = Field(repr=False)
    name: str = Field("", max_length=2000)
    """The file that it came from, for errors to name."""


class HostChoice(Body):
    picked: tuple[str, ...] = Field((), max_length=inventory.MOST_HOSTS)
    typed: str = Field("", repr=False)
    """In the form of a host list."""
    file: Upload | None = Field(None, repr=False)
    limit: str = Field("", max_length=2000)


class NewRollout(Body):
    runbook: RunbookText
    hosts: HostChoice
    variables: dict[str, str] = Field({}, repr=False)
    """Secrets among them stay in memory. No request returns them."""
    cwd: str = Field("", max_length=4096, pattern=r"^[^\x00]*$")
    canary: int | None = None
    batch: str | None = Field(None, max_length=20)
    max_fail: int | None = None
    check: bool = False


class RolloutDefaults(Value):
    canary: int
    batch: str
    max_fail: int
    upload_limit: int


class SavedRunbook(Value):
    text: str
    warnings: tuple[str, ...]


class Variable(Value):
    name: str
    secret: bool
    hint: str
    """What applies if it is left empty."""


class RunbookFacts(Value):
    summary: str = ""
    variables: tuple[Variable, ...] = ()
    problem: str = ""
    line: int | None = None


class HostFacts(Value):
    summary: str = ""
    problem: str = ""


def _text(content: bytes, name: str, limit: int) -> str:
    if len(content) > limit:
        raise UsageError("input.too_large", file=name, limit=limit // 1024)
    return decode(content, name)


def _runbook(given: RunbookText, words: Words) -> Runbook:
    name = given.name or words("fleet.runbook")
    return load.parse_runbook(_text(given.text.encode(), name, load.SIZE_LIMIT), name)


def _hosts(choice: HostChoice, wanted: Collection[str], words: Words) -> list[Listed]:
    sources = [(choice.file.name, choice.file.data)] if choice.file else []
    sources += [(words("rollouts.typed_hosts"), choice.typed.encode())] if choice.typed.strip() else []
    hosts: dict[str, Listed] = {}
    for name, content in sources:
        for host in inventory.parse_hosts(_text(content, name, HOSTS_LIMIT), name, wanted):
            known = hosts.setdefault(host.name.lower(), host)
            known.variables |= host.variables
            known.groups |= host.groups
    together = inventory.with_named(list(hosts.values()), choice.picked)
    return inventory.limited(together, [choice.limit]) if choice.limit.strip() else together


def _variables(runbook: Runbook, words: Words) -> tuple[Variable, ...]:
    """A field is masked if its default is a secret, or if its name would make one of a value."""
    trials: tuple[dict[str, str], ...] = ({}, dict.fromkeys(runbook.vars, _SAMPLE_SECRET))
    secret = {name for given in trials for name in enlist(runbook, [Listed("local")], given)[0].secret_names}

    def hint(name: str, default: str | None) -> str:
        if default is None:
            return words("rollouts.secret_asked")
        return words("rollouts.secret_default") if name in secret else visible(default)

    return tuple(Variable(name=name, secret=name in secret, hint=hint(name, v)) for name, v in runbook.vars.items())


async def create_rollout(new: NewRollout, server: ServerState, words: Words) -> Rollout:
    runbook = _runbook(new.runbook, words)
    # What was typed into a masked field is a secret, whether or not it looks like one.
    masked = {each.name: None for each in _variables(runbook, words) if each.secret and each.name in new.variables}
    runbook = runbook.model_copy(update={"vars": runbook.vars | masked})
    hosts = await asyncio.to_thread(_hosts, new.hosts, runbook.vars, words)
    rollout = Fleet(server.surefoot).create(
        runbook,
        listed=hosts,
        variables=new.variables,
        cwd=new.cwd or None,
        ssh_config=server.start.ssh_config,
        check=new.check,
        canary=new.canary,
        batch=new.batch,
        max_fail=new.max_fail,
    )
    # No file is there to read again, so a resumed rollout asks once, and would give one host's secret to all.
    values: dict[str, str | None] = {}
    for host, member in zip(hosts, rollout.record.members, strict=True):
        for name in set(member.secret_names) - {*member.secret_defaults, *new.variables}:
            if values.setdefault(name, host.variables.get(name)) != host.variables.get(name) and not new.check:
                raise UsageError("rollouts.secret_by_host", name=name)
    return rollout


@router.get("/rollout-defaults")
async def read_defaults() -> RolloutDefaults:
    pace = {name: Description.model_fields[name].default for name in ("canary", "batch", "max_fail")}
    return RolloutDefaults(**pace, upload_limit=HOSTS_LIMIT)


@router.get("/sessions/{session_id}/runbook")
async def draft_runbook(session_id: str, server: TheServer, words: TheWords) -> SavedRunbook:
    text, notes = Fleet(server.surefoot, words).draft(session_id)
    return SavedRunbook(text=text, warnings=tuple(map(visible_output, notes)))


@router.post("/runbooks/text")
async def decode_runbook(upload: Upload) -> RunbookText:
    return RunbookText(text=_text(upload.data, upload.name, load.SIZE_LIMIT), name=visible(upload.name)[:200])


@router.post("/runbooks/facts")
async def inspect_runbook(given: RunbookText, words: TheWords) -> RunbookFacts:
    try:
        runbook = _runbook(given, words)
    except UsageError as error:
        line = error.phrase.values.get("line")
        return RunbookFacts(problem=explain(error.phrase, words), line=int(line) if line else None)
    summary = words("rollouts.runbook_summary", goal=visible(runbook.goal), steps=len(runbook.steps))
    return RunbookFacts(summary=summary, variables=_variables(runbook, words))


@router.post("/host-lists/facts")
async def inspect_hosts(choice: HostChoice, words: TheWords) -> HostFacts:
    try:
        hosts = await asyncio.to_thread(_hosts, choice, (), words)
    except UsageError as error:
        return HostFacts(problem=explain(error.phrase, words))
    names = [visible(host.name) for host in hosts[:_NAMES_SHOWN]] + ["…"] * (len(hosts) > _NAMES_SHOWN)
    return HostFacts(summary=words("fleet.host_list", count=len(hosts), names=words("tally.comma").join(names)))
