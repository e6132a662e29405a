"""The client's side of `scripts/claims.sh`. Every request takes the claims anew, for the shell that it runs in."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from surefoot.core.values import SurefootError
from surefoot.hosts import script
from surefoot.hosts.shell import ShellPool

RENEWAL = 60
"""Seconds. On the host, a claim lapses after five minutes without a request."""


class Claims:
    def __init__(self, pool: ShellPool, call: Callable[[str, bool], Awaitable[object]]) -> None:
        """`call` runs a script. With `True` it fails unless all claims hold."""
        self.held: list[str] = []
        self._pool, self._call = pool, call
        self._discards = 0
        self._due = asyncio.Event()
        pool.on_discard = self._shell_discarded

    def _shell_discarded(self) -> None:
        """It may have been the only one that held the claims."""
        self._discards += 1
        self._due.set()

    @asynccontextmanager
    async def hold(self, key: str) -> AsyncIterator[None]:
        claim, discards = f"{script.key_word(key)}.{secrets.token_hex(8)}", self._discards
        self.held.append(claim)
        try:
            await self._call(":", True)
            self._due.clear()
        except BaseException:
            self.held.remove(claim)
            raise
        renewing = asyncio.create_task(self._renew())
        try:
            yield
        finally:
            renewing.cancel()
            self.held.remove(claim)
            # A discarded shell lingers, so closing the host would not be enough to end its part.
            await self._release(claim, wait=discards != self._discards)

    async def _renew(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._due.wait(), RENEWAL)
            self._due.clear()
            if self._pool.connected:
                with suppress(SurefootError):
                    await self._call(":", False)

    async def _release(self, claim: str, *, wait: bool) -> None:
        if not self._pool.connected:
            return
        with suppress(SurefootError):
            if wait:
                await self._call(f"release_claim {claim}", False)
            else:
                await self._pool.post(f"release_claim {claim}\n".encode())
