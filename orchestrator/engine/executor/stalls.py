"""Says why a run stands still: one sentence for each root cause, however many objects it holds. No I/O."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause, Explanation, State, Why
from orchestrator.core.explain.explainer import Explainer
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.packs.diagnosis.doctor import for_all_alike, for_all_finalizers
from orchestrator.packs.diagnosis.holds import Diagnosis

# The objects beyond these are neither explained nor counted.
MOST_EXPLAINED = 50


class Stall(Struct, frozen=True):
    ref: str
    reason: Why | Reason
    message: str
    remedy: str = ""  # the message ends with it


def explain_stalls(graph: Graph, awaited: Iterable[Record], plan: Plan, blockers: list[Blocker]) -> list[Stall]:
    """Takes the objects that the run waits for. Given more than MOST_EXPLAINED, it says that its counts may be low."""
    diagnosis = Diagnosis(graph, running=True)
    records = [graph.records[each.id] for each in awaited if each.id in graph.records]
    alike: dict[tuple[str, str], list[tuple[Record, Cause]]] = defaultdict(list)
    finalizers: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record in records[:MOST_EXPLAINED]:
        roots = Explainer(graph, diagnosis, plan, blockers).explain(record).roots
        root = roots[0] if roots else _unhindered(graph, record, plan)
        alike[record.cluster, root.key].append((record, root))
        for each in roots:
            finalizers[record.cluster, each.key].add(each.finalizer)
    stalls = []
    for held in sorted(alike.values(), key=lambda held: held[0][1].rank):
        record, root = held[0]
        root = for_all_finalizers(root, finalizers[record.cluster, root.key])
        if len(held) > 1:
            more = f"{'at least ' if len(records) > MOST_EXPLAINED else ''}{len(held)} objects wait for this"
            root = for_all_alike(replace(root, message=f"{root.message} ({more})"))
        summary = Explanation(record.ref, State.WAITING, (root,)).summary
        stalls.append(Stall(record.ref, root.reason, summary, root.remedy))
    return stalls


def _unhindered(graph: Graph, record: Record, plan: Plan) -> Cause:
    """Describes an object that nothing holds. If it is outside the scope, the run waits for someone to delete it."""
    needed = (edge.target for edge in graph.edges(record) if edge.source.id == record.id)
    if record.id in plan.steps:
        return Cause(record.ref, Why.WAITS, f"{record.ref} is next to go", culprit="next")
    target = next((each.ref for each in needed if each.id in plan.steps), "what this run deletes")
    message = f"{record.ref} still needs {target}, so this run waits until someone deletes it"
    return Cause(record.ref, Why.WAITS, message, f"to do so: {unwind('delete', record.ref)}")
