"""`--with-releases` and `--with-claims`, on releases that the real helm installed."""

import os
from pathlib import Path

import pytest

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import Kubelet, hook, stored_release, with_claim_template, write_chart
from tests.support.cluster import create_namespace, wait_gone
from tests.support.daemon import API_VERSION, teardown, wait_phase

# The values keep no CRD, and ask for no load balancer.
PUBLIC_CHARTS = {
    "cert-manager": ("crds.enabled=true", "crds.keep=false"),
    "argo-rollouts": ("keepCRDs=false",),
    "kube-state-metrics": (),
    "redis": (),
    "postgresql": (),
    "ingress-nginx": ("controller.service.type=NodePort",),
}


@pytest.fixture
def install(helm, tmp_path):
    def run(name, namespace, *objects):
        helm("install", name, write_chart(tmp_path / name, *objects), "-n", namespace)

    return run


def everything(kubectl):
    """The names of all objects, but for those that the control plane makes and drops by itself."""
    types = set(kubectl("api-resources", "--verbs=list", "-o", "name").stdout.split())
    types -= {"events", "events.events.k8s.io", "componentstatuses", "remnants.unwind.dev"}
    items = kubectl("get", ",".join(sorted(types)), "-A", "-o", "json").json()["items"]
    return {(obj["kind"], obj["metadata"].get("namespace"), obj["metadata"]["name"]) for obj in items}


def leaks(unwind):
    findings = unwind("doctor", "-o", "json", expect=None).json()["findings"]
    return [finding for finding in findings if finding["stage"] == "LeftBehind"]


def test_a_preview_leaves_nothing_behind(hub, ns, install, unwind, writes, controller):
    kubelet = Kubelet(hub, ns, controller)
    role = m.role(ns)
    outside = [role, m.binding(role, m.service_account("web", ns)), m.configmap(ns, "default")]
    restarts_never = {"restartPolicy": "Never"}
    hooks = [hook(m.job("backup", ns)), hook(m.pod("farewell", ns, restarts_never), "post-delete")]
    install("web", ns, m.service_account("web", ns), m.deployment("web", ns), *outside, *hooks)
    install("db", ns, m.secret("db", ns), hook(m.pod("flush", ns, restarts_never), "post-delete"))
    victim = hub.api.create(m.configmap(m.unique(), "default"))
    hub.api.create(stored_release("forged", ns, victim))
    assert leaks(unwind) == []

    notes = " ".join(unwind("plan", f"ns/{ns}", "-o", "json").json()["notes"])
    for said in ("--with-releases", "Helm release db", f"default/configmap/{ns}", f"{ns}/job.batch/backup"):
        assert said in notes
    assert "farewell" in unwind("plan", f"ns/{ns}", "--with-releases").stdout.partition("Hooks to run")[2]
    assert writes() == []

    unwind("delete", f"ns/{ns}", "--with-releases", "--yes")
    assert (kubelet.ran[0], sorted(kubelet.ran[1:])) == ("backup", ["farewell", "flush"])
    assert not any(map(hub.api.find, (m.namespace(ns), *outside)))
    assert hub.api.find(victim)

    unwind("restore", "last", "--yes")
    assert all(map(hub.api.find, outside))


def test_a_teardown_follows_its_namespace_until_it_is_approved(hub, ns, install, daemon):
    daemon()
    first, late = m.role(f"{ns}-first"), m.role(f"{ns}-late")
    escalation = m.binding(m.role("admin", ns), "alice")
    install("first", ns, first)
    request = hub.api.create(teardown(f"ns/{ns}", approval="Manual"))
    shown = wait_phase(hub, request, "AwaitingApproval")
    assert "spec.withReleases: true" in str(shown["notes"])

    hub.api.patch(request, {"spec": {"withReleases": True}})
    install("late", ns, late, hook(escalation))
    assert [blocker["reason"] for blocker in wait_phase(hub, request, "Blocked")["blockers"]] == ["HookRefused"]
    hub.api.patch(request, {"spec": {"noHooks": True}})
    digest = wait_phase(hub, request, "AwaitingApproval")["digest"]
    assert digest != shown["digest"]
    hub.api.patch(request, {"spec": {"approvedDigest": digest}})
    wait_phase(hub, request, "Completed")
    assert not any(map(hub.api.find, (first, late, m.namespace(ns))))


def test_an_expired_preview_takes_its_releases_along(hub, ns, install, daemon):
    role = m.role(ns)
    install("web", ns, role)
    daemon()
    expire = {"after": "0s", "notice": "1s", "withReleases": True, "withClaims": True}
    rule = {"match": {"types": ["namespaces"], "names": [ns]}, "expire": expire}
    hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    wait_gone(hub, role)


def test_a_releases_claims_go_even_if_the_run_is_killed(hub, ns, install, unwind, storage):
    disks = storage(hub)
    server = m.statefulset("pg", ns, 2, finalizers=["example.com/held"])
    install("pg", ns, with_claim_template(server, storageClassName=disks.storage_class()))
    claims = [m.pvc(f"data-pg-{ordinal}", ns) for ordinal in range(2)]
    wait_for(lambda: all(map(hub.api.find, claims)), "the StatefulSet to make its claims")
    volumes = [disks.volume(claim) for claim in claims]
    hub.api.patch(server, {"spec": {"replicas": 1}})
    command = ("delete", "--helm-release", "pg", "-n", ns, "--with-claims", "--yes")
    assert "data-pg-1" in unwind(*command, expect=3).output

    running = unwind.start(*command, "--delete-data")
    wait_for(lambda: "deletionTimestamp" in hub.api.get(server)["metadata"], "the StatefulSet to begin going")
    running.kill()
    hub.api.patch(server, {"metadata": {"finalizers": None}})
    unwind(*command, "--delete-data")
    assert not any(map(hub.api.find, (*claims, *volumes)))
    assert [disks.read(volume) for volume in volumes] == [None, None]


@pytest.mark.timeout(600)
def test_public_charts_leave_nothing_behind(hub, helm, kubectl, unwind, controller):
    if not (folder := os.environ.get("UNWIND_CHARTS")):
        pytest.skip("UNWIND_CHARTS does not name a folder of public Helm charts")
    before = everything(kubectl)
    for _ in range(2):
        ns = create_namespace(hub)
        Kubelet(hub, ns, controller)
        for name, values in PUBLIC_CHARTS.items():
            helm("install", name, Path(folder).absolute() / name, "-n", ns, *(f"--set={value}" for value in values))
        assert leaks(unwind) == []
        unwind("delete", f"ns/{ns}", "--with-releases", "--delete-data", "--yes")
        assert everything(kubectl) - before == set()
