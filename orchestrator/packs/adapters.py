"""Every adapter, in the order in which they run."""

from orchestrator.packs import ecosystem, kubernetes
from orchestrator.packs.record_draft import Adapter

ADAPTERS: tuple[Adapter, ...] = (*kubernetes.ADAPTERS, *ecosystem.ADAPTERS)
