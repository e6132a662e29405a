"""The ledger: every change that a session started, and what became of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from surefoot.core.actions import Action
from surefoot.core.events import CallStarted, FileChanging


class ChangeState(StrEnum):
    UNKNOWN = "unknown"  # it is running, was killed, or left no outcome
    MADE = "made"
    FAILED = "failed"  # a command, which may have done part of its work
    UNTOUCHED = "untouched"
    WITHDRAWN = "withdrawn"  # reversed by the engine, since its step failed
    UNDONE = "undone"


@dataclass(eq=False)
class Change:
    started: CallStarted
    host: str
    plan_id: str | None
    step_id: str | None
    state: ChangeState
    reverse: FileChanging | None = None
    """What undo goes by. Without it the change cannot be undone."""
    left: bool = False
    """The latest undo had to leave it."""
    settled_at: float = 0

    @property
    def action(self) -> Action | None:
        return self.started.action

    @property
    def stands(self) -> bool:
        """Whether the host may still show it."""
        return self.state in (ChangeState.UNKNOWN, ChangeState.MADE, ChangeState.FAILED)

    @property
    def is_made(self) -> bool:
        return self.state is ChangeState.MADE

    @property
    def is_check(self) -> bool:
        return self.started.call.origin == "check"

    @property
    def subject(self) -> str:
        call = self.started.call
        if self.reverse:
            return self.reverse.path
        return self.action.subject if self.action else f"{call.name} {call.arguments}"


@dataclass(frozen=True)
class Undoable:
    """What one undo covers."""

    files: Sequence[Change]
    commands: Sequence[str]
    """What ran in the same scope or after it, and cannot be undone."""
    left: Sequence[Change] = ()
    """What an undo of later work had to leave. It is tried again first, and holds nothing up."""

    @property
    def writes(self) -> dict[str, list[FileChanging]]:
        """By path."""
        grouped = by_path([*self.files, *self.left])
        return {path: [change.reverse for change in group if change.reverse] for path, group in grouped.items()}


def by_path(changes: Sequence[Change]) -> dict[str, list[Change]]:
    grouped: dict[str, list[Change]] = {}
    for change in changes:
        grouped.setdefault(change.subject, []).append(change)
    return grouped


@dataclass
class Ledger:
    by_call: dict[str, Change] = field(default_factory=dict)
    """With the planned reads, which guard the changes after them."""

    def __iter__(self) -> Iterator[Change]:
        """Oldest first, without the writes that never happened."""
        return (c for c in self.by_call.values() if c.started.change and c.state is not ChangeState.UNTOUCHED)

    def __bool__(self) -> bool:
        return any(self)

    def of_plan(self, plan_id: str | None) -> list[Change]:
        return [change for change in self if change.plan_id == plan_id]

    def of_step(self, step_id: str) -> list[Change]:
        return [change for change in self if change.step_id == step_id]

    def undoable(self, among: Collection[Change] | None = None) -> Undoable:
        """Without `among`: the latest plan that changed files, or the changes made outside any plan."""
        if among is not None:
            files = [change for change in among if change.reverse and change.stands]
            return Undoable(files, [change.subject for change in among if not change.reverse])
        standing = self.undoable(list(self)).files
        if not standing:
            return Undoable((), [change.subject for change in self if not change.reverse])
        latest = next((change for change in reversed(standing) if not change.left), standing[-1])
        files = [change for change in standing if change.plan_id == latest.plan_id]
        beside = (c for c in self if c.plan_id == latest.plan_id or c.started.seq > files[0].started.seq)
        left = [c for c in standing if c.plan_id != latest.plan_id and c.started.seq > latest.started.seq]
        return Undoable(files, [change.subject for change in beside if not change.reverse], left)
