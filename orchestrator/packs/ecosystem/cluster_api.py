"""Cluster API: a Cluster's finalizer takes its machines, control plane and infrastructure, in its own order."""

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import Tie, named
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem
from orchestrator.packs.ecosystem.addresses import addresses_at, control, write_secret
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_GROUP = "cluster.x-k8s.io"
_CLUSTER_NAME = f"{_GROUP}/cluster-name"
_HOOKS = tuple(f"pre-{step}.delete.hook.machine.{_GROUP}" for step in ("drain", "terminate"))


def _cluster(draft: Draft) -> None:
    record = draft.record
    write_secret(draft, record.namespace, f"{record.name}-kubeconfig", "its kubeconfig, by Cluster API's naming")
    if first(draft.obj, "spec.paused") is True:
        draft.tags.append(("cluster paused", record.cluster, record.namespace, record.name))
    _control(draft, "spec.controlPlaneRef", "spec.infrastructureRef")


def _machine(draft: Draft) -> None:
    _control(draft, "spec.infrastructureRef", "spec.bootstrap.configRef")
    # The control plane provider sets and clears its own hook on every one of its machines.
    for key in sorted(key for key in draft.annotations if key.startswith(_HOOKS) and not key.endswith("/kcp-cleanup")):
        draft.note(f"its deletion waits until annotation {key} is removed")


def _member(draft: Draft) -> None:
    record = draft.record
    if name := record.labels.get(_CLUSTER_NAME):
        draft.part_of(named(record.cluster, record.namespace, name), f"label {_CLUSTER_NAME}", (_GROUP, "Cluster"))
        paused = ("cluster paused", record.cluster, record.namespace, name)
        remedy = f"set spec.paused to false on Cluster {name}"
        draft.problems.append(Problem(Reason.PAUSED, "its Cluster is paused", remedy, given=paused))


def _control(draft: Draft, *paths: str) -> None:
    for path in paths:
        for part in addresses_at(draft, path):
            control(draft, part, f"named in {path}", Tie.FINALIZER)


ADAPTERS = (
    Adapter(_cluster, Types(groups=(_GROUP,), kinds=("Cluster",)), body=True),
    Adapter(_machine, Types(groups=(_GROUP,), kinds=("Machine",)), body=True),
    Adapter(_member, Types(groups=(_GROUP,), kinds=("Machine", "MachineSet", "MachineDeployment", "MachinePool"))),
)
