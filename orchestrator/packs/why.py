"""Explains why an object is not gone, by giving the core's Explainer what is known about Kubernetes."""

from collections.abc import Iterable

from orchestrator.core.explain.causes import Explanation
from orchestrator.core.explain.explainer import Explainer
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.request import Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.diagnosis.holds import Diagnosis


def why(graph: Graph, record: Record, plan: Plan | None = None, blockers: Iterable[Blocker] = ()) -> Explanation:
    """Says why a step of a running plan waits or, with no plan, what holds or would hold the object's deletion."""
    record = graph.records.get(record.id, record)
    knowledge = Diagnosis(graph, running=plan is not None)
    # Kubernetes asks for no consent, so a plan's refusals say nothing about an object that is already terminating.
    if plan is None and not record.terminating:
        target = Target(record.cluster, record.type, record.namespace, record.name, uid=record.uid)
        plan = make_plan(graph, Request((target,), is_hypothetical=True))
    return Explainer(graph, knowledge, plan, (*(plan.blockers if plan else ()), *blockers)).explain(record)
