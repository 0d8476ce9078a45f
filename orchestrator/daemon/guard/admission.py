"""Builds the admission objects, with every default spelled out so that they compare equal to what the server stores.

No text from a cluster goes into an expression. The policy reads the denial from the object when it is asked.
"""

from typing import NamedTuple

from orchestrator.core.model.denial_reasons import DenialReason
from orchestrator.core.model.policy_types import POLICY_ANNOTATION
from orchestrator.core.model.records import HOLD_LABEL
from orchestrator.daemon.guard.denials import LONGEST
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
    f"has(oldObject.metadata.labels) && '{HOLD_LABEL}' in oldObject.metadata.labels"
    f" && oldObject.metadata.labels['{HOLD_LABEL}'] == oldObject.metadata.uid"
)


def _says_protect(obj: str) -> str:
    """Builds the test that an object's policy annotation is Protect, or cannot be read and so may mean it."""
    annotations = f"{obj}.metadata.annotations"
    return (
        f"has({annotations}) && '{POLICY_ANNOTATION}' in {annotations}"
        f" && !({annotations}['{POLICY_ANNOTATION}'].trim().lowerAscii() in ['retain', 'orphan', 'delete'])"
    )


# These hold an object from its creation, before the daemon has labelled it. They hold nothing that it would not.
_NEVER_HELD = (
    "variables.type in ['/pods', '/endpoints', '/events', 'events.k8s.io/events', 'discovery.k8s.io/endpointslices',"
    " 'apps/controllerrevisions'] || has(oldObject.metadata.labels)"
    " && ('kubernetes.io/bootstrapping' in oldObject.metadata.labels"
    " || variables.type == 'apps/replicasets' && 'pod-template-hash' in oldObject.metadata.labels)"
)
_ANNOTATED = f"{_says_protect('oldObject')} && !({_NEVER_HELD})"
# A Pod's ephemeral volume goes with the Pod.
_CLAIM_IN_PROTECTED_NAMESPACE = (
    f"variables.type == '/persistentvolumeclaims' && {_says_protect('namespaceObject')}"
    " && !(has(oldObject.metadata.ownerReferences) && oldObject.metadata.ownerReferences"
    ".exists(o, o.kind == 'Pod' && oldObject.metadata.name.startsWith(o.name + '-')))"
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
_NOT_QUEUED = (
    f"size(variables.notes) > 0 && variables.notes[0].startsWith('{DenialReason.ORDERED}: ')"
    " ? '. Such deletes are queued only with the chart value deferral.enabled=true. Run: ' : '. Run: '"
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


def policy(mode: str, could_defer: bool) -> AdmissionObject:
    """Builds the policy. With `could_defer`, a denial that deferral would have queued says how to turn that on."""
    variables = {
        "type": "request.resource.group + '/' + request.resource.resource",
        "terminating": "has(oldObject.metadata.deletionTimestamp)",
        "held": _HELD,
        "notes": _NOTES,
        "cascade": _CASCADE,
    }
    message = f"({_MESSAGE}).replace('. Run: ', {_NOT_QUEUED}, 1)" if could_defer else _MESSAGE
    protected = f"{DenialReason.PROTECTED}: it is protected by the annotation {POLICY_ANNOTATION}"
    spec = {
        # The policy sees every DELETE, and the API server cannot evaluate one for an object whose Namespace is gone.
        # With a namespaceSelector, that counts as a failure of the policy, which is ignored; without, the DELETE fails.
        "failurePolicy": "Ignore",
        "matchConstraints": {
            "matchPolicy": "Equivalent",
            "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "Exists"}]},
            "objectSelector": {},
            "resourceRules": [_DELETES],
        },
        "variables": [{"name": name, "expression": text} for name, text in variables.items()],
        "validations": [
            _denial("variables.held && !variables.cascade", _UNEXPLAINED) | {"messageExpression": message},
            _denial(_ANNOTATED, f"{protected}. To delete it, remove that annotation first"),
            _denial(_CLAIM_IN_PROTECTED_NAMESPACE, f"{protected} on its Namespace. Ask `unwind why` about it"),
        ],
    }
    return AdmissionObject(ADMISSION_POLICIES, "spec", None if mode == "Off" else spec)


def _denial(condition: str, message: str) -> Object:
    return {"expression": f"variables.terminating || !({condition})", "message": message, "reason": "Forbidden"}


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
