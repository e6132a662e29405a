"""One host's turn in a rollout: what earlier sessions left, then a session that the engine drives without a model."""

import asyncio
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace

from surefoot.core import events as ev
from surefoot.core.actions import Action
from surefoot.core.events import SecretSource
from surefoot.core.plan import Mode, Step
from surefoot.core.questions import Answer, Ask, Question, QuestionKind, question, repeat_question
from surefoot.core.rollouts import HostProgress, HostStatus
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Undoable
from surefoot.core.text import digest
from surefoot.core.values import SurefootError, phrase
from surefoot.engine.opening import new_journal
from surefoot.engine.session import Engine
from surefoot.engine.undoing import Consent, secrets_for_undo, withdraw, without_idle
from surefoot.engine.watch import CANARY_HOLD, inheritance
from surefoot.engine.workspace import Workspace
from surefoot.fleet.carryover import Carryover, identities, past, unproved_edits, unsettled, was_cut_short
from surefoot.fleet.connections import Connections
from surefoot.fleet.host_undo import HostUndo
from surefoot.fleet.model import Assignment, Member, Report
from surefoot.fleet.progress import OUTPUT_LENGTH, progress_of, runbook_changes, succeeded
from surefoot.fleet.replay import Replay
from surefoot.policy.shell import analyse
from surefoot.store.journal import Journal
from surefoot.store.locks import Busy
from surefoot.store.rollouts import Place, Rollouts, Visit
from surefoot.store.store import Store
from surefoot.store.vault import Secret


def _fingerprint(*values: object) -> str:
    return digest(json.dumps(values, sort_keys=True).encode())[:24]


class HostJob:
    def __init__(
        self, workspace: Workspace, job: Assignment, member: Member, connections: Connections, ask: Ask, report: Report
    ) -> None:
        self._workspace, self._job, self._member = workspace, job, member
        self._connections, self._ask, self._report = connections, ask, report
        self._host, self._rollouts = connections.host(member), Rollouts(workspace.store)
        self._variables = _fingerprint(connections.variables(member), *(each.target for each in member.elsewhere))
        self._secrets: dict[str, str] = {}
        self._generated: list[tuple[Secret, SecretSource]] = []
        self._journals: dict[str, Journal] = {}
        self._continued: list[str] = []
        self._live = HostProgress(name=member.name, status=HostStatus.RUNNING)

    async def _arrive(self, *, changing: bool) -> Place:
        """A host is known by what it says it is, since one server can have many names."""
        member = self._member
        self._secrets = await self._connections.prepare(member, changing=changing)
        if self._job.runbook.generate:
            site = await self._connections.site(member)
            self._generated, self._secrets = self._connections.generated.of_host(site, self._secrets, keep=changing)
        found = await self._host.locate()
        named = _fingerprint(member.name, member.target, self._connections.cwd(member), self._job.ssh_config)
        machine = f"{found.machine}-{_fingerprint(found.folder if self._job.cwd else None)}"
        return Place(member.name, named, machine, _fingerprint(found.login, found.folder))

    def _state(self, session: str) -> SessionState:
        if session not in self._journals:
            self._journals[session] = Journal.open(self._workspace.store, session)
        return self._journals[session].state

    def _engine(self, session: str) -> Engine:
        self._state(session)
        return self._engine_of(self._journals[session])

    def _engine_of(self, journal: Journal) -> Engine:
        hosts = {each.name: self._connections.host(self._member, each) for each in journal.state.info.hosts[1:]}
        engine = Engine(self._workspace, journal, self._secrets, {journal.state.info.first_host: self._host, **hosts})
        engine.inbox.deputy = self._deputy
        return engine

    def _visits(self, place: Place) -> list[Visit]:
        """A session that a person took over may have ended well without the runbook having succeeded."""
        self._journals.clear()
        visits = self._rollouts.visits(place, self._job.runbook.goal, self._job.file)
        return [
            visit._replace(finished=succeeded(self._state(visit.session))) if visit.taken_over else visit
            for visit in visits
        ]

    def _row(self) -> HostProgress:
        sessions = self._rollouts.sessions(self._job.id, self._member.name)
        return progress_of(self._member.name, [self._state(session) for session, _ in sessions])

    @asynccontextmanager
    async def _turn(self, machine: str) -> AsyncIterator[None]:
        """Another name of the same server, or an earlier try at this request, may still be at work."""
        with ExitStack() as held:
            while True:
                with suppress(Busy):
                    held.enter_context(self._workspace.store.locks.hold(f"{self._job.id}-{machine}", patience=0))
                    break
                await asyncio.sleep(0.05)
            yield
            await self._connections.release(self._member)  # That frees its claim for the next in line.

    async def apply(self, *, canary: bool) -> HostProgress:
        place = await self._arrive(changing=True)
        async with self._turn(place.machine):
            visits = self._visits(place)
            if known := self._served_already(place, visits):
                return known
            for engine in self._left_open(visits):
                async with engine.driving():
                    await engine.toolbox.recover()
            async with self._host.claim(place.machine):
                return await self._apply(place, self._visits(place), canary)

    def _served_already(self, place: Place, visits: Sequence[Visit]) -> HostProgress | None:
        own = [visit for visit in visits if visit.rollout == self._job.id and visit.variables == self._variables]
        if not own:
            return None
        if own[-1].login not in ("", place.login):
            twice = phrase("fleet.same_server", other=own[-1].name)
            return HostProgress(name=place.name, status=HostStatus.LEFT_OUT, reason=twice)
        tried_now = own[-1].attempt == self._job.attempt and not was_cut_short(self._state(own[-1].session))
        if not (tried_now or (own[-1].finished and not own[-1].undone_at)):
            return None
        self._rollouts.add_visit(own[-1].session, self._job_row, place, self._variables)
        row = self._row()
        is_twin = own[-1].name != place.name and row.succeeded
        return row.model_copy(update={"reason": phrase("fleet.served_once", other=own[-1].name)}) if is_twin else row

    @property
    def _job_row(self) -> tuple[str, str, str, int]:
        return self._job.id, self._job.runbook.goal, self._job.file, self._job.attempt

    def _unfinished(self, visits: Sequence[Visit]) -> list[SessionState]:
        same = (visit for visit in unsettled(visits, self._variables) if visit.variables == self._variables)
        return [self._state(visit.session) for visit in same if not visit.finished]

    def _left_open(self, visits: Sequence[Visit]) -> list[Engine]:
        return [self._engine(state.info.id) for state in self._unfinished(visits) if state.runbook_plan.is_live]

    def _carryover(self, visits: Sequence[Visit]) -> Carryover:
        carryover = Carryover()
        since = max((visit.started_at for visit in visits if visit.finished), default=0)
        for visit in unsettled(visits, self._variables):
            state, same_variables = self._state(visit.session), visit.variables == self._variables
            same_work = visit.rollout == self._job.id or (was_cut_short(state) and visit.started_at > since)
            continued = same_work and same_variables and not visit.finished
            carryover.add(state, continued=continued, same_variables=same_variables)
            self._continued = [*self._continued, visit.session] if continued else []
        return carryover

    def _steps(self, carryover: Carryover) -> list[Step]:
        return carryover.onto(self._connections.steps(self._member, self._secrets))

    async def _apply(self, place: Place, visits: Sequence[Visit], canary: bool) -> HostProgress:
        carryover = self._carryover(visits)
        steps = self._steps(carryover)
        for index, action in carryover.doubts(steps).items():
            answer = await self._ask(repeat_question(phrase("fleet.repeat_command", host=place.name), action.subject))
            if answer.choice == "deny":
                doubt = {"reason": phrase("fleet.in_doubt"), "output": action.subject[:OUTPUT_LENGTH]}
                return HostProgress(name=place.name, status=HostStatus.FAILED, session=visits[-1].session, **doubt)
            done = past(steps[index], [action] if answer.choice == "it_ran" else [], steps[index].done)
            steps[index] = steps[index].model_copy(update={"owed": True, "done": done})
        for earlier in self._left_open(visits):
            await earlier.cancel()
        engine = self._new_engine(self._workspace, place)
        self._journals[engine.state.info.id] = engine.journal
        for secret, source in self._generated:
            engine.secrets.name(secret, source)
        self._rollouts.add_visit(engine.state.info.id, self._job_row, place, self._variables)
        engine.journal.listener = lambda event: self._watch(engine, event)
        lookout, hold = engine.driver.executor.lookout, self._job.runbook.hold
        lookout.guards[engine.state.info.first_host].always_proves = canary
        for watch in lookout.watches.values():
            watch.hold = max(watch.hold, CANARY_HOLD if canary and watch.hold else 0) if hold is None else hold
        # Harm that an unfinished session did is still harm, although this one finds nothing left to change.
        unfinished = self._unfinished(visits)
        baseline = next(filter(None, map(inheritance, reversed(unfinished))), None)
        inherited = [*filter(None, [baseline]), *(unproved_edits(unfinished[-1]) if unfinished else ())]
        is_sequel = any(change.stands for state in unfinished for change in state.ledger)
        try:
            await self._replay(engine, steps).apply(self._withdraw_earlier, inherited, is_sequel=is_sequel)
        except asyncio.CancelledError:
            self._report(self._row())
            raise
        return self._row()

    def _replay(self, engine: Engine, steps: Sequence[Step]) -> Replay:
        return Replay(engine, self._job.runbook, steps, self._connections.proof_hosts(self._member))

    def _new_engine(self, workspace: Workspace, place: Place) -> Engine:
        journal = new_journal(
            workspace,
            self._member.target,
            mode=Mode.GUIDED,
            cwd=self._connections.cwd(self._member),
            ssh_config=self._job.ssh_config,
            origin=self._job.folder,
            rollout=self._job.id,
            variables=self._connections.variables(self._member),
            secret_names=self._member.secret_names,
            claim=place.machine,
            hosts=self._connections.places(self._member) if self._member.elsewhere else (),
        )
        return self._engine_of(journal)

    async def _withdraw_earlier(self, steps: Sequence[Step], index: int) -> None:
        """Restores what a failed step had written in the sessions that this one continues."""
        for session in reversed(self._continued):
            earlier = self._state(session).runbook_steps()
            for number, key in enumerate(identities(earlier)):
                if key & identities(steps)[index] and not earlier[number].is_closed:
                    await self._withdraw(session, number)

    def _watch(self, engine: Engine, event: ev.AnyEvent) -> None:
        if not engine.busy:
            return
        began = isinstance(event, ev.StepMoved) and engine.state.current_step == event.index
        if began or isinstance(event, ev.Access):
            self._live = progress_of(self._member.name, [engine.state], live=True)
        elif isinstance(event, ev.Progress) and event.total and (event.done < event.total or self._live.transfer):
            self._live = self._live.model_copy(update={"transfer": event})
        elif isinstance(event, ev.CallEnded) and self._live.transfer:
            self._live = self._live.model_copy(update={"transfer": None})
        else:
            return
        self._report(self._live)

    async def _deputy(self, asked: Question) -> Answer:
        """Only a repeat or an overrun is the user's to decide: the confirmation allows nothing beyond the runbook."""
        if "it_ran" in asked.options:
            return await self._ask(repeat_question(asked.phrase, asked.command or ""))
        if asked.kind is not QuestionKind.TIMEOUT:
            return Answer(id=asked.id, choice="deny")
        overran = phrase("fleet.overran", host=self._member.name, **asked.phrase.values)
        return await self._ask(question(asked.kind, overran, command=asked.command))

    async def check(self) -> HostProgress:
        place = await self._arrive(changing=False)
        steps = self._steps(self._carryover(self._visits(place)))
        engine = self._new_engine(replace(self._workspace, store=Store(None)), place)
        try:
            return await self._replay(engine, steps).inspect(place.name)
        finally:
            engine.journal.flush()
            engine.journal.store.close()

    def _sessions(self) -> list[str]:
        return [session for session, _ in self._rollouts.sessions(self._job.id, self._member.name)]

    async def undo(self, step: int | None, consent: Consent) -> HostProgress:
        """A host that the rollout never changed comes back `pending`."""
        name, visits = self._member.name, self._rollouts.sessions(self._job.id, self._member.name)
        if not visits:
            return HostProgress(name=name)
        work = HostUndo([], step)
        try:
            async with self._turn(visits[-1][1]):
                scopes = [
                    (state := self._state(each), state.ledger.undoable(runbook_changes(state, step)))
                    for each in self._sessions()
                ]
                if any(scope for _, scope in scopes):
                    await self._prepare_undo(scopes)
                    sequels = [self._engine(session) for session in self._rollouts.sequels(visits[-1][0])]
                    work = HostUndo([self._engine(session) for session in self._sessions()], step, sequels)
                    await work.run(consent)
        except asyncio.CancelledError:
            self._report(self._row())
            raise
        except SurefootError as error:
            work.refusal = phrase("fleet.host_busy") if isinstance(error, Busy) else error.phrase
            work.did_harm = any(change.tried for session in self._sessions() for change in self._state(session).ledger)
        states = map(self._state, self._sessions())
        changes = (c for state in states for c in without_idle(runbook_changes(state, step), state.info.variables))
        unshown = (each for each in changes if not (each.reverse or each.image if work.items else each.has_way_back))
        ending: dict[str, object] = {"commands": tuple(change.subject for change in unshown if change.stands)}
        ending |= {"preview": work.items} if consent is Consent.LOOK else {"undo_did_harm": work.did_harm}
        refused = {"status": HostStatus.NOT_UNDONE, "reason": work.refusal} if work.refusal else {}
        return self._row().model_copy(update=ending | refused)

    async def _prepare_undo(self, scopes: Sequence[tuple[SessionState, Undoable]]) -> None:
        if any(secrets_for_undo(state, scope) for state, scope in scopes):
            self._secrets = await self._connections.prepare(self._member, changing=False)
        actions = (c.action for state, scope in scopes for c in scope.on(state.info.first_host).changes if c.action)
        await self._connections.connect(self._member, sudo=any(map(_uses_sudo, actions)))

    async def _withdraw(self, session: str, step: int) -> None:
        if any(change.reverse and change.stands for change in runbook_changes(self._state(session), step)):
            async with (engine := self._engine(session)).driving():
                await engine.toolbox.recover()
                await withdraw(engine.toolbox, engine.conversation, runbook_changes(engine.state, step))

    async def clear(self) -> HostProgress:
        """Removes what its sessions left on the host."""
        for session in self._sessions():
            actions = [change.action for change in self._state(session).ledger if change.action and change.left_traces]
            if actions:
                await self._connections.connect(
                    self._member, sudo=not self._member.elsewhere and any(map(_uses_sudo, actions))
                )
                await self._engine(session).clear_host()
        return HostProgress(name=self._member.name)


def _uses_sudo(action: Action) -> bool:
    return action.sudo or (action.is_shell and analyse(action.subject).sudo)
