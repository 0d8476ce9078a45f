"""cli-utils, kapp and Cluster API; and objects of any shape."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, evidence, merged

DEPENDS_ON = "config.kubernetes.io/depends-on"


def annotated(name, annotations, **options):
    return m.configmap(name, "shop", annotations=annotations, **options)


def test_cli_utils_dependencies_are_declared_needs():
    secret, role, source = m.secret("db", "infra"), m.role("system:reader"), m.service("db", "shop")
    mutation = "- sourceRef: {kind: Service, name: db}\n  sourcePath: $.spec.clusterIP\n"
    listed = f" /namespaces/infra/Secret/db ,\n {m.RBAC}/ClusterRole/system:reader,"
    app = annotated("app", {DEPENDS_ON: listed, "config.kubernetes.io/apply-time-mutation": mutation})
    world = Landscape(secret, role, source, app)
    outcome = world.plan(secret, role, source, app)
    outcome.assert_order(app, [secret, role, source])
    assert (outcome.text, evidence(outcome, role)) == ("", DEPENDS_ON)
    assert world.plan(secret).reasons == [Reason.DEPENDENT]


def test_an_unreadable_dependency_is_refused_in_the_scope_and_its_neighbours_count():
    secret, app = m.secret("db", "infra"), annotated("app", {DEPENDS_ON: "Secret/x,/namespaces/infra/Secret/db"})
    world = Landscape(secret, app)
    assert world.plan(app).reasons == [Reason.INVALID_DECLARATION]
    assert world.plan(secret).reasons == [Reason.DEPENDENT]


def test_kapp_follows_delete_rules_only_and_within_one_application():
    def kapp(name, key, value, app="1"):
        return annotated(name, {f"kapp.k14s.io/{key}": value}, labels={"kapp.k14s.io/app": app})

    objects = (
        before := kapp("before", "change-rule.a", "delete before deleting example.com/db"),
        db := kapp("db", "change-group", "example.com/db"),
        after := kapp("after", "change-rule", "delete after deleting example.com/db"),
        upsert := kapp("upsert", "change-rule", "upsert after upserting example.com/db"),
        foreign := kapp("foreign", "change-group.x", "example.com/db", app="2"),
        kapp("odd", "change-rule", "delete first"),
    )
    world = Landscape(*objects)
    outcome = world.plan(*objects)
    outcome.assert_order(before, db, after)
    assert not (outcome.waits(db, upsert) or outcome.waits(upsert, db) or outcome.waits(foreign, before))
    assert "not a kapp change rule" in outcome.text
    assert world.plan(db).reasons == []


def test_a_cluster_api_cluster_takes_its_parts_in_its_own_order_and_needs_their_identity():
    kinds = [
        infrastructure_kind := p.Kind("infrastructure.cluster.x-k8s.io/v1beta2", "AWSCluster", True),
        identity_kind := p.Kind("infrastructure.cluster.x-k8s.io/v1beta2", "AWSClusterRoleIdentity", False),
        pool_kind := p.Kind("cluster.x-k8s.io/v1beta2", "MachineDeployment", True),
    ]
    identity = identity_kind("ci")
    infrastructure = infrastructure_kind("c", "infra", {"identityRef": {"kind": identity_kind.kind, "name": "ci"}})
    reference = {"apiGroup": infrastructure_kind.group, "kind": "AWSCluster", "name": "c"}
    world = Landscape(identity, infrastructure, kinds=kinds)
    cluster = world.add(p.CAPI_CLUSTER("c", "infra", {"infrastructureRef": reference}))
    pool = world.add(pool_kind("pool", "infra", labels={"cluster.x-k8s.io/cluster-name": "c"}, owner=cluster))
    addon = world.add(p.helm_release("cni", "infra", kubeConfig={"secretRef": {"name": "c-kubeconfig"}}))

    assert world.plan(cluster).reasons == [Reason.NO_CONSENT, Reason.DEPENDENT]
    outcome = world.plan(cluster, addon, identity)
    outcome.assert_order(addon, cluster, [pool, infrastructure])
    outcome.assert_order(infrastructure, identity)
    assert outcome.step(cluster).propagation == "Background"
    assert world.plan(cluster, addon, retain=("awscluster",), delete_data=True).reasons == [Reason.CANNOT_DETACH]

    assert world.plan(pool).reasons == []
    world.add(merged(cluster, {"spec": {"paused": True}}))
    assert world.plan(pool).reasons == [Reason.PAUSED]


SETTINGS = m.configmap("settings", "shop")
SPECIMENS = [
    p.managed(p.RDS, "db", "shop", {"aRef": {"name": "a"}, "bSelector": {"matchLabels": {"a": "b"}}}, secret=SETTINGS),
    p.managed(p.BUCKET, "b", spec={"managementPolicies": ["*"], "deletionPolicy": "Delete"}, config=SETTINGS),
    p.managed(p.OBJECT, "o", None, {"manifest": SETTINGS}, spec={"references": [{"dependsOn": p.reference(SETTINGS)}]}),
    p.provider_config(p.OBJECT_CONFIG, "default", SETTINGS),
    p.COMPOSITE("x", spec={"resourceRefs": [p.reference(SETTINGS)]}),
    p.CLAIM("x", "shop", {"resourceRef": p.reference(SETTINGS)}),
    p.usage("u", "shop", SETTINGS, m.secret("s", "shop")),
    p.db_instance("db", "shop", {"kmsKeyRef": {"from": {"name": "k", "namespace": "shop"}}}),
    p.AZURE_ACCOUNT("a", "shop", {"operatorSpec": {"secrets": {"key1": {"name": "s"}}}}),
    p.kustomization("k", "shop", SETTINGS, dependsOn=[{"name": "a"}], kubeConfig={"secretRef": {"name": "s"}}),
    p.helm_release("h", "shop", SETTINGS, targetNamespace="shop"),
    p.application("a", "shop", SETTINGS, syncPolicy={"automated": {"selfHeal": True}, "syncOptions": ["A=b"]}),
    p.CAPI_CLUSTER("c", "shop", {"controlPlaneRef": p.reference(SETTINGS)}),
]


def distortions(node):
    """The value with one place in it replaced by something of another shape."""
    yield from (None, 7, "text", ["text"], {"a": ["b"]})
    if isinstance(node, dict):
        yield from ({**node, key: other} for key, value in node.items() for other in distortions(value))
    elif isinstance(node, list):
        yield from ([other] for value in node for other in distortions(value))


@pytest.mark.parametrize("obj", SPECIMENS, ids=lambda obj: obj["kind"])
def test_no_shape_crashes_a_plan_or_makes_data_harmless(obj):
    world = Landscape(SETTINGS, obj)
    is_data = bool(world.plan(obj).step(obj).destroys)
    for section in {"spec", "status"} & obj.keys():
        for value in distortions(obj[section]):
            if value != {**obj["spec"], "managementPolicies": ["text"]}:  # well formed, and without Delete
                world.add({**obj, section: value})
                assert world.plan(obj, SETTINGS).step(obj).destroys or not is_data, value


def test_an_odd_inventory_entry_is_a_note_and_the_rest_still_counts():
    obj = p.kustomization("k", "flux", SETTINGS)
    obj = merged(obj, {"status": {"inventory": {"entries": [{"id": "odd"}, *obj["status"]["inventory"]["entries"]]}}})
    outcome = Landscape(merged(SETTINGS, p.mark(obj, SETTINGS)), obj).plan(obj)
    assert (outcome.reasons, outcome.action(SETTINGS)) == ([], Action.DELETE)
    assert "'odd'" in outcome.text
