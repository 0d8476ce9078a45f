"""One stack in the clusters: creating it, playing its operator and its other users, and clearing it away."""

import asyncio

from tests.faults.api import api_version
from tests.faults.checker import DISMISSED, Evidence
from tests.faults.stacks import CLUSTERS, CONTAINERS, GROUP, Node
from tests.faults.witness import Testimony, until
from tests.support import manifests as m

_FINALIZER = "example.com/slow"


class Stage:
    """`before_release[node]` lists coroutine functions that the operator awaits before it lets that node go."""

    def __init__(self, site, schedule, namespace, start_task):
        self.testimony = site.witness.testimonies[schedule.seed] = Testimony(self._started)
        self.before_release = {}
        self.evidence = Evidence(schedule.stack, {}, [], {})
        self._site, self._seed, self._stack = site, schedule.seed, schedule.stack
        self.namespace, self._start_task = namespace, start_task
        # Daemons that run side by side each have a RemoteCluster of their own.
        self.names = {"hub": "hub", "edge": f"edge-{namespace}" if schedule.door == "daemon" else "edge"}
        self._objects, self._nodes = {}, {}

    def ref(self, node):
        if node.kind in CONTAINERS:
            return f"{self.names[node.cluster]}:{node.kind.lower()}/{node.name}"
        group = {"Gadget": f".s{self._seed}-x.example.com", "ConfigMap": "", "Secret": ""}.get(node.kind, f".{GROUP}")
        return f"{self.names[node.cluster]}:{self._home(node)}/{node.kind.lower()}s{group}/{node.name}"

    async def build(self):
        for node in self._stack.nodes:
            if node.kind == "CustomResourceDefinition":
                self._start_task(self._site.witness.follow(node.cluster, "Gadget", self._seed))
            self.evidence.lives[node] = await self.create(node)
        self.evidence.set_up = await self.revisions()

    async def create(self, node):
        api = self._site.apis[node.cluster]
        obj = self._objects[node] = await api.apply(self._manifest(node))
        uid = obj["metadata"]["uid"]
        self._nodes[uid] = node
        if node.stale_hold:
            await api.edit(obj, lambda _: {"labels": {"unwind.dev/held": uid}})
        await until(lambda: self.testimony.of(obj))
        return self.testimony.of(obj)

    async def create_twin(self, node):
        self.evidence.twins.append(await self.create(Node(node.name, node.cluster, node.kind)))

    async def dismiss(self, life):
        api = self._site.apis[life.cluster]
        await api.edit(life.obj, lambda _: {"annotations": {DISMISSED: "true"}})
        await api.delete(life.obj)
        await until(lambda: life.gone)

    async def remove_crd(self):
        (crd,) = (node for node in self._stack.nodes if node.kind == "CustomResourceDefinition")
        self.evidence.removed = {crd, *(node for node in self._stack.nodes if crd in node.containers)}
        await self.dismiss(self.evidence.lives[crd])

    async def revisions(self):
        return {cluster: await self._site.apis[cluster].revision() for cluster in CLUSTERS}

    async def gather_evidence(self):
        types = {(node.cluster, node.kind) for node in self._objects} | {("hub", "Remnant")}
        await self._site.witness.catch_up(self._seed, types)
        self.evidence.others = [
            life for life in self.testimony.lives.values() if life not in self.evidence.lives.values()
        ]
        return self.evidence

    async def clear(self):
        for life in sorted(self.testimony.present(), key=lambda life: life.obj["kind"] in CONTAINERS):
            api = self._site.apis[life.cluster]
            if life.obj["metadata"].get("finalizers") and life.obj["kind"] not in CONTAINERS:
                await api.edit(life.obj, lambda _: {"finalizers": None})
            await api.delete(life.obj)
        del self._site.witness.testimonies[self._seed]

    def _home(self, node):
        return node.namespace.name if node.namespace else self.namespace

    def _manifest(self, node):
        if node.kind == "Namespace":
            return m.namespace(node.name)
        if node.kind == "CustomResourceDefinition":
            return m.crd(node.name.partition(".")[2], "Gadget")
        annotations = {
            "unwind.dev/depends-on": ", ".join(map(self.ref, node.needs)),
            "unwind.dev/owned-by": node.tie == "owned-by" and self.ref(node.owners[0]),
            "unwind.dev/policy": node.policy,
            "unwind.dev/data": node.data and node.kind != "Database" and "true",
        }
        obj = m.manifest(
            api_version(node.kind, self._seed),
            node.kind,
            node.name,
            self._home(node),
            annotations={key: value for key, value in annotations.items() if value},
            finalizers=node.finalizer and [_FINALIZER],
        )
        if node.tie in ("plain", "controller"):
            obj["metadata"]["ownerReferences"] = self._owner_references(node)
        if node.kind == "Secret":
            obj["data"] = m.secret(node.name, "", {"password": node.name})["data"]
        if node.kind == "Database":
            obj["spec"] = {"reclaimPolicy": "Delete", "deletionProtection": node.protected}
            if any(part.kind == "Secret" for part in self._stack.parts(node)):
                obj["spec"]["writeSecretTo"] = f"{node.name}-conn"
        return obj

    def _owner_references(self, node):
        return [m.owner_reference(self._objects[owner], controller=node.tie == "controller") for owner in node.owners]

    def _started(self, life):
        if not life.gone and _FINALIZER in life.obj["metadata"].get("finalizers", ()):
            self._start_task(self._finalize(life))

    async def _finalize(self, life):
        uid, api = life.obj["metadata"]["uid"], self._site.apis[life.cluster]
        await until(lambda: uid in self._nodes)
        node = self._nodes[uid]
        await asyncio.sleep(node.finalizer)
        for work in self.before_release.get(node, ()):
            await work()
        for part in self._stack.parts(node):
            if part.relinked:
                await api.edit(
                    self._objects[part], lambda _, part=part: {"ownerReferences": self._owner_references(part)}
                )
        await api.edit(life.obj, lambda now: {"finalizers": [f for f in now.get("finalizers", ()) if f != _FINALIZER]})
