"""Takes one run to its end or its next pause, through stops, faults and a failing store."""

import time
from collections.abc import Awaitable, Callable

from surefoot.actions.base import UNKNOWN
from surefoot.core import events as ev
from surefoot.core.plan import Break
from surefoot.core.questions import QuestionKind, question
from surefoot.core.values import ExitCode, SurefootError, phrase
from surefoot.engine.inbox import Inbox
from surefoot.engine.interruption import Interruption
from surefoot.engine.job import Job, Paused, Result
from surefoot.engine.settlement import end_run, interrupt
from surefoot.engine.steps import StepExecutor
from surefoot.store.database import StoreFailure
from surefoot.tools.toolbox import Toolbox

Work = Callable[[], Awaitable[object]]
_MODEL_FAULTS = (Break.CYCLE, Break.ROUND_LIMIT, Break.PROVIDER_ERROR)


class Runner(Job):
    def __init__(self, toolbox: Toolbox, inbox: Inbox, executor: StepExecutor) -> None:
        super().__init__(toolbox.context.journal, inbox)
        self._toolbox, self._executor, self._state = toolbox, executor, self.journal.state
        self._may_go_unrecorded = False

    async def _guarded(self, work: Callable[[], Awaitable[Result]]) -> Result:
        """A fault interrupts it as a stop does."""
        try:
            return await self.interruptibly(work)
        except StoreFailure:
            raise
        except SurefootError as error:
            raise Interruption.of(error) from error

    async def errand(self, work: Callable[[], Awaitable[ExitCode]]) -> ExitCode:
        """Work outside a run. It may ask the host's questions, and can be stopped."""
        earlier = set(self._state.questions)
        try:
            await self.journal.commit()
            exit_code = await self._guarded(work)
        except Paused:
            exit_code = ExitCode.WAITING
        except Interruption as why:
            self.journal.emit(ev.Error(phrase=why.reason))
            exit_code = why.exit_code
        self.journal.emit(*(ev.QuestionWithdrawn(id=id) for id in self._state.questions if id not in earlier))
        return exit_code

    async def run(self, drive: Work) -> ExitCode:
        """Drives the open run. Returns `WAITING` or `INTERRUPTED` if it pauses, else the code it ended with."""
        try:
            exit_code = await self._drive_to_end(drive)
        except Paused:
            self.journal.emit(ev.RunPaused())
            return self.pause_code
        end_run(self._state, exit_code, self.journal.emit, now=time.time())
        assert self._state.last_end
        return self._state.last_end.exit_code

    async def _drive_to_end(self, drive: Work) -> ExitCode:
        async def recover_and_drive() -> None:
            await self.journal.commit()
            if self.journal.unrecorded and not self._may_go_unrecorded:
                raise self.journal.unrecorded
            await self._toolbox.recover()
            await drive()
            await self._executor.examine()

        while True:
            try:
                await self._guarded(recover_and_drive)
                return ExitCode.FINISHED
            except StoreFailure as failure:
                if not await self._go_on_unrecorded(failure):
                    interrupt(self._state, Interruption.of(failure), self.journal.emit)
                    return ExitCode.FAILED
            except Interruption as why:
                await self._take_stock(why)
                if not self._state.blocks_messages:
                    return why.exit_code

    async def _take_stock(self, why: Interruption) -> None:
        stopped = why.cause is Break.STOP
        self.journal.emit(ev.Notice(phrase=why.reason) if stopped else ev.Error(phrase=why.reason))
        interrupt(self._state, why, self.journal.emit)
        try:
            # After a stop, only a write can still be open, and its outcome is already recorded.
            await self._guarded(lambda: self._toolbox.recover(look=not stopped))
            if why.cause in _MODEL_FAULTS and not self._state.blocks_messages:
                await self._guarded(self._executor.examine)
        except (Interruption, Paused, StoreFailure):
            interrupt(self._state, why, self.journal.emit)
            for started in list(self._state.running.values()):
                self._toolbox.end(started.call, UNKNOWN)

    async def _go_on_unrecorded(self, failure: StoreFailure) -> bool:
        self.journal.emit(*(ev.QuestionWithdrawn(id=id) for id in self._state.questions))
        self.journal.go_unrecorded(failure)
        self.journal.emit(ev.Error(phrase=failure.phrase))

        async def ask() -> None:
            answer = await self.inbox.ask(question(QuestionKind.UNRECORDED, phrase("run.go_unrecorded")))
            self._may_go_unrecorded = answer.choice == "allow"

        try:
            await self._guarded(ask)
        except (Interruption, Paused):  # Nothing is saved, so nothing could wait for an answer.
            return False
        return self._may_go_unrecorded
