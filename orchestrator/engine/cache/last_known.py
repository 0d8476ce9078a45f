"""Loads a remote cluster's last known edges to other clusters. The daemon saves them; the CLI reads them too."""

from msgspec import Struct

from orchestrator.core.model.links import Link, Relation, Strength, Tag, Tie, identify
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Catalog, Type
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.saved_state import load_state, state_name
from orchestrator.engine.resources import REMOTE_CLUSTERS
from orchestrator.kube.client import Client, Object


class SavedLink(Struct, frozen=True, omit_defaults=True):
    """Enums are stored by name."""

    relation: str
    to: Tag
    reason: str
    strength: str
    word: str = ""
    reverse: bool = False
    controlled: bool = False
    tie: str = Tie.NONE.name


class SavedObject(Struct):
    resource: str
    namespace: str
    name: str
    uid: str
    links: list[SavedLink]


class LastKnown(Struct):
    types: list[Type]
    objects: list[SavedObject]


async def load_last_known(hub: Client, namespace: str, cluster: Cluster, remote: Object) -> None:
    """Give an unread cluster its saved edges, if the daemon's `namespace` has any. Raises InputError or KubeError."""
    if known := await load_state(hub, namespace, state_name(REMOTE_CLUSTERS, remote), LastKnown):
        catalog = Catalog(known.types)
        cluster.remember(catalog, [_record(cluster.name, catalog, each) for each in known.objects])


def _record(cluster: str, catalog: Catalog, stored: SavedObject) -> Record:
    """Rebuilds a record from what was saved of it: its identity and its links."""
    links = tuple(
        Link(
            Relation[each.relation],
            each.to,
            each.reason,
            word=each.word,
            reverse=each.reverse,
            strength=Strength[each.strength],
            tie=Tie[each.tie],
            controlled=each.controlled,
        )
        for each in stored.links
    )
    type = catalog.by_resource[stored.resource]
    return Record(identify(cluster, stored.uid), cluster, type, stored.namespace, stored.name, links=links)
