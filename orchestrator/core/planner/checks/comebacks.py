"""Stops a run that would end with a webhook or an API back in place, and its backend gone."""

from orchestrator.core.model.commands import unwind
from orchestrator.core.model.links import Link, Strength, named
from orchestrator.core.model.plan import Blocker
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.planner.builder import PlanBuilder


def check_returned(builder: PlanBuilder) -> None:
    """Blocks the run for each object that someone else made again, if it cannot work without what the run deleted."""
    records = builder.graph.records
    for record in (records[id] for id in builder.history.returned if id in records and id not in builder.steps):
        met = {edge.link for edge in builder.edges.of(record).dependencies}
        unmet = (link for link in record.links if link.deep and link.strength is Strength.VITAL and link not in met)
        lost = next(((link, gone) for link in unmet if (gone := _deleted_target(builder, link))), None)
        if lost and not builder.scope.waived(record):
            link, gone = lost
            message = (
                f"{record.ref} was made again by {record.manager or 'someone'}, "
                f"and needs {gone.ref} ({link.reason}), which is gone"
            )
            remedy = f"delete it again: {unwind('delete', record.ref)}"
            builder.blockers.append(Blocker(record.ref, Reason.RECREATED, message, remedy, frozenset()))


def _deleted_target(builder: PlanBuilder, link: Link) -> Record | None:
    deleted = (step.record for step in builder.history.gone.values() if step.record.type.key == link.kind)
    return next((each for each in deleted if named(each.cluster, each.namespace, each.name) == link.to), None)
