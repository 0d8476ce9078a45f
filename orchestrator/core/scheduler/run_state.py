"""One run from start to finish: its latest plan, the changes since, and the steps that may be worked on now.

The shell takes a step, does its `pre_deletes`, and asks `may_delete` at the last moment before each request. Nothing
here plans. The run's planner calls `begin_plan`, makes the plan on a snapshot of the graph, and calls `publish`.

Invariant: a DELETE never rests on a plan older than a change that concerns it. `observe` hears of each change as it
enters the graph, and at once holds the steps that it concerns: a few, or with `outdated` all. Only a newer plan lifts
that hold, and `publish` first holds whatever the changes since its snapshot concern. `current` refuses a held step.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from copy import copy
from itertools import islice

from msgspec.structs import astuple, replace

from orchestrator.core.graph.index import Graph, Query
from orchestrator.core.model.links import Id
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.model.policy_types import Level, Ruling
from orchestrator.core.model.pre_deletes import PreDelete, Situation
from orchestrator.core.model.reasons import PASSING, Reason
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import HUB, NAMESPACE
from orchestrator.core.model.request import BlindSpot, Memory, Request
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.checks.lost_sight import note_hidden
from orchestrator.core.planner.history import History
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.scheduler.impact import alters_a_search, steps_concerned
from orchestrator.core.scheduler.invalidation import is_superficial, only_gained_types, outdates, reads_the_same
from orchestrator.core.scheduler.lookups import Lookups
from orchestrator.core.scheduler.schedule import Schedule

# A run can wait for days while objects come and go. A new plan forgets the lookups for those that have gone.
_MOST_LATER_LOOKUPS = 5000


class _Planning:
    """A plan that is being made: its own copies of the run's state, and the changes that it has missed."""

    def __init__(self, state: "RunState", number: int) -> None:
        self.revision = state.graph.revision
        self.views = dict(state.graph.clusters)
        self.memory = Memory(*map(copy, astuple(state.memory)))
        self.missed: dict[Id, Record | None] = {}  # each object that has changed since, as it was
        self.hidden: list[Record] = []
        self.outdated_since: int | None = None
        self._request = state.request
        self._history = state.history.copy()
        self._number = number

    def make(self, graph: Graph) -> Schedule:
        """Plans on the given graph, and returns the schedule with the cached queries that the plan relied on."""
        queries: dict[Hashable, Query] = {}
        plan = make_plan(graph.collecting(queries), self._request, self.memory, self._history)
        return Schedule(replace(plan, number=self._number), queries.values())


class RunState:
    """`observe` must hear of every change that may concern the run: see `Subscriptions`."""

    def __init__(self, graph: Graph, request: Request, memory: Memory) -> None:
        self.graph = graph
        self.request = request
        self.memory = memory
        self.history = History()
        self.in_hand: set[Id] = set()  # taken, and not yet handed back
        self.sent: set[Id] = set()  # the DELETE was accepted
        self.failed: dict[Id, Blocker] = {}  # errors from requests; each holds its step until `retry`
        self.on_change: Callable[[], None] = lambda: None  # called when `behind` or `needs_plan` may have become true
        # Revisions of the graph: the plan's, and the first that outdated it. 0 stands for a cause outside the graph.
        self.planned_at = 0
        self.outdated_since: int | None = 0
        self._made: dict[Hashable, str] = {}  # each pre-delete write made, with its object's version just after it
        # Overlapping runs' policies. Only those that a plan touches are copied to the memory, to keep that small.
        self._safeguards: dict[Id, Ruling] = {}
        self._schedule = Schedule(make_plan(Graph(), Request(())))
        self._planning: _Planning | None = None
        self.unplanned: dict[Id, set[Id]] = {}  # each changed object that holds only some steps, and those steps
        self._holds: Counter[Id] = Counter()
        self.lookups = Lookups(self.plan)
        self._views = dict(graph.clusters)  # the latest under which the plan is known to hold
        # The clusters that a Teardown touches. None for the CLI, which needs every cluster.
        self.clusters = {HUB, *(target.cluster for target in request.targets)} if request.teardown else None

    @property
    def plan(self) -> Plan:
        """The latest plan. Until the first is published, it is empty and has number 0."""
        return self._schedule.plan

    @property
    def outdated(self) -> bool:
        """Whether every step waits for the next plan."""
        return self.outdated_since is not None

    @property
    def behind(self) -> bool:
        """Whether a new plan could differ from this one."""
        return self.outdated or bool(self.unplanned)

    @property
    def needs_plan(self) -> bool:
        """Whether the run is waiting for a new plan: to work on a step, to finish, or to say what blocks it."""
        if self.outdated or not self.unplanned:
            return self.outdated
        if not self.remaining or any(blocker.reason is Reason.DEPENDENT for blocker in self.plan.blockers):
            return True
        return self.memory.consented is not None and any(
            id in self.remaining and self._has_turn(id) for id in self._holds
        )

    @property
    def blockers(self) -> list[Blocker]:
        return [*self.plan.blockers, *(blocker for id, blocker in self.failed.items() if id in self.plan.steps)]

    @property
    def remaining(self) -> set[Id]:
        """The objects that the run still waits to see gone."""
        return self._schedule.remaining

    @property
    def has_queued_steps(self) -> bool:
        return any(self._schedule.queues.values())

    @property
    def finished(self) -> bool:
        return not (self.behind or self.remaining or self.blockers or self._is_busy())

    @property
    def stuck(self) -> bool:
        """Whether nothing more will happen unless the user acts."""
        if self.behind or all(blocker.reason in PASSING for blocker in self.blockers) or self._is_busy():
            return False
        return self._schedule.blocked is None or not any(
            self._has_begun(id) or self._has_turn(id) for id in self.remaining
        )

    def waits_for(self, other: "RunState") -> bool:
        """Whether another run's next plan may keep what this one's would delete.

        A change that draws an object into the other's scope touches that object's owners or containers, so it has
        outdated this plan too. Beyond that, only a run with steps in common matters.
        """
        since = other.outdated_since
        if other is self or since is None:
            return False
        return since <= self.planned_at or not self.plan.steps.keys().isdisjoint(other.plan.steps.keys())

    def begin_plan(self, number: int) -> Callable[[Graph], Schedule]:
        """Returns a function that plans. Call it on a snapshot taken now, in any thread, and `publish` its result."""
        self._planning = _Planning(self, number)
        return self._planning.make

    def publish(self, schedule: Schedule) -> None:
        """Adopts a finished plan and replays the changes made since its snapshot, unless a safer policy outdates it."""
        planning = self._planning
        self._planning = None
        assert planning is not None
        self.memory.pins |= planning.memory.pins
        since = self.memory.out_of_sight if planning.hidden else set()
        self.memory.out_of_sight = planning.memory.out_of_sight | since
        for record in planning.hidden:
            self._lose_sight(schedule, record)
        if self._raise_floors(schedule.plan, self._safeguards):
            self._outdate()
            return
        self._schedule = schedule
        self.planned_at = planning.revision
        self.outdated_since = planning.outdated_since
        self.unplanned = {}
        self._holds = Counter()
        self.lookups = Lookups(self.plan, schedule.queries)
        self._views = planning.views
        self._check_views()
        if self.clusters is not None:
            self.clusters |= schedule.clusters
        # Removals come first: a newcomer may be the child of an object that has gone.
        for id, old in sorted(planning.missed.items(), key=lambda item: item[0] in self.graph.records):
            if (new := self.graph.records.get(id)) or old:
                self._apply(old, new)
        if self.outdated_since:
            self.outdated_since = planning.revision + 1

    def awaited(self) -> Iterator[Record]:
        """Yields the objects that the run waits for now: those whose turn has come, then outside dependents."""
        records = self.graph.records
        steps = self.plan.steps
        remaining = self.remaining
        yield from (records[id] for id in steps if id in remaining and (id in self.sent or self._has_turn(id)))
        waits = (wait.record.id for id in remaining for wait in steps[id].after)
        yield from (records[id] for id in dict.fromkeys(waits) if id not in steps and id in records)

    def accept(self, plan: Plan | None = None) -> None:
        """Records consent for a plan's data and dependents, and what it keeps or orphans. The default is the latest."""
        plan = plan or self.plan
        self.memory.consented = {id for id, step in plan.steps.items() if step.destroys}
        self.memory.dependents = plan.dependents
        self.memory.kept |= plan.kept_along
        self.history.explicit = {id for id, step in plan.steps.items() if step.removes}
        for id, step in plan.steps.items():
            # Orphan may be inherited from an owner that goes first.
            if step.action is Action.ORPHAN and step.ruling and step.ruling.level is Level.RUN:
                floor = self.memory.floors.get(id, step.ruling)
                self.memory.floors[id] = max(floor, step.ruling, key=lambda ruling: ruling.safety)
        # A newer plan, or one in the making, has not seen this consent.
        if plan.blockers or self._planning or plan.number != self.plan.number:
            self._outdate()

    def amend(self, request: Request) -> None:
        """Replaces the run's request, and outdates the plan if the new one differs."""
        if (request.retain, request.orphan) != (self.request.retain, self.request.orphan):
            self.memory.kept = set()
        if request != self.request:
            self.request = request
            self._outdate()

    def honour(self, safeguards: Mapping[Id, Ruling]) -> None:
        """Adopts an overlapping run's safer policies for the rest of this run."""
        known = self._safeguards
        safer = {id: ruling for id, ruling in safeguards.items() if id not in known or known[id].safety < ruling.safety}
        known.update(safer)
        if self._raise_floors(self.plan, safer):
            self._outdate()

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Takes in one change to the graph. With neither record, the change is to a cluster's view."""
        if new and not old:
            self.history.appeared(new)
        if (record := new or old) is None:
            self._check_views()
        elif new is None and self.graph.removal_is_cache_only:
            if self._planning:
                self._planning.hidden.append(self._planning.missed.pop(record.id, None) or record)
            self._lose_sight(self._schedule, record)
            self._outdate(self.graph.revision)
        else:
            if self._planning:
                self._planning.missed.setdefault(record.id, old)
            self._apply(old, new)

    def take(self, cluster: str) -> Step | None:
        """The next step to work on in one cluster. Hand it back with `release`."""
        queue = self._schedule.queues[cluster]
        while queue and not self.outdated:
            id = heapq.heappop(queue)[1]
            if id not in self.in_hand and self._has_work(id):
                self.in_hand.add(id)
                return self.plan.steps[id]
        return None

    def release(self, id: Id, failure: Blocker | None = None) -> None:
        """Takes a step back from its worker, and either records its failure or offers it again."""
        self.in_hand.discard(id)
        if id in self.history.in_flight and not self._has_begun(id):
            self.history.in_flight.remove(id)
            if id not in self.remaining:
                self._outdate()
        if failure and id in self.graph.records:
            self.failed[id] = failure
        else:
            self._offer(id)

    def retry(self, id: Id) -> None:
        if self.failed.pop(id, None):
            self._offer(id)

    def current(self, id: Id) -> Step | None:
        """The step as now planned, if it may be worked on."""
        return self.plan.steps[id] if not (self.outdated or id in self._holds) and self._has_turn(id) else None

    def pre_deletes(self, step: Step) -> list[PreDelete]:
        """Returns the step's writes that are still due, in order."""
        too_late = step.action is Action.KEEP or self._has_begun(step.record.id)
        records = self.graph.records
        return [
            write
            for write in step.pre_deletes
            if (record := records.get(write.record.id))
            and write.is_due(Situation(record, self._made.get(write.key), too_late, records))
        ]

    def held_children(self, id: Id) -> list[Id]:
        """Returns the objects that a step's DELETE takes along, wait for nothing else, and carry the guard's hold."""
        records = self.graph.records
        plan = self.plan
        held = []
        for child in islice(walk([id], lambda owner: self._schedule.cascades.get(owner, ())), 1, None):
            if child in records and records[child].held and not records[child].terminating:
                awaited = {wait.record.id for wait in plan.steps[child].waits() if wait.record.id in records}
                held += [child] if awaited.issubset(plan.takers(child)) else []
        return held

    def did(self, pre_delete: PreDelete) -> None:
        record = self.graph.records.get(pre_delete.record.id)
        self._made[pre_delete.key] = record.version if record else ""

    def wants_delete(self, step: Step) -> bool:
        id = step.record.id
        return step.removes and not self._has_begun(id) and Trait.PASSIVE not in step.record.traits

    def may_delete(self, id: Id, propagation: str) -> bool:
        """Whether the DELETE may be sent now. If so, it also records the deletion in the history."""
        step = self.current(id)
        if not (step and step.propagation == propagation and self.wants_delete(step) and not self.pre_deletes(step)):
            return False
        self.history.deleting(step.record)
        return True

    def _outdate(self, since: int = 0) -> None:
        """Holds every step until the next plan, and marks any plan that is being made as outdated too."""
        self.outdated_since = min(since, self.outdated_since or 0) if self.outdated else since
        if self._planning and (not since or self._planning.outdated_since is None):
            self._planning.outdated_since = since
        self.on_change()

    def _check_views(self) -> None:
        """Outdates the plan if a cluster's view has changed in a way that could matter to it."""
        before = self._views
        self._views = dict(self.graph.clusters)
        if before == self._views:
            return
        # A new type can clear a blocker, or bring back what was out of sight.
        if self.plan.blockers or self.memory.out_of_sight or not only_gained_types(before, self._views):
            self._outdate(self.graph.revision)

    def _lose_sight(self, schedule: Schedule, record: Record) -> None:
        """Notes that the object can no longer be seen, so that the run does not take it for deleted."""
        note_hidden(schedule.plan, self.memory, record)
        if self.unplanned.get(record.id):
            self.memory.out_of_sight.add(BlindSpot(record.cluster, record.type.resource))
        schedule.remaining.discard(record.id)

    def _apply(self, old: Record | None, new: Record | None) -> None:
        """Updates the run for one changed object: holds the steps that it affects, and offers those that it frees."""
        record = new or old
        assert record is not None
        if not (self.outdated or (old and new and self._leaves_plan_valid(old, new))):
            self._judge(record.id, old, new)
        if new is None:
            self._gone(record.id)
        elif old and new.terminating and not old.terminating:
            self._offer(new.id)
        if self.unplanned:
            self.on_change()

    def _leaves_plan_valid(self, old: Record, new: Record) -> bool:
        """Whether an update to an object changes nothing that the current plan read, so that no step need wait."""
        if is_superficial(old, new):
            return True
        return reads_the_same(self.graph, self.plan, self.history, self.unplanned, self.lookups, old, new)

    def _judge(self, id: Id, old: Record | None, new: Record | None) -> None:
        """Holds the steps that a change concerns: none, a few or all."""
        if id not in self.plan.steps and self._was_looked_for(old, new):
            self._outdate(self.graph.revision)
        elif outdates(self.graph, self.plan, self.history, self.unplanned, self.lookups, old, new):
            self._hold(id, old, new)
        if new and (id in self.unplanned or (id not in self.plan.steps and self.lookups.find(new))):
            self._track_lookups(new)

    def _was_looked_for(self, old: Record | None, new: Record | None) -> bool:
        return self.lookups.find_workload(old, new) or alters_a_search(self.plan, self.request, old, new)

    def _hold(self, id: Id, old: Record | None, new: Record | None) -> None:
        """Holds the steps that a change concerns until the next plan, or outdates the whole plan."""
        plan = self.plan
        if new is None and id in self.unplanned and not (id in plan.considered or id in plan.steps):
            # The object appeared and was deleted between two plans, so the current plan is valid again.
            for held in self.unplanned.pop(id):
                self._holds[held] -= 1
                if not self._holds[held]:
                    del self._holds[held]
                    self._offer(held)
            return
        steps = steps_concerned(self.graph, plan, self.request, self.history, self.unplanned, old, new)
        if steps is None or id in self._safeguards:
            self.outdated_since = self.graph.revision
            self.on_change()
        else:
            known = self.unplanned.setdefault(id, set())
            self._holds.update(steps - known)
            known |= steps

    def _track_lookups(self, record: Record) -> None:
        """Tracks the tags that a changed outside object looks up. With too many to track, it asks for a new plan."""
        self.lookups.follow(self.graph, record)
        if len(self.lookups.later) > _MOST_LATER_LOOKUPS:
            self._outdate(self.graph.revision)

    def _raise_floors(self, plan: Plan, safeguards: Mapping[Id, Ruling]) -> bool:
        """Adopts each safeguard that is safer than its object's floor, and returns whether there was any."""
        floors = self.memory.floors
        raised = {
            id: ruling
            for id, ruling in safeguards.items()
            if (id in plan.considered or id in plan.steps or id in self.unplanned)
            and (id not in floors or floors[id].safety < ruling.safety)
        }
        floors.update(raised)
        return bool(raised)

    def _gone(self, id: Id) -> None:
        """Records that an object has gone, and offers the steps that waited for it."""
        plan = self.plan
        self.remaining.discard(id)
        self.sent.discard(id)
        self.history.in_flight.discard(id)
        self.failed.pop(id, None)
        if id in plan.steps and plan.steps[id].removes:
            self.history.gone[id] = plan.steps[id]
            self._note_stranded(plan.steps[id].record)
        for ready in self._schedule.gone(id):
            self._offer(ready)
        for part in self.graph.wanting(id):
            if Trait.ANCHORED in part.traits:
                self._offer(part.id)

    def _note_stranded(self, container: Record) -> None:
        """Kubernetes overlooks the types that a restarting API server has yet to serve, so contents can be left."""
        for record in self.graph.contents(container) if container.type.key == NAMESPACE else ():
            step = self.plan.steps.get(record.id)
            view = self.graph.clusters[record.cluster]
            if step and step.container and view.can_see(record.type.key, record.namespace):
                self.history.stranded[record.id] = step
                self._outdate(self.graph.revision)

    def _offer(self, id: Id) -> None:
        if record := self.graph.records.get(id):
            self._schedule.offer(record)

    def _has_turn(self, id: Id) -> bool:
        """Whether the step is neither blocked nor failed, and its waits are over or its object is terminating."""
        record = self.graph.records.get(id)
        blocked = self._schedule.blocked
        if record is None or id not in self.plan.steps or blocked is None or id in blocked or id in self.failed:
            return False
        # A terminating owner is about to take its parts, so the writes that protect them cannot wait.
        return record.terminating or self._schedule.is_ready(id)

    def _has_work(self, id: Id) -> bool:
        """Whether the step still has a DELETE or a pre-delete write to make, or its object is paused."""
        step = self.current(id)
        if step is None:
            return False
        return self.wants_delete(step) or bool(self.pre_deletes(step)) or is_paused(self.graph.records[id])

    def _is_busy(self) -> bool:
        return bool(self.in_hand) or any(self._has_work(id) for q in self._schedule.queues.values() for _, id in q)

    def _has_begun(self, id: Id) -> bool:
        record = self.graph.records.get(id)
        return record is None or record.terminating or id in self.sent


def is_paused(record: Record) -> bool:
    """Whether a terminating object still carries a pause of Unwind's, which would hold it for ever."""
    return record.terminating and any(undo.switch.purpose is Purpose.PAUSE for undo in record.undo)
