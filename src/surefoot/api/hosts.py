"""Hosts outside any session. Nothing that happens on them here is recorded."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from surefoot.api.client import Surefoot
from surefoot.core.events import Emit
from surefoot.core.questions import Ask
from surefoot.hosts import Host, open_host
from surefoot.hosts import configured_hosts as configured_hosts
from surefoot.hosts.streams import Terminal as Terminal
from surefoot.models import KEY_VARIABLES
from surefoot.views.overview import Place


def checked(app: Surefoot, place: Place) -> Place:
    """With its paths fixed, by making a session there. An unsent one is stored nowhere."""
    info = app.create(place.host, cwd=place.cwd, ssh_config=place.ssh_config).state.info
    return Place(host=info.host, cwd=info.cwd, ssh_config=info.ssh_config)


@asynccontextmanager
async def visiting(place: Place, ask: Ask, emit: Emit) -> AsyncIterator[Host]:
    """A connection of its own, which opens on first use."""
    host = open_host(
        place.host, cwd=place.cwd, ssh_config=place.ssh_config, ask=ask, emit=emit, hidden_env=KEY_VARIABLES
    )
    try:
        yield host
    finally:
        await host.close()
