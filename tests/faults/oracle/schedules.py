"""A seed decides a schedule: the stack, who deletes it, and which faults strike at which request."""

import math
import random
from dataclasses import dataclass, field

from tests.faults.oracle.generator import pick, random_stack, with_deferred_need, with_server, with_trash
from tests.faults.oracle.stacks import CLUSTERS, CONTAINERS, MADE_BY_WORKLOADS, VOLUME, Node, Stack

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
    "policy added": 10,
    "discovery blip": 10,
    "plain delete, free": 5,
    "plain delete, held": 8,
    "failover": 3,
    "frozen leader": 4,
    "kill": 30,
}
HTTP2_FAULTS = ("GOAWAY", "stream limit", "dead connection")
_HTTP2_SHARE = 0.25
_AT_START_UP = ("429", "500", "hang", "expired token", "partition")
_IN_ONE_CLUSTER = ("cut watch", "silent watch", "410", "partition", "expired token", "API server restart")
_ADDITIONS = ("dependent added", "part added", "data added", "policy added")
_SIMPLE_KINDS = ("ConfigMap", "Widget", "Database")
_NEED_A_STANDBY = {"failover", "frozen leader"}
# A run that begins after one of these may take the new object.
_NOT_WITH_RIVALS = {"target re-created", "data added"}
_RIVAL_DOORS = {"cli": 3, "daemon": 2, "tenant": 3}
_SHARES = {"daemon": 0.12, "guard": 0.08, "deferred": 0.5, "rivals": 0.25, "restore": 0.4, "all types": 0.03}
_SERVER_SHARE = 0.3
_TRASH_SHARE = 0.6  # of the schedules that can use it
_IN_THE_TRASH = {"kill": 8, "lost reply": 2, "500": 2, "429": 1, "hang": 1, "partition": 1, "410": 1, "cut watch": 1}
_WEEK = 7 * 24 * 3600


@dataclass(eq=False)
class Fault:
    """It strikes at the `nth` call of the kind `on`: "request", "write", or one kind of `Call.write`.

    Some strike instead once `gate` has begun to go, which `node` has to wait for.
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
class Rival:
    """A second run, with some of the targets. It begins `delay` seconds after the main run, or before it."""

    door: str  # cli, daemon or tenant
    stack: Stack
    delay: float


@dataclass
class Schedule:
    seed: int
    door: str  # cli or daemon
    stack: Stack
    faults: list = field(default_factory=list)
    rivals: list = field(default_factory=list)
    replicas: int = 0  # of the daemon, whose guard is always on
    refused_first: bool = False  # it is first asked for without the consent that it needs
    restore: list | None = None  # the faults of a restore after the run, if there is one
    all_types: bool = False  # discovery shows every type, and not only those that the stack uses
    sabotage: str = ""  # an entry of `child.SABOTAGE`

    @property
    def http2(self):
        """Whether Unwind speaks HTTP/2 to the proxies. Otherwise it speaks HTTP/1.1."""
        return any(fault.kind in HTTP2_FAULTS for fault in self.faults)

    @property
    def purges(self):
        """Whether its volumes stay in the trash until they are erased. Otherwise a restore takes them out."""
        return bool(self.stack.trashed) and self.restore is None

    @property
    def features(self):
        """What the campaign counts schedules by."""
        doomed = self.stack.doomed
        found = {f"main run by the {self.door}", *(f"rival run by the {rival.door}" for rival in self.rivals)}
        found |= {f"deletes a {'cluster host' if node.hosts else node.kind}" for node in doomed}
        flags = {
            f"{len(self.rivals) + 1} runs overlap": self.rivals,
            "guard on": self.replicas,
            "deferred delete": any(node.deferred for node in doomed),
            "keeps a volume's contents and key": any(node.stored_in and node.orphaned for node in doomed),
            "refused first": self.refused_first,
            "restore": self.restore is not None,
            "restore from the trash": self.stack.trashed and not self.purges,
            f"purge by the {'daemon' if self.replicas else 'cli'}": self.purges,
            "all types": self.all_types,
            "HTTP/2": self.http2,
        }
        return sorted(found | {name for name, is_on in flags.items() if is_on})

    def __str__(self):
        lines = [f"seed {self.seed}, targets {self.stack.targets}, {', '.join(self.features)}"]
        lines += [f"  rival {each.door} after {each.delay} s: {each.stack.targets}" for each in self.rivals]
        for node in self.stack.nodes:
            fate = "goes" if node in self.stack.doomed else "kept" if node in self.stack.scope else "outside"
            fields = {key: value for key, value in list(vars(node).items())[3:] if value}
            lines.append(f"  {fate:8}{node} {fields}")
        return "\n".join([*lines, *(f"  {fault}" for fault in self.faults)])


def make_schedule(seed):
    rng = random.Random(seed)
    has = {feature for feature, share in _SHARES.items() if rng.random() < share}
    kinds = rng.choices(list(WEIGHTS), list(WEIGHTS.values()), k=rng.randint(2, 4))
    kinds = [kind for index, kind in enumerate(kinds) if kind == "kill" or kind not in kinds[:index]]
    standby = not _NEED_A_STANDBY.isdisjoint(kinds)
    door = "daemon" if standby or "daemon" in has else "cli"
    schedule = Schedule(seed, door, random_stack(rng, seed, "CRD removed" in kinds), all_types="all types" in has)
    if "rivals" in has and _NOT_WITH_RIVALS.isdisjoint(kinds):
        schedule.rivals = [rival for _ in range(rng.randint(1, 2)) if (rival := _rival(rng, schedule.stack))]
    doors = {door, *(rival.door for rival in schedule.rivals)}
    schedule.replicas = standby + (doors != {"cli"} or "guard" in has or "plain delete, held" in kinds)
    if schedule.replicas and "deferred" in has:
        schedule.stack = with_deferred_need(rng, seed, schedule.stack)

    stack = schedule.stack
    faults = schedule.faults = [fault for kind in kinds if (fault := _fault(rng, kind, schedule))]
    if any(fault.on == "revert" for fault in faults):
        faults.append(Fault("Ctrl-C", on="lift"))
    if any(fault.gate for fault in faults):
        # An added object holds up the schedule until Unwind has been told of it.
        for fault in faults:
            fault.seconds = min(fault.seconds, 6)
    # In these, something other than the main run deletes a part of the stack.
    is_shared = stack.host or not {"CRD removed", "plain delete, free"}.isdisjoint(kinds)
    if (stack.needs_consent or stack.with_dependents) and not is_shared and rng.random() < 0.2:
        schedule.refused_first = True
        # Any daemon may take a stale hold off, which would look like a write of the refused run.
        for node in stack.nodes:
            node.stale_hold = False
    if "restore" in has and not (is_shared or schedule.rivals or "target re-created" in kinds):
        kind = rng.choice(["kill", "kill", "lost reply", "500"])
        schedule.restore = [Fault(kind, "restore", rng.randint(1, 4), took_effect=rng.random() < 0.5)]
    if rng.random() < _SERVER_SHARE:
        schedule.stack = with_server(rng, seed, stack)
    schedule.faults += _http2_faults(random.Random(f"HTTP/2 {seed}"), faults)
    _add_trash(random.Random(f"trash {seed}"), schedule)
    return schedule


def _add_trash(rng, schedule):
    """A schedule with a restore gets a week, and any other a few seconds. A rival would erase the volumes at once."""
    if rng.random() >= _TRASH_SHARE or schedule.rivals:
        return
    schedule.stack = with_trash(schedule.stack, rng.randint(2, 8) if schedule.restore is None else _WEEK)
    if not (volumes := schedule.stack.trashed):
        return

    def fault_at(write, among):
        fault = Fault(pick(rng, _IN_THE_TRASH), write, rng.randint(1, among), took_effect=rng.random() < 0.5)
        fault.seconds = round(rng.uniform(0.5, 3), 1)
        return fault

    schedule.faults.append(fault_at("trash", len(volumes)))
    if schedule.purges:
        schedule.faults.append(fault_at("purge", len(volumes)))
        rng.choice(volumes).reserved = len(volumes) > 1 or rng.random() < 0.3
    else:
        # One write frees a volume for its new claim, and another gives it its reclaim policy back.
        schedule.restore.append(fault_at("rebind", 2 * len(volumes)))


def _http2_faults(rng, others):
    if rng.random() >= _HTTP2_SHARE:
        return []
    kinds = rng.sample(HTTP2_FAULTS, rng.randint(1, 2))
    # An added object holds up the schedule until Unwind has been told of it, which a dead connection would delay.
    kinds = [kind for kind in kinds if kind != "dead connection" or not any(fault.gate for fault in others)]
    return [Fault(kind, on="write", nth=rng.randint(1, 3), times=rng.randint(3, 10)) for kind in kinds]


def _rival(rng, stack):
    door = pick(rng, _RIVAL_DOORS)
    choices = [node for node in stack.named if not node.hosts]
    if door == "tenant":
        choices = [node for node in choices if node.cluster == "hub" and node.kind not in CONTAINERS]
    for _ in range(10 if choices else 0):
        rival = Stack(stack.nodes, rng.sample(choices, rng.randint(1, len(choices))))
        if rival.doomed and stack.allows(rival):
            return Rival(door, rival, round(rng.uniform(-0.7, 1), 1))
    return None


def _fault(rng, kind, schedule):
    stack = schedule.stack
    fault = Fault(kind, nth=rng.randint(1, len(stack.doomed) - 1), took_effect=rng.random() < 0.5)
    fault.times, fault.seconds = rng.choice([1, 2, 4, 12]), round(rng.uniform(0.5, 6), 1)
    if kind in _AT_START_UP and rng.random() < 0.2:
        fault.on, fault.nth = "request", rng.randint(1, 40)
    if kind in _IN_ONE_CLUSTER:
        fault.cluster = rng.choice(CLUSTERS)
    if rng.random() < {"hang": 0.1, "silent watch": 0.5}.get(kind, 0):
        fault.seconds, fault.times = math.inf, 1
    return _aimed(rng, fault, schedule)


def _aimed(rng, fault, schedule):
    """Chooses the write or the object that a fault strikes. Returns None if the stack has none that fits."""
    kind, stack = fault.kind, schedule.stack
    # What is in a hosted cluster may go with its host, and get no request.
    doomed = [node for node in stack.nodes if node in stack.doomed and stack.host not in (node, *node.containers)]
    if kind == "lost reply":
        fault.on, fault.nth = rng.choice([("delete", rng.randint(1, 3)), ("write", fault.nth)])
    elif kind in (*_NEED_A_STANDBY, "discovery blip"):
        fault.on, fault.nth = "delete", rng.randint(1, 3)
    elif kind == "kill":
        fault.on = pick(rng, _likely_writes(schedule))
        fault.nth = rng.randint(1, {"delete": len(stack.doomed) - 2, "status": 3}.get(fault.on, 1))
    elif kind in ("target re-created", "plain delete, free"):
        if kind == "target re-created":
            fault.on = "delete"
            choices = [node for node in stack.named if node in doomed and node.kind in _SIMPLE_KINDS]
        else:
            choices = [node for node in doomed if _is_free(stack, node)]
        if not choices:
            return None
        fault.node = rng.choice(choices)
    elif kind in (*_ADDITIONS, "plain delete, held"):
        pairs = _awaited(stack, kind) if kind in _ADDITIONS else _held_while_terminating(stack)
        if not (gates := [(a, b) for a, b in pairs if a.finalizer and a in doomed and b in doomed]):
            return None
        gates = [pair for pair in gates if pair[1].kind == "Namespace"] or gates
        # Two replicas reach the edge with one token, so its proxy cannot tell which has been told.
        fault.cluster = "hub" if stack.host or schedule.replicas > 1 else rng.choice(CLUSTERS)
        fault.on, (fault.gate, fault.node) = "", rng.choice(gates)
    return fault


def _held_while_terminating(stack):
    """(dependent, need), except where the need is the dependent's child: a run frees that for its owner's finalizer."""
    return [(dependent, need) for dependent, need in stack.guarded_needs() if dependent not in need.controllers]


def _awaited(stack, kind):
    """(first, then) where a change to `then`, made while `first` is terminating, comes in good time."""
    return [
        (first, then)
        for first, then, _ in stack.precedences()
        if "Gadget" not in (first.kind, then.kind) and then.kind not in (*MADE_BY_WORKLOADS, VOLUME)
        if then.kind not in CONTAINERS or (then.kind, kind) == ("Namespace", "part added")
        # Once a controller has its DELETE, nothing can hold back its children.
        if first not in then.controllers and not stack.in_one_cascade(first, then)
        # A terminating Pod may fail at any moment, and then holds only its claims.
        if not (first.kind == "Pod" and then.kind == "ConfigMap")
        if not (then.deferred or (then.orphaned and kind == "data added"))
    ]


def _is_free(stack, node):
    """Whether anyone may delete it at any time."""
    waits = stack.parts(node) or any(then is node for _, then, _ in stack.precedences())
    return node.kind in ("ConfigMap", "Widget") and not (waits or node.data or node.tie == "controller")


def _likely_writes(schedule):
    """The kinds of write that this stack should call for, weighted so that the rare ones are hit too."""
    stack, door = schedule.stack, schedule.door
    doomed = [node for node in stack.nodes if node in stack.doomed]
    outlasting = [
        part for node in doomed for part in stack.parts(node) if part.tie == "controller" or part in stack.kept
    ]
    secrets = [part for part in outlasting if part.kind == "Secret" and part in stack.kept and part.owners[0].finalizer]
    orphans = any(node.data and node.orphaned for node in doomed)
    weights = {
        "delete": 4,
        "hold": 2 * bool(schedule.replicas and stack.held()),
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
        weights |= {"checkpoint": 4, "backup": 3, "status": 4, "finalizer": 8 * (orphans or stack.needs_lifting)}
    return weights
