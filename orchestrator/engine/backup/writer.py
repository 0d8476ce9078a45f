"""Saves objects ahead of the writes that delete or change them.

Invariant: `has` says yes only for an object that is durable in the store, is gone, or cannot be read.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.records import Record
from orchestrator.engine.backup.bodies import identity_of, read_bodies
from orchestrator.engine.backup.entries import EntryDraft, Subject, draft
from orchestrator.engine.backup.format import VERSION, BackupEntry, Index, Manifests, Store, encode, manifests_name
from orchestrator.engine.backup.intents import Intent, Intents
from orchestrator.engine.backup.reading import read_backup
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_OBJECTS_IN_A_FILE = 5000


class _Read(Struct, gc=False):
    """The intent and the version with which an object was last read."""

    intent: Intent
    asked_at: str  # the version in the graph; the server may answer with a newer one
    version: str = ""


class BackupWriter:
    def __init__(self, clusters: ClusterSet, store: Store, with_secrets: bool) -> None:
        self.store = store
        self._with_secrets = with_secrets
        self.files = 0
        self.drafts: dict[Id, EntryDraft] = {}
        self._clusters = clusters
        self._reads: dict[Id, _Read] = {}
        self._written: dict[Id, tuple[BackupEntry, int]] = {}  # with a hash of the manifest
        self._wanted: set[Id] = set()
        self._swept: Intents | None = None
        self._lock = asyncio.Lock()

    async def resume(self, files: int) -> None:
        """Goes on from what the store holds. Raises Damaged or StoreError."""
        backup = await read_backup(self.store, files)
        self.files = backup.files
        for saved in backup.objects.values():
            digest = hash(msgspec.json.encode(saved.manifest))
            self._written[identify(saved.cluster, saved.entry.uid)] = (saved.entry, digest)

    def save_secrets(self, wanted: bool) -> None:
        """Changes whether values are saved. Whatever has yet to go is read again."""
        if wanted != self._with_secrets:
            self._with_secrets = wanted
            self._reads = {}
            self._swept = None

    def has(self, intents: Intents, record: Record, latest: bool) -> bool:
        """Whether an object is saved for what the plan means to do to it and, with `latest`, in this version."""
        return record.id not in self.drafts and self._is_read(intents, record, latest)

    async def read(self, intents: Intents, records: Iterable[Record] = ()) -> dict[Id, KubeError]:
        """Reads those records that have changed, and whatever is new in the plan. Writes nothing."""
        due = {record.id: record for record in records if not self._is_read(intents, record, latest=True)}
        if self._swept is not intents:
            self._swept = intents
            due |= {each.id: each for each in intents.everything() if not self._is_read(intents, each, latest=False)}
        reads = {id: _Read(intents.of(id), record.version) for id, record in due.items()}

        def take(record: Record, obj: Object | None) -> None:
            reads[record.id].version = obj["metadata"].get("resourceVersion", "") if obj else ""
            self._draft(intents, record, obj, reads[record.id].intent)

        errors = await read_bodies(self._clusters, due.values(), take)
        self._reads.update((id, read) for id, read in reads.items() if id not in errors)
        return errors

    async def save(self, intents: Intents, records: list[Record]) -> None:
        """Saves the records. Steps that ask together share one read and one file. Raises KubeError or StoreError."""
        self._wanted.update(record.id for record in records)
        async with self._lock:
            if records and all(self.has(intents, record, latest=True) for record in records):
                return
            present = self._clusters.graph.records
            wanted = self._wanted.union(record.id for record in records)
            self._wanted = set()
            errors = await self.read(intents, [present[id] for id in wanted if id in present])
            await self._flush()
        if error := next((errors[record.id] for record in records if record.id in errors), None):
            raise error

    def _draft(self, intents: Intents, record: Record, obj: Object | None, intent: Intent) -> None:
        """Queues an object for writing, unless the store already has it as it is now."""
        id = record.id
        earlier, digest = self._written.get(id, (None, 0))
        subject = Subject(record, intents.plan.steps.get(id), intent, intents.order[id], earlier)
        subject.pack_entries = self._clusters.reader.entries(record.type)
        subject.holder_was_seen = bool(record.stored_in and self._clusters.graph.tagged(record.stored_in))
        try:
            new = draft(subject, obj, self._with_secrets)
        except RecursionError:
            # It is nested too deeply to search for secret values.
            new = draft(subject, None, self._with_secrets)
        if earlier and (obj is None or (new.entry, hash(new.manifest)) == (earlier, digest)):
            self.drafts.pop(id, None)
        else:
            self.drafts[id] = new

    def _is_read(self, intents: Intents, record: Record, latest: bool) -> bool:
        """Whether the object was read for what the plan now does to it and, with `latest`, has not changed since."""
        read = self._reads.get(record.id)
        if read is None or read.intent != intents.of(record.id):
            return False
        # What changes on a terminating object is its controller's clean-up.
        if not latest or record.version in (read.asked_at, read.version) or record.terminating:
            return True
        cluster = self._clusters.by_name.get(record.cluster)
        return cluster is not None and read.version in cluster.writer.like_versions(record)

    async def _flush(self) -> None:
        """Writes the drafts to the store, in files of limited size for each cluster."""
        by_cluster: dict[str, list[EntryDraft]] = defaultdict(list)
        for each in sorted(self.drafts.values(), key=lambda each: each.entry.order):
            by_cluster[each.record.cluster].append(each)
        for cluster in by_cluster.keys() & self._clusters.by_name.keys():
            for start in range(0, len(by_cluster[cluster]), _OBJECTS_IN_A_FILE):
                await self._write(cluster, by_cluster[cluster][start : start + _OBJECTS_IN_A_FILE])

    async def _write(self, cluster: str, drafts: list[EntryDraft]) -> None:
        """Writes one cluster's drafts to the store as its next file of manifests."""
        index = Index(
            VERSION, identity_of(self._clusters, cluster), [each.entry for each in drafts], self._with_secrets
        )
        items = [msgspec.Raw(each.manifest) for each in drafts if each.manifest and each.is_appliable]
        held_back = [msgspec.Raw(each.manifest) for each in drafts if each.manifest and not each.is_appliable]
        data = encode(Manifests("v1", "List", index, items, held_back))
        await self.store.write(manifests_name(cluster, self.files + 1), data)
        self.files += 1
        self._clusters.monitor.saved(len(drafts))
        for each in drafts:
            self._written[each.record.id] = (each.entry, hash(each.manifest))
            del self.drafts[each.record.id]
