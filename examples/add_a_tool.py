"""Give the model a tool of your own, in a session that can change nothing.

Usage: python examples/add_a_tool.py "Who is on call for the database?"
"""

import asyncio
import sys

from surefoot import Surefoot, events, tool

ROTA = {"database": "the storage team", "web": "the platform team"}


def on_call(service: str) -> str:
    """Who is on call for a service."""
    return ROTA.get(service, f"nobody; the services are {', '.join(ROTA)}")


async def main(message: str) -> None:
    async with Surefoot(tools=[tool(on_call, read_only=True)]) as surefoot:
        session = surefoot.create("local", permission="readonly")
        async for event in session.send(message):
            if isinstance(event, events.Text):
                print(event.text, end="", flush=True)
            elif isinstance(event, events.Question):
                session.detach()  # Nobody is here to answer: it waits for `surefoot resume`.
    print()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
