"""What Kubernetes' own types say about order."""

from orchestrator.core.graph import Inference
from orchestrator.packs.draft import Adapter
from orchestrator.packs.kubernetes import basics, rbac, secrets, services, snapshots, volumes, webhooks, workloads
from orchestrator.packs.kubernetes.operators import Operators

ADAPTERS: tuple[Adapter, ...] = (
    *basics.ADAPTERS,
    *workloads.ADAPTERS,
    *rbac.ADAPTERS,
    *services.ADAPTERS,
    *secrets.ADAPTERS,
    *volumes.ADAPTERS,
    *snapshots.ADAPTERS,
    *webhooks.ADAPTERS,
)


def inferences() -> list[Inference]:
    return [Operators(), services.Backends(), webhooks.Served()]
