"""Decides which deleted objects are not created again: a controller makes them, or creating them would redo work."""

import re
from collections.abc import Sequence
from enum import StrEnum

from orchestrator.core.model.fields import as_text, find, first
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import GroupKind, is_built_in
from orchestrator.packs.kubernetes.basics import ROOT_CA
from orchestrator.packs.kubernetes.kinds import CONFIG_MAP, POD, SECRET, VOLUME
from orchestrator.packs.manifests.bindings import CONTENT, SNAPSHOT
from orchestrator.packs.manifests.declared import Declared
from orchestrator.packs.manifests.history import JOB, kind_of
from orchestrator.packs.manifests.withholding import Manifest

_REGISTERED = {("", "Node"), ("storage.k8s.io", "CSINode"), ("storage.k8s.io", "VolumeAttachment")}
_TEARDOWNS = {("unwind.dev", "Teardown"), ("unwind.dev", "TeardownRequest")}
# Kubernetes' own controllers make only these kinds, whatever another child's ownerReference says.
_OWN_GROUPS = {"", "apps", "batch", "rbac.authorization.k8s.io"}
_MAKES = {
    "Deployment": {"ReplicaSet"},
    "ReplicaSet": {"Pod"},
    "ReplicationController": {"Pod"},
    "StatefulSet": {"Pod", "ControllerRevision", "PersistentVolumeClaim"},
    "DaemonSet": {"Pod", "ControllerRevision"},
    "CronJob": {"Job"},
    "Job": {"Pod"},
    "Service": {"EndpointSlice", "Endpoints"},
    "Endpoints": {"EndpointSlice"},
}
# The program that runs on one of these may make anything, and its successor does so again.
_HOSTS = {"Pod", "Node"}

_ACTION = re.compile(r".*(Backup|Snapshot|Run|Job|Workflow|Task|Migration|Import|Export|Upgrade|Operation|OpsRequest)")
_ENDED = re.compile(
    r"completed?|succeed(ed)?|success(ful)?|(partially)?failed|error|finished|done|cancell?ed|aborted", re.IGNORECASE
)
_END_CONDITIONS = {"Complete", "Completed", "Succeeded", "Failed", "Finished", "SuccessCriteriaMet", "FailureTarget"}
_END_TIMES = ("completionTime", "completionTimestamp", "completedAt", "finishedAt", "finishTime", "endTime")
_SCHEDULES = ("spec.schedule", "spec.schedules", "spec.cron")
_DELETE_HOOKS = {"pre-delete", "post-delete"}


class Skip(StrEnum):
    """Why an object is not created again. These names are stored in backups."""

    CONTROLLED = "controlled"
    FINISHED = "finished"
    DESTROYED = "destroyed"
    OVERWRITES = "overwrites"
    DELETE_HOOK = "deleteHook"


def why_skip(
    record: Record, obj: Manifest, owners: Sequence[Manifest], declared: Declared, survives: bool, destroyed: bool
) -> Skip | None:
    """`survives` and `destroyed` are about what stands behind the object."""
    kind = record.type.key
    if destroyed and kind in (VOLUME, SNAPSHOT, CONTENT):
        return Skip.DESTROYED
    # Its controller would make a new resource, or a new password, in place of the one that is still there.
    is_irreplaceable = survives or (kind == SECRET and bool(obj.get("data")))
    if _is_registered(record) or (is_made_by_owner(kind, owners) and not is_irreplaceable):
        return Skip.CONTROLLED
    is_adopted = survives and bool(declared.adoptions)
    if _has_finished(record, obj, declared) and not is_adopted:
        return Skip.FINISHED
    return would_do_harm(obj)


def would_do_harm(manifest: Manifest) -> Skip | None:
    """Finds, from the manifest alone, the objects that must never start again, whether or not they had finished."""
    kind = kind_of(manifest)
    if kind[1].endswith("Restore"):
        return Skip.OVERWRITES
    if hook := (manifest["metadata"].get("annotations") or {}).get("helm.sh/hook"):
        events = {event.strip().lower() for event in hook.split(",")}
        if events <= _DELETE_HOOKS or (events & _DELETE_HOOKS and kind in (JOB, POD)):
            return Skip.DELETE_HOOK
    return None


def is_made_by_owner(kind: GroupKind, owners: Sequence[Manifest]) -> bool:
    return any(owner.get("controller") and _makes(kind_of(owner), kind) for owner in owners)


def _makes(owner: GroupKind, child: GroupKind) -> bool:
    group, kind = owner
    return group not in _OWN_GROUPS or kind in _HOSTS or child[1] in _MAKES.get(kind, ())


def _is_registered(record: Record) -> bool:
    """Whether the control plane or a node makes the object, with no ownerReference."""
    kind = record.type.key
    if kind == CONFIG_MAP:
        return record.name in ROOT_CA
    if kind == ("", "Endpoints"):
        return record.manager == "kube-controller-manager"
    return kind in _REGISTERED


def _has_finished(record: Record, obj: Manifest, declared: Declared) -> bool:
    """Whether the object stands for work that is over. It knows that only from its status, which does not come back."""
    kind = record.type.key
    if declared.finished is not None:
        return declared.finished
    if kind in _TEARDOWNS:
        return True  # a new one would delete again
    if kind in (JOB, POD):
        return _reports_an_end(obj)
    if is_built_in(record.type) or any(find(obj, path) for path in _SCHEDULES):
        return False
    # A server may be in phase Failed, so one sign alone is not enough.
    signs = (
        _ACTION.fullmatch(record.type.kind) is not None,
        _reports_an_end(obj),
        any(first(obj, f"status.{key}") for key in _END_TIMES),
    )
    return sum(signs) >= 2


def _reports_an_end(obj: Manifest) -> bool:
    if any(_ENDED.fullmatch(as_text(first(obj, f"status.{key}"))) for key in ("phase", "state", "status")):
        return True
    # A Succeeded condition is Unknown while the work goes on, and False once it has failed.
    has_failed = first(obj, "status.conditions[type=Succeeded].status") == "False"
    holding = map(as_text, find(obj, "status.conditions[status=True].type"))
    return has_failed or not _END_CONDITIONS.isdisjoint(holding)
