"""A rollout as lines: a grid of hosts by steps, or a line for each host in a log."""

from itertools import groupby

from rich.cells import cell_len, set_cell_size

from surefoot.api.fleet import Rollout
from surefoot.cli.layout import Line, line, write
from surefoot.cli.render.drawing import (
    action_lines,
    command_line,
    output_lines,
    preview_lines,
    question_lines,
    timer_lines,
    verdict_lines,
)
from surefoot.cli.render.renderer import Renderer
from surefoot.core import events as ev
from surefoot.core.questions import Question, QuestionKind
from surefoot.core.rollouts import HostChanged, HostStatus, RolloutEvent, RolloutResult, RolloutStarted
from surefoot.core.values import ExitCode
from surefoot.views.rollout import Grid, HostRow, Review, host_row
from surefoot.views.timer import TimerView, timers
from surefoot.views.words import Words

_NAME_WIDTH = 32
_TRANSFER_LINE_EVERY = 5
"""Seconds. A log gets no line for a transfer that is over sooner."""


def _row_line(view: Grid, row: HostRow, width: int) -> Line:
    marks = {mark.cell: mark for mark in view.marks}
    # Equal neighbours are one span, or every redraw of a long runbook would style each step.
    cells = [(f"{marks[cell].mark:<3}" * len(list(run)), marks[cell].tone) for cell, run in groupby(row.cells)]
    name = set_cell_size(row.name, max(width, cell_len(row.name)))
    return line(f"{name}  ", *cells, (f" {row.transfer or row.label}", row.tone))


def grid_lines(view: Grid) -> list[Line]:
    width = min(max((cell_len(row.name) for row in view.rows), default=0), _NAME_WIDTH)
    numbers = "".join(f"{number:<3}" for number in range(1, len(view.steps) + 1))
    rows = [line((" " * (width + 2) + numbers, "dim")), *(_row_line(view, row, width) for row in view.rows)]
    return [*rows, *([line((view.more, "dim"))] if view.more else [])]


def _trouble_lines(row: HostRow, words: Words) -> list[Line]:
    lines = [
        line((row.name, "bold"), f": {row.message or row.label}", lead="! ", tone=row.tone),
        *output_lines(row.output),
    ]
    return lines + ([line((words("fleet.hand_over", id=row.session or ""), "dim"), lead="  ")] if row.can_open else [])


def key_lines(view: Grid) -> list[Line]:
    used = {cell for row in view.rows for cell in row.cells}
    steps = "  ".join(f"{number}. {title}" for number, title in enumerate(view.steps, 1))
    return [line((steps, "dim")), line(("  ".join(f"{m.mark} {m.label}" for m in view.marks if m.cell in used), "dim"))]


def _closing_lines(view: Grid, words: Words) -> list[Line]:
    result = words("fleet.check_result" if view.kind == "check" else "fleet.result", id=view.id, summary=view.summary)
    resume = [line(words("fleet.how_to_resume", id=view.id))] if view.can_resume else []
    # As the last word of an undo that failed, "Proved" would read as its result.
    verdict = None if any(count.status is HostStatus.NOT_UNDONE for count in view.counts) else view.verdict
    return [line((result, "bold")), *resume, *(verdict_lines(verdict) if verdict else [])]


def whole_grid(view: Grid, words: Words, everything: Grid | None = None) -> list[Line]:
    """A host in trouble is always named, also when `view` has no row for it."""
    rows = (everything or view).rows
    troubles = [each for row in rows if row.needs_attention for each in _trouble_lines(row, words)]
    lines = [line((f"{view.badge} · ", "dim"), (view.goal, "bold")), *grid_lines(view), *key_lines(view), Line()]
    return [*lines, *troubles, *_closing_lines(view, words)]


def review_lines(view: Review, words: Words) -> list[Line]:
    lines = [Line(), line((view.goal, "bold"))]
    lines += [command_line(view.proof, words, lead=f"    {words('panel.proof')} ")] if view.proof else []
    for step in view.steps:
        lines += [
            Line(),
            line((step.title, "bold"), (f" ({step.when})", "dim"), lead=f"{step.number:>2}. ", tone="blue"),
        ]
        lines += [each for action in step.actions for each in action_lines(action, words)]
        if step.check:
            lines.append(command_line(step.check, words, lead=f"    {words('cli.check')} ", note=step.check_note))
        lines += [line((mark, "amber"), lead="    ! ", tone="amber") for mark in step.marks]
    lines += [Line(), *map(line, view.settings)]
    lines.append(line(words("fleet.host_list", count=len(view.hosts), names=", ".join(view.hosts))))
    if view.left_out:
        lines.append(line((words("fleet.left_out_list", count=len(view.left_out)), "amber")))
        lines += [line(f"{row.name}: {row.message}", lead="  ") for row in view.left_out]
    return [*lines, line(view.pace)]


class PlainGrid(Renderer[Rollout, RolloutEvent]):
    _advice = ""
    """How to get past the latest question without a terminal."""

    def show(self, event: RolloutEvent) -> None:
        words, record = self.words, self.job.record
        lines: list[Line] = []
        if isinstance(event, RolloutStarted):
            self._view, self._width = self.job.grid(0), min(max(map(cell_len, record.hosts)), _NAME_WIDTH)
            self._timers: dict[str, TimerView | None] = {}
            self._quiet_since: dict[str, float] = {}
            opening = event.goal if event.kind == "check" else words("fleet.result", id=event.id, summary=event.goal)
            lines = [line(opening), key_lines(self._view)[0]]
        elif isinstance(event, HostChanged) and event.host.status not in (HostStatus.READY, HostStatus.RUNNING):
            row = host_row(record, event.host, words)
            lines = [
                _row_line(self._view, row, self._width),
                *(_trouble_lines(row, words) if row.needs_attention else ()),
            ]
        elif isinstance(event, HostChanged):
            timer, host = timers([event.host], words), event.host.name
            lines, self._timers[host] = timer_lines(timer) if timer != self._timers.get(host) else [], timer
            lines += self._transfer_lines(event)
        elif isinstance(event, Question):
            lines = review_lines(self.job.review(), words) if event.kind is QuestionKind.PLAN else []
            lines += question_lines(event, None, words)
            self._advice = words("fleet.needs_yes" if event.kind is QuestionKind.PLAN else "fleet.needs_answer")
        elif isinstance(event, ev.UndoPreview):
            lines = preview_lines(event, words)
        elif isinstance(event, ev.Notice):
            lines = [line(event.message)]
        elif isinstance(event, RolloutResult):
            view = self.job.grid(0)
            if event.exit_code is ExitCode.WAITING:  # The verdict is that of earlier work.
                lines, view = [line(self._advice)], view.model_copy(update={"verdict": None})
            lines += _closing_lines(view, words)
        if lines:
            write(self.invocation.console, lines)

    def _transfer_lines(self, event: HostChanged) -> list[Line]:
        host = event.host
        if not host.transfer:
            self._quiet_since.pop(host.name, None)
        if not host.transfer or event.at - self._quiet_since.setdefault(host.name, event.at) < _TRANSFER_LINE_EVERY:
            return []
        self._quiet_since[host.name] = event.at
        return [_row_line(self._view, host_row(self.job.record, host, self.words), self._width)]
