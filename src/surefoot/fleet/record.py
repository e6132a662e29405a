"""A rollout as it is stored."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from surefoot.core.rollouts import Cell, HostProgress, HostStatus, RolloutStatus
from surefoot.core.state import Status
from surefoot.core.values import SurefootError
from surefoot.fleet.model import Description, Member
from surefoot.fleet.progress import progress_of
from surefoot.store.database import StoreFailure
from surefoot.store.journal import Journal
from surefoot.store.rollouts import RolloutEntry, Rollouts
from surefoot.store.store import Store

_SAVE_EVERY = 0.5
_UNFINISHED = (HostStatus.FAILED, HostStatus.DRIFTED, HostStatus.INTERRUPTED, HostStatus.RUNNING, HostStatus.READY)


class Record:
    """Progress is saved a moment late, which loses nothing: each host's sessions say what happened."""

    def __init__(self, store: Store, description: Description, members: Sequence[Member]) -> None:
        self.store, self.description, self.members = store, description, members
        self.id = description.job.id
        self.status = RolloutStatus.WAITING
        self._blank = (Cell.PENDING,) * len(description.job.runbook.steps)
        self.hosts = {member.name: HostProgress(name=member.name, cells=self._blank) for member in members}
        self.is_stored = False
        self._unsaved: set[str] = set()
        self._timer: asyncio.TimerHandle | None = None

    @classmethod
    def load(cls, store: Store, prefix: str) -> "Record":
        status, data = Rollouts(store).find(prefix)
        description = Description.model_validate_json(data)
        rows = Rollouts(store).hosts(description.job.id)
        record = cls(store, description, [Member.model_validate_json(member) for member, _ in rows])
        record.hosts = {(host := HostProgress.model_validate_json(progress)).name: host for _, progress in rows}
        record.status, record.is_stored = RolloutStatus(status), True
        if not store.locks.is_held(record.id):
            record._catch_up()
        return record

    def _catch_up(self) -> None:
        """After a crash, or after someone has resumed a failed host's session."""
        if self.description.temporal:
            return
        finished = {entry.id for entry in self.store.sessions(rollout=self.id) if entry.status is Status.FINISHED}
        for name, host in self.hosts.items():
            if host.status is HostStatus.RUNNING or (host.status in _UNFINISHED and host.session in finished):
                with suppress(SurefootError):  # It may have been forgotten.
                    self.hosts[name] = progress_of(name, Journal.open(self.store, host.session or "").state, live=False)
                    self._unsaved.add(name)
        if self.status is RolloutStatus.RUNNING:
            self.status = RolloutStatus.INTERRUPTED
        if self.status is not RolloutStatus.UNDONE and all(host.succeeded for host in self.hosts.values()):
            self.status = RolloutStatus.FINISHED

    @property
    def counts(self) -> Counter[HostStatus]:
        return Counter(host.status for host in self.hosts.values())

    @property
    def entry(self) -> RolloutEntry:
        goal, created = self.description.job.runbook.goal, self.description.created
        return RolloutEntry(id=self.id, goal=goal, hosts=len(self.members), status=self.status, created=created)

    def create(self) -> None:
        Rollouts(self.store).create(
            self.entry,
            self.description.model_dump_json(),
            ((m.name, m.model_dump_json(), self.hosts[m.name].model_dump_json()) for m in self.members),
        )
        self.is_stored = True

    def update(self, progress: HostProgress) -> HostProgress:
        """What `progress` leaves out stays as it was."""
        known = self.hosts[progress.name]
        kept = {name: getattr(progress, name) or getattr(known, name) for name in ("cells", "session", "store")}
        self.hosts[progress.name] = progress = progress.model_copy(update=kept)
        if self.is_stored:
            self._unsaved.add(progress.name)
            self._timer = self._timer or asyncio.get_running_loop().call_later(_SAVE_EVERY, self._save_progress)
        return progress

    def _save_progress(self) -> None:
        with suppress(StoreFailure):  # The last save reports it.
            self.save(self.status)

    def save(self, status: RolloutStatus, description: Description | None = None) -> None:
        self.status, self.description = status, description or self.description
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if self.is_stored:
            progress = [(name, self.hosts[name].model_dump_json()) for name in self._unsaved]
            Rollouts(self.store).update(
                self.id, status, description.model_dump_json() if description else None, progress
            )
            self._unsaved.clear()
