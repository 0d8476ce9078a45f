"""Opens what `unwind restore` or `unwind history` is given: a run on disk, a Teardown or a TeardownRequest."""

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
from orchestrator.engine.backup.secret_store import SecretStore, find_store
from orchestrator.engine.resources import REQUESTS, TEARDOWNS
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import ApiError

DAEMONS_NAMESPACE = "unwind-system"


class BackupSource(NamedTuple):
    store: Store
    receipt: Receipt
    backup: Backup


@asynccontextmanager
async def open_source(access: ClusterFlags, text: str, namespace: str | None) -> AsyncIterator[BackupSource]:
    """Reads a run that has ended. While the block runs, no other process can resume, restore or prune one on disk."""
    with ExitStack() as locks:
        try:
            source = await _open(access, text, namespace, locks)
        except (Damaged, StoreError) as error:
            raise Stop(Exit.REFUSED, f"{error}. Nothing was changed") from None
        yield source


def names_a_teardown(text: str) -> bool:
    return _kind_of(text) in ("teardown", "teardownrequest")


async def read_teardowns_receipt(access: ClusterFlags, text: str, namespace: str | None) -> Receipt:
    """Reads the receipt of `teardown/NAME` or `teardownrequest/NAME`. Raises Damaged or StoreError."""
    credentials = await hub_credentials(access)
    async with Client(credentials) as hub:
        store, _ = await _find(hub, text, namespace, credentials.namespace)
        receipt = await receipt_of(store)
    store.identify(receipt)
    return receipt


def _kind_of(text: str) -> str:
    type, slash, _ = text.partition("/")
    return type.lower().removesuffix(".unwind.dev").removesuffix("s") if slash else ""


async def _open(access: ClusterFlags, text: str, namespace: str | None, locks: ExitStack) -> BackupSource:
    """Opens the backup that `text` names, from a folder on disk or from the hub's Secrets."""
    if not names_a_teardown(text):
        store = await find_run(text)
        receipt = await receipt_of(store)
        if not receipt.teardown:
            return await _read_folder(store, receipt, locks)
        # The run was handed to the daemon with --submit.
        if (server := (await hub_credentials(access)).server) != receipt.server:
            raise InputError(f"that run was submitted to {receipt.server}, not {server}; run: {receipt.restore}")
        tenant, _, name = receipt.teardown.rpartition("/")
        text = f"teardownrequest/{name}" if tenant else f"teardown/{name}"
        namespace = tenant or namespace
    credentials = await hub_credentials(access)
    async with Client(credentials) as hub:
        secrets, teardown = await _find(hub, text, namespace, credentials.namespace)
        _refuse_if_going(teardown)
        source = await _read(secrets)
    if _kind_of(text) == "teardownrequest":
        _confine(source, namespace or credentials.namespace)
    return source


async def _read_folder(store: FolderStore, receipt: Receipt, locks: ExitStack) -> BackupSource:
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


async def _find(hub: Client, text: str, namespace: str | None, own_namespace: str) -> tuple[SecretStore, Object | None]:
    """Returns the store of `KIND/NAME` or `KIND/NAME@UID`, and its Teardown or request if that still exists.

    For a Teardown only the daemon's namespace is searched, as anyone could plant a backup in their own.
    """
    name, _, uid = text.partition("/")[2].partition("@")
    tenant = (namespace or own_namespace) if _kind_of(text) == "teardownrequest" else ""
    try:
        teardown = await hub.get(REQUESTS if tenant else TEARDOWNS, tenant, name)
    except ApiError as error:
        if tenant or error.status not in (403, 404):
            raise
        teardown = None
    namespace = tenant or namespace or first(teardown, "status.backupNamespace") or DAEMONS_NAMESPACE
    present = first(teardown, "metadata.uid") or ""
    if store := await find_store(hub, namespace, f"{tenant}/{name}" if tenant else name, uid or present):
        return store, teardown if uid in ("", present) else None
    hint = "" if tenant else "; if the daemon's is another, give it with -n"
    raise InputError(f"namespace {namespace} has no backup of {_kind_of(text)}/{name}{hint}")


def _confine(source: BackupSource, namespace: str) -> None:
    """Refuses a request's backup that names anything outside its namespace: a tenant can write it."""
    for ref, saved in source.backup.objects.items():
        if saved.cluster != HUB or parse_ref(escape_ref(ref)).namespace != namespace:
            raise Damaged(f"{source.store.location} names {ref}, which is outside its namespace")
    # It was read from the cluster that it is about, which the tenant may have no other way to identify.
    source.backup.clusters = {}


def _refuse_if_going(teardown: Object | None) -> None:
    if teardown is None or first(teardown, "status.phase") in ("Completed", "Failed", "Expired"):
        return
    name = teardown["metadata"]["name"]
    tenant = teardown["metadata"].get("namespace")
    handle = (f"teardownrequest/{name}", "-n", tenant) if tenant else (f"teardown/{name}",)
    cancel = kubectl_in(HUB, "delete", *handle)
    raise Stop(Exit.REFUSED, f"{handle[0]} has not finished, and would go on deleting. Wait, or cancel it: {cancel}")


async def _read(store: Store) -> BackupSource:
    receipt = await receipt_of(store)
    backup = await read_backup(store, receipt.files, receipt.key, receipt.objects)
    if not backup.objects:
        raise Stop(Exit.REFUSED, f"{store.location} has no manifests: none were saved, or they have expired")
    return BackupSource(store, receipt, backup)
