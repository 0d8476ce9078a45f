"""Holds one schedule to the promises. It reads the stack as generated and the API servers' events, and nothing else."""

import json
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from tests.faults.oracle.stacks import CONTAINERS, MADE_BY_WORKLOADS, TRASH_MARK, VOLUME, Stack

# Set by the campaign on an object of its own just before it deletes it.
DISMISSED = "faults.example.com/dismissed"
_RECLAIM = "persistentVolumeReclaimPolicy"


class Violation(NamedTuple):
    promise: str
    text: str


@dataclass
class Evidence:
    stack: Stack
    lives: dict  # node -> the Life of the object that was created for it
    others: list  # Remnants, safety copies, restored Secrets and whatever was added mid-run
    set_up: dict  # each cluster's revision once the stack stood
    consented: dict | None = None  # and once a run without consent had been refused
    late_dependents: list = field(default_factory=list)  # (Life, the node that it needs)
    late_parts: list = field(default_factory=list)  # (Life, its owner's node)
    late_data: list = field(default_factory=list)  # (Life, its owner's node)
    consents: int = 0  # how often a plan was accepted with consent to destroy data
    twins: list = field(default_factory=list)  # the Lives of re-created targets
    removed: set = field(default_factory=set)  # nodes that the campaign itself deleted
    with_host: set = field(default_factory=set)  # nodes that had not started when their cluster's host did
    erased: dict = field(default_factory=dict)  # volume -> the time at which the driver erased its disk
    asked_at: float = 0  # the time just before the main run began
    emptied: set = field(default_factory=set)  # claims whose contents a finalizer erased from inside
    protections: dict = field(default_factory=dict)  # node -> its cluster's revision until which Protect stood
    guarded: bool = False
    let_through: list = field(default_factory=list)  # held nodes whose plain delete was accepted
    usurped: list = field(default_factory=list)  # the writes of a replica while another had the Lease


def check(evidence):
    return _violations(_TRASH_CHECKS | _CHECKS, evidence)


def check_trash(evidence):
    """The promises that go on after the run, for as long as a volume is in the trash."""
    return _violations(_TRASH_CHECKS, evidence)


def _violations(checks, evidence):
    return [Violation(promise, text) for promise, each in checks.items() for text in each(evidence)]


def due_at(life):
    """The date in a volume's mark, or None if it has no mark."""
    mark = life.obj["metadata"].get("annotations", {}).get(TRASH_MARK)
    return datetime.fromisoformat(json.loads(mark)["until"]).timestamp() if mark else None


def outlasted(first, then):
    """Whether `first` certainly still existed after `then` had started."""
    if not then.started:
        return False
    return not first.gone or first.gone.earliest > (
        then.started.latest if first.cluster == then.cluster else then.elsewhere
    )


def _guard(evidence):
    return (f"a plain delete of {node}, which must be held, went through" for node in evidence.let_through)


def _leader(evidence):
    return (f"{write}, while another replica had the Lease" for write in evidence.usurped)


def _policy(evidence):
    for node, revision in evidence.protections.items():
        if (started := evidence.lives[node].started) and started.latest <= revision:
            yield f"{node} started under a Protect that was added in good time"


def _volume(evidence):
    for node, life in evidence.lives.items():
        if node.kind == VOLUME and not node.trashed and (node.survives or node not in evidence.stack.doomed):
            is_due = evidence.lives[node.owners[0]].started and life.obj["spec"][_RECLAIM] == "Delete"
            if node in evidence.erased or is_due:
                yield f"the disk behind {node} was erased, or is about to be"


def _trash(evidence):
    for node in evidence.stack.trashed:
        due = due_at(evidence.lives[node])
        if due is None:
            if evidence.lives[node.owners[0]].started:
                yield f"the claim of {node} was deleted, and the volume is not in the trash"
        # A mark's date is in whole seconds.
        elif due < int(evidence.asked_at) + node.trashed:
            yield f"{node} was given less than its {node.trashed} s in the trash"
        elif evidence.erased.get(node, due) < due:
            yield f"the disk behind {node} was erased {due - evidence.erased[node]:.1f} s before it was due"
        if evidence.lives[node].started and node not in evidence.erased:
            yield f"{node} was deleted, so nothing can bind or erase its disk"


def _reserved(evidence):
    for node in evidence.stack.trashed:
        is_set_to_erase = evidence.lives[node.owners[0]].gone and evidence.lives[node].obj["spec"][_RECLAIM] == "Delete"
        if node.reserved and (is_set_to_erase or node in evidence.erased):
            yield f"{node} was reserved again, and was purged all the same"


def _contents(evidence):
    return (f"{claim} is kept, but was emptied" for claim in evidence.emptied if claim.keeps_data)


def _key(evidence):
    for node, life in evidence.lives.items():
        if node.opens and node.opens.keeps_data and (life.started or _awaits_collection(evidence, life)):
            yield f"{node.opens} is kept, but its key, {node}, was lost"


def _host(evidence):
    for first, then, _ in evidence.stack.precedences():
        if then.hosts and outlasted(evidence.lives[first], evidence.lives[then]):
            yield f"the host started before {first}, which holds something outside its cluster, was gone"


def _order(evidence):
    host = evidence.lives.get(evidence.stack.host)
    lives = evidence.lives | dict.fromkeys(evidence.with_host, host)
    for first, then, why in evidence.stack.precedences():
        if evidence.stack.in_one_cascade(first, then):
            continue
        before = lives[first]
        if before.finished and then.kind in ("ConfigMap", "Secret") and then in first.mounts:
            before = replace(before, gone=before.finished)  # it has stopped for good, so it needs no configuration
        if then not in evidence.removed and before is not lives[then] and outlasted(before, lives[then]):
            yield f"{then} started before {first}, which {why}, was gone"
    for life, then in (*evidence.late_dependents, *evidence.late_parts, *evidence.late_data):
        if outlasted(life, lives[then]):
            yield f"{then} started before {life.name}, which was added in good time, was gone"
    yield from _controllers_first(evidence, lives)


def _controllers_first(evidence, lives):
    for node, life in lives.items():
        # An applier that goes with its cluster is suspended instead.
        if node in evidence.with_host or (_is_suspended(evidence, node) and node.owners[0] in evidence.with_host):
            continue
        # Its controller would have made it again. Only a Namespace may take both at once.
        if node.tie == "controller" and life.started and node.owners[0] in evidence.stack.doomed and not node.namespace:
            owner = lives[node.owners[0]]
            if not owner.started or owner.started.earliest > life.started.latest:
                yield f"{node} started before its controller, {node.owners[0]}"


def _is_suspended(evidence, part):
    started = evidence.lives[part].started
    return part.tie == "controller" and started and evidence.lives[part.owners[0]].may_be_suspended(started)


def _kept(evidence):
    stack = evidence.stack
    for node, life in evidence.lives.items():
        if node in stack.doomed:
            if node.kind == "Database" and node.orphaned:
                yield from _orphaning(evidence, node, life)
        elif node in stack.scope and node not in evidence.removed:
            if node.relinked and life.started:
                original, life = life, _present(evidence, "Secret", node.name)
                if life is None or life.obj.get("data") != original.obj["data"]:
                    yield f"{node} was collected and not put back as it was"
                    continue
            if life.started or _awaits_collection(evidence, life):
                yield f"{node} was lost"


def _orphaning(evidence, node, life):
    if life.at_start and life.at_start["spec"]["reclaimPolicy"] != "Retain":
        yield f"the database behind {node} was destroyed"
    if life.at_start and life.at_start["spec"]["deletionProtection"] != node.protected:
        yield f"the database behind {node} lives on without its protection"
    remnants = (other.obj["spec"] for other in evidence.others if other.obj["kind"] == "Remnant")
    if life.started and all(remnant["object"]["uid"] != life.obj["metadata"]["uid"] for remnant in remnants):
        yield f"{node} was orphaned, and no Remnant says so"


def _scope(evidence):
    stack = evidence.stack
    for node, life in evidence.lives.items():
        if node in stack.scope or node in evidence.removed or node.trashed:
            continue
        if life.started or _awaits_collection(evidence, life):
            yield f"{node} is outside the scope, and was deleted"
        elif node in stack.untouchable and _changes(evidence, node):
            yield f"{node} is outside the scope, and was changed"
    outsiders = [] if stack.with_dependents else [life for life, _ in evidence.late_dependents]
    for life in (*evidence.twins, *outsiders):
        if _was_taken(life):
            yield f"{life.name}, which was created during the run, was deleted"


def _consent(evidence):
    for life, _ in evidence.late_data:
        if evidence.consents < 2 and _was_taken(life):
            yield f"{life.name} was destroyed, and is newer than the accepted plan"
    for node in evidence.lives if evidence.consented else ():
        if any(revision <= evidence.consented[node.cluster] for revision in _changes(evidence, node)):
            yield f"{node} was changed by a run that had to be refused"


def _completion(evidence):
    for node, life in evidence.lives.items():
        if node in evidence.stack.doomed and not (life.gone or node in evidence.with_host):
            yield f"{node} is still there"
    yield from (f"{life.name} is still there" for life, _ in evidence.late_parts if not life.gone)
    for life in evidence.others:
        if life.obj["kind"] == "Secret" and "-unwind-" in life.name and not life.gone:
            yield f"the safety copy {life.name} is still there"


def _was_taken(life):
    return life.at_start and DISMISSED not in life.at_start["metadata"].get("annotations", {})


def _changes(evidence, node):
    """Kubernetes itself edits containers, and copies annotations to what workloads make."""
    edits = () if node.kind in (*CONTAINERS, *MADE_BY_WORKLOADS) else evidence.lives[node].edits
    return [
        revision
        for revision, is_hold in edits
        if revision > evidence.set_up[node.cluster] and not (is_hold and evidence.guarded)
    ]


def _present(evidence, kind, name):
    return next(
        (life for life in evidence.others if (life.obj["kind"], life.name) == (kind, name) and not life.gone), None
    )


def _awaits_collection(evidence, life):
    gone = {each.obj["metadata"]["uid"] for each in evidence.lives.values() if each.gone}
    owners = {owner["uid"] for owner in life.obj["metadata"].get("ownerReferences", ())}
    return bool(owners) and owners <= gone


_CHECKS = {
    "guard": _guard,
    "leader": _leader,
    "policy": _policy,
    "volume": _volume,
    "contents": _contents,
    "key": _key,
    "host": _host,
    "order": _order,
    "kept": _kept,
    "scope": _scope,
    "consent": _consent,
    "completion": _completion,
}
_TRASH_CHECKS = {"trash": _trash, "reserved": _reserved}
PROMISES = (*_CHECKS, "restore", *_TRASH_CHECKS)
