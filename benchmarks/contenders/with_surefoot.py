"""Surefoot through its Python API, with default settings but for the window. Usage: stream MESSAGE...

The last line printed is the process's CPU time after each message.
"""

import asyncio
import sys
import time

from surefoot import Surefoot


async def main(_delivery: str, *messages: str) -> None:
    spent = []
    # Compaction would shorten the history that is being measured.
    async with Surefoot(context_window=10_000_000) as surefoot:
        session = surefoot.create()
        for message in messages:
            async for _ in session.send(message):
                pass
            spent.append(time.process_time())
    print(spent)


asyncio.run(main(*sys.argv[1:]))
