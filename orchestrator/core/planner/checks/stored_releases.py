"""Says what deleting a Namespace leaves of the releases that it stores, and refuses to miss one that is to go."""

from collections import defaultdict

from orchestrator.core.model.links import Relation, Tag
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import NAMESPACE
from orchestrator.core.model.release import Release, revisions_tag
from orchestrator.core.planner.builder import PlanBuilder


def check_stored_releases(builder: PlanBuilder) -> None:
    """Checks the Helm releases that are stored in each Namespace which the run empties."""
    request = builder.request
    if not (request.stored_releases or request.with_releases):
        return
    stored: dict[tuple[str, str], list[Release]] = defaultdict(list)
    for target in request.stored_releases:
        if target.release and not target.release.managed:
            stored[target.cluster, target.namespace].append(target.release)
    read = {each.release.history for each in (*request.targets, *request.stored_releases) if each.release}
    for namespace in _emptied_namespaces(builder):
        releases = stored[namespace.cluster, namespace.name]
        if request.with_releases:
            _check_all_were_read(builder, namespace, read)
        elif releases:
            _note_not_uninstalled(builder, namespace, releases)
        for release in releases:
            _note_stranded(builder, release)


def _emptied_namespaces(builder: PlanBuilder) -> list[Record]:
    scope = builder.scope
    named = (each.record for each in scope.members.values() if each.named and not each.origin.target.release)
    namespaces = (record for record in named if record.type.key == NAMESPACE)
    return [each for each in namespaces if scope.dying(each) or ((why := scope.kept.get(each.id)) and why.as_container)]


def _check_all_were_read(builder: PlanBuilder, namespace: Record, read: set[Tag]) -> None:
    """Blocks a `--with-releases` run if the Namespace stores, or may store, a release that was not read."""
    view = builder.graph.clusters[namespace.cluster]
    if gap := view.gap(("", "Secret"), namespace.name):
        message = f"cannot tell which releases {namespace.ref} stores: {gap.message}"
        remedy = f"ask for the right to list its Secrets, or leave out {builder.request.option('--with-releases')}"
        builder.block(namespace, Reason.UNLISTABLE, message, remedy, everything=True)
    for revision in builder.graph.tagged(revisions_tag(namespace.cluster, namespace.name)):
        if read.isdisjoint(revision.tags):
            message = f"{revision.ref} stores a new release, which this plan does not cover"
            builder.block(namespace, Reason.RECREATED, message, "start a new run, which covers it", everything=True)


def _note_not_uninstalled(builder: PlanBuilder, namespace: Record, releases: list[Release]) -> None:
    """Tells the user which releases go with the Namespace without an uninstall, and which hooks will not run."""
    flag = builder.request.option("--with-releases")
    titles = ", ".join(release.title for release in releases)
    builder.note(f"add {flag} to uninstall what {namespace.ref} stores: {titles}")
    for release in releases:
        if release.hooks:
            builder.note(f"these hooks of {release.title} will not run: {', '.join(map(str, release.hooks))}")
        for problem in release.problems:
            builder.note(problem.message)


def _note_stranded(builder: PlanBuilder, release: Release) -> None:
    """Tells the user which of a release's objects would be left behind, outside its Namespace."""

    def is_stranded(record: Record) -> bool:
        if record.id in builder.steps or record.terminating:
            return False
        # A controller copies its annotations to what it makes.
        if any(link.relation is Relation.PART_OF and not link.reverse for link in record.links):
            return False
        return builder.policies.policy(record) not in (Policy.RETAIN, Policy.PROTECT)

    if refs := sorted(record.ref for record in builder.graph.tagged(release.mark) if is_stranded(record)):
        builder.note(f"{release.title} would leave these behind, outside its Namespace: {', '.join(refs)}")
