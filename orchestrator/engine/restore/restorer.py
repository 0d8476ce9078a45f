"""Carries a restore out. It creates objects and repairs what the run changed, so it can be stopped and run again."""

import asyncio
import re
from functools import partial

from orchestrator.core.model.commands import unwind
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.fields import first
from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.patches import contains_patch, merged
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD
from orchestrator.engine.backup.bodies import identity_of, read_bodies
from orchestrator.engine.backup.format import ABANDONED_LABEL, Fate
from orchestrator.engine.backup.managers import is_written_by_unwind, owns
from orchestrator.engine.backup.reading import Backup
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import is_conflict
from orchestrator.engine.executor.patches import is_doomed
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import REMNANTS
from orchestrator.engine.restore import binder
from orchestrator.engine.restore.attempts import Attempts, NotYet
from orchestrator.engine.restore.items import Item, Move
from orchestrator.engine.restore.objects import LiveObjects
from orchestrator.engine.restore.plan import Present, RestorePlan, namesakes
from orchestrator.engine.restore.rebinding import was_parted
from orchestrator.engine.restore.repairs import (
    RESTORING_ANNOTATION,
    fill_patch,
    is_same,
    managers_patch,
    owners_now,
    repair_patch,
)
from orchestrator.kube.client import Object
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.retry import backoff
from orchestrator.packs.manifests.bindings import BY_CLAIM, BY_HOLDER
from orchestrator.packs.manifests.restorable import (
    give_up_addresses,
    has_other_values,
    is_address_taken,
    is_default_account,
)

# Kubernetes looks at every unbound claim at least every 15 seconds.
_SECONDS_TO_BIND = 35


async def read_present(clusters: ClusterSet, backup: Backup) -> Present:
    """Reads what a restore's plan needs beyond the graph. Raises KubeError."""
    graph = clusters.graph
    bodies: dict[Id, Object] = {}

    def take(record: Record, obj: Object | None) -> None:
        if obj:
            bodies[record.id] = obj

    for error in (await read_bodies(clusters, namesakes(graph, backup), take)).values():
        raise error
    readable = (name for name, view in graph.clusters.items() if view.contact is Contact.READY)
    return Present(graph, {name: identity_of(clusters, name) for name in readable}, bodies)


class Restorer:
    """`patience` is how many seconds to go on trying while nothing succeeds. `clusters` must store Remnants."""

    def __init__(self, clusters: ClusterSet, plan: RestorePlan, patience: float) -> None:
        self.created: list[Item] = []
        self.notes: list[tuple[Item, str]] = []
        self._clusters = clusters
        self._plan = plan
        self._patience = patience
        self._live = LiveObjects(clusters)
        self._attempts = Attempts(clusters.hub.client.width)
        self._to_create = set(plan.having(Move.CREATE))
        self._ours: set[Item] = set()  # what this restore has created, or has found blank
        self._finished: set[Item] = set()  # those of them that need no repair

    @property
    def failures(self) -> dict[Item, str]:
        return self._attempts.failures

    @property
    def repaired(self) -> set[Item]:
        return {item for item in self._live.patched if item.move is not Move.CREATE}

    async def run(self) -> None:
        """Frees retained volumes, creates objects, waits for claims to bind, repairs objects, and clears Remnants."""
        until_done = self._attempts.until_done
        holders = filter(binder.must_be_released, self._plan.items)
        await until_done(partial(binder.release, self._live), holders, self._patience)
        await until_done(self._create, self._plan.having(Move.CREATE), self._patience)
        claims = [item for item in self._back() if was_parted(item)]
        await until_done(partial(binder.confirm_bound, self._live), claims, min(self._patience, _SECONDS_TO_BIND))
        await until_done(self._repair, filter(self._may_need_repair, self._back()), self._patience)
        await self._clear_remnants()

    def _back(self) -> list[Item]:
        """Returns the items that exist by now, and have a manifest."""
        return [item for item in self._plan.items if self._is_back(item) and item.saved.manifest]

    def _is_back(self, item: Item) -> bool:
        return item.move not in (Move.SKIP, Move.MISSING) and item not in self.failures

    async def _create(self, item: Item) -> None:
        """Creates one object, once the objects that it needs exist. For a CRD, it waits until that is established."""
        for need in item.needs:
            if need in self.failures:
                raise KubeError(f"it needs {need.ref}")
            if need in self._to_create:
                raise NotYet(f"it needs {need.ref}")
        if item.place not in self._live.uids:
            obj = await self._post(item)
            self._live.uids[item.place] = obj["metadata"]["uid"]
            await self._finish_at_once(item, obj)
        if item.kind == CRD:
            await self._wait_until_established(item)
        self._to_create.discard(item)

    async def _post(self, item: Item) -> Object:
        """Creates an object, and returns it or whatever has taken its name."""
        try:
            obj = await self._live.client(item).create(item.api, item.namespace, self._body(item))
        except ApiError as error:
            if is_address_taken(item.manifest, error.message):
                self._give_up_address(item, error)
                return await self._post(item)
            if error.reason != "AlreadyExists":
                raise
            found = await self._live.get(item)
            if found is None or "deletionTimestamp" in found["metadata"]:
                raise NotYet("the old one is still terminating") from None
            if has_other_values(item.manifest, found):
                raise KubeError("something has just made a Secret of its name, with other values") from None
            # The control plane makes a blank account in each new Namespace, and a reply to a POST can be lost.
            if is_default_account(found) or is_written_by_unwind(found):
                self._ours.add(item)
            return found
        self.created.append(item)
        self._ours.add(item)
        return obj

    def _body(self, item: Item) -> Object:
        """Returns the manifest to create, with ownerReferences to the owners that exist now."""
        entry = item.entry
        owners = owners_now(entry, self._live.owner_uids(item))
        metadata: Object = {"ownerReferences": owners} if owners else {}
        if len(owners) < len(entry.owners) or item.replaces:
            metadata["annotations"] = {RESTORING_ANNOTATION: entry.uid}
        body: Object = merged(item.manifest, {"metadata": metadata}) if metadata else item.manifest
        return body

    def _give_up_address(self, item: Item, refusal: ApiError) -> None:
        """Lets a Service take another address in place of one that is in use, unless its author chose that one."""
        named = set(re.findall(r"[\da-f]+(?:[.:]+[\da-f]+)*", refusal.message))

        def gives_way(key: str, value: str) -> bool:
            return value in named and not owns(item.entry.managers, key)

        removed = give_up_addresses(item.manifest, gives_way)
        if not removed:
            raise KubeError(f"{refusal.message}. Its manifest asks for that address, so free it first")
        self.notes += [(item, f"its {address} is taken, so it gets another") for address in removed]

    async def _finish_at_once(self, item: Item, obj: Object) -> None:
        """Gives a new object its field managers from the reply, which saves a read. `_repair` does what this cannot."""
        needs_more = is_same(item.entry, obj) or is_default_account(obj) or item.entry.status
        if item in self._ours and not needs_more:
            try:
                await self._live.patch(item, obj, managers_patch(item.entry, obj, self._live.owner_uids(item)))
            except KubeError:
                return
            self._finished.add(item)

    async def _wait_until_established(self, item: Item) -> None:
        for round in range(6):
            if first(await self._live.get(item), "status.conditions[type=Established].status") == "True":
                return
            await asyncio.sleep(backoff(round))
        raise NotYet("it is not established")

    def _may_need_repair(self, item: Item) -> bool:
        if item.move is Move.REPAIR:
            return item.live is not None and not is_doomed(self._clusters.graph, item.live)
        if item in self._ours:
            return item not in self._finished
        # An earlier restore may have created it ahead of its owner.
        return bool(item.entry.owners and not item.entry.skip)

    async def _repair(self, item: Item) -> None:
        """Takes back what the run changed on a live object, and restores its saved status and field managers."""
        live = self._live
        obj = await live.get(item)
        if obj is None or "deletionTimestamp" in obj["metadata"]:
            return
        is_ours = item in self._ours or item.move is Move.REPAIR
        if is_same(item.entry, obj):
            await self._wait_for_claim(item, obj)
            obj = await live.patch(item, obj, repair_patch(item.entry, obj, live.owner_uids(item)))
        elif is_ours and is_default_account(obj):
            obj = await live.patch(item, obj, fill_patch(item.manifest, obj))
        elif not is_ours:
            return
        if not contains_patch(obj.get("status"), item.entry.status) and obj["metadata"]["uid"] != item.entry.uid:
            status = {"status": item.entry.status}
            obj = await live.client(item).patch(item.api, item.namespace, item.name, status, subresource="status")
        if is_written_by_unwind(obj) or "managedFields" not in obj["metadata"]:
            await self._give_back_fields(item, obj)

    async def _wait_for_claim(self, holder: Item, obj: Object) -> None:
        """Raises unless a volume or content may have its own deletion policy back. Other objects pass."""
        is_successor = holder.entry.fate is Fate.KEPT and obj["metadata"]["uid"] != holder.entry.uid
        if not holder.entry.bound_to or not (is_successor or (holder.move is Move.REPAIR and holder.entry.changes)):
            return
        if holder.claim is None or not self._is_back(holder.claim):
            raise KubeError("its claim is not back, so it stays retained")
        binder.check_holder(self._live, holder, obj)
        await binder.remove_predecessor(self._live, holder)

    async def _give_back_fields(self, item: Item, obj: Object) -> None:
        """Patches managedFields so that each field belongs again to the manager that had it."""
        try:
            await self._live.patch(item, obj, managers_patch(item.entry, obj, self._live.owner_uids(item)))
        except KubeError as error:
            if is_conflict(error):
                raise
            message = f"it exists, but its fields are not back with their managers: {error}"
            raise KubeError(message, transient=error.transient) from None

    async def _clear_remnants(self) -> None:
        """Deletes the Remnants of the items that are back, and are known to have what they left."""
        by_id = {identify(item.saved.cluster, item.entry.uid): item for item in self._plan.items}
        remnants: dict[Item, Object] = {}
        for remnant in self._clusters.store(REMNANTS).objects.values():
            place = remnant["spec"]["object"]
            item = by_id.get(identify(place["cluster"], place["uid"]))
            if item is None or not self._is_back(item):
                continue
            if _has_what_it_left(item, remnant):
                remnants[item] = remnant["metadata"]
            else:
                forget = unwind("remnants", "forget", remnant["metadata"]["name"])
                self.notes.append((item, f"check that it has taken over what it left, and then run: {forget}"))

        async def clear(item: Item) -> None:
            name = remnants[item]["name"]
            try:
                await delete_own(self._clusters.hub.client, REMNANTS, name, remnants[item]["uid"])
            except KubeError as error:
                raise KubeError(f"it is back, but remnant/{name} was not cleared: {error}") from None

        await self._attempts.until_done(clear, remnants, self._patience)


def _has_what_it_left(item: Item, remnant: Object) -> bool:
    # A run that meant to delete an object has still left something, if someone abandoned that object meanwhile.
    was_abandoned = ABANDONED_LABEL in (remnant["metadata"].get("labels") or {})
    if item.has_survived or not (was_abandoned or item.entry.fate is Fate.ORPHANED):
        return True
    return item.entry.adopts or (item.saved.manifest is not None and item.kind in (*BY_CLAIM, *BY_HOLDER))
