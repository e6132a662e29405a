"""What a runbook's earlier sessions on a host left for the next one. It follows from their logs alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from surefoot.core import events as ev
from surefoot.core.actions import RunAction, action_key
from surefoot.core.events import CallStatus
from surefoot.core.plan import PlanState, Step, StepState, When
from surefoot.core.state import SessionState
from surefoot.store.rollouts import Visit

FAILURES = ("fleet.step_failed", "fleet.step_drifted", "run.check_failed")
"""Reasons for which a step failed by itself, and was not cut short."""


@dataclass(frozen=True)
class Earlier:
    visit: Visit
    state: SessionState
    events: Sequence[ev.StoredEvent]

    @property
    def failed_step(self) -> int | None:
        return self.state.the_plan().first(StepState.FAILED, StepState.RUNNING)

    @property
    def was_cut_short(self) -> bool:
        if self.failed_step is None:
            return not self.visit.finished
        step = self.state.the_plan().steps[self.failed_step]
        return step.result is None and (step.reason is None or step.reason.code not in FAILURES)

    def commands(self, index: int) -> list[tuple[RunAction, CallStatus]]:
        """The changes by command that a step started, each with how it ended."""
        statuses = {event.call.id: event.status for event in self.events if isinstance(event, ev.CallEnded)}
        return [
            (started.action, statuses.get(started.call.id, CallStatus.UNKNOWN))
            for _, started in self.state.commands
            if started.step == index and started.call.origin != "check" and isinstance(started.action, RunAction)
        ]

    def files(self, index: int) -> set[str]:
        """The states of a step's file changes, without those of attempts that failed before it was done."""
        moves = [event for event in self.events if isinstance(event, ev.StepMoved) and event.index == index]
        done_at = moves[-1].seq if moves and moves[-1].state is StepState.DONE else 0
        settled_at = {event.call_id: event.seq for event in self.events if isinstance(event, ev.FileSettled)}
        return {
            change.state
            for call_id, change in self.state.file_changes.items()
            if change.event.step == index and (change.state != "undone" or settled_at[call_id] > done_at)
        }

    @property
    def doubt(self) -> str | None:
        """A command that was cut short, and that nobody has decided about since."""
        if self.failed_step is None or not self.was_cut_short or self.state.the_plan().state is PlanState.CANCELLED:
            return None
        commands = self.commands(self.failed_step)
        return commands[-1][0].run if commands and commands[-1][1] is not CallStatus.OK else None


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


Identity = frozenset[tuple[str, str, int]]
"""Names a step by its title and by its actions. It stays the same step while one of the two is not corrected."""


def identities(steps: Sequence[Step]) -> list[Identity]:
    """Steps that share a title or their actions are told apart by their order."""
    seen: Counter[tuple[str, str]] = Counter()
    found = []
    for step in steps:
        names = [("title", step.title), ("actions", "\n".join(map(action_key, step.actions)))]
        seen.update(names)
        found.append(frozenset((kind, text, seen[kind, text]) for kind, text in names if text))
    return found


@dataclass
class Backlog:
    _owed: list[Identity] = field(default_factory=list)
    _done: dict[Identity, int] = field(default_factory=dict)

    def owes(self, step: Identity) -> bool:
        """Whether the step must run whatever its `when` says."""
        return any(step & other for other in self._owed)

    def done(self, step: Identity) -> int:
        """How many of the step's actions have run already, and must not run again."""
        return self._done.get(step, 0)

    def add(self, earlier: Earlier, *, continued: bool) -> None:
        """Sessions come oldest first. A session that is `continued` is the same work, not just the same runbook."""
        steps = earlier.state.the_plan().steps
        if not continued:
            self._done.clear()
        changed = undone = False
        for index, (step, key) in enumerate(zip(steps, identities(steps), strict=True)):
            commands, files = earlier.commands(index), earlier.files(index)
            stands = bool(files & {"announced", "written"})
            succeeded = [action for action, status in commands if status is CallStatus.OK]
            reached = self._reached(step, succeeded, self.done(key))
            passed_over = step.reason is not None and step.reason.code != "run.skipped_by_the_user"
            if step.state is StepState.DONE and ("undone" in files or (undone and step.when is When.CHANGED)):
                self._owed.append(key)
                undone = True
            elif step.is_closed:
                self._owed = [other for other in self._owed if not key & other]
                reached = reached if passed_over else len(step.actions)
            elif (step.when is When.CHANGED and changed) or stands or (succeeded and "undone" not in files):
                self._owed.append(key)
            failed_its_check = step.reason is not None and step.reason.code == "run.check_failed"
            if undone or "undone" in files or failed_its_check or (changed and step.state is StepState.PENDING):
                self._done.pop(key, None)
            elif continued:
                self._done[key] = reached
            changed |= stands or bool(commands)

    @staticmethod
    def _reached(step: Step, succeeded: list[RunAction], start: int) -> int:
        """Past the last command that succeeded. File actions after it are safe to try again."""
        keys, reached = [action_key(action) for action in step.actions], start
        for key in map(action_key, succeeded):
            if key in keys[reached:]:
                reached = keys.index(key, reached) + 1
        return reached
