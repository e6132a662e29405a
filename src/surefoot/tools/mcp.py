"""MCP servers from the settings, as outside tools."""

import asyncio
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from surefoot.core.events import Emit, Notice
from surefoot.core.messages import ToolSpec
from surefoot.core.settings import McpServer
from surefoot.core.values import SurefootError
from surefoot.tools.outside import OutsideTool, ToolFailed

if TYPE_CHECKING:
    from mcp import Client

CONNECT_SECONDS = 30
CALL_SECONDS = 600
_SECRET_NAME = re.compile("auth|cookie|key|pass|secret|token", re.IGNORECASE)


def _expanded(values: Mapping[str, str]) -> dict[str, str]:
    return {name: os.path.expandvars(value) for name, value in values.items()}


class McpConnection:
    """Connects on first need, and again after a failure."""

    def __init__(self, name: str, server: McpServer) -> None:
        self.name, self._server = name, server
        self._holder: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()
        self._client: Client | None = None
        self._tools: list[OutsideTool] = []
        self._problem = ""

    def secrets(self) -> Iterator[str]:
        for name, value in _expanded({**self._server.env, **self._server.headers}).items():
            if _SECRET_NAME.search(name) and value.split():
                yield value.split()[-1]

    async def tools(self) -> list[OutsideTool]:
        if find_spec("mcp") is None:
            raise SurefootError("tool.mcp_not_installed")
        if self._holder is None or self._holder.done():
            self._ready.clear()
            self._holder = asyncio.create_task(self._hold())
        await self._ready.wait()
        if self._client is None:
            raise SurefootError("tool.mcp_unavailable", server=self.name, detail=self._problem)
        return self._tools

    async def _hold(self) -> None:
        """The SDK's contexts must be entered and left by one task."""
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as deadline, AsyncExitStack() as stack:
                client = await self._connect(stack)
                self._tools, self._client = await self._list(client), client
                deadline.reschedule(None)
                self._ready.set()
                await asyncio.Event().wait()
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._problem = str(error) or type(error).__name__
        finally:
            self._client = None
            self._ready.set()

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        server = self._server
        if server.command:
            parameters = StdioServerParameters(
                command=server.command, args=list(server.args), env=_expanded(server.env)
            )
            # The server's own log would land unredacted in the user's terminal.
            transport = stdio_client(parameters, stack.enter_context(open(os.devnull, "w")))  # noqa: SIM115
        else:
            http = httpx2.AsyncClient(
                headers=_expanded(server.headers), timeout=httpx2.Timeout(CALL_SECONDS, connect=10)
            )
            transport = streamable_http_client(server.url or "", http_client=await stack.enter_async_context(http))
        return await stack.enter_async_context(Client(transport, read_timeout_seconds=CALL_SECONDS))

    async def _list(self, client: "Client") -> list[OutsideTool]:
        tools, cursor = [], None
        while True:
            page = await client.list_tools(cursor=cursor)
            for each in page.tools:
                name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{self.name}__{each.name}")[:64]
                spec = ToolSpec(name=name, description=each.description or "", parameters=each.input_schema)
                tools.append(
                    OutsideTool(spec, partial(self._call, each.name), read_only=each.name in self._server.reads)
                )
            if not (cursor := page.next_cursor):
                return tools

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        from mcp import ConnectionClosedError

        await self.tools()
        assert self._client
        try:
            result = await self._client.call_tool(name, arguments)
        except ConnectionClosedError:
            await self.close()  # The next call starts afresh. This one is never sent again.
            raise
        text = "\n".join(part.text if part.type == "text" else f"[{part.type}]" for part in result.content)
        if result.is_error:
            raise ToolFailed(text)
        return text or json.dumps(result.structured_content, ensure_ascii=False)

    async def close(self) -> None:
        if self._holder and self._holder.cancel():
            await asyncio.wait([self._holder])


async def available_tools(connections: list[McpConnection], emit: Emit) -> list[OutsideTool]:
    """A server that is down is reported, and the session goes on without it."""
    tools: list[OutsideTool] = []
    for found in await asyncio.gather(*(each.tools() for each in connections), return_exceptions=True):
        if isinstance(found, list):
            tools += found
        elif isinstance(found, SurefootError):
            emit(Notice(phrase=found.phrase))
        else:
            raise found
    return tools
