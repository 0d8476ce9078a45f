"""Turns a stack's nodes into references and manifests."""

from tests.faults.api import api_version, plural
from tests.faults.oracle.stacks import APPLIER, CLAIM, CONTAINERS, VOLUME, WORKLOADS
from tests.support import manifests as m
from tests.support import volumes

FINALIZER = "example.com/slow"
APPLIER_FINALIZER = "finalizers.fluxcd.io"


class Manifests:
    """`objects` has each node's object as created, for those that name it by UID."""

    def __init__(self, schedule, lane):
        self.objects = {}
        # Daemons that run side by side each have a RemoteCluster of their own.
        self.clusters = {"hub": "hub", "edge": f"edge-{lane}"}
        self._seed, self._stack, self._lane = schedule.seed, schedule.stack, lane

    def ref(self, node):
        type = ".".join(filter(None, (plural(node.kind), self._group(node))))
        return f"{self.clusters[node.cluster]}:" + "/".join(filter(None, (self.home(node), type, node.name)))

    def home(self, node):
        if node.kind in (*CONTAINERS, VOLUME):
            return None
        return node.namespace.name if node.namespace else self._lane

    def of(self, node):
        obj = self._body(node)
        metadata = obj["metadata"]
        annotations = {
            "unwind.dev/depends-on": ", ".join(map(self.ref, node.declared_needs)),
            "unwind.dev/owned-by": node.tie == "owned-by" and self.ref(node.owners[0]),
            "unwind.dev/policy": node.policy,
            "unwind.dev/data": "false"
            if node.harmless
            else node.data and node.kind in ("ConfigMap", "Gadget") and "true",
        }
        metadata.setdefault("annotations", {}).update({key: value for key, value in annotations.items() if value})
        metadata["labels"] = {"lane": self._lane} | ({"unwind.dev/ordered": "true"} if node.deferred else {})
        if node.finalizer:
            metadata["finalizers"] = [APPLIER_FINALIZER if node.kind == APPLIER else FINALIZER]
        if is_applied(node):
            group, applier = self._group(node.owners[0]), node.owners[0]
            metadata["labels"] |= {f"{group}/name": applier.name, f"{group}/namespace": self.home(applier)}
        elif has_owner_references(node):
            metadata["ownerReferences"] = self.owner_references(node)
        return obj

    def owner_references(self, node):
        is_marked = node.tie == "controller" and not node.unmarked
        return [m.owner_reference(self.objects[owner], controller=is_marked) for owner in node.owners]

    def _group(self, node):
        return api_version(node.kind, self._seed).rpartition("/")[0]

    def _body(self, node):
        name, home = node.name, self.home(node)
        if node.kind == "Pod":
            return m.pod(name, home, _pod_spec(node))
        if node.kind in (*WORKLOADS, "ReplicaSet"):
            return self._workload(node)
        if node.kind == "CustomResourceDefinition":
            return m.crd(name.partition(".")[2], "Gadget")
        if node.kind == "Secret":
            return m.secret(name, home, {"password": name})
        if node.kind == CLAIM:
            return m.pvc(name, home)
        if node.kind == VOLUME:
            reclaim = "Retain" if node.retains else "Delete"
            return volumes.volume(name, self.objects[node.owners[0]], reclaim, finalizers=[volumes.ERASE_FINALIZER])
        return self._with_spec(node, m.manifest(api_version(node.kind, self._seed), node.kind, name, home))

    def _with_spec(self, node, obj):
        name, home, parts = node.name, self.home(node), self._stack.parts(node)
        if node.kind == "Database":
            obj["spec"] = {"reclaimPolicy": "Delete", "deletionProtection": node.protected}
            if node.stored_in:
                obj["spec"]["serverRef"] = node.stored_in.owners[0].name
            if any(part.kind == "Secret" for part in parts):
                obj["spec"]["writeSecretTo"] = f"{name}-conn"
        elif node.kind == "Widget" and node.data:
            obj["spec"] = {"storage": {"size": "1Gi"}}
        elif node.kind == APPLIER:
            ids = (f"{home}_{part.name}_{self._group(part)}_{part.kind}" for part in parts if is_applied(part))
            obj |= {
                "spec": {"prune": True},
                "status": {"inventory": {"entries": [{"id": id, "v": "v1"} for id in ids]}},
            }
        return obj

    def _workload(self, node):
        build = m.statefulset if node.kind == "StatefulSet" else m.deployment
        obj = build(node.name, self.home(node), pod_spec=_pod_spec(node)) | {"kind": node.kind}
        pod = next(each for each in self._stack.nodes if each.name == f"{node.name.removesuffix('-replicas')}-0")
        template = obj["spec"]["template"]["metadata"]
        template["labels"]["lane"] = self._lane
        if pod.finalizer:
            template["finalizers"] = [FINALIZER]
        if node.kind == "StatefulSet":
            claim = {"metadata": {"name": f"{node.name}-data"}, "spec": m.pvc("", "")["spec"]}
            retention = {"whenDeleted": "Delete" if pod.mounts[-1].owners else "Retain"}
            obj["spec"] |= {"volumeClaimTemplates": [claim], "persistentVolumeClaimRetentionPolicy": retention}
        return obj


def is_applied(node):
    return node.tie == "controller" and node.owners[0].kind == APPLIER


def has_owner_references(node):
    return node.tie in ("plain", "controller") and node.kind != VOLUME and not is_applied(node)


def _pod_spec(node):
    return {"volumes": [{"name": f"v{number}", **_source(each)} for number, each in enumerate(node.mounts)]}


def _source(node):
    if node.kind == CLAIM:
        return {"persistentVolumeClaim": {"claimName": node.name}}
    return {"secret": {"secretName": node.name}} if node.kind == "Secret" else {"configMap": {"name": node.name}}
