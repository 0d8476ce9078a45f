"""Order that no edge states: in a Namespace, what an operator must finalize goes before what is beside it."""

from collections import defaultdict
from collections.abc import Iterable

from orchestrator.core.cycles import Order
from orchestrator.core.draft import Draft
from orchestrator.core.links import Id
from orchestrator.core.plan import Gate, Step, Wait
from orchestrator.core.records import Trait
from orchestrator.core.survey import REAL_NEEDS

_Place = tuple[str, str]


def add_gates(draft: Draft, order: Order) -> None:
    """Gates are the weakest order of all: a step that a gate's own members wait for is let through."""
    neighbours: dict[_Place, list[Step]] = defaultdict(list)
    operated: dict[_Place, dict[Id, Step]] = defaultdict(dict)
    for id, step in draft.removing.items():
        record = step.record
        if Trait.OPERATED in record.traits:
            operated[record.cluster, record.namespace][id] = step
            for edge in draft.survey.of(record).dependencies:
                if edge.link.deep and edge.link.strength in REAL_NEEDS and Trait.WORKLOAD in edge.target.traits:
                    operated[edge.target.cluster, edge.target.namespace][id] = step
        elif record.namespace and not step.cascade:
            neighbours[record.cluster, record.namespace].append(step)

    for place, steps in sorted(neighbours.items()):
        namespace = draft.survey.namespace(steps[0].record)
        emptied = namespace is not None and namespace.id in draft.steps
        waiters = steps if emptied else [step for step in steps if Trait.CREDENTIALS in step.record.traits]
        _gate(draft, order, operated[place].values(), waiters, "its operator may need this to clear a finalizer")
        if namespace and emptied and namespace.id not in draft.removing:
            # With no Namespace deletion to sweep up, what workloads write, such as Leases, has to outlast them.
            workloads = [step for step in steps if Trait.WORKLOAD in step.record.traits]
            rest = [step for step in steps if Trait.WORKLOAD not in step.record.traits]
            _gate(draft, order, workloads, rest, "it could create this again")


def _gate(draft: Draft, order: Order, members: Iterable[Step], waiters: list[Step], reason: str) -> None:
    gate = Gate(tuple(Wait(step.record, reason) for step in members))
    if not (gate.waits and waiters):
        return
    pending = [wait.record.id for wait in gate.waits]
    earlier, passed = set(pending), set[Gate]()
    while pending:
        id = pending.pop()
        gates = set(draft.steps[id].gates) - passed if id in draft.steps else set()
        passed |= gates
        fresh = {*order[id], *(wait.record.id for other in gates for wait in other.waits)} - earlier
        earlier |= fresh
        pending.extend(fresh)
    for step in waiters:
        if step.record.id not in earlier:
            step.gates += (gate,)
