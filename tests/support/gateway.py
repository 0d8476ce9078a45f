"""An HTTP/2 gateway on loopback: TLS and HTTP/2 in, HTTP/1.1 out. It uses h2, which the product does not."""

import asyncio
import contextlib
import ssl
import tempfile
from pathlib import Path

import aiohttp
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes, Settings
from hyperframe.frame import GoAwayFrame
from yarl import URL

_NOT_PASSED_ON = ("connection", "content-length", "transfer-encoding", "keep-alive")


class Gateway:
    """Passes each stream on to `upstream`, a plain HTTP address. `authority` signs the gateway's certificate.

    `connections` has every connection that was ever opened, and `refused` counts the streams beyond `stream_limit`.
    """

    def __init__(self, upstream, authority, stream_limit=100, settings=None):
        self.upstream, self.stream_limit, self.settings = upstream, stream_limit, settings or {}
        self.connections, self.tasks, self.refused = [], set(), 0
        self._authority = authority

    async def __aenter__(self):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.TemporaryDirectory() as folder:
            tls.load_cert_chain(*self._authority.server().write(Path(folder), "gateway"))
        tls.set_alpn_protocols(["h2"])
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), auto_decompress=False, timeout=aiohttp.ClientTimeout()
        )
        self.session._retry_connection = False
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _Connection(self), "127.0.0.1", 0, ssl=tls)
        self.url = f"https://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.cut()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await self.session.close()

    @property
    def open(self):
        return [each for each in self.connections if not each.closed]

    def cut(self):
        for connection in self.open:
            connection.transport.abort()
            connection.connection_lost(None)

    def go_away(self):
        """Sends GOAWAY as the API server does: streams under way go on, and later ones are ignored."""
        for connection in self.open:
            connection.go_away()

    def silence(self):
        """The open connections stay open, and drop every byte both ways, as when a NAT forgets them."""
        for connection in self.open:
            connection.silent = True
            connection.drop_streams()


class _Connection(asyncio.Protocol):
    def __init__(self, gateway):
        self.closed = self.silent = False
        self._gateway, self._last_stream = gateway, None
        self._state = H2Connection(H2Configuration(client_side=False, header_encoding="utf-8"))
        self._requests, self._answering, self._window_opened = {}, {}, asyncio.Event()

    def connection_made(self, transport):
        self.transport = transport
        self._gateway.connections.append(self)
        self._state.local_settings = Settings(client=False, initial_values=self._gateway.settings)
        self._state.initiate_connection()
        self._flush()

    def connection_lost(self, _):
        self.closed = True
        self.drop_streams()

    def drop_streams(self):
        for task in self._answering.values():
            task.cancel()

    def go_away(self):
        if self._last_stream is None and not self.silent:
            self._last_stream = self._state.highest_inbound_stream_id
            self.transport.write(GoAwayFrame(last_stream_id=self._last_stream).serialize())

    def data_received(self, data):
        if not self.silent:
            for event in self._state.receive_data(data):
                self._handle(event, getattr(event, "stream_id", 0))
            self._flush()

    def _handle(self, event, id):
        match event:
            case events.RequestReceived() if self._last_stream is None:
                self._admit(id, event.headers)
            case events.DataReceived() if id in self._requests:
                self._requests[id][1].extend(event.data)
                self._state.acknowledge_received_data(event.flow_controlled_length, id)
            case events.StreamEnded() if id in self._requests:
                task = self._answering[id] = asyncio.create_task(self._answer(id, *self._requests.pop(id)))
                self._gateway.tasks.add(task)
                task.add_done_callback(self._gateway.tasks.discard)
            case events.StreamReset():
                self._requests.pop(id, None)
                if task := self._answering.pop(id, None):
                    task.cancel()
            case events.WindowUpdated():
                self._window_opened.set()

    def _admit(self, id, headers):
        limit = self._gateway.stream_limit
        if len(self._requests) + len(self._answering) < limit:
            self._requests[id] = (headers, bytearray())
            return
        # The limit is only announced now, so that the client has to cope with a refusal as well as with the setting.
        self._gateway.refused += 1
        self._state.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: limit})
        with contextlib.suppress(ProtocolError):
            self._state.reset_stream(id, ErrorCodes.REFUSED_STREAM)

    async def _answer(self, id, headers, body):
        given = dict(headers)
        url = URL(self._gateway.upstream + given[":path"], encoded=True)
        passed = [(name.title(), value) for name, value in headers if name[0] != ":" and name not in _NOT_PASSED_ON]
        request = self._gateway.session.request(
            given[":method"], url, headers=passed, data=bytes(body) or None, allow_redirects=False
        )
        try:
            async with request as reply:
                back = [(name, value) for name, value in reply.headers.items() if name.lower() not in _NOT_PASSED_ON]
                self._state.send_headers(id, [(":status", str(reply.status)), *back])
                self._flush()
                async for chunk in reply.content.iter_any():
                    await self._send(id, chunk)
            self._state.end_stream(id)
        except (aiohttp.ClientError, OSError, ProtocolError):
            with contextlib.suppress(ProtocolError):
                self._state.reset_stream(id, ErrorCodes.INTERNAL_ERROR)
        finally:
            self._answering.pop(id, None)
            self._flush()

    async def _send(self, id, chunk):
        while chunk:
            if room := min(self._state.local_flow_control_window(id), self._state.max_outbound_frame_size):
                self._state.send_data(id, chunk[:room])
                self._flush()
                chunk = chunk[room:]
            else:
                self._window_opened.clear()
                await self._window_opened.wait()

    def _flush(self):
        if (data := self._state.data_to_send()) and not (self.silent or self.closed):
            self.transport.write(data)
