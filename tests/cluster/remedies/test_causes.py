"""Each cause that `why` and `doctor` report has a remedy, which works as printed."""

from orchestrator.core.explain.causes import Why
from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from tests.support import charts, volumes, wait_for
from tests.support import manifests as m
from tests.support.backends import delete_webhook
from tests.support.cluster import create_namespace, wait_gone
from tests.support.controllers.kapp import KappController
from tests.support.operator_stack import OperatorStack
from tests.support.remedies import remedy_for
from tests.support.running_operator import install, report_ready, wait_stopped
from tests.support.sandbox.controller import clears_finalizer

DEAD = {"finalizers": ["gone.example.com/cleanup"]}


@remedy_for(Why.CONTENTS, Why.CONTROLLER_GONE, Why.FROZEN, Why.DEAD_API)
def test_what_keeps_a_namespace_terminating(hub, ns, advice):
    pod = hub.api.create(m.pod("web", ns, **DEAD))
    stuck = hub.api.create(m.configmap("stuck", ns, **DEAD))
    service = hub.api.apply(m.api_service(f"{ns}.example.com", m.service("adapter", ns)))
    hub.api.delete(stuck)
    hub.api.delete(m.namespace(ns))
    wait_for(lambda: "deletionTimestamp" in hub.api.get(pod)["metadata"], "Kubernetes to delete the Pod")
    for reason in (Why.DEAD_API, Why.FROZEN, Why.CONTENTS):
        advice.follow(advice.cause(reason, f"ns/{ns}"), -1)
    wait_gone(hub, service, pod, stuck, m.namespace(ns))


@remedy_for(Why.CONTROLLER_NOT_READY, Why.LOST_RIGHTS, Why.FINALIZER)
def test_an_operator_that_cannot_work(hub, ns, advice, controller):
    stack = OperatorStack(ns, f"{ns}.example.com")
    install(hub, stack)
    hub.api.patch(stack.deployment, {"spec": {"replicas": 0}})
    wait_stopped(hub, stack.deployment)
    widget = hub.api.apply(stack.widget(finalizers=[stack.finalizer]))
    hub.api.delete(widget)
    ref = f"{ns}/widget.{stack.group}/widget"
    advice.follow(advice.cause(Why.CONTROLLER_NOT_READY, ref))
    report_ready(hub, stack.deployment)

    hub.api.delete(stack.account)
    advice.follow(advice.cause(Why.LOST_RIGHTS, ref))
    assert hub.api.find(stack.account)
    assert stack.finalizer in advice.follow(advice.cause(Why.FINALIZER, ref))
    controller(hub, stack.api_version, "Widget", clears_finalizer(hub.client("operator"), stack.finalizer, 0), ns)
    wait_gone(hub, widget)


@remedy_for(Why.MISSING_CREDENTIALS, Why.MISSING_DEPENDENCY)
def test_a_finalizer_that_has_lost_what_it_needs(hub, ns, advice, gadget, packs):
    for reason, field in ((Why.MISSING_CREDENTIALS, "secretName"), (Why.MISSING_DEPENDENCY, "configName")):
        stuck = gadget(field.lower(), **DEAD, **{field: "lost"})
        hub.api.delete(stuck)
        advice.follow(advice.cause(reason, f"{ns}/gadget/{field.lower()}", *packs), -1)
        assert not hub.api.find(stuck)


def test_an_app_whose_service_account_went_with_its_namespace(hub, ns, advice, any_controller):
    kapp = any_controller(KappController, hub)
    account, role = m.service_account("deployer", ns), m.role(ns)
    hub.api.create_all([account, role, m.binding(role, account)])
    # kapp-controller lets an App go by itself if all that it deployed goes with the Namespace.
    app = kapp.deploy("web", account, m.configmap("web", create_namespace(hub)))
    hub.api.delete(account)
    hub.api.delete(m.namespace(ns))
    wait_for(lambda: "deletionTimestamp" in hub.api.get(app)["metadata"], "Kubernetes to delete the App")
    remedy = advice.cause(Why.LOST_RIGHTS, f"{ns}/app.kappctrl.k14s.io/web")
    assert "noopDelete" in remedy
    advice.follow(remedy)
    wait_gone(hub, app)


@remedy_for(Why.DEAD_WEBHOOK, Why.WAITS)
def test_a_dead_webhook_on_a_part(hub, ns, advice, unwind):
    owner = hub.api.create(m.secret("owner", ns))
    hub.api.create(m.configmap("part", ns, owner=owner, labels={"test": ns}))
    hook = delete_webhook(hub, ns, "configmaps", service=m.service("gone", ns))
    hook["webhooks"][0]["objectSelector"] = {"matchLabels": {"test": ns}}
    hub.api.create(hook)
    advice.follow(advice.cause(Why.DEAD_WEBHOOK, f"{ns}/secret/owner"))
    unwind("delete", f"{ns}/secret/owner", "--yes")
    assert not hub.api.find(owner)


@remedy_for(Why.HELD, Why.KEPT)
def test_a_hold_and_a_policy(hub, ns, advice, unwind):
    held = hub.api.create(m.configmap("held", ns))
    hub.api.patch(held, {"metadata": {"labels": {"unwind.dev/held": held["metadata"]["uid"]}}})
    advice.follow(advice.cause(Why.HELD, f"{ns}/cm/held"))
    assert not hub.api.find(held)

    kept = hub.api.create(m.configmap("kept", ns, annotations={"unwind.dev/policy": "Retain"}))
    advice.follow(advice.cause(Why.KEPT, f"{ns}/cm/kept"))
    unwind("delete", f"{ns}/cm/kept", "--yes")
    assert not hub.api.find(kept)


@remedy_for(Why.IN_PROGRESS)
def test_a_pod_that_is_stopping(hub, ns, advice):
    pod = hub.api.create(m.stopping_in(600, m.pod("slow", ns)))
    node = wait_for(lambda: hub.api.get(pod)["spec"].get("nodeName"), "the Pod to be bound")
    wait_for(lambda: hub.api.get(pod)["status"]["phase"] == "Running", "the Pod to run")
    hub.api.delete(pod)
    assert node in advice.follow(advice.cause(Why.IN_PROGRESS, f"{ns}/pod/slow"))


@remedy_for(Why.MORE)
def test_more_causes_than_fit(hub, ns, advice):
    owner = hub.api.create(m.secret("owner", ns))
    parts = [m.configmap(f"part{n}", ns, owner=owner, finalizers=[f"gone{n}.example.com/x"]) for n in range(9)]
    for part in hub.api.create_all(parts):
        hub.api.delete(part)
    everything = advice.follow(advice.cause(Why.MORE, f"{ns}/secret/owner"), expect=1)
    assert all(f"{ns}/configmap/part{n}" in everything for n in range(9))


@remedy_for(Why.RELEASED, Why.UNFINISHED_RUN)
def test_what_was_left_behind(hub, ns, advice):
    claim = {"metadata": {"name": "data", "namespace": ns, "uid": "gone"}}
    volume = hub.api.create(volumes.volume(ns, claim, "Retain"))
    part = hub.api.create(m.configmap("part", ns))
    stamp = StoredStamp(Ref("deployment.apps", "web", ns), "gone", "gone", on=part["metadata"]["uid"])
    hub.api.patch(part, {"metadata": {"annotations": {STAMP_ANNOTATION: stamp.encode()}}})
    wait_for(lambda: hub.api.get(volume)["status"]["phase"] == "Released", "the volume to be released")
    advice.follow(advice.finding(Why.RELEASED))
    advice.follow(advice.finding(Why.UNFINISHED_RUN))
    assert not hub.api.find(volume)
    assert not hub.api.find(part)


@remedy_for(Why.STRANDED_RELEASE, Why.STRANDED_BINDING, Why.STRANDED_SNAPSHOT, Why.STRANDED_CLAIM)
def test_what_plain_deletes_have_stranded(hub, ns, advice, storage, unwind):
    disks = storage(hub, snapshots=True)
    role = hub.api.create(charts.marked(m.role(ns), "web", f"{ns}-gone"))
    binding = hub.api.create(m.binding(m.role(f"{ns}-by-hand"), m.service_account("web", f"{ns}-gone")))
    template = {"storageClassName": disks.storage_class()}
    server = hub.api.create(charts.with_claim_template(m.statefulset("db", ns), **template))
    claim = wait_for(lambda: hub.api.find(m.pvc("data-db-0", ns)), "the StatefulSet to make its claim")
    disks.volume(claim)
    snapshot = disks.snapshot("nightly", claim, "Retain")
    content = disks.content(snapshot)
    for obj in (snapshot, server):
        hub.api.delete(obj)
    wait_gone(hub, snapshot, m.pod("db-0", ns))

    assert "old" in unwind("doctor", expect=1).stdout.partition("StrandedRelease")[2].splitlines()[0]
    for reason in (Why.STRANDED_RELEASE, Why.STRANDED_BINDING, Why.STRANDED_SNAPSHOT, Why.STRANDED_CLAIM):
        advice.follow(advice.finding(reason))
    assert not any(map(hub.api.find, (role, binding, content, claim)))
    assert len(disks.stored_snapshots()) == 1
