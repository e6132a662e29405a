"""A rollout from start to end: secrets, preflight, one question, then the batches."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import nullcontext

from surefoot.core import events as ev
from surefoot.core.actions import RunAction
from surefoot.core.plan import Mode
from surefoot.core.questions import Answer, Question, QuestionKind, question
from surefoot.core.rollouts import Cell, HostChanged, HostProgress, HostStatus, RolloutEvent, RolloutStatus
from surefoot.core.values import ExitCode, UsageError, phrase
from surefoot.engine.inbox import Inbox, operator
from surefoot.engine.workspace import Workspace
from surefoot.fleet.connections import Connections
from surefoot.fleet.members import SecretValues
from surefoot.fleet.model import UNANSWERED, Approval, Member, Reach
from surefoot.fleet.pacing import Pace, largest_batch
from surefoot.fleet.record import Record
from surefoot.fleet.site import Site
from surefoot.fleet.sudo import PASSWORD_VARIABLE, SharedSudo
from surefoot.policy.shell import analyse
from surefoot.store.journal import Journal
from surefoot.store.store import Store

_NOT_STARTED = (Cell.PENDING, Cell.HOLDS, Cell.SKIPPED)
_STATUSES = {
    ExitCode.FINISHED: RolloutStatus.FINISHED,
    ExitCode.WAITING: RolloutStatus.WAITING,
    ExitCode.INTERRUPTED: RolloutStatus.INTERRUPTED,
}


class RolloutDriver:
    def __init__(self, workspace: Workspace, record: Record, secrets: SecretValues) -> None:
        self._workspace, self.record, self._secrets = workspace, record, secrets
        self.listener: Callable[[RolloutEvent], None] = lambda event: None
        # A rollout's questions belong to no session, so their log is kept in memory.
        started = ev.SessionStarted(
            id=record.id, host=ev.NO_HOST, mode=Mode.GUIDED, permission=workspace.settings.permission
        )
        self._journal = Journal.create(Store(None), started)
        self._journal.listener = self._pass_on
        self.inbox = Inbox(self._journal, lambda question, answer: None)
        self.inbox.on_waiting = self._answer_if_unattended
        self._work: asyncio.Future[ExitCode] | None = None
        self._ending: ExitCode | None = None
        self._attended, self._changing, self._yes = True, False, False

    def _pass_on(self, event: ev.AnyEvent) -> None:
        if isinstance(event, ev.Question | ev.QuestionWithdrawn | ev.Notice):
            self.listener(event)

    def _report(self, progress: HostProgress) -> None:
        if progress.status is not HostStatus.PENDING:
            self.listener(HostChanged(host=self.record.update(progress), at=time.time()))

    async def _ask(self, asked: Question) -> Answer:
        if self._yes and asked.kind is QuestionKind.APPROVAL:  # It approves the runbook, and no repeat.
            return Answer(id=asked.id, choice="deny")
        return await self.inbox.ask(asked)

    def stop(self, exit_code: ExitCode = ExitCode.INTERRUPTED) -> None:
        if self._ending is None:
            self._ending = exit_code
            if self._work:
                self._work.cancel()

    def detach(self) -> None:
        self._attended = False
        if asked := self.inbox.question:
            self._answer_if_unattended(asked)

    def _answer_if_unattended(self, asked: Question) -> None:
        if self._attended:
            return
        if not self._changing:
            self.stop(ExitCode.WAITING)
        elif choice := UNANSWERED.get(asked.kind):  # One host's question must not cut the others short.
            self.inbox.answer(Answer(id=asked.id, choice=choice))

    async def _reach(self) -> Reach:
        description = self.record.description
        if description.temporal:
            from surefoot.fleet.temporal.client import Workers

            return await Workers.connect(self.record, self._report)
        sudo = SharedSudo(os.environ.get(PASSWORD_VARIABLE))
        job = description.job
        connections = Connections(self._workspace, job, self._secrets, sudo, self._ask, self._journal.emit)
        return Site(self._workspace, job, connections, description.connections, self._ask, self._report)

    async def _drive(self, work: Callable[[Reach], Awaitable[ExitCode]]) -> ExitCode:
        async def with_reach() -> ExitCode:
            reach = await self._reach()
            try:
                return await work(reach)
            finally:
                await reach.close()

        try:
            if self._ending is None:
                self._work = asyncio.ensure_future(with_reach())
                return await self._work
        except asyncio.CancelledError:
            if self._ending is None:
                raise
        finally:
            ending, self._ending, self._work = self._ending, None, None
            self._attended, self._changing = True, False
        assert ending is not None
        return ending

    async def run(self, *, yes: bool) -> ExitCode:
        record, self._yes = self.record, yes
        if record.status is RolloutStatus.UNDONE:
            raise UsageError("fleet.already_undone", id=record.id)
        with nullcontext() if record.description.check else record.store.locks.hold(record.id):
            if not (record.is_stored or record.description.check):
                record.create()
            record.save(RolloutStatus.RUNNING, record.description)
            exit_code = ExitCode.FAILED
            try:
                exit_code = await self._drive(self._check if record.description.check else self._apply)
            finally:
                cancelled = record.status is RolloutStatus.CANCELLED
                record.save(record.status if cancelled else _STATUSES.get(exit_code, RolloutStatus.FAILED))
            return exit_code

    def _outcome(self) -> ExitCode:
        return ExitCode.FINISHED if all(host.succeeded for host in self.record.hosts.values()) else ExitCode.FAILED

    async def _get_secrets(self) -> None:
        if self.record.description.temporal:
            return
        for name in self._secrets.missing(m for m in self.record.members if not self.record.hosts[m.name].succeeded):
            answer = await self._ask(question(QuestionKind.PASSWORD, phrase("fleet.secret_value", name=name)))
            if answer.choice != "submit" or "\0" in (answer.value or ""):
                raise UsageError("fleet.secret_missing", name=name)
            self._secrets.prompted[name] = answer.value or ""

    async def _check(self, reach: Reach) -> ExitCode:
        await self._get_secrets()
        await reach.check(self.record.members)
        return self._outcome()

    async def _apply(self, reach: Reach) -> ExitCode:
        record = self.record
        if await reach.rejoin():
            return self._outcome()
        await self._get_secrets()
        tried = {name: host for name, host in record.hosts.items() if host.session}
        # Hosts that were tried before go first: what stopped the rollout then must stop it again now.
        waiting = [member for member in record.members if not record.hosts[member.name].succeeded]
        try:
            return await self._roll(reach, sorted(waiting, key=lambda member: member.name not in tried))
        finally:
            for host in tried.values():
                if record.hosts[host.name].status is HostStatus.READY:  # Its turn never came, so its failure stands.
                    self._report(host)

    async def _roll(self, reach: Reach, waiting: list[Member]) -> ExitCode:
        record = self.record
        await reach.preflight(waiting)
        ready = [member for member in waiting if record.hosts[member.name].status is HostStatus.READY]
        if not ready:
            return self._outcome()
        review = phrase("fleet.review", steps=len(record.description.job.runbook.steps), hosts=len(ready))
        asked = question(QuestionKind.PLAN, review, options=("confirm", "discard"))
        if not self._yes and (await self._ask(asked)).choice != "confirm":
            record.status = RolloutStatus.CANCELLED
            return ExitCode.FAILED
        description = record.description
        approvals = (*description.approvals, Approval(by=operator(), at=time.time(), hosts=len(ready)))
        record.save(RolloutStatus.RUNNING, description.model_copy(update={"approvals": approvals}))
        self._changing = True
        largest = largest_batch(description.batch, len(record.members))
        proven = sum(host.succeeded for host in record.hosts.values()) >= description.canary
        await reach.apply(ready, Pace(description.canary, largest, description.max_fail, proven))
        return self._outcome()

    async def undo(self, step: int | None) -> ExitCode:
        record = self.record
        steps = len(record.description.job.runbook.steps)
        if step is not None and not 0 <= step < steps:
            raise UsageError("run.no_such_step", number=step + 1, steps=steps)

        async def work(reach: Reach) -> ExitCode:
            await reach.rejoin()
            # Under Temporal, only a host that passed preflight has a worker to ask.
            members = [m for m in record.members if record.hosts[m.name].store or not record.description.temporal]
            before = dict(record.hosts)
            try:
                await reach.undo(members, step)
            finally:
                undone = record.counts[HostStatus.UNDONE] + record.counts[HostStatus.NOT_UNDONE]
                record.save(RolloutStatus.UNDONE if undone else record.status)
            if all(host is before[name] for name, host in record.hosts.items()):
                self.listener(ev.Notice(phrase=phrase("run.nothing_to_undo")))
            for command in self._commands_run(range(steps) if step is None else [step]):
                self.listener(ev.Notice(phrase=phrase("tool.not_undoable", command=command)))
            return ExitCode.FAILED if record.counts[HostStatus.NOT_UNDONE] else ExitCode.FINISHED

        with record.store.locks.hold(record.id):
            return await self._drive(work)

    def _commands_run(self, indexes: Iterable[int]) -> Iterator[str]:
        """The changing commands of the steps that started on some host. The grid knows them under Temporal too."""
        runbook = self.record.description.job.runbook
        for index in indexes:
            if any(host.cells[index] not in _NOT_STARTED for host in self.record.hosts.values()):
                commands = (action.run for action in runbook.steps[index].actions if isinstance(action, RunAction))
                yield from (run for run in commands if not analyse(run, variables=runbook.sample_variables).read_only)
