"""One host's sudo password: asked for when it is needed, and never tried again once it has failed."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TypeVar

from surefoot.core.events import Emit, Notice
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.values import phrase
from surefoot.hosts.base import HostError
from surefoot.hosts.shared import SharedAttempt

T = TypeVar("T")
TryPassword = Callable[[str | None], Awaitable[object]]
"""Has the host try a password, or none, and raises its refusal."""

TRIES = 3
MAX_BYTES = 510
"""What fits one of the copies that `feed_password` writes."""


class PasswordWanted(HostError):
    """sudo got no password, or a wrong one."""


def refusal(host: str, complaint: str) -> HostError:
    if re.search("try again|incorrect (password|authentication)|[Aa]uthentication failed", complaint):
        return PasswordWanted("host.sudo_rejected", host=host)
    if re.search("(password|authentication) is required", complaint):
        return PasswordWanted("host.sudo_needs_password", host=host)
    return HostError("host.sudo_refused", host=host, detail=complaint)


async def _accepts(check: TryPassword, password: str | None) -> bool:
    try:
        await check(password)
    except PasswordWanted:
        return False
    return True


class Sudo:
    def __init__(self, host: str, check: TryPassword, ask: Ask, emit: Emit) -> None:
        self._host, self._check, self._ask, self._emit = host, check, ask, emit
        self.password: str | None = None
        self.given: list[str] = []
        self._prepared = False
        self._rejected: set[str] = set()
        self._unlock = SharedAttempt(self._find_password)
        self._turn = asyncio.Lock()

    async def prepare(self) -> None:
        if not self._prepared:
            await self._unlock(self._check, wanted=False)

    async def use(self, operation: Callable[[str | None], Awaitable[T]]) -> T:
        """Give `operation` the password. The host checks it first, and does nothing if it is wrong or missing."""
        while True:
            await self.prepare()
            # One at a time, so that a password that has stopped working counts as one failed login.
            async with self._turn if self.password else nullcontext():
                if not self._prepared:
                    continue
                password = self.password
                try:
                    return await operation(password)
                except PasswordWanted:
                    self._forget(password)
            if not (password or self.password):
                await self._unlock(self._check, wanted=True)

    async def supply(self, tried: str | None, offer: TryPassword) -> None:
        """Get a password to a running command, whose sudo has had `tried` and still asks."""
        while True:
            self._forget(tried)
            if not self.password and await self._unlock(offer, wanted=True) is offer:
                return
            if (tried := self.password) and await _accepts(offer, tried):
                return

    def _forget(self, password: str | None) -> None:
        if password and password == self.password:
            self._rejected.add(password)
            self.password, self._prepared = None, False
            self._emit(Notice(phrase=phrase("host.sudo_password_changed", host=self._host)))

    async def _find_password(self, check: TryPassword, *, wanted: bool) -> TryPassword:
        """Returns `check`, so that those who shared the attempt know where the password went."""
        self._prepared = False
        if wanted or not await _accepts(check, None):
            self.password = await self._ask_password(check)
        self._prepared = True
        return check

    async def _ask_password(self, check: TryPassword) -> str:
        for attempt in range(TRIES):
            code = "host.sudo_password_again" if attempt else "host.sudo_password"
            answer = await self._ask(question(QuestionKind.PASSWORD, phrase(code, host=self._host), sudo=True))
            if answer.choice != "submit":
                raise HostError("host.sudo_cancelled", host=self._host)
            password = answer.value or ""
            self.given.append(password)
            usable = re.fullmatch(r"[^\0\r\n]+", password) and len(password.encode()) <= MAX_BYTES
            if usable and password not in self._rejected and await _accepts(check, password):
                return password
            self._rejected.add(password)
        raise HostError("host.sudo_rejected", host=self._host)
