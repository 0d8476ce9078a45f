"""The objects of a Helm release, for Unwind itself and for the controllers that would uninstall it."""

from collections.abc import Mapping

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.links import Tag
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.release import revisions_tag
from orchestrator.packs.ecosystem.inventories import Inventory, Signature, sign, signed_tag
from orchestrator.packs.kubernetes.secrets import hook_secrets
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

KEEP = ("helm.sh/resource-policy", "keep")
_RELEASE = "helm release"
UNLISTED = "an uninstall deletes all that its stored manifest lists, and Unwind does not read that"


class ReleaseInventory(Inventory, frozen=True):
    """A Helm release's inventory. An uninstall uses the stored manifest, so it ignores keep markers added later."""

    def is_proven(self, graph: Graph, member: Record) -> bool:
        if self.proof is None or not _is_history(member):
            return super().is_proven(graph, member)
        # A history Secret names only the release, so look for the proof on other objects in its namespace.
        return any(
            other.namespace == member.namespace for other in graph.tagged(signed_tag(member.cluster, self.proof))
        )


def release_signatures(name: str, namespace: str, storage: str) -> tuple[Signature, ...]:
    return (Signature("helm", f"{namespace}/{name}"), Signature("helm history", f"{storage}/{name}"))


def release_tag(cluster: str, namespace: str, name: str) -> Tag:
    """Offered by each object that Helm has marked as this release's."""
    return (_RELEASE, cluster, namespace, name)


def history_tag(cluster: str, namespace: str, name: str) -> Tag:
    """Offered by each Secret or ConfigMap that stores a revision of this release."""
    return ("helm history", cluster, namespace, name)


def owning_release(annotations: Mapping[str, str]) -> tuple[str, str] | None:
    """Return the namespace and the name of the release that an object's annotations name."""
    namespace, name = (annotations.get(f"meta.helm.sh/release-{key}") for key in ("namespace", "name"))
    return (namespace, name) if namespace and name else None


def installed_by(record: Record) -> tuple[str, str] | None:
    """Return the namespace and the name of the release whose marks an object has: both annotations and the label."""
    if record.labels.get("app.kubernetes.io/managed-by") != "Helm":
        return None
    return next(((tag[2], tag[3]) for tag in record.tags if tag[0] == _RELEASE), None)


def _installed(draft: Draft) -> None:
    # A chart's crds/ folder and its hooks are not annotated, and an uninstall leaves them.
    if owner := owning_release(draft.annotations):
        namespace, name = owner
        draft.tags.append(release_tag(draft.record.cluster, namespace, name))
        sign(draft, release_signatures(name, namespace, "")[0])


def _history(draft: Draft) -> None:
    record = draft.record
    if _is_history(record):
        name = record.labels.get("name", "")
        draft.tags.append(history_tag(record.cluster, record.namespace, name))
        draft.tags.append(revisions_tag(record.cluster, record.namespace))
        # A new revision stops a run that is uninstalling the release, although no edge leads to it.
        draft.traits.add(Trait.PIVOTAL)
        # The controllers that uninstall releases store them only in Secrets.
        if record.type.kind == "Secret":
            sign(draft, release_signatures(name, "", record.namespace)[1])


def _is_history(record: Record) -> bool:
    return record.labels.get("owner") == "helm" and record.name.startswith("sh.helm.release.")


ADAPTERS = (
    Adapter(_installed, keys=("meta.helm.sh/release-name",)),
    Adapter(_history, Types(groups=("",), kinds=("Secret", "ConfigMap")), keys=("owner",)),
    hook_secrets("helm.sh/hook"),
)
