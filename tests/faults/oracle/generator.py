"""Seeded random stacks that span both clusters and mix policies."""

import networkx as nx

from tests.faults.oracle.stacks import APPLIER, CLAIM, CLUSTERS, CONTAINERS, VOLUME, WORKLOADS, Node, Stack

_KINDS = {"ConfigMap": 8, "Widget": 6, "Database": 5, "Deployment": 1.5, "StatefulSet": 1, CLAIM: 1.5, APPLIER: 1.5}
_CONTAINERS = {None: 74, "Namespace": 10, "CustomResourceDefinition": 6, "host": 10}


def random_stack(rng, seed, loose_crd=False):
    """With `loose_crd`, some parts are of a type that is not in the scope and that nothing waits behind."""
    container = None if loose_crd else pick(rng, _CONTAINERS)
    while True:
        stack = _attempt(rng, seed, container, loose_crd)
        spans = {node.cluster for node in stack.doomed} == set(CLUSTERS)
        gadgets = not loose_crd or any(node.kind == "Gadget" for node in stack.doomed)
        if spans and gadgets and len(stack.doomed) >= 5 and stack.is_clear_cut:
            break
    for node in stack.nodes:
        node.stale_hold = node in stack.doomed and node.kind in _KINDS and rng.random() < 0.04
    return stack


def with_deferred_need(rng, seed, stack):
    """Adds a ConfigMap that a doomed object needs, if one can. No stamp tells its Teardown of that object's parts."""
    beside = (node for node in stack.nodes if (node.cluster, node.namespace) == ("hub", None) and node.kind in _KINDS)
    choices = [node for node in beside if node in stack.doomed and not (stack.parts(node) or node.hosts)]
    if not choices:
        return stack
    need = Node(f"s{seed}-deferred", "hub", "ConfigMap", deferred=True)
    rng.choice(choices).needs.append(need)
    return Stack([*stack.nodes, need], [*stack.targets, need], stack.with_dependents)


def with_server(rng, seed, stack):
    """Adds a server whose data is in a claim, with a key to that data, and a Database that is stored in it."""
    server = Node(f"s{seed}-server", "hub" if stack.host else rng.choice(CLUSTERS), "Widget", harmless=True)
    server.finalizer = _finalizer(rng)
    unmarked = rng.random() < 0.5
    claim = _part(f"s{seed}-disk", CLAIM, server, policy=rng.choice(["Orphan", "Retain", "", ""]), unmarked=unmarked)
    storage = _with_parts(rng, claim, [])
    key = _part(f"s{seed}-key", "Secret", server, opens=claim, unmarked=unmarked)
    workload = _with_parts(rng, _part(f"s{seed}-engine", "Deployment", server), [])
    for node in workload:
        node.mounts = [claim, key]
        node.needs = [claim, key]
    table = Node(f"s{seed}-table", server.cluster, "Database", needs=[server], mounts=[server], stored_in=claim)
    table.data = True
    table.finalizer = round(rng.uniform(0.1, 0.6), 2)
    nodes = [*stack.nodes, server, *storage, key, *workload, table]
    return Stack(nodes, [*stack.targets, server, table], stack.with_dependents)


def with_trash(stack, seconds):
    """Puts each volume that the run would erase in the trash, unless the manual says that its bytes would not last."""
    volumes = [node for node in stack.nodes if node.kind == VOLUME and node in stack.doomed]
    emptied = {node.stored_in for node in stack.doomed}
    if stack.host or any(volume.owners[0] in emptied for volume in volumes):
        return stack
    for volume in volumes:
        volume.trashed = seconds
    return Stack(stack.nodes, stack.targets, stack.with_dependents)


def pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]


def _attempt(rng, seed, container, loose_crd):
    boxes = [_container(rng, seed, container)] if container in CONTAINERS else []
    members, nodes = [], [*boxes]
    for number in range(rng.randint(7, 14)):
        members.append(node := _member(rng, f"s{seed}-{number}", members, boxes))
        nodes += _with_parts(rng, node, nodes)
    members = [node for node in nodes if node.kind in (*_KINDS, "Gadget")]
    for _ in range(rng.randint(3, len(members))):
        node, need = rng.sample(members, 2)
        if need not in node.needs:
            node.needs.append(need)
            if not _can_be_ordered(nodes):
                node.needs.pop()
    _set_policies(rng, members, nodes)

    roots = [node for node in members if not node.owners]
    # An applier outside the scope would put its objects back, and so block the run.
    targets = [node for node in roots if not node.containers and (node.kind == APPLIER or rng.random() < 0.65)]
    for node in members:
        if node.kind == "Database" and rng.random() < 0.7 and not _owns_storage(node, nodes):
            secret = _part(f"{node.name}-conn", "Secret", node)
            secret.relinked = bool(node.finalizer) and rng.random() < 0.5
            nodes.append(secret)
    if loose_crd:
        nodes += _loose_gadgets(rng, seed, roots)
    nodes += [Node(f"s{seed}-bystander-{cluster}", cluster, "ConfigMap") for cluster in CLUSTERS]
    if container == "host":
        host = Node(f"s{seed}-host", "hub", "Widget", finalizer=0.3, hosts=True)
        for node in nodes:
            node.containers = [host] * (node.cluster == "edge")
        nodes, targets = [host, *nodes], [host, *(node for node in targets if node.cluster == "hub")]
    stack = Stack(nodes, [*boxes, *targets] if _can_be_ordered(nodes) else [])
    return Stack(nodes, stack.targets, True) if stack.has_outside_dependent else stack


def _loose_gadgets(rng, seed, owners):
    crd = _container(rng, seed, "CustomResourceDefinition")
    yield crd
    for number in range(3):
        gadget = Node(f"s{seed}-g{number}", crd.cluster, "Gadget", [crd], finalizer=_finalizer(rng))
        if number and (owner := rng.choice(owners)) and not owner.orphaned:
            gadget.owners, gadget.tie = [owner], "owned-by"
        yield gadget


def _container(rng, seed, kind):
    return Node(f"s{seed}-box" if kind == "Namespace" else f"gadgets.s{seed}-x.example.com", rng.choice(CLUSTERS), kind)


def _finalizer(rng):
    return round(rng.uniform(0.1, 0.6), 2) if rng.random() < 0.6 else 0


def _member(rng, name, earlier, boxes):
    kind = pick(rng, _KINDS)
    node = Node(name, rng.choice(CLUSTERS), kind, finalizer=_finalizer(rng))
    node.tie = (
        rng.choices(["", "plain", "controller", "owned-by"], [4, 2, 3, 2])[0] if earlier and kind != APPLIER else ""
    )
    # The garbage collector takes up to 30 s to learn of a new type, so no ownerReference involves a Gadget.
    collectable = [other for other in earlier if other.kind != "Gadget"]
    if node.tie in ("plain", "controller") and collectable:
        owner = pick(rng, {other: 5 if other.kind == APPLIER else 1 for other in collectable})
        node.cluster, node.containers, node.owners = owner.cluster, owner.containers, [owner]
        beside = [other for other in _beside(owner, collectable) if other is not owner]
        if node.tie == "plain" and beside and rng.random() < 0.4:
            node.owners.append(rng.choice(beside))
    else:
        if node.tie:
            node.tie, node.owners = "owned-by", [rng.choice(earlier)]
        if boxes and rng.random() < 0.5:
            node.cluster, node.containers = boxes[0].cluster, boxes
            node.kind = kind if boxes[0].kind == "Namespace" else "Gadget"
    node.data = node.kind == "Database" or (node.kind in ("ConfigMap", "Widget", "Gadget") and rng.random() < 0.15)
    node.protected = node.kind == "Database" and rng.random() < 0.25
    node.harmless = node.kind == "Widget" and not node.data and rng.random() < 0.25
    if node.kind == APPLIER:
        node.finalizer = node.finalizer or 0.1
    return node


def _beside(node, others):
    return [other for other in others if (other.cluster, other.namespace) == (node.cluster, node.namespace)]


def _part(name, kind, owner, **fields):
    home = [owner.namespace] if owner.namespace and kind != VOLUME else []
    return Node(name, owner.cluster, kind, home, owners=[owner], tie="controller", **fields)


def _with_parts(rng, node, earlier):
    """The node and what Kubernetes adds to it, in the order of their creation."""
    if node.kind == CLAIM:
        volume = _part(f"{node.name}-pv", VOLUME, node, retains=rng.random() < 0.25)
        node.data = not volume.retains
        return [node, volume]
    if node.kind not in WORKLOADS:
        return [node]
    mounts = [other for other in _beside(node, earlier) if other.kind in ("ConfigMap", CLAIM) and rng.random() < 0.3]
    family = [node]
    if node.kind == "Deployment":
        family.append(_part(f"{node.name}-replicas", "ReplicaSet", node))
    family.append(pod := _part(f"{node.name}-0", "Pod", family[-1], finalizer=_finalizer(rng)))
    for each in family:
        each.needs, each.mounts = [*mounts], [*mounts]
    if node.kind == "StatefulSet":
        claim = _part(f"{node.name}-data-{node.name}-0", CLAIM, node)
        if rng.random() < 0.5:
            claim.owners, claim.tie = [], ""
        pod.needs, pod.mounts = [*mounts, claim], [*mounts, claim]
        family += _with_parts(rng, claim, earlier)
    return family


def _owns_storage(node, nodes):
    """Its Secrets might be kept as a volume's keys."""
    return node.kind in (CLAIM, *WORKLOADS) or any(_owns_storage(part, nodes) for part in nodes if node in part.owners)


def _can_be_ordered(nodes):
    stack = Stack(nodes, nodes)
    order = nx.DiGraph([(first, then) for first, then, _ in stack.precedences()])
    # A ConfigMap goes with its controllers, so they wait for what mounts it. In a cycle, the manual drops that wait.
    mounts = ((user, mounted) for user in nodes for mounted in user.mounts if mounted.kind == "ConfigMap")
    for user, mounted in mounts:
        if not stack.in_one_cascade(user, mounted):
            order.add_edges_from((user, owner) for owner in mounted.controllers)
    order.add_edges_from((node.owners[0], node) for node in nodes if node.tie == "controller")
    return nx.is_directed_acyclic_graph(order)


def _set_policies(rng, members, nodes):
    def can_be_orphaned(node):
        """Orphan is inherited, and refused where no switch is known."""
        switchable = node.kind in ("Database", CLAIM, VOLUME) or (node.kind == "ConfigMap" and not node.data)
        parts = [part for part in nodes if node in part.owners]
        return switchable and all(len(part.owners) == 1 and can_be_orphaned(part) for part in parts)

    for node in members:
        if rng.random() < 0.08:
            node.policy = "Retain"
        elif can_be_orphaned(node) and rng.random() < (0.45 if node.data else 0.15):
            node.policy = "Orphan"
        elif node.data and rng.random() < 0.3:
            node.policy = "Delete"
