"""How a plan, its checks and the looks at the host change the state."""

from collections.abc import Iterable
from typing import Any

from surefoot.core import events as ev
from surefoot.core.access import AccessState
from surefoot.core.actions import command_key
from surefoot.core.checks import CheckResult
from surefoot.core.effects import EffectKind, left_unloaded
from surefoot.core.events import CallStatus, Phase
from surefoot.core.hosts import alike, scoped
from surefoot.core.plan import Cause, Mode, Plan, PlanState, Step, StepState
from surefoot.core.state import Attempt, LoopState, Run, SessionState
from surefoot.core.state.rules import rule, stir
from surefoot.core.text import clip, one_line


def _set_plan(state: SessionState, plan: Plan) -> None:
    state.plan = plan
    if plan.state is not PlanState.EXECUTING:
        state.plan_grants.clear()
    if state.run:
        state.run.touched_plan = True


def update_plan(state: SessionState, **changes: Any) -> None:
    _set_plan(state, state.the_plan().model_copy(update=changes))


def _can_roll_back(state: SessionState) -> bool:
    return any(change.is_undoable for change in state.ledger.of_plan(state.the_plan().id))


def reopen(state: SessionState) -> None:
    """The last look no longer speaks for the host."""
    state.the_run().examined = False
    if state.plan and state.plan.examined and state.the_run().touched_plan:
        update_plan(state, examined=False, accepted=False)


@rule
def _plan_proposed(state: SessionState, event: ev.PlanProposed) -> None:
    if state.plan and state.plan.id == event.plan.id:
        state.plan.moved(event.plan.state)
    else:
        state.plan_seq, state.stamped, state.worked_since_settled = event.seq, set(), False
    _set_plan(state, event.plan)
    state.proposed_at = event.seq
    if state.info.agent:  # It has no first message to be named after.
        state.title = clip(one_line(event.plan.goal), 80)
    state.attempt.last_change = CallStatus.OK


@rule
def _plan_confirmed(state: SessionState, event: ev.PlanConfirmed) -> None:
    plan = state.the_plan()
    state.replaced.setdefault(plan.id, []).extend(plan.replaced)
    state.kept_at = {step.id: event.seq for step in event.steps if step.is_closed} | state.kept_at
    if state.info.rollout and not state.runbook:
        state.runbook = event.steps
    is_new_proof = (event.proof, event.proof_hosts) != (plan.proof, plan.proof_hosts)
    unknown = {"proof_before": None, "proof_held_in_draft": False} if is_new_proof else {}
    anew = {"proof": event.proof, "proof_after": None, "harm": (), "outcome": None, "reason": None, **unknown}
    _set_plan(state, plan.moved(PlanState.EXECUTING, steps=event.steps, proof_hosts=event.proof_hosts, **anew))
    if is_new_proof or _work(event.steps) != _work(plan.steps):
        drop_summary(state)
    reopen(state)
    _excuse(state.the_run())
    if event.allow and event.proof:
        state.plan_grants.update((None, scoped(host, command_key(event.proof))) for host in event.proof_hosts or ("",))
    for index, step in enumerate(event.steps):
        if event.allow and step.is_open:
            checks = [command_key(step.usable_check)] if step.usable_check else []
            keys = (*(action.key for action in step.actions), *checks)
            state.plan_grants.update((index, scoped(step.host, key)) for key in keys)


def _work(steps: Iterable[Step]) -> list[tuple[object, list[str]]]:
    """In order, with the hosts of each. It is the same whether or not the steps are laid out host by host."""
    return list(
        alike(
            (host, (step.title, step.detail, step.check, step.stops, step.temporary, *(a.key for a in step.actions)))
            for step in steps
            for host in step.hosts or ("",)
        ).items()
    )


def drop_summary(state: SessionState) -> None:
    if state.live_plan and state.live_plan.summary:
        update_plan(state, summary="")


def _excuse(run: Run) -> None:
    for watched in run.hosts.values():
        watched.excused = watched.failed_services


@rule
def _plan_moved(state: SessionState, event: ev.PlanMoved) -> None:
    plan = state.the_plan()
    revived = {"reason": None, "cause": None, "dismissed": False} if plan.state is PlanState.TERMINATED else {}
    if plan.state is PlanState.DRAFT and plan.id in state.replaced:  # A replan that is turned down replaces nothing.
        kept = (step for step in plan.steps if not step.is_open)
        plan = plan.model_copy(update={"steps": (*kept, *plan.replaced), "replaced": ()})
    _set_plan(state, plan.moved(event.state, **revived))


@rule
def _plan_concluded(state: SessionState, event: ev.PlanConcluded) -> None:
    update_plan(state, outcome=event.outcome, reason=event.reason)


@rule
def _plan_interrupted(state: SessionState, event: ev.PlanInterrupted) -> None:
    _set_plan(state, state.the_plan().moved(PlanState.TERMINATED, reason=event.reason, cause=event.cause))


@rule
def _plan_dismissed(state: SessionState, event: ev.PlanDismissed) -> None:
    state.plan = state.the_plan().model_copy(update={"dismissed": True})


@rule
def _step_moved(state: SessionState, event: ev.StepMoved) -> None:
    plan = state.the_plan()
    before = plan.steps[event.index]
    why: dict[str, Any] = {"result": event.result, "cause": event.cause, "reason": event.reason}
    last = state.attempt.last_started
    in_command = last and last.change and last.call.origin == "plan" and last.action and last.action.is_shell
    why["cut_in_command"] = bool(event.cause is Cause.CUT_SHORT and in_command and not state.loop.told["brief"])
    _set_plan(state, plan.step_moved(event.index, event.state, event.evidence, **why))
    if before.is_closed:
        state.stamped.discard(event.index)  # A reopened step needs new work.
    if event.state not in (StepState.PENDING, StepState.RUNNING):
        if state.run and (event.state is not StepState.FAILED or plan.mode is Mode.CHECKLIST):
            _excuse(state.run)
        if plan.mode is Mode.CHECKLIST:
            state.attempt.last_change = CallStatus.OK  # That step has answered for it.
        state.ended_steps.pop(before.id, None)
        state.ended_steps[before.id] = None
        if event.state is not StepState.DONE:
            drop_summary(state)
        if event.state is StepState.FAILED:
            state.failed_steps.add(before.id)
            update_plan(state, can_roll_back=_can_roll_back(state))
        for change in state.ledger.of_plan(plan.id) if plan.mode is Mode.CHECKLIST else ():
            change.step_id = change.step_id or before.id  # A model seldom says which step it is working on.
        state.worked_since_settled = False
        state.loop.streaks.progress()
        if plan.mode is Mode.GUIDED and event.state is not StepState.FAILED:
            state.unrepeatable -= state.attempt.started  # In a later step, the same command is new work.
    elif state.attempt.goes_on:
        state.attempt.goes_on = False
    elif plan.mode is Mode.GUIDED:
        # A runbook's step that was cut short before any change simply starts again, with its `when`.
        untried = before.cause is Cause.CUT_SHORT and state.is_replayed(before) and not state.attempt.started
        _begin_attempt(state, event, retry=before.state is StepState.FAILED and not untried)


def _begin_attempt(state: SessionState, event: ev.StepMoved, *, retry: bool) -> None:
    earlier = state.attempt
    state.attempt, state.loop = Attempt(event.index, event.seq, retry), LoopState(Phase.STEP)
    if retry:
        state.attempt.started = earlier.started
        state.attempt.worked = earlier.worked
        # Trying again mends nothing by itself: only a change that succeeds does, or the check.
        state.attempt.last_change = CallStatus.FAILED if earlier.denied else earlier.last_change
        state.unrepeatable |= earlier.started


@rule
def _checked(state: SessionState, event: ev.Checked) -> None:
    found = {"held_before" if event.when == "before" else "check_passed": event.passed}
    step = state.the_plan().steps[event.index]
    if event.when == "after" and event.passed and event.output.strip():
        state.unreported.append(event)
    found["regressed"] = event.when == "final" and not event.passed and state.must_last(step)
    _set_plan(
        state, state.the_plan().with_step(event.index, check_result=event.result, check_output=event.output, **found)
    )


@rule
def _proof_checked(state: SessionState, event: ev.ProofChecked) -> None:
    result = {"proof_before" if event.when == "before" else "proof_after": event.result}
    if event.when == "final" and event.result is CheckResult.HOLDS and event.output.strip():
        state.unreported.append(event)
    update_plan(state, proof_output=event.output, **result)


@rule
def _baseline(state: SessionState, event: ev.Baseline) -> None:
    host = state.hosts[event.host]
    state.the_run().hosts[event.host].baseline, host.first_baseline = event, host.first_baseline or event
    host.unwatched.update(event.vitals.unknown)


@rule
def _effects(state: SessionState, event: ev.Effects) -> None:
    way, run = state.hosts[event.host].access, state.the_run().hosts[event.host]
    if way.unguarded_change and any(each.may_cut_access for each in event.effects):
        way.in_doubt = True
        if not run.guarded and (areas := left_unloaded(event.effects)):  # A timer would have known better.
            way.unloaded, way.rehearsed = tuple(sorted({*way.unloaded, *areas})), False
    way.unguarded_change, host = False, state.hosts[event.host]
    during, host.effects_at = range(host.effects_at, event.seq), event.seq
    host.stopped |= {each.name: during for each in event.effects if each.kind is EffectKind.SERVICE_STOPPED}
    run.unwatched_changes, run.failed_services = False, frozenset(event.failed)
    run.excused = run.failed_services if event.earlier else run.excused & run.failed_services
    if any(each.kind is EffectKind.SERVICE_FAILED for each in event.effects):  # Even if it comes back by itself.
        drop_summary(state)
    if event.effects or run.new_failures:
        state.unreported.append(event)


@rule
def _access(state: SessionState, event: ev.Access) -> None:
    way, run = state.hosts[event.host].access, state.run and state.run.hosts[event.host]
    is_attempt = event.state in (AccessState.ARMED, AccessState.UNGUARDED)
    if event.port != way.port or (event.phrase and event.state in (AccessState.RESTORED, AccessState.UNGUARDED)):
        way.news = event.phrase
    way.state = way.state if is_attempt and way.is_cut else event.state
    way.guard, way.seconds, way.port = event.guard, event.seconds, event.port
    way.sudo, way.typed, way.sudo_typed, way.unloaded = event.sudo, event.typed, event.sudo_typed, event.unloaded
    way.rehearsed = event.rehearsed
    way.in_doubt &= is_attempt or event.state is AccessState.UNTOUCHED
    if event.state is AccessState.ARMED and run:
        run.guarded, run.restored = True, False
        way.steps |= {state.the_plan().steps[event.step].id} if event.step is not None else set()
    if event.went_back:
        way.restored_steps |= way.steps
        for index, step in enumerate(state.plan.steps if state.plan else ()):
            if step.id in way.steps and step.state is StepState.DONE:
                state.plan = state.the_plan().with_step(index, put_back=True)
        stir(state)
        if run and run.guarded:
            run.restored = run.unwatched_changes = True
    if not event.guard:
        way.steps = set()
    if event.phrase and not is_attempt:
        state.unreported.append(event)


@rule
def _examined(state: SessionState, event: ev.Examined) -> None:
    state.the_run().examined, state.the_run().harm = True, event.harm
    if state.concerned_plan:
        update_plan(state, can_roll_back=_can_roll_back(state), examined=True, harm=event.harm)


@rule
def _judged(state: SessionState, event: ev.Judged) -> None:
    state.verdicts.append(event)


@rule
def _check_corrected(state: SessionState, event: ev.CheckCorrected) -> None:
    unknown = {"held_before": None, "check_result": None, "check_passed": None, "check_output": ""}
    plan = state.the_plan()
    part_of = plan.steps[event.index].part_of
    for index, step in enumerate(plan.steps):
        if index == event.index or (part_of and step.part_of == part_of and step.is_open):
            plan = plan.with_step(index, check=event.check, check_kind=event.check_kind, **unknown)
    _set_plan(state, plan)
