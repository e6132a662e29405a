"""The `Host` protocol, for any transport that can start a POSIX shell."""

import asyncio
import os
import re
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from surefoot.core.events import Emit, Notice
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.values import phrase
from surefoot.hosts import script
from surefoot.hosts.base import (
    Excerpt,
    FileState,
    HostError,
    JobRecord,
    Ownership,
    Process,
    ShellCommand,
    Terminal,
)
from surefoot.hosts.process import ShellProcess
from surefoot.hosts.shared import Shared
from surefoot.hosts.shell import Message, Shell, ShellPool, Transport

T = TypeVar("T")

MAX_FILE_MB = 8
MAX_FILE_BYTES = MAX_FILE_MB * 1024 * 1024
MAX_LINES = 2**31 - 1
PASSWORD_TRIES = 3
SESSION_RELEASE = 0.5
FRAMING = re.compile(rb"\Apid \d+\n|\x1e[0-9a-f]{16} exit \d+\n")

FAILURES = {
    code.removeprefix("host."): code
    for code in (
        "host.attributes_not_kept",
        "host.cwd_missing",
        "host.disk_full",
        "host.file_changed",
        "host.file_missing",
        "host.file_too_large",
        "host.hard_linked",
        "host.is_a_folder",
        "host.no_room_for_sudo",
        "host.no_sha256",
        "host.not_a_folder",
        "host.not_a_regular_file",
        "host.owner_not_kept",
        "host.permission_denied",
        "host.read_failed",
        "host.read_only_filesystem",
        "host.sudo_missing",
        "host.sudo_needs_password",
        "host.sudo_refused",
        "host.sudo_rejected",
        "host.symlink_loop",
        "host.write_failed",
    )
}
"""What the scripts can `fail` with."""
WANTS_PASSWORD = ("host.sudo_needs_password", "host.sudo_rejected")


class PosixHost:
    def __init__(self, transport: Transport, *, cwd: str | None, ask: Ask, emit: Emit) -> None:
        self._transport = transport
        self._cwd = cwd
        self._ask = ask
        self._emit = emit
        self._pool = ShellPool(transport)
        self._running: set[asyncio.Task[None]] = set()
        self._cwd_checked = False
        self._sudo = Shared(self._unlock_sudo)
        self._sudo_works = False
        self._password: str | None = None
        self._given: list[str] = []
        self._rejected: set[str] = set()
        self._password_turn = asyncio.Lock()

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, self._transport.secrets + self._given)))

    async def connect(self) -> None:
        if self._cwd is None or self._cwd_checked:
            # With nothing to check, this is free on a live connection and waits for no greeting on a new one.
            self._pool.release(await self._pool.send("", b""), reuse=True)
        else:
            await self._call(":")

    async def prepare_sudo(self) -> None:
        if not self._sudo_works:
            await self._sudo()

    async def _unlock_sudo(self) -> None:
        self._password = None
        if not await self._sudo_accepts(None):
            self._password = await self._ask_password()
        self._sudo_works = True

    async def _ask_password(self) -> str:
        host = self._transport.name
        for attempt in range(PASSWORD_TRIES):
            code = "host.sudo_password_again" if attempt else "host.sudo_password"
            answer = await self._ask(question(QuestionKind.PASSWORD, phrase(code, host=host), sudo=True))
            if answer.choice != "submit":
                raise HostError("host.sudo_cancelled", host=host)
            password = answer.value or ""
            self._given.append(password)
            usable = re.fullmatch(r"[^\0\r\n]+", password) and len(password.encode()) < script.PASSWORD_BLOCK
            if usable and password not in self._rejected and await self._sudo_accepts(password):
                return password
            self._rejected.add(password)
        raise HostError("host.sudo_rejected", host=host)

    async def _sudo_accepts(self, password: str | None) -> bool:
        try:
            await self._call("check_sudo", password=password)
        except HostError as error:
            if error.phrase.code in WANTS_PASSWORD:
                return False
            raise
        return True

    async def _with_sudo(self, sudo: bool, operation: Callable[[str | None], Awaitable[T]]) -> T:
        """Give `operation` the password. The host checks it first, and does nothing if it has changed."""
        if not sudo:
            return await operation(None)
        while True:
            await self.prepare_sudo()
            if self._sudo_works and self._password is None:
                return await operation(None)
            # One at a time, so that a password that has stopped working counts as one failed login.
            async with self._password_turn:
                if not (password := self._password):
                    continue
                try:
                    return await operation(password)
                except HostError as error:
                    if error.phrase.code not in WANTS_PASSWORD:
                        raise
                self._rejected.add(password)
                self._password, self._sudo_works = None, False
                self._emit(Notice(phrase=phrase("host.sudo_password_changed", host=self._transport.name)))

    async def _send(self, body: str, password: str | None, *, anywhere: bool = False) -> Shell:
        cwd = "/" if anywhere else self._cwd
        mark = secrets.token_hex(8)
        request = script.request(body, mark=mark, cwd=cwd, password=password)
        return await self._pool.send(mark, script.encode(request))

    def _failure(self, message: Message, path: str = "") -> HostError:
        name = message.values[0]
        values: dict[str, str | int] = {"path": path}
        if name == "cwd_missing":
            values = {"path": self._cwd or ".", "host": self._transport.name}
        elif "sudo" in name:
            values = {"host": self._transport.name}
        elif name == "file_too_large":
            values["megabytes"] = MAX_FILE_MB
        if name in ("not_a_folder", "read_failed", "sudo_refused", "write_failed"):
            values["detail"] = " ".join(message.values[1:])
        return HostError(FAILURES[name], **values)

    async def _call(
        self, body: str, *, path: str = "", password: str | None = None, anywhere: bool = False
    ) -> dict[str, Message]:
        """Run a short operation, and return its messages by their first word."""
        shell = await self._send(script.call(body), password, anywhere=anywhere)
        reply: dict[str, Message] = {}
        try:
            while "exit" not in reply:
                message = await shell.next()
                reply.setdefault(message.word, message)
                if message[:2] == ("failed", ["cwd_missing"]):
                    break
        finally:
            self._pool.release(shell, reuse="exit" in reply)
        if "failed" in reply:
            raise self._failure(reply["failed"], path)
        self._cwd_checked |= not anywhere
        return reply

    async def _file_call(self, body: str, path: str, sudo: bool) -> dict[str, Message]:
        call = script.file_call(body, path, sudo=sudo)
        reply = await self._with_sudo(sudo, lambda password: self._call(call, path=path, password=password))
        if "end" in reply:
            return reply
        if "begin" in reply:
            raise HostError("host.file_operation_failed", path=path, status=reply["exit"].values[0])
        self._sudo_works = False
        detail = reply["exit"].data[-500:].decode(errors="replace").strip()
        raise HostError("host.sudo_refused", host=self._transport.name, detail=detail)

    async def facts(self) -> str:
        return (await self._call("describe_host"))["exit"].data.decode(errors="replace").strip()

    async def start(self, command: ShellCommand, on_output: Callable[[bytes], None]) -> Process:
        return await self._with_sudo(command.sudo, lambda password: self._start(command, on_output, password))

    async def _start(self, command: ShellCommand, on_output: Callable[[bytes], None], password: str | None) -> Process:
        shell = await self._send(script.run(command, askpass=bool(password)), password)
        process = ShellProcess(self._pool, shell, on_output)
        self._running.add(process.task)
        process.task.add_done_callback(self._running.discard)
        try:
            opening = await asyncio.shield(process.opening)
        except asyncio.CancelledError:
            process.stop()  # the caller never gets a handle to stop it with
            raise
        if opening is None:
            await process.task
        elif opening.word == "failed":
            raise self._failure(opening)
        return process

    async def recover(self, job: str) -> JobRecord:
        # The job may have removed the working folder, which recovery does not need.
        reply = await self._call(f"sf_job={script.job_word(job)}; recover_job", anywhere=True)
        record = reply.get("record")
        if record is None:
            return JobRecord(None)
        return JobRecord(int(record.values[0]) if record.values else None, FRAMING.sub(b"", record.data))

    async def read_file(self, path: str, *, sudo: bool = False) -> FileState:
        reply = await self._file_call(f'read_file "$1" {MAX_FILE_BYTES}', path, sudo)
        resolved, content = os.fsdecode(reply["file"].data), reply["end"].data
        if not reply["file"].values:
            return FileState(resolved, None)
        if len(content) > MAX_FILE_BYTES:
            raise HostError("host.file_too_large", path=path, megabytes=MAX_FILE_MB)
        mode, owner, links = reply["file"].values
        return FileState(resolved, content, Ownership(int(mode, 8), *map(int, owner.split(":"))), int(links))

    async def read_lines(self, path: str, start: int, count: int, *, max_bytes: int, sudo: bool = False) -> Excerpt:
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
        ownership: Ownership | None = None,
    ) -> None:
        if not re.fullmatch(r"\w+", expect, re.ASCII):
            raise HostError("host.file_changed", path=path)
        if content is None:
            body = f'remove_file "$1" {expect}'
        else:
            body = f'{script.content_function(content)}\nreplace_file "$1" {expect} {len(content)}'
            if ownership:
                body += f" {ownership.mode & 0o7777:o} {ownership.uid}:{ownership.gid}"
        await self._file_call(body, path, sudo)

    async def open_terminal(self, columns: int, rows: int) -> Terminal:
        await self._call(":")
        with suppress(HostError):
            return await self._transport.open_terminal(columns, rows, self._cwd)
        # Idle shells may hold the last sessions that the server allows.
        self._pool.close_idle()
        await asyncio.sleep(SESSION_RELEASE)
        return await self._transport.open_terminal(columns, rows, self._cwd)

    async def close(self) -> None:
        self._pool.close()
        await asyncio.gather(*self._running, return_exceptions=True)
        await self._transport.close()
