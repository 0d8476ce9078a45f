"""How a run stands, and how it ended. The CLI turns this into an exit code, and the daemon into a status."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import partial

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id, Relation, Tie
from orchestrator.core.model.plan import Action, Blocker, Plan, Step
from orchestrator.core.model.records import Record
from orchestrator.core.model.stamps import CopyStamp
from orchestrator.core.model.walk import walk
from orchestrator.core.scheduler.run_state import RunState


class Result(Enum):
    PENDING = auto()  # no plan has been accepted, or the caller has paused the run
    RUNNING = auto()
    SETTLING = auto()  # its objects are gone, and a gate keeps it from saying that it is done
    DONE = auto()
    KEPT = auto()  # done, but a target stays
    DEPARTED = auto()  # done, but not as the accepted plan said
    UNSAFE = auto()  # a drain is done, and its cluster is still not safe to destroy
    REFUSED = auto()  # it met a blocker before its first write
    STOPPED = auto()  # it met a blocker after a write, timed out, or was interrupted
    CANCELLED = auto()
    EXPIRED = auto()
    FAILED = auto()  # it can never begin

    @property
    def in_receipt(self) -> str:
        """The word that a receipt has for it."""
        shared = {Result.DEPARTED: Result.KEPT, Result.UNSAFE: Result.FAILED, Result.REFUSED: Result.STOPPED}
        return shared.get(self, self).name.lower()


class RunReport(Struct, frozen=True):
    result: Result
    waiting_for: str = ""  # while it settles
    blockers: Sequence[Blocker] = ()  # those at which it stopped
    left_changed: Sequence[str] = ()  # the switches that could not be taken back when it stopped
    kept_targets: Sequence[Step] = ()
    departures: Sequence[str] = ()  # how the end differs from the accepted plan
    came_back: Sequence[str] = ()
    unlinked: Sequence[str] = ()  # the children that their owners kept, as they would have with kubectl
    risks: Mapping[str, Sequence[str]] = {}  # for each drained cluster, what destroying it would leak or lose


def final_report(
    plan: Plan,
    departures: Sequence[str] = (),
    came_back: Sequence[str] = (),
    risks: Mapping[str, Sequence[str]] | None = None,
    left_targets_out: bool = False,
    lost: Collection[Id] = (),
) -> RunReport:
    """Judges a run that has nothing more to do. `plan` is its last one."""
    risks = risks or {}
    if any(risks.values()):
        result = Result.UNSAFE
    elif plan.kept_targets or left_targets_out:
        result = Result.KEPT
    else:
        result = Result.DEPARTED if departures else Result.DONE
    kept = [step for step in plan.kept_targets if step.record.id not in lost]
    return RunReport(result, kept_targets=kept, departures=departures, came_back=came_back, risks=risks)


def find_departures(state: RunState, to_delete: Collection[Id], lost: Collection[Record]) -> list[str]:
    """Describes each object that was accepted `to_delete` and stays, and each kept one that was `lost`."""
    return [*sorted(_stayed(state, to_delete)), *sorted(_lost(state, lost))]


def collected_children(plan: Plan) -> list[Step]:
    """Returns the children that the garbage collector may take. A later plan need not detach those that this does."""
    return [step for step in plan.steps.values() if step.owner and _has_owner_reference(step.record)]


def find_unlinked(state: RunState, collected: Collection[Step]) -> tuple[list[str], set[Id]]:
    """Describes each child that its owner's finalizer kept, and returns the ids of all that stays with those."""
    graph = state.graph
    left = (step for step in collected if step.record.id in graph.records and step.record.id not in state.plan.steps)
    kept = [step for step in left if _is_released(graph.records[step.record.id])]
    texts = sorted(f"{step.record.ref} stays: {step.owner.ref} unlinked it as it went" for step in kept if step.owner)
    return texts, {part.id for part in walk((step.record for step in kept), partial(_parts_of, graph))}


def _is_released(child: Record) -> bool:
    # A run stamps each child that it unlinks itself.
    return child.stamp is None and not _has_owner_reference(child)


def _has_owner_reference(record: Record) -> bool:
    return any(link.tie is Tie.COLLECTOR for link in record.links)


def _parts_of(graph: Graph, owner: Record) -> Iterator[Record]:
    ties = (edge for edge in graph.edges(owner) if edge.link.relation is Relation.PART_OF)
    return (edge.source for edge in ties if edge.target.id == owner.id)


def _stayed(state: RunState, to_delete: Collection[Id]) -> Iterator[str]:
    """Yields a sentence for each object that was to be deleted and that the plan now keeps or leaves out."""
    graph = state.graph
    for record in filter(None, map(graph.records.get, to_delete)):
        step = state.plan.steps.get(record.id)
        if record.terminating or graph.is_losing_host(record.cluster):
            continue
        if step is None:
            yield f"{record.ref} was to be deleted, and stays: what brought it into the plan no longer does"
        elif step.action is Action.KEEP:
            yield f"{record.ref} was to be deleted, and stays: {step.reason}"


def _lost(state: RunState, lost: Collection[Record]) -> Iterator[str]:
    """Yields a sentence for each kept object that someone else deleted, unless the run has put it back."""
    copies = (step.record for step in state.history.gone.values() if step.action is Action.RESTORE)
    restored = {
        (copy.cluster, copy.type, copy.namespace, copy.stamp.original)
        for copy in copies
        if isinstance(copy.stamp, CopyStamp)
    }
    for record in lost:
        if (record.cluster, record.type, record.namespace, record.name) not in restored:
            yield f"{record.ref} was to be kept, and someone else has deleted it"
