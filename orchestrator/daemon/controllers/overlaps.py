"""Applies the safest policy where Teardowns overlap. One Teardown's consent never counts for another."""

import asyncio
import copy
from contextlib import suppress
from functools import partial
from itertools import count

from msgspec.structs import replace

from orchestrator.core.model.links import Id
from orchestrator.core.model.policy_types import Ruling
from orchestrator.core.model.references import HUB, InputError
from orchestrator.core.model.request import Memory, Tenant
from orchestrator.daemon.controllers.checkpoint import Checkpoint
from orchestrator.daemon.source import request_of, source_of
from orchestrator.daemon.tenants.safeguards import binding_safeguards
from orchestrator.daemon.tenants.viewer import Viewer
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.run import Run
from orchestrator.engine.tasks import Tasks
from orchestrator.engine.teardown_spec import read_teardown_spec, resolve_some
from orchestrator.kube.client import Object
from orchestrator.kube.errors import KubeError
from orchestrator.kube.retry import backoff


class Overlaps:
    """Passes each run's safer policies to the others. A run waits until it knows what the others keep.

    A tenant's request affects only the runs whose targets are all in its namespace, and only as far as its
    account could act. `tasks` runs the access reviews that tell how far that is.
    """

    def __init__(self, clusters: ClusterSet, tasks: Tasks) -> None:
        self._clusters = clusters
        self._tasks = tasks
        self._reviews: dict[str, asyncio.Task[None]] = {}  # of the requests whose safeguards are being checked
        self._runs: dict[str, Run] = {}
        self._safeguards: dict[str, dict[Id, Ruling]] = {}  # of the runs that have any
        # The Teardowns that have no run yet, or an outdated plan. Each has the runs to wake when that changes.
        self._unknown: dict[str, set[Run]] = {}
        self._tenants: dict[str, Tenant] = {}
        self._turns = count(1)
        self._arrivals: dict[str, int] = {}  # each new Teardown's place in the order of arrival
        self._latecomers: set[str] = set()  # those that have no plan yet, and hold only the runs that came after them

    def arrive(self, teardown: Object) -> None:
        """Expect a Teardown that was created while this leader ran.

        Unless it asks to keep something, earlier runs go on, as they would have if it had come a moment later.
        Otherwise a steady stream of new Teardowns would hold them for good.
        """
        uid = teardown["metadata"]["uid"]
        spec = teardown["spec"]
        self._arrivals[uid] = next(self._turns)
        if not (spec.get("retain") or spec.get("orphan")):
            self._latecomers.add(uid)
        self.expect(uid, source_of(teardown).tenant)

    def depart(self, uid: str) -> None:
        """Forgets a Teardown that has finished, or is gone."""
        self.leave(uid)
        self._arrivals.pop(uid, None)
        self._latecomers.discard(uid)

    def expect(self, uid: str, tenant: Tenant | None = None) -> None:
        """Stops the runs that this Teardown affects from writing, until it has a current plan or has left."""
        if tenant:
            self._tenants[uid] = tenant
        self._unknown.setdefault(uid, set())

    def join(self, uid: str, run: Run) -> None:
        """Starts the run's planner. It follows the graph until the run leaves, or another joins in its place."""
        self.leave(uid)
        self.expect(uid, run.state.request.tenant)
        for other, safeguards in self._safeguards.items():
            if self._binds(other, run):
                run.state.honour(safeguards)
        run.planner.listeners.append(partial(self._plan_changed, uid, run))
        self._runs[uid] = run.__enter__()

    def stand_in(self, teardown: Object, checkpoint: Checkpoint | None) -> None:
        """Plans for a Teardown that has no run here, so that other runs honour what its spec keeps."""
        uid = teardown["metadata"]["uid"]
        self.leave(uid)
        with suppress(InputError):
            spec = read_teardown_spec(teardown["spec"])
            if spec.retain or spec.orphan or self._clusters.policies.objects:
                self.join(uid, preview_run(self._clusters, teardown, checkpoint))

    def leave(self, uid: str) -> None:
        if uid in self._runs:
            self._runs.pop(uid).__exit__()
        if uid in self._reviews:
            self._reviews.pop(uid).cancel()
        self._safeguards.pop(uid, None)
        self._tenants.pop(uid, None)
        self._wake_waiters(uid)

    def allows(self, uid: str) -> bool:
        """Whether a run may write now. If not, it is woken when that may have changed."""
        run = self._runs[uid]
        arrival = self._arrivals.get(uid, 0)
        # The latest is likely to be the last to be planned, so the run is woken only once.
        for other, waiters in reversed(self._unknown.items()):
            if other in self._latecomers and self._arrivals[other] > arrival:
                continue
            if self._binds(other, run) and self._must_wait(run, other):
                waiters.add(run)
                return False
        return True

    async def hand_over(self, uid: str) -> None:
        """Wait until the others have a stand-in's safer policies as they are now. They keep them for good."""
        if uid in self._runs:
            await self._runs[uid].planner.catch_up()

    def _must_wait(self, run: Run, other: str) -> bool:
        if other not in self._runs:
            return True
        if other in self._reviews:
            return run is not self._runs[other]
        return run.state.waits_for(self._runs[other].state)

    def _binds(self, uid: str, run: Run) -> bool:
        tenant = self._tenants.get(uid)
        return tenant is None or all(
            (target.cluster, target.home) == (HUB, tenant.namespace) for target in run.state.request.targets
        )

    def _plan_changed(self, uid: str, run: Run) -> None:
        if self._runs.get(uid) is not run:
            return
        if run.state.plan.number:
            self._latecomers.discard(uid)
        tenant = run.state.request.tenant
        if not (tenant and run.state.plan.safeguards):
            self._share(uid, run, run.state.plan.safeguards)
        elif uid not in self._reviews:
            self.expect(uid)
            self._reviews[uid] = self._tasks.start(self._review(uid, run, tenant))

    async def _review(self, uid: str, run: Run, tenant: Tenant) -> None:
        """Shares those safeguards of a request's latest plan that its account could carry out."""
        graph = self._clusters.graph
        for attempt in count(1):
            plan = run.state.plan
            try:
                viewer = Viewer(graph, self._clusters.hub.client.impersonating(tenant.user), tenant.namespace)
                safeguards = await binding_safeguards(graph, viewer, plan)
            except KubeError as error:
                await asyncio.sleep(backoff(attempt, error))
                continue
            if plan is run.state.plan:
                del self._reviews[uid]
                self._share(uid, run, safeguards)
                return

    def _share(self, uid: str, run: Run, safeguards: dict[Id, Ruling]) -> None:
        if safeguards is not self._safeguards.get(uid):
            if safeguards != self._safeguards.pop(uid, {}):
                for other in self._runs.values():
                    if other is not run and self._binds(uid, other):
                        other.state.honour(safeguards)
            if safeguards:
                self._safeguards[uid] = safeguards
        self._wake_waiters(uid)
        if run.state.outdated:
            self.expect(uid)

    def _wake_waiters(self, uid: str) -> None:
        for run in self._unknown.pop(uid, ()):
            run.wake()


def preview_run(clusters: ClusterSet, teardown: Object, checkpoint: Checkpoint | None) -> Run:
    """Returns a run that is only for planning. It drops the targets that it cannot resolve. Raises InputError."""
    spec = read_teardown_spec(teardown["spec"])
    if checkpoint is None and source_of(teardown).tenant:
        raise InputError("it has not been admitted")
    targets = checkpoint.targets if checkpoint else resolve_some(clusters, (target.wanted for target in spec.targets))
    request = request_of(clusters, teardown, spec, targets)
    request = replace(request, stored_releases=checkpoint.stored_releases if checkpoint else ())
    return Run(clusters, request, copy.deepcopy(checkpoint.memory) if checkpoint else Memory())
