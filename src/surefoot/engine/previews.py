"""Real diffs for a draft's planned writes."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress

from surefoot.core.actions import ABSENT, FileWrite, WriteAction, action_key
from surefoot.core.plan import Preview, Step, preview_key
from surefoot.core.values import SurefootError
from surefoot.engine.interruption import side_by_side
from surefoot.hosts.base import HostError
from surefoot.tools.base import Context
from surefoot.tools.editing import as_bytes, as_text, rewritten, safe_diff


async def preview_writes(context: Context, steps: Sequence[Step]) -> dict[str, Preview]:
    """A file that an earlier action names is left out: what it will hold by then cannot be known."""
    writes, earlier = [], ""
    for action in (action for step in steps for action in step.actions):
        if isinstance(action, WriteAction) and posixpath.basename(action.write.path) not in earlier:
            writes.append(action)
        earlier += action_key(action)
    previews = await side_by_side(_preview(context, action.write) for action in writes)
    return {preview_key(action): preview for action, preview in zip(writes, previews, strict=True)}


async def _preview(context: Context, write: FileWrite) -> Preview:
    # A file that the login cannot read is shown as new. If it exists after all, the write asks with its real diff.
    before, digest, content = None, ABSENT, write.content
    with suppress(HostError):
        file = await context.host.read_file(write.path)
        before, digest = file.content, file.digest
    with suppress(SurefootError):
        content = rewritten(as_text(before), context.redactor.restore(content, as_text(before)))
    return Preview(diff=safe_diff(context.redactor, write.path, before, as_bytes(content)), before=digest)
