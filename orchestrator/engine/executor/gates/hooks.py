"""Runs the hooks of a plan's releases: pre-delete before any step, post-delete before the release's record goes.

The record notes each phase that has succeeded, and a second run goes on with the hooks that the first one created. So
a kill repeats a hook only if it falls between that hook's clean-up and the note.
"""

import asyncio
from typing import NamedTuple

from orchestrator.core.model.links import identify
from orchestrator.core.model.plan import Blocker, Flag
from orchestrator.core.model.reasons import PASSING, Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import CRD, InputError
from orchestrator.core.model.release import Hook, HookPhase
from orchestrator.core.model.request import Target
from orchestrator.engine.executor.errors import StepError, is_forbidden
from orchestrator.engine.executor.gates.backup import save_backup
from orchestrator.engine.executor.gates.gate import Answer, Gate, RunContext, Waiting
from orchestrator.engine.executor.gates.volumes import retain_volumes, volume_writes
from orchestrator.engine.executor.writes import Withdrawn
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
_ASK_AGAIN_AFTER = 0.01


class _Batch(NamedTuple):
    """The hooks of one release for one phase."""

    target: Target
    phase: HookPhase
    revision: Record
    hooks: list[Hook]


class _Failed(Exception):
    pass


class HookGate(Gate):
    """Holds every step while hooks are due."""

    def __init__(self, run: RunContext) -> None:
        super().__init__(run)
        self._running: Hook | None = None
        self._done: set[tuple[str, HookPhase]] = set()
        self._failure: Blocker | None = None

    def before_steps(self) -> Answer:
        """Holds every step while a hook is due, is running or has failed."""
        state = self.state
        if state.request.no_hooks:
            return None
        if self._failure:
            return self._failure
        batch = self._due()
        lasting = (blocker for blocker in state.blockers if blocker.reason not in PASSING) if batch else iter(())
        if not state.behind and (blocker := next(lasting, None)):
            return blocker
        if hook := self._running:
            return Waiting(self._run_due, f"waiting for {hook} to finish", hook.record.ref)
        return Waiting(self._run_due) if batch else None

    async def _run_due(self) -> None:
        batch = self._due()
        if batch and self._is_clear():
            await self._attempt(batch)
        else:
            await asyncio.sleep(_RETRY_AFTER if self.state.blockers else _ASK_AGAIN_AFTER)

    def _due(self) -> _Batch | None:
        """Returns the next hooks to run, of one release and one phase, or None if none are due."""
        state = self.state
        planned = set(state.plan.hooks)
        for phase in HookPhase if planned else ():
            for target in state.request.releases:
                if not (release := target.release) or (str(target), phase) in self._done:
                    continue
                hooks = [hook for hook in release.hooks if hook.phase is phase and hook in planned]
                if hooks and release.revisions[-1] in state.remaining:
                    revision = state.graph.records[release.revisions[-1]]
                    is_next = not revision.terminating and state.current(revision.id)
                    if phase is HookPhase.PRE_DELETE or is_next:
                        return _Batch(target, phase, revision, hooks)
        return None

    def _is_clear(self) -> bool:
        """Whether a hook may run now: the plan is current and unblocked, and the run may write."""
        state = self.state
        current = self.run.clusters.is_settled(state.clusters) and not state.outdated
        return current and self.run.may_write() and not (state.blockers or state.request.no_hooks)

    def _permit(self) -> None:
        if not self._is_clear():
            raise Withdrawn

    async def _attempt(self, batch: _Batch) -> None:
        """Runs a batch of hooks once. A lasting failure becomes a blocker, and a transient one is tried again later."""
        self._running = batch.hooks[0]
        try:
            await self._run_batch(batch)
            self._done.add((str(batch.target), batch.phase))
        except Withdrawn:
            await asyncio.sleep(_ASK_AGAIN_AFTER)
        except (_Failed, InputError, KubeError, StepError) as error:
            if isinstance(error, KubeError) and error.transient:
                await asyncio.sleep(_RETRY_AFTER)
                return
            skip = f"fix it and try again, or go on without hooks with {self.state.request.option('--no-hooks')}"
            message = f"{self._running} of {batch.target} failed: {_explain(error)}"
            self._failure = Blocker(
                self._running.record.ref, Reason.HOOK_FAILED, message, skip, flags=(Flag("--no-hooks"),)
            )
        finally:
            self._running = None

    async def _run_batch(self, batch: _Batch) -> None:
        """Runs a phase's hooks in order, applies their delete policies, and notes success on the release's record."""
        record = await read_record(self.run.clusters.by_name[batch.target.cluster], batch.revision, hooks_only=True)
        if batch.phase in record.done:
            return
        manifests = {stored.fingerprint: stored for stored in record.hooks}
        if any(hook.fingerprint not in manifests for hook in batch.hooks):
            raise _Failed("the release's hooks have been changed since the plan was made")
        # A hook may change the plan's objects, or delete a claim.
        await save_backup(self.run, batch.revision)
        await retain_volumes(self.run, volume_writes(self.state), self._permit)
        succeeded: list[tuple[Hook, StoredHook]] = []
        failure = ""
        for hook in batch.hooks:
            self._running = hook
            stored = manifests[hook.fingerprint]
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
        await self.run.writes.patch("note", batch.revision, {"metadata": {"annotations": note}}, why, lambda: None)

    async def _run_hook(self, batch: _Batch, hook: Hook, stored: StoredHook) -> str:
        """Return why the hook failed, or nothing once it has succeeded."""
        if hook.type.key not in AWAITED:
            await self._create(batch, hook, stored)
            return ""
        cluster = self.run.clusters.by_name[hook.cluster]
        completion = Completion(hook.name)
        async with Tasks() as tasks:
            api = api_of(cluster, hook, stored)
            tasks.start(follow(cluster.client, api, completion, namespace=hook.namespace, full=True))
            await completion.started.wait()
            obj = await self._create(batch, hook, stored)
            completion.changed(obj)
            return await completion.failure(obj["metadata"]["uid"])

    async def _create(self, batch: _Batch, hook: Hook, stored: StoredHook) -> Object:
        """Creates the hook's object. One that has its name already is reused, or deleted first."""
        cluster = self.run.clusters.by_name[hook.cluster]
        target = batch.target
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
        body = {**stored.body, "metadata": metadata}
        why = f"{hook.phase} hook of {target}"
        created = await self.run.writes.create("hook", hook.record, api, body, why, self._permit)
        self.run.created.add(identify(hook.cluster, created["metadata"]["uid"]))
        return created

    async def _clean_up(self, batch: _Batch, hook: Hook, stored: StoredHook, policy: str) -> None:
        """Deletes the object that a hook created, if the hook has this delete policy. A CRD always stays."""
        if policy not in stored.policies or hook.type.key == CRD:
            return
        cluster = self.run.clusters.by_name[hook.cluster]
        obj = await cluster.client.get(api_of(cluster, hook, stored), hook.namespace, hook.name)
        if obj and created_for(obj)[0] == batch.revision.uid and (blockers := await self._delete(hook, obj)):
            self.run.note(f"{hook} stays: {blockers[0].message}")

    async def _delete(self, hook: Hook, obj: Object) -> list[Blocker]:
        """Deletes a hook's object ahead of the run's own steps, and returns whatever blocks that."""
        await observe(self.run.clusters.by_name[hook.cluster], hook, obj)
        return await self.run.delete_first(
            Target(hook.cluster, hook.type, hook.namespace, hook.name, uid=obj["metadata"]["uid"])
        )


def _explain(error: Exception) -> str:
    """Describes an error without the API server's message, which may quote the manifest and so the chart's values."""
    if isinstance(error, ApiError) and not is_forbidden(error):
        return f"the API server answered {error.status} {error.reason}"
    return str(error)
