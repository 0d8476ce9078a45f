"""Explains why a named object is still there, or why it is unknown whether it exists."""

from orchestrator.core.explain.causes import Cause, Explanation, State
from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import describe_cluster
from orchestrator.core.model.request import Target
from orchestrator.packs.why import why


def explain_target(graph: Graph, target: Target) -> Explanation | None:
    """Returns None only if the object is known to be gone."""
    if found := matches(graph, target):
        return why(graph, found[0])
    view = graph.clusters[target.cluster]
    if view.can_see(target.type.key, target.namespace) or graph.has_ended(view.name):
        return None
    gap = view.gap(target.type.key, target.namespace) if view.contact is Contact.READY else None
    failure = gap.message if gap else f"{describe_cluster(view.name)} cannot be read: {view.error or 'not yet reached'}"
    reason = Reason.UNLISTABLE if gap else Reason.UNREACHABLE
    cause = Cause(str(target), reason, f"cannot tell whether {target} exists: {failure}")
    return Explanation(str(target), State.BLOCKED, (cause,))
