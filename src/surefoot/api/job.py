"""What a session and a rollout share: a stream of events, questions to answer, and ways to stop or leave."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from typing import Any

from pydantic import ValidationError

from surefoot.actions.schema import complaint
from surefoot.api.errors import in_words
from surefoot.core.questions import Answer, EditedStep, Event, Question
from surefoot.core.values import ExitCode, UsageError
from surefoot.engine.job import Job
from surefoot.views.worded import worded
from surefoot.views.words import Words


class JobHandle:
    def __init__(self, job: Job, words: Words) -> None:
        self._job, self.words = job, words
        self._task: asyncio.Task[ExitCode] | None = None

    @property
    def id(self) -> str:
        return self._job.journal.state.info.id

    @property
    def question(self) -> Question | None:
        """The question that a running stream is waiting on."""
        asked = self._job.inbox.question
        return worded(asked, self.words) if asked else None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def answer(
        self,
        question: Question | str,
        choice: str,
        *,
        steps: Sequence[EditedStep | dict[str, Any] | str] | None = None,
        **extras: str | Sequence[str] | None,
    ) -> None:
        """`extras` are fields of `Answer`. One that does not fit raises `UsageError`, and the question stays open."""
        question_id = question if isinstance(question, str) else question.id
        if unknown := extras.keys() - Answer.model_fields.keys():
            raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
        with in_words(self.words):
            try:
                answer = Answer.model_validate({**extras, "id": question_id, "choice": choice, "steps": steps})
            except ValidationError as error:
                raise UsageError("run.bad_answer", detail=complaint(error)) from None
        self.submit(answer)

    def submit(self, answer: Answer) -> None:
        """Like `answer`, for one that is already a value."""
        with in_words(self.words):
            self._job.inbox.answer(answer)

    def check(self, answer: Answer) -> None:
        """Raises what `submit` would, and leaves the question open."""
        with in_words(self.words):
            self._job.inbox.check(self._job.inbox.question, answer)

    def stop(self) -> None:
        """Cuts the stream, kills the running commands and fails their steps. It undoes nothing."""
        if self.busy:
            self._job.stop()

    def detach(self) -> None:
        """Nobody will answer: the work waits at its next question. A confirmed rollout declines it and goes on."""
        if self.busy:
            self._job.detach()

    def quit(self) -> None:
        """A stop, after which any open question waits for a resume."""
        if self.busy:
            self._job.quit()

    async def _wind_down(self) -> None:
        if self._task:
            self.quit()
            await asyncio.gather(self._task, return_exceptions=True)

    async def _stream(
        self,
        work: Callable[[], Coroutine[Any, Any, ExitCode]],
        opening: Callable[[], Sequence[Event]],
        result: Callable[[ExitCode], Event],
        shown: Any,
    ) -> AsyncGenerator[Any, None]:
        """`shown` is a union of the event types to pass on. What cannot even start raises before the opening."""
        with in_words(self.words):
            if self.busy:
                raise UsageError("run.already_running")
            queue: asyncio.Queue[Event | None] = asyncio.Queue()
            journal, earlier_listener, first = self._job.journal, self._job.journal.listener, list(opening())

            def finish(task: asyncio.Task[ExitCode]) -> None:
                journal.listener = earlier_listener
                if not task.cancelled() and task.exception() is None:
                    queue.put_nowait(result(task.result()))
                queue.put_nowait(None)

            journal.listener = queue.put_nowait
            self._job.reset()
            self._task = task = asyncio.create_task(work())
            task.add_done_callback(finish)
            try:
                while event := await queue.get():
                    while first:
                        yield worded(first.pop(0), self.words)
                    if isinstance(event, shown) and event.type != "session":
                        yield worded(event, self.words)
                task.result()
            finally:
                if not task.done():
                    await self._wind_down()
