"""Decides whether a change in the cluster outdates a plan. A run's own progress does not, so it causes no replans."""

from collections.abc import Container

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Tie, in_namespace
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.plan import Action, Change, Plan, Step
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.planner.history import History
from orchestrator.core.scheduler.lookups import Lookups


def is_superficial(old: Record, new: Record) -> bool:
    """Whether only things changed that no plan reads."""
    return replace(new, version=old.version, health=old.health, held=old.held, guard_notes=old.guard_notes) == old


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
        or (new.stamp is not None and bool(new.stamp.copy_of))
        or (Trait.OPERATED in new.traits and in_namespace(new.cluster, new.namespace) in plan.lookups)
        or any(container.id in plan.steps for container in graph.containers(new))
        or any(isinstance(link.to, str) and link.to in history.gone for link in new.links)
        or any(end.id in plan.examined or end.id in unplanned for e in graph.edges(new) for end in (e.source, e.target))
    )


def _is_progress(step: Step, old: Record, new: Record) -> bool:
    """Whether an object in the scope has only been stamped, unlinked, switched as planned, or begun to terminate."""
    if ((old.stamp and old.stamp.policy) or "") != ((new.stamp and new.stamp.policy) or ""):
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
    live = replace(new, deleted_at=old.deleted_at, finalizers=old.finalizers, operators=old.operators)
    return replace(live, traits=old.traits, facts=old.facts)


def _is_covered(switch: Switch, planned: tuple[Switch, ...]) -> bool:
    """Whether a switch is planned, or is only the wait that is left of one."""
    return any(switch == other or (not switch.patch and switch.until == other.until) for other in planned)
