"""Leader election on a Lease.

The invariant: a leader counts its term from before it *sent* a renewal, and acts for only part of the duration; a
standby counts the whole duration from after it *saw* that renewal. So the leader has stopped before a standby starts,
with time left for writes in flight, and no clock is ever compared with another machine's.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from orchestrator.kube.client import Client, Object
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError, Unreachable

LEASES = ApiType("coordination.k8s.io", "v1", "Lease", "leases", "lease")

# Fractions of the lease duration.
_TERM = 0.7
_RENEW_EVERY = 0.2
_ATTEMPT = 0.3
_POLL_EVERY = 0.05

# Both clocks run while the process is stopped; the first also runs while the machine is suspended.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class NotLeader(Exception):
    """This replica does not lead, so the write was never sent. It is not a KubeError, and is never retried."""


class Elector:
    """Acquires and renews a Lease. `holder` is the leader as last seen, and `error` why the last attempt failed."""

    def __init__(self, client: Client, namespace: str, name: str, identity: str, duration: float = 10) -> None:
        self.identity = identity
        self.holder = ""
        self.error: KubeError | None = None
        self._client, self._namespace, self._name, self._duration = client.urgent(), namespace, name, duration
        self._term_ends = -math.inf
        self._announced = False
        self._released = False
        self._on_change: Callable[[bool], None] = lambda _: None
        self._attempt = asyncio.Lock()
        # Tells our own tenure from that of another process given the same identity.
        self._acquired = ""
        self._seen: Object = {}
        self._seen_at = -math.inf

    @property
    def leading(self) -> bool:
        return _now() < self._term_ends

    def fence(self) -> None:
        """Raise NotLeader unless it is safe to write at this instant."""
        if not self.leading:
            raise NotLeader(f"{self.identity} does not hold the lease {self._namespace}/{self._name}")

    async def run(self, on_change: Callable[[bool], None]) -> None:
        """Campaign until cancelled or released. `on_change` is called, synchronously, on each gain and loss."""
        self._on_change, self._released = on_change, False
        try:
            while not self._released:
                limit = min(self._duration * _ATTEMPT, self._term_left())
                try:
                    async with self._attempt, asyncio.timeout(limit):
                        await self._campaign()
                    self.error = None
                except TimeoutError:
                    self.error = Unreachable(f"cannot reach {self._client.server}: no answer in time")
                except KubeError as error:
                    self.error = error
                self._announce()
                pause = _RENEW_EVERY if self.leading and not self.error else _POLL_EVERY
                await asyncio.sleep(min(self._duration * pause, self._term_left()))
                self._announce()
        finally:
            await self.release()

    async def release(self) -> None:
        """Stop leading, then let a standby in at once. If the server does not answer, the lease just runs out."""
        self._released, self._term_ends = True, -math.inf
        self._announce()
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(self._duration * _ATTEMPT), self._attempt:
                lease = await self._client.get(LEASES, self._namespace, self._name) if self._acquired else None
                if lease and self._is_ours(lease.get("spec") or {}):
                    lease["spec"]["holderIdentity"] = ""
                    await self._client.replace(LEASES, self._namespace, self._name, lease)
                    self.holder = ""
        self._acquired = ""

    async def _campaign(self) -> None:
        lease = await self._client.get(LEASES, self._namespace, self._name)
        # Deleting the Lease does not depose its holder, so the last record seen still has to run out.
        if lease is not None and (lease.get("spec") or {}) != self._seen:
            self._seen, self._seen_at = lease.get("spec") or {}, _now()
        spec = dict(self._seen)
        self.holder = spec.get("holderIdentity") or ""
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if not self._is_ours(spec):
            self._term_ends = -math.inf
            if self.holder and _now() < self._seen_at + (spec.get("leaseDurationSeconds") or self._duration):
                return
            self._acquired = stamp
            spec |= {"acquireTime": self._acquired, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self.identity, "leaseDurationSeconds": math.ceil(self._duration), "renewTime": stamp}

        sent = _now()
        if lease is None:
            await self._client.create(LEASES, self._namespace, {"metadata": {"name": self._name}, "spec": spec})
        else:
            # The resourceVersion in `lease` lets only one candidate win.
            await self._client.replace(LEASES, self._namespace, self._name, lease | {"spec": spec})
        self._seen, self._seen_at, self.holder = spec, _now(), self.identity
        # A term that ran out meanwhile is reported as lost before the next one begins.
        self._announce()
        if not self._released:
            self._term_ends = sent + self._duration * _TERM

    def _is_ours(self, spec: Object) -> bool:
        return spec.get("holderIdentity") == self.identity and spec.get("acquireTime") == self._acquired

    def _term_left(self) -> float:
        return max(0.0, self._term_ends - _now()) if self._announced else math.inf

    def _announce(self) -> None:
        if (leading := self.leading) != self._announced:
            self._announced = leading
            self._on_change(leading)


def _now() -> float:
    return time.clock_gettime(_CLOCK)
