"""Patches an object ahead of its deletion (a switch), and reverts the patch if the object stays.

The note that says how to revert a switch is written in the same patch, so a crash cannot leave one without the other.
"""

import asyncio
import time
from collections.abc import Callable, Collection
from typing import Any

import msgspec

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import Id, Tie
from orchestrator.core.model.patches import (
    UNDO_ANNOTATION,
    Purpose,
    Switch,
    Undo,
    as_merge_patch,
    contains_patch,
    inverse_patch,
)
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import StepError, is_conflict
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.tasks import listening, wait_for
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.kube.transport import Permit
from orchestrator.packs.kubernetes.kinds import RBAC, SECRET

_PATCHES = 3
_CONFLICTS = 10
_READ_EVERY = 2.0
# A switch that makes something survive is never taken back: its claim or its owner may already be going.
_TAKEN_BACK = (Purpose.LIFT, Purpose.PREPARE, Purpose.DETACH, Purpose.PAUSE)


class Switching:
    def __init__(self, clusters: ClusterSet, writes: Writes, note: Callable[[str], None]) -> None:
        self._clusters = clusters
        self._graph = clusters.graph
        self._writes = writes
        self._note = note

    async def apply(self, change: Change, permit: Permit, noted: bool, idle: Callable[[], None]) -> None:
        """Returns with the switch verified on the version that the graph holds. `idle` is called before each wait."""
        switch = change.switch
        deadline = time.monotonic() + switch.timeout
        patches = conflicts = 0
        while (obj := await self._read(change.record)) and (record := self._graph.records.get(change.record.id)):
            undo = next((undo for undo in record.undo if _same(undo.switch, switch)), None)
            if _version(obj) != record.version:
                if (conflicts := conflicts + 1) > _CONFLICTS:
                    raise Withdrawn
            elif record.terminating and switch.purpose in (Purpose.LIFT, Purpose.PREPARE):
                return
            elif not contains_patch(obj, switch.patch):
                if patches == _PATCHES:
                    self._give_up(record, switch, "something keeps reverting the change")
                    return
                patch = as_merge_patch(obj, switch.patch)
                patch = _with_notes(patch, _notes(record, switch, obj, undo)) if noted else patch
                if await self._send(record, switch, patch, permit, may_conflict=conflicts < _CONFLICTS):
                    patches += 1
                else:
                    conflicts += 1
            elif unmet := [check for check in switch.until if not check.holds(obj, undo.before if undo else None)]:
                if time.monotonic() >= deadline:
                    self._give_up(record, switch, f"timed out after {switch.timeout:g}s, waiting until {unmet[0]}")
                    return
                idle()
                await self._next_change(record, min(_READ_EVERY, deadline - time.monotonic()))
                conflicts = 0
            else:
                return

    async def revert(self, record: Record, purposes: Collection[Purpose], permit: Permit) -> None:
        """Take back the switches with these purposes. A field that someone has since changed is left to them."""
        # Whoever can annotate an object can write a note, and Unwind may grant rights that they cannot.
        if record.type.group == RBAC:
            return
        conflicts = 0
        # Each pass takes one switch back, or meets a conflict.
        for _ in range(len(record.undo) + _CONFLICTS):
            obj = await self._read(record)
            if obj is None or (now := self._graph.records.get(record.id)) is None:
                return
            due = [undo for undo in now.undo if undo.switch.purpose in purposes]
            if not due:
                return
            patch = as_merge_patch(obj, due[-1].patch) if contains_patch(obj, due[-1].switch.patch) else {}
            patch = _with_notes(patch, [undo for undo in now.undo if undo is not due[-1]])
            try:
                await self._writes.patch("revert", now, patch, f"undo: {due[-1].switch.summary}", permit, _version(obj))
            except KubeError as error:
                if not is_conflict(error) or (conflicts := conflicts + 1) == _CONFLICTS:
                    raise

    async def take_back(self, state: RunState) -> list[str]:
        """Reverts the switches on each object of the plan that has not begun to go. Returns the failures."""
        graph = self._graph
        failed = []
        for id in list(state.plan.steps):
            if (record := graph.records.get(id)) and any(undo.switch.purpose in _TAKEN_BACK for undo in record.undo):

                def permit(id: Id = id) -> None:
                    if id not in graph.records or id in state.sent or is_doomed(graph, graph.records[id]):
                        raise Withdrawn

                try:
                    await self.revert(record, _TAKEN_BACK, permit)
                except Withdrawn:
                    continue
                except KubeError as error:
                    undone = "; ".join(undo.switch.summary for undo in record.undo)
                    failed.append(f"{record.ref} is left changed ({undone}): {error}")
        return failed

    async def _send(self, record: Record, switch: Switch, patch: Object, permit: Permit, may_conflict: bool) -> bool:
        """Patches this version of an object. Returns False on a conflict, if one is still allowed."""
        try:
            await self._writes.patch("change", record, patch, switch.summary, permit, record.version)
        except KubeError as error:
            if may_conflict and is_conflict(error):
                return False
            raise
        return True

    async def _read(self, record: Record) -> Object | None:
        return await self._clusters.by_name[record.cluster].read(record, full=record.type.key != SECRET)

    def _give_up(self, record: Record, switch: Switch, why: str) -> None:
        """Fails the step for a switch that did not take effect, or only adds a note if its rule allows that."""
        message = f"could not {switch.summary}: {why}"
        if switch.blocks:
            remedy = f"see what its controller reports: {kubectl('describe', record)}"
            raise StepError(record, Reason.NOT_SETTLED, message, remedy)
        self._note(f"{record.ref}: {message}; going on, as its rule allows")

    async def _next_change(self, record: Record, seconds: float) -> None:
        """Waits until the object changes or goes, for at most `seconds`."""
        changed = asyncio.Event()

        def observe(old: Record | None, _: Record | None) -> None:
            if old and old.id == record.id:
                changed.set()

        with listening(self._graph.observers, observe):
            await wait_for(changed, seconds)


def is_doomed(graph: Graph, record: Record) -> bool:
    """Whether an object has begun to go, or the garbage collector or its container may take it at any moment."""
    family = [record]
    seen = {record.id}
    for member in family:
        if any(each.terminating for each in (member, *graph.containers(member))):
            return True
        for link in member.links:
            if link.tie is Tie.COLLECTOR and not link.reverse:
                if not (owners := graph.tagged(link.to)):
                    return True
                family += [owner for owner in owners if owner.id not in seen]
                seen.update(owner.id for owner in owners)
    return False


def _same(one: Switch, other: Switch) -> bool:
    return (one.purpose, one.summary) == (other.purpose, other.summary)


def _version(obj: Object) -> str:
    return str(obj["metadata"]["resourceVersion"])


def _notes(record: Record, switch: Switch, obj: Object, earlier: Undo | None) -> list[Undo]:
    """Returns the object's undo notes, with the one for this switch added or replaced."""
    before = {check.path: check.read(obj) for check in switch.until if check.test == "changed"}
    undo = Undo(switch, earlier.patch if earlier else inverse_patch(obj, switch.patch), before)
    return [*(other for other in record.undo if other is not earlier), undo]


def _with_notes(patch: dict[str, Any], notes: list[Undo]) -> Object:
    """Extends a patch so that it also writes the undo annotation, or removes it if there are no notes."""
    metadata = patch.get("metadata") or {}
    text = msgspec.json.encode(notes).decode() if notes else None
    annotations = {**(metadata.get("annotations") or {}), UNDO_ANNOTATION: text}
    return {**patch, "metadata": {**metadata, "annotations": annotations}}
