"""A command that is running in one of a host's shells."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.core.values import SurefootError
from surefoot.hosts.base import HostError, ShellCommand
from surefoot.hosts.script import encode
from surefoot.hosts.shell import Message, Shell, ShellPool
from surefoot.hosts.sudo import TryPassword, refusal

LINGER = 0.2
"""How long the output may stay open after the exit before we take it that a daemon holds it."""
MORE_TIMEOUT = 60
KILLED = 128 + signal.SIGKILL

OnMore = Callable[[list[Message]], None]


class Outlet:
    """Passes a command's output on. Raising there would bring down the connection that other commands share."""

    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output = on_output
        self.error: Exception | None = None

    def __call__(self, chunk: bytes) -> None:
        try:
            self._on_output(chunk)
        except Exception as error:
            self.error = self.error or error


class Rider(NamedTuple):
    """A `Sequel`, ready to be sent."""

    body: str
    outlet: Outlet
    take_over: Callable[[Shell], None]


def pass_on(pool: ShellPool, shell: Shell, rider: Rider | None, reply: list[Message], *, reuse: bool) -> None:
    """After a reply, the shell goes to the sequel that has started in it, or back to the pool."""
    if reuse and rider and any(message.word == "follows" for message in reply):
        rider.take_over(shell)
    else:
        pool.release(shell, reuse=reuse)


class Process:
    """The client's side of `run_command` in `scripts/commands.sh`."""

    def __init__(
        self,
        pool: ShellPool,
        shell: Shell,
        outlet: Outlet,
        supply: Callable[[TryPassword], Awaitable[None]],
        on_more: OnMore | None,
        rider: Rider | None = None,
    ) -> None:
        """`supply` finds the password when the command's sudo asks for one.

        `on_more` takes the messages of what was sent to run after the command.
        """
        self._on_more, self._rider = on_more, rider
        self._more: list[Message] = []
        self._supply = supply
        self._supplying: asyncio.Task[None] | None = None
        self._verdicts: asyncio.Queue[Message] = asyncio.Queue()
        self._pool = pool
        self._shell = shell
        self._outlet = outlet
        self._error: Exception | None = None
        self._started = False
        self._stopping = False
        self._exit_code: int | None = None
        self._survivors: tuple[int, ...] | None = None
        self.opening: asyncio.Future[Message | None] = asyncio.get_running_loop().create_future()
        """`started`, `failed` or `refused`, or `None` if the shell ended first."""
        shell.on_output = outlet
        self.task = asyncio.create_task(self._follow())
        # Nobody has to wait for a command, so its error counts as seen.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    async def _follow(self) -> None:
        reuse = False
        try:
            opening = await self._shell.next()
            self.opening.set_result(opening)
            if opening.word == "started":
                self._started = True
                if self._stopping:
                    self._shell.send(b"stop\n")
                reuse = await self._until_ended()
            else:
                reuse = True
        finally:
            if self._supplying:
                self._supplying.cancel()
            if not self.opening.done():
                self.opening.set_result(None)
            pass_on(self._pool, self._shell, self._rider, self._more, reuse=reuse)

    async def _until_ended(self) -> bool:
        """Whether the shell is fit for another command."""
        idle = False
        while self._exit_code is None and self._survivors is None:
            idle |= self._take(await self._shell.next())
            if idle and self._exit_code is None and not self._stopping:
                self._exit_code = KILLED  # the command killed the shell that waited for it
        with suppress(TimeoutError, SurefootError):
            async with asyncio.timeout(LINGER):
                while not idle:
                    idle = self._take(await self._shell.next())
        if not self._stopping:
            self._shell.send(b"release\n" if idle else b"leave\n")
            return idle and await self._read_more()
        while self._survivors is None:
            self._take(await self._shell.next())
        return False

    async def _read_more(self) -> bool:
        if self._on_more is None:
            return True
        try:
            async with asyncio.timeout(MORE_TIMEOUT):
                while (message := await self._shell.next()).word != "finished":
                    self._more.append(message)
        except (TimeoutError, SurefootError):
            return False  # the command's outcome stands
        self._on_more(self._more)
        return True

    def _take(self, message: Message) -> bool:
        if message.word == "exit" and self._exit_code is None:  # Any later one is a sequel's.
            self._exit_code = int(message.values[0])
        elif message.word == "survivors":
            self._survivors = tuple(map(int, message.values))
        elif message.word == "asking" and not self._stopping:
            self._supplying = asyncio.create_task(self._answer_sudo())
        elif message.word in ("accepted", "failed"):
            self._verdicts.put_nowait(message)
        return message.word == "idle"

    async def _answer_sudo(self) -> None:
        try:
            await self._supply(self._offer)
        except Exception as error:
            # sudo then fails, and says why in the command's output.
            self._shell.send(b"decline\n")
            if not isinstance(error, HostError):
                self._error = self._error or error

    async def _offer(self, password: str | None) -> None:
        self._shell.send(encode(f"password {password}\n"))
        if (verdict := await self._verdicts.get()).word == "failed":
            raise refusal(self._shell.host, " ".join(verdict.values[1:]))

    def stop(self) -> None:
        if not self._stopping and self._exit_code is None:
            self._stopping = True
            if self._started and not self.task.done():
                self._shell.send(b"stop\n")
        elif self._on_more and self._exit_code is not None and not self.task.done():
            self._shell.close()  # only the look is left

    async def wait(self) -> int:
        """The exit code, once all output is delivered. Cancelling the wait leaves the command running."""
        await asyncio.shield(self.task)
        if error := self._outlet.error or self._error:
            raise error
        return KILLED if self._exit_code is None else self._exit_code

    async def kill(self) -> tuple[int, ...]:
        """End the command and its children, TERM first. Returns the ids of any that survive."""
        self.stop()
        await asyncio.shield(self.task)
        return self._survivors or ()


@dataclass
class Sequel:
    """A read without sudo that is sent along with a change. The host starts it once that has succeeded."""

    command: ShellCommand
    on_output: Callable[[bytes], None]
    process: Process | None = None
    """Set by the time that the change has ended, if it has started. Its owner must wait for it or stop it."""
