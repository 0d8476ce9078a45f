"""Makes pre-delete writes. Most kinds state their own calls; `_MAKERS` lists those that need more of the engine."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.pre_deletes import Call, Calls, Change, Copy, Edit, Leave, PreDelete, Read, Trash
from orchestrator.core.model.records import Record
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.executor.errors import is_conflict, is_forbidden, is_missing
from orchestrator.engine.executor.gates.gate import RunContext
from orchestrator.engine.executor.remnants import record_remnant
from orchestrator.engine.executor.secret_copies import copy_secret
from orchestrator.engine.executor.trash import dated_change
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError, Unreachable
from orchestrator.kube.transport import Permit

_MOST_TRIES = 8


@dataclass(frozen=True)
class PreDeleteContext:
    """What a maker works with."""

    run: RunContext
    before: Record  # the object whose step the write belongs to
    permit: Permit
    # Call it before a long wait, with the change that a controller must apply, if any.
    waits_for: Callable[[str], None] = lambda _: None

    def cluster_of(self, record: Record) -> Cluster:
        return self.run.clusters.by_name[record.cluster]


async def make(write: PreDelete, context: PreDeleteContext) -> None:
    """Makes one write. Raises Withdrawn, StepError or KubeError."""
    maker = next(maker for kind, maker in _MAKERS.items() if isinstance(write, kind))
    await maker(write, context)


async def _calls(write: Calls, context: PreDeleteContext) -> None:
    """Makes a write's calls. After a conflict it starts again, a few times at most, unless the object has gone."""
    if write.delay:
        context.waits_for("")
        await asyncio.sleep(write.delay)
    for tries in count(1):
        try:
            await _make_each_call(write, context)
            return
        except KubeError as error:
            if is_forbidden(error) and not write.required_verb:
                return
            if tries == _MOST_TRIES or not (is_conflict(error) or is_missing(error)):
                raise
        if await context.cluster_of(write.record).read(write.record) is None:
            return


async def _make_each_call(write: Calls, context: PreDeleteContext) -> None:
    calls = write.calls(context.before)
    answer = None
    with suppress(StopIteration):
        while True:
            answer = await _call(calls.send(answer), write.record, context)


async def _call(call: Call, record: Record, context: PreDeleteContext) -> Object | None:
    """Makes one call on, or beside, the write's object."""
    writes = context.run.writes
    if isinstance(call, Read):
        return await context.cluster_of(call.record).read(call.record, call.full)
    if isinstance(call, Edit):
        return await writes.patch(call.verb, record, call.patch, call.why, context.permit, call.version)
    if (informer := context.cluster_of(record).informer(call.kind, record.namespace)) is None:
        raise Unreachable(f"the cluster of {record.ref} does not serve {call.kind[1]} at present")
    return await writes.create(call.verb, record, informer.api, call.body, call.why, context.permit)


async def _change(write: Change, context: PreDeleteContext) -> None:
    """Applies a switch to its object, with an undo note unless it will never be taken back."""
    run = context.run
    # A volume that stays gets no undo note, since its switch is never taken back.
    noted = write.switch.purpose is not Purpose.ORPHAN or write.record.id in run.planner.state.remaining
    await run.switching.apply(write, context.permit, noted, lambda: context.waits_for(write.switch.summary))


async def _trash(write: Trash, context: PreDeleteContext) -> None:
    run = context.run
    now = await run.trash_clock.now(context.cluster_of(write.record))
    volume = run.clusters.graph.records.get(write.record.id, write.record)
    name = run.recorder.receipt.run if run.recorder else ""
    await _change(dated_change(write, volume, name, now), context)


async def _copy(write: Copy, context: PreDeleteContext) -> None:
    await copy_secret(context.cluster_of(write.record), context.run.writes, write, context.permit)


async def _leave(write: Leave, context: PreDeleteContext) -> None:
    run = context.run
    if await record_remnant(run.clusters, write, run.planner.state.request.teardown, context.permit):
        run.writes.report("record", write.record, f"it is left behind: {write.why}")


_MAKERS: dict[type[PreDelete], Callable[[Any, PreDeleteContext], Awaitable[None]]] = {
    Calls: _calls,
    Trash: _trash,  # a kind comes before the one that it subclasses
    Change: _change,
    Copy: _copy,
    Leave: _leave,
}
