"""The changed-files panel: what the latest plan that wrote files did to them, and what undo would restore."""

from surefoot.core.state import FileChange, SessionState
from surefoot.core.values import Value
from surefoot.tools.undo import undoable
from surefoot.views.text import visible, visible_output
from surefoot.views.words import Words


class ChangedFile(Value):
    path: str
    """What undo takes. `name` is what is shown."""
    name: str
    diff: str
    added: int
    removed: int
    label: str
    undoable: bool


class Changes(Value):
    title: str
    files: tuple[ChangedFile, ...]
    commands: tuple[str, ...]
    """What ran beside these changes, and cannot be undone."""
    undoable: bool
    fresh: bool
    """The latest message caused them."""


def changes(state: SessionState, words: Words) -> Changes | None:
    made = [change for change in state.file_changes.values() if change.state != "untouched"]
    if not made:
        return None
    scope = undoable(state)
    latest = scope.changes[-1] if scope.changes else made[-1].event
    by_path: dict[str, list[FileChange]] = {}
    for change in made:
        if change.event.plan_id == latest.plan_id:
            by_path.setdefault(change.event.path, []).append(change)
    earlier = latest.plan_id != made[-1].event.plan_id
    code = "page.changed_earlier" if earlier else "page.changed_one" if len(by_path) == 1 else "page.changed"
    return Changes(
        title=words(code, count=len(by_path)),
        files=tuple(_file(path, history, words) for path, history in by_path.items()),
        commands=tuple(map(visible, scope.commands)),
        undoable=bool(scope.changes),
        fresh=bool(state.runs) and made[-1].event.seq > state.runs[-1].seq,
    )


def _file(path: str, history: list[FileChange], words: Words) -> ChangedFile:
    standing = [change for change in history if change.state != "undone"]
    shown = standing or history
    # The first two lines of a diff name the file.
    bodies = [change.event.diff.split("\n", 2)[-1] for change in shown]
    signs = [line[:1] for body in bodies for line in body.split("\n")]
    codes = {"undone": "page.undone", "announced": "page.call_unknown"}
    return ChangedFile(
        path=path,
        name=visible(path),
        diff=visible_output(shown[0].event.diff + "".join(bodies[1:])),
        added=signs.count("+"),
        removed=signs.count("-"),
        label=words(codes[shown[-1].state]) if shown[-1].state in codes else "",
        undoable=bool(standing),
    )
