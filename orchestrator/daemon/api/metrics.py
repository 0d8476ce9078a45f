"""Prometheus counters and histograms. No label ever holds an object's name."""

from datetime import datetime

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector

from orchestrator.core.model.plan import Action, Blocker, Step
from orchestrator.core.model.records import Record
from orchestrator.daemon.api.findings import Findings
from orchestrator.daemon.api.gauges import Gauges
from orchestrator.daemon.controllers.teardown_status import FINISHED, is_finished
from orchestrator.daemon.logs import AuditLog
from orchestrator.daemon.replica import Replica
from orchestrator.kube.errors import ApiError, KubeError

_RESULTS = ("deleted", "orphaned", "indirect", "failed")
_RETRY_REASONS = ("throttled", "server_error", "unreachable")
# From a ConfigMap to a managed cluster.
_SECONDS = (0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200)


class Metrics(AuditLog):
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = registry = CollectorRegistry()
        ProcessCollector("unwind", registry=registry)

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(name, help, labels, namespace="unwind", registry=registry)

        def histogram(name: str, help: str, *labels: str) -> Histogram:
            return Histogram(name, help, labels, namespace="unwind", registry=registry, buckets=_SECONDS)

        self._deletions = counter("deletions", "Objects gone, and attempts that failed.", "cluster", "result")
        self._writes = counter("writes", "Writes that a cluster accepted.", "cluster", "verb")
        self._retries = counter("request_retries", "Requests sent again.", "cluster", "reason")
        self._restarts = counter("watch_restarts", "Watches that broke.", "cluster")
        self._deferrals = counter("deferrals", "Denied deletes that became Teardowns.")
        self._saved = counter("backup_objects", "Objects written to Teardowns' backups.")
        self._save_failures = counter("backup_failures", "Writes of a backup or a receipt that failed.")
        self._deleting = histogram("deletion_duration_seconds", "From an object's DELETE until it is gone.", "cluster")
        self._tearing_down = histogram("teardown_duration_seconds", "From a Teardown's creation to its end.", "phase")
        for phase in FINISHED:
            self._tearing_down.labels(phase)
        self._clusters: set[str] = set()
        self._last_gone: tuple[Step, float | None] | None = None

    def follow(self, replica: Replica, findings: Findings) -> None:
        """Registers the gauges, and subscribes to Teardowns and clusters to keep their metrics current."""
        self._registry.register(Gauges(replica, findings))
        unfinished: set[str] = set()

        def on_teardown(name: str) -> None:
            teardown = replica.teardowns.objects.get(name)
            if teardown and not is_finished(teardown):
                unfinished.add(name)
            elif name in unfinished:
                unfinished.remove(name)
                if teardown and replica.elector.leading and (ended := teardown["status"].get("finishedAt")):
                    began = teardown["metadata"]["creationTimestamp"]
                    took = datetime.fromisoformat(ended) - datetime.fromisoformat(began)
                    self._tearing_down.labels(teardown["status"]["phase"]).observe(took.total_seconds())

        replica.teardowns.listeners.append(on_teardown)
        replica.clusters.listeners.append(lambda: self._track_clusters(set(replica.clusters.by_name)))

    def expose(self) -> bytes:
        self._count_gone()
        return prometheus_client.generate_latest(self._registry)

    def wrote(self, verb: str, record: Record, why: str, teardown: str) -> None:
        super().wrote(verb, record, why, teardown)
        self._writes.labels(record.cluster, verb).inc()
        if verb == "defer":
            self._deferrals.inc()

    def gone(self, step: Step, seconds: float | None, teardown: str) -> None:
        super().gone(step, seconds, teardown)
        # Overlapping runs all report an object, one after the other. It counts once, as the one that deleted it says.
        if self._last_gone and self._last_gone[0].record.id != step.record.id:
            self._count_gone()
        if self._last_gone is None or seconds is not None:
            self._last_gone = (step, seconds)

    def failed(self, step: Step, blocker: Blocker, teardown: str) -> None:
        super().failed(step, blocker, teardown)
        self._deletions.labels(step.record.cluster, "failed").inc()

    def saved(self, objects: int) -> None:
        self._saved.inc(objects)

    def save_failed(self, message: str, teardown: str) -> None:
        super().save_failed(message, teardown)
        self._save_failures.inc()

    def retried(self, cluster: str, error: KubeError) -> None:
        super().retried(cluster, error)
        status = error.status if isinstance(error, ApiError) else None
        self._retries.labels(cluster, {None: "unreachable", 429: "throttled"}.get(status, "server_error")).inc()

    def watch_restarted(self, cluster: str) -> None:
        super().watch_restarted(cluster)
        self._restarts.labels(cluster).inc()

    def _count_gone(self) -> None:
        if self._last_gone:
            (step, seconds) = self._last_gone
            self._last_gone = None
            result = "orphaned" if step.action is Action.ORPHAN else "indirect" if seconds is None else "deleted"
            self._deletions.labels(step.record.cluster, result).inc()
            if seconds is not None:
                self._deleting.labels(step.record.cluster).observe(seconds)

    def _track_clusters(self, clusters: set[str]) -> None:
        """Starts a new cluster's series at zero, so that `increase` sees the first event. Drops a removed cluster's."""
        self._count_gone()
        for cluster in clusters - self._clusters:
            for result in _RESULTS:
                self._deletions.labels(cluster, result)
            for reason in _RETRY_REASONS:
                self._retries.labels(cluster, reason)
            self._writes.labels(cluster, "delete")
            self._restarts.labels(cluster)
            self._deleting.labels(cluster)
        for cluster in self._clusters - clusters:
            for metric in (self._deletions, self._writes, self._retries, self._restarts, self._deleting):
                metric.remove_by_labels({"cluster": cluster})
        self._clusters = clusters
