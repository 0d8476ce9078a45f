"""Which holds one object gives rise to, and which objects each hold covers. No I/O.

Whoever may write in one namespace must not be able to hold anything in another, so every step from one object to the
next passes `may_hold`.
"""

from collections.abc import Iterator
from enum import Enum, IntEnum, auto

from msgspec import Struct

from orchestrator.core.graph.edge_cache import REAL_NEEDS, EdgeCache
from orchestrator.core.graph.finalizer_needs import finalizer_needs, finalizer_reads_config
from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.storage import stores_of
from orchestrator.core.model.declarations import is_own_declaration
from orchestrator.core.model.links import Id, Relation, Strength, Tag, Tie, named
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.model.request import Request
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.verdict import Verdict, VerdictStatus, verdict
from orchestrator.packs.kubernetes.finalizers import operated_tag
from orchestrator.packs.kubernetes.kinds import POD, RBAC
from orchestrator.packs.kubernetes.secrets import Edition, HookSecret
from orchestrator.packs.metadata import controller, has_copied_annotations
from orchestrator.packs.rules import AllowHolds, MirrorOwnership

ORDERED_LABEL = "unwind.dev/ordered"
ORDERED_VALUES = ("true", "True", "TRUE")

_NEVER_HELD = frozenset({POD, ("", "Endpoints"), ("discovery.k8s.io", "EndpointSlice")})


class HoldKind(Enum):
    MIRRORED = auto()  # a declared need that a foreground cascade honours
    ORDERED = auto()  # an ordered Namespace, which is deleted only in order
    NEEDED = auto()
    FINALIZER = auto()
    DATA = auto()  # data without consent
    KEPT = auto()  # data that Retain or Orphan says must survive
    PROTECTED = auto()


_BY_POLICY = (HoldKind.KEPT, HoldKind.PROTECTED)


class HeldAs(IntEnum):
    """How a held object is related to the hold's subject."""

    ITSELF = auto()
    OWNER = auto()
    CONTAINER = auto()
    STORE = auto()


class Hold(Struct, frozen=True, gc=False):
    """One reason to deny a delete. All the dependents of a subject share one, so what it covers is worked out once."""

    subject: Id
    kind: HoldKind
    local: bool = True  # its source is in the subject's namespace, so a denial may name that source
    ordered: bool = False  # it arises in an ordered namespace
    deep: bool = False  # it also covers all that the subject needs
    remote: bool = False  # its source is in another cluster


# Holds, each with the text that names its source: a dependent's reference, or a policy.
_Holds = Iterator[tuple[Hold, str]]


class HoldRules:
    """Is valid until the graph changes. Each method adds to `reads` the objects and tags that its answer rests on."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edges = EdgeCache(graph, Request(()))
        self._policies = Policies(self._edges, {}, standing=True)
        self._own_policies = Policies(self._edges, {}, standing=True, opted_in=True)
        self.skipped_clusters = self._edges.skipped_clusters

    def is_ordered(self, record: Record) -> bool:
        if record.labels.get(ORDERED_LABEL) in ORDERED_VALUES:
            return True
        namespace = self._edges.namespace(record) if record.namespace else None
        return namespace is not None and namespace.labels.get(ORDERED_LABEL) in ORDERED_VALUES

    def holds_from(self, record: Record, reads: set[Tag]) -> _Holds:
        if record.cluster in self.skipped_clusters:
            return
        ordered = self.is_ordered(record)
        if (record.rulings or record.external or record.problems or ordered) and can_be_held(record):
            yield from self._own(record, ordered, reads)
        if any(link.relation is Relation.NEEDS and link.strength is Strength.DECLARED for link in record.links):
            yield from self._declared(record, reads)
        if ordered and record.namespace and Trait.OPERATED in record.traits:
            yield from self._finalizing(record, reads)

    def covered_by(self, hold: Hold, reads: set[Tag]) -> dict[Id, HeldAs]:
        """Returns the subject and, for a deep hold, what it needs; and the owners, Namespaces and CRDs of those."""
        reads.add(hold.subject)
        if (subject := self._graph.records.get(hold.subject)) is None:
            return {}
        covered = {subject.id: HeldAs.ITSELF}
        found = [subject]
        # A need never holds a Namespace that contains both its ends.
        inside = hold.local and hold.kind in (HoldKind.NEEDED, HoldKind.MIRRORED)
        exempt = self._edges.namespace(subject) if inside else None

        def add(record: Record, held_as: HeldAs) -> None:
            if record.id not in covered and record is not exempt:
                covered[record.id] = held_as
                found.append(record)

        for record in found if hold.deep else ():
            for needed in self._needed_by(record, reads):
                add(needed, HeldAs.ITSELF)
        for record in found:
            for other, held_as in self._would_take(record, reads):
                add(other, held_as)
            for store in self._stores_of(record, reads) if hold.kind in _BY_POLICY else ():
                add(store, HeldAs.STORE)
        owners = {record.id: record for record in found if covered[record.id] is HeldAs.OWNER}
        if hold.kind is HoldKind.KEPT and any(owner.terminating for owner in owners.values()):
            # A delete has been let through above, and waits for the owners in between. The data itself stays held.
            found = [record for record in found if record.is_data or record.id not in owners]
        return {record.id: covered[record.id] for record in found if can_be_held(record)}

    def _needed_by(self, record: Record, reads: set[Tag]) -> Iterator[Record]:
        for edge in self._edges.of(record).dependencies:
            reads.add(edge.target.id)
            if edge.link.strength in REAL_NEEDS and self.may_hold(edge):
                yield edge.target

    def _would_take(self, record: Record, reads: set[Tag]) -> Iterator[tuple[Record, HeldAs]]:
        """Yields the owners, the Namespace and the CRD whose deletion would delete the object."""
        for edge in self._edges.of(record).owners:
            reads.add(edge.target.id)
            if self.may_hold(edge):
                yield edge.target, HeldAs.OWNER
        for container in self._graph.containers(record):
            if container.cluster == record.cluster and container.type.key in (NAMESPACE, CRD):
                reads.add(container.id)
                yield container, HeldAs.CONTAINER

    def _stores_of(self, record: Record, reads: set[Tag]) -> Iterator[Record]:
        """Yields the objects whose plain delete would destroy the object's data."""
        for edge in stores_of(self._edges, record) if record.is_data else ():
            data = edge.source
            store = edge.target
            reads.update((data.id, store.id))
            may_hold = data.cluster == store.cluster and data.namespace in ("", store.namespace)
            if may_hold and store.external and not self._policies.fate(store).survives_as_is:
                yield store

    def may_hold(self, edge: Edge) -> bool:
        """Whether the source may hold the target: both are in one namespace, or the target has opted in."""
        source = edge.source
        target = edge.target
        link = edge.link
        if source.cluster == target.cluster:
            if source.namespace == namespace_of(target) or (
                target.type.key != NAMESPACE and self._is_cluster_wide(edge)
            ):
                return True
            # Deleting a claim erases the disk before the volume's object is ever touched.
            if link.tie is Tie.FINALIZER and not source.namespace:
                return True
        rules = (fact for fact in target.facts if isinstance(fact, AllowHolds))
        return self.is_ordered(target) or any(rule.allows(source, target) for rule in rules)

    def mirrored(self, record: Record) -> list[Record]:
        """Returns the needs of `record` that should become its ownerReferences."""
        if not record.fact(MirrorOwnership) or record.terminating:
            return []
        # A second owner would keep a controller's child alive, and a cascade must not take what is to be kept.
        policy = self._policies.policy(record)
        kept = policy is not Policy.DELETE and (policy is not None or record.is_data)
        if kept or controller(record) or any(ruling.approval for ruling in record.rulings):
            return []
        needs = (e.target for e in self._edges.of(record).dependencies if e.link.word and e.target is not record)
        return [need for need in needs if need.cluster == record.cluster and need.namespace in ("", record.namespace)]

    def _is_cluster_wide(self, edge: Edge) -> bool:
        """Whether the target is cluster-scoped, and the edge rests on more than what a tenant wrote."""
        source = edge.source
        target = edge.target
        link = edge.link
        if target.namespace or link.word:
            return False
        if link.relation is Relation.PART_OF:
            # Anyone may name any owner. It counts if the owner says so too: in a list, or as its connection Secret.
            around = self._edges.of(source)
            listed = (
                e.target for e in around.owners if e.link.reverse or (not e.link.to and e.link.tie is Tie.FINALIZER)
            )
            return any(owner is target for owner in (*listed, *(e.source for e in around.writers)))
        if source.stored_in and target.external:
            return source.stored_in in target.tags
        if link.strength is Strength.USES and link.to == named(target.cluster, "", target.name):
            # A binding counts, as its author must have the role's rights. A class does not, as anyone may name one.
            return source.type.group == RBAC
        return link.strength is not Strength.DECLARED

    def _has_ordered_owner(self, record: Record) -> bool:
        """Whether it is cluster-scoped, and its controlling owner is in an ordered Namespace."""
        owners = [edge.target for edge in self._policies.inheritance.chain(record)]
        inherited = self._policies.inheritance.inherited(record)
        namespaced = inherited.namespaced_owner if inherited.firm else None
        # An owner whose delete was let through had the consent, and its finalizer now waits for the data to go.
        return bool(namespaced and self.is_ordered(namespaced)) and not any(o.terminating for o in owners)

    def _is_superseded(self, secret: Record, reads: set[Tag]) -> bool:
        if (own := secret.fact(Edition)) is None:
            return False
        editions = (each for each in self._graph.tagged(own.series) if not each.terminating)
        newer = next((e for e in editions if (other := e.fact(Edition)) and other.created > own.created), None)
        reads.add(newer.id if newer else own.series)
        return newer is not None

    def _own(self, record: Record, ordered: bool, reads: set[Tag]) -> _Holds:
        """Yields the hold that an object puts on itself, such as for its policy or its data, with the reason."""
        if record.is_data:
            reads.update(self._policy_sources(record))
        # Built-in protection is not the guard's: Unwind must stay removable by the tool that installed it.
        judged = verdict(self._policies, record, built_in=False)
        if judged.status is VerdictStatus.PROTECTED:
            yield Hold(record.id, HoldKind.PROTECTED), str(judged.ruling)
        elif _may_mean_protect(record, judged):
            yield Hold(record.id, HoldKind.PROTECTED), "its policy cannot be read"
        elif any(ruling.level is Level.BUILT_IN for ruling in record.rulings):
            return
        elif record.is_data and (keeping := self._policy_at_risk(record)):
            yield Hold(record.id, HoldKind.KEPT), str(keeping)
        elif record.is_data and (ordered or self._has_ordered_owner(record)) and self._lacks_consent(record, judged):
            yield Hold(record.id, HoldKind.DATA), ""
        elif ordered and record.type.key == NAMESPACE:
            yield Hold(record.id, HoldKind.ORDERED, ordered=True), ""
        elif ordered and _may_be_credentials(record) and not self._is_superseded(record, reads):
            tag = operated_tag(record.cluster, record.namespace, "*")
            operated = next((each for each in self._graph.tagged(tag) if finalizer_reads_config(each)), None)
            reads.add(operated.id if operated else tag)
            if operated:
                yield Hold(record.id, HoldKind.FINALIZER, ordered=True), operated.ref

    def _policy_sources(self, data: Record) -> set[Id]:
        """Returns the objects that its policy may come from: its volume, and every owner above either."""
        volumes = self._graph.tagged(data.stored_in) if data.stored_in else ()
        return {record.id for start in (data, *volumes) for record in self._edges.with_owners(start)}

    def _policy_at_risk(self, data: Record) -> Ruling | None:
        """Returns Unwind's own Retain or Orphan, if a plain delete would break it."""
        ruling = verdict(self._own_policies, data).ruling
        if ruling is None or ruling.policy is Policy.DELETE or self._own_policies.fate(data).survives_as_is:
            return None
        # An ephemeral volume goes with its Pod, whatever policy it inherits from the workload.
        return None if Trait.SCRATCH in data.traits and ruling.level is Level.RUN else ruling

    def _lacks_consent(self, data: Record, judged: Verdict) -> bool:
        # A Pod owns an ephemeral volume, and a claim that its StatefulSet is told to delete when it scales down.
        pods = any(link.kind == POD and link.tie is Tie.COLLECTOR for link in data.links)
        return not (pods or judged.status is VerdictStatus.FREE or self._policies.fate(data).survives_as_is)

    def _declared(self, record: Record, reads: set[Tag]) -> _Holds:
        """Yields a hold on the needed object for each dependency that this object declares and the guard enforces."""
        mirrored = self.mirrored(record)
        for edge in self._edges.of(record).all:
            source = edge.source
            target = edge.target
            link = edge.link
            stated_here = (target if link.reverse else source) is record and source is not target
            if not (stated_here and link.relation is Relation.NEEDS and link.strength is Strength.DECLARED):
                continue
            reads.update((source.id, target.id))
            local = _is_local(edge)
            ordered = self.is_ordered(target)
            asked = ordered or is_own_declaration(link) or target in mirrored
            if asked and self.may_hold(edge) and can_be_held(target) and not (local and self._goes_together(target)):
                # With a second owner, the collector would only unlink the dependent.
                owners = [each.to for each in source.links if each.tie is Tie.COLLECTOR] if mirrored else []
                kind = HoldKind.MIRRORED if target in mirrored and owners == [target.id] else HoldKind.NEEDED
                yield Hold(target.id, kind, local, ordered, remote=source.cluster != target.cluster), source.ref

    def _goes_together(self, target: Record) -> bool:
        """Whether a need's target is the dependent's own Namespace, or that Namespace is already taking both.

        The namespace controller stops at the first denial of each type, so a hold could keep it from the dependent.
        """
        namespace = self._edges.namespace(target)
        return target.type.key == NAMESPACE or (namespace is not None and namespace.terminating)

    def _finalizing(self, record: Record, reads: set[Tag]) -> _Holds:
        for edge in self._edges.of(record).dependencies:
            reads.add(edge.target.id)
            local = _is_local(edge)
            # Weak evidence never lets a tenant hold what is outside their namespace.
            if finalizer_needs(edge) and (local or edge.link.strength >= Strength.VITAL) and self.may_hold(edge):
                yield Hold(edge.target.id, HoldKind.FINALIZER, local, True, edge.link.deep), record.ref


def namespace_of(record: Record) -> str:
    return record.name if record.type.key == NAMESPACE else record.namespace


def can_be_held(record: Record) -> bool:
    if record.terminating or record.type.key in _NEVER_HELD or has_copied_annotations(record):
        return False
    # The API server refuses to delete the first, and puts the second back.
    immortal = record.type.key == NAMESPACE and record.name in ("default", "kube-system", "kube-public")
    return not (immortal or "kubernetes.io/bootstrapping" in record.labels)


def _is_local(edge: Edge) -> bool:
    return (edge.source.cluster, edge.source.namespace) == (edge.target.cluster, namespace_of(edge.target))


def _may_mean_protect(record: Record, judged: Verdict) -> bool:
    """Whether a typo may have meant to protect it. A wrong rule, which may match everything, only keeps old holds."""
    return any(record.held or invalid.problem.is_policy_typo for invalid in judged.invalid)


def _may_be_credentials(record: Record) -> bool:
    """Whether an operator may look it up by name. A Secret with an owner, or a hook, is managed by something else."""
    owned = any(link.relation is Relation.PART_OF for link in record.links) or record.labels.get("owner") == "helm"
    return (
        Trait.CREDENTIALS in record.traits
        and bool(record.namespace)
        and not (owned or record.stamp or record.fact(HookSecret))
    )
