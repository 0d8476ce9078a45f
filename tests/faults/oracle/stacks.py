"""What a schedule tears down, and what the manual says must become of it. Nothing here asks the product."""

import re
from dataclasses import dataclass, field
from functools import cached_property

CLUSTERS = ("hub", "edge")
GROUP = "faults.example.com"
CONTAINERS = ("Namespace", "CustomResourceDefinition")
CLAIM, VOLUME, APPLIER = "PersistentVolumeClaim", "PersistentVolume", "Kustomization"
WORKLOADS = ("Deployment", "StatefulSet")
MADE_BY_WORKLOADS = ("ReplicaSet", "Pod")
TRASH_MARK = "unwind.dev/trash"


def seed_in(name):
    """Every name carries its schedule's seed, and so do the names that Unwind derives from it."""
    found = re.search(r"\bs(\d+)-", name)
    return found and int(found[1])


@dataclass(eq=False, repr=False)
class Node:
    name: str
    cluster: str
    kind: str
    containers: list = field(default_factory=list)
    needs: list = field(default_factory=list)
    mounts: list = field(default_factory=list)  # those of its needs that only its spec shows
    owners: list = field(default_factory=list)
    tie: str = ""  # to its owners: plain, owned-by, or controller, which an inventory and a claim's volume are too
    finalizer: float = 0  # seconds to clear; 0 for none
    policy: str = ""
    data: bool = False
    protected: bool = False  # by its provider's deletion protection
    stale_hold: bool = False
    relinked: bool = False  # a connection Secret that its dying Database takes back
    harmless: bool = False  # a finalized Widget that says that it holds no data
    retains: bool = False  # a volume whose reclaim policy is Retain
    trashed: int = 0  # for how many seconds the run puts this volume in the trash
    reserved: bool = False  # someone reserves this volume again, just as a purge is about to erase it
    hosts: bool = False  # it is the edge cluster
    deferred: bool = False  # no run names it: a plain delete of it is denied and queued
    unmarked: bool = False  # its owner's operator made it, and left `controller: true` out
    opens: "Node | None" = None  # the claim whose data cannot be read without this Secret
    stored_in: "Node | None" = None  # the claim that this Database's finalizer empties

    def __repr__(self):
        return f"{self.cluster}:{self.kind}/{self.name}"

    @property
    def namespace(self):
        """Its own Namespace, if it is not in the one that the schedule is lent."""
        return next((each for each in self.containers if each.kind == "Namespace"), None)

    @property
    def controllers(self):
        return [self.owners[0], *self.owners[0].controllers] if self.tie == "controller" else []

    @property
    def orphaned(self):
        if self.stored_in:
            return self.stored_in.keeps_data
        return self.policy == "Orphan" or (not self.policy and any(owner.orphaned for owner in self.owners))

    @property
    def survives(self):
        """Whether it is a volume that outlives its claim."""
        return self.kind == VOLUME and (self.retains or self.orphaned or bool(self.trashed))

    @property
    def keeps_data(self):
        """Whether it is a claim whose data must outlast the run."""
        return self.policy in ("Orphan", "Retain") or not self.data

    @property
    def is_unknown(self):
        return bool(self.finalizer) and self.kind in ("Widget", "Gadget") and not self.harmless

    @property
    def declared_needs(self):
        return [need for need in self.needs if need not in self.mounts]


@dataclass(eq=False)
class Stack:
    """`nodes` lists each owner and container before what is in it."""

    nodes: list
    targets: list
    with_dependents: bool = False

    def parts(self, node):
        return [each for each in self.nodes if node in each.owners]

    @cached_property
    def host(self):
        return next((node for node in self.nodes if node.hosts), None)

    @cached_property
    def named(self):
        """The targets that the main run is given."""
        return [node for node in self.targets if not node.deferred]

    @cached_property
    def trashed(self):
        return [node for node in self.nodes if node.trashed]

    @property
    def trash(self):
        """The value of `--trash`, or nothing."""
        return f"{self.trashed[0].trashed}s" if self.trashed else ""

    @cached_property
    def reach(self):
        """The scope, if nothing were kept for another's sake."""
        return self._scope(self._retained, set())

    @cached_property
    def kept(self):
        secrets = {node for node in self.reach if node.kind == "Secret" and _guards_kept_data(node)}
        kept, pending = set(), [*(self._retained & self.reach), *secrets]
        while pending:
            if (node := pending.pop()) not in kept:
                kept.add(node)
                pending += [*node.needs, *node.containers, *(p for p in self.parts(node) if p.tie == "controller")]
        return kept

    @cached_property
    def scope(self):
        return self._scope(self._retained, self.kept)

    @cached_property
    def doomed(self):
        return self.scope - self.kept

    @cached_property
    def untouchable(self):
        """Not even an annotation may change. A part that outlives an owner may be unlinked from it."""
        return {node for node in self.nodes if node not in self.scope and self.doomed.isdisjoint(node.owners)}

    @property
    def needs_consent(self):
        unknown = {node for node in self.doomed if node.is_unknown}
        asked = {node for node in self.doomed if node.data} | unknown.difference(self.targets)
        asked -= {volume.owners[0] for volume in self.trashed}
        return any(not node.orphaned and node.policy != "Delete" for node in asked)

    @property
    def needs_lifting(self):
        return any(node.protected and not node.orphaned for node in self.doomed)

    @property
    def has_outside_dependent(self):
        gadgets = (node for node in self.doomed if node.kind == "Gadget")
        if any(not (node.owners and self.doomed.issuperset(node.owners)) for node in gadgets):
            return True  # only its CRD brings it in
        return any(node not in self.scope and not self.doomed.isdisjoint(node.needs) for node in self.nodes)

    @property
    def is_clear_cut(self):
        """False where the outcome would turn on a reason for keeping that lies outside the scope."""
        outside = self.kept - self.reach
        return (
            self._retained & self.reach <= self.scope
            and not any(p.tie == "controller" and not p.survives for node in outside for p in self.parts(node))
            and not any(self.host in (node, *node.containers) for node in self.kept)
            and not any(c in self._retained - self.reach for node in self.reach for c in node.controllers)
        )

    def guarded_needs(self):
        """(dependent, need) for each need that the guard holds with no opt-in."""
        pairs = ((node, need) for node in self.nodes for need in node.declared_needs if not need.deferred)
        return [(a, b) for a, b in pairs if (a.cluster, a.namespace) == (b.cluster, b.namespace)]

    def held(self):
        """What the guard must keep from a plain delete, for as long as the whole stack stands."""
        data = [node for node in self.nodes if node.kind == "Database" and node.policy in ("Retain", "Orphan")]
        return list(dict.fromkeys([*(need for _, need in self.guarded_needs()), *data]))

    def allows(self, rival):
        """Whether this stack's outcome and order stay the same when another run takes the stack `rival` beside it."""
        waits = (first for first, then, why in self.precedences() if then in rival.doomed and why != "needs it")
        return rival.is_clear_cut and rival.doomed <= self.doomed and rival.doomed.issuperset(waits)

    def in_one_cascade(self, user, mounted):
        """Whether one controller's deletion takes a workload and what it mounts. Nothing orders those two."""
        above = self.doomed.intersection([user, *user.controllers])
        return mounted in user.mounts and mounted in self.doomed and not above.isdisjoint(mounted.controllers)

    def precedences(self):
        """(first, then, why): `then` may not start while `first` exists."""
        for node in self.nodes:
            yield from ((node, need, "needs it") for need in node.needs)
            if node not in self.doomed:
                continue
            is_idle = self.host in node.containers and _holds_nothing(node)
            if node.tie != "controller":
                yield from (
                    (node, owner, "is its part") for owner in node.owners if not is_idle or owner.cluster == "hub"
                )
            if node.kind == VOLUME:
                yield node.owners[0], node, "is bound to it"
            for owner in node.controllers:
                if owner not in self.doomed or node.survives or (is_idle and node.kind not in MADE_BY_WORKLOADS):
                    break
                inherited = (need for need in owner.declared_needs if owner not in need.controllers)
                yield from ((node, need, f"outlasts {owner}, which needs it") for need in inherited)
            for container in node.containers:
                if _goes_before(node, container, self.scope):
                    yield node, container, "is in it"

    @cached_property
    def _retained(self):
        return {node for node in self.nodes if node.policy == "Retain"}

    def _scope(self, retained, kept):
        scope, size = set(self.targets), 0
        while size != len(scope):
            size, dying = len(scope), scope - retained - kept
            for node in self.nodes:
                taken = node.owners and dying.issuperset(node.owners) and not node.survives
                if taken or not scope.isdisjoint(node.containers):
                    scope.add(node)
            for node in self.nodes if self.with_dependents else ():
                if node not in scope and not dying.isdisjoint(node.needs):
                    scope.update((node, *node.controllers))
        return scope


def _guards_kept_data(secret):
    return secret.opens.keeps_data if secret.opens else secret.owners[0].orphaned


def _holds_nothing(node):
    """In a cluster that goes with its host, such a part may go with its owner, and nothing waits for it."""
    return not (node.finalizer or node.needs or node.kind in ("Database", CLAIM, VOLUME))


def _goes_before(node, container, scope):
    """The rest may go with its container."""
    if container.hosts:
        return node.kind in ("Database", CLAIM) or (node.kind == VOLUME and not node.survives) or node.is_unknown
    return container.kind != "Namespace" or bool(node.finalizer or node.data or scope.intersection(node.needs))
