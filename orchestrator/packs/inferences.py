"""Every inference. They keep caches, so each graph gets its own."""

from orchestrator.core.graph.index import Inference
from orchestrator.packs.ecosystem import inventories, usages
from orchestrator.packs.kubernetes import operators, services, webhooks


def inferences() -> list[Inference]:
    return [operators.Operators(), services.Backends(), webhooks.Served(), inventories.Inventories(), usages.Usages()]
