"""What other people do around a run: they add objects and policies, and delete with kubectl."""

import asyncio
import math
from functools import partial

from tests.faults.api import api_version, plural
from tests.faults.network.injector import UPTAKE
from tests.faults.oracle.stacks import Node
from tests.faults.processes import Failed
from tests.faults.witness import until
from tests.support import manifests as m

# For how long an added object stands in a run's way, once nothing else does.
_STAY = 1.5
# An API server takes a moment to enforce a new admission policy.
_ENFORCED_WITHIN = 10
_QUEUED_WITHIN = 90


class Bystanders:
    """A fault with a gate strikes while that gate is terminating, which keeps `fault.node` from starting."""

    def __init__(self, site, schedule, stage, injector, machine):
        self._apis, self._seed, self._stack = site.apis, schedule.seed, schedule.stack
        self._stage, self._evidence, self._injector, self._machine = stage, stage.evidence, injector, machine
        self._door = schedule.door
        for fault in schedule.faults:
            if fault.gate:
                stage.operators.before_release.setdefault(fault.gate, []).append(partial(self._strike, fault))

    async def try_the_guard(self):
        """Once the guard stands, sends a plain delete for all that it must hold."""
        note, held = f"held.unwind.dev/{self._stage.lane}", self._stack.held()
        deferred = [node for node in self._stack.targets if node.deferred]
        lives = [self._evidence.lives[node] for node in (*held, *deferred)]
        await self._machine.wait(
            lambda: all(note in life.obj["metadata"].get("annotations", ()) for life in lives), "a hold is missing"
        )
        for node in {life.cluster: node for node, life in zip((*held, *deferred), lives, strict=True)}.values():
            await self._wait_for_admission(node)
        for node in held:
            await self._delete_held(node)
        for node in deferred:
            await self._defer(node)

    async def _wait_for_admission(self, node):
        kind = "ValidatingAdmissionPolicyBinding"
        binding = m.named(api_version(kind), kind, f"{self._stage.lane}-guard")
        await self._retry(partial(self._apis[node.cluster].get, binding), _QUEUED_WITHIN)

        async def is_denied():
            return not await self._stage.delete_plainly(node, dry_run=True)

        await self._retry(is_denied, _ENFORCED_WITHIN)

    async def _delete_held(self, node):
        self._injector.struck["plain delete, held"] += 1
        if await self._stage.delete_plainly(node):
            self._evidence.let_through.append(node)

    async def _defer(self, node):
        """The webhook fails open, so the user asks until the delete is queued."""
        teardown = m.named(api_version("Teardown"), "Teardown", self._evidence.lives[node].obj["metadata"]["uid"])

        async def is_queued():
            if await self._stage.delete_plainly(node):
                self._evidence.let_through.append(node)
                return True
            return await self._apis["hub"].get(teardown)

        if not await self._retry(is_queued, _QUEUED_WITHIN):
            raise Failed("completion", f"the delete of {node} was never queued")

    async def _retry(self, attempt, seconds):
        for _ in range(2 * seconds):
            if await attempt():
                return True
            await asyncio.sleep(0.5)
            self._machine.tick()
        return False

    async def _strike(self, fault):
        if fault.kind == "plain delete, held":
            return await self._delete_held(fault.node)
        self._injector.struck[fault.label] += 1
        self._injector.disturb(fault.label)
        name = f"s{self._seed}-late-{fault.kind.split()[0]}"
        add = self._add_policy if fault.kind == "policy added" else self._add_object
        # A run that begins while the addition is being announced may already be refused for it.
        return await self._injector.keep_up(add(fault, name))

    async def _add_object(self, fault, name):
        evidence = self._evidence
        node = Node(name, fault.cluster, "Database" if fault.kind == "data added" else "ConfigMap", finalizer=0.3)
        if fault.kind == "dependent added":
            node.needs, added = [fault.node], evidence.late_dependents
        elif fault.node.kind == "Namespace":
            node.cluster, node.containers, added = fault.node.cluster, [fault.node], evidence.late_parts
        else:
            node.owners, node.tie = [fault.node], "owned-by"
            added = evidence.late_parts if fault.kind == "part added" else evidence.late_data
        life = await self._stage.create(node)
        added.append((life, fault.node))
        # Unwind lists a container again before deleting it, so what is in one needs no announcing.
        if not node.containers:
            await self._announce(life)
        if added is not evidence.late_parts:
            self._injector.keep_up(self._dismiss_later(life, fault))

    async def _add_policy(self, fault, name):
        node = fault.node
        match = {"types": [plural(node.kind)], "names": [node.name]}
        spec, labels = {"rules": [{"match": match, "policy": "Protect"}]}, {"lane": self._stage.lane}
        manifest = m.manifest(api_version("DeletionPolicy"), "DeletionPolicy", name, labels=labels, spec=spec)
        life = await self._stage.life_of(await self._apis["hub"].apply(manifest))
        # Before data goes, Unwind reads the policies afresh, whatever its watches have shown.
        if node.kind != "Database" or node.orphaned:
            await self._announce(life)
        self._evidence.protections[node] = math.inf
        self._injector.keep_up(self._lift_once_answered(life, fault))

    async def _announce(self, life):
        """Waits until every process has been told of an object. One that was frozen may never be, if it has gone."""
        cluster, name = life.cluster, life.name
        shown = self._injector.proxies[cluster].shown

        def is_told(process):
            return ("daemon" if cluster == "edge" and process.startswith("replica") else process, name) in shown

        await until(lambda: life.gone or all(map(is_told, self._machine.running())))
        await asyncio.sleep(UPTAKE)

    async def _dismiss_later(self, life, fault):
        await until(lambda: self._evidence.lives[fault.gate].gone)
        await asyncio.sleep(_STAY)
        await self._stage.dismiss(life)

    async def _lift_once_answered(self, policy, fault):
        """Protect stands until Unwind has named it, or has broken it. After a fixed time, a slow run would escape."""
        lives = self._evidence.lives

        def is_answered():
            statuses = (str(life.obj.get("status")) for life in self._stage.testimony.present())
            is_named = any(policy.name in text for text in (self._machine.output("cli"), *statuses))
            has_ended = self._door == "cli" and "cli" not in self._machine.running()
            return is_named or has_ended or lives[fault.node].started

        await until(lambda: lives[fault.gate].gone and is_answered())
        self._evidence.protections[fault.node] = await self._apis[fault.node.cluster].revision()
        await self._stage.dismiss(policy)
