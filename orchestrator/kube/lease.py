"""Leader election on a Lease.

The invariant: a leader counts its term from before it *sent* a renewal, and writes for only part of the duration; a
standby counts the whole duration from after it *saw* that renewal. So the leader has stopped before a standby starts,
with time left for writes in flight, and no clock is ever compared with another machine's.

A late renewal only pauses the leader's writes. If it succeeds, nobody else has held the Lease, so no work is lost.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from orchestrator.kube.client import Client, Object, Paused
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError, Unreachable

LEASES = ApiType("coordination.k8s.io", "v1", "Lease", "leases", "lease")

# Fractions of the lease duration.
_TERM = 0.7
_RESIGN_AFTER = 2.0
_RENEW_EVERY = 0.2
_ATTEMPT = 0.5
_POLL_EVERY = 0.1

# Both clocks run while the process is stopped; the first also runs while the machine is suspended.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class NotLeader(Exception):
    """This replica does not lead, so the write was never sent. It is not a KubeError, and is never retried."""


class Elector:
    """Acquires and renews a Lease. `holder` is the leader as last seen, and `error` why the last attempt failed."""

    def __init__(self, client: Client, namespace: str, name: str, identity: str, duration: float) -> None:
        self.identity = identity
        self.holder = ""
        self.error: KubeError | None = None
        self._client, self._namespace, self._name, self._duration = client.urgent(), namespace, name, duration
        self._renewed_at = -math.inf  # when the last accepted renewal was sent
        self._announced = False
        self._on_change: Callable[[bool], None] = lambda _: None
        self._attempted = asyncio.Event()
        # Tells our own tenure from that of another process given the same identity.
        self._acquired = ""
        self._written: Object | None = None  # the reply to the last attempt, if that was a renewal
        self._seen: Object = {}
        self._expires_at = -math.inf  # of `_seen`

    @property
    def leading(self) -> bool:
        """Whether it is safe to write at this instant."""
        return self._has_renewed_within(_TERM)

    def fence(self) -> None:
        """Raises Paused while a renewal is late, and NotLeader once the Lease is lost."""
        if self.leading:
            return
        if self._announced:
            raise Paused(self._attempted)
        raise NotLeader(f"{self.identity} does not hold the lease {self._namespace}/{self._name}")

    async def run(self, on_change: Callable[[bool], None]) -> None:
        """Campaigns until cancelled. `on_change` is called, synchronously, on each gain and loss."""
        self._on_change = on_change
        try:
            while True:
                began = _now()
                try:
                    async with asyncio.timeout(self._duration * _ATTEMPT):
                        await self._campaign()
                    self.error = None
                except TimeoutError:
                    self.error = Unreachable(f"cannot reach {self._client.server}: no answer in time")
                except KubeError as error:
                    self.error = error
                self._announce()
                due = began + self._duration * (_RENEW_EVERY if self._written else _POLL_EVERY)
                await asyncio.sleep((self._expires_at if began < self._expires_at < due else due) - _now())
        finally:
            await self._release()

    async def _release(self) -> None:
        """Stops leading, then lets a standby in at once. If the server does not answer, the Lease just runs out."""
        self._resign()
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(self._duration * _ATTEMPT):
                lease = await self._client.get(LEASES, self._namespace, self._name) if self._acquired else None
                if lease and self._is_ours(lease.get("spec") or {}):
                    lease["spec"]["holderIdentity"] = ""
                    await self._client.replace(LEASES, self._namespace, self._name, lease)

    async def _campaign(self) -> None:
        lease, self._written = self._written, None
        lease = lease or await self._client.get(LEASES, self._namespace, self._name)
        # Deleting the Lease does not depose its holder, so the last record seen still has to run out.
        if lease is not None:
            self._see(lease.get("spec") or {})
        spec, stamp = dict(self._seen), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        # Once its term is over, only the Lease itself can show that nobody else has led meanwhile.
        if not (self._is_ours(spec) and (lease or self.leading)):
            self._resign()
            if self.holder and _now() < self._expires_at:
                return
            self._acquired = stamp
            spec |= {"acquireTime": self._acquired, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": self.identity, "leaseDurationSeconds": math.ceil(self._duration), "renewTime": stamp}

        sent = _now()
        if lease is None:
            body = {"metadata": {"name": self._name}, "spec": spec}
            self._written = await self._client.create(LEASES, self._namespace, body)
        else:
            # The resourceVersion in `lease` lets only one candidate win.
            self._written = await self._client.replace(LEASES, self._namespace, self._name, lease | {"spec": spec})
        self._see(spec)
        self._renewed_at = sent

    def _see(self, spec: Object) -> None:
        if spec != self._seen:
            self._seen, self.holder = spec, spec.get("holderIdentity") or ""
            self._expires_at = _now() + (spec.get("leaseDurationSeconds") or self._duration)

    def _is_ours(self, spec: Object) -> bool:
        return spec.get("holderIdentity") == self.identity and spec.get("acquireTime") == self._acquired

    def _has_renewed_within(self, durations: float) -> bool:
        return _now() < self._renewed_at + self._duration * durations

    def _resign(self) -> None:
        self._renewed_at = -math.inf
        self._announce()

    def _announce(self) -> None:
        """Reports a gain or a loss, and lets paused writes ask the fence again."""
        if (holds := self._has_renewed_within(_RESIGN_AFTER if self._announced else _TERM)) != self._announced:
            self._announced = holds
            self._on_change(holds)
        self._attempted.set()
        self._attempted = asyncio.Event()


def _now() -> float:
    return time.clock_gettime(_CLOCK)
