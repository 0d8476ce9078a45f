"""Which of the writes that come before a DELETE a run has made, and which are still due."""

from collections.abc import Hashable

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Tie
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Change, Mark, PreDelete, Unanchor
from orchestrator.core.model.records import Record, Trait

# Someone may switch these back, so they count only for the version of the object on which they were last verified.
_REVERSIBLE = frozenset({Purpose.ORPHAN, Purpose.LIFT, Purpose.DETACH})


class PreDeleteLog:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._done: dict[Hashable, str] = {}  # each write, with the version of its object just after it

    def add(self, pre_delete: PreDelete) -> None:
        record = self._graph.records.get(pre_delete.record.id)
        self._done[_key(pre_delete)] = record.version if record else ""

    def is_due(self, pre_delete: PreDelete, begun: bool) -> bool:
        record = self._graph.records.get(pre_delete.record.id)
        if record is None:
            return False
        done = self._done.get(_key(pre_delete))
        if isinstance(pre_delete, Mark):
            linked = any(
                link.tie is Tie.COLLECTOR and _uid(record, link.to) in pre_delete.unlink for link in record.links
            )
            # A live controller may link its child again at once. Orphan propagation covers that, so the DELETE
            # is not put off for it; once the owner is terminating, each new link is removed again.
            return (linked and (begun or done is None)) or (
                done is None and pre_delete.stamp not in (None, record.stamp)
            )
        if isinstance(pre_delete, Unanchor):
            orphan = record.stamp is None or record.stamp.owner_id(record.cluster) not in self._graph.records
            return orphan and Trait.ANCHORED in record.traits
        if isinstance(pre_delete, Change):
            purpose = pre_delete.switch.purpose
            if begun and (purpose not in (Purpose.ORPHAN, Purpose.DETACH) or done is not None):
                return False
            return done != record.version if purpose in _REVERSIBLE else done is None
        return done is None


def is_paused(record: Record) -> bool:
    """Whether a terminating object still carries a pause of Unwind's, which would hold it for ever."""
    return record.terminating and any(undo.switch.purpose is Purpose.PAUSE for undo in record.undo)


def _uid(record: Record, tag: object) -> str:
    return str(tag).removeprefix(f"{record.cluster}/")


def _key(pre_delete: PreDelete) -> Hashable:
    if isinstance(pre_delete, Mark):
        return (pre_delete.record.id, pre_delete.stamp, pre_delete.unlink)
    if isinstance(pre_delete, Change):
        return (pre_delete.record.id, pre_delete.switch.purpose, pre_delete.switch.summary)
    return (pre_delete.record.id, type(pre_delete))
