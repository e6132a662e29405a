"""`web`: serves the workbench page."""

import asyncio

from surefoot.cli.invocation import Invocation
from surefoot.core.events import LOCAL_HOST
from surefoot.core.values import ExitCode
from surefoot.views.overview import Place
from surefoot.web.server import serve


async def web(invocation: Invocation) -> int:
    args, stop = invocation.args, asyncio.Event()
    # An unsent session is stored nowhere. Making one checks the options, and fixes their paths.
    info = invocation.app.create(args.host or LOCAL_HOST, cwd=args.cwd, ssh_config=args.ssh_config).state.info
    with invocation.interrupting(stop.set):
        await serve(
            invocation.app,
            Place(host=info.host, cwd=info.cwd, ssh_config=info.ssh_config),
            port=args.port,
            open_browser=not args.no_open,
            announce=lambda url: invocation.say("web.serving", url=url),
            stop=stop,
        )
    return ExitCode.FINISHED
