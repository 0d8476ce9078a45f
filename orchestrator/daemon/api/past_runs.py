"""Serves receipts, and lists the runs that have one. A receipt outlives its Teardown, whose name may be used again."""

import asyncio
from collections import defaultdict
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import of_type
from orchestrator.core.model.references import HUB
from orchestrator.daemon.api.listings import page_of
from orchestrator.daemon.api.shapes import Page, Refusal, SearchQuery, Shape
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.engine.backup.format import Damaged, Receipt, StoreError, Summary
from orchestrator.engine.backup.reading import read_receipt
from orchestrator.engine.backup.secret_store import PART_LABEL, RUN_LABEL, find_store, is_uid
from orchestrator.engine.backup.stored_runs import read_stored_runs
from orchestrator.engine.backup.summary import PastRun
from orchestrator.packs.kubernetes.kinds import SECRET

_READ_AT_ONCE = 50
_LAST_SECOND = 10**11

# A run's namespace, and its Teardown's UID.
_Key = tuple[str, str]


class ReceiptQuery(Shape, frozen=True):
    uid: Annotated[str, Meta(description="The Teardown's UID. By default, the latest with this name.")] = ""


class PastRuns:
    """A receipt is read again only when its Secrets have changed."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._runs: dict[_Key, PastRun] = {}
        self._read_from: dict[_Key, set[str]] = {}  # the UIDs of each run's Secrets
        self._lock = asyncio.Lock()

    async def receipt(self, query: ReceiptQuery, name: str) -> Receipt:
        """Who asked and who approved, and each object's fate. It outlives its Teardown, and holds no manifest."""
        replica = self._replica
        uid = query.uid or first(replica.teardowns.objects.get(name), "metadata.uid") or ""
        try:
            store = await find_store(replica.client, self._namespace_of(name), name, uid)
            receipt = store and await read_receipt(store)
        except (Damaged, StoreError) as error:
            raise Refusal(503, str(error)) from None
        if not (store and receipt):
            raise Refusal(404, f"Teardown {name} has no receipt: it has not begun, or there is no such Teardown")
        store.identify(receipt)
        return receipt

    async def runs(self, query: SearchQuery) -> Page[Summary]:
        """The runs that have a receipt, the newest first. A search also looks at their objects."""
        try:
            async with self._lock:
                await self._refresh()
        except StoreError as error:
            raise Refusal(503, str(error)) from None
        summaries = (run.summary for run in self._runs.values() if run.matches(query.search))
        found = {f"{_newest_first(each.started_at)} {each.run}": each for each in summaries}
        return page_of(found, query, found.__getitem__)

    async def _refresh(self) -> None:
        stored = self._stored()
        self._runs = {key: run for key, run in self._runs.items() if key in stored}
        self._read_from = {key: secrets for key, secrets in self._read_from.items() if key in stored}
        due: dict[str, list[str]] = defaultdict(list)
        for (namespace, uid), secrets in stored.items():
            if self._read_from.get((namespace, uid)) != secrets:
                due[namespace].append(uid)
        for namespace, uids in due.items():
            for start in range(0, len(uids), _READ_AT_ONCE):
                batch = uids[start : start + _READ_AT_ONCE]
                await self._read(namespace, batch)
                self._read_from |= {(namespace, uid): stored[namespace, uid] for uid in batch}

    async def _read(self, namespace: str, uids: list[str]) -> None:
        for run in await read_stored_runs(self._replica.client, namespace, _warn, uids):
            # A tenant can write the Secrets in their namespace, and must not pass one off as another's run.
            if self._namespace_of(run.summary.teardown) == namespace:
                self._runs[namespace, run.summary.uid] = run

    def _stored(self) -> dict[_Key, set[str]]:
        stored: dict[_Key, set[str]] = defaultdict(set)
        for secret in self._replica.clusters.graph.tagged(of_type(HUB, SECRET)):
            if secret.labels.get(PART_LABEL) == "receipt" and is_uid(uid := secret.labels.get(RUN_LABEL, "")):
                stored[secret.namespace, uid].add(secret.uid)
        return stored

    def _namespace_of(self, teardown: str) -> str:
        return teardown.rpartition("/")[0] or self._replica.settings.namespace


def _newest_first(time: datetime) -> str:
    return f"{_LAST_SECOND - time.timestamp():016.3f}"


def _warn(error: Damaged) -> None:
    log.warning("cannot read a receipt", error=str(error))
