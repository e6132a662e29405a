"""`web`: serves the workbench page."""

import asyncio

from surefoot.api.hosts import checked
from surefoot.cli.invocation import Invocation
from surefoot.core.events import LOCAL_HOST
from surefoot.views.overview import Place
from surefoot.web.server import serve


async def web(invocation: Invocation) -> None:
    args, stop = invocation.args, asyncio.Event()
    start = checked(invocation.app, Place(host=args.host or LOCAL_HOST, cwd=args.cwd, ssh_config=args.ssh_config))
    with invocation.interrupting(stop.set):
        await serve(
            invocation.app,
            start,
            port=args.port,
            open_browser=not args.no_open,
            announce=lambda url: invocation.say("web.serving", url=url),
            stop=stop,
        )
