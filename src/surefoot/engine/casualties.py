"""The services that changes brought down, whether or not a command named them."""

from collections.abc import Sequence

from surefoot.actions.base import Context
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change
from surefoot.core.vitals import ServiceState
from surefoot.policy.shell.lifecycle import lifecycle_of


def harmed_since(state: SessionState, first: Change) -> set[str]:
    plans = {each.plan_id for each in state.ledger if each.started.seq >= first.started.seq}
    found = (each for plan in state.plans.values() if plan.id in plans for each in plan.harm)
    reasons = (each.values for judged in state.verdicts if judged.seq > first.started.seq for each in judged.reasons)
    named = {str(values["name"]) for values in reasons if "name" in values and values.get("on", "") == first.host}
    return named | {each.name for each in found if each.host == first.host}


async def still_down(context: Context, changes: Sequence[Change], *, is_fresh: bool) -> set[str]:
    """Of those that ran before the changes. If these are `is_fresh`, any that has failed may be their doing."""
    state, baseline = context.journal.state, changes[0].baseline
    known = harmed_since(state, changes[0]) | _dependents(state, changes)
    if not (baseline and (known or is_fresh)):
        return set()
    was_up = {name for name, service in baseline.vitals.daemons.items() if service.alive}
    if (services := (await context.host.vitals(services=was_up & known)).services) is None:
        return set()
    failed = {name for name, service in services.items() if service.state is ServiceState.FAILED and is_fresh}
    return {name for name in was_up & (known | failed) if not (name in services and services[name].alive)}


def ran_before(state: SessionState, changes: Sequence[Change]) -> set[str]:
    """A command may find a service down only because an earlier one stopped what it requires."""
    first = changes[0]
    if not (first.baseline and _stops(state, changes)):
        return set()
    was_up = {name for name, service in first.baseline.vitals.daemons.items() if service.alive}
    is_first = not any(
        first.baseline.seq < each.started.seq < first.started.seq for each in state.ledger.on(first.host)
    )
    return was_up if is_first else was_up & _dependents(state, changes)


def _stops(state: SessionState, changes: Sequence[Change]) -> list[int]:
    commands = (each for each in changes if each.action and each.action.is_shell)
    return [each.started.seq for each in commands if lifecycle_of(each.subject, state.info.variables).stops]


def _dependents(state: SessionState, changes: Sequence[Change]) -> set[str]:
    """Those that stopped along with one that a command stopped."""
    stopped = state.hosts[changes[0].host].stopped
    stops = _stops(state, changes) if stopped else []
    return {name for name, during in stopped.items() if any(seq in during for seq in stops)}
