"""Makes a plan from a graph and a request. The cost grows with the scope and its neighbours, not the cluster."""

import hashlib
from collections.abc import Iterator

from msgspec.structs import replace

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Tag, Tie
from orchestrator.core.model.plan import Action, Blocker, Plan, Step, Wait
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.release import Hook
from orchestrator.core.model.request import Memory, Request
from orchestrator.core.planner.barriers import Node, add_barriers, with_barriers
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cascade import Cascade
from orchestrator.core.planner.checks.blockers import check_steps
from orchestrator.core.planner.checks.boundary import check_boundary, check_confinement
from orchestrator.core.planner.checks.stored_releases import check_stored_releases
from orchestrator.core.planner.checks.survival import check_drains, check_survival, check_unread_outsiders
from orchestrator.core.planner.checks.visibility import check_coverage
from orchestrator.core.planner.cycles import Order, peel
from orchestrator.core.planner.history import History
from orchestrator.core.planner.order import build_order
from orchestrator.core.planner.pre_delete import assign_pre_deletes
from orchestrator.core.planner.releases import plan_releases
from orchestrator.core.planner.scope import Member


def make_plan(graph: Graph, request: Request, memory: Memory | None = None, history: History | None = None) -> Plan:
    """Makes the plan. It also pins the targets in `memory`, the first time that they can be resolved."""
    lookups: set[Tag] = set()
    searches: set[Tag] = set()
    edges = EdgeCache(graph.recording(searches), request, edges_from=graph.recording(lookups))
    builder = PlanBuilder(edges, memory or Memory(), history or History())
    cascade = Cascade(builder)
    order = build_order(builder, cascade)
    check_boundary(builder)
    assign_pre_deletes(builder, cascade)
    add_barriers(builder, order)
    hooks = plan_releases(builder, order)
    check_stored_releases(builder)
    check_steps(builder)
    check_survival(builder)
    unread = [member.record for member in builder.scope.members.values() if Trait.UNREAD in member.record.traits]
    unread += check_unread_outsiders(builder)
    risks = check_drains(builder)
    check_coverage(builder)
    check_confinement(builder)
    _note_owners_first(builder, cascade)
    _note_exceptions(builder)
    _note_claims_left(builder)

    for id, step in builder.removing.items():
        step.after = tuple([Wait(graph.records[first], arc.reason, arc.settle) for first, arc in order[id].items()])
    examined, considered = builder.edges.footprint()
    blockers = {_widen(builder, cascade, blocker) for blocker in builder.blockers}
    kept_along = {
        id
        for id, kept in builder.scope.kept.items()
        if id in builder.steps
        and not kept.as_container
        and builder.policies.policy(graph.records[id]) is not Policy.RETAIN
    }
    return Plan(
        steps={step.record.id: step for step in _in_order(builder, order)},
        targets=_targets(builder),
        blockers=sorted(blockers, key=lambda blocker: (blocker.reason, blocker.ref, blocker.message)),
        notes=list(builder.notes),
        digest=_digest(builder, hooks),
        hooks=hooks,
        risks=risks,
        examined=examined,
        considered=considered,
        lookups=lookups | searches,
        searches=searches,
        key_holders=builder.keys.searched,
        contested=builder.contested.union(*(blocker.holds or () for blocker in blockers)),
        dependents=_dependents(builder),
        kept_along=kept_along,
        unread=unread,
        safeguards=dict(_safeguards(builder, kept_along)) if request.teardown else {},
    )


def _targets(builder: PlanBuilder) -> list[Record]:
    """Returns the named objects, except a release's kept ones: the release counts as deleted although they stay."""

    def is_left(member: Member) -> bool:
        id = member.record.id
        release = member.origin.target.release
        return release is not None and id in release.members and builder.steps[id].action is Action.KEEP

    return [member.record for member in builder.scope.members.values() if member.named and not is_left(member)]


def _in_order(builder: PlanBuilder, order: Order) -> list[Step]:
    """Returns the steps, sorted by the length of the longest chain that each waits for, then by name."""
    earlier = with_barriers(builder, order)
    depth: dict[Node, int] = {}
    for node in reversed(peel(earlier)):
        depth[node] = 1 + max(map(depth.__getitem__, earlier[node])) if earlier[node] else 0
    last = {Action.CONTAINED: len(depth), Action.KEEP: len(depth) + 1}

    def position(step: Step) -> tuple[int, str, str, str, str]:
        record = step.record
        rank = last[step.action] if step.action in last else depth[record.id]
        return (rank, record.cluster, record.namespace, record.type.kind, record.name)

    return sorted(builder.steps.values(), key=position)


def _safeguards(builder: PlanBuilder, kept_along: set[Id]) -> Iterator[tuple[Id, Ruling]]:
    """Yields the policies that an overlapping run could not know: this run's flags, and what it keeps for others."""
    source = f"overlapping teardown {builder.request.teardown}"
    for id, step in builder.steps.items():
        if id in kept_along:
            yield id, Ruling(Policy.RETAIN, source, Level.RUN)
        elif ruling := builder.policies.only_here(step.record):
            yield id, Ruling(ruling.policy, source, Level.RUN, trash=ruling.trash)
    for id in builder.scope.kept.keys() - builder.steps.keys():
        record = builder.graph.records[id]
        if builder.request.reaches(record) and (ruling := builder.policies.only_here(record)):
            yield id, Ruling(ruling.policy, source, Level.RUN, trash=ruling.trash)


def _dependents(builder: PlanBuilder) -> set[Id]:
    """Returns the added dependents, with their parts and controllers: a later plan may count those as dependents."""
    scope = builder.scope
    return {id for id, member in scope.members.items() if member.dependent}.union(*scope.brought.values())


def _widen(builder: PlanBuilder, cascade: Cascade, blocker: Blocker) -> Blocker:
    """Extends a blocker to the containers and controlling owners of what it holds, since they would delete that too."""
    if not blocker.holds:
        return blocker
    held = set(blocker.holds)
    for id in blocker.holds:
        if id in builder.steps and (container := builder.steps[id].container):
            held.add(container.id)
    return replace(blocker, holds=frozenset(held.union(*map(cascade.ancestors, held))))


def _note_owners_first(builder: PlanBuilder, cascade: Cascade) -> None:
    """Notes each owner that goes before its parts. The order itself shows the parts that simply follow."""
    detaching = []
    followed = []
    for id, step in builder.removing.items():
        if id not in cascade.children:
            continue
        goes_first = f"{step.record.ref} goes before the parts that it controls"
        if id in cascade.detached:
            detaching.append(f"{goes_first}: they are detached, then deleted in order")
        elif not step.cascade:
            followed.append(f"{goes_first}: they follow it")
    builder.note_some(detaching, "owners go before their parts, which are detached")
    builder.note_some(followed, "owners go before the parts that they control", is_routine=True)


def _note_exceptions(builder: PlanBuilder) -> None:
    """Adds notes for objects that are terminating already, and for targets that are absent or may be re-created."""
    note = builder.note_some
    recreated = []
    doomed = (step.record for step in builder.steps.values() if step.action is Action.KEEP and step.record.terminating)
    begun = [f"{record.ref} is already terminating, so it cannot be kept after all" for record in doomed]
    for id, step in builder.removing.items():
        record = step.record
        if record.terminating:
            begun.append(f"{record.ref} is already terminating, so nothing can be ordered before it")
        if builder.scope.members[id].named and (owners := builder.edges.of(record).owners):
            recreated += [
                f"{record.ref} is controlled by {edge.target.ref}, which stays and may create another"
                for edge in owners
                if edge.link.controlled and edge.link.tie is Tie.COLLECTOR and edge.target.id not in builder.removing
            ]
    note(begun, "objects are already terminating")
    note(recreated, "targets have a controller that stays")
    absent = builder.scope.absent
    note([f"{target} is already gone" for target in absent if target.selector is None], "targets are already gone")
    note([f"nothing matches {target}" for target in absent if target.selector is not None], "selectors match nothing")


def _note_claims_left(builder: PlanBuilder) -> None:
    """Notes the claims that outlast the workload which made them, and the flag that would take them too."""
    if builder.request.with_claims or builder.request.replay:
        return
    needs = (edge for step in builder.removing.values() for edge in builder.edges.of(step.record).dependencies)
    left = {edge.target.ref for edge in needs if edge.link.templated and edge.target.id not in builder.steps}
    if left:
        flag = builder.request.option("--with-claims")
        builder.note(f"these claims of StatefulSets stay, unless you add {flag}: {', '.join(sorted(left))}")


def _digest(builder: PlanBuilder, hooks: list[Hook]) -> str:
    """Hashes the targets, added dependents, data, policy actions and hooks. Pod churn does not change the result."""
    lines = [f"{hook} {position} {hook.fingerprint}" for position, hook in enumerate(hooks)]
    for id, step in builder.steps.items():
        member = builder.scope.members.get(id)
        switches = [c.switch.summary for c in step.pre_deletes if isinstance(c, Change) and c.record.id == id]
        listed = member and (member.named or member.drained or builder.scope.dependent_of(member) is member)
        if listed or id in builder.scope.released or step.destroys or step.leaves or switches:
            step.digest_line = f"{id} {step.action} {bool(step.destroys)} {switches}"
        if step.trashes:
            step.digest_line += f" trash {builder.request.trash}"
        if step.unlisted:
            step.digest_line += f" {id} {sorted(type.resource for type in step.unlisted)}"
    # What an accepted run has deleted still counts, or its own progress would outdate the digest that a user is given.
    gone = builder.history.gone.values() if builder.memory.consented is not None else ()
    lines += [step.digest_line for step in (*builder.steps.values(), *gone) if step.digest_line]
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]
