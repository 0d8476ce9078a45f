"""Passes each change in the graph only to the runs that it may concern, so that many runs do not slow each other.

Invariant: a run that is not told of a change would have done nothing about it. A run's keys are what its plan read:
the objects that it met and the tags that it looked up. So a new rule in the planner needs nothing here. A new test
in `RunState.observe` or `outdates` that looks at anything else needs a key.
"""

from collections.abc import Hashable, Iterator
from itertools import chain

from orchestrator.core.graph.index import Graph, Observer, tags_of
from orchestrator.core.model.records import Record
from orchestrator.core.model.stamps import CopyStamp
from orchestrator.core.planner.history import place_of
from orchestrator.core.scheduler.invalidation import is_host, is_superficial
from orchestrator.core.scheduler.run_state import RunState

# Indexing a larger plan would stall the event loop, and there are never many of them.
_LARGEST_INDEXED = 6000


class Subscription:
    """One run's share of the changes. Its `observers` hear of them in order."""

    def __init__(self, state: RunState) -> None:
        self.state = state
        self.observers: list[Observer] = [state.observe]
        self.keys: set[Hashable] = set()


class Subscriptions:
    """Add `observe` to the graph's observers. Dicts stand for sets, so that runs are told in a fixed order."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._all: dict[Subscription, None] = {}
        self._wide: dict[Subscription, None] = {}
        self._by_key: dict[Hashable, dict[Subscription, None]] = {}

    def add(self, subscription: Subscription) -> None:
        self._all[subscription] = None

    def remove(self, subscription: Subscription) -> None:
        self._unindex(subscription)
        del self._all[subscription]

    def widen(self, subscription: Subscription) -> None:
        """Passes on every change. A plan in the making may turn out to touch anything."""
        self._wide[subscription] = None

    def narrow(self, subscription: Subscription) -> None:
        """Passes on only what may concern the run's plan as it now stands."""
        state = subscription.state
        if len(state.plan.considered) + len(state.lookups.planned) + len(state.history.gone) <= _LARGEST_INDEXED:
            self._unindex(subscription)
            for key in _keys_of_run(state):
                self._index(subscription, key)

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Passes one change in the graph to the observers of each run that it may concern."""
        record = new or old
        if record is None or len(self._wide) == len(self._all) or _concerns_all(self._graph, record, old, new):
            concerned = dict(self._all)
        else:
            concerned = dict(self._wide)
            for key in _keys_of_change(self._graph, record, old, new) if self._by_key else ():
                concerned.update(self._by_key.get(key, ()))
        for subscription in concerned:
            for observer in subscription.observers:
                observer(old, new)
            if record and record.id in subscription.state.unplanned:
                self._index(subscription, record.id)
            for tag in subscription.state.lookups.later - subscription.keys:
                self._index(subscription, tag)

    def _index(self, subscription: Subscription, key: Hashable) -> None:
        subscription.keys.add(key)
        self._by_key.setdefault(key, {})[subscription] = None

    def _unindex(self, subscription: Subscription) -> None:
        self._wide.pop(subscription, None)
        while subscription.keys:
            del self._by_key[key := subscription.keys.pop()][subscription]
            if not self._by_key[key]:
                del self._by_key[key]


def _concerns_all(graph: Graph, record: Record, old: Record | None, new: Record | None) -> bool:
    """Whether every run must hear of this change, because the index cannot tell which runs it concerns."""
    if old and new and is_superficial(old, new):
        return False
    return (
        graph.removal_is_cache_only
        or is_host(graph, record)
        or isinstance(record.stamp, CopyStamp)
        or (new is None and any(link.settle for link in record.links))
    )


def _keys_of_change(graph: Graph, record: Record, old: Record | None, new: Record | None) -> Iterator[Hashable]:
    """Yields the index keys under which to find the runs that a change concerns."""
    yield record.id
    if old and new and is_superficial(old, new):
        return
    yield from (tag for each in (old, new) if each for tag in tags_of(each))
    if new is None:
        yield from (part.id for part in graph.wanting(record.id))
    else:
        yield place_of(new)
        yield from (("in", container.id) for container in graph.containers(new))
        yield from (link.to for link in new.links if isinstance(link.to, str))
        yield from (end.id for edge in graph.edges(new) for end in (edge.source, edge.target))


def _keys_of_run(state: RunState) -> Iterator[Hashable]:
    """Yields the index keys of all the changes that this run must hear of."""
    plan = state.plan
    history = state.history
    yield from chain(plan.steps, plan.considered, state.unplanned, state.sent, state.failed)
    yield from chain(state.lookups.planned, state.lookups.later)
    yield from chain(history.gone, history.in_flight, history.returned, history.vacated)
    for id, step in plan.steps.items():
        yield from (("in", id), place_of(step.record))
        yield from (wait.record.id for wait in step.waits())
