"""Taking changes back. Each reversal is a call like any other: gated, and recorded before it happens."""

import json
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace

from surefoot.actions import KINDS
from surefoot.actions.base import Operation, Outcome, Petition
from surefoot.actions.process import to_completion
from surefoot.actions.run import RunAction
from surefoot.core.actions import Action
from surefoot.core.events import Authority, CallEnded, CallStatus, FileSettled
from surefoot.core.messages import Call
from surefoot.core.state.ledger import Change, by_path
from surefoot.core.text import spelt_path
from surefoot.policy.gate import RestoreFiles
from surefoot.policy.undo.model import Course, Reversal, Stage
from surefoot.tools.hindsight import Hindsight, needs_root
from surefoot.tools.toolbox import Toolbox, call_for

SERVICE_STAGES = (Stage.STOP, Stage.START)
_PATIENCE = 900.0


async def reverse(toolbox: Toolbox, changes: Sequence[Change], by: Authority) -> dict[str, CallEnded]:
    """Only what the file tools wrote: by path, latest first. Each file is restored whole or left alone."""
    files = reversed(by_path(changes).items())
    return {path: await _reverse(toolbox.on(group[0].host), group, by) for path, group in files}


def _call(toolbox: Toolbox, path: str) -> Call:
    id, host = f"u{toolbox.context.journal.state.seq}", toolbox.context.place.name
    shown = toolbox.context.redactor.redact_literals(spelt_path(path))
    return Call(id=id, name="undo", arguments=json.dumps({"path": shown}), origin="undo", host=host)


def _ordered(operation: Operation, by: Authority, reverses: str | None = None) -> Operation:
    assert operation.petition
    operation.petition = replace(operation.petition, ordered=by, reverses=reverses)
    return operation


async def _reverse(toolbox: Toolbox, changes: Sequence[Change], by: Authority) -> CallEnded:
    journal, path, action = toolbox.context.journal, changes[0].subject, changes[0].action

    async def prepare(call: Call) -> Operation:
        assert action
        return _ordered(await KINDS[action.kind].reverse(toolbox.context, changes), by)

    ended = await toolbox.run(_call(toolbox, path), prepare)
    if ended.status is CallStatus.OK:
        state = "undone" if by is Authority.USER else "withdrawn"
        journal.emit(*(FileSettled(call_id=change.started.call.id, path=path, state=state) for change in changes))
    return ended


async def carry_out(hindsight: Hindsight, course: Course, agreed: Collection[str]) -> list[tuple[Reversal, CallEnded]]:
    """Does the reversals with the `agreed` keys, and returns each that was tried with its result.

    A command may change what is left to do, so the host is looked at again after each.
    """
    services = [each for each in course.reversals if each.stage in SERVICE_STAGES]
    tried: list[tuple[Reversal, CallEnded]] = []

    def still_due(course: Course) -> deque[Reversal]:
        done = {each.identity for each, _ in tried}
        others = (each for each in course.reversals if each.stage not in SERVICE_STAGES)
        open_ = (r for r in (*others, *services) if r.key in agreed and r.identity not in done)
        return deque(sorted(open_, key=lambda r: r.order))

    due, is_stale = still_due(course), False
    while due:
        if is_stale and due[0].stage not in (Stage.OWN, *SERVICE_STAGES):
            due, is_stale = still_due(await hindsight.course()), False
            continue
        batch = [first := due.popleft()]
        while first.move and due and due[0].move and due[0].deeds == first.deeds:
            batch.append(due.popleft())
        ended = await (_run(hindsight, first) if first.command else _restore(hindsight, batch))
        tried += [(each, ended) for each in batch]
        is_stale |= first.command is not None
        if first.stage in (Stage.OWN, Stage.FILES) and ended.status is not CallStatus.OK:
            # Nothing more is taken back, and no service is made to read files that are half restored.
            stopped = {each.name for each, _ in tried if each.stage is Stage.STOP}
            due = deque(each for each in due if each.stage is Stage.START and each.name in stopped)
    return tried


async def run_ordered(toolbox: Toolbox, action: Action, reverses: str | None = None) -> CallEnded:
    async def prepare(call: Call) -> Operation:
        return _ordered(await toolbox.prepare(call), Authority.USER, reverses)

    context = toolbox.context
    return await toolbox.run(call_for(action, f"u{context.journal.state.seq}", "undo", context.place.name), prepare)


async def _run(hindsight: Hindsight, reversal: Reversal) -> CallEnded:
    reverses = reversal.deeds[0].id if reversal.stage is Stage.OWN else None
    return await run_ordered(hindsight.toolbox, RunAction(run=reversal.command, timeout=_PATIENCE), reverses)


async def _restore(hindsight: Hindsight, batch: Sequence[Reversal]) -> CallEnded:
    toolbox, deed = hindsight.toolbox, batch[0].deeds[0]
    if deed.write:
        return await _reverse(toolbox, [toolbox.context.journal.state.ledger.by_call[deed.id]], Authority.USER)
    moves, sudo = [each.move for each in batch if each.move], needs_root(deed)

    async def perform() -> Outcome:
        assert deed.image
        name = toolbox.context.redactor.redact_literals(moves[0].path)
        await to_completion(toolbox.context.host.images.restore(deed.image, moves, name, sudo=sudo))
        return Outcome()

    async def prepare(call: Call) -> Operation:
        intent = RestoreFiles(tuple(move.path for move in moves), sudo)
        return Operation(perform, Petition(intent, ordered=Authority.USER))

    return await toolbox.run(_call(toolbox, moves[0].path + f" (+{len(moves) - 1})" * (len(moves) > 1)), prepare)
