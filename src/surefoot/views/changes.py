"""The changed-files panel: what the latest plan that wrote files did to them, and what undo would restore."""

from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change, ChangeState, by_path
from surefoot.core.values import Value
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
    made = [change for change in state.ledger if change.reverse]
    if not made:
        return None
    scope = state.undoable()
    latest = (scope.files or made)[-1]
    files = by_path([change for change in made if change.plan_id == latest.plan_id])
    earlier = latest.plan_id != made[-1].plan_id
    code = "page.changed_earlier" if earlier else "page.changed_one" if len(files) == 1 else "page.changed"
    return Changes(
        title=words(code, count=len(files)),
        files=tuple(_file(path, history, words) for path, history in files.items()),
        commands=tuple(map(visible, scope.commands)),
        undoable=bool(scope.files),
        fresh=bool(state.runs) and made[-1].started.seq > state.runs[-1].seq,
    )


def _file(path: str, history: list[Change], words: Words) -> ChangedFile:
    standing = [change for change in history if change.stands]
    diffs = [change.reverse.diff for change in standing or history if change.reverse]
    # The first two lines of a diff name the file.
    bodies = [diff.split("\n", 2)[-1] for diff in diffs]
    signs = [line[:1] for body in bodies for line in body.split("\n")]
    unknown = standing and standing[-1].state is ChangeState.UNKNOWN
    return ChangedFile(
        path=path,
        name=visible(path),
        diff=visible_output(diffs[0] + "".join(bodies[1:])),
        added=signs.count("+"),
        removed=signs.count("-"),
        label=words("page.call_unknown") if unknown else "" if standing else words("page.undone"),
        undoable=bool(standing),
    )
