"""Shells and terminals over one SSH connection, which is made again when it has gone."""

import asyncio
from contextlib import suppress
from shlex import quote
from typing import Any

import asyncssh
from asyncssh import SSHClientChannel, SSHClientConnection, SSHClientProcess

from surefoot.core.events import Emit
from surefoot.core.questions import Ask
from surefoot.core.values import UsageError
from surefoot.hosts.base import ConnectionLost, HostError, Terminal
from surefoot.hosts.script import path_word
from surefoot.hosts.shared import Shared
from surefoot.hosts.shell import NoFreeSession, Shell
from surefoot.hosts.ssh.config import load_config
from surefoot.hosts.ssh.login import Login, User
from surefoot.hosts.targets import Target, parse_target

MAX_HOPS = 10
CHUNK = 64 * 1024


class ShellSession(asyncssh.SSHClientSession[bytes]):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._channel: SSHClientChannel[bytes]
        self._opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def open(self, connection: SSHClientConnection) -> None:
        """Returns once `sh` has been asked for, which saves the round trip that the reply takes."""
        # Any login shell, fish and csh too, understands this much.
        self._starting = asyncio.create_task(connection.create_session(lambda: self, "exec sh", request_pty=False))
        self._starting.add_done_callback(self._started)
        await self._opened
        self._shell.attach(self)

    def _started(self, task: asyncio.Task[Any]) -> None:
        if task.cancelled():
            self._opened.cancel()
        elif error := task.exception():
            if not self._opened.done():
                self._opened.set_exception(error)
        elif self._shell.closed:  # nobody waited for it
            self.close()

    def connection_made(self, chan: SSHClientChannel[bytes]) -> None:
        self._channel = chan
        if not self._opened.done():
            self._opened.set_result(None)

    def write(self, data: bytes) -> None:
        with suppress(BrokenPipeError):  # `connection_lost` reports it
            self._channel.write(data)

    def close(self) -> None:
        self._channel.close()

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if datatype is None:
            self._shell.received(data)
        else:
            self._shell.complained(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._shell.ended(lost=exc is not None)


class SshTerminal:
    def __init__(self, process: SSHClientProcess[bytes]) -> None:
        self._process = process

    async def read(self) -> bytes:
        with suppress(OSError, asyncssh.Error):
            return await self._process.stdout.read(CHUNK)
        return b""

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            self._process.stdin.write(data)

    def resize(self, columns: int, rows: int) -> None:
        with suppress(OSError):
            self._process.change_terminal_size(columns, rows)

    async def close(self) -> None:
        self._process.close()


class SshTransport:
    def __init__(self, target: Target, ssh_config: str | None, ask: Ask, emit: Emit) -> None:
        self.name = target.text
        self._target = target
        self._ssh_config = ssh_config
        self._user = User(ask, emit)
        self.secrets = self._user.secrets
        self._chain: list[SSHClientConnection] = []
        """Jump hosts first, the target last."""
        self._connect = Shared(self._dial)
        self._closings = 0

    async def _connection(self) -> SSHClientConnection:
        if self._chain and not self._chain[-1].is_closed():
            return self._chain[-1]
        return await self._connect()

    async def _dial(self) -> SSHClientConnection:
        chain: list[SSHClientConnection] = []
        closings = self._closings
        try:
            await self._reach(self._target, chain, 0)
            if closings != self._closings:
                raise ConnectionLost("host.connection_lost", host=self.name)
            chain, self._chain = self._chain, chain
            return self._chain[-1]
        finally:
            for connection in reversed(chain):
                connection.abort()

    async def _reach(self, target: Target, chain: list[SSHClientConnection], depth: int) -> None:
        """Each hop is a login of ours, since asyncssh would not ask about a jump host's key."""
        if depth > MAX_HOPS:
            raise UsageError("host.jump_loop", host=self.name)
        config = await asyncio.to_thread(load_config, self._ssh_config, target)
        # As with ssh, only the first jump host's own ProxyJump counts.
        if not chain and (jumps := config.value("ProxyJump")):
            for jump in jumps.split(","):
                await self._reach(parse_target(jump), chain, depth + 1)
        chain.append(await Login(target, config, self._user).connect(chain[-1] if chain else None))

    async def spawn(self, shell: Shell) -> None:
        connection = await self._connection()
        try:
            await ShellSession(shell).open(connection)
        except asyncssh.ChannelOpenError as error:
            if connection.is_closed():
                raise ConnectionLost("host.connection_lost", host=self.name) from error
            raise NoFreeSession from error
        except (OSError, asyncssh.Error) as error:
            raise ConnectionLost("host.connection_lost", host=self.name) from error

    async def open_terminal(self, columns: int, rows: int, cwd: str | None) -> Terminal:
        connection = await self._connection()
        enter = cwd and "exec sh -c " + quote(f'cd -- {path_word(cwd)}; exec "$SHELL" -l')
        try:
            process: SSHClientProcess[bytes] = await connection.create_process(
                enter or None,
                encoding=None,
                request_pty="force",
                term_type="xterm-256color",
                term_size=(columns, rows),
                stderr=asyncssh.STDOUT,
            )
        except (OSError, asyncssh.Error) as error:
            raise HostError("host.terminal_refused", host=self.name, detail=str(error)) from error
        return SshTerminal(process)

    async def close(self) -> None:
        self._closings += 1
        chain, self._chain = self._chain, []
        for connection in reversed(chain):
            connection.close()
            await connection.wait_closed()
