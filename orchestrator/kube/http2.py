"""Carries many requests and watches at once on one HTTP/2 connection. jh2 keeps the protocol's state."""

import asyncio
import math
import time
import zlib
from collections.abc import Mapping
from typing import Any, cast

from jh2 import events
from jh2.config import H2Configuration
from jh2.connection import ConnectionInputs, H2Connection, H2ConnectionStateMachine
from jh2.errors import ErrorCodes
from jh2.exceptions import H2Error, NoAvailableStreamIDError, TooManyStreamsError
from jh2.settings import SettingCodes, Settings

from orchestrator.kube.exchange import Request

# A connection that delivers nothing for one such period is pinged. After a second one it counts as dead.
_QUIET_PERIOD = 5.0
# A connection gets no new request if it was silent for this long before one was given up.
_SUSPECT_AFTER = 0.25
_STREAM_WINDOW = 4 * 2**20
_CONNECTION_WINDOW = 2**30
_LONGEST_HEADERS = 2**20
_MOST_STREAMS_REMEMBERED = 250


class NotProcessed(ConnectionResetError):
    """The server has certainly not acted on the request, so it can be sent again at once."""


class Http2Stream:
    """One request, and its response as it arrives. It is an `exchange.Response`."""

    def __init__(self, connection: "Http2Connection", request: Request) -> None:
        self.id = 0  # until its headers are sent
        self.request = request
        self.unsent_body = memoryview(request.body or b"")
        self.status = 0
        self.headers: Mapping[str, str] = {}
        self.sent_at = time.monotonic()
        self.ended = False
        self.error: Exception | None = None
        self.unread = 0  # bytes that count against the flow control window
        self._connection = connection
        self._chunks: list[bytes] = []
        self._unzip: Any = None
        self._waiter: asyncio.Future[bool] | None = None

    @property
    def wants_to_send(self) -> bool:
        """Whether it has no answer yet, has not failed, and its caller has not been cancelled."""
        return not (self.status or self.error or (self._waiter and self._waiter.cancelled()))

    async def read(self, timeout: float) -> bytes | None:
        data = b""
        while not data:
            while not self._chunks:
                if self.ended:
                    return b""
                if not await self._has_news(timeout):
                    return None
            data = self._decompress(b"".join(self._chunks))
            self._chunks.clear()
            self._connection.acknowledge(self)
        return data

    def close(self) -> None:
        self._connection.release(self)

    async def wait(self, timeout: float) -> None:
        """Waits for any news of the stream. Raises the error that broke it, or TimeoutError."""
        if not await self._has_news(timeout):
            raise TimeoutError

    async def _has_news(self, timeout: float) -> bool:
        if self.error:
            raise self.error
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        timer = loop.call_later(timeout, self.wake, False)
        try:
            return await self._waiter
        finally:
            timer.cancel()

    def wake(self, has_news: bool = True) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(has_news)

    def begin(self, headers: list[tuple[bytes, bytes]]) -> None:
        self.headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in headers}
        status = self.headers.get(":status", "")
        self.status = int(status) if status.isdecimal() else 502
        if self.headers.get("content-encoding") == "gzip":
            self._unzip = zlib.decompressobj(zlib.MAX_WBITS | 16)
        self.wake()

    def receive(self, data: bytes, counted: int) -> None:
        self._chunks.append(data)
        self.unread += counted
        self.wake()

    def end(self) -> None:
        self.ended = True
        self.wake()

    def fail(self, error: Exception) -> None:
        self.error = error
        self.wake()

    def _decompress(self, data: bytes) -> bytes:
        try:
            return self._unzip.decompress(data) if self._unzip else data
        except zlib.error:
            raise ConnectionResetError from None


class Http2Connection(asyncio.Protocol):
    """`retired` says that it takes no new request. It then closes once its last stream has."""

    def __init__(self, authority: str, stream_limit: int) -> None:
        self.stream_limit = stream_limit
        self.round_trip = math.inf  # the quickest answer so far
        self.retired = False
        self.declined = False  # the server chose HTTP/1.1
        self.closed = False
        self._streams: dict[int, Http2Stream] = {}
        self._authority = authority
        self._state = _new_state()
        self._transport: asyncio.Transport | None = None
        self._writable = True
        self._unsent: dict[Http2Stream, None] = {}  # the requests that have yet to be sent whole, in order
        self._flush_due = False
        self._heard_at = time.monotonic()
        self._pinged_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    @property
    def load(self) -> int:
        """How many requests it has taken that are not over."""
        return len(self._streams) + len(self._unsent)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Begins to speak HTTP/2 if the TLS handshake agreed on it, and otherwise closes."""
        self._transport = cast(asyncio.Transport, transport)
        if transport.get_extra_info("ssl_object").selected_alpn_protocol() != "h2":
            self.declined = True
            self.close()
            return
        self._heard_at = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(_QUIET_PERIOD, self._check_health)
        self._flush_soon()

    def connection_lost(self, exc: Exception | None) -> None:
        self.close(exc if isinstance(exc, OSError) else None)

    def pause_writing(self) -> None:
        self._writable = False

    def resume_writing(self) -> None:
        self._writable = True
        self._flush_soon()

    def data_received(self, data: bytes) -> None:
        if self.closed:
            return
        self._heard_at = time.monotonic()
        try:
            received = self._state.receive_data(data)
        except H2Error:
            self.close()
            return
        for event in received:
            if stream := self._streams.get(getattr(event, "stream_id", 0)):
                self._handle_stream_event(stream, event)
            else:
                self._handle_connection_event(event)
        self._flush_soon()

    async def send(self, request: Request) -> Http2Stream:
        """Returns once the response's headers have arrived. Raises OSError."""
        if self.retired:
            raise NotProcessed
        stream = Http2Stream(self, request)
        self._unsent[stream] = None
        self._flush_soon()
        try:
            while not stream.status:
                await stream.wait(request.timeout)
        except BaseException:
            stream.close()
            raise
        return stream

    def acknowledge(self, stream: Http2Stream) -> None:
        """Lets the server send as many more bytes as the stream's reader has taken."""
        if stream.unread and not self.closed:
            self._state.acknowledge_received_data(stream.unread, stream.id)
            stream.unread = 0
            self._flush_soon()

    def release(self, stream: Http2Stream) -> None:
        self._unsent.pop(stream, None)
        was_open = self._streams.pop(stream.id, None) is not None
        if self.closed:
            return
        known = self._state.streams.get(stream.id)
        if known and not known.closed:
            self._state.reset_stream(stream.id, ErrorCodes.CANCEL)
            self._flush_soon()
        self.acknowledge(stream)
        # A retry would meet the same silence, if the connection is dead.
        unanswered = was_open and self._heard_at < stream.sent_at < time.monotonic() - _SUSPECT_AFTER
        if self.retired or unanswered:
            self.retire()

    def retire(self) -> None:
        self.retired = True
        if not self.load:
            self.close()

    def close(self, error: OSError | None = None) -> None:
        """Drops the connection, and fails the streams that have not ended."""
        if self.closed:
            return
        self.closed = self.retired = True
        if self._timer:
            self._timer.cancel()
        if self._transport:
            self._transport.abort()
        for stream in (*self._streams.values(), *self._unsent):
            stream.fail(stream.error or error or ConnectionResetError())

    def _send_requests(self) -> None:
        """Queues the frames of the waiting requests, as far as flow control allows."""
        for stream in list(self._unsent):
            try:
                is_done = not stream.wants_to_send or self._send_request(stream)
            except Exception as error:
                stream.fail(error)
                is_done = True
            if is_done:
                self._unsent.pop(stream, None)

    def _send_request(self, stream: Http2Stream) -> bool:
        """Returns whether all of the request is queued. If its body takes longer, the check runs again at its end."""
        request = stream.request
        is_checked = not stream.id
        if not stream.id:
            self._open(stream)
        if request.body is None:
            return True
        while self._writable and (room := self._room_for(stream)) > 0:
            is_last = len(stream.unsent_body) <= room
            if is_last and not is_checked and request.check:
                request.check()
            self._state.send_data(stream.id, bytes(stream.unsent_body[:room]), end_stream=is_last)
            if is_last:
                return True
            stream.unsent_body = stream.unsent_body[room:]
            stream.wake()  # progress restarts its timeout
            self._write()
        return False

    def _room_for(self, stream: Http2Stream) -> int:
        """Returns how many bytes of its body the stream's next frame may carry."""
        return int(min(self._state.local_flow_control_window(stream.id), self._state.max_outbound_frame_size))

    def _open(self, stream: Http2Stream) -> None:
        """Runs a request's check, and queues its headers. Raises NotProcessed if the connection can take no more."""
        request = stream.request
        headers = [
            (":method", request.method),
            (":scheme", "https"),
            (":authority", self._authority),
            (":path", request.target),
            *((name.lower(), value) for name, value in request.headers),
        ]
        if request.body is not None:
            headers.append(("content-length", str(len(request.body))))
        if request.check:
            request.check()
        try:
            id = self._state.get_next_available_stream_id()
            self._state.send_headers(id, headers, end_stream=request.body is None)
        except TooManyStreamsError:
            raise NotProcessed from None
        except NoAvailableStreamIDError:
            self.retire()
            raise NotProcessed from None
        stream.id = id
        self._streams[id] = stream

    def _handle_stream_event(self, stream: Http2Stream, event: Any) -> None:
        match event:
            case events.DataReceived():
                stream.receive(event.data, event.flow_controlled_length)
            case events.ResponseReceived():
                stream.begin(event.headers)
                self.round_trip = min(self.round_trip, self._heard_at - stream.sent_at)
            case events.StreamEnded():
                stream.end()
            case events.StreamReset():
                stream.fail(NotProcessed() if event.error_code == ErrorCodes.REFUSED_STREAM else ConnectionResetError())

    def _handle_connection_event(self, event: Any) -> None:
        match event:
            case events.RemoteSettingsChanged():
                self.stream_limit = max(1, self._state.remote_settings.max_concurrent_streams)
            case events.ConnectionTerminated():
                # After GOAWAY the server finishes the streams that it has begun, and ignores the later ones.
                for stream in (*self._streams.values(), *self._unsent):
                    if not 0 < stream.id <= event.last_stream_id:
                        stream.fail(NotProcessed())
                self.retire()

    def _check_health(self) -> None:
        """Notices a connection that a NAT or a load balancer has dropped without a word."""
        if self._pinged_at > self._heard_at:
            self.close(TimeoutError())
            return
        if time.monotonic() - self._heard_at >= _QUIET_PERIOD:
            self._pinged_at = time.monotonic()
            self._state.ping(bytes(8))
            self._write()
        self._timer = asyncio.get_running_loop().call_later(_QUIET_PERIOD, self._check_health)

    def _flush_soon(self) -> None:
        """Lets the frames of one turn of the event loop share a TLS record and a system call."""
        if not self._flush_due:
            self._flush_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self) -> None:
        """Checks the waiting requests and writes them in one callback, so that nothing can happen in between."""
        self._flush_due = False
        self._send_requests()
        self._write()

    def _write(self) -> None:
        if self._transport and not self.closed and (data := self._state.data_to_send()):
            self._transport.write(data)


class _DrainingStateMachine(H2ConnectionStateMachine):  # type: ignore[misc]
    """Stays open after the server's GOAWAY. jh2's own would refuse the rest of the streams that are under way."""

    def process_input(self, input_: Any) -> Any:
        return [] if input_ is ConnectionInputs.RECV_GOAWAY else super().process_input(input_)


class _DrainingConnection(H2Connection):  # type: ignore[misc]
    def clear_outbound_data_buffer(self) -> None:
        """Keeps the frames that jh2 would discard on GOAWAY, since the remaining streams need them."""

    @property
    def open_outbound_streams(self) -> int:
        """jh2 walks every stream for each request, to count the open ones and forget the rest. A bound mostly does."""
        known = len(self.streams)
        is_under_limit = known < min(self.remote_settings.max_concurrent_streams, _MOST_STREAMS_REMEMBERED)
        return known if is_under_limit else int(super().open_outbound_streams)


def _new_state() -> Any:
    """Returns the protocol state for a new client connection, with its settings and flow-control window."""
    # The transport builds every header, and reads only a few.
    configuration = H2Configuration(
        validate_outbound_headers=False,
        normalize_outbound_headers=False,
        validate_inbound_headers=False,
        normalize_inbound_headers=False,
    )
    state = _DrainingConnection(configuration)
    state.state_machine = _DrainingStateMachine()
    settings = {
        SettingCodes.ENABLE_PUSH: 0,
        SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
        SettingCodes.MAX_HEADER_LIST_SIZE: _LONGEST_HEADERS,
    }
    state.local_settings = Settings(client=True, initial_values=settings)
    state.initiate_connection()
    state.increment_flow_control_window(_CONNECTION_WINDOW)
    return state
