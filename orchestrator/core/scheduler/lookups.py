"""Decides which pivotal objects matter to a plan.

A pivotal object, such as a RoleBinding, can add an edge between two others without having an edge to either. The
inference that adds the edge must find that object by a tag. So it matters only if the plan looked up one of its tags.
"""

from collections.abc import Collection

from orchestrator.core.graph.index import Graph, Query, tags_of
from orchestrator.core.model.links import Tag
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Record, Trait

# Asking more than this on the event loop would cost more than planning again in a thread.
_MOST_QUERIES_ASKED = 50


class Lookups:
    """The tags that a plan looked up, and those that it would look up if it were made now."""

    def __init__(self, plan: Plan, queries: Collection[Query] = ()) -> None:
        self._direct = plan.lookups
        self._queries = queries
        self.planned = plan.lookups.union(*(query.lookups for query in queries)) if queries else plan.lookups
        self.later: set[Tag] = set()

    def find(self, *records: Record | None) -> bool:
        return any(tag in self.planned or tag in self.later for each in records if each for tag in tags_of(each))

    def find_workload(self, old: Record | None, new: Record | None) -> bool:
        """Whether a workload joins or leaves those that were looked up. Even a bare Pod can outrank an operator."""
        before, after = ({*each.tags} if each and Trait.WORKLOAD in each.traits else set() for each in (old, new))
        return any(tag in self.planned or tag in self.later for tag in before ^ after)

    def survive(self, graph: Graph, old: Record, new: Record) -> bool:
        """Whether an edit changes nothing that was looked up: only queries found the object, and they answer alike."""
        tags = {new.id, *tags_of(old), *tags_of(new)}
        if not (tags.isdisjoint(self._direct) and tags.isdisjoint(self.later)):
            return False
        affected = [query for query in self._queries if not tags.isdisjoint(query.lookups)]
        return len(affected) <= _MOST_QUERIES_ASKED and all(_answers_alike(graph, query) for query in affected)

    def follow(self, graph: Graph, record: Record) -> None:
        """Adds the lookups for an object that came or changed after the plan. It may get an edge to the scope later."""
        graph.recording(self.later).edges(record)


def _answers_alike(graph: Graph, query: Query) -> bool:
    lookups: set[Tag] = set()
    return query.ask(graph.recording(lookups)) == query.answer and lookups <= query.lookups
