"""Prometheus metrics."""

from orchestrator.daemon.logs import AuditLog


class Metrics(AuditLog):
    pass
