"""What stands against a scope that has grown by someone else's word: a claim, or a dependent that nobody approved."""

from orchestrator.core.model.links import Id, Tie
from orchestrator.core.model.plan import Blocker, Change, Step
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.scope import Member


def check_boundary(builder: PlanBuilder) -> None:
    for step in builder.removing.values():
        _check_claims(builder, step)
        _check_instance(builder, builder.scope.members[step.record.id])
    if builder.memory.consented is not None and not builder.request.admits_new_dependents:
        _check_new_dependents(builder)


def _check_claims(builder: PlanBuilder, step: Step) -> None:
    """The plan leaves out what an object merely claims, but that object's finalizer might still delete it."""
    record, scope = step.record, builder.scope
    claims = (edge for edge in builder.edges.of(record).unconfirmed if edge.target.id == record.id)
    parts = [e.source for e in claims if e.link.tie is Tie.FINALIZER and e.source.cluster not in scope.hosts]
    if not parts or builder.policies.fate(record).switch:
        return
    claim = f"{record.ref} claims {parts[0].ref}, outside its namespace"
    if not scope.waived(record):
        waive = builder.request.option("--ignore-dependent", record.ref)
        remedy = f"if what it claims is to go too, make {record.ref} a target; otherwise waive it with {waive}"
        message = f"{claim}, and nothing there confirms it"
        builder.block(record, Reason.INVALID_DECLARATION, message, remedy, everything=True)
    elif record.detach:
        step.pre_deletes += (Change(record, record.detach),)
    else:
        builder.note(f"{claim}: it is waived, but has no switch to stop its own finalizer from deleting that")


def _check_instance(builder: PlanBuilder, member: Member) -> None:
    """An instance that only its CRD brings in is an outside dependent. It cannot outlive the CRD, even if waived."""
    record, request, scope = member.record, builder.request, builder.scope
    if not member.crd or request.dependents is Dependents.DELETE or scope.waived(record):
        return
    if scope.dependent_of(member) is member:
        message = f"{record.ref} is outside the scope, and would go with {member.crd.ref}"
        remedy = f"delete it too with {request.option('--with-dependents')}, or make it a target"
        builder.block(record, Reason.DEPENDENT, message, remedy)


def _check_new_dependents(builder: PlanBuilder) -> None:
    """A dependent that the accepted plan did not show is held with its parts, and so holds what it needs."""
    scope, held = builder.scope, dict[Id, set[Id]]()
    for id in builder.removing:
        dependent = scope.dependent_of(scope.members[id])
        if dependent and dependent.record.id not in builder.memory.dependents:
            held.setdefault(dependent.record.id, set()).add(id)
    again = "approve the new digest" if builder.request.teardown else "run the command again to see and accept it"
    for id, ids in held.items():
        member = scope.members[id]
        message = f"{member.record.ref} was not in the accepted plan, and {member.reason}"
        builder.blockers.append(Blocker(member.record.ref, Reason.DEPENDENT, message, again, frozenset(ids)))
