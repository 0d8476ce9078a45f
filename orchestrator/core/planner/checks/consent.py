"""Refuses to destroy data, or what may be data, without consent for exactly that object."""

from orchestrator.core.model.links import Tie
from orchestrator.core.model.plan import Plan, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.planner.builder import PlanBuilder


def check_consent(builder: PlanBuilder, step: Step) -> None:
    record, data, request = step.record, step.destroys, builder.request
    _check_namespace_policies(builder, record)
    if Trait.UNREAD in record.traits and Trait.UNDESCRIBED in record.traits:
        message = f"{record.ref} may hold data, and its spec could not be read"
        builder.block(record, Reason.UNLISTABLE, message, f"check that you can list {record.type.resource} in full")
        return
    if data is None:
        return
    if data.warning:
        builder.note(f"{record.ref}: {data.warning}")
    claims = [edge.target for edge in builder.edges.of(record).owners if edge.target.id in builder.removing]
    if any(builder.policies.fate(claim).holder is record for claim in claims):
        return  # a volume holds the same data as its claim, so the claim's consent covers it
    if _is_being_erased(builder, record):
        return
    holds = f"{record.ref} {'may hold' if record.is_unknown else 'holds'} data"
    detail = "" if str(data) == "data" else f" ({data})"
    accepted = builder.memory.consented
    is_new = accepted is not None and record.id not in accepted
    if not builder.policies.consents(record):
        consent, keep = request.option("--destroy", str(record.type)), request.option("--retain", str(record.type))
        approve = " and approve the new digest" if is_new and request.teardown else ""
        remedy = f"consent with {consent}{approve}, or keep it with {keep}"
        builder.block(record, Reason.NO_CONSENT, f"{holds} that would be destroyed{detail}", remedy)
    elif is_new:
        message = f"{holds}{detail} that was not in the accepted plan"
        builder.block(record, Reason.NEW_DATA, message, request.how_to_accept)


def lacking_consent(plan: Plan) -> list[Step]:
    """Returns the steps that the plan refuses for want of consent."""
    refused = {blocker.ref for blocker in plan.blockers if blocker.reason is Reason.NO_CONSENT}
    return [step for step in plan.steps.values() if step.destroys and step.record.ref in refused]


def _check_namespace_policies(builder: PlanBuilder, record: Record) -> None:
    """Blocks data whose Namespace has an invalid policy, since that may have meant Protect."""
    if not (record.is_data or record.is_unknown):
        return
    heirs = (record, builder.policies.inheritance.inherited(record).namespaced_owner)
    for namespace in filter(None, (builder.edges.namespace(heir) for heir in heirs if heir)):
        for problem in namespace.problems:
            if problem.reason is Reason.INVALID_POLICY and namespace.id not in builder.steps:
                builder.block(record, problem.reason, f"{namespace.ref}: {problem.message}", problem.remedy)


def _is_being_erased(builder: PlanBuilder, record: Record) -> bool:
    """Whether a run has already deleted this volume's claim. That run had consent, so none is needed again."""
    stamped = record.stamp and record.stamp.owner_id(record.cluster)
    return any(
        link.tie is Tie.FINALIZER and link.to == stamped and stamped not in builder.graph.records
        for link in record.links
    )
