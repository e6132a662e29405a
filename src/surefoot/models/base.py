"""What the engine needs from a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from surefoot.core.events import Emit
from surefoot.core.messages import Message, Reply, ToolSpec
from surefoot.core.values import SurefootError

EMBEDDED = "embedded"


@dataclass(frozen=True)
class Request:
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    usable: frozenset[str]
    """The tools that the engine would accept now. The list sent stays whole, to keep caches warm."""
    wanted: str | None = None
    """The call that the engine is waiting for, if any."""
    cache_key: str = ""


class ModelError(SurefootError):
    """A request failed, after any retries that could help."""


class ContextOverflow(ModelError):
    """The request does not fit the model's context."""


class RequestRejected(ModelError):
    """The provider refused the request in words that we do not know. Its size may be the reason."""


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def secrets(self) -> Sequence[str]:
        """Keys that must never appear in output."""

    async def load(self, emit: Emit) -> None:
        """Import, download and load what a request needs, off the event loop. Cheap once done."""

    @property
    def context_window(self) -> int:
        """In tokens. Known after `load`."""

    async def respond(self, request: Request, emit: Emit) -> Reply:
        """Stream one reply as `Text` and `Reasoning` events. Cancelling cuts the stream.

        Raises `ModelError`, or `UsageError` for a key or model name that the provider rejects.
        """

    async def close(self) -> None: ...
