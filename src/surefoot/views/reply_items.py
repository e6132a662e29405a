"""What the page shows of a conversation: its groups and items, and which of those lie in a fold."""

from typing import Any, Literal

from surefoot.core.plan import Evidence, StepState
from surefoot.core.values import Value
from surefoot.views.panel import VerdictView
from surefoot.views.undo import UndoResult

_AFTER_THE_ANSWER = ("check", "effects", "rule")
"""The last look at the server may follow the final answer."""

Standing = StepState | Evidence | Literal["unchecked"]


class Message(Value):
    text: str
    source: str
    """As it was typed, for editing."""
    attachments: tuple[str, ...]
    planned: bool


class Group(Value):
    id: int
    """The `seq` at which its run started."""
    message: Message | None
    state: Literal["running", "waiting", "ended"] = "running"
    elapsed: float = 0
    since: float | None = None
    """While it runs, the time from which `elapsed` goes on counting."""
    usage: str = ""


class Item(Value):
    id: str
    group: int
    kind: Literal[
        "text", "reasoning", "call", "check", "effects", "step", "proposal", "decision", "notice", "error", "progress",
        "verdict", "undo", "access", "rule",
    ]  # fmt: skip
    folded: bool = True
    """In the fold. The others, such as the final answer, stand under it."""
    hosts: str = ""
    title: str = ""
    subject: str = ""
    text: str = ""
    label: str = ""
    standing: Standing | None = None
    diff: str | None = None
    number: int | None = None
    steps: tuple[str, ...] = ()
    fraction: float | None = None
    verdict: VerdictView | None = None
    """Its item has the tally as `text`, the run's effects as `steps`, and a `label` once an undo has outdated it."""
    undo: UndoResult | None = None


class ReplyItems:
    """`touched` collects the ids of items that were added, changed or removed."""

    def __init__(self) -> None:
        self.groups: list[Group] = []
        self.items: dict[str, Item] = {}
        self.touched: dict[str, None] = {}
        self._unfolded: list[str] = []

    def _update(self, **changes: Any) -> None:
        self.groups[-1] = self.groups[-1].model_copy(update=changes)

    def _put(self, id: str, kind: Any, **fields: Any) -> None:
        if id in self.items:
            self._change(id, **fields)
            return
        item = Item(id=id, group=self.groups[-1].id, kind=kind, **fields)
        if (item.folded and kind not in _AFTER_THE_ANSWER and self.groups[-1].state != "ended") or kind == "text":
            self._fold_away("text")  # Work went on, so that was not the final answer.
        if not item.folded:
            self._unfolded.append(id)
        self.items[id], self.touched[id] = item, None

    def _change(self, id: str, **fields: Any) -> None:
        if id in self.items:
            self.items[id], self.touched[id] = self.items[id].model_copy(update=fields), None

    def _remove(self, id: str) -> None:
        if self.items.pop(id, None):
            self.touched[id] = None
            self._unfolded = [other for other in self._unfolded if other != id]

    def _fold_away(self, *kinds: str) -> None:
        for id in [id for id in self._unfolded if self.items[id].kind in kinds]:
            self._change(id, folded=True)
            self._unfolded.remove(id)
