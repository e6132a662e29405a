"""Looking at a session without driving it."""

from dataclasses import dataclass

from surefoot.core import events as ev
from surefoot.core import fold
from surefoot.core.plan import Plan
from surefoot.core.state import SessionState, Status
from surefoot.store.store import LAST, Store
from surefoot.views.worded import worded, worded_plan
from surefoot.views.words import Words

# What a settlement does not carry, and a view of the last few runs still needs.
_LASTING = ("session", "permission", "file_changing", "file_settled")


@dataclass(frozen=True)
class Snapshot:
    state: SessionState
    events: list[ev.StoredEvent]
    """Worded. After a crash they end with what the next driver will record, with `seq` 0."""
    plan: Plan | None
    question: ev.Question | None
    live: bool
    """A process is driving the session now."""
    has_earlier: bool
    rewound: tuple[range, ...]
    """The `seq` ranges that regenerating took out of the conversation. What they did still happened."""

    @property
    def status(self) -> Status:
        """As `sessions` lists it: a crash that nobody has settled yet is an interruption."""
        crashed = bool(self.events) and self.events[-1].seq == 0
        return Status.INTERRUPTED if crashed and not self.state.run else self.state.status


def take_snapshot(store: Store, session: str, words: Words, runs: int | None, before: int | None) -> Snapshot:
    starts = store.positions(session, "run_started", before=before or LAST, limit=runs + 1) if runs else []
    has_earlier = runs is not None and len(starts) > runs
    first = starts[-2] if has_earlier else 0
    settled = store.positions(session, "run_ended", before=first)
    lasting = store.events(session, before=settled[0], types=_LASTING) if settled else []
    events = store.events(session, after=settled[0] - 1 if settled else 0, before=before or LAST)
    state = fold.fold(lasting + events)
    live = False
    while before is None and not (live := store.locks.is_held(session)):
        # The driver may have finished between the read and the probe.
        if not (newer := store.events(session, after=state.seq)):
            if settled and state.run and not state.run.paused:
                # The id of the question after a crash depends on every question before it.
                state = fold.fold(store.events(session, before=state.seq + 1))
            events += _settle_if_crashed(state)
            break
        for event in newer:
            fold.apply(state, event)
        events += newer
    return Snapshot(
        state,
        [worded(event, words) for event in events if event.seq >= first or event.seq == 0],
        worded_plan(state.plan, words) if state.plan else None,
        worded(state.question, words) if state.question else None,
        live,
        has_earlier,
        tuple(range(e.to, e.seq) for e in store.events(session, types=("rewound",)) if isinstance(e, ev.Rewound)),
    )


def _settle_if_crashed(state: SessionState) -> list[ev.StoredEvent]:
    events: list[ev.StoredEvent] = []
    if state.run and not state.run.paused:
        from surefoot.engine.settlement import settle_crash

        def record(event: ev.StoredEvent) -> None:
            events.append(event.model_copy(update={"at": state.at}))
            fold.apply(state, events[-1].model_copy(update={"seq": state.seq}))

        settle_crash(state, record)
    return events
