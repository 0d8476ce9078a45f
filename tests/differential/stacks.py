"""Seeded stacks: trees of owners and parts, and what each operator does with them."""

import random
from dataclasses import dataclass, field
from enum import StrEnum

from tests.support import manifests as m

CUSTOM_KINDS = {"Engine": "db.acme.io", "Shard": "db.acme.io", "Addon": "addons.other.dev"}
API_VERSIONS = {
    **{kind: f"{group}/v1" for kind, group in CUSTOM_KINDS.items()},
    **dict.fromkeys(("ConfigMap", "Secret", "PersistentVolumeClaim", "Pod"), "v1"),
    "ReplicaSet": "apps/v1",
}
CLAIM = "PersistentVolumeClaim"

# The field managers with which one operator writes an owner's status, and its parts.
_OPERATORS = (("acme-operator",) * 2, ("manager",) * 2, ("fabric8",) * 2, ("manager", "acme-controller"))
_ATTACHERS = ("kubectl-create", "kubectl-client-side-apply", "argocd-controller", "backup-tool")
_PART_KINDS = ("ConfigMap", "Secret", CLAIM, CLAIM, "Shard", "Shard", "Addon", "Pod", "ReplicaSet")
_DEPTH = 2


class Target(StrEnum):
    NAME = "name"
    FILE = "file"
    NAMESPACE = "namespace"
    RELEASE = "release"


class Fate(StrEnum):
    """What an owner's finalizer does with a part."""

    NOTHING = "left to the collector"
    UNLINK = "unlinked"
    ERASE = "deleted by the finalizer"


class Cleanup(StrEnum):
    """What a custom resource's finalizer does with the record that stands behind it."""

    NONE = "no finalizer"
    ERASE = "erases its record"
    WHILE_OWNED = "erases its record only while its owner lives"
    AFTER_OWNER = "waits until its owner is going, then erases its record"


@dataclass(eq=False)
class Item:
    kind: str
    name: str
    owner: "Item | None" = None
    attached_by: str = ""  # a field manager; empty if the owner's operator makes it
    controlled: bool = False
    recreated: bool = False
    shared: bool = False  # it has a second owner, which stays
    fate: Fate = Fate.NOTHING
    cleanup: Cleanup = Cleanup.NONE
    storage_class: str = ""
    uses: list[str] = field(default_factory=list)  # the names of siblings: claims and Secrets
    depends_on: str = ""
    kept_by_helm: bool = False
    parts: list["Item"] = field(default_factory=list)

    def family(self):
        yield self
        for part in self.parts:
            yield from part.family()

    def lineage(self):
        yield self
        if self.owner:
            yield from self.owner.lineage()

    def describe(self):
        defaults = vars(Item(self.kind, self.name, self.owner, parts=self.parts))
        return " ".join(
            (self.name, *(f"{key}={value}," for key, value in vars(self).items() if value != defaults[key]))
        )

    def manifest(self, namespace):
        options = {"depends_on": self.depends_on}
        if self.kept_by_helm:
            options["annotations"] = {"helm.sh/resource-policy": "keep"}
        if self.kind == CLAIM:
            return m.pvc(self.name, namespace, {"storageClassName": self.storage_class}, **options)
        if self.kind == "Pod":
            return m.pod(self.name, namespace, self._pod_spec(), **options)
        if self.kind == "ReplicaSet":
            return m.deployment(self.name, namespace, 1, self._pod_spec(), **options) | {"kind": self.kind}
        if self.kind in CUSTOM_KINDS:
            options["spec"] = {"size": "small", "secretRefs": [{"name": name} for name in self.uses]}
        return m.manifest(API_VERSIONS[self.kind], self.kind, self.name, namespace, **options)

    def _pod_spec(self):
        def volume(name):
            is_secret = "secret" in name
            source = {"secret": {"secretName": name}} if is_secret else {"persistentVolumeClaim": {"claimName": name}}
            return {"name": name, **source}

        return {"volumes": [volume(name) for name in self.uses]}


class Stack:
    def __init__(self, seed):
        self.seed = seed
        self.name = f"s{seed}"
        self._rng = rng = random.Random(seed)
        self._count = 0
        self.target = rng.choices(list(Target), (5, 3, 1, 1))[0]
        self.status_manager, self.parts_manager = rng.choice(_OPERATORS)
        self.roots = [self._root() for _ in range(rng.choice((1, 1, 2)))]
        self.items = [item for root in self.roots for item in root.family()]

    def describe(self):
        lines = [f"seed {self.seed}: by {self.target}; the operator is {self.status_manager}, {self.parts_manager}"]
        lines += ["  " * len(list(item.lineage())) + item.describe() for item in self.items]
        return "\n".join(lines)

    def _chance(self, odds):
        return self._rng.random() < odds

    def _item(self, kind, owner=None):
        self._count += 1
        word = "claim" if kind == CLAIM else kind.lower()
        return Item(kind, f"{self.name}-{word}-{self._count}", owner)

    def _root(self):
        root = self._item("Engine")
        root.cleanup = Cleanup.ERASE if self._chance(0.75) else Cleanup.NONE
        root.kept_by_helm = self.target is Target.RELEASE and self._chance(0.15)
        self._add_parts(root, _DEPTH)
        return root

    def _add_parts(self, owner, depth):
        count = self._rng.randint(1, 5) if depth == _DEPTH else self._rng.randint(0, 2)
        owner.parts = [self._part(owner) for _ in range(count)]
        for index, part in enumerate(owner.parts):
            self._add_needs(part, owner.parts[:index])
            if part.kind in CUSTOM_KINDS and depth > 1:
                self._add_parts(part, depth - 1)

    def _part(self, owner):
        rng = self._rng
        part = self._item(rng.choice(_PART_KINDS), owner)
        if self._chance(0.3):
            part.attached_by = rng.choice(_ATTACHERS)
        else:
            part.controlled = self._chance(0.45)
            part.recreated = self._chance(0.6)
        is_workload = part.kind in ("Pod", "ReplicaSet")
        if owner.cleanup is not Cleanup.NONE and not is_workload:
            part.fate = rng.choices(list(Fate), (5, 3, 0 if part.attached_by else 2))[0]
        part.shared = part.fate is Fate.NOTHING and part.kind in ("ConfigMap", CLAIM) and self._chance(0.1)
        if part.kind == CLAIM:
            part.storage_class = rng.choice(("delete", "delete", "retain", ""))
        if part.kind in CUSTOM_KINDS:
            part.cleanup = rng.choices(list(Cleanup), (2, 2, 4, 0 if part.attached_by else 2))[0]
        return part

    def _add_needs(self, part, elders):
        if part.kind in ("Pod", "ReplicaSet"):
            part.uses = [each.name for each in part.owner.parts if each.kind in (CLAIM, "Secret") and self._chance(0.7)]
        elif part.kind in CUSTOM_KINDS:
            # An operator that unlinks a part leaves it what it needs.
            part.uses = [each.name for each in elders if each.kind == "Secret" and part.fate is not Fate.UNLINK][:1]
        settings = [each for each in elders if each.kind == "ConfigMap" and each.attached_by == part.attached_by]
        if settings and not (part.shared or part.fate is Fate.UNLINK) and self._chance(0.15):
            part.depends_on = f"configmap/{settings[0].name}"
