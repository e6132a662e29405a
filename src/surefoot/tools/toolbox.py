"""The one route: validate, gate, record, run, redact, record."""

import asyncio
import json
from collections.abc import Callable, Iterable
from typing import Any, Literal

from surefoot.core.actions import Action, EditAction, RunAction
from surefoot.core.events import CallEnded, CallStarted, CallStatus, Category
from surefoot.core.messages import Call
from surefoot.core.values import SurefootError, phrase
from surefoot.hosts.base import ConnectionLost, ShellCommand
from surefoot.policy.gate import Intent, RunCommand
from surefoot.store.database import StoreFailure
from surefoot.tools.base import Context, Halt, Operation, Outcome, Tool
from surefoot.tools.commands import ProposeCommand, execute, refuse_placeholders
from surefoot.tools.output import OutputSink
from surefoot.tools.reading import GetSystemInfo, ListDirectory, ReadFile
from surefoot.tools.recovery import find_outcome
from surefoot.tools.schema import complaint, read_json
from surefoot.tools.writing import EditFile, WriteFile

HOST_TOOLS: tuple[Tool[Any], ...] = (
    ReadFile(),
    ListDirectory(),
    GetSystemInfo(),
    ProposeCommand(),
    EditFile(),
    WriteFile(),
)
NOT_RUN = Outcome(CallStatus.CANCELLED, phrase=phrase("tool.not_run"))


def call_for(action: Action, id: str, origin: Literal["plan", "check"] = "plan") -> Call:
    if isinstance(action, RunAction):
        name, arguments = ProposeCommand.name, json.dumps({"command": action.run, "timeout": action.timeout})
    elif isinstance(action, EditAction):
        name, arguments = EditFile.name, action.edit.model_dump_json()
    else:
        name, arguments = WriteFile.name, action.write.model_dump_json()
    return Call(id=id, name=name, arguments=arguments, origin=origin)


class Toolbox:
    def __init__(self, context: Context, describe: Callable[[Outcome], str]) -> None:
        self.context = context
        self.tools: dict[str, Tool[Any]] = {}
        self._describe = describe
        self._validated: tuple[Call, Any] | None = None
        """The latest call and its arguments, which are asked for several times on its way."""
        self._journal = context.journal

    def add(self, tools: Iterable[Tool[Any]]) -> None:
        self.tools.update((tool.name, tool) for tool in tools)

    async def run(self, call: Call) -> CallEnded:
        """Gives the call its one result. Only a cancellation or a lost connection leaves it open."""
        operation = None
        try:
            tool, arguments = self._validate(call)
            operation = await tool.prepare(self.context, call, arguments)
            await self._admit(call, operation, tool.action(arguments))
            outcome = await operation.perform()
        except Halt as halt:
            outcome = halt.outcome
        except asyncio.CancelledError:
            # A read that was cut off by a pause at another call's question runs again on resume.
            if operation and operation.so_far and (self.is_change(call) or not self._journal.state.question):
                self.end(call, operation.so_far)
            raise
        except StoreFailure:
            if call.id in self._journal.state.running:
                self.end(call, NOT_RUN)
            raise
        except ConnectionLost:
            raise
        except SurefootError as error:
            outcome = Outcome(CallStatus.FAILED, phrase=error.phrase)
        return self.end(call, outcome)

    def _validate(self, call: Call) -> tuple[Tool[Any], Any]:
        tool = self.tools.get(call.name)
        if tool is None:
            raise Halt(CallStatus.INVALID, phrase("tool.unknown_tool", name=call.name))
        try:
            if self._validated is None or self._validated[0] is not call:
                self._validated = call, tool.arguments.model_validate(read_json(call.arguments or "{}"))
            return tool, self._validated[1]
        except ValueError as error:
            raise Halt(CallStatus.INVALID, phrase("tool.bad_arguments", detail=complaint(error))) from None

    async def _admit(self, call: Call, operation: Operation, action: Action | None) -> None:
        if operation.intent is None:
            return
        step, gate = self._journal.state.current_step, self.context.gate
        verdict = gate.refuse_early(operation.intent)
        if isinstance(action, RunAction):
            await self.context.host.connect()  # No approval is wasted on a host that cannot be reached.
        authority = await gate.clear(
            operation.intent,
            call.id,
            action=action,
            step=step,
            as_drafted=operation.as_drafted,
            tool=call.name,
            **operation.shown,
        )
        if verdict.sudo and isinstance(action, RunAction):
            await self.context.host.prepare_sudo()
        self._journal.emit(CallStarted(call=call, change=verdict.change, step=step, action=action, authority=authority))
        if verdict.change:
            await self._journal.commit()

    def end(self, call: Call, outcome: Outcome) -> CallEnded:
        tool, started = self.tools.get(call.name), self._journal.state.running.get(call.id)
        succeeded = outcome.status is CallStatus.OK
        # A write that finds the file already right succeeds without starting, and changes nothing.
        change = started.change if started else not succeeded and self.is_change(call)
        ran = succeeded or (started is not None and outcome.status is CallStatus.FAILED and not change)
        ended = CallEnded(
            call=call,
            status=outcome.status,
            change=change,
            worked=ran and self.intent(call) is not None,
            category=tool.category if tool else Category.EXPLORATION,
            output=outcome.output,
            exit_code=outcome.exit_code,
            phrase=outcome.phrase,
            remark=self._describe(outcome),
        )
        self._journal.emit(ended)
        return ended

    def intent(self, call: Call) -> Intent | None:
        try:
            tool, arguments = self._validate(call)
        except Halt:
            return None
        return tool.intent(arguments)

    def is_change(self, call: Call) -> bool:
        if intent := self.intent(call):
            return self.context.gate.judge(intent).change
        return call.name in self.tools and self.tools[call.name].category is Category.ACTION

    async def probe(self, command: str, step: int) -> Outcome:
        """Runs a provably read-only check. It passes the gate, and leaves no call in the log."""
        intent = RunCommand(command)
        try:
            verdict = self.context.gate.refuse_early(intent)
            if verdict.change:
                raise Halt(CallStatus.REFUSED, verdict.reason)
            refuse_placeholders(command)
            checks = f"checks-{self._journal.state.plan_seq}"
            await self.context.gate.clear(
                intent, checks, action=RunAction(run=command), step=step, tool=ProposeCommand.name, command=command
            )
            await (self.context.host.prepare_sudo() if verdict.sudo else self.context.host.connect())
            read = ShellCommand(command, sudo=verdict.sudo, env=self.context.variables)
            return await execute(self.context, read, OutputSink(self.context.redactor))
        except Halt as halt:
            return halt.outcome
        except (ConnectionLost, StoreFailure):
            raise
        except SurefootError as error:
            return Outcome(CallStatus.REFUSED, phrase=error.phrase)

    async def recover(self, *, look: bool = True) -> None:
        """Gives a result to each change that was started and never seen to end."""
        for started in list(self._journal.state.running.values()):
            if started.change:
                self.end(started.call, await find_outcome(self.context, started, look=look))
