"""The policy and the labels, against the real kubectl and the real garbage collector."""

import yaml

from tests.cluster.daemon.guard.helpers import (
    BINDING,
    LABEL,
    ORDERED,
    POLICY,
    PROTECT,
    denial,
    is_held,
    note,
    wait_denied,
    wait_free,
    wait_held,
)
from tests.support import manifests as m
from tests.support import providers, wait_for
from tests.support import providers_manifests as p
from tests.support.cluster import create_namespace, install_crds, wait_gone
from tests.support.daemon import API_VERSION
from tests.support.volumes import volume


def test_protection_stands_with_the_daemon_killed(hub, ns, daemon, kubectl, unwind, order):
    group = f"{ns}.example.com"
    crd = m.crd(group, "Vault")
    install_crds(hub, crd)
    owner = order.create(hub, m.configmap("owner", ns))
    vault = order.create(hub, m.manifest(f"{group}/v1", "Vault", "main", ns, annotations=PROTECT, owner=owner))
    spare, other = (hub.api.apply(m.secret(name, ns, annotations=PROTECT)) for name in ("spare", "other"))
    odd = hub.api.apply(m.role("it's $(odd) é", ns, annotations=PROTECT))
    order.track(hub, crd, m.namespace(ns))
    running = daemon(guard="Enforce")
    wait_denied(hub, vault, owner, crd, m.namespace(ns), spare, other, odd)
    # The policy denies these by their annotation, before the daemon has labelled them.
    wait_held(hub, vault, spare, other, odd)
    running.process.kill()

    refusal = kubectl("delete", "-n", ns, f"vaults.{group}/main", expect=1).stderr
    ref = f"{ns}/vault.{group}/main"
    assert refusal.endswith(f"{ref} is protected (Protect by annotation unwind.dev/policy). Run: unwind why {ref}\n")
    assert refusal.count("\n") == 1
    for door in (["cm/owner"], [f"ns/{ns}"], [f"crd/vaults.{group}"], [f"vaults.{group}", "--all"]):
        assert "is protected" in kubectl("delete", "-n", ns, *door, expect=1).stderr
    kubectl("delete", "--raw", f"/apis/{group}/v1/namespaces/{ns}/vaults", expect=1)
    kubectl("delete", "-n", ns, "cm/owner", "--cascade=foreground", "--force", expect=1)
    order.assert_untouched(vault, owner, crd, m.namespace(ns))
    assert "it's $(odd) é is protected" in denial(hub, odd)
    hub.api.patch(odd, {"metadata": {"annotations": {"held.unwind.dev/unwind": f"{odd['metadata']['uid']} \x1b[2J"}}})
    assert "Unwind holds this object" in denial(hub, odd)

    # An unheld object, one with a copy of the label, and one freed by the documented command.
    hub.api.apply(m.configmap("plain", ns))
    hub.api.apply(m.configmap("copy", ns, labels={LABEL: owner["metadata"]["uid"]}))
    kubectl("label", "-n", ns, "secret/spare", "unwind.dev/held-")
    kubectl("annotate", "-n", ns, "secret/spare", "unwind.dev/policy-")
    kubectl("delete", "-n", ns, "cm/plain", "cm/copy", "secret/spare")

    # The CLI clears a hold that has gone stale.
    kubectl("annotate", "-n", ns, "secret/other", "unwind.dev/policy-")
    unwind("delete", "-n", ns, "secret/other", "--yes")
    wait_gone(hub, other)


def test_protect_holds_before_any_label_is_written(hub, ns, daemon):
    """The daemon is dead, so the policy alone decides."""
    running = daemon(guard="Enforce")
    wait_denied(hub, hub.api.create(m.secret("canary", ns, annotations=PROTECT)))
    running.process.kill()

    def is_denied(obj):
        return "Protected: " in denial(hub, hub.api.create(obj))

    for value, denied in {
        "Protect": True,
        " protect\n": True,
        "Protected": True,
        "retain ": False,
        "Delete": False,
    }.items():
        assert is_denied(m.pvc(m.unique(), ns, annotations={"unwind.dev/policy": value})) is denied, value
    assert not is_denied(m.pod("pod", ns, annotations=PROTECT))
    hub.api.create(m.deployment("web", ns, 0, annotations=PROTECT))
    [copy] = wait_for(lambda: hub.api.list("apps/v1", "ReplicaSet", ns), "its ReplicaSet")
    assert PROTECT.items() <= copy["metadata"]["annotations"].items() and not denial(hub, copy)

    vault = create_namespace(hub, annotations=PROTECT)
    claim = hub.api.create(m.pvc("data", vault))
    wait_denied(hub, claim, m.namespace(vault))
    assert not is_denied(m.pvc("pod-scratch", vault, owner=hub.api.create(m.pod("pod", vault))))
    assert not is_denied(m.configmap("settings", vault))

    # What was left behind in a Namespace that is gone can still be deleted.
    gone = create_namespace(hub)
    left = hub.api.create(m.configmap("left", gone, finalizers=["example.com/never"]))
    hub.api.delete(m.namespace(gone))
    finalized = m.namespace(gone) | {"spec": {"finalizers": []}}
    hub.api.request("PUT", f"/api/v1/namespaces/{gone}/finalize", finalized)
    wait_gone(hub, m.namespace(gone))
    assert not denial(hub, left)
    create_namespace(hub, gone)


def test_ordinary_life_goes_on_and_the_guard_is_repaired(hub, ns, daemon, kubectl, writes):
    hub.api.apply(m.configmap("settings", ns))
    volumes = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}
    web = hub.api.apply(m.deployment("web", ns, 2, volumes, annotations=PROTECT))
    db = hub.api.apply(m.secret("db", ns))
    hub.api.apply(m.job("migrate", ns, depends_on="secret/db"))
    running = daemon(guard="Enforce")
    wait_denied(hub, web, db, m.namespace(ns))
    wait_held(hub, web)
    assert {write.name for write in writes(verb="patch")} == {"unwind-guard", "web", "db", ns}

    def pods(app):
        return {pod["metadata"]["name"] for pod in hub.api.list("v1", "Pod", ns, f"app={app}")}

    hub.api.patch(web, {"spec": {"revisionHistoryLimit": 0, "strategy": {"type": "Recreate", "rollingUpdate": None}}})
    before = wait_for(lambda: len(found := pods("web")) == 2 and found, "two Pods")
    kubectl("rollout", "restart", "-n", ns, "deploy/web")
    wait_for(lambda: pods("web") and pods("web").isdisjoint(before), "the rollout")
    kubectl("scale", "-n", ns, "deploy/web", "--replicas=0")
    wait_for(lambda: not pods("web") and len(hub.api.list("apps/v1", "ReplicaSet", ns)) == 1, "old ones to be pruned")
    kubectl("replace", "--force", "-f", "-", stdin=yaml.safe_dump(m.configmap("settings", ns)))

    # This drops the label.
    kubectl("replace", "-f", "-", stdin=yaml.safe_dump(m.secret("db", ns)))
    wait_denied(hub, db)
    kubectl("delete", "-n", ns, "job/migrate")
    wait_free(hub, db)
    assert not note(hub, db)
    wait_for(lambda: not pods("migrate"), "the Job's Pod to go")

    hub.api.patch(POLICY, {"spec": {"matchConditions": [{"name": "never", "expression": "false"}]}})
    hub.api.delete(BINDING)
    wait_for(lambda: hub.api.find(BINDING) and "matchConditions" not in hub.api.get(POLICY)["spec"], "the repair")
    wait_denied(hub, web)

    # A successor finds nothing to do.
    running.process.stop()
    writes.reset()
    daemon(guard="Enforce")
    wait_held(hub, hub.api.apply(m.secret("later", ns, annotations=PROTECT)))
    assert [write.name for write in writes() if write.resource != "leases"] == ["later"]


def test_what_the_control_plane_was_refused_is_finished_when_the_hold_lifts(hub, ns, daemon, order):
    doomed = create_namespace(hub)
    owner, spared = (hub.api.apply(m.configmap(name, ns)) for name in ("owner", "living-owner"))
    child = order.create(hub, m.configmap("child", ns, owner=owner, annotations=PROTECT))
    shared = m.configmap("shared", ns, owner=spared, annotations=PROTECT)
    shared["metadata"]["ownerReferences"].append(m.owner_reference(owner))
    shared = order.create(hub, shared)
    inside = hub.api.apply(m.configmap("inside", doomed, annotations=PROTECT))
    first = daemon(guard="Enforce")
    wait_denied(hub, owner, child, shared, inside, m.namespace(doomed))
    first.process.stop()
    for obj in (owner, m.namespace(doomed)):
        hub.api.patch(obj, {"metadata": {"labels": {LABEL: None}}})
        hub.api.delete(obj)
    running = daemon(guard="Enforce")
    wait_for(lambda: "is protected" in str(hub.api.get(m.namespace(doomed))["status"]), "the controller's refusal")
    order.assert_untouched(child)

    for obj in (shared, child, inside):
        hub.api.patch(obj, {"metadata": {"annotations": {"unwind.dev/policy": None}}})
    wait_gone(hub, child, inside, m.namespace(doomed), timeout=30)
    running.wait_for_write("nudge", f"namespace/{doomed}")
    wait_free(hub, shared)
    order.assert_untouched(shared)


def test_a_rule_mirrors_needs_as_owners(hub, ns, daemon, kubectl, order, slow_finalizer):
    other = create_namespace(hub)
    hub.api.apply(m.configmap("far", other))
    db, cache = (order.create(hub, m.configmap(name, ns)) for name in ("db", "cache"))
    needs = f"cm/db {other}/cm/far cm/missing"
    app = order.create(hub, m.configmap("app", ns, depends_on=needs, finalizers=[slow_finalizer(hub, ns)]))
    worker, tool = (order.create(hub, m.configmap(name, ns, depends_on="cm/cache")) for name in ("worker", "tool"))

    def owners(obj):
        return hub.api.get(obj)["metadata"].get("ownerReferences")

    daemon(guard="Enforce")
    wait_denied(hub, db, cache)
    assert not owners(app)
    rules = [{"match": {"types": ["configmaps"], "namespaces": [ns]}, "mirrorOwnership": True}]
    rule = hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": rules}))
    wait_for(lambda: all(map(owners, (app, worker, tool))), "the mirrors")
    assert owners(app) == [m.owner_reference(db)]

    wait_for(lambda: "--cascade=foreground" in denial(hub, db), "the hold to know of the mirror")
    kubectl("delete", "-n", ns, "cm/db", "--cascade=foreground")
    assert order.wait_gone(app).earliest <= order.wait_gone(db).latest

    kubectl("annotate", "-n", ns, "cm/worker", "unwind.dev/depends-on-")
    wait_for(lambda: not owners(worker), "the mirror to go with the need")
    hub.api.delete(rule)
    wait_for(lambda: not owners(tool), "the mirror to go with the rule")
    order.assert_untouched(worker, tool, cache)
    assert is_held(hub, cache)


def test_a_claim_is_held_for_its_bucket_which_its_namespace_orphans(hub, ns, daemon, unwind, order, controller):
    install_crds(hub, *(kind.crd() for kind in (p.CLAIM, p.COMPOSITE, p.BUCKET)))
    hub.api.patch(m.namespace(ns), {"metadata": {"labels": ORDERED, "annotations": {"unwind.dev/policy": "Orphan"}}})
    claim = p.CLAIM("db", ns, {"resourceRef": p.reference(p.COMPOSITE(ns))}, finalizers=["example.com/claim"])
    composite = order.create(hub, p.COMPOSITE(ns, spec={"claimRef": p.reference(claim)}))
    claim = order.create(hub, claim)
    bucket = order.create(hub, p.managed(p.BUCKET, ns, owner=composite, controller=True))
    daemon(guard="Enforce")
    wait_denied(hub, claim, composite, bucket)
    assert "Kept: " in denial(hub, claim)

    controller(hub, p.CLAIM.api_version, p.CLAIM.kind, providers.Binder(hub))
    run = unwind.start("delete", f"{ns}/stack/db", "--delete-data", "--yes", "--timeout=60s")
    wait_for(lambda: "deletionTimestamp" in hub.api.get(bucket)["metadata"], "the bucket's turn to come")
    assert hub.api.get(bucket)["spec"]["deletionPolicy"] == "Orphan"
    hub.api.patch(bucket, {"metadata": {"finalizers": None}})
    assert run.wait() == 0
    order.assert_order(composite, bucket)


def test_a_tenant_does_not_clear_the_hold_for_a_volume_that_they_cannot_read(hub, ns, daemon, unwind, kubeconfig):
    admin = {"kind": "RoleBinding", "metadata": {"name": "admin", "namespace": ns}}
    hub.api.create(m.binding(m.role("admin"), "alice") | admin)
    kept, spare = (hub.api.create(m.pvc(name, ns, {"volumeName": f"{ns}-{name}"})) for name in ("kept", "spare"))
    hub.api.create(volume(f"{ns}-kept", kept, annotations=PROTECT))
    daemon(guard="Enforce")
    wait_denied(hub, kept)
    alice = kubeconfig(user="alice", namespace=ns)

    assert (
        "the guard holds" in unwind("delete", "pvc/kept", "--delete-data", "--yes", kubeconfig=alice, expect=3).output
    )
    assert is_held(hub, kept)
    output = unwind("delete", "pvc/spare", "--delete-data", "--yes", kubeconfig=alice).output
    assert f"PersistentVolume {ns}-spare is unchecked" in " ".join(output.split())
    wait_gone(hub, spare)
