"""What a tool is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel

from surefoot.core.actions import Action
from surefoot.core.events import CallStatus, Category
from surefoot.core.messages import Call, ToolSpec
from surefoot.core.questions import Ask
from surefoot.core.values import Phrase
from surefoot.hosts.base import Host
from surefoot.policy.gate import Intent
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.journal import Journal
from surefoot.tools.schema import plain_schema

if TYPE_CHECKING:
    from surefoot.tools.gate import Gate

Arguments = TypeVar("Arguments", bound=BaseModel)


@dataclass(frozen=True)
class Outcome:
    status: CallStatus = CallStatus.OK
    output: str = ""
    """Already redacted."""
    exit_code: int | None = None
    phrase: Phrase | None = None
    remark: str = ""
    """Words for the model that are not output: an engine tool's answer, or the user's note."""


class Halt(Exception):
    """Ends a call early with a result that the model can read."""

    def __init__(self, status: CallStatus, phrase: Phrase | None = None, remark: str = "") -> None:
        self.outcome = Outcome(status, phrase=phrase, remark=remark)


@dataclass(frozen=True)
class Context:
    host: Host
    journal: Journal
    gate: "Gate"
    ask: Ask
    redactor: Redactor
    variables: Mapping[str, str]


@dataclass
class Operation:
    """A call that is ready for the gate."""

    perform: Callable[[], Awaitable[Outcome]]
    intent: Intent | None = None
    """`None` for bookkeeping, which touches no host."""
    shown: dict[str, Any] = field(default_factory=dict)
    """What an approval shows, as fields of the question."""
    as_drafted: bool = True
    """False when the draft showed something else, so that the plan's grant does not cover it."""
    so_far: Outcome | None = None
    """Set by `perform` when it is cut short and has something to report."""


class Tool(ABC, Generic[Arguments]):
    name: str
    description: str
    arguments: type[Arguments]
    category: Category = Category.EXPLORATION
    hidden: ClassVar[frozenset[str]] = frozenset()
    """Arguments that only the engine passes."""

    def spec(self) -> ToolSpec:
        parameters = plain_schema(self.arguments.model_json_schema(), self.hidden)
        return ToolSpec(name=self.name, description=self.description, parameters=parameters)

    def intent(self, arguments: Arguments) -> Intent | None:
        """What the call would touch, as far as its arguments tell."""
        return None

    def action(self, arguments: Arguments) -> Action | None:
        return None

    @abstractmethod
    async def prepare(self, context: Context, call: Call, arguments: Arguments) -> Operation:
        """May look at the host, and never changes it."""


class BookkeepingTool(Tool[Arguments]):
    """A tool that only changes the session."""

    async def prepare(self, context: Context, call: Call, arguments: Arguments) -> Operation:
        async def perform() -> Outcome:
            return Outcome(remark=await self.apply(arguments))

        return Operation(perform)

    @abstractmethod
    async def apply(self, arguments: Arguments) -> str:
        """Returns the answer for the model, or raises `Halt`."""
