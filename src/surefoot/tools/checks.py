"""Read-only checks. They pass the gate, leave no call in the log, and share an exchange where they can."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Generic, TypeVar

from surefoot.actions.base import Context, Halt, Outcome, Petition
from surefoot.actions.output import OutputSink
from surefoot.actions.process import TIMEOUT, attend, outcome_of
from surefoot.actions.run import RunAction, petition_for
from surefoot.actions.variables import environment, has_plain_variables, secrets_named, undeclared
from surefoot.core.checks import CheckResult, result_of
from surefoot.core.events import CallStatus
from surefoot.core.hosts import alike, brief
from surefoot.core.settings import Permission
from surefoot.core.text import head_and_tail
from surefoot.core.values import SurefootError
from surefoot.hosts import script
from surefoot.hosts.base import ConnectionLost, ShellCommand, VitalsRequest
from surefoot.hosts.process import Sequel
from surefoot.policy.gate import RunCommand
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.database import StoreFailure
from surefoot.tools.toolbox import admit, call_for

DRAFT_TIMEOUT = 3.0
_SHARE = 500
Key = TypeVar("Key", bound=int | None)
"""A step, or `None` for the proof."""


class _SplitOutput(OutputSink):
    """Gives each check a sink of its own. `finish` returns what came after the last separator."""

    def __init__(self, redactor: Redactor, separator: str) -> None:
        super().__init__(redactor)
        self.passed: list[Outcome] = []
        self._separator, self._held, self._current = separator.encode(), b"", OutputSink(redactor)

    def feed(self, chunk: bytes) -> None:
        *ended, rest = (self._held + chunk).split(self._separator)
        for piece in ended:
            self._current.feed(piece)
            self.passed.append(outcome_of(0, self._current.finish()))
            self._current = OutputSink(self._redactor)
        self._current.feed(rest[: -len(self._separator)])
        self._held = rest[-len(self._separator) :]

    def finish(self) -> str:
        self._current.feed(self._held)
        return self._current.finish()


class Probe(Sequel, Generic[Key]):
    """One command for the first of the `checks`, by step, and those after it that need no question."""

    def __init__(self, context: Context, checks: Mapping[Key, str], vitals: VitalsRequest | None) -> None:
        (first, command), *others = checks.items()
        joined: dict[Key, str] = dict(takewhile(lambda other: _may_join(context, command, *other), others))
        self._context = context
        self._keys: list[Key] = [first, *joined]
        self._sink: _SplitOutput = _SplitOutput(context.redactor, separator := f"<{secrets.token_hex(8)}>")
        text = script.chain([command, *joined.values()], separator) if joined else command
        sudo, env = context.gate.judge(RunCommand(command)).sudo, environment(context, command)
        read = ShellCommand(text, check=True, chained=bool(joined), sudo=sudo, env=env, vitals=vitals)
        super().__init__(read, self._sink.feed)

    async def outcomes(self, timeout: float = TIMEOUT) -> dict[Key, Outcome]:
        """Up to one that fails. It is sent now, unless it has started as a sequel."""
        host, passed = self._context.host, self._sink.passed
        start = host.opened(self.process) if self.process else host.start(self.command, self.on_output)
        self.process = None
        last = await attend(self._context, self.command, start, self._sink, timeout)
        # A check that ran out of time had to share it with those ahead of it.
        return dict(zip(self._keys, [*passed, last] if last.exit_code or not passed else passed, strict=False))


def may_follow(context: Context, step: int, command: str) -> bool:
    """Whether a check can be a sequel: it needs no question, and no sudo."""
    return _may_join(context, command, step, command) and not context.gate.judge(RunCommand(command)).sudo


async def probe(
    context: Context,
    checks: Mapping[Key, str],
    vitals: VitalsRequest | None = None,
    timeout: float = TIMEOUT,
    among: Sequence[str] = (),
) -> dict[Key, Outcome]:
    """Takes the `Probe` of these through the gate. A question is for all the hosts that it runs `among`."""
    first, command = next(iter(checks.items()))
    try:
        petition = petition_for(RunAction(run=command))
        petition.shown["hosts"] = among
        verdict = context.gate.judge(petition.intent)
        if verdict.change:
            raise Halt(CallStatus.REFUSED, verdict.reason)
        call = call_for(RunAction(run=command), f"checks-{context.journal.state.plan_seq}", "check")
        await admit(context, petition, call, first)
        return await Probe(context, checks, vitals).outcomes(timeout)
    except Halt as halt:
        return {first: halt.outcome}
    except (ConnectionLost, StoreFailure):
        raise
    except SurefootError as error:
        return {first: Outcome(CallStatus.REFUSED, phrase=error.phrase)}


def on_all(outcomes: Mapping[str, Outcome]) -> Outcome:
    """By host. A check holds only if it does on each, and its output is from those where it does not."""
    if len(outcomes) == 1:
        return next(iter(outcomes.values()))
    results = {host: result_of(each.exit_code) for host, each in outcomes.items()}
    unmet = [host for host, result in results.items() if result is not CheckResult.HOLDS]
    if not unmet:
        return Outcome(exit_code=0)
    said = alike((host, outcomes[host].output.strip() or str(outcomes[host].phrase or "")) for host in unmet)
    output = "\n".join(f"[on {brief(hosts)}] {head_and_tail(text, _SHARE)}".strip() for text, hosts in said.items())
    worst = next((host for host in unmet if results[host] is CheckResult.FAILS), unmet[0])
    return replace(outcomes[worst], output=output)


async def result_unasked(context: Context, command: str) -> CheckResult | None:
    """For a draft. A check that needs a question, or is slow, is left for later and has no result."""
    petition = Petition(RunCommand(command), action=RunAction(run=command))
    # In the full tier sudo needs no approval, but may still need a password.
    may_ask = context.gate.judge(petition.intent).sudo and context.journal.state.permission is Permission.FULL
    if may_ask or context.gate.authority(petition, None) is None:
        return None
    exit_code = (await probe(context, {None: command}, timeout=DRAFT_TIMEOUT))[None].exit_code
    return None if exit_code is None else result_of(exit_code)


async def holds_unasked(context: Context, command: str) -> bool:
    return await result_unasked(context, command) is CheckResult.HOLDS


def _may_join(context: Context, leader: str, step: int | None, command: str) -> bool:
    """They share one environment and one sudo."""
    action, state = RunAction(run=command), context.journal.state
    try:
        petition = petition_for(action)
    except Halt:
        return False
    verdict = context.gate.judge(petition.intent)
    if verdict.change or (verdict.sudo and not context.gate.judge(RunCommand(leader)).sudo):
        return False
    if not has_plain_variables(state, command) or undeclared(state, action):  # `admit` looks closer.
        return False
    same_secrets = secrets_named(state, action) == secrets_named(state, RunAction(run=leader))
    return same_secrets and context.gate.authority(petition, step) is not None
