"""One host's part in an undo: the look, the reversals, and the proof of the result."""

import asyncio
from collections.abc import Sequence

from surefoot.actions.base import Halt, Petition
from surefoot.core import events as ev
from surefoot.core.actions import Action
from surefoot.core.checks import CheckResult
from surefoot.core.effects import Effect, EffectKind, effects
from surefoot.core.events import Authority, CallEnded, CallStatus
from surefoot.core.harm import harm
from surefoot.core.hosts import scoped
from surefoot.core.messages import Call
from surefoot.core.settings import Settings
from surefoot.core.state.ledger import Undoable
from surefoot.core.text import spelt_path
from surefoot.core.undo import Reversibility, Role, UndoStatus
from surefoot.core.values import Phrase, phrase
from surefoot.core.vitals import Vitals
from surefoot.engine.casualties import fallen, harmed_since
from surefoot.engine.context import prompts
from surefoot.engine.context.conversation import Conversation
from surefoot.engine.drains import Drain
from surefoot.policy.gate import Intent, RestoreFiles, RunCommand
from surefoot.policy.undo.course import may_have_lost_data, way_back
from surefoot.policy.undo.model import Course, Deed, Reversal, Stage
from surefoot.policy.undo.services import Fallen, start_again
from surefoot.tools.checks import holds_unasked
from surefoot.tools.hindsight import Hindsight
from surefoot.tools.toolbox import Toolbox, require_same_machine
from surefoot.tools.undo import SERVICE_STAGES, carry_out, run_ordered

_STATES = (
    EffectKind.SERVICE_STARTED,
    EffectKind.SERVICE_STOPPED,
    EffectKind.SERVICE_FAILED,
    EffectKind.PORT_LISTENS,
    EffectKind.PORT_CLOSED,
)


class Reversing:
    hindsight: Hindsight
    course: Course

    def __init__(
        self,
        toolbox: Toolbox,
        conversation: Conversation,
        settings: Settings,
        drains: Sequence[Drain],
        *,
        unattended: bool,
    ) -> None:
        self._toolbox, self._conversation, self._settings = toolbox, conversation, settings
        self._context, self._state = toolbox.context, toolbox.context.journal.state
        self.host, self.drains, self._unattended = toolbox.context.place.name, drains, unattended
        self.problems: list[Phrase] = []
        self.differences: list[Effect] = []
        self.did_any = self.did_harm = False
        self._casualties: set[str] = set()

    async def look(self, scope: Undoable, later: Sequence[Deed], *, is_fresh: bool) -> None:
        """If the changes are `is_fresh`, any service that is down may be their doing."""
        await require_same_machine(self._context)
        for changes in filter(None, (scope.left, scope.changes)):
            down = await fallen(self._context, changes, is_fresh=is_fresh) if self._settings.vitals else Fallen()
            self._casualties = {*down.still_down}
            harmed = None if is_fresh else harmed_since(self._state, changes[0])
            self.hindsight = Hindsight(self._toolbox, changes, harmed, later, down)
            self.course = await self.hindsight.course()
            if any(each.stage not in SERVICE_STAGES for each in self.course.reversals):
                break

    async def is_as_shown(self) -> bool:
        """Looks again. A new conflict would leave a mix that nobody has agreed to."""
        shown, self.course = self.course, await self.hindsight.course()
        return all(item in shown.items for item in self.course.items if item.role is Role.CONFLICT)

    @property
    def lasting(self) -> list[str]:
        """The commands that cannot be taken back whole."""
        return [deed.subject for deed in self.hindsight.deeds if _mark(deed) is not Reversibility.FULL]

    def require_plainly_safe(self) -> None:
        if any(may_have_lost_data(deed) or _mark(deed) is Reversibility.NONE for deed in self.hindsight.deeds):
            raise Halt(CallStatus.REFUSED, phrase("undo.crosses_irreversible"))
        if self.course.has_doubt or any(each.stage in (Stage.OWN, Stage.PACKAGES) for each in self.course.reversals):
            raise Halt(CallStatus.REFUSED, phrase("undo.needs_a_person"))

    async def clear(self) -> None:
        """What the gate would refuse half way stops all of it before it begins."""
        course = self.course
        paths = tuple(each.name for each in course.reversals if each.move)
        intents: list[Intent] = [
            RestoreFiles(paths),
            *(RunCommand(each.command) for each in course.reversals if each.command),
        ]
        for intent in intents:
            await self._context.gate.clear(
                Petition(intent, ordered=Authority.USER), Call(id="", name="undo", arguments="")
            )

    async def _repeat(self, actions: Sequence[tuple[str, Action]]) -> None:
        try:
            await repeat(self._toolbox, actions)
        except Halt:
            self.did_harm = True
            raise

    async def perform(self, agreed: set[str]) -> None:
        hindsight, course = self.hindsight, self.course
        deeds, ledger = hindsight.deeds, self._state.ledger
        must_look = self._settings.vitals and (agreed or self._casualties)
        baseline = ledger.by_call[deeds[0].id].baseline if must_look else None
        before = baseline and await self._context.host.vitals()
        proof = await self._standing_proof() if agreed else None
        await self._repeat(beginning(self.drains) if agreed else ())
        self._context.emit(ev.UndoStarted(changes=tuple(deed.id for deed in deeds)))
        due = [each for each in course.reversals if each.key in agreed]
        paths, commands = [each.name for each in due if each.move], [each.command for each in due if each.command]
        async with self._toolbox.guard.around(paths, commands, sudo=any(each.deeds[0].sudo for each in due)):
            tried = await carry_out(hindsight, course, agreed)
        tried += await self._start_dependents(before, [each for each, _ in tried]) if before else []
        failed = [(each, ended) for each, ended in tried if ended.status is not CallStatus.OK]
        done = {each.identity for each, _ in tried} - {each.identity for each, _ in failed}
        # Only another look shows what is back. A restart or an own `undo` leaves nothing to see.
        only_writes = all(deed.image is None for deed in deeds)
        after = course if only_writes or not tried else await hindsight.course()
        unseen = (Stage.OWN, *SERVICE_STAGES)
        remaining = [r for r in course.reversals if (only_writes or r.stage in unseen) and r.identity not in done]
        remaining += [] if only_writes else [each for each in after.reversals if each.stage not in unseen]
        reasons = self.problems = [
            *{ended.call.id: _failure(r.command or r.name, ended) for r, ended in failed}.values()
        ]
        reasons += [item.phrase for item in after.items if item.role is Role.CONFLICT][:5]
        declined = {each.key for each in course.reversals} - agreed
        remaining = [each for each in remaining if each.key not in declined]  # Some were conflicts a moment ago.
        not_back = [] if failed else [each.name for each in remaining]
        reasons += [phrase("undo.not_back", name=spelt_path(name)) for name in not_back[:5]]
        reasons += [phrase("undo.owner_not_back", name=spelt_path(name)) for name in after.disowned[:5]]
        differences: tuple[Effect, ...] = ()
        if baseline and before:
            started = {each.name for each, _ in tried if each.stage is Stage.START and each.what != "reread"}
            broken, differences = await self._prove(baseline.vitals, before, started)
            reasons += broken
            self.did_harm = bool(broken)
        if proof and not await holds_unasked(self._context, proof):
            reasons.append(phrase("undo.proof_fails", command=proof))
            self.did_harm = True
        self.did_harm |= bool(failed)
        left = after.conflicted | {deed.id for each in remaining for deed in each.deeds}
        self.did_any = bool(done)
        if left and not done:  # A restart is not undone while all the files that it loaded stay.
            left |= {deed.id for deed in deeds if deed.footprint.restarts_something}
        self.differences = [
            each.model_copy(update={"detail": f"{each.detail} {self.host}".strip()}) for each in differences
        ]
        hide = self._context.redactor.redact_literals
        self.problems = [each.rewritten(hide) for each in reasons]
        self._settle(deeds, left, self.problems, differences, is_halted=bool(failed))
        if done:
            names = ", ".join(dict.fromkeys(str(i.phrase) for i in course.items if i.role is Role.REVERSES))
            self._conversation.tell(
                "plan", prompts.UNDONE.format(what=scoped(self.host and f"on {self.host}:", hide(names)[:2000]))
            )
        await self._repeat(ending(self.drains) if agreed and not self.did_harm else ())

    async def _start_dependents(self, before: Vitals, done: Sequence[Reversal]) -> list[tuple[Reversal, CallEnded]]:
        """The undo stopped a service to put its files back, and systemd then stopped those that require it."""
        stopped, started = ({each.name for each in done if each.stage is stage} for stage in SERVICE_STAGES)
        paused = next((each for each in done if each.stage is Stage.STOP and each.name in started), None)
        if paused is None:
            return []
        was_up = {name for name, service in before.daemons.items() if service.alive} - stopped
        now = (await self._context.host.vitals(services=was_up)).services or {}
        course = Course()
        start_again(course, paused.deeds[0], [name for name in was_up if name in now and not now[name].alive])
        return await carry_out(self.hindsight, course, {each.key for each in course.reversals})

    async def _standing_proof(self) -> str | None:
        """One that held before the plan, and still does, must hold after the undo."""
        plan = self._state.plans.get(self._state.ledger.by_call[self.hindsight.deeds[0].id].plan_id or "")
        if not (plan and plan.proof and plan.proof_before is CheckResult.HOLDS) or plan.proof_hosts or self.drains:
            return None
        return plan.proof if await holds_unasked(self._context, plan.proof) else None

    async def _prove(
        self, baseline: Vitals, before: Vitals, started: set[str]
    ) -> tuple[list[Phrase], tuple[Effect, ...]]:
        """Compares with the host before the changes. What others have stopped since is only named."""
        earlier = now = await self._context.host.vitals(services=started)
        if started and self._settings.hold:
            self._context.emit(ev.Progress(phrase=phrase("verdict.holding", seconds=f"{self._settings.hold:g}")))
            await asyncio.sleep(self._settings.hold)
            now = await self._context.host.vitals(services=started)
        was_up = {name for name, service in before.daemons.items() if service.alive} & baseline.daemons.keys()
        owed = started | was_up | self._casualties
        broken = [each.phrase for each in harm(baseline, earlier, now, (), started) if each.name in owed]
        return broken, tuple(effect for effect in effects(baseline, now.brief()) if effect.kind in _STATES)

    def _settle(
        self,
        deeds: Sequence[Deed],
        left: set[str],
        problems: list[Phrase],
        differences: tuple[Effect, ...],
        *,
        is_halted: bool,
    ) -> None:
        ledger = self._state.ledger.by_call
        finished = [deed for deed in deeds if deed.id not in left and ledger[deed.id].stands]
        writes = (deed for deed in deeds if deed.write and ledger[deed.id].stands)
        self._context.emit(
            *(ev.FileSettled(call_id=d.id, path=d.subject, state="left" if d.id in left else "undone") for d in writes)
        )
        commands = [deed for deed in finished if not deed.write and ledger[deed.id].has_way_back]
        lasting = {deed.id for deed in commands if may_have_lost_data(deed) or _mark(deed) is Reversibility.NONE}
        lasting |= {deed.id for deed in commands} & self.course.kept
        stays = lasting or any(_mark(deed) is Reversibility.NONE for deed in deeds)
        if stays and not (problems or self.course.reversals or any(deed.tried for deed in deeds)):
            problems.append(phrase("undo.nothing_reversible"))
        status = UndoStatus.PARTLY_UNDONE if self.did_any else UndoStatus.NOT_UNDONE
        self._context.emit(
            ev.UndoEnded(
                status=status if problems else UndoStatus.UNDONE,
                undone=tuple(deed.id for deed in commands if deed.id not in lasting),
                spent=tuple(sorted(lasting)),
                # What a failure held up is simply still to do.
                left=() if is_halted else tuple(deed.id for deed in deeds if deed.id in left and not deed.write),
                problems=tuple(problems),
                differences=differences,
                unattended=self._unattended,
            )
        )


def _mark(deed: Deed) -> Reversibility:
    return way_back(deed.footprint, deed.gaps, has_undo=bool(deed.undo and deed.is_made)).mark


def _failure(command: str, ended: CallEnded) -> Phrase:
    if ended.exit_code is None and ended.phrase:
        return ended.phrase
    return phrase("undo.command_failed", command=command, output=ended.output.strip()[-300:])


def beginning(drains: Sequence[Drain]) -> list[tuple[str, Action]]:
    return [(drain.step.host, action) for drain in drains for action in drain.step.actions]


def ending(drains: Sequence[Drain]) -> list[tuple[str, Action]]:
    return [(drain.step.host, action) for drain in reversed(drains) for action in drain.ending]


async def repeat(toolbox: Toolbox, actions: Sequence[tuple[str, Action]]) -> None:
    for host, action in actions:
        if (ended := await run_ordered(toolbox.on(host), action)).status is not CallStatus.OK:
            raise Halt(CallStatus.FAILED, _failure(action.subject, ended).on(host))
