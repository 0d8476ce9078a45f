"""The types that the core's tests use, and how their manifests become records."""

import msgspec

from orchestrator.core.model.links import Link, Relation, Strength, Tie, named
from orchestrator.core.model.references import Catalog, Type
from orchestrator.packs.reader import Reader
from orchestrator.packs.tables import Pack

GROUP = "example.com"

NAMESPACE = Type("", "Namespace", "namespaces", False, short_names=("ns",))
CRD = Type("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", False, "", ("crd",))
API_SERVICE = Type("apiregistration.k8s.io", "APIService", "apiservices", False)
CONFIGMAP = Type("", "ConfigMap", "configmaps", True, short_names=("cm",))
SECRET = Type("", "Secret", "secrets", True)
POD = Type("", "Pod", "pods", True)
CLAIM = Type("", "PersistentVolumeClaim", "persistentvolumeclaims", True, short_names=("pvc",))
VOLUME = Type("", "PersistentVolume", "persistentvolumes", False, short_names=("pv",))
DEPLOYMENT = Type("apps", "Deployment", "deployments", True, short_names=("deploy",))
REPLICA_SET = Type("apps", "ReplicaSet", "replicasets", True, short_names=("rs",))
WIDGET = Type(GROUP, "Widget", "widgets", True)  # no pack knows it
BUCKET = Type(GROUP, "Bucket", "buckets", True)  # data in a cloud, with a switch to orphan it
BUNDLE = Type(GROUP, "Bundle", "bundles", True)  # its finalizer deletes its inventory, unless prune is off
FLEET = Type(GROUP, "Fleet", "fleets", False)  # stands for a cluster

CATALOG = Catalog(value for value in list(globals().values()) if isinstance(value, Type))

_PACK = {
    "name": "test",
    "types": [
        {
            "kinds": ["Bucket"],
            "external": {
                "what": "bucket",
                "data": True,
                "survives": [{"when": [{"path": "spec.onDelete", "equals": "Leave"}]}],
                "orphan": {"patch": {"spec": {"onDelete": "Leave"}}},
            },
            "protection": [{"path": "spec.locked"}],
            "connectionSecret": "spec.secret",
        },
        {"kinds": ["Bundle"], "detach": {"patch": {"spec": {"prune": False}}}},
    ],
}
PACK = msgspec.convert(_PACK, Pack)
READER = Reader(packs=[PACK])


def api_version(type):
    return f"{type.group}/v1" if type.group else "v1"


def created_by(manager, references):
    """The managedFields entry of whoever created an object with these ownerReferences."""
    linked = {f'k:{{"uid":"{reference["uid"]}"}}': {} for reference in references}
    fields = {"f:metadata": {"f:ownerReferences": linked}, "f:spec": {".": {}}}
    return {"manager": manager, "operation": "Update", "fieldsV1": fields}


def read(cluster, type, manifest, reader=READER):
    record = reader.read(cluster, type, manifest)
    spec = manifest.get("spec", {})
    for namespace, word, name in spec.get("inventory", ()):
        tag, kind = named(cluster, namespace, name), CATALOG.resolve(word).key
        record.links += (Link(Relation.RESTORES, tag, "in its inventory", kind),)
        if spec.get("prune", True):
            part = Link(Relation.PART_OF, tag, "in its inventory", kind, reverse=True, tie=Tie.FINALIZER)
            record.links += (msgspec.structs.replace(part, controlled=True),)
    for strength, word, name in spec.get("infers", ()):
        tag, kind = named(cluster, record.namespace, name), CATALOG.resolve(word).key
        record.links += (Link(Relation.NEEDS, tag, f"inferred ({strength})", kind, strength=Strength[strength]),)
    return record
