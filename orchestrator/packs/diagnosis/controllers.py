"""Finds the controller that should clear a finalizer, and says if it is running, down, lacking rights, or gone."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from orchestrator.core.explain.causes import Cause, Why, ranked
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.links import of_type
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE, is_built_in
from orchestrator.packs.diagnosis.faults import bring_back, missing_driver, missing_needs
from orchestrator.packs.kubernetes.clearers import Clearer, clearers, resemblance
from orchestrator.packs.kubernetes.finalizers import Duty, duties_of
from orchestrator.packs.kubernetes.kinds import CLUSTER_ROLE, DEPLOYMENT, POD, RBAC, ROLE, STATEFUL_SET
from orchestrator.packs.kubernetes.rbac import Grants
from orchestrator.packs.kubernetes.volumes import driver_behind
from orchestrator.packs.kubernetes.workloads import Runs, driver_tag

_EVIDENCE = (DEPLOYMENT, POD, ROLE, CLUSTER_ROLE, (RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding"))
# Managed clusters run some controllers out of sight. Their finalizers are under these domains.
_MANAGED = (".gke.io", "gke.networking.io", "eks.amazonaws.com", "networking.k8s.aws")
_WORKLOADS_NAMED = 2
_NOT_KNOWN = "a controller that is not known"


class ControllerState(NamedTuple):
    who: str
    trouble: tuple[Cause, ...] = ()
    workload: Record | None = None
    stopped: bool = False  # the evidence is that nothing in the cluster runs it


def can_find_controllers(graph: Graph, cluster: str) -> bool:
    return all(graph.clusters[cluster].can_see(kind, "") for kind in _EVIDENCE)


class Controllers:
    """Valid until the graph next changes. While `abandoning`, a remedy does not suggest `unwind abandon`."""

    def __init__(self, graph: Graph, abandoning: bool = False) -> None:
        self._graph = graph
        self._abandoning = abandoning
        self._clearers: dict[Hashable, list[Clearer]] = {}
        self._suspects: dict[Hashable, Record | None] = {}

    def likeness(self, record: Record) -> Hashable:
        """Objects for which this is equal have the same controllers."""
        named = record.name in self._named_in_roles and record.name
        return (record.cluster, record.type, record.namespace, duties_of(record), named)

    def examine(self, record: Record, duty: Duty) -> ControllerState:
        """Returns which controller should clear this finalizer, and whether it is able to."""
        graph = self._graph
        if (key := self.likeness(record)) not in self._clearers:
            self._clearers[key] = clearers(graph, record)
        candidates = [clearer for clearer in self._clearers[key] if clearer.finalizer == duty.name]
        likely = [clearer.workload for clearer in candidates if clearer.likely and clearer.workload]
        driver = driver_behind(record, duty)
        if workloads := likely or (list(graph.tagged(driver_tag(record.cluster, driver))) if driver else []):
            verdicts = (self._running(workload, duty) for workload in workloads)
            return min(verdicts, key=lambda verdict: (verdict.stopped, len(verdict.trouble)))
        if not can_find_controllers(graph, record.cluster):
            return ControllerState("a controller that cannot be looked for without rights to list workloads and roles")
        if suspect := self._suspect(record, duty):
            if any(clearer.workload is suspect for clearer in candidates):
                return self._running(suspect, duty)
            return ControllerState(suspect.ref, (_lost_rights(record, suspect),), suspect, suspect.scaled_to_zero)
        # An operator that is bound to cluster-admin has no role that names its types.
        awake = [each.workload for each in candidates if each.workload and not each.workload.scaled_to_zero]
        trouble = _gone(graph, record, duty, candidates, awake, self._abandoning)
        if awake:
            return ControllerState(f"{_NOT_KNOWN}, perhaps {_few(awake)}", trouble)
        return ControllerState(_NOT_KNOWN, trouble, stopped=bool(trouble))

    @cached_property
    def _named_in_roles(self) -> set[str]:
        tags = (of_type(cluster, kind) for cluster in self._graph.clusters for kind in (ROLE, CLUSTER_ROLE))
        grants = filter(None, (role.fact(Grants) for tag in tags for role in self._graph.tagged(tag)))
        return {name for each in grants for rule in each.rules if rule.updates for name in rule.names}

    def _running(self, workload: Record, duty: Duty) -> ControllerState:
        trouble = ranked(missing_needs(self._graph, workload))
        if workload.health:
            message = f"{workload.ref}, which handles {duty.name}, is down: {workload.health}"
            remedy = "" if trouble else bring_back(workload)
            trouble = (Cause(workload.ref, Why.CONTROLLER_NOT_READY, message, remedy, causes=trouble),)
        return ControllerState(workload.ref, trouble, workload, workload.scaled_to_zero)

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


def _gone(
    graph: Graph, record: Record, duty: Duty, candidates: list[Clearer], awake: list[Record], abandoning: bool
) -> tuple[Cause, ...]:
    """Reports a missing controller. `awake` are the running workloads whose broad rights cover the object.

    It names no field manager, which may only be the client that created the object.
    """
    idle = next((clearer for clearer in candidates if clearer.rank and not clearer.workload), None)
    domain = duty.name.partition("/")[0]
    native = is_built_in(record.type) and (duty.driver or domain.endswith(".kubernetes.io"))
    # Unless the object is already stuck, a workload with rights to everything may be the controller.
    possible = not record.terminating and any(clearer.workload for clearer in candidates)
    if not idle and (native or domain.endswith(_MANAGED) or possible):
        return ()
    if idle:
        culprit = f"ServiceAccount {'/'.join(idle.account)}"
        message = f"the controller that clears {duty.name} from {record.ref} is gone, or runs outside the cluster"
        message += f": no workload runs as {culprit}, which {idle.binding.ref} lets do it"
    else:
        culprit = domain
        message = f"no controller is known to clear {duty.name} from {record.ref}: no workload has a role made for"
        message += f" managing {record.type.resource}, so it is gone, or runs outside the cluster"
    if awake:
        message += f". It could also be {_few(awake)}, whose broad rights cover the object"
    remedy = "install or start that controller again"
    if (home := graph.find(record.cluster, NAMESPACE, "", record.namespace)) and home.terminating:
        remedy += f" (not in {home.ref}, which takes no new objects)"
    if record.terminating:
        remedy += ", and let it finish"
    abandons = record.terminating and not abandoning
    if abandons:
        abandon = unwind("abandon", record.ref, *(["--force"] if awake else []))
        remedy += f" or, if it is gone for good: {abandon}"
    culprit = missing_driver(driver) if (driver := driver_behind(record, duty)) else f"gone {culprit}"
    cause = Cause(record.ref, Why.CONTROLLER_GONE, message, remedy, culprit=culprit)
    return (replace(cause, finalizer=duty.name, abandons=abandons),)


def _few(workloads: list[Record]) -> str:
    refs = sorted({workload.ref for workload in workloads})
    more = f" or one of {len(refs) - _WORKLOADS_NAMED} more" if len(refs) > _WORKLOADS_NAMED else ""
    return " or ".join(refs[:_WORKLOADS_NAMED]) + more
