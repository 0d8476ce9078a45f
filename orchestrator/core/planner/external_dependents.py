"""Decides how objects outside the scope affect a plan: they block it, delay it, or get a note."""

from orchestrator.core.graph.finalizer_needs import finalizer_needs, finalizer_reads_config
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, Link, Relation, Strength, in_namespace
from orchestrator.core.model.plan import Blocker, Flag, Step
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.request import Dependents
from orchestrator.core.planner.builder import PlanBuilder

_MAY_NEED = Link(Relation.NEEDS, "", "its operator may need this to clear a finalizer", strength=Strength.USES)


class ExternalDependents:
    """Collects the edges from outside the scope. Each is reported under its top controller, so Pods appear once."""

    def __init__(self, builder: PlanBuilder) -> None:
        self._builder = builder
        self._blocking: dict[Id, list[Edge]] = {}
        self._noted: dict[Id, list[Edge]] = {}
        self._managing: dict[Id, list[Edge]] = {}
        self._operated: dict[tuple[str, str], list[Record]] = {}

    def holds(self, edge: Edge) -> bool:
        """Records an outside dependent's need for the report, and returns whether its target must wait."""
        strength = edge.link.strength
        # A deferred DELETE waits for whatever the guard denied it for.
        guarded = bool(self._builder.request.replay) and finalizer_needs(edge)
        if strength in (Strength.HINT, Strength.ORDER) and not guarded:
            return False
        holds = (guarded or strength >= Strength.VITAL) and not self._builder.scope.waived(edge.source)
        (self._blocking if holds else self._noted).setdefault(self._speaker(edge.source).id, []).append(edge)
        return holds

    def unstated_needs(self, record: Record) -> list[Edge]:
        """For a deferred DELETE of credentials, returns an edge from each object that the guard holds them for."""
        builder = self._builder
        if not (builder.request.replay and Trait.CREDENTIALS in record.traits):
            return []
        place = (record.cluster, record.namespace)
        if place not in self._operated:
            beside = builder.graph.tagged(in_namespace(*place))
            found = [r for r in beside if finalizer_reads_config(r) and r.id not in builder.steps]
            self._operated[place] = found
            for outsider in found:
                builder.edges.of(outsider)  # so that a change to it outdates the plan
        return [Edge(outsider, record, _MAY_NEED) for outsider in self._operated[place]]

    def would_put_back(self, edge: Edge, step: Step) -> None:
        """Handles an outside object that would re-create the step's object, with a pause, a note or a blocker."""
        manager, scope = edge.source, self._builder.scope
        goes_with_host = not step.removes and edge.target.cluster in scope.hosts
        if manager.terminating or goes_with_host or self._builder.request.replay:
            return
        if manager.cluster in scope.ending and manager.pause:
            step.pre_deletes += (Change(manager, manager.pause),)
        elif scope.waived(manager):
            self._builder.note(
                f"{manager.ref} is ignored, as asked, and may put back what is deleted", "ignored manager"
            )
        else:
            self._managing.setdefault(manager.id, []).append(edge)

    def report(self) -> None:
        """Adds a blocker or a note for each outside object that needs, or would re-create, something in the scope."""
        builder, request = self._builder, self._builder.request
        for id, edges in self._blocking.items():
            outsider = builder.graph.records[id]
            message = f"{outsider.ref} is not being deleted and needs {_targets(edges)}"
            view = builder.graph.clusters.get(outsider.cluster)
            if view and view.contact is not Contact.READY:
                message += f", as far as is known: cluster {outsider.cluster} cannot be read"
            if request.dependents is Dependents.WAIT:
                builder.note(f"{message}: waiting for it to go", "awaited dependent")
                continue
            remedy, flags = self._way_past(outsider)
            builder.contested.update(edge.target.id for edge in edges)
            # The order already makes the targets wait for it.
            builder.blockers.append(Blocker(outsider.ref, Reason.DEPENDENT, message, remedy, frozenset(), flags))
        for id, edges in self._noted.items():
            outsider = builder.graph.records[id]
            standing = "is ignored, as asked," if builder.scope.waived(outsider) else "is not being deleted"
            builder.note(f"{outsider.ref} {standing} and will lose {_targets(edges)}", topic=standing)
        for id, edges in self._managing.items():
            manager = builder.graph.records[id]
            message = f"{manager.ref} would put back {_targets(edges)}"
            remedy = edges[0].link.remedy or "make it a target too"
            remedy += request.or_waive("waive it", "--ignore-dependent", manager.ref)
            holds = frozenset(edge.target.id for edge in edges)
            builder.blockers.append(Blocker(manager.ref, Reason.PUT_BACK, message, remedy, holds))

    def _way_past(self, outsider: Record) -> tuple[str, tuple[Flag, ...]]:
        """Returns the remedy for an outside dependent, and the flag that clears it."""
        request = self._builder.request
        or_waive = request.or_waive("waive it", "--ignore-dependent", outsider.ref)
        left = (each.release for each in request.stored_releases if not request.with_releases)
        if release := next((each for each in left if each and each.mark in outsider.tags and not each.managed), None):
            uninstall = f"uninstall its {release.title} too with {request.option('--with-releases')}"
            return f"{uninstall}{or_waive}", (Flag("--with-releases"),)
        if request.dependents is not Dependents.DELETE:
            return f"delete it too with {request.option('--with-dependents')}{or_waive}", (Flag("--with-dependents"),)
        # With dependents included, one stays outside only if its need is an unconfirmed claim.
        return f"make it a target too{or_waive}", (Flag("--ignore-dependent", outsider.ref),) if or_waive else ()

    def _speaker(self, outsider: Record) -> Record:
        chain = [c for c in self._builder.edges.controllers(outsider) if c.id not in self._builder.steps]
        return chain[-1] if chain else outsider


def _targets(edges: list[Edge]) -> str:
    """Names the first edge's target and counts the others, for a message."""
    first = edges[0]
    others = len({edge.target.id for edge in edges}) - 1
    return f"{first.target.ref} ({first.link.reason})" + (f" and {others} more" if others else "")
