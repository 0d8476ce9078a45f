"""Runs a namespace's Pods as processes, from nothing but their specs.

Each gets its own arguments, variables and volumes, and a token bound to it. Two things differ from a container: mount
paths lie under a private folder, and flags move its ports to free ones on loopback.
"""

import base64
import contextlib
import json
import re
import signal
import socket
import ssl
import sys
import urllib.request
from dataclasses import dataclass

from orchestrator.sandbox.processes import ProcessGroup
from tests.support import manifests as m
from tests.support.commands import Background
from tests.support.daemon import Daemon
from tests.support.sandbox import node
from tests.support.sandbox.controller import Controller, terminating

_POLL = 0.1
_FLAGS = {"http": "--listen", "webhook": "--webhook-listen"}


@dataclass
class Container:
    pod: dict
    daemon: Daemon
    ports: dict
    stopping: bool = False
    ready: bool = False

    @property
    def exit_code(self):
        return self.daemon.process.process.poll()


class Kubelet(contextlib.ExitStack):
    """`containers` has all that were ever started, by Pod name. No SIGTERM is sent while `linger` is on."""

    def __init__(self, plane, namespace):
        super().__init__()
        self.containers = {}
        self.linger = False
        self._plane, self._namespace, self._api = plane, namespace, plane.client("operator")

    def __enter__(self):
        self._plane.node.ignored_namespaces.add(self._namespace)
        self._group = self.enter_context(ProcessGroup())
        self.callback(self._print_logs)
        self.enter_context(Controller(self._api, "v1", "Pod", self._reconcile, self._namespace))
        return self

    @property
    def serving(self):
        return [each for each in list(self.containers.values()) if each.ready and each.exit_code is None]

    def probe(self, container, name):
        probe = container.pod["spec"]["containers"][0][name]["httpGet"]
        with contextlib.suppress(OSError):
            return self.get(container, probe["path"], scheme=probe["scheme"].lower(), port=probe["port"]).status == 200
        return False

    def get(self, container, path, token="", scheme="http", port="http"):
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=self._plane.authority.certificate))
        request = urllib.request.Request(f"{scheme}://127.0.0.1:{container.ports[port]}{path}")
        if token:
            request.add_header("Authorization", f"Bearer {token}")
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request, timeout=20)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return reply

    def _reconcile(self, pod):
        name = pod["metadata"]["name"]
        container = self.containers.get(name)
        if terminating(pod):
            return self._stop(pod, container)
        if not pod["spec"].get("nodeName"):
            binding = m.named("v1", "Binding", name, self._namespace) | {"target": {"name": node.NAME}}
            self._api.request("POST", f"{self._api.path(pod)}/binding", binding)
            return None
        if container is None:
            container = self.containers[name] = self._start(pod)
        if container.exit_code is not None:
            if pod["spec"]["restartPolicy"] == "Never":
                self._set_status(pod, "Failed" if container.exit_code else "Succeeded", ready=False)
            return None
        if "readinessProbe" in pod["spec"]["containers"][0] and self.probe(container, "readinessProbe"):
            for endpoints in self._endpoints(container):
                self._api.apply(endpoints)
            container.ready = True
            self._set_status(pod, "Running", ready=True)
        return None if container.ready else _POLL

    def _stop(self, pod, container):
        if container and container.exit_code is None:
            if not (container.stopping or self.linger):
                for endpoints in self._endpoints(container):
                    self._api.delete(endpoints)
                container.stopping, container.ready = True, False
                container.daemon.process.process.send_signal(signal.SIGTERM)
            return _POLL
        self._api.delete(pod, grace=0)
        return None

    def _set_status(self, pod, phase, ready):
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": str(ready)}]}
        self._api.patch(pod, {"status": status}, subresource="status")

    def _endpoints(self, container):
        """For each Service that selects it, the ports that the Service names."""
        metadata = container.pod["metadata"]
        for service in self._api.list("v1", "Service", self._namespace):
            if service["spec"]["selector"].items() <= metadata["labels"].items():
                endpoints = m.loopback_endpoints(service, 0)
                endpoints["metadata"] |= {
                    "name": metadata["name"],
                    "ownerReferences": [m.owner_reference(container.pod)],
                }
                served = [port for port in service["spec"]["ports"] if port["targetPort"] in container.ports]
                yield endpoints | {
                    "ports": [{"name": p["name"], "port": container.ports[p["targetPort"]]} for p in served]
                }

    def _start(self, pod):
        name, [spec] = pod["metadata"]["name"], pod["spec"]["containers"]
        root = self._group.folder / name
        mounts = {mount["name"]: mount["mountPath"] for mount in spec["volumeMounts"]}
        pattern = re.compile("|".join(map(re.escape, mounts.values())))

        def moved(text):
            return pattern.sub(lambda found: f"{root}{found[0]}", text)

        env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(self._plane.port)}
        for volume in pod["spec"]["volumes"]:
            folder = root / mounts[volume["name"]].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            for key, text in self._files(pod, volume).items():
                (folder / key).write_text(moved(text) if "configMap" in volume else text)
            if "projected" in volume:
                env["UNWIND_SERVICE_ACCOUNT_DIR"] = str(folder)
        for each in spec["env"]:
            field = each.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            env[each["name"]] = pod["metadata"][field.removeprefix("metadata.")] if field else moved(each["value"])

        args = [re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], moved(arg)) for arg in spec["args"]]
        ports = _free_ports([port["name"] for port in spec.get("ports", ())])
        args += [f"{_FLAGS[port]}=127.0.0.1:{number}" for port, number in ports.items()]
        process = self._group.start(name, [sys.executable, "-u", "-m", "orchestrator", *args], env)
        return Container(pod, Daemon(Background(process, self._group.log(name)), self._namespace), ports)

    def _files(self, pod, volume):
        if source := volume.get("configMap"):
            return self._api.get(m.configmap(source["name"], self._namespace))["data"]
        if source := volume.get("secret"):
            data = self._api.get(m.secret(source["secretName"], self._namespace))["data"]
            return {key: base64.b64decode(value).decode() for key, value in data.items()}
        if "projected" in volume:
            account = self._api.path(m.service_account(pod["spec"]["serviceAccountName"], self._namespace))
            bound = {"kind": "Pod", "apiVersion": "v1", "name": pod["metadata"]["name"]}
            token = self._api.request("POST", f"{account}/token", {"spec": {"boundObjectRef": bound}})["status"][
                "token"
            ]
            return {"token": token, "ca.crt": self._plane.authority.certificate, "namespace": self._namespace}
        return {}

    def _print_logs(self):
        # pytest shows this only for a test that failed.
        for name, container in self.containers.items():
            print(f"--- {name} {json.dumps(container.ports)}\n{container.daemon.process.output[-6000:]}")


def _free_ports(names):
    with contextlib.ExitStack() as held:
        return {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
