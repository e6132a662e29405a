"""What goes to a host and comes back: requests, results and errors."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from surefoot.core.access import AccessState
from surefoot.core.actions import ABSENT
from surefoot.core.text import digest
from surefoot.core.undo import Gap
from surefoot.core.values import Phrase, SurefootError
from surefoot.core.vitals import Vitals
from surefoot.policy.shell.footprint import Footprint, Target
from surefoot.policy.shell.touches import Touch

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
    has_linked_keys: bool = False
    """A symlink stands for its `.ssh`, or for a file of keys in it."""


@dataclass(frozen=True)
class NewLogin:
    state: AccessState
    port: int | None = None
    """Where it got in, unless that was the configured port."""
    why: Phrase | None = None
    unanswered: bool = False
    """No sshd took the connection."""


@dataclass(frozen=True)
class VitalsRequest:
    """A look at the host once a command has ended, in the same exchange. The arguments are those of `Host.vitals`."""

    deliver: Callable[[Vitals], None]
    """Called before `wait` returns, unless the command was killed, a daemon holds its output or the host went away."""
    sudo: bool = False
    only_after_failure: bool = False
    services: Collection[str] = ()
    only_running: bool = False
    """Packages, the firewall and `/etc` may be given as at the last look."""


@dataclass(frozen=True)
class Sealed:
    """What an image holds, in brief."""

    folder: str | None
    paths: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()


@dataclass(frozen=True)
class ImageRequest:
    session: str
    call: str
    footprint: Footprint
    sudo: bool
    deliver: Callable[[Sealed], None] = lambda sealed: None
    """Called before the command's `wait` returns, unless it was killed or a daemon holds its output."""

    @property
    def targets(self) -> list[Target]:
        etc = [Target(Touch.ETC, "/etc")] if self.footprint.is_script else []
        return [*self.footprint.targets, *etc, *self.footprint.sources]


@dataclass(frozen=True)
class ShellCommand:
    text: str
    strict: bool = False
    """Stop at the first failing command, as `sh -e` does, and also at a failing `a && b` or `! a`."""
    check: bool = False
    """Run it as a check, so that `core.checks.result_of` can read its exit code."""
    chained: bool = False
    """The text comes from `script.chain`, and is run as it is."""
    sudo: bool = False
    """The text calls sudo. In a change, sudo works without this too, as inside a script."""
    env: Mapping[str, str] = field(default_factory=dict)
    job: str | None = None
    """Set for a change: it outlives the connection and leaves a record under this name."""
    vitals: VitalsRequest | None = None
    image: ImageRequest | None = None

    @property
    def may_sudo(self) -> bool:
        is_plain = self.image is not None and self.image.footprint.only_files and "sudo" not in self.text
        return self.sudo or (self.job is not None and not is_plain)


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
    missing_folders: int = 0
    """How many of the folders above it do not exist either."""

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
