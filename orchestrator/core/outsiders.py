"""The say that objects outside the scope have in a plan."""

from orchestrator.core.draft import Draft
from orchestrator.core.links import Id, Link, Relation, Strength, in_namespace
from orchestrator.core.plan import Blocker, Change, Step
from orchestrator.core.reasons import Reason
from orchestrator.core.records import Edge, Record, Trait
from orchestrator.core.request import Dependents

_MAY_NEED = Link(Relation.NEEDS, "", "its operator may need this to clear a finalizer", strength=Strength.USES)


class Outsiders:
    """Collects outsiders' edges, and reports each outsider once: a Deployment speaks for its Pods."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._blocking: dict[Id, list[Edge]] = {}
        self._noted: dict[Id, list[Edge]] = {}
        self._managing: dict[Id, list[Edge]] = {}
        self._operated: dict[tuple[str, str], list[Record]] = {}

    def holds(self, edge: Edge) -> bool:
        """Whether an outsider's need makes its target wait."""
        strength = edge.link.strength
        guarded = self._is_guarded(edge)
        if strength in (Strength.HINT, Strength.ORDER) and not guarded:
            return False
        holds = (guarded or strength >= Strength.VITAL) and not self._draft.scope.waived(edge.source)
        (self._blocking if holds else self._noted).setdefault(self._speaker(edge.source).id, []).append(edge)
        return holds

    def unstated_needs(self, record: Record) -> list[Edge]:
        """In a replay: the operated objects beside some credentials, which the guard holds those credentials for."""
        draft = self._draft
        if not (draft.request.replay and Trait.CREDENTIALS in record.traits):
            return []
        place = (record.cluster, record.namespace)
        if place not in self._operated:
            beside = draft.graph.tagged(in_namespace(*place))
            found = [r for r in beside if may_read_credentials(r) and r.id not in draft.steps]
            self._operated[place] = found
            draft.wary.add(place)
            for outsider in found:
                draft.survey.of(outsider)  # so that a change to it outdates the plan
        return [Edge(outsider, record, _MAY_NEED) for outsider in self._operated[place]]

    def would_put_back(self, edge: Edge, step: Step) -> None:
        manager, scope = edge.source, self._draft.scope
        hosted_rest = not step.removes and edge.target.cluster in scope.hosts
        if manager.terminating or hosted_rest or self._draft.request.replay:
            return
        if manager.cluster in scope.hosts and manager.pause:
            step.chores += (Change(manager, manager.pause),)
        elif scope.waived(manager):
            self._draft.note(f"{manager.ref} is waived, and may put back what is deleted")
        else:
            self._managing.setdefault(manager.id, []).append(edge)

    def report(self) -> None:
        draft, request = self._draft, self._draft.request
        for id, edges in self._blocking.items():
            outsider = draft.graph.records[id]
            message = f"{outsider.ref} is outside the scope and needs {_targets(edges)}"
            if request.dependents is Dependents.WAIT:
                draft.note(f"{message}: waiting for it to go")
                continue
            include, waive = request.option("--with-dependents"), request.option("--ignore-dependent", outsider.ref)
            remedy = f"delete it too with {include}, or waive it with {waive}"
            draft.contested.update(edge.target.id for edge in edges)
            # The order already makes the targets wait for it.
            draft.blockers.append(Blocker(outsider.ref, Reason.DEPENDENT, message, remedy, frozenset()))
        for id, edges in self._noted.items():
            outsider = draft.graph.records[id]
            standing = "is waived" if draft.scope.waived(outsider) else "is outside the scope"
            draft.note(f"{outsider.ref} {standing} and will lose {_targets(edges)}")
        for id, edges in self._managing.items():
            manager = draft.graph.records[id]
            message = f"{manager.ref} would put back {_targets(edges)}"
            waive = f"waive it with {request.option('--ignore-dependent', manager.ref)}"
            remedy = f"{edges[0].link.remedy or 'make it a target too'}, or {waive}"
            holds = frozenset(edge.target.id for edge in edges)
            draft.blockers.append(Blocker(manager.ref, Reason.PUT_BACK, message, remedy, holds))

    def _is_guarded(self, edge: Edge) -> bool:
        """A deferred DELETE waits for whatever the guard held it for: all that a finalizer beside it may need."""
        return (
            bool(self._draft.request.replay)
            and Trait.OPERATED in edge.source.traits
            and (edge.link.deep or (edge.link.strength is Strength.USES and Trait.NATIVE not in edge.source.traits))
            and edge.target.namespace in ("", edge.source.namespace)
        )

    def _speaker(self, outsider: Record) -> Record:
        chain = [c for c in self._draft.survey.controllers(outsider) if c.id not in self._draft.steps]
        return chain[-1] if chain else outsider


def may_read_credentials(record: Record) -> bool:
    """Whether its operator may look a Secret up by name to clear its finalizer."""
    return Trait.OPERATED in record.traits and Trait.NATIVE not in record.traits


def _targets(edges: list[Edge]) -> str:
    first = edges[0]
    others = len({edge.target.id for edge in edges}) - 1
    return f"{first.target.ref} ({first.link.reason})" + (f" and {others} more" if others else "")
