"""The chat: messages, slash commands, and the runs between them."""

import asyncio
import os
import shlex
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from prompt_toolkit import print_formatted_text
from prompt_toolkit.formatted_text import FormattedText

from surefoot.cli.args.parsing import one_of, whole_number
from surefoot.cli.commands.driving import open_session, require_model, say_how_to_return
from surefoot.cli.commands.records import list_or_delete_facts
from surefoot.cli.invocation import Invocation
from surefoot.cli.keyboard import Quit
from surefoot.cli.render.message_box import SLASH_COMMANDS, MessageBox
from surefoot.core import events as ev
from surefoot.core.hosts import brief
from surefoot.core.settings import Permission
from surefoot.core.values import ExitCode, SurefootError, UsageError
from surefoot.views.text import visible
from surefoot.views.worded import progress_text, worded

if TYPE_CHECKING:
    from surefoot.api.session import Events, Session
    from surefoot.cli.render.live_session import LiveTranscript

_FIRST_FRAME = 0.02


async def chat(invocation: Invocation) -> int:
    if not invocation.interactive:
        raise UsageError("cli.chat_needs_terminal")
    await require_model(invocation)
    return await Chat(invocation, invocation.args.session).talk()


class Chat:
    def __init__(self, invocation: Invocation, session_id: str | None) -> None:
        self._invocation, self._session_id = invocation, session_id
        self._history = invocation.app.history
        self._words = invocation.words
        self._box = MessageBox(invocation.keyboard, self._words, self._history.messages())
        self._attachments = invocation.app.read_attachments(invocation.option("attach") or ())
        self._opening: asyncio.Task[Session] | None = None
        self._warming: asyncio.Task[None] | None = None
        self._unsent = ""
        self._replaces: int | None = None
        """The run whose message got no reply. Sending again takes its place."""

    async def talk(self, *, resume: bool = False) -> int:
        exit_code = ExitCode.FINISHED
        try:
            stored = await self._open() if self._session_id else None
            self._greet(stored)
            if stored:
                self._recall(stored)
            if resume:
                await self._attempt("/resume")
            while not self._invocation.interrupted:
                await self._attempt(await self._read())
        except Quit as quit:
            exit_code = quit.args[0] if quit.args else exit_code
        finally:
            for task in filter(None, (self._opening, self._warming)):
                task.cancel()
        if self._opening and self._opening.done() and not self._opening.cancelled():
            session = self._opening.result()
            say_how_to_return(self._invocation, session)
            return exit_code or (ExitCode.WAITING if session.state.run else ExitCode.FINISHED)
        return exit_code

    def _greet(self, stored: "Session | None") -> None:
        settings, option = self._invocation.app.settings, self._invocation.option
        host = brief(filter(None, (*(option("limit") or [option("hosts")]), *(option("host") or ())))) or ev.LOCAL_HOST
        mode, tier = settings.mode, settings.permission
        if stored:
            host, mode, tier = stored.state.info.host, stored.state.info.mode, stored.state.permission
        facts = " · ".join(filter(None, (mode, tier, settings.model)))
        parts = [("bold", "Surefoot "), ("bold ansicyan", host), ("", f" · {facts}\n")]
        parts.append(("ansibrightblack", self._words("cli.greeting")))
        print_formatted_text(FormattedText((style, visible(text)) for style, text in parts))

    def _recall(self, session: "Session") -> None:
        """Shows the latest exchange, so that the user knows where things stand."""
        from surefoot.cli.layout import write
        from surefoot.cli.render.plain import print_events
        from surefoot.cli.render.transcript import SHORT, Transcript

        events = self._invocation.app.look(session.id, runs=1).events
        print_events(self._invocation, transcript := Transcript(self._words, most_lines=SHORT), events)
        write(self._invocation.console, transcript.verdict())

    def _open(self) -> "asyncio.Task[Session]":
        """The engine, and then the model, load while the user types."""

        async def load() -> "Session":
            await asyncio.sleep(_FIRST_FRAME)
            await asyncio.to_thread(import_module, "surefoot.cli.render.live_session")
            session = await open_session(self._invocation, self._session_id)
            self._warming = session.warm_up(self._show_progress)
            self._warming.add_done_callback(lambda _: self._box.show_progress(""))
            return session

        def fail_early(task: "asyncio.Task[Session]") -> None:
            if not task.cancelled() and (error := task.exception()):
                self._box.fail(error)

        if self._opening is None:
            self._opening = asyncio.create_task(load())
            self._opening.add_done_callback(fail_early)
        return self._opening

    def _show_progress(self, event: ev.AnyEvent) -> None:
        if isinstance(event, ev.Progress):
            self._box.show_progress(progress_text(worded(event, self._words)))

    async def _read(self) -> str:
        print(flush=True)
        unsent, self._unsent = self._unsent, ""
        return await self._box.read(unsent, [file.name for file in self._attachments], self._open)

    async def _attempt(self, text: str) -> None:
        name, argument = [*text.split(maxsplit=1), "", ""][:2]
        if name == "/quit":
            raise Quit
        if not (name or self._attachments):
            return
        session = await self._open()
        if name:
            self._history.add(session.id, session.redact(text))
        try:
            if name in SLASH_COMMANDS and name != "/plan":
                await getattr(self, f"_slash_{name[1:]}")(session, argument.strip())
            else:
                await self._send(session, text)
        except SurefootError as error:
            self._invocation.complain(error)

    async def _send(self, session: "Session", text: str) -> None:
        self._unsent = text
        if session.state.blocks_messages:
            raise UsageError("cli.plan_in_the_way")
        renderer = await self._follow(session, session.send(text, attach=self._attachments, replace=self._replaces))
        if renderer.broke and renderer.unanswered:
            self._replaces = renderer.unanswered.seq
            self._invocation.say("cli.not_sent")
        else:
            self._unsent, self._attachments, self._replaces = "", [], None
            self._hint(session)

    async def _follow(self, session: "Session", stream: "Events") -> "LiveTranscript":
        from surefoot.cli.render.live_session import LiveTranscript

        renderer = LiveTranscript(self._invocation, session)
        await renderer.follow(stream)
        renderer.conclude()
        if renderer.wants_to_quit:
            raise Quit(ExitCode.INTERRUPTED)
        return renderer

    def _hint(self, session: "Session") -> None:
        if session.can_resume and not self._invocation.interrupted:
            self._invocation.say("cli.slash_resume_to_answer" if session.state.run else "cli.slash_resume_to_go_on")

    async def _slash_resume(self, session: "Session", argument: str) -> None:
        _refuse_argument("/resume", argument)
        if session.can_resume:
            await require_model(self._invocation)
        renderer = await self._follow(session, session.resume())
        if self._replaces is not None and not renderer.broke:
            self._attachments, self._replaces = [], None
        self._hint(session)

    async def _slash_attach(self, session: "Session", argument: str) -> None:
        names = [argument] if argument else []
        if not os.path.lexists(os.path.expanduser(argument)):
            with suppress(ValueError):  # A file dropped on the window arrives quoted.
                names = shlex.split(argument)
        self._attachments = self._invocation.app.read_attachments([*self._attachments, *names]) if names else []
        files = ", ".join(file.name for file in self._attachments)
        self._invocation.say("cli.attached" if files else "cli.nothing_attached", files=files)

    async def _slash_permission(self, session: "Session", argument: str) -> None:
        if argument:
            await session.set_permission(one_of(tuple(Permission), argument, "/permission"))
        self._invocation.say("cli.tier_now", tier=session.state.permission)
        for tier in [session.state.permission] if argument else Permission:
            print(f"  {tier:<9} {self._words(f'cli.tier_{tier}')}", flush=True)

    async def _slash_undo(self, session: "Session", argument: str) -> None:
        from surefoot.cli.commands.undo import undo_session

        await undo_session(self._invocation, session, whole_number(argument, "/undo") - 1 if argument else None)

    async def _slash_memory(self, session: "Session", argument: str) -> None:
        verb, _, number = argument.lstrip("-").partition(" ")
        _refuse_argument("/memory", "" if verb == "delete" else argument)
        delete = whole_number(number.strip(), "/memory delete") if verb else None
        info = session.state.info
        list_or_delete_facts(self._invocation, [host.target for host in info.hosts] or [info.host], delete)

    async def _slash_help(self, session: "Session", argument: str) -> None:
        for name, arguments in SLASH_COMMANDS.items():
            print(f"  {f'{name} {arguments}':<20}{self._words(f'cli.slash_{name[1:]}')}")
        self._invocation.say("cli.keys")


def _refuse_argument(name: str, argument: str) -> None:
    if argument:
        raise UsageError("cli.argument_extra", argument=argument, usage=f"{name} {SLASH_COMMANDS[name]}".strip())
