"""Holds a restore to the stack as it was generated."""

from tests.faults.oracle.checker import Violation
from tests.faults.oracle.stacks import CLAIM, CONTAINERS, MADE_BY_WORKLOADS, TRASH_MARK, VOLUME

_NOTES = ("unwind.dev/run", "unwind.dev/own-run", "unwind.dev/undo", "unwind.dev/anchor", "unwind.dev/restoring")


def check_restore(stack, generated, present, codes):
    """`generated` has each node's manifest, `present` the object that now has its name, and `codes` the exit codes."""
    texts = [text for node in stack.nodes for text in _differences(stack, node, generated.get(node), present)]
    if any(node.kind == "Database" and not node.orphaned for node in stack.doomed) and 4 not in codes:
        texts.append("a database was destroyed, and the exit code says that all is back")
    return [Violation("restore", text) for text in texts]


def check_out_of_trash(evidence, present):
    """Each claim is on the very volume that it had, with the same disk. `check_restore` judges the reclaim policy."""
    texts = [text for node in evidence.stack.trashed for text in _out_of_trash(evidence, node, present)]
    return [Violation("restore", text) for text in texts]


def _out_of_trash(evidence, node, present):
    volume = present.get(node)
    claim = present.get(node.owners[0])
    if node in evidence.erased or not volume or evidence.lives[node].started:
        yield f"the bytes of {node} are gone"
    elif not claim or volume["spec"].get("claimRef", {}).get("uid") != claim["metadata"]["uid"]:
        yield f"{node} is not bound to its claim again"
    elif TRASH_MARK in volume["metadata"].get("annotations", {}):
        yield f"{node} is still marked as trash"


def _differences(stack, node, wanted, present):
    if node.kind in MADE_BY_WORKLOADS or node.deferred:
        return
    if (obj := present.get(node)) is None:
        if _must_be_back(stack, node):
            yield f"{node} is not back"
        return
    if node in stack.doomed and not _must_be_back(stack, node) and node.kind == CLAIM:
        return  # its StatefulSet may have made it
    if node.kind == VOLUME:
        yield from _volume(node, wanted, obj, present.get(node.owners[0]))
        return
    shape = {key: wanted[key] for key in ("spec", "data") if key in wanted and node.kind not in CONTAINERS}
    shape["metadata"] = {key: wanted["metadata"][key] for key in ("labels", "annotations") if wanted["metadata"][key]}
    if not _contains(obj, shape):
        yield f"{node} is not as it was: {obj}"
    if obj.get("spec", {}).get("suspend"):
        yield f"{node} is still suspended"
    if all(owner in present for owner in node.owners):
        yield from _ownership(node, wanted, obj["metadata"], present)


def _ownership(node, wanted, metadata, present):
    owners = {each["uid"] for each in metadata.get("ownerReferences", ())}
    if "ownerReferences" in wanted["metadata"] and owners != {present[o]["metadata"]["uid"] for o in node.owners}:
        yield f"{node} does not have its owners back: {metadata.get('ownerReferences')}"
    if notes := [key for key in _NOTES if key in metadata.get("annotations", ())]:
        yield f"{node} still carries {notes}"


def _must_be_back(stack, node):
    """A controller's children are left to it, except an orphaned resource and a Secret."""
    if node not in stack.doomed:
        return True
    return node.kind != VOLUME and (node.tie != "controller" or node.kind == "Secret" or (node.orphaned and node.data))


def _volume(node, wanted, obj, claim):
    if claim and claim["spec"].get("volumeName") == node.name:
        if obj["spec"]["claimRef"].get("uid") not in (None, claim["metadata"]["uid"]):
            yield f"{node} is still bound to the claim that went"
        if obj["spec"]["persistentVolumeReclaimPolicy"] != wanted["spec"]["persistentVolumeReclaimPolicy"]:
            yield f"{node} does not have its reclaim policy back"
    elif claim and node.owners[0].tie != "controller":
        yield f"{node} survived, and its claim came back without it"


def _contains(value, shape):
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(_contains(value.get(key), part) for key, part in shape.items())
    if isinstance(shape, list):
        return len(value or ()) == len(shape) and all(map(_contains, value or (), shape))
    return value == shape
