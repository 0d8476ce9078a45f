"""Field cases that the catalogue answers."""

from orchestrator.sandbox.crds import crd
from tests.cluster.packs.helpers import alive, refs, said
from tests.support import manifests as m
from tests.support.cluster import install_crds
from tests.support.sandbox.controller import remove_finalizer, terminating


def test_claims_that_an_operator_erases_by_label_are_parts(hub, ns, order, writes, unwind):
    """zalando/postgres-operator#1075"""
    install_crds(hub, crd("acid.zalan.do", "postgresql"))
    labels = {"application": "spilo", "cluster-name": "pg"}
    cluster = order.create(hub, m.manifest("acid.zalan.do/v1", "postgresql", "pg", ns))
    servers = order.create(hub, m.statefulset("pg", ns, 0, labels=labels))
    claim = order.create(hub, m.pvc("pgdata-pg-0", ns, labels=labels, annotations={"unwind.dev/policy": "Protect"}))
    other = order.create(hub, m.pvc("pgdata-other-0", ns, labels={**labels, "cluster-name": "other"}))

    assert "pgdata-pg-0 is protected" in said(unwind("delete", *refs(cluster), "--yes", "--delete-data", expect=3))
    hub.api.patch(claim, {"metadata": {"annotations": None}})
    assert "pgdata-pg-0 holds data" in said(unwind("delete", *refs(cluster), "--yes", expect=3))
    assert writes() == []

    # No operator runs: the run must not count on it to erase them.
    unwind("delete", *refs(cluster), "--yes", "--delete-data")
    order.assert_order(cluster, [servers, claim])
    order.assert_untouched(other)


def test_a_database_is_data_and_orphan_skips_its_cleanup(hub, ns, writes, unwind, controller):
    """mariadb-operator/mariadb-operator#643"""
    version, finalizer, dropped = "k8s.mariadb.com/v1", "database.k8s.mariadb.com/finalizer", set()
    install_crds(hub, crd("k8s.mariadb.com", "Database"))

    def database(name, spec, **options):
        return hub.api.apply(m.manifest(version, "Database", name, ns, finalizers=[finalizer], spec=spec, **options))

    def finalize(obj):
        if terminating(obj):
            if obj["spec"].get("cleanupPolicy", "Delete") == "Delete":
                dropped.add(obj["metadata"]["name"])
            remove_finalizer(hub.api, obj, finalizer)

    unset, explicit = database("unset", {}), database("explicit", {"cleanupPolicy": "Delete"})
    orphaned = database("orphaned", {}, annotations={"unwind.dev/policy": "Orphan"})
    controller(hub, version, "Database", finalize)

    refusal = said(unwind("delete", *refs(unset, explicit, orphaned), "--yes", expect=3))
    assert [f"/{name} holds data" in refusal for name in ("unset", "explicit", "orphaned")] == [True, True, False]
    assert writes() == []

    unwind("delete", *refs(unset, explicit, orphaned), "--yes", "--delete-data")
    assert dropped == {"unset", "explicit"}
    assert not alive(hub, orphaned)
