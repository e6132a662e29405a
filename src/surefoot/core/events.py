"""Everything that can happen in a session.

Stored events are the store's format: a field may be added with a default, and any other
change needs a migration.
"""

from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from surefoot.core.access import AccessState, Area
from surefoot.core.actions import AnyAction, Rights
from surefoot.core.checks import CheckResult
from surefoot.core.effects import Effect
from surefoot.core.harm import Harm
from surefoot.core.hosts import SessionHost
from surefoot.core.messages import Attachment, Call, Reply, ToolSpec, Usage
from surefoot.core.plan import (
    Break,
    Cause,
    CheckKind,
    Conclusion,
    Evidence,
    Mode,
    Plan,
    PlanState,
    RunVerdict,
    Step,
    StepState,
    Tally,
)
from surefoot.core.questions import Event as Event
from surefoot.core.questions import Question as Question
from surefoot.core.questions import QuestionKind
from surefoot.core.settings import Permission
from surefoot.core.undo import Gap, UndoItem, UndoStatus
from surefoot.core.values import ExitCode, Phrase
from surefoot.core.vitals import Vitals

LOCAL_HOST = "local"
NO_HOST = "none"

ToldKind = Literal[
    "brief", "results", "check", "propose", "propose_again", "cut", "cycle", "summary", "plan", "rounds", "tier"
]


class Phase(StrEnum):
    """What the model is being asked for in a run."""

    CHAT = "chat"
    PLANNING = "planning"  # a forced proposal: every change is refused
    CAUTIOUS = "cautious"  # the forced proposal failed: every change asks
    DIRECT = "direct"  # the user refused the plan: proposals are refused
    STEP = "step"
    REPLANNING = "replanning"
    SUMMARY = "summary"

    @property
    def awaits_proposal(self) -> bool:
        return self in (Phase.PLANNING, Phase.REPLANNING)


class CallStatus(StrEnum):
    OK = "ok"
    FAILED = "failed"  # it ran, or was tried, and did not succeed
    INVALID = "invalid"
    REFUSED = "refused"  # by the gate or the engine
    DENIED = "denied"  # by the user
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"  # it started, and a crash or a lost connection hid the outcome


class Category(StrEnum):
    ACTION = "action"
    EXPLORATION = "exploration"


class Authority(StrEnum):
    """Why a call may run."""

    TIER = "tier"
    USER = "user"  # an approval, or an undo that the user ordered
    PLAN = "plan"  # `confirm_and_allow`, or a rollout


class Finding(StrEnum):
    """What a file action found in place of what it expected."""

    DRIFT = "drift"
    SUPERSEDED = "superseded"


class HostEvent(Event):
    host: str = ""
    """Which one it is about, in a session with several."""


class SessionStarted(Event):
    type: Literal["session"] = "session"
    id: str
    host: str
    """With several `hosts`, only what lists show."""
    mode: Mode
    permission: Permission
    cwd: str | None = None
    ssh_config: str | None = None
    origin: str | None = None
    """The folder on the user's computer at which a transfer's relative path starts."""
    rollout: str | None = None
    variables: dict[str, str] = {}
    """A runbook's variables, without its secrets. Commands get them as environment variables."""
    secret_names: tuple[str, ...] = ()
    """The variables whose values are never stored."""
    claim: str | None = None
    """What it locks on the host while it drives its runbook."""
    agent: bool = False
    """An outside agent makes its calls, in place of a model. Only a person answers its questions."""
    hosts: tuple[SessionHost, ...] = ()
    """If there are several. In a rollout's session the first is its own, and steps name the others."""
    hosts_file: str | None = None
    """The host list that they are from. A host that joins it later gets the secrets that they share."""

    @property
    def first_host(self) -> str:
        return self.hosts[0].name if self.hosts else ""

    def label(self, host: str) -> str:
        return host or self.host


class Located(HostEvent):
    """Which machine the session's host is. A name can come to mean another."""

    type: Literal["located"] = "located"
    machine: str


class PermissionChanged(Event):
    type: Literal["permission"] = "permission"
    permission: Permission


class PromptFixed(Event):
    type: Literal["prompt"] = "prompt"
    system: str
    tools: tuple[ToolSpec, ...]
    first_look: str = ""
    """What the model reads about the host, ahead of the first message."""


class RunStarted(Event):
    type: Literal["run_started"] = "run_started"
    text: str
    attachments: tuple[Attachment, ...] = ()
    force_plan: bool = False
    continued: bool = False
    """It goes on with the previous run's message, which is not sent again."""


class RunPaused(Event):
    """The driver left at an open question. Unlike a crash, this fails nothing."""

    type: Literal["run_paused"] = "run_paused"


class RunResumed(Event):
    type: Literal["run_resumed"] = "run_resumed"


class RunEnded(Event):
    """The settlement: what the next run starts from."""

    type: Literal["run_ended"] = "run_ended"
    exit_code: ExitCode
    text: str
    elapsed: float
    usage: Usage
    session_usage: Usage
    summary: str
    facts: tuple[str, ...]
    plan: Plan | None
    verdict: RunVerdict | None = None


class PhaseEntered(Event):
    type: Literal["phase"] = "phase"
    phase: Phase


class Told(Event):
    """A user-role message from the engine to the model."""

    type: Literal["told"] = "told"
    kind: ToldKind
    text: str


class Replied(Event):
    type: Literal["reply"] = "reply"
    reply: Reply
    parts: tuple[Call, ...] = ()
    """With several hosts: what runs in place of the calls that name some, one for each."""
    heard: int = 0
    """For an outside agent's call: how far it had been told of the log."""


class CallStarted(Event):
    type: Literal["call_started"] = "call_started"
    call: Call
    change: bool
    step: int | None = None
    action: AnyAction | None = None
    """The call as a plan action, where it has that shape."""
    authority: Authority = Authority.TIER
    imaged: bool = False
    """The host was asked to keep a before-image."""
    reverses: str | None = None
    """The call whose own `undo` this is."""


class CallEnded(Event):
    """Every call gets exactly one, whether or not it started. One with parts gets one for each."""

    type: Literal["call_ended"] = "call_ended"
    call: Call
    status: CallStatus
    change: bool = False
    worked: bool = False
    """A host tool really ran, and it was not a change that failed."""
    category: Category = Category.EXPLORATION
    output: str = ""
    exit_code: int | None = None
    phrase: Phrase | None = None
    message: str = ""
    remark: str = ""
    """What the model reads above the output."""
    abridged: str | None = None
    """What the model reads in place of the output."""
    finding: Finding | None = None


class Answered(Event):
    type: Literal["answered"] = "answered"
    id: str
    kind: QuestionKind
    choice: str
    note: str | None = None
    by: str


class QuestionWithdrawn(Event):
    type: Literal["question_withdrawn"] = "question_withdrawn"
    id: str


class Granted(HostEvent):
    """The user allowed something for the rest of the session."""

    type: Literal["granted"] = "granted"
    key: str | None
    """`None` ends all grants."""


class PlanProposed(Event):
    """A new plan, or with the current plan's id, its replanned draft."""

    type: Literal["plan_proposed"] = "plan_proposed"
    plan: Plan


class PlanConfirmed(Event):
    type: Literal["plan_confirmed"] = "plan_confirmed"
    steps: tuple[Step, ...]
    allow: bool
    proof: str | None = None
    proof_hosts: tuple[str, ...] = ()


class PlanMoved(Event):
    type: Literal["plan_moved"] = "plan_moved"
    state: PlanState


class PlanConcluded(Event):
    type: Literal["plan_concluded"] = "plan_concluded"
    outcome: Conclusion
    reason: str


class PlanInterrupted(Event):
    type: Literal["plan_interrupted"] = "plan_interrupted"
    reason: Literal["run_interrupted"] = "run_interrupted"
    cause: Break


class PlanDismissed(Event):
    type: Literal["plan_dismissed"] = "plan_dismissed"


class StepMoved(HostEvent):
    type: Literal["step"] = "step"
    index: int
    title: str
    state: StepState
    evidence: Evidence | None = None
    result: str | None = None
    cause: Cause | None = None
    reason: Phrase | None = None


class Checked(Event):
    type: Literal["checked"] = "checked"
    index: int
    command: str
    when: Literal["before", "after", "final"]
    passed: bool
    output: str = ""
    result: CheckResult | None = None
    hosts: tuple[str, ...] = ()


class ProofChecked(Event):
    type: Literal["proof"] = "proof"
    command: str
    when: Literal["before", "final"]
    result: CheckResult
    output: str = ""
    hosts: tuple[str, ...] = ()


class Baseline(HostEvent):
    """The host before a run's first change."""

    type: Literal["baseline"] = "baseline"
    vitals: Vitals
    stops: tuple[str, ...] = ()
    starts: tuple[str, ...] = ()
    """What the earlier sessions of the same work have plainly stopped and started since."""


class Effects(HostEvent):
    """What the changes since the last look did to the host."""

    type: Literal["effects"] = "effects"
    step: int | None
    effects: tuple[Effect, ...]
    failed: tuple[Harm, ...] = ()
    """The services that have failed in this run, and still are."""
    earlier: bool = False
    """They had failed before this session's first change."""
    message: str = ""


class Access(HostEvent):
    """How the way in to the host stands, around a change that may cut it. One without a `phrase` is not shown."""

    type: Literal["access"] = "access"
    state: AccessState
    step: int | None = None
    phrase: Phrase | None = None
    message: str = ""
    seconds: int = 0
    """The timer's period, while it is armed."""
    port: int | None = None
    moved: bool = False
    """Where sshd has moved to, and whether that is news."""
    why: Phrase | None = None
    """What the new login failed with."""
    restored: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    """What the timer put back, and what it had to leave."""
    guard: str = ""
    """The name of the reverse that is staged on the host."""
    unloaded: tuple[Area, ...] = ()
    """Their files have changed, and nothing has loaded them yet."""
    rehearsed: bool = False
    """A login has worked against sshd's files as they are, though the service has not loaded them."""
    sudo: bool = False
    typed: bool = False
    sudo_typed: bool = False
    """What a new login must match: whether root's shell worked, and whether ssh and sudo needed a password."""

    @property
    def is_routine(self) -> bool:
        return self.state is AccessState.ARMED or (self.state is AccessState.WORKS and not self.moved)

    @property
    def went_back(self) -> bool:
        """A timer that ran out may have found nothing to do."""
        return self.state is AccessState.RESTORED and bool(self.restored or self.left)


class Examined(Event):
    """A run's last look at the server, its checks and its proof is complete."""

    type: Literal["examined"] = "examined"
    harm: tuple[Harm, ...] = ()


class Judged(Event):
    type: Literal["verdict"] = "verdict"
    verdict: RunVerdict
    reasons: tuple[Phrase, ...] = ()
    message: str = ""


class CheckCorrected(Event):
    type: Literal["check_corrected"] = "check_corrected"
    index: int
    check: str | None
    check_kind: CheckKind | None


class FileRead(Event):
    """The model was shown a file. `digest` is that of the bytes, if it saw all of them."""

    type: Literal["file_read"] = "file_read"
    path: str
    digest: str | None = None
    written: bool = False
    """It knows them because it made them, so it need not wait for a result."""


class SourceRead(Event):
    """What a local file held when it was about to be uploaded. A plan's other hosts must get the same."""

    type: Literal["source_read"] = "source_read"
    path: str
    digest: str
    receiver: str
    folder: str | None


class FileChanging(Event):
    """Committed with the backup, before the write. The digests tell later whether the write happened."""

    type: Literal["file_changing"] = "file_changing"
    call_id: str
    path: str
    before: str
    after: str
    diff: str
    sudo: bool = False
    folders: tuple[str, ...] = ()
    """Those that it creates for the file, innermost first."""
    whole_diff: str | None = None
    """Since the plan's first write to the file, if this is a later one."""
    rights: Rights = Rights()
    old_rights: Rights | None = None
    """The mode and owner that it sets, and those of the file before."""
    kept: str = ""
    """For an upload: where the old file stays on the host, in place of a backup."""
    stamp: str = ""
    """The old file's size and time, by which a before-image knows a large one."""
    private: bool = False
    """The session's outside agent could not read the file unasked."""


class FileSettled(Event):
    """What became of the write that `call_id` announced."""

    type: Literal["file_settled"] = "file_settled"
    call_id: str
    path: str
    state: Literal["written", "untouched", "withdrawn", "undone", "left"]
    stamp: str = ""


class Imaged(Event):
    """What the host has kept of a command's changes."""

    type: Literal["imaged"] = "imaged"
    call_id: str
    folder: str | None
    """`None` if there is nothing to take back."""
    paths: tuple[str, ...] = ()
    """The first 50 that changed."""
    gaps: tuple[Gap, ...] = ()


class UndoPreview(Event):
    """All that an undo would do and leave. Nothing has been changed yet."""

    type: Literal["undo_preview"] = "undo_preview"
    id: str = ""
    """A hash of the rest, by which a later call can agree to exactly this."""
    items: tuple[UndoItem, ...]
    paths: tuple[str, ...] = ()
    """The first 1,000 that would change."""
    commands: tuple[str, ...] = ()
    """Those that cannot be taken back whole."""
    hosts: tuple[str, ...] = ()
    """In a rollout: those of which this is true."""
    asks: bool = False
    """A question with the same items follows."""


class UndoStarted(Event):
    type: Literal["undo_started"] = "undo_started"
    changes: tuple[str, ...]


class UndoEnded(HostEvent):
    type: Literal["undo_ended"] = "undo_ended"
    status: UndoStatus
    undone: tuple[str, ...] = ()
    spent: tuple[str, ...] = ()
    """Changes of which all has been taken back that can be. The rest of their work stands."""
    left: tuple[str, ...] = ()
    problems: tuple[Phrase, ...] = ()
    differences: tuple[Effect, ...] = ()
    """Services and ports that are not as they were before the changes."""
    unattended: bool = False
    message: str = ""


SecretSource = Literal["generate", "rotate", "ask", "typed", "previous"]


class SecretNamed(Event):
    """From now on the name stands for this entry of the vault. No event holds a value."""

    type: Literal["secret"] = "secret"
    name: str
    id: str
    source: SecretSource
    rotation: str | None = None

    @property
    def is_generated(self) -> bool:
        return self.source in ("generate", "rotate")


class Remembered(HostEvent):
    type: Literal["remembered"] = "remembered"
    fact: str


class Nudged(Event):
    type: Literal["nudge"] = "nudge"
    attempt: int
    exhausted: bool


class Compacted(Event):
    type: Literal["compacted"] = "compacted"
    summary: str
    text: str
    """The message that replaces the history: the summary, and the plan in the engine's words."""
    keep: int = 0
    """How many unanswered messages at the end stay as they are."""
    usage: Usage = Usage()


class Rewound(Event):
    """The run that started at `to`, and all after it, leave the conversation."""

    type: Literal["rewound"] = "rewound"
    to: int


class Tallied(Event):
    type: Literal["tally"] = "tally"
    tally: Tally
    message: str = ""


class Notice(Event):
    type: Literal["notice"] = "notice"
    phrase: Phrase
    message: str = ""


class Error(Event):
    type: Literal["error"] = "error"
    phrase: Phrase
    message: str = ""


class Text(Event):
    type: Literal["text"] = "text"
    text: str


class Reasoning(Event):
    type: Literal["reasoning"] = "reasoning"
    text: str


class ReplyDropped(Event):
    """The text streamed since the last reply is void: its stream broke."""

    type: Literal["reply_dropped"] = "reply_dropped"


class Output(Event):
    type: Literal["output"] = "output"
    call_id: str
    text: str


class Progress(Event):
    """A wait worth showing, such as a download."""

    type: Literal["progress"] = "progress"
    phrase: Phrase
    message: str = ""
    done: int = 0
    total: int | None = None


class PlanChanged(Event):
    type: Literal["plan"] = "plan"
    plan: Plan


class Result(Event):
    """The last event of a run, or of the part of it that ran before a pause."""

    type: Literal["result"] = "result"
    exit_code: ExitCode
    verdict: RunVerdict | None = None
    text: str = ""
    plan: Plan | None = None
    usage: Usage = Usage()
    session_usage: Usage = Usage()


StoredEvent = (
    SessionStarted
    | Located
    | PermissionChanged
    | PromptFixed
    | RunStarted
    | RunPaused
    | RunResumed
    | RunEnded
    | PhaseEntered
    | Told
    | Replied
    | CallStarted
    | CallEnded
    | Question
    | Answered
    | QuestionWithdrawn
    | Granted
    | PlanProposed
    | PlanConfirmed
    | PlanMoved
    | PlanConcluded
    | PlanInterrupted
    | PlanDismissed
    | StepMoved
    | Checked
    | ProofChecked
    | Baseline
    | Effects
    | Access
    | Examined
    | Judged
    | CheckCorrected
    | FileRead
    | SourceRead
    | FileChanging
    | FileSettled
    | Imaged
    | UndoPreview
    | UndoStarted
    | UndoEnded
    | SecretNamed
    | Remembered
    | Nudged
    | Compacted
    | Rewound
    | Tallied
    | Notice
    | Error
)
StreamedEvent = Text | Reasoning | ReplyDropped | Output | Progress | PlanChanged | Result
AnyEvent = Annotated[StoredEvent | StreamedEvent, Field(discriminator="type")]

Emit = Callable[[AnyEvent], None]
