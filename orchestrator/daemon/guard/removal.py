"""Takes the guard out of one cluster: for `unwind unguard`, and when a RemoteCluster is removed."""

import asyncio
import time
from collections.abc import Iterable

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import in_cluster, of_type
from orchestrator.core.model.references import GroupKind
from orchestrator.daemon.guard.admission import guard_name
from orchestrator.daemon.guard.certificate import secret_name
from orchestrator.daemon.guard.marks import unguard_patch
from orchestrator.daemon.guard.unverified_holds import gaps_with_objects
from orchestrator.daemon.replica import OWN_LABELS
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.errors import is_conflict, is_missing
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import ADMISSION_BINDINGS, ADMISSION_POLICIES, MUTATING_WEBHOOKS, SECRETS, kind_of
from orchestrator.engine.tasks import together
from orchestrator.kube.client import FIELD_MANAGER, Client, Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError

_CONFLICTS = 5
# Each API server reloads its admission policies once a second, and nothing shows when all of them have.
_SECONDS_STILL_ENFORCED = 2.0


def instances_guarding(cluster: Cluster) -> set[str]:
    policies = cluster.writer.graph.tagged(of_type(cluster.name, kind_of(ADMISSION_POLICIES)))
    own = (each.name for each in policies if OWN_LABELS.items() <= each.labels.items())
    return {name.removesuffix(guard_name("")) for name in own if name.endswith(guard_name(""))}


def what_is_left(cluster: str) -> str:
    """Say what stays in a cluster that could not be unguarded, and how to remove it."""
    return (
        f"if cluster {cluster} still exists, it may keep the guard's ValidatingAdmissionPolicy, its binding and the"
        f" unwind.dev/held labels, which go on denying deletes; remove them with: unwind unguard --context {cluster}"
    )


class GuardRemoval:
    """Removes the guard of one instance or, with None, of all. `problems` says what the last `run` could not do.

    It notes the cluster's types when it is made, so it still works once the cluster has left the graph. It lists from
    the server, since the graph omits copied labels. If `confined`, it leaves the marks that it may not list.
    """

    def __init__(self, cluster: Cluster, instance: str | None, confined: bool = False) -> None:
        self.name = cluster.name
        self._instance = instance
        self.deleted: set[str] = set()
        self.cleared: set[str] = set()
        self._enforced_until = 0.0
        view = cluster.view
        self.is_reachable = view.contact is Contact.READY
        unlisted = [f"cannot list {gap}: {gap.message}" for gap in gaps_with_objects(view, confined)]
        self._unseen = unlisted if self.is_reachable else [f"still guarded, as it cannot be read: {view.error}"]
        self.problems = list(self._unseen)
        self._own = _served(cluster, map(kind_of, (MUTATING_WEBHOOKS, ADMISSION_BINDINGS, ADMISSION_POLICIES, SECRETS)))
        self._marked = _served(cluster, {each.type.key for each in cluster.writer.graph.tagged(in_cluster(view.name))})

    async def run(self, client: Client) -> None:
        """Returns once the guard has stopped denying deletes, so that the caller's next command may delete."""
        self.problems = list(self._unseen)
        # The policy goes first: with it gone, whatever label is left holds nothing.
        for api in self._own:
            await self._attempt(client, api, delete=True)
        await together(self._attempt(client, api) for api in self._marked)
        await asyncio.sleep(max(0, self._enforced_until - time.monotonic()))

    async def _attempt(self, client: Client, api: ApiType, delete: bool = False) -> None:
        selector = ",".join(map("=".join, OWN_LABELS.items())) if delete else ""
        work = self._delete if delete else self._clear
        try:
            async for page in client.list(api, selector=selector):
                await together(work(client, api, item["metadata"]) for item in page.items)
        except KubeError as error:
            self.problems.append(str(error))

    async def _delete(self, client: Client, api: ApiType, metadata: Object) -> None:
        name = metadata["name"]
        called = secret_name if api.kind == SECRETS.kind else guard_name
        named = name == called(self._instance) if self._instance else name.endswith(called(""))
        # A chart or a user may give the same label and ending to a Secret of their own.
        written = any(entry.get("manager") == FIELD_MANAGER for entry in metadata.get("managedFields") or ())
        if named and (written or api.kind != SECRETS.kind):
            await delete_own(client, api, name, metadata["uid"], metadata.get("namespace", ""))
            self.deleted.add(f"{api.kind}/{name}")
            self._enforced_until = time.monotonic() + _SECONDS_STILL_ENFORCED

    async def _clear(self, client: Client, api: ApiType, metadata: Object) -> None:
        namespace = metadata.get("namespace", "")
        name = metadata["name"]
        for left in reversed(range(_CONFLICTS)):
            if (patch := unguard_patch(metadata, self._instance)) is None:
                return
            patch["metadata"]["resourceVersion"] = metadata["resourceVersion"]
            try:
                await client.patch(api, namespace, name, patch, full=False)
                self.cleared.add(metadata["uid"])
                return
            except KubeError as error:
                if not (is_missing(error) or (is_conflict(error) and left)):
                    self.problems.append(f"{api.plural}/{name}: {error}")
                    return
            metadata = (await client.get(api, namespace, name, full=False) or {"metadata": {}})["metadata"]


def _served(cluster: Cluster, kinds: Iterable[GroupKind]) -> list[ApiType]:
    return [informer.api for kind in kinds if (informer := cluster.informer(kind)) and not informer.error]
