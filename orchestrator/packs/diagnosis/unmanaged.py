"""Finds the custom resources that a plan leaves without their operator.

One with a finalizer needs its operator, and blocks the plan. The others only stop being reconciled, which is worth a
note.
"""

from collections.abc import Iterator

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import of_type
from orchestrator.core.model.plan import Action, Plan
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Type, is_built_in
from orchestrator.packs.kubernetes.rbac import Account, Grant, bindings_of, rules_of
from orchestrator.packs.kubernetes.workloads import Runs

_NAMED = 3


def unmanaged_notes(graph: Graph, plan: Plan) -> Iterator[str]:
    """Yields a note for each operator that goes while some of its resources stay."""
    going = {id: step.record for id, step in plan.steps.items() if step.action is not Action.KEEP}
    operators: dict[tuple[str, Account], Record] = {}
    for record in going.values():
        if record.facts and (runs := record.fact(Runs)) and runs.lasting:
            operators.setdefault((record.cluster, Account(record.namespace, runs.account)), record)
    for (cluster, account), operator in operators.items():
        reconciled = _reconciled_by(graph, cluster, account)
        if left := sorted({each.ref for each in reconciled if each.id not in going and not each.terminating}):
            more = f" and {len(left) - _NAMED:,} more" if len(left) > _NAMED else ""
            yield f"without {operator.ref}, no operator may be left to manage {', '.join(left[:_NAMED])}{more}"


def _reconciled_by(graph: Graph, cluster: str, account: Account) -> Iterator[Record]:
    for binding in bindings_of(graph, cluster, account):
        rules = [rule for rule in rules_of(graph, binding) if rule.updates and not rule.names]
        for type in graph.clusters[cluster].catalog.types.values() if rules else ():
            if not is_built_in(type) and any(_reconciles(rule, type) for rule in rules):
                instances = graph.tagged(of_type(cluster, type.key))
                yield from (each for each in instances if binding.namespace in ("", each.namespace))


def _reconciles(rule: Grant, type: Type) -> bool:
    """Whether the rule names the type's group and lets its holder write the status, as only a controller does."""
    return type.group in rule.groups and not {"*", "*/status", f"{type.plural}/status"}.isdisjoint(rule.resources)
