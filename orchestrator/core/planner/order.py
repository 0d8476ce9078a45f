"""What each step waits for: its dependents, its parts, its contents, or its controlling owner."""

from itertools import product

from orchestrator.core.graph.cross_namespace import is_beside
from orchestrator.core.graph.finalizer_needs import finalizer_reads_config
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import Id, Strength
from orchestrator.core.model.plan import Action, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import API_SERVICE, CRD, NAMESPACE
from orchestrator.core.model.stamps import CopyStamp
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cascade import Cascade
from orchestrator.core.planner.checks.comebacks import check_returned
from orchestrator.core.planner.cycles import GUESSED, Arc, Order, add_arc, break_cycles
from orchestrator.core.planner.external_dependents import ExternalDependents
from orchestrator.core.planner.stages import StageEnds

_INHERITED = Arc(Strength.VITAL, "its owner declared the need", inherited=True)


def build_order(builder: PlanBuilder, cascade: Cascade) -> Order:
    """Returns an acyclic graph of the steps that remove an object, and of the outside objects that they wait for."""
    order: Order = {id: {} for id in builder.removing}
    outsiders = ExternalDependents(builder)
    for step in builder.steps.values():
        if step.action is not Action.KEEP:
            _after_dependents(builder, order, outsiders, step)
    outsiders.report()
    check_returned(builder)
    for step in builder.removing.values():
        _after_parts(builder, cascade, order, step.record)
        if builder.edges.is_container(step.record):
            _after_contents(builder, order, step.record)
        _hand_down_needs(builder, cascade, order, step)
    _credentials_last(builder, order)
    _after_makers(builder, order)
    ends = StageEnds(builder, order)

    dropped, cycles = break_cycles(order)
    records = builder.graph.records
    for first, then, arc in dropped:
        if arc.inherited:
            for id in (first, *cascade.ancestors(first)):
                step = builder.steps[id]
                step.child_needs = tuple(need for need in step.child_needs if need.id != then)
        if not arc.quiet:
            first_ref = records[first].ref
            then_ref = "what follows it" if then in ends else records[then].ref
            builder.note(f"to break a cycle, {then_ref} does not wait for {first_ref} ({arc.reason})", "cycle")
    for cycle in cycles:
        members = sorted((records[id] for id in cycle), key=lambda record: record.ref)
        message = f"these wait for each other in a cycle: {', '.join(member.ref for member in members)}"
        remedy = f"remove one of the annotations or rules that order them, as with {kubectl('edit', members[0])}"
        builder.block(members[0], Reason.CYCLE, message, remedy, everything=True)

    cascade.lift_waits(order, ends)
    ends.replace_with_barriers()
    return order


def _after_dependents(builder: PlanBuilder, order: Order, outsiders: ExternalDependents, step: Step) -> None:
    """Makes the step wait for the objects that need its object, and for those that would re-create it."""
    record = step.record
    waiter = step.container or record
    neighbours = builder.edges.of(record)
    may_wait = neighbours.dependents or neighbours.managers or builder.request.replay
    if not may_wait or waiter.id not in builder.removing:
        return
    for edge in (*builder.edges.needers(record, builder.removing), *outsiders.unstated_needs(record)):
        dependent = edge.source
        link = edge.link
        if dependent.id in builder.removing:
            if step.removes or link.settle:
                add_arc(order, dependent.id, waiter.id, _arc_of(edge))
        elif dependent.id not in builder.steps and outsiders.holds(edge):
            add_arc(order, dependent.id, waiter.id, Arc(Strength.DECLARED, link.reason))
    for edge in neighbours.managers:
        if edge.source.id not in builder.removing:
            outsiders.would_put_back(edge, step)
        elif step.removes:
            add_arc(order, edge.source.id, record.id, Arc(Strength.VITAL, "it would put this back"))


def _arc_of(need: Edge) -> Arc:
    """Converts a dependency into the arc that makes its target wait for its source."""
    link = need.link
    if link.enforced:
        # No cycle may drop it, and no cascade can break it.
        return Arc(Strength.DECLARED, link.reason, urgent=False)
    strength = GUESSED if link.guessed else link.strength
    stated = link.strength in (Strength.ORDER, Strength.DECLARED)
    # A deep need is for what runs behind its target, unless that is a claim, which waits for its Pods by itself.
    strands = (link.deep and not need.target.stored_in) or need.source.is_data or finalizer_reads_config(need.source)
    return Arc(strength, link.reason, link.strength is Strength.HINT, link.settle, urgent=stated or strands)


def _after_parts(builder: PlanBuilder, cascade: Cascade, order: Order, record: Record) -> None:
    """Orders the object against each of its owners, and a safety copy after the resource that wrote its original."""
    going_first = {tie.target.id for tie in cascade.parents.get(record.id, ())}
    for edge in builder.edges.of(record).owners:
        owner = edge.target.id
        if owner in going_first:
            # A cascade keeps this order by itself.
            reason = f"its owner goes first: {edge.link.reason}"
            add_arc(order, owner, record.id, Arc(Strength.DECLARED, reason, urgent=False))
        elif owner in builder.removing:
            add_arc(order, record.id, owner, Arc(Strength.DECLARED, f"its part: {edge.link.reason}"))
    if isinstance(record.stamp, CopyStamp):
        # A resource that has begun to go takes its Secret along, even if the plan has since come to keep it.
        writer = builder.graph.records.get(record.stamp.owner_id(record.cluster))
        if writer and (writer.id in builder.removing or writer.terminating or writer.id in builder.history.in_flight):
            reason = "its controller could still release the Secret"
            add_arc(order, writer.id, record.id, Arc(Strength.DECLARED, reason))


def _after_contents(builder: PlanBuilder, order: Order, record: Record) -> None:
    """Makes a container wait for its contents, and a Namespace for any dead APIService that the run deletes."""
    graph = builder.graph
    contained = Arc(Strength.DECLARED, "it is contained in this")
    for content in builder.edges.contents(record):
        if content.id in builder.removing:
            add_arc(order, content.id, record.id, contained)
    if record.type.key == NAMESPACE:
        for gap in graph.clusters[record.cluster].gaps:
            service = graph.find(record.cluster, API_SERVICE, "", f"{gap.version}.{gap.group}")
            if service and service.id in builder.removing:
                add_arc(order, service.id, record.id, Arc(Strength.VITAL, "a dead API keeps a Namespace terminating"))


def _hand_down_needs(builder: PlanBuilder, cascade: Cascade, order: Order, step: Step) -> None:
    """Makes what an owner declared a need for wait for the owner's children too, since they outlast it."""
    record = step.record
    inherited = builder.scope.members[record.id].inherits
    for need in inherited:
        if need.id in builder.removing:
            add_arc(order, record.id, need.id, _INHERITED)
    needs = builder.edges.of(record).dependencies
    declared = [*inherited, *(edge.target for edge in needs if edge.link.strength is Strength.DECLARED)]
    if record.id not in cascade.children:
        step.child_needs += tuple(declared)
        return
    heirs = cascade.descendants(record.id)
    family: set[Id] = {record.id, *heirs}
    passed_on = tuple(need for need in declared if need.id not in family)
    for id in family:
        builder.steps[id].child_needs += passed_on
    for heir in heirs:
        for need in passed_on:
            if need.id in builder.removing:
                add_arc(order, heir, need.id, _INHERITED)
        # A second run finds the stamps through the target's type, so that type must outlast them.
        crd = builder.graph.find(record.cluster, CRD, "", record.type.resource)
        if crd and crd.id in builder.removing and crd.id not in family:
            add_arc(order, heir, crd.id, Arc(Strength.HINT, "its owner was of this type", quiet=True))


def _after_makers(builder: PlanBuilder, order: Order) -> None:
    """Makes a re-created object wait for the workload that made it and for its Pods, overriding inferred needs."""
    if not builder.scope.put_back:
        return
    arc = Arc(Strength.DECLARED, "it has put this back, and would again")
    workloads = [step.record for step in builder.removing.values() if Trait.WORKLOAD in step.record.traits]
    for id, makers in builder.scope.put_back.items():
        for maker, workload in product(makers, workloads) if id in builder.removing else ():
            # Once its ReplicaSet is gone, only its generateName ties a Pod to the workload.
            is_pod = is_beside(workload, maker) and workload.series.startswith(f"{maker.name}-")
            if workload.id == maker.id or is_pod:
                add_arc(order, workload.id, id, arc)


def _credentials_last(builder: PlanBuilder, order: Order) -> None:
    """Deletes the Secret through which Unwind reaches a dying cluster only after every step in that cluster."""
    for cluster, host in builder.scope.hosts.items():
        secret = builder.graph.credentials(cluster)
        if secret and secret.id in builder.removing and host.record.id in builder.removing:
            reason = f"Unwind reaches cluster {cluster} through this"
            add_arc(order, host.record.id, secret.id, Arc(Strength.HINT, reason, quiet=True))
            for id, step in builder.removing.items():
                if step.record.cluster == cluster:
                    add_arc(order, id, secret.id, Arc(Strength.VITAL, reason))
