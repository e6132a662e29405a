"""A host's row in the grid, read from its sessions."""

from collections.abc import Sequence

from surefoot.core.events import CallStatus
from surefoot.core.plan import Cause, Evidence, PlanState, Step, StepState, When
from surefoot.core.rollouts import Cell, HostProgress, HostStatus
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change, ChangeState
from surefoot.core.values import Phrase, phrase
from surefoot.fleet.carryover import met

OUTPUT_LENGTH = 300
_CELLS = {
    Cause.HOLDS: Cell.HOLDS,
    Cause.EARLIER: Cell.EARLIER,
    Cause.DRIFTED: Cell.DRIFTED,
    Cause.BY_USER: Cell.PASSED_OVER,
    Cause.CONCLUDED: Cell.PASSED_OVER,
}
_FAILURES = {Cause.DRIFTED: HostStatus.DRIFTED, Cause.CUT_SHORT: HostStatus.INTERRUPTED}


def runbook_changes(state: SessionState, index: int | None = None) -> list[Change]:
    """With what the model did inside the runbook's plan, and without any later plan's work."""
    ledger = state.ledger
    return ledger.of_plan(state.runbook_plan.id) if index is None else ledger.of_step(state.runbook[index].id)


def progress_of(name: str, sessions: Sequence[SessionState], *, live: bool = False) -> HostProgress:
    """`sessions` are those of one rollout on this host, oldest first."""
    state = sessions[-1]
    cells = [_cell(step, live) for step in state.runbook_steps()]
    status, reason, output = (HostStatus.RUNNING, None, "") if live else _ending(state, cells)
    changes = [change for each in sessions for change in runbook_changes(each)]
    if status is HostStatus.UNCHANGED and (any(change.stands for change in changes) or Cell.EARLIER in cells):
        status = HostStatus.CHANGED
    standing = [change for change in changes if change.reverse and change.stands]
    restored = [c for c in changes if c.state is ChangeState.UNDONE and c.settled_at > state.info.at]
    for index in range(len(cells)) if restored else ():
        of_step = {change for each in sessions for change in runbook_changes(each, index)}
        if of_step.intersection(restored):
            cells[index] = Cell.PARTLY_UNDONE if of_step.intersection(standing) else Cell.UNDONE
    if left := [change for change in standing if change.left and change.settled_at > state.info.at]:
        status, reason, output = HostStatus.NOT_UNDONE, phrase("fleet.left_by_undo", path=left[0].subject), ""
    elif restored and not live:
        status, reason, output = HostStatus.PARTLY_UNDONE if standing else HostStatus.UNDONE, None, ""
    return HostProgress(
        name=name,
        status=status,
        cells=tuple(cells),
        session=state.info.id,
        reason=reason,
        output=output.strip()[-OUTPUT_LENGTH:],
        undoable=len(standing),
        restored=len(restored),
    )


def _cell(step: Step, live: bool) -> Cell:
    if step.state is StepState.RUNNING and not live:
        return Cell.FAILED
    return _CELLS[step.cause] if step.cause in _CELLS else Cell(step.evidence or step.state)


def _ending(state: SessionState, cells: list[Cell]) -> tuple[HostStatus, Phrase | None, str]:
    plan, steps = state.runbook_plan, state.runbook_steps()
    if unmet := next((step for step, is_met in zip(steps, met(state), strict=True) if not is_met), None):
        if unmet.is_closed or unmet not in plan.steps:
            return HostStatus.FAILED, phrase("fleet.not_by_the_runbook", title=unmet.title), ""
        if unmet.cause:
            failed = (ended.output for ended in state.attempt.ended.values() if ended.status is not CallStatus.OK)
            output = unmet.check_output if unmet.cause is Cause.CHECK_FAILED else unmet.result or next(failed, "")
            return _FAILURES.get(unmet.cause, HostStatus.FAILED), unmet.reason, output
    if plan.state is not PlanState.DONE:
        return HostStatus.INTERRUPTED, phrase("run.interrupted"), ""
    for index, step in enumerate(steps):
        if step.when is When.NEEDED and step.evidence is Evidence.VERIFIED and step.check_passed is False:
            cells[index] = Cell.FAILED
            return HostStatus.FAILED, phrase("fleet.regressed", title=step.title), step.check_output
    return HostStatus.UNCHANGED, None, ""


def succeeded(state: SessionState) -> bool:
    """Whatever was undone since."""
    return _ending(state, [Cell.PENDING] * len(state.runbook))[0] is HostStatus.UNCHANGED
