"""What a tool is, and what more a kind of action must know."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from pydantic import BaseModel

from surefoot.actions.schema import plain_schema, read_json
from surefoot.core.actions import Action
from surefoot.core.events import AnyEvent, Authority, CallStatus, Category, Error, Finding, HostEvent, Notice, Progress
from surefoot.core.hosts import SessionHost
from surefoot.core.messages import Call, ToolSpec
from surefoot.core.plan import Preview
from surefoot.core.questions import Ask
from surefoot.core.state.ledger import Change
from surefoot.core.values import Phrase, phrase
from surefoot.hosts import Host
from surefoot.hosts.process import Sequel
from surefoot.policy.gate import Intent, Verdict
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.journal import Journal
from surefoot.store.store import Store

CONTENT_LIMIT = 64 * 1024

Arguments = TypeVar("Arguments", bound=BaseModel)
Shape = TypeVar("Shape", bound=Action)


@dataclass(frozen=True)
class Outcome:
    status: CallStatus = CallStatus.OK
    output: str = ""
    """Already redacted."""
    exit_code: int | None = None
    phrase: Phrase | None = None
    remark: str = ""
    """Words for the model that are not output: an engine tool's answer, or the user's note."""
    finding: Finding | None = None


NOT_RUN = Outcome(CallStatus.CANCELLED, phrase=phrase("tool.not_run"))
UNKNOWN = Outcome(CallStatus.UNKNOWN, phrase=phrase("tool.outcome_unknown"))


class Halt(Exception):
    """Ends a call early with a result that the model can read."""

    def __init__(
        self, status: CallStatus, phrase: Phrase | None = None, remark: str = "", finding: Finding | None = None
    ) -> None:
        self.outcome = Outcome(status, phrase=phrase, remark=remark, finding=finding)


@dataclass(frozen=True)
class Petition:
    """What is put before the gate."""

    intent: Intent
    shown: dict[str, Any] = field(default_factory=dict)
    """What an approval shows, as fields of the question."""
    action: Action | None = None
    surprise: Phrase | None = None
    """Why no tier and no earlier grant can cover it, so that the user must see this very change."""
    ordered: Authority | None = None
    """Set for an undo, which needs no further question. A refusal still stands."""
    reverses: str | None = None
    imaged: bool = False


class Gate(Protocol):
    def judge(self, intent: Intent) -> Verdict: ...

    def refuse_early(self, intent: Intent) -> Verdict:
        """Raises `Halt` for a refusal."""

    def lasting_refusal(self, intent: Intent) -> Phrase | None:
        """Why it would be refused even in a confirmed plan."""

    def authority(self, petition: Petition, step: int | None) -> Authority | None:
        """On whose authority it may run without a question, if on anyone's."""

    async def clear(self, petition: Petition, call: Call, step: int | None = None) -> Authority:
        """Asks if it must. Raises `Halt` if the answer is no."""


class SecretOwner(Protocol):
    values: dict[str, str]

    @property
    def known(self) -> Iterator[str]: ...

    def value_of(self, name: str) -> str: ...

    async def require_declared(self, context: "Context", action: Action, *, change: bool, check: bool) -> None: ...

    async def before_use(self, context: "Context", action: Action) -> None: ...


@dataclass(frozen=True)
class Context:
    place: SessionHost
    host: Host
    journal: Journal
    store: Store
    """For what earlier sessions did. The journal's own may be in memory only."""
    gate: Gate
    ask: Ask
    redactor: Redactor
    variables: Mapping[str, str]
    """What to judge commands by: a runbook's variables, and stand-ins for the named secrets."""
    secrets: SecretOwner
    images: bool = True
    """Whether commands leave before-images."""
    sequels: dict[str, Callable[[], Sequel | None]] = field(default_factory=dict)
    """By call: what gives the read that is due after it."""

    def sequel_to(self, call_id: str) -> Sequel | None:
        """For a change that is recorded, and about to be sent."""
        return self.sequels.pop(call_id, lambda: None)()

    def emit(self, *events: AnyEvent) -> None:
        """For what happens on its host."""
        self.journal.emit(*(placed(event, self.place.name) for event in events))


def placed(event: AnyEvent, host: str) -> AnyEvent:
    if host and isinstance(event, HostEvent):
        return event.model_copy(update={"host": host})
    if host and isinstance(event, Notice | Error | Progress):
        return event.model_copy(update={"phrase": event.phrase.on(host)})
    return event


@dataclass
class Operation:
    """A call that is ready for the gate."""

    perform: Callable[[], Awaitable[Outcome]]
    petition: Petition | None = None
    """`None` for bookkeeping, which touches no host."""
    so_far: Outcome | None = None
    """Set by `perform` when it is cut short and has something to report."""


class Tool(ABC, Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    category: Category = Category.EXPLORATION
    hidden: ClassVar[frozenset[str]] = frozenset()
    """Arguments that only the engine passes."""
    for_several: ClassVar[frozenset[str]] = frozenset()
    """Arguments that only a session with several hosts offers."""
    needs_host: ClassVar[bool] = True
    """With several hosts, its calls must name theirs."""
    one_host: ClassVar[bool] = False
    """On a second host, the same call would replace the first one's result."""

    def spec(self) -> ToolSpec:
        return self._spec(self.hidden | self.for_several)

    def spec_for_several(self) -> ToolSpec:
        return self._spec(self.hidden) if self.for_several else self.spec()

    def _spec(self, hidden: frozenset[str]) -> ToolSpec:
        parameters = plain_schema(self.arguments.model_json_schema(), hidden)
        return ToolSpec(name=self.name, description=self.description, parameters=parameters)

    def read(self, arguments: str) -> Arguments:
        """Raises `ValueError`."""
        return self.arguments.model_validate(read_json(arguments))

    def intent(self, arguments: Arguments) -> Intent | None:
        """What the call would touch, as far as its arguments tell."""
        return None

    @abstractmethod
    async def prepare(self, context: Context, call: Call, arguments: Arguments) -> Operation:
        """May look at the host, and never changes it."""


class BookkeepingTool(Tool[Arguments]):
    """A tool that only changes the session."""

    needs_host = False

    async def prepare(self, context: Context, call: Call, arguments: Arguments) -> Operation:
        async def perform() -> Outcome:
            return Outcome(remark=await self.apply(arguments))

        return Operation(perform)

    @abstractmethod
    async def apply(self, arguments: Arguments) -> str:
        """Returns the answer for the model, or raises `Halt`."""


class ActionKind(Tool[Arguments], Generic[Arguments, Shape]):
    """A tool whose calls can also stand in a plan or a runbook."""

    shape: type[Shape]
    category = Category.ACTION

    @abstractmethod
    def intent(self, arguments: Arguments) -> Intent: ...

    @abstractmethod
    def arguments_of(self, action: Shape) -> Arguments: ...

    @abstractmethod
    async def recover(self, context: Context, change: Change) -> Outcome:
        """Finds out what became of a change that was never seen to end. It never makes it again."""

    async def preview(self, context: Context, action: Shape) -> Preview | None:
        """For a draft, where the host has more to say than the action itself."""
        return None

    async def reverse(self, context: Context, changes: Sequence[Change]) -> Operation:
        """Takes back these changes to one subject, if they recorded a `reverse`."""
        raise NotImplementedError

    def saved(self, action: Shape, before: bytes | None) -> Shape:
        """As a runbook should have it, to make the same change elsewhere. `before` is what it replaced."""
        return action
