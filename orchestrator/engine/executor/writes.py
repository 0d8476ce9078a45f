"""Every DELETE that Unwind sends, and every write that a run or the guard makes to a user's object.

Each names its object by UID. Those of `Writes` also call `permit` at the last moment before each attempt is sent.
"""

from collections.abc import Collection
from typing import Self

from orchestrator.core.model.records import HOLD_LABEL, Record
from orchestrator.core.model.request import Tenant
from orchestrator.engine.backup.ledger import Ledger
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.teardown_spec import Requester
from orchestrator.kube.client import Client, DeleteOutcome, Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.transport import Permit


class Withdrawn(Exception):
    """Raised by a permit: the plan no longer calls for the write, which was not sent."""


class Writes:
    """`made` is whether any write may have taken effect. With a `requester`, DELETEs are sent in that user's name.

    With a `tenant`, every write is sent in its account's name, and none outside its namespace.
    """

    def __init__(
        self, clusters: ClusterSet, teardown: str = "", requester: Requester | None = None, tenant: Tenant | None = None
    ) -> None:
        self._clusters, self._teardown, self._requester, self._tenant = clusters, teardown, requester, tenant
        self.attempts = 0
        self.ledger: Ledger | None = None  # hears of each write that makes an object go

    @property
    def made(self) -> bool:
        return self.attempts > 0

    def client(self, verb: str, record: Record) -> Client:
        """Returns the client, impersonating if need be, for this verb on this object or one in its namespace."""
        client, tenant = self._clusters.by_name[record.cluster].client, self._tenant
        if tenant and not tenant.contains(record):
            raise KubeError(f"refusing to {verb} {record.ref}, which is outside namespace {tenant.namespace}")
        if tenant:
            return client.impersonating(tenant.user)
        return self._requester.acting(client) if self._requester and verb == "delete" else client

    async def delete(
        self, record: Record, propagation: str, why: str, permit: Permit, exact: bool = True, verb: str = "delete"
    ) -> DeleteOutcome:
        """Sends the DELETE. With `exact`, only this version of the object is deleted."""
        cluster = self._clusters.by_name[record.cluster]
        with _Attempt(self, permit) as counted, _Removal(self.ledger, record, counted) as removal:
            outcome = await self.client("delete", record).delete(
                cluster.informer_for(record).api,
                record.namespace,
                record.name,
                uid=record.uid,
                version=record.version if exact else None,
                propagation=propagation,
                permit=removal.permit,
            )
        if outcome is DeleteOutcome.ABSENT:
            removal.had_no_effect()
        elif self.ledger is not None:
            self.ledger.accepted(record.id)
        self.report(verb, record, why)
        if outcome is not DeleteOutcome.PENDING and (informer := cluster.informer(record.type.key, record.namespace)):
            informer.tombstone(record.id)
        return outcome

    async def patch(
        self, verb: str, record: Record, patch: Object, why: str, permit: Permit, version: str = ""
    ) -> Object:
        """Sends a merge patch. With `version`, only that version of the object is patched."""
        cluster = self._clusters.by_name[record.cluster]
        informer = cluster.informer_for(record)
        guard = {"uid": record.uid, "resourceVersion": version} if version else {"uid": record.uid}
        patch = {**patch, "metadata": {**patch.get("metadata", {}), **guard}}
        with _Attempt(self, permit) as counted:
            obj = await self.client("patch", record).patch(
                informer.api, record.namespace, record.name, patch, full=informer.full, permit=counted
            )
        self.report(verb, record, why)
        cluster.cache_response(informer, obj)
        return obj

    async def relabel(self, verb: str, record: Record, patch: Object, why: str, permit: Permit) -> None:
        """Changes the guard's label or note on this version of an object. No backup needs to read it again."""
        writer = self._clusters.by_name[record.cluster].writer
        obj = await self.patch(verb, record, patch, why, permit, record.version)
        writer.relabelled(record, obj["metadata"].get("resourceVersion", ""))

    async def release(self, record: Record, permit: Permit) -> None:
        """Take the guard's hold off an object whose turn has come."""
        patch = {"metadata": {"labels": {HOLD_LABEL: None}}}
        await self.relabel("release", record, patch, "nothing holds it any more", permit)

    async def remove_finalizers(self, record: Record, names: Collection[str], why: str) -> None:
        """The one write that removes a finalizer from a user's object. Only `unwind abandon` makes it."""
        patch = {"metadata": {"finalizers": [each for each in record.finalizers if each not in names]}}
        with _Removal(self.ledger, record, lambda: None) as removal:
            await self.patch("abandon", record, patch, why, removal.permit, record.version)

    async def create(self, verb: str, beside: Record, api: ApiType, body: Object, why: str, permit: Permit) -> Object:
        """Creates an object in the namespace of `beside`, which is what the write is reported for."""
        cluster = self._clusters.by_name[beside.cluster]
        try:
            with _Attempt(self, permit) as counted:
                obj = await self.client("create", beside).create(api, beside.namespace, body, permit=counted)
        except ApiError as error:
            # An attempt whose reply was lost most likely created it. The next pass looks before it creates.
            if error.reason == "AlreadyExists":
                raise Withdrawn from None
            raise
        self.report(verb, beside, why)
        informer = cluster.informer((api.group, api.kind), beside.namespace)
        if informer and informer.api.version == api.version:
            cluster.cache_response(informer, obj)
        return obj

    def report(self, verb: str, record: Record, why: str) -> None:
        self.attempts += 1
        self._clusters.monitor.wrote(verb, record, why, self._teardown)


async def delete_own(
    client: Client, api: ApiType, name: str, uid: str, namespace: str = "", version: str | None = None
) -> None:
    """Deletes an object that Unwind itself created or has replaced, such as a Remnant. No plan covers these."""
    await client.delete(api, namespace, name, uid=uid, version=version, propagation="Background")


class _Attempt:
    """Counts a write as made from the moment it is sent, unless the server's only answer is a refusal."""

    __slots__ = ("_permit", "_sent", "_writes")

    def __init__(self, writes: Writes, permit: Permit) -> None:
        self._writes, self._permit, self._sent = writes, permit, 0

    def __enter__(self) -> Permit:
        return self._check

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _is_refusal(error) and self._sent:
            self._writes.attempts -= 1

    def _check(self) -> None:
        """Asks the permit just before a request is sent, and counts the attempt."""
        self._permit()
        self._sent += 1
        self._writes.attempts += 1


class _Removal:
    """Enters a write that makes an object go in the ledger as it is sent, since its event can come before its reply."""

    __slots__ = ("_id", "_is_only_attempt", "_ledger", "_permit")

    def __init__(self, ledger: Ledger | None, record: Record, permit: Permit) -> None:
        self._ledger = ledger
        self._id = record.id
        self._permit = permit
        self._is_only_attempt = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if _is_refusal(error):
            self.had_no_effect()

    def permit(self) -> None:
        """Asks the permit just before a DELETE is sent, and tells the ledger of it."""
        self._permit()
        if self._ledger is not None:
            self._is_only_attempt = self._ledger.sending(self._id)

    def had_no_effect(self) -> None:
        """Takes the entry back, unless an earlier attempt, whose reply was lost, may have done the work."""
        if self._ledger is not None and self._is_only_attempt:
            self._ledger.refused(self._id)


def _is_refusal(error: object) -> bool:
    return isinstance(error, ApiError) and error.status < 500
