"""Never lock the operator out: a timer on the host around each change that may, and a new login after it."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import reduce
from operator import or_
from time import monotonic
from typing import Any, Literal

from surefoot.actions.base import Context, Halt
from surefoot.actions.run import job_name
from surefoot.core.access import LOADED_LATER, LOGIN, OF_SSHD, AccessState, Area, area_of
from surefoot.core.events import LOCAL_HOST, Access, CallStatus, StepMoved
from surefoot.core.harm import Harm, HarmKind
from surefoot.core.messages import Call
from surefoot.core.plan import Cause, Mode, Step, StepState
from surefoot.core.questions import QuestionKind, question
from surefoot.core.values import Phrase, SurefootError, phrase
from surefoot.core.verdict import unproved
from surefoot.engine.heartbeat import Heartbeat
from surefoot.engine.logins import HARMS, Logins
from surefoot.engine.reach import can_guard, is_root, reach_of
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.hosts.guard import Report, Timer
from surefoot.policy.gate import ChangeFile, Intent, RunCommand
from surefoot.policy.paths import locate
from surefoot.policy.shell.access import Reach, reach_of_command, reach_of_paths
from surefoot.policy.shell.lifecycle import lifecycle_of

_OUTCOMES = {
    (True, False): "restored",
    (True, True): "restored_in_part",
    (False, True): "not_restored",
    (False, False): "restored_nothing",
}
"""By whether the timer restored anything, and whether it left anything."""


class Guard:
    def __init__(self, context: Context, seconds: int) -> None:
        self._context, self._host, self._seconds = context, context.host, seconds
        self._journal, self._state, self._place = context.journal, context.journal.state, context.place
        self._way = self._state.hosts[self._place.name].access
        self.asks = True
        """Whether anyone is there to keep a lock-out."""
        self.always_proves = False
        """A canary ends with a new login, whatever it has changed."""
        self.more_follows = False
        """Another change comes at once, so the new login can wait for it."""
        self._open: Reach | None = None
        self._job = self._spent = ""
        self._untried = self._must_fail = self._account_is_back = False
        self._refusals: set[bool] = set()
        """Whether with or without sudo, no timer can be armed. Each refusal by sudo is logged."""
        self._logins = Logins(context)
        self._heartbeat = Heartbeat(context, self._beat, self._look)
        if self._way.port:
            self._host.ssh.port = self._host.ssh.port or self._way.port

    @property
    def _timer(self) -> Timer:
        return self._host.timer(self._way.guard)

    def _emit(self, state: AccessState, said: Phrase | None = None, **changes: Any) -> None:
        way = self._way
        fields = {name: getattr(way, name) for name in ("guard", "sudo", "typed", "port", "unloaded", "rehearsed")}
        fields |= changes
        fields["sudo_typed"] = way.sudo_typed or self._host.has_sudo_password
        self._context.emit(Access(state=state, phrase=said, step=self._state.current_step, **fields))

    async def can_guard(self, steps: Sequence[Step]) -> bool | None:
        """`None` for this machine, which needs no login."""
        actions = (action for step in steps if step.runs_on(self._place.name) for action in step.actions)
        return None if self._place.target == LOCAL_HOST else await can_guard(self._host, actions, self._seconds)

    # Around a change

    async def before(self, call: Call, intent: Intent, sudo: bool) -> None:
        """Once the change is allowed, and before it starts."""
        if isinstance(intent, RunCommand):
            reach = await reach_of(self._context, intent, sudo)
            await self._before(reach, "reboot" if reach.reboots else "command", job_name(self._context, call), sudo)
        elif isinstance(intent, ChangeFile):
            await self._before(await reach_of(self._context, intent, sudo), "file", "", sudo)
        if self._must_fail:
            raise Halt(CallStatus.CANCELLED, phrase("tool.not_run"))

    @asynccontextmanager
    async def around(
        self, paths: Iterable[str] = (), commands: Sequence[str] = (), *, sudo: bool = False
    ) -> AsyncIterator[None]:
        """For work outside a run, such as an undo. One new login follows it, and without one the settings go back.

        Calls through the toolbox are guarded by themselves. `paths` and `commands` name what else it touches and runs.
        Raises `SurefootError` if the settings had to go back.
        """
        folder = self._place.folder
        reaches = (reach_of_command(command, self._context.variables, folder) for command in commands)
        reach = reduce(or_, reaches, reach_of_paths(locate(path, folder) for path in paths))
        if reach.areas and self._way.guard and not self._way.seconds:
            # The way back from this work is to the settings of now, not to those from before the plan.
            await self._timer.release()
            self._emit(self._way.state, guard="")
        await self._before(replace(reach, reboots=False), "command", "", sudo)
        self.more_follows = True
        try:
            yield
        except ConnectionLost:
            await self.reconnect()
            self._fail_if_restored()
            raise
        finally:
            self.more_follows = False
        await self._confirm()
        await self._will_lock_out(self._way.unproved if reach.areas else ())
        if self._way.is_cut and self._way.seconds:
            await self._restore()
        if not self._way.is_cut and any(lifecycle_of(command).changes_groups for command in commands):
            await self._host.new_login()
        self._fail_if_restored()

    async def _before(self, reach: Reach, what: Literal["file", "command", "reboot"], job: str, sudo: bool) -> None:
        way, self._job = self._way, job
        if self._place.target == LOCAL_HOST or self._must_fail:
            return
        if reach.reboots:
            await self._confirm()
        if self._ends_login():
            await self._keep(phrase("access.ends_login") if way.seconds else None)
            return
        if reach.reboots and way.is_cut:
            raise Halt(CallStatus.REFUSED, phrase("access.no_reboot"))
        if Area.SSHD in reach.loads and OF_SSHD & {*way.unloaded} and not way.guard:
            await self._refuse_if_it_locks_out(sudo)
        is_risky = reach.areas or (reach.reboots and way.unloaded)
        if is_risky or (reach.runs_script and await is_root(self._context, sudo)):
            await self._arm(reach, what, sudo)
        elif way.seconds:
            await self._beat()

    async def _refuse_if_it_locks_out(self, sudo: bool) -> None:
        """No timer saw this edit, so none could take it back once sshd has loaded it."""
        state = self._way.state
        await self._arm(Reach(), "file", sudo)
        await self._close()
        if self._way.seconds and await self._logins.is_refused_in_trial():
            await self._timer.release()
            self._emit(state, guard="")
            raise Halt(CallStatus.REFUSED, phrase("access.no_load", host=self._place.label))

    def _ends_login(self) -> bool:
        """A model seldom says which step of its checklist it is at."""
        plan = self._state.run and self._state.concerned_plan
        if not plan:
            return False
        idle = (StepState.SKIPPED,) if plan.mode is Mode.CHECKLIST else (StepState.SKIPPED, StepState.PENDING)
        return any(LOGIN in s.stops and s.state not in idle and s.runs_on(self._place.name) for s in plan.steps)

    async def _arm(self, reach: Reach, what: Literal["file", "command", "reboot"], sudo: bool) -> None:
        way, had_sudo = self._way, self._way.sudo
        self._host.other_names.forget()
        await self._close()
        was_armed = way.seconds
        if self._seconds and sudo not in self._refusals:
            if sudo:
                await self._host.prepare_sudo()
            guard, typed = way.guard or secrets.token_hex(6), way.typed or self._host.ssh.was_typed
            self._emit(AccessState.ARMED, guard=guard, sudo=had_sudo or sudo, seconds=self._seconds, typed=typed)
            await self._journal.commit()
            with suppress(HostError):
                report = await self._timer.arm(what, reach.paths, self._job, self._seconds, sudo=sudo)
                if self._read(report):
                    if not self._must_fail:  # The change goes ahead, and needs a timer that has not run out.
                        await self._arm(reach, what, sudo)
                    return
                if "open" in report.phases:
                    self._host.ssh.other_ports = self._logins.ports if reach.reboots else ()
                    self._open, self._heartbeat.last = reach, monotonic()
                    self._heartbeat.start()
                    if reach.areas and not was_armed:
                        self._emit(AccessState.ARMED, phrase("access.armed", seconds=way.seconds), seconds=way.seconds)
                    return
            self._refusals.add(sudo)
        self._untried |= bool(reach.areas)
        said = phrase("access.unguarded", host=self._place.label) if reach.areas and self._seconds else None
        if reach.areas or way.seconds:
            unloaded = self._unloaded(reach, Report(changed=list(reach.paths)))
            self._emit(
                AccessState.UNGUARDED, said, sudo=had_sudo, seconds=was_armed, unloaded=unloaded, rehearsed=False
            )

    @property
    def is_idle(self) -> bool:
        """Whether `after` will have nothing to do."""
        return not (self._open or self._untried or self._way.seconds)

    async def after(self) -> None:
        """Once a change has ended. Raises `SurefootError` if the timer has fired."""
        await self._close()
        if not self.more_follows:
            await self._confirm()
        self._fail_if_restored()

    async def _close(self) -> None:
        reach, self._open = self._open, None
        if reach is None:
            return
        if not self._host.is_connected:
            await self.reconnect()
        if not self._way.seconds or self._read(report := await self._timer.order("close")):
            return
        self._untried |= bool(report.changed or reach.loads or reach.reboots)
        way, unloaded = self._way, self._unloaded(reach, report)
        if unloaded != way.unloaded or (way.rehearsed and report.changed):
            self._emit(AccessState.ARMED, seconds=way.seconds, unloaded=unloaded, rehearsed=False)

    def _unloaded(self, reach: Reach, report: Report) -> tuple[Area, ...]:
        """What the host has seen counts for more than what the command says."""
        edited = LOADED_LATER & {*map(area_of, report.changed), *self._way.unloaded}
        loaded = {*reach.loads, *report.loaded} - {*report.unloaded}
        return () if reach.reboots else tuple(sorted(area for area in edited if area not in loaded))

    def _fail_if_restored(self) -> None:
        must_fail, self._must_fail = self._must_fail, False
        if not must_fail:
            return
        plan, index = self._state.live_plan, self._state.current_step
        why = phrase("access.step_restored").on(self._place.name)
        if plan and index is not None:
            moved = {"index": index, "title": plan.steps[index].title, "cause": Cause.HARM, "reason": why}
            self._journal.emit(StepMoved(state=StepState.FAILED, host=plan.steps[index].host, **moved))
        raise SurefootError(why.code, **why.values)

    # The new login

    async def _confirm(self) -> None:
        await self._close()
        if self._untried:
            await self._prove()
        elif self._way.seconds and not self._way.is_cut:
            await self._disarm(AccessState.UNTOUCHED, None)

    async def _prove(self) -> None:
        way, login, host = self._way, await self._logins.attempt(), self._place.label
        self._untried = False
        if login.state in HARMS:
            if way.seconds and await self._beat():
                return
            said = phrase(f"access.{login.state}{'' if way.seconds else '_unguarded'}", host=host, seconds=way.seconds)
            self._emit(login.state, None if way.state is login.state else said, seconds=way.seconds, why=login.why)
            return
        if spent := self._spent:
            self._spent = ""
            if self._account_is_back:  # The open login may still have the groups of in between.
                await self._host.new_login()
            await self._host.timer(spent).release()
        moved = login.state is AccessState.WORKS and login.port != way.port
        said = phrase(f"access.{login.state}", host=host)
        if login.state is AccessState.WORKS and way.unproved:
            said = phrase("access.unloaded", host=host)
        if moved and login.port:
            said = phrase("access.moved", host=host, port=login.port, alias=self._host.ssh.alias)
        elif moved:
            said = phrase("access.moved_back", host=host)
        await self._disarm(login.state, said, moved=moved, port=login.port if moved else way.port)
        if moved:  # The old port may be the next to close.
            self._host.ssh.port = way.port
            await self._host.new_login()

    async def _disarm(self, state: AccessState, said: Phrase | None, **changes: Any) -> None:
        """A file that nothing has loaded yet has not been proved, so its reverse stays for the restart."""
        way = self._way
        stays = bool(way.guard and way.unloaded)
        if way.seconds and self._read(await (self._timer.order("rest") if stays else self._timer.release())):
            return
        self._emit(state, said, guard=way.guard if stays else "", **changes)

    async def _keep(self, said: Phrase | None) -> None:
        self._open, self._untried = None, False
        if self._way.guard and self._read(await self._timer.release()):
            return
        if self._way.guard or self._way.is_cut:
            self._emit(AccessState.KEPT, said, guard="", unloaded=())

    # The timer

    def _read(self, report: Report) -> bool:
        """Whether the timer has fired."""
        if self._way.guard not in ("", report.name):  # A late answer from a timer that another has replaced.
            return False
        self._logins.ports = report.ports or self._logins.ports
        if report.has_fired and self._way.seconds:
            names = {"host": self._place.label, "names": ", ".join(report.restored), "left": ", ".join(report.left)}
            code = _OUTCOMES[bool(report.restored), bool(report.left)]
            self._open, self._untried, self._spent = None, True, self._way.guard
            self._account_is_back = any(name.startswith("account:") for name in report.restored)
            plan = self._state.live_plan
            is_between_steps = plan and plan.mode is Mode.GUIDED and self._state.current_step is None
            self._must_fail = bool(report.restored or report.left) and not is_between_steps
            lists = {"restored": report.restored, "left": report.left}
            self._emit(AccessState.RESTORED, phrase(f"access.{code}", **names), guard="", unloaded=(), **lists)
        return report.has_fired

    async def _restore(self) -> None:
        self._read(await self._timer.order("restore"))
        await self._prove()

    async def _beat(self) -> bool:
        return self._read(await self._timer.beat(self._job))

    async def _look(self) -> bool:
        return self._read(await self._timer.look())

    def leave(self) -> None:
        """Nothing drives the session any more, so a timer that is armed runs out."""
        self.more_follows = self._must_fail = False
        self._heartbeat.stop()

    async def reconnect(self) -> None:
        """After a crash or a lost connection: waits until a login works, which may take the timer."""
        way = self._way
        if way.seconds and not self._host.is_connected:
            self._heartbeat.last = self._heartbeat.last or monotonic()
            if not (login := await self._logins.wait_for_one(self._heartbeat.last)):
                return
            self._host.ssh.port = login.port
        if way.seconds:
            with suppress(HostError, ConnectionLost):
                if not await self._beat():
                    self._heartbeat.start()

    async def recovered(self) -> None:
        """Every change that was cut short has ended by now, and none of them has been followed by a new login."""
        way, self.more_follows = self._way, False
        if way.seconds and not way.is_cut:
            self._open, self._untried = self._open or Reach(), True
        if self._host.is_connected:
            with suppress(HostError, ConnectionLost):
                await self._confirm()
        self._must_fail &= self._state.current_step is not None

    # The end of a run

    async def conclude(self) -> list[Harm]:
        """A way in that is still cut is harm, and the settings go back unless the user keeps them."""
        way, host = self._way, self._place.label
        if self._place.target == LOCAL_HOST or self._ends_login():
            await self._keep(None)
            return []
        self._untried |= self.always_proves or way.in_doubt or (way.is_cut and not way.seconds)
        kept = None
        with suppress(HostError, ConnectionLost):
            await self._confirm()
            is_to_come = await self._will_lock_out(unproved(self._state, self._place.name))
            code = "access.keep_or_revert_unloaded" if is_to_come else "access.keep_or_revert"
            if way.is_cut and way.seconds and self.asks and await self._is_kept(phrase(code, host=host)):
                kept = HARMS.get(way.state)
                await self._keep(phrase("access.kept"))
            elif way.is_cut and way.seconds and self._host.is_connected:
                await self._restore()
        with suppress(HostError, ConnectionLost):
            await self.reconnect()
            await self._confirm()
        self._must_fail = False
        kinds = (
            HarmKind.RESTORED if self._state.the_run().hosts[self._place.name].restored else None,
            HARMS.get(way.state),
        )
        found = (*kinds, way.state is AccessState.KEPT and kept)
        return [Harm(kind=kind, name=host, host=self._place.name) for kind in found if kind]

    async def _will_lock_out(self, unproved: Sequence[Area]) -> bool:
        """An edit that sshd has not loaded is tried now, since its next restart will have no timer."""
        way, host, state = self._way, self._place.label, self._way.state
        if way.is_cut or not way.guard or OF_SSHD.isdisjoint(unproved):
            return False
        await self._arm(Reach(), "file", way.sudo)
        await self._close()
        if not way.seconds:
            return False
        login = await self._logins.rehearse()
        if login.state in HARMS:
            self._emit(login.state, phrase("access.will_lock_out", host=host), seconds=way.seconds, why=login.why)
        else:
            works = login.state is AccessState.WORKS
            await self._disarm(state, phrase("access.rehearsed", host=host) if works else None, rehearsed=works)
        return way.is_cut

    async def _is_kept(self, asked: Phrase) -> bool:
        answer = asyncio.ensure_future(self._context.ask(question(QuestionKind.ACCESS, asked)))
        try:
            while self._way.seconds and self._host.is_connected and not answer.done():
                await asyncio.wait([answer], timeout=0.1)
            return answer.done() and answer.result().choice == "keep"
        finally:
            answer.cancel()
            await asyncio.gather(answer, return_exceptions=True)
