"""Runs the hooks of a plan's releases: pre-delete before any step, post-delete before the release's record goes.

The record notes each phase that has succeeded, and a second run goes on with the hooks that the first one created. So
a kill repeats a hook only if it falls between that hook's clean-up and the note.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.plan import Blocker
from orchestrator.core.model.reasons import PASSING, Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, InputError
from orchestrator.core.model.release import Hook, HookPhase
from orchestrator.core.model.request import Target
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.engine.backup.format import StoreError
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.errors import is_forbidden
from orchestrator.engine.executor.writes import Withdrawn, Writes
from orchestrator.engine.helm.hook_objects import (
    AWAITED,
    CREATED_ANNOTATION,
    Completion,
    Namesake,
    api_of,
    created_for,
    judge_namesake,
    observe,
)
from orchestrator.engine.helm.record import DONE_ANNOTATION, FAILED, SUCCEEDED, StoredHook
from orchestrator.engine.helm.releases import read_record
from orchestrator.engine.tasks import Tasks
from orchestrator.kube.client import Object
from orchestrator.kube.errors import ApiError, KubeError
from orchestrator.kube.watch import follow

_RETRY_AFTER = 0.5

# Deletes one object in a run of its own, and returns the blockers that prevented that.
Remove = Callable[[Target], Awaitable[list[Blocker]]]


class _Batch(NamedTuple):
    """The hooks of one release for one phase."""

    target: Target
    phase: HookPhase
    revision: Record
    hooks: list[Hook]


class _Failed(Exception):
    pass


class Hooks:
    """The hooks of one run. `wake` is called when `hold_steps` may have a new answer."""

    def __init__(
        self,
        clusters: ClusterSet,
        state: RunState,
        writes: Writes,
        remove: Remove,
        back_up: Callable[[], Awaitable[None]],
        may_write: Callable[[], bool],
        wake: Callable[[], None],
    ) -> None:
        self.running: Hook | None = None
        self.objects: set[Id] = set()  # that this run has created
        self._clusters, self._state, self._writes = clusters, state, writes
        self._remove, self._back_up, self._may_write, self._wake = remove, back_up, may_write, wake
        self._done: set[tuple[str, HookPhase]] = set()
        self._failure: Blocker | None = None
        self._task: asyncio.Task[None] | None = None

    @property
    def blockers(self) -> list[Blocker]:
        return [self._failure] if self._failure and not self._state.request.no_hooks else []

    @property
    def stuck(self) -> bool:
        """Whether hooks are due that will not run unless the user acts."""
        lasting = any(blocker.reason not in PASSING for blocker in self._state.blockers)
        return bool(self.blockers or (lasting and not self._state.behind and self._due()))

    def hold_steps(self, tasks: Tasks) -> bool:
        """Start the hooks that are due, and return whether the run's steps must wait for them."""
        if self._task and not self._task.done():
            if self._state.request.no_hooks:
                self._task.cancel()
            return True
        batch = self._due()
        if batch and not self._failure and self._is_clear():
            self._task = tasks.start(self._attempt(batch))
            self._task.add_done_callback(lambda _: self._wake())
        return batch is not None

    def _due(self) -> _Batch | None:
        state = self._state
        for phase in HookPhase if state.plan.hooks else ():
            for target in state.request.targets:
                if not (release := target.release) or (str(target), phase) in self._done:
                    continue
                hooks = [hook for hook in release.hooks if hook.phase is phase]
                if hooks and release.revisions[-1] in state.remaining:
                    revision = state.graph.records[release.revisions[-1]]
                    is_next = not revision.terminating and state.current(revision.id)
                    if phase is HookPhase.PRE_DELETE or is_next:
                        return _Batch(target, phase, revision, hooks)
        return None

    def _is_clear(self) -> bool:
        state = self._state
        current = self._clusters.is_settled(state.clusters) and not state.outdated
        return current and self._may_write() and not (state.blockers or state.request.no_hooks)

    def _permit(self) -> None:
        if not self._is_clear():
            raise Withdrawn

    async def _attempt(self, batch: _Batch) -> None:
        self.running = batch.hooks[0]
        try:
            await self._run_batch(batch)
            self._done.add((str(batch.target), batch.phase))
        except Withdrawn:
            await asyncio.sleep(0.01)
        except (_Failed, InputError, KubeError, StoreError) as error:
            if isinstance(error, KubeError) and error.transient:
                await asyncio.sleep(_RETRY_AFTER)
                return
            skip = f"fix it and try again, or go on without hooks with {self._state.request.option('--no-hooks')}"
            message = f"{self.running} of {batch.target} failed: {_explain(error)}"
            self._failure = Blocker(self.running.record.ref, Reason.HOOK_FAILED, message, skip)
        finally:
            self.running = None

    async def _run_batch(self, batch: _Batch) -> None:
        record = await read_record(self._clusters.by_name[batch.target.cluster], batch.revision)
        if batch.phase in record.done:
            return
        manifests = {stored.fingerprint: stored for stored in record.hooks}
        if any(hook.fingerprint not in manifests for hook in batch.hooks):
            raise _Failed("the release's hooks have been changed since the plan was made")
        await self._back_up()
        succeeded: list[tuple[Hook, StoredHook]] = []
        failure = ""
        for hook in batch.hooks:
            self.running, stored = hook, manifests[hook.fingerprint]
            if failure := await self._run_hook(batch, hook, stored):
                await self._clean_up(batch, hook, stored, FAILED)
                break
            succeeded.append((hook, stored))
        # Only now, since a later hook may need an earlier one, such as its ServiceAccount.
        for hook, stored in reversed(succeeded):
            await self._clean_up(batch, hook, stored, SUCCEEDED)
        if failure:
            raise _Failed(failure)
        note = {DONE_ANNOTATION: " ".join((batch.revision.uid, *sorted({*record.done, batch.phase})))}
        why = f"its {batch.phase} hooks have succeeded"
        # It only records what has happened, so it waits for no plan: giving up here would repeat the hooks.
        await self._writes.patch("note", batch.revision, {"metadata": {"annotations": note}}, why, lambda: None)

    async def _run_hook(self, batch: _Batch, hook: Hook, stored: StoredHook) -> str:
        """Return why the hook failed, or nothing once it has succeeded."""
        if hook.type.key not in AWAITED:
            await self._create(batch, hook, stored)
            return ""
        cluster, completion = self._clusters.by_name[hook.cluster], Completion(hook.name)
        async with Tasks() as tasks:
            api = api_of(cluster, hook, stored)
            tasks.start(follow(cluster.client, api, completion, namespace=hook.namespace, full=True))
            await completion.started.wait()
            obj = await self._create(batch, hook, stored)
            completion.changed(obj)
            return await completion.failure(obj["metadata"]["uid"])

    async def _create(self, batch: _Batch, hook: Hook, stored: StoredHook) -> Object:
        cluster, target = self._clusters.by_name[hook.cluster], batch.target
        api = api_of(cluster, hook, stored)
        if namesake := await cluster.client.get(api, hook.namespace, hook.name):
            verdict = judge_namesake(namesake, hook, stored, (target.namespace, target.name), batch.revision.uid)
            if verdict is Namesake.REUSE:
                return namesake
            if verdict is not Namesake.RETRY and await observe(cluster, hook, namesake) != hook.replaces:
                raise _Failed("an object that the plan did not show has taken its name")
            if blockers := await self._delete(hook, namesake):
                raise _Failed(f"the object that has its name cannot be deleted: {blockers[0]}")
        metadata = {**stored.body["metadata"], "name": hook.name, "namespace": hook.namespace}
        annotations = metadata.get("annotations")
        mark = {CREATED_ANNOTATION: f"{batch.revision.uid} {hook.phase}"}
        metadata["annotations"] = annotations | mark if isinstance(annotations, dict) else mark
        body, why = {**stored.body, "metadata": metadata}, f"{hook.phase} hook of {target}"
        created = await self._writes.create("hook", hook.record, api, body, why, self._permit)
        self.objects.add(identify(hook.cluster, created["metadata"]["uid"]))
        return created

    async def _clean_up(self, batch: _Batch, hook: Hook, stored: StoredHook, policy: str) -> None:
        if policy not in stored.policies or hook.type.key == CRD:
            return
        cluster = self._clusters.by_name[hook.cluster]
        obj = await cluster.client.get(api_of(cluster, hook, stored), hook.namespace, hook.name)
        if obj and created_for(obj)[0] == batch.revision.uid and (blockers := await self._delete(hook, obj)):
            self._clusters.monitor.noted(f"{hook} stays: {blockers[0].message}", self._state.request.teardown)

    async def _delete(self, hook: Hook, obj: Object) -> list[Blocker]:
        await observe(self._clusters.by_name[hook.cluster], hook, obj)
        return await self._remove(
            Target(hook.cluster, hook.type, hook.namespace, hook.name, uid=obj["metadata"]["uid"])
        )


def _explain(error: Exception) -> str:
    """Describes an error without the API server's message, which may quote the manifest and so the chart's values."""
    if isinstance(error, ApiError) and not is_forbidden(error):
        return f"the API server answered {error.status} {error.reason}"
    return str(error)
