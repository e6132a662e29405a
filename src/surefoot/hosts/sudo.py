"""A sudo password: asked for when it is needed, offered to the other hosts, and never tried again where it failed."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, nullcontext
from fnmatch import fnmatchcase
from typing import TypeVar

from surefoot.core.events import Emit, Notice
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.values import phrase
from surefoot.hosts.base import PASSWORD_VARIABLE, HostError
from surefoot.hosts.shared import SharedAttempt

T = TypeVar("T")
TryPassword = Callable[[str | None], Awaitable[object]]
"""Has the host try a password, or none, and raises its refusal."""

TRIES = 3
_STRIKES = 2
MAX_BYTES = 510
"""What fits one of the copies that `feed_password` writes."""


class PasswordWanted(HostError):
    """sudo got no password, or a wrong one."""


class PasswordDeclined(HostError):
    """The user gave no password, or no further one."""


def refusal(host: str, complaint: str) -> HostError:
    if re.search("try again|incorrect (password|authentication)|[Aa]uthentication failed", complaint):
        return PasswordWanted("host.sudo_rejected", host=host)
    if re.search("(password|authentication) is required", complaint):
        return PasswordWanted("host.sudo_needs_password", host=host)
    return HostError("host.sudo_refused", host=host, detail=complaint)


def free_programs(listing: str) -> set[str]:
    """From `sudo -l`, as patterns: those that need no password. None, unless a shell is allowed and needs one."""
    free, shell_asks = set(), False
    for rule in re.findall(r"^ +\(.*?\) (.*)", re.sub(r"\n {8}", " ", listing), re.MULTILINE):
        asks = "!authenticate" not in listing
        for tags, program in re.findall(r"(?:^|(?<!\\), )((?:[A-Z_]+: )*)([^\s,]+)", rule):
            asks = "NOPASSWD:" not in tags if "PASSWD:" in tags else asks
            name = program.rpartition("/")[2] or "*"
            if name in ("ALL", "sh"):
                shell_asks = asks and not program.startswith("!")
            elif not (asks or program.startswith("!")):
                free.add(name)
    return free if shell_asks else set()


async def _accepts(check: TryPassword, password: str | None) -> bool:
    try:
        await check(password)
    except PasswordWanted:
        return False
    return True


class SharedSudo:
    """The passwords of many hosts, the earliest first. They are tried on no more at once than have just accepted one,
    and one is dropped when two in a row reject it."""

    def __init__(self, *, asks_again: bool = False) -> None:
        """With `asks_again`, a user who gives none speaks only for the hosts that are waiting then."""
        given = os.environ.get(PASSWORD_VARIABLE)
        self.strikes = {given: 0} if given else {}
        self.any_rejected = False
        self._asks_again, self._declines = asks_again, 0
        self._accepted, self._trying = 0, 0
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[bool]:
        """Yields whether the user may be asked."""
        declines = self._declines if self._asks_again else 0
        while self._trying >= max(1, self._accepted):
            self._changed.clear()
            await self._changed.wait()
        self._trying += 1
        try:
            yield declines == self._declines
        finally:
            self._trying -= 1
            self._changed.set()

    def accept(self, password: str) -> None:
        self._accepted = self._accepted + 1 if password in self.strikes else 1
        self.strikes[password] = 0

    def reject(self, password: str) -> None:
        self._accepted, self.any_rejected = 0, True
        if password in self.strikes:
            self.strikes[password] += 1
            if self.strikes[password] >= _STRIKES:
                del self.strikes[password]

    def decline(self) -> None:
        self._declines += 1


class Sudo:
    def __init__(self, host: str, check: TryPassword, ask: Ask, emit: Emit) -> None:
        self._host, self._check, self._ask, self._emit = host, check, ask, emit
        self.shared = SharedSudo(asks_again=True)
        self.password: str | None = None
        self.given: list[str] = []
        self._prepared = False
        self._free: Collection[str] = ()
        self._rejected: set[str] = set()
        self._unlock = SharedAttempt(self._find_password)
        self._turn = asyncio.Lock()

    def read_rules(self, listing: bytes) -> None:
        if listing:
            self._free = free_programs(listing.decode(errors="replace"))

    def runs_without_shell(self, program: str) -> bool:
        """It needs no password, while the shell for its image and timer needs one that nobody has given."""
        is_unknown = not (self.password or self.shared.strikes)
        return is_unknown and any(fnmatchcase(program, pattern) for pattern in self._free)

    async def prepare(self, programs: Collection[str] = ()) -> None:
        if not self._prepared:
            await self._unlock(self._check, wanted=False)
        if self._free and not (self.password or all(map(self.runs_without_shell, programs))):
            await self._unlock(self._check, wanted=True)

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
        async with self.shared.turn() as may_ask:
            for attempt in range(TRIES):
                # The last try is the user's, however many passwords the other hosts have.
                known = (each for each in self.shared.strikes if each not in self._rejected and attempt < TRIES - 1)
                password = next(known, None)
                if password is None and may_ask:
                    password = await self._typed(again=attempt > 0)
                if password is None:
                    code = "host.sudo_no_other_password" if self.shared.any_rejected else "host.sudo_cancelled"
                    raise PasswordDeclined(code, host=self._host)
                self.given.append(password)
                usable = re.fullmatch(r"[^\0\r\n]+", password) and len(password.encode()) <= MAX_BYTES
                if usable and password not in self._rejected and await _accepts(check, password):
                    self.shared.accept(password)
                    return password
                self._rejected.add(password)
                self.shared.reject(password)
        raise HostError("host.sudo_rejected", host=self._host)

    async def _typed(self, *, again: bool) -> str | None:
        code = "host.sudo_password_again" if again else "host.sudo_password"
        answer = await self._ask(question(QuestionKind.PASSWORD, phrase(code, host=self._host), sudo=True))
        if answer.choice == "submit":
            return answer.value or ""
        self.shared.decline()
        return None
