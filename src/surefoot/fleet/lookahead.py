"""The step executor, with a host's next checks sent in one exchange."""

import asyncio

from surefoot.core.plan import CheckKind
from surefoot.engine.steps import StepExecutor
from surefoot.tools.base import Outcome
from surefoot.tools.chain import probe_chain
from surefoot.tools.toolbox import Toolbox

_MOST_AT_ONCE = 16


class LookaheadExecutor(StepExecutor):
    """An exchange ends at the first check that fails, since that step is about to change the host."""

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self._ahead: dict[int, Outcome] = {}
        self._turn = asyncio.Lock()

    async def run_actions(self, index: int, start: int = 0) -> bool:
        """What was seen ahead is stale once anything has run. A file that was already right changes nothing."""
        written = len(self._state.file_changes)
        succeeded = await super().run_actions(index, start)
        ran_command = any(ended.exit_code is not None for ended in self._state.attempt.ended.values())
        check_changes = self.step(index).check_kind is CheckKind.CHANGE
        if ran_command or check_changes or len(self._state.file_changes) > written:
            self._ahead.clear()
        return succeeded

    async def probe(self, index: int) -> Outcome:
        async with self._turn:
            if index not in self._ahead:
                steps = enumerate(self._state.the_plan().steps[index : index + _MOST_AT_ONCE], index)
                checks = {number: step.check or "" for number, step in steps if step.check_kind is CheckKind.READ}
                self._ahead = dict(zip(checks, await probe_chain(self._toolbox.context, checks.values()), strict=False))
            return self._ahead.pop(index, None) or await super().probe(index)
