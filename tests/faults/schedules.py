"""A seed decides a schedule: the stack, the door, and which faults strike at which request."""

import math
import random
from dataclasses import dataclass

from tests.faults.generator import random_stack
from tests.faults.stacks import CLUSTERS, CONTAINERS, Node, Stack

# An API server restart also strikes every schedule that is running beside the one that asks for it.
WEIGHTS = {
    "429": 10,
    "500": 10,
    "hang": 10,
    "lost reply": 10,
    "cut watch": 10,
    "silent watch": 10,
    "410": 10,
    "expired token": 10,
    "API server restart": 0.7,
    "partition": 10,
    "CRD removed": 4,
    "dependent added": 8,
    "part added": 6,
    "data added": 5,
    "target re-created": 8,
    "kill": 30,
}
_AT_START_UP = ("429", "500", "hang", "expired token", "partition")
_DAEMON_SHARE = 0.12
_ALL_TYPES_SHARE = 0.05


@dataclass(eq=False)
class Fault:
    """It strikes at the `nth` call of the kind `on`: "request", "write", or one kind of `Call.write`.

    An object is added instead once `gate` has begun to go, which `node` has to wait for.
    """

    kind: str
    on: str = "write"
    nth: int = 1
    cluster: str = ""  # empty for that of the call
    times: int = 1
    seconds: float = 0
    took_effect: bool = False  # whether the server gets the call that is struck
    node: Node | None = None
    gate: Node | None = None

    @property
    def label(self):
        return f"kill -9 at {self.on}" if self.kind == "kill" else self.kind


@dataclass
class Schedule:
    seed: int
    door: str  # cli or daemon
    stack: Stack
    faults: list
    refused_first: bool  # it is first asked for without the consent that it needs
    all_types: bool  # discovery shows every type, and not only those that stacks use

    def __str__(self):
        lines = [f"seed {self.seed}, {self.door}, targets {self.stack.targets}"]
        for node in self.stack.nodes:
            fate = "goes" if node in self.stack.doomed else "kept" if node in self.stack.scope else "outside"
            fields = {key: value for key, value in list(vars(node).items())[3:] if value}
            lines.append(f"  {fate:8}{node} {fields}")
        return "\n".join([*lines, *(f"  {fault}" for fault in self.faults)])


def make_schedule(seed):
    rng = random.Random(seed)
    door = "daemon" if rng.random() < _DAEMON_SHARE else "cli"
    kinds = rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=rng.randint(2, 4))
    stack = random_stack(rng, seed, loose_crd="CRD removed" in kinds)
    kinds = [kind for index, kind in enumerate(kinds) if kind == "kill" or kind not in kinds[:index]]
    faults = [fault for kind in kinds if (fault := _fault(rng, kind, stack, door))]
    if any(fault.on == "revert" for fault in faults):
        faults.append(Fault("Ctrl-C", on="lift"))
    if any(fault.gate for fault in faults):
        # An added object holds up the schedule until Unwind has been told of it.
        for fault in faults:
            fault.seconds = min(fault.seconds, 6)
    refused_first = (stack.needs_consent or stack.with_dependents) and rng.random() < 0.12
    if refused_first:
        # Any daemon may take a stale hold off, which would look like a write of the refused run.
        for node in stack.nodes:
            node.stale_hold = False
    return Schedule(seed, door, stack, faults, refused_first, rng.random() < _ALL_TYPES_SHARE)


def _fault(rng, kind, stack, door):
    fault = Fault(kind, nth=rng.randint(1, len(stack.doomed) - 1), took_effect=rng.random() < 0.5)
    fault.times, fault.seconds = rng.choice([1, 2, 4, 12]), round(rng.uniform(0.5, 6), 1)
    if kind in _AT_START_UP and rng.random() < 0.2:
        fault.on, fault.nth = "request", rng.randint(1, 40)
    if kind in ("cut watch", "silent watch", "410", "partition", "expired token", "API server restart"):
        fault.cluster = rng.choice(CLUSTERS)
    if rng.random() < {"hang": 0.1, "silent watch": 0.5}.get(kind, 0):
        fault.seconds, fault.times = math.inf, 1
    if kind == "lost reply":
        fault.on, fault.nth = rng.choice([("delete", rng.randint(1, 3)), ("write", fault.nth)])
    elif kind == "kill":
        writes = _likely_writes(stack, door)
        fault.on = rng.choices(list(writes), list(writes.values()))[0]
        fault.nth = rng.randint(1, {"delete": len(stack.doomed) - 2, "status": 3}.get(fault.on, 1))
    elif kind == "target re-created":
        choices = [node for node in stack.targets if node in stack.doomed and node.kind not in CONTAINERS]
        if not choices:
            return None
        fault.on, fault.node = "delete", rng.choice(choices)
    elif kind in ("dependent added", "part added", "data added"):
        gates = [
            (first, then)
            for first, then, _ in stack.precedences()
            if first.finalizer and {first, then} <= stack.doomed and "Gadget" not in (first.kind, then.kind)
            if then.kind not in CONTAINERS or (then.kind, kind) == ("Namespace", "part added")
            # Once a controller has its DELETE, nothing can hold back its children.
            if first not in then.controllers
            if not (then.orphaned and kind == "data added")
        ]
        gates = [pair for pair in gates if pair[1].kind == "Namespace"] or gates
        if not gates:
            return None
        fault.on, fault.cluster, (fault.gate, fault.node) = "", rng.choice(CLUSTERS), rng.choice(gates)
    return fault


def _likely_writes(stack, door):
    """The kinds of write that this stack should call for, weighted so that the rare ones are hit too."""
    doomed = [node for node in stack.nodes if node in stack.doomed]
    outlasting = [
        part for node in doomed for part in stack.parts(node) if part.tie == "controller" or part in stack.kept
    ]
    secrets = [part for part in outlasting if part.kind == "Secret" and part in stack.kept and part.owners[0].finalizer]
    orphans = any(node.kind == "Database" and node.orphaned for node in doomed)
    weights = {
        "delete": 4,
        "stamp": 2 * any(part in doomed for part in outlasting),
        "unlink": 2 * any(part in stack.kept and part.tie != "owned-by" for part in outlasting),
        "switch": 2 * orphans,
        "remnant": 2 * orphans,
        "lift": 2 * stack.needs_lifting,
        "revert": 2 * (door == "cli" and stack.needs_lifting),
        "copy": 4 * bool(secrets),
        "restore": 6 * any(secret.relinked for secret in secrets),
        "release": 2 * (door == "cli" and any(node.stale_hold for node in doomed)),
    }
    if door == "daemon":
        weights |= {"ledger": 4, "status": 4, "finalizer": 8 * (orphans or stack.needs_lifting)}
    return weights
