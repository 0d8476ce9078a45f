"""Workloads, Services, webhooks and APIServices."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from tests.support import manifests as m
from tests.unit.packs.world import World, webhook

SECRET, SETTINGS, ACCOUNT = m.secret("it", "shop"), m.configmap("it", "shop"), m.service_account("it", "shop")
SERVICE, BACKEND = m.service("hook", "ops"), m.deployment("hook", "ops")
WIDGET = m.manifest("acme.io/v1", "Widget", "w", "shop")


def container(**fields):
    return {"containers": [{"name": "main", **fields}]}


@pytest.mark.parametrize("make", [m.pod, m.deployment, m.statefulset, m.job, m.cronjob])
@pytest.mark.parametrize(
    ("needed", "spec"),
    [
        (ACCOUNT, {"serviceAccountName": "it"}),
        (SECRET, {"volumes": [{"name": "v", "secret": {"secretName": "it"}}]}),
        (SECRET, {"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "it"}}]}}]}),
        (SECRET, {"volumes": [{"name": "v", "csi": {"driver": "d", "nodePublishSecretRef": {"name": "it"}}}]}),
        (SECRET, {"imagePullSecrets": [{"name": "it"}]}),
        (SECRET, container(env=[{"name": "A", "value": "a"}, {"valueFrom": {"secretKeyRef": {"name": "it"}}}])),
        (SETTINGS, {"initContainers": [{"envFrom": [{"prefix": "X", "configMapRef": {"name": "it"}}]}]}),
        (SETTINGS, {"volumes": [{"name": "v", "configMap": {"name": "it"}}]}),
    ],
)
def test_a_workload_goes_before_what_it_names_and_nothing_else(make, needed, spec):
    workload = make("web", "shop", pod_spec=spec)
    outcome = World(workload, SECRET, SETTINGS, ACCOUNT).plan(workload, SECRET, SETTINGS, ACCOUNT)
    assert [each for each in (SECRET, SETTINGS, ACCOUNT) if outcome.waits(each, workload)] == [needed]


def test_rights_outlast_the_pods_that_use_them():
    spec = {"serviceAccountName": "it"}
    role = m.role("reader", "shop")
    world = World(ACCOUNT, role, binding := m.binding(role, ACCOUNT))
    web = world.add(m.deployment("web", "shop", pod_spec=spec))
    replicas = world.add(m.manifest("apps/v1", "ReplicaSet", "web-1", "shop", owner=web, controller=True))
    pod = world.add(m.pod("web-1-a", "shop", spec, owner=replicas, controller=True))
    world.plan(role, binding, ACCOUNT, web).assert_order(web, pod, binding, role)


@pytest.mark.parametrize(
    ("needed", "spec"),
    [
        (SETTINGS, container(envFrom=[{"configMapRef": {"name": "it"}}])),
        (SECRET, {"volumes": [{"name": "v", "secret": {"secretName": "it"}}]}),
    ],
)
def test_an_outsider_whose_pods_could_not_start_blocks_until_it_has_finished(needed, spec):
    world = World(job := m.job("web", "shop", spec), needed)
    assert world.plan(needed).reasons == [Reason.DEPENDENT]
    world.add({**job, "status": {"conditions": [{"type": "Complete", "status": "True"}]}})
    assert world.plan(needed).reasons == []


def test_an_outsider_with_an_optional_reference_is_noted():
    web = m.deployment("web", "shop", pod_spec=container(envFrom=[{"configMapRef": {"name": "it", "optional": True}}]))
    outcome = World(web, SETTINGS).plan(SETTINGS)
    assert outcome.reasons == []
    assert "not being deleted and will lose shop/configmap/it (its environment reads it (optional))" in outcome.text


def test_an_ingress_goes_before_its_service_and_that_before_its_workload():
    rules = [{"http": {"paths": [{"backend": {"service": {"name": "hook"}}}]}}]
    ingress = m.manifest("networking.k8s.io/v1", "Ingress", "front", "ops", spec={"rules": rules})
    other = m.deployment("other", "ops")
    outcome = World(ingress, SERVICE, BACKEND, other).plan(BACKEND, SERVICE, ingress, other)
    outcome.assert_order(ingress, SERVICE, BACKEND)
    assert not outcome.waits(other, SERVICE)


def test_a_webhook_goes_between_what_it_serves_and_its_backend():
    hook = webhook(SERVICE)
    world = World(WIDGET, hook, SERVICE, BACKEND)
    world.plan(BACKEND, SERVICE, hook, WIDGET).assert_order(WIDGET, hook, SERVICE, BACKEND)
    assert world.plan(hook).reasons == []
    assert world.plan(BACKEND).reasons == [Reason.DEPENDENT]
    world.add(webhook(SERVICE, failurePolicy="Ignore"))
    outcome = world.plan(BACKEND, WIDGET)
    assert outcome.reasons == []
    outcome.assert_order(WIDGET, BACKEND)


@pytest.mark.parametrize("selector", ["namespaceSelector", "objectSelector"])
def test_a_webhook_does_not_wait_for_what_it_does_not_select(selector):
    hook = webhook(SERVICE, **{selector: {"matchLabels": {"checked": "yes"}}})
    assert not World(m.namespace("shop"), WIDGET, hook).plan(hook, WIDGET).waits(hook, WIDGET)


def test_a_webhook_on_its_own_backends_type_makes_no_cycle():
    hook, web = webhook(SERVICE, group="apps", resource="deployments"), m.deployment("web", "shop")
    outcome = World(hook, SERVICE, BACKEND, web).plan(hook, SERVICE, BACKEND, web)
    outcome.assert_order(web, hook, SERVICE, BACKEND)
    assert outcome.text == ""


def test_a_crd_goes_before_its_conversion_webhook():
    crd = m.crd("acme.io", "Widget")
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {"clientConfig": {"service": SERVICE["metadata"]}}}
    world = World(crd, WIDGET, SERVICE, BACKEND)
    world.plan(BACKEND, SERVICE, crd).assert_order(WIDGET, crd, SERVICE, BACKEND)
    assert "conversion webhook" in world.plan(SERVICE).text


def test_an_api_service_goes_between_its_objects_and_its_backend():
    api, ops = m.api_service("acme.io", SERVICE), m.namespace("ops")
    world = World(ops, api, WIDGET, SERVICE, BACKEND)
    assert "--with-dependents" in world.plan(ops).text
    assert world.plan(api).reasons == [Reason.DEPENDENT]
    world.plan(ops, api, WIDGET).assert_order(WIDGET, api, SERVICE, BACKEND, ops)


def test_a_dying_cluster_releases_load_balancers_and_machines_and_skips_the_rest():
    balancer = {**m.service("front", "shop"), "spec": {"type": "LoadBalancer"}}
    machine = m.manifest("v1", "Node", "spot", finalizers=["karpenter.sh/termination"])
    inert = [m.service("inner", "shop"), m.manifest("v1", "Node", "plain"), SETTINGS, m.namespace("kube-system")]
    world = World(WIDGET)
    world.see(cluster="edge", host=Ref("widget", "w", "shop"))
    world.add(balancer, machine, *inert, cluster="edge")
    outcome = world.plan(WIDGET)
    assert outcome.reasons == []
    assert {wait.record.name for wait in outcome.step(WIDGET).waits()} == {"front", "spot"}
    assert sum(step.action is Action.CONTAINED for step in outcome.plan.steps.values()) == len(inert)


def test_a_load_balancer_cannot_be_orphaned_but_a_plain_service_can():
    world = World(SERVICE)
    assert world.plan(SERVICE, orphan=("service",)).reasons == []
    world.add({**SERVICE, "spec": {"type": "LoadBalancer"}})
    assert world.plan(SERVICE, orphan=("service",)).reasons == [Reason.NO_ORPHAN_SWITCH]
    assert world.plan(SERVICE).reasons == []


def test_a_replica_set_keeps_its_stamp_when_its_deployment_copies_another_over_it():
    world, replicas = World(), m.manifest("apps/v1", "ReplicaSet", "web-1", "shop")
    web, uid = world.add(m.deployment("web", "shop"))["metadata"]["uid"], world.add(replicas)["metadata"]["uid"]
    own = StoredStamp(Ref("secrets", "it", "shop"), "target", owner=web, on=uid)
    written = own.annotations(world.record(replicas).type.key)
    copied = StoredStamp(own.target, "target", owner="target", on=web).annotations(("apps", "Deployment"))

    def stamp_with(annotations):
        world.add(m.manifest("apps/v1", "ReplicaSet", "web-1", "shop", annotations=annotations))
        return world.record(replicas).stamp

    assert stamp_with(written) == stamp_with(written | copied) == own.parsed()
    assert stamp_with(copied) is None
    # Removing `unwind.dev/run` is enough to remove a stamp.
    assert stamp_with({key: text for key, text in written.items() if key != STAMP_ANNOTATION}) is None


def test_the_plan_says_when_a_cycle_makes_an_owner_take_what_another_workload_mounts():
    world = World()
    parent = world.add(m.secret("parent", "shop", depends_on="deployment.apps/web"))
    owner = world.add(m.secret("owner", "shop", owner=parent))
    world.add(m.configmap("it", "shop", owner=owner, controller=True))
    web = world.add(m.deployment("web", "shop", pod_spec=container(envFrom=[{"configMapRef": {"name": "it"}}])))
    outcome = world.plan(parent, web)
    assert "deployment.apps/web should be gone before shop/configmap/it" in outcome.text
    outcome.assert_order(owner, parent, web)
