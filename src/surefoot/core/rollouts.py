"""A rollout's progress and events."""

from enum import StrEnum
from typing import Literal

from surefoot.core import events as ev
from surefoot.core.access import AccessState
from surefoot.core.effects import Effect
from surefoot.core.plan import RunVerdict
from surefoot.core.undo import Gap, UndoItem
from surefoot.core.values import Phrase, Value
from surefoot.core.vitals import Part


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
    UNCHECKED = "unchecked"
    PASSED_OVER = "passed_over"  # by a person, or by the model
    FAILED = "failed"
    DRIFTED = "drifted"
    UNDONE = "undone"
    PARTLY_UNDONE = "partly_undone"


class HostStatus(StrEnum):
    PENDING = "pending"
    READY = "ready"
    RUNNING = "running"
    CHANGED = "changed"
    UNCHANGED = "unchanged"
    DRIFTED = "drifted"
    FAILED = "failed"
    UNCHECKED = "unchecked"
    INTERRUPTED = "interrupted"
    LEFT_OUT = "left_out"
    UNDONE = "undone"
    PARTLY_UNDONE = "partly_undone"
    NOT_UNDONE = "not_undone"


class RolloutStatus(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    FINISHED = "finished"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"
    UNDONE = "undone"
    PARTLY_UNDONE = "partly_undone"


class HostProgress(Value):
    name: str
    status: HostStatus = HostStatus.PENDING
    cells: tuple[Cell, ...] = ()
    session: str | None = None
    reason: Phrase | None = None
    message: str = ""
    output: str = ""
    """The end of what the failing command or check printed."""
    obstacles: tuple[Phrase, ...] = ()
    """In a check: why files could not be compared, or are not as wanted."""
    store: str | None = None
    """Under Temporal: the workers' store that holds this host's record."""
    verdict: RunVerdict | None = None
    unwatched: tuple[Part, ...] = ()
    access: Phrase | None = None
    """News of the way in: sshd has moved, settings have gone back, or no timer can be armed."""
    port: int | None = None
    timer: int = 0
    """While it runs: the seconds of a lock-out timer that is armed."""
    way_in: AccessState = AccessState.WORKS
    transfer: ev.Progress | None = None
    """While it runs: how far an upload or a download has come."""
    undoable: int = 0
    restored: int = 0
    """How many of its changes can be undone, and how many an undo has reversed."""
    commands: tuple[str, ...] = ()
    """After an undo: what it could not reverse."""
    preview: tuple[UndoItem, ...] = ()
    """Before an undo: what it would do here."""
    differences: tuple[Effect, ...] = ()
    """After an undo: the services and ports that are not as they were."""
    undo_did_harm: bool = False
    rolled_back: bool = False
    """It was harmed, and has gone back by itself."""
    gaps: tuple[Gap, ...] = ()
    """At preflight: what the before-images would lack."""
    at: float = 0

    @property
    def has_failed(self) -> bool:
        return not self.succeeded and self.status is not HostStatus.LEFT_OUT

    @property
    def stands(self) -> bool:
        """It succeeded, and no undo has touched it. One that was refused has not."""
        return self.succeeded or (
            self.status is HostStatus.NOT_UNDONE and self.verdict not in (None, RunVerdict.FAILED)
        )

    @property
    def succeeded(self) -> bool:
        return self.status in (HostStatus.CHANGED, HostStatus.UNCHANGED)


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


RolloutEvent = (
    RolloutStarted
    | HostChanged
    | ev.Question
    | ev.QuestionWithdrawn
    | ev.Notice
    | ev.UndoPreview
    | ev.Error
    | RolloutResult
)
