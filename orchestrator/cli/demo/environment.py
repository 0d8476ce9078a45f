"""Starts what the demo runs against: two control planes, a cloud with its operators, and the daemon."""

import base64
import json
import os
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import yaml

from orchestrator.cli.output.terminal import OUT
from orchestrator.sandbox import cloud, crds, volumes
from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.client import Object, named
from orchestrator.sandbox.errors import SandboxError
from orchestrator.sandbox.kubeconfig import kubeconfig_text, write_kubeconfig
from orchestrator.sandbox.plane import ControlPlane
from orchestrator.sandbox.processes import ProcessGroup
from orchestrator.sandbox.waiting import wait_for

_UNWIND = [sys.executable, "-m", "orchestrator"]
_HOME = "unwind-system"
STORAGE_CLASS = "disks"
# Where the CLI keeps its runs and its backup key. The demo writes neither to the user's home.
OWN_FOLDERS = ("XDG_STATE_HOME", "XDG_CONFIG_HOME")


class Environment:
    """All that it starts ends with `stack`. Nothing in it reads the user's kubeconfig or outlives this process."""

    def __init__(self, stack: ExitStack) -> None:
        self.kubectl = binary("kubectl")
        self.hub = ControlPlane("hub")
        self.edge = ControlPlane("edge")
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, (self.hub, self.edge)))
        self._group = stack.enter_context(ProcessGroup())
        folder = self._group.folder
        contexts = {plane.name: plane.context() for plane in (self.hub, self.edge)}
        self.kubeconfig = write_kubeconfig(folder / "kubeconfig", contexts)
        self.state = folder / "state"
        kubectl = {"KUBECONFIG": str(self.kubeconfig), "KUBECACHEDIR": str(folder / "cache"), "KUBERC": "off"}
        self._variables = {**os.environ, **kubectl, **dict.fromkeys(OWN_FOLDERS, str(self.state))}
        self.cloud = cloud.Cloud()
        self._operators = {plane: self._start_operator(plane, stack) for plane in (self.hub, self.edge)}
        self._disks = self._start_storage(folder / "disks", stack)
        self.address = self._start_daemon()

    def build_stack(self, namespace: str) -> list[cloud.Resource]:
        """Create the stack, and return its cloud resources in the only order in which they can be destroyed."""
        for plane in (self.hub, self.edge):
            plane.api.apply(named("v1", "Namespace", namespace))

        def provision(plane: ControlPlane, kind: str, name: str, uses: str | None, **metadata: object) -> Object:
            return self._operators[plane].provision(cloud.cloud_object(kind, name, namespace, uses, **metadata))

        server = provision(self.hub, "Server", "pg", None)
        owner = {"apiVersion": cloud.API_VERSION, "kind": "Server", "name": "pg", "uid": server["metadata"]["uid"]}
        database = provision(self.hub, "Database", "orders", "pg", ownerReferences=[owner])
        app = provision(self.edge, "App", "web", "orders", annotations={"unwind.dev/depends-on": "hub:database/orders"})
        record = provision(self.hub, "Record", "www", "web", annotations={"unwind.dev/depends-on": "edge:app/web"})
        return [cloud.Resource.behind(obj) for obj in (record, app, database, server)]

    def build_volume(self, namespace: str, name: str) -> Object:
        """Create a Namespace with one claim on the hub, and return that claim."""
        self.hub.api.apply(named("v1", "Namespace", namespace))
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
            "storageClassName": STORAGE_CLASS,
        }
        return self.hub.api.create({**named("v1", "PersistentVolumeClaim", name, namespace), "spec": spec})

    def file_on(self, claim: Object) -> Path:
        """Wait until the claim of this name is bound, and return the path of a file on its volume."""
        api = self.hub.api
        wait_for(lambda: api.get(claim)["status"].get("phase") == "Bound", "the claim to be bound")
        volume = api.get(named("v1", "PersistentVolume", api.get(claim)["spec"]["volumeName"]))
        return self._disks.volume(volume["spec"]["csi"]["volumeHandle"]) / "contents"

    def run(self, line: str, expect: int = 0) -> None:
        """Show a command as a user would type it, and run it."""
        OUT.line()
        OUT.line((f"$ {line}", "cyan"))
        program, *arguments = shlex.split(line)
        command = [str(self.kubectl)] if program == "kubectl" else _UNWIND
        code = subprocess.run([*command, *arguments], env=self._variables, stdin=subprocess.DEVNULL).returncode
        if code != expect:
            raise SandboxError(f"`{line}` exited with {code}, not {expect}")

    def _start_operator(self, plane: ControlPlane, stack: ExitStack) -> cloud.CloudOperator:
        crds.install(plane.api, cloud.CRDS)
        operator = cloud.CloudOperator(plane.api, self.cloud, delay=0.7)
        stop = threading.Event()
        threading.Thread(target=operator.run, args=[stop], daemon=True).start()
        stack.callback(stop.set)
        return operator

    def _start_storage(self, folder: Path, stack: ExitStack) -> volumes.Disks:
        folder.mkdir()
        disks = volumes.Disks(folder)
        self.hub.api.apply(volumes.storage_class(STORAGE_CLASS))
        stop = threading.Event()
        threading.Thread(target=volumes.Provisioner(self.hub.api, disks).run, args=[stop], daemon=True).start()
        stack.callback(stop.set)
        return disks

    def _start_daemon(self) -> str:
        api = self.hub.api
        definitions = sorted(Path(__file__).with_name("crds").glob("*s.yaml"))
        crds.install(api, [yaml.safe_load(path.read_bytes()) for path in definitions])
        api.apply(named("v1", "Namespace", _HOME))
        kubeconfig = base64.b64encode(kubeconfig_text({"edge": self.edge.context()}).encode()).decode()
        api.apply({**named("v1", "Secret", "edge", _HOME), "data": {"kubeconfig": kubeconfig}})
        spec = {"kubeconfigSecretRef": {"namespace": _HOME, "name": "edge"}}
        remote = api.apply({**named("unwind.dev/v1alpha1", "RemoteCluster", "edge"), "spec": spec})
        daemon = self._group.start("daemon", [*_UNWIND, "serve", "--listen", "127.0.0.1:0"], self._variables)
        log = self._group.log("daemon")

        def is_ready() -> bool:
            if daemon.poll() is not None:
                raise SandboxError(f"the daemon ended: {log.read_text()[-2000:]}")
            conditions = api.get(remote).get("status", {}).get("conditions", ())
            return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

        wait_for(is_ready, "the daemon to reach both clusters", timeout=120)
        listening = next(line for line in log.read_text().splitlines() if '"event": "listening"' in line)
        return f"http://127.0.0.1:{json.loads(listening)['port']}"
