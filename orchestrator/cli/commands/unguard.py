"""`unwind unguard`. It needs no daemon, and can be run again after any failure."""

import asyncio
import time
from datetime import UTC, datetime

from orchestrator.cli.connection import connect
from orchestrator.cli.exits import Exit
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.output.terminal import ERR, OUT, count
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import in_cluster, of_type
from orchestrator.core.model.records import Record
from orchestrator.daemon.guard.admission import BINDING, POLICY, WEBHOOK, guard_name
from orchestrator.daemon.guard.certificate import secret_name
from orchestrator.daemon.guard.marks import unguard_patch
from orchestrator.daemon.replica import OWN_LABELS
from orchestrator.daemon.settings import load_settings
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.errors import is_conflict, is_missing
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import SECRETS, kind_of
from orchestrator.engine.tasks import together
from orchestrator.kube.client import FIELD_MANAGER, Client, Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError
from orchestrator.kube.lease import LEASES

_CONFLICTS = 5
_POLL = 0.1
_REPAIRED_WITHIN = 3.0
_CLOCK_SKEW = 60.0


async def unguard(access: ClusterFlags, config: str | None) -> Exit:
    """Remove the guard of the instance that `config` describes or, without one, of every instance."""
    settings = load_settings(config, {})
    instance = settings.instance if config else None
    async with connect(access, allowed_commands=settings.allowed_commands) as connection:
        clusters = connection.clusters
        hub, graph = clusters.hub.client, clusters.graph
        standing = [cluster for name, cluster in clusters.by_name.items() if not graph.has_ended(name)]
        installed = [each.name for each in graph.tagged(of_type(clusters.hub.name, kind_of(POLICY))) if _is_own(each)]
        instances = {instance} if instance else {name.removesuffix(guard_name("")) for name in installed}
        leases = [each for each in graph.tagged(of_type(clusters.hub.name, kind_of(LEASES))) if each.name in instances]
        cleanups = [_Cleanup(cluster, instance) for cluster in standing]
        await together(cleanup.run() for cleanup in cleanups)

        # A leader that was still at work during that pass may have undone some of it.
        renewed = await together(_is_renewed(hub, lease) for lease in leases)
        live = [
            lease for lease, alive in zip(leases, renewed, strict=True) if alive and await _reinstalls_guard(hub, lease)
        ]
        if leases and not live:
            await together(cleanup.run() for cleanup in cleanups)
    for cleanup in cleanups:
        removed = f"{count(len(cleanup.deleted), 'object')} of the guard's, and its marks from {len(cleanup.cleared):,}"
        OUT.line(f"{cleanup.cluster.name}: removed {removed}")
        ERR.lines((("error: ", "red"), f"{cleanup.cluster.name}: {problem}") for problem in cleanup.problems)
    for lease in live:
        message = f"a running daemon ({lease.ref}) is putting the guard back"
        ERR.line(("error: ", "red"), f"{message}: stop it and run this again, or set its guard to Off")
    return Exit.FAILED if live or any(cleanup.problems for cleanup in cleanups) else Exit.DONE


class _Cleanup:
    """Removes the guard from one cluster. It lists from the server, since the graph omits copied labels."""

    def __init__(self, cluster: Cluster, instance: str | None) -> None:
        self.cluster, self._instance = cluster, instance
        self.deleted: set[str] = set()
        self.cleared: set[str] = set()
        self.problems: list[str] = []

    async def run(self) -> None:
        view, graph = self.cluster.view, self.cluster.writer.graph
        if view.contact is not Contact.READY:
            self.problems = [f"still guarded, as it cannot be read: {view.error}"]
            return
        # A metrics API is the one most often down, and has no objects.
        self.problems = [f"cannot list {g}: {g.message}" for g in view.gaps if not g.group.endswith("metrics.k8s.io")]
        # The policy goes first: with it gone, whatever label is left holds nothing.
        for api in (WEBHOOK, BINDING, POLICY, SECRETS):
            await self._attempt(api, delete=True)
        present = {record.type.key for record in graph.tagged(in_cluster(view.name))}
        await together(self._attempt(informer.api) for kind in present if (informer := self.cluster.informer(kind)))

    async def _attempt(self, api: ApiType, delete: bool = False) -> None:
        informer, client = self.cluster.informer(kind_of(api)), self.cluster.client
        selector = ",".join(map("=".join, OWN_LABELS.items())) if delete else ""
        try:
            if informer and not informer.error:
                async for page in client.list(informer.api, selector=selector):
                    work = self._delete if delete else self._clear
                    await together(work(informer.api, item["metadata"]) for item in page.items)
        except KubeError as error:
            self.problems.append(str(error))

    async def _delete(self, api: ApiType, metadata: Object) -> None:
        name, called = metadata["name"], secret_name if api.kind == SECRETS.kind else guard_name
        named = name == called(self._instance) if self._instance else name.endswith(called(""))
        # A chart or a user may give the same label and ending to a Secret of their own.
        written = any(entry.get("manager") == FIELD_MANAGER for entry in metadata.get("managedFields") or ())
        if named and (written or api.kind != SECRETS.kind):
            await delete_own(self.cluster.client, api, name, metadata["uid"], metadata.get("namespace", ""))
            self.deleted.add(f"{api.kind}/{name}")

    async def _clear(self, api: ApiType, metadata: Object) -> None:
        client, namespace, name = self.cluster.client, metadata.get("namespace", ""), metadata["name"]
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


def _is_own(record: Record) -> bool:
    return record.name.endswith(guard_name("")) and OWN_LABELS.items() <= record.labels.items()


async def _is_renewed(hub: Client, lease: Record) -> bool:
    """Wait until the Lease is renewed, is released or runs out, and say whether it was renewed."""
    began, first = time.monotonic(), None
    while True:
        spec = (await hub.get(LEASES, lease.namespace, lease.name) or {}).get("spec") or {}
        if not (spec.get("holderIdentity") and spec.get("renewTime")):
            return False
        if spec["renewTime"] != (first := first or spec["renewTime"]):
            return True
        age = (datetime.now(UTC) - datetime.fromisoformat(first)).total_seconds()
        if max(time.monotonic() - began, age - _CLOCK_SKEW) > spec.get("leaseDurationSeconds", 0):
            return False
        await asyncio.sleep(_POLL)


async def _reinstalls_guard(hub: Client, lease: Record) -> bool:
    """Say whether the running daemon creates its policy again. One whose guard is off does not."""
    deadline = time.monotonic() + _REPAIRED_WITHIN
    while not await hub.get(POLICY, "", guard_name(lease.name), full=False):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL)
    return True
