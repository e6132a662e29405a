"""Sessions, their logs and backups, and what is remembered about hosts."""

import os
import time
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Protocol

from pydantic import Field, TypeAdapter, ValidationError

from surefoot.core.events import SessionStarted, SourceRead, StoredEvent
from surefoot.core.plan import Mode, RunVerdict
from surefoot.core.state import SessionState, Status
from surefoot.core.undo import UndoStatus
from surefoot.core.values import UsageError, Value
from surefoot.store.database import Database, StoreFailure
from surefoot.store.locks import Locks
from surefoot.store.vault import Vault

LAST = 2**62
_REST = 0.01
"""Between commits while several sessions write, since each commit stalls them all. A lone session never waits."""


class SessionEntry(Value):
    id: str
    host: str
    mode: Mode
    title: str
    status: Status
    rollout: str | None
    created: float
    updated: float
    verdict: RunVerdict | None = None
    """Of its last run, unless an undo has followed."""
    undo: UndoStatus | None = None


class Fact(Value):
    id: int
    host: str
    fact: str


class Grant(Value):
    """It outlasts sessions, and is void if the host's name comes to mean another machine."""

    id: int
    host: str
    machine: str
    allows: str
    created: float


class Batch(Protocol):
    """What one session has for the next commit."""

    state: SessionState
    pending: list[StoredEvent]
    backups: dict[str, bytes]

    def committed(self, failure: StoreFailure | None) -> None: ...


@cache
def _event_reader() -> TypeAdapter[StoredEvent]:
    return TypeAdapter(Annotated[StoredEvent, Field(discriminator="type")])


class Store:
    """Without a folder, nothing reaches the disk."""

    def __init__(self, folder: Path | None) -> None:
        self.database = Database(folder / "surefoot.db" if folder else None)
        self.locks = Locks(folder / "locks" if folder else None)
        self.vault = Vault(folder)
        self.unsaved: dict[Batch, None] = {}
        """Journals that wait for the next commit, in order."""
        self._last_writer: str | None = None
        self._rested_at = 0.0

    @property
    def rest(self) -> float:
        """Seconds for which the next commit should wait, so that other sessions can join it."""
        return max(self._rested_at - time.monotonic(), 0)

    def commit(self) -> None:
        """Writes all that waits, in one transaction."""
        batches, self.unsaved, failure = [batch for batch in self.unsaved if batch.pending], {}, None
        if not batches:
            return
        try:
            self.write(batches)
        except StoreFailure as error:
            failure = error
        for batch in batches:
            batch.committed(failure)

    def write(self, batches: Iterable[Batch]) -> None:
        is_shared = False
        with self.database.transaction() as connection:
            for batch in batches:
                state, info = batch.state, batch.state.info
                is_shared |= self._last_writer not in (None, info.id)
                self._last_writer = info.id
                connection.executemany(
                    "INSERT INTO events VALUES (?, ?, ?, ?)",
                    ((info.id, event.seq, event.type, event.model_dump_json()) for event in batch.pending),
                )
                connection.executemany(
                    "INSERT OR IGNORE INTO backups VALUES (?, ?, ?)",
                    ((info.id, *backup) for backup in batch.backups.items()),
                )
                connection.execute(
                    "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (info.id, info.host, info.mode, state.title, state.status, info.rollout, info.at, state.at),
                )
        self._rested_at = time.monotonic() + _REST if is_shared else 0

    def events(self, session: str, *, after: int = 0, before: int = LAST) -> list[StoredEvent]:
        sql = "SELECT data FROM events WHERE session = ? AND seq > ? AND seq < ? ORDER BY seq"
        rows = self.database.query(sql, (session, after, before))
        try:
            return [_event_reader().validate_json(data) for (data,) in rows]
        except ValidationError:
            raise StoreFailure("store.unreadable_session", id=session) from None

    def sessions(self, *, rollout: str | None = None, limit: int = -1) -> list[SessionEntry]:
        """Newest first. The sessions of a rollout are listed only when it is named."""
        sql = """
            SELECT s.*, json_extract(data, '$.verdict'), json_extract(data, '$.status')
            FROM sessions s LEFT JOIN events ON session = s.id AND seq = (
                SELECT max(seq) FROM events INDEXED BY events_by_type
                WHERE session = s.id AND type IN ('run_started', 'run_ended', 'file_settled', 'undo_ended'))
            WHERE rollout IS ? ORDER BY updated DESC LIMIT ?"""
        return self.database.rows_as(SessionEntry, sql, (rollout, limit))

    def is_paused(self, session: str) -> bool:
        """Whether its last driver left at a question, as opposed to crashing."""
        sql = """
            SELECT type FROM events INDEXED BY events_by_type
            WHERE session = ? AND type IN ('run_started', 'run_resumed', 'run_paused') ORDER BY seq DESC LIMIT 1"""
        return self.database.query(sql, (session,)) == [("run_paused",)]

    def read_for_another(self, read: SourceRead, info: SessionStarted, since: int) -> SourceRead | None:
        """The same local file as another host got it, in this rollout or after `since` in this session."""
        sql = """
            SELECT data FROM sessions s JOIN events INDEXED BY events_by_type ON session = s.id AND type = 'source_read'
            WHERE (s.rollout = ? OR s.id = ?) AND seq > ? AND json_extract(data, '$.path') = ?
                AND (json_extract(data, '$.receiver'), json_extract(data, '$.folder')) IS NOT (?, ?) LIMIT 1"""
        rows = self.database.query(
            sql, (info.rollout, info.id, 0 if info.rollout else since, read.path, read.receiver, read.folder)
        )
        return next((SourceRead.model_validate_json(data) for (data,) in rows), None)

    def reached_hosts(self) -> list[str]:
        """Those that have answered, latest first. A session's prompt holds its host's facts."""
        sql = """
            SELECT host FROM sessions s WHERE rollout IS NULL
                AND EXISTS (SELECT 1 FROM events INDEXED BY events_by_type WHERE session = s.id AND type = 'prompt')
                AND (SELECT json_extract(data, '$.hosts[0]') FROM events WHERE session = s.id AND seq = 1) IS NULL
            GROUP BY host ORDER BY max(created) DESC"""
        return [host for (host,) in self.database.query(sql, ())]

    def passages(self, word: str) -> dict[str, str]:
        """By session or rollout: where a word first occurs in its messages, replies, commands or changed paths."""
        sql = """
            SELECT id, substr(text, max(instr(lower(text), lower(?1)) - 20, 1), 120), min(seq) FROM (
                SELECT coalesce(rollout, s.id) AS id, seq, coalesce(
                    json_extract(data, '$.text'), json_extract(data, '$.reply.text'),
                    json_extract(data, '$.action.run'), json_extract(data, '$.path'),
                    (SELECT group_concat(value, ' ') FROM json_each(data, '$.paths'))) AS text
                FROM sessions s JOIN events INDEXED BY events_by_type ON session = s.id
                WHERE type IN ('run_started', 'reply', 'call_started', 'file_changing', 'imaged'))
            WHERE instr(lower(text), lower(?1)) GROUP BY id"""
        return {id: passage for id, passage, _ in self.database.query(sql, (word,))}

    def resolve(self, prefix: str) -> str:
        """The one session whose id starts with `prefix`."""
        start = prefix.strip().lower()
        rows = self.database.query("SELECT id FROM sessions WHERE id >= ? AND id < ? LIMIT 2", (start, start + "~"))
        if not (start and rows):
            raise UsageError("store.unknown_session", id=prefix)
        if len(rows) > 1 and rows[0][0] != start:
            raise UsageError("store.ambiguous_session", id=prefix)
        return str(rows[0][0])

    def backup(self, session: str, digest: str) -> bytes:
        rows = self.database.query("SELECT content FROM backups WHERE session = ? AND digest = ?", (session, digest))
        if not rows:
            raise StoreFailure("store.unreadable_session", id=session)
        return self.vault.unmasked(bytes(rows[0][0]))

    def contents_before(self, host: str, action: str, *, shared: bool = False) -> Iterator[bytes]:
        """What the file held each time that an action, given as JSON, was started on a host. Newest first.

        A `shared` host may have been reached from any other's session in a rollout, so the search is wider.
        """
        sql = """
            SELECT b.rowid FROM sessions s
            JOIN events c INDEXED BY events_by_type ON c.session = s.id AND c.type = 'call_started'
            JOIN events f INDEXED BY events_by_type ON f.session = s.id AND f.type = 'file_changing'
                AND json_extract(f.data, '$.call_id') = json_extract(c.data, '$.call.id')
            JOIN backups b ON b.session = s.id AND b.digest = json_extract(f.data, '$.before')
            WHERE (s.host = ?1 OR ?3 OR (s.rollout IS NULL AND s.host GLOB '*[,[]*'))
                AND json_extract(c.data, '$.action') = json(?2) AND ?1 = coalesce((
                    SELECT json_extract(value, '$.target') FROM events e, json_each(e.data, '$.hosts')
                    WHERE e.session = s.id AND e.seq = 1
                        AND json_extract(value, '$.name') = json_extract(c.data, '$.call.host')), s.host)
            ORDER BY b.rowid DESC"""
        for row in self.database.query(sql, (host, action, shared)):
            yield self.vault.unmasked(self.database.query("SELECT content FROM backups WHERE rowid = ?", row)[0][0])

    def forget(self, session: str) -> None:
        with self.locks.hold(session), self.database.transaction() as connection:
            for table, column in (("events", "session"), ("backups", "session"), ("sessions", "id")):
                connection.execute(f"DELETE FROM {table} WHERE {column} = ?", (session,))
        self.database.query("PRAGMA wal_checkpoint(TRUNCATE)")  # The write-ahead log holds copies.
        self.vault.forget(session)

    def facts(self, host: str | None = None) -> list[Fact]:
        return self.database.rows_as(Fact, "SELECT * FROM facts WHERE host = coalesce(?, host) ORDER BY id", (host,))

    def remember(self, host: str, fact: str) -> None:
        self.database.query("INSERT OR IGNORE INTO facts (host, fact) VALUES (?, ?)", (host, fact))

    def forget_fact(self, id: int) -> None:
        with self.database.transaction() as connection:
            if not connection.execute("DELETE FROM facts WHERE id = ?", (id,)).rowcount:
                raise UsageError("store.unknown_fact", id=id)

    def grants(self, host: str | None = None) -> list[Grant]:
        return self.database.rows_as(Grant, "SELECT * FROM grants WHERE host = coalesce(?, host) ORDER BY id", (host,))

    def grant(self, host: str, machine: str, allows: str) -> None:
        self.database.query(
            "INSERT OR IGNORE INTO grants VALUES (NULL, ?, ?, ?, ?)", (host, machine, allows, time.time())
        )

    def revoke(self, id: int) -> Grant:
        if not (found := [grant for grant in self.grants() if grant.id == id]):
            raise UsageError("store.unknown_grant", id=id)
        self.database.query("DELETE FROM grants WHERE id = ?", (id,))
        return found[0]

    def sudo_needed_password(self, host: str) -> bool | None:
        """In the host's latest sessions. `None` unless one of them had root's view of it."""
        seen = self.database.query(
            """SELECT DISTINCT type FROM events
            WHERE session IN (SELECT id FROM sessions WHERE host = ? ORDER BY updated DESC LIMIT 10)
                AND type IN ('baseline', 'question') AND (json_extract(data, '$.vitals.root')
                    OR json_extract(data, '$.kind') = 'password' AND json_extract(data, '$.sudo'))""",
            (host,),
        )
        types = {row[0] for row in seen}
        return "question" in types if "baseline" in types else None

    @cached_property
    def redaction_key(self) -> bytes:
        try:
            return bytes(self.database.query("SELECT value FROM keys WHERE name = 'redaction'")[0][0])
        except StoreFailure:
            return os.urandom(32)  # An unrecorded session has no restart to survive.

    def close(self) -> None:
        self.database.close()
        self.vault.close()
