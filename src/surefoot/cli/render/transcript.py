"""What stays on the screen for each event. The chat, plain output and `show` all use it."""

from surefoot.cli.layout import Line, line
from surefoot.cli.render.drawing import (
    diff_lines,
    on_host,
    output_lines,
    plan_lines,
    plan_window,
    preview_lines,
    step_line,
    verdict_lines,
)
from surefoot.core import events as ev
from surefoot.core.checks import CheckResult
from surefoot.core.hosts import brief
from surefoot.core.messages import Call
from surefoot.core.plan import Mode, Plan, StepState
from surefoot.core.questions import QuestionKind
from surefoot.core.text import clip, one_line
from surefoot.views.panel import answer_label, panel, step_row, verdict_view
from surefoot.views.parts import Gathering
from surefoot.views.text import call_subject, elapsed_text, usage_text
from surefoot.views.undo import STATUS_LOOKS
from surefoot.views.words import Words

# Their success shows as the plan, the step or the fact.
_SHOWN_OTHERWISE = ("propose_plan", "plan", "finish_step", "fail_step", "conclude_plan", "remember")
_BUILT_IN = (
    "read_file",
    "list_directory",
    "get_system_info",
    "edit_file",
    "write_file",
    "load_skill",
    "upload",
    "download",
    "secret",
)
_COMMAND = "propose_command"
SHORT = 8
"""Lines of output that a chat keeps for each call. `show` prints all that was recorded."""


class Transcript:
    def __init__(self, words: Words, plan: Plan | None = None, *, most_lines: int | None = None) -> None:
        """`most_lines` bounds each call's output or diff."""
        self._words, self._most_lines = words, most_lines
        self.plan = plan
        self.running: dict[str, ev.CallStarted] = {}
        self._announced: set[str] = set()
        self._diffs: dict[str, str] = {}
        self._questions: dict[str, ev.Question] = {}
        self._gathering = Gathering()
        self._tally: ev.Tallied | None = None
        self._verdict: ev.Judged | None = None

    def take(self, event: ev.AnyEvent) -> list[Line]:
        """A verdict is held back, until `verdict` is called or more than its own run's ending follows."""
        lines = self._take(event)
        goes_on = isinstance(event, ev.RunStarted) or (lines and not isinstance(event, ev.RunEnded))
        return [*self.verdict(), *lines] if goes_on else lines

    def verdict(self) -> list[Line]:
        judged, self._verdict = self._verdict, None
        return [Line(), *verdict_lines(verdict_view(judged, self._words))] if judged else []

    def _take(self, event: ev.AnyEvent) -> list[Line]:
        words, results = self._words, self._gathering.take(event)
        match event:
            case ev.PlanChanged() | ev.PlanProposed():
                self.plan = event.plan
                if isinstance(event, ev.PlanProposed) and event.plan.mode is Mode.CHECKLIST:
                    return [Line(), *plan_lines(event.plan, words)]
            case ev.PlanConfirmed() if self.plan:
                self.plan = self.plan.model_copy(
                    update=event.model_dump(include={"proof", "proof_hosts"}) | {"steps": event.steps}
                )
            case ev.StepMoved() if self.plan:
                return self._step(self.plan, event)
            case ev.CallStarted() | ev.CallEnded() if event.call.origin == "undo":
                pass  # Its preview and its ending say it all.
            case ev.UndoPreview():
                return preview_lines(event, words)
            case ev.UndoEnded():
                mark, tone = STATUS_LOOKS[event.status]
                return [line((event.message, tone), lead=f"{mark} ", tone=tone)]
            case ev.CallStarted():
                self.running[event.call.id] = event
            case ev.FileChanging():
                self._diffs[event.call_id] = event.diff
            case ev.CallEnded():
                lines = [each for result in results for each in self._call(result)]
                self.running.pop(event.call.id, None)
                return lines
            case ev.Checked() if event.when != "before" and not event.passed:
                code = "cli.check_cannot_tell" if event.result is CheckResult.CANNOT_TELL else "cli.check_did_not_pass"
                failed = line((words(code), "amber"), event.command, lead="  ✗ ", tone="amber")
                return [failed, *self._bounded(output_lines(event.output, 4))]
            case ev.ProofChecked(when="final") if event.result is not CheckResult.HOLDS:
                head = f"{words('panel.proof')} {words(f'panel.proof_{event.result}')}: "
                return [
                    line((head, "amber"), event.command, lead="  ✗ ", tone="amber"),
                    *self._bounded(output_lines(event.output, 4)),
                ]
            case ev.Effects() if event.message:
                return [line((event.message, "cyan"), lead="  Δ ", tone="cyan")]
            case ev.Access() if event.is_routine and event.message:
                return [line((event.message, "dim"), lead="  • ", tone="dim")]
            case ev.Access() if event.message:
                return [
                    _notice(event.message),
                    *([line((words.say(event.why), "dim"), lead="  ")] if event.why else []),
                ]
            case ev.Judged():
                self._verdict = event
            case ev.Question():
                self._questions[event.id] = event
            case ev.Remembered():
                return [
                    line(
                        (words.on(event.host, words("cli.remembered", fact=event.fact)), "dim"), lead="  + ", tone="dim"
                    )
                ]
            case ev.Nudged():
                code = "cli.nudges_exhausted" if event.exhausted else "cli.nudged"
                return [Line(), _notice(words(code, attempt=event.attempt))]
            case ev.PlanInterrupted():
                return [_notice(words("cli.checklist_interrupted"))]
            case ev.ReplyDropped():
                return [_notice(words("cli.reply_dropped"))]
            case ev.Notice() if event.phrase.code == "run.as_expected":
                return [Line(), line((event.message, "dim"))]
            case ev.Notice():
                return [_notice(event.message)]
            case ev.Error():
                return [line((event.message, "red"), lead="✗ ", tone="red")]
            case ev.Tallied():
                self._tally = event
            case ev.RunEnded():
                return self._ending(event)
        return []

    def answer_line(self, event: ev.Answered) -> Line:
        asked = self._questions[event.id]
        label = answer_label(asked, event.choice, self._words)
        subject = asked.command or asked.path if event.kind is QuestionKind.APPROVAL else None
        subject = subject and self._words.on(brief(asked.hosts), subject)
        note = f" · {event.note}" if event.note else ""
        return line(f"{subject or asked.message} → ", (label, "bold"), (f" ({event.by}){note}", "dim"), lead="? ")

    def announce(self, call: Call) -> Line:
        """The head of a command whose output the caller prints as it comes."""
        self._announced.add(call.id)
        return self.call_line(call, "●", "blue")

    def call_line(self, call: Call, mark: str, tone: str, note: str = "") -> Line:
        subject = call_subject(call)
        if call.name == _COMMAND:
            verb = f"{self._words('cli.check')} $" if call.origin == "check" else "$"
        else:
            verb = self._words(f"cli.tool_{call.name}") if call.name in _BUILT_IN else call.name
            subject = clip(one_line(subject), 200) if call.name not in _SHOWN_OTHERWISE else ""
        host = (call.host and f"{call.host} ", "bold magenta")
        return line(host, (verb, "dim"), subject and f" {subject}", lead=f"  {mark} ", tone=tone, note=note)

    def _call(self, event: ev.CallEnded) -> list[Line]:
        call, succeeded = event.call, event.status is ev.CallStatus.OK
        started, diff = self.running.pop(call.id, None), self._diffs.pop(call.id, None)
        if succeeded and call.name in _SHOWN_OTHERWISE:
            return []
        # A read that exits with another code is a finding, not a failure.
        finding = not event.change and event.exit_code is not None
        mark, tone = ("•", "amber" if event.change else "dim") if succeeded or finding else ("✗", "red")
        note = "" if succeeded else self._words(f"cli.call_{event.status}")
        note = self._words("cli.exit_code", code=event.exit_code) if event.exit_code else note
        if call.id in self._announced:
            self._announced.remove(call.id)
            lines = [line((note, tone), lead=f"  {mark} ", tone=tone)] if note else []
        else:
            lines = [self.call_line(call, mark, tone, note)]
            if call.name not in _BUILT_IN:
                lines += self._bounded(output_lines(event.output, 4), tail=True)
        if diff and succeeded and started and (started.authority == "tier" or self._most_lines is None):
            lines += self._bounded(diff_lines(diff, 4))
        why = event.message or (event.remark if call.name in _SHOWN_OTHERWISE else "")
        if why and not (succeeded and call.name in _BUILT_IN):
            lines.append(line((why, "dim"), lead="    "))
        return lines

    def _bounded(self, lines: list[Line], *, tail: bool = False) -> list[Line]:
        most = self._most_lines
        if most is None or len(lines) <= most + 1:
            return lines
        more = line((self._words("cli.more_lines", count=len(lines) - most), "dim"), lead="    ┊ ", tone="dim")
        return [more, *lines[-most:]] if tail else [*lines[:most], more]

    def _step(self, plan: Plan, event: ev.StepMoved) -> list[Line]:
        moved = {"state": event.state, "evidence": event.evidence, "result": event.result, "reason": event.reason}
        self.plan = plan.with_step(event.index, **moved)
        row = step_row(self.plan, self.plan.steps[event.index], event.index + 1, self._words)
        if event.state is not StepState.RUNNING:
            # A guided step's result is the reply just above.
            return [step_line(row, with_result=plan.mode is Mode.CHECKLIST or event.state is not StepState.DONE)]
        position = self._words("panel.progress_running", step=row.number, total=len(plan.steps))
        return [
            Line(),
            line((f"{position} · ", "blue"), (row.title, "bold"), on_host(row.hosts), lead="── ", tone="blue"),
        ]

    def _ending(self, event: ev.RunEnded) -> list[Line]:
        lines, words = [Line()], self._words
        if self._tally and event.plan:
            # A long checklist would push whatever ended the run out of the window.
            is_long = self._most_lines is not None and len(event.plan.gathered()) > 2 * SHORT
            view = panel(event.plan, None, words)
            lines += plan_window(view, SHORT, words) if is_long else plan_lines(event.plan, words)
            lines += [line((self._tally.message, "dim"), lead="   "), Line()]
        self._tally = None
        if not event.usage.requests:
            return lines[:-1]
        lines.append(line((f"{elapsed_text(event.elapsed, words)} · {usage_text(event.usage, words)}", "dim")))
        if event.session_usage != event.usage:
            lines.append(line((words("cli.session_usage", usage=usage_text(event.session_usage, words)), "dim")))
        return lines


def _notice(text: str) -> Line:
    return line((text, "amber"), lead="! ", tone="amber")
