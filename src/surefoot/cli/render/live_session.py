"""A run in a terminal: its transcript, above the reply, the calls and the plan as they stand."""

import time

from surefoot.api.session import Session
from surefoot.cli.invocation import Invocation
from surefoot.cli.layout import Line, line, write
from surefoot.cli.render.drawing import output_lines, plan_window
from surefoot.cli.render.live import LiveRenderer
from surefoot.cli.render.markdown import MarkdownStream
from surefoot.cli.render.questions import ask
from surefoot.cli.render.transcript import SHORT, Transcript
from surefoot.core import events as ev
from surefoot.core.plan import Plan, PlanState
from surefoot.core.questions import Answer
from surefoot.core.text import one_line
from surefoot.views.panel import Panel, panel
from surefoot.views.text import elapsed_text, usage_text
from surefoot.views.worded import progress_text

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_TAIL = 4000


class LiveTranscript(LiveRenderer[Session, ev.AnyEvent]):
    def __init__(self, invocation: Invocation, session: Session) -> None:
        super().__init__(invocation, session)
        self._transcript = Transcript(self.words, session.plan, most_lines=SHORT)
        self._markdown = MarkdownStream(self.console)
        self._after_prose = False
        self._tails: dict[str, str] = {}
        self._activity = ""
        self._reasoning = ""
        self._panel: tuple[Plan, Panel] | None = None
        self.unanswered: ev.RunStarted | None = None
        """The message, until the model has replied to it."""
        self.broke = False

    def take(self, event: ev.AnyEvent) -> None:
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
            case ev.Examined():
                self._activity = ""
            case ev.Error():
                self.broke = True
        lines = self._transcript.take(event)
        if lines or isinstance(event, ev.Replied | ev.Question):
            self._add_prose(self._markdown.finish())
        if lines:
            self.finished_lines += [Line(), *lines] if self._after_prose and lines[0] != Line() else lines
            self._after_prose = False

    def _add_prose(self, lines: list[Line]) -> None:
        self.finished_lines += lines
        self._after_prose |= bool(lines)

    def finish(self) -> None:
        self._add_prose(self._markdown.finish())

    def conclude(self) -> None:
        write(self.console, self._transcript.verdict())

    async def ask(self, question: ev.Question) -> Answer:
        self._after_prose = False
        return await ask(self.invocation, question, self.job)

    def changing_lines(self) -> list[Line]:
        self._add_prose(self._markdown.settled())
        height = max(self.console.height - 1, 1)
        below = [*self._plan_lines(height // 2), Line(), self._status()]
        room = max(height - len(below), 1)
        above = self._markdown.unsettled(room)
        if self._reasoning:
            above.append(line((one_line(self._reasoning)[-self.console.width // 2 :], "dim italic"), lead="  … "))
        for call_id, started in self._transcript.running.items():
            tail = output_lines(self._tails.get(call_id, ""), 4)[-max(min(SHORT, room - 1), 1) :]
            above += [self._transcript.call_line(started.call, "●", "blue"), *tail]
        return (above[-room:] + below)[-height:]

    def _plan_lines(self, height: int) -> list[Line]:
        plan = self._transcript.plan
        if plan is None or plan.state is not PlanState.EXECUTING:
            return []
        if self._panel is None or self._panel[0] is not plan:
            self._panel = plan, panel(plan, None, self.words)
        return [Line(), *plan_window(self._panel[1], height, self.words)]

    def _status(self) -> Line:
        run, words = self.job.state.run, self.words
        parts = [elapsed_text(run.elapsed(time.time()), words)] if run else []
        if run and run.usage.requests and not self._activity:
            parts.append(usage_text(run.usage, words))
        parts += [self._activity, words("cli.stopping" if self.stopping else "cli.how_to_stop")]
        spinner = _SPINNER[int(time.monotonic() / self.frame) % len(_SPINNER)]
        return line((" · ".join(filter(None, parts)), "dim"), lead=f"{spinner} ", tone="blue")
