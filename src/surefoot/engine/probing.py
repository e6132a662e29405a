"""A plan's read-only checks, on their hosts and in as few exchanges as will do."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from surefoot.actions.base import Halt, Outcome
from surefoot.core.events import CallStatus
from surefoot.core.messages import Call
from surefoot.core.plan import CheckKind
from surefoot.core.values import SurefootError
from surefoot.engine.interruption import side_by_side
from surefoot.engine.lookout import Lookout
from surefoot.engine.watch import Watch
from surefoot.hosts.base import ConnectionLost, HostError, VitalsRequest
from surefoot.tools.checks import Key, Probe, may_follow, on_all, probe
from surefoot.tools.toolbox import Toolbox

_MOST_AT_ONCE = 16

Looks = Callable[[Watch], VitalsRequest | None]
"""The look at a host that a check is to carry."""


def no_look(watch: Watch) -> None:
    return None


def _look_after(watch: Watch) -> VitalsRequest | None:
    return watch.request(before=False)


class Prober:
    def __init__(self, toolbox: Toolbox, lookout: Lookout) -> None:
        self._toolbox, self._lookout, self._state = toolbox, lookout, toolbox.context.journal.state
        self._held_at: dict[tuple[tuple[str, ...], str | None], int] = {}
        """By hosts and command: the state's `activity` when it last held."""
        self._sent: Probe[int] | None = None
        """The checks that went out with the current step's last change."""

    def still_holds(self, hosts: tuple[str, ...], command: str | None) -> bool:
        """Whether it has held with nothing done since."""
        return self._held_at.get((hosts, command)) == self._state.activity

    def forget(self) -> None:
        self._held_at.clear()

    def _note(self, hosts: tuple[str, ...], checks: Mapping[Key, str], outcomes: Mapping[Key, Outcome]) -> None:
        held = (key for key, each in outcomes.items() if each.exit_code == 0)
        self._held_at |= {(hosts, checks[key]): self._state.activity for key in held}

    def _together(self, indexes: Sequence[int]) -> tuple[tuple[str, ...], dict[int, str]]:
        """The first step's hosts, and the checks that can go there with its own."""
        steps = self._state.the_plan().steps
        hosts = steps[indexes[0]].hosts
        same = takewhile(lambda index: steps[index].hosts == hosts, indexes[:_MOST_AT_ONCE])
        return hosts, {index: steps[index].check or "" for index in same}

    async def steps(self, indexes: Sequence[int], vitals: Looks = no_look) -> dict[int, Outcome]:
        """The first, and as many more as its exchange reaches."""
        return await self.on(*self._together(indexes), vitals)

    async def on(self, hosts: tuple[str, ...], checks: Mapping[Key, str], vitals: Looks) -> dict[Key, Outcome]:
        first, command = next(iter(checks.items()))

        async def among_others(host: str) -> Outcome:
            try:
                context = self._toolbox.on(host).context
                return (await probe(context, {first: command}, vitals(self._lookout.watches[host]), among=hosts))[first]
            except ConnectionLost as lost:
                return Outcome(CallStatus.UNKNOWN, phrase=lost.phrase)

        if len(hosts) > 1:
            outcomes = {first: on_all(dict(zip(hosts, await side_by_side(map(among_others, hosts)), strict=True)))}
        else:
            host = hosts[0] if hosts else ""
            outcomes = await probe(self._toolbox.on(host).context, checks, vitals(self._lookout.watches[host]))
        self._note(hosts, checks, outcomes)
        return outcomes

    # After a step

    def _with_next(self, index: int) -> list[int]:
        """What follows one step comes before the next, so one exchange can serve both."""
        steps = self._state.the_plan().steps
        later = range(index + 1, len(steps))
        return [
            index,
            *takewhile(lambda i: steps[i].check_kind is CheckKind.READ and steps[i].held_before is None, later),
        ]

    def send_with(self, call: Call, index: int) -> None:
        """Has the step's check and the vitals go out with its last action, if nothing must come in between."""
        step, context = self._state.the_plan().steps[index], self._toolbox.on(call.host).context

        def sequel() -> Probe[int] | None:
            if self._lookout.guards[call.host].is_idle and may_follow(context, index, step.check or ""):
                _, checks = self._together(self._with_next(index))
                with suppress(SurefootError, Halt):  # Such as for a missing secret. The check will say so in its turn.
                    self._sent = Probe(context, checks, _look_after(self._lookout.watches[call.host]))
            return self._sent

        if step.check_kind is CheckKind.READ:
            context.sequels[call.id] = sequel

    async def after(self, index: int, *, look_ahead: bool) -> dict[int, Outcome]:
        """The step's check, with the vitals."""
        hosts, checks = self._together(self._with_next(index) if look_ahead else [index])
        if self._sent and self._sent.process:
            with suppress(ConnectionLost, HostError):  # It only reads, so it can be sent again.
                self._note(hosts, checks, outcomes := await self._sent.outcomes())
                return outcomes
        return await self.on(hosts, checks, _look_after)

    def end_step(self) -> None:
        sent, self._sent = self._sent, None
        if sent and sent.process:
            sent.process.stop()
        for each in self._toolbox.by_host.values():
            each.context.sequels.clear()
