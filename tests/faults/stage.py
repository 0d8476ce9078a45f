"""One stack in the clusters: creating it, changing it as its other users do, and clearing it away."""

import asyncio

from tests.faults.manifests import Manifests
from tests.faults.operators import Operators
from tests.faults.oracle.checker import DISMISSED, Evidence
from tests.faults.oracle.stacks import CLAIM, CLUSTERS, CONTAINERS, MADE_BY_WORKLOADS, VOLUME, Node
from tests.faults.witness import Testimony, until


class Stage:
    def __init__(self, site, schedule, lane, start_task):
        self.lane, self.manifests, self.generated = lane, Manifests(schedule, lane), {}
        self.evidence = Evidence(schedule.stack, {}, [], {}, guarded=bool(schedule.replicas))
        self.operators = Operators(site.apis, self.manifests, self.evidence, start_task)
        self.testimony = site.witness.testimonies[schedule.seed] = Testimony(self.operators.observe)
        self._site, self._seed, self._stack, self._start_task = site, schedule.seed, schedule.stack, start_task

    async def build(self):
        lives = self.evidence.lives
        for node in self._stack.nodes:
            if node.kind == "CustomResourceDefinition":
                self._start_task(self._site.witness.follow(node.cluster, "Gadget", self._seed))
            lives[node] = await (self._adopt(node) if node.kind in MADE_BY_WORKLOADS else self.create(node))
        storage = [life for node, life in lives.items() if node.kind in (CLAIM, VOLUME)]
        await until(lambda: all(life.obj["status"].get("phase") == "Bound" for life in storage))
        self.evidence.set_up = await self.revisions()

    async def create(self, node):
        api = self._site.apis[node.cluster]
        self.generated[node] = self.manifests.of(node)
        obj = await api.apply(self.generated[node], "faults-operator" if node.unmarked else "kubectl")
        self._register(node, obj)
        if node.stale_hold:
            await api.edit(obj, lambda _: {"labels": {"unwind.dev/held": obj["metadata"]["uid"]}})
        return await self.life_of(obj)

    async def life_of(self, obj):
        await until(lambda: self.testimony.of(obj))
        return self.testimony.of(obj)

    async def create_twin(self, node):
        self.evidence.twins.append(await self.create(Node(node.name, node.cluster, node.kind)))

    async def dismiss(self, life):
        api = self._site.apis[life.cluster]
        await api.edit(life.obj, lambda _: {"annotations": {DISMISSED: "true"}})
        await api.force_delete(life.obj)
        await until(lambda: life.gone)

    async def delete_plainly(self, node, dry_run=False):
        """Returns whether admission let it through."""
        return await self._site.apis[node.cluster].try_delete(self.manifests.objects[node], dry_run)

    async def reserve(self, volume):
        """Does what an administrator would, so that the next claim of the old name gets the volume."""
        patch = {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}}
        await self._site.apis[volume.cluster].patch(self.manifests.objects[volume], patch)

    async def remove_crd(self):
        (crd,) = (node for node in self._stack.nodes if node.kind == "CustomResourceDefinition")
        self.evidence.removed = {crd, *(node for node in self._stack.nodes if crd in node.containers)}
        await self.dismiss(self.evidence.lives[crd])

    async def revisions(self):
        return {cluster: await self._site.apis[cluster].revision() for cluster in CLUSTERS}

    async def gather_evidence(self):
        types = {(node.cluster, node.kind) for node in self.manifests.objects} | {("hub", "Remnant")}
        await self._site.witness.catch_up(self._seed, types)
        self.evidence.others = [
            life for life in self.testimony.lives.values() if life not in self.evidence.lives.values()
        ]
        return self.evidence

    async def present(self):
        """The object that now has each node's name."""
        found = {node: await self._site.apis[node.cluster].get(obj) for node, obj in self.generated.items()}
        for obj in filter(None, found.values()):
            await self.life_of(obj)
        return {node: obj for node, obj in found.items() if obj and "deletionTimestamp" not in obj["metadata"]}

    async def clear(self):
        """Workloads make new Pods meanwhile. A Namespace finishes by itself."""
        cleared = set()
        while pending := [life for life in self.testimony.present() if life not in cleared]:
            cleared.update(pending)
            for life in sorted(pending, key=lambda life: life.obj["kind"] in CONTAINERS):
                api, kind = self._site.apis[life.cluster], life.obj["kind"]
                await api.force_delete(life.obj)
                if life.obj["metadata"].get("finalizers") and kind not in CONTAINERS:
                    await api.edit(life.obj, lambda _: {"finalizers": None})
                while kind == "CustomResourceDefinition" and await api.get(life.obj):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)
        del self._site.witness.testimonies[self._seed]

    async def _adopt(self, node):
        """Waits for the object that the node's controller makes, and takes its name."""
        owner = self.manifests.objects[node.owners[0]]["metadata"]["uid"]

        def made():
            for life in self.testimony.present():
                owners = life.obj["metadata"].get("ownerReferences", ())
                if life.obj["kind"] == node.kind and any(each["uid"] == owner for each in owners):
                    return life
            return None

        await until(made)
        life = made()
        node.name = life.name
        self._register(node, life.obj)
        return life

    def _register(self, node, obj):
        self.manifests.objects[node] = obj
        self.operators.nodes[obj["metadata"]["uid"]] = node
