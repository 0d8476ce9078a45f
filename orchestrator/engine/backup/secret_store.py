"""Keeps a Teardown's files in Secrets, compressed and cut into chunks.

A file is rewritten by creating its next generation and then deleting the earlier ones. A reader takes the highest
generation that has all its chunks. The Secrets have no owner, so they outlive the Teardown.
"""

import asyncio
import base64
import gzip
import hashlib
import io
import re
import secrets
import shlex
import sys
import zlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping

import msgspec
from msgspec import Struct

from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.format import RECEIPT, Damaged, Receipt, StoreError, as_store_error
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.resources import SECRETS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import ApiError

RUN_LABEL = "unwind.dev/backup"  # the Teardown's UID
PART_LABEL = "unwind.dev/backup-part"  # receipt or manifests
# A hash of the Teardown's name, which can be too long for a label.
_NAME_LABEL = "unwind.dev/backup-name"
_CHUNK_ANNOTATION = "unwind.dev/chunk"
_TYPE = "unwind.dev/backup"
_KEY = "v1.json.gz"
_CHUNK_BYTES = 750_000
_UID = re.compile("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# A tenant can write these Secrets, and a megabyte can unpack to a thousand.
_MOST_UNPACKED_FOR_A_REQUEST = 64 * 2**20

Remove = Callable[[Client, Object], Awaitable[None]]


class Chunk(Struct, frozen=True):
    teardown: str
    file: str
    generation: int
    number: int
    of: int
    size: int


class SecretStore:
    """Reads one Teardown's files with whatever rights `client` has."""

    def __init__(self, client: Client, namespace: str, teardown: str, uid: str) -> None:
        """`teardown` is a Teardown's name, or a request's NAMESPACE/NAME."""
        tenant, _, name = teardown.rpartition("/")
        # The UID tells this run from another of the same name.
        self.location = f"{'teardownrequest' if tenant else 'teardown'}/{name}@{uid}"
        self._most_unpacked = _MOST_UNPACKED_FOR_A_REQUEST if tenant else sys.maxsize
        self._client, self._namespace, self._teardown, self._uid = client, namespace, teardown, uid

    async def write(self, name: str, data: bytes) -> None:
        raise StoreError(f"{self.location} is open for reading only")

    async def read_receipt(self) -> bytes | None:
        return (await self._read("receipt")).get(RECEIPT)

    def identify(self, receipt: Receipt) -> None:
        """Names this store in a receipt, whatever that said: a tenant can write one, and an older one has no UID."""
        receipt.run = self.location
        receipt.teardown = self._teardown
        receipt.uid = self._uid
        if receipt.backup:
            receipt.backup = self.location
        receipt.restore = receipt.backup and shlex.join(["unwind", "restore", self.location, "-n", self._namespace])

    async def read_manifests(self) -> dict[str, bytes]:
        return await self._read("manifests")

    async def _read(self, part: str) -> dict[str, bytes]:
        selector = f"{RUN_LABEL}={self._uid},{PART_LABEL}={part},{_NAME_LABEL}={_hashed(self._teardown)}"
        return await self.files_in(await list_chunks(self._client, self._namespace, selector, full=True))

    async def files_in(self, chunks: Iterable[Object]) -> dict[str, bytes]:
        """Puts this run's Secrets together again. Raises Damaged."""
        copies: dict[tuple[int, str, int], dict[int, str]] = defaultdict(dict)
        for secret in chunks:
            chunk = chunk_of(secret)
            copies[chunk.generation, chunk.file, chunk.of][chunk.number] = (secret.get("data") or {}).get(_KEY, "")
        whole = {file: pieces for (_, file, of), pieces in sorted(copies.items()) if len(pieces) == of}
        try:
            return await asyncio.to_thread(_unpack, whole, self._most_unpacked)
        except (OSError, EOFError, zlib.error) as error:
            raise Damaged(f"{self.location} is damaged: {error}") from None


class WritableSecretStore(SecretStore):
    """`limit` is the most compressed bytes of manifests. `writer` creates Secrets, and `remove` deletes one."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        teardown: Object,
        labels: Mapping[str, str],
        limit: int,
        writer: Client,
        remove: Remove,
    ) -> None:
        super().__init__(client, namespace, key_of(teardown), teardown["metadata"]["uid"])
        self._labels = {**labels, RUN_LABEL: self._uid, _NAME_LABEL: _hashed(self._teardown)}
        self._limit, self._writer, self._remove = limit, writer, remove
        # Each part's Secrets, where they are known. The API server scans the whole namespace to answer a list.
        self._stored: dict[str, list[Object]] = {}

    def assume_empty(self) -> None:
        """Call it if nothing can have been written for this Teardown."""
        self._stored = {"receipt": [], "manifests": []}

    async def _read(self, part: str) -> dict[str, bytes]:
        return {} if self._stored.get(part) == [] else await super()._read(part)

    async def write(self, name: str, data: bytes) -> None:
        """Stores a file as a new generation of Secrets, and only then removes the earlier generation."""
        part = "receipt" if name == RECEIPT else "manifests"
        packed = await asyncio.to_thread(gzip.compress, data, 6, mtime=0)
        # After a write that fails or is cancelled, only a list can say what is there.
        if (stored := self._stored.pop(part, None)) is None:
            stored = await list_chunks(self._client, self._namespace, f"{RUN_LABEL}={self._uid},{PART_LABEL}={part}")
        earlier = [secret for secret in stored if chunk_of(secret).file == name]
        if name != RECEIPT and sum(chunk_of(secret).size for secret in stored) + len(packed) > self._limit:
            raise StoreError(f"it would pass the limit of {self._limit / 2**20:g} MiB (setting backupMebibytes)")
        generation = 1 + max((chunk_of(secret).generation for secret in earlier), default=0)
        pieces = [packed[start : start + _CHUNK_BYTES] for start in range(0, len(packed), _CHUNK_BYTES)]
        with as_store_error(f"write Secrets in namespace {self._namespace}"):
            created = [
                await self._create(part, Chunk(self._teardown, name, generation, n, len(pieces), len(piece)), piece)
                for n, piece in enumerate(pieces)
            ]
            for secret in earlier:
                await self._remove(self._writer, secret)
        if all(created):
            self._stored[part] = [*(secret for secret in stored if secret not in earlier), *filter(None, created)]

    async def _create(self, part: str, chunk: Chunk, piece: bytes) -> Object | None:
        """Returns the Secret without its data, or None if the reply was lost."""
        metadata = {
            "name": f"{part}-{self._uid}-{secrets.token_hex(6)}",
            "labels": {**self._labels, PART_LABEL: part},
            "annotations": {_CHUNK_ANNOTATION: msgspec.json.encode(chunk).decode()},
        }
        body = {"metadata": metadata, "type": _TYPE, "immutable": True}
        try:
            created = await self._writer.create(
                SECRETS, self._namespace, body | {"data": {_KEY: base64.b64encode(piece).decode()}}
            )
        except ApiError as error:
            # The name is new, so a Secret that has it is this one, from an attempt whose reply was lost.
            if error.reason != "AlreadyExists":
                raise
            return None
        return {"metadata": created["metadata"]}


async def find_store(client: Client, namespace: str, teardown: str, uid: str = "") -> SecretStore | None:
    """Returns the store of the Teardown with this UID or, without one, of the last that had this name."""
    if uid and not is_uid(uid):
        raise InputError(f"{uid!r} is not a Teardown's UID; `unwind history --teardowns` lists the runs")
    if not uid:
        found = await list_chunks(client, namespace, f"{_NAME_LABEL}={_hashed(teardown)},{PART_LABEL}=receipt")
        if not found:
            return None
        uid = max((each["metadata"] for each in found), key=lambda each: each["creationTimestamp"])["labels"][RUN_LABEL]
    return SecretStore(client, namespace, teardown, uid)


async def list_chunks(client: Client, namespace: str, selector: str = RUN_LABEL, full: bool = False) -> list[Object]:
    with as_store_error(f"read Secrets in namespace {namespace}"):
        # Unlike a label, the type cannot be put on someone else's Secret.
        pages = client.list(SECRETS, namespace, full=full, selector=selector, fields=f"type={_TYPE}")
        return [each async for page in pages for each in page.items]


def chunk_of(secret: Object) -> Chunk:
    metadata = secret["metadata"]
    try:
        return msgspec.json.decode((metadata.get("annotations") or {}).get(_CHUNK_ANNOTATION, ""), type=Chunk)
    except msgspec.MsgspecError as error:
        raise Damaged(f"{metadata['namespace']}/secret/{metadata['name']} is damaged: {error}") from None


def _unpack(files: dict[str, dict[int, str]], most: int) -> dict[str, bytes]:
    """Joins and decompresses each file's chunks. Raises OSError past `most` bytes in all."""
    unpacked, left = {}, most
    for name, pieces in files.items():
        packed = b"".join(base64.b64decode(pieces[number]) for number in sorted(pieces))
        blocks = []
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            while block := file.read(2**20):
                if (left := left - len(block)) < 0:
                    raise OSError(f"it unpacks to more than {most >> 20} MiB")
                blocks.append(block)
        unpacked[name] = b"".join(blocks)
    return unpacked


def is_of_runs(secret: Object, runs: Iterable[str]) -> bool:
    """Whether a Secret is part of the backup of one of these runs, each given as `teardown/NAME@UID`."""
    uid = secret["metadata"]["labels"].get(RUN_LABEL)
    return any(run.partition("@")[2] == uid for run in runs)


def is_uid(text: str) -> bool:
    return _UID.fullmatch(text) is not None


def _hashed(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:32]
