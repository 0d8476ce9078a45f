"""Keep markers, consent, orphan switches and deletion protection."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, merged, patches, switches

ORPHAN = {"metadata": {"annotations": {"unwind.dev/policy": "Orphan"}}}
ACK_POLICY = "services.k8s.aws/deletion-policy"
GOOGLE_POLICY = "cnrm.cloud.google.com/deletion-policy"
AZURE_POLICY = "serviceoperator.azure.com/reconcile-policy"
FULL = ["Observe", "Create", "Update", "LateInitialize", "Delete"]


def bucket(**spec):
    return p.managed(p.BUCKET, "b", spec=spec)


def rds(for_provider=None, **options):
    return p.managed(p.RDS, "db", "shop", for_provider, **options)


@pytest.mark.parametrize(
    ("where", "key", "value", "kept"),
    [
        ("annotations", "helm.sh/resource-policy", " Keep ", True),
        ("labels", "helm.sh/resource-policy", "keep", False),
        ("annotations", "argocd.argoproj.io/sync-options", "Validate=false, Delete=false", True),
        ("annotations", "argocd.argoproj.io/sync-options", "Prune=false", True),
        ("annotations", "argocd.argoproj.io/sync-options", "PruneLast=true", False),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "Disabled", True),
        ("annotations", "kustomize.toolkit.fluxcd.io/prune", "enabled", False),
        ("annotations", "kustomize.toolkit.fluxcd.io/reconcile", "disabled", True),
        ("annotations", "kustomize.toolkit.fluxcd.io/ssa", "ignore", True),
        ("annotations", "kapp.k14s.io/delete-strategy", "orphan", True),
        ("annotations", "cli-utils.sigs.k8s.io/on-remove", "keep", True),
        ("annotations", "client.lifecycle.config.k8s.io/deletion", "detach", True),
        ("labels", "skaffold.dev/cleanup", "false", True),
        ("labels", "skaffold.dev/cleanup", "true", False),
    ],
)
def test_keep_markers(where, key, value, kept):
    obj = m.configmap("settings", "shop", **{where: {key: value}})
    step = Landscape(obj).plan(obj).step(obj)
    assert (step.action is Action.KEEP and key in step.reason) == kept


def test_argo_confirmation_refuses():
    obj = m.configmap("settings", "shop", annotations={"argocd.argoproj.io/sync-options": "Delete=confirm"})
    assert Landscape(obj).plan(obj).reasons == [Reason.PROTECTED]


DESTROYED = [
    bucket(),
    bucket(deletionPolicy="Delete", managementPolicies=["*"]),
    bucket(deletionPolicy="Orphan", managementPolicies=FULL),
    bucket(deletionPolicy="Orphan", managementPolicies=["Observe", "Delete"]),
    p.managed(p.BUCKET, "b", for_provider={"deletionPolicy": "Orphan"}),
    p.managed(p.OBJECT, "o", spec={"deletionPolicy": "Orphan", "managementPolicy": "ObserveDelete"}),
    rds(),
    rds(spec={"deletionPolicy": "Orphan"}),
    rds(spec={"managementPolicies": ["Observe", "Delete"]}),
    p.db_instance("db", "shop"),
    p.db_instance("db", "shop", annotations={ACK_POLICY: "delete"}),
    p.GOOGLE_BUCKET("b", "shop"),
    p.GOOGLE_BUCKET("b", "shop", annotations={GOOGLE_POLICY: "Abandon"}),
    p.AZURE_ACCOUNT("a", "shop"),
    p.AZURE_ACCOUNT("a", "shop", annotations={AZURE_POLICY: "detach"}),
]


@pytest.mark.parametrize("obj", DESTROYED)
def test_a_cloud_resource_needs_consent_until_its_own_switch_is_set(obj):
    world = Landscape(obj)
    assert world.plan(obj).reasons == [Reason.NO_CONSENT]
    assert world.plan(obj, delete_data=True).step(obj).destroys

    world.add(merged(obj, ORPHAN))
    orphaning = world.plan(obj)
    assert (orphaning.reasons, orphaning.action(obj)) == ([], Action.ORPHAN)

    world.add(merged(obj, *patches(orphaning, obj)))
    after = world.plan(obj)
    assert (after.reasons, after.action(obj), patches(after, obj)) == ([], Action.ORPHAN, [])


@pytest.mark.parametrize(
    ("obj", "spec"),
    [
        (bucket(managementPolicies=["*"]), {"deletionPolicy": "Orphan"}),
        (bucket(managementPolicies=FULL), {"deletionPolicy": "Orphan", "managementPolicies": FULL[:-1]}),
        (rds(), {"managementPolicies": FULL[:-1]}),
        (rds(spec={"managementPolicies": ["Observe", "Delete"]}), {"managementPolicies": ["Observe"]}),
        (rds(spec={"managementPolicies": ["Delete"]}), {"managementPolicies": ["Observe"]}),
    ],
)
def test_crossplane_is_given_a_combination_that_it_supports(obj, spec):
    obj = merged(obj, ORPHAN)
    assert patches(Landscape(obj).plan(obj), obj) == [{"spec": spec}]


@pytest.mark.parametrize(
    "obj",
    [
        bucket(managementPolicies=["Observe"]),
        p.db_instance("db", "shop", annotations={ACK_POLICY: "Delete"}),
        p.db_instance("db", "shop", annotations={ACK_POLICY: ""}),
        p.db_instance("db", "shop", annotations={"services.k8s.aws/read-only": "True"}),
        p.AZURE_ACCOUNT("a", "shop", annotations={AZURE_POLICY: "skip"}),
    ],
)
def test_what_the_provider_already_orphans_needs_no_consent_and_leaves_a_remnant(obj):
    outcome = Landscape(obj).plan(obj)
    assert (outcome.reasons, outcome.action(obj)) == ([], Action.ORPHAN)
    assert outcome.step(obj).leaves


def test_a_managed_resource_is_known_without_its_category():
    by_group, by_finalizer = p.Kind("sqs.aws.upbound.io/v1", "Queue", False), p.Kind("db.example.com/v1", "Db", False)
    queue = p.managed(by_group, "q", finalizers=[])
    db = p.managed(by_finalizer, "db", annotations={"crossplane.io/external-name": "db-7"})
    world = Landscape(queue, db, kinds=[by_group, by_finalizer])
    assert world.plan(queue, db).reasons == [Reason.NO_CONSENT] * 2
    assert world.plan(db, orphan=("db",)).reasons == [Reason.NO_ORPHAN_SWITCH]


@pytest.mark.parametrize(
    "kind",
    [
        p.Kind("pkg.crossplane.io/v1", "Provider", False),
        p.Kind("apiextensions.crossplane.io/v1", "Composition", False),
        p.Kind("customize.core.cnrm.cloud.google.com/v1beta1", "ControllerResource", False),
        p.Kind("acn.azure.com/v1alpha", "NodeNetworkConfig", False),
        p.Kind("services.k8s.aws/v1alpha1", "IAMRoleSelector", False),
    ],
)
def test_the_tools_own_settings_are_not_data_and_are_watched_as_metadata(kind):
    obj = kind("settings")
    world = Landscape(obj, kinds=[kind])
    assert world.plan(obj).reasons == []
    assert not world.reader.needs_body(world.type(obj))


@pytest.mark.parametrize(
    "writer",
    [
        p.managed(p.SQL_ROLE, "app", secret=m.secret("password", "shop")),
        p.managed(p.RDS, "db", "shop", secret=m.secret("password", "shop")),
        p.AZURE_ACCOUNT("a", "shop", {"operatorSpec": {"secrets": {"key1": {"name": "password", "key": "k"}}}}),
    ],
)
def test_a_connection_secret_stays_with_an_orphan_and_goes_otherwise(writer):
    world = Landscape()
    secret = world.add(m.secret("password", "shop", owner=world.add(writer), controller=True))
    assert world.plan(writer, delete_data=True).action(secret) is Action.DELETE
    assert world.plan(writer, orphan=(str(world.type(writer)),)).action(secret) is Action.KEEP


def condition(type, status, **fields):
    return {"status": {"conditions": [{"type": type, "status": status, **fields}]}}


GCP_SQL = p.Kind("sql.gcp.m.upbound.io/v1beta1", "DatabaseInstance", True, p.MANAGED)
USER_POOL = p.Kind("cognitoidp.aws.upbound.io/v1beta1", "UserPool", False, p.MANAGED)
BOTH_FLAGS = {"deletionProtection": True, "settings": {"deletionProtectionEnabled": True}}


@pytest.mark.parametrize(
    ("obj", "applied"),
    [
        (
            rds({"deletionProtection": True}, status={"atProvider": {"deletionProtection": True}}),
            {"status": {"atProvider": {"deletionProtection": False}}},
        ),
        (
            p.managed(GCP_SQL, "db", "shop", BOTH_FLAGS, status={"atProvider": BOTH_FLAGS}),
            {"status": {"atProvider": {"deletionProtection": False, "settings": {"deletionProtectionEnabled": False}}}},
        ),
        (
            p.managed(USER_POOL, "u", None, (on := {"deletionProtection": "ACTIVE"}), status={"atProvider": on}),
            {"status": {"atProvider": {"deletionProtection": "INACTIVE"}}},
        ),
        (
            p.db_instance("db", "shop", {"deletionProtection": True}, **condition("ACK.ResourceSynced", "True")),
            condition("ACK.ResourceSynced", "True", lastTransitionTime="2030-01-01T00:00:00Z"),
        ),
        (
            p.GOOGLE_SQL("db", "shop", {"settings": {"deletionProtectionEnabled": True}}, **condition("Ready", "True")),
            {"status": {"observedGeneration": 2}},
        ),
    ],
)
def test_protection_is_lifted_only_with_consent_and_counts_only_once_the_provider_reports_it(obj, applied):
    world = Landscape(obj, kinds=[GCP_SQL, USER_POOL])
    assert world.plan(obj, delete_data=True).reasons == [Reason.DELETION_PROTECTION]
    outcome = world.plan(obj, delete_data=True, lift_protection=True)
    assert outcome.reasons == []

    before = {check.path: check.read(obj) for switch in switches(outcome, obj) for check in switch.until}
    for switch in switches(outcome, obj):
        obj = merged(obj, switch.patch)
        assert not all(check.holds(obj, before) for check in switch.until)
        assert all(check.holds(merged(obj, applied), before) for check in switch.until)
    world.add(merged(obj, applied))
    assert world.plan(obj, delete_data=True).reasons == []


def test_protection_that_no_patch_can_reach_is_refused_with_the_edit_to_make():
    kind = p.Kind("sql.gcp.upbound.io/v1beta1", "DatabaseInstance", False, p.MANAGED)
    obj = p.managed(kind, "db", None, {"settings": [{"deletionProtectionEnabled": True}]})
    outcome = Landscape(obj, kinds=[kind]).plan(obj, delete_data=True, lift_protection=True)
    assert outcome.reasons == [Reason.DELETION_PROTECTION]
    assert "kubectl edit" in outcome.text


@pytest.mark.parametrize(
    ("obj", "warned"),
    [
        (rds({"skipFinalSnapshot": True}), True),
        (rds({"finalSnapshotIdentifier": "last"}), False),
        (rds({"skipFinalSnapshot": True}, spec={"managementPolicies": ["Observe"]}), False),
        (p.db_instance("db", "shop"), True),
        (p.db_instance("db", "shop", annotations={"rds.services.k8s.aws/skip-final-snapshot": "False"}), False),
        (p.db_instance("db", "shop", {"dbClusterIdentifier": "aurora", "deletionProtection": True}), False),
    ],
)
def test_a_database_that_would_go_without_a_snapshot_says_so(obj, warned):
    outcome = Landscape(obj).plan(obj, delete_data=True)
    assert (outcome.reasons, "no final snapshot" in outcome.text) == ([], warned)


PENDING = {"crossplane.io/external-create-pending": "2030-01-02T00:00:00Z"}
INCOMPLETE = condition("Synced", "False", message="remove the crossplane.io/external-create-pending annotation")


@pytest.mark.parametrize(
    ("obj", "fix"),
    [
        (rds(annotations={"crossplane.io/paused": "true"}), "crossplane.io/paused-"),
        (p.COMPOSITE("x", annotations={"crossplane.io/paused": "true"}), "crossplane.io/paused-"),
        (bucket(managementPolicies=[]), "kubectl edit"),
        (rds(annotations=PENDING, **INCOMPLETE), "external-create-pending-"),
        (p.CAPI_CLUSTER("c", "shop", {"paused": True}), '"paused": false'),
        (p.CAPI_CLUSTER("c", "shop", annotations={"cluster.x-k8s.io/paused": "false"}, finalizers=["a/b"]), "null"),
        (p.application("app", "argocd", annotations={"argocd.argoproj.io/skip-reconcile": "1"}), "null"),
        (p.kustomization("k", "flux", m.configmap("a", "shop"), suspend=True), '"suspend":false'),
        (p.helm_release("h", "flux", suspend=True), '"suspend":false'),
    ],
)
def test_a_paused_object_is_refused_with_the_fix(obj, fix):
    outcome = Landscape(obj).plan(obj, delete_data=True)
    assert outcome.reasons == [Reason.PAUSED]
    assert fix in outcome.text


@pytest.mark.parametrize(
    "obj",
    [
        rds(annotations={"crossplane.io/paused": "True"}),
        rds(annotations=PENDING),
        rds(annotations={**PENDING, "crossplane.io/external-create-succeeded": "2030-01-02T00:00:01Z"}, **INCOMPLETE),
        p.kustomization("k", "flux", m.configmap("a", "shop"), suspend=True, prune=False),
    ],
)
def test_what_only_looks_paused_is_not_refused(obj):
    assert Landscape(obj).plan(obj, delete_data=True).reasons == []


def test_a_paused_context_holds_the_config_connector_resources_beside_it():
    kind = p.Kind("core.cnrm.cloud.google.com/v1beta1", "ConfigConnectorContext", True)
    context = kind("configconnectorcontext.core.cnrm.cloud.google.com", "shop")
    world = Landscape(context, obj := p.GOOGLE_BUCKET("b", "shop"), kinds=[kind])
    outcome = world.plan(context, obj, delete_data=True)
    outcome.assert_order(obj, context)
    assert outcome.text == ""
    world.add(merged(context, {"spec": {"actuationMode": "Paused"}}))
    assert world.plan(obj, delete_data=True).reasons == [Reason.PAUSED]


def test_a_namespace_retains_one_ack_service_unless_the_resource_says_otherwise():
    plain, deleted = p.db_instance("a", "shop"), p.db_instance("b", "shop", annotations={ACK_POLICY: "delete"})
    world = Landscape(m.namespace("shop", annotations={f"rds.{ACK_POLICY}": "retain"}), plain, deleted)
    outcome = world.plan(plain)
    assert (outcome.reasons, outcome.action(plain)) == ([], Action.ORPHAN)
    assert world.plan(deleted).reasons == [Reason.NO_CONSENT]
    world.add(m.namespace("shop", annotations={f"s3.{ACK_POLICY}": "retain"}))
    assert world.plan(plain).reasons == [Reason.NO_CONSENT]


def test_an_azure_resource_cannot_outlive_its_resource_group():
    world = Landscape()
    group = world.add(p.AZURE_GROUP("rg", "shop"))
    account = world.add(p.AZURE_ACCOUNT("a", "shop", {"owner": {"name": "rg"}}, owner=group))
    world.plan(group, delete_data=True).assert_order(account, group)
    assert world.plan(group, delete_data=True, orphan=("storageaccount",)).reasons == [Reason.NO_ORPHAN_SWITCH]
    assert world.plan(group, delete_data=True, retain=("storageaccount",)).action(group) is Action.KEEP
    assert world.plan(group, orphan=("resourcegroup",)).reasons == []
