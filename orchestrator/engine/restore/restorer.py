"""Carries a restore out. It only creates, and repairs what the run changed, so it can be stopped and run again."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from itertools import count, groupby

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import identify
from orchestrator.core.model.patches import merged
from orchestrator.core.model.references import CRD
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import is_conflict
from orchestrator.engine.executor.patches import is_doomed
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import REMNANTS
from orchestrator.engine.restore.plan import Item, Move, Place, RestorePlan
from orchestrator.engine.restore.repairs import (
    RESTORING_ANNOTATION,
    NewUid,
    fill_patch,
    is_same,
    owners_now,
    release_patch,
    repair_patch,
)
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.retry import backoff
from orchestrator.packs.adoption import release_addresses
from orchestrator.packs.manifests.restorable import BINDINGS, is_default_account, kind_of

_AT_ONCE = 32
# Phrases in the API server's errors that mark a refusal as temporary.
_PASSING = ("being deleted", "being terminated", "is terminating", "not found", "status unknown for quota")

_Work = Callable[[Item], Awaitable[None]]


class _NotYet(Exception):
    """Something that an object needs is still on its way."""


class Restorer:
    """`patience` is how many seconds to go on trying while nothing succeeds. `clusters` must store Remnants."""

    def __init__(self, clusters: ClusterSet, plan: RestorePlan, patience: float) -> None:
        self.created: list[Item] = []
        self.repaired: set[Item] = set()
        self.failures: dict[Item, str] = {}
        self._clusters, self._plan, self._patience = clusters, plan, patience
        self._uids: dict[Place, str] = {}  # of what this restore has created or found
        self._waiting: dict[Item, str] = {}
        self._linked: set[Item] = set()  # created with all their owners
        self._due = {item for item in plan.items if item.move is Move.CREATE}
        self._by_uid = {identify(item.saved.cluster, item.saved.entry.uid): item for item in plan.items}

    async def run(self) -> None:
        items = self._plan.items
        await self._insist(self._release, [[item for item in self._plan.having(Move.REPAIR) if self._claim_of(item)]])
        await self._insist(self._create, (list(each) for _, each in groupby(self._plan.having(Move.CREATE), _order)))
        await self._insist(self._repair, [[item for item in items if self._may_need_repair(item)]])
        await self._clear_remnants()

    async def _insist(self, work: _Work, stages: Iterable[list[Item]]) -> None:
        """Works through the stages in order, then retries what had to wait: a later stage may have unblocked it."""
        for stage in stages:
            await self._attempt(work, stage)
        deadline = time.monotonic() + self._patience
        for round in count():
            if not self._waiting or time.monotonic() > deadline:
                break
            await asyncio.sleep(backoff(round, longest=2))
            waiting, self._waiting = sorted(self._waiting, key=_order), {}
            for _, each in groupby(waiting, _order):
                await self._attempt(work, list(each))
            if len(self._waiting) < len(waiting):
                deadline = time.monotonic() + self._patience
        self.failures |= self._waiting
        self._waiting = {}

    async def _attempt(self, work: _Work, items: list[Item]) -> None:
        queue = iter(items)

        async def drain() -> None:
            for item in queue:
                try:
                    await work(item)
                except (_NotYet, KubeError) as error:
                    (self._waiting if _may_pass(error) else self.failures)[item] = str(error)

        await together(drain() for _ in items[:_AT_ONCE])

    async def _create(self, item: Item) -> None:
        for need in item.needs:
            if need in self.failures:
                raise KubeError(f"it needs {need.ref}")
            if need in self._due:
                raise _NotYet(f"it needs {need.ref}")
        if item.place not in self._uids:
            self._uids[item.place] = (await self._post(item))["metadata"]["uid"]
        if item.place[1] == CRD:
            await self._wait_until_established(item)
        self._due.discard(item)

    async def _post(self, item: Item) -> Object:
        entry, body = item.saved.entry, item.manifest
        if entry.owners:
            owners = owners_now(entry, self._new_uid(item))
            note = {RESTORING_ANNOTATION: entry.uid} if len(owners) < len(entry.owners) else {}
            body = merged(body, {"metadata": {"ownerReferences": owners, "annotations": note}})
            self._linked |= set() if note else {item}
        try:
            obj = await self._client(item).create(item.api, item.place[2], body)
        except ApiError as error:
            if error.status == 422 and "failed to allocate IP" in error.message and release_addresses(item.manifest):
                return await self._post(item)
            if error.reason != "AlreadyExists":
                raise
            if (found := await self._get(item)) is None or "deletionTimestamp" in found["metadata"]:
                raise _NotYet("the old one is still terminating") from None
            return found
        self.created.append(item)
        return obj

    async def _wait_until_established(self, item: Item) -> None:
        for round in range(6):
            if first(await self._get(item), "status.conditions[type=Established].status") == "True":
                return
            await asyncio.sleep(backoff(round))
        raise _NotYet("it is not established")

    async def _release(self, item: Item) -> None:
        claim = self._claim_of(item)
        if claim and claim.live and await self._get(claim):
            raise _NotYet("its old claim is still terminating")
        await self._patch(item, lambda obj: release_patch(item.saved.entry, obj, BINDINGS[item.place[1]]))

    def _may_need_repair(self, item: Item) -> bool:
        if not self._is_back(item) or item.saved.manifest is None:
            return False
        if item.move is Move.REPAIR:
            return item.live is not None and not is_doomed(self._clusters.graph, item.live)
        entry = item.saved.entry
        return bool(entry.owners and not entry.skip and item not in self._linked) or is_default_account(item.manifest)

    async def _repair(self, item: Item) -> None:
        entry = item.saved.entry

        def patch(obj: Object) -> Object:
            if is_same(entry, obj):
                if entry.changes and entry.bound_to and item.move is Move.REPAIR:
                    self._check_bound(item, obj)
                return repair_patch(entry, obj, self._new_uid(item))
            return fill_patch(item.manifest, obj) if is_default_account(item.manifest) else {}

        await self._patch(item, patch)

    def _check_bound(self, item: Item, volume: Object) -> None:
        """Raises unless the volume is bound again. Giving it its reclaim policy back any earlier would erase it."""
        claim = self._by_uid.get(identify(item.saved.cluster, item.saved.entry.bound_to))
        uid = self._uid_at(claim.place) if claim and claim.saved.manifest else None
        if uid is None:
            raise KubeError("its claim is not back, so it stays retained")
        bound_to = first(volume, f"spec.{BINDINGS[item.place[1]]}.uid")
        if bound_to != uid or first(volume, "status.phase") not in (None, "Bound"):
            raise _NotYet("it is not bound to its claim, so it stays retained")

    async def _patch(self, item: Item, make: Callable[[Object], Object]) -> None:
        obj = await self._get(item)
        if obj and "deletionTimestamp" not in obj["metadata"] and (patch := make(obj)):
            pinned = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
            patch["metadata"] = patch.get("metadata", {}) | pinned
            await self._client(item).patch(item.api, *item.place[2:], patch)
            if item.move is Move.REPAIR:
                self.repaired.add(item)

    async def _clear_remnants(self) -> None:
        """Deletes the Remnants of the items that are back."""
        remnants: dict[Item, Object] = {}
        for remnant in self._clusters.store(REMNANTS).objects.values():
            place = remnant["spec"]["object"]
            if (item := self._by_uid.get(identify(place["cluster"], place["uid"]))) and self._is_back(item):
                remnants[item] = remnant["metadata"]

        async def clear(item: Item) -> None:
            name = remnants[item]["name"]
            try:
                await delete_own(self._clusters.hub.client, REMNANTS, name, remnants[item]["uid"])
            except KubeError as error:
                raise KubeError(f"it is back, but remnant/{name} was not cleared: {error}") from None

        await self._insist(clear, [list(remnants)])

    def _is_back(self, item: Item) -> bool:
        return item.move not in (Move.SKIP, Move.MISSING) and item not in self.failures

    def _claim_of(self, volume: Item) -> Item | None:
        """The claim that a volume was bound to, if the run deleted it and it can come back."""
        claim = self._by_uid.get(identify(volume.saved.cluster, volume.saved.entry.bound_to))
        return claim if claim and claim.move is Move.CREATE and claim.saved.entry.volume == volume.ref else None

    def _new_uid(self, item: Item) -> NewUid:
        cluster, _, namespace, _ = item.place

        def new_uid(owner: Object) -> str | None:
            kind, name = kind_of(owner), owner["name"]
            return self._uid_at((cluster, kind, namespace, name)) or self._uid_at((cluster, kind, "", name))

        return new_uid

    def _uid_at(self, place: Place) -> str | None:
        """Returns an owner's UID, unless it is about to go: the garbage collector would take its new parts too."""
        if place in self._uids:
            return self._uids[place]
        live = self._clusters.graph.find(*place)
        return live.uid if live and not is_doomed(self._clusters.graph, live) else None

    def _client(self, item: Item) -> Client:
        return self._clusters.by_name[item.saved.cluster].client

    async def _get(self, item: Item) -> Object | None:
        return await self._client(item).get(item.api, *item.place[2:])


def _order(item: Item) -> int:
    return item.order


def _may_pass(error: Exception) -> bool:
    if not isinstance(error, KubeError) or error.transient or is_conflict(error):
        return True
    return isinstance(error, ApiError) and (error.status == 404 or any(words in error.message for words in _PASSING))
