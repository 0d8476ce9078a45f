"""A request's `retain` and `orphan` bind other runs only where its account could carry them out."""

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id
from orchestrator.core.model.plan import Plan
from orchestrator.core.model.policy_types import Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.daemon.tenants.viewer import Viewer


async def binding_safeguards(graph: Graph, viewer: Viewer, plan: Plan) -> dict[Id, Ruling]:
    """Returns the safeguards on objects whose fate the account may decide. Raises KubeError."""
    # Orphan would make another run patch what is outside the namespace, such as a claim's volume.
    reaches_outside = any(blocker.reason is Reason.OUTSIDE for blocker in plan.blockers)
    binding = {}
    for id, ruling in plan.safeguards.items():
        record = graph.records.get(id)
        if record is None or (ruling.policy is Policy.ORPHAN and (reaches_outside or record.stored_in)):
            continue
        may_keep = ruling.policy is not Policy.ORPHAN and await viewer.may_write("delete", record)
        if may_keep or await viewer.may_write("patch", record):
            binding[id] = ruling
    return binding
