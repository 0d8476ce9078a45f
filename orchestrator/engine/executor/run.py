"""Carries out one request: starts the steps that are ready, retries those that fail, and says what it waits for."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Self

from msgspec.structs import replace

from orchestrator.core.explain.causes import Why
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Action, Blocker, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE, GroupKind, describe_cluster
from orchestrator.core.model.request import Dependents, Memory, Request, Target
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.access import check_access
from orchestrator.engine.executor.errors import StepError, step_error_for
from orchestrator.engine.executor.gates.gate import Attempt, RunContext, Waiting
from orchestrator.engine.executor.gates.registry import Gates
from orchestrator.engine.executor.planner import Planner, on_snapshot
from orchestrator.engine.executor.stalls import MOST_EXPLAINED, Stall, explain_stalls
from orchestrator.engine.executor.steps import Steps
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.tasks import Tasks, together
from orchestrator.engine.teardown_spec import Requester
from orchestrator.kube.errors import KubeError
from orchestrator.kube.retry import backoff

_TENANTS_WIDTH = 6
_CONFIRM_AFTER = 2.0
_CONFIRM_AT_MOST = 30.0
_CONFIRMED_AT_ONCE = 20
_RETRY_AT_MOST = 30.0


class Run:
    """A context manager: inside it, `state` follows the graph. `changed` is set whenever there may be news.

    `may_release` says whether this process sees all that the guard holds an object for, and so may take its hold off.
    Nothing is written while `may_write` says no; call `wake` when it would say yes again.
    """

    def __init__(
        self,
        clusters: ClusterSet,
        request: Request,
        memory: Memory,
        requester: Requester | None = None,
        may_release: Callable[[Record], bool] = lambda _: False,
        may_write: Callable[[], bool] = lambda: True,
    ) -> None:
        self.state = RunState(clusters.graph, request, memory)
        self.planner = Planner(self.state, clusters)
        self.planner.subscription.observers.append(self._observe)
        self.planner.listeners.append(self.wake)
        self.writes = Writes(clusters, request.teardown, requester, request.tenant)
        self.changed = asyncio.Event()
        self.gone = 0
        self.progressed_at = time.monotonic()
        self.clusters = clusters
        self.lost: dict[Id, Record] = {}  # the objects that it was keeping when someone else deleted them
        self._context = RunContext(clusters, self.planner, self.writes, may_write, self._delete_first)
        self.gates = Gates(self._context)
        self._steps = Steps(self._context, self.gates, may_release, self._note_sent)
        self._unconfirmed: set[tuple[str, GroupKind, str]] = set()  # the places to list again before it is finished
        self._inner: Run | None = None  # the run that is deleting an object ahead of the steps
        self._may_write = may_write
        self._may_release = may_release
        self._gate_work: asyncio.Task[None] | None = None
        self._attempts: dict[Id, Attempt] = {}
        self._wake = asyncio.Event()
        self._active: dict[str, set[Id]] = {}
        self._failures: Counter[Id] = Counter()
        self._sent_at: dict[Id, float] = {}
        self._confirmed_at: dict[Id, float] = {}

    def __enter__(self) -> Self:
        self.planner.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.planner.__exit__()

    @property
    def blockers(self) -> list[Blocker]:
        forgotten = {target.cluster for target in self.state.request.targets} - self.clusters.by_name.keys()
        message = "cluster {} is no longer registered, so whether its targets are gone is unknown"
        lost = (Blocker(f"{c}:", Reason.UNREACHABLE, message.format(c)) for c in forgotten)
        blockers = [*self.state.blockers, *lost]
        gate = self.gates.before_steps()
        return [gate, *blockers] if isinstance(gate, Blocker) and gate not in blockers else blockers

    @property
    def finished(self) -> bool:
        return self._is_settled() and self.state.finished and not (self.blockers or self._unconfirmed)

    def came_back(self) -> list[str]:
        """Describes each object that the run deleted and that someone outside it has made again."""
        records = self.clusters.graph.records
        returned = (id for id in self.state.history.returned if id not in self._context.created)
        left = (records[id] for id in returned if id in records and id not in self.state.remaining)
        return [f"{each.ref} was made again by {each.manager or 'someone'}, and is left alone" for each in left]

    def record_with(self, recorder: Recorder) -> None:
        """From now on, nothing is deleted or changed before the recorder has saved it."""
        self._context.recorder = recorder
        self.writes.ledger = recorder.ledger

    def wake(self) -> None:
        self._wake.set()
        self.changed.set()
        if self._inner:
            self._inner.wake()

    async def refusals(self) -> list[Blocker]:
        """Returns the blockers that keep the run from starting, missing access rights included."""
        await self.planner.catch_up()
        refused = [] if self.blockers else await check_access(self.writes, self.state.plan)
        await self.planner.catch_up()
        return [*self.blockers, *refused]

    async def carry_out(self, patient: bool = False, until_started: bool = False) -> list[Blocker]:
        """Works until the run is finished. Unless `patient`, it stops at blockers that only the user can clear.

        Returns those blockers. With `until_started`, it also returns once only waiting is left. Safe to cancel.
        """
        state = self.state
        self.progressed_at = time.monotonic()
        for id in list(state.failed):
            state.retry(id)
        kept = (step.record for step in state.plan.steps.values() if step.action is Action.KEEP)
        self._unconfirmed.update(_place_of(record) for record in kept if not record.series)
        async with Tasks() as tasks:
            tasks.start(self._confirm_waits())
            while True:
                await self.planner.catch_up()
                self._wake.clear()
                if not self._is_settled():
                    continue  # the new plan touches another cluster
                if self._may_write() and self._pass_gates(tasks):
                    self._dispatch(tasks)
                if self._unconfirmed and state.finished:
                    await self._look_again()
                    continue
                if not state.in_hand and (self.finished or (not patient and self._is_stuck())):
                    return self.blockers
                if until_started and self._only_waits():
                    return []
                await self._wake.wait()

    async def take_back(self) -> list[str]:
        """Revert the switches on objects that will now stay. Returns what could not be reverted."""
        return await self._steps.switching.take_back(self.state)

    async def waiting(self, most: int) -> list[Stall]:
        """Returns up to `most` of the root causes that the run is waiting on, each with one of its objects."""
        gate = self.gates.before_steps()
        if isinstance(gate, Waiting) and gate.message:
            return [Stall(gate.ref, Why.IN_PROGRESS, gate.message)]
        known = [(each, self._stall_in_hand(each)) for each in islice(self.state.awaited(), MOST_EXPLAINED + 1)]
        awaited = [record for record, stall in known if stall is None]
        explain = partial(explain_stalls, awaited=awaited, plan=self.state.plan, blockers=self.state.blockers)
        async with self.clusters.explain_slot:
            explained = await on_snapshot(self.clusters.graph, explain)
        return [*explained, *(stall for _, stall in known if stall)][:most]

    async def _look_again(self) -> None:
        """Lists where objects went or are kept. A watch may not yet have shown that one was put back, or deleted."""
        graph, places = self.clusters.graph, set(self._unconfirmed)
        try:
            await together(
                self.clusters.by_name[name].list_again(kind, namespace)
                for name, kind, namespace in places
                if name in graph.clusters and graph.clusters[name].contact is Contact.READY
                if not graph.is_losing_host(name)
            )
        except KubeError:
            await asyncio.sleep(_CONFIRM_AFTER)
        else:
            self._unconfirmed -= places

    def _only_waits(self) -> bool:
        """Whether all that remains will go without a further write. A kept part may need one once its owner is gone."""
        state, steps = self.state, self.state.plan.steps
        if state.in_hand or state.behind or self.blockers:
            return False
        started = all(id in state.sent or steps[id].cascade or steps[id].record.terminating for id in state.remaining)
        return started and not any(step.action is Action.KEEP for step in steps.values())

    def _is_stuck(self) -> bool:
        """Whether nothing more will happen unless the user acts."""
        return self.state.stuck or isinstance(self.gates.before_steps(), Blocker)

    def _pass_gates(self, tasks: Tasks) -> bool:
        """Returns whether steps may be handed out. If a gate is waiting, it starts that gate's work."""
        answer = self.gates.before_steps()
        if self._gate_work and not self._gate_work.done():
            if answer is None:
                self._gate_work.cancel()
            return False
        if isinstance(answer, Waiting):
            self._gate_work = tasks.start(answer.work())
            self._gate_work.add_done_callback(lambda _: self._wake.set())
        return answer is None

    async def _delete_first(self, target: Target) -> list[Blocker]:
        """Deletes an object ahead of the steps, in a run of its own that has this one's policies and consent."""
        request, memory = self.state.request, self.state.memory
        waived = (*request.ignore_dependents, *request.targets, *request.releases)
        request = replace(request, targets=(target,), dependents=Dependents.BLOCK, ignore_dependents=waived)
        memory = Memory(consented=set(memory.consented or ()), kept=set(memory.kept), floors=dict(memory.floors))
        with Run(self.clusters, request, memory, None, self._may_release, self._may_write) as inner:
            self._inner = inner
            inner.writes.ledger = self.writes.ledger
            try:
                return await inner.refusals() or await inner.carry_out()
            finally:
                self.writes.attempts += inner.writes.attempts
                self._inner = None

    def _stall_in_hand(self, record: Record) -> Stall | None:
        """Returns what the worker on this object is waiting for, or None if there is no worker or no known wait."""
        if (attempt := self._attempts.get(record.id)) is None:
            return None
        _, answer = self.gates.before_delete(attempt) or (None, None)
        if isinstance(answer, Waiting) and answer.message:
            return Stall(answer.ref or record.ref, Why.IN_PROGRESS, answer.message)
        if record.id in self._active.get(record.cluster, ()):
            return Stall(record.ref, Why.IN_PROGRESS, f"waiting for {describe_cluster(record.cluster)} to answer")
        if change := attempt.awaited_change:
            return Stall(record.ref, Reason.NOT_SETTLED, f"waiting for its controller to apply: {change}")
        return None

    def _is_settled(self) -> bool:
        return self.clusters.is_settled(self.state.clusters)

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Counts the objects that go, notes the kept ones that are lost, and wakes the run if a step may be free."""
        state = self.state
        if old and not new and (step := state.history.gone.get(old.id)):
            self._count_gone(step, old)
        elif old and not old.terminating and (new is None or new.terminating):
            self._note_if_lost(old)
        if old and (new is None or new.terminating) and old.id in state.plan.steps:
            self.wake()
        elif old and not new and (state.has_queued_steps or state.finished):
            self._wake.set()  # an object outside the plan has gone, which may free a step or finish the run

    def _count_gone(self, step: Step, record: Record) -> None:
        """Records that a step's object has gone and, once the run has begun, reports it as progress."""
        if not (record.series or self._goes_with_namespace(record)):
            self._unconfirmed.add(_place_of(record))
        self.progressed_at = time.monotonic()
        if self.state.memory.consented is None:
            return  # the run has not begun, so this is not its progress
        self.gone += 1
        sent = self._sent_at.pop(record.id, None)
        seconds = None if sent is None else self.progressed_at - sent
        self.clusters.monitor.gone(step, seconds, self.state.request.teardown)

    def _note_if_lost(self, record: Record) -> None:
        """Remembers a kept object that has been deleted. A controller replaces its Pods, so those do not count."""
        step = self.state.plan.steps.get(record.id)
        if step and step.action is Action.KEEP and not (record.series or self.clusters.graph.removal_is_cache_only):
            self.lost[record.id] = record

    def _note_sent(self, id: Id) -> None:
        self._sent_at[id] = time.monotonic()

    def _goes_with_namespace(self, record: Record) -> bool:
        namespace = self.clusters.graph.find(record.cluster, NAMESPACE, "", record.namespace)
        return namespace is not None and namespace.id in self.state.remaining

    def _dispatch(self, tasks: Tasks) -> None:
        """Runs queue for a cluster's request slots in turn, so a small one is never starved."""
        for cluster in self.clusters.by_name:
            width = _TENANTS_WIDTH if self.state.request.tenant else self.clusters.by_name[cluster].width
            active = self._active.setdefault(cluster, set())
            while len(active) < width and (step := self.state.take(cluster)):
                active.add(step.record.id)
                task = tasks.start(self._work(tasks, step))
                task.add_done_callback(lambda _, record=step.record: self._hand_back(record))  # type: ignore[misc]

    async def _work(self, tasks: Tasks, step: Step) -> None:
        """Makes one attempt at a step. If that fails, it reports the failure and schedules a retry."""
        record = step.record

        def give_up_slot() -> None:
            self._active[record.cluster].discard(record.id)
            self.wake()

        attempt = self._attempts[record.id] = Attempt(step, give_up_slot)
        try:
            await self._steps.work(attempt)
        except Withdrawn:
            # Whatever withdrew it may be a watch event that is still on its way.
            await asyncio.sleep(0.01)
        except (StepError, KubeError) as error:
            failures = self._failures[record.id] = self._failures[record.id] + 1
            blocker = (error if isinstance(error, StepError) else step_error_for(record, error, failures)).blocker
            self.state.release(record.id, blocker)
            self.clusters.monitor.failed(step, blocker, self.state.request.teardown)
            tasks.start(self._retry(record.id, backoff(failures + 1, error, longest=_RETRY_AT_MOST)))
        finally:
            del self._attempts[record.id]

    def _hand_back(self, record: Record) -> None:
        """Frees a step's slot. It is a done-callback, since a task that is cancelled early runs no `finally`."""
        self._active[record.cluster].discard(record.id)
        self.state.release(record.id)
        self.wake()

    async def _retry(self, id: Id, seconds: float) -> None:
        await asyncio.sleep(seconds)
        self.state.retry(id)
        self.wake()

    async def _confirm_waits(self) -> None:
        """A watch that has fallen silent looks like a slow finalizer, so long waits are checked with the server."""
        while True:
            await asyncio.sleep(min(_CONFIRM_AT_MOST, max(_CONFIRM_AFTER, self._stalled() / 4)))
            if self._stalled() < _CONFIRM_AFTER or not self._is_settled():
                continue
            awaited = sorted(self.state.awaited(), key=lambda record: self._confirmed_at.get(record.id, 0))
            for record in awaited[:_CONFIRMED_AT_ONCE]:
                self._confirmed_at[record.id] = time.monotonic()
                if (cluster := self.clusters.by_name.get(record.cluster)) and not cluster.view.error:
                    with suppress(KubeError):
                        await cluster.read(record)

    def _stalled(self) -> float:
        return time.monotonic() - self.progressed_at


def _place_of(record: Record) -> tuple[str, GroupKind, str]:
    return (record.cluster, record.type.key, record.namespace)
