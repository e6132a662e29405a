"""New logins that show whether the way into a host still works, tried so sparingly that they cause no ban."""

import asyncio
from collections import deque
from time import monotonic

from surefoot.actions.base import Context
from surefoot.core.access import AccessState
from surefoot.core.events import Progress
from surefoot.core.harm import HarmKind
from surefoot.core.values import phrase
from surefoot.hosts.base import NewLogin

RESTORE_PATIENCE = 30
RATE_LIMIT = (5, 31)
"""ufw's `limit` turns away the sixth connection in 30 seconds."""
HARMS = {AccessState.NO_LOGIN: HarmKind.LOCKED_OUT, AccessState.NO_SUDO: HarmKind.SUDO_LOST}
_RETRY_DELAYS = (0.3, 1, 0)
_CANNOT_TELL = NewLogin(AccessState.UNTRIED, None)


class Logins:
    def __init__(self, context: Context) -> None:
        self._journal, self._host, self._label = context.journal, context.host, context.place.label
        self._way = context.journal.state.hosts[context.place.name].access
        self.ports: list[int] = []
        """Those that sshd may have moved to."""
        self._recent: deque[float] = deque(maxlen=RATE_LIMIT[0])

    async def attempt(self) -> NewLogin:
        """sshd may still be restarting, and a firewall may only be counting our logins."""
        way, (most, window) = self._way, RATE_LIMIT
        for delay in _RETRY_DELAYS:
            was_busy = len(self._recent) == most and monotonic() - self._recent[0] < window
            began = monotonic()
            login = await self._host.try_new_login(
                sudo=way.sudo, ports=self.ports, typed=way.typed, sudo_typed=way.sudo_typed
            )
            self._recent.append(began)
            if not login.unanswered or way.is_cut or not (was_busy or monotonic() - began < 1):
                break
            if was_busy:
                self._recent.clear()
            await asyncio.sleep(window if was_busy else delay)
        return login

    async def wait_for_one(self, beaten_at: float) -> NewLogin | None:
        """Gives up a while after the timer, last put off at `beaten_at`, must have fired."""
        way = self._way
        while (login := await self._host.try_new_login(ports=self.ports, typed=way.typed)).state in HARMS:
            if (left := beaten_at + way.seconds - monotonic()) < -RESTORE_PATIENCE:
                return None
            self._journal.emit(Progress(phrase=phrase("access.waiting", host=self._label)))
            # Refused logins count towards a ban, so few are tried.
            await asyncio.sleep(min(max(left + 2, 6), way.seconds / 2))
        return login

    async def rehearse(self) -> NewLogin:
        """Against sshd's files as they are now, while the service still runs with what it loaded earlier.

        Root's timer must be armed. A refusal counts only if it repeats, and the old settings let the same login in.
        """
        first = await self._trial(old=False)
        if first.state in (AccessState.WORKS, AccessState.UNTRIED):
            return first
        is_fair = (await self._trial(old=True)).state is AccessState.WORKS
        return await self._trial(old=False) if is_fair else _CANNOT_TELL

    async def is_refused_in_trial(self) -> bool:
        """The same where the old settings are not known."""
        return (await self._trial(old=False)).state in HARMS and (await self._trial(old=False)).state in HARMS

    async def _trial(self, *, old: bool) -> NewLogin:
        host, way = self._host, self._way
        report = await host.timer(way.guard).rehearse(old=old)
        if report.is_shut:
            return NewLogin(AccessState.NO_LOGIN, why=phrase("access.not_started"))
        if not report.door:
            return _CANNOT_TELL
        login = await host.try_new_login(sudo=way.sudo, typed=way.typed, sudo_typed=way.sudo_typed, relay=report.relay)
        return _CANNOT_TELL if login.state is AccessState.WORKS and report.in_doubt and not old else login
