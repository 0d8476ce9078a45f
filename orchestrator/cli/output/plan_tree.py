"""Prints the order of a plan as a tree. Beneath each step stands what it waits for, and why.

A step is spelled out once. Children that their owner takes, and contents that their container takes, are summed up
on one line beneath it.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import cache

from orchestrator.cli.output.terminal import Line, Part
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Barrier, Plan, Step, Wait
from orchestrator.core.model.records import Record

_DEEPEST = 12
_NAMED = 4


class PlanTree:
    def __init__(self, plan: Plan) -> None:
        self._steps = plan.steps
        self._taken: dict[Id, list[Record]] = defaultdict(list)
        self._waits: dict[Id, dict[Id, Wait]] = {}
        self._remark_on = cache(_barrier_remark)  # many steps share one barrier
        self._shown: set[Id] = set()
        self._roots: deque[Step] = deque()
        heads: dict[Id, Record] = {}
        for id, step in plan.steps.items():
            taker = step.container or (step.owner if step.cascade else None)
            head = heads[id] = heads.get(taker.id, taker) if taker else step.record
            if taker:
                self._taken[head.id].append(step.record)
            elif step.removes:
                waits = self._waits[id] = {}
                for wait in step.after:
                    first = heads.get(wait.record.id, wait.record)
                    waits.setdefault(first.id, wait if first.id == wait.record.id else Wait(first, wait.reason))

    def lines(self) -> Iterator[Line]:
        awaited = {first for waits in self._waits.values() for first in waits}
        self._roots.extend(self._steps[id] for id in self._waits if id not in awaited)
        self._shown.update(step.record.id for step in self._roots)
        while self._roots:
            step = self._roots.popleft()
            yield ["  ", *self._label(step.record), (f"  {step.reason}", "dim")]
            yield from self._branches(step, "  ", 1)

    def _branches(self, step: Step, indent: str, depth: int) -> Iterator[Line]:
        """Yields the tree's lines beneath one step: its remarks, then a branch for each wait that is not shown yet."""
        id = step.record.id
        remarks = [f"takes with it {_listing(self._taken[id])}"] if id in self._taken else []
        remarks += map(self._remark_on, step.barriers)
        # What another wait will show beneath itself is not given a branch of its own as well.
        waits = self._waits[id]
        nested = {first for other in waits if other not in self._shown for first in self._waits.get(other, ())}
        fresh = [wait for first, wait in reversed(waits.items()) if first not in self._shown and first not in nested]
        self._shown.update(wait.record.id for wait in fresh)
        branching = {wait.record.id for wait in fresh}
        others: dict[str, list[Record]] = defaultdict(list)
        for first, wait in waits.items():
            if first not in branching:
                others[wait.reason].append(wait.record)
        remarks += [f"after {_listing(records)}: {reason}" for reason, records in others.items()]

        for number, remark in enumerate(remarks, 1):
            yield [indent, "└─ " if number == len(remarks) and not fresh else "├─ ", (remark, "dim")]
        for wait in fresh:
            last = wait is fresh[-1]
            child = self._steps.get(wait.record.id)
            deferred = child is not None and depth == _DEEPEST and bool(self._waits.get(wait.record.id))
            reason = f"  {wait.reason}{'; continued below' if deferred else ''}"
            yield [indent, "└─ " if last else "├─ ", *self._label(wait.record), (reason, "dim")]
            if child and deferred:
                self._roots.append(child)
            elif child and wait.record.id in self._waits:
                yield from self._branches(child, indent + ("   " if last else "│  "), depth + 1)

    def _label(self, record: Record) -> list[Part]:
        step = self._steps.get(record.id)
        if step is None:
            return [record.ref, (" [not being deleted]", "red")]
        if step.data_at_risk:
            return [record.ref, (" [data]", "red")]
        return [record.ref] if step.action is Action.DELETE else [record.ref, (f" [{step.action}]", "yellow")]


def _barrier_remark(barrier: Barrier) -> str:
    return f"after {_listing([wait.record for wait in barrier.waits])}: {barrier.waits[0].reason}"


def _listing(records: list[Record]) -> str:
    if len(records) <= _NAMED:
        return ", ".join(record.ref for record in records)
    kinds = Counter(record.type for record in records)
    return ", ".join(f"{n:,} {type.plural if n > 1 else type.kind.lower()}" for type, n in kinds.most_common())
