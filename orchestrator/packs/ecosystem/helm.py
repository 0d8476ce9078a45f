"""The objects of a Helm release, for the controllers that would uninstall it."""

from orchestrator.packs.ecosystem.inventories import Signature, sign
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

KEEP = "annotation helm.sh/resource-policy: keep"


def release_signatures(name: str, namespace: str, storage: str) -> tuple[Signature, ...]:
    return (Signature("helm", f"{namespace}/{name}"), Signature("helm history", f"{storage}/{name}"))


def _installed(draft: Draft) -> None:
    # A chart's crds/ folder and its hooks are not annotated, and an uninstall leaves them.
    name, namespace = (draft.annotations.get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace"))
    if name and namespace:
        sign(draft, release_signatures(name, namespace, "")[0])


def _history(draft: Draft) -> None:
    record = draft.record
    if record.labels.get("owner") == "helm" and record.name.startswith("sh.helm.release."):
        sign(draft, release_signatures(record.labels.get("name", ""), "", record.namespace)[1])


ADAPTERS = (
    Adapter(_installed, keys=("meta.helm.sh/release-name",)),
    Adapter(_history, Types(groups=("",), kinds=("Secret",)), keys=("owner",)),
)
