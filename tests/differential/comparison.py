"""Takes both copies of some stacks down, and holds the differences against the promise: never worse than kubectl."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.differential.site import PATIENCE_SECONDS, Copy, side_by_side
from tests.differential.stacks import CUSTOM_KINDS, Cleanup, Stack, Target
from tests.support import wait_for


@dataclass
class Verdict:
    stack: Stack
    faults: list[str] = field(default_factory=list)
    stated: list[str] = field(default_factory=list)  # for each difference that the plan states, its reason

    def __str__(self):
        return "\n".join((self.stack.describe(), *(f"  FAULT: {fault}" for fault in self.faults)))


def compare(site, seeds):
    """Returns a verdict for each seed. Each tool runs once for each kind of target."""
    stacks = [Stack(seed) for seed in seeds]
    groups = [[stack for stack in stacks if stack.target is target] for target in Target]
    verdicts = side_by_side(lambda group: _compare_group(site, group), filter(None, groups))
    return [verdict for group in verdicts for verdict in group]


def _compare_group(site, stacks):
    theirs, ours = Copy(site, stacks, "kubectl"), Copy(site, stacks, "unwind")
    side_by_side(Copy.build, (theirs, ours))
    arguments = [*_targets(ours), "--delete-data", "-o", "json"]
    with ThreadPoolExecutor(1) as pool:
        deleting = pool.submit(_delete_with_their_tool, theirs)
        plan = site.run("unwind", "plan", *arguments, expect=None).json()
        run = site.run("unwind", "delete", *arguments, "--yes", "--timeout", f"{PATIENCE_SECONDS}s", expect=None)
        deleting.result()
    wait_for(theirs.is_settled, "kubectl's deletions to end", timeout=PATIENCE_SECONDS)
    failed = run.code != _expected_exit_code(plan) or "departures" in run.json()
    with contextlib.suppress(TimeoutError):  # what is left then shows as a difference
        wait_for(ours.is_settled, timeout=0 if failed else PATIENCE_SECONDS)

    steps = {step["ref"].rpartition("/")[2]: step for step in plan["steps"]}
    objects = site.list_objects()
    verdicts = [_judge(stack, theirs.left(stack, objects), ours.left(stack, objects), steps) for stack in stacks]
    if failed:
        said = {key: run.json().get(key) for key in ("blockers", "departures", "remaining")}
        verdicts[0].faults.append(f"unwind exited with {run.code} for this seed's whole group: {said}")
    return verdicts


def _expected_exit_code(plan):
    """Returns 4 if the plan keeps a targeted Namespace, for something in it that is kept."""
    return 4 * any(step["ref"].startswith("namespace/") and step["action"] == "keep" for step in plan["steps"])


def _targets(copy):
    """Returns the arguments that name the targets. They mean the same to kubectl and to Unwind, but for releases."""
    if copy.target is Target.NAMESPACE:
        return [f"namespace/{name}" for name in copy.namespaces]
    (namespace,) = copy.namespaces
    if copy.target is Target.RELEASE:
        return ["-n", namespace, *(f"--helm-release={stack.name}" for stack in copy.stacks)]
    if copy.target is Target.NAME:
        return ["-n", namespace, *(f"engine/{root['metadata']['name']}" for root in copy.roots())]
    file = copy.site.folder / f"{namespace}.json"
    file.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": copy.roots()}))
    return ["-f", file]


def _delete_with_their_tool(copy):
    if copy.target is Target.RELEASE:
        copy.site.run("helm", "uninstall", "-n", *copy.namespaces, *(stack.name for stack in copy.stacks))
    else:
        copy.site.run("kubectl", "delete", "--wait=false", *_targets(copy))


def _judge(stack, theirs, ours, steps):
    verdict = Verdict(stack)
    for item, what in ours - theirs:
        if _is_kept_key(stack, item, steps):
            verdict.stated.append("a Secret is kept, as it may open a volume that survives")
        else:
            verdict.faults.append(f"Unwind left the {what} of {item.name}, and kubectl did not")
    for item, what in theirs - ours:
        if reason := _stated_reason(item, steps):
            verdict.stated.append(reason)
        else:
            verdict.faults.append(f"Unwind destroyed the {what} of {item.name}, which kubectl kept")
    # Here Unwind must do better than kubectl: it deletes the resource while its owner lives.
    for item in stack.items:
        founding = item.attached_by and item.cleanup is Cleanup.WHILE_OWNED
        if founding and (item, "record") in ours and (item, "object") not in ours:
            verdict.faults.append(f"the attached {item.name} did not go before its owner, so its record leaked")
    return verdict


def _is_kept_key(stack, item, steps):
    is_kept = item.kind == "Secret" and _action(item, steps) == "keep"
    return is_kept and any(each.storage_class == "retain" for each in stack.items)


def _stated_reason(item, steps):
    """Returns why the plan deletes what kubectl keeps. It is not enough that the plan lists the object."""
    if _action(item, steps) not in ("delete", "orphan", "contained"):
        return ""
    for part in item.lineage():
        if part.owner is None or part.name not in steps:
            break
        awaited = {wait["ref"].rpartition("/")[2] for wait in steps[part.owner.name]["after"]}
        if part.attached_by and part.name in awaited:
            kind = "resource" if part.kind in CUSTOM_KINDS else "object"
            return f"an attached {kind} goes before its owner"
        if "detached" in steps[part.name]["reason"] and _needs_detaching(part, steps):
            return "the owner is detached, to keep a part or an order among its parts"
    return ""


def _needs_detaching(part, steps):
    """Whether something under the part's owners is kept, declares a need, or has one for its finalizer."""
    *_, root = part.lineage()
    return any(
        _action(item, steps) == "keep" or item.depends_on or (item.uses and item.cleanup is not Cleanup.NONE)
        for item in root.family()
    )


def _action(item, steps):
    return steps.get(item.name, {}).get("action")
