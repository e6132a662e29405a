"""Takes one run to its end or its next pause, through stops, faults and a failing store."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from surefoot.core import events as ev
from surefoot.core.questions import PLAN_QUESTIONS, Question, QuestionKind, question
from surefoot.core.values import ExitCode, SurefootError, phrase
from surefoot.engine.inbox import Inbox
from surefoot.engine.interruption import Interruption
from surefoot.engine.settlement import concerns_plan, end_run, interrupt
from surefoot.engine.steps import StepExecutor
from surefoot.hosts.base import ConnectionLost
from surefoot.store.database import StoreFailure
from surefoot.tools.recovery import UNKNOWN
from surefoot.tools.toolbox import Toolbox

Work = Callable[[], Awaitable[object]]


class Paused(Exception):
    """Nobody is there to answer the open question."""


class Runner:
    def __init__(self, toolbox: Toolbox, inbox: Inbox) -> None:
        self._toolbox, self._inbox = toolbox, inbox
        self._journal = toolbox.context.journal
        self._state = self._journal.state
        self._work: asyncio.Future[object] | None = None
        self._signal: Exception | None = None
        self._attended, self._quitting = True, False
        self._may_go_unrecorded = False
        inbox.on_waiting = self._pause_if_unattended

    def reset(self) -> None:
        self._signal, self._attended, self._quitting = None, True, False

    def stop(self) -> None:
        asked = self._inbox.question
        if asked and asked.kind in PLAN_QUESTIONS:
            self.quit()  # Nothing is running, so there is nothing to fail.
        else:
            self._send(Interruption.stop())

    def detach(self) -> None:
        """From now on a question pauses the run."""
        self._attended = False
        if asked := self._inbox.question:
            self._pause_if_unattended(asked)

    def quit(self) -> None:
        self._quitting = True
        self.detach()
        self._send(Interruption.stop())

    def _pause_if_unattended(self, asked: Question) -> None:
        # An overrunning change is waited for instead: leaving would lose sight of it.
        if not self._attended and asked.kind is not QuestionKind.TIMEOUT:
            self._send(Paused())

    def _send(self, signal: Exception) -> None:
        if self._signal is None:
            self._signal = signal
            if self._work:
                self._work.cancel()

    async def interruptibly(self, work: Work) -> None:
        """Raises `Paused`, or an `Interruption` for a stop or a fault."""
        try:
            if self._signal is None:
                self._work = asyncio.ensure_future(work())
                await self._work
                return
        except asyncio.CancelledError:
            if self._signal is None:
                raise
        except StoreFailure:
            raise
        except SurefootError as error:
            if not isinstance(self._signal, Interruption):
                raise Interruption.of(error) from error
        finally:
            signal, self._signal, self._work = self._signal, None, None
        assert signal
        raise signal

    async def run(self, drive: Work) -> ExitCode:
        """Drives the open run. Returns `WAITING` or `INTERRUPTED` if it pauses, else the code it ended with."""
        try:
            exit_code = await self._drive_to_end(drive)
        except Paused:
            self._journal.emit(ev.RunPaused())
            return ExitCode.INTERRUPTED if self._quitting else ExitCode.WAITING
        end_run(self._state, exit_code, self._journal.emit, now=time.time())
        assert self._state.last_end
        return self._state.last_end.exit_code

    async def _drive_to_end(self, drive: Work) -> ExitCode:
        async def recover_and_drive() -> None:
            await self._journal.commit()
            if self._journal.unrecorded and not self._may_go_unrecorded:
                raise self._journal.unrecorded
            await self._toolbox.recover()
            await drive()
            await self._recheck()

        while True:
            try:
                await self.interruptibly(recover_and_drive)
                return ExitCode.FINISHED
            except StoreFailure as failure:
                if not await self._go_on_unrecorded(failure):
                    interrupt(self._state, Interruption.of(failure), self._journal.emit)
                    return ExitCode.FAILED
            except Interruption as why:
                await self._take_stock(why)
                if not self._state.blocks_messages:
                    return why.exit_code

    async def _take_stock(self, why: Interruption) -> None:
        stopped = why.cause == "stop"
        self._journal.emit(ev.Notice(phrase=why.reason) if stopped else ev.Error(phrase=why.reason))
        interrupt(self._state, why, self._journal.emit)
        try:
            # After a stop, only a write can still be open, and its outcome is already recorded.
            await self.interruptibly(lambda: self._toolbox.recover(look=not stopped))
            if why.cause in ("cycle", "round_limit", "provider_error") and not self._state.blocks_messages:
                await self.interruptibly(self._recheck)
        except (Interruption, Paused, StoreFailure):
            interrupt(self._state, why, self._journal.emit)
            for started in list(self._state.running.values()):
                self._toolbox.end(started.call, UNKNOWN)

    async def _recheck(self) -> None:
        if concerns_plan(self._state):
            try:
                await StepExecutor(self._toolbox).recheck()
            except ConnectionLost:
                self._journal.emit(ev.Notice(phrase=phrase("run.not_rechecked")))

    async def _go_on_unrecorded(self, failure: StoreFailure) -> bool:
        self._journal.emit(*(ev.QuestionWithdrawn(id=id) for id in self._state.questions))
        self._journal.go_unrecorded(failure)
        self._journal.emit(ev.Error(phrase=failure.phrase))

        async def ask() -> None:
            answer = await self._inbox.ask(question(QuestionKind.UNRECORDED, phrase("run.go_unrecorded")))
            self._may_go_unrecorded = answer.choice == "allow"

        try:
            await self.interruptibly(ask)
        except (Interruption, Paused):  # Nothing is saved, so nothing could wait for an answer.
            return False
        return self._may_go_unrecorded
