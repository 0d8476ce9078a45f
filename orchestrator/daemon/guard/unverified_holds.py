"""Keeps a hold whose cause is not in the graph, if that cause may be somewhere that was never read. No I/O."""

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact, Gap
from orchestrator.core.model.denial_reasons import is_remote
from orchestrator.core.model.links import held_in
from orchestrator.core.model.records import Record
from orchestrator.daemon.confinement import unexpected_gaps


def gaps_with_objects(view: ClusterView, confined: bool) -> list[Gap]:
    """Leaves out the metrics APIs, which are the ones most often down, and have no objects."""
    return [gap for gap in unexpected_gaps(view, confined) if not gap.group.endswith("metrics.k8s.io")]


class UnverifiedHolds:
    """A cluster or type that fails after it was read keeps its records. Only what was never read matters here."""

    def __init__(self, graph: Graph, confined: bool = False) -> None:
        self._confined = confined
        self._graph = graph
        self._unread: list[str] = []
        self._hidden: dict[str, set[str]] = {}  # for each cluster, the types that could never yet be listed
        self._inherited: set[str] = set()  # the UIDs that were already held when their cluster was first read

    def update(self) -> bool:
        """Reads the clusters' views. Returns whether the unread clusters or types have changed."""
        graph = self._graph
        before = (self._unread, self._hidden)
        views = [view for name, view in graph.clusters.items() if not graph.has_ended(name)]
        self._unread = [view.name for view in views if view.contact is Contact.UNREAD]
        self._hidden = {view.name: self._hidden[view.name] for view in views if view.name in self._hidden}
        for view in (view for view in views if view.contact is Contact.READY):
            gaps = set(map(str, gaps_with_objects(view, self._confined)))
            if view.name not in self._hidden:
                self._inherited.update(record.uid for record in graph.tagged(held_in(view.name)))
            self._hidden[view.name] = self._hidden.get(view.name, gaps) & gaps
        return before != (self._unread, self._hidden)

    def forget(self, uid: str) -> None:
        self._inherited.discard(uid)

    def keep(self, record: Record, note: str) -> bool:
        """Whether the hold that `note` describes must stay, because its cause may be unread."""
        hidden = any(self._hidden.values()) if is_remote(note) else bool(self._hidden.get(record.cluster))
        return bool(self._unread) or (hidden and record.uid in self._inherited)

    def describe(self, cluster: str) -> str:
        if self._unread:
            return f"no hold is lifted until cluster {self._unread[0]} has been read"
        hidden = ", ".join(sorted(self._hidden.get(cluster, ())))
        return hidden and f"earlier holds are not lifted until these can be listed: {hidden}"
