"""The store's tables. A released migration never changes: add one after it."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE events (
            session TEXT NOT NULL, seq INTEGER NOT NULL, type TEXT NOT NULL, data TEXT NOT NULL,
            PRIMARY KEY (session, seq))""",
        "CREATE INDEX events_by_type ON events (session, type, seq)",
        # An index of the log for listing. Every column follows from the session's events.
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY, host TEXT NOT NULL, mode TEXT NOT NULL, title TEXT NOT NULL,
            status TEXT NOT NULL, rollout TEXT, created REAL NOT NULL, updated REAL NOT NULL)""",
        "CREATE INDEX sessions_by_time ON sessions (rollout, updated)",
        """CREATE TABLE backups (
            session TEXT NOT NULL, digest TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (session, digest))""",
        """CREATE TABLE facts (
            id INTEGER PRIMARY KEY AUTOINCREMENT, host TEXT NOT NULL, fact TEXT NOT NULL, UNIQUE (host, fact))""",
        """CREATE TABLE rollouts (
            id TEXT PRIMARY KEY, goal TEXT NOT NULL, hosts INTEGER NOT NULL, status TEXT NOT NULL,
            created REAL NOT NULL, data TEXT NOT NULL)""",
        # The latest word on each host, for showing. What really happened is in the host's sessions.
        """CREATE TABLE rollout_hosts (
            rollout TEXT NOT NULL, name TEXT NOT NULL, member TEXT NOT NULL, progress TEXT NOT NULL,
            PRIMARY KEY (rollout, name))""",
        # Finds the earlier sessions of a runbook on a host.
        """CREATE TABLE visits (
            id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, rollout TEXT NOT NULL,
            place TEXT NOT NULL, goal TEXT NOT NULL, file TEXT NOT NULL, variables TEXT NOT NULL)""",
        "CREATE INDEX visits_by_place ON visits (place, id)",
        "CREATE TABLE keys (name TEXT PRIMARY KEY, value BLOB NOT NULL)",
        "INSERT INTO keys VALUES ('redaction', randomblob(32))",
    ),
)
