"""The signs of life that put a host's lock-out timer off."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from surefoot.actions.base import Context
from surefoot.core.values import SurefootError

BEATS = 12
"""In one period of the timer."""


class Heartbeat:
    def __init__(
        self, context: Context, beat: Callable[[], Awaitable[object]], look: Callable[[], Awaitable[object]]
    ) -> None:
        """`look` finds out whether the timer has fired, without putting it off."""
        self._host, self._state, self._beat, self._look = context.host, context.journal.state, beat, look
        self._way = self._state.hosts[context.place.name].access
        self._task: asyncio.Task[None] | None = None
        self.last = 0.0

    def start(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run())

    def stop(self) -> None:
        if self._task:
            self._task.cancel()

    async def _run(self) -> None:
        """While the way in is cut, only work puts the timer off: a question lets it run out."""
        was_counting, due = False, monotonic() + self._way.seconds / BEATS
        while seconds := self._way.seconds:
            asked = self._state.question
            counting = bool(asked and asked.reverts_at)
            if self._host.is_connected and (monotonic() >= due or counting != was_counting):
                with suppress(SurefootError):
                    if counting and was_counting:
                        await self._look()
                    else:
                        await self._beat()
                        self.last = monotonic()
                was_counting, due = counting, monotonic() + seconds / BEATS
            await asyncio.sleep(0.1)
