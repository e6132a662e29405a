"""What a rollout is to do, and on which hosts."""

from collections.abc import Callable, Sequence
from typing import Protocol

from surefoot.core.hosts import SessionHost
from surefoot.core.questions import QuestionKind
from surefoot.core.rollouts import HostProgress
from surefoot.core.values import Phrase, Value
from surefoot.fleet.pacing import Pace
from surefoot.runbooks.schema import Runbook

DEFAULT_ZONE = "default"
CONNECTIONS = 64
UNANSWERED = {QuestionKind.PASSWORD: "cancel", QuestionKind.APPROVAL: "deny", QuestionKind.HOST_KEY: "deny"}
"""What a host is told when nobody is there to ask."""


class Member(Value):
    name: str
    target: str
    left_out: Phrase | None = None
    """Why the host list's way to it is not followed."""
    zone: str = DEFAULT_ZONE
    variables: dict[str, str] = {}
    """Those that differ from the runbook's defaults."""
    secret_names: tuple[str, ...] = ()
    secret_defaults: tuple[str, ...] = ()
    """The secrets whose value is the runbook's default."""
    elsewhere: tuple[SessionHost, ...] = ()
    """The other hosts that the runbook's steps name for it."""


class Assignment(Value):
    """What to do on each host. It holds no secret."""

    id: str
    runbook: Runbook
    file: str
    cwd: str | None = None
    ssh_config: str | None = None
    origin: str = "."
    """Where the rollout was started, and so where relative paths on `local` start."""
    folder: str = "."
    """Where the relative paths of transfers start: beside the runbook, or in a worker's home."""
    attempt: int = 0
    """Grows with each resume. Within one, a host that has failed is not tried again."""
    peers: tuple[str, ...] = ()
    hosts_file: str | None = None
    """For a worker, which sees only some of the hosts: those among which a secret is shared."""


class Approval(Value):
    by: str
    at: float
    hosts: int


class Description(Value):
    job: Assignment
    created: float
    written: Runbook | None = None
    """The runbook as it was read, if its groups have since been spelt out."""
    hosts_file: str | None = None
    limit: tuple[str, ...] = ()
    canary: int = 1
    batch: str = "25%"
    max_fail: int = 0
    connections: int = CONNECTIONS
    temporal: str | None = None
    workflow: str | None = None
    """The Temporal workflow whose results have not all been read."""
    check: bool = False
    secret_by_host: str | None = None
    """In a check from a list that was not kept: a secret for which one answer would not do."""
    approvals: tuple[Approval, ...] = ()
    undos: tuple[Approval, ...] = ()


Report = Callable[[HostProgress], None]


class Dispatcher(Protocol):
    """A way to hosts: this process's own connections, or Temporal's workers. Results go to a `Report`."""

    async def rejoin(self) -> bool:
        """Follows work that went on without its client, if there is any."""

    async def preflight(self, members: Sequence[Member]) -> None: ...

    async def check(self, members: Sequence[Member]) -> None: ...

    async def apply(self, members: Sequence[Member], pace: Pace) -> None: ...

    async def look_back(self, members: Sequence[Member], step: int | None) -> None:
        """Reports what `undo` would do."""

    async def undo(self, members: Sequence[Member], step: int | None, pace: Pace) -> None: ...

    async def clear(self, members: Sequence[Member]) -> None:
        """Removes before-images and output from the hosts."""

    async def close(self) -> None: ...
