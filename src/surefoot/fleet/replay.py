"""A runbook's steps with no model. It differs from guided mode only in what follows a failure: it stops."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from surefoot.core import events as ev
from surefoot.core.checks import CheckResult
from surefoot.core.events import CallStatus
from surefoot.core.plan import Cause, CheckKind, Mode, Plan, PlanState, Step, StepState, When
from surefoot.core.rollouts import Cell, HostProgress, HostStatus
from surefoot.core.text import head_and_tail
from surefoot.core.values import Phrase, phrase
from surefoot.engine.context import prompts
from surefoot.engine.drafting import new_id
from surefoot.engine.interruption import Interruption
from surefoot.engine.session import Engine
from surefoot.engine.settlement import plan_question
from surefoot.engine.undoing import Consent, Undo, withdraw
from surefoot.fleet.drift import drift_ahead
from surefoot.fleet.host_undo import scope_of
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.runbooks.schema import Runbook
from surefoot.tools.toolbox import intent_of

FINDINGS_LENGTH = 4000
_CHECK_CELLS = {CheckResult.HOLDS: Cell.HOLDS, CheckResult.FAILS: Cell.DRIFTED, CheckResult.CANNOT_TELL: Cell.UNCHECKED}
OnFailure = Callable[[Sequence[Step], int], Awaitable[None]]


class Replay:
    def __init__(self, engine: Engine, runbook: Runbook, steps: Sequence[Step], proof_hosts: tuple[str, ...]) -> None:
        self._engine, self._state, self._executor = engine, engine.state, engine.driver.executor
        for guard in self._executor.lookout.guards.values():
            guard.asks = False
        self._is_sequel = False
        about = {"goal": runbook.goal, "proof": runbook.proof and runbook.proof.strip(), "proof_hosts": proof_hosts}
        self._plan = Plan(id=new_id(), mode=Mode.GUIDED, state=PlanState.DRAFT, steps=tuple(steps), **about)
        self._obstacles: list[Phrase] = []
        self._has_looked = False

    def _open(self) -> None:
        self._engine.journal.emit(
            ev.RunStarted(text=self._plan.goal),
            ev.PlanProposed(plan=self._plan),
            ev.PlanConfirmed(
                steps=self._plan.steps, proof=self._plan.proof, proof_hosts=self._plan.proof_hosts, allow=True
            ),
            ev.PhaseEntered(phase=ev.Phase.STEP),
        )

    async def apply(self, on_failure: OnFailure, inherited: Sequence[ev.AnyEvent], *, is_sequel: bool) -> None:
        """Cancelling is a stop: the running command is killed, and its step fails.

        Harm is judged by what is `inherited` from sessions that began this work. In a sequel, their changes stand.
        """
        self._is_sequel = is_sequel
        async with self._engine.driving():
            self._open()
            self._engine.journal.emit(*inherited)
            run = asyncio.ensure_future(self._engine.runner.run(lambda: self._drive(on_failure)))
            try:
                await asyncio.shield(run)
            except asyncio.CancelledError:
                self._engine.runner.quit(phrase("run.rollout_stopped"))
                await run
                raise

    async def _drive(self, on_failure: OnFailure) -> None:
        engine, executor = self._engine, self._executor
        while plan_question(self._state.plan) is None and (waiting := self._state.the_plan().open_steps):
            executor.move(index := waiting[0], StepState.RUNNING)
            if engine.runner.quitting:
                raise Interruption.stop(phrase("run.rollout_stopped"))
            await executor.check_before(index)
            if drift := await self._drift_ahead(index):
                executor.move(index, StepState.FAILED, Cause.DRIFTED, reason=drift)
            elif cause := await executor.run(index):
                reason, changes = self._reason(cause), self._state.ledger.of_step(executor.step(index).id)
                reason = reason or executor.reason(index, cause)
                lost_access = await executor.lookout.conclude()
                has_failed = any(host.failed_services for host in self._state.the_run().hosts.values())
                is_harmed = lost_access or has_failed or await executor.lookout.at_end()
                if not (is_harmed and await self._roll_back()):
                    await withdraw(engine.toolbox, engine.conversation, changes)
                await on_failure(self._plan.steps, index)
                executor.move(index, StepState.FAILED, cause, reason=reason)
        if not plan_question(self._state.plan):
            await executor.examine()
            if self._state.the_plan().harm:
                await self._roll_back()
        if self._state.rolled_back:
            engine.journal.emit(ev.PlanMoved(state=PlanState.CANCELLED))
            return
        if failure := plan_question(self._state.plan):
            if names := ", ".join(engine.toolbox.context.variables):
                engine.conversation.tell("plan", prompts.HANDOVER.format(names=names))
            engine.runner.detach()  # The question stays open for `surefoot resume`.
            await engine.inbox.ask(failure)
        engine.journal.emit(ev.PlanMoved(state=PlanState.DONE))

    async def _drift_ahead(self, index: int) -> Phrase | None:
        """Once, at the first step that is due. Work that an earlier session began is better finished than held up."""
        step = self._executor.step(index)
        if self._has_looked or (step.when is When.NEEDED and step.held_before):
            return None
        if step.when is When.CHANGED and step.held_before is not False and all(each.is_shell for each in step.actions):
            return None
        self._has_looked = True
        is_begun = self._state.ledger or any(each.done or each.owed for each in self._plan.steps)
        return None if is_begun else await drift_ahead(self._engine, index)

    async def _roll_back(self) -> bool:
        """A harmed host goes back by itself, if that needs no judgement. What an earlier session did would."""
        engine = self._engine
        scope, drain = scope_of(engine, None)
        # Where the timer found nothing to put back, the open connection is the last chance.
        hosts = (each.context for each in engine.toolbox.by_host.values())
        is_cut = any(self._state.hosts[each.place.name].access.is_cut and not each.host.is_connected for each in hosts)
        if not scope or self._is_sequel or any(step.done for step in self._plan.steps) or is_cut:
            return False
        with suppress(ConnectionLost, HostError):
            await Undo(engine.toolbox, engine.conversation, engine.workspace.settings, Consent.NONE, drain).run(scope)
        return self._state.rolled_back

    def _reason(self, cause: Cause) -> Phrase | None:
        if cause in (Cause.CHECK_FAILED, Cause.HARM):
            return None
        failed = next((each for each in self._state.attempt.ended.values() if each.status is not CallStatus.OK), None)
        if failed is None:
            return phrase("fleet.not_repeated")
        return phrase("fleet.exit_code", code=failed.exit_code) if failed.exit_code else failed.phrase

    async def inspect(self, name: str) -> HostProgress:
        """Runs the read-only checks and the proof, and compares every file. It changes nothing."""
        self._open()
        found = [await self._inspect(index) for index in range(len(self._plan.steps))]
        plan = self._state.the_plan()
        titles = [step.title for step in plan.steps]
        if plan.proof_before:
            found.append((_CHECK_CELLS[plan.proof_before], [f"$ {plan.proof}\n{plan.proof_output}"]))
            titles.append(plan.goal)
        cells = [cell for cell, _ in found]
        shown = dict.fromkeys(text.strip() for cell, texts in found if cell is not Cell.HOLDS for text in texts)
        output = head_and_tail(self._engine.redactor.redact("\n".join(shown)), FINDINGS_LENGTH)
        status, reason = HostStatus.UNCHANGED, None
        if Cell.DRIFTED in cells:
            status, reason = HostStatus.DRIFTED, phrase("fleet.does_not_hold", title=titles[cells.index(Cell.DRIFTED)])
        elif Cell.UNCHECKED in cells or Cell.HOLDS not in cells:
            first = cells.index(Cell.UNCHECKED) if Cell.UNCHECKED in cells else 0
            status, reason = HostStatus.UNCHECKED, phrase("fleet.not_checked", title=titles[first])
        return HostProgress(
            name=name,
            status=status,
            cells=cells[: len(plan.steps)],
            reason=reason,
            output=output,
            obstacles=tuple(self._obstacles),
        )

    async def _inspect(self, index: int) -> tuple[Cell, list[str]]:
        """How the step stands, and the diffs and output that show it."""
        await self._executor.check_before(index, changing=False)
        step, toolbox = self._executor.step(index), self._engine.toolbox.on(self._executor.step(index).host)
        if step.temporary:
            return Cell.SKIPPED, []
        differences = await self._executor.differences(index)
        cells = {Cell.UNCHECKED if each.status is CallStatus.UNKNOWN else Cell.DRIFTED for each in differences}
        texts = [each.output for each in differences if each.output]
        self._obstacles += [each.phrase for each in differences if each.phrase and not each.output]
        if step.check_kind is CheckKind.READ:
            cells.add(_CHECK_CELLS[step.check_result or CheckResult.CANNOT_TELL])
            texts += [] if step.held_before else [f"$ {step.check}\n{step.check_output}"]
        elif step.check_kind is CheckKind.CHANGE:
            cells.add(Cell.UNCHECKED)
        elif step.when is not When.CHANGED:  # Otherwise its commands only follow from what is checked elsewhere.
            commands = (intent_of(action) for action in step.actions if action.is_shell)
            cells |= {Cell.UNCHECKED for command in commands if toolbox.context.gate.judge(command).change}
        cells |= {Cell.HOLDS for action in step.actions if action.shows_its_work} | (
            {Cell.DRIFTED} if step.owed else set()
        )
        return next((cell for cell in (Cell.DRIFTED, Cell.UNCHECKED, Cell.HOLDS) if cell in cells), Cell.SKIPPED), texts
