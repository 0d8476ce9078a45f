"""Finds the steps that must wait for a new plan after a change.

Most churn is plain objects at the edge of the graph, such as Pods. Such an object cannot widen the scope, keep anything
or refuse the run. It can only make the objects that it points at wait, so the other steps go on under the old plan.
Every other change concerns the whole run.

The default is safe. An object is plain only if all its fields, traits, facts and links are of kinds that are known to
do no more than that. And an outside object that the planner searched for by a tag holds the whole run.
"""

from collections.abc import Container, Iterable

from msgspec.structs import replace

from orchestrator.core.graph.cross_namespace import is_beside
from orchestrator.core.graph.index import MISDECLARED, Graph, tags_of
from orchestrator.core.model.links import Id, Link, Relation, Tag, Tie, in_cluster, in_namespace, named, of_type
from orchestrator.core.model.plan import Action, Plan
from orchestrator.core.model.records import Edge, PlainFact, Record, Trait
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.model.request import Dependents, Request
from orchestrator.core.planner.history import History
from orchestrator.core.planner.volume_keys import SECRET
from orchestrator.core.scheduler.invalidation import is_structural, only_terminates

_PLAIN_TRAITS = frozenset({Trait.WORKLOAD, Trait.CREDENTIALS})
# The fields that a plain object may have. Any other, even one that is added later, makes it concern the whole run.
_PLAIN_FIELDS = (
    *("version", "labels", "finalizers", "deleted_at", "held", "guard_notes", "health", "manager", "series"),
    *("scaled_to_zero", "created", "operators", "links", "tags", "facts", "traits"),
)
# The fields that a plain object's links may set.
_PLAIN_LINK_FIELDS = (
    *("kind", "word", "selector", "reverse", "strength", "source_confirms", "deep", "tie", "controlled", "maker"),
    *("enforced", "settle", "optional", "guessed"),
)


def alters_a_search(plan: Plan, request: Request, old: Record | None, new: Record | None) -> bool:
    """Whether a change to an outside object may alter what the planner found when it looked up a tag."""
    # A plan only notes the misdeclared objects that are outside its scope.
    found = {tag for each in (old, new) if each for tag in tags_of(each) if tag in plan.searches} - {MISDECLARED}
    record = new or old
    if not (record and found):
        return False
    if not found <= _listings(record):
        return True
    # The planner reads the edges of what it picks from a listing, so `outdates` sees such an object go.
    is_leaving = new is None or (old is not None and only_terminates(old, new))
    return not (is_leaving or all(_is_plain(request, each) for each in (old, new) if each))


def _listings(record: Record) -> set[Tag]:
    """Returns the tags that say only where an object is, and so find objects of no concern to the planner too."""
    cluster = record.cluster
    return {
        in_cluster(cluster),
        in_namespace(cluster, record.namespace),
        of_type(cluster, record.type.key),
        named(cluster, record.namespace, record.name),
    }


def steps_concerned(
    graph: Graph,
    plan: Plan,
    request: Request,
    history: History,
    unplanned: Container[Id],
    old: Record | None,
    new: Record | None,
) -> set[Id] | None:
    """The steps to hold until the next plan; None for all. `unplanned` are the objects that have changed already."""
    record = new or old
    if record is None or is_structural(graph, record):
        return None
    step = plan.steps.get(record.id)
    edges = graph.edges(record)
    if old and not step and (new is None or only_terminates(old, new)):
        return set() if _only_frees(plan, record, edges) else None
    if new is None or not all(_is_plain(request, each) for each in (old, new) if each):
        return None
    if (step and (step.action is Action.KEEP or step.brings)) or any(link.to in history.gone for link in new.links):
        return None
    if (old and step and _ties(old) != _ties(new)) or _may_refuse(new, edges) or _may_be_key(plan, new, edges):
        return None
    return _steps_ordered_by(graph, plan, request, unplanned, new, edges)


def _may_refuse(record: Record, edges: list[Edge]) -> bool:
    """Whether one of its declarations may refuse the run: it is misspelt, or may close a cycle."""
    if not (declared := _declared(record.links)):
        return False
    misspelt = declared - _declared(edge.link for edge in edges)
    return bool(misspelt) or any(edge.link.controlled or edge.target.id == record.id for edge in edges)


def _may_be_key(plan: Plan, record: Record, edges: list[Edge]) -> bool:
    """Whether it is a Secret that the planner would have met as it looked for the keys to a volume."""
    ends = (end.id for edge in edges for end in (edge.source, edge.target))
    return record.type.key == SECRET and not plan.key_holders.isdisjoint(ends)


def _steps_ordered_by(
    graph: Graph, plan: Plan, request: Request, unplanned: Container[Id], new: Record, edges: list[Edge]
) -> set[Id] | None:
    """The steps that a plain object may make wait; None if its edges or containers can do more than that."""
    step = plan.steps.get(new.id)
    containers = [plan.steps[each.id] for each in graph.containers(new) if each.id in plan.steps]
    owners = [edge.target for edge in edges if edge.link.relation is Relation.PART_OF]
    if not all(_only_orders(plan, unplanned, new, edge, bool(owners)) for edge in edges):
        return None
    if any(each.record.type.key != NAMESPACE or not each.removes for each in containers):
        return None
    if step or containers or any(owner.id in plan.steps for owner in owners):
        # Any other owner may hand a policy down.
        if not all(owner.id in plan.steps and plan.steps[owner.id].action is Action.DELETE for owner in owners):
            return None
    elif request.dependents is Dependents.DELETE:
        return None

    inert = not (edges or new.finalizers or new.held or Trait.WORKLOAD in new.traits or (step and step.removes))
    waiting = [edge.target for edge in edges if not (containers and _goes_first_regardless(plan, edge))]
    return _with_owners(graph, plan, [new, *waiting]) | {each.record.id for each in containers if not inert}


def _is_plain(request: Request, record: Record) -> bool:
    """Whether it has no policy, no data, no operator and no stamp."""
    bare = Record(record.id, record.cluster, record.type, record.namespace, record.name)
    return (
        replace(bare, **{name: getattr(record, name) for name in _PLAIN_FIELDS}) == record
        and record.traits <= _PLAIN_TRAITS
        and all(isinstance(fact, PlainFact) for fact in record.facts)
        and all(map(_is_plain_link, record.links))
        and (Trait.WORKLOAD in record.traits or not record.tags)
        and not any(map(record.type.answers_to, (*request.retain, *request.orphan)))
    )


def _is_plain_link(link: Link) -> bool:
    bare = Link(link.relation, link.to, link.reason)
    same = replace(bare, **{name: getattr(link, name) for name in _PLAIN_LINK_FIELDS}) == link
    return same and link.relation in (Relation.NEEDS, Relation.PART_OF)


def _declared(links: Iterable[Link]) -> set[tuple[str, ...]]:
    """The type, cluster and name in each declaration. One declaration makes a link for each namespace it could mean."""
    return {(link.word, link.to[1], link.to[-1]) for link in links if link.word}


def _ties(record: Record) -> list[Link]:
    return [link for link in record.links if link.relation is not Relation.NEEDS]


def _only_frees(plan: Plan, outsider: Record, edges: list[Edge]) -> bool:
    """Whether deleting an outside object only ends waits. It does more if it owns something, or the scope needs it."""
    if outsider.external or outsider.rulings or Trait.PIVOTAL in outsider.traits:
        return False
    return all(
        edge.link.relation is Relation.NEEDS and edge.source.id not in plan.steps
        if edge.target.id == outsider.id
        else edge.link.relation in (Relation.NEEDS, Relation.PART_OF)
        for edge in edges
    )


def _only_orders(plan: Plan, unplanned: Container[Id], record: Record, edge: Edge, owned: bool) -> bool:
    """Whether an edge does no more than make one of its two ends wait."""
    link = edge.link
    outgoing = edge.source.id == record.id
    other = edge.target if outgoing else edge.source
    step = plan.steps.get(other.id)
    if other.id == record.id or (step is None and other.id in unplanned):
        return False
    if not outgoing:
        return link.relation is Relation.NEEDS and not (owned or link.deep) and step is not None and step.removes
    if other.stored_in and not (step and step.action is Action.DELETE):
        return False  # a workload that uses a kept volume causes its Secrets to be kept
    if link.relation is Relation.NEEDS:
        # A deep need passes through an outsider to whatever that needs.
        return not link.deep or (step.removes if step else other.id not in plan.examined)
    return link.relation is Relation.PART_OF and link.tie is Tie.COLLECTOR and is_beside(record, other)


def _goes_first_regardless(plan: Plan, edge: Edge) -> bool:
    """Whether a controller in a dying Namespace can be deleted despite a new child. Deleting it ends the churn."""
    owner = plan.steps.get(edge.target.id) if edge.link.controlled else None
    return owner is not None and owner.propagation == "Background" and not (owner.child_needs or owner.pre_deletes)


def _with_owners(graph: Graph, plan: Plan, records: list[Record]) -> set[Id]:
    """These objects, and the owners and containers that would take them along."""
    found: set[Id] = set()
    for record in records:
        step = plan.steps.get(record.id)
        if step and record.id not in found:
            found.add(record.id)
            if step.container and record is not records[0]:
                records.append(step.container)
            if step.owner:
                owners = (edge for edge in graph.edges(record) if edge.link.relation is Relation.PART_OF)
                records += [step.owner, *(edge.target for edge in owners if edge.source.id == record.id)]
    return found
