"""Lists the runs whose receipts are in a namespace's Secrets, whether or not their Teardowns still exist."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection

from orchestrator.engine.backup.format import RECEIPT, Damaged
from orchestrator.engine.backup.reading import parse_receipt
from orchestrator.engine.backup.secret_store import PART_LABEL, RUN_LABEL, SecretStore, chunk_of, list_chunks
from orchestrator.engine.backup.summary import PastRun
from orchestrator.kube.client import Client, Object


async def read_stored_runs(
    client: Client, namespace: str, on_damage: Callable[[Damaged], None], uids: Collection[str] = ()
) -> list[PastRun]:
    """Reads every run, or those of the Teardowns with these UIDs. Raises StoreError."""
    chosen = f"{RUN_LABEL} in ({','.join(uids)})" if uids else RUN_LABEL
    chunks: dict[str, list[Object]] = defaultdict(list)
    for secret in await list_chunks(client, namespace, f"{chosen},{PART_LABEL}=receipt", full=True):
        chunks[secret["metadata"]["labels"][RUN_LABEL]].append(secret)
    runs = []
    for uid, secrets in chunks.items():
        try:
            store = SecretStore(client, namespace, chunk_of(secrets[0]).teardown, uid)
            if data := (await store.files_in(secrets)).get(RECEIPT):
                runs.append(await asyncio.to_thread(_past_run, store, data))
        except Damaged as error:
            on_damage(error)
    return runs


def _past_run(store: SecretStore, data: bytes) -> PastRun:
    receipt = parse_receipt(data, store.location)
    store.identify(receipt)
    return PastRun(receipt)
