"""What stands against deleting each object: its policy, its data, its protection, its own declarations."""

from orchestrator.core.commands import kubectl
from orchestrator.core.draft import Draft
from orchestrator.core.graph import MISDECLARED
from orchestrator.core.history import MAX_COMEBACKS
from orchestrator.core.links import Link, Tie
from orchestrator.core.plan import Action, Step
from orchestrator.core.pruning import Pruning
from orchestrator.core.reasons import Reason
from orchestrator.core.records import Record
from orchestrator.core.references import InputError, UnknownType
from orchestrator.core.rulings import POLICY_ANNOTATION, Level, Policy
from orchestrator.core.switches import Purpose

_MISDECLARED_SHOWN = 10


def check_steps(draft: Draft) -> None:
    for step in draft.steps.values():
        hosted_rest = step.record.id not in draft.scope.members
        _check_problems(draft, step, hosted_rest)
        if not hosted_rest:
            _check_declarations(draft, step.record)
        if step.action is not Action.KEEP:
            _check_protect(draft, step, hosted_rest)
        if step.removes:
            _check_data(draft, step)
            _check_provider(draft, step)
            _check_comebacks(draft, step.record)
            _check_unconfirmed(draft, step.record)
    _check_credentials(draft)
    elsewhere = [record for record in draft.graph.tagged(MISDECLARED) if record.id not in draft.scope.members]
    for record in elsewhere[:_MISDECLARED_SHOWN]:
        problem = next(problem for problem in record.problems if problem.reason is Reason.INVALID_DECLARATION)
        draft.note(f"{record.ref}, outside the scope: {problem.message}")
    if len(elsewhere) > _MISDECLARED_SHOWN:
        draft.note(f"{len(elsewhere) - _MISDECLARED_SHOWN} more objects outside the scope have such declarations")


def _check_problems(draft: Draft, step: Step, hosted_rest: bool) -> None:
    record = step.record
    for problem in record.problems:
        reason, message = problem.reason, f"{record.ref}: {problem.message}"
        if not draft.policies.in_force(problem.when_deleting):
            continue
        if problem.given is not None and not draft.graph.tagged(problem.given):
            continue
        if reason is None:
            draft.note(message)
        elif reason is Reason.INVALID_POLICY or (reason is Reason.INVALID_DECLARATION and not hosted_rest):
            # What it needs, or keeps, is unknown, so no other step is safe either.
            draft.block(record, reason, message, problem.remedy, everything=True)
        elif reason is Reason.REQUIREMENT:
            if step.action is not Action.KEEP and not record.terminating:
                draft.block(record, reason, message, problem.remedy)
        elif step.removes:
            draft.block(record, reason, message, problem.remedy)


def _check_declarations(draft: Draft, record: Record) -> None:
    checked = set()
    for link in record.links:
        if link.word and isinstance(link.to, tuple) and (key := (link.word, link.to[1], link.to[-1])) not in checked:
            checked.add(key)
            _check_declaration(draft, record, link, *key[1:])


def _check_declaration(draft: Draft, record: Record, link: Link, cluster: str, name: str) -> None:
    if cluster in draft.survey.silent or cluster in draft.request.ignore_clusters:
        return
    view = draft.graph.clusters.get(cluster)
    try:
        if view is None:
            raise UnknownType(f"no cluster is called {cluster!r}")
        if view.catalog.types:
            view.catalog.resolve(link.word)
    except InputError as error:
        message = f"{record.ref}: {link.reason} names {link.word}/{name}, but {error}"
        # A cluster that is not connected, or a CRD that has been removed, holds nothing that this run deletes.
        # A misspelling looks the same, and shows itself by the name of an object in the scope.
        plausible = isinstance(error, UnknownType) and (view is None or "." in link.word)
        if plausible and not draft.ids_by_name.get(name, set()) - {record.id}:
            draft.note(message)
        else:
            waive = "" if view else f", or go on without it with {draft.request.option('--ignore-cluster', cluster)}"
            draft.block(record, Reason.INVALID_DECLARATION, message, f"correct the reference{waive}", everything=True)


def _check_protect(draft: Draft, step: Step, hosted_rest: bool) -> None:
    record, ruling = step.record, step.ruling
    if hosted_rest and ruling and ruling.level is Level.BUILT_IN:
        # Every cluster has a kube-system. Only what its users protected keeps it from going.
        ruling = next((r for r in record.rulings if r.policy is Policy.PROTECT and r.level < Level.BUILT_IN), None)
    if ruling and ruling.policy is Policy.PROTECT and draft.policies.in_force(ruling.when_deleting):
        own = ruling.level is Level.OBJECT and POLICY_ANNOTATION in ruling.source
        remedy = f"to let it go: {kubectl('annotate', record, POLICY_ANNOTATION + '-')}" if own else ruling.approval
        draft.block(record, Reason.PROTECTED, f"{record.ref} is protected: {ruling}", remedy, everything=True)


def _check_credentials(draft: Draft) -> None:
    for name, view in draft.graph.clusters.items():
        secret = draft.graph.look_up(view.credentials) if view.credentials else None
        doomed = secret is not None and secret.id in draft.steps and draft.steps[secret.id].action is not Action.KEEP
        needed = not (name in draft.scope.hosts or name in draft.survey.silent or draft.graph.is_losing_host(name))
        if secret and doomed and needed:
            message = f"{secret.ref} is protected: Unwind reaches cluster {name} through it"
            draft.block(secret, Reason.PROTECTED, message, f"delete remotecluster/{name} first", everything=True)


def _check_data(draft: Draft, step: Step) -> None:
    record, data, request = step.record, step.destroys, draft.request
    heirs = (record, draft.policies.lineage.heritage(record).patron) if record.is_data else ()
    for namespace in filter(None, (draft.survey.namespace(heir) for heir in heirs if heir)):
        for problem in namespace.problems:
            if problem.reason is Reason.INVALID_POLICY and namespace.id not in draft.steps:
                draft.block(record, problem.reason, f"{namespace.ref}: {problem.message}", problem.remedy)
    if data is None:
        return
    if data.warning:
        draft.note(f"{record.ref}: {data.warning}")
    claims = [edge.target for edge in draft.survey.of(record).owners if edge.target.id in draft.removing]
    if any(draft.policies.fate(claim).holder is record for claim in claims):
        return  # the same data as its claim's, which answers for both
    if _is_being_erased(draft, record):
        return
    what = f"{data.what} {data.name}".strip()
    detail = "" if what == "data" else f" ({what})"
    if not draft.policies.consents(record):
        consent, keep = request.option("--delete-data"), request.option("--retain", str(record.type))
        remedy = f"consent with {consent}, or keep it with {keep}"
        draft.block(record, Reason.NO_CONSENT, f"{record.ref} holds data that would be destroyed{detail}", remedy)
    elif draft.memory.consented is not None and record.id not in draft.memory.consented:
        message = f"{record.ref} holds data{detail} that was not in the accepted plan"
        again = "approve the new digest" if request.teardown else "run the command again to see and accept it"
        draft.block(record, Reason.NEW_DATA, message, again)


def _is_being_erased(draft: Draft, record: Record) -> bool:
    """Whether a volume's claim has been deleted by a run. The consent was the claim's, and is spent."""
    stamped = record.stamp and record.stamp.owner_id(record.cluster)
    return any(
        link.tie is Tie.FINALIZER and link.to == stamped and stamped not in draft.graph.records for link in record.links
    )


def _check_provider(draft: Draft, step: Step) -> None:
    record, request = step.record, draft.request
    if step.ruling and step.ruling.policy is Policy.ORPHAN and draft.policies.fate(record).unswitchable:
        message = f"{record.ref} is to be orphaned ({step.ruling}), but no way is known to make its deletion harmless"
        remedy = f"keep it with {request.option('--retain', str(record.type))}, or name its switch in a pack"
        draft.block(record, Reason.NO_ORPHAN_SWITCH, message, remedy)
    if step.action is Action.ORPHAN:
        _check_enclosures(draft, record)
        return  # nothing is destroyed, so protection neither stands in the way nor is lifted
    switches = (*record.prepare, *(undo.switch for undo in record.undo))
    lift = next((switch for switch in switches if switch.purpose is Purpose.LIFT and switch.patch), None)
    if lift and record.terminating:
        if lift in record.prepare:
            draft.note(f"{record.ref} is terminating with deletion protection on: lift it at the provider")
    elif lift and not request.lift_protection:
        remedy = f"consent to {lift.summary} with {request.option('--lift-protection')}"
        draft.block(record, Reason.DELETION_PROTECTION, f"{record.ref} has deletion protection on", remedy)


def _check_enclosures(draft: Draft, record: Record) -> None:
    for edge in draft.survey.of(record).dependencies:
        outer = draft.removing.get(edge.target.id) if edge.link.encloses else None
        if outer and outer.action is Action.DELETE:
            message = f"{record.ref} is to be orphaned, but deleting {outer.record.ref} destroys everything in it"
            remedy = f"orphan that too with {draft.request.option('--orphan', str(outer.record.type))}"
            # The inner object is held, and so the outer: once it is gone, nothing says what the outer encloses.
            draft.block(record, Reason.NO_ORPHAN_SWITCH, message, remedy)
            draft.contested.add(outer.record.id)


def _check_unconfirmed(draft: Draft, record: Record) -> None:
    """Whoever may write in a Namespace must not be able to add outsiders to its teardown."""
    if not record.facts or (pruning := record.fact(Pruning)) is None or draft.scope.members[record.id].named:
        return
    namespace = draft.survey.namespace(record)
    if namespace is None or namespace.id not in draft.steps:
        return
    for part in (edge.source for edge in draft.survey.of(record).parts if edge.source.id in draft.removing):
        asked_for = any(_is_named(draft, each) for each in (part, *draft.graph.containers(part)))
        if not asked_for and pruning.is_unconfirmed(record, part):
            message = f"{record.ref} claims {part.ref}, outside {namespace.ref}, and nothing there confirms it"
            remedy = f"if what it claims is to go too, make {record.ref} a target"
            draft.block(record, Reason.INVALID_DECLARATION, message, remedy, everything=True)
            return


def _is_named(draft: Draft, record: Record) -> bool:
    return record.id in draft.scope.members and draft.scope.members[record.id].named


def _check_comebacks(draft: Draft, record: Record) -> None:
    if draft.history.keeps_coming_back(record):
        manager = record.manager or "an unknown field manager"
        message = f"{record.ref} came back {MAX_COMEBACKS} times, created by {manager}"
        draft.block(record, Reason.RECREATED, message, "stop it from doing so, or make what drives it a target too")
