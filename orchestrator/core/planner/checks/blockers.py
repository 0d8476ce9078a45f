"""Checks what blocks each object's deletion: its policy, its data, its protection and its own declarations."""

from orchestrator.core.graph.index import MISDECLARED
from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.links import Link
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Action, Flag, Step
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem, Record, Trait
from orchestrator.core.model.references import InputError, UnknownType
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.checks.consent import check_consent, check_keys_left_behind, check_spec_was_read
from orchestrator.core.planner.history import MAX_COMEBACKS
from orchestrator.core.planner.verdict import VerdictStatus, how_to_unprotect, verdict


def check_steps(builder: PlanBuilder) -> None:
    """Adds the blockers and notes that come from each step's own object."""
    for step in builder.steps.values():
        goes_with_host = step.record.id not in builder.scope.members
        _check_problems(builder, step, goes_with_host)
        if not goes_with_host:
            _check_declarations(builder, step.record)
        _check_verdict(builder, step, goes_with_host)
        if step.removes:
            check_spec_was_read(builder, step.record)
            _check_provider(builder, step)
            _check_comebacks(builder, step.record)
    check_keys_left_behind(builder)
    _check_credentials(builder)
    _note_misdeclared_outsiders(builder)


def _check_verdict(builder: PlanBuilder, step: Step, goes_with_host: bool) -> None:
    """Blocks a step whose object is protected, has an invalid policy, or would lose data without consent."""
    record = step.record
    # Every cluster has a kube-system, so only a Protect that a user set blocks its host's deletion.
    judged = verdict(builder.policies, record, lost=step.destroys, built_in=not goes_with_host)
    # A Namespace or a CRD that stays only for one kept object is still emptied of the rest.
    untouched = step.action is Action.KEEP and not ((kept := builder.scope.kept.get(record.id)) and kept.as_container)
    if judged.ruling and judged.status is VerdictStatus.PROTECTED and not untouched:
        remedy = how_to_unprotect(record, judged.ruling)
        builder.block(record, Reason.PROTECTED, f"{record.ref} is protected: {judged.ruling}", remedy, everything=True)
    for invalid in judged.invalid:
        if invalid.record is record:
            # We cannot tell what it keeps, so no other step is safe either.
            builder.block(record, Reason.INVALID_POLICY, str(invalid), invalid.problem.remedy, everything=True)
        elif invalid.record.id not in builder.steps:
            builder.block(record, Reason.INVALID_POLICY, str(invalid), invalid.problem.remedy)
    if step.destroys:
        check_consent(builder, step, step.destroys, judged)


def _note_misdeclared_outsiders(builder: PlanBuilder) -> None:
    elsewhere = [record for record in builder.graph.tagged(MISDECLARED) if record.id not in builder.scope.members]
    texts = []
    for record in elsewhere:
        problem = next(problem for problem in record.problems if problem.reason is Reason.INVALID_DECLARATION)
        texts.append(f"{record.ref}, which is not being deleted: {problem.message}")
    builder.note_some(texts, "objects that are not being deleted have such errors")


def _check_problems(builder: PlanBuilder, step: Step, goes_with_host: bool) -> None:
    """Turns the problems that were found when the object was read into blockers or notes."""
    record = step.record
    for problem in record.problems:
        reason = problem.reason
        message = f"{record.ref}: {problem.message}"
        if reason is Reason.INVALID_POLICY or not builder.policies.in_force(problem.when_deleting):
            continue
        if problem.given is not None and not builder.graph.tagged(problem.given):
            continue
        if reason is None:
            builder.note(message, topic=problem.message, remedy=problem.remedy)
        elif reason is Reason.INVALID_DECLARATION and not goes_with_host:
            # We cannot tell what it needs, so no other step is safe either.
            builder.block(record, reason, message, _remedy(record, problem), everything=True)
        elif reason is Reason.REQUIREMENT:
            if step.action is not Action.KEEP and not record.terminating:
                builder.block(record, reason, message, _remedy(record, problem))
        elif step.removes:
            builder.block(record, reason, message, _remedy(record, problem))


def _remedy(record: Record, problem: Problem) -> str:
    return problem.remedy or f"change that: {kubectl('edit', record)}"


def _check_declarations(builder: PlanBuilder, record: Record) -> None:
    checked = set()
    for link in record.links:
        if link.word and isinstance(link.to, tuple) and (key := (link.word, link.to[1], link.to[-1])) not in checked:
            checked.add(key)
            _check_declaration(builder, record, link, *key[1:])


def _check_declaration(builder: PlanBuilder, record: Record, link: Link, cluster: str, name: str) -> None:
    """Blocks the run, or adds a note, if a declared reference names an unknown cluster or type."""
    if cluster in builder.edges.skipped_clusters or cluster in builder.request.ignore_clusters:
        return
    view = builder.graph.clusters.get(cluster)
    try:
        if view is None:
            raise UnknownType(f"no cluster is called {cluster!r}")
        if view.catalog.types:
            view.catalog.resolve(link.word)
    except InputError as error:
        message = f"{record.ref}: {link.reason} names {link.word}/{name}, but {error}"
        # A cluster that is not connected, or a CRD that has been removed, holds nothing that this run deletes.
        # A misspelling looks the same, so block if an object in the scope has that name.
        plausible = isinstance(error, UnknownType) and (view is None or "." in link.word)
        if plausible and not builder.ids_by_name.get(name, set()) - {record.id}:
            builder.note(message, topic=str(error))
        else:
            waive = "" if view else builder.request.or_waive("go on without it", "--ignore-cluster", cluster)
            remedy = f"correct the reference with {kubectl('edit', record)}{waive}"
            builder.block(record, Reason.INVALID_DECLARATION, message, remedy, everything=True)


def _check_credentials(builder: PlanBuilder) -> None:
    """Blocks a run that would delete the Secret through which Unwind reaches a cluster that it still needs."""
    for name in builder.graph.clusters:
        secret = builder.graph.credentials(name)
        step = builder.steps.get(secret.id) if secret else None
        needed = not (
            name in builder.scope.hosts or name in builder.edges.skipped_clusters or builder.graph.is_losing_host(name)
        )
        if secret and step and step.action is not Action.KEEP and needed:
            message = f"{secret.ref} is protected: Unwind reaches cluster {name} through it"
            remedy = f"unregister that cluster first: {unwind('delete', f'remotecluster/{name}')}"
            builder.block(secret, Reason.PROTECTED, message, remedy, everything=True)


def _check_provider(builder: PlanBuilder, step: Step) -> None:
    """Blocks a step whose external resource cannot be orphaned as asked, or has deletion protection on."""
    record = step.record
    request = builder.request
    if step.ruling and step.ruling.policy is Policy.ORPHAN and builder.policies.fate(record).unswitchable:
        message = f"{record.ref} is to be orphaned ({step.ruling}), but Unwind knows no setting that tells its operator"
        message += " to keep what is behind it"
        remedy = f"keep it with {request.option('--retain', str(record.type))}, or name that setting in a pack"
        if Trait.ABANDONED_WITH_CRD in record.traits:
            remedy += ". To destroy what is behind it instead, make it a target"
        builder.block(record, Reason.NO_ORPHAN_SWITCH, message, remedy, flags=(Flag("--retain", str(record.type)),))
    if step.action is Action.ORPHAN:
        return  # nothing is destroyed, so protection neither stands in the way nor is lifted
    if not (record.prepare or record.undo):
        return
    switches = (*record.prepare, *(undo.switch for undo in record.undo))
    lift = next((switch for switch in switches if switch.purpose is Purpose.LIFT and switch.patch), None)
    if lift and record.terminating:
        if lift in record.prepare:
            text = f"{record.ref} is terminating with deletion protection on: lift it at the provider"
            builder.note(text, "deletion protection")
    elif lift and not request.lift_protection:
        remedy = f"consent to {lift.summary} with {request.option('--lift-protection')}"
        message = f"{record.ref} has deletion protection on"
        builder.block(record, Reason.DELETION_PROTECTION, message, remedy, flags=(Flag("--lift-protection"),))


def _check_comebacks(builder: PlanBuilder, record: Record) -> None:
    """Blocks the deletion of an object that something keeps re-creating."""
    if builder.history.keeps_coming_back(record):
        manager = record.manager or "an unknown field manager"
        message = f"{record.ref} came back {MAX_COMEBACKS} times, created by {manager}"
        look = kubectl("get", record, "-oyaml", "--show-managed-fields")
        remedy = f"stop whatever creates it, or make that a target too. To see who writes it: {look}"
        builder.block(record, Reason.RECREATED, message, remedy)
