"""Every inference. They keep caches, so each graph gets its own."""

from orchestrator.core.graph.index import Inference
from orchestrator.packs.ecosystem import inventories, usages
from orchestrator.packs.kubernetes import admission_policies, operators, services, webhooks


def inferences() -> list[Inference]:
    kubernetes = (operators.Operators(), services.Backends(), webhooks.Served(), admission_policies.Parameters())
    return [*kubernetes, inventories.Inventories(), usages.Usages()]
