"""The step executor, with a host's next checks sent in one exchange."""

import asyncio
import secrets

from surefoot.core.plan import CheckKind
from surefoot.engine.steps import StepExecutor
from surefoot.policy.gate import Decision, RunCommand
from surefoot.tools.base import Outcome
from surefoot.tools.commands import outcome_of
from surefoot.tools.toolbox import Toolbox

_MOST_AT_ONCE = 8
_FIRST_CODE = 100


class LookaheadExecutor(StepExecutor):
    """An exchange ends at the first check that fails, since that step is about to change the host."""

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self._ahead: dict[int, Outcome] = {}
        self._turn = asyncio.Lock()

    async def run_actions(self, index: int, start: int = 0) -> bool:
        self._ahead.clear()
        return await super().run_actions(index, start)

    async def probe(self, index: int) -> Outcome:
        async with self._turn:
            if index not in self._ahead:
                await self._look_ahead(index)
            return self._ahead.pop(index, None) or await super().probe(index)

    async def _look_ahead(self, first: int) -> None:
        steps = self._state.the_plan().steps
        checks: dict[int, str] = {}
        for index, step in enumerate(steps[first : first + _MOST_AT_ONCE], first):
            if step.check_kind is CheckKind.READ and step.check:
                if not self._may_share(step.check):
                    break
                checks[index] = step.check
        if len(checks) < 2:
            return
        mark = f"-- {secrets.randbelow(10**9)} --"
        script = "".join(
            f"(\n{check}\n\n)\nif [ $? != 0 ]; then exit {_FIRST_CODE + number}; fi\necho; echo '{mark}'\n"
            for number, check in enumerate(checks.values())
        )
        # The whole script passes the gate. Where it does not, or its output is not whole, each check goes alone.
        outcome = await self._toolbox.probe(script, first)
        *passed, rest = outcome.output.split(f"\n{mark}\n")
        whole = len(passed) == len(checks)
        if outcome.exit_code == (0 if whole else _FIRST_CODE + len(passed)):
            outcomes = [*(outcome_of(0, output) for output in passed), outcome_of(1, rest)]
            self._ahead = dict(zip(checks, outcomes, strict=False))

    def _may_share(self, check: str) -> bool:
        """Not one that only its own grant allows, nor one whose pipes could not be kept from counting SIGPIPE."""
        verdict = self._toolbox.context.gate.judge(RunCommand(check))
        if verdict.decision is not Decision.RUN or verdict.sudo:
            return False
        if "|" not in check:
            return True
        from surefoot.hosts.pipelines import forgive_sigpipe

        return forgive_sigpipe(check) != check
