"""Running a shell command, with its timeout."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import Field

from surefoot.core.actions import RunAction
from surefoot.core.events import CallStatus, Category, FileRead, Notice, Output
from surefoot.core.messages import Call
from surefoot.core.questions import QuestionKind, question
from surefoot.core.values import Phrase, Value, phrase
from surefoot.hosts.base import Process, ShellCommand
from surefoot.policy.gate import RunCommand
from surefoot.policy.paths import locate
from surefoot.policy.secrets.redaction import has_placeholder
from surefoot.policy.shell import analyse
from surefoot.tools.base import Context, Halt, Operation, Outcome, Tool
from surefoot.tools.output import OutputSink

TIMEOUT = 120.0
UNATTENDED_WAIT = 3600.0
COMMAND_LIMIT = 64 * 1024

Result = TypeVar("Result")


class CommandArguments(Value):
    command: str = Field(min_length=1, max_length=COMMAND_LIMIT, pattern=r"^[^\x00]*$")
    reason: str | None = None
    timeout: float | None = Field(None, gt=0, description="Seconds, default 120")


class ProposeCommand(Tool[CommandArguments]):
    name = "propose_command"
    description = "Run a shell command on the host. No terminal, stdin closed. Changes may need the user's approval."
    arguments = CommandArguments
    category = Category.ACTION

    def intent(self, arguments: CommandArguments) -> RunCommand:
        return RunCommand(arguments.command)

    def action(self, arguments: CommandArguments) -> RunAction:
        return RunAction(run=arguments.command, timeout=arguments.timeout)

    async def prepare(self, context: Context, call: Call, arguments: CommandArguments) -> Operation:
        refuse_placeholders(arguments.command)
        intent = self.intent(arguments)
        verdict = context.gate.judge(intent)
        command = ShellCommand(
            arguments.command,
            strict=call.origin == "plan",
            sudo=verdict.sudo,
            env=context.variables,
            job=job_name(context, call) if verdict.change else None,
        )

        async def perform() -> Outcome:
            sink = OutputSink(context.redactor, lambda text: context.journal.emit(Output(call_id=call.id, text=text)))
            try:
                outcome = await execute(context, command, sink, arguments.timeout or TIMEOUT)
            except asyncio.CancelledError:
                operation.so_far = Outcome(
                    CallStatus.CANCELLED, sink.finish(), phrase=phrase("tool.stopped_and_killed")
                )
                raise
            if call.origin == "model" and not verdict.change:
                _note_partial_views(context, command.text, output_cut=sink.is_cut)
            return outcome

        operation = Operation(perform, intent, {"command": arguments.command, "purpose": arguments.reason})
        return operation


def refuse_placeholders(text: str) -> None:
    if has_placeholder(text):
        raise Halt(CallStatus.REFUSED, phrase("tool.placeholder_in_command"))


def _note_partial_views(context: Context, command: str, *, output_cut: bool) -> None:
    """Files that a command showed in part must not be overwritten from that view."""
    state = context.journal.state
    analysis = analyse(command, variables=context.variables, cwd=state.folder)
    if output_cut or any(call.words[0].name in ("head", "tail") for call in analysis.calls):
        paths = {locate(file.pattern, state.folder) for file in analysis.opened} - state.seen_whole.keys()
        context.journal.emit(*(FileRead(path=path, whole=False) for path in sorted(paths)))


def job_name(context: Context, call: Call) -> str:
    return f"{context.journal.state.info.id}-{call.id}"


async def execute(context: Context, command: ShellCommand, sink: OutputSink, timeout: float = TIMEOUT) -> Outcome:
    """Runs a command that has passed the gate. Cancelling kills it."""
    starting = asyncio.ensure_future(context.host.start(command, sink.feed))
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
    return outcome_of(exit_code, sink.finish())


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
        context.journal.emit(Notice(phrase=phrase("tool.survivors", pids=" ".join(map(str, survivors)))))


async def _wait(context: Context, process: Process, command: ShellCommand, timeout: float) -> int | None:
    """The exit code, or `None` when the command should be killed."""
    exited = asyncio.ensure_future(process.wait())
    try:
        waited = timeout
        await asyncio.wait([exited], timeout=timeout)
        while not exited.done():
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


async def look(context: Context, text: str) -> Outcome:
    """Runs one of the engine's own read commands."""
    return replace(await execute(context, ShellCommand(text), OutputSink(context.redactor)), exit_code=None)
