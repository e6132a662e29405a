"""One session: its parts wired together, and what can be done with it."""

import asyncio
import time
from collections import ChainMap
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, nullcontext, suppress

from surefoot.core import events as ev
from surefoot.core.events import NO_HOST
from surefoot.core.messages import Attachment, Call, Reply, Usage
from surefoot.core.plan import Mode, PlanState
from surefoot.core.questions import PLAN_QUESTIONS, Answer, Question, QuestionKind
from surefoot.core.text import size, valid_text
from surefoot.core.values import ExitCode, SurefootError, UsageError, phrase
from surefoot.engine.context import prompts
from surefoot.engine.context.conversation import Conversation
from surefoot.engine.custody import Custody
from surefoot.engine.drafting import confirmation
from surefoot.engine.drivers.agent import AgentDriver
from surefoot.engine.drivers.checklist import ChecklistDriver
from surefoot.engine.drivers.guided import GuidedDriver
from surefoot.engine.drivers.guided_tools import ProposePlan
from surefoot.engine.drivers.loop import Driver
from surefoot.engine.inbox import Inbox
from surefoot.engine.interruption import Interruption, side_by_side
from surefoot.engine.knowledge import LoadSkill, Remember
from surefoot.engine.naming import TAKEN_BACK, MakeSecret, Namer
from surefoot.engine.runner import Runner
from surefoot.engine.secrets import SessionSecrets
from surefoot.engine.settlement import end_run, interrupt, settle_crash
from surefoot.engine.undoing import Consent, Undo, secrets_for_undo
from surefoot.engine.wiring import wire
from surefoot.engine.workspace import Workspace
from surefoot.hosts import Host
from surefoot.hosts.base import ConnectionLost
from surefoot.models.base import EMBEDDED
from surefoot.policy.secrets.redaction import Redactor
from surefoot.policy.shell import analyse
from surefoot.store.attachments import check_count
from surefoot.store.database import StoreFailure
from surefoot.store.guidance import Guidance, load_guidance
from surefoot.store.journal import Journal
from surefoot.tools.mcp import available_tools
from surefoot.tools.toolbox import HOST_TOOLS

MESSAGE_LIMIT = 1024 * 1024
_DRIVERS: dict[Mode, Callable[..., Driver]] = {Mode.GUIDED: GuidedDriver, Mode.CHECKLIST: ChecklistDriver}


class Engine:
    """Events go to `journal.listener`. Each method that works takes the session's lock while it does."""

    def __init__(
        self, workspace: Workspace, journal: Journal, secrets: Mapping[str, str] = {}, hosts: Mapping[str, Host] = {}
    ) -> None:
        """`hosts` are connections that the caller has opened already, by name."""
        self.workspace, self.journal, self.state = workspace, journal, journal.state
        self.busy = False
        info = self.state.info
        self.secrets = SessionSecrets(journal, workspace.store.vault, secrets)
        variables = ChainMap(self.secrets.stand_ins, self.secrets.values, info.variables)
        self.inbox = Inbox(journal, self._vet)
        self.redactor = Redactor(workspace.store.redaction_key, self._known_secrets)
        self._namer = Namer(self.secrets, journal, self.redactor)
        self.inbox.on_answered = self._announce_names
        self.toolbox = wire(workspace, journal, self.inbox.ask, self.redactor, variables, self.secrets, hosts)
        self._hosts = [each.context.host for each in self.toolbox.by_host.values()]
        self.host = self.toolbox.on(info.first_host).context.host
        """The only one, or a rollout's own."""
        self.secrets.keeper = self.toolbox.on(info.first_host).context if info.rollout else None
        self.custody = Custody(workspace.store.locks, info.id, lambda: any(host.secrets for host in self._hosts))
        self.conversation = Conversation(self.toolbox, workspace, self._guidance)
        driver = AgentDriver if info.agent else _DRIVERS[info.mode]
        self.driver = driver(self.toolbox, self.conversation, workspace.settings)
        self.runner = Runner(self.toolbox, self.inbox, self.driver.executor)
        if info.agent:
            self.toolbox.add((*HOST_TOOLS, MakeSecret(self.secrets), *self.driver.tools()))
        elif info.host != NO_HOST:
            knowledge = (Remember(), LoadSkill(self._guidance, self.redactor))
            self.toolbox.add((*HOST_TOOLS, MakeSecret(self.secrets), *knowledge, *self.driver.tools()))
            if taken := next((tool.name for tool in workspace.tools if tool.name in self.toolbox.tools), None):
                raise UsageError("tool.name_taken", name=taken)
            self.toolbox.add(workspace.tools)

    def _known_secrets(self) -> Iterator[str]:
        for host in self._hosts:
            yield from host.secrets
        yield from self.secrets.known
        yield from self.workspace.secrets()

    def _announce_names(self, answer: Answer) -> Answer:
        """A note can reach the model while a call is open."""
        if (told := self._namer.announce()) and not answer.note:
            self.conversation.tell("plan", told)
        return answer.model_copy(update={"note": answer.note and f"{answer.note}\n{told}".strip()})

    def _guidance(self) -> Guidance:
        return load_guidance(self.workspace.home.settings)

    def _vet(self, question: Question, answer: Answer) -> Answer:
        confirms = question.kind is QuestionKind.PLAN and answer.choice.startswith("confirm")
        # A secret in an edit that this choice drops must not stand in its way.
        unused = ([] if confirms else ["steps", "proof"]) + ([] if answer.choice == "retry" else ["check"])
        answer = self._namer.in_answer(answer.model_copy(update=dict.fromkeys(unused)))
        if confirms:
            confirmation(self.state, answer, self.toolbox.context.variables)
        return answer

    @asynccontextmanager
    async def driving(self) -> AsyncIterator[None]:
        """Holds the lock, with the state up to date and any crash settled."""
        if self.busy:
            raise UsageError("run.already_running")
        with ExitStack() as stack:
            try:
                stack.enter_context(self.journal.store.locks.hold(self.state.info.id))
            except StoreFailure:
                if not self.journal.is_new:  # Nobody else knows a new session, and the run will offer a way on.
                    raise
            self.busy = True
            try:
                self.journal.catch_up()
                self.secrets.catch_up()
                self.journal.emit(*(ev.QuestionWithdrawn(id=id) for id in self.state.errand_questions))
                if self.state.run and not self.state.run.paused:
                    settle_crash(self.state, self.journal.emit)
                    self.journal.withhold(*self.state.questions)
                yield
                if names := await self.secrets.take_back(dict(zip(self.toolbox.by_host, self._hosts, strict=True))):
                    self.conversation.tell("plan", TAKEN_BACK.format(names=", ".join(names)))
            finally:
                self.busy, self.inbox.early_answer = False, None
                self.custody.claim()  # Before the next call can get at the session.
                self.runner.reset()
                self.driver.executor.lookout.leave()
                self._flush()

    def _flush(self) -> None:
        if self.journal.is_new and self.state.seq == 1:
            return
        try:
            self.journal.flush()
        except StoreFailure as failure:
            self.journal.go_unrecorded(failure)
            self.journal.emit(ev.Error(phrase=failure.phrase))
            self.journal.flush()

    async def send(
        self,
        text: str,
        attachments: Sequence[Attachment] = (),
        *,
        force_plan: bool = False,
        replace: int | None = None,
    ) -> ExitCode:
        """Starts a run. With `replace`, the run that started at that event and all after it are dropped first."""
        start = self._message(text, attachments, force_plan)
        self.workspace.model()
        async with self.driving():
            if replace is not None:
                self._rewind(replace)
            if self.state.blocks_messages:
                raise UsageError("run.plan_in_the_way")
            self._abandon_paused_run()
            files = tuple(
                file
                if file.is_image
                else file.model_copy(update={"content": self._namer.named(file.content, attached=True)})
                for file in attachments
            )
            return await self._run(
                start.model_copy(update={"text": self._namer.named(start.text), "attachments": files})
            )

    def _message(self, text: str, attachments: Sequence[Attachment], force_plan: bool) -> ev.RunStarted:
        text, info = valid_text(text).strip(), self.state.info
        if info.agent:
            raise UsageError("mcp.takes_no_messages")
        if info.hosts and (self.workspace.settings.model or "").lower().partition(":")[0] == EMBEDDED:
            raise UsageError("hosts.not_for_embedded")
        if info.host == NO_HOST:
            force_plan = False
        elif text.split(maxsplit=1)[:1] == ["/plan"]:
            text, force_plan = text.removeprefix("/plan").strip(), True
        if force_plan and info.mode is Mode.CHECKLIST:
            raise UsageError("run.plan_needs_guided_mode")
        if not (text or attachments):
            raise UsageError("run.plan_needs_goal" if force_plan else "run.empty_message")
        if size(text) > MESSAGE_LIMIT:
            raise UsageError("run.message_too_long")
        check_count(attachments)
        return ev.RunStarted(text=text, force_plan=force_plan)

    async def call(self, call: Call, client: str, heard: int = 0) -> ExitCode:
        """An outside agent's call is a run of its own, or joins the one that waits at its plan's question."""
        async with self.driving():
            state, toolbox = self.state, self.toolbox
            if state.question and state.question.kind not in PLAN_QUESTIONS:
                raise UsageError("mcp.question_in_the_way")
            if state.live_plan and toolbox.intent(call) and toolbox.is_change(call):
                raise UsageError("mcp.plan_in_the_way")
            if call.name == ProposePlan.name:  # An answer to the old draft must not fit the new one.
                self.journal.emit(*(ev.QuestionWithdrawn(id=id) for id in state.questions))
            opening = ev.RunResumed() if state.run else ev.RunStarted(text=client, continued=True)
            reply = ev.Replied(reply=Reply(calls=(call,), usage=Usage()), parts=toolbox.parts_of([call]), heard=heard)
            self.journal.emit(opening, reply)
            if self.custody.is_elsewhere:
                self.journal.emit(ev.RunPaused())
                return ExitCode.WAITING
            return await self.runner.run(self._drive)

    async def withdraw_call(self) -> ExitCode:
        """An outside agent takes back its call that waits for an answer. A plan's own questions stay."""
        async with self.driving():
            if not (self.state.run and self.state.open_calls):
                raise UsageError("mcp.nothing_to_withdraw")
            interrupt(self.state, Interruption.stop(phrase("mcp.withdrawn")), self.journal.emit)
            self.journal.emit(ev.RunResumed())
            return await self.runner.run(self._drive)

    async def _run(self, start: ev.RunStarted) -> ExitCode:
        self.journal.emit(start)
        if told := self._namer.announce():
            self.conversation.tell("plan", told)
        self.driver.open_run()
        return await self.runner.run(self._drive)

    async def _drive(self) -> None:
        if self.toolbox.tools and self.workspace.mcp and not self.state.info.agent:
            self.toolbox.add(await available_tools(self.workspace.mcp, self.journal.emit))
        await self.driver.drive()

    async def resume(self, answer: Answer | None = None) -> ExitCode:
        """Asks the open question again, or goes on with a run that broke."""
        async with self.driving(), AsyncExitStack() as held:
            if answer:
                self.inbox.check(self.state.question, answer)
            self.inbox.early_answer = answer
            is_runbook = self.state.runbook and self.state.runbook_plan.is_live
            if is_runbook and (left := await self.runner.errand(lambda: self._take_over(held))):
                return left
            if self.state.run:
                self.journal.emit(ev.RunResumed())
                return await self.runner.run(self._drive)
            if not self.state.can_go_on:
                self.journal.emit(ev.Notice(phrase=phrase("run.nothing_to_resume")))
                return self.state.last_end.exit_code if self.state.last_end else ExitCode.FINISHED
            if not self.state.info.agent:
                self.workspace.model()
            return await self._run(ev.RunStarted(text="", continued=True))

    async def _take_over(self, held: AsyncExitStack) -> ExitCode:
        """A runbook's remaining steps need its secrets, and the host to themselves."""
        await self.secrets.obtain(self.state.info.secret_names, self.inbox.ask)
        await self.toolbox.recover()
        with suppress(ConnectionLost):  # The plan can still be cancelled.
            await held.enter_async_context(self.host.claim(self.state.info.claim or self.state.info.id))
        return ExitCode.FINISHED

    def _abandon_paused_run(self) -> None:
        if self.state.run:
            interrupt(self.state, Interruption.stop(), self.journal.emit)
            if self.state.blocks_messages:
                self._cancel_plan()
            end_run(self.state, ExitCode.INTERRUPTED, self.journal.emit, now=time.time())

    def _cancel_plan(self) -> None:
        plan = self.state.plan
        if plan and plan.state not in (PlanState.DONE, PlanState.CANCELLED):
            self.journal.emit(ev.PlanMoved(state=PlanState.CANCELLED))
            self.conversation.tell("plan", prompts.PLAN_ABORTED.format(steps=prompts.step_lines(plan)))

    def _rewind(self, to: int) -> None:
        if all(run.seq != to for run in self.state.runs):
            raise UsageError("run.no_such_message")
        self._abandon_paused_run()
        if self.state.plan and self.state.plan_seq > to:
            self._cancel_plan()
            self.journal.emit(ev.PlanDismissed())
        self.journal.emit(ev.Rewound(to=to))

    async def cancel(self) -> None:
        """Cancels the open run, the plan and every grant."""
        async with self.driving():
            self._abandon_paused_run()
            self._cancel_plan()
            if any(host.grants for host in self.state.hosts.values()):
                self.journal.emit(ev.Granted(key=None))

    async def record(self, event: ev.PermissionChanged | ev.PlanDismissed) -> None:
        """For the changes that a user may make at any time, also during a run."""
        if self.state.info.agent and isinstance(event, ev.PermissionChanged):
            raise UsageError("mcp.tier_is_fixed")
        async with nullcontext() if self.busy else self.driving():
            if not isinstance(event, ev.PlanDismissed) or (self.state.plan and not self.state.blocks_messages):
                self.journal.emit(event)

    async def undo(
        self, consent: Consent | str, *, plan: int | None = None, step: int | None = None, path: str | None = None
    ) -> ExitCode:
        async with self.driving():
            scope = self.state.undoable(plan=plan, step=step, path=path)

            async def work() -> ExitCode:
                await self.secrets.obtain(secrets_for_undo(self.state, scope), self.inbox.ask)
                undo = Undo(self.toolbox, self.conversation, self.workspace.settings, consent)
                return ExitCode.FINISHED if await undo.run(scope) else ExitCode.FAILED

            return await self.runner.errand(work)

    async def clear_host(self) -> ExitCode:
        """Removes what the session's commands left on the host: before-images, and the end of their output."""
        changes = [change for change in self.state.ledger.by_call.values() if change.started.change]

        async def clear(host: str) -> SurefootError | None:
            own = [change for change in changes if change.host == host]
            sudo = any(change.started.imaged and analyse(change.subject).sudo for change in own)
            sudo |= any(change.reverse and change.reverse.kept and change.reverse.sudo for change in own)
            try:
                await self.toolbox.on(host).context.host.images.forget(self.state.info.id, sudo=sudo)
            except SurefootError as error:
                return error
            return None

        async def work() -> ExitCode:
            hosts = dict.fromkeys(change.host for change in changes if change.left_traces)
            for error in filter(None, await side_by_side(map(clear, hosts))):
                raise error
            return ExitCode.FINISHED

        async with self.driving():
            return await self.runner.errand(work)

    async def warm_up(self) -> None:
        """Loads the model while the user types. Whatever fails here fails again, visibly, in the run."""
        with suppress(SurefootError):
            await self.workspace.model().load(self.journal.emit)

    async def close(self) -> None:
        self.custody.release()
        await asyncio.gather(*(host.close() for host in self._hosts))
