"""What all schedules share: two control planes, and the witness that watches them."""

import asyncio
import contextlib
from concurrent.futures import ThreadPoolExecutor

import yaml

from orchestrator.sandbox import crds
from orchestrator.sandbox.plane import ControlPlane
from tests.faults.api import Api
from tests.faults.stacks import CLUSTERS, GROUP, seed_in
from tests.faults.witness import Witness
from tests.support import manifests as m
from tests.support.daemon import CRD_FOLDER

DAEMON_NAMESPACE = "unwind-system"

_WATCHED = ("ConfigMap", "Secret", "Widget", "Database", "Namespace", "CustomResourceDefinition")


class _Plane(ControlPlane):
    def _start_controllers(self):
        """The garbage collector knows at once only the types that are there when it starts."""
        definitions = [m.crd(GROUP, "Widget"), m.crd(GROUP, "Database")]
        if self.name == "hub":
            definitions += [yaml.safe_load(path.read_text()) for path in sorted(CRD_FOLDER.glob("*s.yaml"))]
            self.api.apply(m.namespace(DAEMON_NAMESPACE))
        crds.install(self.api, definitions)
        super()._start_controllers()


@contextlib.contextmanager
def start_planes():
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            planes = list(pool.map(lambda name: stack.enter_context(_Plane(name, controller_qps=500)), CLUSTERS))
        yield planes


class Chores(contextlib.AsyncExitStack):
    """Background tasks that are cancelled when the block ends. One that fails ends the block."""

    async def __aenter__(self):
        self._group, self.running = await self.enter_async_context(asyncio.TaskGroup()), set()
        self.callback(self._cancel)
        self._open = True
        return self

    def start(self, work):
        if not self._open:
            return work.close()
        task = self._group.create_task(work)
        self.running.add(task)
        task.add_done_callback(self.running.discard)
        return task

    def _cancel(self):
        self._open = False
        for task in self.running:
            task.cancel()


class Site(Chores):
    """`on_restart` holds functions to call when an API server goes down, and again when it is back."""

    def __init__(self, planes):
        super().__init__()
        self.planes = planes
        self.restarts, self.restarting = 0, False
        self.on_restart = set()

    async def __aenter__(self):
        self.apis = {plane.name: await self.enter_async_context(Api(plane)) for plane in self.planes}
        await super().__aenter__()
        self._marks = [plane.audit.mark() for plane in self.planes]
        self.witness = Witness(self.apis, self.start)
        for cluster in CLUSTERS:
            for kind in _WATCHED + ("Remnant", "Teardown") * (cluster == "hub"):
                self.start(self.witness.follow(cluster, kind))
        return self

    def restart(self, cluster):
        """Kill one API server and start it again, unless that is being done already."""
        if not self.restarting:
            self.restarts, self.restarting = self.restarts + 1, True
            self.start(self._restart(self.apis[cluster].plane))

    def stray_writes(self):
        """What the audit logs show Unwind writing that belongs to no schedule, and is not its own."""
        return [
            f"{plane.name}: {write.verb} {write.resource} {write.namespace}/{write.name}"
            for plane, mark in zip(self.planes, self._marks, strict=True)
            for write in plane.audit.writes(mark)
            if write.user == "unwind" and not _is_expected(write)
        ]

    async def _restart(self, plane):
        for work in (plane.stop_api, plane.start_api):
            for notify in self.on_restart:
                notify()
            await asyncio.to_thread(work)
        self.restarting = False
        for notify in self.on_restart:
            notify()


def _is_expected(write):
    own = write.namespace == DAEMON_NAMESPACE or write.resource in ("events", "remoteclusters")
    guards = write.api_version.startswith("admissionregistration") and (write.name or "").startswith("unwind")
    return own or guards or seed_in(f"{write.namespace} {write.name}") is not None
