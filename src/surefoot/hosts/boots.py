"""Waits for a host that reboots."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from surefoot.hosts import script
from surefoot.hosts.base import ConnectionLost, HostError
from surefoot.hosts.shell import Message
from surefoot.hosts.ssh.failures import Failure, LoginFailed

PASSING = (Failure.UNREACHABLE, Failure.TIMED_OUT, Failure.SHED, Failure.REFUSED)
"""How logins fail while a host boots. A changed key or a cancelled question does not pass."""
MOST_REFUSALS = 3
"""Homes and account directories can come up after sshd, but more tries could get the client banned."""
POLL = 0.5
PROBE_TIMEOUT = 15
"""For a connection that was working. A machine that resets does not close it."""
START_UP = 120
"""A unit that hangs keeps systemd starting for ever."""


async def await_boot(
    call: Callable[[str], Awaitable[dict[str, Message]]],
    new_login: Callable[[], Awaitable[None]],
    old_boot_id: str | None,
    timeout: float,
    patience: float | None,
) -> bool:
    """On a host that has no boot id, a lost connection has to stand for the reboot."""
    began, pause, refusals = monotonic(), POLL, 0
    connected, went_down = True, False
    back_at: float | None = None
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while True:
                try:
                    # A login is not hurried, since it may be waiting for a second factor.
                    async with asyncio.timeout(PROBE_TIMEOUT if connected else None):
                        reply = await call(f"{script.load('vitals')}\nshow_boot")
                except (ConnectionLost, HostError, TimeoutError) as error:
                    if isinstance(error, LoginFailed):
                        refusals += error.kind is Failure.REFUSED
                        if error.kind not in PASSING or refusals > MOST_REFUSALS:
                            raise
                    await new_login()
                    # ufw's `limit` rule blocks a client that connects six times in 30 seconds.
                    connected, went_down, back_at, pause = False, True, None, min(pause * 2, 8)
                else:
                    connected, pause = True, POLL
                    boot_id, state = reply["boot"].data.decode().strip(), set(reply["system"].data.split())
                    if boot_id not in ("", old_boot_id) if old_boot_id else went_down:
                        back_at = back_at or monotonic()
                        if not state & {b"initializing", b"starting"} or monotonic() - back_at > START_UP:
                            return True
                    elif monotonic() - began > (patience or timeout) and not state & {b"scheduled", b"stopping"}:
                        return False
                await asyncio.sleep(pause)
    return back_at is not None
