"""Works out how far a run got, from its receipt and from what still exists. No I/O."""

from collections.abc import Iterable

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Id
from orchestrator.engine.backup.format import BackupEntry, DeletedBy, Fate, Outcome
from orchestrator.engine.backup.reading import Backup
from orchestrator.engine.executor.patches import is_doomed


class RunProgress:
    """Tells, among the objects that a run meant to delete, those that it never did and those that it may not have."""

    def __init__(self, graph: Graph, backup: Backup, outcomes: Iterable[Outcome]) -> None:
        self.untouched: set[str] = set()  # references
        self.unconfirmed: set[str] = set()
        self._graph = graph
        by_uid = {outcome.uid: outcome for outcome in outcomes}
        for entry in (saved.entry for saved in backup.objects.values()):
            outcome = by_uid.get(entry.uid)
            if entry.fate is Fate.KEPT or outcome is None or _was_deleted_by_the_run(outcome):
                continue
            if outcome.untouched or outcome.fate is Fate.KEPT or self._was_never_due(entry, outcome):
                self.untouched.add(entry.ref)
            else:
                self.unconfirmed.add(entry.ref)

    def _was_never_due(self, entry: BackupEntry, outcome: Outcome) -> bool:
        return outcome.fate is Fate.PENDING and any(map(self._has_not_started, entry.after))

    def _has_not_started(self, id: Id) -> bool:
        record = self._graph.records.get(id)
        return record is not None and not is_doomed(self._graph, record)


def _was_deleted_by_the_run(outcome: Outcome) -> bool:
    return outcome.fate not in (Fate.PENDING, Fate.KEPT) and outcome.deleted_by is not DeletedBy.OTHERS
