"""From a graph and a request to a plan. The cost follows the scope and its neighbours, not the cluster."""

import hashlib
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from orchestrator.core.chores import assign_chores
from orchestrator.core.cycles import Order, peel
from orchestrator.core.draft import Draft
from orchestrator.core.families import Families
from orchestrator.core.gates import add_gates
from orchestrator.core.graph import Graph
from orchestrator.core.history import History
from orchestrator.core.links import Id, Tie
from orchestrator.core.order import build_order
from orchestrator.core.plan import Action, Blocker, Change, Gate, Plan, Step, Wait
from orchestrator.core.refusals import check_steps
from orchestrator.core.request import Memory, Request
from orchestrator.core.rulings import Level, Policy, Ruling
from orchestrator.core.survey import Survey
from orchestrator.core.unknowns import check_coverage

_EXCEPTIONS_SHOWN = 5


def make_plan(graph: Graph, request: Request, memory: Memory | None = None, history: History | None = None) -> Plan:
    """Pins the targets in `memory` the first time that they can be resolved."""
    draft = Draft(Survey(graph, request), memory or Memory(), history or History())
    families = Families(draft)
    order = build_order(draft, families)
    assign_chores(draft, families)
    add_gates(draft, order)
    check_steps(draft)
    check_coverage(draft)
    _note_exceptions(draft, families)

    for id, step in draft.removing.items():
        step.after = tuple(Wait(graph.records[first], arc.reason) for first, arc in order[id].items())
    examined, considered = draft.survey.footprint()
    blockers = {_widen(draft, families, blocker) for blocker in draft.blockers}
    kept_along = {
        id
        for id, kept in draft.scope.kept.items()
        if id in draft.steps and not kept.as_container and draft.policies.policy(graph.records[id]) is not Policy.RETAIN
    }
    return Plan(
        steps={step.record.id: step for step in _in_order(draft, order)},
        targets=[member.record for member in draft.scope.members.values() if member.named],
        blockers=sorted(blockers, key=lambda blocker: (blocker.reason, blocker.ref, blocker.message)),
        notes=list(draft.notes),
        digest=_digest(draft),
        examined=examined,
        considered=considered,
        contested=draft.contested.union(*(blocker.holds or () for blocker in blockers)),
        wary=draft.wary,
        kept_along=kept_along,
        safeguards=dict(_safeguards(draft, kept_along)) if request.teardown else {},
    )


def _in_order(draft: Draft, order: Order) -> Iterator[Step]:
    """By the length of the longest chain that each waits for, then by name."""
    earlier: dict[Id, Collection[Id]] = dict(order)
    gates: dict[Gate, Id] = {}
    for id, step in draft.removing.items():
        if step.gates:
            earlier[id] = [*order[id], *(gates.setdefault(gate, f"gate {len(gates)}") for gate in step.gates)]
    for gate, node in gates.items():
        earlier[node] = [wait.record.id for wait in gate.waits]
    depth: dict[Id, int] = {}
    for id in reversed(peel(earlier)):
        depth[id] = 1 + max(map(depth.__getitem__, earlier[id]), default=0)
    yield from sorted(draft.removing.values(), key=lambda step: (depth[step.record.id], _by_name(step)))
    for action in (Action.CONTAINED, Action.KEEP):
        yield from sorted((step for step in draft.steps.values() if step.action is action), key=_by_name)


def _safeguards(draft: Draft, kept_along: set[Id]) -> Iterator[tuple[Id, Ruling]]:
    """What another run could not work out: this one's flags, and what it keeps for the sake of its own scope."""
    source = f"overlapping teardown {draft.request.teardown}"
    for id, step in draft.steps.items():
        if id in kept_along:
            yield id, Ruling(Policy.RETAIN, source, Level.RUN)
        elif policy := draft.policies.only_here(step.record):
            yield id, Ruling(policy, source, Level.RUN)
    for id in draft.scope.kept.keys() - draft.steps.keys():
        if policy := draft.policies.only_here(draft.graph.records[id]):
            yield id, Ruling(policy, source, Level.RUN)


def _by_name(step: Step) -> tuple[str, str, str, str]:
    record = step.record
    return (record.cluster, record.namespace, record.type.kind, record.name)


def _widen(draft: Draft, families: Families, blocker: Blocker) -> Blocker:
    """Holding an object means holding whatever would take it along: its container, and its controlling owners."""
    if not blocker.holds:
        return blocker
    held = set(blocker.holds)
    for id in blocker.holds:
        if id in draft.steps and (container := draft.steps[id].container):
            held.add(container.id)
    return replace(blocker, holds=frozenset(held.union(*map(families.ancestors, held))))


def _note_exceptions(draft: Draft, families: Families) -> None:
    def note(texts: list[str], rest: str) -> None:
        for text in texts[:_EXCEPTIONS_SHOWN]:
            draft.note(text)
        if len(texts) > _EXCEPTIONS_SHOWN:
            draft.note(f"{len(texts) - _EXCEPTIONS_SHOWN} more {rest}")

    leaders, recreated = [], []
    doomed = (step.record for step in draft.steps.values() if step.action is Action.KEEP and step.record.terminating)
    begun = [f"{record.ref} is already terminating, so it cannot be kept after all" for record in doomed]
    for id, step in draft.removing.items():
        record = step.record
        if id in families.children and (id in families.detached or not step.cascade):
            how = "they are detached, then deleted in order" if id in families.detached else "they follow it"
            leaders.append(f"{record.ref} goes before the parts that it controls: {how}")
        if record.terminating:
            begun.append(f"{record.ref} is already terminating, so nothing can be ordered before it")
        if draft.scope.members[id].named:
            recreated += [
                f"{record.ref} is controlled by {edge.target.ref}, which stays and may create another"
                for edge in draft.survey.of(record).owners
                if edge.link.controlled and edge.link.tie is Tie.COLLECTOR and edge.target.id not in draft.removing
            ]
    note(leaders, "owners go before the parts that they control")
    note(begun, "objects are already terminating")
    note(recreated, "targets have a controller that stays")
    note([f"{target} is already gone" for target in draft.scope.absent], "targets are already gone")


def _digest(draft: Draft) -> str:
    """Covers targets, data and policy actions. Pods come and go without changing it."""
    lines = []
    for id, step in draft.steps.items():
        member = draft.scope.members.get(id)
        switches = [c.switch.summary for c in step.chores if isinstance(c, Change) and c.record.id == id]
        if (member and member.named) or step.destroys or step.leaves or switches:
            lines.append(f"{id} {step.action} {bool(step.destroys)} {switches}")
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]
