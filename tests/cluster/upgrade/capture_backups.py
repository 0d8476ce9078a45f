"""Records the backups that a release writes: `python -m tests.cluster.upgrade.capture_backups CHECKOUT`.

CHECKOUT holds that release and its `.venv`. Its CLI and its daemon each delete a small stack on a local control plane.
"""

import base64
import gzip
import json
import sys
import tempfile
from pathlib import Path

import yaml

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.support import manifests as m
from tests.support.cluster import create_namespace, install_crds
from tests.support.commands import Runner
from tests.support.daemon import teardown, wait_phase
from tests.support.sandbox.plane import ControlPlane

STORED = Path(__file__).with_name("backups-0.2.0.yaml")
NS, DAEMON_NS = "captured-ns", "captured-daemon-ns"
_MAIN = "import sys; sys.path.insert(0, sys.argv.pop(1)); from orchestrator.cli.main import main; main()"
_HEADER = """\
# What the real Unwind 0.2.0 stored, recorded by capture_backups.py. Do not edit.
# ${...} stands for a namespace, a folder or the cluster's identity.
# A Secret's `stored` is the text inside its v1.json.gz.
"""


def _stack(api, name):
    """Creates a Deployment, a ConfigMap that it controls and a Secret, and returns the targets that delete them."""
    deployment = api.create(m.deployment(name, NS, replicas=0))
    api.create(m.configmap(name, NS, data={"colour": "grün"}, owner=deployment, controller=True))
    api.create(m.secret(name, NS, {"password": "hunter2"}))
    return [f"{NS}/deployment/{name}", f"{NS}/secret/{name}"]


def _capture(checkout, hub, folder):
    crds = sorted((checkout / "deploy" / "crds").glob("*s.yaml"))
    install_crds(hub, *(yaml.safe_load(path.read_text()) for path in crds))
    for namespace in (NS, DAEMON_NS):
        create_namespace(hub, namespace)
    kubeconfig = write_kubeconfig(folder / "kubeconfig", {"hub": hub.context()})
    env = {"HOME": str(folder), "XDG_STATE_HOME": str(folder)}
    (settings := folder / "settings").write_text(json.dumps({"namespace": DAEMON_NS, "listen": "127.0.0.1:0"}))
    command = [checkout / ".venv/bin/python", "-I", "-c", _MAIN, checkout]
    with Runner(command, lambda: kubeconfig) as unwind:
        unwind("delete", *_stack(hub.api, "default"), "--yes", env=env)
        unwind("delete", *_stack(hub.api, "with-secrets"), "--backup-secrets", "--yes", env=env)
        unwind.start("serve", "--config", settings, env=env)
        request = teardown(*_stack(hub.api, "teardown"), name="captured", backup="WithSecrets")
        wait_phase(hub, hub.api.create(request), "Completed")
        secrets = hub.api.list("v1", "Secret", DAEMON_NS, "unwind.dev/backup")
    runs = folder / "unwind" / "runs"
    files = {path.relative_to(runs).as_posix(): path.read_text() for path in sorted(runs.rglob("*.json"))}
    return {"files": files, "secrets": [_as_stored(secret) for secret in secrets]}


def _as_stored(secret):
    metadata = {key: secret["metadata"][key] for key in ("name", "namespace", "labels", "annotations")}
    stored = gzip.decompress(base64.b64decode(secret.pop("data")["v1.json.gz"])).decode()
    return secret | {"metadata": metadata, "stored": stored}


def _as_block(dumper, text):
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)


def main(checkout):
    with ControlPlane("hub") as hub, tempfile.TemporaryDirectory() as folder:
        captured = _capture(checkout, hub, Path(folder))
        system = hub.api.get(m.namespace("kube-system"))["metadata"]["uid"]
    yaml.SafeDumper.add_representer(str, _as_block)
    text = yaml.safe_dump(captured, width=10**6, sort_keys=False, allow_unicode=True)
    for real, name in {system: "cluster", DAEMON_NS: "daemon_ns", NS: "ns", folder: "state"}.items():
        text = text.replace(real, f"${{{name}}}")
    STORED.write_text(_HEADER + text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
