"""Keeps one run's receipt, and has its objects saved before the run writes to them."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Self

from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Plan
from orchestrator.engine.backup.format import RECEIPT, UNFINISHED, Receipt, Store, StoreError, encode, now
from orchestrator.engine.backup.intents import Intents
from orchestrator.engine.backup.ledger import Ledger
from orchestrator.engine.backup.summary import sum_up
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
        self.ledger = Ledger(clusters.graph, receipt.objects)
        self._graph = clusters.graph
        self._stores = stores
        self._on_failure = on_failure
        self._is_asked_before_writes = False
        self._intents: Intents | None = None
        self._written_at: float | None = None
        self._lock = asyncio.Lock()

    def __enter__(self) -> Self:
        self.ledger.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.ledger.__exit__()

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
        self.ledger.reached.update(record.id for record in affected)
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

    async def write_when_due(self) -> None:
        pause = _EVERY + _EVERY_FOR_EACH_OBJECT * len(self.ledger)
        if self._written_at is not None and time.monotonic() - self._written_at > pause:
            await self.write()

    async def finish(self, result: str) -> None:
        """Writes the receipt as the run leaves it. Raises StoreError."""
        self.ledger.close(self._intents.plan.steps if self._intents else None)
        self.ledger.changed = True
        self.receipt.result = result
        await self.write()

    async def write(self) -> None:
        """Writes the receipt, if it has changed. Raises StoreError."""
        async with self._lock:
            if not self.ledger.changed and self._written_at is not None:
                return
            self.ledger.changed = False
            receipt = self.receipt
            was_watched = self._is_asked_before_writes and self.backup is not None
            receipt.objects = self.ledger.outcomes(knows_untouched=was_watched and receipt.result != UNFINISHED)
            receipt.updated_at = now()
            receipt.files = self.backup.files if self.backup else receipt.files
            sum_up(receipt)
            data = encode(receipt)
            for store in self._stores:
                try:
                    await store.write(RECEIPT, data)
                except StoreError as error:
                    self.ledger.changed = True
                    self._failed(store, error)
            self._written_at = time.monotonic()

    def follow(self, plan: Plan) -> Intents:
        """Takes a plan's objects into the receipt."""
        if self._intents is None or self._intents.plan is not plan:
            self._intents = Intents(self._graph, plan)
            for step in plan.steps.values():
                self.ledger.take(step)
        return self._intents

    def _failed(self, store: Store, error: StoreError) -> None:
        """Reports a store's failure, and stops backing up to that store."""
        self._on_failure(store, error)
        if self.backup and self.backup.store is store:
            self.backup = None
