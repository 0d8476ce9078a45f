"""Data is kept only if its bytes are: nothing destroys its store, empties it from inside, or takes its key."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, Ref
from orchestrator.core.model.request import Request, Target
from orchestrator.core.planner.history import History
from orchestrator.core.planner.make_plan import make_plan
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.volumes import database, volume
from tests.unit.daemon.guard.test_holds import Guarded
from tests.unit.packs.ecosystem.landscape import Landscape, patches
from tests.unit.packs.test_drain import drain
from tests.unit.packs.test_volume_keys import CLAIM, CLAIMS, PASSWORD, SERVER, SHOP, bound
from tests.unit.packs.world import World

PROTECT = {"unwind.dev/policy": "Protect"}
RETAIN = {"unwind.dev/policy": "Retain"}
ORPHAN = {"unwind.dev/policy": "Orphan"}
FINALIZED = {"finalizers": ["example.com/cleanup"]}
PV = m.named("v1", "PersistentVolume", "pv")
RETAINING = {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}


def resource(type, name, namespace="shop", **fields):
    kind, _, group = type.partition(".")
    return m.manifest(f"{group}/v1", kind, name, namespace, **fields)


def landscape(*objects):
    kinds = [p.Kind(obj["apiVersion"], obj["kind"], True) for obj in objects if "." in obj["apiVersion"]]
    return Landscape(SHOP, *objects, kinds=kinds)


def add_storage(world, owner=None, reclaim="Delete", **claim_options):
    """Adds a bound claim, and with an owner the StatefulSet that uses it."""
    world.add(volume("pv", world.add(m.pvc("data-db-0", "shop", {"volumeName": "pv"}, **claim_options)), reclaim))
    if owner:
        server = database("shop")
        server["metadata"]["ownerReferences"] = [m.owner_reference(world.add(owner), controller=True)]
        world.add(server)
    return world


def named(world, obj):
    record = world.record(obj)
    return (Target(HUB, record.type, record.namespace, record.name),)


def pinned(key, node="n1"):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [node]}]}
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}


def on_disk(world, source, cluster=HUB, **claim_options):
    disk = volume("pv", world.add(m.pvc("data-db-0", "shop", {"volumeName": "pv"}, **claim_options), cluster=cluster))
    disk["spec"] |= RETAINING["spec"] | source
    world.add(disk, cluster=cluster)
    return world


@pytest.mark.parametrize(
    "source", [{"local": {"path": "/d"}}, {"hostPath": {"path": "/d"}}, pinned("topology.topolvm.io/node")]
)
def test_a_retained_volume_on_a_node_does_not_outlive_its_cluster(source):
    world = on_disk(World(SHOP), source)
    assert world.plan(CLAIM).action(CLAIM) is Action.ORPHAN
    assert drain(world, delete_data=False).reasons == [Reason.NO_CONSENT] * 2
    assert "node's disk" in str(drain(world).step(CLAIM).destroys)
    assert set(drain(world, orphan=CLAIMS).reasons) == {Reason.CANNOT_KEEP}
    accepted = drain(world, orphan=CLAIMS, ignore_dependents=named(world, CLAIM))
    assert (accepted.reasons, accepted.action(CLAIM)) == ([], Action.DELETE)

    hub = World(host := m.configmap("host", "ops"))
    hub.see(cluster="edge", host=Ref("configmap", "host", "ops"))
    assert on_disk(hub, source, "edge").plan(host).reasons == [Reason.NO_CONSENT] * 2


def test_a_retained_volume_in_a_zone_outlives_its_cluster():
    outcome = drain(on_disk(World(SHOP), pinned("topology.kubernetes.io/zone")), delete_data=False)
    assert (outcome.reasons, outcome.action(CLAIM)) == ([], Action.ORPHAN)


@pytest.mark.parametrize(
    ("marks", "reasons"), [({}, []), (RETAIN, [Reason.CANNOT_KEEP]), (PROTECT, [Reason.PROTECTED])]
)
def test_a_machine_is_not_destroyed_under_a_local_volume(marks, reasons):
    node = m.manifest("v1", "Node", "n1.internal", labels={"kubernetes.io/hostname": "n1"}, **FINALIZED)
    world = on_disk(Guarded(SHOP, node), pinned("kubernetes.io/hostname"), annotations=marks)
    assert world.plan(node, delete_data=True).reasons == reasons
    assert Reason.NO_CONSENT in world.plan(node).reasons
    assert (world.ref(node) in world.held) == (marks == PROTECT)
    world.add(m.manifest("v1", "Node", "n1.internal", labels={"kubernetes.io/hostname": "n1"}))
    assert world.plan(node).reasons == []


def snapshot_of_claim(ready, policy="Delete"):
    world = add_storage(Landscape(SHOP))
    source = {"source": {"persistentVolumeClaimName": "data-db-0"}}
    snapshot = world.add(p.SNAPSHOT("backup", "shop", source, status={"readyToUse": ready}))
    world.add(p.SNAPSHOT_CONTENT("c", spec={"deletionPolicy": policy, "volumeSnapshotRef": snapshot["metadata"]}))
    return world, snapshot


@pytest.mark.parametrize("ready", [True, False])
def test_a_snapshot_survives_only_once_it_is_cut(ready):
    world, snapshot = snapshot_of_claim(ready)
    orphaned = world.plan(SHOP, orphan=("volumesnapshot",), destroy=CLAIMS)
    assert orphaned.reasons == ([] if ready else [Reason.CANNOT_KEEP])
    retained = world.plan(SHOP, retain=("volumesnapshot",), destroy=CLAIMS)
    assert (retained.reasons, retained.action(CLAIM)) == ([], Action.DELETE if ready else Action.KEEP)
    world, snapshot = snapshot_of_claim(ready, "Retain")
    assert world.plan(snapshot).reasons == ([] if ready else [Reason.NO_CONSENT])


def test_the_key_of_a_volume_that_outlives_a_drain_needs_consent():
    world = bound("Retain", SERVER, PASSWORD)
    assert [blocker.ref for blocker in drain(world, delete_data=False).plan.blockers] == [world.ref(PASSWORD)]
    assert drain(world, delete_data=False, destroy=("secret",)).reasons == []


MARIADB = resource("MariaDB.k8s.mariadb.com", "db")
IN_MARIADB = {"spec": {"mariaDbRef": {"name": "db"}}, **FINALIZED}
ORDERS = resource("Database.k8s.mariadb.com", "orders", **IN_MARIADB)
USER = resource("User.k8s.mariadb.com", "app", **IN_MARIADB)


@pytest.mark.parametrize(
    ("storage", "targets"),
    [
        ({"annotations": RETAIN}, [SHOP]),
        ({"annotations": ORPHAN}, [SHOP]),
        ({"reclaim": "Retain"}, [SHOP]),
        ({"annotations": PROTECT}, [MARIADB, ORDERS, USER]),
    ],
)
def test_nothing_is_dropped_from_a_server_whose_claim_is_kept(storage, targets):
    outcome = add_storage(landscape(MARIADB, ORDERS, USER), MARIADB, **storage).plan(*targets, delete_data=True)
    assert outcome.reasons == []
    for inside in (ORDERS, USER):
        assert (outcome.action(inside), patches(outcome, inside)) == (
            Action.ORPHAN,
            [{"spec": {"cleanupPolicy": "Skip"}}],
        )


def test_a_database_is_dropped_where_its_server_stays_or_its_claim_goes():
    world = add_storage(landscape(MARIADB, ORDERS), MARIADB, annotations=PROTECT)
    assert world.plan(ORDERS, delete_data=True).step(ORDERS).destroys
    world = add_storage(landscape(MARIADB, ORDERS), MARIADB)
    assert world.plan(SHOP, delete_data=True).step(ORDERS).destroys


def test_a_topic_is_stored_in_the_claims_of_its_node_pools():
    cluster = {"labels": {"strimzi.io/cluster": "db"}}
    pool = resource("KafkaNodePool.kafka.strimzi.io", "brokers", **cluster)
    topic = resource("KafkaTopic.kafka.strimzi.io", "orders", **cluster)
    world = add_storage(landscape(resource("Kafka.kafka.strimzi.io", "db"), pool, topic), pool)
    outcome = world.plan(SHOP, delete_data=True, orphan=CLAIMS)
    assert (outcome.reasons, outcome.action(topic)) == ([], Action.ORPHAN)


def test_an_operator_that_no_pack_describes_does_not_empty_a_kept_claim():
    server = resource("Widget.acme.io", "db", spec={"storage": {"size": "5Gi"}})
    inside = resource("Bucket.acme.io", "orders", spec={"widgetRef": {"name": "db"}}, **FINALIZED)
    world = add_storage(World(SHOP, inside), server)
    assert world.plan(SHOP, delete_data=True).reasons == []
    for flag in ("retain", "orphan"):
        outcome = world.plan(SHOP, delete_data=True, **{flag: CLAIMS})
        assert outcome.reasons == [Reason.CANNOT_KEEP] and "--retain bucket.acme.io" in outcome.text
    assert world.plan(SHOP, delete_data=True, retain=(*CLAIMS, "bucket")).reasons == []
    assert world.plan(SHOP, delete_data=True, retain=CLAIMS, ignore_dependents=named(world, CLAIM)).reasons == []


@pytest.mark.parametrize(
    ("type", "fields", "labels"),
    [
        (
            "ClickHouseInstallation.clickhouse.altinity.com",
            {},
            {"clickhouse.altinity.com/chi": "db", "clickhouse.altinity.com/reclaimPolicy": "Delete"},
        ),
        (
            "CassandraDatacenter.cassandra.datastax.com",
            {"annotations": {"cassandra.datastax.com/decommission-on-delete": "true"}},
            {"cassandra.datastax.com/datacenter": "db"},
        ),
    ],
)
def test_a_finalizer_that_empties_its_claims_does_not_leave_them_kept(type, fields, labels):
    server = resource(type, "db", **fields, **FINALIZED)
    world = add_storage(landscape(server), labels=labels, reclaim="Retain")
    assert Reason.CANNOT_KEEP in world.plan(server, delete_data=True, orphan=CLAIMS).reasons
    outcome = world.plan(server, destroy=(type.partition(".")[0],))
    assert [(each.ref, each.reason) for each in outcome.plan.blockers] == [(world.ref(CLAIM), Reason.NO_CONSENT)]


def test_a_claim_stays_emptied_once_the_server_that_emptied_it_is_gone():
    server = resource("ClickHouseInstallation.clickhouse.altinity.com", "db", **FINALIZED)
    world = add_storage(landscape(server), server, reclaim="Retain")
    step = world.plan(SHOP, delete_data=True).step(server)
    history = History()
    history.gone[step.record.id] = step
    world.remove(server)
    request = Request(named(world, SHOP), delete_data=True)
    assert make_plan(world.graph, request, history=history).steps[world.record(CLAIM).id].destroys


def test_clickhouse_keeps_its_tables_if_a_claim_template_is_retained():
    spec = {"templates": {"volumeClaimTemplates": [{"name": "data", "reclaimPolicy": "Retain"}, {"name": "log"}]}}
    server = resource("ClickHouseInstallation.clickhouse.altinity.com", "db", spec=spec)
    assert add_storage(landscape(server), server, annotations=RETAIN).plan(SHOP, delete_data=True).reasons == []


BROKER = {"rabbitmqClusterReference": {"name": "mq"}}
PARENTS_AND_CHILDREN = [
    (
        resource("Vhost.rabbitmq.com", "outer", spec={"name": "sales", **BROKER}),
        resource("Queue.rabbitmq.com", "inner", spec={"name": "orders", "vhost": "sales", **BROKER}),
    ),
    (
        resource("Stream.jetstream.nats.io", "outer", spec={"name": "ORDERS"}),
        resource("Consumer.jetstream.nats.io", "inner", spec={"streamName": "ORDERS"}),
    ),
    (
        resource("BackupVolume.longhorn.io", "outer"),
        resource("Backup.longhorn.io", "inner", labels={"backup-volume": "outer", "backup-target": "s3"}),
    ),
    (resource("CephCluster.ceph.rook.io", "outer"), resource("CephFilesystem.ceph.rook.io", "inner")),
]


@pytest.mark.parametrize(("parent", "child"), PARENTS_AND_CHILDREN, ids=lambda obj: obj["kind"])
def test_a_parent_does_not_destroy_a_child_that_is_to_survive(parent, child):
    def marked(marks):
        return landscape(parent, child | {"metadata": child["metadata"] | {"annotations": marks}})

    assert marked({}).plan(SHOP, delete_data=True).reasons == []
    assert marked(ORPHAN).plan(SHOP, delete_data=True).reasons == [Reason.NO_ORPHAN_SWITCH]
    assert marked(RETAIN).plan(SHOP, delete_data=True).action(parent) is Action.KEEP
    world = marked(PROTECT)
    assert Reason.PROTECTED in world.plan(parent, delete_data=True, ignore_dependents=named(world, child)).reasons


def test_a_queue_is_not_in_another_brokers_virtual_host():
    vhost, queue = PARENTS_AND_CHILDREN[0]
    elsewhere = queue | {"spec": queue["spec"] | {"rabbitmqClusterReference": {"name": "other"}}}
    assert landscape(vhost, elsewhere).plan(vhost, delete_data=True).reasons == []


def test_an_orphaned_volume_is_lost_with_the_storage_system_that_holds_it():
    world = landscape(disk := resource("Volume.longhorn.io", "disk-pv", "longhorn-system"))
    longhorn = volume("pv", world.add(CLAIM))
    longhorn["spec"]["csi"]["driver"] = "driver.longhorn.io"
    world.add(longhorn)
    assert Reason.NO_ORPHAN_SWITCH in world.plan(CLAIM, PV, disk, delete_data=True, orphan=CLAIMS).reasons


XTRADB = {"app.kubernetes.io/name": "percona-xtradb-cluster", "app.kubernetes.io/component": "pxc"}
MONGODB = {"app.kubernetes.io/name": "percona-server-mongodb"}


@pytest.mark.parametrize(
    ("type", "fields", "labels", "key"),
    [
        (
            "PerconaServerMongoDB.psmdb.percona.com",
            {"finalizers": ["percona.com/delete-psmdb-pvc"]},
            MONGODB,
            "db-mongodb-encryption-key",
        ),
        ("PerconaXtraDBCluster.pxc.percona.com", {"finalizers": ["delete-pxc-pvc"]}, XTRADB, "db-secrets"),
        (
            "PerconaXtraDBCluster.pxc.percona.com",
            {"finalizers": ["percona.com/delete-pxc-pvc"], "spec": {"secretsName": "mine"}},
            XTRADB,
            "mine",
        ),
        ("postgresql.acid.zalan.do", {}, {"application": "spilo", "cluster-name": "db"}, "postgres.db.credentials"),
    ],
)
def test_an_operator_does_not_take_the_key_of_a_kept_volume(type, fields, labels, key):
    labels = labels | {"app.kubernetes.io/instance": "db"}
    server, secret = resource(type, "db", **fields), m.secret(key, "shop", labels=labels)
    world = add_storage(landscape(server, secret), labels=labels)
    outcome = world.plan(server, delete_data=True)
    assert (outcome.reasons, outcome.action(CLAIM), outcome.action(secret)) == ([], Action.DELETE, Action.DELETE)
    assert world.plan(server, delete_data=True, orphan=CLAIMS).reasons == [Reason.CANNOT_DETACH]

    add_storage(world, labels=labels, reclaim="Retain")
    outcome = world.plan(server, destroy=(type.partition(".")[0],))
    assert [(each.ref, each.reason) for each in outcome.plan.blockers] == [(world.ref(secret), Reason.NO_CONSENT)]
    world.add(m.secret(key, "shop", labels=labels, annotations=PROTECT))
    assert Reason.PROTECTED in world.plan(server, delete_data=True).reasons


@pytest.mark.parametrize(
    ("marks", "claim_marks"),
    [(ORPHAN, {}), ({"cassandra.datastax.com/delete-pvc": "false"}, {}), ({}, RETAIN)],
)
def test_a_switch_that_an_older_operator_ignores_is_backed_by_retain(marks, claim_marks):
    server = resource("CassandraDatacenter.cassandra.datastax.com", "db", annotations=marks, **FINALIZED)
    labels = {"cassandra.datastax.com/datacenter": "db"}
    outcome = add_storage(landscape(server), server, labels=labels, annotations=claim_marks).plan(
        server, delete_data=True
    )
    changes = [each for each in outcome.step(server).pre_deletes if isinstance(each, Change)]
    assert outcome.reasons == []
    assert [change.switch.patch for change in changes if change.record.name == "pv"] == [RETAINING]


def test_cassandras_claims_are_found_by_the_datacenters_own_name():
    server = resource("CassandraDatacenter.cassandra.datastax.com", "db", spec={"datacenterName": "east"})
    world = add_storage(landscape(server), labels={"cassandra.datastax.com/datacenter": "east"}, annotations=PROTECT)
    assert world.plan(server, delete_data=True).reasons == [Reason.PROTECTED]


def test_a_cluster_api_bucket_is_data_and_needs_its_credentials():
    spec = {"credentialsRef": {"name": "password"}}
    bucket = resource("LinodeObjectStorageBucket.infrastructure.cluster.x-k8s.io", "b", spec=spec, **FINALIZED)
    world = landscape(bucket, PASSWORD)
    assert (world.plan(SHOP).reasons, world.plan(PASSWORD).reasons) == ([Reason.NO_CONSENT], [Reason.DEPENDENT])


def test_a_secret_version_is_abandoned_only_by_the_annotation():
    type = "SecretManagerSecretVersion.secretmanager.cnrm.cloud.google.com"
    world = landscape(version := resource(type, "v", spec={"deletionPolicy": "ABANDON"}, **FINALIZED))
    assert world.plan(version).reasons == [Reason.NO_CONSENT]
    [patch] = patches(world.plan(version, orphan=("secretmanagersecretversion",)), version)
    assert patch == {"metadata": {"annotations": {"cnrm.cloud.google.com/deletion-policy": "abandon"}}}


def test_an_operators_cluster_roles_go_with_its_cluster_service_version():
    labels = {"olm.owner": "op.v1", "olm.owner.namespace": "shop", "olm.owner.kind": "ClusterServiceVersion"}
    version, copy = (resource("ClusterServiceVersion.operators.coreos.com", "op.v1", each) for each in ("shop", "team"))
    world = landscape(version, copy)
    role = world.add(m.role("op", labels=labels))
    assert (world.plan(version).action(role), world.plan(copy).action(role)) == (Action.DELETE, None)
    world.add(m.role("op", labels=labels, annotations=PROTECT))
    assert world.plan(version).reasons == [Reason.PROTECTED]
