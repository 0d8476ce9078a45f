"""The one task that plans for a run. It plans on a snapshot of the graph, in a thread, so the event loop stays free."""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Self, TypeVar

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.request import Memory, Request, Target
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.schedule import Schedule
from orchestrator.core.scheduler.subscriptions import Subscription
from orchestrator.engine.cache.clusters import PLANS_AT_ONCE, ClusterSet
from orchestrator.engine.tasks import wait_for

_THREADS = ThreadPoolExecutor(PLANS_AT_ONCE, "planner")
# Changes that no step is waiting on are collected for this many times as long as a plan takes.
_BATCH_FOR = 30
# Specs that have been read can widen the scope to others, so a plan may take this many attempts.
_ATTEMPTS = 3
_REREAD_AFTER = 2.0

_T = TypeVar("_T")


async def on_snapshot(graph: Graph, read: Callable[[Graph], _T]) -> _T:
    """Call `read` off the event loop, with the graph as it is now."""
    with graph.snapshot() as snapshot:
        return await asyncio.get_running_loop().run_in_executor(_THREADS, copy_context().run, read, snapshot)


class Planner:
    """A context manager: inside it, `state` follows the graph. `listeners` hear when its plan is outdated or new."""

    def __init__(self, state: RunState, clusters: ClusterSet) -> None:
        self.state = state
        self.listeners: list[Callable[[], None]] = []
        self.subscription = Subscription(state)
        self._clusters = clusters
        self._poked = asyncio.Event()
        self._published = asyncio.Event()
        self._begun = self._wanted = 0  # plan numbers
        self._cost = 0.0  # the CPU seconds that the last plan took
        state.on_change = self._changed

    def __enter__(self) -> Self:
        self._clusters.subscriptions.add(self.subscription)
        self._task = asyncio.create_task(self._follow())
        self._task.add_done_callback(lambda _: self._announce())
        return self

    def __exit__(self, *_: object) -> None:
        self._clusters.subscriptions.remove(self.subscription)
        self._task.cancel()

    async def catch_up(self, fully: bool = False) -> None:
        """Waits until no earlier change holds up the whole run or, with `fully`, until the plan has them all.

        Later changes do not prolong the wait, so the plan may be outdated again. Raises what planning raised.
        """
        state = self.state
        await self._clusters.settle(state.clusters)
        wanted = self._begun + 1
        while not self._task.done() and (state.behind if fully else state.outdated) and state.plan.number < wanted:
            self._wanted = max(self._wanted, wanted)
            self._poked.set()
            await self._published.wait()
        if self._task.done() and not self._task.cancelled():
            self._task.result()

    def _changed(self) -> None:
        """Wakes the planning task, and tells the listeners if the whole plan is outdated."""
        self._poked.set()
        for listener in self.listeners if self.state.outdated else ():
            listener()

    def _announce(self) -> None:
        """Wakes those who wait for a plan, and tells the listeners."""
        self._published.set()
        self._published.clear()
        for listener in self.listeners:
            listener()

    async def _follow(self) -> None:
        """Makes a new plan whenever the run's plan falls behind the graph, until it is cancelled."""
        state = self.state
        while True:
            await self._collect_changes()
            # Planning pins targets, which must not happen while their clusters are being read.
            if not state.plan.number or len(state.memory.pins) < len(state.request.targets):
                await self._clusters.settle(state.clusters)
            # The change that called for a plan may have been undone meanwhile.
            if state.behind:
                await self._plan()
            self._announce()
            # Under churn, at most half the time goes on planning.
            await asyncio.sleep(self._cost)

    async def _collect_changes(self) -> None:
        """Waits until the plan is behind, and then briefly for more changes, unless someone needs a plan now."""
        state = self.state
        while not state.behind:
            await wait_for(self._poked, _REREAD_AFTER if state.plan.unread else None)
            await self._clusters.read_specs(state.plan.unread)
        deadline = time.monotonic() + _BATCH_FOR * self._cost
        while not (state.needs_plan or self._wanted > state.plan.number) and (left := deadline - time.monotonic()) > 0:
            await wait_for(self._poked, left)

    async def _plan(self) -> None:
        """Makes a plan and publishes it. It plans again, a few times at most, if the plan needed unread specs."""
        # Reading what is certain to be in the scope first saves most runs a second attempt.
        if not self.state.plan.number:
            await self._clusters.read_specs(self._targets_and_contents())
        for _ in range(_ATTEMPTS):
            schedule = await self._attempt()
            if not (schedule.plan.unread and await self._clusters.read_specs(schedule.plan.unread)):
                break
        self.state.publish(schedule)
        self._clusters.subscriptions.narrow(self.subscription)

    def _targets_and_contents(self) -> Iterator[Record]:
        graph = self.state.graph
        for target in self.state.request.targets:
            for record in matches(graph, target) if target.cluster in graph.clusters else ():
                yield from (record, *graph.contents(record))

    async def _attempt(self) -> Schedule:
        """Plans once on a snapshot of the graph, and measures the CPU time that this takes."""

        def timed(graph: Graph) -> Schedule:
            began = time.thread_time()
            schedule = make(graph)
            self._cost = time.thread_time() - began
            return schedule

        async with self._clusters.plan_slots:
            self._begun += 1
            self._clusters.subscriptions.widen(self.subscription)
            make = self.state.begin_plan(self._begun)
            return await on_snapshot(self.state.graph, timed)


async def plan_once(clusters: ClusterSet, request: Request) -> Plan:
    """Makes one plan, with the specs in its scope read, for a command that only shows it."""
    with Planner(RunState(clusters.graph, request, Memory()), clusters) as planner:
        await planner.catch_up()
        return planner.state.plan


async def read_specs_behind(clusters: ClusterSet, record: Record) -> None:
    """Reads the specs of everything that would go with an object, since explaining it needs them."""
    await plan_once(clusters, Request((Target(record.cluster, record.type, record.namespace, record.name),)))
