"""What the tools need from a machine, over any transport that can start a POSIX shell."""

import asyncio
import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from shlex import join
from typing import TYPE_CHECKING, cast

from surefoot.core.access import AccessState
from surefoot.core.actions import Rights
from surefoot.core.events import Emit
from surefoot.core.questions import Ask
from surefoot.core.vitals import Vitals
from surefoot.hosts import script
from surefoot.hosts.base import (
    ConnectionLost,
    Excerpt,
    FileState,
    HostError,
    JobRecord,
    NewLogin,
    Ownership,
    ShellCommand,
)
from surefoot.hosts.guard import Timer
from surefoot.hosts.images import Images
from surefoot.hosts.link import MAX_FILE_MB, Link
from surefoot.hosts.marks import Marks
from surefoot.hosts.other_names import OtherNames
from surefoot.hosts.process import OnMore, Outlet, Process, Rider, Sequel
from surefoot.hosts.shell import Shell, Transport
from surefoot.hosts.streams import Terminal
from surefoot.hosts.sudo import PasswordDeclined
from surefoot.hosts.transfers import Transfers, path_as_text
from surefoot.hosts.vitals import Looks

if TYPE_CHECKING:
    from surefoot.hosts.ssh.transport import SshTransport

MAX_FILE_BYTES = MAX_FILE_MB * 1024 * 1024
MAX_LINES = 2**31 - 1
SESSION_RELEASE = 0.5
FRAMING = re.compile(rb"\Apid \d+\n|\x1e[0-9a-f]{16} exit \d+\n")


class Host(Link):
    """Its commands, files, vitals and logins."""

    def __init__(self, transport: Transport, *, cwd: str | None, ask: Ask, emit: Emit) -> None:
        super().__init__(transport, cwd=cwd, ask=ask, emit=emit)
        self._running: set[asyncio.Task[None]] = set()
        self.turn = asyncio.Lock()
        """For sessions that share it, as a rollout's do their balancer: one change at a time."""
        self._looks = Looks(lambda: self._sudo.password)
        self.images = Images(self._exchange_with_password, self._script, self._looks, self._sudo)
        self.other_names = OtherNames(self._exchange_with_password, self._looks)
        self.marks = Marks(partial(self._call, anywhere=True))
        self.transfers = Transfers(self._file_call)

    async def facts(self) -> str:
        """A few lines on the system, the user and the working folder."""
        return (await self._call("describe_host"))["exit"].data.decode(errors="replace").strip()

    async def start(
        self, command: ShellCommand, on_output: Callable[[bytes], None], sequel: Sequel | None = None
    ) -> Process:
        """Start a command, with stderr merged into its output."""
        start = partial(self._start, command, on_output, sequel)
        if command.sudo:
            return await self._sudo.use(start)
        return await start(None if command.job is None else self._sudo.password)

    async def _start(
        self, command: ShellCommand, on_output: Callable[[bytes], None], sequel: Sequel | None, password: str | None
    ) -> Process:
        text, on_more = self._text_of(command, has_sequel=sequel is not None)
        rider = self._rider(sequel)
        shell = await self._send(text, password, change=command.job is not None, rider=rider)
        return await self.opened(self._follow(shell, Outlet(on_output), password, on_more, rider))

    def _text_of(self, command: ShellCommand, *, has_sequel: bool = False) -> tuple[str, OnMore | None]:
        afterwards, on_more = self.images.after(command.image) if command.image else self._looks.after(command.vitals)
        if has_sequel and not afterwards:  # It starts from there.
            afterwards, on_more = ":", lambda _: None
        return script.run(command, afterwards, self.images.around(command.image) if command.image else ""), on_more

    def _rider(self, sequel: Sequel | None) -> Rider | None:
        if sequel is None:
            return None
        try:
            text, on_more = self._text_of(sequel.command)
            script.encode(text)
        except HostError:
            return None  # A read that cannot be sent must not hold up the change.
        outlet = Outlet(sequel.on_output)

        def take_over(shell: Shell) -> None:
            sequel.process = self._follow(shell, outlet, None, on_more)

        return Rider(text, outlet, take_over)

    def _follow(
        self, shell: Shell, outlet: Outlet, password: str | None, on_more: OnMore | None, rider: Rider | None = None
    ) -> Process:
        process = Process(self._pool, shell, outlet, partial(self._sudo.supply, password), on_more, rider)
        self._running.add(process.task)
        process.task.add_done_callback(self._running.discard)
        return process

    async def opened(self, process: Process) -> Process:
        """Once it runs. Raises why it could not start."""
        try:
            opening = await asyncio.shield(process.opening)
        except asyncio.CancelledError:
            process.stop()  # the caller never gets a handle to stop it with
            raise
        if opening is None:
            await process.task
        elif opening.word != "started":
            raise self._failure(opening)
        return process

    async def recover(self, job: str) -> JobRecord:
        """Wait for the job if it still runs, then read what it left."""
        # The job may have removed the working folder, which recovery does not need.
        reply = await self._call(f"sf_job={script.job_word(job)}; recover_job", anywhere=True)
        record = reply.get("record")
        if record is None:
            return JobRecord(None)
        return JobRecord(int(record.values[0]) if record.values else None, FRAMING.sub(b"", record.data))

    async def vitals(self, *, sudo: bool = False, services: Collection[str] = ()) -> Vitals:
        """Never asks: where sudo does not work as things stand, this is the login's view.

        `services` are looked at even if they are stopped and disabled.
        """
        body, read = self._looks.prepare(sudo, services)
        return read((await self._call(body, anywhere=True)).values())

    async def await_boot(self, old_boot_id: str | None, timeout: float, *, patience: float | None = None) -> bool:
        """Whether a new boot came within `timeout` seconds. Waits for its services to start.

        Gives up after `patience` seconds if the host is still up, with no shutdown under way or scheduled.
        Raises `ConnectionLost` if waiting cannot help, as with a changed host key or a login that stays refused.
        """
        from surefoot.hosts.boots import await_boot  # it loads the SSH code

        return await await_boot(partial(self._call, anywhere=True), self.new_login, old_boot_id, timeout, patience)

    def timer(self, name: str) -> Timer:
        """The lock-out timer. It never asks for sudo's password."""
        return Timer(partial(self._call, password=self._sudo.password, anywhere=True), name)

    async def may_arm_timer(self, changes: Iterable[Collection[str]], *, sudo: bool) -> bool:
        """Each change is given by the programs that it starts with sudo."""
        may_arm, rules = await self.timer("").may_arm(sudo=sudo)
        self._sudo.read_rules(rules)
        return may_arm and not any(each and all(map(self._sudo.runs_without_shell, each)) for each in changes)

    @property
    def ssh(self) -> "SshTransport":
        """Not for `local`."""
        return cast("SshTransport", self._transport)

    @property
    def has_sudo_password(self) -> bool:
        return self._sudo.password is not None

    async def try_new_login(
        self,
        *,
        sudo: bool = False,
        ports: Sequence[int] = (),
        typed: bool = False,
        sudo_typed: bool = False,
        relay: str = "",
    ) -> NewLogin:
        """Runs a command, with `sudo` as root, on a connection of its own. The open one stays as it is.

        Failing its own port, it tries `ports`. Unless the login is a `typed` one, a password is no way in.
        Only with `sudo_typed` is sudo's password asked for, if this process does not have it.
        With a `relay`, it logs in to whatever that command leads to on the open connection.
        """
        from surefoot.hosts.ssh.failures import UNANSWERED, Failure, LoginFailed

        twin = self.ssh.twin(ports, typed=typed, relay=relay)
        other = Host(twin, cwd=None, ask=twin.user.ask, emit=twin.user.emit)
        try:
            if sudo and sudo_typed and not self.has_sudo_password:
                other._sudo.given = self._sudo.given
                await other.prepare_sudo()
                self._sudo.password = other._sudo.password
            body = "(as_root : '')" if sudo else ":"
            reply = await other._call(body, password=self._sudo.password)
            # Clones share a host key, and behind one address another port may lead to another of them.
            if (
                twin.port != self.ssh.port
                and self._location
                and (await other.locate()).machine != self._location.machine
            ):
                return NewLogin(AccessState.NO_LOGIN, self.ssh.port)
            return NewLogin(AccessState.WORKS if reply["exit"].values == ["0"] else AccessState.NO_SUDO, twin.port)
        except LoginFailed as failure:
            state = AccessState.UNTRIED if failure.kind is Failure.CANCELLED else AccessState.NO_LOGIN
            return NewLogin(state, self.ssh.port, failure.phrase, failure.kind in UNANSWERED)
        except (ConnectionLost, HostError) as error:
            if isinstance(error, PasswordDeclined):
                return NewLogin(AccessState.UNTRIED, twin.port, error.phrase)
            by_sudo = sudo and other.is_connected and isinstance(error, HostError)
            return NewLogin(AccessState.NO_SUDO if by_sudo else AccessState.NO_LOGIN, twin.port, error.phrase)
        finally:
            await other.close()

    async def new_login(self) -> None:
        """Drop the shells and the connection, so that the next operation logs in afresh."""
        self._looks.forget_refusals()
        await self.close()

    async def read_file(self, path: str, *, sudo: bool = False) -> FileState:
        """A whole regular file, for changing it."""
        reply = await self._file_call(f'read_file "$1" {MAX_FILE_BYTES}', path, sudo)
        resolved, content = path_as_text(reply["file"].data), reply["end"].data
        if not reply["file"].values:
            return FileState(resolved, None, missing_folders=int(reply["missing"].values[0]))
        if len(content) > MAX_FILE_BYTES:
            raise HostError("host.file_too_large", path=path, megabytes=MAX_FILE_MB)
        mode, owner, links = reply["file"].values
        return FileState(resolved, content, Ownership(int(mode, 8), *map(int, owner.split(":"))), int(links))

    async def read_lines(self, path: str, start: int, count: int, *, max_bytes: int, sudo: bool = False) -> Excerpt:
        """`count` lines from the 1-based `start`, or from `-start` lines before the end.

        Past `max_bytes`, a positive `start` keeps the first bytes and a negative one the last.
        """
        line = min(max(abs(start), 1), MAX_LINES)
        first, cut = (f"{line}", "tail") if start < 0 else (f"+{line}", "head")
        body = f'read_lines "$1" {first} {min(max(count, 1), MAX_LINES)} {cut} {max_bytes + 1}'
        reply = await self._file_call(body, path, sudo)
        content = reply["end"].data if count > 0 else b""
        clipped = len(content) > max_bytes
        # Files in /proc claim to be empty.
        size = int(reply["file"].values[0]) or len(content)
        if clipped:
            content = content[1:] if start < 0 else content[:-1]
        return Excerpt(os.fsdecode(reply["file"].data), content, size, clipped)

    async def replace_file(
        self,
        path: str,
        content: bytes | None,
        *,
        expect: str,
        sudo: bool = False,
        rights: Rights | None = None,
        folders: int = 0,
        sequel: Sequel | None = None,
    ) -> None:
        """Atomically write the resolved `path`, or remove it for `None`, if its digest is still `expect`.

        Owner, mode and extended attributes are kept, unless `rights` sets the first two.
        With a file that is removed go as many `folders` above it, if they are empty.
        """
        if not re.fullmatch(r"\w+", expect, re.ASCII):
            raise HostError("host.file_changed", path=path)
        if content is None:
            body = f'remove_file "$1" {expect} {folders}'
        else:
            body = f'{script.content_function(content)}\nreplace_file "$1" {expect} {len(content)}'
            if rights:
                body += f" {join([rights.mode or '', rights.owner or ''])}"
        await self._file_call(body, path, sudo, change=True, rider=partial(self._rider, sequel))

    async def open_terminal(self, columns: int, rows: int) -> Terminal:
        await self._call(":")
        with suppress(HostError):
            return await self._transport.open_terminal(columns, rows, self._cwd)
        # Idle shells may hold the last sessions that the server allows.
        self._pool.close_idle()
        await asyncio.sleep(SESSION_RELEASE)
        return await self._transport.open_terminal(columns, rows, self._cwd)

    async def close(self) -> None:
        """Reads end with the connection; changes go on."""
        self._pool.close()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._transport.close()
