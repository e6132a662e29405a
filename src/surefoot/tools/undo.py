"""Restoring files from their backups."""

from collections.abc import Sequence
from dataclasses import dataclass

from surefoot.core.actions import ABSENT, RunAction
from surefoot.core.events import FileChanging, FileSettled, Notice
from surefoot.core.state import SessionState
from surefoot.core.values import phrase
from surefoot.hosts.base import HostError, Ownership
from surefoot.tools.base import Context
from surefoot.tools.commands import to_completion


@dataclass(frozen=True)
class Undoable:
    changes: Sequence[FileChanging]
    commands: Sequence[str]
    """What ran in the same scope or after it, and cannot be undone."""

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(change.path for change in self.changes))


def undoable(state: SessionState, *, step: int | None = None, path: str | None = None) -> Undoable:
    """What stands of the latest plan that changed files, or of the changes made outside any plan."""
    standing = [change.event for change in state.file_changes.values() if change.state in ("announced", "written")]
    standing = [change for change in standing if path in (None, change.path)]
    current = state.plan.id if state.plan else None
    plan_id = standing[-1].plan_id if standing and step is None else current
    changes = [change for change in standing if change.plan_id == plan_id and step in (None, change.step)]
    since = changes[0].seq if changes and step is None else state.seq
    commands = [
        started.action.run if isinstance(started.action, RunAction) else f"{started.call.name} {started.call.arguments}"
        for plan, started in state.commands
        if path is None and ((plan == plan_id and step in (None, started.step)) or started.seq > since)
    ]
    return Undoable(changes, commands)


async def undo(context: Context, scope: Undoable) -> list[str]:
    """Returns the paths that were restored. Each file is restored whole or left alone."""
    restored = []
    for path in reversed(scope.paths):
        try:
            await _restore(context, [change for change in scope.changes if change.path == path])
            restored.append(path)
            context.journal.emit(Notice(phrase=phrase("tool.restored", path=path)))
        except HostError as error:
            context.journal.emit(Notice(phrase=error.phrase))
    context.journal.emit(*(Notice(phrase=phrase("tool.not_undoable", command=text)) for text in scope.commands))
    return restored


async def _restore(context: Context, changes: Sequence[FileChanging]) -> None:
    first, journal = changes[0], context.journal
    sudo = any(change.sudo for change in changes)
    file = await context.host.read_file(first.path, sudo=sudo)
    if file.path != first.path or not _leads_back(file.digest, changes):
        raise HostError("tool.changed_since", path=first.path)
    if file.digest != first.before:
        content = None if first.before == ABSENT else journal.store.backup(journal.state.info.id, first.before)
        ownership = None
        if first.mode is not None and first.uid is not None and first.gid is not None:
            ownership = Ownership(first.mode, first.uid, first.gid)
        await to_completion(
            context.host.replace_file(file.path, content, expect=file.digest, sudo=sudo, ownership=ownership)
        )
    journal.emit(*(FileSettled(call_id=change.call_id, path=change.path, state="undone") for change in changes))


def _leads_back(digest: str, changes: Sequence[FileChanging]) -> bool:
    """Whether these changes alone explain the file. One that a crash kept from landing is passed over."""
    for change in reversed(changes):
        if digest == change.after:
            digest = change.before
    return digest == changes[0].before
