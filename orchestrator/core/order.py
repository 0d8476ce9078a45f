"""What each step waits for: its dependents, its parts, its contents, or its controlling owner."""

from orchestrator.core.cycles import Arc, Order, add_arc, break_cycles
from orchestrator.core.draft import Draft
from orchestrator.core.families import Families
from orchestrator.core.links import Id, Strength, in_cluster
from orchestrator.core.outsiders import Outsiders
from orchestrator.core.plan import Action, Step
from orchestrator.core.reasons import Reason
from orchestrator.core.records import Record
from orchestrator.core.references import API_SERVICE, CRD, NAMESPACE

_INHERITED = "its owner declared the need"


def build_order(draft: Draft, families: Families) -> Order:
    """An acyclic graph of the steps that remove an object, and of the outsiders that they wait for."""
    order: Order = {id: {} for id in draft.removing}
    outsiders = Outsiders(draft)
    for step in draft.steps.values():
        if step.action is not Action.KEEP:
            _after_dependents(draft, order, outsiders, step)
    outsiders.report()
    for step in draft.removing.values():
        _after_parts(draft, families, order, step.record)
        _after_contents(draft, order, step.record)
        _bequeath(draft, families, order, step)
    _credentials_last(draft, order)

    dropped, cycles = break_cycles(order)
    records = draft.graph.records
    for first, then, arc in dropped:
        if arc.reason == _INHERITED:
            for id in (first, *families.ancestors(first)):
                draft.steps[id].bequeaths = tuple(need for need in draft.steps[id].bequeaths if need.id != then)
        if not arc.quiet:
            first_ref, then_ref = records[first].ref, records[then].ref
            draft.note(f"to break a cycle, {then_ref} does not wait for {first_ref} ({arc.reason})")
    for cycle in cycles:
        members = sorted((records[id] for id in cycle), key=lambda record: record.ref)
        message = f"these wait for each other in a cycle: {', '.join(member.ref for member in members)}"
        draft.block(members[0], Reason.CYCLE, message, "remove one of the declarations", everything=True)

    families.lift_waits(order)
    return order


def _after_dependents(draft: Draft, order: Order, outsiders: Outsiders, step: Step) -> None:
    record = step.record
    waiter = step.container or record
    if waiter.id not in draft.removing:
        return
    for edge in (*draft.survey.needers(record, draft.removing), *outsiders.unstated_needs(record)):
        dependent, link = edge.source, edge.link
        if dependent.id in draft.removing:
            if step.removes:
                quiet = link.strength is Strength.HINT
                add_arc(order, dependent.id, record.id, Arc(link.strength, link.reason, quiet))
        elif dependent.id not in draft.steps and outsiders.holds(edge):
            add_arc(order, dependent.id, waiter.id, Arc(Strength.DECLARED, link.reason))
    for edge in draft.survey.of(record).managers:
        if edge.source.id not in draft.removing:
            outsiders.would_put_back(edge, step)
        elif step.removes:
            add_arc(order, edge.source.id, record.id, Arc(Strength.VITAL, "it would put this back"))


def _after_parts(draft: Draft, families: Families, order: Order, record: Record) -> None:
    leading = {edge.target.id for edge in families.parents.get(record.id, ())}
    for edge in draft.survey.of(record).owners:
        owner = edge.target.id
        if owner in leading:
            add_arc(order, owner, record.id, Arc(Strength.DECLARED, f"its owner goes first: {edge.link.reason}"))
        elif owner in draft.removing:
            add_arc(order, record.id, owner, Arc(Strength.DECLARED, f"its part: {edge.link.reason}"))
    if record.stamp and record.stamp.copy_of:
        # A resource that has begun to go takes its Secret along, even if the plan has since come to keep it.
        writer = draft.graph.records.get(record.stamp.owner_id(record.cluster))
        if writer and (writer.id in draft.removing or writer.terminating or writer.id in draft.history.in_flight):
            reason = "its controller could still release the Secret"
            add_arc(order, writer.id, record.id, Arc(Strength.DECLARED, reason))


def _after_contents(draft: Draft, order: Order, record: Record) -> None:
    graph = draft.graph
    contents = list(graph.contents(record))
    for cluster in draft.survey.hosted.get(record.id, ()):
        contents.extend(graph.tagged(in_cluster(cluster)))
    contained = Arc(Strength.DECLARED, "it is contained in this")
    for content in contents:
        if content.id in draft.removing:
            add_arc(order, content.id, record.id, contained)
    if record.type.key == NAMESPACE:
        for gap in graph.clusters[record.cluster].gaps:
            service = graph.find(record.cluster, API_SERVICE, "", f"{gap.version}.{gap.group}")
            if service and service.id in draft.removing:
                add_arc(order, service.id, record.id, Arc(Strength.VITAL, "a dead API keeps a Namespace terminating"))


def _bequeath(draft: Draft, families: Families, order: Order, step: Step) -> None:
    """What an owner declares a need for also waits for the children that outlast it."""
    record = step.record
    inherited = draft.scope.members[record.id].inherits
    for need in inherited:
        if need.id in draft.removing:
            add_arc(order, record.id, need.id, Arc(Strength.VITAL, _INHERITED))
    needs = draft.survey.of(record).dependencies
    declared = [*inherited, *(edge.target for edge in needs if edge.link.strength is Strength.DECLARED)]
    if record.id not in families.children:
        step.bequeaths += tuple(declared)
        return
    heirs = families.descendants(record.id)
    family: set[Id] = {record.id, *heirs}
    passed_on = tuple(need for need in declared if need.id not in family)
    for id in family:
        draft.steps[id].bequeaths += passed_on
    for heir in heirs:
        for need in passed_on:
            if need.id in draft.removing:
                add_arc(order, heir, need.id, Arc(Strength.VITAL, _INHERITED))
        # A second run finds the stamps through the target's type, so that type must outlast them.
        crd = draft.graph.find(record.cluster, CRD, "", record.type.resource)
        if crd and crd.id in draft.removing and crd.id not in family:
            add_arc(order, heir, crd.id, Arc(Strength.HINT, "its owner was of this type", quiet=True))


def _credentials_last(draft: Draft, order: Order) -> None:
    """The Secret through which Unwind reaches a dying cluster outlasts the work to be done there."""
    for cluster, host in draft.scope.hosts.items():
        ref = draft.graph.clusters[cluster].credentials
        secret = draft.graph.look_up(ref) if ref else None
        if secret and secret.id in draft.removing and host.record.id in draft.removing:
            reason = f"Unwind reaches cluster {cluster} through this"
            add_arc(order, host.record.id, secret.id, Arc(Strength.HINT, reason, quiet=True))
            for id, step in draft.removing.items():
                if step.record.cluster == cluster:
                    add_arc(order, id, secret.id, Arc(Strength.VITAL, reason))
