"""What the tools need from a machine."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Protocol

from surefoot.core.actions import ABSENT
from surefoot.core.text import digest
from surefoot.core.values import SurefootError
from surefoot.core.vitals import Vitals

PASSWORD_VARIABLE = "SUREFOOT_SUDO_PASSWORD"
"""No process that Surefoot starts inherits it."""


class HostError(SurefootError):
    """An operation failed and changed nothing, such as reading a missing file."""


class Claimed(HostError):
    """Another Surefoot holds the claim, or a change that was started under it still runs."""


class StillRunning(HostError):
    """The same change still runs on the machine, from a Surefoot that has gone."""


class ConnectionLost(SurefootError):
    """The host cannot be reached, or went away. What was running may or may not have finished."""


@dataclass(frozen=True)
class Location:
    machine: str
    """The same under any name, address or login and across reboots, and different for a clone."""
    folder: str
    """The working folder, with every symlink resolved."""
    login: str
    """The user id."""


@dataclass(frozen=True)
class VitalsRequest:
    """A look at the host once a command has ended, in the same exchange. The arguments are those of `Host.vitals`."""

    deliver: Callable[[Vitals], None]
    """Called before `wait` returns, unless the command was killed, a daemon holds its output or the host went away."""
    sudo: bool = False
    only_after_failure: bool = False
    services: Collection[str] = ()


@dataclass(frozen=True)
class ShellCommand:
    text: str
    strict: bool = False
    """Stop at the first failing command, as `sh -e` does, and also at a failing `a && b` or `! a`."""
    check: bool = False
    """Run it as a check, so that `core.checks.result_of` can read its exit code."""
    sudo: bool = False
    """The text calls sudo. In a change, sudo works without this too, as inside a script."""
    env: Mapping[str, str] = field(default_factory=dict)
    job: str | None = None
    """Set for a change: it outlives the connection and leaves a record under this name."""
    vitals: VitalsRequest | None = None


@dataclass(frozen=True)
class JobRecord:
    exit_code: int | None
    """`None` when the job left no outcome."""
    tail: bytes = b""


@dataclass(frozen=True)
class Ownership:
    mode: int
    uid: int
    gid: int


@dataclass(frozen=True)
class FileState:
    path: str
    """Absolute, with every symlink resolved."""
    content: bytes | None
    """`None` when the file does not exist."""
    ownership: Ownership | None = None
    links: int = 1

    @property
    def digest(self) -> str:
        return ABSENT if self.content is None else digest(self.content)


@dataclass(frozen=True)
class Excerpt:
    path: str
    """Absolute, with every symlink resolved."""
    content: bytes
    size: int
    """Of the whole file, in bytes."""
    clipped: bool
    """The lines asked for held more than `max_bytes`."""


class Process(Protocol):
    async def wait(self) -> int:
        """The exit code, once all output is delivered. Cancelling the wait leaves the command running."""

    async def kill(self) -> tuple[int, ...]:
        """End the command and its children, TERM first. Returns the ids of any that survive."""


class Terminal(Protocol):
    async def read(self) -> bytes:
        """Empty once the shell has ended."""

    def write(self, data: bytes) -> None: ...

    def resize(self, columns: int, rows: int) -> None: ...

    async def close(self) -> None: ...


class Host(Protocol):
    """Every operation connects, or reconnects, when it needs to. None is ever sent twice."""

    @property
    def secrets(self) -> tuple[str, ...]:
        """Passwords given so far, which must never appear in output."""

    async def connect(self) -> None: ...

    async def locate(self) -> Location:
        """Free after any exchange with the host."""

    def claim(self, key: str) -> AbstractAsyncContextManager[None]:
        """Hold `key` on this machine against every other login, store and computer, or raise `Claimed`.

        A change that starts meanwhile holds it until it ends, even if Surefoot dies. If the claim was lost
        with the connection and someone else has it now, changes and writes raise `Claimed`.
        """

    async def prepare_sudo(self) -> None:
        """Make sure that sudo works, asking for the password if every rule needs it. Free once it has succeeded.

        Otherwise the question comes when sudo first wants the password, and this waits for its outcome.
        """

    async def facts(self) -> str:
        """A few lines on the system, the user and the working folder."""

    async def start(self, command: ShellCommand, on_output: Callable[[bytes], None]) -> Process:
        """Start a command, with stderr merged into its output."""

    async def recover(self, job: str) -> JobRecord:
        """Wait for the job if it still runs, then read what it left."""

    async def vitals(self, *, sudo: bool = False, services: Collection[str] = ()) -> Vitals:
        """Never asks: where sudo does not work as things stand, this is the login's view.

        `services` are looked at even if they are stopped and disabled.
        """

    async def await_boot(self, old_boot_id: str | None, timeout: float, *, patience: float | None = None) -> bool:
        """Whether a new boot came within `timeout` seconds. Waits for its services to start.

        Gives up after `patience` seconds if the host is still up, with no shutdown under way or scheduled.
        Raises `ConnectionLost` if waiting cannot help, as with a changed host key or a login that stays refused.
        """

    async def new_login(self) -> None:
        """Drop the shells and the connection, so that the next operation logs in afresh."""

    async def read_file(self, path: str, *, sudo: bool = False) -> FileState:
        """A whole regular file, for changing it."""

    async def read_lines(self, path: str, start: int, count: int, *, max_bytes: int, sudo: bool = False) -> Excerpt:
        """`count` lines from the 1-based `start`, or from `-start` lines before the end.

        Past `max_bytes`, a positive `start` keeps the first bytes and a negative one the last.
        """

    async def replace_file(
        self,
        path: str,
        content: bytes | None,
        *,
        expect: str,
        sudo: bool = False,
        ownership: Ownership | None = None,
    ) -> None:
        """Atomically write the resolved `path`, or remove it for `None`, if its digest is still `expect`.

        Owner, mode and extended attributes are kept, unless `ownership` sets the first two.
        """

    async def open_terminal(self, columns: int, rows: int) -> Terminal: ...

    async def close(self) -> None:
        """Reads end with the connection; changes go on."""
