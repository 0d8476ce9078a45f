"""Refuses to destroy data, or what may be data, without consent for exactly that object."""

from orchestrator.core.graph.storage import CLAIM
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.coverage import ClusterView, name_types
from orchestrator.core.model.links import Tie
from orchestrator.core.model.plan import Flag, Step
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Record, Trait
from orchestrator.core.model.references import NAMESPACE, Type
from orchestrator.core.model.trash import SUGGESTED_DURATION
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.verdict import Verdict, VerdictStatus, verdict


def check_spec_was_read(builder: PlanBuilder, record: Record) -> None:
    if _is_unread(record):
        message = f"{record.ref} may hold data, and its spec could not be read"
        builder.block(record, Reason.UNLISTABLE, message, f"check that you can list {record.type.resource} in full")


def check_consent(builder: PlanBuilder, step: Step, data: External, judged: Verdict) -> None:
    """Blocks a step that destroys data, if consent is missing or the data was not in the accepted plan."""
    record = step.record
    request = builder.request
    if _is_unread(record):
        return
    if data.warning:
        builder.note(f"{record.ref}: {data.warning}", is_routine=True)
    claims = [edge.target for edge in builder.edges.of(record).owners if edge.target.id in builder.removing]
    if any(builder.policies.fate(claim).holder is record for claim in claims):
        return  # a volume holds the same data as its claim, so the claim's consent covers it
    if _is_being_erased(builder, record):
        return
    if request.trash and record.type.key != CLAIM:
        builder.note("only the volumes of claims go to the trash: cloud resources and snapshots have none")
    holds = f"{record.ref} {'may hold' if record.is_unknown else 'holds'} data"
    detail = "" if str(data) == "data" else f" ({data})"
    accepted = builder.memory.consented
    is_new = accepted is not None and record.id not in accepted
    if judged.status is VerdictStatus.NEEDS_CONSENT:
        consent = request.option("--destroy", str(record.type))
        keep = request.option("--retain", str(record.type))
        approve = " and approve the new digest" if is_new and request.teardown else ""
        remedy = f"consent with {consent}{approve}, or keep it with {keep}"
        can_trash = _can_trash(builder, record)
        if can_trash:
            remedy = f"keep its volume for a while with {request.option('--trash', SUGGESTED_DURATION)}, {remedy}"
        message = f"{holds} that would be destroyed{detail}"
        flags = (Flag("--destroy", str(record.type)),)
        builder.block(record, Reason.NO_CONSENT, message, remedy, flags=flags, can_trash=can_trash)
    elif is_new:
        message = f"{holds}{detail} that was not in the accepted plan"
        builder.block(record, Reason.NEW_DATA, message, request.how_to_accept)


def check_unlisted_consent(builder: PlanBuilder, view: ClusterView, container: Record, types: list[Type]) -> None:
    """Asks for consent to delete, with their container, the objects of types that the caller may not list."""
    request = builder.request
    if request.delete_data or (container.type.key == NAMESPACE and builder.policies.policy(container) is Policy.DELETE):
        return
    consented = {type for word in request.destroy for type in view.catalog.candidates(word)}
    if not (lacking := sorted(type.resource for type in types if type not in consented)):
        return
    message = f"you may not list {name_types(lacking)} in {container.ref}. Any that are there would go with it unseen"
    message += ", with no backup, and may hold data"
    consent = request.option("--destroy", lacking[0]) if len(lacking) == 1 else request.option("--delete-data")
    remedy = f"consent with {consent}, or ask an administrator for the right to list them"
    flags = tuple(Flag("--destroy", resource) for resource in lacking)
    builder.block(container, Reason.NO_CONSENT, message, remedy, flags=flags)


def check_keys_left_behind(builder: PlanBuilder) -> None:
    """Asks for consent to lose the keys that a drain leaves in its cluster, while their volumes outlive it."""
    for id in builder.lost_keys.keys() - builder.steps.keys():
        secret = builder.graph.records[id]
        key = builder.lost_keys[id]
        if verdict(builder.policies, secret, lost=key).status is VerdictStatus.NEEDS_CONSENT:
            consent = builder.request.option("--destroy", str(secret.type))
            remedy = f"save it with `{kubectl('get', secret, '-o', 'yaml')}`, then consent with {consent}"
            message = f"{secret.ref} would go with the cluster, but {key}"
            builder.block(secret, Reason.NO_CONSENT, message, remedy, everything=True)


def _can_trash(builder: PlanBuilder, record: Record) -> bool:
    """Whether to offer the trash for this data. A tenant may not patch a volume, and an undo needs the backup."""
    request = builder.request
    if not (request.may_waive and request.has_whole_backup and builder.policies.is_trashable(record)):
        return False
    volume = builder.policies.fate(record).holder
    member = builder.scope.members.get(volume.id) if volume else None
    if volume is None or (member and member.named):
        return False
    return not (builder.survival.loss(record) or builder.survival.loss_in_trash(record))


def _is_unread(record: Record) -> bool:
    return Trait.UNREAD in record.traits and Trait.UNDESCRIBED in record.traits


def _is_being_erased(builder: PlanBuilder, record: Record) -> bool:
    """Whether a run has already deleted this volume's claim. That run had consent, so none is needed again."""
    stamped = record.stamp and record.stamp.owner_id(record.cluster)
    return any(
        link.tie is Tie.FINALIZER and link.to == stamped and stamped not in builder.graph.records
        for link in record.links
    )
