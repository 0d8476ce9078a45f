"""Settings that change what an operator does on deletion. Each stand-in obeys them as its project's source does."""

import pytest

from tests.cluster.packs.helpers import alive, refs
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support import wait_for
from tests.support.charts import stored_release, write_chart
from tests.support.cluster import create_namespace, install_crds
from tests.support.providers import install
from tests.support.sandbox.controller import clears_finalizer, remove_finalizer, terminating

VAULT_AUTH = p.Kind("secrets.hashicorp.com/v1beta1", "VaultAuth", True)
VAULT_SECRET = p.Kind("secrets.hashicorp.com/v1beta1", "VaultDynamicSecret", True)
WORKSPACE = p.Kind("app.terraform.io/v1alpha2", "Workspace", True)
KYVERNO = p.Kind("kyverno.io/v1", "Policy", True)
CLICKHOUSE = p.Kind("clickhouse.altinity.com/v1", "ClickHouseInstallation", True)
FINALIZER = "example.com/cleanup"
GO = ("--yes", "--timeout", "60s")


@pytest.fixture(scope="module", autouse=True)
def _kinds(hub):
    kinds = (VAULT_AUTH, VAULT_SECRET, WORKSPACE, KYVERNO, CLICKHOUSE, p.HELM_RELEASE)
    install_crds(hub, *(kind.crd() for kind in kinds))


def test_a_lease_is_revoked_before_its_vault_auth_goes(hub, ns, order, unwind, slow_finalizer):
    home = create_namespace(hub, "vault-secrets-operator-system")
    auths = [order.create(hub, VAULT_AUTH(name, home)) for name in ("shared", "default")]
    slow = slow_finalizer(hub, ns, 0.3, VAULT_SECRET.api_version, VAULT_SECRET.kind)
    specs = {"named": {"vaultAuthRef": f"{home}/shared"}, "unnamed": {"mount": "db"}}
    leases = [order.create(hub, VAULT_SECRET(name, ns, spec, finalizers=[slow])) for name, spec in specs.items()]
    unwind("delete", *refs(*auths, *leases), *GO)
    for lease, auth in zip(leases, auths, strict=True):
        order.assert_order(lease, auth)


def test_a_paused_workspace_is_refused_with_the_command_that_resumes_it(hub, ns, controller, writes, unwind):
    paused = {"app.terraform.io/paused": "true"}
    spec = {"deletionPolicy": "retain"}
    workspace = hub.api.apply(WORKSPACE("infra", ns, spec, annotations=paused, finalizers=[FINALIZER]))
    clear = clears_finalizer(hub.client("operator"), FINALIZER)

    def reconcile(obj):
        return None if paused.items() <= obj["metadata"].get("annotations", {}).items() else clear(obj)

    controller(hub, WORKSPACE.api_version, WORKSPACE.kind, reconcile, ns)
    assert '"app.terraform.io/paused": null' in unwind("delete", *refs(workspace), *GO, expect=3).prose
    assert writes() == []
    hub.api.patch(workspace, {"metadata": {"annotations": dict.fromkeys(paused)}})
    unwind("delete", *refs(workspace), *GO)


def test_a_flux_uninstall_keeps_its_history_and_the_children_that_it_orphans(hub, ns, controller, unwind):
    api = hub.client("operator")
    database = m.statefulset("db", ns)
    database["spec"]["volumeClaimTemplates"] = [m.pvc("data", None)]
    database["spec"]["persistentVolumeClaimRetentionPolicy"] = {"whenDeleted": "Delete"}
    release = p.helm_release("db", ns, database, uninstall={"keepHistory": True, "deletionPropagation": "orphan"})
    release["status"]["storageNamespace"] = ns
    api.create(database)
    api.patch(database, p.mark(release, database))
    history = api.create(stored_release("db", ns, database))
    release = install(hub, release)
    claim, pod = m.pvc("data-db-0", ns), m.pod("db-0", ns)
    wait_for(lambda: api.find(pod) and api.get(claim)["metadata"].get("ownerReferences"), "the StatefulSet's parts")

    def uninstall(obj):
        if terminating(obj):
            api.delete(database, "Orphan")
            remove_finalizer(api, obj, p.FLUX_FINALIZER)

    controller(hub, p.HELM_RELEASE.api_version, p.HELM_RELEASE.kind, uninstall, ns)
    unwind("delete", *refs(release), *GO)
    assert not api.find(database)
    assert all(alive(hub, each) for each in (history, claim, pod))


def test_deleting_its_crd_does_not_destroy_a_clickhouse(hub, ns, writes, unwind):
    """The operator keeps everything if it finds its CRD terminating, and drops every table if it does not."""
    database = hub.api.apply(CLICKHOUSE("logs", ns, {"configuration": {}}, finalizers=[FINALIZER]))
    crd = f"crd/{CLICKHOUSE.resource}"
    refusal = unwind("delete", crd, "--with-dependents", "--delete-data", *GO, expect=3).prose
    assert "clickhouseinstallation.clickhouse.altinity.com/logs" in refusal and writes() == []
    unwind("plan", crd, *refs(database), "--delete-data")


def test_a_kyverno_policy_that_leaves_what_it_generated_needs_no_consent(hub, ns, order, unwind):
    leaves = {"generate": {"synchronize": True, "orphanDownstreamOnPolicyDelete": True}}
    safe = hub.api.apply(KYVERNO("safe", ns, {"rules": [leaves, {"validate": {}}]}))
    rules = [{"name": "check"}, leaves, {"generate": {"synchronize": True}}]
    mixed = order.create(hub, KYVERNO("mixed", ns, {"rules": rules}))
    unwind("plan", *refs(mixed), expect=3)
    unwind("delete", *refs(safe), *GO)

    unwind("delete", *refs(mixed), "--orphan", KYVERNO.resource, *GO)
    order.wait_gone(mixed)
    [life] = (each for each in order.lives("Policy") if each.obj["metadata"]["name"] == "mixed")
    assert life.obj["spec"]["rules"] == [{"name": "check"}, leaves, leaves]
    unwind("restore", "last", "--yes")
    assert hub.api.get(mixed)["spec"]["rules"] == rules


def test_an_object_that_lost_helms_label_is_left_alone(hub, ns, helm, unwind, tmp_path):
    ours, disowned = m.configmap("ours", ns), m.configmap("disowned", ns)
    helm("install", "web", write_chart(tmp_path / "chart", ours, disowned), "-n", ns)
    hub.api.patch(disowned, {"metadata": {"labels": {"app.kubernetes.io/managed-by": None}}})
    assert "left alone" in unwind("delete", "-n", ns, "--helm-release", "web", *GO).prose
    assert alive(hub, disowned) and not hub.api.find(ours)
