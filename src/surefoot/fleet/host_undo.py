"""One host's part in a rollout's undo: its sessions, latest first."""

from collections.abc import Sequence

from surefoot.core.events import UndoPreview
from surefoot.core.state.ledger import Undoable
from surefoot.core.undo import Role, UndoItem
from surefoot.core.values import Phrase
from surefoot.engine.drains import Drain, drains_of, steps_of
from surefoot.engine.session import Engine
from surefoot.engine.undoing import Consent, Undo
from surefoot.fleet.progress import runbook_changes
from surefoot.policy.undo.model import Deed
from surefoot.tools.hindsight import Hindsight


def scope_of(engine: Engine, step: int | None) -> tuple[Undoable, Sequence[Drain]]:
    drain = drains_of(engine.state, engine.state.runbook)
    if step is not None and engine.state.runbook[step].id in steps_of(drain):
        drain = []
    changes = [change for change in runbook_changes(engine.state, step) if change.step_id not in steps_of(drain)]
    return engine.state.ledger.undoable(changes), drain


class HostUndo:
    def __init__(self, engines: Sequence[Engine], step: int | None, sequels: Sequence[Engine] = ()) -> None:
        """`engines` are oldest first. The `sequels` finished their work in other rollouts, and are not undone."""
        self._engines, self._step, self._sequels = engines, step, sequels
        self._previews: list[UndoPreview] = []
        self.refusal: Phrase | None = None
        self.did_harm = False

    @property
    def items(self) -> tuple[UndoItem, ...]:
        """What a later session changed again is no conflict for an earlier one, since it goes back first."""
        items: list[UndoItem] = []
        for at, preview in enumerate(self._previews):
            later = {path for each in self._previews[:at] for path in each.paths}
            fresh = (
                each
                for each in preview.items
                if each.role is not Role.CONFLICT or each.phrase.values.get("name") not in later
            )
            items += [each for each in fresh if each not in items]
        return tuple(items)

    async def run(self, consent: Consent) -> None:
        restarts: list[Deed] = []
        for engine in self._sequels:
            async with engine.driving():
                restarts += await _restarts(engine)
        for engine in reversed(self._engines):
            async with engine.driving():
                scope, drain = scope_of(engine, self._step)
                undo = Undo(engine.toolbox, engine.conversation, engine.workspace.settings, consent, drain, restarts)
                is_whole = await undo.run(scope) if scope else True
                self._previews += filter(None, [undo.preview])
                if not is_whole:
                    self.refusal, self.did_harm = undo.problems[0], undo.did_harm
                    return
                if engine is not self._engines[0]:
                    restarts = [*await _restarts(engine), *restarts]


async def _restarts(engine: Engine) -> list[Deed]:
    own = engine.state.info.first_host
    changes = [change for change in runbook_changes(engine.state) if change.host == own]
    return await Hindsight(engine.toolbox.on(own), changes, None).restarts() if changes else []
