"""Follows a session's or a rollout's stream. Subclasses say how its events look."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Generic, TypeVar

from surefoot.cli.invocation import Invocation
from surefoot.core import events as ev
from surefoot.core.values import ExitCode

if TYPE_CHECKING:
    from surefoot.api.job import JobHandle

AnyJob = TypeVar("AnyJob", bound="JobHandle")
Shown = TypeVar("Shown", bound=ev.Event)


class Renderer(ABC, Generic[AnyJob, Shown]):
    def __init__(self, invocation: Invocation, job: AnyJob) -> None:
        self.invocation, self.job, self.words = invocation, job, invocation.words

    async def follow(self, stream: AsyncGenerator[Shown, None]) -> ExitCode:
        invocation, exit_code = self.invocation, ExitCode.FAILED
        unattended = not (invocation.json or invocation.interactive)
        with invocation.interrupting(self.job.quit):
            async with AsyncExitStack() as stack:
                self.begin(stack)
                stack.push_async_callback(stream.aclose)
                async for event in stream:
                    if unattended and getattr(event, "type", "") == "session":
                        self.job.detach()
                    if isinstance(event, ev.Result):
                        exit_code = ExitCode.INTERRUPTED if invocation.interrupted else event.exit_code
                        event = event.model_copy(update={"exit_code": exit_code})
                    self.show(event)
        return exit_code

    def conclude(self) -> None:
        """Prints what must be last on the screen."""

    def begin(self, stack: AsyncExitStack) -> None:
        """Takes the screen or the input, and puts on `stack` what gives them back."""

    @abstractmethod
    def show(self, event: Shown) -> None: ...
