"""What the WebSockets share."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState


async def until_closed(socket: WebSocket) -> None:
    """The reading direction of a socket on which only the server speaks."""
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass


async def exchange(socket: WebSocket, *directions: Coroutine[Any, Any, None]) -> None:
    """Runs reading and writing side by side until either ends, then closes the socket."""
    tasks = [asyncio.create_task(direction) for direction in directions]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    if socket.client_state is socket.application_state is WebSocketState.CONNECTED:
        with suppress(WebSocketDisconnect, RuntimeError):  # The page may leave at any moment.
            for task in done:
                task.result()
            await socket.close()
