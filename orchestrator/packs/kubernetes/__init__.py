"""What Kubernetes' own types say about order."""

from orchestrator.core.graph import Inference
from orchestrator.packs.draft import Adapter

ADAPTERS: tuple[Adapter, ...] = ()


def inferences() -> list[Inference]:
    return []
