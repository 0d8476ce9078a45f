"""The objects of a Helm release, for the controllers that would uninstall it."""

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record
from orchestrator.packs.ecosystem.inventories import Inventory, Signature, sign, signed_tag
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

KEEP = "annotation helm.sh/resource-policy: keep"
UNLISTED = "an uninstall deletes all that its stored manifest lists, and Unwind does not read that"


class Release(Inventory, frozen=True):
    """A fact. An uninstall goes by the stored manifest, so it obeys no keep marker that was added later."""

    def is_proven(self, graph: Graph, member: Record) -> bool:
        if self.proof is None or not _is_history(member):
            return super().is_proven(graph, member)
        # The history names only the release, so the objects beside it speak for it.
        return any(
            other.namespace == member.namespace for other in graph.tagged(signed_tag(member.cluster, self.proof))
        )


def release_signatures(name: str, namespace: str, storage: str) -> tuple[Signature, ...]:
    return (Signature("helm", f"{namespace}/{name}"), Signature("helm history", f"{storage}/{name}"))


def _installed(draft: Draft) -> None:
    # A chart's crds/ folder and its hooks are not annotated, and an uninstall leaves them.
    name, namespace = (draft.annotations.get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace"))
    if name and namespace:
        sign(draft, release_signatures(name, namespace, "")[0])


def _history(draft: Draft) -> None:
    record = draft.record
    if _is_history(record):
        sign(draft, release_signatures(record.labels.get("name", ""), "", record.namespace)[1])


def _is_history(record: Record) -> bool:
    return record.labels.get("owner") == "helm" and record.name.startswith("sh.helm.release.")


ADAPTERS = (
    Adapter(_installed, keys=("meta.helm.sh/release-name",)),
    Adapter(_history, Types(groups=("",), kinds=("Secret",)), keys=("owner",)),
)
