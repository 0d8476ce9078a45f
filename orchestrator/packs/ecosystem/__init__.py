"""What other tools say about order, ownership and retention, where the tables in ../builtin/ won't do."""

from orchestrator.core.graph.index import Inference
from orchestrator.packs.ecosystem import (
    annotations,
    appliers,
    argo,
    cloud_operators,
    cluster_api,
    composites,
    enclosures,
    flux,
    helm,
    kapp,
    managed,
    provider_configs,
    references,
    usages,
    waves,
)
from orchestrator.packs.ecosystem.inventories import Inventories
from orchestrator.packs.record_draft import Adapter

ADAPTERS: tuple[Adapter, ...] = (
    *managed.ADAPTERS,
    *appliers.ADAPTERS,  # these build on what `managed` found
    *provider_configs.ADAPTERS,
    *composites.ADAPTERS,
    *usages.ADAPTERS,
    *references.ADAPTERS,
    *cloud_operators.ADAPTERS,
    *enclosures.ADAPTERS,
    *helm.ADAPTERS,
    *flux.ADAPTERS,
    *argo.ADAPTERS,
    *kapp.ADAPTERS,
    *waves.ADAPTERS,
    *annotations.ADAPTERS,
    *cluster_api.ADAPTERS,
)


def inferences() -> list[Inference]:
    return [Inventories(), usages.Usages()]
