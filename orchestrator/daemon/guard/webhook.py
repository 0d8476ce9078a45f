"""The deferral webhook, in every replica. It denies a delete that it has queued, and leaves all others to the policy.

The API server tries a denied delete again if the object has changed meanwhile, and keeps the first attempt's warnings.
So only a denial says "queued": a delete that succeeds never does.

Nothing of a review is logged but the object's name and who asked.
"""

import asyncio
import hmac
import ssl
from datetime import UTC, datetime

import msgspec
from aiohttp import web

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.guard.admission import WEBHOOK_SECONDS
from orchestrator.daemon.guard.certificate import read_keys, secret_name
from orchestrator.daemon.guard.deferral import AdmissionReview, Deletion, explain_hold, is_deferrable, teardown_for
from orchestrator.daemon.guard.hold_rules import namespace_of
from orchestrator.daemon.logs import log
from orchestrator.daemon.reconciler import reconcile_forever
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import address, selector
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import REQUESTS, SECRETS, TEARDOWNS, kind_of
from orchestrator.engine.tasks import listening
from orchestrator.kube.client import Object
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.tls import nameless_file

# etcd takes 1.5 MiB, and JSON may spell one byte in six.
_LARGEST_REVIEW = 16 * 2**20


async def serve_webhook(replica: Replica) -> None:
    settings = replica.settings
    if not settings.webhook_listen or settings.guard_mode != "Enforce":
        return
    webhook = _Webhook(replica)
    app = web.Application(client_max_size=_LARGEST_REVIEW)
    app.router.add_post("/{path:.*}", webhook.answer)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        host, port = address(settings.webhook_listen)
        await web.TCPSite(runner, host or None, port, ssl_context=webhook.tls).start()
        log.info("webhook", port=runner.addresses[0][1])
        await webhook.follow_secret()
    finally:
        await runner.cleanup()


class _Webhook:
    def __init__(self, replica: Replica) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._replica = replica
        self._selector = selector(replica.settings.teardown_selector)
        self._path = b""

    async def follow_secret(self) -> None:
        settings = self._replica.settings
        graph = self._replica.clusters.graph
        changed = asyncio.Event()
        namespace = settings.namespace
        name = secret_name(settings.instance)

        def observe(old: Record | None, new: Record | None) -> None:
            if new and new.name == name and (new.cluster, new.namespace) == (HUB, namespace):
                changed.set()

        with listening(graph.observers, observe):
            await reconcile_forever(lambda: self._load(namespace, name), changed, pause=0)

    async def answer(self, request: web.Request) -> web.Response:
        # Only the API server knows the path. Whoever else did could have a delete replayed in anyone's name.
        given = request.match_info["path"].rpartition("/")[2].encode(errors="replace")
        if not (self._path and hmac.compare_digest(given, self._path)):
            raise web.HTTPNotFound
        try:
            deletion = msgspec.json.decode(await request.read(), type=AdmissionReview).request
        except (msgspec.MsgspecError, RecursionError, UnicodeError):
            raise web.HTTPBadRequest from None
        decision = await self._defer(deletion) if self._wants(deletion) else {"allowed": True}
        response = {"uid": deletion.uid, **decision}
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return web.Response(body=msgspec.json.encode(review), content_type="application/json")

    def _wants(self, deletion: Deletion) -> bool:
        """Whether to defer a DELETE. Never a run's own, which names no version if its object keeps changing."""
        id = deletion.record.id
        runs = self._replica.runs.values()
        own = deletion.options.preconditions.uid and any(id in run.state.remaining for run in runs)
        return not own and is_deferrable(deletion, self._replica.settings.instance)

    async def _defer(self, deletion: Deletion) -> Object:
        """Queues a delete, and returns the decision on its review."""
        record = deletion.record
        try:
            async with asyncio.timeout(WEBHOOK_SECONDS - 0.5):
                await self._create_teardown(deletion)
        except (KubeError, TimeoutError) as error:
            if not (isinstance(error, ApiError) and error.reason == "AlreadyExists"):
                # The server's message could quote the Teardown, and so the review.
                why = error.reason if isinstance(error, ApiError) else "the API server did not answer"
                log.warning("cannot defer a delete", ref=record.ref, error=why)
                return {"allowed": True, "warnings": [f"Unwind could not queue this delete ({why})"]}
        name = record.uid
        mirrored = namespace_of(record) and self._replica.clusters.hub.informer(kind_of(REQUESTS))
        handle = f"-n {namespace_of(record)} teardownrequest/{name}" if mirrored else f"teardown/{name}"
        queued = f"queued as teardown/{name}, which deletes {record.ref} in order; to cancel: kubectl delete {handle}"
        message = f"{explain_hold(deletion, self._replica.settings.instance)}. The delete is {queued}"
        return {"allowed": False, "status": {"code": 403, "reason": "Forbidden", "message": message}}

    async def _create_teardown(self, deletion: Deletion) -> None:
        """Creates the Teardown, unless an unfinished one exists. It replaces a finished one."""
        replica = self._replica
        record = deletion.record
        if known := replica.teardowns.objects.get(record.uid):
            if not is_finished(known):
                return
            await delete_own(replica.client, TEARDOWNS, record.uid, known["metadata"]["uid"])
        await replica.client.create(TEARDOWNS, "", teardown_for(deletion, self._selector, datetime.now(UTC)))
        replica.clusters.monitor.wrote("defer", record, f"{deletion.user_info.username} asked to delete it", record.uid)

    async def _load(self, namespace: str, name: str) -> bool:
        """Loads the certificate. Returns False if the read failed. The leader replaces a missing or damaged Secret."""
        try:
            keys = read_keys(await self._replica.client.get(SECRETS, namespace, name))
            with nameless_file(keys["tls.crt"]) as certificate, nameless_file(keys["tls.key"]) as key:
                self.tls.load_cert_chain(certificate, key, password="")
            self._path = keys["path"]
        except KubeError:
            return False
        except (KeyError, ssl.SSLError):
            pass
        return True
