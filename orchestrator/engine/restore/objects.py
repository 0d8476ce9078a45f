"""Reads and patches the live objects of a restore's items, and knows the UID that each has now."""

from collections.abc import Callable

from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.patches import is_doomed
from orchestrator.engine.restore.items import Item, Place
from orchestrator.engine.restore.repairs import NewUids
from orchestrator.kube.client import Client, Object
from orchestrator.packs.manifests.history import kind_of


class LiveObjects:
    def __init__(self, clusters: ClusterSet) -> None:
        self.clusters = clusters
        self.uids: dict[Place, str] = {}  # of what this restore has created or found
        self.patched: set[Item] = set()

    def client(self, item: Item) -> Client:
        return self.clusters.by_name[item.saved.cluster].client

    async def get(self, item: Item) -> Object | None:
        return await self.client(item).get(item.api, item.namespace, item.name)

    async def patch(self, item: Item, obj: Object, patch: Object) -> Object:
        """Applies a patch to exactly the version that it was made from, and returns the object as it is afterwards."""
        if not patch:
            return obj
        version = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
        pinned = patch | {"metadata": patch.get("metadata", {}) | version}
        patched = await self.client(item).patch(item.api, item.namespace, item.name, pinned)
        self.patched.add(item)
        return patched

    async def update(self, item: Item, make_patch: Callable[[Object], Object]) -> Object | None:
        """Reads an object and patches it. Returns it as it is afterwards, or None if it is gone or terminating."""
        obj = await self.get(item)
        if obj is None or "deletionTimestamp" in obj["metadata"]:
            return None
        return await self.patch(item, obj, make_patch(obj))

    def owner_uids(self, item: Item) -> NewUids:
        """Maps the saved UID of each of the item's owners to the UID that the owner has now, if it exists."""
        cluster = item.saved.cluster
        found = {}
        for owner in item.entry.owners:
            kind = kind_of(owner)
            beside_it = self.uid_at((cluster, kind, item.namespace, owner["name"]))
            if uid := beside_it or self.uid_at((cluster, kind, "", owner["name"])):
                found[owner["uid"]] = uid
        return found

    def uid_at(self, place: Place) -> str | None:
        """Returns an object's UID, unless it is about to go: the garbage collector would take its new parts too."""
        if place in self.uids:
            return self.uids[place]
        graph = self.clusters.graph
        live = graph.find(*place)
        return live.uid if live and not is_doomed(graph, live) else None
