"""Prometheus gauges, computed at each scrape. Nothing here plans, or walks the graph."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from orchestrator.core.explain.causes import Why
from orchestrator.core.explain.trash import TrashState, list_trash
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.expiry import ExpiryState
from orchestrator.core.model.links import held_in, in_cluster
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB
from orchestrator.daemon.api.attention import phase_of, waits_of
from orchestrator.daemon.api.findings import Findings
from orchestrator.daemon.controllers.teardown_status import FINISHED, Phase
from orchestrator.daemon.notifications.outbox import RESULTS
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import is_selected, selector
from orchestrator.daemon.source import source_of
from orchestrator.engine.executor.remnants import RemnantState
from orchestrator.kube.client import Object

_REASONS = frozenset({*Reason, *Why, "InvalidSpec", "Planning"})


class Gauges(Collector):
    def __init__(self, replica: Replica, findings: Findings) -> None:
        self._replica = replica
        self._findings = findings
        self._mine = selector(replica.settings.teardown_selector)

    def collect(self) -> Iterator[Metric]:
        replica = self._replica
        graph = self._replica.clusters.graph
        yield GaugeMetricFamily("unwind_leader", "Whether this replica leads.", replica.elector.leading)
        yield GaugeMetricFamily("unwind_tasks", "Tasks on the event loop.", len(asyncio.all_tasks()))
        yield self._notifications()

        live = [name for name in graph.clusters if not graph.has_ended(name)]
        reachable = {name: graph.clusters[name].contact is Contact.READY for name in live}
        yield _by("cluster", "cluster_reachable", "Whether the cluster can be read.", reachable)
        enforced = replica.settings.guard_mode == "Enforce"
        guarded = {name: replica.guard[name].guarded for name in live if enforced and name in replica.guard}
        yield _by("cluster", "cluster_guarded", "Whether the guard stands in the cluster.", guarded)
        tokens = {name: token for name in live if (token := replica.tokens.get(name))}
        issued = {name: token.issued_at for name, token in tokens.items()}
        yield _by("cluster", "cluster_token_issue_timestamp_seconds", "When the cluster's token was issued.", issued)
        expires = {name: token.expires_at for name, token in tokens.items()}
        yield _by("cluster", "cluster_token_expiry_timestamp_seconds", "When the cluster's token expires.", expires)
        sizes = {name: len(graph.tagged(in_cluster(name))) for name in graph.clusters}
        yield _by("cluster", "graph_objects", "Objects in the graph.", sizes)
        holds = {name: len(graph.tagged(held_in(name))) for name in graph.clusters}
        yield _by("cluster", "holds", "Objects that the guard holds.", holds)

        findings = self._findings.report.findings if self._findings.report else ()
        found = Counter((each.cluster, each.stage.value, each.reason.value) for each in findings)
        help = "Root causes of what is stuck, will stick or was left behind."
        yield _by("cluster stage reason", "findings", help, found)
        states = Counter(
            (r.get("status") or {}).get("state", RemnantState.UNKNOWN) for r in replica.remnants.objects.values()
        )
        yield _by("state", "remnants", "Things left behind.", {state: states[state] for state in RemnantState})
        trash = Counter(each.state for each in list_trash(graph, time.time()))
        yield _by("state", "trashed_volumes", "Volumes in the trash.", {state: trash[state] for state in TrashState})
        if replica.elector.leading:
            expiries: dict[str, float] = {state: replica.expiries[state] for state in ExpiryState}
            yield _by("state", "expiries", "Objects that an expire rule matches.", expiries)
        mine = [t for t in replica.teardowns.objects.values() if is_selected(self._mine, t)]
        phases = Counter(map(phase_of, mine))
        yield _by("phase", "teardowns", "Teardowns.", {phase: phases[phase] for phase in Phase})

        # What holds a tenant's request is the tenant's to clear, and must page nobody.
        unfinished = [each for each in mine if phase_of(each) not in FINISHED and not source_of(each).tenant]
        blockers = {blocker for teardown in unfinished for blocker in self._blockers(teardown)}
        blocked = Counter(self._labels(*blocker) for blocker in blockers)
        yield _by("cluster reason", "blocked_objects", "Objects that block a Teardown.", blocked)
        oldest: dict[tuple[str, str], float] = {}
        for teardown in unfinished:
            for ref, reason, since in waits_of(teardown):
                labels = self._labels(ref, reason)
                oldest[labels] = max(oldest.get(labels, 0), time.time() - datetime.fromisoformat(since).timestamp())
        help = "The longest that a Teardown has been blocked or stalled."
        yield _by("cluster reason", "oldest_wait_seconds", help, oldest)

    def _notifications(self) -> Metric:
        help = "Notifications sent or dropped, and attempts that failed."
        family = CounterMetricFamily("unwind_notifications", help, labels=["result"])
        for result in RESULTS:
            family.add_metric([result], self._replica.outbox.results[result])
        return family

    def _blockers(self, teardown: Object) -> Iterator[tuple[str, str]]:
        """Yields the blockers in the status, which lists only a few, and all those of the run if it is here."""
        yield from ((each["ref"], each["reason"]) for each in (teardown.get("status") or {}).get("blockers", ()))
        if run := self._replica.runs.get(teardown["metadata"]["name"]):
            yield from ((blocker.ref, blocker.reason) for blocker in run.blockers)

    def _labels(self, ref: str, reason: str) -> tuple[str, str]:
        cluster, colon, _ = ref.partition("/")[0].partition(":")
        known = colon and cluster in self._replica.clusters.by_name
        return cluster if known else HUB, str(reason) if reason in _REASONS else "Other"


def _by(labels: str, name: str, help: str, values: Mapping[Any, float]) -> GaugeMetricFamily:
    """`labels` are separated by spaces. Where there are several, each key of `values` is a tuple."""
    family = GaugeMetricFamily(f"unwind_{name}", help, labels=labels.split())
    for key, value in values.items():
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family
