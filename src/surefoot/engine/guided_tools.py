"""The three tools by which the model speaks to the guided driver."""

from typing import TYPE_CHECKING

from surefoot.core.events import CallStatus, Notice, PlanConcluded
from surefoot.core.messages import Turn
from surefoot.core.plan import CheckKind, Outcome, StepState
from surefoot.core.text import clip, one_line
from surefoot.core.values import Value, phrase
from surefoot.engine import prompts
from surefoot.engine.drafting import Proposal
from surefoot.tools.base import Arguments, BookkeepingTool, Halt

if TYPE_CHECKING:
    from surefoot.engine.guided import GuidedDriver

RESULT_LENGTH = 150


def as_result(text: str) -> str | None:
    return one_line(text)[:RESULT_LENGTH] or None


class GuidedTool(BookkeepingTool[Arguments]):
    def __init__(self, driver: "GuidedDriver") -> None:
        self.driver = driver

    def void_beside_change(self) -> None:
        turn = next(message for message in reversed(self.driver.state.transcript) if isinstance(message, Turn))
        if any(map(self.driver.toolbox.is_change, turn.reply.calls)):
            self.driver.journal.emit(Notice(phrase=phrase("run.void_beside_change", tool=self.name)))
            raise Halt(CallStatus.REFUSED, remark=prompts.VOID_BESIDE_CHANGE.format(tool=self.name))


class ProposePlan(GuidedTool[Proposal]):
    name = "propose_plan"
    description = "Propose 3 to 8 steps with short titles, for the user to edit and confirm. Never beside a change."
    arguments = Proposal
    hidden = frozenset({"expect"})

    async def apply(self, arguments: Proposal) -> str:
        self.void_beside_change()
        try:
            await self.driver.draft(arguments)
        except ValueError as error:
            raise Halt(CallStatus.INVALID, remark=str(error)) from None
        return prompts.PROPOSED


class Reason(Value):
    reason: str


class FailStep(GuidedTool[Reason]):
    name = "fail_step"
    description = "Give up the current plan step, or ask the user for a deviation from it."
    arguments = Reason

    async def apply(self, arguments: Reason) -> str:
        result = clip(one_line(arguments.reason), 1000)
        self.driver.executor.move(self.driver.state.attempt.index, StepState.FAILED, result=result)
        return prompts.STEP_FAILED


class Conclusion(Value):
    outcome: Outcome
    reason: str


class ConcludePlan(GuidedTool[Conclusion]):
    name = "conclude_plan"
    description = "End the running plan early: the goal is already met (resolved) or cannot be met (blocked)."
    arguments = Conclusion

    async def apply(self, arguments: Conclusion) -> str:
        self.void_beside_change()
        executor, index = self.driver.executor, self.driver.state.attempt.index
        if arguments.outcome == "blocked":
            executor.move(index, StepState.FAILED, result=as_result(arguments.reason))
        elif problem := await self._why_it_would_fail(index):
            raise Halt(CallStatus.REFUSED, remark=prompts.CONCLUSION_VOID.format(problem=problem))
        else:
            executor.settle(index, as_result(arguments.reason))
        reasons = {"resolved": phrase("run.not_needed"), "blocked": phrase("run.not_reached")}
        for pending in self.driver.state.the_plan().open_steps:
            executor.move(pending, StepState.SKIPPED, reason=reasons[arguments.outcome])
        self.driver.journal.emit(PlanConcluded(outcome=arguments.outcome, reason=clip(arguments.reason, 1000)))
        return prompts.CONCLUDED

    async def _why_it_would_fail(self, index: int) -> str | None:
        executor = self.driver.executor
        # A check that is a change has one run, which a void conclusion must not use up.
        doomed = executor.step(index).check_kind is CheckKind.CHANGE and executor.obstacle(index)
        if not doomed and not await executor.check_after(index):
            return prompts.check_failed(executor.step(index))
        return str(obstacle) if (obstacle := executor.obstacle(index)) else None
