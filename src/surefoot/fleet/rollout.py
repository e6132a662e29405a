"""A rollout from start to end: secrets, preflight, one question, then the batches."""

import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress

from surefoot.core import events as ev
from surefoot.core.plan import Mode
from surefoot.core.questions import Answer, Question, QuestionKind, question
from surefoot.core.rollouts import HostChanged, HostProgress, HostStatus, RolloutStatus
from surefoot.core.undo import Role
from surefoot.core.values import ExitCode, Phrase, UsageError, phrase
from surefoot.core.vitals import Part
from surefoot.engine.inbox import Inbox, operator
from surefoot.engine.interruption import Interruption
from surefoot.engine.job import Job, Paused
from surefoot.engine.undoing import Consent
from surefoot.engine.workspace import Workspace
from surefoot.fleet.connections import Connections
from surefoot.fleet.direct import DirectDispatcher
from surefoot.fleet.members import MemberSecrets
from surefoot.fleet.model import UNANSWERED, Approval, Dispatcher, Member
from surefoot.fleet.pacing import Pace, largest_batch
from surefoot.fleet.record import Record
from surefoot.hosts.sudo import SharedSudo
from surefoot.store.database import StoreFailure
from surefoot.store.journal import Journal
from surefoot.store.store import Store

_STATUSES = {ExitCode.WAITING: RolloutStatus.WAITING, ExitCode.INTERRUPTED: RolloutStatus.INTERRUPTED}


class RolloutJob(Job):
    def __init__(self, workspace: Workspace, record: Record, secrets: MemberSecrets) -> None:
        # A rollout's questions belong to no session, so their log is kept in memory.
        started = ev.SessionStarted(
            id=record.id, host=ev.NO_HOST, mode=Mode.GUIDED, permission=workspace.settings.permission
        )
        journal = Journal.create(Store(None), started)
        super().__init__(journal, Inbox(journal))
        self._workspace, self.record, self._secrets = workspace, record, secrets
        self._changing, self._yes, self._discarded = False, False, False
        self._commands: dict[str, None] = {}
        self._gathered: list[HostProgress] | None = None
        """While it is a list, reports are only answers and do not change the record."""
        self._unwatched: set[Part] = set()

    def _report(self, progress: HostProgress) -> None:
        if self._gathered is not None:
            self._gathered.append(progress)
        elif progress.status is not HostStatus.PENDING:
            self._commands |= dict.fromkeys(progress.commands)
            news, self._unwatched = set(progress.unwatched) - self._unwatched, self._unwatched | {*progress.unwatched}
            for part in sorted(news) if self._changing else ():
                self.journal.listener(ev.Notice(phrase=phrase(f"verdict.unwatched_{part}")))
            if progress.access and progress.access != self.record.hosts[progress.name].access:
                self.journal.listener(ev.Notice(phrase=progress.access))
            self.journal.listener(HostChanged(host=self.record.update(progress), at=time.time()))

    async def _ask(self, asked: Question) -> Answer:
        if self._yes and asked.kind is QuestionKind.APPROVAL:  # It approves the runbook, and no repeat.
            return Answer(id=asked.id, choice="deny")
        return await self.inbox.ask(asked)

    def unanswered(self, asked: Question) -> None:
        if self._changing and asked.kind in UNANSWERED:  # One host's question must not cut the others short.
            self.inbox.answer(Answer(id=asked.id, choice=UNANSWERED[asked.kind]))
        else:
            super().unanswered(asked)

    async def _dispatcher(self) -> Dispatcher:
        job, limit = self.record.description.job, self.record.description.connections
        if self.record.description.temporal:
            from surefoot.fleet.temporal.client import TemporalDispatcher

            return await TemporalDispatcher.connect(self.record, self._report)
        connections = Connections(self._workspace, job, self._secrets, SharedSudo(), self._ask, self.journal.emit)
        return DirectDispatcher(self._workspace, job, connections, limit, self._ask, self._report)

    async def _drive(self, work: Callable[[Dispatcher], Awaitable[ExitCode]]) -> ExitCode:
        async def dispatched() -> ExitCode:
            dispatcher = await self._dispatcher()
            try:
                return await work(dispatcher)
            finally:
                await dispatcher.close()

        try:
            self.journal.listener(self.journal.state.info)  # It is locked and stored, so its id may be shown.
            return await self.interruptibly(dispatched)
        except Paused:
            return self.pause_code
        except Interruption as why:
            return why.exit_code
        finally:
            self._changing = False

    async def run(self, *, yes: bool) -> ExitCode:
        record, description = self.record, self.record.description
        if record.is_undone:
            raise UsageError("fleet.already_undone", id=record.id)
        self._yes, self._discarded = yes, False
        with nullcontext() if description.check else record.store.locks.hold(record.id):
            if not (record.is_stored or description.check):
                record.create()
            job = description.job.model_copy(update={"attempt": len(description.approvals) + 1})
            record.save(RolloutStatus.RUNNING, job=job)
            exit_code = ExitCode.FAILED
            try:
                exit_code = await self._drive(self._check if description.check else self._apply)
            finally:
                never_began = self._discarded and not record.description.approvals
                record.settle(
                    RolloutStatus.CANCELLED if never_began else _STATUSES.get(exit_code, RolloutStatus.FAILED)
                )
            return exit_code

    def _outcome(self) -> ExitCode:
        return ExitCode.FINISHED if all(host.succeeded for host in self.record.hosts.values()) else ExitCode.FAILED

    async def _get_secrets(self, members: list[Member]) -> list[Member]:
        for member in () if self.record.description.temporal else members:
            await self._secrets.of(member, self._ask)
        return members

    async def _check(self, dispatcher: Dispatcher) -> ExitCode:
        await dispatcher.check(await self._get_secrets(list(self.record.members)))
        with suppress(StoreFailure):  # It is kept only for its report.
            self.record.create()
        return self._outcome()

    async def _apply(self, dispatcher: Dispatcher) -> ExitCode:
        record = self.record
        if await dispatcher.rejoin():
            return self._outcome()
        waiting = await self._get_secrets([m for m in record.members if not record.hosts[m.name].succeeded])
        tried = {name: host for name, host in record.hosts.items() if host.session}
        try:
            # Hosts that were tried before go first: what stopped the rollout then must stop it again now.
            await self._roll(dispatcher, sorted(waiting, key=lambda member: member.name not in tried))
        finally:
            for host in tried.values():
                if record.hosts[host.name].status is HostStatus.READY:  # Its turn never came, so its failure stands.
                    self._report(host)
        return self._outcome()

    async def _roll(self, dispatcher: Dispatcher, waiting: list[Member]) -> None:
        record, description = self.record, self.record.description
        await dispatcher.preflight(waiting)
        ready = [member for member in waiting if record.hosts[member.name].status is HostStatus.READY]
        if not ready:
            return
        review = phrase("fleet.review", steps=len(description.job.runbook.steps), hosts=len(ready))
        asked = question(QuestionKind.PLAN, review, options=("confirm", "discard"))
        self._discarded = not self._yes and (await self._ask(asked)).choice != "confirm"
        if self._discarded:
            return
        approval = Approval(by=operator(), at=time.time(), hosts=len(ready))
        record.save(RolloutStatus.RUNNING, approvals=(*description.approvals, approval))
        self._changing = True
        largest = largest_batch(description.batch, len(record.members))
        proven = sum(host.succeeded for host in record.hosts.values()) >= description.canary
        await dispatcher.apply(ready, Pace(description.canary, largest, description.max_fail, proven))

    async def _gather(self, asking: Awaitable[None]) -> list[HostProgress]:
        answers: list[HostProgress] = []
        self._gathered = answers
        try:
            await asking
        finally:
            self._gathered = None
        return answers

    @property
    def _visited(self) -> list[Member]:
        """Under Temporal, only a host that passed preflight has a worker to ask."""
        return [
            m for m in self.record.members if self.record.hosts[m.name].store or not self.record.description.temporal
        ]

    async def undo(self, step: int | None, consent: Consent) -> ExitCode:
        record, before = self.record, self.record.status
        steps = len(record.description.job.runbook.steps)
        if step is not None and not 0 <= step < steps:
            raise UsageError("run.no_such_step", number=step + 1, steps=steps)
        with record.store.locks.hold(record.id):
            try:
                return await self._drive(lambda dispatcher: self._undo(dispatcher, step, consent))
            finally:
                record.settle(before)

    async def _undo(self, dispatcher: Dispatcher, step: int | None, consent: Consent) -> ExitCode:
        record, description = self.record, self.record.description
        await dispatcher.rejoin()
        looks = {look.name: look for look in await self._gather(dispatcher.look_back(self._visited, step))}
        previews = _previews(looks[member.name] for member in self._visited if member.name in looks)
        self.journal.emit(*previews)
        members = [
            m for m in self._visited if m.name in looks and looks[m.name].preview and not _is_refused(looks[m.name])
        ]
        refused = [look.model_copy(update={"preview": ()}) for look in looks.values() if _is_refused(look)]
        if consent is not Consent.GIVEN:
            self.journal.emit(*(ev.Notice(phrase=phrase("undo.host_not_seen", host=look.name)) for look in refused))
        if consent is Consent.LOOK:
            await self.journal.commit()
            return ExitCode.FINISHED
        plain = [m for m in members if not any(i.unexplained or i.role is Role.CONFLICT for i in looks[m.name].preview)]
        if consent is Consent.ASK and plain:
            asked = question(QuestionKind.UNDO, phrase("undo.question_hosts", hosts=len(plain)))
            if (await self._ask(asked)).choice != "undo":
                return ExitCode.FAILED
        elif consent is Consent.ASK:  # Nobody has agreed to anything. Each of these says where to go on.
            refused += [
                look.model_copy(update={"preview": (), "status": HostStatus.NOT_UNDONE, "reason": _in_doubt(look)})
                for look in (looks[member.name] for member in members)
            ]
            members = []
        restored = record.restored
        self._commands = dict.fromkeys(each for look in looks.values() if not look.preview for each in look.commands)
        order = Approval(by=operator(), at=time.time(), hosts=len(members))
        record.save(RolloutStatus.RUNNING, undos=(*record.description.undos, order))
        for look in refused:
            self._report(look)
        pace = Pace(description.canary, largest_batch(description.batch, len(record.members)), 0)
        await dispatcher.undo(members, step, pace)
        failed = record.counts[HostStatus.NOT_UNDONE]
        notices = [] if record.restored > restored or failed else [phrase("run.nothing_to_undo")]
        notices += [phrase("undo.stopped_on_harm")] * any(record.hosts[each.name].undo_did_harm for each in members)
        notices += [phrase("tool.not_undoable", command=command) for command in self._commands]
        self.journal.emit(*(ev.Notice(phrase=notice) for notice in notices))
        await self.journal.commit()
        return ExitCode.FAILED if failed or (self._commands and record.restored <= restored) else ExitCode.FINISHED

    async def clear_hosts(self) -> ExitCode:
        async def work(dispatcher: Dispatcher) -> ExitCode:
            missed = [each for each in await self._gather(dispatcher.clear(self._visited)) if each.reason]
            self.journal.emit(*(ev.Notice(phrase=phrase("undo.not_cleared", host=each.name)) for each in missed))
            await self.journal.commit()
            return ExitCode.FAILED if missed else ExitCode.FINISHED

        with self.record.store.locks.hold(self.record.id):
            return await self._drive(work)


def _in_doubt(look: HostProgress) -> Phrase:
    return phrase("undo.ask_in_its_session", id=look.session or "")


def _is_refused(look: HostProgress) -> bool:
    return look.status is HostStatus.NOT_UNDONE and not look.preview


def _previews(looks: Iterable[HostProgress]) -> list[ev.UndoPreview]:
    """One for each group of hosts that would go through the same."""
    groups: dict[str, list[HostProgress]] = {}
    for look in (look for look in looks if look.preview):
        groups.setdefault(" ".join(f"{item.phrase} {item.unexplained}" for item in look.preview), []).append(look)
    return [
        ev.UndoPreview(items=group[0].preview, hosts=tuple(sorted(look.name for look in group)))
        for group in groups.values()
    ]
