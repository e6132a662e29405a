"""Undo as a session does it: reversing changes, and telling the user and the model how it went."""

from collections.abc import Sequence

from surefoot.core.events import Authority, CallStatus, Notice
from surefoot.core.state.ledger import Change, Undoable
from surefoot.core.values import Phrase, phrase
from surefoot.engine.context import prompts
from surefoot.engine.context.conversation import Conversation
from surefoot.tools.toolbox import Toolbox
from surefoot.tools.undo import reverse


async def undo(toolbox: Toolbox, conversation: Conversation, scope: Undoable) -> bool:
    """Whether all of it was restored."""
    await toolbox.recover()
    if len(await take_back(toolbox, conversation, scope.left)) < len({change.subject for change in scope.left}):
        return not any(change.stands for change in scope.left)  # That was still the undo of the later work.
    refusals = await take_back(toolbox, conversation, scope.files)
    notices = [phrase("tool.not_undoable", command=text) for text in scope.commands]
    notices += [] if scope.files else [phrase("run.nothing_to_undo")]
    toolbox.context.journal.emit(*(Notice(phrase=notice) for notice in notices))
    return not refusals


async def take_back(
    toolbox: Toolbox, conversation: Conversation, changes: Sequence[Change], by: Authority = Authority.USER
) -> list[Phrase]:
    """Returns why each file that was left was left."""
    ended = await reverse(toolbox, [change for change in changes if change.reverse and change.stands], by)
    toolbox.context.journal.emit(*(Notice(phrase=each.phrase) for each in ended.values() if each.phrase))
    if restored := [path for path, each in ended.items() if each.status is CallStatus.OK]:
        conversation.tell("plan", prompts.UNDONE.format(paths=", ".join(restored)))
    return [each.phrase for each in ended.values() if each.phrase and each.status is not CallStatus.OK]
