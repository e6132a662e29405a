"""`run` and `resume`, and following a session's events in whichever form fits."""

import os
from contextlib import aclosing
from typing import TYPE_CHECKING, Protocol

from surefoot.cli.invocation import Invocation
from surefoot.cli.render.jsonl import JsonRenderer, can_resume, event_json
from surefoot.core import events as ev
from surefoot.core.values import ExitCode, SurefootError, UsageError

if TYPE_CHECKING:
    from surefoot.api.session import Events, Session


class Renderer(Protocol):
    """Shows a stream's events, and sees to its questions."""

    async def __aenter__(self) -> "Renderer": ...

    async def __aexit__(self, *exception: object) -> None: ...

    def show(self, event: ev.AnyEvent) -> None: ...


async def run(invocation: Invocation) -> int:
    await require_model(invocation)
    session = await open_session(invocation, invocation.args.session)
    stream = session.send(invocation.args.message, attach=invocation.args.attach)
    try:
        return _leave(invocation, session, await follow(invocation, session, stream))
    except SurefootError as error:
        if not invocation.json or session.engine.journal.is_new:
            raise
        invocation.write_json(event_json(session.state.info) or {})
        invocation.complain(error)
        plan = session.plan.model_dump(mode="json") if session.plan else None
        resumable = session.id if can_resume(session) else None
        return invocation.write_result(error.exit_code, plan=plan, resume=resumable, unsent=invocation.args.message)


async def resume(invocation: Invocation) -> int:
    if invocation.interactive:
        from surefoot.cli.commands.chat import Chat

        return await Chat(invocation, invocation.args.id).talk(resume=True)
    session = await open_session(invocation, invocation.args.id)
    return _leave(invocation, session, await follow(invocation, session, session.resume()))


def _leave(invocation: Invocation, session: "Session", exit_code: ExitCode) -> int:
    if not invocation.json:
        say_how_to_return(invocation, session)
    return exit_code


def say_how_to_return(invocation: Invocation, session: "Session") -> None:
    journal = session.engine.journal
    if can_resume(session):
        invocation.say("cli.resume_to_answer" if session.state.run else "cli.resume_to_go_on", id=session.id)
    elif not (journal.is_new or journal.unrecorded):
        invocation.say("cli.saved_as", id=session.id)


async def require_model(invocation: Invocation) -> None:
    """In a terminal, lets someone who has set no model pick one. Elsewhere the run says what to set."""
    if invocation.interactive and not invocation.app.settings.model:
        from surefoot.cli.commands.first_run import pick_model

        await pick_model(invocation)


async def open_session(invocation: Invocation, session_id: str | None) -> "Session":
    """A stored session, which the options must agree with, or without an id a new one."""
    option = invocation.option
    if session_id is None:
        return invocation.app.create(
            option("host") or ev.LOCAL_HOST, cwd=option("cwd"), ssh_config=option("ssh_config")
        )
    session = invocation.app.open(session_id)
    info = session.state.info
    for name in ("host", "mode", "cwd", "ssh_config"):
        given, fixed = option(name), getattr(info, name)
        is_local_path = name == "ssh_config" or (name == "cwd" and info.host == ev.LOCAL_HOST)
        if given and given != fixed and not (is_local_path and fixed and _real(given) == _real(fixed)):
            flag = "--" + name.replace("_", "-")
            raise UsageError("cli.fixed_at_creation", option=flag, given=given, id=info.id, fixed=fixed or "-")
    if option("permission") not in (None, session.state.permission):
        await session.set_permission(option("permission"))
    return session


def _real(path: str) -> str:
    return os.path.realpath(os.path.expanduser(path))


async def follow(
    invocation: Invocation, session: "Session", stream: "Events", renderer: Renderer | None = None
) -> ExitCode:
    """Takes a stream from `send`, `resume` or `undo` to its end."""
    exit_code = ExitCode.FAILED
    with invocation.interrupting(session.quit):
        async with renderer or _renderer_for(invocation, session) as shown, aclosing(stream):
            async for event in stream:
                if isinstance(event, ev.Result):
                    exit_code = ExitCode.INTERRUPTED if invocation.interrupted else event.exit_code
                    event = event.model_copy(update={"exit_code": exit_code})
                shown.show(event)
    return exit_code


def _renderer_for(invocation: Invocation, session: "Session") -> Renderer:
    if invocation.json:
        return JsonRenderer(invocation, session)
    if invocation.interactive:
        from surefoot.cli.render.live import LiveRenderer

        return LiveRenderer(invocation, session)
    from surefoot.cli.render.plain import PlainRenderer

    return PlainRenderer(invocation, session)
