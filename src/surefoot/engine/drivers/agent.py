"""Guided mode for an outside agent. It makes the calls, a plan runs by its actions, and no model is asked."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, field_validator

from surefoot.actions.base import NOT_RUN, Tool
from surefoot.core.events import Notice, Phase, PhaseEntered
from surefoot.core.plan import Cause, Plan, StepState
from surefoot.core.values import phrase
from surefoot.engine.drafting import Proposal, ProposedStep
from surefoot.engine.drivers.guided import GuidedDriver
from surefoot.engine.drivers.guided_tools import ProposePlan
from surefoot.engine.inbox import identified
from surefoot.engine.job import Paused
from surefoot.engine.settlement import plan_question


class WholeProposal(Proposal):
    goal: str = Field("", max_length=2000, description="What the user wants, in the user's words. Always give it")

    @field_validator("steps")
    @classmethod
    def _can_run_alone(cls, steps: list[ProposedStep]) -> list[ProposedStep]:
        for number, step in enumerate(steps, 1):
            if not (step.actions or (step.check or "").strip()):
                raise ValueError(f"step {number} needs actions or a check, since it runs without you")
        return steps


class ProposeWholePlan(ProposePlan):
    description = (
        "Propose 3 to 8 steps (the proof counts as one) with short titles, exact actions and checks. Once the user "
        "confirms, they run without you. A new proposal replaces an open draft, or a failed step and all after it."
    )
    arguments = WholeProposal
    hidden = frozenset({"expect", "summary"})

    def goal(self, arguments: Proposal) -> str:
        return arguments.goal.strip() or "; ".join(step.title for step in arguments.steps)


class AgentDriver(GuidedDriver):
    def tools(self) -> Sequence[Tool[Any]]:
        return (ProposeWholePlan(self),)

    async def _advance(self) -> bool:
        while calls := [call for call, _ in self.state.open_calls.values()]:
            self.end_all(calls, NOT_RUN) if self.state.loop.round_broken else await self.run_first(calls)
        return self.state.live_plan is not None and await super()._advance()

    async def _run_step(self, index: int) -> None:
        executor = self.executor
        if executor.step(index).state is StepState.PENDING:
            executor.move(index, StepState.RUNNING)
        if not (executor.step(index).actions or executor.step(index).usable_check):  # As the user's edit may leave it.
            executor.move(index, StepState.FAILED, Cause.GAVE_UP, reason=phrase("mcp.step_is_empty"))
            return
        if not self.state.attempt.ended:
            if await executor.skip_twin(index):
                return
            await executor.check_before(index)
        if (cause := await executor.run(index)) and self.state.current_step == index:
            executor.move(index, StepState.FAILED, cause)

    async def _resolve_failure(self, plan: Plan) -> bool:
        goes_on = await super()._resolve_failure(plan)
        if self.state.loop.phase is not Phase.REPLANNING:
            return goes_on
        # The agent may never come back, so the user's other choices stay open.
        asked = plan_question(plan)
        assert asked
        self.journal.emit(PhaseEntered(phase=Phase.STEP), Notice(phrase=phrase("mcp.replan_passed_on")))
        self.journal.emit(identified(self.state, asked))
        raise Paused
