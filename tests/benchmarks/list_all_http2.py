"""The floor for reading a far cluster: a bare script that lists every type's metadata over one HTTP/2 connection."""

import asyncio
import json
import ssl
import sys
from urllib.parse import quote, urlsplit

from h2 import events
from h2.connection import H2Connection

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_METADATA = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"
_STREAMS = 90


class Session(asyncio.Protocol):
    def __init__(self, authority, token):
        self._headers = [(":method", "GET"), (":scheme", "https"), (":authority", authority)]
        self._token, self._state, self._replies = token, H2Connection(), {}
        self._slots = asyncio.Semaphore(_STREAMS)

    def connection_made(self, transport):
        self._transport = transport
        self._state.initiate_connection()
        self._state.increment_flow_control_window(2**30)

    def data_received(self, data):
        for event in self._state.receive_data(data):
            if isinstance(event, events.DataReceived):
                self._replies[event.stream_id][0].append(event.data)
            elif isinstance(event, events.StreamEnded):
                chunks, reply = self._replies.pop(event.stream_id)
                reply.set_result(b"".join(chunks))
        self._transport.write(self._state.data_to_send())

    async def get(self, path, accept):
        async with self._slots:
            id, reply = self._state.get_next_available_stream_id(), asyncio.Future()
            headers = [*self._headers, (":path", path), ("accept", accept), ("authorization", f"Bearer {self._token}")]
            self._state.send_headers(id, headers, end_stream=True)
            self._state.increment_flow_control_window(2**30, id)
            self._transport.write(self._state.data_to_send())
            self._replies[id] = ([], reply)
            return json.loads(await reply)


async def list_all(url, token, authority):
    async def count(path):
        total, after = 0, ""
        while True:
            page = await session.get(f"{path}?limit=500&continue={quote(after)}", _METADATA)
            total += len(page["items"] or ())
            if not (after := page["metadata"].get("continue")):
                return total

    tls, address = ssl.create_default_context(cadata=authority), urlsplit(url)
    tls.set_alpn_protocols(["h2"])
    session = Session(address.netloc, token)
    await asyncio.get_running_loop().create_connection(lambda: session, address.hostname, address.port, ssl=tls)
    roots = ("/api", "/apis")
    documents = await asyncio.gather(*(session.get(root, _DISCOVERY) for root in roots))
    paths = [
        "/".join(filter(None, (root, group["metadata"].get("name"), version["version"], resource["resource"])))
        for root, document in zip(roots, documents, strict=True)
        for group in document["items"]
        for version in group["versions"][:1]
        for resource in version["resources"]
        if {"list", "delete"} <= set(resource["verbs"])
    ]
    print(sum(await asyncio.gather(*map(count, paths))), "objects of", len(paths), "types")


asyncio.run(list_all(**json.load(sys.stdin)))
