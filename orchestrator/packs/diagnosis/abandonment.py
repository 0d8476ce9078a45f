"""Decides which finalizers `unwind abandon` removes, in what order, and what refuses that."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause, Why, ranked
from orchestrator.core.graph.cross_namespace import is_beside
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.links import Id, Relation, Strength, Tie
from orchestrator.core.model.plan import Action, Blocker, Plan, Step, Wait
from orchestrator.core.model.pre_deletes import Leave
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.model.request import Request, Target
from orchestrator.core.planner.cycles import Arc, Order, break_cycles, peel
from orchestrator.packs.diagnosis.doctor import for_all_finalizers, group_stuck, records_in
from orchestrator.packs.diagnosis.faults import dead_webhooks
from orchestrator.packs.diagnosis.holds import Diagnosis
from orchestrator.packs.kubernetes.finalizers import Duty, duties_of
from orchestrator.packs.metadata import operator_finalizers

# These blockers of a deletion also block an abandon.
_BINDING = (Reason.PROTECTED, Reason.INVALID_POLICY)


class Abandonment(Struct, frozen=True):
    plan: Plan  # an ORPHAN step for each object that loses finalizers, and a CONTAINED one for each that follows
    finalizers: dict[Id, tuple[str, ...]]  # those to remove
    restore: list[Cause]  # what would let the objects finish properly
    spared: list[Blocker]  # the finalizers that stay, since their controllers may still run


def stuck_alike(graph: Graph, records: list[Record], namespace: str) -> list[Record]:
    """Return the terminating objects that `doctor` puts under the same root cause as one of these."""
    ids, clusters = {record.id for record in records}, {record.cluster for record in records}
    stuck = [each for cluster in sorted(clusters) for each in records_in(graph, cluster, namespace) if each.terminating]
    groups = group_stuck(graph, Diagnosis(graph, running=False), stuck).values()
    shared = [group for group in groups if not ids.isdisjoint(group.direct)]
    # An object may also wait for a healthy controller, whose other objects are not stuck for the same reason.
    shared = [group for group in shared if group.cause.is_fault] or shared
    alike = {r.id: r for group in shared for r in group.direct.values() if r.terminating and operator_finalizers(r)}
    return [*records, *(record for id, record in alike.items() if id not in ids)]


def deletion_of(graph: Graph, targets: list[Record]) -> Request:
    """Return the request whose plan `plan_abandonment` takes: it shows what else goes, and what is protected."""
    diagnosis = Diagnosis(graph, running=False)
    records = {record.id: record for target in targets for record in (target, *_stuck_in(graph, diagnosis, target))}
    return Request(tuple(Target(r.cluster, r.type, r.namespace, r.name, uid=r.uid) for r in records.values()))


def plan_abandonment(
    graph: Graph, targets: list[Record], deletion: Plan, force: bool, delete_data: bool
) -> Abandonment:
    diagnosis = Diagnosis(graph, running=False, abandoning=True)
    blockers = []
    verdicts: dict[Id, dict[str, Blocker | None]] = {}  # each finalizer, and why it may not be removed
    for target in targets:
        stuck = _stuck_in(graph, diagnosis, target)
        verdicts |= {r.id: dict(_judge(graph, diagnosis, r, force)) for r in stuck if r.id not in verdicts}
        refusals = [refusal for record in stuck for refusal in verdicts[record.id].values()]
        if None not in refusals:
            blockers += list(filter(None, refusals)) or [_nothing_to_remove(target)]
    finalizers = {id: names for id, each in verdicts.items() if (names := tuple(n for n in each if not each[n]))}
    steps = {step.record.id: step for step in _steps(graph, diagnosis, finalizers)}
    for record, owner in _collected(graph, deletion, [step.record for step in steps.values()]):
        fate = deletion.steps[record.id]
        steps[record.id] = Step(
            record, Action.CONTAINED, f"part of {owner.ref}", container=owner, destroys=fate.destroys
        )
        blockers += _check_collected(fate, owner, delete_data)
    affected = {record.ref for record in (*targets, *(step.record for step in steps.values()))}
    others = {step.record.ref for step in deletion.steps.values()} - affected
    # A policy that cannot be read may say Protect. What cannot be listed in a container is simply not touched.
    containers = {record.ref for record in deletion.targets if record.type.key in (NAMESPACE, CRD)}
    for blocker in (each for each in deletion.blockers if each.ref not in others):
        if blocker.reason in _BINDING or (blocker.reason is Reason.UNLISTABLE and blocker.ref not in containers):
            blockers.append(blocker)

    restore = _faults(cause for id in verdicts for cause in diagnosis.diagnose(graph.records[id]))
    digest = hashlib.sha256(repr(sorted((id, finalizers.get(id)) for id in steps)).encode()).hexdigest()[:16]
    going = [graph.records[id] for id in finalizers]
    plan = replace(
        deletion, steps=steps, targets=going, blockers=list(dict.fromkeys(blockers)), notes=[], digest=digest
    )
    spared = [refusal for each in verdicts.values() for refusal in each.values() if refusal]
    return Abandonment(plan, finalizers, restore, spared)


def _faults(causes: Iterable[Cause]) -> list[Cause]:
    """Return one root cause for each fault behind these causes."""
    alike = defaultdict(list)
    for root in ranked(root for cause in causes for root in cause.roots if root.is_fault):
        alike[root.key].append(root)
    return [for_all_finalizers(roots[0], (root.finalizer for root in roots)) for roots in alike.values()]


def _stuck_in(graph: Graph, diagnosis: Diagnosis, target: Record) -> list[Record]:
    """Return the objects that a target stands for: itself, its contents, and the parts beside it that it waits for."""
    found = {target.id: target} if target.terminating else {}
    for record in (queue := list(found.values())):
        parts = (o.record for o in diagnosis.holds(record) if o.reason is Why.WAITS and is_beside(o.record, record))
        for other in (*graph.contents(record), *parts):
            if other.terminating and other.id not in found:
                queue.append(found.setdefault(other.id, other))
    return [record for record in found.values() if operator_finalizers(record)]


def _judge(graph: Graph, diagnosis: Diagnosis, record: Record, force: bool) -> Iterator[tuple[str, Blocker | None]]:
    """Yields each operator's finalizer on the object, with the blocker that refuses its removal, or None."""
    duties = {duty.name: duty for duty in duties_of(record)}
    driver = next((duty for duty in duties.values() if duty.driver), None)
    webhook = next(dead_webhooks(graph, record, "UPDATE"), None)
    for name in operator_finalizers(record):
        verdict = diagnosis.controllers.examine(record, duties.get(name) or Duty(name))
        if driver and not (verdict.workload or verdict.stopped):
            # A volume's finalizers belong to the sidecars of its driver.
            verdict = diagnosis.controllers.examine(record, driver)
        if force or (verdict.stopped and not webhook):
            yield name, None
        elif webhook:
            yield name, Blocker(record.ref, Reason.DENIED, webhook.message, webhook.remedy)
        else:
            who = (
                f"{verdict.who}, which has not been stopped"
                if verdict.workload
                else f"{verdict.who}, and may be running"
            )
            message = f"finalizer {name} of {record.ref} is cleared by {who}"
            overrule = unwind("abandon", record.ref, "--force")
            remedy = f"see what holds it up with {unwind('why', record.ref)}, or overrule it: {overrule}"
            yield name, Blocker(record.ref, Reason.CONTROLLER_RUNS, message, remedy)


def _nothing_to_remove(target: Record) -> Blocker:
    if not target.terminating:
        message = f"{target.ref} is not terminating"
        return Blocker(target.ref, Reason.NOT_TERMINATING, message, f"delete it first: {unwind('delete', target.ref)}")
    message = f"{target.ref} has only Kubernetes' own finalizers, which abandon never removes"
    return Blocker(
        target.ref, Reason.KUBERNETES_FINALIZER, message, f"see what it waits for: {unwind('why', target.ref)}"
    )


def _steps(graph: Graph, diagnosis: Diagnosis, finalizers: dict[Id, tuple[str, ...]]) -> Iterator[Step]:
    """Yield a step for each object, after those for its dependents, its parts and its contents."""
    order: Order = {id: {} for id in finalizers}
    for id, firsts in order.items():
        record = graph.records[id]
        edges = (e for e in graph.edges(record) if e.target.id == id and e.link.relation is not Relation.WRITES)
        below = [(edge.source.id, edge.link.strength) for edge in edges]
        for first, strength in (*below, *((content.id, Strength.VITAL) for content in graph.contents(record))):
            if first in order and first != id:
                # These are already terminating, so even a cycle of declared needs is broken and not refused.
                firsts[first] = Arc(min(strength, Strength.VITAL), "it is below this")
    break_cycles(order)
    for id in reversed(peel(order)):
        record = graph.records[id]
        why = f"abandoned without finalizer {', '.join(finalizers[id])}, which may leak {diagnosis.leaks(record)}"
        after = tuple(Wait(graph.records[first], arc.reason) for first, arc in order[id].items())
        yield Step(record, Action.ORPHAN, why, after=after, leaves=Leave(record, why, kept=False, abandoned=True))


def _collected(graph: Graph, deletion: Plan, going: Iterable[Record]) -> Iterator[tuple[Record, Record]]:
    """Yield what the garbage collector takes once these objects have gone, each with its owner."""
    owners = [record for record in going if "orphan" not in record.finalizers]
    seen = {record.id for record in owners}
    for owner in owners:
        for part in graph.wanting(owner.id):
            owned = any(link.to == owner.id and link.tie is Tie.COLLECTOR for link in part.links)
            if owned and part.id in deletion.steps and not part.terminating and part.id not in seen:
                seen.add(part.id)
                owners.append(part)
                yield part, owner


def _check_collected(step: Step, owner: Record, delete_data: bool) -> Iterator[Blocker]:
    record = step.record
    unlink = kubectl("patch", record, "--type=merge", "-p", '{"metadata":{"ownerReferences":null}}')
    message = f"the garbage collector would delete {record.ref} with {owner.ref}"
    if step.action is Action.KEEP or (step.leaves and step.ruling):
        why = step.leaves.why if step.leaves else step.reason
        yield Blocker(record.ref, Reason.CANNOT_DETACH, f"{message}, against its policy: {why}", f"unlink it: {unlink}")
    elif step.destroys and not delete_data:
        remedy = f"consent with --delete-data, or keep it: {unlink}"
        yield Blocker(record.ref, Reason.NO_CONSENT, f"{message}, and destroy its data ({step.destroys})", remedy)
