"""A command that has passed the gate: its timeout, and killing it."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar

from surefoot.actions.base import Context, Outcome
from surefoot.actions.output import OutputSink
from surefoot.core.events import CallStatus, Notice
from surefoot.core.questions import QuestionKind, question
from surefoot.core.values import Phrase, phrase
from surefoot.hosts.base import ShellCommand
from surefoot.hosts.process import Process, Sequel

TIMEOUT = 120.0
UNATTENDED_WAIT = 3600.0

Result = TypeVar("Result")


async def execute(
    context: Context, command: ShellCommand, sink: OutputSink, timeout: float = TIMEOUT, sequel: Sequel | None = None
) -> Outcome:
    return await attend(context, command, context.host.start(command, sink.feed, sequel), sink, timeout)


async def attend(
    context: Context, command: ShellCommand, start: Awaitable[Process], sink: OutputSink, timeout: float = TIMEOUT
) -> Outcome:
    """Cancelling kills it."""
    starting = asyncio.ensure_future(start)
    try:
        process = await asyncio.shield(starting)
        exit_code = await _wait(context, process, command, timeout)
    except asyncio.CancelledError:
        # A start that is waiting for a password has run nothing, and would wait for ever.
        if not (context.journal.state.question and starting.cancel()):
            await to_completion(_kill(context, starting))
        raise
    if exit_code is None:
        await to_completion(_kill(context, starting))
        return Outcome(
            CallStatus.FAILED,
            sink.finish(),
            phrase=phrase("tool.timed_out_and_killed", seconds=f"{timeout:g}"),
        )
    return outcome_of(exit_code, sink.finish(), None if sink.is_utf8 else phrase("tool.not_utf8"))


def outcome_of(exit_code: int, output: str, note: Phrase | None = None) -> Outcome:
    return Outcome(CallStatus.FAILED if exit_code else CallStatus.OK, output, exit_code, note)


async def to_completion(work: Awaitable[Result]) -> Result:
    """Lets `work` finish even if the caller is cancelled meanwhile, and passes the cancellation on."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise


async def _kill(context: Context, starting: Awaitable[Process]) -> None:
    if survivors := await (await starting).kill():
        context.emit(Notice(phrase=phrase("tool.survivors", pids=" ".join(map(str, survivors)))))


async def _wait(context: Context, process: Process, command: ShellCommand, timeout: float) -> int | None:
    """The exit code, or `None` when the command should be killed."""
    exited = asyncio.ensure_future(process.wait())
    try:
        waited = timeout
        await asyncio.wait([exited], timeout=timeout)
        while not exited.done():
            asked = context.journal.state.question  # The command may be waiting for sudo's password.
            if asked and asked.kind is QuestionKind.PASSWORD:
                await asyncio.wait([exited], timeout=timeout)
                continue
            if command.job is None or not await _keep_waiting(context, command, exited, waited):
                return None
            extra = max(timeout, TIMEOUT)
            await asyncio.wait([exited], timeout=extra)
            waited += extra
        return exited.result()
    finally:
        exited.cancel()


async def _keep_waiting(context: Context, command: ShellCommand, exited: asyncio.Future[int], waited: float) -> bool:
    overrun = question(QuestionKind.TIMEOUT, phrase("tool.overran", seconds=f"{waited:g}"), command=command.text)
    answer = asyncio.ensure_future(context.ask(overrun))
    try:
        either: list[asyncio.Future[Any]] = [exited, answer]
        await asyncio.wait(either, timeout=UNATTENDED_WAIT, return_when=asyncio.FIRST_COMPLETED)
        return exited.done() or (answer.done() and answer.result().choice == "wait")
    finally:
        answer.cancel()
        await asyncio.gather(answer, return_exceptions=True)
