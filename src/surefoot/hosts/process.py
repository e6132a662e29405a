"""A command that is running in one of a host's shells."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress

from surefoot.core.values import SurefootError
from surefoot.hosts.shell import Message, Shell, ShellPool

LINGER = 0.2
"""How long the output may stay open after the exit before we take it that a daemon holds it."""
KILLED = 128 + signal.SIGKILL


class ShellProcess:
    """The client's side of `run_command` in `scripts/commands.sh`."""

    def __init__(self, pool: ShellPool, shell: Shell, on_output: Callable[[bytes], None]) -> None:
        self._pool = pool
        self._shell = shell
        self._on_output = on_output
        self._output_error: Exception | None = None
        self._started = False
        self._stopping = False
        self._exit_code: int | None = None
        self._survivors: tuple[int, ...] | None = None
        self.opening: asyncio.Future[Message | None] = asyncio.get_running_loop().create_future()
        """`started` or `failed`, or `None` if the shell ended first."""
        shell.on_output = self._output
        self.task = asyncio.create_task(self._follow())
        # Nobody has to wait for a command, so its error counts as seen.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    def _output(self, chunk: bytes) -> None:
        # Raising here would bring down the connection that other commands share.
        try:
            self._on_output(chunk)
        except Exception as error:
            self._output_error = self._output_error or error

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
        finally:
            if not self.opening.done():
                self.opening.set_result(None)
            self._pool.release(self._shell, reuse=reuse)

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
            return idle
        while self._survivors is None:
            self._take(await self._shell.next())
        return False

    def _take(self, message: Message) -> bool:
        if message.word == "exit":
            self._exit_code = int(message.values[0])
        elif message.word == "survivors":
            self._survivors = tuple(map(int, message.values))
        return message.word == "idle"

    def stop(self) -> None:
        if not self._stopping and self._exit_code is None:
            self._stopping = True
            if self._started and not self.task.done():
                self._shell.send(b"stop\n")

    async def wait(self) -> int:
        await asyncio.shield(self.task)
        if self._output_error:
            raise self._output_error
        return KILLED if self._exit_code is None else self._exit_code

    async def kill(self) -> tuple[int, ...]:
        self.stop()
        await asyncio.shield(self.task)
        return self._survivors or ()
