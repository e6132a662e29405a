"""A run in a terminal: finished lines scroll away above a part that is redrawn."""

import asyncio
import time
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from rich.live import Live
from rich.text import Text

from surefoot.cli.invocation import Invocation
from surefoot.cli.render.drawing import output_lines, plan_window
from surefoot.cli.render.keyboard import Quit, Stop
from surefoot.cli.render.layout import Line, clipped, line, write
from surefoot.cli.render.markdown import MarkdownStream
from surefoot.cli.render.message_box import progress_text
from surefoot.cli.render.questions import ask
from surefoot.cli.render.transcript import SHORT, Transcript
from surefoot.core import events as ev
from surefoot.core.plan import Plan, PlanState
from surefoot.core.text import one_line
from surefoot.core.values import UsageError
from surefoot.views.panel import Panel, panel
from surefoot.views.text import elapsed_text, usage_text

if TYPE_CHECKING:
    from surefoot.api.session import Session

_FRAME = 0.08
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TAIL = 4000


class LiveRenderer:
    def __init__(self, invocation: Invocation, session: "Session") -> None:
        self._invocation, self._session = invocation, session
        self._console, self._words = invocation.console, invocation.words
        self._transcript = Transcript(self._words, session.plan, most_lines=SHORT)
        self._markdown = MarkdownStream(self._console)
        self._finished_lines: list[Line] = []
        self._after_prose = False
        self._tails: dict[str, str] = {}
        self._activity = ""
        self._reasoning = ""
        self._stopping = False
        self._panel: tuple[Plan, Panel] | None = None
        self._live: Live | None = None
        self._question: ev.Question | None = None
        self._asking: asyncio.Task[None] | None = None
        self._stack = ExitStack()
        self.wants_to_quit = False
        self.unanswered: ev.RunStarted | None = None
        """The message, until the model has replied to it."""
        self.broke = False

    async def __aenter__(self) -> "LiveRenderer":
        self._stack.enter_context(self._invocation.keyboard.watching(self._stop, self._quit))
        self._painter = asyncio.create_task(self._paint())
        self._painter.add_done_callback(lambda _: self._session.quit())  # Nobody could answer any more.
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._stack:
            self._painter.cancel()
            with suppress(asyncio.CancelledError):
                await self._painter
            self._add_prose(self._markdown.finish())
            self._clear()

    def _stop(self) -> None:
        self._stopping = True
        self._session.stop()

    def _quit(self) -> None:
        self._stopping = self.wants_to_quit = True
        self._session.quit()

    def show(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.Text():
                self._markdown.feed(event.text)
                self._activity = self._reasoning = ""
            case ev.Reasoning():
                self._activity, self._reasoning = "", (self._reasoning + event.text)[-_TAIL:]
            case ev.Output():
                self._tails[event.call_id] = (self._tails.get(event.call_id, "") + event.text)[-_TAIL:]
            case ev.Progress():
                self._activity = progress_text(event)
            case ev.RunStarted(continued=False):
                self.unanswered = event
            case ev.Replied() | ev.CallEnded():
                self.unanswered, self._activity, self._reasoning = None, "", ""
                self._tails.pop(event.call.id if isinstance(event, ev.CallEnded) else "", None)
            case ev.Error():
                self.broke = True
            case ev.Question():
                self._question, self._stopping = event, False
            case ev.QuestionWithdrawn() if self._asking and self._question and self._question.id == event.id:
                self._asking.cancel()
        lines = self._transcript.take(event)
        if lines or isinstance(event, ev.Replied | ev.Question):
            self._add_prose(self._markdown.finish())
        if lines:
            self._finished_lines += [Line(), *lines] if self._after_prose and lines[0] != Line() else lines
            self._after_prose = False

    def _add_prose(self, lines: list[Line]) -> None:
        self._finished_lines += lines
        self._after_prose |= bool(lines)

    async def _paint(self) -> None:
        while True:
            question, waiting = self._question, self._session.question
            if question and waiting and waiting.id == question.id:
                self._clear()
                self._asking = asyncio.create_task(self._answer(question))
                try:
                    await asyncio.wait([self._asking])
                finally:
                    self._asking.cancel()
                    await asyncio.wait([self._asking])
                if not self._asking.cancelled():
                    self._asking.result()
                self._asking, self._after_prose = None, False
                self._question = None if self._question is question else self._question
            else:
                self._redraw()
            await asyncio.sleep(_FRAME)

    async def _answer(self, question: ev.Question) -> None:
        try:
            answer = await ask(self._invocation, question, self._session.plan)
            self._session.answer(question, answer.choice, **answer.model_dump(exclude={"id", "choice"}))
        except Stop:
            self._stop()
        except Quit:
            self._quit()
        except UsageError as error:
            self._invocation.complain(error)
            if self._session.question:
                await self._answer(question)

    def _clear(self) -> None:
        if self._live:
            self._live.update(Text())
            self._live.stop()
            self._live = None
        self._flush()

    def _flush(self) -> None:
        lines, self._finished_lines = self._finished_lines, []
        write(self._console, lines)

    def _redraw(self) -> None:
        self._add_prose(self._markdown.settled())
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(Text("\n").join(clipped(self._changing_lines(), self._console.width)), refresh=True)
        self._flush()

    def _changing_lines(self) -> list[Line]:
        """They must fit the window: what scrolls off it cannot be redrawn."""
        height = max(self._console.height - 1, 1)
        below = [*self._plan_lines(height // 2), Line(), self._status()]
        room = max(height - len(below), 1)
        above = self._markdown.unsettled(room)
        if self._reasoning:
            above.append(line((one_line(self._reasoning)[-self._console.width // 2 :], "dim italic"), lead="  … "))
        for call_id, started in self._transcript.running.items():
            tail = output_lines(self._tails.get(call_id, ""), 4)[-max(min(SHORT, room - 1), 1) :]
            above += [self._transcript.call_line(started.call, "●", "blue"), *tail]
        return (above[-room:] + below)[-height:]

    def _plan_lines(self, height: int) -> list[Line]:
        plan = self._transcript.plan
        if plan is None or plan.state is not PlanState.EXECUTING:
            return []
        if self._panel is None or self._panel[0] is not plan:
            self._panel = plan, panel(plan, None, self._words)
        return [Line(), *plan_window(self._panel[1], height, self._words)]

    def _status(self) -> Line:
        run, words = self._session.state.run, self._words
        parts = [elapsed_text(run.elapsed(time.time()), words)] if run else []
        if run and run.usage.requests and not self._activity:
            parts.append(usage_text(run.usage, words))
        parts += [self._activity, words("cli.stopping" if self._stopping else "cli.how_to_stop")]
        spinner = _SPINNER[int(time.monotonic() / _FRAME) % len(_SPINNER)]
        return line((" · ".join(filter(None, parts)), "dim"), lead=f"{spinner} ", tone="blue")
