"""A little Kubernetes of two clusters. It knows nothing of the core: it takes requests, and its controllers act.

Every deletion carries its cause, the DELETE of Unwind's that led to it, so that the judge can ask what was known then.
"""

import copy
from dataclasses import dataclass, field
from functools import partial

from tests.unit.core import kinds as k

OPERATOR = "example.com/cleanup"


@dataclass(eq=False, repr=False)
class Obj:
    cluster: str
    type: object
    namespace: str
    name: str
    uid: str = ""
    version: int = 0
    owners: dict = field(default_factory=dict)  # ownerReferences: object -> controller
    unflagged: bool = False  # its owner's operator made it, and left `controller: true` out
    needs: list = field(default_factory=list)  # keys, in unwind.dev/depends-on
    owned_by: tuple | None = None
    policy: str = ""
    finalizers: list = field(default_factory=list)
    annotations: dict = field(default_factory=dict)
    spec: dict = field(default_factory=dict)
    claim: "Obj | None" = None
    maker: "Obj | None" = None  # re-creates and re-links it for as long as it is not terminating
    writer: "Obj | None" = None  # links this connection Secret again until it is gone
    handed_back: bool = False  # linked again by a writer that was already terminating
    parents: tuple = ()  # the owners that it was created with
    cause: object = None
    terminating: bool = False
    gone: bool = False

    @property
    def key(self):
        return (self.cluster, self.namespace, self.type.plural, self.name)

    @property
    def id(self):
        return f"{self.cluster}/{self.uid}"

    def clone(self):
        lists = {name: copy.copy(getattr(self, name)) for name in ("owners", "finalizers", "spec")}
        return Obj(**vars(self) | lists | {"annotations": {}, "cause": None, "terminating": False, "gone": False})

    def manifest(self):
        annotations = dict(self.annotations)
        for key, value in (
            ("depends-on", ",".join(map(ref, self.needs))),
            ("owned-by", self.owned_by and ref(self.owned_by)),
            ("policy", self.policy),
        ):
            if value:
                annotations[f"unwind.dev/{key}"] = value
        references = [
            {"apiVersion": k.api_version(o.type), "kind": o.type.kind, "uid": o.uid}
            | {"controller": controls and not self.unflagged}
            for o, controls in self.owners.items()
        ]
        metadata = {
            "name": self.name,
            "namespace": self.namespace,
            "uid": self.uid,
            "resourceVersion": str(self.version),
            "annotations": annotations,
            "finalizers": list(self.finalizers),
            "deletionTimestamp": "2026-01-01T00:00:00Z" if self.terminating else None,
            "ownerReferences": references,
            "managedFields": [k.created_by("example-operator" if self.unflagged else "kubectl", references)],
        }
        claim = {"claimRef": {"uid": self.claim.uid}} if self.claim else {}
        return {"metadata": metadata, "spec": self.spec | claim}

    def __repr__(self):
        return f"{ref(self.key)}#{self.uid}"


def ref(key):
    cluster, namespace, plural, name = key
    return f"{cluster}:{namespace + '/' if namespace else ''}{plural}/{name}"


class Kubernetes:
    def __init__(self):
        self.live = {}
        self.ever = []
        self.remade = []
        self.host = None  # the object that is cluster "edge"
        self.edge_alive = True
        self.judge = None
        self.on_change = lambda obj: None
        self._clock = 0

    def create(self, obj):
        """False when the name is taken, or a container is missing or terminating."""
        containers = self.containers(obj)
        if obj.key in self.live or any(c is None or c.terminating for c in containers):
            return False
        obj.uid, obj.parents = f"u{len(self.ever)}", tuple(obj.owners)
        self.live[obj.key] = obj
        self.ever.append(obj)
        self.touch(obj)
        return True

    def containers(self, obj):
        keys = [(obj.cluster, "", "namespaces", obj.namespace)] if obj.namespace else []
        if obj.type in (k.WIDGET, k.BUCKET):
            keys.append((obj.cluster, "", k.CRD.plural, obj.type.resource))
        return [self.live.get(key) for key in keys] + ([self.host] if self.host and obj.cluster == "edge" else [])

    def inventory(self, bundle):
        keys = ((bundle.cluster, *item) for item in bundle.spec.get("inventory", ()))
        return [self.live[key] for key in keys if key in self.live]

    def touch(self, obj):
        self._clock += 1
        obj.version = self._clock
        self.on_change(obj)

    def delete(self, obj, cause, propagation="Background"):
        if obj.terminating:
            return
        self.judge.started(obj, cause)
        obj.terminating, obj.cause = True, cause
        if propagation == "Orphan":
            obj.finalizers.append("orphan")
        self._settle(obj)

    def moves(self):
        """Everything that some controller could do next."""
        moves = []
        for obj in self.live.values():
            if obj.terminating:
                moves += self._finishing(obj)
            elif obj.owners and all(owner.gone for owner in obj.owners):
                moves.append(partial(self.delete, obj, max(owner.cause for owner in obj.owners)))
            elif obj.claim and obj.claim.gone and obj.spec["persistentVolumeReclaimPolicy"] == "Delete":
                moves.append(partial(self.delete, obj, obj.claim.cause))
            elif obj.maker and not obj.maker.terminating and obj.maker not in obj.owners:
                moves.append(partial(self._link, obj, obj.maker))
            elif obj.writer and not obj.writer.gone and obj.writer not in obj.owners and self._relinks(obj):
                moves.append(partial(self._link, obj, obj.writer))
        for obj in {obj.key: obj for obj in self.ever if obj.maker}.values():
            room = obj.gone and all(c and not c.terminating for c in self.containers(obj))
            if room and not obj.maker.terminating and obj.key not in self.live:
                moves.append(partial(self._make_again, obj))
        return moves

    def _relinks(self, secret):
        return secret.spec.get("relinks", 0) > 0 and OPERATOR in secret.writer.finalizers

    def _link(self, obj, owner):
        obj.owners[owner], obj.handed_back = True, owner.terminating
        obj.spec["relinks"] = obj.spec.get("relinks", 0) - 1
        self.touch(obj)

    def _make_again(self, obj):
        again = obj.clone()
        again.owners, again.finalizers = {obj.maker: True}, []
        self.create(again)
        self.remade.append(obj)

    def _finishing(self, obj):
        if "orphan" in obj.finalizers:
            children = [child for child in self.live.values() if obj in child.owners]
            moves = [partial(self._unlink, child, obj) for child in children]
            return moves or [partial(self._clear, obj, "orphan")]
        if obj is self.host and self.edge_alive:
            return [self._end_edge]
        inside = self._contents(obj)
        if obj.spec.get("prune", True) and OPERATOR in obj.finalizers:
            inside += [item for item in self.inventory(obj) if not item.terminating]
        if inside:
            return [partial(self.delete, item, obj.cause) for item in inside if not item.terminating]
        return [partial(self._clear, obj, OPERATOR)]

    def _contents(self, obj):
        if obj.type not in (k.NAMESPACE, k.CRD):
            return []
        return [other for other in self.live.values() if obj in self.containers(other)]

    def _unlink(self, child, owner):
        del child.owners[owner]
        self.touch(child)

    def _clear(self, obj, finalizer):
        obj.finalizers = [name for name in obj.finalizers if name != finalizer]
        self._settle(obj)

    def _settle(self, obj):
        if not (obj.finalizers or self._contents(obj) or (obj is self.host and self.edge_alive)):
            obj.gone = True
            del self.live[obj.key]
            if holds_data(obj):
                self.judge.destroyed(obj)
            for child in list(self.live.values()):
                if obj in child.owners and not all(owner.gone for owner in child.owners):
                    self._unlink(child, obj)
        self.touch(obj)

    def _end_edge(self):
        self.edge_alive = False
        lost = [obj for obj in self.live.values() if obj.cluster == "edge"]
        for obj in lost:
            del self.live[obj.key]
        for obj in lost:
            self.judge.lost_with_host(obj, self.host.cause)
            obj.gone = obj.terminating = True


def holds_data(obj):
    """Whether deleting it now erases something outside."""
    if obj.type is k.BUCKET:
        return obj.spec.get("onDelete") != "Leave"
    return obj.type is k.VOLUME and obj.spec["persistentVolumeReclaimPolicy"] == "Delete"
