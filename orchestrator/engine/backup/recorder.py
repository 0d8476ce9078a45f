"""Keeps one run's receipt, and has its objects saved before the run writes to them."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.plan import Action, Plan, Step
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB
from orchestrator.engine.backup.entries import describe_loss
from orchestrator.engine.backup.format import RECEIPT, Fate, Outcome, Receipt, Store, StoreError, encode, now
from orchestrator.engine.backup.intents import Intents, is_safety_copy
from orchestrator.engine.backup.writer import BackupWriter
from orchestrator.engine.cache.clusters import ClusterSet

# The receipt is rewritten whole, so a large one is written less often.
_EVERY = 2.0
_EVERY_FOR_EACH_OBJECT = 0.002


class Recorder:
    """A context manager: inside it, the receipt follows the graph.

    `receipt` is a new one, or that of the run which this one resumes. It is written to each of `stores`.
    `on_failure` hears when a store cannot be written. Unless it raises, the run goes on with no backup there.
    """

    def __init__(
        self,
        clusters: ClusterSet,
        receipt: Receipt,
        stores: Sequence[Store],
        backup: BackupWriter | None,
        on_failure: Callable[[Store, StoreError], None],
    ) -> None:
        self.receipt = receipt
        self.backup = backup
        self._graph = clusters.graph
        self._stores = stores
        self._on_failure = on_failure
        self._outcomes = {identify(_cluster_of(each), each.uid): each for each in receipt.objects}
        self._steps: dict[Id, Step] = {}  # the latest for each object that has yet to go
        # The objects that a step which was allowed to write may delete. An earlier process may have allowed any.
        self._reached = {id for id, outcome in self._outcomes.items() if not outcome.untouched}
        self._is_asked_before_writes = False
        self._intents: Intents | None = None
        self._written_at: float | None = None
        self._changed = True
        self._lock = asyncio.Lock()

    def __enter__(self) -> Self:
        self._graph.observers.append(self._observe)
        return self

    def __exit__(self, *_: object) -> None:
        self._graph.observers.remove(self._observe)

    async def read_ahead(self, plan: Plan) -> None:
        """Reads what `save` will need, and writes nothing. Call it while nothing else uses this recorder."""
        if self.backup:
            await self.backup.read(self.follow(plan))

    def covers(self, plan: Plan, id: Id, latest: bool = False) -> bool:
        """Whether a step may be worked on: all that it affects is saved and, with `latest`, unchanged since."""
        intents = self.follow(plan)
        backup = self.backup
        if self._written_at is None:
            return False
        if backup is None:
            return True
        affected = intents.affected(id)
        self._is_asked_before_writes = True
        self._reached.update(record.id for record in affected)
        return all(backup.has(intents, record, latest) for record in affected)

    async def save(self, plan: Plan, id: Id | None = None) -> None:
        """Saves whatever is new in the plan, and what has changed of all that one step affects.

        Raises StoreError, or KubeError if what that step affects cannot be read.
        """
        intents = self.follow(plan)
        if self._written_at is None:
            await self.write()
        if backup := self.backup:
            try:
                await backup.save(intents, intents.affected(id) if id else [])
            except StoreError as error:
                self._failed(backup.store, error)

    def pending(self) -> set[Id]:
        """Returns the objects that the receipt has as still to go."""
        return {id for id, outcome in self._outcomes.items() if outcome.fate is Fate.PENDING}

    async def write_when_due(self) -> None:
        pause = _EVERY + _EVERY_FOR_EACH_OBJECT * len(self._outcomes)
        if self._written_at is not None and time.monotonic() - self._written_at > pause:
            await self.write()

    async def finish(self, result: str) -> None:
        """Writes the receipt as the run leaves it. Raises StoreError."""
        planned = self._intents.plan.steps if self._intents else self._outcomes
        for id, outcome in self._outcomes.items():
            # The event for an object can trail that of its container, and an earlier process may have seen neither.
            step = self._steps.get(id)
            container = step and step.container and self._outcomes.get(step.container.id)
            if outcome.fate is Fate.PENDING and (container.time if container else self._is_gone(id, outcome)):
                self._mark_gone(id, outcome)
            elif outcome.fate is Fate.PENDING and id in self._graph.records and id not in planned:
                outcome.fate = Fate.KEPT
                outcome.reason = "it left the scope"
                outcome.destroys = ""
            elif outcome.fate is Fate.KEPT and self._was_deleted(id, outcome):
                outcome.fate = Fate.DELETED
                outcome.reason = "it was to be kept, and someone else deleted it"
            outcome.untouched = outcome.fate is Fate.PENDING and self._is_untouched(id)
        self.receipt.result = result
        self._changed = True
        await self.write()

    async def write(self) -> None:
        """Writes the receipt, if it has changed. Raises StoreError."""
        async with self._lock:
            if not self._changed and self._written_at is not None:
                return
            self._changed = False
            receipt = self.receipt
            receipt.objects = list(self._outcomes.values())
            receipt.updated_at = now()
            receipt.counts = dict(Counter(outcome.fate for outcome in receipt.objects))
            receipt.files = self.backup.files if self.backup else receipt.files
            data = encode(receipt)
            for store in self._stores:
                try:
                    await store.write(RECEIPT, data)
                except StoreError as error:
                    self._changed = True
                    self._failed(store, error)
            self._written_at = time.monotonic()

    def follow(self, plan: Plan) -> Intents:
        """Takes a plan's objects into the receipt."""
        if self._intents is None or self._intents.plan is not plan:
            self._intents = Intents(self._graph, plan)
            for id, step in plan.steps.items():
                self._take_step(id, step)
        return self._intents

    def _take_step(self, id: Id, step: Step) -> None:
        last = self._steps.get(id)
        known = self._outcomes.get(id)
        if (last and _is_alike(last, step)) or (known and known.time) or is_safety_copy(step.record):
            return
        self._steps[id] = step
        self._outcomes[id] = _planned(step, known)
        self._changed = True

    def _failed(self, store: Store, error: StoreError) -> None:
        self._on_failure(store, error)
        if self.backup and self.backup.store is store:
            self.backup = None

    def _observe(self, old: Record | None, new: Record | None) -> None:
        if old and not new and not self._graph.is_hiding:
            outcome = self._outcomes.get(old.id)
            if outcome and outcome.fate is Fate.PENDING:
                self._mark_gone(old.id, outcome)

    def _mark_gone(self, id: Id, outcome: Outcome) -> None:
        self._steps.pop(id, None)
        outcome.fate = Fate.ORPHANED if outcome.reason else Fate.DELETED
        outcome.time = now()
        self._changed = True

    def _is_untouched(self, id: Id) -> bool:
        """Whether the run is known to have done nothing that deletes an object."""
        return self._is_asked_before_writes and self.backup is not None and id not in self._reached

    def _was_deleted(self, id: Id, outcome: Outcome) -> bool:
        """Whether a kept object is terminating or gone. One that merely cannot be seen any more is neither."""
        if record := self._graph.records.get(id):
            return record.terminating
        step = self._steps.get(id)
        view = self._graph.clusters.get(_cluster_of(outcome))
        hidden = step and view and not view.can_see(step.record.type.key, step.record.namespace)
        return self._is_gone(id, outcome) and not hidden

    def _is_gone(self, id: Id, outcome: Outcome) -> bool:
        cluster = _cluster_of(outcome)
        view = self._graph.clusters.get(cluster)
        return id not in self._graph.records and view is not None and (not view.error or self._graph.has_ended(cluster))


def _is_alike(one: Step, other: Step) -> bool:
    return one.action is other.action and one.destroys == other.destroys


def _planned(step: Step, known: Outcome | None) -> Outcome:
    record = step.record
    if step.action is Action.KEEP:
        return Outcome(record.ref, record.uid, Fate.KEPT, reason=step.reason)
    if step.leaves:
        return Outcome(record.ref, record.uid, Fate.PENDING, reason=step.leaves.why)
    return Outcome(
        record.ref, record.uid, Fate.PENDING, destroys=describe_loss(step) or (known.destroys if known else "")
    )


def _cluster_of(outcome: Outcome) -> str:
    cluster, colon, _ = outcome.ref.partition("/")[0].partition(":")
    return cluster if colon else HUB
