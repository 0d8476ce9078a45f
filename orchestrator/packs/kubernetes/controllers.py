"""The state of whoever should clear a finalizer: running, down, without its rights, or gone."""

from collections.abc import Hashable
from typing import NamedTuple

from orchestrator.core.explain.causes import Cause, Why, ranked
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import of_type
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.packs.kubernetes.clearers import Clearer, clearers, resemblance
from orchestrator.packs.kubernetes.faults import missing_needs
from orchestrator.packs.kubernetes.finalizers import Duty
from orchestrator.packs.kubernetes.kinds import (
    CLUSTER_ROLE,
    DEPLOYMENT,
    POD,
    RBAC,
    ROLE,
    STATEFUL_SET,
    is_built_in,
)
from orchestrator.packs.kubernetes.workloads import Runs, driver_tag

_EVIDENCE = (DEPLOYMENT, POD, ROLE, CLUSTER_ROLE, (RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding"))


class Verdict(NamedTuple):
    who: str = ""
    trouble: tuple[Cause, ...] = ()
    logs: str = ""  # the command that shows them


class Controllers:
    """Valid until the graph next changes."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._suspects: dict[Hashable, Record | None] = {}

    def examine(self, record: Record, duty: Duty) -> Verdict:
        graph = self._graph
        candidates = [clearer for clearer in clearers(graph, record) if clearer.finalizer == duty.name]
        likely = [clearer.workload for clearer in candidates if clearer.likely and clearer.workload]
        if workloads := likely or (list(graph.tagged(driver_tag(record.cluster, duty.name))) if duty.driver else []):
            return min((self._running(workload, duty) for workload in workloads), key=lambda v: len(v.trouble))
        if not all(graph.clusters[record.cluster].can_see(kind, "") for kind in _EVIDENCE):
            return Verdict("a controller that cannot be looked for without rights to list workloads and roles")
        if suspect := self._suspect(record, duty):
            if any(clearer.workload is suspect for clearer in candidates):
                return self._running(suspect, duty)
            return Verdict(suspect.ref, (_lost_rights(record, suspect),))
        return Verdict(trouble=_gone(graph, record, duty, candidates))

    def _running(self, workload: Record, duty: Duty) -> Verdict:
        trouble = ranked(missing_needs(self._graph, workload))
        if workload.health:
            message = f"{workload.ref}, which handles {duty.name}, is down: {workload.health}"
            zero = workload.health == "scaled to zero"
            remedy = kubectl("scale", workload, "--replicas=1") if zero else kubectl("describe", workload)
            remedy = "" if trouble else f"bring it back: {remedy}"
            trouble = (Cause(workload.ref, Why.CONTROLLER_NOT_READY, message, remedy, causes=trouble),)
        return Verdict(workload.ref, trouble, kubectl("logs", workload))

    def _suspect(self, record: Record, duty: Duty) -> Record | None:
        """The workload that looks most like the controller, going by names alone."""
        key = (record.cluster, record.type, duty)
        if key not in self._suspects:
            group = record.type.group
            scores = [
                (score, workload.ref, workload)
                for kind in (DEPLOYMENT, STATEFUL_SET)
                for workload in self._graph.tagged(of_type(record.cluster, kind))
                # What an operator makes for its resources is named after it too.
                if not any(link.controlled and link.kind and link.kind[0] == group for link in workload.links)
                and (score := resemblance(workload, duty, record))
            ]
            self._suspects[key] = max(scores, key=lambda item: item[:2])[2] if scores else None
        return self._suspects[key]


def _lost_rights(record: Record, workload: Record) -> Cause:
    runs = workload.fact(Runs)
    account = f"ServiceAccount {workload.namespace}/{runs.account if runs else 'default'}"
    message = f"{workload.ref} looks like the controller of {record.ref}, but no role lets its {account} update it"
    return Cause(workload.ref, Why.LOST_RIGHTS, message, "apply the operator's roles and bindings again")


def _gone(graph: Graph, record: Record, duty: Duty, candidates: list[Clearer]) -> tuple[Cause, ...]:
    idle = next((clearer for clearer in candidates if clearer.rank and not clearer.workload), None)
    # Managed clusters run the controllers of load balancers, Nodes and disks out of sight.
    unseen = is_built_in(record.type) and (duty.driver or ".kubernetes.io/" in duty.name)
    if not idle and (unseen or not record.terminating):
        return ()
    if idle:
        evidence = f"no workload runs as ServiceAccount {'/'.join(idle.account)}, which {idle.binding.ref} lets do it"
    else:
        evidence = f"no workload has a role that names {record.type.resource}"
    wrote = f" ({', '.join(duty.managers)})" if duty.managers else ""
    message = f"the controller{wrote} that clears {duty.name} from {record.ref} is gone, or runs outside the cluster"
    remedy = "install or start that controller again, and let it finish"
    if (home := graph.find(record.cluster, NAMESPACE, "", record.namespace)) and home.terminating:
        remedy += f" (not in {home.ref}, which takes no new objects)"
    return (Cause(record.ref, Why.CONTROLLER_GONE, f"{message}: {evidence}", remedy),)
