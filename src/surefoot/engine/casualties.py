"""The services that changes brought down, whether or not a command named them."""

from collections.abc import Sequence
from dataclasses import replace

from surefoot.actions.base import Context
from surefoot.core.harm import harm
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change
from surefoot.policy.shell.lifecycle import lifecycle_of
from surefoot.policy.undo.services import Fallen


def harmed_since(state: SessionState, first: Change) -> set[str]:
    plans = {each.plan_id for each in state.ledger if each.started.seq >= first.started.seq}
    found = (each for plan in state.plans.values() if plan.id in plans for each in plan.harm)
    reasons = (each.values for judged in state.verdicts if judged.seq > first.started.seq for each in judged.reasons)
    named = {str(values["name"]) for values in reasons if "name" in values and values.get("on", "") == first.host}
    return named | {each.name for each in found if each.host == first.host}


async def fallen(context: Context, changes: Sequence[Change], *, is_fresh: bool) -> Fallen:
    """If the changes are `is_fresh`, no verdict may have named them yet, and any harm may be their doing."""
    state, baseline = context.journal.state, changes[0].baseline
    found = Fallen(_ran_before(state, changes))
    known = harmed_since(state, changes[0]) | _stopped_during(state, changes[0].host, _stops(state, changes))
    if not (baseline and (known or is_fresh)):
        return found
    was_up = {name for name, service in baseline.vitals.daemons.items() if service.alive}
    if (now := await context.host.vitals(services=was_up & known)).services is None:
        return found
    down = {name for name in was_up if not (name in now.services and now.services[name].alive)}
    harmed = {each.name: each.definite for each in harm(baseline.vitals, now, now) if is_fresh}
    seen = _stopped_during(state, changes[0].host, [each.started.seq for each in changes])
    known |= {name for name, has_failed in harmed.items() if has_failed or name in seen}
    return replace(found, still_down=down & known, unexplained=(down & harmed.keys()) - known)


def _ran_before(state: SessionState, changes: Sequence[Change]) -> set[str]:
    """A command may find a service down only because an earlier one stopped what it requires."""
    first = changes[0]
    if not (first.baseline and _stops(state, changes)):
        return set()
    was_up = {name for name, service in first.baseline.vitals.daemons.items() if service.alive}
    is_first = not any(
        first.baseline.seq < each.started.seq < first.started.seq for each in state.ledger.on(first.host)
    )
    return was_up if is_first else was_up & _stopped_during(state, first.host, _stops(state, changes))


def _stops(state: SessionState, changes: Sequence[Change]) -> list[int]:
    """The commands that stop a service, if only to start it again."""
    commands = (each for each in changes if each.action and each.action.is_shell)
    lives = {each.started.seq: lifecycle_of(each.subject, state.info.variables) for each in commands}
    return [seq for seq, life in lives.items() if life.stops or life.starts]


def _stopped_during(state: SessionState, host: str, events: Sequence[int]) -> set[str]:
    """Between the looks before and after one of these. After a command's stop, those are its dependents."""
    return {name for name, during in state.hosts[host].stopped.items() if any(seq in during for seq in events)}
