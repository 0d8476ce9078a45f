"""What a Teardown must remember once its targets begin to disappear: what they were, and what was consented to."""

from msgspec import Struct, field

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import is_not_found
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, InputError, describe_cluster
from orchestrator.core.model.request import Memory, Target
from orchestrator.daemon.controllers.configmap_store import ConfigMapStore
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.helm.releases import read_releases, read_stored_releases, stored_revisions
from orchestrator.engine.resources import teardown_type
from orchestrator.engine.tasks import together
from orchestrator.engine.teardown_spec import TeardownSpec, resolve
from orchestrator.kube.client import Object
from orchestrator.kube.errors import Unreachable


class Checkpoint(Struct):
    targets: tuple[Target, ...]
    memory: Memory = field(default_factory=Memory)
    accepted: str = ""  # the digest of the plan that consent is bound to
    known_words: set[str] = set()  # types in its options that were once served; the run may since have removed them
    mirror: str = ""  # the UID of the TeardownRequest that shows a deferred delete to its namespace
    was_protected: bool = False  # a protection has blocked this expiry, so it makes no further write
    stored_releases: tuple[Target, ...] = ()  # in the target Namespaces; they follow the cluster until acceptance
    with_releases: bool = False  # they were read whole, to be uninstalled


class StoredReleases:
    """Keeps a checkpoint's stored releases as the cluster has them, until a plan is accepted."""

    def __init__(self, clusters: ClusterSet) -> None:
        self._clusters = clusters
        self._seen: tuple[bool, dict[Id, str]] | None = None  # the spec's switch, and each record's version

    async def refresh(self, checkpoint: Checkpoint, spec: TeardownSpec) -> None:
        """Raises InputError if the spec's switch has changed since the plan was accepted, and KubeError."""
        if checkpoint.accepted and spec.with_releases != checkpoint.with_releases:
            raise InputError("spec.withReleases cannot change once the run has begun: set it back, or start a new run")
        if checkpoint.accepted or spec.replay:
            return
        revisions = stored_revisions(self._clusters.graph, checkpoint.targets, checkpoint.memory)
        seen = (spec.with_releases, {record.id: record.version for record in revisions})
        problems = (each for target in checkpoint.stored_releases if target.release for each in target.release.problems)
        if seen != self._seen or any(problem.reason is Reason.UNLISTABLE for problem in problems):
            checkpoint.stored_releases = await read_stored_releases(
                self._clusters, checkpoint.targets, checkpoint.memory, whole=spec.with_releases
            )
            checkpoint.with_releases = spec.with_releases
            self._seen = seen


def store_of(replica: Replica, teardown: Object) -> ConfigMapStore:
    return ConfigMapStore.about(replica, teardown_type(teardown), teardown)


async def open_checkpoint(clusters: ClusterSet, spec: TeardownSpec, namespace: str) -> Checkpoint:
    """Resolve the targets for the first time. Raises InputError, or KubeError while a cluster cannot be read."""
    wanted = [target.wanted() for target in spec.targets]
    touched = {HUB, *(item.cluster for item in wanted if item.cluster)}
    await clusters.settle(touched)
    for name in touched:
        if name not in clusters.by_name:
            raise Unreachable(f"no RemoteCluster is called {name}")
        if (view := clusters.by_name[name].view).contact is not Contact.READY and not clusters.graph.has_ended(name):
            raise Unreachable(f"{describe_cluster(name)} cannot be read: {view.error}")
    targets = resolve(clusters, wanted, namespace)
    # A target created just before its Teardown may not have come down the watch yet, and would count as gone.
    unseen = (target for target in targets if identify(target.cluster, target.uid) not in clusters.graph.records)
    places = {
        (target.cluster, target.namespace, target.type.resource)
        for target in unseen
        if not clusters.graph.has_ended(target.cluster)
    }
    await together(clusters.by_name[cluster].sweep(namespace, resource) for cluster, namespace, resource in places)
    targets = await read_releases(clusters, targets)
    # A checkpoint is never made again, so it must not hold a release that could only be read in part.
    for problem in (problem for target in targets if target.release for problem in target.release.problems):
        if problem.reason:
            raise Unreachable(problem.message)
    if targets and all(_is_mistaken(clusters.graph, target) for target in targets):
        more = ", nor was any other target" if len(targets) > 1 else ""
        raise InputError(f"{targets[0]} was not found{more}")
    return Checkpoint(targets)


def _is_mistaken(graph: Graph, target: Target) -> bool:
    """Whether a target is most likely a typo. One with a UID did exist, and is now gone."""
    visible = graph.clusters[target.cluster].can_see(target.type.key, target.namespace)
    return visible and not target.uid and is_not_found(graph, target)
