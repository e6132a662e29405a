"""A stream in a terminal: finished lines scroll away above a part that is redrawn, and questions are asked."""

import asyncio
from abc import abstractmethod
from contextlib import AsyncExitStack

from rich.live import Live
from rich.text import Text

from surefoot.cli.invocation import Invocation
from surefoot.cli.keyboard import Quit, Stop
from surefoot.cli.layout import Line, clipped, write
from surefoot.cli.render.renderer import AnyJob, Renderer, Shown
from surefoot.core import events as ev
from surefoot.core.questions import Answer
from surefoot.core.values import UsageError


async def _cancel(task: asyncio.Task[None]) -> None:
    """Raises whatever else ended it."""
    task.cancel()
    await asyncio.wait([task])
    if not task.cancelled():
        task.result()


class LiveRenderer(Renderer[AnyJob, Shown]):
    frame = 0.08
    """Seconds between redraws."""

    def __init__(self, invocation: Invocation, job: AnyJob) -> None:
        super().__init__(invocation, job)
        self.console = invocation.console
        self.finished_lines: list[Line] = []
        self.stopping = self.wants_to_quit = False
        self._live: Live | None = None
        self._question: ev.Question | None = None
        self._asking: asyncio.Task[None] | None = None

    @abstractmethod
    def take(self, event: Shown) -> None: ...

    @abstractmethod
    def changing_lines(self) -> list[Line]:
        """They must fit the window: what scrolls off it cannot be redrawn."""

    @abstractmethod
    async def ask(self, question: ev.Question) -> Answer: ...

    @abstractmethod
    def finish(self) -> None:
        """Adds the last finished lines."""

    def begin(self, stack: AsyncExitStack) -> None:
        stack.enter_context(self.invocation.keyboard.watching(self._stop, self._quit))
        painter = asyncio.create_task(self._paint())
        painter.add_done_callback(lambda _: self.job.quit())  # Nobody could answer any more.
        stack.callback(self._clear)
        stack.callback(self.finish)
        stack.push_async_callback(_cancel, painter)

    def _stop(self) -> None:
        self.stopping = True
        self.job.stop()

    def _quit(self) -> None:
        self.stopping = self.wants_to_quit = True
        self.job.quit()

    def show(self, event: Shown) -> None:
        self.take(event)
        if isinstance(event, ev.Question):
            self._question, self.stopping = event, False
        elif (
            isinstance(event, ev.QuestionWithdrawn)
            and self._asking
            and self._question
            and self._question.id == event.id
        ):
            self._asking.cancel()

    async def _paint(self) -> None:
        while True:
            question, waiting = self._question, self.job.question
            if question and waiting and waiting.id == question.id:
                self._clear()
                self._asking = asyncio.create_task(self._answer(question))
                try:
                    await asyncio.wait([self._asking])
                finally:
                    await _cancel(self._asking)
                self._asking = None
                self._question = None if self._question is question else self._question
            else:
                self._redraw()
            await asyncio.sleep(self.frame)

    async def _answer(self, question: ev.Question) -> None:
        try:
            self.job.submit(await self.ask(question))
        except Stop:
            self._stop()
        except Quit:
            self._quit()
        except UsageError as error:
            self.invocation.complain(error)
            if (waiting := self.job.question) and waiting.id == question.id:
                await self._answer(question)

    def _clear(self) -> None:
        if self._live:
            self._live.update(Text())
            self._live.stop()
            self._live = None
        self._flush()

    def _flush(self) -> None:
        lines, self.finished_lines = self.finished_lines, []
        write(self.console, lines)

    def _redraw(self) -> None:
        if self._live is None:
            self._live = Live(
                console=self.console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(Text("\n").join(clipped(self.changing_lines(), self.console.width)), refresh=True)
        self._flush()
