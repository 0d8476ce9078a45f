"""Links data to the server that stores it, where the catalogue cannot: the reference is not that object's name."""

from orchestrator.core.model.links import Link, Relation, Strength, Tag, named
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_CEPH_DATA = (
    "CephBlockPool",
    "CephBlockPoolRadosNamespace",
    "CephFilesystem",
    "CephFilesystemSubVolumeGroup",
    "CephObjectStore",
    "CephObjectZone",
)


def _inside(draft: Draft, store: Tag, reason: str) -> None:
    draft.links.append(Link(Relation.NEEDS, store, reason, strength=Strength.VITAL, encloses=True))


def _rabbitmq(draft: Draft) -> None:
    record = draft.record
    namespace = draft.text("spec.rabbitmqClusterReference.namespace", record.namespace)
    broker = draft.text("spec.rabbitmqClusterReference.name")
    secret = draft.text("spec.rabbitmqClusterReference.connectionSecret.name")
    server = ("vhost", record.cluster, namespace, broker, secret)
    if record.type.kind == "Vhost":
        draft.tags.append((*server, draft.text("spec.name")))
    else:
        _inside(draft, (*server, draft.text("spec.vhost", "/")), "it is in this virtual host, by spec.vhost")


def _jetstream(draft: Draft) -> None:
    record = draft.record
    account = ("jetstream", record.cluster, record.namespace, draft.text("spec.account"))
    if record.type.kind == "Stream":
        draft.tags.append((*account, draft.text("spec.name", record.name)))
    else:
        _inside(draft, (*account, draft.text("spec.streamName")), "it is in this stream, by spec.streamName")


def _ceph(draft: Draft) -> None:
    record = draft.record
    cluster = ("ceph", record.cluster, record.namespace)
    if record.type.kind == "CephCluster":
        draft.tags.append(cluster)
    else:
        _inside(draft, cluster, "it is stored in the CephCluster of its namespace")


def _kafka_pool(draft: Draft) -> None:
    record = draft.record
    if name := record.labels.get("strimzi.io/cluster"):
        kafka = named(record.cluster, record.namespace, name)
        kind = (record.type.group, "Kafka")
        draft.links.append(Link(Relation.STORED_IN, kafka, "its brokers are in this pool", kind, reverse=True))


ADAPTERS = (
    Adapter(_kafka_pool, Types(groups=("kafka.strimzi.io",), kinds=("KafkaNodePool",)), describes=False),
    Adapter(_rabbitmq, Types(groups=("rabbitmq.com",), kinds=("Vhost", "Queue", "SuperStream")), True, describes=False),
    Adapter(_jetstream, Types(groups=("jetstream.nats.io",), kinds=("Stream", "Consumer")), True, describes=False),
    Adapter(_ceph, Types(groups=("ceph.rook.io",), kinds=("CephCluster", *_CEPH_DATA)), describes=False),
)
