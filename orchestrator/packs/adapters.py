"""Every adapter, in the order in which they run."""

from orchestrator.packs import contacts
from orchestrator.packs.ecosystem import (
    annotations,
    appliers,
    argo,
    argo_waves,
    cloud_operators,
    cluster_api,
    composites,
    enclosures,
    flux,
    helm,
    kapp,
    kyverno,
    managed,
    provider_configs,
    references,
    servers,
    usages,
)
from orchestrator.packs.kubernetes import (
    admission_policies,
    basics,
    file_servers,
    rbac,
    secrets,
    services,
    snapshots,
    volumes,
    webhooks,
    workloads,
)
from orchestrator.packs.record_draft import Adapter

_KUBERNETES = (
    basics,
    workloads,
    rbac,
    services,
    secrets,
    volumes,
    snapshots,
    file_servers,
    webhooks,
    admission_policies,
)
# `appliers` builds on what `managed` found.
_CLOUDS = (managed, appliers, provider_configs, composites, usages, references, cloud_operators, enclosures, servers)
_DEPLOYERS = (helm, flux, argo, kapp, argo_waves, annotations, cluster_api, kyverno)

ADAPTERS: tuple[Adapter, ...] = tuple(
    adapter for module in (*_KUBERNETES, *_CLOUDS, *_DEPLOYERS, contacts) for adapter in module.ADAPTERS
)
