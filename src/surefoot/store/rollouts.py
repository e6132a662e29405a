"""Rollouts, their hosts, and which sessions they opened where."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from surefoot.core.values import UsageError, Value
from surefoot.store.store import Store

PREFIX = "r"
"""Session ids are hexadecimal, so the first letter tells the two apart."""


def is_rollout_id(text: str) -> bool:
    return re.fullmatch(f"{PREFIX}[0-9a-f]*", text.strip().lower()) is not None


class RolloutEntry(Value):
    id: str
    goal: str
    hosts: int
    status: str
    created: float


class Place(NamedTuple):
    """Where a rollout found one of its hosts."""

    name: str
    named: str
    """From how it is reached. Only visits of store format 1 are found by this, since they lack the next two."""
    machine: str
    """The server and, after a dash, the folder that the rollout named."""
    login: str


class Visit(NamedTuple):
    """One session of a rollout on one host."""

    session: str
    rollout: str
    name: str
    login: str
    variables: str
    attempt: int
    finished: bool
    taken_over: bool
    undone_at: float
    """When one of its files was last restored, or 0."""
    started_at: float


CHECKS_KEPT = 20
_IS_CHECK = "json_extract(data, '$.check')"
_EVENTS = "FROM events INDEXED BY events_by_type WHERE session = v.session AND type ="
_VISITS = f"""
    SELECT v.session, v.rollout, v.name, v.login, iif(v.machine IN (?1, ''), v.variables, ''), v.attempt,
        s.status = 'finished',
        EXISTS (SELECT 1 {_EVENTS} 'run_resumed') OR (SELECT count(*) {_EVENTS} 'run_started') > 1,
        (SELECT coalesce(max(json_extract(data, '$.at')), 0) FROM events INDEXED BY events_by_type
            WHERE session = v.session AND type IN ('file_settled', 'undo_ended')
            AND (json_extract(data, '$.state') = 'undone' OR json_array_length(data, '$.undone'))),
        s.created, min(v.id)
    FROM visits v JOIN sessions s ON s.id = v.session
    WHERE (v.machine = ?1 OR (v.place = ?2 AND v.machine = '') OR (v.name = ?3 AND v.machine LIKE ?4))
        AND (v.goal = ?5 OR v.file = ?6)
    GROUP BY v.session ORDER BY min(v.id)"""
_OF_ROLLOUT = "FROM visits v JOIN sessions s ON s.id = v.session WHERE v.rollout = ?"


class Rollouts:
    """Descriptions, members and progress are JSON, which only `fleet` reads."""

    def __init__(self, store: Store) -> None:
        self._database = store.database

    def create(self, entry: RolloutEntry, data: str, hosts: Iterable[tuple[str, str, str]]) -> None:
        with self._database.transaction() as connection:
            connection.execute("INSERT INTO rollouts VALUES (?, ?, ?, ?, ?, ?)", (*dict(entry).values(), data))
            connection.executemany("INSERT INTO rollout_hosts VALUES (?, ?, ?, ?)", ((entry.id, *row) for row in hosts))
            old = f"SELECT id FROM rollouts WHERE {_IS_CHECK} ORDER BY created DESC LIMIT -1 OFFSET {CHECKS_KEPT}"
            connection.execute(f"DELETE FROM rollout_hosts WHERE rollout IN ({old})")
            connection.execute(f"DELETE FROM rollouts WHERE id IN ({old})")

    def update(self, id: str, status: str, data: str | None, progress: Iterable[tuple[str, str]]) -> None:
        with self._database.transaction() as connection:
            connection.execute("UPDATE rollouts SET status = ? WHERE id = ? AND status != ?", (status, id, status))
            if data:
                connection.execute("UPDATE rollouts SET data = ? WHERE id = ?", (data, id))
            connection.executemany(
                "UPDATE rollout_hosts SET progress = ? WHERE rollout = ? AND name = ?",
                ((text, id, name) for name, text in progress),
            )

    def entries(self, limit: int = -1, *, checks: bool = False) -> list[RolloutEntry]:
        """The rollouts or the checks, newest first."""
        sql = f"SELECT id, goal, hosts, status, created FROM rollouts WHERE {_IS_CHECK} = ?"
        return self._database.rows_as(RolloutEntry, f"{sql} ORDER BY created DESC LIMIT ?", (checks, limit))

    def find(self, prefix: str) -> tuple[str, str]:
        """The status and description of the one rollout whose id starts with `prefix`."""
        start = prefix.strip().lower()
        sql = "SELECT status, data FROM rollouts WHERE id >= ? AND id < ? LIMIT 2"
        rows = self._database.query(sql, (start, start + "~"))
        if not (start and rows):
            raise UsageError("fleet.unknown_rollout", id=prefix)
        if len(rows) > 1:
            raise UsageError("fleet.ambiguous_rollout", id=prefix)
        return rows[0][0], rows[0][1]

    def hosts(self, id: str) -> list[tuple[str, str]]:
        """Each host's member and progress, in the order given."""
        sql = "SELECT member, progress FROM rollout_hosts WHERE rollout = ? ORDER BY rowid"
        return self._database.query(sql, (id,))

    def add_visit(self, session: str, job: tuple[str, str, str, int], place: Place, variables: str) -> None:
        """`job` is the rollout's id, goal, file and attempt. Two names of one server share a session."""
        columns = "session, rollout, goal, file, attempt, name, place, machine, login, variables"
        sql = f"INSERT OR IGNORE INTO visits ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.query(sql, (session, *job, *place, variables))

    def visits(self, place: Place, goal: str, file: str) -> list[Visit]:
        """Oldest first. A runbook that kept its goal or its file is the same runbook.

        A visit to this host in another folder counts as one with other variables.
        """
        any_folder = place.machine.partition("-")[0] + "-%"
        rows = self._database.query(_VISITS, (place.machine, place.named, place.name, any_folder, goal, file))
        return [Visit(*row[:-1]) for row in rows]

    def sessions(self, rollout: str, name: str) -> list[tuple[str, str]]:
        """A host's sessions in one rollout, oldest first, each with the machine that it was on."""
        sql = f"SELECT v.session, v.machine {_OF_ROLLOUT} AND v.name = ? ORDER BY v.id"
        return self._database.query(sql, (rollout, name))

    def sequels(self, session: str) -> list[str]:
        """Of an unfinished session: those that went on with its work on its host, up to the one that finished it."""
        sql = """SELECT v.session, s.status = 'finished' FROM visits own
            JOIN visits v ON v.machine = own.machine AND v.id >= own.id AND v.variables = own.variables
                AND (v.goal = own.goal OR v.file = own.file)
            JOIN sessions s ON s.id = v.session WHERE own.session = ? GROUP BY v.session ORDER BY min(v.id)"""
        rows = self._database.query(sql, (session,))
        last = next((at for at, (_, is_finished) in enumerate(rows) if is_finished), len(rows))
        return [later for later, _ in rows[1 : last + 1]]

    def port(self, rollout: str, name: str) -> int | None:
        """Where this rollout has moved the host's sshd to."""
        sql = """SELECT json_extract(e.data, '$.port') FROM visits v JOIN events e ON e.session = v.session
            WHERE v.rollout = ? AND v.name = ? AND e.type = 'access' AND json_extract(e.data, '$.state') = 'works'
            ORDER BY json_extract(e.data, '$.at') DESC LIMIT 1"""
        return next((port for (port,) in self._database.query(sql, (rollout, name))), None)

    def last_events(self, rollout: str) -> dict[str, float]:
        """By host: when any of its sessions last had an event."""
        sql = f"SELECT v.name, max(s.updated) {_OF_ROLLOUT} AND v.name != '' GROUP BY v.name"
        return dict(self._database.query(sql, (rollout,)))

    def forget(self, id: str) -> None:
        with self._database.transaction() as connection:
            for table, column in (("rollouts", "id"), ("rollout_hosts", "rollout"), ("visits", "rollout")):
                connection.execute(f"DELETE FROM {table} WHERE {column} = ?", (id,))
