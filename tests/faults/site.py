"""What all schedules share: two control planes, and the witness that watches them."""

import asyncio
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import yaml

from orchestrator.sandbox import crds
from tests.faults.api import Api, api_version
from tests.faults.oracle.stacks import (
    APPLIER,
    CLAIM,
    CLUSTERS,
    CONTAINERS,
    GROUP,
    MADE_BY_WORKLOADS,
    VOLUME,
    WORKLOADS,
    seed_in,
)
from tests.faults.witness import Witness
from tests.support import manifests as m
from tests.support.daemon import CRD_FOLDER
from tests.support.install import request_objects
from tests.support.sandbox.plane import ControlPlane

DAEMON_NAMESPACE = "unwind-system"

TENANT = "tenant"
# The lane of what the CLI is not shown.
DAEMONS_ONLY = "daemons"

_WATCHED = (
    "ConfigMap",
    "Secret",
    "Widget",
    "Database",
    APPLIER,
    CLAIM,
    VOLUME,
    *WORKLOADS,
    *MADE_BY_WORKLOADS,
    *CONTAINERS,
)
# The daemon refuses a TeardownRequest unless its admission policy is older by three whole seconds.
_POLICY_AGE = 4.5
_WATCHED_IN_HUB = ("Remnant", "Teardown", "TeardownRequest", "DeletionPolicy")


def daemon_namespace(lane):
    return f"unwind-{lane}"


class _Plane(ControlPlane):
    """It trades memory for CPU, and soon drops the Events of schedules that have ended."""

    ENVIRONMENT: ClassVar = {"GOGC": "400", "GOMAXPROCS": "1"}

    def __init__(self, name):
        super().__init__(name, controller_qps=500, api_flags=["--event-ttl=1m"])

    def _start_controllers(self):
        """The garbage collector knows at once only the types that are there when it starts."""
        definitions = [m.crd(GROUP, "Widget"), m.crd(GROUP, "Database")]
        definitions.append(applier := m.crd(api_version(APPLIER).partition("/")[0], APPLIER))
        del applier["spec"]["versions"][0]["subresources"]
        if self.name == "hub":
            definitions += [yaml.safe_load(path.read_text()) for path in sorted(CRD_FOLDER.glob("*s.yaml"))]
            remotes = next(each for each in definitions if each["spec"]["names"]["kind"] == "RemoteCluster")
            remotes["metadata"].setdefault("labels", {})["lane"] = DAEMONS_ONLY
            self.api.apply(m.namespace(DAEMON_NAMESPACE))
        crds.install(self.api, definitions)
        super()._start_controllers()


@contextlib.contextmanager
def start_planes():
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            planes = list(pool.map(lambda name: stack.enter_context(_Plane(name)), CLUSTERS))
        yield planes


class TaskScope(contextlib.AsyncExitStack):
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


class Site(TaskScope):
    """A lane is a Namespace, a daemon's name and a label, lent to one schedule at a time.

    `on_restart` holds functions to call when an API server goes down, and again when it is back.
    """

    def __init__(self, planes, lanes):
        super().__init__()
        self.planes, self.lanes = planes, [f"lane-{number}" for number in range(lanes)]
        self.restarts, self.restarting = 0, False
        self.on_restart = set()

    async def __aenter__(self):
        self.apis = {plane.name: await self.enter_async_context(Api(plane)) for plane in self.planes}
        await super().__aenter__()
        self._marks = [plane.audit.mark() for plane in self.planes]
        self.witness = Witness(self.apis, self.start)
        for cluster in CLUSTERS:
            for kind in _WATCHED + _WATCHED_IN_HUB * (cluster == "hub"):
                self.start(self.witness.follow(cluster, kind))
        installation = request_objects()
        for lane in self.lanes:
            await self.apis["edge"].apply(m.namespace(lane))
            for obj in _lane_in_hub(lane, installation):
                await self.apis["hub"].apply(obj)
        self.tenants_admitted_at = time.monotonic() + _POLICY_AGE
        return self

    def restart(self, cluster):
        """Kill one API server and start it again, unless that is being done already."""
        if not self.restarting:
            self.restarts, self.restarting = self.restarts + 1, True
            self.start(self._restart(self.apis[cluster].plane))

    def stray_writes(self):
        """What the audit logs show Unwind writing that belongs to no schedule, and is not its own."""
        return [
            f"{plane.name}: {write.verb} {write.resource} {write.namespace}/{write.name} {write.status} {write.body}"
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


def _lane_in_hub(lane, installation):
    account, role = m.service_account(TENANT, lane), m.role(TENANT, lane)
    yield from (m.namespace(lane), m.namespace(daemon_namespace(lane)), account, role, m.binding(role, account))
    for obj in installation:
        if obj and obj["metadata"]["name"] == "unwind-requests" and obj["kind"].startswith("ValidatingAdmission"):
            name = f"{lane}-requests"
            spec = obj["spec"] | ({"policyName": name} if "policyName" in obj["spec"] else {})
            yield m.manifest(obj["apiVersion"], obj["kind"], name, labels={"lane": lane}, spec=spec)


def _is_expected(write):
    records = ("events", "remoteclusters", "teardowns", "teardownrequests")
    backup = write.resource == "secrets" and (write.name or "").startswith(("manifests-", "receipt-"))
    own = (write.namespace or "").startswith("unwind-") or write.resource in records or backup
    guards = write.api_version.startswith("admissionregistration") and (write.name or "").endswith("-guard")
    # The guard holds the lanes' Namespaces and the shared CRDs along with what is in them.
    is_container = write.verb == "patch" and write.resource in ("namespaces", "customresourcedefinitions")
    guards = guards or (is_container and "held" in str(write.body))
    # Of a write that a kill cut short, the log has neither the body nor, for a create, the name.
    unread = not write.name if write.verb == "create" else is_container and write.body is None
    cut_short = unread and (write.status is None or write.status >= 400)
    return own or guards or cut_short or seed_in(f"{write.namespace} {write.name}") is not None
