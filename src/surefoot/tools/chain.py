"""Several read-only checks in one exchange with the host."""

import secrets
from collections.abc import Iterable
from itertools import takewhile

from surefoot.hosts import script
from surefoot.hosts.base import HostError, ShellCommand
from surefoot.policy.gate import Decision, RunCommand
from surefoot.policy.secrets.redaction import Redactor, has_placeholder
from surefoot.tools.base import Context, Outcome
from surefoot.tools.commands import execute, outcome_of
from surefoot.tools.output import OutputSink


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


async def probe_chain(context: Context, checks: Iterable[str]) -> list[Outcome]:
    """The outcomes of the first few checks, perhaps of none. The rest are for `Toolbox.probe`.

    The gate judges each check. The chain ends before one that is refused or needs a grant, a question
    or sudo, and after one that fails.
    """

    def runs_unasked(check: str) -> bool:
        verdict = context.gate.judge(RunCommand(check))
        return verdict.decision is Decision.RUN and not (verdict.change or verdict.sudo or has_placeholder(check))

    cleared = list(takewhile(runs_unasked, checks))
    if len(cleared) < 2:
        return []
    separator = f"<{secrets.token_hex(8)}>"
    sink = _SplitOutput(context.redactor, separator)
    try:
        last = await execute(context, ShellCommand(script.chain(cleared, separator), env=context.variables), sink)
    except HostError:
        return []
    # A check that ran out of time had to share it with those ahead of it.
    is_its_own = last.exit_code or (last.exit_code is None and not sink.passed)
    return [*sink.passed, last][: len(cleared)] if is_its_own else sink.passed
