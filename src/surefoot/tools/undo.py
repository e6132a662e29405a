"""Taking changes back. Each reversal is a call like any other: gated, and recorded before it happens."""

import json
from collections.abc import Sequence
from dataclasses import replace

from surefoot.actions import KINDS
from surefoot.actions.base import Operation
from surefoot.core.events import Authority, CallEnded, CallStatus, FileSettled
from surefoot.core.messages import Call
from surefoot.core.state.ledger import Change, by_path
from surefoot.tools.toolbox import Toolbox


async def reverse(toolbox: Toolbox, changes: Sequence[Change], by: Authority) -> dict[str, CallEnded]:
    """By path, latest first. Each file is restored whole or left alone."""
    return {path: await _reverse(toolbox, group, by) for path, group in reversed(by_path(changes).items())}


async def _reverse(toolbox: Toolbox, changes: Sequence[Change], by: Authority) -> CallEnded:
    journal, path, action = toolbox.context.journal, changes[0].subject, changes[0].action

    def settle(state: str) -> None:
        journal.emit(*(FileSettled(call_id=change.started.call.id, path=path, state=state) for change in changes))

    async def prepare(call: Call) -> Operation:
        assert action
        operation = await KINDS[action.kind].reverse(toolbox.context, changes)
        assert operation.petition
        return replace(operation, petition=replace(operation.petition, ordered=by))

    call = Call(id=f"u{journal.state.seq}", name="undo", arguments=json.dumps({"path": path}), origin="undo")
    ended = await toolbox.run(call, prepare)
    if ended.status is CallStatus.OK:
        settle("undone" if by is Authority.USER else "withdrawn")
    elif by is Authority.USER:
        settle("left")
    return ended
