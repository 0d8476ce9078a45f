"""Blocks a plan that reaches too far: by an unconfirmed claim, a new dependent, or past a tenant's namespace."""

from orchestrator.core.graph.pruning import Pruning
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.declarations import is_own_declaration
from orchestrator.core.model.links import Id, Link, Relation, Strength, Tie, is_named_elsewhere
from orchestrator.core.model.plan import Blocker, Flag, Step
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.request import Dependents
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.scope import Member


def check_boundary(builder: PlanBuilder) -> None:
    for step in builder.removing.values():
        if builder.edges.of(step.record).unconfirmed:
            _check_claims(builder, step)
        _check_instance(builder, builder.scope.members[step.record.id])
    if builder.memory.consented is not None and not builder.request.admits_new_dependents:
        _check_new_dependents(builder)


def check_confinement(builder: PlanBuilder) -> None:
    """A tenant's scope holds nothing outside its namespace. Refuse each step that would still have an effect there."""
    request = builder.request
    if request.tenant is None:
        return
    for target in request.targets:
        if target.release and not all(map(request.reaches, matches(builder.graph, target))):
            builder.blockers.append(Blocker(str(target), Reason.OUTSIDE, f"{target} has objects outside its namespace"))
    for step in builder.removing.values():
        if _names_elsewhere(builder, step.record) or _acts_elsewhere(builder, step) or _volume_must_stay(builder, step):
            message = f"deleting {step.record.ref} would reach outside its namespace"
            builder.block(step.record, Reason.OUTSIDE, message, "ask an administrator to delete it", everything=True)


def _names_elsewhere(builder: PlanBuilder, record: Record) -> bool:
    """Whether the object names something outside its namespace.

    It reads only the links, so that the answer does not tell a tenant whether that object exists.
    """
    if (
        (pruning := record.fact(Pruning))
        and pruning.leaves_namespace(record)
        and not builder.policies.fate(record).switch
    ):
        return True
    # Links that make something a part of this object, or give one of its parts a second owner.
    links = [link for link in record.links if link.reverse]
    for part in (edge.source for edge in builder.edges.of(record).parts):
        if not ((member := builder.scope.members.get(part.id)) and member.named):
            links += [link for link in part.links if not link.reverse]
    ties = (link.to for link in links if link.relation is Relation.PART_OF and _can_match(builder, link))
    return any(is_named_elsewhere(tag, record.cluster, record.namespace) for tag in ties)


def _can_match(builder: PlanBuilder, link: Link) -> bool:
    """A declaration has one link with a namespace and one without. For a namespaced type, the second finds nothing."""
    if not (is_own_declaration(link) and link.to[2] == "" and (view := builder.graph.clusters.get(link.to[1]))):
        return True
    types = view.catalog.candidates(link.word)
    return not (types and all(type.namespaced for type in types))


def _acts_elsewhere(builder: PlanBuilder, step: Step) -> bool:
    """Whether the step would delete a hosted cluster, or delete or change something beyond the request's reach."""
    neighbours = builder.edges.of(step.record)
    taken = [edge.source for edge in neighbours.parts if not builder.scope.spares(edge)]
    written = [pre_delete.record for pre_delete in step.pre_deletes]
    return step.record.id in builder.edges.hosted or not all(map(builder.request.reaches, (*taken, *written)))


def _volume_must_stay(builder: PlanBuilder, step: Step) -> bool:
    """Whether anything forbids erasing a claim's volume. A tenant's plan has no step for the volume to check that."""
    fate = builder.policies.fate(step.record)
    if (volume := fate.holder) is None or fate.survives_as_is:
        return False
    needs = (edge for edge in builder.edges.of(volume).dependents if edge.source.id not in builder.removing)
    needed = any(edge.link.strength >= Strength.VITAL for edge in needs)
    conditional = bool(volume.prepare) or any(problem.reason for problem in volume.problems)
    return needed or conditional or builder.policies.policy(volume) not in (None, Policy.DELETE)


def _check_claims(builder: PlanBuilder, step: Step) -> None:
    """The plan leaves out what an object merely claims, but that object's finalizer might still delete it."""
    record = step.record
    scope = builder.scope
    claims = (edge for edge in builder.edges.of(record).unconfirmed if edge.target.id == record.id)
    parts = [e.source for e in claims if e.link.tie is Tie.FINALIZER and e.source.cluster not in scope.hosts]
    if not parts or builder.policies.fate(record).switch:
        return
    claim = f"{record.ref} would delete {parts[0].ref}, outside its namespace"
    if not scope.waived(record):
        remedy = f"if that is to go too, make {record.ref} a target"
        remedy += builder.request.or_waive("leave that alone", "--ignore-dependent", record.ref)
        message = f"{claim}, and no label or annotation there says that it manages that object"
        builder.block(record, Reason.INVALID_DECLARATION, message, remedy, everything=True)
    elif record.detach:
        step.pre_deletes += (Change(record, record.detach),)
    else:
        builder.note(
            f"{claim}: it is ignored, as asked, but no setting stops its finalizer from doing so", "ignored claim"
        )


def _check_instance(builder: PlanBuilder, member: Member) -> None:
    """An instance that only its CRD brings in is an outside dependent. It cannot outlive the CRD, even if waived."""
    record = member.record
    request = builder.request
    scope = builder.scope
    if not member.crd or request.dependents is Dependents.DELETE or scope.waived(record):
        return
    if scope.dependent_of(member) is member:
        message = f"{record.ref} is not a target, but would go with {member.crd.ref}"
        remedy = f"delete it too with {request.option('--with-dependents')}, or make it a target"
        builder.block(record, Reason.DEPENDENT, message, remedy, flags=(Flag("--with-dependents"),))


def _check_new_dependents(builder: PlanBuilder) -> None:
    """Blocks each dependent that the accepted plan did not show, and its parts. What it needs then waits too."""
    scope = builder.scope
    held = dict[Id, set[Id]]()
    for id in builder.removing:
        dependent = scope.dependent_of(scope.members[id])
        if dependent and dependent.record.id not in builder.memory.dependents:
            held.setdefault(dependent.record.id, set()).add(id)
    again = builder.request.how_to_accept
    for id, ids in held.items():
        member = scope.members[id]
        message = f"{member.record.ref} was not in the accepted plan, and {member.reason}"
        builder.blockers.append(Blocker(member.record.ref, Reason.DEPENDENT, message, again, frozenset(ids)))
