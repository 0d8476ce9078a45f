"""Refuses to destroy data, or what may be data, without consent for exactly that object."""

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import Tie
from orchestrator.core.model.plan import Plan, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Record, Trait
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.verdict import Status, Verdict, verdict


def check_spec_was_read(builder: PlanBuilder, record: Record) -> None:
    if _is_unread(record):
        message = f"{record.ref} may hold data, and its spec could not be read"
        builder.block(record, Reason.UNLISTABLE, message, f"check that you can list {record.type.resource} in full")


def check_consent(builder: PlanBuilder, step: Step, data: External, judged: Verdict) -> None:
    record, request = step.record, builder.request
    if _is_unread(record):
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
    if judged.status is Status.NEEDS_CONSENT:
        consent, keep = request.option("--destroy", str(record.type)), request.option("--retain", str(record.type))
        approve = " and approve the new digest" if is_new and request.teardown else ""
        remedy = f"consent with {consent}{approve}, or keep it with {keep}"
        builder.block(record, Reason.NO_CONSENT, f"{holds} that would be destroyed{detail}", remedy)
    elif is_new:
        message = f"{holds}{detail} that was not in the accepted plan"
        builder.block(record, Reason.NEW_DATA, message, request.how_to_accept)


def check_keys_left_behind(builder: PlanBuilder) -> None:
    """Asks for consent to lose the keys that a drain leaves in its cluster, while their volumes outlive it."""
    for id in builder.lost_keys.keys() - builder.steps.keys():
        secret, key = builder.graph.records[id], builder.lost_keys[id]
        if verdict(builder.policies, secret, lost=key).status is Status.NEEDS_CONSENT:
            consent = builder.request.option("--destroy", str(secret.type))
            remedy = f"save it with `{kubectl('get', secret, '-o', 'yaml')}`, then consent with {consent}"
            message = f"{secret.ref} would go with the cluster, but {key}"
            builder.block(secret, Reason.NO_CONSENT, message, remedy, everything=True)


def lacking_consent(plan: Plan) -> list[Step]:
    """Returns the steps that the plan refuses for want of consent."""
    refused = {blocker.ref for blocker in plan.blockers if blocker.reason is Reason.NO_CONSENT}
    return [step for step in plan.steps.values() if step.destroys and step.record.ref in refused]


def _is_unread(record: Record) -> bool:
    return Trait.UNREAD in record.traits and Trait.UNDESCRIBED in record.traits


def _is_being_erased(builder: PlanBuilder, record: Record) -> bool:
    """Whether a run has already deleted this volume's claim. That run had consent, so none is needed again."""
    stamped = record.stamp and record.stamp.owner_id(record.cluster)
    return any(
        link.tie is Tie.FINALIZER and link.to == stamped and stamped not in builder.graph.records
        for link in record.links
    )
