"""Every inference. They keep caches, so each graph gets its own."""

from orchestrator.core.graph import Inference
from orchestrator.packs import kubernetes


def inferences() -> list[Inference]:
    return [*kubernetes.inferences()]
