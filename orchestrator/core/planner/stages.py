"""Adds a sequence's stages to a plan's order, at a cost that is linear in the objects.

While the order is worked out, a node stands for the end of each stage. Only the arcs from a stage's own objects into
that node are weak. So a cycle drops just the object that cannot be gone in time, and the rest keep their order.
"""

from orchestrator.core.model.links import Id, Strength
from orchestrator.core.model.plan import Barrier, Wait
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cycles import Arc, Order


class StageEnds:
    def __init__(self, builder: PlanBuilder, order: Order) -> None:
        self._builder = builder
        self._order = order
        self._previous: dict[Id, Id | None] = {}
        self._followers: dict[Id, list[Id]] = {}
        firm = Arc(Strength.DECLARED, "")
        for sequence, stages in builder.sequences.items():
            previous = None
            for index, stage in enumerate(stages):
                ids = [record.id for record in stage.records if record.id in builder.removing]
                end = f"end of stage {index} of {sequence!r}"
                order[end] = dict.fromkeys(ids, Arc(Strength.ORDER, stage.reason))
                if previous:
                    self._followers[previous] = ids
                    for id in (*ids, end):
                        order[id][previous] = firm
                self._previous[end] = previous
                previous = end

    def __contains__(self, id: Id) -> bool:
        return id in self._previous

    def awaited(self, end: Id) -> dict[Id, Arc]:
        """The objects of the nearest stage that still has any. They wait for the earlier stages themselves."""
        node: Id | None = end
        while node:
            if arcs := {id: arc for id, arc in self._order[node].items() if id not in self}:
                return arcs
            node = self._previous[node]
        return {}

    def replace_with_barriers(self) -> None:
        """Removes the stage-end nodes from the order, and gives the steps that waited for each a shared barrier."""
        steps = self._builder.steps
        for end, followers in self._followers.items():
            waits = self.awaited(end) if followers else {}
            barrier = Barrier(tuple(Wait(steps[id].record, arc.reason) for id, arc in waits.items()))
            for id in followers:
                del self._order[id][end]
                steps[id].barriers += (barrier,) if waits else ()
        for end in self._previous:
            del self._order[end]
