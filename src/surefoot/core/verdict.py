"""The verdict on a run. It follows from the ledger, the checks and the vitals, never from the model's words."""

from collections.abc import Iterator

from surefoot.core.access import Area
from surefoot.core.checks import CheckResult
from surefoot.core.events import CallStatus, Judged
from surefoot.core.harm import Harm, HarmKind
from surefoot.core.plan import Evidence, Plan, PlanState, RunVerdict, Step, StepState
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change
from surefoot.core.values import ExitCode, Phrase, phrase

_LAST_CHANGE = {
    CallStatus.FAILED: "verdict.last_change_failed",
    CallStatus.DENIED: "verdict.last_change_denied",
    CallStatus.UNKNOWN: "verdict.last_change_unknown",
}


def judge_run(state: SessionState, plan: Plan | None, exit_code: ExitCode = ExitCode.FINISHED) -> Judged | None:
    """`plan` is the one that the run concerns. A run with none, and which tried no change, gets no verdict."""
    run = state.the_run()
    if plan and state.info.agent and plan not in state.confirmed:  # The user turned the draft down, and nothing failed.
        plan = None
    asked = state.runs[-1] if run.start.continued and state.runs else run.start  # It answers for its first part too.
    in_run = [c for c in state.ledger if c.started.seq > asked.seq or (plan and c.plan_id == plan.id)]
    none_left = phrase("verdict.changes_undone" if any(not c.stands for c in in_run) else "verdict.nothing_changed")
    changes = [change for change in in_run if change.stands and not change.is_check]
    if not (plan or changes or run.last_change):
        return None
    flaws = list(plan.flaws() if plan else (each.phrase for each in run.harm))
    failures = list(_unfinished(plan)) if plan else []
    if (plan is None or run.last_change_is_unplanned) and run.last_change in _LAST_CHANGE:
        failures.append(phrase(_LAST_CHANGE[run.last_change]))
    elif plan is None and exit_code:
        failures.append(phrase("verdict.cut_short"))
    for name, host in () if run.examined else state.hosts.items():
        if host.access.is_cut:
            failures.append(phrase("access.still_cut", host=state.info.label(name)))
        elif run.hosts[name].restored:
            failures.append(Harm(kind=HarmKind.RESTORED, name=state.info.label(name)).phrase)
    if failures or (flaws and not (plan and plan.accepted)):
        nothing = [] if changes else [none_left]
        return Judged(verdict=RunVerdict.FAILED, reasons=(*failures, *flaws, *nothing))
    if flaws:
        return Judged(verdict=RunVerdict.UNPROVED, reasons=(*flaws, phrase("verdict.accepted")))
    doubts = tuple(_doubts(plan, changes)) if plan else (phrase("verdict.no_plan"),)
    for name in state.hosts:
        doubts += tuple(phrase(f"access.unproved_{a}", host=state.info.label(name)) for a in unproved(state, name))
    if not changes and not (plan and state.failed_steps & {step.id for step in plan.steps if not step.was_met}):
        untold = plan and plan.proof and plan.proof_after is not CheckResult.HOLDS
        return Judged(verdict=RunVerdict.UNCHANGED, reasons=(phrase("verdict.proof_cannot_tell"),) if untold else ())
    if doubts or not changes:
        return Judged(verdict=RunVerdict.UNPROVED, reasons=doubts or (none_left,))
    return Judged(
        verdict=RunVerdict.PROVED, reasons=(phrase("verdict.by_proof" if plan and plan.proof else "verdict.by_checks"),)
    )


def unproved(state: SessionState, host: str) -> tuple[Area, ...]:
    """The access files that this run or its plan has left for a later restart, with no login tried against them."""
    way, plan = state.hosts[host].access, state.concerned_plan
    is_ours = state.the_run().hosts[host].guarded or (plan and way.steps & {step.id for step in plan.steps})
    return way.unproved if is_ours or not way.guard else ()


def _unfinished(plan: Plan) -> Iterator[Phrase]:
    for number, step in enumerate(plan.steps, 1):
        if step.state is StepState.FAILED:
            yield phrase("verdict.step_failed", number=number, title=step.title).on(step.host)
    if plan.open_steps:
        yield phrase("verdict.steps_open", count=len(plan.open_steps))
    elif plan.state is PlanState.CANCELLED and not (plan.first(StepState.FAILED) is not None or any(plan.flaws())):
        yield phrase("verdict.cut_short")


def _is_passed_over(step: Step) -> bool:
    return step.state is StepState.SKIPPED and (step.cause is None or not step.was_met)


def _doubts(plan: Plan, changes: list[Change]) -> Iterator[Phrase]:
    """What keeps a plan that did not fail from being proved."""
    if not plan.examined:
        yield phrase("verdict.not_examined")
    elif plan.proof and plan.proof_after is not CheckResult.HOLDS:
        yield phrase("verdict.proof_cannot_tell")
    elif plan.proof:
        if plan.proof_before is not CheckResult.FAILS and not any(s.evidence is Evidence.VERIFIED for s in plan.steps):
            yield phrase("verdict.nothing_failed_before")
        for number, step in enumerate(plan.steps, 1):
            if _is_passed_over(step) and not {*step.hosts} <= {*plan.proof_hosts}:  # The proof never looked there.
                yield phrase("verdict.step_skipped", number=number, title=step.title).on(step.host)
    else:
        changed = {change.step_id for change in changes}
        for number, step in enumerate(plan.steps, 1):
            if _is_passed_over(step):
                yield phrase("verdict.step_skipped", number=number, title=step.title).on(step.host)
            elif step.id in changed and step.evidence is not Evidence.VERIFIED:
                yield phrase("verdict.step_not_verified", number=number, title=step.title).on(step.host)
        if changed - {step.id for step in plan.steps}:
            yield phrase("verdict.changes_outside_steps")
