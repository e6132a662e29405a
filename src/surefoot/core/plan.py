"""The one plan type, and the table of moves it may make."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import Any, Literal, Self

from surefoot.core.actions import Action, AnyAction
from surefoot.core.checks import CheckResult
from surefoot.core.harm import Harm
from surefoot.core.hosts import scoped
from surefoot.core.text import digest
from surefoot.core.undo import Gap
from surefoot.core.values import Phrase, Value, phrase


class Mode(StrEnum):
    GUIDED = "guided"
    CHECKLIST = "checklist"


class StepState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"


class PlanState(StrEnum):
    DRAFT = "draft"
    EXECUTING = "executing"
    DONE = "done"
    CANCELLED = "cancelled"
    TERMINATED = "terminated"


class Evidence(StrEnum):
    VERIFIED = "verified"
    WORKED = "worked"
    CLAIMED = "claimed"


class CheckKind(StrEnum):
    READ = "read"
    CHANGE = "change"  # not provably read-only: gated, and run once per attempt
    VACUOUS = "vacuous"  # cannot fail, so it counts as none and never runs


class When(StrEnum):
    """When a runbook's step runs. A model's steps always do."""

    NEEDED = "needed"
    CHANGED = "changed"
    ALWAYS = "always"


class Cause(StrEnum):
    """Why a step failed, or was skipped."""

    CHECK_FAILED = "check_failed"
    ACTION_FAILED = "action_failed"
    DRIFTED = "drifted"
    DENIED = "denied"
    HARM = "harm"
    GAVE_UP = "gave_up"
    CUT_SHORT = "cut_short"

    HOLDS = "holds"
    EARLIER = "earlier"
    NOTHING_CHANGED = "nothing_changed"
    SUPERSEDED = "superseded"
    BY_USER = "by_user"
    CONCLUDED = "concluded"


class RunVerdict(StrEnum):
    PROVED = "proved"
    UNPROVED = "unproved"
    UNCHANGED = "unchanged"
    FAILED = "failed"


class Break(StrEnum):
    """What cut a run short."""

    STOP = "stop"
    CRASH = "crash"
    CONNECTION_LOST = "connection_lost"
    PROVIDER_ERROR = "provider_error"
    ERROR = "error"
    CYCLE = "cycle"
    ROUND_LIMIT = "round_limit"
    NUDGES_EXHAUSTED = "nudges_exhausted"


Conclusion = Literal["resolved", "blocked"]

PLAN_MOVES: dict[Mode, dict[PlanState, set[PlanState]]] = {
    Mode.GUIDED: {
        PlanState.DRAFT: {PlanState.DRAFT, PlanState.EXECUTING, PlanState.CANCELLED},
        PlanState.EXECUTING: {PlanState.DRAFT, PlanState.DONE, PlanState.CANCELLED},
    },
    Mode.CHECKLIST: {
        PlanState.EXECUTING: {PlanState.DONE, PlanState.TERMINATED, PlanState.CANCELLED},
        PlanState.TERMINATED: {PlanState.EXECUTING, PlanState.DONE, PlanState.CANCELLED},
    },
}

_GUIDED_STEP_MOVES = {
    StepState.PENDING: {StepState.RUNNING, StepState.SKIPPED},
    StepState.RUNNING: {StepState.DONE, StepState.FAILED, StepState.SKIPPED},
    StepState.FAILED: {StepState.RUNNING, StepState.SKIPPED},
}
_CLOSING = {StepState.DONE, StepState.SKIPPED}

STEP_MOVES: dict[tuple[Mode, PlanState], dict[StepState, set[StepState]]] = {
    (Mode.GUIDED, PlanState.EXECUTING): _GUIDED_STEP_MOVES,
    (Mode.CHECKLIST, PlanState.EXECUTING): {state: set(StepState) - {state} for state in StepState},
    (Mode.CHECKLIST, PlanState.DONE): dict.fromkeys(set(StepState) - _CLOSING, _CLOSING),
}


class IllegalTransition(Exception):
    """A move that the tables do not list. It is a fault in the caller, not in the user's input."""


class Step(Value):
    id: str = ""
    title: str
    detail: str = ""
    actions: tuple[AnyAction, ...] = ()
    check: str | None = None
    check_kind: CheckKind | None = None
    hosts: tuple[str, ...] = ()
    """In a session with several. Once a guided plan is confirmed, each of its steps has one."""
    part_of: str = ""
    """The drafted step for several hosts that it came from."""
    block: str = ""
    """Shared by the parts of neighbouring steps for the same hosts. Each host goes through all of those in turn."""
    when: When = When.ALWAYS
    stops: tuple[str, ...] = ()
    """Services that it stops on purpose."""
    temporary: bool = False
    """A later step takes it back, so its check need not hold at the end."""
    owed: bool = False
    """An earlier session left it due, so it runs whatever `when` says."""
    done: int = 0
    """How many of its actions an earlier session has run."""
    overtaken: bool = False
    """An earlier step has changed the host since they ran."""
    state: StepState = StepState.PENDING
    result: str | None = None
    cause: Cause | None = None
    reason: Phrase | None = None
    """The cause in more detail, for people. Interfaces get it worded, as `result`."""
    cut_in_command: bool = False
    """It was cut short at a planned command, and can go on after that if the user knows that it ran."""
    evidence: Evidence | None = None
    reworded: bool = False
    """The user wrote the title, so it overrides the detail."""
    held_in_draft: bool = False
    held_before: bool | None = None
    check_passed: bool | None = None
    check_result: CheckResult | None = None
    check_output: str = ""
    regressed: bool = False
    """Its check had held, and no longer did at the end."""
    undone: bool = False
    """The user took its files back while the plan was still under way."""
    put_back: bool = False
    """It was done, and then the lock-out timer put the access settings back."""

    @property
    def standing(self) -> str:
        """Its evidence or its state, unless its work has gone back since."""
        gone = "undone" if self.undone else "put_back" if self.put_back and self.state is StepState.DONE else None
        return gone or str(self.evidence or self.state)

    @property
    def host(self) -> str:
        """Empty unless it has exactly one."""
        return self.hosts[0] if len(self.hosts) == 1 else ""

    def runs_on(self, host: str) -> bool:
        return host in (self.hosts or ("",))

    @property
    def is_open(self) -> bool:
        return self.state in (StepState.PENDING, StepState.RUNNING)

    @property
    def is_closed(self) -> bool:
        return self.state in _CLOSING

    @property
    def was_met(self) -> bool:
        """The engine ran it, or saw that there was no need. Nobody merely passed it over."""
        return self.is_closed and self.cause not in (Cause.BY_USER, Cause.CONCLUDED)

    @property
    def usable_check(self) -> str | None:
        return None if self.check_kind is CheckKind.VACUOUS else self.check


class Preview(Value):
    """A planned action, compared with the host as it was when the draft was shown."""

    diff: str | None = None
    before: str = ""
    gaps: tuple[Gap, ...] = ()
    warning: Phrase | None = None


class Tally(Value):
    verified: int = 0
    worked: int = 0
    claimed: int = 0
    undone: int = 0
    put_back: int = 0
    failed: int = 0
    skipped: int = 0
    open: int = 0
    regressed: tuple[str, ...] = ()
    """Titles of the steps whose check no longer held at the end."""


class Plan(Value):
    id: str
    mode: Mode
    goal: str
    state: PlanState
    steps: tuple[Step, ...]
    reason: str | None = None
    """`run_interrupted` on a terminated plan; the model's reason on one concluded early."""
    cause: Break | None = None
    """Why a checklist is not moving: what cut it short, or `nudges_exhausted` on one that is still executing."""
    outcome: Conclusion | None = None
    replaced: tuple[Step, ...] = ()
    """The steps that the latest replan took out."""
    previews: dict[str, Preview] = {}
    dismissed: bool = False
    proof: str | None = None
    """A read-only command that tests the goal from outside."""
    proof_hosts: tuple[str, ...] = ()
    proof_held_in_draft: bool = False
    proof_before: CheckResult | None = None
    proof_after: CheckResult | None = None
    proof_output: str = ""
    summary: str = ""
    """What the model expects to come of it. Dropped once anything happens that the model did not foresee."""
    examined: bool = False
    """The last look at the server, the checks and the proof has been taken, and nothing has changed since."""
    harm: tuple[Harm, ...] = ()
    guarded: bool | None = None
    """Whether the host can run the lock-out timer. `None` for this machine, which needs none."""
    unaided: bool = False
    """An outside agent proposed it, so no model is there to work out a step."""
    can_roll_back: bool = False
    """When it last failed, it had changes that can be undone."""
    accepted: bool = False
    """The user let it end although it has flaws."""

    def moved(self, state: PlanState, **changes: Any) -> Self:
        if state not in PLAN_MOVES[self.mode].get(self.state, ()):
            raise IllegalTransition(f"a {self.mode} plan cannot go from {self.state} to {state}")
        return self.model_copy(update={"state": state, **changes})

    def can_move_step(self, index: int, state: StepState) -> bool:
        return state in STEP_MOVES.get((self.mode, self.state), {}).get(self.steps[index].state, ())

    def step_moved(self, index: int, state: StepState, evidence: Evidence | None = None, **changes: Any) -> Self:
        if not self.can_move_step(index, state):
            before = self.steps[index].state
            raise IllegalTransition(f"a step of a {self.state} {self.mode} plan cannot go from {before} to {state}")
        if (state is StepState.DONE) != (evidence is not None):
            raise IllegalTransition("a step has evidence exactly when it is done")
        return self.with_step(index, state=state, evidence=evidence, **changes)

    def with_step(self, index: int, **changes: Any) -> Self:
        step = self.steps[index].model_copy(update=changes)
        return self.model_copy(update={"steps": (*self.steps[:index], step, *self.steps[index + 1 :])})

    @property
    def is_live(self) -> bool:
        return self.state in (PlanState.DRAFT, PlanState.EXECUTING)

    @property
    def open_steps(self) -> list[int]:
        return [index for index, step in enumerate(self.steps) if step.is_open]

    def first(self, *states: StepState) -> int | None:
        return next((index for index, step in enumerate(self.steps) if step.state in states), None)

    def flaws(self) -> Iterator[Phrase]:
        """What the last look found wrong."""
        yield from (each.phrase for each in self.harm)
        if self.proof_after is CheckResult.FAILS:
            yield phrase("verdict.proof_fails")
        for number, step in enumerate(self.steps, 1):
            if step.undone:
                yield phrase("verdict.step_undone", number=number, title=step.title).on(step.host)
            elif step.regressed:
                yield phrase("verdict.regressed", number=number, title=step.title).on(step.host)

    def gathered(self) -> dict[int, Step]:
        """By index. Parts of a step for several hosts that stand alike are one, at the first's."""
        firsts: dict[object, int] = {}
        steps: dict[int, Step] = {}
        for index, step in enumerate(self.steps):
            standing = (step.part_of, step.state, step.evidence, step.cause, step.result, step.regressed, step.undone)
            first = firsts.setdefault(standing if step.part_of else index, index)
            steps[first] = (
                steps[first].model_copy(update={"hosts": steps[first].hosts + step.hosts}) if first in steps else step
            )
        return steps

    def tally(self) -> Tally:
        counts = Counter("open" if step.is_open else step.standing for step in self.steps)
        regressed = tuple(step.title for step in self.steps if step.regressed)
        return Tally.model_validate({**counts, "regressed": regressed})

    def gaps_of(self, action: Action, host: str = "") -> tuple[Gap, ...]:
        return self.previews.get(preview_key(action, host), Preview()).gaps

    def warning_of(self, action: Action, host: str = "") -> Phrase | None:
        return self.previews.get(preview_key(action, host), Preview()).warning

    def diff_of(self, action: Action, host: str = "") -> str | None:
        """What a file action will do, as far as the draft can know. `None` for a command."""
        preview = self.previews.get(preview_key(action, host))
        return preview.diff if preview else action.diff


def preview_key(action: Action, host: str = "") -> str:
    return digest(scoped(host, action.key).encode())[:16]
