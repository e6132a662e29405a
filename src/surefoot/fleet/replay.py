"""A runbook's steps with no model. It differs from guided mode only in what follows a failure: it stops."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from surefoot.core import events as ev
from surefoot.core.events import Authority, CallStatus
from surefoot.core.plan import Cause, CheckKind, Mode, Plan, PlanState, Step, StepState, When
from surefoot.core.rollouts import Cell
from surefoot.core.values import Phrase, phrase
from surefoot.engine.context import prompts
from surefoot.engine.drafting import new_id
from surefoot.engine.interruption import Interruption
from surefoot.engine.session import Engine
from surefoot.engine.settlement import plan_question
from surefoot.engine.undoing import take_back

OnFailure = Callable[[Sequence[Step], int], Awaitable[None]]


class Replay:
    def __init__(self, engine: Engine, goal: str, steps: Sequence[Step]) -> None:
        self._engine, self._state, self._executor = engine, engine.state, engine.driver.executor
        self._plan = Plan(id=new_id(), mode=Mode.GUIDED, goal=goal, state=PlanState.DRAFT, steps=tuple(steps))

    def _open(self) -> None:
        self._engine.journal.emit(
            ev.RunStarted(text=self._plan.goal),
            ev.PlanProposed(plan=self._plan),
            ev.PlanConfirmed(steps=self._plan.steps, allow=True),
            ev.PhaseEntered(phase=ev.Phase.STEP),
        )

    async def apply(self, on_failure: OnFailure) -> None:
        """Cancelling is a stop: the running command is killed, and its step fails."""
        async with self._engine.driving():
            self._open()
            run = asyncio.ensure_future(self._engine.runner.run(lambda: self._drive(on_failure)))
            try:
                await asyncio.shield(run)
            except asyncio.CancelledError:
                self._engine.runner.quit()
                await run
                raise

    async def _drive(self, on_failure: OnFailure) -> None:
        engine, executor = self._engine, self._executor
        while (failure := plan_question(self._state.plan)) is None and (waiting := self._state.the_plan().open_steps):
            executor.move(index := waiting[0], StepState.RUNNING)
            if engine.runner.quitting:
                raise Interruption.stop()
            await executor.check_before(index)
            if cause := await executor.run(index):
                reason, changes = self._reason(cause), self._state.ledger.of_step(executor.step(index).id)
                await take_back(engine.toolbox, engine.conversation, changes, Authority.PLAN)
                await on_failure(self._plan.steps, index)
                executor.move(index, StepState.FAILED, cause, reason=reason)
        if failure:
            if names := ", ".join(engine.toolbox.context.variables):
                engine.conversation.tell("plan", prompts.HANDOVER.format(names=names))
            engine.runner.detach()  # The question stays open for `surefoot resume`.
            await engine.inbox.ask(failure)
        await executor.recheck()
        engine.journal.emit(ev.PlanMoved(state=PlanState.DONE))

    def _reason(self, cause: Cause) -> Phrase | None:
        if cause is Cause.CHECK_FAILED:
            return None
        failed = next(ended for ended in self._state.attempt.ended.values() if ended.status is not CallStatus.OK)
        return phrase("fleet.exit_code", code=failed.exit_code) if failed.exit_code else failed.phrase

    async def inspect(self) -> tuple[Cell, ...]:
        """Runs the read-only checks and compares the files. It changes nothing."""
        self._open()
        cells = []
        for index in range(len(self._plan.steps)):
            await self._executor.check_before(index)
            step = self._executor.step(index)
            decided = step.when is When.NEEDED and step.held_before
            failing = step.check_kind is CheckKind.READ and not step.held_before
            if failing or step.owed or (not decided and await self._executor.differences(index)):
                cells.append(Cell.DRIFTED)
            else:
                has_files = not all(action.is_shell for action in step.actions)
                cells.append(Cell.HOLDS if step.held_before or has_files else Cell.SKIPPED)
        return tuple(cells)
