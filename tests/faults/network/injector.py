"""Carries out one schedule's faults on the calls that pass its two proxies."""

import asyncio
import contextlib
import math
import secrets
import signal
import time
from collections import Counter
from functools import partial

from tests.faults.network.proxy import Dropped, Proxy, refusal
from tests.faults.network.view import View
from tests.faults.oracle.stacks import CLUSTERS, GROUP
from tests.faults.witness import until

# From passing an object on to Unwind until it counts as observed.
UPTAKE = 0.5
_SLOW_ANSWER = 4


class Injector:
    """Set `machine` before the first call. `struck` counts the faults that have happened, by label."""

    def __init__(self, site, schedule, stage, start_task):
        self.proxies = {cluster: Proxy(site.apis[cluster], self._handle, schedule.http2) for cluster in CLUSTERS}
        self.struck, self.log = Counter(), []
        self.writes_accepted, self.open_calls = Counter(), Counter()  # by caller
        self.disturbed_at = time.monotonic()
        self.machine = None
        self.leader = ""  # the replica whose write to the Lease was the last to be accepted
        self._site, self._stage, self._start_task = site, stage, start_task
        self._view = View(schedule, stage.lane, site.lanes)
        self._partitions = {}
        self._lasting = 0
        self._re_creating = None
        self.arm(schedule.faults)
        stage.operators.on_host_down.append(self._cut_off_edge)

    def arm(self, faults):
        """Only these will strike from now on."""
        self._waiting = [fault for fault in faults if not fault.gate]
        self._calls = Counter()
        self._spoilers = {}  # the faults that take calls, and how many more each will

    @property
    def is_calm(self):
        return not (self._lasting or self._site.restarting)

    def disturb(self, text):
        self.disturbed_at = time.monotonic()
        self.log.append((self.disturbed_at, f"FAULT {text}"))

    async def twins_created(self):
        if self._re_creating:
            await asyncio.shield(self._re_creating)

    def notice_restart(self):
        self.struck["API server restart"] = 1
        self.disturb("API server restart")

    def notice_start(self, name):
        # A run that begins during a blip has never seen the type. It may go on, and name the type as unchecked.
        if not name.startswith("rival"):
            self._view.blips.clear()
        self.log.append((time.monotonic(), f"START {name}"))

    def notice_overload(self):
        """On a busy machine an answer can take so long that Unwind rightly gives up on it."""
        self.struck["overload, unplanned"] = 1
        self.disturb("overload")

    def _cut_off_edge(self):
        for watch in list(self.proxies["edge"].watches):
            watch.cut()

    async def _handle(self, call, forward):
        self.open_calls[call.caller] += 1
        try:
            if volume := self._to_reserve(call):
                return await self._reserve_first(volume, call, forward)
            return await self._tamper(call, forward)
        finally:
            self.open_calls[call.caller] -= 1

    def _to_reserve(self, call):
        trashed = self._stage.evidence.stack.trashed if call.write == "purge" else ()
        return next((volume for volume in trashed if volume.reserved and call.path.endswith(f"/{volume.name}")), None)

    async def _reserve_first(self, volume, call, forward):
        """The purge has made up its mind by now, so only the API server can still stop its write."""
        self.struck["volume reserved again"] = 1
        self.disturb("volume reserved again")
        with self._lasts():
            await self._stage.reserve(volume)
            return await self._tamper(call, forward)

    async def _tamper(self, call, forward):
        if call.caller.startswith("replica") and call.caller != self.leader and call.write not in ("", "queue"):
            self._stage.evidence.usurped.append(f"{call.caller} sent {call.method} {call.path}")
        forward = partial(self._forward, call, forward)
        for fault in self._due(call):
            forward = self._set_off(fault, call, forward)
        if call.cluster == "edge" and self._stage.operators.host_is_down:
            raise Dropped
        if healed := self._partitions.get(call.cluster):
            await healed.wait()
            raise Dropped
        for (fault, cluster), left in self._spoilers.items():
            if left and cluster == call.cluster and (call.write or fault.kind != "lost reply"):
                self._spoilers[fault, cluster] -= 1
                with self._lasts():
                    return await self._spoil(fault, call, forward)
        return await forward()

    def _set_off(self, fault, call, forward):
        """Starts a fault, and returns how the call that set it off is to be forwarded."""
        self._waiting.remove(fault)
        if fault.kind != "API server restart":
            self.struck[fault.label] += 1
        self.disturb(f"{fault.label} {fault.cluster}")
        if fault.kind in ("kill", "failover"):
            return partial(self._kill, fault, call, forward)
        if fault.kind == "Ctrl-C":
            return partial(self._interrupt, forward)
        if fault.kind == "target re-created":
            return partial(self._re_create, fault, forward)
        self._strike(fault, fault.cluster or call.cluster, call.caller)
        return forward

    async def _forward(self, call, forward):
        began = time.monotonic()
        try:
            response = await self._view.serve(call, forward)
        finally:
            if not call.watch and time.monotonic() - began > _SLOW_ANSWER:
                self.notice_overload()
        if response.status < 300 and call.method != "GET":
            self.writes_accepted[call.caller] += bool(call.write)
            self.leader = call.caller if "/leases" in call.path else self.leader
        return response

    def _due(self, call):
        # The guard's labels would use up the count before the run begins.
        kinds = ("request", call.write, *["write"] * (call.write not in ("", "hold")))
        self._calls.update(kinds)

        def is_due(fault):
            if fault.kind == "target re-created":
                return call.path.endswith(f"/{fault.node.name}")
            if fault.kind == "Ctrl-C":
                return call.caller == "cli"  # at a rival's write, the main run may not have begun
            return self._calls[fault.on] >= fault.nth

        return [fault for fault in self._waiting if fault.on in kinds and is_due(fault)]

    def _strike(self, fault, cluster, caller):
        proxy = self.proxies[cluster]
        watches = [watch for watch in proxy.watches if fault.times > 4 or watch.path.endswith(self._view.busy)]
        match fault.kind:
            case "429" | "500" | "hang" | "lost reply":
                self._spoilers[fault, cluster] = fault.times
            case "cut watch":
                self.keep_up(self._cut(fault, watches))
            case "silent watch" | "410":
                for watch in watches:
                    watch.silent = True
                if fault.seconds < math.inf:
                    self.keep_up(self._end_silence(fault, watches))
            case "GOAWAY":
                proxy.gateway.go_away()
            case "stream limit":
                proxy.gateway.stream_limit = fault.times
            case "dead connection":
                proxy.gateway.silence()
            case _:
                self._strike_beyond_connections(fault, cluster, caller)

    def _strike_beyond_connections(self, fault, cluster, caller):
        match fault.kind:
            case "expired token":
                self.proxies[cluster].token = secrets.token_hex(8)
                self.keep_up(self._renew(fault, cluster))
            case "partition":
                self._partitions[cluster] = asyncio.Event()
                self.keep_up(self._partition(fault, cluster))
            case "API server restart":
                self._site.restart(cluster)
            case "CRD removed":
                self.keep_up(self._stage.remove_crd())
            case "discovery blip":
                self._view.blips[cluster, caller] = 404 if fault.took_effect else 503
                self.keep_up(self._blip(fault, cluster))
            case "plain delete, free":
                self.keep_up(self._stage.delete_plainly(fault.node))
            case "frozen leader":
                self.keep_up(self._freeze(fault))

    @contextlib.contextmanager
    def _lasts(self):
        self._lasting += 1
        try:
            yield
        finally:
            self._lasting -= 1
            self.disturbed_at = time.monotonic()

    def keep_up(self, work):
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

    async def _kill(self, fault, call, forward):
        if fault.took_effect:
            await forward()
        is_leader = fault.kind == "failover" or call.caller == "daemon"
        self.machine.signal(self.leader if is_leader else call.caller, signal.SIGKILL)
        raise Dropped

    async def _interrupt(self, forward):
        """Once the watch has had time to bring the change, so that there is something to take back."""
        await forward()
        await asyncio.sleep(UPTAKE)
        self.machine.signal("cli", signal.SIGINT)
        await asyncio.sleep(UPTAKE)
        raise Dropped

    async def _freeze(self, fault):
        """It wakes after a standby has taken over, or if a kill has left none."""
        frozen = self.leader
        self.machine.signal(frozen, signal.SIGSTOP)
        with contextlib.suppress(TimeoutError):
            await until(lambda: self.leader != frozen, timeout=20)
        await asyncio.sleep(fault.seconds / 6)
        self.machine.signal(frozen, signal.SIGCONT)

    async def _blip(self, fault, cluster):
        for watch in list(self.proxies[cluster].watches):
            if GROUP in watch.path:
                watch.cut()
        await asyncio.sleep(fault.seconds)
        self._view.blips.clear()

    async def _re_create(self, fault, forward):
        """Before Unwind hears what became of its DELETE, and perhaps before it sends it again."""
        reply = await forward()

        async def re_create():
            with contextlib.suppress(TimeoutError):
                await until(lambda: self._stage.evidence.lives[fault.node].gone, timeout=5)
                await self._stage.create_twin(fault.node)

        self._re_creating = self.keep_up(re_create())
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
        await self.machine.hand_out_token(cluster)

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
