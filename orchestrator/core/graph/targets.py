"""Resolves what the user named into targets, and pins each target to its objects."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.links import Id, identify, in_namespace, of_type
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, HUB, NAMESPACE, GroupKind, InputError, Type, UnknownType
from orchestrator.core.model.release import RELEASE, Release
from orchestrator.core.model.request import DRAIN, Memory, Target
from orchestrator.core.model.selectors import Selector
from orchestrator.core.model.stamps import run_tag

NAMESPACE_TYPE = Type(*NAMESPACE, "namespaces", False, short_names=("ns",))
_CRDS = Type(*CRD, "customresourcedefinitions", False, short_names=("crd", "crds"))


class Wanted(Struct, frozen=True):
    """A target as given: by name or by selector, its type a word or, from a manifest, an exact group and kind."""

    type: str | GroupKind
    name: str = ""
    selector: Selector | None = None
    namespace: str = ""
    cluster: str = ""
    uid: str = ""
    release: bool = False  # the name is a release's, and the type is not used

    def is_of(self, type: Type) -> bool:
        """Whether it names this type, which can be told before any cluster has been asked."""
        return type.answers_to(self.type) if isinstance(self.type, str) else self.type == type.key


def wanted_drain(cluster: str) -> Wanted:
    return Wanted(DRAIN.key, cluster, cluster=cluster)


def resolve_targets(graph: Graph, wanted: Sequence[Wanted], default_namespace: str) -> tuple[Target, ...]:
    """Resolves each target, or raises InputError. With no default namespace, a namespaced target must give one."""
    crds = [item.name for item in wanted if item.is_of(_CRDS)]
    return tuple(dict.fromkeys(_resolve(graph, item, default_namespace, crds) for item in wanted))


def check_type_words(views: Collection[ClusterView], words: Iterable[str]) -> None:
    """A misspelt `--retain` would keep nothing, so each word must be a type in some cluster. Raises InputError."""
    for word in words:
        serving = [view for view in views if view.catalog.candidates(word)]
        for view in serving:
            view.catalog.resolve(word)
        if not serving:
            unread = "" if all(view.catalog.types for view in views) else " that could be read"
            raise UnknownType(f"no cluster{unread} serves a type {word!r}")


def went_with_its_crd(word: str, crds: Iterable[str]) -> bool:
    """Whether a type that is not served may be one of these CRDs', deleted by an earlier run of the same command."""
    name, _, group = word.lower().partition(".")
    stems = (name, name + "s", name + "es", name[:-1] + "ies")
    return any(plural in stems and rest.startswith(group) for plural, _, rest in (crd.partition(".") for crd in crds))


def matches(graph: Graph, target: Target) -> list[Record]:
    """Returns the objects in the graph that the target names or selects now."""
    if target.release:
        return [graph.records[id] for id in sorted(target.release.ids) if id in graph.records]
    if target.selector is None:
        record = graph.find(target.cluster, target.type.key, target.namespace, target.name)
        return [record] if record else []
    kind = target.type.key
    pool = in_namespace(target.cluster, target.namespace) if target.namespace else of_type(target.cluster, kind)
    found = [r for r in graph.tagged(pool) if r.type.key == kind and target.selector.matches(r.labels)]
    return found if target.among is None else [record for record in found if record.id in target.among]


def is_not_found(graph: Graph, target: Target) -> bool:
    """Whether a target is given by name, and neither an object nor an earlier run's stamp has that name."""
    stamped = graph.tagged(run_tag(target.cluster, target.ref_from(target.cluster)))
    return target.selector is None and not (target.is_drain or stamped or matches(graph, target))


def pin(graph: Graph, target: Target, memory: Memory) -> tuple[Id, ...] | None:
    """Fixes which objects a target means, so that one re-created later is left alone. None until that is known."""
    key = str(target)
    if key not in memory.pins:
        view = graph.clusters.get(target.cluster)
        if target.uid:
            # A UID that belongs to some other object must not bring that object in.
            id = identify(target.cluster, target.uid)
            if id in graph.records and graph.records[id] not in matches(graph, target):
                return ()
            memory.pins[key] = (id,)
        elif view is None or view.contact is not Contact.READY:
            return None
        elif (found := matches(graph, target)) or view.can_see(target.type.key, target.namespace):
            memory.pins[key] = tuple(record.id for record in found)
        else:
            return None
    return memory.pins[key]


def _resolve(graph: Graph, item: Wanted, default_namespace: str, crds: list[str]) -> Target:
    """Turns one thing that the user named into a target with a known cluster, type and namespace."""
    cluster = item.cluster or HUB
    if cluster not in graph.clusters:
        raise InputError(f"no cluster is called {cluster!r}; known: {', '.join(sorted(graph.clusters))}")
    type = RELEASE if item.release else _resolve_type(graph, cluster, item, crds)
    namespace = (item.namespace or default_namespace) if type.namespaced else ""
    if type.namespaced and not namespace:
        raise InputError(f"{type}/{item.name or item.selector} needs a namespace")
    return Target(
        cluster, type, namespace, item.name, item.selector, item.uid, release=Release() if item.release else None
    )


def _resolve_type(graph: Graph, cluster: str, item: Wanted, crds: list[str]) -> Type:
    """Returns the type that the user named, or a placeholder if it may be undiscovered or have lost its CRD."""
    view = graph.clusters[cluster]
    if not isinstance(item.type, str):
        group, kind = item.type
        served = view.catalog.types.get(item.type) or next(
            (type for type in view.catalog.candidates(kind) if type.group == group), None
        )
        return served or Type(group, kind, kind.lower(), namespaced=bool(item.namespace))
    try:
        return view.catalog.resolve(item.type)
    except UnknownType:
        name, _, group = item.type.lower().partition(".")
        hidden = view.contact is not Contact.READY or any(not gap.type and gap.group == group for gap in view.gaps)
        if hidden or went_with_its_crd(item.type, crds):
            return Type(group, name, name, namespaced=bool(item.namespace))
        raise
