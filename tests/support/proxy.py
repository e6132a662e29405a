"""A loopback TCP proxy that adds a round-trip delay and can cut its connections."""

import asyncio
import threading
from contextlib import contextmanager, suppress


class Proxy:
    """`delay` is the round-trip time in seconds, and may be changed at any time.

    `round_trips` counts how often a client's data was followed by its server's.
    """

    def __init__(self, target_port, delay):
        self.target_port = target_port
        self.delay = delay
        self.port = None
        self.connections = 0
        self.round_trips = 0
        self.frozen = False
        """Drop everything silently, as a dead network does."""
        self.cut_after = None
        """Cut once clients have sent this many more bytes."""
        self._loop = asyncio.new_event_loop()
        self._writers = set()

    def cut(self):
        """Drop every open connection. New ones are still accepted."""
        self._run(self._cut())

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cut(self):
        for writer in list(self._writers):
            writer.transport.abort()

    async def _start(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, backlog=1024)
        self.port = self._server.sockets[0].getsockname()[1]

    async def _stop(self):
        self._server.close()
        await self._cut()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

    async def _accept(self, client_reader, client_writer):
        self.connections += 1
        writers = [client_writer]
        try:
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
            writers.append(server_writer)
            self._writers.update(writers)
            turn = {"client_spoke": False}
            await asyncio.gather(
                self._forward(client_reader, server_writer, turn, upstream=True),
                self._forward(server_reader, client_writer, turn, upstream=False),
            )
        except OSError:
            pass
        finally:
            for writer in writers:
                self._writers.discard(writer)
                writer.close()

    async def _forward(self, reader, writer, turn, *, upstream):
        in_flight = asyncio.Queue(256)
        delivery = asyncio.create_task(self._deliver(in_flight, writer, turn, upstream))
        with suppress(OSError):
            while data := await reader.read(256 * 1024):
                await in_flight.put((self._loop.time() + self.delay / 2, data))
        await in_flight.put(None)
        await delivery
        if not self.frozen:
            writer.close()

    async def _deliver(self, in_flight, writer, turn, upstream):
        while item := await in_flight.get():
            due, data = item
            await asyncio.sleep(due - self._loop.time())
            if self.frozen or writer.is_closing():
                continue
            self.round_trips += turn["client_spoke"] and not upstream
            turn["client_spoke"] = upstream
            if upstream and self.cut_after is not None:
                if len(data) >= self.cut_after:
                    writer.write(data[: self.cut_after])
                    self.cut_after = None
                    await self._cut()
                    continue
                self.cut_after -= len(data)
            writer.write(data)
            with suppress(OSError):
                await writer.drain()


@contextmanager
def running_proxy(target_port, delay=0.0):
    """It has a thread of its own, so it also serves blocking callers and other processes."""
    proxy = Proxy(target_port, delay)
    thread = threading.Thread(target=proxy._loop.run_forever, daemon=True)
    thread.start()
    try:
        proxy._run(proxy._start())
        yield proxy
    finally:
        proxy._run(proxy._stop())
        proxy._loop.call_soon_threadsafe(proxy._loop.stop)
        thread.join()
        proxy._loop.close()
