"""Decides which old runs to remove, for any store."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.references import HUB, parse_ref
from orchestrator.core.model.trash import TRASHED
from orchestrator.packs.kubernetes.kinds import VOLUME


class Usage(NamedTuple):
    run: str
    age: float  # seconds since it was last written
    size: int
    in_use: bool = False


def expired(runs: Iterable[Usage], seconds: float, size: int) -> Iterator[str]:
    """Yields the runs that are too old, and the oldest that exceed the size. The newest may have any size."""
    total = 0
    for position, usage in enumerate(sorted(runs, key=lambda usage: usage.age)):
        total += usage.size
        if not usage.in_use and (usage.age > seconds or (position and total > size)):
            yield usage.run


def may_be_in_trash(graph: Graph, volume_ref: str) -> bool:
    """Whether a volume that a receipt names may still need its run's backup. One that is out of sight may."""
    ref = parse_ref(volume_ref)
    cluster = ref.cluster or HUB
    view = graph.clusters.get(cluster)
    if view is None or not view.can_see(VOLUME, ""):
        return view is None or not graph.has_ended(cluster)
    volume = graph.find(cluster, VOLUME, "", ref.name)
    return volume is not None and TRASHED in volume.tags
