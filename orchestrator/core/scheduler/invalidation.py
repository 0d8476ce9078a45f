"""Decides whether a change in the cluster outdates a plan. A run's own progress does not, so it causes no replans."""

from collections.abc import Container, Mapping

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.links import Id, Link, Relation, Tie, in_namespace
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.plan import Action, Plan, Step
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.records import Record, Trait, VolatileFact
from orchestrator.core.model.references import API_SERVICE, CRD, NAMESPACE
from orchestrator.core.model.stamps import CopyStamp, policy_of
from orchestrator.core.planner.history import History
from orchestrator.core.scheduler.lookups import Lookups


def is_superficial(old: Record, new: Record) -> bool:
    """Whether only things changed that no plan reads."""
    same_health = replace(new, health=old.health, scaled_to_zero=old.scaled_to_zero)
    return replace(same_health, version=old.version, held=old.held, guard_notes=old.guard_notes) == old


def only_terminates(old: Record, new: Record) -> bool:
    """Whether an object has begun to terminate, or lost a finalizer since, and nothing more."""
    return new.terminating and is_superficial(old, _before_deletion(old, new))


def is_host(graph: Graph, record: Record) -> bool:
    """Whether the object may be some cluster's host."""
    return any(view.host and view.host.name == record.name for view in graph.clusters.values())


def is_pivotal(old: Record | None, new: Record | None) -> bool:
    """Whether a change may add an edge between other objects. A Namespace's labels can, but its deletion cannot."""
    if old and old.type.key == NAMESPACE and (new is None or only_terminates(old, new)):
        return False
    return any(Trait.PIVOTAL in record.traits for record in (old, new) if record)


def is_structural(graph: Graph, record: Record) -> bool:
    """Whether it contains or serves other objects, or may hold a cluster's credentials."""
    credentials = any(view.credentials and view.credentials.name == record.name for view in graph.clusters.values())
    return credentials or record.type.key in (NAMESPACE, CRD, API_SERVICE) or is_host(graph, record)


def only_gained_types(before: Mapping[str, ClusterView], after: Mapping[str, ClusterView]) -> bool:
    """Whether the clusters differ only by new types that change the meaning of no type word that was looked up.

    An object of such a type is a change of its own, and is judged when it arrives.
    """

    def is_alike(old: ClusterView, new: ClusterView) -> bool:
        same_otherwise = old.contact is Contact.READY and replace(new, catalog=old.catalog) == old
        return old == new or (same_otherwise and new.catalog.extends(old.catalog))

    return before.keys() == after.keys() and all(is_alike(before[name], after[name]) for name in before)


def reads_the_same(
    graph: Graph, plan: Plan, history: History, unplanned: Container[Id], lookups: Lookups, old: Record, new: Record
) -> bool:
    """Whether an edit to an outside object, such as an operator or its role, leaves all that the plan read as it was.

    The plan met that object only at the end of an edge, or by looking up a tag. Both are read again, and compared.
    """
    id = new.id
    if id in plan.steps or id in plan.examined or id in unplanned or id in history.returned:
        return False
    if not _is_rewired(old, new) or new.stamp or is_structural(graph, new):
        return False
    if any(link.to in history.gone for link in (*old.links, *new.links)):
        return False
    if any(container.id in plan.steps for container in graph.containers(new)):
        return False

    def edges_read(record: Record) -> set[tuple[Id, Id, Link]]:
        edges = ((edge.source.id, edge.target.id, edge.link) for edge in graph.stated_edges(record))
        return {edge for edge in edges if any(end in plan.examined or end in unplanned for end in edge[:2])}

    edges = edges_read(new)
    # A plan also reads the links and facts of an owner, a part or a manager, but not those of what it merely needs.
    only_needed = all(target == id and link.relation is Relation.NEEDS for _, target, link in edges)
    return only_needed and edges == edges_read(old) and lookups.survive(graph, old, new)


def _is_rewired(old: Record, new: Record) -> bool:
    """Whether only those fields changed from which edges are made."""
    return is_superficial(old, replace(new, labels=old.labels, links=old.links, tags=old.tags, facts=old.facts))


def outdates(
    graph: Graph,
    plan: Plan,
    history: History,
    unplanned: Container[Id],
    lookups: Lookups,
    old: Record | None,
    new: Record | None,
) -> bool:
    """Whether a change outdates the plan. `unplanned` are the objects whose changes have done so already."""
    record = new or old
    if record is None:
        return True
    if old and new and is_superficial(old, new):
        return False
    if is_host(graph, record):
        return True
    if step := plan.steps.get(record.id):
        if new is None:
            halted = any(blocker.holds is None for blocker in plan.blockers)
            return halted or record.id in plan.contested or step.action is Action.KEEP
        return old is None or record.id in unplanned or not _is_progress(step, old, new)
    if record.id in plan.considered or record.id in unplanned or (is_pivotal(old, new) and lookups.find(old, new)):
        return True
    return new is not None and (
        new.id in history.returned
        or isinstance(new.stamp, CopyStamp)
        or (Trait.OPERATED in new.traits and in_namespace(new.cluster, new.namespace) in lookups.planned)
        or any(container.id in plan.steps for container in graph.containers(new))
        or any(isinstance(link.to, str) and link.to in history.gone for link in new.links)
        or any(end.id in plan.examined or end.id in unplanned for e in graph.edges(new) for end in (e.source, e.target))
    )


def _is_progress(step: Step, old: Record, new: Record) -> bool:
    """Whether an object in the scope has only been stamped, unlinked, switched as planned, or begun to terminate."""
    if policy_of(old.stamp) is not policy_of(new.stamp):
        return False
    if step.action is Action.KEEP and new.terminating != old.terminating:
        return False
    same = replace(_before_deletion(old, new) if new.terminating else new, stamp=old.stamp)
    if new.links != old.links and set(new.links) <= set(old.links):
        lost = set(old.links) - set(new.links)
        if new.stamp and all(link.tie is Tie.COLLECTOR for link in lost):
            same = replace(same, links=old.links)
    # Each switch is checked again on the version that is deleted, so applying one needs no new plan.
    for switch in (
        pre_delete.switch
        for pre_delete in step.pre_deletes
        if isinstance(pre_delete, Change) and pre_delete.record.id == new.id
    ):
        same = replace(same, undo=old.undo)
        if switch.purpose is Purpose.ORPHAN and old.external and same.external and same.external.survives:
            same = replace(same, external=replace(same.external, survives=old.external.survives))
        if switch.purpose is Purpose.LIFT and all(_is_covered(other, step.record.prepare) for other in new.prepare):
            same = replace(same, prepare=old.prepare)
    return is_superficial(old, same)


def _before_deletion(old: Record, new: Record) -> Record:
    """Returns `new` without the changes that termination itself makes."""
    live = replace(new, deleted_at=old.deleted_at, finalizers=old.finalizers, operators=old.operators)
    facts = old.facts if _lasting_facts(old) == _lasting_facts(new) else new.facts
    return replace(live, traits=old.traits, facts=facts)


def _lasting_facts(record: Record) -> list[object]:
    return [fact for fact in record.facts if not isinstance(fact, VolatileFact)]


def _is_covered(switch: Switch, planned: tuple[Switch, ...]) -> bool:
    """Whether a switch is planned, or is only the wait that is left of one."""
    return any(switch == other or (not switch.patch and switch.until == other.until) for other in planned)
