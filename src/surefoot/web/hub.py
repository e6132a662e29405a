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
from surefoot.web.desk import Desk
from surefoot.web.room import Room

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


class Hub:
    def __init__(self, surefoot: Surefoot, start: Place) -> None:
        self.surefoot, self.start = surefoot, start
        self.rooms: dict[str, Room] = {}
        self.desk = Desk(surefoot)

    def create(self, place: Place, *, mode: str | None, permission: str | None) -> Room:
        host = place.host.strip()
        if host not in (LOCAL_HOST, NO_HOST):
            parse_target(host)
        ssh_config = place.ssh_config or self.start.ssh_config
        session = self.surefoot.create(host, mode=mode, permission=permission, cwd=place.cwd, ssh_config=ssh_config)
        self.rooms[session.id] = Room(self.surefoot, session.id, session)
        return self.rooms[session.id]

    def room(self, session_id: str) -> Room:
        id = session_id if session_id in self.rooms else self.surefoot.store.resolve(session_id)
        if id not in self.rooms:
            self.rooms[id] = Room(self.surefoot, id)
        return self.rooms[id]

    async def warm_up(self) -> None:
        """Loads a provider's libraries before the first message. A download waits until it can be shown."""
        with suppress(SurefootError):
            if not isinstance(model := self.surefoot.workspace.model(), EmbeddedModel):
                await model.load(lambda event: None)
        gc.freeze()  # A full collection would walk all those libraries, and stall every stream meanwhile.

    async def keep_house(self) -> None:
        """Follows the sessions that other processes drive, and lets go of those that nobody uses."""
        while True:
            await asyncio.sleep(POLL_SECONDS)
            for room in list(self.rooms.values()):
                idle = time.monotonic() - room.used > (IDLE_SECONDS if room.connected else 5)
                if room.watchers:
                    room.used = time.monotonic()
                    with suppress(SurefootError):  # The next action on the session says what is wrong.
                        room.refresh()
                elif idle and room.is_at_rest:
                    self.rooms.pop(room.id, None)
                    await room.close()

    async def close(self) -> None:
        await asyncio.gather(self.desk.close(), *(room.close() for room in self.rooms.values()))
        await self.surefoot.close()


def explain(why: Phrase, words: Words) -> str:
    return visible_output(words.say(why.model_copy(update={"code": _ON_THE_PAGE.get(why.code, why.code)})))


def words_for(connection: HTTPConnection) -> Words:
    """A browser cannot set headers on a socket, so the language may come in the query."""
    wanted = connection.query_params.get("language") or connection.headers.get("accept-language", "")
    return Words("zh" if wanted.lower().startswith("zh") else "en")


# These are coroutines so that they run on the event loop, which owns the store.
async def _hub(connection: HTTPConnection) -> Hub:
    hub: Hub = connection.app.state.hub
    return hub


async def _words(connection: HTTPConnection) -> Words:
    return words_for(connection)


TheHub = Annotated[Hub, Depends(_hub)]
TheWords = Annotated[Words, Depends(_words)]


async def _room(session_id: str, hub: TheHub) -> Room:
    return hub.room(session_id)


TheRoom = Annotated[Room, Depends(_room)]
