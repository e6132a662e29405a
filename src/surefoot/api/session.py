"""A session as objects: send a message, iterate typed events, answer questions."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from typing import Any

from pydantic import ValidationError

from surefoot.api.errors import in_words
from surefoot.core import events as ev
from surefoot.core.messages import Attachment
from surefoot.core.plan import Plan
from surefoot.core.questions import Answer, EditedStep, Question
from surefoot.core.settings import Permission
from surefoot.core.state import SessionState
from surefoot.core.values import ExitCode, UsageError
from surefoot.engine.session import Engine
from surefoot.engine.workspace import Workspace
from surefoot.hosts.base import Host
from surefoot.store.attachments import read_attachments
from surefoot.store.journal import Journal
from surefoot.tools.schema import complaint
from surefoot.tools.undo import Undoable as Undoable
from surefoot.tools.undo import undoable
from surefoot.views.worded import worded, worded_plan
from surefoot.views.words import Words

Events = AsyncGenerator[ev.AnyEvent, None]
"""Starts with `SessionStarted` and ends with `Result`. What cannot even start raises `SurefootError` instead."""


class Session:
    def __init__(
        self, workspace: Workspace, journal: Journal, words: Words, registry: set["Session"], host: Host | None = None
    ) -> None:
        self.engine = Engine(workspace, journal, host=host)
        self.words = words
        self._task: asyncio.Task[ExitCode] | None = None
        self._registry = registry
        registry.add(self)

    @property
    def id(self) -> str:
        return self.state.info.id

    @property
    def state(self) -> SessionState:
        return self.engine.state

    @property
    def plan(self) -> Plan | None:
        return worded_plan(self.state.plan, self.words) if self.state.plan else None

    @property
    def question(self) -> Question | None:
        """The question that a running stream is waiting on."""
        asked = self.engine.inbox.question
        return worded(asked, self.words) if asked else None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    @property
    def is_stored(self) -> bool:
        """False before the first message, and when the store has failed."""
        return not (self.engine.journal.is_new or self.engine.journal.unrecorded)

    @property
    def can_resume(self) -> bool:
        return self.is_stored and (self.state.run is not None or self.state.can_go_on)

    def redact(self, text: str) -> str:
        return self.engine.redactor.redact(text)

    def warm_up(self, emit: ev.Emit) -> asyncio.Task[None]:
        """Loads the model ahead of a message. `emit` gets the progress while no stream does."""
        self.engine.journal.listener = emit
        return asyncio.create_task(self.engine.warm_up())

    def send(
        self,
        text: str,
        *,
        attach: Sequence[Attachment | str | os.PathLike[str]] = (),
        plan: bool = False,
        replace: int | None = None,
    ) -> Events:
        """One run. `plan` forces a proposal; `replace` is the `seq` of an earlier `RunStarted` to start over from."""

        async def work() -> ExitCode:
            return await self.engine.send(text, read_attachments(attach), force_plan=plan, replace=replace)

        return self._stream(work)

    def resume(self, answer: Answer | None = None) -> Events:
        """Asks the open question again (or uses `answer` for it), or goes on with a run that broke."""
        return self._stream(lambda: self.engine.resume(answer), with_plan=True)

    def undo(self, *, step: int | None = None, path: str | None = None) -> Events:
        """Restores the files of the latest plan that changed any, of one step (from 0), or one file."""
        return self._stream(lambda: self.engine.undo(step=step, path=path))

    def undoable(self, *, step: int | None = None) -> Undoable:
        """What `undo` would restore, and what it cannot."""
        return undoable(self.state, step=step)

    def answer(
        self,
        question: Question | str,
        choice: str,
        *,
        steps: Sequence[EditedStep | dict[str, Any] | str] | None = None,
        check: str | None = None,
        note: str | None = None,
        value: str | None = None,
    ) -> None:
        """An answer that does not fit raises `UsageError`, and the question stays open."""
        question_id = question if isinstance(question, str) else question.id
        fields = {"id": question_id, "choice": choice, "steps": steps, "check": check, "note": note, "value": value}
        with in_words(self.words):
            try:
                answer = Answer.model_validate(fields)
            except ValidationError as error:
                raise UsageError("run.bad_answer", detail=complaint(error)) from None
            self.engine.inbox.answer(answer)

    def stop(self) -> None:
        """Cuts the stream, kills the running command and fails the step. It undoes nothing."""
        if self.busy:
            self.engine.runner.stop()

    def detach(self) -> None:
        """Nobody will answer: the run goes on to its next question, and waits there for `resume`."""
        if self.busy:
            self.engine.runner.detach()

    def quit(self) -> None:
        """A stop, after which any open question waits for `resume`."""
        if self.busy:
            self.engine.runner.quit()

    async def set_permission(self, permission: str) -> None:
        with in_words(self.words):
            await self.engine.record(ev.PermissionChanged(permission=Permission(permission)))

    async def dismiss_plan(self) -> None:
        """Puts away the panel of a plan that has ended."""
        with in_words(self.words):
            await self.engine.record(ev.PlanDismissed())

    async def cancel(self) -> None:
        """Stops, then cancels the plan and ends all grants."""
        await self._wind_down()
        with in_words(self.words):
            await self.engine.cancel()

    async def close(self) -> None:
        """Quits and disconnects. The stored session can be opened again."""
        await self._wind_down()
        await self.engine.close()
        self._registry.discard(self)

    async def _wind_down(self) -> None:
        if self._task:
            self.quit()
            await asyncio.gather(self._task, return_exceptions=True)

    async def _stream(self, work: Callable[[], Coroutine[Any, Any, ExitCode]], *, with_plan: bool = False) -> Events:
        with in_words(self.words):
            if self.busy:
                raise UsageError("run.already_running")
            queue: asyncio.Queue[ev.AnyEvent | None] = asyncio.Queue()
            journal, earlier_listener = self.engine.journal, self.engine.journal.listener
            opening: list[ev.AnyEvent] = [self.state.info]
            opening += [ev.PlanChanged(plan=self.plan)] if with_plan and self.plan else []

            def finish(task: asyncio.Task[ExitCode]) -> None:
                journal.listener = earlier_listener
                if not task.cancelled() and task.exception() is None:
                    queue.put_nowait(self._result(task.result()))
                queue.put_nowait(None)

            journal.listener = queue.put_nowait
            self.engine.runner.reset()
            self._task = task = asyncio.create_task(work())
            task.add_done_callback(finish)
            try:
                while event := await queue.get():
                    while opening:
                        yield opening.pop(0)
                    if not isinstance(event, ev.SessionStarted):
                        yield worded(event, self.words)
                task.result()
            finally:
                if not task.done():
                    await self._wind_down()

    def _result(self, exit_code: ExitCode) -> ev.Result:
        latest = self.state.run or self.state.last_end
        spent: dict[str, Any] = {"text": latest.text, "usage": latest.usage} if latest else {}
        return ev.Result(exit_code=exit_code, plan=self.state.plan, session_usage=self.state.usage, **spent)
