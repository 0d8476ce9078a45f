"""Which cluster an object applies its manifests to.

A wrong answer would put same-named objects of another cluster in the scope, so without proof it is "not known".
"""

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.fields import find
from orchestrator.core.model.links import Relation, Strength
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB
from orchestrator.packs.ecosystem.addresses import Address, need_credentials, writer_tag
from orchestrator.packs.ecosystem.provider_configs import Connects
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.record_draft import Draft


class ClusterRoute(Struct, frozen=True):
    """How an applier reaches its cluster. With no field set, the cluster is unknown."""

    local: bool = False
    secret: Address | None = None  # a kubeconfig
    configs: tuple[Address, ...] = ()  # where its ProviderConfig may be
    name: str = ""  # what the tool calls the cluster
    server: str = ""  # the URL of its API server


def kubeconfig_route(draft: Draft, section: str, field: str) -> ClusterRoute:
    """Reads the route of an applier whose `section` names a kubeconfig Secret in `field`, and needs that Secret."""
    if name := draft.text(f"{section}.{field}.name"):
        secret = Address(SECRET, draft.record.namespace, name)
        need_credentials(draft, secret, f"{section}.{field}", Strength.VITAL)
        return ClusterRoute(secret=secret)
    return ClusterRoute(local=not find(draft.obj, section))


def destination(graph: Graph, home: str, route: ClusterRoute) -> str | None:
    if route.local:
        return home
    if route.secret:
        return _behind(graph, home, route.secret)
    for address in route.configs:
        config = graph.find(home, *address)
        if config and (connects := config.fact(Connects)):
            return _behind(graph, home, connects.secret) if connects.secret else home
    server = _plain(route.server)
    found = [name for name, view in graph.clusters.items() if view.server and _plain(view.server) == server]
    if len(found) == 1:
        return found[0]
    # The user chose every name but the hub's.
    return route.name if route.name in graph.clusters and route.name != HUB else None


def _plain(server: str) -> str:
    """Returns a URL in lower case, with one trailing slash and without the default port."""
    return f"{server.lower().rstrip('/')}/".replace(":443/", "/")


def _behind(graph: Graph, home: str, secret: Address) -> str | None:
    writers = graph.tagged(writer_tag(home, secret.namespace, secret.name))
    hosts = {host.id for writer in writers for host in _speaks_for(graph, writer)}
    for name, view in graph.clusters.items():
        ref = view.credentials
        host = graph.host(name)
        if ref and (ref.cluster or HUB, ref.namespace, ref.name) == (home, secret.namespace, secret.name):
            return name
        if host and host.id in hosts:
            return name
    return None


def _speaks_for(graph: Graph, writer: Record) -> list[Record]:
    """Returns the objects that may be the kubeconfig's cluster. On EKS, a separate ClusterAuth writes it."""
    if writer.type.kind != "ClusterAuth":
        return [writer]
    links = (link for link in writer.links if link.relation is Relation.NEEDS and link.strength is Strength.USES)
    return [
        writer,
        *(r for link in links for r in graph.tagged(link.to) if r.type.key == (writer.type.group, "Cluster")),
    ]
