"""Looking at what is stored: `sessions`, `show`, `report` and `memory`."""

import shutil
import sys
import time
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING

from surefoot.cli.invocation import Invocation
from surefoot.core.state import Status
from surefoot.core.text import ELLIPSIS, one_line
from surefoot.core.values import ExitCode, UsageError
from surefoot.views.text import visible

if TYPE_CHECKING:
    from surefoot.api.snapshot import Snapshot


def sessions(invocation: Invocation) -> int:
    entries = [entry for entry in invocation.app.sessions() if invocation.args.host in (None, entry.host)]
    words = invocation.words
    if invocation.json:
        for entry in entries:
            invocation.write_json(entry.model_dump(mode="json"))
    elif not entries:
        invocation.say("cli.no_sessions")
    else:
        rows = [(e.id, when(e.updated), words(f"cli.status_{e.status}"), e.host, e.title) for e in entries]
        print_table([words("cli.sessions_heading").split(","), *rows], cut=sys.stdout.isatty())
    return ExitCode.FINISHED


def show(invocation: Invocation) -> int:
    snapshot = invocation.app.look(invocation.args.id)
    state = snapshot.state
    if not invocation.json:
        from surefoot.cli.render.plain import print_session

        print_session(invocation, snapshot)
        return ExitCode.FINISHED
    invocation.write_json(
        {
            **state.info.model_dump(mode="json", include={"id", "host", "mode", "cwd", "rollout"}),
            "permission": state.permission,
            "title": state.title,
            "status": status_of(snapshot),
            "live": snapshot.live,
            "plan": snapshot.plan.model_dump(mode="json") if snapshot.plan else None,
            "question": snapshot.question.model_dump(mode="json") if snapshot.question else None,
            "usage": state.usage.model_dump(),
        }
    )
    return ExitCode.FINISHED


def status_of(snapshot: "Snapshot") -> Status:
    """As `sessions` lists it: a crash that nobody has settled yet is an interruption."""
    crashed = bool(snapshot.events) and snapshot.events[-1].seq == 0
    return Status.INTERRUPTED if crashed and not snapshot.state.run else snapshot.state.status


def report(invocation: Invocation) -> int:
    from surefoot.views.report import report as session_report

    snapshot = invocation.app.look(invocation.args.id)
    return print_report(
        invocation, snapshot.state.info.id, session_report(snapshot.events, snapshot.state, invocation.words)
    )


def print_report(invocation: Invocation, id: str, markdown: str) -> int:
    if invocation.json:
        invocation.write_json({"id": id, "report": markdown})
    else:
        print(markdown, end="", flush=True)
    return ExitCode.FINISHED


def memory(invocation: Invocation) -> int:
    list_or_delete_facts(invocation, invocation.args.host, invocation.args.delete)
    return ExitCode.FINISHED


def list_or_delete_facts(invocation: Invocation, host: str | None, delete: int | None) -> None:
    facts = invocation.app.facts(host)
    if delete is not None:
        doomed = next((fact for fact in facts if fact.id == delete), None)
        if doomed is None:
            raise UsageError("store.unknown_fact", id=delete)
        invocation.app.forget_fact(delete)
        invocation.say("cli.fact_deleted", host=doomed.host, fact=doomed.fact)
    elif invocation.json:
        for fact in facts:
            invocation.write_json(fact.model_dump())
    elif facts:
        print_table([invocation.words("cli.facts_heading").split(","), *((str(f.id), f.host, f.fact) for f in facts)])
    else:
        invocation.say("cli.no_facts")


def when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _cells(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def print_table(rows: Sequence[Sequence[str]], *, cut: bool = False) -> None:
    """By hand, since importing rich would add half to the time that `sessions` takes."""
    table = [[visible(one_line(cell)) for cell in row] for row in rows]
    widths = [max(map(_cells, column)) + 2 for column in zip(*table, strict=True)]
    room = max(shutil.get_terminal_size().columns - sum(widths[:-1]), 12)
    for *first, last in table:
        while cut and _cells(last) > room:
            last = last[: min(room, len(last) - 1) - 1] + ELLIPSIS
        print("".join(cell + " " * (width - _cells(cell)) for cell, width in zip(first, widths, strict=False)) + last)
    sys.stdout.flush()
