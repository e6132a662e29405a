"""A rollout's values and events."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import Literal, Protocol

from surefoot.core import events as ev
from surefoot.core.questions import QuestionKind
from surefoot.core.values import Phrase, Value
from surefoot.fleet.pacing import Pace
from surefoot.runbooks.schema import Runbook

DEFAULT_ZONE = "default"
CONNECTIONS = 64
UNANSWERED = {QuestionKind.PASSWORD: "cancel", QuestionKind.APPROVAL: "deny", QuestionKind.HOST_KEY: "deny"}
"""What a host is told when nobody is there to ask."""


class Cell(StrEnum):
    """One step on one host."""

    PENDING = "pending"
    RUNNING = "running"
    VERIFIED = "verified"
    WORKED = "worked"
    CLAIMED = "claimed"
    HOLDS = "holds"
    EARLIER = "earlier"  # an interrupted or failed session did it
    SKIPPED = "skipped"
    FAILED = "failed"
    DRIFTED = "drifted"


class HostStatus(StrEnum):
    PENDING = "pending"
    READY = "ready"
    RUNNING = "running"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    DRIFTED = "drifted"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    LEFT_OUT = "left_out"
    UNDONE = "undone"
    NOT_UNDONE = "not_undone"


class RolloutStatus(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"
    UNDONE = "undone"


class Member(Value):
    name: str
    target: str
    zone: str = DEFAULT_ZONE
    variables: dict[str, str] = {}
    """Those that differ from the runbook's defaults."""
    secret_names: tuple[str, ...] = ()
    secret_defaults: tuple[str, ...] = ()
    """The secrets whose value is the runbook's default."""


class HostProgress(Value):
    name: str
    status: HostStatus = HostStatus.PENDING
    cells: tuple[Cell, ...] = ()
    session: str | None = None
    reason: Phrase | None = None
    message: str = ""
    output: str = ""
    """The end of what the failing command or check printed."""
    store: str | None = None
    """Under Temporal: the workers' store that holds this host's record."""

    @property
    def succeeded(self) -> bool:
        return self.status in (HostStatus.CHANGED, HostStatus.UNCHANGED)


class Job(Value):
    """What to do on each host. It holds no secret."""

    id: str
    runbook: Runbook
    file: str
    cwd: str | None = None
    ssh_config: str | None = None
    origin: str = "."
    """Where the rollout was started, and so where relative paths on `local` start."""


class Approval(Value):
    by: str
    at: float
    hosts: int


class Description(Value):
    job: Job
    created: float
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
    approvals: tuple[Approval, ...] = ()


Report = Callable[[HostProgress], None]


class Reach(Protocol):
    """A way to hosts: this process's own connections, or Temporal's workers. Results go to a `Report`."""

    async def rejoin(self) -> bool:
        """Follows work that went on without its client, if there is any."""

    async def preflight(self, members: Sequence[Member]) -> None: ...

    async def check(self, members: Sequence[Member]) -> None: ...

    async def apply(self, members: Sequence[Member], pace: Pace) -> None: ...

    async def undo(self, members: Sequence[Member], step: int | None) -> None: ...

    async def close(self) -> None: ...


class RolloutStarted(ev.Event):
    """Like a session's stream, a rollout's opens with its id."""

    type: Literal["session"] = "session"
    kind: Literal["rollout", "check"]
    id: str
    goal: str
    steps: tuple[str, ...]
    hosts: tuple[HostProgress, ...]


class HostChanged(ev.Event):
    type: Literal["host"] = "host"
    host: HostProgress


class RolloutResult(ev.Result):
    id: str
    counts: dict[HostStatus, int]


RolloutEvent = RolloutStarted | HostChanged | ev.Question | ev.QuestionWithdrawn | ev.Notice | ev.Error | RolloutResult
