"""Finding out what became of a change after a crash or a lost connection. Nothing here runs it again."""

import asyncio

from surefoot.core.actions import EditAction, RunAction, WriteAction
from surefoot.core.events import CallStarted, CallStatus, FileSettled, Progress
from surefoot.core.values import SurefootError, phrase
from surefoot.hosts.base import ConnectionLost
from surefoot.tools.base import Context, Outcome
from surefoot.tools.commands import job_name, outcome_of
from surefoot.tools.output import MODEL_LIMIT, OutputSink

RECONNECT_DELAYS = (0.5, 1.5)
UNKNOWN = Outcome(CallStatus.UNKNOWN, phrase=phrase("tool.outcome_unknown"))
_NOT_WRITTEN = Outcome(CallStatus.FAILED, phrase=phrase("tool.not_written"))


async def find_outcome(context: Context, started: CallStarted, *, look: bool) -> Outcome:
    """Without `look`, only what the log already says counts."""
    if isinstance(started.action, EditAction | WriteAction) and (known := _recorded_write(context, started)):
        return known
    if not (look and started.action):
        return UNKNOWN
    for delay in (*RECONNECT_DELAYS, 0):
        try:
            if isinstance(started.action, RunAction):
                return await _of_command(context, started)
            return await _of_write(context, started)
        except ConnectionLost:
            await asyncio.sleep(delay)
        except SurefootError:
            break
    return UNKNOWN


async def _of_command(context: Context, started: CallStarted) -> Outcome:
    context.journal.emit(Progress(phrase=phrase("tool.recovering")))
    record = await context.host.recover(job_name(context, started.call))
    sink = OutputSink(context.redactor)
    # A long tail starts in mid-line, perhaps in a secret whose name was cut off.
    sink.feed(record.tail.partition(b"\n")[2] if len(record.tail) > MODEL_LIMIT else record.tail)
    if record.exit_code is None:
        return Outcome(UNKNOWN.status, sink.finish(), phrase=UNKNOWN.phrase)
    return outcome_of(record.exit_code, sink.finish(), phrase("tool.finished_while_away"))


async def _of_write(context: Context, started: CallStarted) -> Outcome:
    write = context.journal.state.file_changes[started.call.id].event
    now = (await context.host.read_file(write.path, sudo=write.sudo)).digest
    if now == write.after:
        context.journal.emit(FileSettled(call_id=write.call_id, path=write.path, state="written"))
    elif now == write.before:
        # It stays announced, and so undoable: a write that was still on its way may yet land.
        return _NOT_WRITTEN
    return _recorded_write(context, started) or UNKNOWN


def _recorded_write(context: Context, started: CallStarted) -> Outcome | None:
    change = context.journal.state.file_changes.get(started.call.id)
    if change is None or change.state == "untouched":
        return _NOT_WRITTEN
    return None if change.state == "announced" else Outcome(phrase=phrase("tool.written", path=change.event.path))
