"""Reports what the plan could not see. Unreadable policies and contents block the run; other gaps get a note."""

from fnmatch import fnmatchcase

from msgspec.structs import replace

from orchestrator.core.model.commands import unwind
from orchestrator.core.model.coverage import ClusterView, Contact, Gap, name_types
from orchestrator.core.model.plan import Action, Blocker, Flag, Step
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import API_SERVICE, CRD, HUB, NAMESPACE, describe_cluster
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.checks.consent import check_unlisted_consent
from orchestrator.core.planner.checks.lost_sight import check_lost_sight

DELETION_POLICY = ("unwind.dev", "DeletionPolicy")


def check_coverage(builder: PlanBuilder) -> None:
    """Adds a blocker or a note for each cluster, type or target that the plan could not read."""
    for name, view in sorted(builder.graph.clusters.items()):
        if name in builder.edges.skipped_clusters:
            why = "is gone with its host" if builder.graph.has_ended(name) else "is out of reach and was not checked"
            builder.note(f"cluster {name} {why}")
        elif view.contact is not Contact.READY:
            _check_lost(builder, view)
        else:
            if view.host and builder.graph.host(name) is None:
                builder.note(f"the host of cluster {name}, {view.host}, was not found")
            if view.gaps:
                _check_gaps(builder, view)
    check_lost_sight(builder)
    for step in builder.removing.values():
        _check_pruned(builder, step.record)
    if any(view.gaps for view in builder.graph.clusters.values()):
        _check_policies(builder)
        _check_changed_rules(builder)
    for target in builder.scope.unknown:
        home = builder.graph.clusters.get(target.cluster)
        if home is None or home.contact is Contact.READY:
            gap = home.gap(target.type.key, target.namespace) if home else None
            message = f"cannot tell whether {target} exists: {gap.message if gap else 'its cluster is unknown'}"
            builder.blockers.append(Blocker(str(target), Reason.UNLISTABLE, message))


def _check_policies(builder: PlanBuilder) -> None:
    """Blocks the run where a policy cannot be read, since it may say Protect."""
    views = builder.graph.clusters
    if gap := views[HUB].gap(DELETION_POLICY, ""):
        message = f"cannot read the DeletionPolicies, which may protect what this run deletes: {gap.message}"
        grant = "ask an administrator to bind you to the ClusterRole unwind-policy-reader, as the install does"
        builder.blockers.append(Blocker(str(gap), Reason.UNLISTABLE, message, grant if gap.forbidden else ""))
    for step in (step for step in builder.removing.values() if step.destroys):
        record = step.record
        _check_volume(builder, step)
        if gap := _hidden_controller(builder, record):
            message = f"{record.ref} is data, and its owner, whose policy covers it, cannot be read: {gap.message}"
            builder.block(record, Reason.UNLISTABLE, message, _remedy(builder, views[record.cluster], gap))
        if record.namespace and builder.edges.namespace(record) is None and views[record.cluster].gap(NAMESPACE, ""):
            message = f"{record.ref} is data, and its Namespace, whose policy covers it, cannot be read"
            remedy = f"ask an administrator for the right to get namespace/{record.namespace}"
            builder.block(record, Reason.UNLISTABLE, message, remedy)


def _check_changed_rules(builder: PlanBuilder) -> None:
    """Blocks the run if a new rule could not be applied to what it deletes, or to an owner or Namespace of that."""
    views = builder.graph.clusters
    if not any(view.read_under_old_rules for view in views.values()):
        return
    for step in builder.removing.values():
        for record in filter(None, (*builder.edges.with_owners(step.record), builder.edges.namespace(step.record))):
            view = views[record.cluster]
            if record.id in view.read_under_old_rules and (gap := view.gap(record.type.key, record.namespace)):
                message = f"the DeletionPolicies changed and may protect {record.ref}, which cannot be read again"
                remedy = _remedy(builder, view, gap)
                builder.block(record, Reason.UNLISTABLE, f"{message}: {gap.message}", remedy, everything=True)
                return


def _check_volume(builder: PlanBuilder, step: Step) -> None:
    """Handles data whose volume cannot be read. Tenants may read none, so that alone must not refuse their runs."""
    record, data, view = step.record, step.destroys, builder.graph.clusters[step.record.cluster]
    if not (data and data.bound_to and (gap := view.gap(data.bound_to, ""))):
        return
    policy = f"a policy on its {data.bound_to[1]} {data.name}".rstrip()
    if data.guarded:
        message = f"the guard holds {record.ref} for {policy}, which cannot be read"
        builder.block(
            record,
            Reason.PROTECTED,
            message,
            f"ask an administrator to run: {unwind('why', record.ref)}",
            everything=True,
        )
    elif gap.forbidden:
        step.destroys = replace(data, warning=f"{policy} is unchecked, since RBAC does not let you read it")
        builder.note(f"{record.ref}: {step.destroys.warning}", is_routine=True)
    else:
        message = f"{record.ref} is data, and {policy} cannot be read: {gap.message}"
        builder.block(record, Reason.UNLISTABLE, message, _remedy(builder, view, gap))


def _hidden_controller(builder: PlanBuilder, record: Record) -> Gap | None:
    """Returns the gap that hides the next controlling owner above an object, if there is one."""
    if Trait.SCRATCH in record.traits:
        return None  # it inherits no Protect
    top = [record, *(edge.target for edge in builder.policies.inheritance.chain(record))][-1]
    owners = (link for link in top.links if link.controlled and not link.reverse)
    kinds = (link.kind for link in owners if link.kind and link.to not in builder.graph.records)
    return next(filter(None, (builder.graph.clusters[top.cluster].gap(kind, top.namespace) for kind in kinds)), None)


def _check_pruned(builder: PlanBuilder, record: Record) -> None:
    """Blocks a step whose object would prune objects that cannot be listed, since they may be data."""
    if (pruning := builder.pruning(record)) is None:
        return
    if pruning.leaves_known_clusters(builder.graph, record):
        text = f"unchecked: the objects that {record.ref} deletes in an unknown cluster, and their policies"
        builder.note(text, "unknown cluster")
    if listed := [unseen for unseen in builder.unseen(record) if unseen.name]:
        (gap, name), more = listed[0], f" and {len(listed) - 1} more" if len(listed) > 1 else ""
        message = f"{record.ref} would delete {name}{more}, which may be data, and {gap} cannot be listed there"
        leave = builder.request.option("--orphan", str(record.type))
        remedy = f"{'get the right to list them' if gap.forbidden else 'repair that API'}, or leave them with {leave}"
        builder.block(record, Reason.UNLISTABLE, f"{message}: {gap.message}", remedy)


def _check_lost(builder: PlanBuilder, view: ClusterView) -> None:
    """Blocks the steps that an unreadable cluster concerns, or all of them. If it concerns none, adds a note."""
    name, request = view.name, builder.request
    holds = None
    if (
        (request.teardown or request.is_hypothetical or view.from_saved_state)
        and view.contact is Contact.LOST
        and name != HUB
    ):
        # Its last known objects are still in the graph, and block like any other outside dependents.
        holds = frozenset(id for id, step in builder.steps.items() if step.record.cluster == name)
        holds |= {id for id, step in builder.removing.items() if _may_inherit_from(builder, step.record, name)}
        if name in builder.scope.hosts:
            holds |= {builder.scope.hosts[name].record.id}
        if not holds and not any(target.cluster == name for target in request.targets):
            builder.note(f"cluster {name} is out of reach, so this plan uses the objects that were last seen there")
            return
    message = f"{describe_cluster(name)} cannot be read: {view.error or 'not yet reached'}"
    waivable = name != HUB and request.may_waive
    remedy = f"go on without it with {request.option('--ignore-cluster', name)}" if waivable else ""
    flags = (Flag("--ignore-cluster", name),) if waivable else ()
    builder.blockers.append(Blocker(f"{name}:", Reason.UNREACHABLE, message, remedy, holds, flags))


def _may_inherit_from(builder: PlanBuilder, record: Record, cluster: str) -> bool:
    """Whether `record` might inherit Orphan from an owner in a lost cluster."""
    may_hold_outside = bool(record.external) or Trait.OPAQUE in record.traits
    return may_hold_outside and cluster in {member.cluster for member in builder.edges.with_owners(record)}


def _check_gaps(builder: PlanBuilder, view: ClusterView) -> None:
    """Reports a cluster's unlistable types. They can block a drain, or the emptying of a container."""
    gaps = [gap for gap in view.gaps if not _is_being_removed(builder, view, gap)]
    for step in builder.steps.values():
        # A kept container is still emptied, so the plan must be able to list its contents.
        kept = builder.scope.kept.get(step.record.id)
        emptied = step.removes or (step.action is Action.KEEP and kept is not None and kept.as_container)
        if emptied and (inside := [gap for gap in gaps if _is_inside(builder, view, gap, step.record)]):
            _check_contents(builder, view, step, inside)
    if gaps and view.name in builder.request.drained:
        message = f"cannot list {_listing(gaps)} in cluster {view.name}, which is to be drained: {gaps[0].message}"
        builder.blockers.append(Blocker(f"{view.name}:", Reason.UNLISTABLE, message, _remedy(builder, view, gaps[0])))
    where = f" in {describe_cluster(view.name)}" if len(builder.graph.clusters) > 1 else ""
    if denied := [gap for gap in view.gaps if gap.forbidden]:
        builder.note(f"unchecked{where}, because you may not list them everywhere: {_listing(denied)}")
    for gap in view.gaps:
        if not gap.forbidden:
            builder.note(f"unchecked in {describe_cluster(view.name)}: {gap} ({gap.message})")


def _check_contents(builder: PlanBuilder, view: ClusterView, step: Step, gaps: list[Gap]) -> None:
    """Handles the types that cannot be listed in a container.

    One that the caller is only forbidden to list may hold data, so it needs consent. Any other refuses the run.
    """
    container = step.record
    if broken := [gap for gap in gaps if not (gap.forbidden and gap.type)]:
        message = f"cannot list {_listing(broken)} in {container.ref}: {broken[0].message}"
        builder.block(container, Reason.UNLISTABLE, message, _remedy(builder, view, broken[0]))
    if not step.removes:
        return  # what cannot be seen stays, with its container
    forbidden = [gap for gap in gaps if gap not in broken]
    if kept := [gap for gap in forbidden if _is_to_be_kept(builder, view, gap, container)]:
        message = f"you may not list {_listing(kept)} in {container.ref}, so Unwind cannot keep them as a policy asks"
        builder.block(container, Reason.UNLISTABLE, message, _remedy(builder, view, kept[0]))
    unlisted = [gap.type for gap in forbidden if gap.type and gap not in kept]
    step.unlisted += tuple(unlisted)
    check_unlisted_consent(builder, view, container, unlisted)


def _is_to_be_kept(builder: PlanBuilder, view: ClusterView, gap: Gap, container: Record) -> bool:
    """Whether a flag, a rule or the container's policy asks to keep objects of a hidden type, or their data."""
    request = builder.request
    if any(gap.type in view.catalog.candidates(word) for word in (*request.retain, *request.orphan)):
        return True
    if container.type.key == NAMESPACE:
        by_rule = any(fnmatchcase(container.name, pattern) for pattern in gap.kept_in)
    else:
        by_rule = bool(gap.kept_in)
    return by_rule or builder.policies.policy(container) not in (None, Policy.DELETE)


def _is_inside(builder: PlanBuilder, view: ClusterView, gap: Gap, container: Record) -> bool:
    """Whether objects of the unlistable type could be inside this Namespace, CRD or cluster host."""
    if view.name in builder.edges.hosted.get(container.id, ()):
        return True
    if container.cluster != view.name:
        return False
    if container.type.key == NAMESPACE:
        # A tenant's rights end with their RoleBinding, which goes before its terminating Namespace does.
        if gap.forbidden and (gap.harmless or container.terminating):
            return False
        return (gap.type is None or gap.type.namespaced) and container.name not in gap.readable
    return container.type.key == CRD and gap.type is not None and gap.type.resource == container.name


def _remedy(builder: PlanBuilder, view: ClusterView, gap: Gap) -> str:
    """Returns what the user can do to make the type listable."""
    if service := _api_service(builder, view, gap):
        return f"repair that API, or remove it: {unwind('delete', service.ref)}"
    return f"ask an administrator for the right to list {gap}" if gap.forbidden else "repair that API"


def _api_service(builder: PlanBuilder, view: ClusterView, gap: Gap) -> Record | None:
    return None if gap.type else builder.graph.find(view.name, API_SERVICE, "", f"{gap.version}.{gap.group}")


def _is_being_removed(builder: PlanBuilder, view: ClusterView, gap: Gap) -> bool:
    service = _api_service(builder, view, gap)
    return service is not None and service.id in builder.removing


def _listing(gaps: list[Gap]) -> str:
    return name_types(sorted(map(str, gaps)))
