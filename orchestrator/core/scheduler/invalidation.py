"""Whether a change in the cluster outdates a plan. A run's own progress does not, so it is not paid for in replans."""

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Tie
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.plan import Action, Change, Plan, Step
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.planner.history import History


def is_superficial(old: Record, new: Record) -> bool:
    """Whether only things changed that no plan reads."""
    return replace(new, version=old.version, health=old.health, held=old.held, guard_notes=old.guard_notes) == old


def outdates(graph: Graph, plan: Plan, history: History, old: Record | None, new: Record | None) -> bool:
    record = new or old
    if record is None:
        return True
    if old and new and is_superficial(old, new):
        return False
    if any(view.host and view.host.name == record.name for view in graph.clusters.values()):
        return True
    if step := plan.steps.get(record.id):
        if new is None:
            halted = any(blocker.holds is None for blocker in plan.blockers)
            return halted or record.id in plan.contested or step.action is Action.KEEP
        return old is None or not _is_progress(step, old, new)
    if record.id in plan.considered or Trait.PIVOTAL in record.traits:
        return True
    return new is not None and (
        (new.stamp is not None and bool(new.stamp.copy_of))
        or (Trait.OPERATED in new.traits and (new.cluster, new.namespace) in plan.wary)
        or any(container.id in plan.steps for container in graph.containers(new))
        or any(isinstance(link.to, str) and link.to in history.gone for link in new.links)
        or any(edge.source.id in plan.examined or edge.target.id in plan.examined for edge in graph.edges(new))
    )


def _is_progress(step: Step, old: Record, new: Record) -> bool:
    """Whether an object in the scope has only been stamped, unlinked, switched as planned, or begun to terminate."""
    if ((old.stamp and old.stamp.policy) or "") != ((new.stamp and new.stamp.policy) or ""):
        return False
    if step.action is Action.KEEP and new.terminating != old.terminating:
        return False
    same = replace(new, stamp=old.stamp, deleted_at=old.deleted_at)
    if new.terminating:
        same = replace(same, finalizers=old.finalizers, traits=old.traits, facts=old.facts)
    if new.links != old.links and set(new.links) <= set(old.links):
        lost = set(old.links) - set(new.links)
        if new.stamp and all(link.tie is Tie.COLLECTOR for link in lost):
            same = replace(same, links=old.links)
    # Each switch is verified again on the version that is deleted, so the step is as good as a new one.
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


def _is_covered(switch: Switch, planned: tuple[Switch, ...]) -> bool:
    """Whether a switch is planned, or is only the wait that is left of one."""
    return any(switch == other or (not switch.patch and switch.until == other.until) for other in planned)
