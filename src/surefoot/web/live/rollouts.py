"""The rollouts that this server drives. They go on whether or not a page watches."""

import asyncio
import logging
from dataclasses import dataclass, field

from surefoot.api.client import Surefoot
from surefoot.api.fleet import Fleet, Rollout, RolloutEvents
from surefoot.core import events as ev
from surefoot.core.questions import Answer
from surefoot.core.rollouts import RolloutStatus
from surefoot.core.values import Phrase, SurefootError, UsageError, phrase
from surefoot.fleet.record import Record
from surefoot.store.rollouts import RolloutEntry
from surefoot.views.rollout_board import Activity

MOST_LISTED = 50
_MOST_KEPT = 20


@dataclass
class LiveRollout:
    activity: Activity = field(default_factory=Activity)
    rollout: Rollout | None = None
    """It holds the secrets, so it is let go when the work ends."""
    check: Record | None = None
    """A check is in no store."""
    error: Phrase | None = None


class LiveRollouts:
    def __init__(self, surefoot: Surefoot) -> None:
        self._surefoot = surefoot
        self._known: dict[str, LiveRollout] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.watchers: dict[asyncio.Event, str] = {}
        """Each is set when the rollout with that id has changed."""

    def drive(self, id: str) -> LiveRollout:
        drive = self._known.get(id) or LiveRollout()
        drive.activity.question = drive.rollout.question if drive.rollout else None
        return drive

    def record(self, id: str) -> Record:
        drive = self.drive(id)
        if held := drive.rollout.record if drive.rollout else drive.check:
            return held
        record = Record.load(self._surefoot.store, id)
        if record.status is RolloutStatus.RUNNING:  # Another process has taken over, so our last word is out of date.
            self._known.pop(id, None)
        return record

    def entries(self) -> list[RolloutEntry]:
        """Newest first, with the checks."""
        checks = [drive.check.entry for drive in self._known.values() if drive.check]
        return sorted([*checks, *Fleet(self._surefoot).rollouts(MOST_LISTED)], key=lambda entry: -entry.created)

    async def start(self, rollout: Rollout, *, undo: bool = False) -> None:
        """Returns once the work is under way, and raises what kept it from starting."""
        self._require_idle(rollout.id)
        description = rollout.record.description
        activity = Activity(busy=True, undoing=undo, approvals=len(description.approvals))
        stream = rollout.undo() if undo else rollout.run()
        await anext(stream)
        self._known.pop(rollout.id, None)
        for id in [id for id, ended in self._known.items() if not ended.rollout][:-_MOST_KEPT]:
            del self._known[id]
        drive = self._known[rollout.id] = LiveRollout(activity, rollout, rollout.record if description.check else None)
        task = asyncio.create_task(self._follow(rollout.id, drive, stream))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        self._announce(rollout.id)

    async def _follow(self, id: str, drive: LiveRollout, stream: RolloutEvents) -> None:
        try:
            async for event in stream:
                if isinstance(event, ev.Notice | ev.Error):
                    drive.activity.notices.append(event.phrase)
                self._announce(id)
        except SurefootError as error:
            drive.error = error.phrase
        except Exception:
            logging.getLogger(__name__).exception("A rollout broke")
            drive.error = phrase("web.internal")
        finally:
            drive.rollout, drive.activity.busy = None, False
            self._announce(id)

    def answer(self, id: str, answer: Answer) -> None:
        if not (rollout := self.drive(id).rollout):
            raise UsageError("run.no_such_question", id=answer.id)
        rollout.answer(answer.id, answer.choice, value=answer.value)
        self._announce(id)

    def stop(self, id: str) -> None:
        if rollout := self.drive(id).rollout:
            rollout.stop()

    def forget(self, id: str) -> None:
        self._require_idle(id)
        if not self.drive(id).check:
            Fleet(self._surefoot).forget(id)
        self._known.pop(id, None)
        self._announce(id)

    async def close(self) -> None:
        for id in self._known:
            self.stop(id)
        await asyncio.gather(*self._tasks)

    def _require_idle(self, id: str) -> None:
        if self.drive(id).rollout:
            raise UsageError("run.already_running")

    def _announce(self, id: str) -> None:
        for news, watched in self.watchers.items():
            if watched == id:
                news.set()
