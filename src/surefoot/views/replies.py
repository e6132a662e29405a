"""Reply groups: everything that one message caused, built event by event."""

import re
from collections.abc import Iterable
from typing import Any

from surefoot.core import events as ev
from surefoot.core.access import AccessState
from surefoot.core.checks import CheckResult
from surefoot.core.events import CallStatus, Phase
from surefoot.core.hosts import brief
from surefoot.core.messages import Call
from surefoot.core.plan import Evidence, Mode, StepState
from surefoot.core.questions import QuestionKind
from surefoot.core.state import Run
from surefoot.core.undo import Role, UndoItem, UndoStatus
from surefoot.core.values import phrase
from surefoot.views.panel import buttons, choice_label, verdict_view
from surefoot.views.parts import Gathering
from surefoot.views.reply_items import Group, Message, ReplyItems, Standing
from surefoot.views.text import call_subject, usage_text, visible, visible_output
from surefoot.views.undo import undo_result
from surefoot.views.worded import effects_text, tally_text
from surefoot.views.words import Words, catalogue

LIVE_OUTPUT = 32 * 1024
"""Characters of a running command's output that stay on show."""

# The panel and the step dividers show what these calls did, and their arguments are JSON.
_PLAN_TOOLS = frozenset({"propose_plan", "finish_step", "fail_step", "conclude_plan", "plan"})
_PASSING_NOTICES = frozenset(
    {"model.retrying", "model.asking_again", "run.compacted", "run.cycle_warning", "run.as_expected"}
)
_PLAN_AS_JSON = re.compile(r'(```\w*\s*)?(\{\s*"\w+"\s*:\s*)?\[\s*([{"]|$)')
_CALL_STANDINGS = {CallStatus.OK: Evidence.WORKED, CallStatus.FAILED: StepState.FAILED}
_CHECK_STANDINGS: dict[CheckResult, Standing] = {
    CheckResult.HOLDS: Evidence.WORKED,
    CheckResult.FAILS: StepState.FAILED,
    CheckResult.CANNOT_TELL: "unchecked",
}


def tool_title(name: str, words: Words) -> str:
    return words(f"page.tool_{name}") if f"tool_{name}" in catalogue("page") else visible(name)


class Replies(ReplyItems):
    def __init__(self, words: Words, events: Iterable[ev.AnyEvent] = (), mode: Mode = Mode.GUIDED) -> None:
        super().__init__()
        self.words, self._mode = words, mode
        self._run: Run | None = None
        self._phase = Phase.CHAT
        self._round = 0
        self._gathering = Gathering()
        self._streamed = ""
        self._dividers: dict[int, str] = {}
        self._unnamed: str | None = None
        """A divider that waits for its step: a checklist often names an item only after the work on it."""
        self._running: set[str] = set()
        self._effects: list[str] = []
        self._before_undo = 0
        """How many of those an undo has outdated."""
        self._guarded: dict[str, set[str]] = {}
        """By host: the dividers of the steps that its timer would take back."""
        self._put_back: set[str] = set()
        """The hosts whose next effects are the timer's."""
        self._tally = ""
        self._choices: dict[str, str] = {}
        self._verdicts: dict[int, str] = {}
        self._preview: tuple[UndoItem, ...] = ()
        self._undoing: tuple[str, ...] = ()
        self._is_pending, self._fruitless = False, ""
        """Whether a preview waits for its undo, and the item of the last undo that never began."""
        self._lock_out = ""
        self._is_ruled_off = False
        for event in events:
            self.feed(event)

    def feed(self, event: ev.AnyEvent) -> None:
        if isinstance(event, ev.RunStarted):
            self._start(event)
        elif self.groups:
            self._remove("progress")
            parts = self._follow_run, self._follow_model, self._follow_parts, self._follow_plan, self._follow_proof
            for part in (*parts, self._remark, self._follow_undo, self._follow_timer):
                part(event)

    def _start(self, event: ev.RunStarted) -> None:
        names = tuple(visible(file.name) for file in event.attachments)
        said = Message(text=visible_output(event.text), source=event.text, attachments=names, planned=event.force_plan)
        self.groups.append(Group(id=event.seq, message=None if event.continued else said, since=event.at))
        self._run, self._phase = Run(event, active_since=event.at), Phase.CHAT
        self._dividers, self._unfolded, self._effects, self._tally = {}, [], [], ""
        self._unnamed, self._is_pending, self._before_undo, self._put_back = None, False, 0, set()
        self._next_round(event)

    def _follow_run(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.RunPaused() if self._run:
                self._run.earlier_seconds, self._run.active_since = self._run.elapsed(event.at), None
                self._update(state="waiting", elapsed=self._run.earlier_seconds, since=None)
                self._leave_running()
                self._next_round(event)
            case ev.RunResumed() if self._run:
                self._run.active_since = event.at
                self._update(state="running", since=event.at)
                self._fold_away("text", "notice", "error")
            case ev.Question() | ev.Answered() | ev.QuestionWithdrawn() if self.groups[-1].since is not None:
                self._update(state="waiting" if isinstance(event, ev.Question) else "running")
            case ev.RunEnded():
                usage = usage_text(event.usage, self.words) if event.usage.requests else ""
                self._update(state="ended", elapsed=event.elapsed, since=None, usage=usage)
                self._leave_running()
                self._leave_steps()
            case ev.PhaseEntered():
                self._phase = event.phase

    def _leave_running(self) -> None:
        while self._running:
            self._change(self._running.pop(), standing=StepState.SKIPPED, label=self.words("page.call_unknown"))

    def _leave_steps(self) -> None:
        while self._dividers:
            self._change(self._dividers.popitem()[1], standing=StepState.PENDING, label=self.words("panel.step_left"))

    def _follow_model(self, event: ev.AnyEvent) -> None:
        text, reasoning = f"text-{self._round}", f"reasoning-{self._round}"
        match event:
            case ev.Text():
                self._streamed += visible_output(event.text)
                self._show_text(text, self._streamed)
            case ev.Reasoning():
                so_far = self.items[reasoning].text if reasoning in self.items else ""
                self._put(reasoning, "reasoning", text=so_far + visible_output(event.text))
            case ev.ReplyDropped():
                self._streamed = ""
                self._remove(text)
                self._remove(reasoning)
            case ev.Replied(reply=reply):
                if reply.reasoning.strip():
                    self._put(reasoning, "reasoning", text=visible_output(reply.reasoning))
                self._show_text(text, visible_output(reply.text))
                if reply.calls:
                    self._fold_away("text")
                self._next_round(event)

    def _show_text(self, id: str, text: str) -> None:
        planning = self._phase.awaits_proposal
        if planning and (found := _PLAN_AS_JSON.search(text)):
            text = text[: found.start()]
        if text.strip():
            self._put(id, "text", text=text, folded=planning or self._phase is Phase.STEP)
        else:
            self._remove(id)

    def _follow_parts(self, event: ev.AnyEvent) -> None:
        results = self._gathering.take(event)
        if isinstance(event, ev.CallEnded) and event not in results:  # It comes back with those that are like it.
            self._running.discard(f"call-{event.call.id}")
            self._remove(f"call-{event.call.id}")
        for each in results if isinstance(event, ev.CallEnded) else [event]:
            self._follow_calls(each)

    def _follow_calls(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.CallStarted() | ev.CallEnded() if event.call.origin == "undo":
                pass  # Its result says how it went.
            case ev.CallStarted():
                self._running.add(self._put_call(event.call, standing=StepState.RUNNING))
            case ev.Output() if item := self.items.get(f"call-{event.call_id}"):
                output = item.text + visible_output(event.text)
                self._change(item.id, text=output[-LIVE_OUTPUT // 2 :] if len(output) > LIVE_OUTPUT else output)
            case ev.FileChanging():
                self._change(f"call-{event.call_id}", diff=visible_output(event.diff))
            case ev.CallEnded() if event.call.name not in _PLAN_TOOLS or event.status is not CallStatus.OK:
                why = self.words.say(event.phrase) if event.phrase else ""
                output = "\n".join(filter(None, (event.output, why)))
                unexplained = event.remark if event.status in (CallStatus.INVALID, CallStatus.REFUSED) else ""
                code = "page.call_exit" if event.exit_code else f"page.call_{event.status}"
                ended = self._put_call(
                    event.call,
                    standing=_CALL_STANDINGS.get(event.status, StepState.SKIPPED),
                    label=self.words(code, code=event.exit_code or 0),
                    text=visible_output(output or unexplained),
                )
                self._running.discard(ended)

    def _put_call(self, call: Call, **fields: Any) -> str:
        if f"call-{call.id}" not in self.items and call.name not in _PLAN_TOOLS:
            self._divide(call.id)
        subject = "" if call.name in _PLAN_TOOLS else call_subject(call)
        fields["hosts"] = visible(call.host)
        self._put(f"call-{call.id}", "call", title=tool_title(call.name, self.words), subject=subject, **fields)
        return f"call-{call.id}"

    def _divide(self, before: str) -> None:
        if self._mode is Mode.CHECKLIST and not (self._dividers or self._unnamed):
            self._unnamed = f"step-before-{before}"
            self._put(self._unnamed, "step")

    def _follow_plan(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.PlanProposed(plan=plan):
                titles = tuple(visible(self.words.on(brief(s.hosts), s.title)) for s in plan.steps if s.is_open)
                self._put(self._id(event), "proposal", steps=titles, number=len(plan.steps) - len(titles) + 1)
                self._leave_steps()
                self._unnamed = None
            case ev.StepMoved():
                self._is_ruled_off = False
                id, self._unnamed = self._dividers.pop(event.index, self._unnamed or self._id(event)), None
                if event.state is StepState.RUNNING:
                    self._dividers[event.index] = id
                standing = event.evidence or event.state
                why = self.words.say(event.reason) if event.reason else event.result or ""
                self._put(
                    id,
                    "step",
                    number=event.index + 1,
                    title=visible(event.title),
                    hosts=visible(event.host),
                    standing=standing,
                    label=self.words(f"panel.step_{standing}"),
                    text="" if event.evidence else visible_output(why),
                )
                self._next_round(event)
            case ev.Question():
                self._choices = {button.choice: button.label for button in buttons(event, self.words)}
            case ev.Answered():
                choice = self._choices.get(event.choice) or choice_label(event.kind, event.choice, self.words)
                self._put(self._id(event), "decision", title=choice, label=event.by, text=visible(event.note or ""))

    def _follow_proof(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.Checked() if event.when == "after" or (event.when == "final" and not event.passed):
                result = event.result or (CheckResult.HOLDS if event.passed else CheckResult.FAILS)
                if event.when == "after":
                    self._divide(self._id(event))
                self._put_check(event, "page.check" if event.when == "after" else "page.check_again", result)
            case ev.ProofChecked(when="final"):
                self._put_check(event, "page.proof", event.result)
            case ev.Effects() if event.effects:
                text = visible(self.words.on(event.host, effects_text(event.effects, self.words)))
                self._put(self._id(event), "effects", text=text)
                numbered = text if event.step is None else self.words("page.of_step", number=event.step + 1, text=text)
                is_timers = event.host in self._put_back
                self._effects.append(self.words("page.after_put_back", text=text) if is_timers else numbered)
            case ev.Tallied():
                self._tally = visible(tally_text(event.tally.model_copy(update={"regressed": ()}), self.words))
            case ev.Judged():
                earlier = (self.words("page.until_undo", text=text) for text in self._effects[: self._before_undo])
                beside = {"text": self._tally, "steps": (*earlier, *self._effects[self._before_undo :])}
                self._put(self._id(event), "verdict", verdict=verdict_view(event, self.words), folded=False, **beside)
                self._verdicts[self.groups[-1].id] = next(reversed(self.items))

    def _follow_undo(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.UndoPreview():
                self._preview, self._is_pending, self._undoing = event.items, True, ()
                self._change(self._fruitless, folded=True)
            case ev.Answered(choice="undo_explained"):
                self._preview = tuple(self._spared(item) if item.unexplained else item for item in self._preview)
            case ev.UndoStarted():
                self._undoing, self._is_pending = (*self._undoing, *event.changes), False
            case ev.Notice() | ev.Error() if self._is_pending:
                # It was cancelled, stopped or refused between its preview and its start.
                ended = ev.UndoEnded(status=UndoStatus.NOT_UNDONE, problems=(event.phrase,))
                self._fruitless, self._is_pending = self._id(event), False
                if event.phrase.code != "undo.cancelled":
                    self._change(self._fruitless, kind="undo", undo=undo_result(ended, (), "", self.words))
            case ev.RunResumed() | ev.Answered(kind=QuestionKind.STEP_FAILED):
                self._is_pending = False
            case ev.UndoEnded(host=""):  # With several hosts, one for all follows each one's own.
                result = undo_result(event, self._preview, effects_text(event.differences, self.words), self.words)
                self._put(self._id(event), "undo", undo=result, folded=False)
                if event.status != UndoStatus.NOT_UNDONE:
                    self._before_undo = len(self._effects)
                calls = (self.items.get(f"call-{id}") for id in self._undoing if event.status != UndoStatus.NOT_UNDONE)
                for group in {call.group for call in calls if call} & self._verdicts.keys():
                    self._change(self._verdicts[group], label=self.words("page.before_undo"))

    def _follow_timer(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.Access(state=AccessState.ARMED, step=int(step)) if step in self._dividers:
                self._guarded.setdefault(event.host, set()).add(self._dividers[step])
            case ev.Access(went_back=True):
                self._put_back.add(event.host)
                for id in self._guarded.pop(event.host, ()):
                    if id in self.items and isinstance(self.items[id].standing, Evidence):
                        self._change(id, standing=StepState.SKIPPED, label=self.words("panel.step_put_back"))
            case ev.Access(guard=""):
                self._guarded.pop(event.host, None)
            case ev.Effects():
                self._put_back.discard(event.host)

    def _spared(self, item: UndoItem) -> UndoItem:
        return UndoItem(role=Role.STAYS, phrase=phrase("page.spared", what=self.words.say(item.phrase)))

    def _put_check(self, event: ev.Checked | ev.ProofChecked, title: str, result: CheckResult) -> None:
        if event.when == "final" and not self._is_ruled_off:  # The last look belongs to no step.
            self._put(f"rule-{self._id(event)}", "rule")
        self._is_ruled_off = event.when == "final"
        self._put(
            self._id(event),
            "check",
            title=self.words(title),
            subject=visible(event.command),
            hosts=visible(brief(event.hosts)),
            text=visible_output(event.output),
            standing=_CHECK_STANDINGS[result],
            label=self.words(f"panel.proof_{result}"),
        )

    def _remark(self, event: ev.AnyEvent) -> None:
        match event:
            case ev.Notice() | ev.Error():
                passing = isinstance(event, ev.Notice) and event.phrase.code in _PASSING_NOTICES
                text = visible_output(self.words.say(event.phrase))
                self._put(self._id(event), event.type, text=text, folded=passing)
            case ev.Access() if event.phrase:
                text = visible_output("\n".join(self.words.say(each) for each in (event.phrase, event.why) if each))
                self._put(self._id(event), "access", text=text, folded=event.is_routine)
                self._change(self._lock_out, folded=True)  # What it foretold has been settled.
                self._lock_out = self._id(event) if event.why else ""
            case ev.Nudged():
                text = self.words("page.nudges_exhausted" if event.exhausted else "page.nudged", attempt=event.attempt)
                self._put(self._id(event), "notice", text=text, folded=not event.exhausted)
            case ev.Progress():
                fraction = event.done / event.total if event.total else None
                text = visible(self.words.say(event.phrase))
                self._put("progress", "progress", text=text, fraction=fraction, folded=False)

    def _id(self, event: ev.StoredEvent) -> str:
        # What a crash left to be recorded has no `seq` yet.
        return f"{event.type}-{event.seq or -len(self.items)}"

    def _next_round(self, event: ev.StoredEvent) -> None:
        self._round, self._streamed = event.seq, ""
