"""The three tools by which the model speaks to the guided driver."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

from surefoot.actions import KINDS
from surefoot.actions.base import Arguments, BookkeepingTool, Context, Halt
from surefoot.actions.schema import read_json
from surefoot.core.actions import Action, Strict
from surefoot.core.checks import CheckResult
from surefoot.core.events import CallStatus, Notice, PlanConcluded, PlanProposed
from surefoot.core.hosts import brief
from surefoot.core.messages import Turn
from surefoot.core.plan import (
    Cause,
    CheckKind,
    Conclusion,
    Mode,
    Plan,
    PlanState,
    Preview,
    Step,
    StepState,
    preview_key,
)
from surefoot.core.state.ledger import ChangeState
from surefoot.core.text import clip, one_line
from surefoot.core.values import Phrase, UsageError, phrase
from surefoot.engine.context import prompts
from surefoot.engine.drafting import (
    HOST_FIELDS,
    MOST_STEPS,
    Proposal,
    as_proof,
    as_result,
    host_by_host,
    hosts_of,
    new_id,
    proposed_steps,
)
from surefoot.engine.drivers.loop import Driver
from surefoot.engine.interruption import side_by_side
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.policy.paths import is_critical
from surefoot.tools.checks import holds_unasked
from surefoot.tools.toolbox import Toolbox, intent_of

FEWEST_STEPS = 3
GOAL_LENGTH = 200
SUMMARY_LENGTH = 2000


async def draft(driver: Driver, proposal: Proposal, goal: str = "") -> None:
    """It takes the place of an open draft. Raises `ValueError` with the reason, for the model."""
    context, state = driver.toolbox.context, driver.state
    live = state.live_plan
    old = live if live and live.id in state.replaced else None
    try:
        proof = as_proof(proposal.proof, context.variables)
        kept_hosts = None
        if old and old.proof:  # A plan that failed cannot lower its own bar. The user can.
            proof, kept_hosts = old.proof, old.proof_hosts
        steps = proposed_steps(state, proposal.steps_with(proof), variables=context.variables)
        host_by_host(steps)
        proof_hosts = kept_hosts or (hosts_of(state, proposal.proof_host, None) if proof else ())
    except UsageError as error:
        raise ValueError(prompts.advised(error.phrase)) from None
    fewest = 1 if old else FEWEST_STEPS - bool(proof)
    if not fewest <= len(proposal.steps) <= MOST_STEPS:
        or_proof = f" (with a proof, {fewest - 1} will do)" * (fewest == FEWEST_STEPS)
        raise ValueError(
            f"a plan needs {fewest} to {MOST_STEPS} steps with titles, not {len(proposal.steps)}{or_proof}"
        )
    files = (action.subject for step in steps for action in step.actions if not action.is_shell and action.diff)
    if critical := next(filter(is_critical, files), None):
        raise ValueError(prompts.CRITICAL_FILE.format(path=critical))
    await _require_reachable(driver.toolbox, [*proof_hosts, *(host for step in steps for host in step.hosts)])
    checks = {(s.check, s.hosts) for s in steps if s.check_kind is CheckKind.READ} | {(proof, proof_hosts)}
    holds = dict(zip(checks, await side_by_side(_holds(driver.toolbox, *each) for each in checks), strict=True))
    steps = tuple(s.model_copy(update={"held_in_draft": holds.get((s.check, s.hosts), False)}) for s in steps)
    shown = {
        "previews": await _previews(driver.toolbox, steps),
        "guarded": await driver.executor.lookout.can_guard(steps),
        "unaided": state.info.agent,
        "proof": proof,
        "proof_hosts": proof_hosts,
        "proof_held_in_draft": holds[proof, proof_hosts],
        "summary": clip(proposal.summary.strip(), SUMMARY_LENGTH),
    }
    if old and old.state is PlanState.DRAFT:
        plan = old.moved(PlanState.DRAFT, steps=(*(each for each in old.steps if not each.is_open), *steps), **shown)
    elif old:
        failed = old.first(StepState.FAILED)
        kept = len(old.steps) if failed is None else failed
        plan = old.moved(PlanState.DRAFT, steps=(*old.steps[:kept], *steps), replaced=old.steps[kept:], **shown)
    else:
        id, goal = live.id if live else new_id(), goal or state.runs[-1].text or "(attachments)"
        plan = Plan(id=id, mode=Mode.GUIDED, goal=goal, state=PlanState.DRAFT, steps=steps, **shown)
    context.journal.emit(PlanProposed(plan=plan))


async def _require_reachable(toolbox: Toolbox, hosts: Sequence[str]) -> None:
    """A plan must not find out half way."""

    async def is_lost(host: str) -> bool:
        with suppress(ConnectionLost, HostError):
            await toolbox.on(host).context.host.locate()
            return False
        return True

    hosts = list(dict.fromkeys(hosts))
    if lost := list(compress(hosts, await side_by_side(map(is_lost, hosts)))):
        raise ValueError(prompts.UNREACHABLE.format(hosts=brief(lost)))


async def _holds(toolbox: Toolbox, check: str | None, hosts: Sequence[str]) -> bool:
    contexts = [toolbox.on(host).context for host in hosts or ("",)]
    return check is not None and all(await side_by_side(holds_unasked(context, check) for context in contexts))


async def _previews(toolbox: Toolbox, steps: Sequence[Step]) -> dict[str, Preview]:
    actions = [(action, host) for step in steps for action in step.actions for host in step.hosts or ("",)]
    found = await side_by_side(_preview(toolbox.on(host).context, action) for action, host in actions)
    return {preview_key(*each): preview for each, preview in zip(actions, found, strict=True) if preview}


async def _preview(context: Context, action: Action) -> Preview | None:
    preview = await KINDS[action.kind].preview(context, action)
    if warning := _warning(context, action):
        return (preview or Preview(diff=action.diff)).model_copy(update={"warning": warning})
    return preview


def _warning(context: Context, action: Action) -> Phrase | None:
    state = context.journal.state
    if refusal := context.gate.lasting_refusal(intent_of(action)):
        return refusal
    earlier = state.ledger.of_plan(state.live_plan.id, context.place.name) if state.live_plan else []
    states = {
        change.state for change in earlier if action.is_shell and change.action and change.action.key == action.key
    }
    if ChangeState.MADE in states:
        return phrase("tool.has_run")
    return phrase("tool.may_have_run") if ChangeState.UNKNOWN in states else None


class GuidedTool(BookkeepingTool[Arguments]):
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def void_beside_change(self) -> None:
        turn = next(message for message in reversed(self.driver.state.transcript) if isinstance(message, Turn))
        if any(map(self.driver.toolbox.is_change, turn.reply.calls)):
            self.driver.journal.emit(Notice(phrase=phrase("run.void_beside_change", tool=self.name)))
            raise Halt(CallStatus.REFUSED, remark=prompts.VOID_BESIDE_CHANGE.format(tool=self.name))


class ProposePlan(GuidedTool[Proposal]):
    name = "propose_plan"
    description = "Propose short-titled steps and a proof, for the user to confirm. Never beside a change."
    arguments = Proposal
    hidden = frozenset({"expect", "line_ends", "upload", "download"})
    for_several = HOST_FIELDS

    def goal(self, arguments: Proposal) -> str:
        """Without one, it is the user's message."""
        return clip(one_line(arguments.goal), GOAL_LENGTH)

    def read(self, arguments: str) -> Proposal:
        """A proof alone corrects the proposal that was just refused, so that its steps need not be written again."""
        given = read_json(arguments)
        if isinstance(given, dict) and "proof" in given and "steps" not in given:
            given = self._refused() | given
        return self.arguments.model_validate(given)

    def _refused(self) -> dict[str, Any]:
        state = self.driver.state
        since = max(state.runs[-1].seq if state.runs else 0, state.proposed_at)
        turns = (each for each in reversed(state.history) if isinstance(each, Turn) and each.seq > since)
        for call in (call for turn in turns for call in turn.reply.calls if call.name == self.name):
            with suppress(ValueError):
                if isinstance(earlier := read_json(call.arguments), dict) and "steps" in earlier:
                    return earlier
        return {}

    async def apply(self, arguments: Proposal) -> str:
        self.void_beside_change()
        try:
            await draft(self.driver, arguments, self.goal(arguments))
        except ValueError as error:
            raise Halt(CallStatus.INVALID, remark=str(error)) from None
        plan = self.driver.state.the_plan()
        is_other = (arguments.proof or "").strip() not in ("", plan.proof)
        kept = [prompts.PROOF_KEPT.format(proof=plan.proof)] if is_other else []
        return "\n".join((prompts.PROPOSED, *kept, *prompts.weak_checks(plan, start=1)))


class Nothing(Strict):
    pass


class FinishStep(GuidedTool[Nothing]):
    name = "finish_step"
    description = "Add to a plan step's last calls, to end it."
    arguments = Nothing

    async def apply(self, arguments: Nothing) -> str:
        executor, index = self.driver.executor, self.driver.state.attempt.index
        # A check that is a change has one run, which is kept for when the model has seen its results.
        if executor.step(index).check_kind is not CheckKind.READ:
            raise Halt(CallStatus.REFUSED, remark=prompts.NO_CHECK)
        if not await executor.check_after(index, look_ahead=True):
            raise Halt(CallStatus.REFUSED, remark=prompts.check_failed(executor.step(index)))
        if obstacle := executor.obstacle(index):
            raise Halt(CallStatus.REFUSED, remark=prompts.OBSTACLE.format(reason=executor.reason(index, obstacle)))
        executor.settle(index)
        return prompts.FINISHED


class Reason(Strict):
    reason: str


class FailStep(GuidedTool[Reason]):
    name = "fail_step"
    description = "Give up a plan step, or ask to deviate."
    arguments = Reason

    async def apply(self, arguments: Reason) -> str:
        result = clip(one_line(arguments.reason), 1000)
        self.driver.executor.move(self.driver.state.attempt.index, StepState.FAILED, Cause.GAVE_UP, result=result)
        return prompts.STEP_FAILED


class Ending(Strict):
    outcome: Conclusion
    reason: str


class ConcludePlan(GuidedTool[Ending]):
    name = "conclude_plan"
    description = "End a plan early: its goal is met, or cannot be."
    arguments = Ending

    async def apply(self, arguments: Ending) -> str:
        self.void_beside_change()
        executor, index = self.driver.executor, self.driver.state.attempt.index
        if arguments.outcome == "blocked":
            executor.move(index, StepState.FAILED, Cause.GAVE_UP, result=as_result(arguments.reason))
        elif problem := await self._why_it_would_fail(index):
            raise Halt(CallStatus.REFUSED, remark=prompts.CONCLUSION_VOID.format(problem=problem))
        else:
            executor.settle(index, as_result(arguments.reason))
        reasons = {"resolved": phrase("run.not_needed"), "blocked": phrase("run.not_reached")}
        for pending in self.driver.state.the_plan().open_steps:
            executor.move(pending, StepState.SKIPPED, Cause.CONCLUDED, reason=reasons[arguments.outcome])
        self.driver.journal.emit(PlanConcluded(outcome=arguments.outcome, reason=clip(arguments.reason, 1000)))
        return prompts.CONCLUDED

    async def _why_it_would_fail(self, index: int) -> str | None:
        executor = self.driver.executor
        # A check that is a change has one run, which a void conclusion must not use up.
        doomed = executor.step(index).check_kind is CheckKind.CHANGE and executor.obstacle(index)
        if not doomed and not await executor.check_after(index):
            return prompts.check_failed(executor.step(index))
        if obstacle := executor.obstacle(index):
            return str(executor.reason(index, obstacle))
        if self.driver.state.the_plan().proof and await executor.prove("final") is CheckResult.FAILS:
            return prompts.proof_failed(self.driver.state.the_plan())
        return None
