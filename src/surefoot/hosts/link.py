"""How a request reaches a host: in which folder, under which claims, with or without sudo, and how it fails."""

import os
import secrets
from collections.abc import Callable, Collection
from contextlib import AbstractAsyncContextManager
from typing import Any

from surefoot.core.events import Emit
from surefoot.core.questions import Ask
from surefoot.core.text import digest
from surefoot.hosts import script
from surefoot.hosts.base import (
    Claimed,
    HostError,
    Location,
    StillRunning,
)
from surefoot.hosts.claims import Claims
from surefoot.hosts.process import Rider, pass_on
from surefoot.hosts.shell import Message, Shell, ShellPool, Transport
from surefoot.hosts.sudo import SharedSudo, Sudo, refusal
from surefoot.hosts.transfers import Stream

MAX_FILE_MB = 8


def _by_word(messages: list[Message]) -> dict[str, Message]:
    """The first message with each word."""
    return {message.word: message for message in reversed(messages)}


class Link:
    """Every operation connects, or reconnects, when it needs to. None is ever sent twice."""

    def __init__(self, transport: Transport, *, cwd: str | None, ask: Ask, emit: Emit) -> None:
        self._transport = transport
        self._cwd = cwd
        self._pool = ShellPool(transport)
        self._location: Location | None = None
        self._sudo = Sudo(transport.name, self._check_sudo, ask, emit)
        self._claims = Claims(self._pool, lambda body, change: self._call(body, change=change, anywhere=not change))

    def share_sudo(self, shared: SharedSudo) -> None:
        """With the other hosts of a session or a rollout."""
        self._sudo.shared = shared

    @property
    def is_connected(self) -> bool:
        return self._pool.connected

    @property
    def secrets(self) -> tuple[str, ...]:
        """Passwords given so far, which must never appear in output."""
        return tuple(dict.fromkeys(filter(None, self._transport.secrets + self._sudo.given)))

    async def connect(self) -> None:
        if self._known_location() or self._cwd is None:
            # With nothing to check, this is free on a live connection and waits for no greeting on a new one.
            await self._pool.post(b"")
        else:
            await self.locate()

    async def locate(self) -> Location:
        """Free after any exchange with the host."""
        location = self._known_location()
        while location is None:
            await self._call(":")
            location = self._location
        return location

    def _known_location(self) -> Location | None:
        """The next connection may lead to another machine."""
        self._location = self._location if self._pool.connected else None
        return self._location

    def _located(self, message: Message) -> None:
        traits, _, folder = message.data.partition(b"\0")
        login, *linked = message.values
        self._location = Location(digest(traits)[:32], os.fsdecode(folder[:-1]), login, bool(linked))

    def claim(self, key: str) -> AbstractAsyncContextManager[None]:
        """Hold `key` on this machine against every other login, store and computer, or raise `Claimed`.

        A change that starts meanwhile holds it until it ends, even if Surefoot dies. If the claim was lost
        with the connection and someone else has it now, changes and writes raise `Claimed`.
        """
        return self._claims.hold(key)

    async def prepare_sudo(self, programs: Collection[str] = ()) -> None:
        """Make sure that sudo works. Free once it has succeeded.

        It asks for the password if every rule needs it, or one of the `programs` that a change starts with sudo.
        Otherwise the question comes when sudo first wants the password, and this waits for its outcome.
        """
        await self._sudo.prepare(programs)

    async def _check_sudo(self, password: str | None) -> None:
        reply = await self._call('sf_rules=; check_sudo; put "$sf_rules"', password=password)
        self._sudo.read_rules(reply["exit"].data)

    async def _send(
        self, body: str, password: str | None, *, change: bool, anywhere: bool = False, rider: Rider | None = None
    ) -> Shell:
        mark = secrets.token_hex(8)
        request = script.request(
            body,
            mark=mark,
            cwd="/" if anywhere else self._cwd,
            password=password,
            claims=self._claims.held,
            change=change,
            locate=not (self._known_location() or anywhere),
            sequel=rider.body if rider else "",
        )
        shell = await self._pool.send(mark, script.encode(request))
        shell.on_location, shell.on_sequel_output = self._located, rider.outlet if rider else None
        return shell

    def _failure(self, message: Message, path: str = "") -> HostError:
        """For a script's `fail NAME DETAIL`."""
        name, detail, host = message.values[0], " ".join(message.values[1:]), self._transport.name
        values: dict[str, str | int] = {"path": path}
        if name == "claimed":
            return Claimed("host.claimed", host=host, pid=detail)
        if name == "still_running":
            return StillRunning("host.still_running", host=host, pid=detail)
        if name == "sudo_refused":
            return refusal(host, detail)
        if name == "cwd_missing":
            values = {"path": self._cwd or ".", "host": host}
        elif name in ("no_room_for_claim", "no_room_for_sudo", "sudo_missing"):
            values = {"host": host}
        elif name == "file_too_large":
            values["megabytes"] = MAX_FILE_MB
        elif name in ("not_a_folder", "read_failed", "write_failed", "no_such_owner"):
            values["detail"] = detail
        return HostError(f"host.{name}", **values)

    async def _exchange(
        self,
        body: str,
        *,
        path: str = "",
        password: str | None = None,
        change: bool = False,
        anywhere: bool = False,
        stream: Stream | None = None,
        rider: Rider | None = None,
    ) -> list[Message]:
        """Run an operation to its end. With a `stream`, the body is that stream's `call`."""
        text = body if stream else script.call(body)
        shell = await self._send(text, password, change=change, anywhere=anywhere, rider=rider)
        shell.on_output, feed = (stream.take, stream.feed) if stream else (None, None)
        if stream:
            shell.expect_bulk()
        messages: list[Message] = []
        ended = False
        try:
            while not ended:
                messages.append(await shell.next())
                ended = messages[-1].word in ("exit", "refused")
                if feed and messages[-1].word == "send":
                    feed(shell)
        finally:
            pass_on(self._pool, shell, rider, messages, reuse=ended and (not feed or messages[-1].values == ["0"]))
        if failure := next((message for message in messages if message.word in ("failed", "refused")), None):
            raise self._failure(failure, path)
        return messages

    async def _exchange_with_password(self, body: str, anywhere: bool) -> list[Message]:
        return await self._exchange(body, password=self._sudo.password, anywhere=anywhere)

    async def _call(self, body: str, **how: Any) -> dict[str, Message]:
        return _by_word(await self._exchange(body, **how))

    async def _script(
        self,
        body: str,
        path: str,
        sudo: bool,
        change: bool,
        anywhere: bool = True,
        stream: Stream | None = None,
        rider: Callable[[], Rider | None] = lambda: None,
    ) -> list[Message]:
        """Run a script about `path`, as root or as the login. The `rider` is made for each attempt's password."""
        call = (stream.call if stream else script.file_call)(body, path, sudo=sudo)

        async def attempt(password: str | None) -> list[Message]:
            messages = await self._exchange(
                call, path=path, password=password, change=change, anywhere=anywhere, stream=stream, rider=rider()
            )
            reply = _by_word(messages)
            if "end" in reply:
                return messages
            if "begin" in reply:
                raise HostError("host.file_operation_failed", path=path, status=reply["exit"].values[0])
            raise refusal(self._transport.name, reply["exit"].data[-500:].decode(errors="replace").strip())

        return await (self._sudo.use(attempt) if sudo else attempt(None))

    async def _file_call(
        self,
        body: str,
        path: str,
        sudo: bool,
        *,
        change: bool = False,
        stream: Stream | None = None,
        rider: Callable[[], Rider | None] = lambda: None,
    ) -> dict[str, Message]:
        return _by_word(await self._script(body, path, sudo, change, False, stream, rider))
