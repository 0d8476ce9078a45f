"""A loopback relay that puts a server 50 ms away, TCP's handshake included."""

import asyncio
import contextlib
import threading
import time

ROUND_TRIP = 0.05


class Distance:
    """`connected_at` has the time at which each connection was opened."""

    def __init__(self, port):
        self.connected_at = []
        self._port = port
        self._listening = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._listening.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        async with await asyncio.start_server(self._relay, "127.0.0.1", backlog=1024) as server:
            self.url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            self._listening.set()
            await self._stop.wait()

    async def _relay(self, reader, writer):
        self.connected_at.append(time.perf_counter())
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(ROUND_TRIP)
            answers, requests = await asyncio.open_connection("127.0.0.1", self._port)
            await asyncio.gather(self._delay(reader, requests), self._delay(answers, writer))

    async def _delay(self, reader, writer):
        def write(data):
            if not writer.is_closing():
                writer.write(data)

        with contextlib.suppress(ConnectionError):
            while data := await reader.read(2**20):
                self._loop.call_later(ROUND_TRIP / 2, write, data)
        self._loop.call_later(ROUND_TRIP / 2, writer.close)
