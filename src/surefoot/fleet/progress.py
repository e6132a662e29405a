"""A host's row in the grid, read from its sessions."""

from collections.abc import Sequence

from surefoot.core.checks import CheckResult
from surefoot.core.events import CallStatus
from surefoot.core.plan import Cause, PlanState, RunVerdict, Step, StepState
from surefoot.core.rollouts import Cell, HostProgress, HostStatus
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change, ChangeState
from surefoot.core.values import Phrase, phrase
from surefoot.engine.drains import drains_of, steps_of
from surefoot.fleet.carryover import met, was_cut_short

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
    drains = {step for each in sessions for step in steps_of(drains_of(each, each.runbook))}
    standing = [change for change in changes if change.is_undoable and change.step_id not in drains]
    restored = [c for c in changes if (c.spent or c.state is ChangeState.UNDONE) and c.settled_at > state.info.at]
    for index in range(len(cells)) if restored else ():
        of_step = {change for each in sessions for change in runbook_changes(each, index)}
        if of_step.intersection(restored):
            is_whole = not (of_step.intersection(standing) or any(change.spent for change in of_step))
            cells[index] = Cell.UNDONE if is_whole else Cell.PARTLY_UNDONE
    is_untouched, before_undo = not (restored or any(change.tried and not change.left for change in changes)), status
    if left := [change for change in standing if change.left and change.settled_at > state.info.at]:
        status, reason, output = HostStatus.NOT_UNDONE, phrase("fleet.left_by_undo", path=left[0].subject), ""
    elif state.rolled_back:
        status, reason = HostStatus.FAILED, reason if state.access.is_cut else _with_access_back(reason)
    elif (undo := state.last_undo) and undo.problems and not live:
        status, reason, output = HostStatus.FAILED if undo.unattended else HostStatus.NOT_UNDONE, undo.problems[0], ""
    elif restored and not live:
        status, reason, output = HostStatus.PARTLY_UNDONE if standing else HostStatus.UNDONE, None, ""
    return HostProgress(
        name=name,
        status=status,
        cells=tuple(cells),
        session=state.info.id,
        reason=reason,
        output=output.strip()[-OUTPUT_LENGTH:],
        verdict=_verdict(state, before_undo if status is HostStatus.NOT_UNDONE and is_untouched else status),
        unwatched=tuple(sorted(state.hosts[state.info.first_host].unwatched)),
        access=_access_news(sessions, name, status),
        port=state.access.port,
        timer=state.access.seconds if live else 0,
        way_in=state.access.state,
        undoable=len(standing),
        restored=len(restored),
        rolled_back=state.rolled_back,
        differences=state.last_undo.differences if state.last_undo else (),
    )


def _with_access_back(reason: Phrase | None) -> Phrase | None:
    was_cut = reason and reason.code in ("verdict.harm_locked_out", "verdict.harm_sudo_lost")
    return reason.model_copy(update={"code": "verdict.harm_restored"}) if reason and was_cut else reason


def _access_news(sessions: Sequence[SessionState], name: str, status: HostStatus) -> Phrase | None:
    if status is HostStatus.CHANGED and (areas := sessions[-1].access.unproved):
        return phrase(f"access.unproved_{areas[0]}", host=name)
    return next(filter(None, (each.access.news for each in reversed(sessions))), None)


def _verdict(state: SessionState, status: HostStatus) -> RunVerdict | None:
    if status in (HostStatus.FAILED, HostStatus.DRIFTED, HostStatus.INTERRUPTED):
        return RunVerdict.FAILED
    if status not in (HostStatus.CHANGED, HostStatus.UNCHANGED) or not state.verdicts:
        return None
    verdict = state.verdicts[0].verdict
    if status is HostStatus.CHANGED and verdict is RunVerdict.UNCHANGED:  # An earlier session made the changes.
        return RunVerdict.PROVED if state.runbook_plan.proof_after is CheckResult.HOLDS else RunVerdict.UNPROVED
    return verdict


def _cell(step: Step, live: bool) -> Cell:
    if step.state is StepState.RUNNING and not live:
        return Cell.FAILED
    return _CELLS[step.cause] if step.cause in _CELLS else Cell(step.evidence or step.state)


def _ending(state: SessionState, cells: list[Cell]) -> tuple[HostStatus, Phrase | None, str]:
    plan, steps = state.runbook_plan, state.runbook_steps()
    if unmet := next((step for step, is_met in zip(steps, met(state), strict=True) if not is_met), None):
        if unmet.is_closed or unmet not in plan.steps:
            return HostStatus.FAILED, phrase("fleet.not_by_the_runbook", title=unmet.title), ""
        if unmet.cause is Cause.CUT_SHORT and unmet.id in state.hosts[unmet.host].access.restored_steps:
            return HostStatus.FAILED, phrase("access.step_restored"), ""
        if unmet.cause:
            failed = (ended.output for ended in state.attempt.ended.values() if ended.status is not CallStatus.OK)
            output = unmet.check_output if unmet.cause is Cause.CHECK_FAILED else unmet.result or next(failed, "")
            return _FAILURES.get(unmet.cause, HostStatus.FAILED), unmet.reason, output
    for index, step in enumerate(steps):
        cells[index] = Cell.FAILED if step.regressed else cells[index]
    if flaw := next(plan.flaws(), None):
        regressed = (step.check_output for step in steps if step.regressed)
        return (
            HostStatus.FAILED,
            flaw,
            plan.proof_output if plan.proof_after is CheckResult.FAILS else next(regressed, ""),
        )
    if was_cut_short(state) or plan.state is not PlanState.DONE:
        return HostStatus.INTERRUPTED, phrase("run.interrupted"), ""
    return HostStatus.UNCHANGED, None, ""


def succeeded(state: SessionState) -> bool:
    """Whatever was undone since."""
    return _ending(state, [Cell.PENDING] * len(state.runbook))[0] is HostStatus.UNCHANGED
