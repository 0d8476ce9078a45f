"""Teardowns that end badly unless Unwind sees what would put an object back, forbids its deletion, or must serve it."""

import contextlib
import threading

import pytest

from orchestrator.sandbox.client import FAILURES
from tests.cluster.packs.helpers import alive, refs
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import delete_webhook
from tests.support.cluster import install_crds
from tests.support.sandbox.controller import clears_finalizer, terminating
from tests.support.sandbox.workloads import Workload

ADMISSION = "admissionregistration.k8s.io/v1"
GO = ("--yes", "--timeout", "60s")


@contextlib.contextmanager
def repairing(api, manifest, field_manager, condition=lambda: True):
    """Within the block, creates an object again whenever it is missing and `condition()` holds."""
    stop = threading.Event()

    def repair():
        while not stop.wait(0.02):
            with contextlib.suppress(*FAILURES):
                if condition() and not api.find(manifest):
                    api.apply(manifest, field_manager)

    thread = threading.Thread(target=repair)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("field_manager", ["x-agent", "unrecognisable"])
def test_no_run_succeeds_and_leaves_a_webhook_without_its_backend(field_manager, hub, ns, unwind):
    """DataDog/helm-charts#1452: the Deployment x-agent, whose container has another name, repairs its webhook."""
    api = hub.client("operator")
    agent = hub.api.create(m.stopping_in(1, m.deployment("x-agent", ns)))
    service = hub.api.create(m.service("x-agent", ns))
    hook = delete_webhook(hub, ns, "widgets", group=f"{ns}.example.com", service=service)
    first = api.apply(hook, field_manager)

    def program(_):
        # It notices only once the backend's Service has gone, which is the worst moment.
        return repairing(api, hook, field_manager, lambda: not api.find(service))

    with Workload(hub, agent, program):
        result = unwind("delete", *refs(agent, service), "--with-dependents", *GO, expect=None)
    if field_manager == "x-agent":
        assert result.code == 0 and not api.find(hook), result.output
    else:
        assert result.code == 1 and api.get(hook)["metadata"]["uid"] != first["metadata"]["uid"], result.output
        assert f"unwind delete validatingwebhookconfiguration.admissionregistration.k8s.io/{ns}" in result.prose


def test_a_field_that_forbids_deletion_is_protection(hub, ns, controller, writes, unwind):
    """apecloud/kubeblocks#1422: the finalizer does nothing for as long as the policy is DoNotTerminate."""
    group, finalizer = f"{ns}.example.com", "cluster.example.com/finalizer"
    install_crds(hub, m.crd(group, "Cluster"))
    spec = {"terminationPolicy": "DoNotTerminate"}
    cluster = hub.api.apply(m.manifest(f"{group}/v1", "Cluster", "db", ns, spec=spec, finalizers=[finalizer]))
    clear = clears_finalizer(hub.client("operator"), finalizer)
    controller(hub, f"{group}/v1", "Cluster", lambda obj: None if obj["spec"] == spec else clear(obj), ns)

    refusal = unwind("delete", *refs(cluster), "--delete-data", *GO, expect=3).prose
    assert "spec.terminationPolicy" in refusal and "--lift-protection" in refusal
    assert writes() == []

    unwind("delete", *refs(cluster), "--delete-data", "--lift-protection", *GO)
    assert not hub.api.find(cluster)


@pytest.mark.parametrize("through", ["its address", "a claim and its name"])
def test_a_file_server_outlives_the_pod_that_mounts_it(through, hub, ns, order, unwind):
    """rook/rook#6327"""
    server = order.create(hub, m.deployment("nfs", ns))
    service = order.create(hub, m.service("nfs", ns))
    targets = [server, service]
    if through == "its address":
        source = {"nfs": {"server": service["spec"]["clusterIP"], "path": "/"}}
    else:
        nfs = {"server": f"nfs.{ns}.svc.cluster.local", "path": "/"}
        spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "nfs": nfs}
        hub.api.create(m.manifest("v1", "PersistentVolume", ns, spec=spec))
        hub.api.create(m.pvc("share", ns, {"volumeName": ns}))
        source = {"persistentVolumeClaim": {"claimName": "share"}}
    client = order.create(hub, m.stopping_in(1, m.pod("client", ns, {"volumes": [{"name": "share", **source}]})))
    wait_for(lambda: hub.api.get(client)["status"]["phase"] == "Running", "the client to run")

    unwind("delete", *refs(*targets, client), *GO)
    order.assert_order(client, service, server)


def test_a_namespace_that_its_owner_would_make_again_is_refused(hub, ns, writes, unwind):
    """kubeflow/kubeflow#5269"""
    group = f"{ns}.example.com"
    install_crds(hub, m.crd(group, "Profile", namespaced=False))
    profile = hub.api.apply(m.manifest(f"{group}/v1", "Profile", "alice"), "kubectl")
    made = m.namespace(f"{ns}-made", owner=profile, controller=True)
    adopted = hub.api.apply(m.namespace(f"{ns}-adopted", owner=profile, controller=True), "kubectl")
    with repairing(hub.client("operator"), made, "manager", lambda: alive(hub, profile)):
        wait_for(lambda: hub.api.find(made), "the profile's Namespace")
        refusal = unwind("delete", *refs(made), *GO, expect=3).prose
        assert f"profile.{group}/alice would put back namespace/{ns}-made" in refusal
        assert writes() == []
        unwind("plan", *refs(adopted))

        unwind("delete", *refs(made, profile), *GO)
        assert not hub.api.find(made)


def test_a_binding_goes_before_the_parameter_without_which_it_denies_everything(hub, ns, order, unwind, slow_finalizer):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE", "DELETE"], "resources": ["secrets"]}
    spec = {
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "true"}],
    }
    policy = order.create(hub, m.manifest(ADMISSION, "ValidatingAdmissionPolicy", ns, spec=spec))
    limits = order.create(hub, m.configmap("limits", ns))
    spec = {
        "policyName": ns,
        "validationActions": ["Deny"],
        "paramRef": {"name": "limits", "namespace": ns, "parameterNotFoundAction": "Deny"},
        "matchResources": {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}}},
    }
    slow = slow_finalizer(hub, None, 0.3, ADMISSION, "ValidatingAdmissionPolicyBinding")
    binding = order.create(
        hub, m.manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", ns, spec=spec, finalizers=[slow])
    )

    assert "denies every request" in unwind("delete", *refs(limits), *GO, expect=3).prose
    assert not terminating(hub.api.get(limits))
    unwind("delete", *refs(limits, policy, binding), *GO)
    order.assert_order(binding, [limits, policy])
