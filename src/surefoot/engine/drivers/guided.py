"""Guided mode: the engine drives. What happens next always follows from the plan's state."""

from collections.abc import Sequence
from typing import Any

from surefoot.actions.base import Outcome, Tool
from surefoot.actions.schema import complaint
from surefoot.core.events import (
    CallStatus,
    CheckCorrected,
    Notice,
    Phase,
    PhaseEntered,
    PlanDismissed,
    PlanMoved,
    Replied,
    Text,
)
from surefoot.core.messages import Call, Reply, Usage
from surefoot.core.plan import Cause, CheckKind, Plan, PlanState, RunVerdict, StepState
from surefoot.core.questions import Answer
from surefoot.core.undo import UndoStatus
from surefoot.core.values import phrase
from surefoot.core.verdict import judge_run
from surefoot.engine.context import prompts
from surefoot.engine.context.brief import step_brief, summary_brief
from surefoot.engine.drafting import Proposal, as_result, check_kind, confirmation
from surefoot.engine.drivers.guided_tools import ConcludePlan, FailStep, FinishStep, ProposePlan, draft
from surefoot.engine.drivers.loop import Driver
from surefoot.engine.settlement import plan_question
from surefoot.engine.undoing import Consent, Undo

PLAIN_ROUNDS = 40
PROPOSAL_TRIES = 3
_STEP_TOOLS = frozenset({FinishStep.name, FailStep.name, ConcludePlan.name})


class GuidedDriver(Driver):
    endings = _STEP_TOOLS

    def tools(self) -> Sequence[Tool[Any]]:
        return (ProposePlan(self), FinishStep(self), FailStep(self), ConcludePlan(self))

    def usable(self) -> frozenset[str]:
        phase, everything = self.state.loop.phase, super().usable()
        if phase is Phase.STEP:
            return everything - {ProposePlan.name}
        return everything - _STEP_TOOLS - ({ProposePlan.name} if phase is Phase.DIRECT else set())

    def wanted(self) -> str | None:
        return ProposePlan.name if self.state.loop.phase.awaits_proposal else None

    async def next_call(self, calls: Sequence[Call]) -> Call:
        last = (ProposePlan.name, FinishStep.name, ConcludePlan.name)  # They end the loop.
        return next((call for call in calls if call.name not in last), calls[0])

    def open_run(self) -> None:
        start = self.state.the_run().start
        if start.force_plan and not start.continued:
            self.journal.emit(PhaseEntered(phase=Phase.PLANNING))
            self.conversation.tell("propose", prompts.PROPOSE)

    async def drive(self) -> None:
        while await self._advance():
            pass

    async def _advance(self) -> bool:
        """Does the next thing. False when the run is over."""
        plan, phase = self.state.live_plan, self.state.loop.phase
        if plan and plan.state is PlanState.DRAFT:
            return await self._review(plan)
        if phase.awaits_proposal:
            await self._get_proposal()
        elif phase is Phase.SUMMARY:
            await self._summarize()
            return False
        elif plan is None:
            # Without a plan, the phase of its steps means that the user has just cancelled it.
            return phase is not Phase.STEP and await self.tool_loop(PLAIN_ROUNDS, self._has_draft) is None
        elif plan_question(plan):
            return await self._resolve_failure(plan)
        elif plan.open_steps:
            await self._run_step(plan.open_steps[0])
        else:
            await self.executor.examine()
            return bool(plan_question(self.state.plan)) or self._close()
        return True

    def _close(self) -> bool:
        """Whether the model must still sum up. It need not, if all went as it foresaw and is proved."""
        self.journal.emit(PlanMoved(state=PlanState.DONE), PhaseEntered(phase=Phase.SUMMARY))
        plan = self.state.the_plan()
        judged = judge_run(self.state, plan)
        self.conversation.tell("plan", prompts.verdict(judged))
        if plan.summary and judged and judged.verdict is RunVerdict.PROVED:
            reply = Reply(text=plan.summary, usage=Usage())
            self.journal.emit(Notice(phrase=phrase("run.as_expected")), Text(text=reply.text), Replied(reply=reply))
            return False
        self.conversation.tell("summary", summary_brief(plan))
        return True

    # Proposal and draft

    def _has_draft(self) -> bool:
        return self.state.plan is not None and self.state.plan.state is PlanState.DRAFT

    async def _get_proposal(self) -> None:
        loop = self.state.loop

        def out_of_tries() -> bool:
            return loop.failed_calls[ProposePlan.name] + loop.told["propose_again"] >= PROPOSAL_TRIES

        while (text := await self.tool_loop(PLAIN_ROUNDS, lambda: self._has_draft() or out_of_tries())) is not None:
            try:
                await draft(self, Proposal.from_text(text))
            except ValueError as error:
                self.conversation.tell("propose_again", prompts.PROPOSE_AGAIN.format(problem=complaint(error)))
        if self._has_draft():
            return
        if loop.phase is Phase.REPLANNING:
            self.journal.emit(Notice(phrase=phrase("run.replan_failed")), PhaseEntered(phase=Phase.STEP))
            self.conversation.tell("plan", prompts.REPLAN_FAILED)
        else:
            self.journal.emit(Notice(phrase=phrase("run.no_plan_made")), PhaseEntered(phase=Phase.CAUTIOUS))
            self.conversation.tell("plan", prompts.PLAN_GAVE_UP)

    async def _review(self, plan: Plan) -> bool:
        answer = await self._ask_about(plan)
        if answer.choice == "discard":
            self.journal.emit(PlanMoved(state=PlanState.CANCELLED), PhaseEntered(phase=Phase.STEP))
            self.conversation.tell("plan", prompts.PLAN_DISCARDED)
            self._pass_on(answer.note)
            return False
        if answer.choice == "refuse":
            self.journal.emit(PlanMoved(state=PlanState.CANCELLED), PlanDismissed(), PhaseEntered(phase=Phase.DIRECT))
            self.conversation.tell("plan", f"{prompts.PLAN_REFUSED} {prompts.user_note(answer.note)}".strip())
            return True
        self.journal.emit(
            confirmation(self.state, answer, self.toolbox.context.variables), PhaseEntered(phase=Phase.STEP)
        )
        self.conversation.tell("plan", prompts.user_note(answer.note))
        return True

    def _pass_on(self, note: str | None) -> None:
        if note:
            self.conversation.tell("plan", prompts.user_note(note))

    async def _ask_about(self, plan: Plan) -> Answer:
        question = plan_question(plan)
        assert question
        return await self.ask(question)

    # Steps

    async def _run_step(self, index: int) -> None:
        executor = self.executor
        if executor.step(index).state is StepState.PENDING:
            executor.move(index, StepState.RUNNING)
        if not self.state.loop.told["brief"]:
            if not self.state.attempt.ended:
                if await executor.skip_twin(index):
                    return
                await executor.check_before(index)
            step = executor.step(index)
            as_planned = step.actions or self.state.is_replayed(step)
            if as_planned and not self.state.attempt.retry and await self._run_as_planned(index):
                return
            self.conversation.tell("plan", prompts.step_material(executor.step(index)))
            self.conversation.tell("brief", step_brief(self.state.the_plan(), index))
        text = await self.tool_loop(self.settings.max_tool_rounds, lambda: self.state.current_step is None)
        if text is None or await self._try_to_finish(index, as_result(text)):
            return
        harmed = not executor.step(index).usable_check or executor.step(index).check_passed
        if self.state.loop.told["check"]:
            executor.move(index, StepState.FAILED, Cause.HARM if harmed else Cause.CHECK_FAILED)
        else:
            self.conversation.tell("check", prompts.HARMED if harmed else prompts.check_failed(executor.step(index)))

    async def _run_as_planned(self, index: int) -> bool:
        """True if the step's own actions settle it, without the model."""
        cause = await self.executor.run(index)
        if cause in (Cause.CHECK_FAILED, Cause.HARM) and not self._fails_for_good(index, cause):
            why = prompts.HARMED if cause is Cause.HARM else prompts.check_failed(self.executor.step(index))
            self.conversation.tell("plan", why)
        return self.state.current_step is None

    async def _try_to_finish(self, index: int, result: str | None) -> bool:
        """Runs the check. True if that settles the step, either way."""
        if not await self.executor.check_after(index):
            return self._fails_for_good(index, Cause.CHECK_FAILED)
        if self.executor.obstacle(index) is Cause.HARM:
            return self._fails_for_good(index, Cause.HARM)
        self.executor.settle(index, result)
        return True

    def _fails_for_good(self, index: int, cause: Cause) -> bool:
        """A check that is a change runs once per attempt, so more work by the model could not be checked."""
        if self.executor.step(index).check_kind is CheckKind.CHANGE:
            self.executor.move(index, StepState.FAILED, cause)
        return self.state.current_step is None

    async def _resolve_failure(self, plan: Plan) -> bool:
        answer, index = await self._ask_about(plan), plan.first(StepState.FAILED)
        if answer.choice == "roll_back" and not await self._roll_back(plan):
            return True
        if answer.choice == "retry" and index is not None:
            if answer.check is not None and (check := answer.check.strip() or None) != plan.steps[index].check:
                kind = check_kind(check, self.toolbox.context.variables)
                self.journal.emit(CheckCorrected(index=index, check=check, check_kind=kind))
            self.executor.move(index, StepState.RUNNING)
            self.conversation.tell("plan", prompts.retry(answer.note))
        elif answer.choice == "it_ran" and index is not None:
            self.executor.move(index, StepState.RUNNING)
        elif answer.choice == "skip":
            if index is not None:  # At the plan's end, the answer itself accepts it.
                self.executor.move(index, StepState.SKIPPED, Cause.BY_USER)
        elif answer.choice == "replan":
            self.journal.emit(PhaseEntered(phase=Phase.REPLANNING))
            self.conversation.tell("propose", prompts.replan(plan, index, answer.note))
        else:
            self.journal.emit(PlanMoved(state=PlanState.CANCELLED))
            self.conversation.tell("plan", prompts.PLAN_ABORTED.format(steps=prompts.step_lines(plan)))
        if answer.choice not in ("retry", "replan"):  # Their own words hold the note.
            self._pass_on(answer.note)
        return answer.choice not in ("abort", "roll_back")

    async def _roll_back(self, plan: Plan) -> bool:
        """Whether the plan is over. If the undo changed nothing, its question stands."""
        before, ledger = self.state.last_undo, self.state.ledger
        await Undo(self.toolbox, self.conversation, self.settings, Consent.ROLL_BACK).run(
            ledger.undoable(ledger.of_plan(plan.id))
        )
        ended = self.state.last_undo
        return ended is not None and ended is not before and ended.status is not UndoStatus.NOT_UNDONE

    async def _summarize(self) -> None:
        reply = await self.conversation.request(usable=frozenset())
        self.end_all(reply.calls, Outcome(CallStatus.REFUSED, remark=prompts.NO_TOOLS_NOW))
        if reply.cut:
            self.journal.emit(Notice(phrase=phrase("run.reply_cut")))
