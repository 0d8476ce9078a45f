"""Which steps of one plan may start. There are no waves: each is ready the moment its own waits are over."""

import heapq
from collections import defaultdict
from collections.abc import Collection

from orchestrator.core.graph.index import Query
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Barrier, Plan
from orchestrator.core.model.records import Record


class Schedule:
    """Tracks one plan's progress. Building it is slow, so that is done with the plan, off the event loop."""

    def __init__(self, plan: Plan, queries: Collection[Query] = ()) -> None:
        self.plan = plan
        self.queries = queries  # those that the plan rests on
        self.remaining = {id for id, step in plan.steps.items() if step.removes}
        self.clusters = {id.partition("/")[0] for id in plan.considered | plan.steps.keys()}
        holds = [blocker.holds for blocker in plan.blockers]
        self.blocked = None if None in holds else {id for ids in holds for id in ids or ()}  # None: every step
        self.queues: dict[str, list[tuple[int, Id]]] = defaultdict(list)  # a heap for each cluster
        self.cascades: dict[Id, list[Id]] = {}  # the children that each owner takes by itself
        self._open: dict[Id | Barrier, int] = {}
        self._followers: dict[Id | Barrier, list[Id | Barrier]] = defaultdict(list)
        for id, step in plan.steps.items():
            self._open[id] = len(step.after) + len(step.barriers)
            if step.cascade and step.owner:
                self.cascades.setdefault(step.owner.id, []).append(id)
            for wait in step.after:
                self._followers[wait.record.id].append(id)
            for barrier in step.barriers:
                if barrier not in self._open:
                    self._open[barrier] = len(barrier.waits)
                    for wait in barrier.waits:
                        self._followers[wait.record.id].append(barrier)
                self._followers[barrier].append(id)
        # The length of the longest chain that each step holds up. Starting the tallest first shortens the run.
        self.height: dict[Id | Barrier, int] = {}
        for id in reversed(plan.steps):
            self.height[id] = 1 + self._tallest_behind(id)
        for step in plan.steps.values():
            self.offer(step.record)

    def offer(self, record: Record) -> None:
        """Queue an object's step, if its turn has come."""
        step = self.plan.steps.get(record.id)
        if step and (step.removes or step.pre_deletes) and (record.terminating or self.is_ready(record.id)):
            heapq.heappush(self.queues[record.cluster], (-self.height[record.id], record.id))

    def is_ready(self, id: Id) -> bool:
        return self._open[id] == 0

    def gone(self, id: Id | Barrier) -> list[Id]:
        """Marks an object or barrier as gone, and returns the steps that were waiting only for it."""
        ready = []
        for follower in self._followers.pop(id, ()):
            self._open[follower] -= 1
            if self._open[follower] == 0:
                ready += [follower] if isinstance(follower, str) else self.gone(follower)
        return ready

    def _tallest_behind(self, id: Id | Barrier) -> int:
        """Returns the greatest height among the steps and barriers that wait for this one."""
        tallest = 0
        height = self.height
        for follower in self._followers.get(id, ()):
            if follower not in height:
                height[follower] = self._tallest_behind(follower)  # a barrier: all its followers are steps, and known
            if height[follower] > tallest:
                tallest = height[follower]
        return tallest
