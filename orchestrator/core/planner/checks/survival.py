"""Refuses a run that would lose data which is meant to survive it."""

from collections import defaultdict
from collections.abc import Iterator

from orchestrator.core.graph.storage import stored_in
from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.links import of_type
from orchestrator.core.model.plan import Action, Blocker, Flag, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.drain_risks import find_risks
from orchestrator.core.planner.survival import Loss, LossKind, destroyed_with, emptied_by
from orchestrator.core.planner.verdict import VerdictStatus


def check_survival(builder: PlanBuilder) -> None:
    """Checks that kept, orphaned, trashed and outside data is not lost along with something that the run deletes."""
    for step in builder.steps.values():
        if step.action in (Action.ORPHAN, Action.KEEP) and step.record.is_data:
            _check_survivor(builder, step)
        elif step.removes and builder.edges.of(step.record).stored and builder.survival.is_destroyed(step.record):
            for content in stored_in(builder.edges, step.record):
                _check_outsider(builder, content, destroyed_with(step.record))
    for emptier, claim in builder.survival.emptied_claims():
        _check_outsider(builder, claim, emptied_by(emptier))
    for step in builder.removing.values() if builder.request.trash else ():
        _check_trashed_store(builder, step.record)


def check_unread_outsiders(builder: PlanBuilder) -> list[Record]:
    """Returns the outsiders whose specs must be read, and holds the servers that they may name until then.

    Only its spec says where a resource that no pack describes is stored. That matters if a policy keeps it.
    """
    servers: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
    for step in builder.removing.values():
        record = step.record
        if step.destroys and record.is_data and Trait.UNDESCRIBED in record.traits:
            servers[record.cluster, record.type.group].setdefault(record.namespace, record)
    unread = []
    for (cluster, group), by_namespace in servers.items():
        for outsider in _unread_in_group(builder, cluster, group):
            server = by_namespace.get(outsider.namespace) or by_namespace.get("")
            if server and builder.survival.is_wanted(outsider) and not builder.waivers.is_waived(outsider, server):
                builder.edges.of(outsider)  # so that reading it outdates the plan
                message = (
                    f"{outsider.ref} is to be kept and may be stored in {server.ref}, but its spec has not been read"
                )
                remedy = f"check that you can list {outsider.type.resource} in full"
                builder.block(server, Reason.UNLISTABLE, message, remedy, everything=True)
                unread.append(outsider)
    return unread


def _unread_in_group(builder: PlanBuilder, cluster: str, group: str) -> Iterator[Record]:
    """Yields the finalized objects of an API group that are outside the scope, and whose specs are unread."""
    for kind in builder.graph.clusters[cluster].catalog.types:
        for record in builder.graph.tagged(of_type(cluster, kind)) if kind[0] == group else ():
            if record.traits >= {Trait.UNREAD, Trait.OPERATED} and record.id not in builder.steps:
                yield record


def check_drains(builder: PlanBuilder) -> dict[str, list[str]]:
    """Refuses a drain after which its cluster could never be safe to destroy. Returns the risks that can pass.

    This reads the whole cluster, so it stops once a plan is accepted. The run looks again when it has finished.
    """
    passing: dict[str, list[str]] = {}
    drained = builder.request.drained if builder.memory.consented is None else ()
    for cluster in (name for name in drained if name in builder.graph.clusters):
        passing[cluster] = []
        for risk in find_risks(builder.edges, builder.policies, cluster, builder.removing):
            builder.edges.of(risk.record)  # so that a change to it outdates the plan
            if risk.reason:
                builder.blockers.append(Blocker(risk.record.ref, risk.reason, risk.message, risk.remedy))
            else:
                passing[cluster].append(str(risk))
                builder.note(
                    f"cluster {cluster} will not yet be safe to destroy: {risk}", f"{risk.reason} in {cluster}"
                )
    return passing


def _check_survivor(builder: PlanBuilder, step: Step) -> None:
    """Blocks the run if an object that it keeps or orphans would lose its data anyway, unless that is waived."""
    record = step.record
    loss = builder.survival.loss(record)
    # A drain's own check names what it keeps in the cluster.
    if loss is None or (step.action is Action.KEEP and loss.cause is LossKind.CLUSTER_ENDS):
        return
    if builder.waivers.is_waived(record, loss.culprit):
        builder.note(f"{record.ref} stays, but its data does not: {loss.message}", "data is lost")
        return
    if step.trashes:
        _refuse_trash(builder, record, loss)
        return
    fate = "kept" if step.action is Action.KEEP else "orphaned"
    reason = Reason.NO_ORPHAN_SWITCH if loss.cause is LossKind.STORE_DESTROYED else Reason.CANNOT_KEEP
    message = f"{record.ref} is to be {fate}, but {loss.message}"
    remedy = _prevention(builder, loss) + _or_give_up(builder, record, loss)
    builder.block(record, reason, message, remedy, everything=True, flags=_preventing_flags(loss))


def _refuse_trash(builder: PlanBuilder, claim: Record, loss: Loss) -> None:
    request = builder.request
    flags = (Flag("--ignore-dependent", claim.ref), Flag("--destroy", str(claim.type)))
    erase = " and ".join(request.option(flag.name, flag.value) for flag in flags)
    message = f"the volume of {claim.ref} would not last in the trash: {loss.message}"
    remedy = f"leave {loss.culprit.ref} out of the run, or " if loss.culprit.id != claim.id else ""
    builder.block(claim, Reason.CANNOT_KEEP, message, f"{remedy}erase the volume with {erase}", everything=True)


def _check_trashed_store(builder: PlanBuilder, store: Record) -> None:
    """Blocks the trash for a volume whose purge would erase data that a policy keeps."""
    loss = builder.survival.loss_at_purge(store) if builder.edges.of(store).stored else None
    if loss is None:
        return
    # The run itself orphans the rest, so as not to empty the volume. Once it is accepted, that looks like a policy.
    is_accepted = builder.memory.consented is not None
    for content in stored_in(builder.edges, store):
        ruling = builder.policies.ruling(content)
        is_for_the_trash = is_accepted or content.id in builder.switched or (ruling and ruling.trash)
        if content.id not in builder.steps or not is_for_the_trash:
            _check_wanted(builder, content, loss)


def _check_outsider(builder: PlanBuilder, data: Record, loss: Loss) -> None:
    if data.id not in builder.steps:
        _check_wanted(builder, data, loss)


def _check_wanted(builder: PlanBuilder, data: Record, loss: Loss) -> None:
    """Blocks the deletion that would lose data, if a policy keeps that data."""
    judged = builder.survival.strongest_verdict(data)
    if not judged.by_policy:
        return
    if builder.waivers.is_waived(data, loss.culprit):
        builder.note(f"{data.ref} is ignored, as asked, and loses its data: {loss.message}", "ignored data")
        return
    state = (
        f"may be protected ({judged.invalid[0]})"
        if judged.status is VerdictStatus.UNREADABLE
        else f"has {judged.ruling}"
    )
    remedy = _prevention(builder, loss) + _or_give_up(builder, data, loss)
    reason = Reason.PROTECTED if judged.forbids else Reason.CANNOT_KEEP
    message = f"{data.ref} {state}, but {loss.message}"
    builder.block(loss.culprit, reason, message, remedy, everything=True, flags=_preventing_flags(loss))


def _prevention(builder: PlanBuilder, loss: Loss) -> str:
    """Returns the remedy that would prevent the loss."""
    if loss.cause is LossKind.UNFINISHED:
        return f"wait until it is ready; to watch it: {kubectl('get', loss.culprit, '--watch')}"
    if loss.cause is LossKind.CLUSTER_ENDS:
        return "move the data off the node"
    (flag,) = _preventing_flags(loss)
    return f"{flag.name.removeprefix('--')} {loss.culprit.ref} with {builder.request.option(flag.name, flag.value)}"


def _preventing_flags(loss: Loss) -> tuple[Flag, ...]:
    if loss.cause in (LossKind.UNFINISHED, LossKind.CLUSTER_ENDS):
        return ()
    external = loss.culprit.external
    can_orphan = external and external.orphan and not external.empties
    return (Flag("--orphan" if can_orphan else "--retain", str(loss.culprit.type)),)


def _or_give_up(builder: PlanBuilder, data: Record, loss: Loss) -> str:
    """Returns the end of a remedy, which says how to accept the loss. Protect has no such way."""
    if builder.waivers.can_waive(data, loss.culprit):
        return builder.request.or_waive("accept the loss", "--ignore-dependent", data.ref)
    return "" if builder.survival.strongest_verdict(data).forbids else f", or {builder.waivers.how_to_give_up(data)}"
