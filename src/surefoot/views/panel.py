"""The plan panel, as labels and allowed actions. The terminal and the page only draw it."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from surefoot.core.access import LOGIN
from surefoot.core.actions import Action
from surefoot.core.checks import CheckResult
from surefoot.core.events import Judged
from surefoot.core.hosts import alike, brief
from surefoot.core.plan import CheckKind, Evidence, Mode, Plan, PlanState, RunVerdict, Step, StepState
from surefoot.core.questions import PLAN_QUESTIONS, Question, QuestionKind
from surefoot.core.undo import Gap, Reversibility, WayBack
from surefoot.core.values import Value
from surefoot.views.text import Tone as Tone
from surefoot.views.text import visible, visible_output
from surefoot.views.undo import WayBackView, way_back_view
from surefoot.views.words import Words, catalogue

_GONE_BACK: dict[str, tuple[str, Tone]] = {"undone": ("↩", "grey"), "put_back": ("↩", "amber")}
STEP_MARKS: dict[StepState | Evidence, tuple[str, Tone]] = {
    StepState.PENDING: ("○", "grey"),
    StepState.RUNNING: ("●", "blue"),
    StepState.FAILED: ("✗", "red"),
    StepState.SKIPPED: ("⊘", "amber"),
    Evidence.VERIFIED: ("✓✓", "green"),
    Evidence.WORKED: ("✓", "grey"),
    Evidence.CLAIMED: ("✓?", "amber"),
}
VERDICT_LOOKS: dict[RunVerdict, tuple[str, Tone]] = {
    RunVerdict.PROVED: ("✓✓", "green"),
    RunVerdict.UNPROVED: ("?", "amber"),
    RunVerdict.UNCHANGED: ("=", "grey"),
    RunVerdict.FAILED: ("✗", "red"),
}
_TONES: dict[str, Tone] = {
    "failed": "red",
    "planning": "blue",
    "running": "blue",
    "done": "grey",  # Only the verdict is ever green.
    "concluded": "grey",
    "unfinished": "amber",
    "blocked": "amber",
    "accepted": "amber",
    "cancelled": "grey",
    "interrupted": "grey",
}


class Button(Value):
    choice: str
    """A question's option, or `dismiss` or `resume`."""
    label: str


class ActionView(Value):
    kind: str
    verb: str
    subject: str
    diff: str | None
    note: str
    way_back: WayBackView | None
    """`None` for a read."""
    warning: str = ""
    hosts: str = ""
    """Where it differs among its step's hosts: those of which this is true."""


class Row(Value):
    id: str
    number: int
    title: str
    hosts: str
    """Empty in a session with one."""
    detail: str
    state: StepState
    evidence: Evidence | None
    mark: str
    tone: Tone
    label: str
    """The state or evidence in words, so that neither mark nor colour stands alone."""
    result: str
    actions: tuple[ActionView, ...]
    check: str | None
    check_note: str
    check_output: str
    marks: tuple[str, ...]
    """Whether it may cut access, what it stops on purpose, and last whether it is temporary."""
    temporary: bool
    undone: bool
    editable: bool


class ProofView(Value):
    command: str
    hosts: str
    label: str
    """How it stands, or nothing before it has run."""
    tone: Tone
    output: str


class VerdictView(Value):
    verdict: RunVerdict
    mark: str
    tone: Tone
    title: str
    reasons: tuple[str, ...]


class Panel(Value):
    plan_id: str
    status: str
    badge: str
    tone: Tone
    title: str
    folded_title: str
    progress: str
    proof: ProofView | None
    flaws: tuple[str, ...]
    """What the last look at the server found wrong."""
    rows: tuple[Row, ...]
    replaced: tuple[Row, ...]
    """In a replanned draft: the steps that the new ones replace."""
    note: str
    expected: str
    """In a draft: what the model says will come of it."""
    question_id: str | None
    buttons: tuple[Button, ...]
    shown: bool
    """False once the plan is dismissed, or plainly done."""


def verdict_view(judged: Judged, words: Words) -> VerdictView:
    mark, tone = VERDICT_LOOKS[judged.verdict]
    title, reasons = words(f"verdict.is_{judged.verdict}"), tuple(visible(words.say(each)) for each in judged.reasons)
    return VerdictView(verdict=judged.verdict, mark=mark, tone=tone, title=title, reasons=reasons)


def choice_label(kind: QuestionKind, choice: str, words: Words) -> str:
    special = kind in (QuestionKind.HOST_KEY, QuestionKind.UNRECORDED)
    return words(f"choice.{kind}_{choice}" if special else f"choice.{choice}")


def buttons(question: Question, words: Words) -> tuple[Button, ...]:
    labels = {option: choice_label(question.kind, option, words) for option in question.options}
    if question.kind is QuestionKind.STEP_FAILED and question.step is None:
        labels["skip"] = words("choice.accept")
    return tuple(Button(choice=option, label=label) for option, label in labels.items())


def answer_label(question: Question, choice: str, words: Words) -> str:
    return next((button.label for button in buttons(question, words) if button.choice == choice), choice)


def panel(plan: Plan, question: Question | None, words: Words) -> Panel:
    status, goal = _status(plan), visible_output(plan.goal)
    current = plan.first(StepState.RUNNING, StepState.FAILED) if status == "running" else None
    asked = question if question and question.kind in PLAN_QUESTIONS else None
    own = ("resume", "dismiss") if plan.cause and plan.state is not PlanState.CANCELLED else ("dismiss",)
    offered = () if status in ("planning", "running", "done") or (plan.is_live and any(plan.flaws())) else own
    is_draft = plan.state is PlanState.DRAFT
    replaced = plan.replaced if is_draft else ()
    stuck = status == "running" and plan.mode is Mode.GUIDED and plan.first(StepState.FAILED) is not None
    first_replaced = len(plan.steps) - len(plan.open_steps) + 1
    return Panel(
        plan_id=plan.id,
        status=status,
        badge=words("panel.stuck" if stuck else f"panel.{status}"),
        tone="red" if stuck else _TONES[status],
        title=goal,
        folded_title=goal if current is None else visible(plan.steps[current].title),
        progress=_progress(plan, status, current, words),
        proof=_proof(plan, words),
        flaws=tuple(visible(words.say(flaw)) for flaw in plan.flaws()),
        rows=tuple(step_row(plan, step, number, words) for number, step in enumerate(plan.steps, 1)),
        replaced=tuple(step_row(plan, step, number, words) for number, step in enumerate(replaced, first_replaced)),
        note=visible_output(plan.reason or "") if plan.outcome else "",
        expected=visible_output(words("panel.expected", summary=plan.summary)) if is_draft and plan.summary else "",
        question_id=asked.id if asked else None,
        buttons=buttons(asked, words)
        if asked
        else tuple(Button(choice=c, label=words(f"choice.{c}")) for c in offered),
        shown=not plan.dismissed and status != "done",
    )


def _proof(plan: Plan, words: Words) -> ProofView | None:
    if plan.proof is None:
        return None
    tones: dict[CheckResult | None, Tone] = {CheckResult.HOLDS: "grey", CheckResult.FAILS: "red"}
    label, output = "", ""
    if plan.state is PlanState.DRAFT:
        label = words("panel.holds_already") if plan.proof_held_in_draft else ""
    elif plan.proof_after:
        label = words(f"panel.proof_{plan.proof_after}")
        output = "" if plan.proof_after is CheckResult.HOLDS else visible_output(plan.proof_output)
    elif plan.proof_before is CheckResult.HOLDS:
        label = words("panel.proof_held_before")
    tone = "amber" if plan.state is PlanState.DRAFT else tones.get(plan.proof_after, "amber")
    return ProofView(
        command=visible(plan.proof), hosts=visible(brief(plan.proof_hosts)), label=label, tone=tone, output=output
    )


def _status(plan: Plan) -> str:
    if plan.state in (PlanState.EXECUTING, PlanState.DONE) and any(plan.flaws()) and not plan.open_steps:
        return "accepted" if plan.accepted else "failed"
    if plan.state is PlanState.EXECUTING and plan.cause:
        return "unfinished"
    if plan.state is not PlanState.DONE:
        names = {PlanState.DRAFT: "planning", PlanState.EXECUTING: "running", PlanState.TERMINATED: "interrupted"}
        return names.get(plan.state, "cancelled")
    if plan.outcome == "blocked":
        return "blocked"
    if not all(step.is_closed for step in plan.steps):
        return "unfinished"
    return "concluded" if any(step.state is StepState.SKIPPED for step in plan.steps) else "done"


def _progress(plan: Plan, status: str, current: int | None, words: Words) -> str:
    if status in ("cancelled", "interrupted", "failed", "accepted"):
        return words(f"panel.{status}")
    total = len(plan.steps)
    done, skipped = (sum(step.state is state for step in plan.steps) for state in (StepState.DONE, StepState.SKIPPED))
    position = (plan.open_steps or [total - 1])[0] if current is None else current
    unfinished = total - done - (0 if status == "blocked" else skipped)
    code = "progress_planning_one" if (status, total) == ("planning", 1) else f"progress_{status}"
    return words(f"panel.{code}", total=total, done=done, skipped=skipped, open=unfinished, step=position + 1)


def step_row(plan: Plan, step: Step, number: int, words: Words) -> Row:
    # A checklist keeps the item that it was on, for resuming, although nothing runs.
    left = step.state is StepState.RUNNING and (plan.state is not PlanState.EXECUTING or plan.cause is not None)
    state = StepState.PENDING if left else step.state
    standing = step.evidence or state
    label = "panel.check_regressed" if step.regressed else "panel.step_left" if left else f"panel.step_{standing}"
    mark, tone = STEP_MARKS[StepState.FAILED if step.regressed else standing]
    if step.standing in _GONE_BACK:
        label, (mark, tone) = f"panel.step_{step.standing}", _GONE_BACK[step.standing]
    notes = {
        words("panel.check_cannot_tell"): step.check_result is CheckResult.CANNOT_TELL,
        words("panel.check_regressed"): step.regressed,
        check_note(step.check_kind, words): step.check_kind is not CheckKind.READ,
        words("panel.check_held_before"): step.held_before,
        words("panel.holds_already"): step.held_in_draft and plan.state is PlanState.DRAFT and step.is_open,
    }
    return Row(
        id=step.id,
        number=number,
        title=visible(step.title),
        hosts=visible(brief(step.hosts)),
        detail=visible_output(step.detail),
        state=state,
        evidence=step.evidence,
        mark=mark,
        tone="amber" if left else tone,
        label=words(label),
        result=visible_output(words.say(step.reason) if step.reason else step.result or ""),
        actions=tuple(view for action in step.actions for view in _as_previewed(plan, step, action, words)),
        check=visible(step.check) if step.check else None,
        check_note=next((note for note, applies in notes.items() if applies), ""),
        check_output=visible_output(step.check_output),
        marks=(*_pace(plan, step, words), *step_marks(step, plan.guarded, words)),
        temporary=step.temporary,
        undone=step.standing in _GONE_BACK,
        editable=plan.state is PlanState.DRAFT and step.state is StepState.PENDING and step in plan.steps,
    )


def _as_previewed(plan: Plan, step: Step, action: Action, words: Words) -> list[ActionView]:
    def preview(host: str) -> tuple[str | None, tuple[Gap, ...], str]:
        warning = plan.warning_of(action, host) if step.state is StepState.PENDING else None
        return plan.diff_of(action, host), plan.gaps_of(action, host), visible(words.say(warning)) if warning else ""

    previews = alike((host, preview(host)) for host in step.hosts or ("",))
    views = ((_planned_view(action, *preview, words), hosts) for preview, hosts in previews.items())
    return [view.model_copy(update={"hosts": visible(brief(on))}) if len(previews) > 1 else view for view, on in views]


@lru_cache(256)  # A plan for many hosts repeats its actions, and is drawn at every move.
def _planned_view(action: Action, diff: str | None, gaps: tuple[Gap, ...], warning: str, words: Words) -> ActionView:
    return action_view(action, diff, gaps, words).model_copy(update={"warning": warning})


def _pace(plan: Plan, step: Step, words: Words) -> list[str]:
    is_paced = len(step.hosts) > 1 and plan.mode is Mode.GUIDED
    return [visible(words("hosts.paced", first=step.hosts[0]))] if is_paced else []


def without_actions(plan: Plan, words: Words) -> str:
    return words("mcp.only_checks" if plan.unaided else "cli.model_works_it_out")


def check_note(kind: CheckKind | None, words: Words) -> str:
    notes = {CheckKind.CHANGE: "panel.check_is_change", CheckKind.VACUOUS: "panel.check_cannot_fail"}
    return words(notes[kind]) if kind in notes else ""


def step_marks(step: Step, guarded: bool | None, words: Words) -> tuple[str, ...]:
    from surefoot.policy.shell.access import may_cut_access  # The chat's first prompt does without it.

    services = words("tally.comma").join(name for name in step.stops if name != LOGIN)
    risky = guarded is not None and LOGIN not in step.stops and any(map(may_cut_access, step.actions))
    marks = {
        words("access.mark_guarded" if guarded else "access.mark_unguarded"): risky,
        words("access.mark_ends_login"): LOGIN in step.stops,
        visible(words("panel.stops", names=services)): services,
        words("panel.temporary"): step.temporary,
    }
    return tuple(mark for mark, applies in marks.items() if applies)


def action_view(
    action: Action, diff: str | None, gaps: Sequence[Gap], words: Words, variables: Mapping[str, str] = {}
) -> ActionView:
    note, way = words("panel.with_sudo") if action.sudo else "", WayBack(mark=Reversibility.FULL)
    if action.is_shell:
        # The chat's first prompt does without these.
        from surefoot.policy.shell import analyse
        from surefoot.policy.shell.footprint import footprint
        from surefoot.policy.undo.course import way_back

        note = words("panel.only_reads") if analyse(action.subject, variables=variables).read_only else ""
        way = way_back(footprint(action.subject, variables), gaps, has_undo=action.own_undo is not None)
    back = None if (action.is_shell and note) or not action.changes_host else way_back_view(way, action.own_undo, words)
    verb = words(f"page.action_{action.kind}") if f"action_{action.kind}" in catalogue("page") else action.kind
    shown = diff and visible_output(diff)
    return ActionView(
        kind=action.kind, verb=verb, subject=visible(action.subject), diff=shown, note=note, way_back=back
    )
