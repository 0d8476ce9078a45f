"""Reconciles one Teardown or TeardownRequest, from its creation to its end.

Each pass reads the spec afresh, advances the run's lifecycle, and reports the result as the status.
"""

import asyncio
import time
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.structs import replace

from orchestrator.core.model.links import identify
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, InputError, UnknownType, parse_ref
from orchestrator.daemon.controllers.backups import SecretBackup
from orchestrator.daemon.controllers.checkpoint import Checkpoint, StoredReleases, open_checkpoint, store_of
from orchestrator.daemon.controllers.finalizer import has_finalizer, set_finalizer
from orchestrator.daemon.controllers.install_remedies import with_install_remedies
from orchestrator.daemon.controllers.overlaps import Overlaps, preview_run
from orchestrator.daemon.controllers.reviewed_plans import with_plan
from orchestrator.daemon.controllers.status import now
from orchestrator.daemon.controllers.teardown_rules import (
    REPORT_EVERY,
    concluded,
    has_expired,
    has_grown,
    next_pass_in,
    not_saved,
    should_accept,
    status_of,
)
from orchestrator.daemon.controllers.teardown_status import (
    FINISHED,
    Phase,
    PhaseStatus,
    describe_blockers,
    describe_cause,
    describe_plan,
    is_finished,
    report,
)
from orchestrator.daemon.expiry.teardowns import (
    PROTECTION_LIFTED,
    dependents_out_of_reach,
    is_protected,
    is_withdrawn,
)
from orchestrator.daemon.guard.marks import held_from_elsewhere
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.source import request_of, source_of
from orchestrator.daemon.tenants.admission import Admission
from orchestrator.daemon.tenants.disclosure import disclose
from orchestrator.daemon.tenants.mirror import Mirror
from orchestrator.engine.backup.format import Damaged, StoreError
from orchestrator.engine.backup.recorder import Recorder
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.lifecycle import Caller, Lifecycle
from orchestrator.engine.executor.results import Result
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks, wait_for
from orchestrator.engine.teardown_spec import (
    Requester,
    TeardownSpec,
    check_spec,
    read_teardown_spec,
)
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError

_INVALID = "InvalidSpec"
_NEW_TYPE_GRACE = 5.0
_PAUSE, _PAUSE_A_STEP = 0.02, 0.00002
_STALLED_AFTER = 2.0
_WAITS_SHOWN = 5


class Teardown(Caller):
    """Its spec approves, and its checkpoint and backup go to the hub. Call `notice` when the object changes."""

    patient = True

    def __init__(self, replica: Replica, overlaps: Overlaps, obj: Object) -> None:
        self.name = key_of(obj)
        self.uid = obj["metadata"]["uid"]
        self._replica = replica
        self._clusters = replica.clusters
        self._overlaps = overlaps
        self._obj = obj
        self._deleted = False
        self._store = store_of(replica, obj)
        self._source = source_of(obj)
        self._admission = Admission(replica, self._source.tenant) if self._source.tenant else None
        self._backup = SecretBackup(replica, obj, self._admission.viewer if self._admission else None)
        self._checkpoint: Checkpoint | None = None
        self._stored_releases = StoredReleases(replica.clusters)
        self._mirror: Mirror | None = None
        self._lifecycle: Lifecycle | None = None
        self._spec = TeardownSpec()  # as this pass read it
        self._generation = 0  # of that spec
        self._cleared = 0  # the generation of the spec under which the run may write
        self._changed = asyncio.Event()
        self._first_seen = time.monotonic()
        self._checked: Plan | None = None  # the last plan that was searched for changes to take back
        self._described: tuple[int, dict[str, Any]] = (0, {})
        self._reported: tuple[float, Phase | None] = (0.0, None)
        self._gone_before = 0
        self._started_at = ""

    @property
    def _run(self) -> Run | None:
        return self._lifecycle.run if self._lifecycle else None

    def notice(self) -> None:
        """Takes the Teardown's latest version from the cache, and signals a change to its spec, or its deletion."""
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
            self._gone_before = status.get("gone", 0)
            self._started_at = status.get("startedAt", "")
            async with Tasks() as self._tasks:
                while not is_finished(self._obj) and not await self._pass():
                    # A pass encodes the whole checkpoint, so a large run gets fewer.
                    await asyncio.sleep(_PAUSE + _PAUSE_A_STEP * (len(self._run.state.plan.steps) if self._run else 0))
                    quiet = time.monotonic() - (self._run.progressed_at if self._run else self._first_seen)
                    await wait_for(self._changed, next_pass_in(self._obj, quiet, datetime.now(UTC)))
            await self._set_finalizer(False)
        finally:
            self._drop_run()
            self._backup.close()
            if self._mirror:
                self._mirror.close()

    async def propose(self, run: Run) -> Plan:
        blockers = await run.refusals()
        plan = run.state.plan
        if self._admission:
            blockers += await self._admission.refusals(plan)
        else:
            blockers = with_install_remedies(blockers, plan, self._replica)
            blockers += dependents_out_of_reach(self._clusters.graph, self._obj, plan)
        return replace(plan, blockers=blockers)

    async def approves(self, plan: Plan, accepted: str) -> bool:
        is_latest = self._run is not None and plan.number == self._run.state.plan.number
        approved = is_latest and should_accept(self._spec, accepted, plan.digest, plan.blockers)
        if approved:
            self._cleared = 0  # nothing is written under the new consent until the checkpoint has it
        return approved

    async def save_checkpoint(self, accepted: str) -> None:
        assert self._checkpoint is not None and self._lifecycle is not None
        self._checkpoint.accepted = accepted
        memory = self._checkpoint.memory
        plan = self._lifecycle.plan
        if accepted and not has_grown(plan.blockers):
            memory.reviewed = []
        elif plan.number:
            memory.reviewed = with_plan(memory.reviewed, plan, self._spec.approved_digest)
        if self._source.expired_object and is_protected(self._lifecycle.plan):
            self._checkpoint.was_protected = True
        await self._store.save(self._checkpoint)

    def is_paused(self) -> bool:
        return self._spec.suspend or self._deleted or self._has_expired() or self._was_protected()

    async def open_recorder(self, accepted: str) -> Recorder:
        return await self._backup.recorder(self._obj, self._spec, accepted)

    async def before_execution(self) -> None:
        """Sets the finalizer if a cancel would have changes to take back, and lets the run write under this spec."""
        run = self._run
        assert run is not None
        if self._checked is not run.state.plan:
            self._checked = run.state.plan
            if any(write.needs_revert for step in run.state.plan.steps.values() for write in step.pre_deletes):
                await self._set_finalizer(True)
        if self._cleared != self._generation:
            self._cleared = self._generation
            run.wake()

    async def close_receipt(self, result: Result) -> None:
        """Raises StoreError."""
        if self._admission and self._checkpoint is None:
            return  # nothing is written as an account that has not been admitted
        accepted = self._checkpoint.accepted if self._checkpoint else ""
        try:
            await self._backup.finish(self._obj, self._spec, accepted, result)
        except Damaged as error:
            log.warning("cannot close the receipt", teardown=self.name, error=str(error))

    async def _pass(self) -> bool:
        """Reconciles once, and returns whether the Teardown has ended."""
        status = await self._advance()
        if self._run is None:
            self._overlaps.stand_in(self._obj, self._checkpoint)
        if self._deleted:
            await self._cancel()
            return True
        if status.phase not in FINISHED and self._has_expired():
            status = PhaseStatus(Phase.EXPIRED, "Expired", f"expired while: {status.message}")
        reported_at, phase = self._reported
        due = status.phase is not phase or time.monotonic() - reported_at >= REPORT_EVERY
        details = await self._details() if due else {}
        if status.phase is Phase.RUNNING and details.get("waiting"):
            status = PhaseStatus(Phase.RUNNING, "Running", details["waiting"][0]["message"])
        if status.phase is Phase.EXPIRED or status.reason in ("Suspended", _INVALID):
            status = await self._halt_as(status)
        if not due:
            return status.phase in FINISHED
        written = await self._report(status, details)
        self._reported = (time.monotonic(), status.phase) if written else (0.0, None)
        return written and status.phase in FINISHED

    async def _advance(self) -> PhaseStatus:
        """Reads the spec, takes the run as far as it can go, and returns the status to report."""
        self._spec = TeardownSpec()
        self._generation = self._obj["metadata"]["generation"]
        try:
            self._spec = read_teardown_spec(self._obj["spec"])
            if refusal := await self._open_checkpoint():
                return refusal
            lifecycle = await self._open_lifecycle()
            report = await lifecycle.advance(self._tasks)
        except InputError as error:
            return PhaseStatus(Phase.BLOCKED, _INVALID, str(error))
        except StoreError as error:
            return not_saved(error)
        if self._was_protected() and not is_protected(lifecycle.plan):
            return PhaseStatus(Phase.EXPIRED, PROTECTION_LIFTED, "its protection was lifted, so notice is given again")
        if report.result in (Result.PENDING, Result.RUNNING):
            return status_of(self._spec, lifecycle.accepted, lifecycle.plan.digest, lifecycle.plan.blockers)
        return concluded(report)

    async def _cancel(self) -> None:
        await self._halt()
        if self._has_started():
            with suppress(StoreError):
                await self.close_receipt(Result.CANCELLED)
        log.info("cancelled", teardown=self.name)

    async def _halt_as(self, status: PhaseStatus) -> PhaseStatus:
        """Halts the run, closes the receipt if the status is final, and returns the status to report."""
        await self._halt()
        try:
            if status.phase in FINISHED:
                await self.close_receipt(Result.EXPIRED if status.phase is Phase.EXPIRED else Result.FAILED)
        except StoreError as error:
            return not_saved(error)
        return status

    async def _report(self, status: PhaseStatus, details: dict[str, Any]) -> bool:
        plan = self._plan_to_describe(self._run) if self._run else None
        if self._mirror:
            await self._mirror.report(status, details, plan)
        if self._admission:
            status, details = await disclose(self._admission.viewer, status, details, plan)
        # The status would claim to have observed a spec that this pass did not read. The next pass reports instead.
        if self._generation != self._obj["metadata"]["generation"] and status.phase not in FINISHED:
            return False
        return await report(self._replica, self._obj, status, details)

    async def _open_checkpoint(self) -> PhaseStatus | None:
        """Loads or creates the checkpoint. If it cannot, it returns the status to report."""
        if self._checkpoint is not None:
            return None
        try:
            self._checkpoint = await self._store.load(Checkpoint)
            return None if self._checkpoint else await self._create_checkpoint()
        except KubeError as error:
            return PhaseStatus(Phase.BLOCKED, Reason.UNREACHABLE, str(error))
        except InputError as error:
            # Its CRD may have been created a moment before it.
            if isinstance(error, UnknownType) and time.monotonic() - self._first_seen < _NEW_TYPE_GRACE:
                return PhaseStatus(Phase.PLANNING, "Planning", str(error))
            return PhaseStatus(Phase.FAILED, _INVALID, str(error))

    async def _create_checkpoint(self) -> PhaseStatus | None:
        if self._started_at:
            raise InputError("its ConfigMap is gone, so the UIDs of its targets are unknown; create a new Teardown")
        if self._admission and (refusal := await self._admission.check(self._obj, self._spec)):
            return refusal
        namespace = self._obj["metadata"].get("namespace", "")
        self._checkpoint = await open_checkpoint(self._clusters, self._spec, namespace)
        if "status" not in self._obj:
            self._backup.assume_empty()
        return None

    async def _open_lifecycle(self) -> Lifecycle:
        """Returns the run's lifecycle, set to the spec as it is now. Raises InputError."""
        checkpoint, spec = self._checkpoint, self._spec
        assert checkpoint is not None
        await self._clusters.settle({HUB})
        if self._admission:
            await self._admission.check_spec(self._obj, spec)
        elif self._source.requester:
            await self._keep_mirror(checkpoint, self._source.requester)
        await self._stored_releases.refresh(checkpoint, spec)
        request = request_of(self._clusters, self._obj, spec, checkpoint.targets)
        request = replace(request, stored_releases=checkpoint.stored_releases)
        if self._run:
            self._run.state.amend(request)
        check_spec(self._clusters, spec, "", checkpoint.known_words.__contains__)
        checkpoint.known_words |= {*spec.type_words, *(parse_ref(ref).type for ref in spec.ignore_dependents)}
        if self._lifecycle is None:
            requester = self._source.requester
            run = Run(self._clusters, request, checkpoint.memory, requester, self._may_release, self._may_write)
            run.changed = self._changed
            self._lifecycle = Lifecycle(run, self, checkpoint.accepted)
            self._replica.runs[self.name] = run
            self._overlaps.join(self.uid, run)
        return self._lifecycle

    async def _keep_mirror(self, checkpoint: Checkpoint, requester: Requester) -> None:
        self._mirror = self._mirror or Mirror(self._replica, self._obj, checkpoint, requester, self._changed.set)
        await self._mirror.open()
        if await self._mirror.cancel_if_deleted():
            self._deleted = True

    def _may_release(self, record: Record) -> bool:
        return not held_from_elsewhere(record, self._replica.settings.instance)

    def _may_write(self) -> bool:
        """Whether the run may write. It may not until a changed spec has been read, nor begin a withdrawn expiry."""
        if is_withdrawn(self._clusters.graph, self._obj) and not self._has_started():
            return False
        if self._was_protected():
            return False
        current = self._cleared == self._obj["metadata"]["generation"] and not self._deleted
        return current and not (self._mirror and self._mirror.is_missing) and self._overlaps.allows(self.uid)

    async def _halt(self) -> None:
        """Stop, and take back what was changed on objects that now stay."""
        self._cleared = 0
        if self._lifecycle:
            await self._lifecycle.pause()
        if not (self._is_executing() or has_finalizer(self._obj)):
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
        self._lifecycle = None
        self._described = (0, {})
        self._overlaps.stand_in(self._obj, self._checkpoint)

    async def _set_finalizer(self, wanted: bool) -> None:
        if has_finalizer(self._obj) != wanted and self.name in self._replica.teardowns.objects:
            self._obj = await set_finalizer(self._clusters.hub.client, self._obj, wanted)

    def _is_executing(self) -> bool:
        return self._lifecycle is not None and self._lifecycle.has_begun

    def _has_expired(self) -> bool:
        return has_expired(self._spec, self._source, self._has_started(), datetime.now(UTC))

    def _was_protected(self) -> bool:
        return self._checkpoint is not None and self._checkpoint.was_protected

    def _has_started(self) -> bool:
        if not self._started_at and self._run and self._run.writes.made:
            self._started_at = now()
        return bool(self._started_at)

    async def _waits(self) -> list[dict[str, str]]:
        run = self._run
        if run is None or not self._is_executing() or time.monotonic() - run.progressed_at < _STALLED_AFTER:
            return []
        stalls = await run.waiting(_WAITS_SHOWN)
        return [describe_cause(each.ref, each.reason.value, each.message, each.remedy) for each in stalls]

    def _plan_to_describe(self, run: Run) -> Plan:
        """Returns the latest plan. Until it is accepted, it leaves out what someone else has deleted meanwhile."""
        plan = run.state.plan
        if run.state.memory.consented is not None:
            return plan
        records = self._clusters.graph.records
        return replace(plan, steps={id: step for id, step in plan.steps.items() if id in records})

    async def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {"startedAt": self._started_at} if self._has_started() else {}
        gone = self._gone_before
        if self._lifecycle:
            run = self._lifecycle.run
            number = run.state.plan.number
            if self._described[0] != number or not self._lifecycle.accepted:
                self._described = (number, describe_plan(self._clusters, self._plan_to_describe(run)))
            gone, remaining = gone + run.gone, len(run.state.remaining)
            details |= self._described[1] | {"remaining": remaining, "progress": f"{gone}/{gone + remaining}"}
            details |= {"blockers": describe_blockers(self._lifecycle.plan.blockers), "waiting": await self._waits()}
        return details | {"gone": gone, "backupNamespace": self._replica.settings.namespace}
