"""Which steps of one plan may start. There are no waves: each is ready the moment its own waits are over."""

from collections import defaultdict

from orchestrator.core.links import Id
from orchestrator.core.plan import Gate, Plan


class Schedule:
    def __init__(self, plan: Plan) -> None:
        self._open: dict[Id | Gate, int] = {}
        self._followers: dict[Id | Gate, list[Id | Gate]] = defaultdict(list)
        for id, step in plan.steps.items():
            self._open[id] = len(step.after) + len(step.gates)
            for wait in step.after:
                self._followers[wait.record.id].append(id)
            for gate in step.gates:
                if gate not in self._open:
                    self._open[gate] = len(gate.waits)
                    for wait in gate.waits:
                        self._followers[wait.record.id].append(gate)
                self._followers[gate].append(id)
        # The length of the longest chain that each step holds up. Starting the tallest first shortens the run.
        self.height: dict[Id | Gate, int] = {}
        for id in reversed(plan.steps):
            self.height[id] = 1 + self._tallest_behind(id)

    def is_ready(self, id: Id) -> bool:
        return self._open[id] == 0

    def gone(self, id: Id | Gate) -> list[Id]:
        """The steps that were waiting only for this."""
        ready = []
        for follower in self._followers.pop(id, ()):
            self._open[follower] -= 1
            if self._open[follower] == 0:
                ready += [follower] if isinstance(follower, str) else self.gone(follower)
        return ready

    def _tallest_behind(self, id: Id | Gate) -> int:
        tallest, height = 0, self.height
        for follower in self._followers.get(id, ()):
            if follower not in height:
                height[follower] = self._tallest_behind(follower)  # a gate: all its followers are steps, and known
            if height[follower] > tallest:
                tallest = height[follower]
        return tallest
