"""Light, steady work for a daemon. Each round uses new names and leaves nothing behind."""

import asyncio
import contextlib

from orchestrator.sandbox.kubeconfig import kubeconfig_text
from tests.faults.api import Refused, api_version, collection
from tests.faults.site import DAEMON_NAMESPACE
from tests.support import manifests as m

PLAIN, ORDERED = "soak", "soak-ordered"

_DEADLINE = 120


class Churn:
    """Each public method is one round of one kind of work."""

    def __init__(self, hub, edge):
        self._hub, self._edge = hub, edge

    async def set_up(self):
        for api in (self._hub, self._edge):
            await api.apply(m.namespace(PLAIN))
        await self._hub.apply(m.namespace(ORDERED, labels={"unwind.dev/ordered": "true"}))
        await self.rotated_secrets()
        spec = {"kubeconfigSecretRef": {"namespace": DAEMON_NAMESPACE, "name": "edge"}}
        await self._hub.apply(m.manifest(api_version("RemoteCluster"), "RemoteCluster", "edge", spec=spec))

    async def objects(self):
        """A need comes and goes, and with it the guard's hold."""
        name = m.unique("soak")
        needed = await self._edge.apply(m.configmap(name, PLAIN))
        user = await self._edge.apply(m.configmap(f"{name}-user", PLAIN, depends_on=f"cm/{name}"))
        await _eventually(self._edge, needed, _is_held)
        await self._edge.delete(user)
        await _eventually(self._edge, needed, lambda now: not _is_held(now))
        await self._edge.delete(needed)

    async def teardowns(self):
        """Across both clusters, with an owner that goes first and a database that is orphaned."""
        name, hub = m.unique("soak"), self._hub
        owner = await hub.apply(m.configmap(name, PLAIN))
        await hub.apply(m.configmap(f"{name}-child", PLAIN, owner=owner, controller=True))
        orphan = {"unwind.dev/policy": "Orphan"}
        await hub.apply(
            m.manifest(api_version("Database"), "Database", name, PLAIN, annotations=orphan, owner=owner, spec={})
        )
        app = await self._edge.apply(m.configmap(name, PLAIN, depends_on=f"hub:cm/{name}"))
        spec = {"targets": [{"ref": f"{cluster}:{PLAIN}/cm/{name}"} for cluster in ("hub", "edge")]}
        teardown = await hub.apply(m.manifest(api_version("Teardown"), "Teardown", name, spec=spec))
        await _eventually(hub, teardown, lambda now: now.get("status", {}).get("phase") == "Completed")
        await _eventually(self._edge, app, lambda now: now is None)
        await hub.delete(teardown)
        await self._forget("Remnant", name)

    async def deferred_deletes(self):
        name, hub = m.unique("soak"), self._hub
        needed = await hub.apply(m.configmap(name, ORDERED))
        user = await hub.apply(m.configmap(f"{name}-user", ORDERED, depends_on=f"cm/{name}"))
        await _eventually(hub, needed, _is_held)
        with contextlib.suppress(Refused):
            await hub.delete(needed)
        await hub.delete(user)
        await _eventually(hub, needed, lambda now: now is None)
        await self._forget("Teardown", name)

    async def crds(self):
        group = f"{m.unique('soak')}.example.com"
        definition = await self._hub.apply(m.crd(group, "Gadget"))
        await self._hub.apply(m.manifest(f"{group}/v1", "Gadget", "one", PLAIN))
        await asyncio.sleep(5)
        await self._hub.delete(definition)
        await _eventually(self._hub, definition, lambda now: now is None)

    async def rotated_secrets(self):
        plane = self._edge.plane
        context = plane.context(credentials=plane.authority.client("unwind", ["system:masters"]))
        await self._hub.apply(m.secret("edge", DAEMON_NAMESPACE, {"kubeconfig": kubeconfig_text({"edge": context})}))

    async def _forget(self, kind, name):
        for obj in (await self._hub.request("GET", collection(api_version(kind), kind)))["items"]:
            if name in str(obj["spec"]):
                await self._hub.delete(obj)


def _is_held(obj):
    return "unwind.dev/held" in obj["metadata"].get("labels", {})


async def _eventually(api, obj, condition):
    try:
        async with asyncio.timeout(_DEADLINE):
            while not condition(now := await api.get(obj)):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
    except TimeoutError:
        raise TimeoutError(f"the daemon did not deal with {now}") from None
