"""What one object gives the guard grounds to hold, and how far each ground reaches. No I/O.

Whoever may write in one namespace must not be able to hold anything in another, so every step from one object to the
next passes `may_hold`.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from orchestrator.core.graph.edge_cache import REAL_NEEDS, EdgeCache
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Relation, Strength, Tag, Tie, named
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.model.request import Request
from orchestrator.core.planner.external_dependents import may_read_credentials
from orchestrator.core.planner.policy import Policies
from orchestrator.packs.kubernetes.finalizers import operated_tag
from orchestrator.packs.kubernetes.kinds import POD, RBAC
from orchestrator.packs.kubernetes.secrets import Edition, Hook
from orchestrator.packs.metadata import controller, has_copied_annotations
from orchestrator.packs.rules import AllowHolds, MirrorOwnership

ORDERED_LABEL = "unwind.dev/ordered"
ORDERED_VALUES = ("true", "True", "TRUE")

_NEVER_HELD = frozenset({POD, ("", "Endpoints"), ("discovery.k8s.io", "EndpointSlice")})


class HoldKind(Enum):
    MIRRORED = auto()  # a declared need that a foreground cascade honours
    ORDERED = auto()  # an ordered Namespace only goes in order
    NEEDED = auto()
    FINALIZER = auto()
    DATA = auto()
    PROTECTED = auto()


class Role(Enum):
    """How a held object stands to the one that the ground is about."""

    ITSELF = auto()
    OWNER = auto()
    CONTAINER = auto()


class Ground(NamedTuple):
    """Shared by everything that gives it, so its reach is worked out once however many dependents there are."""

    subject: Id
    cause: HoldKind
    local: bool = True  # what gives it is in the subject's namespace, and so may be named
    ordered: bool = False  # it arises in an ordered namespace
    deep: bool = False  # it also covers all that the subject needs
    remote: bool = False  # what gives it is in another cluster


class Claim(NamedTuple):
    ground: Ground
    witness: str  # the dependent's reference, or the ruling


class Reading:
    """One look at the graph, valid until it changes. Each method adds to `reads` whatever its answer rests on."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._edges = EdgeCache(graph, Request(()))
        self._policies = Policies(self._edges, {}, standing=True)
        self.silent = self._edges.silent

    def is_ordered(self, record: Record) -> bool:
        if record.labels.get(ORDERED_LABEL) in ORDERED_VALUES:
            return True
        namespace = self._edges.namespace(record) if record.namespace else None
        return namespace is not None and namespace.labels.get(ORDERED_LABEL) in ORDERED_VALUES

    def claims(self, record: Record, reads: set[Tag]) -> Iterator[Claim]:
        if record.cluster in self.silent:
            return
        ordered = self.is_ordered(record)
        if (record.rulings or record.external or record.problems or ordered) and can_be_held(record):
            yield from self._own(record, ordered, reads)
        if any(link.relation is Relation.NEEDS and link.strength is Strength.DECLARED for link in record.links):
            yield from self._declared(record, reads)
        if ordered and record.namespace and Trait.OPERATED in record.traits:
            yield from self._finalizing(record, reads)

    def reach(self, ground: Ground, reads: set[Tag]) -> dict[Id, Role]:
        """The subject and, for a deep ground, what it needs; then their owners, Namespaces and CRDs."""
        reads.add(ground.subject)
        if (subject := self._graph.records.get(ground.subject)) is None:
            return {}
        roles, found = {subject.id: Role.ITSELF}, [subject]

        def add(record: Record, role: Role) -> None:
            if record.id not in roles:
                roles[record.id] = role
                found.append(record)

        for record in found if ground.deep else ():
            for edge in self._edges.of(record).dependencies:
                reads.add(edge.target.id)
                if edge.link.strength in REAL_NEEDS and self.may_hold(edge):
                    add(edge.target, Role.ITSELF)
        for record in found:
            for edge in self._edges.of(record).owners:
                reads.add(edge.target.id)
                if self.may_hold(edge):
                    add(edge.target, Role.OWNER)
            for container in self._graph.containers(record):
                if container.cluster == record.cluster and container.type.key in (NAMESPACE, CRD):
                    reads.add(container.id)
                    add(container, Role.CONTAINER)
        return {record.id: roles[record.id] for record in found if can_be_held(record)}

    def may_hold(self, edge: Edge) -> bool:
        source, target, link = edge.source, edge.target, edge.link
        if source.cluster == target.cluster:
            if source.namespace == place(target) or (target.type.key != NAMESPACE and self._is_cluster_wide(edge)):
                return True
            # Deleting a claim erases the disk before the volume's object is ever touched.
            if link.tie is Tie.FINALIZER and not source.namespace:
                return True
        rules = (fact for fact in target.facts if isinstance(fact, AllowHolds))
        return self.is_ordered(target) or any(rule.allows(source, target) for rule in rules)

    def mirrored(self, record: Record) -> list[Record]:
        """The needs of `record` that should be its ownerReferences."""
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
        """Whether more than a tenant's own word ties the source to something in no namespace."""
        source, target, link = edge.source, edge.target, edge.link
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
            # A binding's author must have the role's rights. A class of any kind is there for anyone to name.
            return source.type.group == RBAC
        return link.strength is not Strength.DECLARED

    def _has_ordered_patron(self, record: Record, reads: set[Tag]) -> bool:
        """Whether it is data outside any namespace that is controlled from an ordered one."""
        if not record.is_data:
            return False
        owners = [edge.target for edge in self._policies.inheritance.chain(record)]
        reads.update(owner.id for owner in owners)
        _, patron, firm = self._policies.inheritance.inherited(record)
        # An owner whose delete was let through had the consent, and its finalizer now waits for the data to go.
        return bool(patron and firm and self.is_ordered(patron)) and not any(owner.terminating for owner in owners)

    def _is_superseded(self, secret: Record, reads: set[Tag]) -> bool:
        if (own := secret.fact(Edition)) is None:
            return False
        editions = (each for each in self._graph.tagged(own.series) if not each.terminating)
        newer = next((e for e in editions if (other := e.fact(Edition)) and other.created > own.created), None)
        reads.add(newer.id if newer else own.series)
        return newer is not None

    def _own(self, record: Record, ordered: bool, reads: set[Tag]) -> Iterator[Claim]:
        ordered_data = self._has_ordered_patron(record, reads) or ordered
        if record.stored_in:
            reads.update(volume.id for volume in self._graph.tagged(record.stored_in))
        ruling = self._policies.ruling(record)
        # Built-in protection is not the guard's: Unwind must stay removable by the tool that installed it.
        if ruling and ruling.level is Level.BUILT_IN:
            ruling = next((r for r in record.rulings if r is not ruling and _is_standing(r)), None)
            if ruling is None or ruling.when_deleting:
                return
        if ruling and ruling.policy is Policy.PROTECT:
            yield Claim(Ground(record.id, HoldKind.PROTECTED), str(ruling))
        elif _may_mean_protect(record):
            yield Claim(Ground(record.id, HoldKind.PROTECTED), "its policy cannot be read")
        elif ordered_data and self._would_lose_data(record):
            yield Claim(Ground(record.id, HoldKind.DATA), "")
        elif ordered and record.type.key == NAMESPACE:
            yield Claim(Ground(record.id, HoldKind.ORDERED, ordered=True), "")
        elif ordered and _may_be_credentials(record) and not self._is_superseded(record, reads):
            tag = operated_tag(record.cluster, record.namespace, "*")
            operated = next((each for each in self._graph.tagged(tag) if may_read_credentials(each)), None)
            reads.add(operated.id if operated else tag)
            if operated:
                yield Claim(Ground(record.id, HoldKind.FINALIZER, ordered=True), operated.ref)

    def _would_lose_data(self, record: Record) -> bool:
        """A plain DELETE applies no switch, so Orphan and Retain save nothing from it."""
        if not record.is_data or self._policies.consents(record):
            return False
        # An ephemeral volume, or a claim that its StatefulSet is told to delete when it scales down.
        if any(link.kind == POD and link.tie is Tie.COLLECTOR for link in record.links):
            return False
        fate = self._policies.fate(record)
        return not fate.survives or fate.switch is not None

    def _declared(self, record: Record, reads: set[Tag]) -> Iterator[Claim]:
        mirrored = self.mirrored(record)
        for edge in self._edges.of(record).all:
            source, target, link = edge.source, edge.target, edge.link
            stated_here = (target if link.reverse else source) is record and source is not target
            if stated_here and link.relation is Relation.NEEDS and link.strength is Strength.DECLARED:
                reads.update((source.id, target.id))
                if self.may_hold(edge) and can_be_held(target):
                    # With a second owner, the collector would only unlink the dependent.
                    owners = [each.to for each in source.links if each.tie is Tie.COLLECTOR] if mirrored else []
                    cause = HoldKind.MIRRORED if target in mirrored and owners == [target.id] else HoldKind.NEEDED
                    ordered, remote = self.is_ordered(target), source.cluster != target.cluster
                    yield Claim(Ground(target.id, cause, _is_local(edge), ordered, remote=remote), source.ref)

    def _finalizing(self, record: Record, reads: set[Tag]) -> Iterator[Claim]:
        for edge in self._edges.of(record).dependencies:
            link = edge.link
            reads.add(edge.target.id)
            # A Service or an Ingress serves what it uses, and is finalized as well without.
            used = link.strength in REAL_NEEDS and Trait.NATIVE not in record.traits
            # Weak evidence counts only at home, where the operator that it points to can hardly be another's.
            needed = link.strength >= Strength.VITAL or (_is_local(edge) and (link.deep or used))
            if needed and self.may_hold(edge):
                yield Claim(Ground(edge.target.id, HoldKind.FINALIZER, _is_local(edge), True, link.deep), record.ref)


def place(record: Record) -> str:
    return record.name if record.type.key == NAMESPACE else record.namespace


def can_be_held(record: Record) -> bool:
    if record.terminating or record.type.key in _NEVER_HELD or has_copied_annotations(record):
        return False
    # The API server refuses to delete the first, and puts the second back.
    immortal = record.type.key == NAMESPACE and record.name in ("default", "kube-system", "kube-public")
    return not (immortal or "kubernetes.io/bootstrapping" in record.labels)


def _is_local(edge: Edge) -> bool:
    return (edge.source.cluster, edge.source.namespace) == (edge.target.cluster, place(edge.target))


def _is_standing(ruling: Ruling) -> bool:
    return ruling.policy is Policy.PROTECT and not ruling.approval


def _may_mean_protect(record: Record) -> bool:
    """A slip in an object's own policy holds it. A broken rule, which might cover anything, only keeps holds."""
    unread = (problem for problem in record.problems if problem.reason is Reason.INVALID_POLICY)
    return any(record.held or problem.message.startswith(("annotation ", "label ")) for problem in unread)


def _may_be_credentials(record: Record) -> bool:
    """An operator may look a Secret up by name. One that belongs to something else comes and goes with that."""
    owned = any(link.relation is Relation.PART_OF for link in record.links) or record.labels.get("owner") == "helm"
    return (
        Trait.CREDENTIALS in record.traits
        and bool(record.namespace)
        and not (owned or record.stamp or record.fact(Hook))
    )
