"""Seeded random stacks that span both clusters and mix policies."""

import networkx as nx

from tests.faults.stacks import CLUSTERS, CONTAINERS, Node, Stack


def random_stack(rng, seed, loose_crd=False):
    """With `loose_crd`, some parts are of a type that is not in the scope and that nothing waits behind."""
    container = rng.choices([None, *CONTAINERS], [84, 0 if loose_crd else 10, 0 if loose_crd else 6])[0]
    while True:
        stack = _attempt(rng, seed, container, loose_crd)
        spans = {node.cluster for node in stack.doomed} == set(CLUSTERS)
        gadgets = not loose_crd or any(node.kind == "Gadget" for node in stack.doomed)
        if spans and gadgets and len(stack.doomed) >= 5 and stack.is_clear_cut:
            break
    for node in stack.nodes:
        node.stale_hold = node in stack.doomed and node.kind not in CONTAINERS and rng.random() < 0.04
    return stack


def _attempt(rng, seed, container, loose_crd):
    boxes = [_container(rng, seed, container)] if container else []
    members = []
    for number in range(rng.randint(8, 16)):
        members.append(_member(rng, f"s{seed}-{number}", members, boxes))
    for _ in range(rng.randint(3, len(members))):
        node, need = rng.sample(members, 2)
        if need not in node.needs:
            node.needs.append(need)
            if not _can_be_ordered(members):
                node.needs.pop()
    _set_policies(rng, members)

    roots = [node for node in members if not node.owners]
    targets = [node for node in roots if not node.containers and rng.random() < 0.65]
    nodes = [*boxes, *members]
    for node in members:
        if node.kind == "Database" and rng.random() < 0.7:
            home = [node.namespace] if node.namespace else []
            secret = Node(f"{node.name}-conn", node.cluster, "Secret", home, owners=[node], tie="controller")
            secret.relinked = bool(node.finalizer) and rng.random() < 0.5
            nodes.append(secret)
    if loose_crd:
        nodes.append(crd := _container(rng, seed, "CustomResourceDefinition"))
        for number in range(3):
            gadget = Node(f"s{seed}-g{number}", crd.cluster, "Gadget", [crd], finalizer=_finalizer(rng))
            if number and (owner := rng.choice(roots)) and not owner.orphaned:
                gadget.owners, gadget.tie = [owner], "owned-by"
            nodes.append(gadget)
    nodes += [Node(f"s{seed}-bystander-{cluster}", cluster, "ConfigMap") for cluster in CLUSTERS]
    stack = Stack(nodes, [*boxes, *targets])
    return Stack(nodes, stack.targets, True) if stack.has_outside_dependent else stack


def _container(rng, seed, kind):
    return Node(f"s{seed}-box" if kind == "Namespace" else f"gadgets.s{seed}-x.example.com", rng.choice(CLUSTERS), kind)


def _finalizer(rng):
    return round(rng.uniform(0.1, 0.6), 2) if rng.random() < 0.6 else 0


def _member(rng, name, earlier, boxes):
    kind = rng.choices(["ConfigMap", "Widget", "Database"], [5, 3, 3])[0]
    node = Node(name, rng.choice(CLUSTERS), kind, finalizer=_finalizer(rng))
    node.tie = rng.choices(["", "plain", "controller", "owned-by"], [4, 2, 3, 2])[0] if earlier else ""
    # The garbage collector takes up to 30 s to learn of a new type, so no ownerReference involves a Gadget.
    collectable = [other for other in earlier if other.kind != "Gadget"]
    if node.tie in ("plain", "controller") and collectable:
        owner = rng.choice(collectable)
        node.cluster, node.containers, node.owners = owner.cluster, owner.containers, [owner]
        beside = [
            o for o in collectable if o is not owner and (o.cluster, o.namespace) == (owner.cluster, owner.namespace)
        ]
        if node.tie == "plain" and beside and rng.random() < 0.4:
            node.owners.append(rng.choice(beside))
    else:
        if node.tie:
            node.tie, node.owners = "owned-by", [rng.choice(earlier)]
        if boxes and rng.random() < 0.5:
            node.cluster, node.containers = boxes[0].cluster, boxes
            node.kind = kind if boxes[0].kind == "Namespace" else "Gadget"
    node.data = node.kind == "Database" or rng.random() < 0.08
    node.protected = node.kind == "Database" and rng.random() < 0.25
    return node


def _can_be_ordered(nodes):
    order = nx.DiGraph([(first, then) for first, then, _ in Stack(nodes, nodes).precedences()])
    order.add_edges_from((node.owners[0], node) for node in nodes if node.tie == "controller")
    return nx.is_directed_acyclic_graph(order)


def _set_policies(rng, nodes):
    def can_be_orphaned(node):
        """Orphan is inherited, and refused where no switch is known."""
        switchable = node.kind == "Database" or (node.kind == "ConfigMap" and not node.data)
        parts = [part for part in nodes if node in part.owners]
        return switchable and all(len(part.owners) == 1 and can_be_orphaned(part) for part in parts)

    for node in nodes:
        if rng.random() < 0.08:
            node.policy = "Retain"
        elif can_be_orphaned(node) and rng.random() < (0.45 if node.data else 0.15):
            node.policy = "Orphan"
        elif node.data and rng.random() < 0.3:
            node.policy = "Delete"
