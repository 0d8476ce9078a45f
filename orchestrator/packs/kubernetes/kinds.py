"""Kubernetes' own types."""

from orchestrator.core.model.references import GroupKind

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

# The stock `admin` role cannot list these. They describe other things, and hold nothing themselves.
INERT: frozenset[GroupKind] = frozenset({("", "PodTemplate"), ("storage.k8s.io", "CSIStorageCapacity")})
