"""Keeps one cluster's admission objects as the settings want them, and says whether that cluster is guarded."""

from orchestrator.daemon.guard import admission
from orchestrator.daemon.guard.admission import AdmissionObject, guard_name, is_supported
from orchestrator.daemon.guard.certificate import keep_certificate
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import OWN_LABELS, GuardState, Replica
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.errors import is_forbidden
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import kind_of
from orchestrator.kube.errors import KubeError

_TOO_OLD = GuardState(False, "TooOld", "it does not serve ValidatingAdmissionPolicy v1, which came in Kubernetes 1.30")

_STATES = {
    "Enforce": GuardState(True, "Enforcing"),
    "Warn": GuardState(False, "WarnOnly", "the guard is set to Warn: a held object can be deleted, with a warning"),
    "Off": GuardState(False, "Off", "the guard is turned off in the daemon's settings"),
}


class Installer:
    """`failed` is whether a write of the last pass failed."""

    def __init__(self, replica: Replica, cluster: Cluster) -> None:
        self.failed = False
        self._replica = replica
        self._cluster = cluster
        self._name = guard_name(replica.settings.instance)
        # The content last written, and the version that resulted. A platform may amend it, and that is not undone.
        self._checked: dict[str, tuple[object, str]] = {}

    async def repair(self) -> GuardState:
        """Brings the admission policy, its binding and the webhook in line with the settings, and returns the state."""
        settings = self._replica.settings
        mode = settings.guard_mode
        self.failed = False
        state = _STATES[mode] if mode == "Off" or is_supported(self._cluster) else _TOO_OLD
        is_hub = self._cluster is self._replica.clusters.hub
        could_defer = is_hub and not (settings.webhook_listen or settings.confined)
        try:
            if state is not _TOO_OLD:
                await self._keep(admission.policy(mode, could_defer))
                await self._keep(admission.binding(mode, settings.instance))
        except KubeError as error:
            self.failed = True
            state = failure("keep the admission policy", error)
        try:
            if is_hub:
                # Without the policy to deny it, a delete that the webhook queued would go through as well.
                defers = state.guarded and settings.webhook_listen
                await self._keep(admission.webhook(await keep_certificate(self._replica) if defers else None))
        except KubeError as error:
            self.failed = True
            state = GuardState(True, state.reason, f"deletes are not deferred: {error}") if state.guarded else state
        return state

    async def _keep(self, wanted: AdmissionObject) -> None:
        """Creates, patches or deletes one admission object so that it is as wanted."""
        api, field, content = wanted
        cluster = self._cluster
        name = self._name
        record = self._replica.clusters.graph.find(cluster.name, kind_of(api), "", name)
        if content is None:
            if record:
                await delete_own(cluster.client, api, name, record.uid)
                self._log("remove", wanted)
            return
        if record and self._checked.get(api.kind) == (content, record.version):
            return
        obj = await cluster.client.get(api, "", name)
        if obj is None:
            body = {"metadata": {"name": name, "labels": OWN_LABELS}, field: content}
            obj = await cluster.client.apply(api, "", name, body)
            self._log("install", wanted)
        elif obj.get(field) != content:
            # An apply would leave in place whatever someone else has added, such as a condition that never holds.
            obj = await cluster.client.patch(api, "", name, [{"op": "add", "path": f"/{field}", "value": content}])
            self._log("repair", wanted)
        self._checked[api.kind] = (content, obj["metadata"]["resourceVersion"])

    def _log(self, verb: str, wanted: AdmissionObject) -> None:
        ref = f"{self._cluster.name}:{wanted.api.kind.lower()}/{self._name}"
        log.info("guard", verb=verb, ref=ref, why=f"the guard is set to {self._replica.settings.guard_mode}")


def failure(doing: str, error: KubeError) -> GuardState:
    return GuardState(False, "Forbidden" if is_forbidden(error) else "Failing", f"cannot {doing}: {error}")
