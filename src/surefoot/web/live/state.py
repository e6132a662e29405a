"""What one server holds: Surefoot itself, its start-up options, and the sessions in use."""

import asyncio
import gc
import time
from contextlib import suppress
from typing import Annotated

from fastapi import Depends
from pydantic import ConfigDict
from starlette.requests import HTTPConnection

from surefoot.api.client import Surefoot
from surefoot.core.events import LOCAL_HOST, NO_HOST
from surefoot.core.values import Phrase, SurefootError, Value
from surefoot.hosts.targets import parse_target
from surefoot.models.embedded import EmbeddedModel
from surefoot.views.overview import Place
from surefoot.views.text import visible_output
from surefoot.views.words import Words
from surefoot.web.live.rollouts import LiveRollouts
from surefoot.web.live.session import LiveSession

POLL_SECONDS = 0.3
IDLE_SECONDS = 30 * 60
"""How long a session that nobody uses keeps its connection and its sudo password."""
# The general wording of these sends the reader to the command line.
_ON_THE_PAGE = {
    "run.plan_in_the_way": "web.plan_in_the_way",
    "model.not_set": "web.model_not_set",
    "fleet.needs_hosts": "rollouts.needs_hosts",
    "fleet.bad_count": "rollouts.bad_count",
    "fleet.bad_batch": "rollouts.bad_batch",
    "fleet.session_unfinished": "rollouts.session_unfinished",
    "fleet.secret_missing": "rollouts.secret_missing",
    "fleet.unknown_rollout": "rollouts.unknown",
}


class Body(Value):
    """What a request carries. FastAPI cannot take a model whose building is deferred."""

    model_config = ConfigDict(defer_build=False)


class ServerState:
    def __init__(self, surefoot: Surefoot, start: Place) -> None:
        self.surefoot, self.start = surefoot, start
        self.sessions: dict[str, LiveSession] = {}
        self.rollouts = LiveRollouts(surefoot)

    def create(self, place: Place, *, mode: str | None, permission: str | None) -> LiveSession:
        host = place.host.strip()
        if host not in (LOCAL_HOST, NO_HOST):
            parse_target(host)
        ssh_config = place.ssh_config or self.start.ssh_config
        session = self.surefoot.create(host, mode=mode, permission=permission, cwd=place.cwd, ssh_config=ssh_config)
        self.sessions[session.id] = LiveSession(self.surefoot, session.id, session)
        return self.sessions[session.id]

    def live(self, session_id: str) -> LiveSession:
        id = session_id if session_id in self.sessions else self.surefoot.store.resolve(session_id)
        if id not in self.sessions:
            self.sessions[id] = LiveSession(self.surefoot, id)
        return self.sessions[id]

    async def warm_up(self) -> None:
        """Loads a provider's libraries before the first message. A download waits until it can be shown."""
        with suppress(SurefootError):
            if not isinstance(model := self.surefoot.workspace.model(), EmbeddedModel):
                await model.load(lambda event: None)
        gc.freeze()  # A full collection would walk all those libraries, and stall every stream meanwhile.

    async def poll(self) -> None:
        """Follows the sessions that other processes drive, and lets go of those that nobody uses."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for live in list(self.sessions.values()):
                idle = time.monotonic() - live.used > (IDLE_SECONDS if live.connected else 5)
                if live.watchers:
                    live.used = time.monotonic()
                    with suppress(SurefootError):  # The next action on the session says what is wrong.
                        live.refresh()
                elif idle and live.is_at_rest:
                    self.sessions.pop(live.id, None)
                    await live.close()

    async def close(self) -> None:
        await asyncio.gather(self.rollouts.close(), *(live.close() for live in self.sessions.values()))
        await self.surefoot.close()


def explain(why: Phrase, words: Words) -> str:
    return visible_output(words.say(why.model_copy(update={"code": _ON_THE_PAGE.get(why.code, why.code)})))


def words_for(connection: HTTPConnection) -> Words:
    """A browser cannot set headers on a socket, so the language may come in the query."""
    wanted = connection.query_params.get("language") or connection.headers.get("accept-language", "")
    return Words("zh" if wanted.lower().startswith("zh") else "en")


# These are coroutines so that they run on the event loop, which owns the store.
async def _server(connection: HTTPConnection) -> ServerState:
    server: ServerState = connection.app.state.server
    return server


async def _words(connection: HTTPConnection) -> Words:
    return words_for(connection)


TheServer = Annotated[ServerState, Depends(_server)]
TheWords = Annotated[Words, Depends(_words)]


async def _live(session_id: str, server: TheServer) -> LiveSession:
    return server.live(session_id)


TheSession = Annotated[LiveSession, Depends(_live)]
