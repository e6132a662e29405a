"""What a session's log adds up to. Only `fold` changes these objects."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from surefoot.core.access import WayIn
from surefoot.core.checks import CheckResult
from surefoot.core.events import (
    Access,
    Baseline,
    CallEnded,
    CallStarted,
    CallStatus,
    Checked,
    Effects,
    Judged,
    Phase,
    PromptFixed,
    ProofChecked,
    RunEnded,
    RunStarted,
    SecretNamed,
    SessionStarted,
    UndoEnded,
)
from surefoot.core.harm import Harm
from surefoot.core.messages import Call, Message, Turn, Usage
from surefoot.core.plan import Mode, Plan, PlanState, RunVerdict, Step, StepState, When
from surefoot.core.questions import Question, QuestionKind
from surefoot.core.settings import Permission
from surefoot.core.state.ledger import Ledger, Undoable
from surefoot.core.state.spread import Spread
from surefoot.core.state.streaks import Streaks
from surefoot.core.undo import UndoStatus
from surefoot.core.values import ExitCode, UsageError
from surefoot.core.vitals import Part


class Status(StrEnum):
    NEW = "new"
    RUNNING = "running"
    WAITING = "waiting"
    FINISHED = "finished"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


@dataclass
class LoopState:
    """One use of the tool loop: a phase, or one attempt at a step."""

    phase: Phase = Phase.CHAT
    rounds: int = 0
    told: Counter[str] = field(default_factory=Counter)
    failed_calls: Counter[str] = field(default_factory=Counter)
    round_broken: bool = False
    """A change in the latest round did not succeed, so the rest of it must not run."""
    streaks: Streaks = field(default_factory=Streaks)


@dataclass
class Watched:
    """What a run has seen of one host."""

    baseline: Baseline | None = None
    unwatched_changes: bool = False
    failed_services: frozenset[Harm] = frozenset()
    excused: frozenset[Harm] = frozenset()
    """Failures that an earlier step has answered for. They are judged again at the end."""
    guarded: bool = False
    restored: bool = False
    """Whether it armed the lock-out timer, and whether that has since fired."""

    @property
    def new_failures(self) -> list[Harm]:
        return sorted(self.failed_services - self.excused, key=lambda each: each.name)


@dataclass
class HostState:
    """What a session knows of one host."""

    machine: str | None = None
    grants: frozenset[str] = frozenset()
    access: WayIn = field(default_factory=WayIn)
    first_baseline: Baseline | None = None
    open_baseline: Baseline | None = None
    """Of an earlier run that did harm, or ended before that could be told. The next is judged by it too."""
    unwatched: set[Part] = field(default_factory=set)
    """What the user has been told cannot be read."""
    effects_at: int = 0
    stopped: dict[str, range] = field(default_factory=dict)
    """By service, the events during which it last stopped."""


@dataclass
class Run:
    start: RunStarted
    active_since: float | None
    """`None` while paused."""
    earlier_seconds: float = 0
    usage: Usage = field(default_factory=Usage)
    text: str = ""
    nudges: int = 0
    touched_plan: bool = False
    last_change: CallStatus | None = None
    last_change_is_unplanned: bool = False
    hosts: defaultdict[str, Watched] = field(default_factory=lambda: defaultdict(Watched))
    examined: bool = False
    harm: tuple[Harm, ...] = ()

    @property
    def new_failures(self) -> list[Harm]:
        return [each for host in self.hosts.values() for each in host.new_failures]

    @property
    def paused(self) -> bool:
        return self.active_since is None

    def elapsed(self, now: float) -> float:
        return self.earlier_seconds + (0 if self.active_since is None else max(0, now - self.active_since))


@dataclass
class Attempt:
    """One try at a guided step."""

    index: int = -1
    key: int = 0
    retry: bool = False
    worked: bool = False
    denied: bool = False
    last_change: CallStatus = CallStatus.OK
    last_started: CallStarted | None = None
    goes_on: bool = False
    """The user says that its cut command ran, so the next attempt is this one still."""
    started: set[str] = field(default_factory=set)
    """Keys of the changes that this step has started, in any attempt."""
    ended: dict[str, CallEnded] = field(default_factory=dict)
    """The engine's own calls, so that a resumed attempt runs none of them again."""


@dataclass
class SessionState:
    info: SessionStarted
    permission: Permission
    seq: int = 0
    at: float = 0
    title: str = ""
    hosts: defaultdict[str, HostState] = field(default_factory=lambda: defaultdict(HostState))
    """By name, which is empty in a session with one."""
    prompt: PromptFixed | None = None
    transcript: list[Message] = field(default_factory=list)
    """Every message, including those that a compaction replaced, since a rewind can bring them back."""
    history_start: int = 0
    compaction_summary: str | None = None
    usage: Usage = field(default_factory=Usage)
    facts: list[str] = field(default_factory=list)
    secrets: dict[str, SecretNamed] = field(default_factory=dict)

    runs: list[RunStarted] = field(default_factory=list)
    run: Run | None = None
    last_end: RunEnded | None = None
    verdicts: list[Judged] = field(default_factory=list)
    loop: LoopState = field(default_factory=LoopState)
    open_calls: dict[str, tuple[Call, Turn]] = field(default_factory=dict)
    spreads: dict[str, Spread] = field(default_factory=dict)
    """The model's calls on several hosts that have parts left, by id."""
    running: dict[str, CallStarted] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    errand_questions: set[str] = field(default_factory=set)
    """Those of them that no run asked, as in an undo. They end with the process that asked."""
    questions_settled: Counter[str] = field(default_factory=Counter)

    plan: Plan | None = None
    plans: dict[str, Plan] = field(default_factory=dict)
    """Every plan as it last stood, oldest first."""
    replaced: dict[str, list[Step]] = field(default_factory=dict)
    """For each confirmed plan: the steps that its replans took out."""
    kept_at: dict[str, int] = field(default_factory=dict)
    """For each finished step that a replan kept: the event that confirmed that."""
    runbook: tuple[Step, ...] = ()
    """In a rollout's session: the steps of its first plan, as they were confirmed."""
    ended_steps: dict[str, None] = field(default_factory=dict)
    """Step ids, in the order in which they last ended."""
    failed_steps: set[str] = field(default_factory=set)
    proposed_at: int = 0
    """The latest draft. `plan_seq` is the first of its plan."""
    plan_seq: int = 0
    attempt: Attempt = field(default_factory=Attempt)
    unreported: list[CallEnded | Effects | Access | Checked | ProofChecked] = field(default_factory=list)
    """Effects, and what planned actions and passing checks printed, that the model has not seen."""
    stamped: set[int] = field(default_factory=set)
    worked_since_settled: bool = False

    approved: set[tuple[str | None, ...]] = field(default_factory=set)
    """Hosts and subjects of approvals, so that a call that pauses at a later question is not asked about twice."""
    plan_grants: Counter[tuple[int | None, str]] = field(default_factory=Counter)
    unrepeatable: set[str] = field(default_factory=set)
    """Keys of changes that may already have had their effect, so that running them again asks."""
    seen: dict[str, int] = field(default_factory=dict)
    """Digests of the contents that the model knows whole, each with the event that first showed it."""
    ledger: Ledger = field(default_factory=Ledger)
    last_undo: UndoEnded | None = None
    activity: int = 0
    """Grows with each call and question, after which a look at the host is stale."""
    stirred_at: int = 0
    """The `activity` at the latest change, question or new run."""

    @property
    def access(self) -> WayIn:
        """To the only host, or to a rollout's own."""
        return self.hosts[self.info.first_host].access

    @property
    def secret_names(self) -> set[str]:
        return {*self.info.secret_names, *self.secrets}

    @property
    def history(self) -> list[Message]:
        return self.transcript[self.history_start :]

    @property
    def question(self) -> Question | None:
        return next(reversed(self.questions.values()), None)

    @property
    def final_reply(self) -> str | None:
        """The model's text, if the conversation ends on a whole reply without calls."""
        last = self.transcript[-1] if self.transcript else None
        return last.reply.text if isinstance(last, Turn) and not (last.reply.calls or last.reply.cut) else None

    @property
    def live_plan(self) -> Plan | None:
        return self.plan if self.plan and self.plan.is_live else None

    @property
    def concerned_plan(self) -> Plan | None:
        """The plan that the open run answers for."""
        plan = self.plan
        if plan is None or (plan.dismissed and not plan.is_live):
            return None
        return (
            plan if self.the_run().touched_plan or plan.state in (PlanState.EXECUTING, PlanState.TERMINATED) else None
        )

    @property
    def verdict(self) -> Judged | None:
        """Of the last run, once it has ended."""
        return self.verdicts[-1] if not self.run and self.last_end and self.last_end.verdict else None

    @property
    def verdict_so_far(self) -> RunVerdict | None:
        """A run that waits at a failure has failed, unless the answer mends it."""
        if self.question and self.question.kind is QuestionKind.STEP_FAILED:
            return RunVerdict.FAILED
        return self.verdict.verdict if self.verdict else None

    @property
    def rolled_back(self) -> bool:
        """Whether a rollout's harmed host has gone back by itself."""
        return bool(self.last_undo and self.last_undo.unattended and self.last_undo.status is UndoStatus.UNDONE)

    @property
    def blocks_messages(self) -> bool:
        return self.info.mode is Mode.GUIDED and self.live_plan is not None

    @property
    def call_waits(self) -> bool:
        """An outside agent's call was left for the process that has the passwords."""
        return bool(self.info.agent and self.run and self.run.paused and self.open_calls and not self.questions)

    @property
    def can_go_on(self) -> bool:
        """Whether the last run left work that needs no new message."""
        if self.info.agent:  # All that can be left is to find out what became of a change.
            return self.run is None and bool(self.running)
        if self.plan and self.plan.state in (PlanState.EXECUTING, PlanState.TERMINATED) and self.plan.open_steps:
            return True
        broke = self.last_end is not None and self.last_end.exit_code is not ExitCode.FINISHED
        cancelled = self.loop.phase in (Phase.STEP, Phase.REPLANNING)
        return broke and not cancelled and bool(self.runs) and self.final_reply is None

    @property
    def cut_command(self) -> CallEnded | None:
        """What became of the command at which the failed step was cut short, once that has been looked into."""
        started, plan = self.attempt.last_started, self.live_plan
        is_cut = plan and any(step.cut_in_command for step in plan.steps)
        return self.attempt.ended.get(started.call.id) if started and is_cut else None

    @property
    def current_step(self) -> int | None:
        return self.live_plan.first(StepState.RUNNING) if self.live_plan else None

    @property
    def status(self) -> Status:
        if self.run:
            return Status.WAITING if self.questions or self.run.paused else Status.RUNNING
        if self.last_end is None:
            return Status.NEW
        endings = {ExitCode.FINISHED: Status.FINISHED, ExitCode.INTERRUPTED: Status.INTERRUPTED}
        return endings.get(self.last_end.exit_code, Status.FAILED)

    @property
    def runbook_plan(self) -> Plan:
        return next(iter(self.plans.values()))

    @property
    def replied_at(self) -> int:
        return next((message.seq for message in reversed(self.transcript) if isinstance(message, Turn)), 0)

    def had_seen(self, digest: str) -> bool:
        """Whether the model knew this content when it wrote its latest reply. A read beside a write comes too late."""
        return digest in self.seen and self.seen[digest] <= self.replied_at

    def is_replayed(self, step: Step) -> bool:
        return any(step.id == each.id for each in self.runbook)

    def must_last(self, step: Step) -> bool:
        """Whether its check has to hold at the end too."""
        if self.is_replayed(step):
            return not step.temporary and step.when is When.NEEDED
        return not (step.temporary or self._was_reworked(step))

    def _was_reworked(self, step: Step) -> bool:
        """A confirmed replan changed its file again, and a proof that failed before will judge the outcome."""
        if not (step.id in self.kept_at and self.plan and self.plan.proof_before is CheckResult.FAILS):
            return False
        own = {(change.host, path) for change in self.ledger.of_step(step.id) for path in change.files}
        later = (change for change in self.ledger.of_plan(self.plan.id) if change.started.seq > self.kept_at[step.id])
        planned = (change for change in later if change.is_made and change.started.call.origin == "plan")
        return any((change.host, path) in own for change in planned for path in change.files)

    def runbook_steps(self) -> list[Step]:
        """The runbook's steps as they stand now, whatever was replanned or planned after them."""
        plan = self.runbook_plan
        now = {step.id: step for step in (*self.replaced.get(plan.id, ()), *plan.replaced, *plan.steps)}
        return [now[step.id] for step in self.runbook]

    @property
    def confirmed(self) -> list[Plan]:
        """The plans that got past their draft."""
        return [plan for plan in self.plans.values() if plan.mode is Mode.CHECKLIST or plan.id in self.replaced]

    def confirmed_plan(self, number: int) -> Plan:
        if not 0 <= number < len(self.confirmed):
            raise UsageError("run.no_such_plan", number=number + 1, plans=len(self.confirmed))
        return self.confirmed[number]

    def undoable(self, *, plan: int | None = None, step: int | None = None, path: str | None = None) -> Undoable:
        """One file, one plan, one step of that or of the current plan, or else the latest work that stands."""
        chosen = self.plan if plan is None else self.confirmed_plan(plan)
        if step is not None:
            steps = chosen.steps if chosen else ()
            if not 0 <= step < len(steps):
                raise UsageError("run.no_such_step", number=step + 1, steps=len(steps))
            return self.ledger.undoable(self.ledger.of_step(steps[step].id))
        if path is not None:
            files = [change for change in self.ledger if change.reverse and change.stands and change.place == path]
            return self.ledger.undoable([change for change in files if change.plan_id == files[-1].plan_id])
        return self.ledger.undoable(self.ledger.of_plan(chosen.id) if chosen and plan is not None else None)

    def the_plan(self) -> Plan:
        assert self.plan is not None, "no plan exists"
        return self.plan

    def the_run(self) -> Run:
        assert self.run is not None, "no run is open"
        return self.run
