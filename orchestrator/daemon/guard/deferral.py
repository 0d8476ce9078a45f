"""Decides which denied DELETEs become Teardowns. It reads only the review, so any replica can answer. No I/O.

A review carries the whole object, Secret data included. Only the fields named here are ever decoded.
"""

from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct, field

from orchestrator.core.model.denial_reasons import DenialReason
from orchestrator.core.model.links import identify
from orchestrator.core.model.policy_types import POLICY_ANNOTATION
from orchestrator.core.model.records import HOLD_LABEL, Record
from orchestrator.core.model.references import HUB, Type
from orchestrator.core.model.selectors import Selector
from orchestrator.daemon.controllers.teardown_rules import DEFAULT_TTL
from orchestrator.daemon.guard.denials import LONGEST
from orchestrator.daemon.guard.marks import HELD
from orchestrator.engine.teardown_spec import Requester
from orchestrator.kube.client import Object

EXPIRY = timedelta(hours=1)

# These try again by themselves, and the guard wakes them when the hold lifts.
_CONTROL_PLANE = ("system:kube-", "system:apiserver", "system:node:", "system:serviceaccount:kube-system:")
_ORPHANS_BY_DEFAULT = (("batch", "Job"), ("", "ReplicationController"))


class _Metadata(Struct, rename="camel"):
    name: str
    uid: str
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: tuple[str, ...] = ()
    deletion_timestamp: str | None = None


class _Object(Struct):
    metadata: _Metadata


class _Name(Struct):
    group: str = ""
    kind: str = ""
    resource: str = ""


class _Preconditions(Struct, rename="camel"):
    uid: str | None = None
    resource_version: str | None = None


class _Options(Struct, rename="camel"):
    propagation_policy: Literal["Background", "Foreground", "Orphan"] | None = None
    orphan_dependents: bool | None = None
    preconditions: _Preconditions = field(default_factory=_Preconditions)


class Deletion(Struct, rename="camel"):
    uid: str
    operation: Literal["DELETE"]
    kind: _Name
    resource: _Name
    user_info: Requester
    old_object: _Object
    options: _Options = field(default_factory=_Options)
    dry_run: bool = False

    @property
    def record(self) -> Record:
        metadata = self.old_object.metadata
        type = Type(self.kind.group, self.kind.kind, self.resource.resource, bool(metadata.namespace))
        return Record(identify(HUB, metadata.uid), HUB, type, metadata.namespace, metadata.name)


class AdmissionReview(Struct):
    request: Deletion


def is_deferrable(deletion: Deletion, instance: str) -> bool:
    metadata = deletion.old_object.metadata
    if deletion.dry_run or deletion.user_info.username.startswith(_CONTROL_PLANE):
        return False
    # A delete of one version cannot be replayed later. Unwind's own are of that kind.
    if deletion.options.preconditions.resource_version:
        return False
    if metadata.labels.get(HOLD_LABEL) != metadata.uid or metadata.deletion_timestamp:
        return False
    # The note may be a moment behind the annotation.
    if metadata.annotations.get(POLICY_ANNOTATION, "").strip().lower() == "protect":
        return False
    notes = {
        k: text for k, text in metadata.annotations.items() if k.startswith(HELD) and text.startswith(metadata.uid)
    }
    return HELD + instance in notes and all(
        t.startswith(f"{metadata.uid} {DenialReason.ORDERED}: ") for t in notes.values()
    )


def explain_hold(deletion: Deletion, instance: str) -> str:
    """Returns the first sentence of a deferrable object's note. Its editors can write it, so it must be plain text."""
    note = deletion.old_object.metadata.annotations[HELD + instance].partition(" ")[2]
    sentence = note.partition(". ")[0]
    return sentence if sentence.isprintable() and len(sentence) <= LONGEST else f"{DenialReason.ORDERED}: it is held"


def teardown_for(deletion: Deletion, selector: Selector, now: datetime) -> Object:
    """Builds the Teardown that replays a delete, with labels that match this instance's `teardownSelector`."""
    record = deletion.record
    return {
        "metadata": {"name": record.uid, "labels": selector.required_labels()},
        "spec": {
            "targets": [{"ref": record.ref, "uid": record.uid}],
            "dependents": "Wait",
            "expiresAt": (now + EXPIRY).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "ttlSecondsAfterFinished": DEFAULT_TTL,
            "replay": {
                "requester": msgspec.to_builtins(deletion.user_info),
                "propagationPolicy": _propagation(deletion),
            },
        },
    }


def _propagation(deletion: Deletion) -> str:
    """Works out the propagation policy as the API server does: from the options, then the finalizers, then the type."""
    options = deletion.options
    finalizers = deletion.old_object.metadata.finalizers
    if options.orphan_dependents is not None:
        return "Orphan" if options.orphan_dependents else "Background"
    if options.propagation_policy:
        return options.propagation_policy
    if "foregroundDeletion" in finalizers:
        return "Foreground"
    return "Orphan" if "orphan" in finalizers or deletion.record.type.key in _ORPHANS_BY_DEFAULT else "Background"
