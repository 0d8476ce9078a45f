"""A daemon of the lane's own, with its guard on. It selects only that lane's Teardowns and RemoteCluster."""

import asyncio
import contextlib
import json
import re
import signal

from tests.faults.api import api_version, collection
from tests.faults.processes import PACKS, Failed, kubeconfig
from tests.faults.site import daemon_namespace
from tests.support import manifests as m

_WEBHOOK_PORT = re.compile(r'^(?=.*"event": "webhook").*"port": (\d+)', re.MULTILINE)


class Replicas:
    """Does for the replicas what a Deployment and a Service would."""

    def __init__(self, site, schedule, stage, injector, machine):
        self._hub, self._stage, self._injector, self._machine = site.apis["hub"], stage, injector, machine
        self._names = [f"replica-{number}" for number in range(schedule.replicas)]
        self._lane, self._namespace = stage.lane, daemon_namespace(stage.lane)
        self._output_before = {}

    async def __aenter__(self):
        lane, edge, host = self._lane, self._stage.manifests.clusters["edge"], self._stage.evidence.stack.host
        self._service = await asyncio.start_server(self._relay, "127.0.0.1")
        settings = {"listen": "127.0.0.1:0", "packs": [PACKS], "instance": lane, "namespace": self._namespace}
        settings |= dict.fromkeys(("teardownSelector", "clusterSelector"), f"lane={lane}")
        if any(node.deferred for node in self._stage.evidence.stack.targets):
            port = self._service.sockets[0].getsockname()[1]
            settings |= {"webhookListen": "127.0.0.1:0", "webhookUrl": f"https://127.0.0.1:{port}"}
        (self._machine.folder / "settings").write_text(json.dumps(settings))
        await self._write_secret()
        spec = {"kubeconfigSecretRef": {"namespace": self._namespace, "name": edge}}
        spec |= {"hostRef": self._stage.manifests.ref(host)} if host else {}
        await self._hub.apply(
            m.manifest(api_version("RemoteCluster"), "RemoteCluster", edge, labels={"lane": lane}, spec=spec)
        )
        self._machine.on_token.append(self._write_secret)
        self._machine.on_tick.append(self._tend)
        self._tend()
        return self

    async def __aexit__(self, *_):
        self._machine.on_tick.remove(self._tend)
        for name in self._names:
            self._machine.signal(name, signal.SIGKILL)
        await self._machine.wait(lambda: set(self._names).isdisjoint(self._machine.running()))
        for kind in ("Teardown", "RemoteCluster"):
            await self._delete_all(api_version(kind), kind, selector=f"lane%3D{self._lane}")
        await self._delete_all(api_version("TeardownRequest"), "TeardownRequest", self._lane)
        await self._delete_all("v1", "Secret", self._lane, "unwind.dev/backup")
        for version, kind in (("v1", "Secret"), ("v1", "ConfigMap"), ("coordination.k8s.io/v1", "Lease")):
            await self._delete_all(version, kind, self._namespace)
        # Before its port is given up.
        kind = "MutatingWebhookConfiguration"
        await self._hub.request("DELETE", f"{collection(api_version(kind), kind)}/{self._lane}-guard")
        self._service.close()

    def _tend(self):
        machine = self._machine
        if self._stage.evidence.usurped:
            raise Failed("completion", "the run was stopped, as two replicas wrote")
        for name in self._names:
            if (code := machine.reap(name)) not in (None, -signal.SIGKILL):
                raise Failed("crash", f"{name} exited with {code}")
            if name not in machine:
                self._output_before[name] = len(machine.output(name))
                machine.start(name, "serve", "--config", "settings")

    async def _write_secret(self):
        proxy, edge = self._injector.proxies["edge"], self._stage.manifests.clusters["edge"]
        text = kubeconfig({"edge": (proxy.cluster, {"token": f"daemon.{proxy.token}"})})
        await self._hub.apply(m.secret(edge, self._namespace, {"kubeconfig": text}))

    async def _delete_all(self, version, kind, namespace=None, selector=""):
        await self._hub.request("DELETE", f"{collection(version, kind, namespace)}?labelSelector={selector}")

    async def _relay(self, reader, writer):
        """Passes the API server's connection to the webhook of a replica that is running."""
        machine = self._machine
        ready = (name for name in self._names if name in machine.running() and name not in machine.frozen)
        ports = [
            port for name in ready for port in _WEBHOOK_PORT.findall(machine.output(name)[self._output_before[name] :])
        ]
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if ports:
                back_reader, back_writer = await asyncio.open_connection("127.0.0.1", int(ports[0]))
                await asyncio.gather(_copy(reader, back_writer), _copy(back_reader, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)
