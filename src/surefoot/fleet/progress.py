"""A host's row in the grid, read from its session."""

from surefoot.core.plan import Evidence, PlanState, Step, StepState, When
from surefoot.core.rollouts import Cell, HostProgress, HostStatus
from surefoot.core.state import SessionState
from surefoot.core.values import Phrase, phrase
from surefoot.fleet.backlog import FAILURES

OUTPUT_LENGTH = 300
_BY_REASON = {
    "fleet.already_holds": Cell.HOLDS,
    "fleet.done_earlier": Cell.EARLIER,
    "fleet.step_drifted": Cell.DRIFTED,
}


def _cell(step: Step) -> Cell:
    return _BY_REASON.get(step.reason.code if step.reason else "") or Cell(step.evidence or step.state)


def progress_of(name: str, state: SessionState, *, live: bool) -> HostProgress:
    plan = state.the_plan()
    cells = [_cell(step) for step in plan.steps]
    reason: Phrase | None = None
    output = ""
    broken = [
        index
        for index, step in enumerate(plan.steps)
        if step.when is When.NEEDED and step.evidence is Evidence.VERIFIED and step.check_passed is False
    ]
    if live:
        status = HostStatus.RUNNING
    elif (index := plan.first(StepState.FAILED)) is not None:
        step = plan.steps[index]
        reason, output = step.reason, step.result or ""
        failed = HostStatus.DRIFTED if cells[index] is Cell.DRIFTED else HostStatus.FAILED
        status = failed if reason is None or reason.code in FAILURES else HostStatus.INTERRUPTED
        if reason and reason.code in ("fleet.step_failed", "fleet.step_drifted"):
            last = next(reversed(state.attempt.ended.values()))
            reason, output = last.phrase or phrase("fleet.exit_code", code=last.exit_code or 0), last.output
        if reason and reason.code == "run.check_failed":
            output = step.check_output
    elif plan.state is not PlanState.DONE:
        status, reason = HostStatus.INTERRUPTED, phrase("run.interrupted")
    elif broken:
        status, reason = HostStatus.FAILED, phrase("fleet.regressed", title=plan.steps[broken[0]].title)
        cells[broken[0]], output = Cell.FAILED, plan.steps[broken[0]].check_output
    else:
        wrote = any(change.state != "untouched" for change in state.file_changes.values())
        status = HostStatus.CHANGED if wrote or state.commands or Cell.EARLIER in cells else HostStatus.UNCHANGED
        reason = next((s.reason for s in plan.steps if s.reason and s.reason.code == "fleet.not_run_yet_failing"), None)
    return HostProgress(
        name=name,
        status=status,
        cells=tuple(cells),
        session=state.info.id,
        reason=reason,
        output=output.strip()[-OUTPUT_LENGTH:],
    )
