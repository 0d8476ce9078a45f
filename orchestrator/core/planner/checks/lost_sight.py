"""Holds a run that has lost sight of something which it was deleting or waiting for.

A cluster that is unregistered, or a type that vanishes, takes its records out of the graph. The run's memory keeps
the place, so that the run does not take those objects for deleted, even after a restart.
"""

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.links import of_type
from orchestrator.core.model.plan import Blocker, Flag, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import API_SERVICE, CRD, HUB, describe_cluster
from orchestrator.core.model.request import BlindSpot, Memory
from orchestrator.core.planner.builder import PlanBuilder


def note_hidden(plan: Plan, memory: Memory, record: Record) -> None:
    """Remembers a hidden record's cluster and type, if the plan was waiting for it to go."""
    place = BlindSpot(record.cluster, record.type.resource)
    step = plan.steps.get(record.id)
    if place in memory.out_of_sight or not (step or record.id in plan.considered):
        return
    waits = (wait.record.id for each in plan.steps.values() for wait in each.after)
    if (step and step.removes) or record.id in plan.contested or record.id in waits:
        memory.out_of_sight.add(place)


def check_lost_sight(builder: PlanBuilder) -> None:
    """Blocks the run while a cluster or type that it waited on is unregistered or no longer served."""
    graph = builder.graph
    request = builder.request
    places = builder.memory.out_of_sight
    places.update(BlindSpot(name) for name, view in graph.clusters.items() if _holds_unread(builder, view))
    for place in sorted(places):
        name = place.cluster
        view = graph.clusters.get(place.cluster)
        if name in builder.edges.skipped_clusters or (view and _is_in_sight(graph, view, place.resource)):
            places.remove(place)
        elif view is None and name in request.ignore_clusters:
            builder.note(f"cluster {name} is no longer registered and was not checked")
        elif view is None:
            message = f"cluster {name} is no longer registered, so whether it still holds this run is unknown"
            remedy = "register it again" + request.or_waive("go on without it", "--ignore-cluster", name)
            flags = (Flag("--ignore-cluster", name),) if request.may_waive else ()
            builder.blockers.append(Blocker(f"{name}:", Reason.UNREACHABLE, message, remedy, flags=flags))
        elif view.contact is Contact.READY:
            message = f"{describe_cluster(name)} no longer serves {place.resource}, so those objects may still exist"
            remedy = "repair that API or, if it was removed on purpose, start a new run"
            builder.blockers.append(Blocker(f"{name}:", Reason.UNLISTABLE, message, remedy))


def _holds_unread(builder: PlanBuilder, view: ClusterView) -> bool:
    """Whether an unreachable cluster holds the run: it is a blocker, or was last seen with a dependent."""
    if view.name == HUB or view.contact is Contact.READY:
        return False
    needs = (edge for step in builder.removing.values() for edge in builder.edges.of(step.record).dependents)
    blocks = any(blocker.ref == f"{view.name}:" for blocker in builder.blockers)
    return blocks or any(edge.source.cluster == view.name for edge in needs)


def _is_in_sight(graph: Graph, view: ClusterView, resource: str) -> bool:
    if view.contact is not Contact.READY:
        return False
    if type := view.catalog.by_resource.get(resource):
        return view.can_see(type.key, "")
    return not resource or _is_uninstalled(graph, view, resource)


def _is_uninstalled(graph: Graph, view: ClusterView, resource: str) -> bool:
    """Whether the cluster shows that no CRD or APIService defines a type any more."""
    if not all(kind in view.catalog.types and view.can_see(kind, "") for kind in (CRD, API_SERVICE)):
        return False
    group = resource.partition(".")[2]
    crds, services = (
        [each.name for each in graph.tagged(of_type(view.name, kind)) if each.name.partition(".")[2] == group]
        for kind in (CRD, API_SERVICE)
    )
    # The API server keeps an APIService of its own for each group that has a CRD.
    return resource not in crds if crds else not services
