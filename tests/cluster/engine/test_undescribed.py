"""Operators that no pack describes: consent, order, settle times and what is put back."""

import time

import pytest
import yaml

from tests.cluster.packs.helpers import alive, refs, said
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import install_crds
from tests.support.daemon import teardown, wait_phase
from tests.support.sandbox.controller import terminating
from tests.support.terminal import at_the_prompt

GROUP = "undescribed.example.com"
VERSION = f"{GROUP}/v1"
STORAGE = {"volume": {"size": "50Gi"}, "password": "hunter2"}


@pytest.fixture(autouse=True)
def _types(hub):
    chooser = m.crd(GROUP, "Chooser")
    spec = {"type": "object", "properties": {"cleanupPolicy": {"type": "string"}}}
    chooser["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = {"spec": spec}
    install_crds(hub, chooser, m.crd(GROUP, "Gizmo"), m.crd(GROUP, "KeyHolder"), keep=True)


def gizmo(name, ns, spec=None, kind="Gizmo", **options):
    return m.manifest(VERSION, kind, name, ns, spec=spec or {}, **options)


def test_classes_and_the_question_at_the_terminal(hub, ns, order, writes, unwind, kubeconfig, slow_finalizer):
    slow = [slow_finalizer(hub, ns, 0, VERSION, "Gizmo")]
    stored = order.create(hub, gizmo("stored", ns, STORAGE))
    others = [
        gizmo("plain", ns),
        gizmo("opaque", ns, finalizers=slow),
        gizmo("disclaimed", ns, STORAGE, finalizers=slow, annotations={"unwind.dev/data": "false"}),
        gizmo("labelled", ns),
        gizmo("unset", ns, kind="Chooser", finalizers=slow),
        m.pvc("disk", ns, labels={"cluster-name": "labelled"}),
    ]
    hub.api.create_all(others)

    plan = unwind("plan", f"ns/{ns}", "-o", "json", expect=3)
    steps = {step["ref"].rpartition("/")[2]: step for step in plan.json()["steps"] if GROUP in step["ref"]}
    data = dict.fromkeys(("stored", "labelled", "unset"), "data")
    classes = {"plain": "harmless", "disclaimed": "harmless", "opaque": "unknown", **data}
    assert {name: step["class"] for name, step in steps.items()} == classes
    assert steps["stored"]["evidence"] == "asks for 50Gi in spec.volume.size"
    assert "hunter2" not in plan.output
    assert len(plan.json()["blockers"]) == 5

    for answer, code in (("n", 3), ("y", 0)):
        assert writes() == []
        with at_the_prompt(kubeconfig(), "delete", *refs(stored)) as terminal:
            terminal.type("y\n")
            wait_for(lambda: terminal.shows("Destroy the data of 1 object?"), "the second question")
            terminal.type(f"{answer}\n")
            assert terminal.wait() == code
    order.wait_gone(stored)


def test_the_daemon_reads_a_changed_spec_and_guards_evidence_only(hub, ns, daemon, order, unwind, kubectl):
    daemon(guard="Enforce")
    hold = ["example.com/hold"]
    first = order.create(hub, m.configmap("first", ns, finalizers=hold, depends_on="gizmo/grows"))
    grows = order.create(hub, gizmo("grows", ns))
    request = hub.api.create(teardown(*refs(first, grows)))
    order.wait_started(first)

    # As for a Teardown that 0.1.0 accepted, the object was not data when consent was bound.
    hub.api.patch(grows, {"spec": STORAGE})
    hub.api.patch(first, {"metadata": {"finalizers": None}})

    def status_for(reason):
        status = wait_phase(hub, request, "Blocked")
        return status if [blocker["reason"] for blocker in status["blockers"]] == [reason] else None

    status = wait_for(lambda: status_for("DataWithoutConsent"), "the refusal")
    assert alive(hub, grows)
    hub.api.patch(request, {"spec": {"destroy": ["gizmo"], "approvedDigest": status["digest"]}})
    wait_phase(hub, request, "Completed")

    submitted = order.create(hub, gizmo("submitted", ns, STORAGE))
    unwind("delete", *refs(submitted), "--destroy", "gizmo", "--submit", "--yes")
    order.wait_gone(submitted)

    opaque, stored = hub.api.create(gizmo("opaque", ns, finalizers=hold)), hub.api.create(gizmo("stored", ns, STORAGE))
    hub.api.patch(m.namespace(ns), {"metadata": {"annotations": {"unwind.dev/policy": "Protect"}}})
    wait_for(lambda: "unwind.dev/held" in hub.api.get(stored)["metadata"].get("labels", ()), "the hold")
    assert "is protected" in unwind("plan", *refs(opaque), expect=3).output
    kubectl("delete", "-n", ns, "gizmo/opaque", "--wait=false")


def test_a_class_outlives_what_names_it_and_why_names_a_missing_referent(hub, ns, order, unwind, slow_finalizer):
    """aws/aws-application-networking-k8s#115, on the real kinds and on kinds that nobody described"""
    group = "gateway.networking.k8s.io"
    definitions = [m.crd(group, "Gateway"), m.crd(group, "GatewayClass", namespaced=False, plural="gatewayclasses")]
    for definition in definitions:
        definition["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    install_crds(hub, *definitions)
    gateway_class = order.create(hub, m.manifest(f"{group}/v1", "GatewayClass", ns))
    slow = [slow_finalizer(hub, ns, 0.3, f"{group}/v1", "Gateway")]
    spec = {"gatewayClassName": ns}
    gateway = order.create(hub, m.manifest(f"{group}/v1", "Gateway", "web", ns, spec=spec, finalizers=slow))
    slow = [slow_finalizer(hub, ns, 0.3, VERSION, "Gizmo")]
    user = order.create(hub, gizmo("user", ns, {"gatewayName": "web"}, finalizers=slow))

    unwind("delete", *refs(gateway_class, gateway, user), "--yes")
    order.assert_order(user, gateway, gateway_class)

    stuck = hub.api.create(gizmo("stuck", ns, {"holderRef": {"name": "gone"}}, finalizers=["example.com/hold"]))
    hub.api.delete(stuck)
    assert f"{ns}/keyholder.{GROUP}/gone does not exist" in said(unwind("why", *refs(stuck)))


def running(program, ns):
    return m.deployment(program, ns, pod_spec={"containers": [{"name": program, "image": "example.invalid/none"}]})


def test_a_controller_outlives_its_sources_by_a_settle_time(hub, ns, order, writes, unwind, slow_finalizer, tmp_path):
    """kubernetes-sigs/external-dns#5285"""
    entry = {"kinds": ["Ingress"], "settle": {"controller": "external-dns", "time": "2s"}}
    (pack := tmp_path / "pack.yaml").write_text(yaml.safe_dump({"name": "quick", "types": [entry]}))
    backend = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}

    def start(*first):
        source = order.create(hub, m.manifest("networking.k8s.io/v1", "Ingress", "web", ns, spec=backend))
        controller = order.create(hub, running("external-dns", ns))
        command = ("delete", *refs(controller, source, *first), "--packs", pack, "--yes")
        run = unwind.start(*command)
        order.wait_gone(source)
        return controller, command, run, time.monotonic()

    # The source goes late, so that the time counts from its going and not from the run's start.
    late = m.configmap("late", "default", depends_on=f"{ns}/ingress/web")
    late["metadata"] |= {"name": ns, "finalizers": [slow_finalizer(hub, "default", 1.5)]}
    _, _, run, _ = start(hub.api.create(late))
    assert run.wait() == 0
    received = {write.resource: write.received for write in writes.deletes()}
    assert (received["deployments"] - received["ingresses"]).total_seconds() >= 2

    controller, command, run, gone_at = start()
    run.kill()
    unwind(*command)
    assert time.monotonic() - gone_at > 2
    order.wait_gone(controller)


def test_what_is_put_back_goes_again_once_its_maker_has(hub, ns, order, unwind, controller):
    """kyverno/kyverno#5355"""
    hold = ["example.com/hold"]
    service, maker = order.create(hub, m.service("kyverno", ns)), order.create(hub, running("kyverno", ns))
    [pod] = wait_for(lambda: hub.api.list("v1", "Pod", ns), "its Pod")
    hub.api.patch(pod, {"metadata": {"finalizers": hold}})
    webhook = {
        "name": "check.example.com",
        "clientConfig": {"service": {"namespace": ns, "name": "kyverno"}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [ns], "apiVersions": ["*"], "resources": ["*"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    hook = m.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", ns, webhooks=[webhook])
    settings = m.configmap("settings", ns, data={"key": "value"})
    hub.api.apply(hook, "kyverno")
    hub.api.create(settings)
    deadline = []

    def reconcile(obj):
        """The Pod runs on for a second after it starts to go."""
        if terminating(obj) and not deadline:
            deadline.append(time.monotonic() + 1)
        if deadline and time.monotonic() > deadline[0]:
            hub.api.patch(obj, {"metadata": {"finalizers": None}})
            return None
        for missing, manager in ((hook, "kyverno"), (settings, "someone-else")):
            if not hub.api.find(missing):
                hub.api.apply(missing, manager)
        return 0.05

    controller(hub, "v1", "Pod", reconcile, ns)
    done = said(unwind("delete", *refs(hook, service, maker, settings), "--yes", "--timeout=60s"))

    assert not hub.api.find(hook)
    assert alive(hub, settings)
    assert "configmap/settings was made again by someone-else" in done
    assert "Done" not in done
