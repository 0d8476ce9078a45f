"""What Kubernetes' own types say about order."""

from orchestrator.core.graph.index import Inference
from orchestrator.packs.kubernetes import basics, rbac, secrets, services, snapshots, volumes, webhooks, workloads
from orchestrator.packs.kubernetes.operators import Operators
from orchestrator.packs.record_draft import Adapter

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
