"""What a plan shows as kept is still there afterwards, bytes and keys included."""

from orchestrator.sandbox.crds import crd
from tests.cluster.packs.helpers import alive, refs
from tests.support import manifests as m
from tests.support.cluster import install_crds, wait_gone
from tests.support.sandbox.controller import remove_finalizer, terminating
from tests.support.volumes import mounting
from tests.unit.packs.test_stored_in import MONGODB, ORPHAN, PARENTS_AND_CHILDREN, PROTECT, XTRADB, resource

FINALIZER = "example.com/cleanup"


def install(plane, *objects):
    kinds = {(obj["apiVersion"].partition("/")[0], obj["kind"]) for obj in objects}
    install_crds(plane, *(crd(*kind) for kind in sorted(kinds)))
    return [plane.api.create(obj) for obj in objects]


def finalizing(controller, plane, obj, clean_up):
    """Runs a stand-in operator for the object's type, which calls `clean_up` before it lets an object go."""

    def reconcile(current):
        if terminating(current) and FINALIZER in current["metadata"].get("finalizers", ()):
            clean_up(current)
            remove_finalizer(plane.api, current, FINALIZER)

    controller(plane, obj["apiVersion"], obj["kind"], reconcile)


def refusals(unwind, *arguments):
    """Runs a delete that must be refused, and returns the reason by the name of the object."""
    blockers = unwind("delete", *arguments, "--yes", "-o", "json", expect=3).json()["blockers"]
    return {blocker["ref"].rpartition("/")[2]: blocker["reason"] for blocker in blockers}


def test_a_snapshot_is_orphaned_or_kept_only_with_its_bytes(hub, ns, storage, unwind):
    disks = storage(hub, snapshots=True)
    claim = disks.claim("data", ns, b"rows")
    volume = disks.volume(claim)
    with disks.slow_snapshots():
        snapshot = disks.snapshot("backup", claim)
        both = (*refs(claim, snapshot), "--destroy", "pvc")
        assert refusals(unwind, *both, "--orphan", "volumesnapshot") == {"backup": "CannotKeep"}
        unwind("delete", *both, "--retain", "volumesnapshot", "--yes", expect=4)
        assert alive(hub, claim)
    disks.content(snapshot)
    unwind("delete", *both, "--orphan", "volumesnapshot", "--yes")
    assert (disks.read(volume), list(disks.stored_snapshots().values())) == (None, [b"rows"])


def test_the_key_of_a_volume_that_stays_needs_consent_and_comes_back(hub, ns, storage, unwind):
    disks = storage(hub)
    claim = disks.claim("data", ns, b"rows", reclaim="Retain")
    volume = disks.volume(claim)
    password = hub.api.create(m.secret("password", ns, {"password": "x"}))
    reads = {"containers": [{"name": "db", "image": "none", "envFrom": [{"secretRef": {"name": "password"}}]}]}
    hub.api.create(m.deployment("db", ns, pod_spec=reads | mounting(claim)))

    assert refusals(unwind, f"ns/{ns}") == {"password": "DataWithoutConsent"}
    unwind("delete", f"ns/{ns}", "--destroy", "secret", "--yes")
    assert "does not come back" not in unwind("restore", "last", "--yes").prose
    assert (hub.api.get(password)["data"], disks.read(volume)) == (password["data"], b"rows")


def test_operators_neither_empty_nor_erase_a_kept_volume(hub, ns, storage, controller, unwind):
    disks = storage(hub)
    finalized = {"finalizers": [FINALIZER]}
    mariadb, database, datacenter = install(
        hub,
        resource("MariaDB.k8s.mariadb.com", "db", ns),
        resource("Database.k8s.mariadb.com", "orders", ns, spec={"mariaDbRef": {"name": "db"}}, **finalized),
        resource("CassandraDatacenter.cassandra.datastax.com", "dc", ns, annotations=ORPHAN, **finalized),
    )
    sql = disks.claim("sql", ns, b"orders", annotations=PROTECT)
    ring = disks.claim("ring", ns, b"keyspace", labels={"cassandra.datastax.com/datacenter": "dc"})
    hub.api.create(m.deployment("db", ns, pod_spec=mounting(sql), owner=mariadb, controller=True))
    volumes = [disks.volume(sql), disks.volume(ring)]

    def drop_database(obj):
        if obj["spec"].get("cleanupPolicy") != "Skip" and alive(hub, mariadb):
            disks.write(volumes[0], b"")

    finalizing(controller, hub, database, drop_database)
    # Before v1.25.0, the operator deletes its claims whatever the annotation says.
    finalizing(controller, hub, datacenter, lambda _: hub.api.delete(ring))

    unwind("delete", *refs(mariadb, database, datacenter), "--delete-data", "--yes")
    wait_gone(hub, mariadb, database, datacenter, ring)
    assert hub.api.get(volumes[1])["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert [disks.read(volume) for volume in volumes] == [b"orders", b"keyspace"]


def test_a_run_that_would_lose_kept_data_is_refused(hub, ns, storage, writes, unwind):
    disks = storage(hub)
    operators = install(
        hub,
        resource("ClickHouseInstallation.clickhouse.altinity.com", "chi", ns),
        resource(
            "CassandraDatacenter.cassandra.datastax.com",
            "dc",
            ns,
            annotations={"cassandra.datastax.com/decommission-on-delete": "true"},
            spec={"datacenterName": "east"},
        ),
        resource("PerconaServerMongoDB.psmdb.percona.com", "mongo", ns, finalizers=["percona.com/delete-psmdb-pvc"]),
        resource("PerconaXtraDBCluster.pxc.percona.com", "pxc", ns, finalizers=["delete-pxc-pvc"]),
        resource("postgresql.acid.zalan.do", "pg", ns),
        resource("Server.undescribed.io", "server", ns, spec={"storage": {"size": "5Gi"}}),
        resource("Table.undescribed.io", "table", ns, spec={"serverRef": {"name": "server"}}, finalizers=[FINALIZER]),
    )
    spilo = {"application": "spilo", "cluster-name": "pg"}
    claims = {
        "tables": {"clickhouse.altinity.com/chi": "chi", "clickhouse.altinity.com/reclaimPolicy": "Delete"},
        "ring": {"cassandra.datastax.com/datacenter": "east"},
        "documents": MONGODB | {"app.kubernetes.io/instance": "mongo"},
        "galera": XTRADB | {"app.kubernetes.io/instance": "pxc"},
        "pgdata": spilo,
    }
    made = [disks.claim(name, ns, labels=labels) for name, labels in claims.items()]
    disks.claim("rows", ns, owner=operators[5], controller=True)
    for key in ("mongo-mongodb-encryption-key", "pxc-secrets"):
        hub.api.create(m.secret(key, ns))
    hub.api.create(m.secret("postgres.pg.credentials", ns, labels=spilo))

    found = refusals(unwind, *refs(*operators, *made), "--orphan", "pvc", "--delete-data")
    emptied = dict.fromkeys(("tables", "ring", "rows"), "CannotKeep")
    assert found == emptied | dict.fromkeys(("mongo", "pxc", "pg"), "CannotDetach")
    assert writes() == []


def test_a_parent_is_not_deleted_over_a_child_that_is_to_survive(hub, ns, writes, unwind):
    def placed(obj, **metadata):
        return obj | {"metadata": obj["metadata"] | {"namespace": ns, **metadata}}

    parents = install(hub, *(placed(parent) for parent, _ in PARENTS_AND_CHILDREN))
    names = [child["kind"].lower() for _, child in PARENTS_AND_CHILDREN]
    children = (placed(child, name=child["kind"].lower(), annotations=ORPHAN) for _, child in PARENTS_AND_CHILDREN)
    children = install(hub, *children)
    assert refusals(unwind, *refs(*parents, *children), "--delete-data") == dict.fromkeys(names, "NoOrphanSwitch")

    # No pack describes these, and only the table's spec ties them together.
    server, table = install(
        hub,
        resource("Server.undescribed.io", "server", ns, spec={"storage": {"size": "5Gi"}}),
        resource("Table.undescribed.io", "table", ns, spec={"serverRef": {"name": "server"}}, finalizers=[FINALIZER]),
    )
    parents.append(server)
    for child in (*children, table):
        hub.api.patch(child, {"metadata": {"annotations": PROTECT}})
    blockers = unwind("plan", *refs(*parents), "--delete-data", "-o", "json", expect=3).json()["blockers"]
    assert sum(blocker["reason"] == "Protected" for blocker in blockers) == len(parents)
    assert writes() == []


def test_what_a_finalizer_destroys_unseen_needs_consent_or_is_in_the_plan(hub, ns, writes, unwind):
    finalized = {"finalizers": [FINALIZER]}
    google = "SecretManagerSecretVersion.secretmanager.cnrm.cloud.google.com"
    objects = install(
        hub,
        resource("LinodeObjectStorageBucket.infrastructure.cluster.x-k8s.io", "bucket", ns, **finalized),
        resource(google, "version", ns, spec={"deletionPolicy": "ABANDON"}, **finalized),
        resource("ClusterServiceVersion.operators.coreos.com", "operator.v1", ns, **finalized),
    )
    labels = {"olm.owner": "operator.v1", "olm.owner.namespace": ns, "olm.owner.kind": "ClusterServiceVersion"}
    hub.api.create(m.role(ns, labels=labels, annotations=PROTECT))
    unconsented = dict.fromkeys(("bucket", "version"), "DataWithoutConsent")
    assert refusals(unwind, *refs(*objects)) == unconsented | {ns: "Protected"}
    assert writes() == []
