"""A rollout in a terminal: a live grid of hosts by steps, or a line for each host in a log."""

import asyncio
from contextlib import ExitStack, suppress
from typing import Self

from rich.cells import cell_len, set_cell_size
from rich.live import Live
from rich.text import Text

from surefoot.api.fleet import Rollout
from surefoot.cli.invocation import Invocation
from surefoot.cli.render.drawing import action_lines, output_lines, question_lines
from surefoot.cli.render.layout import Line, clipped, line, write
from surefoot.cli.render.renderer import RolloutRenderer
from surefoot.core import events as ev
from surefoot.core.questions import Question, QuestionKind
from surefoot.core.rollouts import HostChanged, HostStatus, RolloutEvent, RolloutResult, RolloutStarted
from surefoot.core.text import one_line
from surefoot.core.values import ExitCode, UsageError
from surefoot.views.rollout import Grid, HostRow, Review, host_row, review
from surefoot.views.words import Words

_FRAME = 0.15
_NAME_WIDTH = 32
_BAR = 30
_ROWS_AT_THE_END = 40


def _row_line(view: Grid, row: HostRow, width: int) -> Line:
    marks = {mark.cell: mark for mark in view.marks}
    cells = [(f"{marks[cell].mark:<3}", marks[cell].tone) for cell in row.cells]
    return line(set_cell_size(row.name, max(width, cell_len(row.name))) + "  ", *cells, (f" {row.label}", row.tone))


def _grid_lines(view: Grid) -> list[Line]:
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


def _key_lines(view: Grid) -> list[Line]:
    used = {cell for row in view.rows for cell in row.cells}
    steps = "  ".join(f"{number}. {title}" for number, title in enumerate(view.steps, 1))
    return [line((steps, "dim")), line(("  ".join(f"{m.mark} {m.label}" for m in view.marks if m.cell in used), "dim"))]


def _closing_lines(view: Grid, words: Words) -> list[Line]:
    result = view.summary if view.kind == "check" else words("fleet.result", id=view.id, summary=view.summary)
    return [line((result, "bold")), *([line(words("fleet.how_to_resume", id=view.id))] if view.can_resume else [])]


def print_grid(invocation: Invocation, view: Grid, everything: Grid | None = None) -> None:
    """A host in trouble is always named, also when `view` has no row for it."""
    words = invocation.words
    rows = (everything or view).rows
    troubles = [each for row in rows if row.needs_attention for each in _trouble_lines(row, words)]
    lines = [line((f"{view.badge} · ", "dim"), (view.goal, "bold")), *_grid_lines(view), *_key_lines(view), Line()]
    write(invocation.console, [*lines, *troubles, *_closing_lines(view, words)])


def _review_lines(view: Review, words: Words) -> list[Line]:
    lines = [Line(), line((view.goal, "bold"))]
    for step in view.steps:
        lines += [
            Line(),
            line((step.title, "bold"), (f" ({step.when})", "dim"), lead=f"{step.number:>2}. ", tone="blue"),
        ]
        lines += [each for action in step.actions for each in action_lines(action, words)]
        if step.check:
            lines.append(
                line(step.check, lead=f"    {words('cli.check')} ", tone="cyan", exact=True, note=step.check_note)
            )
    lines += [Line(), *map(line, view.settings)]
    lines.append(line(words("fleet.host_list", count=len(view.hosts), names=", ".join(view.hosts))))
    if view.left_out:
        lines.append(line((words("fleet.left_out_list", count=len(view.left_out)), "amber")))
        lines += [line(f"{row.name}: {row.message}", lead="  ") for row in view.left_out]
    return [*lines, line(view.pace)]


class PlainGrid(RolloutRenderer):
    _advice = ""
    """How to get past the latest question without a terminal."""

    def show(self, event: RolloutEvent) -> None:
        words, record = self.words, self.rollout.record
        lines: list[Line] = []
        if isinstance(event, RolloutStarted):
            self.rollout.detach()
            self._view, self._width = self.rollout.grid(0), min(max(map(cell_len, record.hosts)), _NAME_WIDTH)
            opening = event.goal if event.kind == "check" else words("fleet.result", id=event.id, summary=event.goal)
            lines = [line(opening), _key_lines(self._view)[0]]
        elif isinstance(event, HostChanged) and event.host.status not in (HostStatus.READY, HostStatus.RUNNING):
            row = host_row(record, event.host, words)
            lines = [
                _row_line(self._view, row, self._width),
                *(_trouble_lines(row, words) if row.needs_attention else ()),
            ]
        elif isinstance(event, Question):
            lines = _review_lines(review(record, words), words) if event.kind is QuestionKind.PLAN else []
            lines += question_lines(event, None, words)
            self._advice = words("fleet.needs_yes" if event.kind is QuestionKind.PLAN else "fleet.needs_answer")
        elif isinstance(event, ev.Notice):
            lines = [line(event.message)]
        elif isinstance(event, RolloutResult):
            lines = [line(self._advice)] if event.exit_code is ExitCode.WAITING else []
            lines += _closing_lines(self.rollout.grid(0), words)
        write(self.invocation.console, lines)


class LiveGrid(RolloutRenderer):
    def __init__(self, invocation: Invocation, rollout: Rollout) -> None:
        super().__init__(invocation, rollout)
        self._live: Live | None = None
        self._notices: list[Line] = []
        self._asking: asyncio.Task[None] | None = None
        self._tried = 0
        self._under_way = self._ended = False
        self._stack = ExitStack()

    async def __aenter__(self) -> Self:
        self._stack.enter_context(self.invocation.keyboard.watching(self.rollout.stop, self.rollout.stop))
        self._painter = asyncio.create_task(self._paint())
        self._painter.add_done_callback(lambda _: self.rollout.stop())  # Nobody could answer any more.
        return self

    async def __aexit__(self, *exception: object) -> None:
        with self._stack:
            for task in filter(None, (self._painter, self._asking)):
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
            self._clear()
        if self._ended:
            print_grid(self.invocation, self.rollout.grid(_ROWS_AT_THE_END), self.rollout.grid())

    def show(self, event: RolloutEvent) -> None:
        if isinstance(event, HostChanged):
            self._tried += 1
            self._under_way |= event.host.status not in (HostStatus.READY, HostStatus.LEFT_OUT)
        elif isinstance(event, ev.Notice):
            self._notices.append(line(event.message))
        elif isinstance(event, ev.QuestionWithdrawn) and self._asking:
            self._asking.cancel()
        self._ended |= isinstance(event, RolloutResult)

    async def _paint(self) -> None:
        while True:
            if question := self.rollout.question:
                self._clear()
                self._asking = asking = asyncio.create_task(self._answer(question))
                await asyncio.wait([asking])
                self._asking = None
                if not asking.cancelled():
                    asking.result()
            else:
                self._redraw()
            await asyncio.sleep(_FRAME)

    async def _answer(self, question: Question) -> None:
        from surefoot.cli.render.keyboard import Quit, Stop
        from surefoot.cli.render.questions import ask

        if question.kind is QuestionKind.PLAN:
            write(self.invocation.console, _review_lines(review(self.rollout.record, self.words), self.words))
        try:
            answer = await ask(self.invocation, question)
            self.rollout.answer(question, answer.choice, value=answer.value)
        except (Stop, Quit):
            self.rollout.stop()
        except UsageError as error:
            self.invocation.complain(error)

    def _clear(self) -> None:
        if self._live:
            self._live.update(Text())
            self._live.stop()
            self._live = None
        notices, self._notices = self._notices, []
        write(self.invocation.console, notices)

    def _redraw(self) -> None:
        console = self.invocation.console
        if self._notices:
            self._clear()
        view = self.rollout.grid(max(console.height - 8, 1))
        if self._under_way:
            bar = [("█" * max(1, _BAR * count.hosts // view.total), count.tone) for count in view.counts]
            head = line((f"{view.id} · ", "dim"), (one_line(view.goal), "bold"))
            lines = [head, *_grid_lines(view), *_key_lines(view), line(*bar, f"  {view.summary}")]
        else:
            lines = [line((self.words("fleet.trying_hosts", done=self._tried, total=view.total), "dim"))]
        if self._live is None:
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(Text("\n").join(clipped(lines, console.width)), refresh=True)
