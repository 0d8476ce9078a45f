"""Gives each Teardown its backup and its receipt, and removes them when their time is up."""

import asyncio
from collections import defaultdict
from datetime import datetime
from functools import partial

import msgspec

from orchestrator.core.explain.trash import list_trash
from orchestrator.core.model.references import InputError
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.logs import warn_on
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import OWN_LABELS, Replica
from orchestrator.daemon.source import originator_of
from orchestrator.daemon.tenants.backups import TenantStore
from orchestrator.daemon.tenants.viewer import Viewer
from orchestrator.engine.backup.format import UNKNOWN, VERSION, Receipt, Store, StoreError, now
from orchestrator.engine.backup.reading import read_receipt
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.backup.requester import signers
from orchestrator.engine.backup.retention import Usage, expired, may_be_in_trash
from orchestrator.engine.backup.secret_store import (
    PART_LABEL,
    RUN_LABEL,
    WritableSecretStore,
    chunk_of,
    is_of_runs,
    list_chunks,
)
from orchestrator.engine.backup.stored_runs import read_stored_runs
from orchestrator.engine.backup.writer import BackupWriter
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.results import Result
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import SECRETS
from orchestrator.engine.tasks import listening
from orchestrator.engine.teardown_spec import TeardownSpec
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import KubeError

_PRUNE_PAUSE = 2.0
_logging_failure = partial(warn_on, (KubeError, StoreError, InputError), "cannot prune backups")
# On the Secrets of a request. Its value is the instance that removes them.
_REQUEST_LABEL = "unwind.dev/backup-instance"


class SecretBackup:
    """Keeps one Teardown's backup and receipt in Secrets. It begins where the last leader left off.

    Methods raise KubeError or StoreError.
    """

    def __init__(self, replica: Replica, teardown: Object, viewer: Viewer | None) -> None:
        """For a TeardownRequest, `viewer` acts as its account and writes the files into its namespace."""
        self._replica, self._name = replica, key_of(teardown)
        settings, client = replica.settings, replica.clusters.hub.client
        self._namespace = viewer.namespace if viewer else settings.namespace
        labels, writer = ({_REQUEST_LABEL: settings.instance}, viewer.client) if viewer else (OWN_LABELS, client)
        self._secrets = WritableSecretStore(
            client, self._namespace, teardown, labels, settings.backup_bytes, writer, _remove
        )
        self._store: Store = TenantStore(self._secrets, viewer) if viewer else self._secrets
        self._recorder: Recorder | None = None
        self._spec: TeardownSpec | None = None

    def assume_empty(self) -> None:
        """Call it for a Teardown that no leader has attended to."""
        self._secrets.assume_empty()

    async def recorder(self, teardown: Object, spec: TeardownSpec, digest: str) -> Recorder:
        """Returns the recorder, set to the spec as it is now."""
        recorder = self._recorder = self._recorder or (await self._open(teardown)).__enter__()
        receipt = recorder.receipt
        if (spec, digest) != (self._spec, receipt.digest):
            policy = f"{self._replica.settings.instance}-signatures"
            receipt.requester, receipt.approver = await signers(self._replica.client, policy, teardown)
            if receipt.requester == UNKNOWN and (originator := originator_of(teardown)):
                receipt.requester = originator
                receipt.approver = receipt.approver if spec.approved_digest else originator
            receipt.options = {key: value for key, value in msgspec.to_builtins(spec).items() if key != "targets"}
            await self._set_backup(recorder, spec)
            self._secrets.identify(receipt)
            self._spec, receipt.digest = spec, digest
        return recorder

    async def finish(self, teardown: Object, spec: TeardownSpec, digest: str, result: Result) -> None:
        recorder = await self.recorder(teardown, spec, digest)
        await recorder.finish(result.in_receipt)

    def close(self) -> None:
        if self._recorder:
            self._recorder.__exit__()

    async def _open(self, teardown: Object) -> Recorder:
        clusters = self._replica.clusters
        if (receipt := await read_receipt(self._store)) is None:
            targets = [each.get("ref") or msgspec.json.encode(each).decode() for each in teardown["spec"]["targets"]]
            receipt = Receipt(VERSION, self._store.location, targets, now(), clusters.hub.server, self._name)
        return Recorder(clusters, receipt, [self._store], None, self._failed)

    async def _set_backup(self, recorder: Recorder, spec: TeardownSpec) -> None:
        if spec.backup == "None":
            recorder.backup = None
            return
        if recorder.backup is None:
            writer = BackupWriter(self._replica.clusters, self._store, with_secrets=False)
            await writer.resume(recorder.receipt.files)
            recorder.backup = writer
        recorder.backup.save_secrets(spec.backup == "WithSecrets")
        recorder.receipt.backup = self._store.location

    def _failed(self, _: Store, error: StoreError) -> None:
        """Reports a failed write, and raises if the Teardown has a backup. A receipt alone does not stop it."""
        self._replica.clusters.monitor.save_failed(str(error), self._name)
        if self._recorder and self._recorder.backup:
            raise error


async def prune_backups(replica: Replica) -> None:
    changed = asyncio.Event()

    def notice(name: str) -> None:
        if (teardown := replica.teardowns.objects.get(name)) is None or is_finished(teardown):
            changed.set()

    async def reconcile() -> bool:
        with _logging_failure():
            await _prune(replica, await list_chunks(replica.client, replica.settings.namespace))
            return True
        return False

    with listening(replica.teardowns.listeners, notice):
        await reconcile_forever(reconcile, changed, _PRUNE_PAUSE)


async def prune_tenants_backups(replica: Replica) -> None:
    """Prunes each namespace to its own size limit. It lists Secrets everywhere, so it runs only on a timer."""

    async def reconcile() -> bool:
        namespaces = defaultdict(list)
        selector = f"{RUN_LABEL},{_REQUEST_LABEL}={replica.settings.instance}"
        for place in replica.confinement.places():
            with _logging_failure():
                for secret in await list_chunks(replica.client, place, selector):
                    namespaces[secret["metadata"]["namespace"]].append(secret)
        for chunks in namespaces.values():
            with _logging_failure():
                await _prune(replica, chunks)
        return True

    await reconcile_forever(reconcile, asyncio.Event(), _PRUNE_PAUSE)


async def _prune(replica: Replica, chunks: list[Object]) -> None:
    due = _due(replica, chunks)
    runs = {secret["metadata"]["labels"][RUN_LABEL] for secret in due if not _is_of_request(secret)}
    spared = {uid for uid in runs if await _awaits_purge(replica, uid)}
    for secret in due:
        if secret["metadata"]["labels"][RUN_LABEL] not in spared:
            await _remove(replica.clusters.hub.client, secret)


def _is_of_request(secret: Object) -> bool:
    return _REQUEST_LABEL in secret["metadata"]["labels"]


async def _awaits_purge(replica: Replica, uid: str) -> bool:
    """Whether a run's receipt names a volume that may be in the trash, though the graph shows no mark of that run."""
    runs = await read_stored_runs(replica.client, replica.settings.namespace, lambda _: None, [uid])
    return any(may_be_in_trash(replica.clusters.graph, volume) for run in runs for volume in run.trashed)


def _due(replica: Replica, chunks: list[Object]) -> list[Object]:
    """Returns the Secrets to delete. An unfinished Teardown keeps all, and a finished one its receipt.

    A run with a volume in the trash keeps all too, since its backup has that volume's claim and keys.
    """
    trash = list_trash(replica.clusters.graph, now().timestamp())
    trashing = {each.mark.run for each in trash if each.mark}
    teardowns = {each["metadata"]["uid"]: each for each in replica.teardowns.objects.values()}
    runs: dict[str, list[Object]] = defaultdict(list)
    for secret in chunks:
        runs[secret["metadata"]["labels"][RUN_LABEL]].append(secret)

    def usage(uid: str) -> Usage:
        written = datetime.fromisoformat(max(secret["metadata"]["creationTimestamp"] for secret in runs[uid]))
        size = sum(chunk_of(secret).size for secret in runs[uid])
        is_running = uid in teardowns and not is_finished(teardowns[uid])
        return Usage(uid, (now() - written).total_seconds(), size, is_running or is_of_runs(runs[uid][0], trashing))

    settings = replica.settings
    return [
        secret
        for uid in expired(map(usage, runs), settings.backup_days * 86400, settings.backup_bytes)
        for secret in runs[uid]
        if uid not in teardowns or secret["metadata"]["labels"].get(PART_LABEL) != "receipt"
    ]


async def _remove(client: Client, secret: Object) -> None:
    metadata = secret["metadata"]
    await delete_own(client, SECRETS, metadata["name"], metadata["uid"], metadata["namespace"])
