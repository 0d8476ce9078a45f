"""Every inference. They keep caches, so each graph gets its own."""

from orchestrator.core.graph.index import Inference
from orchestrator.packs import ecosystem, kubernetes


def inferences() -> list[Inference]:
    return [*kubernetes.inferences(), *ecosystem.inferences()]
