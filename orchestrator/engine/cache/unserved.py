"""Finds the established CRDs that discovery does not list. They may still have objects, so each is a gap."""

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.fields import find, first
from orchestrator.core.model.links import of_type
from orchestrator.core.model.references import CRD, Catalog, Type
from orchestrator.engine.resources import CRDS
from orchestrator.kube.client import Client


async def unserved_gaps(client: Client, graph: Graph, cluster: str, catalog: Catalog) -> list[Gap]:
    names = [crd.name for crd in graph.tagged(of_type(cluster, CRD)) if crd.name not in catalog.by_resource]
    return [gap for name in names if (gap := await _gap_for(client, name))]


async def _gap_for(client: Client, name: str) -> Gap | None:
    """Returns the gap for a CRD that discovery does not list, or None if the CRD is not established."""
    crd = await client.get(CRDS, "", name)
    if first(crd, "status.conditions[type=Established].status") != "True":
        return None
    plural, _, group = name.partition(".")
    # Deleting a Namespace does not touch objects that have no served version.
    namespaced = first(crd, "spec.scope") == "Namespaced" and any(find(crd, "spec.versions[*].served"))
    type = Type(group, first(crd, "spec.names.kind"), plural, namespaced)
    return Gap(group, "the API server does not serve it", type)
