"""Builds the admission objects, with every default spelled out so that they compare equal to what the server stores.

No text from a cluster goes into an expression. The policy reads the denial from the object when it is asked.
"""

from typing import NamedTuple

from orchestrator.core.model.records import HOLD_LABEL
from orchestrator.daemon.guard.denials import LONGEST, DenialReason
from orchestrator.daemon.guard.hold_rules import ORDERED_LABEL, ORDERED_VALUES
from orchestrator.daemon.guard.marks import HELD
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.resources import ADMISSION_BINDINGS, ADMISSION_POLICIES, MUTATING_WEBHOOKS, kind_of
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType

WEBHOOK_SECONDS = 3

_DELETES = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["*"], "scope": "*"}
_LABELLED = {"key": HOLD_LABEL, "operator": "Exists"}

_HELD = (
    f"oldObject.metadata.labels['{HOLD_LABEL}'] == oldObject.metadata.uid && !has(oldObject.metadata.deletionTimestamp)"
)
_NOTES = (
    "!has(oldObject.metadata.annotations) ? [] : oldObject.metadata.annotations"
    f".filter(k, k.startsWith('{HELD}') && oldObject.metadata.annotations[k].startsWith(oldObject.metadata.uid + ' '))"
    ".map(k, oldObject.metadata.annotations[k].substring(size(oldObject.metadata.uid) + 1))"
)
_CASCADE = (
    f"size(variables.notes) > 0 && variables.notes.all(n, n.startsWith('{DenialReason.MIRRORED}: '))"
    " && has(request.options.propagationPolicy) && request.options.propagationPolicy == 'Foreground'"
)
_UNEXPLAINED = "Unwind holds this object. Ask `unwind why` about it"
# Whoever may edit the object may edit the note, so it is shown only as one line of plain text.
_MESSAGE = (
    f"size(variables.notes) > 0 && size(variables.notes[0]) < {LONGEST + 20} && variables.notes[0].matches(r'^\\PC+$')"
    f" ? variables.notes[0] : '{_UNEXPLAINED}'"
)


class AdmissionObject(NamedTuple):
    """One admission object. `content` is the value of its `field`, or None if the object should not exist."""

    api: ApiType
    field: str
    content: object


def guard_name(instance: str) -> str:
    return f"{instance}-guard"


def is_supported(cluster: Cluster) -> bool:
    informer = cluster.informer(kind_of(ADMISSION_POLICIES))
    return informer is not None and informer.api.version == ADMISSION_POLICIES.version


def policy(mode: str) -> AdmissionObject:
    variables = {"held": _HELD, "notes": _NOTES, "cascade": _CASCADE}
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {"matchExpressions": [_LABELLED]},
            "resourceRules": [_DELETES],
        },
        "variables": [{"name": name, "expression": text} for name, text in variables.items()],
        "validations": [
            {
                "expression": "!variables.held || variables.cascade",
                "message": _UNEXPLAINED,
                "messageExpression": _MESSAGE,
                "reason": "Forbidden",
            }
        ],
    }
    return AdmissionObject(ADMISSION_POLICIES, "spec", None if mode == "Off" else spec)


def binding(mode: str, instance: str) -> AdmissionObject:
    spec = {"policyName": guard_name(instance), "validationActions": ["Deny" if mode == "Enforce" else "Warn"]}
    return AdmissionObject(ADMISSION_BINDINGS, "spec", None if mode == "Off" else spec)


def webhook(client: Object | None) -> AdmissionObject:
    """Builds two webhooks: one for ordered Namespaces and cluster-scoped objects, and one for ordered objects."""

    def ordered(operator: str) -> Object:
        return {"key": ORDERED_LABEL, "operator": operator, "values": list(ORDERED_VALUES)}

    def hook(name: str, scope: str, namespaces: Object, *objects: Object) -> Object:
        return {
            "name": f"{name}.defer.unwind.dev",
            "admissionReviewVersions": ["v1"],
            "clientConfig": client,
            "failurePolicy": "Ignore",
            "matchPolicy": "Equivalent",
            "namespaceSelector": {"matchExpressions": [namespaces]},
            "objectSelector": {"matchExpressions": [_LABELLED, *objects]},
            "reinvocationPolicy": "Never",
            "rules": [_DELETES | {"scope": scope}],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": WEBHOOK_SECONDS,
        }

    hooks = [hook("namespaces", "*", ordered("In")), hook("objects", "Namespaced", ordered("NotIn"), ordered("In"))]
    return AdmissionObject(MUTATING_WEBHOOKS, "webhooks", hooks if client else None)
