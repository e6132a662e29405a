"""The values of named secrets, in a private file of their own. The log holds only their ids."""

import re
import secrets
import string
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from surefoot.core.values import Value
from surefoot.store.database import Database, StoreFailure

LENGTH = 32
_ELSEWHERE = 32
"""How many of the latest values of other hosts are hidden too. One server has many names."""
_TYPED = 500
"""The same for those that a person gave, which are tied to no machine."""
_MIGRATIONS = (
    (
        """CREATE TABLE secrets (
            id TEXT PRIMARY KEY, name TEXT NOT NULL, value TEXT NOT NULL, lasting INTEGER NOT NULL,
            session TEXT NOT NULL, host TEXT NOT NULL, rotation TEXT, previous TEXT, scope TEXT NOT NULL,
            created REAL NOT NULL)""",
        "CREATE INDEX secrets_by_host ON secrets (host)",
        "CREATE INDEX secrets_by_session ON secrets (session)",
        """CREATE TABLE uses (
            machine TEXT NOT NULL, folder TEXT NOT NULL, id TEXT NOT NULL, host TEXT NOT NULL, at REAL NOT NULL,
            PRIMARY KEY (machine, folder, id))""",
        "CREATE INDEX uses_by_host ON uses (host)",
    ),
    (
        "ALTER TABLE uses ADD COLUMN marks TEXT NOT NULL DEFAULT ''",
        """CREATE TABLE replacements (
            session TEXT NOT NULL, seq INTEGER NOT NULL, place TEXT NOT NULL, name TEXT NOT NULL, id TEXT NOT NULL,
            machine TEXT NOT NULL, folder TEXT NOT NULL, mark TEXT NOT NULL, PRIMARY KEY (session, mark))""",
        "CREATE INDEX secrets_by_name ON secrets (name)",
    ),
)
_AT_SITE = "lasting AND name = ?1 AND machine = ?2 AND (folder IN (?3, '') OR ?3 = '')"
_REFERENCE = re.compile(rb"\0surefoot-secret:([0-9a-f]{16})\0")


def generated_value() -> str:
    """Letters and digits need no quoting in a shell, SQL, a URL or YAML. It starts with a letter."""
    rest = (secrets.choice(string.ascii_letters + string.digits) for _ in range(LENGTH - 1))
    return secrets.choice(string.ascii_letters) + "".join(rest)


def is_plain_word(value: str) -> bool:
    return re.fullmatch(r"[A-Za-z][a-z]{0,11}|.{0,5}", value) is not None


class Secret(Value):
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    name: str
    value: str = Field(default_factory=generated_value, repr=False)
    lasting: bool = True
    """It was generated, so there may be no other copy. Any other goes with its session."""
    session: str = ""
    host: str = ""
    rotation: str | None = None
    previous: str | None = None
    """The id of the value that it replaces."""
    scope: str = ""
    """For one that hosts share: their host list."""
    created: float = Field(default_factory=time.time)


class Site(NamedTuple):
    host: str
    machine: str
    folder: str
    """Empty unless the user chose one. Two folders of one machine have secrets of their own."""


class Replacement(Value):
    """A session has put a value in the place of the one that a host had. Its undo brings that one back."""

    session: str
    seq: int
    """The changes that did it come after this event."""
    place: str
    """The host's name in the session."""
    name: str
    id: str
    machine: str
    folder: str
    mark: str


class SecretEntry(Value):
    id: str
    name: str
    host: str
    created: float
    in_use: bool
    """Otherwise it has been replaced there, or was never used."""


class Vault:
    """Without a folder it lives in memory. Its file is made with the first secret."""

    def __init__(self, folder: Path | None) -> None:
        self._database = Database(folder / "secrets.db" if folder else None, _MIGRATIONS)

    @property
    def _exists(self) -> bool:
        return self._database.exists

    def _select(self, rest: str, *parameters: Any) -> list[Secret]:
        return self._database.rows_as(Secret, f"SELECT s.* FROM secrets s {rest}", parameters) if self._exists else []

    def keep(self, secret: Secret) -> Secret:
        """Returns what is on disk under its id, which may have been there before."""
        self._database.query(f"INSERT OR IGNORE INTO secrets VALUES ({', '.join('?' * 10)})", [*dict(secret).values()])
        return self._select("WHERE id = ?", secret.id)[0]

    def get(self, id: str | None) -> Secret | None:
        return next(iter(self._select("WHERE id = ?", id)), None)

    def history(self, name: str, site: Site) -> list[Secret]:
        """The lasting values that this name has had there, the current one first."""
        return self._select(f"JOIN uses USING (id) WHERE {_AT_SITE} ORDER BY at DESC", name, *site[1:])

    def marks(self, name: str, site: Site) -> set[str]:
        """The marks that the host had when its history here was written."""
        sql = f"SELECT marks FROM secrets JOIN uses USING (id) WHERE {_AT_SITE}"
        rows = self._database.query(sql, (name, *site[1:])) if self._exists else []
        return {mark for (marks,) in rows for mark in marks.split()}

    def has_name(self, name: str) -> bool:
        return bool(self._select("WHERE name = ? LIMIT 1", name))

    def among(self, name: str, hosts: Collection[str], scope: str) -> Secret | None:
        """The latest value of this name on one of these hosts, or of this host list."""
        rows = self._select("JOIN uses u USING (id) WHERE lasting AND name = ? GROUP BY id ORDER BY max(at) DESC", name)
        users = self._database.query("SELECT id, host FROM uses") if rows else []
        theirs = {id for id, host in users if host in hosts}
        return next((row for row in rows if row.id in theirs or (scope and row.scope == scope)), None)

    def note_use(self, id: str, site: Site, marks: Iterable[str]) -> None:
        """It is the current value there, as long as the host has no other `marks`."""
        row = (site.machine, site.folder, id, site.host, time.time(), " ".join(sorted(marks)))
        self._database.query("INSERT OR REPLACE INTO uses VALUES (?, ?, ?, ?, ?, ?)", row)

    def is_used(self, id: str) -> bool:
        return bool(self._select("JOIN uses USING (id) WHERE id = ? LIMIT 1", id))

    def note_replacement(self, new: Replacement) -> None:
        self._database.query(f"INSERT INTO replacements VALUES ({', '.join('?' * 8)})", [*dict(new).values()])

    def replacements(self, session: str) -> list[Replacement]:
        sql = "SELECT * FROM replacements WHERE session = ?"
        return self._database.rows_as(Replacement, sql, (session,)) if self._exists else []

    def take_back(self, made: Replacement) -> None:
        use = (made.id, made.machine, made.folder)
        self._database.query("DELETE FROM uses WHERE id = ? AND machine = ? AND folder = ?", use)
        self._database.query("DELETE FROM replacements WHERE session = ? AND mark = ?", (made.session, made.mark))

    def to_hide(self, hosts: Sequence[str], session: str) -> list[str]:
        """The values that a session, or the output of its hosts, may hold."""
        where = "WHERE name != '' AND (host = ?1 OR id IN (SELECT id FROM uses WHERE host = ?1))"
        own = [each for host in hosts for each in self._select(where, host) if not is_plain_word(each.value)]
        own += self._select("WHERE name != '' AND session = ?", session)
        others = self._select("WHERE lasting ORDER BY rowid DESC LIMIT ?", _ELSEWHERE)
        typed = self._select("WHERE name != '' AND NOT lasting ORDER BY rowid DESC LIMIT ?", _TYPED)
        others += [each for each in typed if not is_plain_word(each.value)]
        return list(dict.fromkeys(secret.value for secret in (*own, *others)))

    def to_hide_on(self, machine: str) -> list[str]:
        """Those of a machine, by whatever name it was reached."""
        rows = self._select("JOIN uses USING (id) WHERE machine = ?", machine)
        return [each.value for each in rows if not is_plain_word(each.value)]

    def entries(self) -> list[SecretEntry]:
        """The lasting ones, by host and name. Of one name the current value is first, then the newest."""
        sql = """
            SELECT id, name, coalesce(u.host, s.host) AS place, created,
                coalesce(at = max(at) OVER (PARTITION BY machine, folder, name), 0) AS in_use
            FROM secrets s LEFT JOIN uses u USING (id) WHERE lasting ORDER BY place, name, in_use DESC, created DESC"""
        return self._database.rows_as(SecretEntry, sql, ()) if self._exists else []

    def delete(self, entries: Iterable[SecretEntry]) -> None:
        """A value goes once no host is left that uses it."""
        for entry in entries:
            self._database.query("DELETE FROM uses WHERE id = ? AND host = ?", (entry.id, entry.host))
            self._erase("id = ? AND id NOT IN (SELECT id FROM uses)", entry.id)

    def forget(self, session: str) -> None:
        if self._exists:
            self._database.query("DELETE FROM replacements WHERE session = ?", (session,))
            self._erase("session = ? AND NOT lasting", session)

    def _erase(self, condition: str, parameter: str) -> None:
        self._database.query(f"DELETE FROM secrets WHERE {condition}", (parameter,))
        self._database.query("PRAGMA wal_checkpoint(TRUNCATE)")  # The write-ahead log holds copies.

    def masked(self, content: bytes, values: Iterable[str], session: str) -> bytes:
        """For a backup: with a reference in place of each of these values."""
        held = sorted({value.encode() for value in values if value and value.encode() in content}, key=len)
        if not held:
            return content
        ids = {
            each: self.keep(Secret(name="", value=each.decode(), lasting=False, session=session)).id for each in held
        }
        pattern = re.compile(b"|".join(map(re.escape, reversed(held))))
        return pattern.sub(lambda found: b"\0surefoot-secret:%s\0" % ids[found[0]].encode(), content)

    def unmasked(self, content: bytes) -> bytes:
        def value(reference: re.Match[bytes]) -> bytes:
            if (secret := self.get(reference[1].decode())) is None:
                raise StoreFailure("secret.file_gone", file=str(self._database.path))
            return secret.value.encode()

        return _REFERENCE.sub(value, content)

    def close(self) -> None:
        self._database.close()
