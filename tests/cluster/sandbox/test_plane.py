import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.errors import ApiError, SandboxError
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.sandbox.egress import loopback_port
from tests.support.sandbox.plane import ControlPlane
from tests.support.volumes import mounting


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def refusal(plane, obj):
    try:
        plane.api.request("DELETE", plane.api.path(obj), {"dryRun": ["All"]})
    except ApiError as error:
        return error.message
    return ""


def test_the_controllers_run(hub, ns):
    web = hub.api.create(m.deployment("web", ns, replicas=2))
    wait_for(lambda: len(hub.api.list("v1", "Pod", ns)) == 2)
    hub.api.delete(web)
    wait_for(lambda: not hub.api.list("v1", "Pod", ns))


def test_the_node_runs_a_pod_once_its_claim_exists_and_the_claim_waits_for_it(hub, ns, order):
    claim = m.pvc("data", ns)
    pod = order.create(hub, m.stopping_in(1, m.pod("db", ns, mounting(claim))))
    pending = order.create(hub, m.pod("pending", ns, m.UNSCHEDULABLE))
    other = hub.api.create(m.pod("other", ns))
    wait_for(lambda: hub.api.get(other)["status"]["phase"] == "Running", "the later Pod to run")
    assert not any(hub.api.get(each)["spec"].get("nodeName") for each in (pod, pending))

    claim = order.create(hub, claim)
    wait_for(lambda: hub.api.get(pod)["status"]["phase"] == "Running", "the Pod to run")
    hub.api.delete(claim)
    hub.api.delete(pod)
    assert order.wait_gone(pod).latest < order.wait_gone(claim).earliest
    assert order.life(pod).obj["status"]["phase"] == "Succeeded"


def test_bulk_creation_keeps_order(hub, ns):
    names = [f"c{i}" for i in range(30)]
    assert [obj["metadata"]["name"] for obj in hub.api.create_all(m.configmap(name, ns) for name in names)] == names


def test_every_kind_of_credential_works(hub, ns, kubectl, helm, kubeconfig):
    def whoami(**options):
        reply = kubectl("auth", "whoami", "-o", "json", kubeconfig=kubeconfig(**options))
        return reply.json()["status"]["userInfo"]["username"]

    assert whoami(user="bob") == "bob"
    assert whoami(credentials=hub.authority.client("dana", ["team"])) == "dana"
    assert whoami(credentials=hub.service_account_token(ns, "default")) == f"system:serviceaccount:{ns}:default"
    assert helm("list", "-n", ns, "-o", "json").json() == []


def test_a_restart_keeps_port_data_and_watches_and_exit_leaves_nothing(order):
    with ControlPlane(controllers=False) as plane:
        first, then = (order.create(plane, m.configmap(name, "default")) for name in ("first", "then"))
        plane.stop_api()
        with pytest.raises(ConnectionRefusedError):
            plane.api.get(first)
        plane.start_api()
        plane.api.delete(first)
        plane.api.delete(then)
        order.assert_order(first, then)
    assert not any(map(running, plane.pids.values()))
    assert not plane.folder.exists()


def test_nothing_outlives_a_killed_parent():
    script = """
import sys
from orchestrator.sandbox.processes import ProcessGroup
group = ProcessGroup()
print(group.start("child", ["sleep", "600"]).pid, group.folder, flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        pid, folder = parent.stdout.readline().split()
        assert running(int(pid))
        parent.send_signal(signal.SIGKILL)
    wait_for(lambda: not running(int(pid)) and not os.path.exists(folder))


def test_a_failed_start_quotes_the_log_and_cleans_up():
    plane = ControlPlane(api_flags=["--no-such-flag"])
    with pytest.raises(SandboxError, match=r"(?s)kube-apiserver exited.*unknown flag"), plane:
        pass
    assert not any(map(running, plane.pids.values()))
    assert not plane.folder.exists()


def test_a_named_folder_is_the_only_source_of_binaries(tmp_path, monkeypatch):
    monkeypatch.setenv("UNWIND_SANDBOX_BIN", str(tmp_path))
    (tmp_path / "etcd").touch(mode=0o755)
    assert binary("etcd") == tmp_path / "etcd"
    with pytest.raises(SandboxError, match="no executable named helm"):
        binary("helm")


def test_the_gate_knows_only_loopback():
    targets = ["localhost:8443", "127.0.0.1:9", "localhost.example.invalid:443", "example.invalid:443"]
    assert list(map(loopback_port, targets)) == [8443, 9, None, None]


def test_a_webhook_behind_a_service_with_no_pods_is_dead(hub, ns):
    obj = hub.api.create(m.secret("guarded", ns))
    hub.api.create(delete_webhook(hub, ns, "secrets", service=hub.api.create(m.service("dead", ns))))
    wait_for(lambda: "no endpoints available" in refusal(hub, obj))


@pytest.mark.parametrize("by_service", [True, False])
def test_a_loopback_webhook_is_live(hub, ns, by_service):
    obj = hub.api.create(m.secret("guarded", ns))
    service = hub.api.create(m.service("live", ns)) if by_service else None
    with https_backend(hub, lambda _, review: admission_reply(review, f"not in {ns}"), service) as port:
        hub.api.create(delete_webhook(hub, ns, "secrets", service=service, port=port))
        wait_for(lambda: f"not in {ns}" in refusal(hub, obj))


def test_api_services_can_be_dead_or_live(hub, ns):
    def reason(obj):
        return [each["reason"] for each in hub.api.get(obj)["status"].get("conditions", [])]

    dead = hub.api.create(m.api_service("dead.example.com", hub.api.create(m.service("dead", ns))))
    wait_for(lambda: reason(dead) in (["MissingEndpoints"], ["EndpointsNotFound"]))
    discovery = {"kind": "APIResourceList", "groupVersion": "live.example.com/v1", "resources": []}
    service = hub.api.create(m.service("live", ns))
    with https_backend(hub, lambda *_: discovery, service):
        live = hub.api.create(m.api_service("live.example.com", service))
        wait_for(lambda: reason(live) == ["Passed"])
