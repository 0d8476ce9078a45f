"""Kubernetes' own types."""

from orchestrator.core.model.references import GroupKind, Type

RBAC = "rbac.authorization.k8s.io"
ADMISSION = "admissionregistration.k8s.io"

POD: GroupKind = ("", "Pod")
SECRET: GroupKind = ("", "Secret")
CONFIG_MAP: GroupKind = ("", "ConfigMap")
SERVICE: GroupKind = ("", "Service")
SERVICE_ACCOUNT: GroupKind = ("", "ServiceAccount")
CLAIM: GroupKind = ("", "PersistentVolumeClaim")
VOLUME: GroupKind = ("", "PersistentVolume")
DEPLOYMENT: GroupKind = ("apps", "Deployment")
STATEFUL_SET: GroupKind = ("apps", "StatefulSet")
ROLE: GroupKind = (RBAC, "Role")
CLUSTER_ROLE: GroupKind = (RBAC, "ClusterRole")
STORAGE_CLASS: GroupKind = ("storage.k8s.io", "StorageClass")
CSI_DRIVER: GroupKind = ("storage.k8s.io", "CSIDriver")

# Not every group under k8s.io: snapshots and the Gateway API are custom resources.
_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery"),
        *("events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling"),
        "storage",
    )
)


def is_built_in(type: Type) -> bool:
    # A CRD's group must have a dot in it.
    return "." not in type.group or type.group in _GROUPS
