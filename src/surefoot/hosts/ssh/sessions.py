"""Our ends of a session's streams. ssh holds the other ends, and copies between them and the server."""

import asyncio
import os
import signal
import termios
import tty
from contextlib import ExitStack, closing

from surefoot.hosts.local import Descriptors
from surefoot.hosts.shell import Shell
from surefoot.hosts.ssh.master import Master


class ShellPipe:
    def __init__(self, master: Master, shell: Shell) -> None:
        self._master, self._shell = master, shell

    async def open(self, command: str) -> None:
        (stdin, writer), (reader, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
        with ExitStack() as theirs, ExitStack() as ours:
            for stream in (stdin, stdout, stderr):
                theirs.callback(os.close, stream)
            self._io = ours.enter_context(closing(Descriptors(reader, writer)))
            self._errors = ours.enter_context(closing(Descriptors(errors, errors)))
            ours.enter_context(await self._master.open_session(command, (stdin, stdout, stderr)))
            self._ours = ours.pop_all()
        self._io.on_readable(self._output)
        self._errors.on_readable(self._complaint)
        self._shell.attach(self)

    def _output(self) -> None:
        if data := self._io.read():
            self._shell.received(data)
        elif data is not None:
            self._io.close()
            self._ending = asyncio.create_task(self._end())

    def _complaint(self) -> None:
        if data := self._errors.read():
            self._shell.complained(data)
        elif data is not None:
            self._errors.close()

    async def _end(self) -> None:
        self._shell.ended(lost=not await self._master.alive())

    def write(self, data: bytes) -> None:
        self._io.write(data)

    def close(self) -> None:
        self._ours.close()


class SshTerminal:
    def __init__(self, master: Master) -> None:
        self._master = master

    async def open(self, command: str, columns: int, rows: int) -> None:
        self._pty, slave = os.openpty()
        with open(slave, "rb", buffering=0), ExitStack() as ours:
            self._io = ours.enter_context(closing(Descriptors(self._pty, self._pty)))
            self.resize(columns, rows)
            ours.enter_context(await self._master.open_session(command, [slave] * 3, "xterm-256color"))
            tty.setraw(slave, termios.TCSANOW)  # only now, since ssh has copied its modes to the host's terminal
            self._ours = ours.pop_all()

    async def read(self) -> bytes:
        return await self._io.receive()

    def write(self, data: bytes) -> None:
        self._io.write(data)

    def resize(self, columns: int, rows: int) -> None:
        if not self._io.closed:
            termios.tcsetwinsize(self._pty, (rows, columns))
            self._master.send_signal(signal.SIGWINCH)

    async def close(self) -> None:
        self._ours.close()
