"""Reconciles one Teardown or TeardownRequest, from its creation to its end.

Each pass reads the spec afresh, decides whether the run may go on, and reports. The checkpoint is saved before the run
makes its first write, so that whoever leads next goes on with the same targets and the same consent.
"""

import asyncio
import time
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from typing import Any

from orchestrator.core.model.links import identify
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, InputError, UnknownType, parse_ref
from orchestrator.daemon.controllers.backups import Recording
from orchestrator.daemon.controllers.checkpoint import Checkpoint, open_checkpoint, store_of
from orchestrator.daemon.controllers.finalizer import has_finalizer, set_finalizer
from orchestrator.daemon.controllers.overlaps import Overlaps, preview_run
from orchestrator.daemon.controllers.status import brief, now
from orchestrator.daemon.controllers.teardown_rules import (
    REPORT_EVERY,
    completed,
    drained,
    has_expired,
    next_pass_in,
    not_saved,
    result_of,
    should_accept,
    standing_of,
)
from orchestrator.daemon.controllers.teardown_status import (
    FINISHED,
    Phase,
    PhaseStatus,
    describe_blockers,
    describe_plan,
    is_finished,
    report,
)
from orchestrator.daemon.expiry.teardowns import is_withdrawn
from orchestrator.daemon.guard.marks import held_from_elsewhere
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.tenants.admission import Admission
from orchestrator.daemon.tenants.disclosure import disclose
from orchestrator.daemon.tenants.mirror import Mirror
from orchestrator.engine.backup.format import Damaged, StoreError
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.drain import look_again, seconds_to_settle
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks, wait_for
from orchestrator.engine.teardown_spec import (
    Requester,
    TeardownSpec,
    check_spec,
    read_teardown_spec,
    request_of,
    tenant_of,
)
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_INVALID = "InvalidSpec"
_NEW_TYPE_GRACE = 5.0
_PAUSE, _PAUSE_A_STEP = 0.02, 0.00002
_STALLED_AFTER = 2.0
_WAITS_SHOWN = 5


class Teardown:
    """`notice` must be called when the object changes."""

    def __init__(self, replica: Replica, overlaps: Overlaps, obj: Object) -> None:
        self.name, self.uid = key_of(obj), obj["metadata"]["uid"]
        self._replica, self._clusters, self._overlaps = replica, replica.clusters, overlaps
        self._obj, self._deleted = obj, False
        self._store = store_of(replica, obj)
        self._admission = Admission(replica, tenant) if (tenant := tenant_of(obj)) else None
        self._recording = Recording(replica, obj, self._admission.viewer if self._admission else None)
        self._checkpoint: Checkpoint | None = None
        self._mirror: Mirror | None = None
        self._run: Run | None = None
        self._running: asyncio.Task[object] | None = None
        self._cleared = 0  # the generation of the spec under which the run may write
        self._changed = asyncio.Event()
        self._first_seen = time.monotonic()
        self._blockers: list[Blocker] = []
        self._checked: Plan | None = None  # the last plan that was searched for changes to take back
        self._described: tuple[int, dict[str, Any]] = (0, {})
        self._reported: tuple[float, Phase | None] = (0.0, None)
        self._gone_before, self._started_at = 0, ""

    def notice(self) -> None:
        obj = self._replica.teardowns.objects.get(self.name)
        present = obj is not None and obj["metadata"]["uid"] == self.uid
        deleted = not (obj and present) or "deletionTimestamp" in obj["metadata"]
        if obj and present:
            if obj["metadata"]["generation"] != self._obj["metadata"]["generation"]:
                self._changed.set()
            self._obj = obj
        if deleted:
            self._deleted = True
            self._changed.set()

    async def attend(self) -> None:
        """Reconciles until the Teardown has finished or been cancelled. Raises KubeError for the caller to retry."""
        try:
            # After a failover, the last leader's final status may not have come down the watch yet.
            record = self._clusters.graph.records.get(identify(HUB, self.uid))
            if record is None or await self._clusters.hub.read(record) is None:
                return
            self.notice()
            status = self._obj.get("status") or {}
            self._gone_before, self._started_at = status.get("gone", 0), status.get("startedAt", "")
            async with Tasks() as self._tasks:
                while not is_finished(self._obj) and not await self._pass():
                    # A pass encodes the whole checkpoint, so a large run gets fewer.
                    await asyncio.sleep(_PAUSE + _PAUSE_A_STEP * (len(self._run.state.plan.steps) if self._run else 0))
                    quiet = time.monotonic() - (self._run.progressed_at if self._run else self._first_seen)
                    await wait_for(self._changed, next_pass_in(self._obj, quiet, datetime.now(UTC)))
            await self._set_finalizer(False)
        finally:
            self._drop_run()
            self._recording.close()
            if self._mirror:
                self._mirror.close()

    async def _pass(self) -> bool:
        """Reconciles once, and returns whether the Teardown has ended."""
        spec, generation = TeardownSpec(), self._obj["metadata"]["generation"]
        try:
            spec = read_teardown_spec(self._obj["spec"])
            standing = await self._open(spec) or await self._advance(spec, generation)
        except InputError as error:
            standing = PhaseStatus(Phase.BLOCKED, _INVALID, str(error))
        except StoreError as error:
            standing = not_saved(error)
        if self._run is None:
            self._overlaps.stand_in(self._obj, self._checkpoint)
        if self._deleted:
            await self._halt()
            if self._has_started():
                await self._close_receipt(spec, "cancelled")
            log.info("cancelled", teardown=self.name)
            return True
        if standing.phase not in FINISHED and self._has_expired(spec):
            standing = PhaseStatus(Phase.EXPIRED, "Expired", f"expired while: {standing.message}")
        reported_at, phase = self._reported
        due = standing.phase is not phase or time.monotonic() - reported_at >= REPORT_EVERY
        details = await self._details() if due else {}
        if standing.phase is Phase.RUNNING and details.get("waiting"):
            standing = PhaseStatus(Phase.RUNNING, "Running", details["waiting"][0]["message"])
        if standing.phase is Phase.EXPIRED or standing.reason in ("Suspended", _INVALID):
            await self._halt()
        if standing.phase in FINISHED and (failure := await self._close_receipt(spec, result_of(standing))):
            standing = not_saved(failure)
        if due:
            if not await self._report(standing, details):
                self._reported = (0.0, None)
                return False
            self._reported = (time.monotonic(), standing.phase)
        return standing.phase in FINISHED

    async def _report(self, standing: PhaseStatus, details: dict[str, Any]) -> bool:
        plan = self._run.state.plan if self._run else None
        if self._mirror:
            await self._mirror.report(standing, details, plan)
        if self._admission:
            standing, details = await disclose(self._admission.viewer, standing, details, plan)
        return await report(self._replica, self._obj, standing, details)

    async def _open(self, spec: TeardownSpec) -> PhaseStatus | None:
        """Loads or creates the checkpoint. If it cannot, it returns the standing to report."""
        if self._checkpoint is None:
            try:
                self._checkpoint = await self._store.load(Checkpoint)
                if self._checkpoint is None and self._started_at:
                    raise InputError("its ConfigMap is gone, so what it was pinned to is unknown; create a new one")
                if self._checkpoint is None:
                    if self._admission and (refusal := await self._admission.check(self._obj, spec)):
                        return refusal
                    namespace = self._obj["metadata"].get("namespace", "")
                    self._checkpoint = await open_checkpoint(self._clusters, spec, namespace)
                    if "status" not in self._obj:
                        self._recording.assume_empty()
            except KubeError as error:
                return PhaseStatus(Phase.BLOCKED, Reason.UNREACHABLE, str(error))
            except InputError as error:
                # Its CRD may have been created a moment before it.
                if isinstance(error, UnknownType) and time.monotonic() - self._first_seen < _NEW_TYPE_GRACE:
                    return PhaseStatus(Phase.PLANNING, "Planning", str(error))
                return PhaseStatus(Phase.FAILED, _INVALID, str(error))
        return None

    async def _advance(self, spec: TeardownSpec, generation: int) -> PhaseStatus:
        checkpoint = self._checkpoint
        assert checkpoint is not None
        await self._clusters.settle({HUB})
        if self._admission:
            await self._admission.check_spec(self._obj, spec)
        elif spec.replay:
            await self._keep_mirror(checkpoint, spec.replay.requester)
        run = self._run_for(spec, checkpoint)
        await run.planner.catch_up()
        self._blockers = run.blockers if checkpoint.accepted else await run.refusals()
        plan = run.state.plan
        if self._admission and not checkpoint.accepted:
            self._blockers += await self._admission.refusals(plan)
        digest = plan.digest
        if plan is run.state.plan and should_accept(spec, checkpoint.accepted, digest, self._blockers):
            run.state.accept()
            checkpoint.accepted, self._cleared = digest, 0
            await run.planner.catch_up()
            self._blockers = run.blockers
        await self._store.save(checkpoint)

        if checkpoint.accepted and not (spec.suspend or self._deleted or self._has_expired(spec)):
            recorder = await self._recording.recorder(self._obj, spec, checkpoint.accepted)
            run.record_with(recorder)
            await (recorder.write_when_due() if self._running else recorder.save(run.state.plan))
            if run.finished:
                return await self._conclude(run)
            await self._carry_on(run, generation)
        return standing_of(spec, checkpoint.accepted, digest, self._blockers)

    async def _conclude(self, run: Run) -> PhaseStatus:
        if not run.state.request.drained:
            return completed(run.state.plan, run.came_back())
        if seconds_to_settle(run):
            return PhaseStatus(
                Phase.RUNNING, "Running", "waiting for the controllers that use no finalizer to clean up"
            )
        return drained(await look_again(run))

    async def _keep_mirror(self, checkpoint: Checkpoint, requester: Requester) -> None:
        self._mirror = self._mirror or Mirror(self._replica, self._obj, checkpoint, requester, self._changed.set)
        await self._mirror.open()
        if await self._mirror.cancel_if_deleted():
            self._deleted = True

    def _run_for(self, spec: TeardownSpec, checkpoint: Checkpoint) -> Run:
        request = request_of(self._clusters, self._obj, spec, checkpoint.targets)
        if self._run:
            self._run.state.amend(request)
        check_spec(self._clusters, spec, "", checkpoint.known_words.__contains__)
        checkpoint.known_words |= {*spec.type_words, *(parse_ref(ref).type for ref in spec.ignore_dependents)}
        if self._run is None:
            requester = spec.replay.requester if spec.replay else None
            self._run = Run(self._clusters, request, checkpoint.memory, requester, self._may_release, self._may_write)
            self._run.changed = self._changed
            self._replica.runs[self.name] = self._run
            self._overlaps.join(self.uid, self._run)
        return self._run

    async def _carry_on(self, run: Run, generation: int) -> None:
        if self._checked is not run.state.plan:
            self._checked = run.state.plan
            steps = run.state.plan.steps.values()
            if any(pre_delete.needs_revert for step in steps for pre_delete in step.pre_deletes):
                await self._set_finalizer(True)
        if self._cleared != generation:
            self._cleared = generation
            run.wake()
        if self._running is None or self._running.done():
            self._running = self._tasks.start(run.carry_out(patient=True))
            self._running.add_done_callback(lambda _: self._changed.set())

    async def _close_receipt(self, spec: TeardownSpec, result: str) -> StoreError | None:
        if self._admission and self._checkpoint is None:
            return None  # nothing is written as an account that has not been admitted
        try:
            await self._recording.finish(self._obj, spec, self._checkpoint.accepted if self._checkpoint else "", result)
        except StoreError as error:
            return error
        except Damaged as error:
            log.warning("cannot close the receipt", teardown=self.name, error=str(error))
        return None

    def _may_release(self, record: Record) -> bool:
        return not held_from_elsewhere(record, self._replica.settings.instance)

    def _may_write(self) -> bool:
        """Whether the run may write. It may not until a changed spec has been read, nor begin a withdrawn expiry."""
        if is_withdrawn(self._clusters.graph, self._obj) and not self._has_started():
            return False
        current = self._cleared == self._obj["metadata"]["generation"] and not self._deleted
        return current and not (self._mirror and self._mirror.is_missing) and self._overlaps.allows(self.uid)

    async def _halt(self) -> None:
        """Stop, and take back what was changed on objects that now stay."""
        self._cleared = 0
        if self._running:
            self._running.cancel()
            await asyncio.wait([self._running])
        if not (self._running or has_finalizer(self._obj)):
            return
        await self._clusters.settle({HUB})
        with suppress(InputError):
            run = self._run or preview_run(
                self._clusters, self._obj, self._checkpoint or await self._store.load(Checkpoint)
            )
            with nullcontext() if self._run else run:
                await run.planner.catch_up()
                failures = await run.take_back()
            if has_finalizer(self._obj):
                failures += [
                    str(blocker) for blocker in run.state.plan.blockers if blocker.reason is Reason.UNREACHABLE
                ]
            if failures:
                raise KubeError(f"cannot take back its changes: {failures[0]}")
        await self._set_finalizer(False)
        # The run's record of which pre-delete writes are done no longer holds.
        self._drop_run()
        self._changed.set()

    def _drop_run(self) -> None:
        if self._run:
            self._gone_before += self._run.gone
            if self._replica.runs.get(self.name) is self._run:
                del self._replica.runs[self.name]
        self._run, self._running, self._described = None, None, (0, {})
        self._overlaps.stand_in(self._obj, self._checkpoint)

    async def _set_finalizer(self, wanted: bool) -> None:
        if has_finalizer(self._obj) != wanted and self.name in self._replica.teardowns.objects:
            self._obj = await set_finalizer(self._clusters.hub.client, self._obj, wanted)

    def _has_expired(self, spec: TeardownSpec) -> bool:
        return has_expired(spec, self._has_started(), datetime.now(UTC))

    def _has_started(self) -> bool:
        if not self._started_at and self._run and self._run.writes.made:
            self._started_at = now()
        return bool(self._started_at)

    async def _waits(self) -> list[dict[str, str]]:
        run = self._run
        if run is None or self._running is None or time.monotonic() - run.progressed_at < _STALLED_AFTER:
            return []
        return [
            {"ref": s.ref, "reason": s.reason.value, "message": brief(s.message)}
            for s in await run.waiting(_WAITS_SHOWN)
        ]

    async def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"startedAt": self._started_at} if self._has_started() else {}
        gone = self._gone_before
        if run := self._run:
            plan = run.state.plan
            if self._described[0] != plan.number:
                self._described = (plan.number, describe_plan(self._clusters, plan))
            gone, remaining = gone + run.gone, len(run.state.remaining)
            details |= self._described[1] | {"remaining": remaining, "progress": f"{gone}/{gone + remaining}"}
            details |= {"blockers": describe_blockers(self._blockers), "waiting": await self._waits()}
        return details | {"gone": gone, "backupNamespace": self._replica.settings.namespace}
