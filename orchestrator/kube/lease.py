"""Elects a leader on a Lease.

The invariant: a leader counts its term from before it *sent* a renewal, and writes for only part of the duration; a
standby counts the whole duration from after it *saw* that renewal. So the leader has stopped before a standby starts,
with time left for writes in flight, and no clock is ever compared with another machine's.

A late renewal only pauses the leader's writes. If it succeeds, nobody else has held the Lease, so no work is lost.
Writes never pause while a renewal takes less than a third of the duration.
"""

import asyncio
import contextlib
import copy
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime

from kubernetes_asyncio.client import CoordinationV1Api, V1Lease, V1LeaseSpec, V1ObjectMeta

from orchestrator.kube.client import FIELD_MANAGER, Client, Paused, is_absent
from orchestrator.kube.errors import ApiError, KubeError, Unreachable
from orchestrator.kube.typed import api_client

# Fractions of the lease duration.
_TERM = 0.7
_RESIGN_AFTER = 2.0
_RENEW_EVERY = 0.2
_ATTEMPT = 0.5
_POLL_EVERY = 0.05

# Both clocks run while the process is stopped; the first also runs while the machine is suspended.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class NotLeader(Exception):
    """This replica does not lead, so the write was never sent. It is not a KubeError, and is never retried."""


class Elector:
    """Acquires and renews a Lease.

    `holder` is the leader as last seen, `error` says why the last attempt failed, and `lost_because` says why this
    replica last stood down.
    """

    def __init__(self, client: Client, namespace: str, name: str, identity: str, duration: float) -> None:
        self.identity = identity
        self.holder = ""
        self.error: KubeError | None = None
        self.lost_because = ""
        self._leases = CoordinationV1Api(api_client(client.urgent()))
        self._server = client.server
        self._namespace = namespace
        self._name = name
        self._duration = duration
        self._renewed_at = -math.inf  # when the last accepted renewal was sent
        self._announced = False
        self._on_change: Callable[[bool], None] = lambda _: None
        self._attempted = asyncio.Event()
        # Tells our own tenure from that of another process given the same identity.
        self._acquired: datetime | None = None
        self._written: V1Lease | None = None  # the reply to the last attempt, if that was a renewal
        self._seen = V1LeaseSpec()
        self._expires_at = -math.inf  # of `_seen`

    @property
    def leading(self) -> bool:
        """Whether it is safe to write at this instant."""
        return self._has_renewed_within(_TERM)

    @property
    def trouble(self) -> str:
        """Says why this replica could not write even if no other one led. It is empty while all is well."""
        if self.leading or not (self._announced or self.error):
            return ""
        cause = self.error or f"the API server is too slow for a Lease of {self._duration:g} s; raise leaseSeconds"
        return f"cannot write, since the Lease cannot be taken or renewed: {cause}"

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
                self.error = await self._attempt()
                self._announce(f"it could not renew the Lease for {self._duration * _RESIGN_AFTER:g} s: {self.error}")
                due = began + self._duration * (_RENEW_EVERY if self._written else _POLL_EVERY)
                if began < self._expires_at < due:
                    due = self._expires_at
                await asyncio.sleep(due - _now())
        finally:
            await self._release()

    async def _attempt(self) -> KubeError | None:
        limit = self._duration * _ATTEMPT
        try:
            async with asyncio.timeout(limit):
                await self._acquire_or_renew()
        except TimeoutError:
            return Unreachable(f"{self._server} gave no answer in {limit:g} s; if it is only slow, raise leaseSeconds")
        except KubeError as error:
            has_lost_race = isinstance(error, ApiError) and error.reason in ("AlreadyExists", "Conflict")
            return None if has_lost_race and not self._announced else error
        return None

    async def _acquire_or_renew(self) -> None:
        lease = self._written or await self._read()
        self._written = None
        # Deleting the Lease does not depose its holder, so the last record seen still has to run out.
        if lease is not None:
            self._see(lease.spec or V1LeaseSpec())
        spec = copy.copy(self._seen)
        spec.renew_time = _timestamp()
        # Once its term is over, only the Lease itself can show that nobody else has led meanwhile.
        if not (self._is_ours(spec) and (lease or self.leading)):
            self._resign(f"the Lease is held by {self.holder or 'nobody'}" if lease else "the Lease was deleted")
            if self.holder and _now() < self._expires_at:
                return
            self._acquired = spec.acquire_time = spec.renew_time
            spec.lease_transitions = 0 if spec.lease_transitions is None else spec.lease_transitions + 1
        spec.holder_identity = self.identity
        spec.lease_duration_seconds = math.ceil(self._duration)

        sent = _now()
        self._written = await self._write(lease, spec)
        self._see(spec)
        self._renewed_at = sent

    async def _release(self) -> None:
        """Stops leading, then lets a standby in at once. If the server does not answer, the Lease just runs out."""
        self._resign("it is stopping")
        if self._acquired is None:
            return
        with contextlib.suppress(KubeError, TimeoutError):
            try:
                await self._clear_holder()
            except ApiError as error:
                # A renewal that was still on its way has overtaken the read.
                if error.status == 409:
                    await self._clear_holder()

    async def _clear_holder(self) -> None:
        async with asyncio.timeout(self._duration * _ATTEMPT):
            lease = await self._read()
            if lease and lease.spec and self._is_ours(lease.spec):
                lease.spec.holder_identity = ""
                await self._write(lease, lease.spec)

    async def _read(self) -> V1Lease | None:
        try:
            return await self._leases.read_namespaced_lease(self._name, self._namespace)
        except ApiError as error:
            if is_absent(error, self._name):
                return None
            raise

    async def _write(self, old: V1Lease | None, spec: V1LeaseSpec) -> V1Lease:
        """Creates or replaces the Lease. The resourceVersion of `old` lets only one candidate win."""
        new = V1Lease(metadata=old.metadata if old else V1ObjectMeta(name=self._name), spec=spec)
        if old is None:
            return await self._leases.create_namespaced_lease(self._namespace, new, field_manager=FIELD_MANAGER)
        return await self._leases.replace_namespaced_lease(
            self._name, self._namespace, new, field_manager=FIELD_MANAGER
        )

    def _see(self, spec: V1LeaseSpec) -> None:
        if spec != self._seen:
            self._seen = spec
            self.holder = spec.holder_identity or ""
            self._expires_at = _now() + (spec.lease_duration_seconds or self._duration)

    def _is_ours(self, spec: V1LeaseSpec) -> bool:
        return spec.holder_identity == self.identity and spec.acquire_time == self._acquired

    def _has_renewed_within(self, durations: float) -> bool:
        return _now() < self._renewed_at + self._duration * durations

    def _resign(self, why: str) -> None:
        self._renewed_at = -math.inf
        self._announce(why)

    def _announce(self, why_if_lost: str) -> None:
        """Reports a gain or a loss, and lets paused writes ask the fence again."""
        holds = self._has_renewed_within(_RESIGN_AFTER if self._announced else _TERM)
        if holds != self._announced:
            self._announced = holds
            self.lost_because = "" if holds else why_if_lost
            self._on_change(holds)
        self._attempted.set()
        self._attempted = asyncio.Event()


def _timestamp() -> datetime:
    """Returns the time with a fraction. Python prints none for a whole second, and the API server demands one."""
    now = datetime.now(UTC)
    return now.replace(microsecond=now.microsecond or 1)


def _now() -> float:
    return time.clock_gettime(_CLOCK)
