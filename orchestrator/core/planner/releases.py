"""What a plan adds for a release: its record goes last, and its hooks must be able to run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from orchestrator.core.model.plan import Action, Barrier, Blocker, Flag, Wait
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.release import Hook, Release
from orchestrator.core.model.request import Request, Target
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.barriers import Node, with_barriers
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cycles import Order


def plan_releases(builder: PlanBuilder, order: Order) -> list[Hook]:
    """Return the hooks that the run will create. Call once every other order is known."""
    hooks: list[Hook] = []
    for target in builder.request.targets:
        if release := target.release:
            _check_release(builder, target, release)
            _record_last(builder, order, target, release)
            if release.revisions and release.revisions[-1] in builder.removing and not builder.request.no_hooks:
                hooks += release.hooks
    builder.blockers += _check_hooks(builder, hooks)
    if builder.request.teardown:
        builder.blockers += hooks_outside(builder.request)
    return hooks


def hooks_outside(request: Request) -> Iterator[Blocker]:
    """Blocks hooks outside the release's namespace. A tenant can write the record, so the daemon must not trust it."""
    for target in request.targets:
        for hook in target.release.hooks if target.release and not request.no_hooks else ():
            if hook.namespace != target.namespace:
                message = f"{hook} is outside namespace {target.namespace}, and the daemon creates no hook there"
                remedy = f"run `unwind delete` with your own rights, or skip hooks with {request.option('--no-hooks')}"
                yield Blocker(hook.record.ref, Reason.HOOK, message, remedy, flags=(Flag("--no-hooks"),))


def _check_release(builder: PlanBuilder, target: Target, release: Release) -> None:
    for problem in release.problems:
        if problem.reason:
            builder.blockers.append(Blocker(str(target), problem.reason, problem.message, problem.remedy))
        else:
            builder.note(problem.message)
    stored = {record.id for record in builder.graph.tagged(release.history)}
    if stored.difference(release.revisions) and stored.intersection(release.revisions):
        message = f"{target} has a new revision, which this plan does not cover"
        builder.blockers.append(Blocker(str(target), Reason.RECREATED, message, "start a new run, which covers it"))


def _check_hooks(builder: PlanBuilder, hooks: list[Hook]) -> Iterator[Blocker]:
    for hook in hooks:
        step, problem = builder.steps.get(hook.replaces), hook.problem
        if step and step.action is Action.KEEP:
            problem = f"the object that has its name is kept: {step.reason}"
        if problem:
            skip = f"to go on without hooks, add {builder.request.option('--no-hooks')}"
            message = f"{hook} cannot be run: {problem}"
            yield Blocker(hook.record.ref, Reason.HOOK, message, skip, flags=(Flag("--no-hooks"),))


def _record_last(builder: PlanBuilder, order: Order, target: Target, release: Release) -> None:
    """Deletes the release's objects, then its old revisions, and last the latest one, which a second run needs."""
    steps = builder.removing
    revisions = [steps[id] for id in release.revisions if id in steps]
    if not revisions:
        return
    later = _waiting_for(builder, order, {step.record.id for step in revisions})
    earlier = [
        step
        for id, step in steps.items()
        if id not in later and (id in release.members or (step.origin and step.origin.target is target))
    ]
    for waiters in filter(None, (revisions[:-1], revisions[-1:])):
        barrier = Barrier(tuple(Wait(step.record, "the release's record goes last") for step in earlier))
        for step in waiters if earlier else ():
            step.barriers += (barrier,)
        earlier = waiters


def _waiting_for(builder: PlanBuilder, order: Order, ids: Iterable[Node]) -> set[Node]:
    """Return these steps and all that wait for them, such as their Namespace."""
    waiters: dict[Node, list[Node]] = defaultdict(list)
    for node, earlier in with_barriers(builder, order).items():
        for first in earlier:
            waiters[first].append(node)
    return set(walk(ids, waiters.__getitem__))
