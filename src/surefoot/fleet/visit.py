"""One host's turn in a rollout: what earlier sessions left, then a session of its own."""

import asyncio
import json
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from surefoot.core import events as ev
from surefoot.core.fold import fold
from surefoot.core.plan import CheckKind, Mode
from surefoot.core.questions import Answer, Ask, Question, QuestionKind, question
from surefoot.core.rollouts import Cell, HostProgress, HostStatus
from surefoot.core.text import digest
from surefoot.core.values import Phrase, UsageError, phrase
from surefoot.engine import prompts
from surefoot.engine.opening import new_journal
from surefoot.engine.session import Engine
from surefoot.engine.workspace import Workspace
from surefoot.fleet.backlog import Backlog, Earlier, Identity, identities, unsettled
from surefoot.fleet.connections import Connections
from surefoot.fleet.host_run import HostRun
from surefoot.fleet.model import Job, Member, Report
from surefoot.fleet.progress import progress_of
from surefoot.store.journal import Journal
from surefoot.store.rollouts import Rollouts, Visit
from surefoot.store.store import Store
from surefoot.tools.undo import undo, undoable


def _fingerprint(*values: object) -> str:
    return digest(json.dumps(values, sort_keys=True).encode())[:24]


class HostVisit:
    def __init__(
        self, workspace: Workspace, job: Job, member: Member, connections: Connections, ask: Ask, report: Report
    ) -> None:
        self._workspace, self._job, self._member = workspace, job, member
        self._connections, self._ask, self._report = connections, ask, report
        self._rollouts = Rollouts(workspace.store)
        self._place = _fingerprint(member.name, member.target, connections.cwd(member), job.ssh_config)
        self._lock = f"host-{self._place}"
        self._variables = _fingerprint(connections.variables(member))
        self._continued: list[Earlier] = []
        self._relays: dict[str, asyncio.Task[None]] = {}

    def _visits(self) -> list[Visit]:
        return self._rollouts.visits(self._place, self._job.runbook.goal, self._job.file)

    def _exclusively(self) -> AbstractContextManager[None]:
        return self._workspace.store.locks.hold(self._lock, patience=0)

    def _engine(self, journal: Journal, workspace: Workspace | None = None, *, secrets: bool = False) -> Engine:
        values = self._connections.secrets(self._member) if secrets else {}
        return Engine(workspace or self._workspace, journal, values, self._connections.host(self._member))

    def _new_engine(self, workspace: Workspace) -> Engine:
        journal = new_journal(
            workspace,
            self._member.target,
            mode=Mode.GUIDED,
            cwd=self._connections.cwd(self._member),
            ssh_config=self._job.ssh_config,
            rollout=self._job.id,
            variables=self._connections.variables(self._member),
            secret_names=self._member.secret_names,
        )
        return self._engine(journal, workspace, secrets=True)

    def _earlier(self, visit: Visit) -> Earlier:
        events = self._workspace.store.events(visit.session)
        return Earlier(visit, fold(events), events)

    def _backlog(self, visits: list[Visit]) -> Backlog:
        backlog = Backlog()
        since = max((visit.started_at for visit in visits if visit.finished), default=0)
        for earlier in map(self._earlier, unsettled(visits, self._variables)):
            visit = earlier.visit
            same_work = visit.rollout == self._job.id or (earlier.was_cut_short and visit.started_at > since)
            continued = same_work and visit.variables == self._variables and not visit.finished
            backlog.add(earlier, continued=continued)
            self._continued = [*self._continued, earlier] if continued else []
        return backlog

    async def apply(self, *, again: bool) -> HostProgress:
        """`again` marks a repeated request, which must not retry a host that has failed."""
        while again and self._workspace.store.locks.is_held(self._lock):
            await asyncio.sleep(1)  # The first request is still at work.
        with self._exclusively():
            visits = self._visits()
            if own := [visit for visit in visits if visit.rollout == self._job.id]:
                earlier = self._earlier(own[-1])
                known = progress_of(self._member.name, earlier.state, live=False)
                if known.succeeded or (again and not earlier.was_cut_short):
                    return known
            await self._connections.prepare(self._member, changing=True)
            for visit in unsettled(visits, self._variables):
                if visit.variables == self._variables and (blocked := await self._take_over(visit)):
                    return blocked
            engine = self._new_engine(self._workspace)
            run = HostRun(engine, self._job.runbook, self._backlog(visits))
            run.restore_earlier = self._restore_earlier
            job = self._job
            self._rollouts.add_visit(
                engine.state.info.id, job.id, self._place, job.runbook.goal, job.file, self._variables
            )
            engine.journal.listener = lambda event: self._watch(engine, event)
            try:
                await run.apply()
            except asyncio.CancelledError:
                self._report(progress_of(self._member.name, engine.state, live=False))
                raise
            finally:
                for relay in self._relays.values():
                    relay.cancel()
            return progress_of(self._member.name, engine.state, live=False)

    async def _take_over(self, visit: Visit) -> HostProgress | None:
        """Closes an unfinished session, unless it holds a change that nobody has agreed to repeat."""
        engine = self._engine(Journal.open(self._workspace.store, visit.session), secrets=True)
        if engine.state.run is None:
            return None
        async with engine.driving():
            await engine.toolbox.recover()
        if command := self._earlier(visit).doubt:
            asked = phrase("fleet.repeat_command", host=self._member.name)
            answer = await self._ask(question(QuestionKind.APPROVAL, asked, options=("allow", "deny"), command=command))
            if answer.choice != "allow":
                blocked = {"status": HostStatus.FAILED, "reason": phrase("fleet.in_doubt"), "output": command[:300]}
                return progress_of(self._member.name, engine.state, live=False).model_copy(update=blocked)
        await engine.cancel()
        return None

    async def _restore_earlier(self, step: Identity) -> None:
        for earlier in reversed(self._continued):
            index = earlier.failed_step
            if index is not None and step & identities(earlier.state.the_plan().steps)[index]:
                await self._restore(earlier.visit, index)

    def _watch(self, engine: Engine, event: ev.AnyEvent) -> None:
        if isinstance(event, ev.StepMoved) and engine.state.current_step == event.index and engine.busy:
            self._report(progress_of(self._member.name, engine.state, live=True))
        elif isinstance(event, Question) and event.kind is not QuestionKind.STEP_FAILED:
            self._relays[event.id] = asyncio.create_task(self._relay(engine, event))
        elif isinstance(event, ev.QuestionWithdrawn) and event.id in self._relays:
            self._relays.pop(event.id).cancel()

    async def _relay(self, engine: Engine, asked: Question) -> None:
        """Only an overrun is the user's to decide: the one confirmation allows nothing beyond the runbook."""
        choice = "deny"
        if asked.kind is QuestionKind.TIMEOUT:
            overran = phrase("fleet.overran", host=self._member.name, **asked.phrase.values)
            choice = (await self._ask(question(asked.kind, overran, command=asked.command))).choice
        with suppress(UsageError):
            engine.inbox.answer(Answer(id=asked.id, choice=choice))

    async def check(self) -> HostProgress:
        await self._connections.prepare(self._member, changing=False)
        unrecorded = replace(self._workspace, store=Store(None))
        engine = self._new_engine(unrecorded)
        try:
            cells = await HostRun(engine, self._job.runbook, self._backlog(self._visits())).check()
        finally:
            engine.journal.flush()
            unrecorded.store.close()
        steps = engine.state.the_plan().steps
        status, reason = HostStatus.UNCHANGED, None
        if Cell.DRIFTED in cells:
            status = HostStatus.DRIFTED
            reason = phrase("fleet.does_not_hold", title=steps[cells.index(Cell.DRIFTED)].title)
        elif unchecked := [step for step in steps if step.check_kind is CheckKind.CHANGE]:
            reason = phrase("fleet.not_checked", title=unchecked[0].title)
        return HostProgress(name=self._member.name, status=status, cells=cells, reason=reason)

    async def undo(self, step: int | None) -> HostProgress:
        """A host on which there was nothing to undo comes back `pending`."""
        restored, refusal = 0, None
        with self._exclusively():
            for visit in reversed(self._visits()):
                if visit.rollout == self._job.id:
                    count, why = await self._restore(visit, step)
                    restored, refusal = restored + count, refusal or why
        status = HostStatus.NOT_UNDONE if refusal else HostStatus.UNDONE if restored else HostStatus.PENDING
        return HostProgress(name=self._member.name, status=status, reason=refusal)

    async def _restore(self, visit: Visit, step: int | None) -> tuple[int, Phrase | None]:
        """How many files were restored, and why another was not."""
        engine = self._engine(Journal.open(self._workspace.store, visit.session))
        events: list[ev.AnyEvent] = []
        engine.journal.listener = events.append
        scope = undoable(engine.state, step=step)
        if not scope.changes:
            return 0, None
        await self._connections.connect(self._member, sudo=any(change.sudo for change in scope.changes))
        async with engine.driving():
            await engine.toolbox.recover()
            if restored := await undo(engine.toolbox.context, scope):
                engine.conversation.tell("plan", prompts.UNDONE.format(paths=", ".join(restored)))
        notices = (event.phrase for event in events if isinstance(event, ev.Notice))
        return len(restored), next((n for n in notices if n.code not in ("tool.restored", "tool.not_undoable")), None)
