"""One run from start to finish: a plan that follows the graph, and the steps that may be worked on now.

The shell around it takes a step, does its `pre_deletes`, and asks `may_delete` at the last moment before each request.
Invariant: no answer comes from a plan older than the graph. Every question first replans if a change has outdated it.
"""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Tie
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Action, Blocker, Change, Mark, Plan, PreDelete, Step, Unanchor
from orchestrator.core.model.policy_types import Level, Ruling
from orchestrator.core.model.reasons import PASSING
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.request import Memory, Request
from orchestrator.core.planner.history import History
from orchestrator.core.planner.lost_sight import note_hidden
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.scheduler.invalidation import outdates
from orchestrator.core.scheduler.schedule import Schedule

# Someone may switch these back, so they count only for the version of the object on which they were last verified.
_REVERSIBLE = frozenset({Purpose.ORPHAN, Purpose.LIFT, Purpose.DETACH})


class RunState:
    """Add `observe` to the graph's observers."""

    def __init__(self, graph: Graph, request: Request, memory: Memory) -> None:
        self.graph = graph
        self.request = request
        self.memory = memory
        self.history = History()
        self.in_hand: set[Id] = set()  # taken, and not yet handed back
        self.sent: set[Id] = set()  # the DELETE was accepted
        self.failed: dict[Id, Blocker] = {}  # what the shell ran into; each holds its step until `retry`
        self.replans = 0
        self._done: dict[Hashable, str] = {}
        # Only those that a plan comes to touch go into the memory, which has to stay small.
        self._safeguards: dict[Id, Ruling] = {}
        self._plan: Plan | None = None
        self._outdated = True
        self._held: set[Id] | None = set()
        self._remaining: set[Id] = set()
        self._queues: dict[str, list[tuple[int, Id]]] = defaultdict(list)

    @property
    def plan(self) -> Plan:
        if self._plan is None or self._outdated:
            self._plan = self._replan()
        return self._plan

    @property
    def outdated(self) -> bool:
        return self._outdated

    @property
    def blockers(self) -> list[Blocker]:
        return [*self.plan.blockers, *(blocker for id, blocker in self.failed.items() if id in self.plan.steps)]

    @property
    def remaining(self) -> set[Id]:
        """The objects that the run still waits to see gone."""
        self.plan  # noqa: B018
        return self._remaining

    @property
    def finished(self) -> bool:
        return not (self.remaining or self.blockers or self._is_busy())

    @property
    def stuck(self) -> bool:
        """Whether nothing more will happen unless the user acts."""
        blockers = self.blockers
        if all(blocker.reason in PASSING for blocker in blockers) or self._is_busy():
            return False
        return self._held is None or not any(self._awaited(id) for id in self._remaining)

    def accept(self) -> None:
        """Bind consent to the data and dependents in the plan as it stands. What it keeps or orphans stays safe."""
        plan = self.plan
        self.memory.consented = {id for id, step in plan.steps.items() if step.destroys}
        self.memory.dependents = plan.dependents
        self.memory.kept |= plan.kept_along
        for id, step in plan.steps.items():
            # Orphan may be inherited from an owner that goes first.
            if step.action is Action.ORPHAN and step.ruling and step.ruling.level is Level.RUN:
                self.memory.floors.setdefault(id, step.ruling)
        self._outdated = bool(plan.blockers)

    def amend(self, request: Request) -> None:
        if (request.retain, request.orphan) != (self.request.retain, self.request.orphan):
            self.memory.kept = set()
        if request != self.request:
            self.request, self._outdated = request, True

    def honour(self, safeguards: Mapping[Id, Ruling]) -> None:
        """Take on an overlapping run's safer policies, for good."""
        known = self._safeguards
        safer = {id: ruling for id, ruling in safeguards.items() if id not in known or known[id].policy < ruling.policy}
        known.update(safer)
        if self._plan is not None and self._raise_floors(self._plan, safer):
            self._outdated = True

    def observe(self, old: Record | None, new: Record | None) -> None:
        if new and not old:
            self.history.appeared(new)
        if self._plan is None:
            return
        if not self._outdated:
            self._outdated = outdates(self.graph, self._plan, self.history, old, new)
        if old and not new and self.graph.is_hiding:
            note_hidden(self._plan, self.memory, old)
            self._outdated = True
        elif old and not new:
            self._gone(self._plan, old.id)
        elif new and old and new.terminating and not old.terminating and new.id in self._plan.steps:
            self._offer(self._plan, new.id)

    def take(self, cluster: str) -> Step | None:
        """The next step to work on in one cluster. Hand it back with `release`."""
        plan, queue = self.plan, self._queues[cluster]
        while queue:
            id = heapq.heappop(queue)[1]
            if id not in self.in_hand and self._has_work(plan, id):
                self.in_hand.add(id)
                return plan.steps[id]
        return None

    def release(self, id: Id, failure: Blocker | None = None) -> None:
        self.in_hand.discard(id)
        if id in self.history.in_flight and not self._has_begun(id):
            self.history.in_flight.remove(id)
            self._outdated |= id not in self._remaining
        if failure and id in self.graph.records:
            self.failed[id] = failure
        elif self._plan is not None:
            self._offer(self._plan, id)

    def retry(self, id: Id) -> None:
        if self.failed.pop(id, None) and self._plan is not None:
            self._offer(self._plan, id)

    def current(self, id: Id) -> Step | None:
        """The step as now planned, if it may be worked on."""
        plan = self.plan
        record = self.graph.records.get(id)
        if record is None or id not in plan.steps or self._held is None or id in self._held or id in self.failed:
            return None
        # What protects the parts of a terminating owner cannot wait for its turn.
        return plan.steps[id] if record.terminating or self._schedule.is_ready(id) else None

    def pre_deletes(self, step: Step) -> list[PreDelete]:
        """Those still to be done, in order."""
        begun = step.action is Action.KEEP or self._has_begun(step.record.id)
        return [pre_delete for pre_delete in step.pre_deletes if self._is_due(pre_delete, begun)]

    def did(self, pre_delete: PreDelete) -> None:
        record = self.graph.records.get(pre_delete.record.id)
        self._done[_key(pre_delete)] = record.version if record else ""

    def wants_delete(self, step: Step) -> bool:
        id = step.record.id
        return step.removes and not self._has_begun(id) and Trait.PASSIVE not in step.record.traits

    def may_delete(self, id: Id, propagation: str) -> bool:
        step = self.current(id)
        if not (step and step.propagation == propagation and self.wants_delete(step) and not self.pre_deletes(step)):
            return False
        self.history.deleting(step.record)
        return True

    def _replan(self) -> Plan:
        plan = make_plan(self.graph, self.request, self.memory, self.history)
        while self._raise_floors(plan, self._safeguards):
            plan = make_plan(self.graph, self.request, self.memory, self.history)
        self._outdated = False
        self.replans += 1
        self._schedule = Schedule(plan)
        holds = [blocker.holds for blocker in plan.blockers]
        self._held = None if None in holds else {id for ids in holds for id in ids or ()}
        self._remaining = {id for id, step in plan.steps.items() if step.removes}
        self._queues.clear()
        for id in plan.steps:
            self._offer(plan, id)
        return plan

    def _raise_floors(self, plan: Plan, safeguards: Mapping[Id, Ruling]) -> bool:
        floors = self.memory.floors
        raised = {
            id: ruling
            for id, ruling in safeguards.items()
            if (id in plan.considered or id in plan.steps) and (id not in floors or floors[id].policy < ruling.policy)
        }
        floors.update(raised)
        return bool(raised)

    def _gone(self, plan: Plan, id: Id) -> None:
        self._remaining.discard(id)
        self.sent.discard(id)
        self.history.in_flight.discard(id)
        self.failed.pop(id, None)
        if id in plan.steps and plan.steps[id].removes:
            self.history.gone[id] = plan.steps[id]
        for ready in self._schedule.gone(id):
            self._offer(plan, ready)
        for part in self.graph.wanting(id):
            if Trait.ANCHORED in part.traits:
                self._offer(plan, part.id)

    def _offer(self, plan: Plan, id: Id) -> None:
        step, record = plan.steps.get(id), self.graph.records.get(id)
        if (
            step
            and record
            and (step.removes or step.pre_deletes)
            and (record.terminating or self._schedule.is_ready(id))
        ):
            heapq.heappush(self._queues[record.cluster], (-self._schedule.height[id], id))

    def _has_work(self, plan: Plan, id: Id) -> bool:
        step = self.current(id)
        if step is None:
            return False
        return self.wants_delete(step) or bool(self.pre_deletes(step)) or is_paused(self.graph.records[id])

    def _is_busy(self) -> bool:
        plan = self.plan
        return bool(self.in_hand) or any(self._has_work(plan, id) for q in self._queues.values() for _, id in q)

    def _has_begun(self, id: Id) -> bool:
        record = self.graph.records.get(id)
        return record is None or record.terminating or id in self.sent

    def _awaited(self, id: Id) -> bool:
        return self._has_begun(id) or self.current(id) is not None

    def _is_due(self, pre_delete: PreDelete, begun: bool) -> bool:
        record = self.graph.records.get(pre_delete.record.id)
        if record is None:
            return False
        done = self._done.get(_key(pre_delete))
        if isinstance(pre_delete, Mark):
            linked = any(
                link.tie is Tie.COLLECTOR and _uid(record, link.to) in pre_delete.unlink for link in record.links
            )
            # A live controller may link its child again at once. Orphan propagation covers that, so the DELETE
            # is not put off for it; once the owner is terminating, each new link is removed again.
            return (linked and (begun or done is None)) or (
                done is None and pre_delete.stamp not in (None, record.stamp)
            )
        if isinstance(pre_delete, Unanchor):
            orphan = record.stamp is None or record.stamp.owner_id(record.cluster) not in self.graph.records
            return orphan and Trait.ANCHORED in record.traits
        if isinstance(pre_delete, Change):
            purpose = pre_delete.switch.purpose
            if begun and (purpose not in (Purpose.ORPHAN, Purpose.DETACH) or done is not None):
                return False
            return done != record.version if purpose in _REVERSIBLE else done is None
        return done is None


def is_paused(record: Record) -> bool:
    """Whether a terminating object still carries a pause of Unwind's, which would hold it for ever."""
    return record.terminating and any(undo.switch.purpose is Purpose.PAUSE for undo in record.undo)


def _uid(record: Record, tag: object) -> str:
    return str(tag).removeprefix(f"{record.cluster}/")


def _key(pre_delete: PreDelete) -> Hashable:
    if isinstance(pre_delete, Mark):
        return (pre_delete.record.id, pre_delete.stamp, pre_delete.unlink)
    if isinstance(pre_delete, Change):
        return (pre_delete.record.id, pre_delete.switch.purpose, pre_delete.switch.summary)
    return (pre_delete.record.id, type(pre_delete))
