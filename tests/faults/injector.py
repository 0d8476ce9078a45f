"""Carries out one schedule's faults on the calls that pass its two proxies."""

import asyncio
import contextlib
import math
import secrets
import time
from collections import Counter
from functools import cache, partial

from tests.faults.proxy import Dropped, Proxy, refusal
from tests.faults.stacks import CLUSTERS, Node
from tests.faults.witness import until

_BUSY_TYPES = ("configmaps", "secrets", "widgets", "databases", "gadgets", "namespaces", "definitions", "teardowns")
# From passing an object on to Unwind until it counts as observed.
_UPTAKE = 0.5


@cache
def _discovery_filter(door, all_types):
    """Listing and watching the types that no stack uses is most of the cost of a run."""

    def shows(resource):
        # They belong to the daemons of other schedules, and lead to those schedules' proxies.
        if resource == "remoteclusters":
            return door == "daemon"
        return (
            all_types
            or resource.endswith(_BUSY_TYPES)
            or resource in ("remnants", "deletionpolicies", "apiservices", "leases")
        )

    return shows


class Injector:
    """Set `door` before the first call. `struck` counts the faults that have happened, by label."""

    def __init__(self, site, schedule, stage, start_task):
        shows = _discovery_filter(schedule.door, schedule.all_types)
        self.proxies = {cluster: Proxy(site.apis[cluster], self._tamper, shows) for cluster in CLUSTERS}
        self.struck, self.log = Counter(), []
        self.disturbed_at = time.monotonic()
        self.door = None
        self._site, self._seed, self._stage, self._start_task = site, schedule.seed, stage, start_task
        self._waiting = [fault for fault in schedule.faults if not fault.gate]
        self._calls = Counter()
        self._spoilers = {}  # the faults that take calls, and how many more each will
        self._partitions = {}
        self._lasting = 0
        self._re_creating = None
        for fault in schedule.faults:
            if fault.gate:
                stage.before_release.setdefault(fault.gate, []).append(partial(self._add_object, fault))

    @property
    def is_calm(self):
        return not (self._lasting or self._site.restarting)

    @property
    def writes_accepted(self):
        return sum(proxy.writes_accepted for proxy in self.proxies.values())

    def disturb(self, text):
        self.disturbed_at = time.monotonic()
        self.log.append((self.disturbed_at, f"FAULT {text}"))

    async def twins_created(self):
        if self._re_creating:
            await asyncio.shield(self._re_creating)

    def notice_restart(self):
        self.struck["API server restart"] = 1
        self.disturb("API server restart")

    async def _tamper(self, call, forward):
        for fault in self._due(call):
            self._waiting.remove(fault)
            if fault.kind != "API server restart":
                self.struck[fault.label] += 1
            self.disturb(f"{fault.label} {fault.cluster}")
            if fault.kind == "kill":
                forward = partial(self._kill, fault, forward)
            elif fault.kind == "Ctrl-C":
                forward = partial(self._interrupt, forward)
            elif fault.kind == "target re-created":
                forward = partial(self._re_create, fault, forward)
            else:
                self._strike(fault, fault.cluster or call.cluster)
        if healed := self._partitions.get(call.cluster):
            await healed.wait()
            raise Dropped
        for (fault, cluster), left in self._spoilers.items():
            if left and cluster == call.cluster and (call.write or fault.kind != "lost reply"):
                self._spoilers[fault, cluster] -= 1
                with self._lasts():
                    return await self._spoil(fault, call, forward)
        return await forward()

    def _due(self, call):
        kinds = ("request", "write", call.write) if call.write else ("request",)
        self._calls.update(kinds)
        return [
            fault
            for fault in self._waiting
            if fault.on in kinds
            and (call.path.endswith(f"/{fault.node.name}") if fault.node else self._calls[fault.on] >= fault.nth)
        ]

    def _strike(self, fault, cluster):
        proxy = self.proxies[cluster]
        watches = [watch for watch in proxy.watches if fault.times > 4 or watch.path.endswith(_BUSY_TYPES)]
        match fault.kind:
            case "429" | "500" | "hang" | "lost reply":
                self._spoilers[fault, cluster] = fault.times
            case "cut watch":
                self._keep_up(self._cut(fault, watches))
            case "silent watch" | "410":
                for watch in watches:
                    watch.silent = True
                if fault.seconds < math.inf:
                    self._keep_up(self._end_silence(fault, watches))
            case "expired token":
                proxy.token = secrets.token_hex(8)
                self._keep_up(self._renew(fault, cluster))
            case "partition":
                self._partitions[cluster] = asyncio.Event()
                self._keep_up(self._partition(fault, cluster))
            case "API server restart":
                self._site.restart(cluster)
            case "CRD removed":
                self._keep_up(self._stage.remove_crd())

    @contextlib.contextmanager
    def _lasts(self):
        self._lasting += 1
        try:
            yield
        finally:
            self._lasting -= 1
            self.disturbed_at = time.monotonic()

    def _keep_up(self, work):
        """The schedule is not calm until `work` is done, whatever becomes of the call that set it off."""
        lasting = contextlib.ExitStack()
        lasting.enter_context(self._lasts())
        task = self._start_task(work)
        task.add_done_callback(lambda _: lasting.close())
        return task

    async def _spoil(self, fault, call, forward):
        if fault.kind == "429":
            return refusal(429, "TooManyRequests", **{"Retry-After": "1"})
        if fault.kind == "hang":
            await (asyncio.sleep(fault.seconds) if fault.seconds < math.inf else asyncio.Event().wait())
            if fault.took_effect:
                return await forward()
        elif call.write and (fault.took_effect or fault.kind == "lost reply"):
            await forward()
        if fault.kind == "500":
            return refusal(500, "InternalError")
        raise Dropped

    async def _kill(self, fault, forward):
        if fault.took_effect:
            await forward()
        self.door.kill()
        raise Dropped

    async def _interrupt(self, forward):
        """Once the watch has had time to bring the change, so that there is something to take back."""
        await forward()
        await asyncio.sleep(_UPTAKE)
        self.door.interrupt()
        await asyncio.sleep(_UPTAKE)
        raise Dropped

    async def _re_create(self, fault, forward):
        """Before Unwind hears what became of its DELETE, and perhaps before it sends it again."""
        reply = await forward()

        async def re_create():
            with contextlib.suppress(TimeoutError):
                await until(lambda: self._stage.evidence.lives[fault.node].gone, timeout=5)
                await self._stage.create_twin(fault.node)

        self._re_creating = self._keep_up(re_create())
        await self.twins_created()
        if fault.took_effect:
            return reply
        raise Dropped

    async def _cut(self, fault, watches):
        for watch in watches:
            await watch.cut_in_mid_event() if fault.took_effect else watch.cut()

    async def _end_silence(self, fault, watches):
        await asyncio.sleep(fault.seconds / 4 if fault.kind == "410" else fault.seconds)
        for watch in watches:
            await watch.expire() if fault.kind == "410" else watch.cut()

    async def _renew(self, fault, cluster):
        await asyncio.sleep(0 if fault.took_effect else fault.seconds / 2)
        await self.door.hand_out_token(cluster)

    async def _partition(self, fault, cluster):
        """Packets vanish, or else every connection is reset."""
        watches = list(self.proxies[cluster].watches)
        for watch in watches:
            watch.silent = True
        if fault.took_effect:
            self._heal(cluster, watches)
        await asyncio.sleep(fault.seconds + 1)
        self._heal(cluster, watches)
        del self._partitions[cluster]

    def _heal(self, cluster, watches):
        self._partitions[cluster].set()
        for watch in watches:
            watch.cut()

    async def _add_object(self, fault):
        """The gate keeps `fault.node` from starting until Unwind has been told of the new object."""
        evidence, name = self._stage.evidence, f"s{self._seed}-late-{fault.kind.split()[0]}"
        node = Node(name, fault.cluster, "Database" if fault.kind == "data added" else "ConfigMap", finalizer=0.3)
        if fault.kind == "dependent added":
            node.needs, added = [fault.node], evidence.late_dependents
        elif fault.node.kind == "Namespace":
            node.cluster, node.containers, added = fault.node.cluster, [fault.node], evidence.late_parts
        else:
            node.owners, node.tie = [fault.node], "owned-by"
            added = evidence.late_parts if fault.kind == "part added" else evidence.late_data
        self.struck[fault.label] += 1
        self.disturb(fault.label)
        life = await self._stage.create(node)
        added.append((life, fault.node))
        # Unwind lists a container again before deleting it, so what is in one needs no announcing.
        if not node.containers:
            await until(lambda: name in self.proxies[node.cluster].shown)
            await asyncio.sleep(_UPTAKE)
        if added is not evidence.late_parts:
            self._keep_up(self._dismiss_later(life))

    async def _dismiss_later(self, life):
        await asyncio.sleep(1.5)
        await self._stage.dismiss(life)
