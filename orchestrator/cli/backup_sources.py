"""Opens what `unwind restore` is given: a run on disk, a Teardown or a TeardownRequest."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from typing import NamedTuple

from orchestrator.cli.credentials import hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.cli.state import find_run, receipt_of
from orchestrator.core.model.commands import kubectl_in
from orchestrator.core.model.fields import first
from orchestrator.core.model.references import HUB, InputError, escape_ref, parse_ref
from orchestrator.engine.backup.folders import FolderStore
from orchestrator.engine.backup.format import Damaged, Receipt, Store, StoreError
from orchestrator.engine.backup.reading import Backup, read_backup
from orchestrator.engine.backup.secret_store import find_store
from orchestrator.engine.resources import REQUESTS, TEARDOWNS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import ApiError


class Source(NamedTuple):
    store: Store
    receipt: Receipt
    backup: Backup


@asynccontextmanager
async def open_source(access: ClusterFlags, text: str, namespace: str | None) -> AsyncIterator[Source]:
    """Reads a run that has ended. While the block runs, no other process can resume, restore or prune one on disk."""
    with ExitStack() as locks:
        try:
            source = await _open(access, text, namespace, locks)
        except (Damaged, StoreError) as error:
            raise Stop(Exit.REFUSED, f"{error}. Nothing was changed") from None
        yield source


async def _open(access: ClusterFlags, text: str, namespace: str | None, locks: ExitStack) -> Source:
    type, slash, name = text.partition("/")
    kind = type.lower().removesuffix(".unwind.dev").removesuffix("s") if slash else ""
    if kind not in ("teardown", "teardownrequest"):
        store = await find_run(text)
        receipt = await receipt_of(store)
        if not receipt.teardown:
            return await _read_folder(store, receipt, locks)
        # The run was handed to the daemon with --submit.
        if (server := (await hub_credentials(access)).server) != receipt.server:
            raise InputError(f"that run was submitted to {receipt.server}, not {server}; run: {receipt.restore}")
        tenant, _, name = receipt.teardown.rpartition("/")
        kind = "teardownrequest" if tenant else "teardown"
        namespace = tenant or namespace
    credentials = await hub_credentials(access)
    async with Client(credentials) as hub:
        if kind == "teardown":
            return await _read_teardown(hub, name, namespace)
        return await _read_request(hub, namespace or credentials.namespace, name)


async def _read_folder(store: FolderStore, receipt: Receipt, locks: ExitStack) -> Source:
    if receipt.backup and not (store.path / "manifests").is_dir():
        # The history has only the receipt of a run with --backup DIR.
        store = FolderStore(store.path / receipt.backup)
    if store.path.is_dir() and not store.acquire():
        raise Stop(
            Exit.REFUSED,
            f"run {receipt.run} is still going, or is being restored. Wait for it or stop it, and run this again",
        )
    locks.callback(store.release)
    return await _read(store)


async def _read_teardown(hub: Client, name: str, namespace: str | None) -> Source:
    """Reads a Teardown's backup. Only the daemon's namespace is searched, as anyone could plant one in their own."""
    try:
        teardown = await hub.get(TEARDOWNS, "", name)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        teardown = None
    _refuse_if_going(teardown, f"teardown/{name}")
    namespace = namespace or first(teardown, "status.backupNamespace") or "unwind-system"
    if store := await find_store(hub, namespace, name, first(teardown, "metadata.uid") or ""):
        return await _read(store)
    raise InputError(
        f"namespace {namespace} has no backup of teardown/{name}; if the daemon's is another, give it with -n"
    )


async def _read_request(hub: Client, namespace: str, name: str) -> Source:
    """Reads a request's backup, and refuses one that names anything outside its namespace: a tenant can write it."""
    request = await hub.get(REQUESTS, namespace, name)
    _refuse_if_going(request, f"teardownrequest/{name}", "-n", namespace)
    store = await find_store(hub, namespace, f"{namespace}/{name}", first(request, "metadata.uid") or "")
    if store is None:
        raise InputError(f"namespace {namespace} has no backup of teardownrequest/{name}")
    source = await _read(store)
    for ref, saved in source.backup.objects.items():
        if saved.cluster != HUB or parse_ref(escape_ref(ref)).namespace != namespace:
            raise Damaged(f"{store.location} names {ref}, which is outside its namespace")
    # It was read from the cluster that it is about, which the tenant may have no other way to identify.
    source.backup.clusters = {}
    return source


def _refuse_if_going(teardown: Object | None, *handle: str) -> None:
    if teardown and first(teardown, "status.phase") not in ("Completed", "Failed", "Expired"):
        cancel = kubectl_in(HUB, "delete", *handle)
        raise Stop(
            Exit.REFUSED, f"{handle[0]} has not finished, and would go on deleting. Wait, or cancel it: {cancel}"
        )


async def _read(store: Store) -> Source:
    receipt = await receipt_of(store)
    backup = await read_backup(store, receipt.files, receipt.key)
    if not backup.objects:
        raise Stop(Exit.REFUSED, f"{store.location} has no manifests: none were saved, or they have expired")
    return Source(store, receipt, backup)
