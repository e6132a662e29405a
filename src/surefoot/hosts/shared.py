"""Lets concurrent callers share one attempt at something, such as connecting."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, ParamSpec, TypeVar

from surefoot.core.values import SurefootError

P = ParamSpec("P")
T = TypeVar("T")


class SharedAttempt(Generic[P, T]):
    """The first caller does the work in its own task, so a cancellation or an error from `ask` reaches
    that caller unchanged, and the next in line takes over. A result or a known failure goes to all."""

    def __init__(self, attempt: Callable[P, Awaitable[T]]) -> None:
        self._attempt = attempt
        self._turn = asyncio.Lock()
        self._outcome: list[T | SurefootError] = []

    async def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T:
        outcome = self._outcome
        async with self._turn:
            if not outcome:
                try:
                    outcome.append(await self._attempt(*args, **kwargs))
                except SurefootError as error:
                    outcome.append(error)
                self._outcome = []
        if isinstance(outcome[0], SurefootError):
            raise outcome[0]
        return outcome[0]
