"""Reads the releases among a run's targets, and those that its target Namespaces store. It writes nothing."""

import asyncio

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import pin
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.links import Relation, Tie
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem, Record
from orchestrator.core.model.references import NAMESPACE, InputError, Type
from orchestrator.core.model.release import RELEASE, Hook, HookPhase, Release, revisions_tag
from orchestrator.core.model.request import Memory, Target
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.helm.hook_objects import AWAITED, Namesake, api_of, judge_namesake, observe
from orchestrator.engine.helm.record import ManifestObject, StoredHook, StoredRelease, decode_record
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import KubeError
from orchestrator.packs.ecosystem.helm import history_tag, installed_by, release_tag
from orchestrator.packs.kubernetes.kinds import CONFIG_MAP, SECRET, SERVICE_ACCOUNT

_NAMES_SHOWN = 3
# Whoever writes a record chooses its hooks, and the run creates them with its own rights. Any other kind, such as a
# RoleBinding or a custom resource, could give that writer a right or an effect beyond the namespace.
_CONFINED_HOOKS = frozenset({*AWAITED, CONFIG_MAP, SECRET, SERVICE_ACCOUNT})


async def read_releases(clusters: ClusterSet, targets: tuple[Target, ...]) -> tuple[Target, ...]:
    """Return the targets with each release filled in. Raises InputError or KubeError."""
    return tuple([replace(t, release=await _Reading(clusters, t).named()) if t.release else t for t in targets])


def stored_revisions(graph: Graph, targets: tuple[Target, ...], memory: Memory) -> list[Record]:
    """Return the records of all the releases in the target Namespaces. Only a plan pins targets, so this does not."""
    copy = Memory(pins=dict(memory.pins))
    pinned = (id for target in targets if target.type.key == NAMESPACE for id in pin(graph, target, copy) or ())
    namespaces = (graph.records[id] for id in pinned if id in graph.records)
    return [revision for each in namespaces for revision in graph.tagged(revisions_tag(each.cluster, each.name))]


async def read_stored_releases(
    clusters: ClusterSet, targets: tuple[Target, ...], memory: Memory, whole: bool
) -> tuple[Target, ...]:
    """Return the releases in the target Namespaces that are not targets themselves.

    Unless `whole`, it reads only what a plan says about a release that it does not uninstall.
    """
    revisions = stored_revisions(clusters.graph, targets, memory)
    found = {(each.cluster, each.namespace, each.labels.get("name", "")) for each in revisions}
    found -= {(target.cluster, target.namespace, target.name) for target in targets if target.release}

    async def read(cluster: str, namespace: str, name: str) -> Target:
        target = Target(cluster, RELEASE, namespace, name)
        return replace(target, release=await _Reading(clusters, target, confined=True).stored(whole))

    return tuple(await together(read(*each) for each in sorted(found)))


async def read_record(cluster: Cluster, revision: Record, hooks_only: bool = False) -> StoredRelease:
    """Raises InputError or KubeError."""
    obj = await cluster.read(revision, full=True)
    if obj is None:
        raise KubeError(f"{revision.ref} was deleted while it was being read", transient=True)
    try:
        return await asyncio.to_thread(decode_record, obj, hooks_only)
    except InputError as error:
        raise InputError(f"cannot use {revision.ref}: {error}") from None


class _Reading:
    """Reads one release. A `confined` one was not named by the user, so its hooks may only run in its namespace."""

    def __init__(self, clusters: ClusterSet, target: Target, confined: bool = False) -> None:
        self._graph = clusters.graph
        self._cluster = clusters.by_name[target.cluster]
        self._target = target
        self._confined = confined
        self._mark = release_tag(target.cluster, target.namespace, target.name)
        self._history = history_tag(target.cluster, target.namespace, target.name)
        self._problems: list[Problem] = []

    async def named(self) -> Release:
        revisions = await self._revisions()
        return await self._whole(revisions) if revisions else Release(problems=tuple(self._problems))

    async def stored(self, whole: bool) -> Release:
        """A record that cannot be used becomes a problem of the release, so that it refuses only its Namespace."""
        revisions = sorted(self._graph.tagged(self._history), key=_version)
        outline = self._outline(revisions)
        if not revisions or self._is_managed(revisions[-1]):
            return replace(outline, managed=bool(revisions))
        try:
            return await self._whole(revisions) if whole else await self._with_hook_names(outline, revisions[-1])
        except InputError as error:
            forget = unwind("delete", *(record.ref for record in revisions))
            remedy = f"delete its record, which leaves what it installed, and try again: {forget}"
            return replace(outline, problems=(Problem(Reason.INVALID_DECLARATION, str(error), remedy),))
        except KubeError as error:
            message = f"cannot read {outline.title} in namespace {self._target.namespace}: {error}"
            remedy = "check that you may get its record, and try again"
            return replace(outline, problems=(Problem(Reason.UNLISTABLE if whole else None, message, remedy),))

    def _outline(self, revisions: list[Record]) -> Release:
        ids = tuple(record.id for record in revisions)
        return Release(ids, mark=self._mark, history=self._history, title=f"Helm release {self._target.name}")

    def _is_managed(self, revision: Record) -> bool:
        links = (edge.link for edge in self._graph.edges(revision) if edge.source.id == revision.id)
        return any(link.relation is Relation.PART_OF and link.tie is Tie.FINALIZER for link in links)

    async def _with_hook_names(self, outline: Release, latest: Record) -> Release:
        stored = await read_record(self._cluster, latest, hooks_only=True)
        return replace(outline, hooks=tuple(self._plain_hook(phase, hook) for phase, hook in _due(stored)))

    async def _whole(self, revisions: list[Record]) -> Release:
        """Reads the release's newest revision, and finds its live objects and the hooks that are due."""
        if len({record.type for record in revisions}) > 1:
            both = "is stored both in Secrets and in ConfigMaps"
            raise InputError(f"{self._target} {both}: delete the stale ones first")
        stored = await read_record(self._cluster, revisions[-1])
        members = await self._members(stored.objects)
        beside = (hook.address for hook in stored.hooks if hook.address.namespace == self._target.namespace)
        return replace(
            self._outline(revisions),
            members=frozenset(record.id for record, _ in members),
            kept=frozenset(record.id for record, address in members if address.keep),
            types=tuple(dict.fromkeys(record.type for record, _ in members)),
            hooks=tuple(await together(self._hook(phase, hook, revisions[-1]) for phase, hook in _due(stored))),
            hook_names=frozenset((address.kind, address.name) for address in beside),
            problems=tuple(self._problems),
        )

    async def _revisions(self) -> list[Record]:
        """Return the release's records, oldest first. They are listed afresh, since a watch may be behind."""
        cluster = self._cluster
        target = self._target
        hidden = ""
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
        return found

    async def _members(self, listed: list[ManifestObject]) -> list[tuple[Record, ManifestObject]]:
        """Return the listed objects that exist and carry the release's marks."""
        cluster = self._cluster
        view = self._cluster.view
        places = [(address, *self._place(address)) for address in listed]
        hidden = {type: namespace for _, type, namespace in places if not view.can_see(type.key, namespace)}
        for type, namespace in hidden.items():
            why = self._why_hidden(type.kind, view.gap(type.key, namespace))
            self._problems.append(Problem(Reason.UNLISTABLE, f"cannot tell what is left of {self._target}: {why}"))

        def find(address: ManifestObject, type: Type, namespace: str) -> Record | None:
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
        return installed_by(record) == (self._target.namespace, self._target.name)

    def _plain_hook(self, phase: HookPhase, stored: StoredHook) -> Hook:
        return Hook(phase, self._cluster.name, *self._place(stored.address), stored.address.name, stored.fingerprint)

    async def _hook(self, phase: HookPhase, stored: StoredHook, revision: Record) -> Hook:
        """Returns the hook for the plan, with the object that it would replace or the reason that it cannot run."""
        cluster = self._cluster
        target = self._target
        hook = self._plain_hook(phase, stored)
        if self._confined and not (hook.namespace == target.namespace and hook.type.key in _CONFINED_HOOKS):
            kinds = "Jobs, Pods, ConfigMaps, Secrets and ServiceAccounts"
            return replace(hook, problem=f"a release that goes with its Namespace may create only {kinds} inside it")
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

    def _place(self, address: ManifestObject) -> tuple[Type, str]:
        """Returns the type and the namespace under which to look for a manifest's object."""
        group, kind = address.kind
        type = self._cluster.view.catalog.types.get(address.kind) or Type(group, kind, kind.lower(), True)
        return type, address.namespace if type.namespaced else ""

    def _why_hidden(self, kind: str, gap: Gap | None) -> str:
        return f"cannot list the kind {kind}: {gap.message if gap else self._cluster.view.error}"


def _due(stored: StoredRelease) -> list[tuple[HookPhase, StoredHook]]:
    phases = (phase for phase in HookPhase if phase not in stored.done)
    return [(phase, hook) for phase in phases for hook in stored.hooks if phase in hook.events]


def _version(revision: Record) -> int:
    version = revision.labels.get("version", "")
    return int(version) if version.isdecimal() else 0
