"""Shells and terminals over one SSH connection, which is made again when it has gone."""

import resource
from collections.abc import Collection
from contextlib import suppress
from shlex import quote

from surefoot.core.events import Emit
from surefoot.core.questions import Ask
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.hosts.local import environment_without
from surefoot.hosts.script import START, path_word
from surefoot.hosts.shared import SharedAttempt
from surefoot.hosts.shell import NoFreeSession, Shell
from surefoot.hosts.ssh.config import SshProgram
from surefoot.hosts.ssh.failures import Failure, LoginFailed
from surefoot.hosts.ssh.login import Connection
from surefoot.hosts.ssh.master import Master
from surefoot.hosts.ssh.prompts import User
from surefoot.hosts.ssh.sessions import ShellPipe, SshTerminal
from surefoot.hosts.streams import Terminal
from surefoot.hosts.targets import Target

OPEN_FILES = 10240
"""A host takes about ten, and macOS starts a program with room for 256."""


class SshTransport:
    def __init__(
        self, target: Target, ssh_config: str | None, ask: Ask, emit: Emit, hidden_env: Collection[str]
    ) -> None:
        self.name = target.name
        self._target, self._ssh_config, self._hidden_env = target, ssh_config, hidden_env
        self._user = User(ask, emit)
        self.secrets = self._user.secrets
        self._connection: Connection | None = None
        self._master = SharedAttempt(self._connect)
        self._closings = 0
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            with suppress(ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(hard, OPEN_FILES), hard))

    async def log_in(self) -> Connection:
        """A connection of the caller's own. What the user has told us is not asked again."""
        connection = Connection(SshProgram(self._ssh_config, environment_without(self._hidden_env)), self._user)
        await connection.log_in(self._target)
        return connection

    async def takes_new_logins(self) -> bool:
        try:
            await (await self.log_in()).close()
        except LoginFailed as failure:
            return failure.kind is Failure.CANCELLED  # It got as far as a second factor, which the user withheld.
        return True

    async def _connect(self) -> Master:
        closings = self._closings
        if old := self._connection:
            if await old.master.alive():
                return old.master
            await old.close()
        connection = await self.log_in()
        if closings != self._closings:
            await connection.close()
            raise ConnectionLost("host.connection_lost", host=self.name)
        self._connection = connection
        return connection.master

    async def spawn(self, shell: Shell) -> None:
        master = await self._master()
        try:
            await ShellPipe(master, shell).open(START)
        except OSError as error:
            raise ConnectionLost("host.connection_lost", host=self.name) from error

    async def open_terminal(self, columns: int, rows: int, cwd: str | None) -> Terminal:
        master = await self._master()
        enter = "exec sh -c " + quote(f'cd -- {path_word(cwd)}; exec "$SHELL" -l') if cwd else ""
        try:
            terminal = SshTerminal(master, columns, rows)
            await terminal.open(enter)
        except NoFreeSession:
            raise HostError("host.no_free_session", host=self.name) from None
        except OSError as error:
            raise HostError("host.terminal_refused", host=self.name, detail=str(error)) from error
        return terminal

    async def close(self) -> None:
        self._closings += 1
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()
