"""The step executor: planned actions, checks and evidence. Plans, checklists and runbooks all use it."""

import asyncio
import time
from collections.abc import Iterable
from typing import Literal

from surefoot.core.actions import RunAction
from surefoot.core.events import CallEnded, CallStatus, Checked, StepMoved
from surefoot.core.messages import Call
from surefoot.core.plan import CheckKind, Evidence, Step, StepState
from surefoot.core.values import Phrase, phrase
from surefoot.engine.interruption import side_by_side
from surefoot.engine.prompts import describe
from surefoot.tools.base import Outcome
from surefoot.tools.toolbox import NOT_RUN, Toolbox, call_for

CHECK_PATIENCE = 3.0
"""Seconds for which a read-only check is tried again, since a service may still be starting."""
_CHECK_OUTPUT = 2000


class StepExecutor:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._journal = toolbox.context.journal
        self._state = self._journal.state

    def step(self, index: int) -> Step:
        return self._state.the_plan().steps[index]

    def move(
        self,
        index: int,
        state: StepState,
        *,
        evidence: Evidence | None = None,
        result: str | None = None,
        reason: Phrase | None = None,
    ) -> None:
        title = self.step(index).title
        self._journal.emit(
            StepMoved(index=index, title=title, state=state, evidence=evidence, result=result, reason=reason)
        )

    async def probe(self, index: int) -> Outcome:
        return await self._toolbox.probe(self.step(index).check or "", index)

    async def check_before(self, indexes: Iterable[int]) -> None:
        unknown = [i for i in indexes if self.step(i).check_kind is CheckKind.READ and self.step(i).held_before is None]
        await self._probe_all(unknown, "before")

    async def recheck(self) -> None:
        """Runs the checks of verified steps once more: a later step may have broken an earlier one."""
        steps = self._state.the_plan().steps
        if not self._state.the_run().rechecked:
            await self._probe_all([i for i, step in enumerate(steps) if step.evidence is Evidence.VERIFIED], "final")

    async def run_actions(self, index: int, start: int = 0) -> bool:
        """Runs the step's actions in order, up to the first that does not succeed."""
        for call in self._planned_calls(index)[start:]:
            if (await self._once(call)).status is not CallStatus.OK:
                return False
        return True

    def drop_actions(self, index: int) -> None:
        """Records the actions that were not reached, so that a step cannot be done without its changes."""
        for call in self._planned_calls(index):
            if call.id not in self._state.attempt.ended:
                self._toolbox.end(call, NOT_RUN)

    def _planned_calls(self, index: int) -> list[Call]:
        actions = self.step(index).actions
        return [call_for(action, f"s{self._state.attempt.key}a{number}") for number, action in enumerate(actions)]

    async def check_after(self, index: int, *, attempt: int | None = None) -> bool:
        """True for a step without a usable check. A check that is a change runs once for each `attempt`."""
        step = self.step(index)
        if step.usable_check is None:
            return True
        if step.check_kind is CheckKind.CHANGE:
            call_id = f"s{attempt or self._state.attempt.key}c"
            ended = await self._once(call_for(RunAction(run=step.usable_check), call_id, "check"))
            outcome = Outcome(ended.status, ended.output, ended.exit_code, remark=ended.remark)
        else:
            deadline, pause = time.monotonic() + CHECK_PATIENCE, 0.05
            while (outcome := await self.probe(index)).status is CallStatus.FAILED:
                if (left := deadline - time.monotonic()) <= 0:
                    break
                await asyncio.sleep(min(pause := pause * 2, left))
        self._record(index, "after", outcome)
        return outcome.status is CallStatus.OK

    def evidence(self, index: int, *, worked: bool) -> Evidence:
        """For a step whose check, if it has one, has just passed."""
        step = self.step(index)
        if step.check_kind is CheckKind.READ and step.held_before is False and step.check_passed:
            return Evidence.VERIFIED
        return Evidence.WORKED if worked else Evidence.CLAIMED

    def obstacle(self, index: int) -> Phrase | None:
        """Why a guided step cannot be done although its check, if any, has passed."""
        attempt = self._state.attempt
        if self.evidence(index, worked=attempt.worked) is Evidence.VERIFIED:
            return None
        if attempt.denied:
            return phrase("run.change_denied")
        return phrase("run.last_change_failed") if attempt.last_change_failed else None

    def settle(self, index: int, result: str | None = None) -> None:
        """Ends a guided step whose check, if it has one, has just passed."""
        if obstacle := self.obstacle(index):
            self.move(index, StepState.FAILED, reason=obstacle)
        else:
            evidence = self.evidence(index, worked=self._state.attempt.worked)
            self.move(index, StepState.DONE, evidence=evidence, result=result)

    async def _once(self, call: Call) -> CallEnded:
        return self._state.attempt.ended.get(call.id) or await self._toolbox.run(call)

    async def _probe_all(self, indexes: list[int], when: Literal["before", "final"]) -> None:
        outcomes = await side_by_side(map(self.probe, indexes))
        for index, outcome in zip(indexes, outcomes, strict=True):
            if outcome.exit_code is not None:  # A check that was denied or cut off says nothing either way.
                self._record(index, when, outcome)

    def _record(self, index: int, when: Literal["before", "after", "final"], outcome: Outcome) -> None:
        output = outcome.output[-_CHECK_OUTPUT:]
        if outcome.exit_code is None and not output:  # It did not run, so say why.
            output = outcome.remark if self.step(index).check_kind is CheckKind.CHANGE else describe(outcome)
        passed, command = outcome.status is CallStatus.OK, self.step(index).check or ""
        self._journal.emit(Checked(index=index, command=command, when=when, passed=passed, output=output))
