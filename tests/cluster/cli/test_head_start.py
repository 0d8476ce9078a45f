"""A command logs in and begins discovery before its planner is loaded, and does neither twice."""

import json
import subprocess
import sys

import yaml

from tests.support import manifests as m


def test_the_first_request_needs_neither_the_planner_nor_the_packs():
    script = "import sys, orchestrator.cli.main, orchestrator.cli.head_start; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    slow = ("orchestrator.engine", "orchestrator.packs", "orchestrator.core.planner", "aiohttp", "rich", "networkx")
    assert "orchestrator.kube.client" in loaded
    assert [name for name in loaded if name.startswith(slow)] == []


def test_a_credential_plugin_runs_once_and_its_failure_comes_after_mistakes_in_the_input(
    hub, ns, unwind, kubeconfig, tmp_path
):
    hub.api.create(m.configmap("one", ns))
    (grant := tmp_path / "grant").write_text(json.dumps({"status": {"token": hub.tokens["unwind"]}}))
    config = yaml.safe_load(kubeconfig(hub).read_text())
    script = f"echo run >> {tmp_path}/runs; cat {grant}"
    config["users"][0]["user"] = {"exec": {"command": "sh", "args": ["-c", script]}}
    (path := tmp_path / "with-plugin").write_text(yaml.safe_dump(config))

    assert "one" in unwind("plan", "-n", ns, "cm/one", kubeconfig=path).output
    assert (tmp_path / "runs").read_text() == "run\n"

    absent = tmp_path / "absent.yaml"
    assert unwind("plan", "-f", absent, kubeconfig=path, expect=2).output.count("\n") == 1
    grant.unlink()
    assert "absent.yaml" in unwind("plan", "-f", absent, kubeconfig=path, expect=2).output
    assert "exited with status 1" in unwind("plan", "-n", ns, "cm/one", kubeconfig=path, expect=2).output
