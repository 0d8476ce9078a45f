"""Data that something keeps or protects is not lost by way of another object."""

import pytest

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents
from tests.support import manifests as m
from tests.support.providers_manifests import Kind
from tests.support.volumes import database
from tests.unit.packs.ecosystem.landscape import Landscape
from tests.unit.packs.test_volume_keys import CLAIM, PASSWORD, SHOP, bound
from tests.unit.packs.world import CATALOG, World
from tests.unit.packs.world import policy as deletion_policy

RETAIN = {"unwind.dev/policy": "Retain"}


@pytest.mark.parametrize(("reclaim", "orphan"), [("Retain", ()), ("Delete", ("persistentvolumeclaims",))])
def test_a_volume_that_stays_keeps_its_encryption_key(reclaim, orphan):
    world = bound(reclaim, PASSWORD, nodeStageSecretRef={"name": "password", "namespace": "shop"})
    outcome = world.plan(SHOP, orphan=orphan)
    assert (outcome.reasons, outcome.action(CLAIM), outcome.action(PASSWORD)) == ([], Action.ORPHAN, Action.KEEP)
    assert world.plan(PASSWORD).reasons == [Reason.DEPENDENT]


def test_a_retained_statefulset_keeps_its_claims_while_it_is_scaled_down():
    server = database("shop")
    server["metadata"]["annotations"], server["spec"]["replicas"] = RETAIN, 0
    outcome = bound("Delete", server, other := m.pvc("data-db-old", "shop")).plan(SHOP, delete_data=True)
    assert (outcome.action(CLAIM), outcome.action(other)) == (Action.KEEP, Action.DELETE)


@pytest.mark.parametrize(("spec", "action"), [({}, Action.KEEP), ({"volumeName": "filled"}, Action.DELETE)])
def test_a_retained_clone_keeps_its_source_until_it_is_bound(spec, action):
    source = {"dataSource": {"kind": "PersistentVolumeClaim", "name": "data-db-0"}}
    clone = m.pvc("clone", "shop", source | spec, annotations=RETAIN)
    assert bound("Delete", clone).plan(SHOP, delete_data=True).action(CLAIM) is action


@pytest.mark.parametrize(("name", "marks"), [("kube-system", {}), ("shop", {"unwind.dev/policy": "Protect"})])
def test_a_protected_namespace_is_not_emptied_around_a_retained_object(name, marks):
    namespace = m.namespace(name, annotations=marks)
    world = World(namespace, m.configmap("stays", name, annotations=RETAIN), m.configmap("other", name))
    assert world.plan(namespace).reasons == [Reason.PROTECTED]


def test_data_is_not_destroyed_under_an_owner_that_cannot_be_read():
    world = World(SHOP)
    owner = world.add(widget := m.manifest("acme.io/v1", "Widget", "db", "shop"))
    between = world.add(m.configmap("between", "shop", owner=owner, controller=True))
    world.add(claim := m.pvc("data", "shop", owner=between, controller=True))
    world.remove(widget)
    for readable, reasons in ((set(), [Reason.UNLISTABLE]), ({"shop"}, [])):
        type = CATALOG.types["acme.io", "Widget"]
        world.see(gaps=(Gap("acme.io", "forbidden", type, forbidden=True, readable=frozenset(readable)),))
        assert world.plan(claim, delete_data=True).reasons == reasons


@pytest.mark.parametrize(
    ("policy", "action", "reasons"), [("Retain", Action.KEEP, []), ("Orphan", Action.DELETE, [Reason.NO_ORPHAN_SWITCH])]
)
def test_a_namespace_policy_covers_what_may_be_data(policy, action, reasons):
    shop = m.namespace("shop", annotations={"unwind.dev/policy": policy})
    world = World(shop, widget := m.manifest("acme.io/v1", "Widget", "w", "shop", finalizers=["acme.io/cleanup"]))
    outcome = world.plan(widget, delete_data=True)
    assert (outcome.action(widget), outcome.reasons) == (action, reasons)


def held_in(group, inner, outer, **fields):
    """An object of a catalogue kind, and the server that holds it."""
    kinds = [Kind(f"{group}/v1", kind, True) for kind in (inner, outer)]
    objects = (
        m.manifest(f"{group}/v1", inner, "orders", "shop", **fields),
        m.manifest(f"{group}/v1", outer, "db", "shop"),
    )
    return Landscape(*objects, kinds=kinds), *objects


@pytest.mark.parametrize(
    ("group", "inner", "outer", "fields"),
    [
        ("postgresql.cnpg.io", "Database", "Cluster", {"spec": {"cluster": {"name": "db"}}}),
        ("k8s.mariadb.com", "Database", "MariaDB", {"spec": {"mariaDbRef": {"name": "db"}}}),
        ("kafka.strimzi.io", "KafkaTopic", "Kafka", {"labels": {"strimzi.io/cluster": "db"}}),
        ("rabbitmq.com", "Queue", "RabbitmqCluster", {"spec": {"rabbitmqClusterReference": {"name": "db"}}}),
    ],
)
def test_a_database_is_not_orphaned_while_its_server_is_destroyed(group, inner, outer, fields):
    world, inside, server = held_in(group, inner, outer, **fields)
    outcome = world.plan(inside, server, delete_data=True, orphan=(inner,))
    assert outcome.reasons == [Reason.NO_ORPHAN_SWITCH] and "--retain" in outcome.text
    assert world.plan(server, delete_data=True).reasons == [Reason.DEPENDENT]
    assert world.plan(inside, orphan=(inner,)).action(inside) is Action.ORPHAN
    outcome = world.plan(inside, server, delete_data=True)
    assert (outcome.reasons, outcome.action(inside)) == ([], Action.DELETE)


NODE = m.manifest("v1", "Node", "n1")


def on_node(name="job", **options):
    return m.pod(name, "shop", {"nodeName": "n1"}, **options)


@pytest.mark.parametrize("policy", ["Protect", "Retain"])
def test_a_node_is_not_deleted_under_a_pod_that_must_stay(policy):
    rule = deletion_policy({"match": {"types": ["pods"]}, "policy": policy})
    for world in (World(on_node(annotations={"unwind.dev/policy": policy})), World(on_node(), policies=[rule])):
        pool = world.add(m.manifest("karpenter.sh/v1", "NodePool", "spot"))
        world.add(m.manifest("v1", "Node", "n1", owner=pool))
        for target in (NODE, pool):
            assert [blocker.ref for blocker in world.plan(target).plan.blockers] == ["shop/pod/job"]
        included = world.plan(NODE, dependents=Dependents.DELETE)
        assert included.reasons == [Reason.PROTECTED] if policy == "Protect" else included.action(NODE) is Action.KEEP


def test_other_pods_do_not_hold_their_node():
    copied = on_node("copied", annotations={"helm.sh/resource-policy": "keep"})
    daemon = m.pod("unwind", "unwind-system", {"nodeName": "n1"}, labels={"app.kubernetes.io/name": "unwind"})
    elsewhere = m.pod("elsewhere", "shop", {"nodeName": "n2"}, annotations=RETAIN)
    outcome = World(NODE, on_node(), copied, daemon, elsewhere).plan(NODE)
    assert (outcome.action(NODE), outcome.text) == (Action.DELETE, "")
