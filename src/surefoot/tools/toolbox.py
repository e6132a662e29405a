"""The one route: validate, gate, record, run, redact, record."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Any, Literal, Protocol

from surefoot.actions import KINDS
from surefoot.actions.base import NOT_RUN, UNKNOWN, Context, Halt, Operation, Outcome, Petition, Tool
from surefoot.actions.noise import abridged
from surefoot.actions.replacing import recorded_outcome
from surefoot.actions.schema import complaint
from surefoot.core.actions import Action
from surefoot.core.events import LOCAL_HOST, Authority, CallEnded, CallStarted, CallStatus, Category, Located
from surefoot.core.messages import Call, ToolSpec
from surefoot.core.questions import QuestionKind, question
from surefoot.core.state.ledger import Change, ChangeState
from surefoot.core.values import SurefootError, phrase
from surefoot.hosts.base import ConnectionLost
from surefoot.policy.gate import CallTool, Decision, Intent, RunCommand
from surefoot.policy.shell.footprint import footprint
from surefoot.store.database import StoreFailure
from surefoot.tools import parts
from surefoot.tools.reading import GetSystemInfo, ListDirectory, ReadFile

HOST_TOOLS: tuple[Tool[Any], ...] = (ReadFile(), ListDirectory(), GetSystemInfo(), *KINDS.values())
RECONNECT_DELAYS = (0.5, 1.5)


def call_for(action: Action, id: str, origin: Literal["plan", "check", "undo"] = "plan", host: str = "") -> Call:
    kind = KINDS[action.kind]
    arguments = kind.arguments_of(action).model_dump_json(exclude_none=True)
    return Call(id=id, name=kind.name, arguments=arguments, origin=origin, host=host)


def intent_of(action: Action) -> Intent:
    kind = KINDS[action.kind]
    return kind.intent(kind.arguments_of(action))


async def admit(context: Context, petition: Petition, call: Call, step: int | None) -> Authority:
    """The gate, with the host made ready around it. Raises `Halt` for a no."""
    verdict = context.gate.judge(petition.intent)
    on_host = verdict.decision is not Decision.REFUSE and not isinstance(petition.intent, CallTool)
    if on_host:
        await require_same_machine(context)  # And no approval is wasted on a host that cannot be reached.
        if petition.action and call.origin != "undo":
            check = call.origin == "check"
            await context.secrets.require_declared(context, petition.action, change=verdict.change, check=check)
    authority = await context.gate.clear(petition, call, step)
    if on_host:
        await require_same_machine(context)  # The connection may not have outlived the question.
    if verdict.sudo and isinstance(petition.intent, RunCommand):
        found = footprint(petition.intent.command, context.journal.state.info.variables)
        await context.host.prepare_sudo(found.sudo_programs if verdict.change else ())
    return authority


async def require_same_machine(context: Context) -> None:
    """What a session has seen, planned and backed up is true of one machine only."""
    known, machine = context.journal.state.hosts[context.place.name], (await context.host.locate()).machine
    if known.machine in (None, machine) or context.place.target == LOCAL_HOST:
        context.emit(*([] if known.machine else [Located(machine=machine)]))
        return
    other = phrase("tool.another_machine", host=context.place.label)
    if (await context.ask(question(QuestionKind.APPROVAL, other, options=("allow", "deny")))).choice != "allow":
        raise Halt(CallStatus.DENIED, other)
    context.emit(Located(machine=machine))


class AccessGuard(Protocol):
    """Keeps a change from locking the operator out. `engine/access.py` says what each does."""

    async def before(self, call: Call, intent: Intent, sudo: bool) -> None: ...

    async def after(self) -> None: ...

    async def reconnect(self) -> None: ...

    async def recovered(self) -> None: ...

    def around(
        self, paths: Iterable[str] = (), commands: Sequence[str] = (), *, sudo: bool = False
    ) -> AbstractAsyncContextManager[None]: ...


class Toolbox:
    """For one host. With several, the session's own reaches none, and hands each call to that of its host."""

    guard: AccessGuard
    """Set by the step executor."""

    def __init__(self, context: Context, describe: Callable[[Outcome], str]) -> None:
        self.context, self.describe = context, describe
        self.tools: dict[str, Tool[Any]] = {}
        self.before_change: Callable[[bool], Awaitable[None]] | None = None
        """Is told whether the change uses sudo."""
        self._journal = context.journal
        self.by_host = {context.place.name: self}
        self._lanes = asyncio.Semaphore(parts.MOST_AT_ONCE)

    def join(self, other: "Toolbox") -> None:
        other.tools, other.by_host, other._lanes = self.tools, self.by_host, self._lanes
        self.by_host[other.context.place.name] = other

    def on(self, host: str) -> "Toolbox":
        return self.by_host[host]

    def specs(self) -> list[ToolSpec]:
        several = bool(self._journal.state.info.hosts)
        return [parts.offered(tool) if several else tool.spec() for tool in self.tools.values()]

    def parts_of(self, calls: Iterable[Call]) -> tuple[Call, ...]:
        """A call that does not name its hosts properly has none, and `run` will say why."""
        found: list[Call] = []
        for call in filter(self._lacks_host, calls):
            with suppress(Halt):
                tool, _ = self._validate(call)
                found += parts.split(call, tool, self._journal.state.info.hosts)
        return tuple(found)

    def _lacks_host(self, call: Call) -> bool:
        tool = self.tools.get(call.name)
        return bool(self._journal.state.info.hosts and tool and tool.needs_host and not call.host)

    def add(self, tools: Iterable[Tool[Any]]) -> None:
        self.tools.update((tool.name, tool) for tool in tools)

    async def prepare(self, call: Call) -> Operation:
        """Only looks at the host. Raises `Halt` if there is nothing to do."""
        tool, arguments = self._validate(call)
        if self._lacks_host(call):
            parts.split(call, tool, self._journal.state.info.hosts)
        return await tool.prepare(self.on(call.host).context, call, arguments)

    async def run(self, call: Call, prepare: Callable[[Call], Awaitable[Operation]] | None = None) -> CallEnded:
        """Gives the call its one result. Only a cancellation or a lost connection leaves it open."""
        there = self.on(call.host)
        turn = there.context.host.turn if call.host and self.is_change(call) else self._lanes if call.part_of else None
        async with turn or nullcontext():
            return await there._run(call, prepare or self.prepare)

    async def _run(self, call: Call, prepare: Callable[[Call], Awaitable[Operation]]) -> CallEnded:
        operation = None
        try:
            operation = await prepare(call)
            if operation.petition:
                await self._start(call, operation.petition)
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
        except ConnectionLost as lost:
            started = self._journal.state.running.get(call.id)
            if not (call.host and call.origin == "model") or (started and started.change):
                raise
            outcome = Outcome(CallStatus.FAILED, phrase=lost.phrase)  # The other hosts can still answer.
        except SurefootError as error:
            outcome = Outcome(CallStatus.FAILED, phrase=error.phrase)
        ended = self.end(call, outcome)
        if ended.change:
            await self.guard.after()
        return ended

    def _validate(self, call: Call) -> tuple[Tool[Any], Any]:
        tool = self.tools.get(call.name)
        if tool is None:
            raise Halt(CallStatus.INVALID, phrase("tool.unknown_tool", name=call.name))
        try:
            return tool, tool.read((parts.without_host(call) if self._lacks_host(call) else call.arguments) or "{}")
        except ValueError as error:
            raise Halt(CallStatus.INVALID, phrase("tool.bad_arguments", detail=complaint(error))) from None

    async def _start(self, call: Call, petition: Petition) -> None:
        step = self._journal.state.current_step
        authority = await admit(self.context, petition, call, step)
        verdict = self.context.gate.judge(petition.intent)
        if (change := verdict.change) and petition.action and self.before_change and call.origin != "undo":
            await self.before_change(verdict.sudo)
        if change and petition.action:
            await self.context.secrets.before_use(self.context, petition.action)
        if change:
            await self.guard.before(call, petition.intent, verdict.sudo)
        known = {"action": petition.action, "imaged": petition.imaged, "reverses": petition.reverses}
        self._journal.emit(CallStarted(call=call, change=change, step=step, authority=authority, **known))
        if change:
            await self._journal.commit()

    def end(self, call: Call, outcome: Outcome) -> CallEnded:
        tool, started = self.tools.get(call.name), self._journal.state.running.get(call.id)
        succeeded = outcome.status is CallStatus.OK
        # A write that finds the file already right succeeds without starting, and changes nothing.
        change = started.change if started else not succeeded and self.is_change(call)
        ran = succeeded or (started is not None and outcome.status is CallStatus.FAILED and not change)
        intent = self.intent(call)
        ended = CallEnded(
            call=call,
            status=outcome.status,
            change=change,
            worked=ran and intent is not None,
            category=tool.category if tool else Category.EXPLORATION,
            output=outcome.output,
            abridged=abridged(intent.command, outcome.output) if succeeded and isinstance(intent, RunCommand) else None,
            exit_code=outcome.exit_code,
            phrase=outcome.phrase,
            remark=self.describe(parts.impersonal(outcome) if call.part_of else outcome),
            finding=outcome.finding,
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
            return self.on(call.host).context.gate.judge(intent).change
        return call.origin == "undo" or (call.name in self.tools and self.tools[call.name].category is Category.ACTION)

    async def recover(self, *, look: bool = True) -> None:
        """Gives a result to each change that was started and never seen to end. Without `look`, by the log alone."""
        for toolbox in self.by_host.values():
            await toolbox._recover(look)

    async def _recover(self, look: bool) -> None:
        if look:
            await self.guard.reconnect()
        for started in list(self._journal.state.running.values()):
            if started.change and started.call.host == self.context.place.name:
                self.end(started.call, await self._outcome_of(started, look))
        await self.guard.recovered()

    async def _outcome_of(self, started: CallStarted, look: bool) -> Outcome:
        if started.action is None or (started.call.origin == "undo" and not started.action.is_shell):
            return UNKNOWN
        state = self._journal.state  # An undo's own commands are not in the ledger.
        change = state.ledger.by_call.get(started.call.id) or Change(started, None, None, ChangeState.UNKNOWN)
        if known := recorded_outcome(change):
            return known
        for delay in (*RECONNECT_DELAYS, 0) if look else ():
            try:
                return await KINDS[started.action.kind].recover(self.context, change)
            except ConnectionLost:
                await asyncio.sleep(delay)
            except SurefootError:
                break
        return UNKNOWN
