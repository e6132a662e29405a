"""The one step executor: `when`, planned actions, checks and evidence, for plans, checklists and runbooks."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

from surefoot.actions.base import NOT_RUN, Halt, Outcome
from surefoot.actions.run import RunAction
from surefoot.core.events import CallEnded, CallStatus, Checked, Finding, StepMoved
from surefoot.core.messages import Call
from surefoot.core.plan import Cause, CheckKind, Evidence, Step, StepState, When
from surefoot.core.state.ledger import ChangeState
from surefoot.core.values import Phrase, phrase
from surefoot.engine.interruption import side_by_side
from surefoot.hosts.base import HostError
from surefoot.tools.checks import probe
from surefoot.tools.toolbox import Toolbox, call_for

CHECK_PATIENCE = 3.0
"""Seconds for which a read-only check is tried again, since a service may still be starting."""
_CHECK_OUTPUT = 2000
_MOST_AT_ONCE = 16
_REASONS = {
    Cause.CHECK_FAILED: "run.check_failed",
    Cause.ACTION_FAILED: "run.last_change_failed",
    Cause.DENIED: "run.change_denied",
    Cause.HOLDS: "fleet.already_holds",
    Cause.EARLIER: "fleet.done_earlier",
    Cause.NOTHING_CHANGED: "fleet.nothing_changed",
    Cause.SUPERSEDED: "fleet.superseded",
    Cause.BY_USER: "run.skipped_by_the_user",
}


def reason_for(cause: Cause | None) -> Phrase | None:
    return phrase(_REASONS[cause]) if cause in _REASONS else None


class StepExecutor:
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self._journal = toolbox.context.journal
        self._state = self._journal.state
        self._ahead: dict[int, Outcome] = {}
        """What the next steps' checks gave, as of `_looked_at`."""
        self._looked_at = -1

    def step(self, index: int) -> Step:
        return self._state.the_plan().steps[index]

    def move(
        self,
        index: int,
        state: StepState,
        cause: Cause | None = None,
        *,
        evidence: Evidence | None = None,
        result: str | None = None,
        reason: Phrase | None = None,
    ) -> None:
        why = {"cause": cause, "reason": reason or reason_for(cause), "result": result}
        self._journal.emit(StepMoved(index=index, title=self.step(index).title, state=state, evidence=evidence, **why))

    async def run(self, index: int) -> Cause | None:
        """Settles a running step by its own actions and check, or leaves it running and says why it cannot."""
        attempt, ahead = self._state.attempt, self._changed_before(index)
        # What an earlier session did counts only while nothing ahead of it has had to be done again.
        start = 0 if ahead else self.step(index).done
        if not (attempt.ended or self.step(index).owed) and (cause := await self._why_not(index, start, ahead)):
            self.move(index, StepState.SKIPPED, cause)
            return None
        if failed := await self._run_actions(index, start):
            return Cause.DRIFTED if failed.finding is Finding.DRIFT else Cause.ACTION_FAILED
        step = self.step(index)
        idle = not (self._state.ledger.of_step(step.id) or any(action.is_shell for action in step.actions[start:]))
        if idle and any(ended.finding is Finding.SUPERSEDED for ended in attempt.ended.values()):
            self.move(index, StepState.SKIPPED, Cause.SUPERSEDED)
        elif not ((idle and step.held_before) or await self.check_after(index)):
            return Cause.CHECK_FAILED
        elif idle and step.held_before is not False:
            self.move(index, StepState.SKIPPED, Cause.EARLIER if start else Cause.HOLDS)
        else:
            self.settle(index)
        return None

    def _changed_before(self, index: int) -> bool:
        """A command that failed counts only if its step was then done: otherwise the plan went on without it."""
        plan = self._state.the_plan()
        done = {step.id for step in plan.steps if step.state is StepState.DONE}
        return any(
            change.stands and (change.state is not ChangeState.FAILED or change.step_id in done)
            for change in self._state.ledger.of_plan(plan.id)
            if change.step_id != plan.steps[index].id and not change.is_check
        )

    async def _why_not(self, index: int, start: int, ahead: bool) -> Cause | None:
        step = self.step(index)
        if step.when is When.NEEDED and step.held_before is not None:
            return (Cause.EARLIER if start else Cause.HOLDS) if step.held_before else None
        if start and start == len(step.actions) and (step.when is When.ALWAYS or step.held_before is not False):
            return Cause.EARLIER
        if step.when is When.CHANGED and not (ahead or step.held_before is False or await self.differences(index)):
            return Cause.NOTHING_CHANGED
        return None

    async def differences(self, index: int) -> list[Outcome]:
        """For each of the step's files that is not as wanted: its diff, or what is in the way. It changes nothing."""
        found = []
        for action in (action for action in self.step(index).actions if not action.is_shell):
            try:
                petition = (await self._toolbox.prepare(call_for(action, "look"))).petition
                found.append(Outcome(output=petition.shown.get("diff", "") if petition else ""))
            except Halt as halt:
                found += [] if halt.outcome.status is CallStatus.OK else [halt.outcome]
            except HostError as error:
                found.append(Outcome(CallStatus.UNKNOWN, phrase=error.phrase))
        return found

    async def _run_actions(self, index: int, start: int) -> CallEnded | None:
        """The first that does not succeed. Those after it are recorded too, so that the step is not done without."""
        key, failed = self._state.attempt.key, None
        for number, action in islice(enumerate(self.step(index).actions), start, None):
            call = call_for(action, f"s{key}a{number}")
            if failed is None and (ended := await self._once(call)).status is not CallStatus.OK:
                failed = ended
            elif call.id not in self._state.attempt.ended:
                self._toolbox.end(call, NOT_RUN)
        return failed

    async def _once(self, call: Call) -> CallEnded:
        return self._state.attempt.ended.get(call.id) or await self._toolbox.run(call)

    # Checks

    async def probe(self, index: int) -> Outcome:
        return (await self._probe([index]))[index]

    async def _probe(self, indexes: Sequence[int]) -> dict[int, Outcome]:
        checks = {index: self.step(index).check or "" for index in indexes[:_MOST_AT_ONCE]}
        return await probe(self._toolbox.context, checks)

    def _readable(self, indexes: Iterable[int]) -> list[int]:
        return [index for index in indexes if self.step(index).check_kind is CheckKind.READ]

    async def check_before(self, index: int) -> None:
        """A step that may be skipped looks ahead: on a host that is as wanted, one exchange shows it."""
        step = self.step(index)
        if step.check_kind is not CheckKind.READ or step.held_before is not None:
            return
        if index not in self._ahead or self._looked_at != self._state.activity:
            last = index + 1 if step.when is When.ALWAYS else len(self._state.the_plan().steps)
            self._ahead, self._looked_at = await self._probe(self._readable(range(index, last))), self._state.activity
        self._record(index, "before", self._ahead.pop(index))

    async def check_all_before(self) -> None:
        indexes = self._readable(range(len(self._state.the_plan().steps)))
        for index, outcome in zip(indexes, await side_by_side(map(self.probe, indexes)), strict=True):
            self._record(index, "before", outcome)

    async def check_after(self, index: int, *, attempt: int | None = None) -> bool:
        """True for a step without a usable check. A check that is a change runs once for each `attempt`."""
        step = self.step(index)
        if step.usable_check is None:
            return True
        if step.check_kind is CheckKind.CHANGE:
            call_id = f"s{attempt or self._state.attempt.key}c"
            ended = await self._once(call_for(RunAction(run=step.usable_check), call_id, "check"))
            output = ended.output or (ended.remark if ended.exit_code is None else "")
            outcome = Outcome(ended.status, output, ended.exit_code)
        else:
            deadline, pause = time.monotonic() + CHECK_PATIENCE, 0.05
            while (outcome := await self.probe(index)).status is CallStatus.FAILED:
                if (left := deadline - time.monotonic()) <= 0:
                    break
                await asyncio.sleep(min(pause := pause * 2, left))
        self._record(index, "after", outcome)
        return outcome.status is CallStatus.OK

    async def recheck(self) -> None:
        """Runs the checks of verified steps once more: a later step may have broken an earlier one."""
        steps = enumerate(self._state.the_plan().steps)
        due = [] if self._state.the_run().rechecked else [i for i, s in steps if s.evidence is Evidence.VERIFIED]
        outcomes: dict[int, Outcome] = {}
        while len(outcomes) < len(due):
            outcomes |= await self._probe(due[len(outcomes) :])
        for index, outcome in outcomes.items():
            self._record(index, "final", outcome)

    def _record(self, index: int, when: Literal["before", "after", "final"], outcome: Outcome) -> None:
        if outcome.exit_code is None and when != "after":  # A check that was denied or cut off says nothing either way.
            return
        output = outcome.output[-_CHECK_OUTPUT:]
        if outcome.exit_code is None and not output:  # It did not run, so say why.
            output = self._toolbox.describe(outcome)
        passed, command = outcome.status is CallStatus.OK, self.step(index).check or ""
        self._journal.emit(Checked(index=index, command=command, when=when, passed=passed, output=output))

    # Evidence

    def evidence(self, index: int, *, worked: bool) -> Evidence:
        """For a step whose check, if it has one, has just passed."""
        step = self.step(index)
        if step.check_kind is CheckKind.READ and step.held_before is False and step.check_passed:
            return Evidence.VERIFIED
        return Evidence.WORKED if worked else Evidence.CLAIMED

    def obstacle(self, index: int) -> Cause | None:
        """Why a guided step cannot be done although its check, if any, has passed."""
        attempt = self._state.attempt
        if self.evidence(index, worked=attempt.worked) is Evidence.VERIFIED:
            return None
        return Cause.DENIED if attempt.denied else Cause.ACTION_FAILED if attempt.last_change_failed else None

    def settle(self, index: int, result: str | None = None) -> None:
        """Ends a guided step whose check, if it has one, has just passed."""
        if obstacle := self.obstacle(index):
            self.move(index, StepState.FAILED, obstacle)
        else:
            evidence = self.evidence(index, worked=self._state.attempt.worked)
            self.move(index, StepState.DONE, evidence=evidence, result=result)
