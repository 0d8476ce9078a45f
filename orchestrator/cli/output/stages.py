"""Sums a plan's order up as a few stages. They are only for reading: each object starts as soon as it can."""

from collections import defaultdict
from dataclasses import dataclass, field

from orchestrator.cli.output.layout import SectionEntry, by_name_or_type, by_type, wrap
from orchestrator.cli.output.terminal import count
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Barrier, Plan, Step, Wait
from orchestrator.core.model.records import Record, Trait

_MOST_STAGES = 6
_MOST_LISTED = 10
# Kubernetes makes these for its own use, and nobody thinks of them as theirs.
_BOOKKEEPING = {
    ("", "Endpoints"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("apps", "ReplicaSet"),
    ("apps", "ControllerRevision"),
}


@dataclass
class _Stage:
    label: str
    deleted: list[Record] = field(default_factory=list)
    along: list[Record] = field(default_factory=list)  # children and contents that go without a request


def stage_entries(plan: Plan, width: int, lines_each: int) -> list[SectionEntry]:
    depths = _depths(plan)
    shown = _without_bookkeeping(plan, depths)
    stages = _stages(plan, shown)
    margin = max((len(stage.label) for stage in stages), default=0) + 4
    room = width - margin
    small = lines_each > 2 and sum(len(stage.deleted) for stage in stages) <= _MOST_LISTED
    entries: list[SectionEntry] = []
    for stage in stages:
        if small:
            first, *more = (line for record in stage.deleted for line in wrap(record.ref, room, None))
        else:
            # A line break wastes up to a phrase.
            first, *more = wrap(by_name_or_type(stage.deleted, room + (lines_each - 1) * room // 2), room, lines_each)
        entry: SectionEntry = [
            [(f"  {stage.label}".ljust(margin), "bold"), first],
            *([" " * margin, line] for line in more),
        ]
        if stage.along and lines_each > 1:
            (line,) = wrap(f"taking along {by_type(stage.along, room - 13)}", room, 1)
            entry.append([" " * margin, (line, "dim")])
        entries.append(entry)
    if (hidden := len(depths) - len(shown)) and lines_each > 1:
        (line,) = wrap(f"and {count(hidden, 'object')} that Kubernetes made for its own use", width, 1, "  ")
        entries.append([[(line, "dim")]])
    return entries


def _stages(plan: Plan, depths: dict[Id, int]) -> list[_Stage]:
    last = max(depths.values(), default=0)
    # A long chain keeps its first and last stages. Those between share one.
    middle = range(_MOST_STAGES - 2, last - 1) if last > _MOST_STAGES else range(0)
    members = defaultdict(list)
    for id, depth in depths.items():
        members[middle[0] if depth in middle else depth].append(plan.steps[id])
    return [
        _stage(f"{middle[0]}-{middle[-1]}" if depth in middle else str(depth), steps)
        for depth, steps in sorted(members.items())
    ]


def _stage(label: str, steps: list[Step]) -> _Stage:
    deleted = [step.record for step in steps if step.removes and not step.cascade]
    along = [step.record for step in steps if step.cascade or not step.removes]
    # What takes them along may be bookkeeping, such as a ReplicaSet whose Deployment is gone.
    return _Stage(label, deleted, along) if deleted else _Stage(label, along)


def _without_bookkeeping(plan: Plan, depths: dict[Id, int]) -> dict[Id, int]:
    """Leave out the bookkeeping that was not asked for by name, and number the stages that remain from 1."""
    targets = {record.id for record in plan.targets}
    depths = {id: n for id, n in depths.items() if id in targets or not _is_bookkeeping(plan.steps[id].record)}
    numbers = {depth: number for number, depth in enumerate(sorted(set(depths.values())), 1)}
    return {id: numbers[depth] for id, depth in depths.items()}


def _is_bookkeeping(record: Record) -> bool:
    return record.type.key in _BOOKKEEPING or Trait.FIXTURE in record.traits


def _depths(plan: Plan) -> dict[Id, int]:
    """Number the steps by the longest chain that each waits for. What goes along shares its taker's number."""
    depths: dict[Id, int] = {}
    barriers: dict[Barrier, int] = {}

    def deepest(waits: tuple[Wait, ...]) -> int:
        return max((depths.get(wait.record.id, 0) for wait in waits), default=0)

    for id, step in plan.steps.items():
        taker = step.container or (step.owner if step.cascade else None)
        if taker and taker.id in depths:
            depths[id] = depths[taker.id]
        elif step.removes:
            barriers |= {barrier: deepest(barrier.waits) for barrier in step.barriers if barrier not in barriers}
            depths[id] = 1 + max([deepest(step.after), *(barriers[barrier] for barrier in step.barriers)])
    return depths
