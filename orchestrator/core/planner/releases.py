"""What a plan adds for a release: its record goes last, and its hooks must be able to run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from orchestrator.core.model.links import Id, in_namespace
from orchestrator.core.model.plan import Action, Barrier, Blocker, Flag, Step, Wait
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.model.release import Hook, HookPhase, Release
from orchestrator.core.model.request import Request, Target
from orchestrator.core.model.walk import walk
from orchestrator.core.planner.barriers import Node, add_barrier, with_barriers
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cycles import Order


def plan_releases(builder: PlanBuilder, order: Order) -> list[Hook]:
    """Return the hooks that the run will create. Call once every other order is known."""
    named = [target for target in builder.request.targets if target.release]
    if not (named or builder.scope.releases):
        return []
    hooks: list[Hook] = []
    records_last = _RecordsLast(builder, order)
    for target in (*named, *builder.scope.releases):
        assert target.release is not None
        _check_release(builder, target, target.release)
        records_last.add(target, target.release)
        due = _due_hooks(builder, target.release)
        builder.blockers += _check_hooks(builder, target, due)
        hooks += due
    for target in builder.scope.releases:
        _namespace_after_hooks(builder, order, target)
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
    """Reports the problems found in reading a release, and blocks the run if it has gained a revision since."""

    def block(reason: Reason, message: str, remedy: str) -> None:
        builder.blockers.append(Blocker(_subject(builder, target, str(target)), reason, message, remedy))

    for problem in release.problems:
        if problem.reason:
            block(problem.reason, problem.message, problem.remedy)
        else:
            builder.note(problem.message)
    stored = {record.id for record in builder.graph.tagged(release.history)}
    if stored.difference(release.revisions) and stored.intersection(release.revisions):
        message = f"{target} has a new revision, which this plan does not cover"
        block(Reason.RECREATED, message, "start a new run, which covers it")


def _due_hooks(builder: PlanBuilder, release: Release) -> tuple[Hook, ...]:
    goes = release.revisions and release.revisions[-1] in builder.removing
    return release.hooks if goes and not builder.request.no_hooks else ()


def _subject(builder: PlanBuilder, target: Target, own: str) -> str:
    """Returns a blocker's reference. A stored release refuses its Namespace, so `--keep-going` leaves that out."""
    namespace = builder.graph.find(target.cluster, NAMESPACE, "", target.namespace)
    return namespace.ref if namespace and target not in builder.request.targets else own


def _check_hooks(builder: PlanBuilder, target: Target, hooks: Iterable[Hook]) -> Iterator[Blocker]:
    """Yields a blocker for each of the release's hooks that cannot be run."""
    for hook in hooks:
        step = builder.steps.get(hook.replaces)
        problem = hook.problem
        if step and step.action is Action.KEEP:
            problem = f"the object that has its name is kept: {step.reason}"
        if problem:
            skip = f"to go on without hooks, add {builder.request.option('--no-hooks')}"
            message = f"{hook} of {target} cannot be run: {problem}"
            ref = _subject(builder, target, hook.record.ref)
            yield Blocker(ref, Reason.HOOK, message, skip, flags=(Flag("--no-hooks"),))


def _namespace_after_hooks(builder: PlanBuilder, order: Order, target: Target) -> None:
    """Leaves the rest of a Namespace until a release's post-delete hooks have run, since they may use any of it."""
    release = target.release
    steps = builder.removing
    if release and any(hook.phase is HookPhase.POST_DELETE for hook in _due_hooks(builder, release)):
        contents = builder.graph.tagged(in_namespace(target.cluster, target.namespace))
        rest = [steps[each.id] for each in contents if each.id in steps and each.id not in builder.scope.released]
        reason = f"the post-delete hooks of {release.title} may need this"
        add_barrier(builder, order, [steps[release.revisions[-1]]], [step for step in rest if not step.cascade], reason)


class _RecordsLast:
    """Deletes a release's objects, then its old revisions, and last the latest one, which a second run needs."""

    def __init__(self, builder: PlanBuilder, order: Order) -> None:
        self._builder = builder
        self._waiters: dict[Node, list[Node]] = defaultdict(list)
        for node, earlier in with_barriers(builder, order).items():
            for first in earlier:
                self._waiters[first].append(node)
        self._reached: dict[Target, list[Id]] = defaultdict(list)
        for id, step in builder.removing.items():
            if step.origin:
                self._reached[step.origin.target].append(id)

    def add(self, target: Target, release: Release) -> None:
        """Makes a release's stored revisions wait for its objects, and the newest revision for the older ones."""
        steps = self._builder.removing
        revisions = [steps[id] for id in release.revisions if id in steps]
        records: list[Node] = [step.record.id for step in revisions]
        later = set(walk(records, self._waiters.__getitem__))
        family = walk([*sorted(release.members), *self._reached[target]], self._parts)
        earlier = [steps[id] for id in family if id in steps and id not in later]
        for waiters in filter(None, (revisions[:-1], revisions[-1:])):
            if earlier:
                self._wait(waiters, earlier)
            earlier = waiters

    def _parts(self, id: Id) -> list[Id]:
        step = self._builder.removing.get(id)
        return [edge.source.id for edge in self._builder.edges.of(step.record).parts] if step else []

    def _wait(self, waiters: list[Step], earlier: list[Step]) -> None:
        """Makes every step in `waiters` wait for every step in `earlier`, through one barrier."""
        barrier = Barrier(tuple(Wait(step.record, "the release's record goes last") for step in earlier))
        for step in earlier:
            self._waiters[step.record.id].append(barrier)
        for step in waiters:
            step.barriers += (barrier,)
            self._waiters[barrier].append(step.record.id)
