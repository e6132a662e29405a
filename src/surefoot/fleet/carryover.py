"""What a runbook's earlier sessions on a host left for the next one. It follows from their ledgers alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from surefoot.core.access import AccessState
from surefoot.core.actions import Action
from surefoot.core.events import Access
from surefoot.core.plan import Cause, Evidence, Step, StepState, When
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change, ChangeState
from surefoot.store.rollouts import Visit

Identity = frozenset[tuple[str, str, int]]
"""Names a step by its title and by its actions. It stays the same step while one of the two is not corrected."""


def identities(steps: Sequence[Step]) -> list[Identity]:
    """Steps that share a title or their actions are told apart by their order."""
    seen: Counter[tuple[str, str]] = Counter()
    found = []
    for step in steps:
        names = [("title", step.title), ("actions", "\n".join(action.key for action in step.actions))]
        seen.update(names)
        found.append(frozenset((kind, text, seen[kind, text]) for kind, text in names if text))
    return found


def met(state: SessionState) -> list[bool]:
    """For each of the runbook's steps: whether it ended well, and by the runbook's own check."""
    pairs = zip(state.runbook_steps(), state.runbook, strict=True)
    return [now.was_met and now.check == was.check and now.evidence is not Evidence.CLAIMED for now, was in pairs]


def was_cut_short(state: SessionState) -> bool:
    """As opposed to having failed by itself, or ended."""
    steps = state.runbook_steps()
    stuck = next((step for step in steps if not step.is_closed), None)
    if stuck:
        return stuck.is_open or stuck.cause is Cause.CUT_SHORT
    # A session of store format 1 has no verdict, and was never examined.
    return not state.runbook_plan.examined and (state.runbook_plan.is_live or bool(state.verdicts))


def unproved_edits(state: SessionState) -> list[Access]:
    """What a session that goes on with this one's work must still prove, with the reverse that is staged for it."""
    way = state.hosts[state.info.first_host].access
    kept = {name: getattr(way, name) for name in ("guard", "sudo", "typed", "sudo_typed", "port", "unloaded")}
    states = (AccessState.ARMED, AccessState.UNTOUCHED) if way.unproved else ()
    return [Access(state=each, host=state.info.first_host, **kept) for each in states]


def unsettled(visits: Sequence[Visit], variables: str) -> list[Visit]:
    """The unfinished or undone visits that no finished one has made good since.

    With other variables a runbook may be about another service, so those cannot make good a visit with these.
    """
    finished = [visit for visit in visits if visit.finished]
    by_any = max((visit.started_at for visit in finished), default=0)
    by_same = max((visit.started_at for visit in finished if visit.variables == variables), default=0)
    return [
        visit
        for visit in visits
        if max(0 if visit.finished else visit.started_at, visit.undone_at)
        > (by_same if visit.variables == variables else by_any)
    ]


@dataclass
class Carryover:
    _owed: list[Identity] = field(default_factory=list)
    _done: dict[Identity, int] = field(default_factory=dict)
    _overtaken: set[Identity] = field(default_factory=set)
    _known: Identity = frozenset()
    _doubts: dict[Identity, Action] = field(default_factory=dict)

    def onto(self, steps: Sequence[Step]) -> list[Step]:
        """The steps, with what is owed and what must not run again."""

        keys = identities(steps)
        # A step that was both retitled and rewritten is not known again, and its successor takes over the debt.
        has_orphan = any(not any(key & other for key in keys) for other in self._owed)

        def carried(step: Step, key: Identity) -> Step:
            inherits = has_orphan and step.when is When.CHANGED and not key & self._known
            owed = inherits or any(key & other for other in self._owed)
            return step.model_copy(
                update={"owed": owed, "done": self._done.get(key, 0), "overtaken": key in self._overtaken}
            )

        return list(map(carried, steps, keys))

    def doubts(self, steps: Sequence[Step]) -> dict[int, Action]:
        """By step: a command that was cut short, and may or may not have had its effect."""
        keys = enumerate(identities(steps))
        return {index: action for index, key in keys for other, action in self._doubts.items() if key & other}

    def add(self, state: SessionState, *, continued: bool, same_variables: bool) -> None:
        """Sessions come oldest first. A session that is `continued` is the same work, not just the same runbook."""
        if not continued:
            self._done.clear()
            self._overtaken.clear()
        steps, own = state.runbook_steps(), {step.id for step in state.runbook}
        mends = [change for change in state.ledger if change.step_id not in own]
        self._known = self._known.union(*identities(steps))
        changed = undone = False
        for step, key, is_met in zip(steps, identities(steps), met(state), strict=True):
            changes = [change for change in state.ledger.of_step(step.id) if not change.is_check]
            files = {change.subject: change.state for change in changes if change.reverse}.values()
            # What the model ran in a step's place is not run again.
            commands = [change for change in (*changes, *(() if is_met else mends)) if not change.reverse]
            overtaken = changed or step.overtaken
            redone = overtaken and (step.when is When.CHANGED or any(change.stands for change in changes))
            before = 0 if redone else max(step.done, self._done.get(key, 0))
            reached = past(step, [c.action for c in commands if c.action and c.is_made], before)
            restored = any(c.state is ChangeState.UNDONE for c in changes) or (
                ChangeState.WITHDRAWN in files and not is_met
            )
            restored |= step.id in state.hosts[step.host].access.restored_steps
            written = any(change.reverse and change.stands for change in changes)
            if step.state is StepState.DONE and (restored or (undone and step.when is When.CHANGED)):
                self._owed.append(key)
                undone = True
            elif is_met:
                self._owed = [other for other in self._owed if not key & other]
                reached = len(step.actions) if step.state is StepState.DONE else reached
            elif step.owed or written or (step.when is When.CHANGED and changed) or (reached and not restored):
                self._owed.append(key)
            if undone or restored or step.regressed or step.cause in (Cause.CHECK_FAILED, Cause.HARM):
                self._done.pop(key, None)
            elif continued:
                self._done[key] = reached
            self._overtaken.discard(key)
            if continued and overtaken and before and not is_met:
                self._overtaken.add(key)
            if same_variables:
                self._note_doubt(key, () if is_met else step.actions[reached:], commands)
            changed |= any(change.stands for change in (*changes, *(() if is_met else mends)))

    def _note_doubt(self, key: Identity, remaining: Sequence[Action], commands: Sequence[Change]) -> None:
        """A doubt ends once its command is behind, or has been tried again."""
        tried = [change for change in commands if change.action in remaining]
        for other, action in list(self._doubts.items()):
            if key & other and (tried or action not in remaining):
                del self._doubts[other]
        if tried and tried[-1].action and tried[-1].state is ChangeState.UNKNOWN:
            self._doubts[key] = tried[-1].action


def past(step: Step, succeeded: Sequence[Action], start: int) -> int:
    """Past the last of these commands. File actions after it are safe to try again."""
    keys, reached = [action.key for action in step.actions], start
    for action in succeeded:
        if action.key in keys[reached:]:
            reached = keys.index(action.key, reached) + 1
    return reached
