"""One long-lived `sh` on a host, and the pool that lends them out."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Protocol

from surefoot.hosts import script
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.hosts.streams import Descriptors, Terminal

MAX_SHELLS = 8
"""Leaves room for terminals within sshd's default of ten sessions."""
MAX_IDLE = 4
START_TIMEOUT = 30
SESSION_RETRY = 0.05
SESSION_PATIENCE = 10
BULK_TAIL = 8192
"""Only a few short lines follow a download, so no message stands further than this from the end of what has come."""


class NoFreeSession(Exception):
    """The server refused another session. Nothing was sent."""


class Pipe(Protocol):
    def write(self, data: bytes) -> None: ...

    def widen(self) -> None: ...

    async def drain(self) -> None: ...

    def close(self) -> None:
        """Close both directions, without signalling the process."""


class Transport(Protocol):
    """A way to start `sh` on a host, in a process session of its own."""

    name: str
    secrets: list[str]

    async def spawn(self, shell: "Shell") -> None:
        """Connect if need be. Calls the shell's `attach`, `received` and `ended`."""

    async def open_terminal(self, columns: int, rows: int, cwd: str | None) -> Terminal: ...

    async def close(self) -> None: ...


class Message(NamedTuple):
    word: str
    values: list[str]
    data: bytes
    """What came between the previous message and this one."""


class Shell:
    """Splits a shell's output into data and the messages that its scripts `say`."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.closed = False
        self.lost = False
        self.on_location: Callable[[Message], None] = lambda _: None
        self.on_output: Callable[[bytes], None] | None = None
        """Takes the data between `started` and `exit`, which is then not kept."""
        self.on_sequel_output: Callable[[bytes], None] | None = None
        """Takes its place once the host says that a sequel `follows`."""
        self._mark = b"\x1enone"
        self._unsent = script.prelude()
        self._pipe: Pipe | None = None
        self._ready = False
        self._refused = False
        self._sink: Callable[[bytes], None] | None = None
        self._held = b""
        self._is_bulk = False
        self._data = bytearray()
        self._messages: asyncio.Queue[Message | None] = asyncio.Queue()

    def attach(self, pipe: Pipe) -> None:
        self._pipe = pipe
        if self.closed:
            pipe.close()
        else:
            pipe.write(self._unsent)
        self._unsent = b""

    def serve(self, pipe: Descriptors) -> None:
        """For a process on this machine, whose end is never a lost connection."""
        pipe.forward(self.received, lambda: self.ended(lost=False))
        self.attach(pipe)

    def request(self, mark: str, text: bytes) -> None:
        self._mark, self._is_bulk = f"\x1e{mark} ".encode(), False
        while not (self.closed or self._messages.empty()):
            self._messages.get_nowait()  # from the background of the last command
        self.send(text)

    def send(self, data: bytes) -> None:
        if self._pipe is None:
            self._unsent += data
        elif not self.closed:
            self._pipe.write(data)

    def expect_bulk(self) -> None:
        """For this request, which moves a file."""
        self._is_bulk = True
        if self._pipe:
            self._pipe.widen()

    async def send_in_bulk(self, data: bytes) -> None:
        """Returns once the other end has taken it. For a shell that has answered."""
        assert self._pipe
        self.send(data)
        await self._pipe.drain()

    def received(self, chunk: bytes) -> None:
        rest = self._held + chunk
        while (at := self._find_mark(rest)) >= 0 and (end := rest.find(b"\n", at)) >= 0:
            self._deliver(rest[:at])
            self._announce(rest[at + len(self._mark) : end].decode(errors="replace").split())
            rest = rest[end + 1 :]
        if at < 0:
            at = rest.rfind(self._mark[:1], -len(self._mark))
            if at < 0 or not self._mark.startswith(rest[at:]):
                at = len(rest)
        self._deliver(rest[:at])
        self._held = rest[at:]

    def _find_mark(self, data: bytes) -> int:
        return data.find(self._mark, -BULK_TAIL if self._is_bulk and self._sink else 0)

    def complained(self, chunk: bytes) -> None:
        """Error output, which matters only as the reason that a shell did not start."""
        if not self._ready:
            self._data += chunk

    def _deliver(self, data: bytes) -> None:
        if data:
            (self._sink or self._data.extend)(data)

    def _announce(self, words: list[str]) -> None:
        message = Message(words[0], words[1:], bytes(self._data))
        self._data.clear()
        if message.word == "ready":
            self._ready = True
            return
        if message.word == "location":
            self.on_location(message)
            return
        if message.word == "started":
            self._sink = self.on_output
        elif message.word == "exit" and self._sink:
            self._sink = lambda _: None  # a daemon's output is nobody's
        elif message.word == "idle":
            self._sink = None
        elif message.word == "follows":
            self.on_output = self.on_sequel_output
        self._messages.put_nowait(message)

    def ended(self, *, lost: bool = True) -> None:
        """`lost` is false if the connection is still there."""
        self._refused |= not (lost or self._ready or self.closed)
        self.lost |= not self.closed
        self.close()

    async def next(self) -> Message:
        try:
            async with asyncio.timeout(None if self._ready else START_TIMEOUT):
                message = await self._messages.get()
        except TimeoutError:
            if self._ready:
                return await self.next()
            self.ended(lost=False)
            message = None
        if message is not None:
            return message
        self._messages.put_nowait(None)
        if self._refused:
            detail = self._data[-500:].decode(errors="replace").strip()
            raise HostError("host.no_shell", host=self.host, detail=detail)
        raise ConnectionLost("host.connection_lost", host=self.host)

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            self._messages.put_nowait(None)
            if self._pipe:
                self._pipe.close()


class ShellPool:
    """Reusing shells makes an operation one round trip, with no login and no start-up files."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._idle: list[Shell] = []
        self._busy: set[Shell] = set()
        self._slots = asyncio.Semaphore(MAX_SHELLS)
        self._latest: Shell | None = None
        self.on_discard: Callable[[], None] = lambda: None
        """Called when a shell is closed on a live connection, because it is unfit for more work."""

    @property
    def connected(self) -> bool:
        """Whether the next request needs no new login, as far as is known."""
        return self._latest is not None and not self._latest.lost

    async def send(self, mark: str, request: bytes) -> Shell:
        """Send `request` to a free shell, which the caller must `release`."""
        await self._slots.acquire()
        try:
            refusals = 0
            while not (shell := await self._try(mark, request)):
                # The server's limit is lower than ours, or it has yet to free a closed session.
                refusals = 0 if self._busy else refusals + 1
                if refusals * SESSION_RETRY > SESSION_PATIENCE:
                    raise HostError("host.no_free_session", host=self._transport.name)
                await asyncio.sleep(SESSION_RETRY)
        except BaseException:
            self._slots.release()
            raise
        self._busy.add(shell)
        self._latest = shell
        return shell

    async def post(self, request: bytes) -> None:
        """Send a request that has no reply."""
        self.release(await self.send("", request), reuse=True)

    async def _try(self, mark: str, request: bytes) -> Shell | None:
        while self._idle:
            if not (shell := self._idle.pop()).closed:
                shell.request(mark, request)
                return shell
        shell = Shell(self._transport.name)
        shell.request(mark, request)
        with suppress(NoFreeSession):
            try:
                await self._transport.spawn(shell)
            except BaseException:
                shell.close()
                raise
            return shell
        return None

    def release(self, shell: Shell, *, reuse: bool) -> None:
        if shell not in self._busy:
            return
        self._busy.remove(shell)
        self._slots.release()
        if reuse and len(self._idle) < MAX_IDLE:
            self._idle.append(shell)
        elif not shell.closed:
            shell.close()
            self.on_discard()

    def close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def close(self) -> None:
        self._latest = None
        self.close_idle()
        for shell in list(self._busy):
            self.release(shell, reuse=False)
