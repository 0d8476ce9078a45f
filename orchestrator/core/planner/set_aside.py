"""Chooses the targets that `--keep-going` leaves out, so that the rest can go.

A refused target is left whole: nothing in its scope is touched, nor anything that its scope needs. So one refusal can
spread to other targets. That is followed through the graph here, in one pass, and not by planning again for each.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.edge_cache import REAL_NEEDS, EdgeCache
from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.request import Request, Target


class LeftOut(Struct, frozen=True):
    record: Record
    blocker: Blocker


class SetAside:
    """Call `reduce` with each plan, until it has nothing more to leave out."""

    def __init__(self, graph: Graph) -> None:
        self.targets: dict[Id, LeftOut] = {}
        self._graph = graph
        self._held: dict[Id, Blocker] = {}  # what must not be touched, and the blocker that is the cause

    def reduce(self, request: Request, plan: Plan) -> Request | None:
        """Return the request without the refused targets, or None if no blocker is the fault of a target."""
        edges = EdgeCache(self._graph, request)
        # If a held part has several owners, only a plan without the refused ones shows whether it would still go.
        touched = [
            (s, self._held[id]) for id, s in plan.steps.items() if id in self._held and s.action is not Action.KEEP
        ]
        for step, blocker in (*_subjects(edges, plan), *touched):
            self._hold(edges, plan, [step.record, *self._origin(step)], blocker)
        refused = {record.id: record for record in plan.targets if record.id in self._held}
        self.targets |= {id: LeftOut(record, self._held[id]) for id, record in refused.items()}
        targets = (kept for target in request.targets for kept in self._without_refused(target))
        return replace(request, targets=tuple(targets)) if refused else None

    def _hold(self, edges: EdgeCache, plan: Plan, pending: list[Record], blocker: Blocker) -> None:
        """Marks the pending objects, and all that must stay with them, as held by the blocker."""
        while pending:
            record = pending.pop()
            if record.id not in self._held:
                self._held[record.id] = blocker
                pending += self._spared_with(edges, plan, record)

    def _spared_with(self, edges: EdgeCache, plan: Plan, record: Record) -> Iterator[Record]:
        """Yields the objects that must stay if this one is left out of the run."""
        graph = self._graph
        neighbours = edges.of(record)
        yield from (edge.target for edge in neighbours.dependencies if edge.link.strength in REAL_NEEDS)
        yield from graph.containers(record)
        if (step := plan.steps.get(record.id)) is None:
            return
        if step.action is not Action.KEEP and len(neighbours.owners) < 2:
            yield from self._origin(step)
        brought = (graph.records[id] for id in step.brings or () if id in graph.records)
        scope = (*edges.contents(record), *brought, *(edge.source for edge in neighbours.parts))
        yield from (member for member in scope if member.id in plan.steps)

    def _origin(self, step: Step) -> Iterable[Record]:
        """Return the target through which a step came into the scope, if that is still there."""
        record = self._graph.records.get(identify(step.origin.target.cluster, step.origin.uid)) if step.origin else None
        return filter(None, (record, step.container))

    def _without_refused(self, target: Target) -> Iterator[Target]:
        found = {record.id for record in matches(self._graph, target)}
        rest = frozenset(id for id in found if id not in self.targets)
        if rest == found:
            yield target
        elif target.selector is not None:
            yield replace(target, among=rest)


def _subjects(edges: EdgeCache, plan: Plan) -> Iterator[tuple[Step, Blocker]]:
    """Pair each blocker with the steps that it refuses. One about a whole cluster has none."""
    by_ref = {step.record.ref: step for step in plan.steps.values()}
    for blocker in plan.blockers:
        if blocker.ref in by_ref:
            yield by_ref[blocker.ref], blocker
        elif blocker.reason is Reason.PUT_BACK:
            yield from ((plan.steps[id], blocker) for id in sorted(blocker.holds or ()) if id in plan.steps)
    # An outside dependent's blocker lists no steps, so find the steps that wait for it or for its Pods.
    outsiders = {blocker.ref: blocker for blocker in plan.blockers if blocker.reason is Reason.DEPENDENT}
    for step in plan.steps.values() if outsiders else ():
        for outsider in (wait.record for wait in step.after if wait.record.id not in plan.steps):
            refs = (each.ref for each in (outsider, *edges.controllers(outsider)))
            yield from ((step, outsiders[ref]) for ref in refs if ref in outsiders)
