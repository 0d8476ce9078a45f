"""Keeps a request's backup and receipt in its own namespace, with only what its account may read."""

from msgspec.structs import replace

from orchestrator.core.model.references import HUB
from orchestrator.daemon.tenants.viewer import Viewer
from orchestrator.engine.backup.format import (
    RECEIPT,
    Identity,
    Index,
    Manifests,
    Receipt,
    Store,
    as_store_error,
    decode,
    encode,
    ref_of,
)
from orchestrator.engine.backup.ledger import FIXED_REASONS
from orchestrator.engine.backup.summary import sum_up

# Stand in for the plan's own words, which may name anything.
_DATA = "what it stored"
_SURVIVES = "it survives, or what is behind it does"


class TenantStore:
    """A `Store` through which every file passes on its way to the tenant."""

    def __init__(self, store: Store, viewer: Viewer) -> None:
        self.location = store.location
        self._store, self._viewer = store, viewer

    async def read_receipt(self) -> bytes | None:
        return await self._store.read_receipt()

    async def read_manifests(self) -> dict[str, bytes]:
        return await self._store.read_manifests()

    async def write(self, name: str, data: bytes) -> None:
        with as_store_error("tell what the account may read"):
            if name == RECEIPT:
                data = encode(await self._receipt(decode(data, Receipt, name)))
            else:
                data = encode(await self._manifests(decode(data, Manifests, name)))
        await self._store.write(name, data)

    async def _receipt(self, receipt: Receipt) -> Receipt:
        objects = [
            replace(
                each,
                reason=each.reason if each.reason in FIXED_REASONS else _SURVIVES,
                destroys=each.destroys and _DATA,
            )
            for each in receipt.objects
            if await self._viewer.sees_ref(each.ref)
        ]
        shown = replace(receipt, server="", objects=objects)
        sum_up(shown)
        return shown

    async def _manifests(self, file: Manifests) -> Manifests:
        entries = {
            each.ref: replace(each, destroys=each.destroys and _DATA, volume="", after=())
            for each in file.unwind.objects
            if await self._viewer.sees_ref(each.ref)
        }
        items, held_back = (
            [each for each in manifests if ref_of(each, file.unwind.cluster.name) in entries]
            for manifests in (file.items, file.held_back)
        )
        index = Index(file.unwind.version, Identity(HUB, ""), list(entries.values()))
        return Manifests(file.api_version, file.kind, index, items, held_back)
