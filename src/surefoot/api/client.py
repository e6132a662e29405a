"""The entry point: settings, the store, and the sessions in it."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

from surefoot.api.errors import in_words
from surefoot.core.events import LOCAL_HOST
from surefoot.core.state import Status
from surefoot.store.config import load_settings
from surefoot.store.home import Home
from surefoot.store.store import Fact, SessionEntry, Store
from surefoot.views.words import Words, system_language

if TYPE_CHECKING:
    from surefoot.api.session import Session
    from surefoot.api.snapshot import Snapshot
    from surefoot.engine.workspace import Workspace
    from surefoot.models.base import Model
    from surefoot.tools.base import Tool

StrPath = str | os.PathLike[str]


class Surefoot:
    """Use it as `async with Surefoot() as surefoot`. Keyword arguments override `config.toml`."""

    def __init__(
        self,
        *,
        home: StrPath | None = None,
        model: "str | Model | None" = None,
        tools: "Sequence[Tool[Any]]" = (),
        **settings: Any,
    ) -> None:
        self.home = Home.find(home)
        name = model if isinstance(model, str) else None
        self._model = None if isinstance(model, str) else model
        with in_words(Words(system_language())):
            self.settings = load_settings(self.home, model=name, **settings)
        self.words = Words(self.settings.language or system_language())
        self.store = Store(self.home.data)
        self._tools = tools
        self._workspace: Workspace | None = None
        self._sessions: set[Session] = set()

    @property
    def workspace(self) -> "Workspace":
        """The engine is imported here, on first need: listing sessions does without it."""
        if self._workspace is None:
            from surefoot.engine.workspace import Workspace

            with in_words(self.words):
                self._workspace = Workspace(self.home, self.settings, self.store, self._tools, self._model)
        return self._workspace

    def create(
        self,
        host: str = LOCAL_HOST,
        *,
        mode: str | None = None,
        permission: str | None = None,
        cwd: StrPath | None = None,
        ssh_config: StrPath | None = None,
    ) -> "Session":
        """A new session. It connects, and is stored, with its first message."""
        from surefoot.api.session import Session
        from surefoot.engine.opening import new_journal

        paths = {name: os.fspath(path) for name, path in (("cwd", cwd), ("ssh_config", ssh_config)) if path}
        with in_words(self.words):
            journal = new_journal(self.workspace, host, mode=mode, permission=permission, **paths)
            return Session(self.workspace, journal, self.words, self._sessions)

    def open(self, session_id: str) -> "Session":
        """A stored session, by its id or a unique start of it."""
        from surefoot.api.session import Session
        from surefoot.store.journal import Journal

        with in_words(self.words):
            return Session(self.workspace, Journal.open(self.store, session_id), self.words, self._sessions)

    def look(self, session_id: str, *, runs: int | None = None, before: int | None = None) -> "Snapshot":
        """A session as it stands, without disturbing it. `runs` loads only the last few before event `before`."""
        from surefoot.api.snapshot import take_snapshot

        with in_words(self.words):
            return take_snapshot(self.store, self.store.resolve(session_id), self.words, runs, before)

    def sessions(self, *, limit: int = -1, rollout: str | None = None) -> list[SessionEntry]:
        """Newest first."""
        with in_words(self.words):
            return [
                entry.model_copy(update={"status": Status.INTERRUPTED})
                if entry.status is Status.RUNNING and not self.store.locks.is_held(entry.id)
                else entry
                for entry in self.store.sessions(rollout=rollout, limit=limit)
            ]

    def forget(self, session_id: str) -> None:
        """Deletes a session's log and backups for good."""
        with in_words(self.words):
            self.store.forget(self.store.resolve(session_id))

    def facts(self, host: str | None = None) -> list[Fact]:
        with in_words(self.words):
            return self.store.facts(host)

    def forget_fact(self, fact_id: int) -> None:
        with in_words(self.words):
            self.store.forget_fact(fact_id)

    async def close(self) -> None:
        for session in list(self._sessions):
            await session.close()
        if self._workspace:
            await self._workspace.close()
        self.store.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()
