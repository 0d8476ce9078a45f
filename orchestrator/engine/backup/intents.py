"""What one plan means to do to each object, as far as a backup is concerned. No I/O."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Tie, in_cluster
from orchestrator.core.model.plan import Action, Barrier, Plan, Step
from orchestrator.core.model.records import Record
from orchestrator.core.model.stamps import CopyStamp
from orchestrator.engine.backup.format import Fate

_FATES = {Action.ORPHAN: Fate.ORPHANED, Action.KEEP: Fate.KEPT}


class Intent(Struct, frozen=True, gc=False):
    fate: Fate
    patches: tuple[dict[str, Any], ...] = ()


_PLAIN = {fate: Intent(fate) for fate in Fate}


class Intents:
    def __init__(self, graph: Graph, plan: Plan) -> None:
        self.plan = plan
        self._graph = graph
        self._patches: dict[Id, list[dict[str, Any]]] = defaultdict(list)
        self._passengers: dict[Id, list[Id]] = defaultdict(list)
        self._latecomers: set[Id] = set()  # inert contents that no plan has yet, as they need no step of their own
        for id, step in plan.steps.items():
            if carrier := step.container or (step.cascade and step.owner):
                self._passengers[carrier.id].append(id)
            for each in step.pre_deletes:
                if each.patch_to_undo not in ({}, *self._patches.get(each.record.id, ())):
                    self._patches[each.record.id].append(each.patch_to_undo)

    def of(self, id: Id) -> Intent:
        """Returns what the plan does to the object: its fate, and the patches to it."""
        step = self.plan.steps.get(id)
        fate = _FATES.get(step.action, Fate.DELETED) if step else Fate.DELETED if id in self._latecomers else Fate.KEPT
        return Intent(fate, tuple(self._patches[id])) if id in self._patches else _PLAIN[fate]

    def affected(self, id: Id) -> list[Record]:
        """Returns the objects that one step deletes or changes: directly, by cascade, or with a container."""
        records = self._graph.records
        found = {id: None}
        taken = [id]
        for each in taken:
            if step := self.plan.steps.get(each):
                found.update((other.id, None) for other in self._touched(step))
                taken += self._passengers.get(each, ())
                late = [other.id for other in self._contents(step) if other.id not in self.plan.steps]
                self._latecomers.update(late)
                taken += late
        found.update(dict.fromkeys(taken))
        return [record for each in found if (record := records.get(each)) and not is_safety_copy(record)]

    def everything(self) -> list[Record]:
        """Returns each live object that the plan has a step for or writes to, apart from safety copies."""
        found = dict.fromkeys(self.plan.steps)
        found.update((other.id, None) for step in self.plan.steps.values() for other in self._touched(step))
        return [record for id in found if (record := self._graph.records.get(id)) and not is_safety_copy(record)]

    @cached_property
    def order(self) -> dict[Id | Barrier, int]:
        """Ranks each object for a restore, by the longest chain of steps that wait for it.

        Ranks stay valid from plan to plan, since a chain is deleted from its top. They rise by two, which leaves room
        for a container's inert contents directly after it.
        """
        order: dict[Id | Barrier, int] = defaultdict(int)
        steps = self.plan.steps
        # A barrier's order is final once the first step that waits behind it has been passed.
        firsts = {barrier: id for id in reversed(steps) for barrier in steps[id].barriers}
        for id in reversed(steps):
            step = steps[id]
            behind = order[id] + 2
            for wait in step.after:
                order[wait.record.id] = max(order[wait.record.id], behind)
            for barrier in step.barriers:
                order[barrier] = max(order[barrier], behind)
                for wait in barrier.waits if firsts[barrier] == id else ():
                    order[wait.record.id] = max(order[wait.record.id], order[barrier])
        for id, step in steps.items():
            if step.container:
                order[id] = order[step.container.id] + 1
        return order

    def _contents(self, step: Step) -> Iterator[Record]:
        """Yields what a Namespace, a CRD or a cluster's host takes with it, as the graph has it now."""
        record = step.record
        graph = self._graph
        if step.removes:
            yield from graph.contents(record)
            for name, view in graph.clusters.items():
                if view.host and view.host.name == record.name and (host := graph.host(name)) and host.id == record.id:
                    yield from graph.tagged(in_cluster(name))

    def _touched(self, step: Step) -> list[Record]:
        """Returns the objects that a step patches, the volume that it leaves, and the parts that it owns."""
        touched = [each.record for each in step.pre_deletes]
        if step.leaves and step.leaves.holder:
            touched.append(step.leaves.holder)
        id = step.record.id
        for part in self._graph.wanting(id) if step.action is not Action.KEEP else ():
            if any(link.to == id and link.tie is not Tie.NONE for link in part.links):
                touched.append(part)
        return touched


def is_safety_copy(record: Record) -> bool:
    return isinstance(record.stamp, CopyStamp)
