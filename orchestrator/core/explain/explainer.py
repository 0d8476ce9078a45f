"""Follows what an object waits for, and reports the few paths that end in a cause.

The walk is linear in the objects that it reaches. Diagnosis costs more, so similar objects are only sampled.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause, Explanation, State, Why, ranked
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Barrier, Blocker, Plan, Step
from orchestrator.core.model.policy_types import POLICY_ANNOTATION, Policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import describe_cluster
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.verdict import how_to_unprotect

_SAMPLES = 10
_DIAGNOSED = 400
_SHOWN = 8
_PATH_ENDS = 3


class Obstacle(NamedTuple):
    """`record` has to go before the object in question can."""

    record: Record
    reason: Why | Reason
    detail: str


class Knowledge(Protocol):
    def holds(self, record: Record) -> Iterable[Obstacle]:
        """The objects that a terminating one is waiting for."""

    def diagnose(self, record: Record) -> Iterable[Cause]:
        """What is wrong with the object itself, or with whatever has to act on it."""


class _Finding(NamedTuple):
    record: Record
    causes: tuple[Cause, ...]


class Explainer:
    """Explains one object or one trace; make a new one each time. With no plan, it follows only Kubernetes' waits."""

    def __init__(self, graph: Graph, knowledge: Knowledge, plan: Plan | None, blockers: Iterable[Blocker]) -> None:
        self._graph = graph
        self._knowledge = knowledge
        self._steps = plan.steps if plan else {}
        self._blockers = list(dict.fromkeys(blockers))
        self._reached: dict[Id, Record] = {}
        self._via: dict[Id, tuple[Record, Obstacle]] = {}
        self._waiting: set[Id] = set()
        self._waiters: dict[Id, list[Record]] = defaultdict(list)
        self._blocked: dict[Id, list[Blocker]] = defaultdict(list)

    def explain(self, record: Record) -> Explanation:
        """Returns the object's state, and a tree of the causes that keep it from being deleted."""
        step = self._steps.get(record.id)
        if step and step.action is Action.KEEP and not record.terminating:
            return self._explain_kept(step)
        self._walk([record])
        self._place_blockers(record)
        findings = self._findings(record)
        causes = self._tree(record, findings[:_SHOWN])
        if len(findings) > _SHOWN:
            message = f"{len(findings) - _SHOWN} more causes are not shown"
            # A plan lists every refusal, and doctor every fault in the cluster.
            refusals_only = all(isinstance(finding.causes[0].reason, Reason) for finding in findings[_SHOWN:])
            command = unwind("plan", record.ref, "--full") if refusals_only else unwind("doctor", "--older-than=0")
            causes += (Cause(record.ref, Why.MORE, message, f"see them all: {command}"),)
        if record.terminating:
            state = State.TERMINATING
        elif any(cause.is_fault for cause in causes):
            state = State.BLOCKED
        else:
            state = State.WAITING if record.id in self._waiting else State.FREE
        return Explanation(record.ref, state, causes)

    def _explain_kept(self, step: Step) -> Explanation:
        """Says what keeps an object and, of a container, what keeps its contents. A protection comes before both."""
        contents = (self._steps.get(each.id) for each in self._graph.contents(step.record))
        reasons = (_kept(each) for each in contents if each and each.action is Action.KEEP)
        # Those with a remedy are kept for their own sake, and the others only for theirs.
        below = sorted(reasons, key=lambda cause: (not cause.remedy, cause.ref))[:_SHOWN]
        protecting = (each for each in self._blockers if below and each.reason is Reason.PROTECTED)
        protections = [Cause(b.ref, b.reason, b.message, b.remedy) for b in protecting][:_SHOWN]
        causes = (*protections, replace(_kept(step), causes=tuple(below)))
        return Explanation(step.record.ref, State.BLOCKED if protections else State.KEPT, causes)

    def trace(self, stuck: list[Record]) -> Iterator[tuple[Record, Cause]]:
        """Yield every cause of these terminating objects and of all that they wait for. Nothing is sampled."""
        self._walk(stuck)
        return ((record, cause) for record in self._reached.values() for cause in self._causes(record, None))

    def held_by(self, records: Iterable[Record]) -> Iterable[Record]:
        """After `trace`, return these objects and all that wait for them."""
        return list(walk(records, lambda record: self._waiters.get(record.id, ())))

    def _walk(self, starts: list[Record]) -> None:
        """Finds everything that the starting objects wait for, breadth first, and remembers how it reached each."""
        self._reached = {start.id: start for start in starts}
        queue = list(starts)
        barriers: dict[Barrier, bool] = {}
        for record in queue:
            for obstacle in self._holds(record, barriers):
                # A running plan still lists what has gone, and remembers each object as it was.
                other = self._graph.records.get(obstacle.record.id)
                if other is None or (len(starts) == 1 and other.id == starts[0].id):
                    continue
                self._waiting.add(record.id)
                self._waiters[other.id].append(record)
                if other.id not in self._reached:
                    self._reached[other.id] = other
                    self._via[other.id] = (record, obstacle)
                    queue.append(other)

    def _holds(self, record: Record, barriers: dict[Barrier, bool]) -> Iterator[Obstacle]:
        """Yields what the object waits for directly. `barriers` remembers those seen, so each is listed only once."""
        if record.terminating:
            yield from self._knowledge.holds(record)
        elif step := self._steps.get(record.id):
            if step.container:
                yield Obstacle(step.container, Why.WAITS, "its container")
            for wait in step.after:
                yield Obstacle(
                    wait.record, Why.WAITS if wait.record.id in self._steps else Reason.DEPENDENT, wait.reason
                )
            for barrier in step.barriers:
                if barrier not in barriers:
                    barriers[barrier] = any(wait.record.id in self._graph.records for wait in barrier.waits)
                    yield from (Obstacle(wait.record, Why.WAITS, wait.reason) for wait in barrier.waits)
                elif barriers[barrier]:
                    self._waiting.add(record.id)

    def _place_blockers(self, start: Record) -> None:
        """Assigns each of the plan's blockers to the reached object that it names or holds, or else to `start`."""
        by_ref = {record.ref: record for record in self._reached.values()} if self._blockers else {}
        for blocker in self._blockers:
            subject = by_ref.get(blocker.ref)
            held = (self._reached[id] for id in sorted(blocker.holds or ()) if id in self._reached)
            record = subject or next(held, start if blocker.holds is None else None)
            # A blocker on particular objects no longer holds one that is already terminating.
            if record and (blocker.holds is None or not record.terminating):
                self._blocked[record.id].append(blocker)

    def _findings(self, start: Record) -> list[_Finding]:
        """Diagnoses samples of the reached objects. If it finds faults, it returns only those and `start`'s own."""
        alike: dict[Hashable, list[Record]] = defaultdict(list)
        for record in self._reached.values():
            alike[record is start or self._likeness(record)].append(record)
        groups = sorted(alike.values(), key=lambda group: self._priority(group[0], start))
        samples = max(1, min(_SAMPLES, _DIAGNOSED // len(groups)))
        findings = [finding for group in groups[:_DIAGNOSED] for finding in self._sample(group, samples, start)]
        faults = [finding for finding in findings if finding.causes[0].is_fault]
        own = [finding for finding in findings if finding.record is start and finding not in faults]
        return sorted(faults + own if faults else findings, key=lambda finding: finding.causes[0].rank)

    def _likeness(self, record: Record) -> Hashable:
        """Returns a key that is equal for objects which probably wait for the same cause."""
        via = self._via[record.id][1].reason
        blocked = frozenset(blocker.reason for blocker in self._blocked.get(record.id, ()))
        trouble = (blocked, tuple(problem.reason for problem in record.problems), bool(record.prepare), record.held)
        state = (record.terminating, record.finalizers, record.id in self._waiting)
        return (record.cluster, record.type, record.namespace, via, trouble, state)

    def _priority(self, record: Record, start: Record) -> tuple[bool, ...]:
        return (record is not start, record.id not in self._blocked, not record.terminating, record.id in self._waiting)

    def _sample(self, group: list[Record], samples: int, start: Record) -> Iterator[_Finding]:
        """Diagnoses the first few of a group of similar objects, and yields one finding for each distinct result."""
        shapes: dict[Hashable, _Finding] = {}
        counts: Counter[Hashable] = Counter()
        for record in group[:samples]:
            causes = ranked(self._causes(record, start))
            shape: Hashable = tuple((r.reason, r.ref != record.ref and r.ref) for cause in causes for r in cause.roots)
            shapes.setdefault(shape, _Finding(record, causes))
            counts[shape] += 1
        counts[counts.most_common(1)[0][0]] += len(group[samples:])
        for shape, (record, causes) in shapes.items():
            if causes and counts[shape] > 1:
                more = f"{causes[0].message} (and {counts[shape] - 1} more {record.type.resource} like it)"
                causes = (replace(causes[0], message=more), *causes[1:])
            if causes:
                yield _Finding(record, causes)

    def _causes(self, record: Record, start: Record | None) -> list[Cause]:
        """Returns the causes that lie in the object itself, rather than in the objects that it waits for."""
        ref = record.ref
        view = self._graph.clusters[record.cluster]
        blockers = self._blocked.get(record.id, [])
        causes = [Cause(b.ref, b.reason, b.message, b.remedy) for b in blockers[:_SHOWN]]
        if view.contact is not Contact.READY:
            why = view.error or "no contact"
            message = f"{describe_cluster(view.name)}, where {ref} was last seen, cannot be read: {why}"
            return [Cause(f"{view.name}:", Reason.UNREACHABLE, message, "restore the connection to it"), *causes]
        causes += self._knowledge.diagnose(record)
        if causes or record.id in self._waiting:
            return causes
        if record.terminating:
            message = f"{ref} is terminating, and nothing is seen to hold it"
            return [Cause(ref, Why.IN_PROGRESS, message, culprit=f"terminating {record.type}")]
        if record is start:
            return []
        waiter, obstacle = self._via[record.id]
        if obstacle.reason is Reason.DEPENDENT:
            message = f"{ref} still needs {waiter.ref} ({obstacle.detail})"
            return [Cause(ref, Reason.DEPENDENT, message, f"delete it first: {unwind('delete', ref)}")]
        if obstacle.reason is Why.CONTENTS:
            message = f"Kubernetes has yet to delete {ref}, and nothing stands in its way"
        else:
            message = f"{ref} has to be deleted before {waiter.ref}, and nothing stands in its way"
        return [Cause(ref, Why.IN_PROGRESS, message, culprit=f"before {waiter.ref}")]

    def _tree(self, start: Record, findings: list[_Finding]) -> tuple[Cause, ...]:
        """Nests each finding under the chain of waits that leads to it from `start`, and shortens long chains."""
        causes: list[Cause] = []
        for record, below in findings:
            path = []
            while record.id != start.id:
                record, obstacle = self._via[record.id]
                path.append(_link(record, obstacle))
            if (between := len(path) - 2 * _PATH_ENDS) > 1:
                skipped = Cause(path[_PATH_ENDS].ref, Why.WAITS, f"{between} more objects wait, each for the next")
                path[_PATH_ENDS:-_PATH_ENDS] = [skipped]
            for link in path:
                below = (replace(link, causes=below),)
            causes += below
        return _merged(causes)


def _kept(step: Step) -> Cause:
    record = step.record
    ruling = step.ruling
    if ruling and ruling.marked_with and ruling.policy is Policy.RETAIN:
        remedy = f"to let it go, remove its marker {ruling.marked_with[0]}: {kubectl('edit', record)}"
    elif step.is_key:
        remedy = f"save it and then, to let it go: {kubectl('annotate', record, POLICY_ANNOTATION + '=Delete')}"
    else:
        remedy = how_to_unprotect(record, ruling) if ruling else ""
    return Cause(record.ref, Why.KEPT, f"{record.ref} is kept: {step.reason}", remedy)


def _link(waiter: Record, obstacle: Obstacle) -> Cause:
    """Returns the cause that says which object the waiter waits for."""
    return Cause(
        obstacle.record.ref, obstacle.reason, f"{waiter.ref} waits for {obstacle.record.ref} ({obstacle.detail})"
    )


def _merged(causes: Iterable[Cause]) -> tuple[Cause, ...]:
    """Merges the paths that start with the same cause."""
    below: dict[Cause, list[Cause]] = defaultdict(list)
    for cause in causes:
        below[replace(cause, causes=())] += cause.causes
    return ranked(replace(cause, causes=_merged(children)) for cause, children in below.items())
