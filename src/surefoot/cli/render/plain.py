"""Output for when nobody can be asked: a run without a terminal, and `show`."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from surefoot.cli.invocation import Invocation
from surefoot.cli.layout import Line, line, write
from surefoot.cli.render.drawing import plan_lines, question_lines
from surefoot.cli.render.renderer import Renderer
from surefoot.cli.render.transcript import Transcript
from surefoot.core import events as ev
from surefoot.core.plan import Plan
from surefoot.core.values import SurefootError
from surefoot.views.panel import buttons
from surefoot.views.text import visible_output
from surefoot.views.words import Words

if TYPE_CHECKING:
    from surefoot.api.session import Session
    from surefoot.api.snapshot import Snapshot


class PlainTranscript(Renderer["Session", ev.AnyEvent]):
    def __init__(self, invocation: Invocation, session: "Session") -> None:
        super().__init__(invocation, session)
        self._transcript = Transcript(invocation.words, session.plan)
        self._streaming = ""
        self._in_line = False
        self._progress = ""

    def begin(self, stack: AsyncExitStack) -> None:
        stack.callback(self._end_line)

    def conclude(self) -> None:
        write(self.invocation.console, self._transcript.verdict())

    def show(self, event: ev.AnyEvent) -> None:
        lines = self._transcript.take(event)
        match event:
            case ev.Text():
                self._stream(event.text)
            # Changes run one at a time, so their output can be printed as it comes. Reads wait for their end.
            case ev.CallStarted(change=True) if event.call.name == "propose_command":
                self._streaming, lines = event.call.id, [self._transcript.announce(event.call)]
            case ev.Output() if event.call_id == self._streaming:
                self._stream(event.text, "    │ ")
            case ev.Error():
                self._end_line()
                self.invocation.complain(SurefootError(event.phrase.code, **event.phrase.values))
                return
            case ev.Progress() if event.message != self._progress:
                self._progress, lines = event.message, [line(f"{event.message}…")]
            case ev.CallStarted():
                self._progress = ""
            case ev.Question():
                lines = _open_question(event, self._transcript.plan, self.words)
        if lines or isinstance(event, ev.Replied | ev.CallEnded):
            self._end_line()
        write(self.invocation.console, lines)

    def _stream(self, text: str, lead: str = "") -> None:
        """Past rich, which would hold up a command that writes a lot."""
        if body := visible_output(text).removesuffix("\n"):
            body = ("" if self._in_line else lead) + body.replace("\n", "\n" + lead)
        self._in_line = not text.endswith("\n") if text else self._in_line
        print(body, end="" if self._in_line or not text else "\n", flush=True)

    def _end_line(self) -> None:
        if self._in_line:
            self._stream("\n")


def _open_question(question: ev.Question, plan: Plan | None, words: Words) -> list[Line]:
    choices = " / ".join(button.label for button in buttons(question, words))
    return [*question_lines(question, plan, words), Line(), line(words("cli.choices", choices=choices))]


def print_session(invocation: Invocation, snapshot: "Snapshot") -> None:
    state, words, console = snapshot.state, invocation.words, invocation.console
    facts = (state.info.host, state.info.mode, state.permission, words(f"cli.status_{snapshot.status}"))
    write(console, [line((words("cli.saved_as", id=state.info.id), "bold"), (" · " + " · ".join(facts), "dim"))])
    transcript = Transcript(words)
    print_events(invocation, transcript, snapshot.events)
    if state.run and snapshot.plan and not (snapshot.question and snapshot.question.kind == "plan"):
        write(console, [Line(), *plan_lines(snapshot.plan, words)])
    write(console, [transcript.call_line(started.call, "●", "blue") for started in transcript.running.values()])
    if snapshot.question:
        write(console, _open_question(snapshot.question, snapshot.plan, words))
    if not snapshot.live and (state.run or state.can_go_on):
        invocation.say("cli.resume_to_answer" if state.run else "cli.resume_to_go_on", id=state.info.id)
    write(console, transcript.verdict())


def print_events(invocation: Invocation, transcript: Transcript, events: Iterable[ev.StoredEvent]) -> None:
    lines = (row for event in events for row in (*transcript.take(event), *_said(invocation, transcript, event)))
    write(invocation.console, lines)


def _said(invocation: Invocation, transcript: Transcript, event: ev.StoredEvent) -> list[Line]:
    """What a live screen shows by other means: messages, replies and answers."""
    match event:
        case ev.RunStarted(continued=False):
            names = "".join(f" [{file.name}]" for file in event.attachments)
            return [Line(), line((event.text, "bold"), (names, "dim"), lead="› ", tone="bold cyan")]
        case ev.Replied() if event.reply.text.strip():
            if not invocation.console.is_terminal:
                return [Line(), line(visible_output(event.reply.text).rstrip())]
            from surefoot.cli.render.markdown import markdown_lines

            return [Line(), *markdown_lines(invocation.console, event.reply.text)]
        case ev.Answered():
            return [transcript.answer_line(event)]
        case ev.PermissionChanged():
            return [line((invocation.words("cli.tier_now", tier=event.permission), "dim"))]
    return []
