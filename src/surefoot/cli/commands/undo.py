"""`undo` and `forget`. Both show what will go, and ask first."""

from contextlib import aclosing
from typing import TYPE_CHECKING

from surefoot.cli.commands.driving import follow, open_session
from surefoot.cli.invocation import Invocation
from surefoot.cli.layout import Line, line, write
from surefoot.cli.render.drawing import diff_lines
from surefoot.core.actions import ABSENT
from surefoot.core.events import Notice
from surefoot.core.state.ledger import Undoable
from surefoot.core.values import ExitCode
from surefoot.views.words import Words

if TYPE_CHECKING:
    from surefoot.api.session import Events, Session


async def undo(invocation: Invocation) -> int:
    session = await open_session(invocation, invocation.args.id)
    return await undo_session(invocation, session, invocation.index("step"), invocation.index("plan"))


async def undo_session(invocation: Invocation, session: "Session", step: int | None, plan: int | None = None) -> int:
    scope = session.undoable(plan=plan, step=step)
    if not scope.files or invocation.option("yes"):
        return await follow(invocation, session, session.undo(plan=plan, step=step))
    if invocation.json:
        invocation.write_json({"type": "undo_preview", "paths": list(scope.writes), "commands": list(scope.commands)})
    else:
        write(invocation.console, preview_lines(scope, invocation.words))
    if not await invocation.confirmed("cli.undo_question", host=session.state.info.host):
        return ExitCode.FAILED
    return await follow(invocation, session, _without_preview(session.undo(plan=plan, step=step)))


async def _without_preview(stream: "Events") -> "Events":
    async with aclosing(stream):
        async for event in stream:
            if not (isinstance(event, Notice) and event.phrase.code == "tool.not_undoable"):
                yield event


def preview_lines(scope: Undoable, words: Words) -> list[Line]:
    lines = []
    for path, changes in scope.writes.items():
        code = "cli.undo_removes" if changes[0].before == ABSENT else "cli.undo_restores"
        lines.append(line((words(code, path=path), "bold")))
        lines += [row for change in changes for row in diff_lines(change.diff)]
    lines += [line((words("tool.not_undoable", command=text), "amber")) for text in scope.commands]
    return [*lines, Line()]


async def forget(invocation: Invocation) -> int:
    app = invocation.app
    session_id = app.resolve(invocation.args.id)
    # From the list rather than the log, so that a damaged session can be forgotten too.
    title = next((entry.title for entry in app.sessions() if entry.id == session_id), "")
    if not await invocation.confirmed("cli.forget_question", id=session_id, title=title):
        return ExitCode.FAILED
    app.forget(session_id)
    invocation.say("cli.forgotten", id=session_id)
    return invocation.write_result(ExitCode.FINISHED)
