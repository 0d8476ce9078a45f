"""Orders an admission policy's binding before its parameters. Without them, it may deny every request."""

from collections.abc import Iterator

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Link, Strength, Tag, named, of_type
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.selectors import Selector, selector_from_object
from orchestrator.packs.kubernetes.joins import Join, inferred
from orchestrator.packs.kubernetes.kinds import ADMISSION
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_DENIES = inferred("its parameter: without one, the policy denies every request that it matches", Strength.VITAL)
_READS = inferred("its parameter", Strength.USES)


class ParamKind(Struct, frozen=True):
    """A fact on a policy that takes parameters."""

    kind: GroupKind
    fail_closed: bool


class ParamRef(Struct, frozen=True):
    """A fact on a binding that gives parameters."""

    policy: str
    name: str
    namespace: str  # empty for cluster scope, and for the namespace of each request
    selector: Selector
    required: bool

    def selects(self, record: Record) -> bool:
        in_place = self.namespace in ("", record.namespace) and self.name in ("", record.name)
        return in_place and self.selector.matches(record.labels)


class Parameters(Join):
    facts = (ParamRef,)

    def may_join(self, graph: Graph, cluster: str, kind: GroupKind) -> bool:
        return graph.is_offered(_reads_tag(cluster, kind))

    def outgoing(self, graph: Graph, record: Record) -> Iterator[Edge]:
        if (reference := record.fact(ParamRef)) is None:
            return
        policy = graph.find(record.cluster, _policy_kind(record), "", reference.policy)
        if policy and (wanted := policy.fact(ParamKind)):
            for parameter in _parameters(graph, record.cluster, wanted, reference):
                yield Edge(record, parameter, _link(wanted, reference, parameter))

    def incoming(self, graph: Graph, record: Record) -> Iterator[Edge]:
        for policy in graph.tagged(_reads_tag(record.cluster, record.type.key)):
            for binding in graph.tagged(_binds_tag(policy.cluster, policy.type.key, policy.name)):
                wanted = policy.fact(ParamKind)
                reference = binding.fact(ParamRef)
                if wanted and reference and reference.selects(record):
                    yield Edge(binding, record, _link(wanted, reference, record))


def _parameters(graph: Graph, cluster: str, wanted: ParamKind, reference: ParamRef) -> list[Record]:
    is_one = reference.name and reference.namespace
    tag = named(cluster, reference.namespace, reference.name) if is_one else of_type(cluster, wanted.kind)
    return [each for each in graph.tagged(tag) if each.type.key == wanted.kind and reference.selects(each)]


def _link(wanted: ParamKind, reference: ParamRef, parameter: Record) -> Link:
    # A parameter that is looked up in each request's namespace concerns only that namespace.
    serves_all = reference.namespace == parameter.namespace
    return _DENIES if wanted.fail_closed and reference.required and serves_all else _READS


def _policy(draft: Draft) -> None:
    for given in draft.maps("spec.paramKind"):
        kind = (given["apiVersion"].rpartition("/")[0], given["kind"])
        draft.facts.append(ParamKind(kind, draft.text("spec.failurePolicy") != "Ignore"))
        draft.tags.append(_reads_tag(draft.record.cluster, kind))
        draft.traits.add(Trait.PIVOTAL)


def _binding(draft: Draft) -> None:
    record = draft.record
    policy = draft.text("spec.policyName")
    draft.need(_policy_kind(record), policy, "named in spec.policyName", "")
    for given in draft.maps("spec.paramRef"):
        selector = selector_from_object(given.get("selector") or {})
        required = given.get("parameterNotFoundAction") != "Allow"
        draft.facts.append(ParamRef(policy, given.get("name", ""), given.get("namespace", ""), selector, required))
        draft.tags.append(_binds_tag(record.cluster, _policy_kind(record), policy))
        draft.traits.add(Trait.PIVOTAL)


def _policy_kind(binding: Record) -> GroupKind:
    return (ADMISSION, binding.type.kind.removesuffix("Binding"))


def _reads_tag(cluster: str, kind: GroupKind) -> Tag:
    return ("parameter kind", cluster, *kind)


def _binds_tag(cluster: str, kind: GroupKind, policy: str) -> Tag:
    return ("binds policy", cluster, *kind, policy)


ADAPTERS = (
    Adapter(_policy, Types(groups=(ADMISSION,), kinds=("*AdmissionPolicy",)), body=True),
    Adapter(_binding, Types(groups=(ADMISSION,), kinds=("*AdmissionPolicyBinding",)), body=True),
)
