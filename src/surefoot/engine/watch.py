"""When the host's vitals are taken, and what they say about a run. A look rides on a check wherever one runs."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import count

from surefoot.actions.base import Context
from surefoot.core.access import LOGIN
from surefoot.core.effects import effects
from surefoot.core.events import Baseline, Effects, Notice, Progress
from surefoot.core.harm import Harm, HarmKind, harm, needs_hold, unsettled
from surefoot.core.settings import Settings
from surefoot.core.state import SessionState, Watched
from surefoot.core.state.ledger import Change, ChangeState
from surefoot.core.values import phrase
from surefoot.core.vitals import Vitals
from surefoot.hosts.base import ConnectionLost, HostError, VitalsRequest
from surefoot.hosts.imaging import MOST_PATHS
from surefoot.policy.shell.footprint import footprint
from surefoot.policy.shell.lifecycle import Lifecycle, lifecycle_of

MOST_HOLDS = 4
CANARY_HOLD = 10.0
SETTLE = 1.0
"""Seconds for a service to show that a command has brought it down. A step's own look comes too soon for that."""
START_PATIENCE = 100.0
"""Seconds that a service may take to start or stop. By default systemd gives up after 90."""
RECONNECT_DELAYS = (0.5, 1.5, 3)
_OF_THE_SYSTEM = re.compile(r"/(private/)?etc(/|$)")


def _changes_since(state: SessionState, host: str, seq: int) -> list[Change]:
    return [change for change in state.ledger.on(host) if change.started.seq > seq]


def _keeps_to_own_files(change: Change, variables: Mapping[str, str]) -> bool:
    """Whether it is known to leave `/etc`, packages and the firewall alone. A running command goes by its text."""
    paths = change.files
    if change.action and change.action.is_shell:
        touched, image = footprint(change.subject, variables), change.image
        is_listed = not image.gaps and len(paths) < MOST_PATHS if image else change.state is ChangeState.UNKNOWN
        if not (touched.only_files and change.started.imaged and is_listed):
            return False
        paths += tuple(target.pattern for target in touched.targets)
    return bool(paths) and not any(map(_OF_THE_SYSTEM.match, paths))


def lifecycle_since(state: SessionState, baseline: Baseline, *, with_temporary: bool = False) -> Lifecycle:
    """What has plainly been stopped and started. A `temporary` step's stop excuses a service only until the end."""
    changes = _changes_since(state, baseline.host, baseline.seq)
    plans = {change.plan_id for change in changes}
    steps = [step for plan in state.plans.values() if plan.id in plans for step in plan.steps]
    steps = [step for step in steps if step.runs_on(baseline.host)]
    ignored = set() if with_temporary else {step.id for step in steps if step.temporary}
    found = Lifecycle(frozenset(baseline.stops), frozenset(baseline.starts))
    for change in (change for change in changes if change.action and change.action.is_shell):
        parsed = lifecycle_of(change.subject, state.info.variables)
        found = found.then(replace(parsed, stops=frozenset()) if change.step_id in ignored else parsed)
    return found.then(Lifecycle(frozenset(name for step in steps if step.id not in ignored for name in step.stops)))


def _carried_on(state: SessionState, baseline: Baseline) -> Baseline:
    life = lifecycle_since(state, baseline)
    return Baseline(vitals=baseline.vitals, stops=sorted(life.stops), starts=sorted(life.starts), host=baseline.host)


def inheritance(state: SessionState) -> Baseline | None:
    """What a later session must judge harm by, if it goes on with this one's work."""
    first = state.hosts[state.info.first_host].first_baseline
    return first and _carried_on(state, first)


class Watch:
    def __init__(self, context: Context, settings: Settings) -> None:
        self._context, self._state, self._place = context, context.journal.state, context.place
        self._known = self._state.hosts[self._place.name]
        self._is_on, self.hold = settings.vitals, settings.hold
        self.held: Vitals | None = None
        """The look at the start of the last `at_end`'s hold, if it had one. Earlier checks are then stale."""
        self._sudo = self._had_root = False
        self._latest: tuple[int, Vitals] | None = None
        """The last look, and the state's `activity` at the time."""
        self._reported: Vitals | None = None
        """The look up to which effects have been told."""
        self._whole_at, self._is_partial = 0, False
        """The state's `seq` at the last look at everything, and whether a later one saw only what is running."""

    @property
    def _run(self) -> Watched:
        return self._state.the_run().hosts[self._place.name]

    def _take(self, look: Vitals, *, is_partial: bool = False) -> None:
        self._latest, self._had_root = (self._state.activity, look), self._had_root or look.root
        self._whole_at, self._is_partial = self._whole_at if is_partial else self._state.seq, is_partial

    def _may_be_partial(self) -> bool:
        """In mid-plan, after changes to files outside `/etc`. The run's last look is always whole."""
        plan, changes = self._state.plan, _changes_since(self._state, self._place.name, self._whole_at)
        is_midway = self._reported is not None and plan is not None and plan.is_live and len(plan.open_steps) > 1
        return is_midway and all(_keeps_to_own_files(each, self._state.info.variables) for each in changes)

    def request(self, *, before: bool, sudo: bool = False, only_after_failure: bool = False) -> VitalsRequest | None:
        """For a check to carry: the baseline `before` a step that may change something, or the look after one."""
        run = self._run
        wanted = (
            (run.baseline is None or self._reported is None or (sudo and not self._sudo)) if before else self._is_due
        )
        if not (self._is_on and wanted):
            return None
        is_partial = not before and self._may_be_partial()
        take = partial(self._take, is_partial=is_partial)
        return VitalsRequest(take, self._sudo or sudo, only_after_failure, self._lifecycle().starts, is_partial)

    @property
    def _is_due(self) -> bool:
        run = self._run
        return run.baseline is not None and (run.unwatched_changes or bool(run.new_failures))

    async def _look(self, *, anew: bool = False) -> Vitals:
        if anew or self._latest is None or self._latest[0] != self._state.activity:
            self._take(await self._context.host.vitals(sudo=self._sudo, services=self._lifecycle().starts))
        assert self._latest
        return self._latest[1]

    def _resume_open_baseline(self) -> None:
        """After a run that did harm, this one is judged against the host as it was before that."""
        if self._run.baseline is None and self._known.open_baseline:
            self._context.emit(_carried_on(self._state, self._known.open_baseline))
            self._reported = None

    async def before_change(self, sudo: bool) -> None:
        self._resume_open_baseline()
        run, first_sudo = self._run, sudo and not self._sudo
        if not (self._is_on and (run.baseline is None or self._reported is None or first_sudo)):
            return
        await self.after_changes(whole=True)
        first_look, self._sudo = self._reported is None, self._sudo or sudo
        # Reads since a check carried a look have changed nothing, but a question may have taken long.
        taken, look = self._latest or (-1, None)
        if look is None or taken < self._state.stirred_at or (sudo and not look.root):
            look = await self._look(anew=True)
        self._reported = look
        if run.baseline is not None and first_look:  # An earlier session answers for what had failed by now.
            self._context.emit(Effects(step=None, effects=(), failed=self._failed(look), earlier=True))
        if run.baseline is None:
            unseen = [part for part in look.unknown if part not in self._known.unwatched]
            self._context.emit(Baseline(vitals=look.brief()))
            self._context.emit(*(Notice(phrase=phrase(f"verdict.unwatched_{part}")) for part in unseen))

    def _lifecycle(self, *, with_temporary: bool = False) -> Lifecycle:
        baseline = self._run.baseline
        return lifecycle_since(self._state, baseline, with_temporary=with_temporary) if baseline else Lifecycle()

    async def after_changes(self, *, whole: bool = False) -> None:
        """Tells what the changes since the last look did, and which services have failed."""
        # A path may have turned out to lead into /etc.
        owes_the_rest = self._is_partial and self._run.baseline is not None and (whole or not self._may_be_partial())
        if self._is_due or owes_the_rest:
            self._report(await self._look(anew=owes_the_rest), has_changed=owes_the_rest or self._run.unwatched_changes)

    def _report(self, look: Vitals, *, has_changed: bool) -> None:
        run = self._run
        assert run.baseline
        # A stored baseline is brief, and so compares only with a look that is.
        before, after = (self._reported, look) if self._reported else (run.baseline.vitals, look.brief())
        hide, seen = self._context.redactor.redact_literals, effects(before, after) if has_changed else ()
        found = tuple(each.model_copy(update={"name": hide(each.name)}) for each in seen)
        self._reported = look
        self._context.emit(Effects(step=self._state.current_step, effects=found, failed=self._failed(look)))

    def _failed(self, look: Vitals) -> tuple[Harm, ...]:
        return tuple(each for each in self._harm(look, look, with_temporary=True) if each.definite)

    def _harm(self, earlier: Vitals, now: Vitals, *, with_temporary: bool = False) -> tuple[Harm, ...]:
        baseline, life = self._run.baseline, self._lifecycle(with_temporary=with_temporary)
        assert baseline
        found = harm(baseline.vitals, earlier, now, life.stops, life.starts, life.reloads)
        return tuple(each.model_copy(update={"host": self._place.name}) for each in found)

    async def at_end(self, *, midway: bool = False, canary: bool = False) -> tuple[Harm, ...]:
        """Whatever was started is first watched for a while. `midway`, a temporary step still excuses its stops."""
        self._resume_open_baseline()
        baseline, self.held = self._run.baseline, None
        if baseline is None:
            return ()
        life, hold = self._lifecycle(), max(self.hold, CANARY_HOLD) if canary and self.hold else self.hold
        for delay in (*RECONNECT_DELAYS, 0):
            try:
                found = await self._hold(baseline.vitals, life, hold, midway)
                lost_sudo = self._sudo and self._had_root and LOGIN not in life.stops and not (await self._look()).root
                return (*found, self._of_host(HarmKind.SUDO_LOST)) if lost_sudo else found
            except (ConnectionLost, HostError):
                if life.powers_off or LOGIN in life.stops:
                    return ()
                await asyncio.sleep(delay)
        return (self._of_host(HarmKind.UNREACHABLE),)

    def _of_host(self, kind: HarmKind) -> Harm:
        return Harm(kind=kind, name=self._place.label, host=self._place.name)

    def after_proof(self, deliver: Callable[[tuple[Harm, ...]], None]) -> VitalsRequest | None:
        """For the proof to carry. It may be the first request that a restarted service gets, and crash it."""
        if (held := self.held) is None:
            return None
        return VitalsRequest(lambda look: deliver(self._harm(held, look)), self._sudo, False, self._lifecycle().starts)

    async def look_again(self) -> tuple[Harm, ...]:
        """After a proof that ran on another host."""
        return self._harm(self.held, await self._look(anew=True)) if self.held else ()

    def _ran_a_command(self) -> bool:
        changes = _changes_since(self._state, self._place.name, self._run.baseline.seq if self._run.baseline else 0)
        return any(each.action and each.action.is_shell for each in changes)

    async def _hold(self, baseline: Vitals, life: Lifecycle, hold: float, midway: bool) -> tuple[Harm, ...]:
        await self.after_changes(whole=True)
        now = await self._look()
        must_hold = life.detaches or needs_hold(baseline, now, life.starts)
        if hold and not must_hold and self._ran_a_command():
            await asyncio.sleep(min(hold, SETTLE))
            now = await self._look(anew=True)
            must_hold = needs_hold(baseline, now, life.starts)
        earlier = now
        if hold and must_hold:
            self._context.emit(Progress(phrase=phrase("verdict.holding", seconds=f"{hold:g}")))
            for holds in count(1):
                await asyncio.sleep(hold)
                earlier = self.held = now
                now = await self._look(anew=True)
                slow = any(each.kind is HarmKind.STUCK for each in self._harm(earlier, now))
                if not (holds * hold < START_PATIENCE if slow else holds < MOST_HOLDS and unsettled(earlier, now)):
                    break
        return self._harm(earlier, now, with_temporary=midway)
