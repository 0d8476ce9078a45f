"""Reads the releases among a run's targets from their clusters. It writes nothing."""

import asyncio

from msgspec.structs import replace

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem, Record
from orchestrator.core.model.references import InputError, Type
from orchestrator.core.model.release import Hook, HookPhase, Release
from orchestrator.core.model.request import Target
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.helm.hook_objects import Namesake, api_of, judge_namesake, observe
from orchestrator.engine.helm.record import Address, StoredHook, StoredRelease, decode_record
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import KubeError
from orchestrator.packs.ecosystem.helm import history_tag, release_tag
from orchestrator.packs.kubernetes.kinds import CONFIG_MAP, SECRET

_NAMES_SHOWN = 3


async def read_releases(clusters: ClusterSet, targets: tuple[Target, ...]) -> tuple[Target, ...]:
    """Return the targets with each release filled in. Raises InputError or KubeError."""
    return tuple([replace(t, release=await _Reading(clusters, t).read()) if t.release else t for t in targets])


async def read_record(cluster: Cluster, revision: Record) -> StoredRelease:
    """Raises InputError or KubeError."""
    obj = await cluster.read(revision, full=True)
    if obj is None:
        raise KubeError(f"{revision.ref} was deleted while it was being read", transient=True)
    try:
        return await asyncio.to_thread(decode_record, obj)
    except InputError as error:
        raise InputError(f"cannot use {revision.ref}: {error}") from None


class _Reading:
    def __init__(self, clusters: ClusterSet, target: Target) -> None:
        self._graph, self._cluster, self._target = clusters.graph, clusters.by_name[target.cluster], target
        self._mark = release_tag(target.cluster, target.namespace, target.name)
        self._history = history_tag(target.cluster, target.namespace, target.name)
        self._problems: list[Problem] = []

    async def read(self) -> Release:
        revisions = await self._revisions()
        if not revisions:
            return Release(problems=tuple(self._problems))
        stored, namespace = await read_record(self._cluster, revisions[-1]), self._target.namespace
        members = await self._members(stored.objects)
        due = [(p, hook) for p in HookPhase if p not in stored.done for hook in stored.hooks if p in hook.events]
        beside = (hook.address for hook in stored.hooks if hook.address.namespace == namespace)
        return Release(
            revisions=tuple(record.id for record in revisions),
            members=frozenset(record.id for record, _ in members),
            kept=frozenset(record.id for record, address in members if address.keep),
            types=tuple(dict.fromkeys(record.type for record, _ in members)),
            mark=self._mark,
            history=self._history,
            hooks=tuple(await together(self._hook(phase, hook, revisions[-1]) for phase, hook in due)),
            hook_names=frozenset((address.kind, address.name) for address in beside),
            problems=tuple(self._problems),
        )

    async def _revisions(self) -> list[Record]:
        """Return the release's records, oldest first. They are listed afresh, since a watch may be behind."""
        cluster, target, hidden = self._cluster, self._target, ""
        for kind in (SECRET, CONFIG_MAP):
            informer = cluster.informer(kind, target.namespace)
            if informer is None or not cluster.view.can_see(kind, target.namespace):
                hidden = hidden or self._why_hidden(kind[1], cluster.view.gap(kind, target.namespace))
                continue
            selector = f"owner=helm,name={target.name}"
            async for page in cluster.client.list(
                informer.api, target.namespace, full=informer.full, selector=selector
            ):
                for obj in page.items:
                    cluster.cache_response(informer, obj)
        found = sorted(self._graph.tagged(self._history), key=_version)
        if hidden and not found:
            self._problems.append(Problem(Reason.UNLISTABLE, f"cannot tell whether {target} exists: {hidden}"))
        if len({record.type for record in found}) > 1:
            raise InputError(f"{target} is stored both in Secrets and in ConfigMaps: delete the stale ones first")
        return found

    async def _members(self, listed: list[Address]) -> list[tuple[Record, Address]]:
        """Return the listed objects that exist and carry the release's marks."""
        cluster, view = self._cluster, self._cluster.view
        places = [(address, *self._place(address)) for address in listed]
        hidden = {type: namespace for _, type, namespace in places if not view.can_see(type.key, namespace)}
        for type, namespace in hidden.items():
            why = self._why_hidden(type.kind, view.gap(type.key, namespace))
            self._problems.append(Problem(Reason.UNLISTABLE, f"cannot tell what is left of {self._target}: {why}"))

        def find(address: Address, type: Type, namespace: str) -> Record | None:
            return self._graph.find(cluster.name, type.key, namespace, address.name)

        # An object that was created a moment ago may not have come down the watch yet.
        missing = {place[1] for place in places if place[1].key in view.catalog.types and not find(*place)}
        await together(cluster.sweep(resource=type.resource) for type in missing - hidden.keys())
        found = [(record, place[0]) for place in places if (record := find(*place))]
        if others := sorted(record.ref for record, _ in found if not self._owns(record)):
            more = f" and {len(others) - _NAMES_SHOWN} more" if len(others) > _NAMES_SHOWN else ""
            names = ", ".join(others[:_NAMES_SHOWN]) + more
            self._problems.append(Problem(None, f"left alone, as no longer marked as part of {self._target}: {names}"))
        return [(record, address) for record, address in found if self._owns(record)]

    def _owns(self, record: Record) -> bool:
        """Helm labels and annotates all that it installs. Its newest versions leave an object that has lost either."""
        return self._mark in record.tags and record.labels.get("app.kubernetes.io/managed-by") == "Helm"

    async def _hook(self, phase: HookPhase, stored: StoredHook, revision: Record) -> Hook:
        cluster, target = self._cluster, self._target
        hook = Hook(phase, cluster.name, *self._place(stored.address), stored.address.name, stored.fingerprint)
        try:
            namesake = await cluster.client.get(api_of(cluster, hook, stored), hook.namespace, hook.name)
        except KubeError as error:
            if error.transient:
                raise
            return replace(hook, problem=str(error))
        verdict = namesake and judge_namesake(namesake, hook, stored, (target.namespace, target.name), revision.uid)
        if verdict is Namesake.REFUSE:
            return replace(hook, problem="an object that it may not replace has its name")
        if namesake and verdict is Namesake.REPLACE:
            return replace(hook, replaces=await observe(cluster, hook, namesake))
        return hook

    def _place(self, address: Address) -> tuple[Type, str]:
        group, kind = address.kind
        type = self._cluster.view.catalog.types.get(address.kind) or Type(group, kind, kind.lower(), True)
        return type, address.namespace if type.namespaced else ""

    def _why_hidden(self, kind: str, gap: Gap | None) -> str:
        return f"cannot list the kind {kind}: {gap.message if gap else self._cluster.view.error}"


def _version(revision: Record) -> int:
    version = revision.labels.get("version", "")
    return int(version) if version.isdecimal() else 0
