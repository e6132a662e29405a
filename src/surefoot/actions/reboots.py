"""Commands that end their own login: by a reboot, or by changing its groups."""

import asyncio
from contextlib import suppress

from surefoot.actions.base import UNKNOWN, Context, Outcome
from surefoot.actions.output import OutputSink
from surefoot.actions.process import TIMEOUT, execute
from surefoot.core.events import CallStatus, Progress
from surefoot.core.messages import Call
from surefoot.core.values import phrase
from surefoot.hosts.base import ConnectionLost, ShellCommand
from surefoot.policy.shell.lifecycle import Lifecycle, is_conditional, lifecycle_of

BOOT_TIMEOUT = 600.0
_BOOT_PATIENCE = 10.0
_SIGNALLED = 128


async def see_through(
    context: Context, call: Call, command: ShellCommand, sink: OutputSink, timeout: float | None
) -> Outcome:
    """A command that reboots the host has ended once the host is back."""
    life = lifecycle_of(command.text, context.variables) if command.job else Lifecycle()
    boot = (await context.host.vitals()).boot_id if life.reboots else None
    keeps_login = command.job and not (life.reboots or life.changes_groups)
    try:
        outcome = await execute(
            context, command, sink, timeout or TIMEOUT, context.sequel_to(call.id) if keeps_login else None
        )
    except ConnectionLost:
        if not life.reboots:
            raise
        outcome = Outcome(CallStatus.UNKNOWN, sink.finish(), phrase=UNKNOWN.phrase)
    if life.changes_groups and call.origin != "undo":  # An undo may have yet to reload what would refuse the login.
        await context.host.new_login()
    was_cut_off = outcome.status is CallStatus.UNKNOWN or (outcome.exit_code or 0) > _SIGNALLED
    if not (life.reboots and (was_cut_off or outcome.exit_code == 0)):
        return outcome
    context.emit(Progress(phrase=phrase("tool.rebooting")))
    seconds = timeout or BOOT_TIMEOUT
    # A delayed reboot shows nothing while it sleeps, and one under a condition may never come.
    if await context.host.await_boot(boot, seconds, patience=_BOOT_PATIENCE + life.delay):
        return Outcome(output=outcome.output, exit_code=0, phrase=phrase("tool.rebooted"))
    with suppress(ConnectionLost, TimeoutError):
        async with asyncio.timeout(_BOOT_PATIENCE):
            if (await context.host.vitals()).boot_id == boot:
                status = outcome.status if is_conditional(command.text) else CallStatus.FAILED
                return Outcome(status, outcome.output, phrase=phrase("tool.did_not_reboot"))
    return Outcome(CallStatus.FAILED, outcome.output, phrase=phrase("tool.not_back", seconds=f"{seconds:g}"))
