"""Cloud resources that are destroyed with their parent, whatever their own policy says."""

from itertools import accumulate

from orchestrator.core.model.fields import first
from orchestrator.core.model.links import Link, Relation, Strength, Tag, Tie, named
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.ecosystem.cloud_operators import AZURE, GOOGLE
from orchestrator.packs.ecosystem.managed import EXTERNAL_NAME
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

_RESOURCE_GROUP = ("resources.azure.com", "ResourceGroup")
_PROJECT = ("resourcemanager.cnrm.cloud.google.com", "Project")
# For each Google Cloud service, the fields that name a parent: with its kind in Config Connector, and in Crossplane.
_PARENTS = {
    "alloydb": {"cluster": ("AlloyDBCluster", "Cluster")},
    "bigquery": {"dataset": ("BigQueryDataset", "Dataset"), "datasetId": ("BigQueryDataset", "Dataset")},
    "bigtable": {"instance": ("BigtableInstance", "Instance"), "instanceName": ("BigtableInstance", "Instance")},
    "container": {"cluster": ("ContainerCluster", "Cluster")},
    "secretmanager": {"secret": ("SecretManagerSecret", "Secret")},
    "spanner": {"instance": ("SpannerInstance", "Instance")},
    "sql": {"instance": ("SQLInstance", "DatabaseInstance")},
}


def _inside(draft: Draft, parent: Tag, where: str, kind: GroupKind | None = None) -> None:
    reason = f"it is destroyed with this, by {where}"
    draft.links.append(Link(Relation.NEEDS, parent, reason, kind, strength=Strength.VITAL, encloses=True))


def _azure(draft: Draft) -> None:
    record = draft.record
    for link in record.links:
        if link.tie is Tie.COLLECTOR and link.kind and link.kind[0].endswith(".azure.com"):
            _inside(draft, link.to, "its ownerReference")
    if owner := draft.text("spec.owner.name"):
        _inside(draft, named(record.cluster, record.namespace, owner), "spec.owner.name", _RESOURCE_GROUP)
    # An ARM ID ignores case, and starts with the ID of each resource around it.
    if own := draft.annotations.get("serviceoperator.azure.com/resource-id") or draft.text("status.id"):
        draft.tags.append(("arm", record.cluster, own.lower().strip("/")))
    for id in draft.texts("spec.owner.armId"):
        for parent in accumulate(id.lower().strip("/").split("/"), "{}/{}".format):
            _inside(draft, ("arm", record.cluster, parent), "spec.owner.armId")


def _config_connector(draft: Draft) -> None:
    record = draft.record
    project = draft.annotations.get("cnrm.cloud.google.com/project-id", "")
    name = draft.text("spec.resourceID", record.name)
    draft.tags.append(_google_tag(draft, name if record.type.key == _PROJECT else project, name))
    if project:
        _inside(draft, _google_tag(draft, project, project), "its project-id annotation", _PROJECT)
    parents = {field: (record.type.group, kind) for field, (kind, _) in _parents(draft).items()}
    for field, kind in (parents | {"project": _PROJECT}).items():
        where = f"spec.{field}Ref"
        _by_reference(draft, where, kind)
        if external := draft.text(f"{where}.external"):
            path = external.split("/")
            home = path[-1] if kind == _PROJECT else path[1] if path[0] == "projects" and path[1:] else project
            _inside(draft, _google_tag(draft, home, path[-1]), f"{where}.external", kind)


def _crossplane(draft: Draft) -> None:
    record = draft.record
    project = draft.text("spec.forProvider.project") or draft.text("status.atProvider.project")
    draft.tags.append(_google_tag(draft, project, draft.annotations.get(EXTERNAL_NAME, record.name)))
    for field, (_, kind) in _parents(draft).items():
        where = f"spec.forProvider.{field}"
        _by_reference(draft, f"{where}Ref", (record.type.group, kind))
        if isinstance(name := first(draft.obj, where), str):
            _inside(draft, _google_tag(draft, project, name.rpartition("/")[2]), where, (record.type.group, kind))


def _by_reference(draft: Draft, where: str, kind: GroupKind) -> None:
    if name := draft.text(f"{where}.name"):
        namespace = draft.text(f"{where}.namespace", draft.record.namespace)
        _inside(draft, named(draft.record.cluster, namespace, name), where, kind)


def _parents(draft: Draft) -> dict[str, tuple[str, str]]:
    return _PARENTS.get(draft.record.type.group.partition(".")[0], {})


def _google_tag(draft: Draft, project: str, name: str) -> Tag:
    return ("google", draft.record.cluster, project, name)


ADAPTERS = (
    Adapter(_azure, AZURE, body=True),
    Adapter(_config_connector, GOOGLE, body=True),
    Adapter(_crossplane, Types(groups=tuple(f"{service}.gcp.*upbound.io" for service in _PARENTS)), body=True),
)
