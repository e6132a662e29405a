"""The machine that Surefoot itself runs on."""

import asyncio
import fcntl
import os
import pwd
import signal
import subprocess
import termios
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from surefoot.core.events import LOCAL_HOST
from surefoot.hosts.base import HostError, Terminal
from surefoot.hosts.script import START
from surefoot.hosts.shell import Shell

CHUNK = 256 * 1024
HANGUP_GRACE = 2


class Descriptors:
    """Non-blocking reads and writes. asyncio's own subprocesses are killed when their loop ends."""

    def __init__(self, reader: int, writer: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._reader, self._writer = reader, writer
        self._unsent = bytearray()
        self._readable = asyncio.Event()
        self.closed = False
        os.set_blocking(reader, False)
        os.set_blocking(writer, False)

    def serve(self, shell: Shell) -> None:
        def readable() -> None:
            if data := self.read():
                shell.received(data)
            elif data is not None:
                shell.ended(lost=False)

        self.on_readable(readable)
        shell.attach(self)

    def on_readable(self, callback: Callable[[], None] | None) -> None:
        if callback:
            self._loop.add_reader(self._reader, callback)
        elif not self.closed:
            self._loop.remove_reader(self._reader)

    def read(self) -> bytes | None:
        """`None` when there is nothing yet, and empty at the end."""
        try:
            return b"" if self.closed else os.read(self._reader, CHUNK)
        except BlockingIOError:
            return None
        except OSError:  # how a pty ends on Linux
            return b""

    async def receive(self) -> bytes:
        """Empty at the end."""
        await asyncio.sleep(0)  # a flood of output must not starve the event loop
        while (data := self.read()) is None:
            self._readable.clear()
            self.on_readable(self._readable.set)
            try:
                await self._readable.wait()
            finally:
                self.on_readable(None)
        return data

    def write(self, data: bytes) -> None:
        if not self.closed:
            self._unsent += data
            self._flush()

    def _flush(self) -> None:
        try:
            del self._unsent[: os.write(self._writer, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the reading side reports the end
            self._unsent.clear()
        if self._unsent:
            self._loop.add_writer(self._writer, self._flush)
        else:
            self._loop.remove_writer(self._writer)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._readable.set()
            self._loop.remove_reader(self._reader)
            self._loop.remove_writer(self._writer)
            for descriptor in {self._reader, self._writer}:
                os.close(descriptor)


def _start(arguments: list[str], stdin: int, stdout: int, **options: Any) -> subprocess.Popen[bytes]:
    """Start a process in a session of its own, handing it the two descriptors."""
    try:
        process = subprocess.Popen(
            arguments, stdin=stdin, stdout=stdout, stderr=stdout, start_new_session=True, **options
        )
    except OSError as error:
        raise HostError("host.no_shell", host=LOCAL_HOST, detail=str(error)) from error
    finally:
        for descriptor in {stdin, stdout}:
            os.close(descriptor)
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def _take_terminal() -> None:
    """Under `nohup` or `&`, these signals would stay ignored, and neither closing nor Ctrl-C would end anything."""
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(ignored, signal.SIG_DFL)
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class LocalTerminal:
    def __init__(self, columns: int, rows: int, cwd: str | None, env: dict[str, str]) -> None:
        self._master, slave = os.openpty()
        self._io = Descriptors(self._master, self._master)
        self.resize(columns, rows)
        shell = env.get("SHELL") or pwd.getpwuid(os.getuid()).pw_shell
        try:
            self._process = _start(
                [f"-{os.path.basename(shell)}"],  # the dash asks for a login shell
                slave,
                slave,
                executable=shell,
                cwd=cwd and os.path.expanduser(cwd),
                env={**env, "TERM": "xterm-256color"},
                preexec_fn=_take_terminal,
            )
        except HostError:
            self._io.close()
            raise

    async def read(self) -> bytes:
        return await self._io.receive()

    def write(self, data: bytes) -> None:
        self._io.write(data)

    def resize(self, columns: int, rows: int) -> None:
        if not self._io.closed:
            termios.tcsetwinsize(self._master, (rows, columns))

    async def close(self) -> None:
        self._io.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(HANGUP_GRACE):
                while self._process.returncode is None:
                    await asyncio.sleep(0.01)
        self._process.send_signal(signal.SIGKILL)


class LocalTransport:
    name = LOCAL_HOST

    def __init__(self, hidden_env: Collection[str]) -> None:
        self.secrets: list[str] = []
        self._hidden_env = hidden_env
        self._terminals: list[LocalTerminal] = []

    def _environment(self) -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name not in self._hidden_env}

    async def spawn(self, shell: Shell) -> None:
        (stdin, writer), (reader, stdout) = os.pipe(), os.pipe()
        pipe = Descriptors(reader, writer)
        try:
            _start(["sh", "-c", START], stdin, stdout, env=self._environment())
        except HostError:
            pipe.close()
            raise
        pipe.serve(shell)

    async def open_terminal(self, columns: int, rows: int, cwd: str | None) -> Terminal:
        self._terminals.append(LocalTerminal(columns, rows, cwd, self._environment()))
        return self._terminals[-1]

    async def close(self) -> None:
        while self._terminals:
            await self._terminals.pop().close()
