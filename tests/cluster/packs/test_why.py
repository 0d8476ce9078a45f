"""Each cause of a stuck deletion, staged with plain kubectl. Lost rights are in test_operator_teardown.py."""

import dataclasses
import socket

import pytest
import yaml

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.cluster.packs.helpers import refs
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import delete_webhook
from tests.support.operator_stack import PROGRAM, OperatorStack
from tests.support.running_operator import install, report_ready, wait_stopped

PACK = """
name: widgets
types:
  - kinds: [Widget]
    needs: [{path: spec.secretName, kind: Secret}]
    external: {what: database, namePath: spec.id}
    protection: [{path: spec.protected}]
    paused: [{when: [{path: spec.paused, equals: true}], resume: {spec: {paused: false}}}]
"""


def leaves(causes):
    return [leaf for cause in causes for leaf in leaves(cause["causes"]) or [cause]]


@pytest.fixture
def roots(unwind, tmp_path):
    """The root causes that `unwind why` gives, as {ref: reason}, with the likeliest reason for each."""
    (tmp_path / "pack.yaml").write_text(PACK)

    def ask(obj, *flags, **options):
        answer = unwind("why", *refs(obj), "--packs", tmp_path / "pack.yaml", "-o", "json", *flags, **options).json()
        return {leaf["ref"]: leaf["reason"] for leaf in reversed(leaves(answer["causes"]))}

    return ask


@pytest.fixture
def start_deleting(kubectl):
    return lambda *objects: kubectl("delete", "--wait=false", "-f", "-", stdin=yaml.safe_dump_all(objects))


def test_what_keeps_a_finalizer_from_being_cleared(hub, ns, kubectl, roots, start_deleting, unwind):
    stack = OperatorStack(ns, f"{ns}.example.com")
    hub.node.ignored_namespaces.add(ns)
    install(hub, stack)
    specs = {"paused": {"paused": True}, "locked": {"protected": True}, "keyless": {"secretName": "key"}, "plain": {}}
    widgets = {name: stack.widget(name, spec=spec, finalizers=[stack.finalizer]) for name, spec in specs.items()}
    for obj in (*widgets.values(), key := m.secret("key", ns)):
        hub.api.apply(obj)
    start_deleting(key, *widgets.values())
    plain, operator = widgets["plain"], f"{ns}/deployment.apps/{PROGRAM}"

    assert roots(plain) == {operator: "ControllerNotReady"}

    report_ready(hub, stack.deployment)
    start_deleting(stack.crd)
    assert roots(stack.crd) == {
        f"{ns}/widget.{stack.group}/paused": "Paused",
        f"{ns}/widget.{stack.group}/locked": "DeletionProtection",
        f"{ns}/secret/key": "MissingCredentials",
    }

    hook = delete_webhook(hub, ns, "widgets", group=stack.group, service=m.service("gone", ns))
    hook["webhooks"][0]["rules"][0]["operations"] = ["UPDATE"]
    hub.api.apply(hook)
    assert list(roots(plain).values()) == ["DeadWebhook"]

    start_deleting(hook, stack.deployment)
    wait_stopped(hub, stack.deployment)
    assert list(roots(plain).values()) == ["ControllerGone"]

    stalled = unwind.start("delete", *refs(plain), "--yes")
    stalled.wait_for_output("install or start that controller again")


def test_what_keeps_a_namespace_terminating(hub, ns, roots, start_deleting):
    pod = hub.api.apply(m.pod("web", ns, finalizers=["mesh.example.com/drain"]))
    api = hub.api.apply(m.api_service(f"{ns}.example.com", m.service("adapter", ns)))
    start_deleting(m.namespace(ns))
    wait_for(lambda: "deletionTimestamp" in hub.api.get(pod)["metadata"], "Kubernetes to delete the Pod")
    assert roots(m.namespace(ns)) == {
        f"{ns}/pod/web": "PodFreezesNamespace",
        f"apiservice.apiregistration.k8s.io/{api['metadata']['name']}": "DeadAPIService",
    }


def test_a_dependent_an_unreachable_cluster_and_the_guards_hold(hub, ns, roots, start_deleting, tmp_path):
    claim = hub.api.apply(m.pvc("data", ns))
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    hub.api.apply(m.pod("db", ns, {"volumes": volumes, "nodeName": "somewhere"}))
    start_deleting(m.pvc("data", ns))
    assert roots(claim) == {f"{ns}/pod/db": "OutsideDependent"}

    settings = hub.api.apply(m.configmap("settings", ns))
    hub.api.patch(settings, {"metadata": {"labels": {"unwind.dev/held": settings["metadata"]["uid"]}}})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        edge = dataclasses.replace(hub.context(), server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        both = write_kubeconfig(tmp_path / "both", {"hub": hub.context(), "edge": edge})
        found = roots(settings, "--cluster", "edge=edge", kubeconfig=both)
    assert found == {"edge:": "ClusterUnreachable", f"{ns}/configmap/settings": "HeldByGuard"}
