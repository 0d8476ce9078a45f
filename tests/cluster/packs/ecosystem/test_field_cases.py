"""Teardowns that failed in public reports, and others of their kind. No object here mentions Unwind."""

import re
import shlex

import pytest

from tests.cluster.daemon.guard.helpers import wait_denied
from tests.support import manifests as m
from tests.support import providers, wait_for
from tests.support import providers_manifests as p
from tests.support.backends import delete_webhook, https_backend
from tests.support.cluster import install_crds, wait_gone

pytestmark = pytest.mark.usefixtures("served")

KINDS = [
    *(p.KUSTOMIZATION, p.HELM_RELEASE, p.APPLICATION, p.PROJECT, p.CAPI_CLUSTER),
    *(p.CLAIM, p.COMPOSITE, p.EKS, p.RELEASE, p.RELEASE_CONFIG, p.OBJECT, p.OBJECT_CONFIG, p.USAGE),
]
GO = ("--yes", "--timeout", "90s")
CONFIG_IN_USE = {"finalizers": ["in-use.crossplane.io"]}


def test_a_kustomization_and_its_inventory_go_before_the_one_it_depends_on(hub, ns, create, deploy, run, order, unwind):
    """fluxcd/kustomize-controller#301"""
    kind = p.Kind(f"{ns}.example.com/v1", "Widget", True)
    [crd] = install_crds(hub, kind.crd())
    order.track(hub, crd)
    operator, widget = create(m.deployment("operator", ns)), create(kind("w", ns, finalizers=["example.com/widget"]))
    run(kind, providers.StandIn(hub, needs=[operator, crd]))
    run(p.KUSTOMIZATION, providers.Flux(hub))
    base = deploy(p.kustomization("base", ns, crd, operator))
    apps = deploy(p.kustomization("apps", ns, widget, dependsOn=[{"name": "base"}]))

    assert "spec.dependsOn" in unwind("delete", "-n", ns, "kustomization/base", *GO, expect=3).output
    unwind("delete", "-n", ns, "kustomization/base", "kustomization/apps", "--destroy", kind.resource, *GO)
    order.assert_order([apps, widget], base, [operator, crd])


def test_a_target_that_flux_would_put_back_goes_once_the_printed_fix_is_applied(
    ns, create, deploy, order, unwind, kubectl
):
    claim, settings = create(m.pvc("data", ns)), create(m.configmap("settings", ns))
    deploy(p.kustomization("apps", ns, claim, settings))
    [blocker] = unwind("plan", "-n", ns, "kustomization/apps", "-o", "json", expect=3).json()["blockers"]
    assert (blocker["ref"], blocker["reason"]) == (f"{ns}/persistentvolumeclaim/data", "DataWithoutConsent")

    [blocker] = unwind("plan", "-n", ns, "cm/settings", "-o", "json", expect=3).json()["blockers"]
    kubectl(*shlex.split(blocker["message"].partition("run kubectl ")[2].partition(", or waive")[0]))
    unwind("delete", "-n", ns, "cm/settings", *GO)
    order.wait_gone(settings)
    assert "suspended" in unwind("delete", "-n", ns, "kustomization/apps", *GO, expect=3).output
    order.assert_untouched(claim)


def test_flux_can_prune_what_the_guard_held_when_its_daemon_died(hub, ns, create, deploy, run, order, daemon, unwind):
    settings = create(m.configmap("settings", ns))
    user = create(m.configmap("user", ns, depends_on="cm/settings"))
    run(p.KUSTOMIZATION, providers.Flux(hub))
    apps, running = deploy(p.kustomization("apps", ns, settings)), daemon(guard="Enforce")
    wait_denied(hub, settings)
    running.process.kill()

    unwind("delete", "-n", ns, "kustomization/apps", "cm/user", *GO)
    order.assert_order(user, settings)
    order.wait_gone(apps)


def test_a_kubeconfig_outlives_its_helm_release(hub, edge, ns, edge_ns, create, deploy, run, order, unwind):
    """fluxcd/flux2#4340"""
    secret, installed = create(m.secret("kubeconfig", ns)), create(m.configmap("installed", edge_ns), edge)
    run(p.HELM_RELEASE, providers.Flux(hub, needs=[secret], remote=edge))
    release = deploy(p.helm_release("app", ns, installed, kubeConfig={"secretRef": {"name": "kubeconfig"}}), edge)

    unwind("delete", "-n", ns, "secret/kubeconfig", *GO, expect=3)
    unwind("delete", "-n", ns, "secret/kubeconfig", "helmrelease/app", *GO)
    order.assert_order(release, secret)
    order.wait_gone(installed)


def compose(hub, run, order, composite, *parts):
    order.track(hub, *parts)
    run(p.COMPOSITE, providers.Composer(hub, parts))
    wait_for(lambda: all(map(hub.api.find, parts)), f"the parts of {composite['metadata']['name']}")


@pytest.mark.parametrize("target", ["composite", "claim"])
def test_a_release_goes_before_its_config_and_its_cluster(target, hub, ns, create, run, order, unwind):
    """crossplane-contrib/provider-helm#115"""
    secret = m.secret("kubeconfig", ns)
    cluster = p.managed(p.EKS, ns, None, {"region": "eu-west-1", "vpcConfig": {}}, secret=secret)
    config = p.provider_config(p.RELEASE_CONFIG, ns, secret, **CONFIG_IN_USE)
    release = p.managed(p.RELEASE, ns, config=config)
    composite = create(p.COMPOSITE(ns, finalizers=["composite.apiextensions.crossplane.io"]))
    compose(hub, run, order, composite, cluster, secret, config, release)
    run(p.RELEASE, providers.StandIn(hub, needs=[config, secret, cluster]))
    run(p.RELEASE_CONFIG, providers.StandIn(hub))
    run(p.EKS, providers.StandIn(hub))
    ref = f"xstack/{ns}"
    if target == "claim":
        run(p.CLAIM, providers.Binder(hub))
        create(p.CLAIM("stack", ns, {"resourceRef": p.reference(composite)}, finalizers=["example.com/claim"]))
        ref = f"{ns}/stack/stack"

    unwind("delete", ref, "--delete-data", *GO)
    # Naming a part by its manifest fails if there was ever a second one.
    order.assert_order(composite, release, config, [cluster, secret])


def test_a_config_starts_only_after_the_object_that_uses_it(hub, ns, create, run, order, unwind):
    """crossplane/crossplane#5849"""
    config, settings = p.provider_config(p.OBJECT_CONFIG, ns, **CONFIG_IN_USE), create(m.configmap("settings", ns))
    wrapper = p.managed(p.OBJECT, ns, None, {"manifest": m.configmap("settings", ns)}, config=config)
    compose(hub, run, order, create(p.COMPOSITE(ns)), config, wrapper)
    run(p.OBJECT, providers.StandIn(hub, needs=[config]))
    run(p.OBJECT_CONFIG, providers.StandIn(hub))

    unwind("delete", f"xstack/{ns}", "--delete-data", *GO)
    order.assert_order(wrapper, config)
    order.wait_gone(settings)


def test_a_hosted_cluster_gets_one_delete(hub, edge, ns, edge_ns, create, run, order, writes, unwind, slow_finalizer):
    """kubernetes-sigs/cluster-api#3075"""
    balancer = m.service("web", edge_ns, finalizers=[slow_finalizer(edge, edge_ns, 0.5, kind="Service")])
    balancer["spec"]["type"] = "LoadBalancer"
    balancer = create(balancer, edge)
    edge.client("installer").create_all(m.configmap(f"c{n}", edge_ns) for n in range(500))
    run(p.CAPI_CLUSTER, providers.StandIn(hub))
    host = create(p.CAPI_CLUSTER("edge", ns, finalizers=["cluster.cluster.x-k8s.io"]))

    ref = f"{ns}/{p.CAPI_CLUSTER.resource}/edge"
    words = ("delete", ref, "--cluster", "edge", "--host", f"edge={ref}")

    # A local volume goes with its node, although its reclaim policy is Retain.
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    spec["persistentVolumeReclaimPolicy"] = "Retain"
    disk = edge.api.create(m.manifest("v1", "PersistentVolume", edge_ns, spec=spec))
    [blocker] = unwind(*words, "--destroy", p.CAPI_CLUSTER.resource, *GO, "-o", "json", expect=3).json()["blockers"]
    assert (blocker["ref"], blocker["reason"]) == (f"edge:persistentvolume/{edge_ns}", "DataWithoutConsent")
    assert "node's disk" in blocker["message"]
    edge.api.delete(disk)
    wait_gone(edge, disk)

    said = unwind(*words, "--delete-data", *GO).stdout
    planned, done = re.findall(r"(\d+) objects (?:to delete|gone).*plus ([\d,]+) with their cluster", said)
    assert (planned, planned[0]) == (done, "2")
    order.assert_order(balancer, host)
    assert [(write.verb, write.resource) for write in writes(edge)] == [("delete", "services")]


def test_the_usage_webhook_is_waited_out(hub, ns, create, run, order, writes, unwind, slow_finalizer):
    used = create(m.configmap("used", ns, labels={"crossplane.io/in-use": "true"}))
    user = create(m.configmap("user", ns, finalizers=[slow_finalizer(hub, ns)]))
    usage = create(p.usage("u", ns, used, user, owner=user, finalizers=["usage.apiextensions.crossplane.io"]))
    run(p.USAGE, providers.ComposedUsages(hub))
    with https_backend(hub, providers.UsageWebhook(hub, lag=2)) as port:
        webhook = delete_webhook(hub, "no-usages", "configmaps", port=port)
        webhook["webhooks"][0]["objectSelector"] = {"matchLabels": used["metadata"]["labels"]}
        hub.api.create(webhook)

        assert f"{ns}/configmap/user" in unwind("delete", "-n", ns, "cm/used", *GO, expect=3).output
        unwind("delete", "-n", ns, "cm/used", "--with-dependents", *GO)

    order.assert_order(user, usage, used)
    attempts = [write for write in writes.deletes() if write.name == "used"]
    assert [write.status for write in attempts] == [409, 409, 200]
    assert not any(write.body.get("dryRun") for write in attempts)


@pytest.mark.parametrize("hooks", [[], ["post-delete-finalizer.argocd.argoproj.io"]], ids=["detached", "by argo"])
def test_argo_waves_go_highest_first(hooks, hub, ns, create, deploy, run, order, unwind, slow_finalizer):
    slow = [slow_finalizer(hub, ns)]
    waves = [create(m.configmap(f"w{n}", ns, annotations=n and p.in_wave(n), finalizers=slow)) for n in (5, 0, -1)]
    kept = create(m.pvc("data", ns, annotations={"argocd.argoproj.io/sync-options": "Delete=false"}))
    project = create(p.PROJECT("default", ns))
    run(p.APPLICATION, providers.Argo(hub, needs=[project]))
    app = deploy(p.application("app", ns, *waves, kept, finalizers=[p.ARGO_FINALIZER, *hooks]))

    unwind("delete", "-n", ns, "appproject/default", "application/app", *GO)
    order.assert_order(*waves)
    order.assert_order(app, project)
    order.assert_untouched(kept)
