"""Makes each kind of pre-delete write. `MAKERS` is the engine's only list of those kinds."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.pre_deletes import Change, Copy, Edit, Leave, Patch, PreDelete, Trash
from orchestrator.core.model.records import Record
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.cache.cluster import Cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import is_conflict, is_forbidden, is_missing
from orchestrator.engine.executor.patches import Switching
from orchestrator.engine.executor.remnants import record_remnant
from orchestrator.engine.executor.secret_copies import copy_secret
from orchestrator.engine.executor.trash import dated_change
from orchestrator.engine.executor.writes import Writes
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit

_PATCH_TRIES = 8


@dataclass(frozen=True)
class PreDeleteContext:
    """What a maker works with."""

    clusters: ClusterSet
    state: RunState
    writes: Writes
    switching: Switching
    before: Record  # the object whose step the write belongs to
    permit: Permit
    waits_for: Callable[[str], None]  # call it before a long wait, with the change that a controller must apply, if any
    run: str  # as `unwind restore` takes it

    def cluster_of(self, write: PreDelete) -> Cluster:
        return self.clusters.by_name[write.record.cluster]


async def make(write: PreDelete, context: PreDeleteContext) -> None:
    """Makes one write. Raises Withdrawn, StepError or KubeError."""
    maker = next(maker for kind, maker in MAKERS.items() if isinstance(write, kind))
    await maker(write, context)


async def _patch(write: Patch, context: PreDeleteContext) -> None:
    """Sends a pre-delete patch. After a conflict it reads the object and tries again, a few times at most."""
    if write.delay:
        context.waits_for("")
        await asyncio.sleep(write.delay)
    edit = write.edit_unread(context.before) or await _read_and_edit(write, context)
    tries = 0
    while edit:
        tries += 1
        try:
            await context.writes.patch(edit.verb, write.record, edit.patch, edit.why, context.permit, edit.version)
            return
        except KubeError as error:
            if is_forbidden(error) and not write.required_verb:
                return
            if tries == _PATCH_TRIES or not (is_conflict(error) or is_missing(error)):
                raise
        edit = await _read_and_edit(write, context)


async def _read_and_edit(write: Patch, context: PreDeleteContext) -> Edit | None:
    obj = await context.cluster_of(write).read(write.record)
    return write.edit(context.before, obj) if obj else None


async def _change(write: Change, context: PreDeleteContext) -> None:
    """Applies a switch to its object, with an undo note unless it will never be taken back."""
    # A volume that stays gets no undo note, since its switch is never taken back.
    noted = write.switch.purpose is not Purpose.ORPHAN or write.record.id in context.state.remaining
    await context.switching.apply(write, context.permit, noted, lambda: context.waits_for(write.switch.summary))


async def _trash(write: Trash, context: PreDeleteContext) -> None:
    await _change(await dated_change(context.clusters, write, context.run), context)


async def _copy(write: Copy, context: PreDeleteContext) -> None:
    await copy_secret(context.cluster_of(write), context.writes, write, context.permit)


async def _leave(write: Leave, context: PreDeleteContext) -> None:
    if await record_remnant(context.clusters, write, context.state.request.teardown, context.permit):
        context.writes.report("record", write.record, f"it is left behind: {write.why}")


MAKERS: dict[type[PreDelete], Callable[[Any, PreDeleteContext], Awaitable[None]]] = {
    Patch: _patch,
    Trash: _trash,  # a kind comes before the one that it subclasses
    Change: _change,
    Copy: _copy,
    Leave: _leave,
}
