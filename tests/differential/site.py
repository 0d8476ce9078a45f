"""One control plane on which many stacks stand side by side, each twice."""

import contextlib
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from orchestrator.sandbox.volumes import Disks, Provisioner, storage_class
from tests.differential.operators import KEEPER, WATCHED, WORKERS, Operator, create_part
from tests.differential.stacks import CLAIM, CUSTOM_KINDS, Target
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import write_chart
from tests.support.cluster import create_namespace, install_crds
from tests.support.commands import Runner
from tests.support.sandbox.controller import Controller, terminating
from tests.support.sandbox.node import Node
from tests.support.sandbox.plane import ControlPlane

PATIENCE_SECONDS = 240


class _Plane(ControlPlane):
    def _start_controllers(self):
        # The garbage collector knows at once the kinds that were there when it started.
        install_crds(self, *(m.crd(group, kind) for kind, group in CUSTOM_KINDS.items()))
        super()._start_controllers()


class Site(contextlib.ExitStack):
    """`unwind` is the command to test."""

    def __init__(self, unwind=(sys.executable, "-m", "orchestrator")):
        super().__init__()
        self._commands = {"unwind": list(unwind), "kubectl": [binary("kubectl")], "helm": [binary("helm")]}

    def __enter__(self):
        with contextlib.ExitStack() as starting:
            self.folder = Path(starting.enter_context(tempfile.TemporaryDirectory(prefix="unwind-differential-")))
            self.plane = starting.enter_context(_Plane(audit=False, node=False, controller_qps=500))
            self.kubeconfig = write_kubeconfig(self.folder / "kubeconfig", {"hub": self.plane.context()})
            self.disks = Disks(self.folder)
            api = self.plane.client("operator")
            starting.enter_context(Node(api, WORKERS)).stop_seconds = 0.1
            provisioner = Provisioner(api, self.disks)
            for reclaim in ("Delete", "Retain"):
                api.create(storage_class(reclaim.lower(), reclaim=reclaim))
            starting.enter_context(Controller(api, "v1", CLAIM, provisioner.reconcile_claim, workers=WORKERS))
            starting.enter_context(
                Controller(api, "v1", "PersistentVolume", provisioner.reconcile_volume, workers=WORKERS)
            )
            self.operator = starting.enter_context(Operator(api))
            self.push(starting.pop_all())
        return self

    def list_objects(self):
        """Returns the objects of every kind that a stack has, fresh from the server, by namespace and name."""
        objects = (obj for kind, version in WATCHED.items() for obj in self.plane.api.list(version, kind))
        return {(obj["metadata"].get("namespace", ""), obj["metadata"]["name"]): obj for obj in objects}

    def run(self, program, *arguments, **options):
        home = {
            "HOME": str(self.folder),
            **{f"XDG_{name}_HOME": str(self.folder) for name in ("STATE", "CACHE", "CONFIG")},
        }
        runner = Runner(self._commands[program], lambda: self.kubeconfig)
        return runner(*arguments, env=home, cwd=self.folder, timeout=2 * PATIENCE_SECONDS, **options)


class Copy:
    """One copy of some stacks that have the same kind of target, and that one command takes down."""

    def __init__(self, site, stacks, tool):
        self.site = site
        self.stacks = stacks
        self.target = stacks[0].target
        self._prefix = f"{tool}-{self.target}-"
        self._objects = site.operator.objects
        self._built = {}

    def namespace(self, stack):
        return self._prefix + (stack if self.target is Target.NAMESPACE else self.stacks[0]).name

    @property
    def namespaces(self):
        return list(dict.fromkeys(map(self.namespace, self.stacks)))

    def roots(self):
        return [root.manifest(self.namespace(stack)) for stack in self.stacks for root in stack.roots]

    def build(self):
        side_by_side(self._create_namespace, self.namespaces)
        side_by_side(self._create_stack, self.stacks)
        self._built = {item.name: self._await(stack, item, _is_ready) for stack in self.stacks for item in stack.items}

    def is_settled(self):
        """Whether nothing here is being deleted, or is still to be collected."""
        objects = dict(self._objects)
        uids = {obj["metadata"]["uid"] for obj in objects.values()}
        namespaces = set(self.namespaces)
        for (namespace, name), obj in objects.items():
            claim = obj["spec"].get("claimRef", {}) if obj["kind"] == "PersistentVolume" else {}
            if namespaces.isdisjoint((namespace, name, claim.get("namespace"))):
                continue
            owners = [each["uid"] for each in obj["metadata"].get("ownerReferences", ())]
            if claim and obj["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
                owners.append(claim["uid"])
            if terminating(obj) or (owners and uids.isdisjoint(owners)):
                return False
        roots = [root for stack in self.stacks for root in stack.roots if not root.kept_by_helm]
        return all(self._built[root.name]["metadata"]["uid"] not in uids for root in roots)

    def left(self, stack, objects):
        """Returns what is left of a stack, in the cluster and behind it, as pairs of an item and what of it remains."""
        namespace, left = self.namespace(stack), set()
        for item in stack.items:
            key, built = (namespace, item.name), self._built[item.name]
            found = objects.get(key)
            remains = {
                "object": found and found["metadata"]["uid"] == built["metadata"]["uid"],
                "record": key in self.site.operator.records,
                "replacement": key in self.site.operator.remade,
                "deletion that never ends": found and terminating(found),
            }
            if item.storage_class:
                remains["volume"] = objects.get(("", built["spec"]["volumeName"]))
                remains["disk"] = self.site.disks.volume(f"disk-{built['metadata']['uid']}").exists()
            left |= {(item, what) for what, is_there in remains.items() if is_there}
        return left

    def _create_namespace(self, name):
        create_namespace(self.site.plane, name)
        self.site.plane.api.create(m.configmap(KEEPER, name))

    def _create_stack(self, stack):
        self.site.operator.learn(stack)
        self._create_roots(stack)
        for item in stack.items:
            if item.attached_by:
                create_part(self.site.plane.api, item, self._await(stack, item.owner, bool), item.attached_by)

    def _create_roots(self, stack):
        namespace = self.namespace(stack)
        if self.target is not Target.RELEASE:
            for root in stack.roots:
                self.site.plane.api.apply(root.manifest(namespace), "kubectl")
            return
        chart = write_chart(
            self.site.folder / self._prefix / stack.name, *(root.manifest(namespace) for root in stack.roots)
        )
        self.site.run("helm", "install", stack.name, chart, "-n", namespace, "--disable-openapi-validation")

    def _await(self, stack, item, condition):
        def look():
            obj = self._objects.get((self.namespace(stack), item.name))
            return obj if obj and condition(obj) else None

        return wait_for(look, f"{item.name} to be ready", timeout=PATIENCE_SECONDS)


def _is_ready(obj):
    status = obj.get("status", {})
    if obj["kind"] == CLAIM:
        return status.get("phase") == "Bound" or not obj["spec"]["storageClassName"]
    if obj["kind"] == "Pod":
        return status.get("phase") == "Running"
    if obj["kind"] == "ReplicaSet":
        return status.get("readyReplicas")
    return obj["kind"] not in CUSTOM_KINDS or status


def side_by_side(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))
