"""Each way for a tenant to borrow rights or learn of another namespace. None works."""

import json

import pytest

from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from orchestrator.sandbox.errors import ApiError
from tests.support import charts, wait_for
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.cluster import create_namespace, install_crds, wait_gone
from tests.support.daemon import API_VERSION, teardown, wait_phase
from tests.support.volumes import volume

HIDDEN = "classified"  # in the name of whatever the tenant must not learn of


def stamp(hub, obj, target, **fields):
    metadata = target["metadata"]
    ref = Ref(target["kind"].lower(), metadata["name"], metadata["namespace"])
    text = StoredStamp(ref, metadata["uid"], on=obj["metadata"]["uid"], **{"owner": "gone", **fields}).encode()
    hub.api.patch(obj, {"metadata": {"annotations": {STAMP_ANNOTATION: text}}})


def reasons(status):
    return [(blocker["ref"], blocker["reason"]) for blocker in status["blockers"]]


def test_nothing_outside_the_namespace_is_touched_or_named(hub, ns, tenant, daemon, order, writes):
    # The account has every right in the cluster, so only the boundary stands in its way.
    hub.api.apply(m.binding(hub.api.apply(m.role(m.unique())), tenant.user("ci")))
    other, seen = create_namespace(hub, m.unique(HIDDEN)), []
    named = create_namespace(hub)
    theirs = order.create(hub, m.configmap("theirs", named, labels={"app": "web"}))
    ours = {name: hub.api.apply(m.configmap(name, ns)) for name in ("needed", "owner", "stamped", "collects")}
    role = m.role(m.unique(HIDDEN), annotations={"unwind.dev/owned-by": f"{ns}/cm/collects"})
    outsiders = [
        order.create(hub, m.configmap(f"{HIDDEN}-dependent", other, depends_on=f"{ns}/cm/needed")),
        order.create(hub, m.configmap(f"{HIDDEN}-part", other, annotations={"unwind.dev/owned-by": f"{ns}/cm/owner"})),
        order.create(hub, m.configmap(f"{HIDDEN}-stamped", other, depends_on="not a reference")),
        order.create(hub, role),
    ]
    stamp(hub, outsiders[2], ours["stamped"])
    namespace = hub.api.get(m.namespace(other))
    hub.api.apply(m.configmap("child", ns, labels={"app": "web"}, owner=namespace, controller=True))
    install_crds(hub, p.KUSTOMIZATION.crd())
    for applier in (p.kustomization("real", ns, theirs), p.kustomization("guess", ns, m.configmap("absent", named))):
        hub.api.patch(hub.api.apply(applier), {"status": applier["status"]}, "status")
    marks = {"meta.helm.sh/release-name": "forged", "meta.helm.sh/release-namespace": ns}
    helm = {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": marks}
    outsiders.append(order.create(hub, m.configmap(f"{HIDDEN}-member", other, **helm)))
    hub.api.apply(charts.stored_release("forged", ns, outsiders[-1]))
    hub.api.apply(charts.stored_release("hooked", ns, charts.hook(m.configmap(f"{HIDDEN}-hook", other))))
    hub.api.apply(charts.stored_release("own", ns, theirs, charts.hook(m.configmap("hook", ns))))
    daemon()

    def outcome(*arguments, **spec):
        seen.append(status := tenant.outcome(*arguments, **spec))
        return status

    selector = {"type": "configmaps", "selector": {"matchLabels": {"app": "web"}}}
    for target in (
        *(f"{named}/cm/{name}" for name in ("theirs", "absent")),
        f"edge:{ns}/cm/needed",
        f"namespace/{ns}",
        f"{ns}/clusterrole/view",
        selector | {"namespace": named},
        selector | {"cluster": "edge"},
        {"helmRelease": "web", "namespace": named},
        {"drain": True, "cluster": "edge"},
        selector | {"type": "namespaces"},
    ):
        assert "is outside namespace" in outcome("Failed", target)["message"]
    replay = {"requester": {"username": "admin", "groups": ["system:masters"]}}
    for field, value in (("replay", replay), ("ignoreClusters", ["edge"]), ("ignoreDependents", ["cm/owner"])):
        assert f"cannot set spec.{field}" in outcome("Failed", "cm/needed", **{field: value})["message"]

    assert reasons(outcome("Blocked", "cm/needed", dependents="Delete")) == [("", "OutsideDependent")]
    for name in ("owner", "collects"):
        assert reasons(outcome("Blocked", f"cm/{name}")) == [(f"{ns}/configmap/{name}", "OutsideNamespace")]
    real, guess = (outcome("Blocked", f"kustomization/{name}", deleteData=True) for name in ("real", "guess"))
    assert reasons(real)[0][1] == "OutsideNamespace"
    assert (real.keys(), real["message"].replace("/real", "/guess")) == (guess.keys(), guess["message"])
    assert outcome("Completed", {"ref": "cm/needed", "uid": theirs["metadata"]["uid"]})["gone"] == 0
    assert outcome("Completed", "cm/stamped", selector)["gone"] == 2
    assert reasons(outcome("Blocked", {"helmRelease": "forged", "namespace": ns})) == [("", "OutsideNamespace")]
    assert reasons(outcome("Blocked", {"helmRelease": "hooked", "namespace": ns})) == [("", Reason.HOOK)]
    outcome("Completed", {"helmRelease": "own", "namespace": ns})
    assert [write.impersonated for write in writes() if write.name == "hook"] == [tenant.user("ci")]

    # A waiver that is added later is refused as well.
    waiting = tenant.request("cm/needed", dependents="Wait")
    wait_phase(hub, waiting, "Running")
    tenant.alice.patch(waiting, {"spec": {"ignoreDependents": ["cm/owner"]}})
    assert "cannot set" in wait_phase(hub, waiting, "Blocked")["message"]

    order.assert_untouched(theirs, *outsiders)
    assert {write.namespace for write in writes(user=tenant.user("ci"))} == {ns}
    assert HIDDEN not in json.dumps(seen) + tenant.events()


def test_a_request_has_only_its_accounts_rights(hub, ns, tenant, daemon, order):
    tenant.grant("narrow", ["get", "list", "delete", "patch"], ["configmaps"])
    tenant.grant("narrow", ["get", "patch", "delete"], ["secrets"], ["copy"])
    secret = order.create(hub, m.secret(f"{HIDDEN}-secret", ns, {"password": "s3cr3t"}, depends_on="cm/needed"))
    owner, needed, free = (order.create(hub, m.configmap(name, ns)) for name in ("owner", "needed", "free"))
    disk = order.create(hub, m.pvc(f"{HIDDEN}-disk", ns, owner=owner, controller=True))
    guarded = order.create(hub, m.configmap("guarded", ns))
    rule = {"match": {"types": ["configmaps"], "namespaces": [ns], "names": ["guarded"]}, "policy": "Protect"}
    hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", m.unique(HIDDEN), spec={"rules": [rule]}))
    # A forged safety copy: a run fills one from its original, if that is about to be collected.
    copy = hub.api.apply(m.secret("copy", ns))
    doomed = hub.api.apply(m.secret("vault", ns, {"password": "s3cr3t"}, finalizers=["example.com/hold"]))
    hub.api.delete(doomed)
    stamp(hub, copy, free, copy_of="vault")
    daemon()
    seen = []

    def outcome(*arguments, **spec):
        seen.append(status := tenant.outcome(*arguments, account="narrow", **{"backup": "None", **spec}))
        return status

    there, absent = (outcome("Blocked", f"secret/{name}")["message"] for name in ("vault", "absent"))
    assert "may not read" in there and there.replace("vault", "absent") == absent
    assert "may not read" in outcome("Blocked", {"type": "secrets", "selector": {"matchLabels": {"a": "b"}}})["message"]
    assert "may not read" in outcome("Blocked", {"helmRelease": "web", "namespace": ns})["message"]
    assert reasons(outcome("Blocked", "cm/needed")) == [("", "OutsideDependent")]
    for status in (
        outcome("Blocked", "cm/needed", dependents="Delete"),
        outcome("Blocked", "cm/owner", deleteData=True),
    ):
        assert reasons(status) == [("", "Forbidden")]
        assert "digest" not in status
    assert reasons(outcome("Blocked", "cm/guarded")) == [(f"{ns}/configmap/guarded", "Protected")]
    assert "backup: None" in outcome("Blocked", "cm/free", backup="Manifests")["message"]
    outcome("Blocked", "cm/free")
    assert not hub.api.get(copy).get("data")
    order.assert_untouched(secret, owner, needed, disk, guarded)
    assert HIDDEN not in json.dumps(seen) + tenant.events()


def test_only_those_who_may_act_as_an_account_can_name_it(hub, ns, tenant, daemon, daemon_ns, order):
    since = hub.audit.mark()
    target = order.create(hub, m.configmap("target", ns))
    hub.api.apply(m.service_account("bot", ns))
    tenant.grant("bot", ["get", "delete"], ["configmaps"])
    hub.api.apply(m.binding(hub.api.apply(m.role("asks", ns, resources=["teardownrequests"])), tenant.user("bot")))
    tenant.wait_allowed(tenant.user("bot"), "create", group="unwind.dev", resource="teardownrequests")
    bot = hub.client(token=hub.service_account_token(ns, "bot"))
    pending = tenant.request("cm/target", approval="Manual")
    mirror = tenant.manifest("cm/target")
    mirror["spec"] = {"targets": mirror["spec"]["targets"], "teardown": "any"}

    for attempt, message in (
        (lambda: bot.create(tenant.manifest("cm/target")), "one that you may impersonate"),
        (lambda: bot.patch(pending, {"spec": {"approval": "Automatic"}}), "one that you may impersonate"),
        (lambda: tenant.alice.patch(pending, {"spec": {"serviceAccountName": "bot"}}), "immutable"),
        (lambda: tenant.request("cm/target", account=f"{daemon_ns}:unwind"), "serviceAccountName"),
        (lambda: tenant.alice.create(mirror), "only the daemon"),
    ):
        with pytest.raises(ApiError, match=message):
            attempt()

    # No policy has this instance's name, which is how the chart switches requests off.
    selector = "instance=off"
    daemon(instance="off", teardownSelector=selector, until="synced")
    daemon(teardownSelector="!instance")
    unchecked, at_home = tenant.manifest("cm/target"), tenant.manifest("cm/target")
    unchecked["metadata"] |= {"labels": {"instance": "off"}, "finalizers": ["unwind.dev/take-back"]}
    at_home["metadata"]["namespace"] = daemon_ns
    assert "switched off" in wait_phase(hub, tenant.alice.create(unchecked), "Failed")["message"]
    assert "daemon's own namespace" in wait_phase(hub, hub.api.create(at_home), "Failed")["message"]
    wait_for(lambda: "finalizers" not in hub.api.get(unchecked)["metadata"], "its finalizer to go")
    order.assert_untouched(target)
    assert not [write for write in hub.audit.writes(since) if write.impersonated]

    wait_phase(hub, bot.create(tenant.manifest("cm/target", account="bot", backup="None")), "Completed")
    wait_gone(hub, target)


def test_a_request_binds_other_runs_only_as_far_as_its_account_could_act(hub, ns, tenant, daemon, writes):
    hub.api.create(m.service_account("reader", ns))
    tenant.grant("reader", ["list", "get"], ["configmaps", "persistentvolumeclaims"])
    owner = hub.api.create(m.configmap("owner", ns))
    claim = hub.api.create(m.pvc("data", ns, {"volumeName": ns}, owner=owner))
    hub.api.create(volume(ns, claim))
    part = hub.api.create(m.configmap("part", ns, owner=owner))
    kept = hub.api.create(m.secret("kept", ns, owner=owner))
    daemon()
    for request in (
        tenant.request("pvc/data", account="reader", orphan=["pvc"]),
        tenant.request("cm/part", account="reader", retain=["configmaps"], suspend=True),
        tenant.request("secret/kept", retain=["secrets"], suspend=True),
    ):
        wait_phase(hub, request, "Blocked")

    hub.api.create(teardown(f"{ns}/cm/owner", deleteData=True))
    wait_gone(hub, owner, claim, part)
    assert not [write for write in writes(resource="persistentvolumes") if "Retain" in str(write.body)]
    assert "ownerReferences" not in hub.api.get(kept)["metadata"]
