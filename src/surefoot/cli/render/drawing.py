"""Plans, drafts, diffs and questions, as lines."""

import time
from collections.abc import Iterator, Sequence

from surefoot.cli.layout import Line, line
from surefoot.core.events import UndoPreview
from surefoot.core.hosts import brief
from surefoot.core.plan import Plan, StepState
from surefoot.core.questions import Question, QuestionKind
from surefoot.core.text import clip, one_line
from surefoot.core.undo import Role, UndoItem
from surefoot.views.panel import ActionView, Panel, Row, VerdictView, panel, step_row, without_actions
from surefoot.views.text import without_gaps
from surefoot.views.timer import TimerView
from surefoot.views.undo import WayBackView, preview_title, undo_rows, way_back_view
from surefoot.views.words import Words

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}
_GOAL_LENGTH = 160


def diff_lines(diff: str, indent: int = 2) -> list[Line]:
    """Without the header, since callers name the file. A carriage return stays in view: it is part of the change."""
    rows = diff.removesuffix("\n").split("\n")
    first_hunk = next((number for number, row in enumerate(rows) if row.startswith("@@")), 0)
    return [_quoted(row, _DIFF_STYLES.get(row[:1], ""), indent) for row in rows[first_hunk:]]


def output_lines(output: str, indent: int = 2) -> list[Line]:
    rows = output.replace("\r\n", "\n").replace("\r", "\n").rstrip("\n").split("\n")
    return [_quoted(row, "dim", indent) for row in rows] if output.strip() else []


def _quoted(text: str, style: str, indent: int) -> Line:
    return line((text, style), lead=" " * indent + "│ ", tone="dim", exact=True)


def command_line(command: str, words: Words, *, lead: str, tone: str = "cyan", style: str = "", note: str = "") -> Line:
    return line((without_gaps(command, words), style), lead=lead, tone=tone, exact=True, note=note)


def plan_head(view: Panel) -> Line:
    progress = "" if view.progress == view.badge else f" · {view.progress}".replace(f" · {view.badge.lower()}", "")
    goal = clip(one_line(view.title), _GOAL_LENGTH)
    return line((view.badge, view.tone), (f"{progress} · ", "dim"), (goal, "bold"))


def on_host(hosts: str) -> tuple[str, str]:
    return hosts and f" @ {hosts}", "bold magenta"


def step_line(row: Row, *, with_result: bool = True) -> Line:
    label = "" if row.state is StepState.PENDING else f" · {row.label}"
    result = f" · {one_line(row.result)}" if row.result and with_result else ""
    title = (f"{row.number}. {row.title}", "bold" if row.state is StepState.RUNNING else "")
    return line(title, on_host(row.hosts), (label, row.tone), (result, "dim"), lead=f"{row.mark:<3}", tone=row.tone)


def plan_lines(plan: Plan, words: Words) -> list[Line]:
    view = panel(plan, None, words)
    note = [line((view.note, view.tone), lead="   ")] if view.note else []
    rows = (step_row(plan, step, index + 1, words) for index, step in plan.gathered().items())
    return [plan_head(view), *map(step_line, rows), *note]


def verdict_lines(view: VerdictView) -> list[Line]:
    head = line((view.title, f"bold {view.tone}"), lead=f"{view.mark:<3}", tone=view.tone)
    return [head, *(line((reason, view.tone), lead="   ") for reason in view.reasons)]


def timer_lines(view: TimerView | None) -> list[Line]:
    return [line((f"{view.title} {view.text}", view.tone), lead="! ", tone=view.tone)] if view else []


def proof_lines(view: Panel, words: Words) -> list[Line]:
    if view.proof is None:
        return []
    note, lead = (
        view.proof.label and f"({view.proof.label})",
        f"    {words('panel.proof')}{on_host(view.proof.hosts)[0]} ",
    )
    lead += "$ " if view.proof.hosts else ""
    return [command_line(view.proof.command, words, lead=lead, note=note)]


def plan_window(view: Panel, height: int, words: Words) -> list[Line]:
    """At most `height` lines, around the step that is being worked on."""
    rows, room = view.rows, height - 1
    if len(rows) <= room:
        return [plan_head(view), *(step_line(row, with_result=False) for row in rows)]
    room = max(room - 1, 1)
    wanted = (StepState.RUNNING, StepState.PENDING, StepState.FAILED)
    current = next((row.number - 1 for state in wanted for row in rows if row.state is state), len(rows) - 1)
    start = max(0, min(current - (room - 1) // 2, len(rows) - room))
    hidden = line((words("cli.steps_hidden", before=start, after=len(rows) - start - room), "dim"), lead="   ")
    return [plan_head(view), *(step_line(row, with_result=False) for row in rows[start : start + room]), hidden]


def draft_lines(plan: Plan, words: Words, *, detail: bool = False) -> list[Line]:
    view = panel(plan, None, words)
    expected = [line(one_line(view.expected), lead="    ")] if view.expected else []
    lines = [plan_head(view), *expected, *proof_lines(view, words)]
    lines += [step_line(row) for row in view.rows if not row.editable]
    if view.replaced:
        lines.append(line((words("cli.replaced"), "dim"), lead="   "))
        lines += [line((f"{row.number}. {row.title}", "dim strike"), lead="   - ", tone="dim") for row in view.replaced]
    for row in (row for row in view.rows if row.editable):
        lines += [Line(), line((row.title, "bold"), on_host(row.hosts), lead=f"{row.number:>2}. ", tone="blue")]
        if detail and row.detail:
            lines.append(line((row.detail, "italic"), lead="    "))
        for action in row.actions:
            lines += action_lines(action, words)
        if not row.actions:
            lines.append(line((without_actions(plan, words), "dim"), lead="    "))
        lines += _check_lines(row, words, indent=4)
        lines += [line((mark, "amber"), lead="    ! ", tone="amber") for mark in row.marks]
    return lines


def action_lines(action: ActionView, words: Words) -> list[Line]:
    verb = "$" if action.kind == "run" else action.verb.lower()
    back = action.way_back
    notes = (action.note, back.label if back and not back.stays else "")
    note = words("tally.comma").join(filter(None, notes))
    head = command_line(action.subject, words, lead=f"    {verb} ", tone="amber", note=note and f"({note})")
    return [
        *([line(on_host(action.hosts), lead="   ")] if action.hosts else ()),
        head,
        *([line((action.warning, "amber"), lead="      ! ", tone="amber")] if action.warning else ()),
        *(diff_lines(action.diff, 4) if action.diff else ()),
        *(_way_back_lines(back, words, 6) if back else ()),
    ]


def _way_back_lines(back: WayBackView, words: Words, indent: int) -> list[Line]:
    lead = " " * indent
    lines = [command_line(back.undo, words, lead=f"{lead}{words('undo.own_label')} $ ")] if back.undo else []
    if back.stays:
        text = f"{back.label[0].upper()}{back.label[1:]}{words('undo.colon')}{' '.join(back.stays)}"
        lines.append(line((text, back.tone), lead=f"{lead}{back.mark} ", tone=back.tone))
    return lines


def undo_lines(items: Sequence[UndoItem], words: Words) -> list[Line]:
    lines = []
    for row in undo_rows(items, words):
        lines.append(line(row.text, (row.note and f" ({row.note})", "amber"), lead=f"  {row.mark} ", tone=row.tone))
        lead = "    $ " if row.role is Role.REVERSES else "      "  # Only what will run looks like a prompt.
        lines += [command_line(row.command, words, lead=lead, tone="dim", style="dim")] if row.command else []
        lines += diff_lines(row.diff, 4) if row.diff else []
    return lines


def preview_lines(preview: UndoPreview, words: Words) -> list[Line]:
    """Nothing where a question will show the same."""
    title = line((preview_title(preview, words), "bold"))
    return [Line(), title, *undo_lines(preview.items, words), Line()] if preview.items and not preview.asks else []


def _check_lines(row: Row, words: Words, indent: int) -> list[Line]:
    if row.check is None:
        return []
    lead = f"{' ' * indent}{words('cli.check')} "
    note = [line((row.check_note, "amber"), lead=" " * indent + "! ", tone="amber")] if row.check_note else []
    return [command_line(row.check, words, lead=lead), *note]


def question_lines(question: Question, plan: Plan | None, words: Words) -> list[Line]:
    """Everything that the answer rests on, uncut."""
    return [Line(), *_question(question, plan, words), *_countdown(question, words)]


def _countdown(question: Question, words: Words) -> Iterator[Line]:
    if question.reverts_at and (left := round(question.reverts_at - time.time())) > 0:
        at = time.strftime("%H:%M:%S", time.localtime(question.reverts_at))
        yield line((words("access.countdown", seconds=left, time=at), "red"), lead="! ", tone="red")


def _question(question: Question, plan: Plan | None, words: Words) -> Iterator[Line]:
    if question.kind is QuestionKind.PLAN and plan:
        yield from draft_lines(plan, words)
        return
    is_approval = question.kind is QuestionKind.APPROVAL
    title = words("cli.approve_with_sudo" if question.sudo else "cli.approve") if is_approval else question.message
    yield line((title, "bold"), on_host(brief(question.hosts) if is_approval else ""), lead="? ", tone="bold yellow")
    if question.kind is QuestionKind.STEP_FAILED and plan and question.step is not None:
        row = panel(plan, None, words).rows[question.step]
        yield line((row.result, "red"), lead="  ")
        yield from _check_lines(row, words, indent=2)
        yield from output_lines(row.check_output)
        return
    if question.kind is QuestionKind.STEP_FAILED and plan:
        view = panel(plan, None, words)
        yield from (line((flaw, "red"), lead="  ✗ ", tone="red") for flaw in view.flaws)
        yield from proof_lines(view, words)
    if question.purpose:  # Above the command, so that no length of it can push the command out of view.
        yield line((words("cli.model_says", purpose=one_line(question.purpose)), "dim"), lead="  ")
    if question.command is not None:
        lead = "$" if question.tool in (None, "propose_command") else question.tool
        yield command_line(question.command, words, lead=f"  {lead} ", tone="amber", style="bold")
    if question.path:
        yield line((question.path, "bold"), lead="  ", exact=True)
    if question.diff:
        yield from diff_lines(question.diff)
    yield from undo_lines(question.items, words)
    if question.way_back:
        back = way_back_view(question.way_back, question.undo, words)
        yield from [line((back.label, "dim"), lead=f"  {back.mark} ", tone="dim")] * (not back.stays)
        yield from _way_back_lines(back, words, 2)
    if is_approval:
        yield line((question.message, "amber"), lead="  ")
