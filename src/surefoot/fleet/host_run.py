"""A runbook on one host: a guided session that the engine drives without a model."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from surefoot.core import events as ev
from surefoot.core.actions import Action
from surefoot.core.events import CallStatus
from surefoot.core.plan import CheckKind, Mode, Plan, PlanState, Step, StepState, When
from surefoot.core.rollouts import Cell
from surefoot.core.values import Phrase, phrase
from surefoot.engine import prompts
from surefoot.engine.drafting import new_id
from surefoot.engine.interruption import Interruption
from surefoot.engine.session import Engine
from surefoot.engine.settlement import plan_question
from surefoot.fleet.backlog import Backlog, Identity, identities
from surefoot.fleet.lookahead import LookaheadExecutor
from surefoot.hosts.base import HostError
from surefoot.runbooks.replay import SUPERSEDED, ReplayedEdit, ReplayedWrite
from surefoot.runbooks.schema import Runbook, file_of
from surefoot.tools.base import Halt
from surefoot.tools.toolbox import call_for
from surefoot.tools.undo import undo, undoable

_DRIFT = ("tool.drifted", "fleet.edit_drifted", "tool.file_missing", "tool.old_text_not_unique")
_HANDOVER = """\
This plan is a runbook that the engine was applying. Its variables ({names}) are environment variables in \
commands, and ${{{{ name }}}} in file tools."""


class HostRun:
    def __init__(self, engine: Engine, runbook: Runbook, backlog: Backlog) -> None:
        self._engine, self._state, self._backlog = engine, engine.state, backlog
        self._goal, self._steps = runbook.goal, runbook.plan_steps(engine.toolbox.context.variables)
        self._identities = identities(self._steps)
        self._executor = LookaheadExecutor(engine.toolbox)
        self._stopped = False
        self.restore_earlier: Callable[[Identity], Awaitable[None]] | None = None
        """Restores what a failed step had written in the sessions that this one continues."""
        engine.toolbox.add((ReplayedEdit(), ReplayedWrite()))

    def _open(self) -> None:
        goal, steps = self._goal, self._steps
        self._engine.journal.emit(
            ev.RunStarted(text=goal),
            ev.PlanProposed(plan=Plan(id=new_id(), mode=Mode.GUIDED, goal=goal, state=PlanState.DRAFT, steps=steps)),
            ev.PlanConfirmed(steps=steps, allow=True),
            ev.PhaseEntered(phase=ev.Phase.STEP),
        )

    async def apply(self) -> None:
        """Cancelling is a stop: the running command is killed, and its step fails."""
        async with self._engine.driving():
            self._open()
            run = asyncio.ensure_future(self._engine.runner.run(self._drive))
            try:
                await asyncio.shield(run)
            except asyncio.CancelledError:
                self._stopped = True
                self._engine.runner.quit()
                await run
                raise

    async def _drive(self) -> None:
        while (failure := plan_question(self._state.plan)) is None and self._state.the_plan().open_steps:
            await self._run_step(self._state.the_plan().open_steps[0])
        if failure:
            if names := ", ".join(self._engine.toolbox.context.variables):
                self._engine.conversation.tell("plan", _HANDOVER.format(names=names))
            self._engine.runner.detach()  # The question stays open for `surefoot resume`.
            await self._engine.inbox.ask(failure)
        await self._executor.recheck()
        self._engine.journal.emit(ev.PlanMoved(state=PlanState.DONE))

    @property
    def _changes(self) -> int:
        commands = (started for _, started in self._state.commands if started.call.origin != "check")
        return sum(1 for _ in commands) + len(self._state.file_changes)

    async def _run_step(self, index: int) -> None:
        executor = self._executor
        executor.move(index, StepState.RUNNING)
        if self._stopped:
            raise Interruption.stop()
        await executor.check_before([index])
        step, before = executor.step(index), self._changes
        # What an earlier session did counts only while nothing ahead of it has had to be done again.
        start = 0 if before else self._backlog.done(self._identities[index])
        owed = self._backlog.owes(self._identities[index])
        if not owed and (reason := await self._why_not(step, start)):
            executor.move(index, StepState.SKIPPED, reason=reason)
            return
        if not await executor.run_actions(index, start):
            last = next(reversed(self._state.attempt.ended.values()))
            drifted = last.phrase is not None and last.phrase.code in _DRIFT
            await self._fail(index, phrase("fleet.step_drifted") if drifted else phrase("fleet.step_failed"))
            return
        ended = list(self._state.attempt.ended.values())
        idle = self._changes == before and all(map(file_of, step.actions[start:]))
        if idle and any(each.phrase == SUPERSEDED for each in ended):
            executor.move(index, StepState.SKIPPED, reason=SUPERSEDED)
        elif not ((idle and step.held_before) or await executor.check_after(index)):
            await self._fail(index, phrase("run.check_failed"))
        elif idle and executor.step(index).held_before is not False:
            executor.move(
                index, StepState.SKIPPED, reason=phrase("fleet.done_earlier" if start else "fleet.already_holds")
            )
        else:
            executor.settle(index)

    async def _why_not(self, step: Step, start: int) -> Phrase | None:
        """Why the step does not run on this host, if it does not."""
        if step.when is When.NEEDED and step.held_before is not None:
            return phrase("fleet.done_earlier" if start else "fleet.already_holds") if step.held_before else None
        if start and start == len(step.actions):
            return phrase("fleet.done_earlier")
        if step.when is When.CHANGED and not self._changes and not await self._files_differ(step):
            if step.held_before is False:
                return phrase("fleet.not_run_yet_failing", title=step.title)
            return phrase("fleet.nothing_changed")
        return None

    async def _files_differ(self, step: Step) -> bool:
        for action in step.actions:
            if file_of(action) and await self._would_change(action):
                return True
        return False

    async def _would_change(self, action: Action) -> bool:
        """Preparing a file action only looks at the host."""
        call = call_for(action, "look")
        try:
            await self._engine.toolbox.tools[call.name].prepare(self._engine.toolbox.context, call, file_of(action))
        except Halt as halt:
            return halt.outcome.status is not CallStatus.OK
        except HostError:
            pass
        return True

    async def _fail(self, index: int, reason: Phrase) -> None:
        scope = undoable(self._state, step=index)
        if scope.changes and (restored := await undo(self._engine.toolbox.context, scope)):
            self._engine.conversation.tell("plan", prompts.UNDONE.format(paths=", ".join(restored)))
        if self.restore_earlier:
            with suppress(HostError):
                await self.restore_earlier(self._identities[index])
        self._executor.move(index, StepState.FAILED, reason=reason)

    async def check(self) -> tuple[Cell, ...]:
        """Runs the read-only checks and compares the files. It changes nothing."""
        self._open()
        cells = []
        for index, identity in enumerate(self._identities):
            await self._executor.check_before([index])
            step = self._executor.step(index)
            decided = step.when is When.NEEDED and step.held_before
            failing = step.check_kind is CheckKind.READ and not step.held_before
            if failing or self._backlog.owes(identity) or (not decided and await self._files_differ(step)):
                cells.append(Cell.DRIFTED)
            else:
                cells.append(Cell.HOLDS if step.held_before or any(map(file_of, step.actions)) else Cell.SKIPPED)
        return tuple(cells)
