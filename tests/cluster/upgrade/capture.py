"""Records what a release stores: `python -m tests.cluster.upgrade.capture CHECKOUT`.

CHECKOUT holds that release and its `.venv`. Its CLI and daemon run on two local control planes, and the daemon is
killed mid-run. The objects are written with placeholders for UIDs, and the ConfigMaps unpacked.
"""

import base64
import gzip
import hashlib
import json
import sys
import tempfile
from pathlib import Path

import yaml

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, install_crds
from tests.support.commands import Runner
from tests.support.daemon import API_VERSION, register, teardown, wait_phase
from tests.support.sandbox.plane import ControlPlane

NS, DAEMON_NS = "captured-ns", "captured-daemon-ns"
_HEADER = """\
# What the real Unwind 0.1.0 stored, recorded by capture.py. Do not edit.
# ${...} stands for a UID, a namespace or a digest. `stored` is the text inside a ConfigMap's v1.json.gz.
# A digest covers UIDs, so `digests` has the text that 0.1.0 hashed; the capture checks it against the real digest.
"""
_SERVER_FIELDS = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")


def digest(text):
    return hashlib.sha256("\n".join(sorted(text.splitlines())).encode()).hexdigest()[:16]


def _stage(hub, edge, run_cli):
    """Returns the objects, some of which will be gone, and the Teardowns."""
    made = {}

    def add(name, **options):
        made[name] = hub.api.create(m.configmap(name, NS, **options))
        return made[name]

    data, hold = {"unwind.dev/data": "true"}, ["example.com/hold"]
    add("kept", owner=add("finished"), controller=True, annotations={**data, "unwind.dev/policy": "Retain"})
    run_cli("delete", f"{NS}/cm/finished", "--yes")
    add("second", owner=add("owner"), controller=True, annotations=data)
    add("first", owner=made["owner"], controller=True, depends_on="cm/second cm/again cm/db", finalizers=hold)
    add("again")
    add("db", labels={"app": "db"}, annotations=data)
    add("begun-user", depends_on="cm/begun", finalizers=hold)
    add("begun-client", depends_on="cm/begun-user")
    add("wide-user", depends_on="cm/wide")
    for name in ("begun", "wide", "plain", "needed"):
        add(name)
    made["far"] = edge.api.create(m.configmap("far", create_namespace(edge, NS), depends_on="hub:cm/needed"))
    selected = {"namespace": NS, "type": "cm", "selector": {"matchLabels": {"app": "db"}}}
    return made, [
        teardown(f"{NS}/cm/owner", f"{NS}/cm/again", selected, name="mid-run", deleteData=True),
        teardown(f"{NS}/cm/begun", name="approved", approval="Manual", dependents="Delete"),
        teardown(f"{NS}/cm/plain", name="awaiting", approval="Manual"),
        teardown(f"{NS}/cm/wide", name="awaiting-wide", approval="Manual", dependents="Delete"),
        teardown(f"{NS}/cm/needed", name="waiting", dependents="Wait"),
    ]


def _run(checkout, hub, edge, settings, folder):
    """Returns everything whose UID needs a placeholder, and the text behind each digest that a user may hold."""
    install_crds(hub, *(yaml.safe_load(path.read_text()) for path in (checkout / "deploy" / "crds").glob("*s.yaml")))
    for name in (NS, DAEMON_NS):
        create_namespace(hub, name)
    config = write_kubeconfig(folder / "kubeconfig", {"hub": hub.context("unwind")})
    local = {"namespace": DAEMON_NS, "listen": "127.0.0.1:0", "guard": "Off", "webhookListen": ""}
    (folder / "settings").write_text(json.dumps(settings | local))
    with Runner([checkout / ".venv" / "bin" / "python", "-m", "orchestrator"], lambda: config) as unwind:
        made, requests = _stage(hub, edge, lambda *args: unwind(*args, cwd=folder))
        made["edge"] = register(hub, DAEMON_NS, edge.context("unwind"))
        daemon = unwind.start("serve", "--config", folder / "settings")
        made |= {f"teardown-{each['metadata']['name']}": hub.api.create(each) for each in requests}
        digests = {}
        for request, target in zip(requests[1:4], ("begun", "plain", "wide"), strict=True):
            digests[target] = f"hub/{made[target]['metadata']['uid']} delete False []"
            assert wait_phase(hub, request, "AwaitingApproval")["digest"] == digest(digests[target])
        hub.api.patch(requests[1], {"spec": {"approvedDigest": digest(digests["begun"])}})
        for request in (requests[0], requests[1], requests[4]):
            wait_for(lambda request=request: hub.api.get(request).get("status", {}).get("waiting"), "the run to wait")
        daemon.kill()
    return made | {"namespace": hub.api.get(m.namespace(NS))}, digests


def _as_stored(obj):
    obj["metadata"] = {key: value for key, value in obj["metadata"].items() if key not in _SERVER_FIELDS}
    if packed := obj.pop("binaryData", None):
        obj["stored"] = gzip.decompress(base64.b64decode(packed["v1.json.gz"])).decode()
    return obj


def main(checkout):
    manifests = yaml.safe_load_all((checkout / "deploy" / "manifests" / "unwind.yaml").read_text())
    (installed,) = next(each for each in manifests if each and each["kind"] == "ConfigMap")["data"].values()
    settings = yaml.safe_load(installed)
    with ControlPlane("hub") as hub, ControlPlane("edge") as edge, tempfile.TemporaryDirectory() as folder:
        made, digests = _run(checkout, hub, edge, settings, Path(folder))
        places = [("v1", "ConfigMap", NS), *((API_VERSION, k, None) for k in ("RemoteCluster", "Teardown", "Remnant"))]
        objects = [
            _as_stored({"apiVersion": version, "kind": kind, **obj})
            for version, kind, namespace in (*places, ("v1", "ConfigMap", DAEMON_NS))
            for obj in hub.api.list(version, kind, namespace)
            if obj["metadata"]["name"] != "kube-root-ca.crt"
        ]
    text = yaml.safe_dump({"settings": settings, "digests": digests, "objects": objects}, width=10**6, sort_keys=False)
    placeholders = {obj["metadata"]["uid"]: name for name, obj in made.items()} | {DAEMON_NS: "daemon-ns", NS: "ns"}
    for real, name in (placeholders | {digest(lines): f"digest-{name}" for name, lines in digests.items()}).items():
        text = text.replace(real, f"${{{name}}}")
    (Path(__file__).parent / "stored-0.1.0.yaml").write_text(_HEADER + text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
