"""The one step executor: `when`, planned actions, checks and evidence, for plans, checklists and runbooks."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import Literal

from surefoot.actions.base import NOT_RUN, Context, Halt, Outcome, Petition
from surefoot.actions.run import RunAction
from surefoot.core.actions import Action
from surefoot.core.checks import CheckResult, result_of
from surefoot.core.events import CallEnded, CallStatus, Checked, Examined, Finding, Notice, ProofChecked, StepMoved
from surefoot.core.messages import Call
from surefoot.core.plan import Cause, CheckKind, Evidence, Mode, Plan, Step, StepState, When
from surefoot.core.questions import repeat_question
from surefoot.core.settings import Settings
from surefoot.core.state.ledger import ChangeState
from surefoot.core.values import Phrase, phrase
from surefoot.engine.interruption import side_by_side
from surefoot.engine.lookout import Lookout
from surefoot.engine.probing import Looks, Prober, no_look
from surefoot.engine.watch import Watch
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.tools.checks import on_all
from surefoot.tools.toolbox import Toolbox, call_for, intent_of

CHECK_PATIENCE = 3.0
"""Seconds for which a read-only check is tried again, since a service may still be starting."""
_CHECK_OUTPUT = 2000
_REASONS = {
    Cause.CHECK_FAILED: "run.check_failed",
    Cause.ACTION_FAILED: "run.last_change_failed",
    Cause.DENIED: "run.change_denied",
    Cause.HOLDS: "fleet.already_holds",
    Cause.EARLIER: "fleet.done_earlier",
    Cause.NOTHING_CHANGED: "fleet.nothing_changed",
    Cause.SUPERSEDED: "fleet.superseded",
    Cause.BY_USER: "run.skipped_by_the_user",
}


async def _patiently(attempt: Callable[[], Awaitable[Outcome]]) -> Outcome:
    deadline, pause = time.monotonic() + CHECK_PATIENCE, 0.05
    while (outcome := await attempt()).status is CallStatus.FAILED and (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause := pause * 2, left))
    return outcome


class StepExecutor:
    def __init__(self, toolbox: Toolbox, settings: Settings) -> None:
        self._toolbox, self.lookout = toolbox, Lookout(toolbox, settings)
        self._prober = Prober(toolbox, self.lookout)
        self._journal = toolbox.context.journal
        self._state = self._journal.state
        self._ahead: dict[int, Outcome] = {}
        """What the next steps' checks gave, as of `_looked_at`."""
        self._looked_at = -1
        self._is_whole: dict[str, bool] = {}

    def step(self, index: int) -> Step:
        return self._state.the_plan().steps[index]

    def _context(self, index: int) -> Context:
        return self._toolbox.on(self.step(index).host).context

    def move(
        self,
        index: int,
        state: StepState,
        cause: Cause | None = None,
        *,
        evidence: Evidence | None = None,
        result: str | None = None,
        reason: Phrase | None = None,
    ) -> None:
        why = {"cause": cause, "reason": reason or self.reason(index, cause), "result": result}
        title = self.step(index).title
        self._context(index).emit(StepMoved(index=index, title=title, state=state, evidence=evidence, **why))

    def reason(self, index: int, cause: Cause | None) -> Phrase | None:
        if cause is Cause.HARM:
            return self._state.the_run().new_failures[0].phrase
        if cause is Cause.CHECK_FAILED and self.step(index).check_result is CheckResult.CANNOT_TELL:
            return phrase("run.check_cannot_tell")
        return phrase(_REASONS[cause]) if cause in _REASONS else None

    async def skip_twin(self, index: int) -> bool:
        """A step for several hosts runs once on a server that has two names among them."""
        step = self.step(index)
        served = [s.host for s in self._state.the_plan().steps[:index] if s.part_of and s.part_of == step.part_of]
        if other := await self.lookout.twin(step.host, served):
            self.move(index, StepState.SKIPPED, Cause.EARLIER, reason=phrase("hosts.same_server", other=other))
        return other is not None

    async def run(self, index: int) -> Cause | None:
        """Settles a running step by its own actions and check, or leaves it running and says why it cannot."""
        try:
            return await self._run(index)
        finally:
            self._prober.end_step()

    async def _run(self, index: int) -> Cause | None:
        attempt, ahead = self._state.attempt, self.step(index).overtaken or self._changed_before(index)
        # What an earlier session did counts only while nothing ahead of it has had to be done again.
        start = 0 if ahead else self.step(index).done
        if cause := None if attempt.ended or self.step(index).owed else await self._why_not(index, start, ahead):
            self.move(index, StepState.SKIPPED, cause)
            return None
        if ahead and (start := await self._start_again(index)) < 0:
            return Cause.DENIED
        if failed := await self._run_actions(index, start):
            with suppress(ConnectionLost):  # The action's own failure says more.
                await self.lookout.after_changes()
            return Cause.DRIFTED if failed.finding is Finding.DRIFT else Cause.ACTION_FAILED
        step = self.step(index)
        idle = not (self._state.ledger.of_step(step.id) or not all(a.shows_its_work for a in step.actions[start:]))
        if idle and any(ended.finding is Finding.SUPERSEDED for ended in attempt.ended.values()):
            self.move(index, StepState.SKIPPED, Cause.SUPERSEDED)
        elif not ((idle and step.held_before) or await self.check_after(index, look_ahead=True)):
            return Cause.CHECK_FAILED
        elif idle and step.held_before is not False:
            self.move(index, StepState.SKIPPED, Cause.EARLIER if start else Cause.HOLDS)
        elif not (cause := self.obstacle(index)):
            self.settle(index)
        return cause

    async def _start_again(self, index: int) -> int:
        """Where to start, or -1. A command that has run may be due again, or may be one that must not run twice."""
        step, context = self.step(index), self._context(index)
        commands = (action for action in step.actions[: step.done] if action.is_shell)
        changes = [action.subject for action in commands if context.gate.judge(intent_of(action)).change]
        if step.when is When.CHANGED or not changes:
            return 0
        again = phrase("fleet.repeat_after_change", host=context.place.label)
        answer = await context.ask(repeat_question(again, "\n".join(changes)))
        return {"allow": 0, "it_ran": step.done}.get(answer.choice, -1)

    def _changed_before(self, index: int) -> bool:
        """A command that failed counts only if its step was then done: otherwise the plan went on without it."""
        plan = self._state.the_plan()
        # A drain on a balancer gives this host nothing to reload.
        drains = {step.id for step in plan.steps if step.temporary and step.hosts != plan.steps[index].hosts}
        done = {step.id for step in plan.steps if step.state is StepState.DONE}
        return any(
            change.stands and (change.state is not ChangeState.FAILED or change.step_id in done)
            for change in self._state.ledger.of_plan(plan.id)
            if change.step_id not in (plan.steps[index].id, *drains) and not change.is_check
        )

    async def _why_not(self, index: int, start: int, ahead: bool) -> Cause | None:
        step = self.step(index)
        if step.when is When.NEEDED and step.held_before is not None:
            return (Cause.EARLIER if start else Cause.HOLDS) if step.held_before else None
        if start and start == len(step.actions) and (step.when is When.ALWAYS or step.held_before is not False):
            return Cause.EARLIER
        if step.when is When.CHANGED and not (ahead or step.held_before is False or await self.differences(index)):
            return Cause.NOTHING_CHANGED
        return None

    async def differences(self, index: int) -> list[Outcome]:
        """For each of the step's files that is not as wanted: its diff, or what is in the way. It changes nothing."""
        found = []
        for action in (action for action in self.step(index).actions if action.shows_its_work):
            try:
                petition = (await self._toolbox.prepare(call_for(action, "look", host=self.step(index).host))).petition
                found.append(Outcome(output=petition.shown.get("diff", "") if petition else ""))
            except Halt as halt:
                found += [] if halt.outcome.status is CallStatus.OK else [halt.outcome]
            except HostError as error:
                found.append(Outcome(CallStatus.UNKNOWN, phrase=error.phrase))
        return found

    async def _run_actions(self, index: int, start: int) -> CallEnded | None:
        """The first that does not succeed. Those after it are recorded too, so that the step is not done without."""
        key, failed, actions = self._state.attempt.key, None, self.step(index).actions
        guard = self.lookout.guards[host := self.step(index).host]
        for number, action in islice(enumerate(actions), start, None):
            call = call_for(action, f"s{key}a{number}", host=host)
            guard.more_follows = any(self._is_allowed(each, index) for each in actions[number + 1 : number + 2])
            if number == len(actions) - 1:
                self._prober.send_with(call, index)
            if failed is None and (ended := await self._once(call)).status is not CallStatus.OK:
                failed = ended
            elif call.id not in self._state.attempt.ended:
                self._toolbox.end(call, NOT_RUN)
        await guard.after()
        return failed

    def _is_allowed(self, action: Action, index: int) -> bool:
        return self._context(index).gate.authority(Petition(intent_of(action), action=action), index) is not None

    async def _once(self, call: Call) -> CallEnded:
        return self._state.attempt.ended.get(call.id) or await self._toolbox.run(call)

    # Checks

    async def probe(self, index: int) -> Outcome:
        return (await self._prober.steps([index]))[index]

    def _readable(self, indexes: Iterable[int]) -> list[int]:
        return [index for index in indexes if self.step(index).check_kind is CheckKind.READ]

    async def check_before(self, index: int, *, changing: bool = True) -> None:
        """A step that may be skipped looks ahead: on a host that is as wanted, one exchange shows it."""
        await self.prove_before()
        step, steps = self.step(index), self._state.the_plan().steps
        if step.check_kind is not CheckKind.READ or step.held_before is not None:
            return
        if index not in self._ahead or self._looked_at != self._state.activity:
            sure = step.when is When.ALWAYS
            reach = list(
                takewhile(lambda i: steps[i].hosts == step.hosts, range(index, index + 1 if sure else len(steps)))
            )
            vitals = partial(Watch.request, before=True, sudo=self._may_sudo(reach), only_after_failure=not sure)
            self._ahead = await self._prober.steps(self._readable(reach), vitals if changing else no_look)
            self._looked_at = self._state.activity
        self._record(index, "before", self._ahead.pop(index))

    def _may_sudo(self, indexes: Iterable[int]) -> bool:
        """Whether these steps have a change with sudo that is approved already."""
        allowed = ((i, action) for i in indexes for action in self.step(i).actions if self._is_allowed(action, i))
        verdicts = (self._context(i).gate.judge(intent_of(action)) for i, action in allowed)
        return any(verdict.sudo and verdict.change for verdict in verdicts)

    async def check_all_before(self) -> None:
        await self.prove_before()
        indexes = self._readable(range(len(self._state.the_plan().steps)))
        for index, outcome in zip(indexes, await side_by_side(map(self.probe, indexes)), strict=True):
            self._record(index, "before", outcome)

    async def check_after(self, index: int, *, attempt: int | None = None, look_ahead: bool = False) -> bool:
        """True for a step without a usable check. A check that is a change runs once for each `attempt`."""
        step, passed = self.step(index), True
        if step.usable_check:
            if step.check_kind is CheckKind.CHANGE:
                outcome = await self._run_check(step, f"s{attempt or self._state.attempt.key}c")
            else:
                outcome = await _patiently(lambda: self._probe_after(index, look_ahead))
            self._record(index, "after", outcome)
            passed = outcome.status is CallStatus.OK
        await self.lookout.after_changes()
        if passed and self._state.is_replayed(step) and self._state.loop.told["brief"]:
            self._is_whole[step.id] = await self._was_done_whole(index)
        return passed and (not step.block or await self._pace(index))

    async def _run_check(self, step: Step, call_id: str) -> Outcome:
        """One that is a change. It goes no further than the first host where it fails."""
        outcomes = {}
        for number, host in enumerate(step.hosts or ("",)):
            ended = await self._once(
                call_for(RunAction(run=step.check or ""), f"{call_id}{number or ''}", "check", host)
            )
            output = ended.output or (ended.remark if ended.exit_code is None else "")
            outcomes[host] = Outcome(ended.status, output, ended.exit_code)
            if ended.status is not CallStatus.OK:
                break
        return on_all(outcomes)

    async def _pace(self, index: int) -> bool:
        """A host's last step answers for what must keep the change from the next: harm, or the canary's proof."""
        plan, step = self._state.the_plan(), self.step(index)
        if not any(each.block == step.block and each.host != step.host for each in plan.steps[index + 1 : index + 2]):
            return True
        block = [each for each in plan.steps if each.block == step.block]
        ids, hosts = {each.id for each in block}, {each.host for each in block}
        changed = list(dict.fromkeys(c.host for c in self._state.ledger if c.step_id in ids and c.host and c.stands))
        if changed[-1:] != [step.host]:
            return True
        # A proof that runs on each of them speaks for each, once no later step is to come there.
        if plan.proof and len(changed) == 1 and plan.steps[-1].id in ids and hosts <= {*plan.proof_hosts}:

            async def prove() -> Outcome:
                return (await self._prober.on(step.hosts, {None: plan.proof or ""}, no_look))[None]

            if result_of((outcome := await _patiently(prove)).exit_code) is CheckResult.FAILS:
                self._record(index, "after", replace(outcome, output=f"$ {plan.proof}\n{outcome.output}"), plan.proof)
                return False
        await self.lookout.pace(changed)
        return True

    async def _probe_after(self, index: int, look_ahead: bool) -> Outcome:
        self._ahead = await self._prober.after(index, look_ahead=look_ahead)
        self._looked_at = self._state.activity
        return self._ahead.pop(index)

    async def _was_done_whole(self, index: int) -> bool:
        """For a runbook's step that the model finished: whether its files are in place, and its commands have run."""
        step, gate = self.step(index), self._context(index).gate
        made = [change.action.key for change in self._state.ledger.of_step(step.id) if change.is_made and change.action]
        commands = (each for each in step.actions[step.done :] if each.is_shell and gate.judge(intent_of(each)).change)
        return all(command.key in made for command in commands) and not await self.differences(index)

    async def prove_before(self) -> None:
        plan = self._state.the_plan()
        if plan.proof and plan.proof_before is None:
            await self.prove("before")

    async def prove(self, when: Literal["before", "final"], vitals: Looks = no_look) -> CheckResult:
        proof, hosts = self._state.the_plan().proof or "", self._state.the_plan().proof_hosts

        async def once() -> Outcome:
            return (await self._prober.on(hosts, {None: proof}, vitals))[None]

        outcome = await (once() if when == "before" else _patiently(once))
        result = result_of(outcome.exit_code)
        self._journal.emit(
            ProofChecked(command=proof, when=when, result=result, output=self._output(outcome), hosts=hosts)
        )
        return result

    async def examine(self) -> None:
        """The last look: at the server, at the checks that a later step may have broken, and at the proof."""
        run, plan = self._state.the_run(), self._state.concerned_plan
        if run.examined:
            return
        harm, is_watched = await self.lookout.conclude(), any(each.baseline for each in run.hosts.values())
        if not (harm or is_watched or (plan and plan.id in (each.id for each in self._state.confirmed))):
            return
        harm += await self.lookout.at_end()
        held = {watch for watch in self.lookout.watches.values() if watch.held}
        if held:
            self._prober.forget()
        try:
            if plan:
                await self._recheck(plan, partial(Watch.after_proof, deliver=harm.extend))
            for watch in (
                held - {self.lookout.watches[host] for host in plan.proof_hosts} if plan and plan.proof_hosts else ()
            ):
                harm += await watch.look_again()
        except ConnectionLost:
            self._journal.emit(Notice(phrase=phrase("run.not_rechecked")))
            if not harm:
                return
        self._journal.emit(Examined(harm=tuple({(each.host, each.name): each for each in harm}.values())))

    async def _recheck(self, plan: Plan, vitals: Looks) -> None:
        def is_due(step: Step) -> bool:
            held = step.check_passed or step.regressed or (step.was_met and step.held_before)
            fresh = self._prober.still_holds(step.hosts, step.check) and not step.regressed
            return bool(step.is_closed and held and self._state.must_last(step) and not fresh)

        due = self._readable(index for index, step in enumerate(plan.steps) if is_due(step))
        outcomes: dict[int, Outcome] = {}
        while len(outcomes) < len(due):
            outcomes |= await self._prober.steps(due[len(outcomes) :])
        for index, outcome in outcomes.items():
            self._record(index, "final", outcome)
        if plan.proof and self._prober.still_holds(plan.proof_hosts, plan.proof):
            self._journal.emit(
                ProofChecked(command=plan.proof, when="final", result=CheckResult.HOLDS, hosts=plan.proof_hosts)
            )
        elif plan.proof:
            await self.prove("final", vitals)

    def _output(self, outcome: Outcome) -> str:
        """For a check that did not run, why."""
        return outcome.output[-_CHECK_OUTPUT:] or (self._toolbox.describe(outcome) if outcome.exit_code is None else "")

    def _record(
        self, index: int, when: Literal["before", "after", "final"], outcome: Outcome, command: str | None = None
    ) -> None:
        if outcome.exit_code is None and when == "before":  # Denied or cut off, it says nothing either way.
            return
        result, command = result_of(outcome.exit_code), command or self.step(index).check or ""
        found = {"passed": result is CheckResult.HOLDS, "result": result, "output": self._output(outcome)}
        self._journal.emit(Checked(index=index, command=command, when=when, hosts=self.step(index).hosts, **found))

    # Evidence

    def evidence(self, index: int, *, worked: bool) -> Evidence:
        """For a step whose check, if it has one, has just passed."""
        step = self.step(index)
        if step.check_kind is CheckKind.READ and step.held_before is False and step.check_passed:
            return Evidence.VERIFIED
        return Evidence.WORKED if worked and self._is_whole.get(step.id, True) else Evidence.CLAIMED

    def obstacle(self, index: int) -> Cause | None:
        """Why a step cannot be done although its check, if any, has passed."""
        attempt, is_guided = self._state.attempt, self._state.the_plan().mode is Mode.GUIDED
        went_round = is_guided and attempt.denied and self.evidence(index, worked=True) is not Evidence.VERIFIED
        if attempt.last_change is CallStatus.DENIED or went_round:
            return Cause.DENIED
        if attempt.last_change is not CallStatus.OK:
            return Cause.ACTION_FAILED
        return Cause.HARM if self._state.the_run().new_failures else None

    def settle(self, index: int, result: str | None = None) -> None:
        """Ends a guided step whose check, if it has one, has just passed."""
        if obstacle := self.obstacle(index):
            self.move(index, StepState.FAILED, obstacle)
        else:
            evidence = self.evidence(index, worked=self._state.attempt.worked)
            self.move(index, StepState.DONE, evidence=evidence, result=result)
