"""One sudo password for a fleet, without spraying a wrong one over it."""

import asyncio
import os
from collections import defaultdict

from surefoot.core.questions import Answer, Ask, Question
from surefoot.hosts import Host
from surefoot.hosts.base import PASSWORD_VARIABLE

_STRIKES = 2


class SharedSudo:
    """A password is tried on no more hosts at once than have just accepted it, and is dropped when two in a row
    reject it."""

    def __init__(self, password: str | None = None) -> None:
        self._known = password or os.environ.get(PASSWORD_VARIABLE) or None
        self._accepted, self._strikes = 0, _STRIKES - 1
        self._declined = False
        self._unlocking: set[str] = set()
        self._trying: dict[str, str | None] = {}
        self._rejected: defaultdict[str, set[str]] = defaultdict(set)
        self._changed = asyncio.Condition()
        self._following: dict[str, asyncio.Future[object]] = {}

    async def unlock(self, name: str, host: Host) -> None:
        self._unlocking.add(name)
        try:
            await host.prepare_sudo()
            if password := self._trying.get(name):
                self._accepted = self._accepted + 1 if password == self._known else 1
                self._known, self._strikes = password, 0
        finally:
            self._unlocking.discard(name)
            self._trying.pop(name, None)
            async with self._changed:
                self._changed.notify_all()

    def follow(self, name: str, host: Host) -> None:
        """For a host that asks in mid-command, as one does whose other rules need no password."""
        if name not in self._unlocking:
            self._unlocking.add(name)
            self._following[name] = asyncio.ensure_future(
                asyncio.gather(self.unlock(name, host), return_exceptions=True)
            )

    async def answer(self, name: str, question: Question, ask: Ask) -> Answer:
        """Stands between a host and the user. Other questions pass through."""
        if not question.sudo:
            return await ask(question)
        if name in self._trying:
            self._reject(name)
        else:
            async with self._changed:
                await self._changed.wait_for(lambda: len(self._trying) < max(1, self._accepted))
                self._trying[name] = None
        if self._known and self._known not in self._rejected[name]:
            answer = Answer(id=question.id, choice="submit", value=self._known)
        elif self._declined:
            answer = Answer(id=question.id, choice="cancel")
        else:
            answer = await ask(question)
            self._declined = answer.choice != "submit"
        self._trying[name] = answer.value
        return answer

    def _reject(self, name: str) -> None:
        password = self._trying[name] or ""
        self._rejected[name].add(password)
        self._accepted = 0
        if password == self._known:
            self._strikes += 1
            self._known = self._known if self._strikes < _STRIKES else None
