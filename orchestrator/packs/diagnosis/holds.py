"""How Kubernetes holds an object: its own finalizers, a Namespace's or a CRD's contents, admission, the guard."""

from collections.abc import Iterator

from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause, Why, ranked
from orchestrator.core.explain.explainer import Obstacle
from orchestrator.core.graph.finalizer_needs import finalizer_reads_config
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.links import Relation, Strength, Tie
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.scheduler.run_state import is_paused
from orchestrator.packs.diagnosis.controllers import Controllers
from orchestrator.packs.diagnosis.faults import dead_apis, dead_webhooks, missing_needs
from orchestrator.packs.kubernetes.finalizers import duties_of
from orchestrator.packs.kubernetes.kinds import CLAIM, POD, VOLUME

_PARTS_NAMED = 3


class Diagnosis:
    """Valid until the graph next changes. In a `running` plan, only what holds a step now counts, not what will."""

    def __init__(self, graph: Graph, running: bool, abandoning: bool = False) -> None:
        self._graph = graph
        self._running = running
        self.controllers = Controllers(graph, abandoning)

    def holds(self, record: Record) -> Iterator[Obstacle]:
        frozen = bool(self._freezing(record))
        for content in self._graph.contents(record):
            # The Pods get their own cause, and contents that are not yet terminating only wait for them.
            if not frozen or (content.terminating and content.type.key != POD):
                yield Obstacle(content, Why.CONTENTS, "part of its contents")
        for edge in self._graph.edges(record) if record.finalizers else ():
            if edge.target.id == record.id and (obstacle := _hold(edge)):
                yield obstacle

    def diagnose(self, record: Record) -> Iterator[Cause]:
        if record.type.key in (NAMESPACE, CRD):
            yield from dead_apis(self._graph, record)
        if record.terminating:
            yield from self._frozen(record)
            yield from self._finalizers(record)
            if "orphan" in record.finalizers:
                yield _orphaning(record)
            if record.type.key == POD and not record.finalizers:
                message = f"{record.ref} is stopping, and its node has not yet reported that its containers have ended"
                remedy = f"if this outlasts its grace period, find its node: {kubectl('get', record, '-owide')}"
                yield Cause(record.ref, Why.IN_PROGRESS, message, remedy, culprit="nodes")
            return
        yield from dead_webhooks(self._graph, record, "DELETE")
        # A run lifts the hold on each object when its turn comes.
        if record.held and not self._running:
            message = f"Unwind's guard holds {record.ref}, so Kubernetes and kubectl may not delete it"
            yield Cause(record.ref, Why.HELD, message, f"delete it in order: {unwind('delete', record.ref)}")
        if not self._running:
            yield from self._finalizers(record)

    def _freezing(self, record: Record) -> list[Record]:
        contents = self._graph.contents(record) if record.type.key == NAMESPACE else ()
        return [each for each in contents if each.type.key == POD and each.terminating]

    def _frozen(self, namespace: Record) -> Iterator[Cause]:
        if not (pods := self._freezing(namespace)):
            return
        pod = max(pods, key=lambda pod: bool(pod.finalizers))
        more = f" and {len(pods) - 1} more Pods" if len(pods) > 1 else ""
        message = f"{namespace.ref} waits for {pod.ref}{more}"
        # Only since 1.33 do the other contents wait for the Pods, so this is said only where it shows.
        if not all(content.terminating for content in self._graph.contents(namespace)):
            message = f"Kubernetes deletes nothing else in {namespace.ref} while it waits for {pod.ref}{more}"
        own = ranked(self.diagnose(pod)) or (Cause(pod.ref, Why.IN_PROGRESS, f"it has {', '.join(pod.finalizers)}"),)
        root = own[0].roots[0]
        message = f"{message}: {root.message}"
        yield replace(root, ref=pod.ref, reason=Why.FROZEN, message=message, leaks=own[0].leaks, culprit=root.key)

    def _finalizers(self, record: Record) -> Iterator[Cause]:
        """Yields a cause for each finalizer that an operator or driver must clear, with whatever stands in its way."""
        if not (duties := duties_of(record)):
            return
        faults = [*dead_webhooks(self._graph, record, "UPDATE"), *missing_needs(self._graph, record)]
        if record.terminating:
            faults += _settings(record)
        for duty in duties:
            verdict = self.controllers.examine(record, duty)
            task = f"its driver {duty.name} to erase it" if duty.driver else f"its finalizer {duty.name} to be cleared"
            message = f"{record.ref} {'waits' if record.terminating else 'will wait'} for {task}"
            message += f" by {verdict.who}"
            message += f"; it reports: {record.health}" if record.health and Trait.WORKLOAD not in record.traits else ""
            causes = ranked((*faults, *verdict.trouble))
            remedy = _where_to_look(record, verdict.workload) if record.terminating and not causes else ""
            leaks = self.leaks(record) if record.terminating or causes else ""
            cause = Cause(record.ref, Why.FINALIZER, message, remedy, leaks, causes, f"slow {verdict.who} {duty.name}")
            yield self._note_lost_secrets(record, cause) if remedy and verdict.workload else cause
            faults = []

    def _note_lost_secrets(self, record: Record, cause: Cause) -> Cause:
        """An operator may read credentials that no field names, and a terminating Namespace cannot get them back."""
        home = self._graph.find(record.cluster, NAMESPACE, "", record.namespace)
        if not (home and home.terminating and finalizer_reads_config(record)):
            return cause
        message = f"{cause.message}; {home.ref} is terminating, so any Secret that its controller reads there is gone"
        remedy = f"{cause.remedy}; if it can never finish: {unwind('abandon', '--force', record.ref)}"
        return replace(cause, message=message, remedy=remedy, culprit=f"{cause.culprit} {home.ref}", abandons=True)

    def leaks(self, record: Record) -> str:
        """Say what stays behind if the object goes without its finalizers having run."""
        leaks = []
        if (external := record.external) and not external.survives:
            leaks.append(f"the {external.what} {external.name or 'behind it'}")
        edges = (edge for edge in self._graph.edges(record) if edge.target.id == record.id)
        if parts := sorted({edge.source.ref for edge in edges if edge.link.tie is Tie.FINALIZER}):
            leaks += parts[:_PARTS_NAMED]
            leaks += [f"{len(parts) - _PARTS_NAMED} more parts"] if len(parts) > _PARTS_NAMED else []
        return ", ".join(leaks) or "whatever its controller made for it, inside or outside the cluster"


def _where_to_look(record: Record, controller: Record | None) -> str:
    events = f"if this lasts, read its events: {kubectl('describe', record)}"
    return f"{events}; and its controller's log: {kubectl('logs', controller)}" if controller else events


def _hold(edge: Edge) -> Obstacle | None:
    """Returns the other end of an edge as an obstacle, if a terminating object's finalizers wait for it."""
    other = edge.source
    record = edge.target
    link = edge.link
    operated = Trait.OPERATED in record.traits
    if link.relation is Relation.PART_OF:
        if link.tie is Tie.COLLECTOR and "foregroundDeletion" in record.finalizers:
            return Obstacle(other, Why.WAITS, "Foreground deletion takes its parts first")
        waited = operated and (link.tie is Tie.FINALIZER or other.terminating)
        return Obstacle(other, Why.WAITS, f"its part: {link.reason}") if waited else None
    if link.relation is not Relation.NEEDS or link.strength < Strength.VITAL:
        return None
    in_use = (record.type.key, other.type.key) in ((CLAIM, POD), (VOLUME, CLAIM))
    return Obstacle(other, Reason.DEPENDENT, link.reason) if operated or in_use else None


def _orphaning(record: Record) -> Cause:
    message = (
        f"{record.ref} was deleted with Orphan propagation: the garbage collector clears its finalizer orphan once it"
        " has removed the ownerReference from each of its parts"
    )
    remedy = "if this lasts, look in kube-controller-manager's log for a dead APIService, or a webhook that denies that"
    return Cause(record.ref, Why.FINALIZER, message, remedy, "nothing, but the collector would then delete its parts")


def _settings(record: Record) -> Iterator[Cause]:
    """The object's own settings that keep its controller from finishing."""
    ref = record.ref
    for problem in record.problems:
        if problem.reason is Reason.PAUSED:
            yield Cause(ref, Reason.PAUSED, f"{ref}: {problem.message}", problem.remedy)
    if is_paused(record):
        yield Cause(ref, Reason.PAUSED, f"{ref} was paused by a run that was cut short", unwind("delete", ref))
    orphaned = record.external and record.external.survives
    if not orphaned and any(switch.purpose is Purpose.LIFT for switch in record.prepare):
        message = f"{ref} is terminating with deletion protection on, and its controller no longer applies changes"
        yield Cause(ref, Reason.DELETION_PROTECTION, message, "switch the protection off at the provider itself")
