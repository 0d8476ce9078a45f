"""The notices that have been given. They live in the daemon's namespace, where no tenant can write."""

from collections.abc import Mapping

from msgspec import Struct

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.expiry import (
    EXPIRING,
    ExpiryState,
    ExpiryVerdict,
    Lifetime,
    Notice,
    Now,
    decide,
    lifetime_of,
)
from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import GroupKind
from orchestrator.core.model.times import format_date
from orchestrator.daemon.expiry.teardowns import teardown_name
from orchestrator.daemon.settings import Settings
from orchestrator.engine.cache.saved_state import load_state
from orchestrator.kube.client import Client


class Given(Struct, frozen=True, array_like=True):
    """A notice, with the place where its object would be seen if it still existed."""

    cluster: str
    kind: GroupKind
    notice: Notice


class Notices(Struct):
    uptime: float = 0
    given: dict[Id, Given] = {}
    starts: list[float] = []  # the uptime at which each recent Teardown was made


class ExpirySummary(Struct, frozen=True, rename="camel"):
    """An object that an `expire` rule matches. `teardown` is set once one has been made."""

    ref: str
    state: ExpiryState
    not_before: str | None
    delete_data: bool
    reason: str
    teardown: str | None


class Expiry(Struct, frozen=True):
    record: Record
    lifetime: Lifetime
    verdict: ExpiryVerdict

    @property
    def urgency(self) -> str:
        """Sorts the soonest first, and what has no date last."""
        date = self.verdict.not_before
        return f"{'never' if date is None else f'{date:012.0f}'} {self.record.id}"

    def summary(self) -> ExpirySummary:
        record = self.record
        lifetime = self.lifetime
        verdict = self.verdict
        date = None if verdict.not_before is None else format_date(verdict.not_before)
        teardown = (
            teardown_name(record, lifetime.terms) if lifetime.terms and verdict.state is ExpiryState.STARTED else None
        )
        delete_data = lifetime.options.delete_data
        return ExpirySummary(record.ref, verdict.state, date, delete_data, lifetime.reason, teardown)


def configmap_name(settings: Settings) -> str:
    return f"{settings.instance}-expiry"


async def load_notices(hub: Client, settings: Settings) -> Notices:
    """Returns them as the leader last saved them. Raises KubeError or InputError."""
    return await load_state(hub, settings.namespace, configmap_name(settings), Notices) or Notices()


def list_expiries(graph: Graph, given: Mapping[Id, Given], now: Now) -> list[Expiry]:
    """Decides on each object that a rule matches and that is not terminating. The soonest comes first."""
    expiries = [
        Expiry(record, lifetime, decide(lifetime, given[record.id].notice if record.id in given else None, now))
        for record in graph.tagged(EXPIRING)
        if not record.terminating and (lifetime := lifetime_of(record))
    ]
    return sorted(expiries, key=lambda expiry: expiry.urgency)
