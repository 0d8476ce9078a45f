"""Stand-ins for what is not in a sandbox: an operator, Flux's pruning, a storage driver and a cluster's provider."""

import asyncio
import time

from tests.faults.manifests import APPLIER_FINALIZER, FINALIZER, is_applied
from tests.faults.oracle.stacks import APPLIER, VOLUME
from tests.support.volumes import ERASE_FINALIZER

_OURS = {FINALIZER, APPLIER_FINALIZER, ERASE_FINALIZER}


class Operators:
    """`before_release[node]` lists coroutine functions to await before that node's finalizer is cleared.

    `on_host_down` holds functions to call when the edge goes with its host. `nodes` is by UID.
    """

    def __init__(self, apis, manifests, evidence, start_task):
        self.nodes, self.before_release = {}, {}
        self.host_is_down, self.on_host_down = False, []
        self._apis, self._manifests, self._evidence, self._start_task = apis, manifests, evidence, start_task
        self._busy = set()

    def observe(self, life):
        node = self.nodes.get(life.obj["metadata"]["uid"])
        if life.gone or life in self._busy:
            return
        if node and node.kind == VOLUME:
            erases = life.obj["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
            work = self._erase if erases else life.started and self._finalize
            work = work if life.obj["status"]["phase"] == "Released" else None
        else:
            work = life.started and _OURS.intersection(life.obj["metadata"].get("finalizers", ())) and self._finalize
        if work:
            self._busy.add(life)
            self._start_task(work(life, node))

    async def _erase(self, life, node):
        self._evidence.erased[node] = time.time()
        await asyncio.sleep(0.2)
        await self._apis[life.cluster].force_delete(life.obj)
        await self._finalize(life, node)

    async def _finalize(self, life, node):
        if node:
            await self._clean_up(life, node)
        await self._apis[life.cluster].edit(
            life.obj, lambda now: {"finalizers": [each for each in now.get("finalizers", ()) if each not in _OURS]}
        )

    async def _clean_up(self, life, node):
        api, stack, objects = self._apis[life.cluster], self._evidence.stack, self._manifests.objects
        if node.hosts:
            self._destroy_cluster(node)
        await asyncio.sleep(node.finalizer)
        if node.stored_in and life.obj["spec"]["reclaimPolicy"] == "Delete":
            self._evidence.emptied.add(node.stored_in)
        for work in self.before_release.get(node, ()):
            await work()
        for part in stack.parts(node):
            if part.relinked:
                owners = self._manifests.owner_references(part)
                await api.edit(objects[part], lambda _, owners=owners: {"ownerReferences": owners})
        pending = [part for part in stack.parts(node) if is_applied(part)] if node.kind == APPLIER else []
        # Flux prunes all that it can, and tries again after an error.
        while pending and not life.obj["spec"].get("suspend"):
            pending = [part for part in pending if not await api.try_delete(objects[part])]
            await asyncio.sleep(0.3 if pending else 0)

    def _destroy_cluster(self, host):
        lives = self._evidence.lives
        self._evidence.with_host = {node for node in lives if host in node.containers and not lives[node].started}
        self.host_is_down = True
        for notify in self.on_host_down:
            notify()
