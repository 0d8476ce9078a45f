"""The types that Unwind addresses by name."""

from functools import partial

from orchestrator.core.model.references import GroupKind
from orchestrator.kube.client import Object
from orchestrator.kube.discovery import ApiType
from orchestrator.packs.kubernetes.kinds import ADMISSION

GROUP = "unwind.dev"

NAMESPACES = ApiType("", "v1", "Namespace", "namespaces", namespaced=False)
CONFIG_MAPS = ApiType("", "v1", "ConfigMap", "configmaps")
SECRETS = ApiType("", "v1", "Secret", "secrets")
LEASES = ApiType("coordination.k8s.io", "v1", "Lease", "leases", "lease")
CRDS = ApiType("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)

_ADMISSION = partial(ApiType, ADMISSION, "v1", namespaced=False)
ADMISSION_POLICIES = _ADMISSION("ValidatingAdmissionPolicy", "validatingadmissionpolicies")
ADMISSION_BINDINGS = _ADMISSION("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")
MUTATING_WEBHOOKS = _ADMISSION("MutatingWebhookConfiguration", "mutatingwebhookconfigurations")

TEARDOWNS = ApiType(GROUP, "v1alpha1", "Teardown", "teardowns", namespaced=False)
REQUESTS = ApiType(GROUP, "v1alpha1", "TeardownRequest", "teardownrequests")
REMOTE_CLUSTERS = ApiType(GROUP, "v1alpha1", "RemoteCluster", "remoteclusters", namespaced=False)
POLICIES = ApiType(GROUP, "v1alpha1", "DeletionPolicy", "deletionpolicies", namespaced=False)
REMNANTS = ApiType(GROUP, "v1alpha1", "Remnant", "remnants", namespaced=False)

# Nothing needs an Event, they expire by themselves, and they are most of a cluster's churn.
EVENTS: frozenset[GroupKind] = frozenset({("", "Event"), ("events.k8s.io", "Event")})


def teardown_type(teardown: Object) -> ApiType:
    return REQUESTS if teardown["metadata"].get("namespace") else TEARDOWNS


def kind_of(api: ApiType) -> GroupKind:
    return (api.group, api.kind)
