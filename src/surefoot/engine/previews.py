"""Real diffs for a draft's planned writes."""

from collections.abc import Sequence
from contextlib import suppress

from surefoot.core.actions import FileWrite, WriteAction
from surefoot.core.plan import Preview, Step, preview_key
from surefoot.engine.interruption import side_by_side
from surefoot.hosts.base import FileState, HostError
from surefoot.policy.gate import Decision, ReadPath
from surefoot.tools.base import Context
from surefoot.tools.editing import as_bytes, as_text, rewritten, safe_diff


async def preview_writes(context: Context, steps: Sequence[Step]) -> dict[str, Preview]:
    writes = [action for step in steps for action in step.actions if isinstance(action, WriteAction)]
    previews = await side_by_side(_preview(context, action.write) for action in writes)
    return {preview_key(action): preview for action, preview in zip(writes, previews, strict=True)}


async def _preview(context: Context, write: FileWrite) -> Preview:
    # A file that cannot be read unasked is shown as new. If it exists after all, the write asks with its real diff.
    file = FileState(write.path, None)
    with suppress(HostError):
        found = await context.host.read_file(write.path) if _may_read(context, write.path) else file
        file = found if _may_read(context, found.path) else file
    # Placeholders stay as they are, which is how the other side of the diff shows them too.
    content = as_bytes(rewritten(as_text(file.content), write.content))
    return Preview(diff=safe_diff(context.redactor, write.path, file.content, content), before=file.digest)


def _may_read(context: Context, path: str) -> bool:
    return context.gate.judge(ReadPath(path)).decision is Decision.RUN
