"""Other tools' types and objects. Each manifest satisfies the real CRD, where the ecosystem folder has one."""

import re
from dataclasses import dataclass

from tests.support import manifests as m

MANAGED = ("crossplane", "managed")
MANAGED_FINALIZER = "finalizer.managedresource.crossplane.io"
FLUX_FINALIZER = "finalizers.fluxcd.io"
ARGO_FINALIZER = "resources-finalizer.argocd.argoproj.io"


@dataclass(frozen=True)
class Kind:
    """Call it for a manifest."""

    api_version: str
    kind: str
    namespaced: bool
    categories: tuple = ()
    project: str = ""  # where the ecosystem folder has its CRD

    @property
    def group(self):
        return self.api_version.partition("/")[0]

    @property
    def plural(self):
        return f"{self.kind.lower()}s"

    @property
    def resource(self):
        return f"{self.plural}.{self.group}"

    def __call__(self, name, namespace=None, spec=None, **options):
        assert bool(namespace) == self.namespaced, f"{self.kind} has the other scope"
        return m.manifest(self.api_version, self.kind, name, namespace, spec=spec or {}, **options)

    def crd(self, ecosystem=None):
        """The real CRD if there is one, or else a schemaless one of the same name."""
        if ecosystem and self.project:
            real = next(crd for crd in ecosystem.crds(self.project, f"*{self.kind.lower()}*") if self._is(crd))
            real["spec"].pop("conversion", None)
            return real
        crd = m.crd(self.group, self.kind, namespaced=self.namespaced)
        crd["spec"]["names"]["categories"] = list(self.categories)
        crd["spec"]["versions"][0]["name"] = self.api_version.partition("/")[2]
        if self.project == "argo-cd":
            del crd["spec"]["versions"][0]["subresources"]
        return crd

    def _is(self, crd):
        return crd["metadata"]["name"] == self.resource


BUCKET = Kind("s3.aws.upbound.io/v1beta2", "Bucket", False, MANAGED, "provider-aws")
EKS = Kind("eks.aws.upbound.io/v1beta2", "Cluster", False, MANAGED, "provider-aws")
EKS_AUTH = Kind("eks.aws.upbound.io/v1beta1", "ClusterAuth", False, MANAGED, "provider-aws")
RDS = Kind("rds.aws.m.upbound.io/v1beta1", "Instance", True, MANAGED, "provider-aws")
LOCAL_BUCKET = Kind("s3.aws.m.upbound.io/v1beta1", "Bucket", True, MANAGED)
AWS_CONFIG = Kind("aws.upbound.io/v1beta1", "ProviderConfig", False)
SQL_ROLE = Kind("postgresql.sql.crossplane.io/v1alpha1", "Role", False, MANAGED, "provider-sql")
SQL_DATABASE = Kind("postgresql.sql.crossplane.io/v1alpha1", "Database", False, MANAGED, "provider-sql")
SQL_GRANT = Kind("postgresql.sql.crossplane.io/v1alpha1", "Grant", False, MANAGED, "provider-sql")
SQL_CONFIG = Kind("postgresql.sql.crossplane.io/v1alpha1", "ProviderConfig", False, (), "provider-sql")
OBJECT = Kind("kubernetes.crossplane.io/v1alpha2", "Object", False, MANAGED, "provider-kubernetes")
OBJECT_CONFIG = Kind("kubernetes.crossplane.io/v1alpha1", "ProviderConfig", False, (), "provider-kubernetes")
LOCAL_OBJECT = Kind("kubernetes.m.crossplane.io/v1alpha1", "Object", True, MANAGED, "provider-kubernetes")
SHARED_CONFIG = Kind("kubernetes.m.crossplane.io/v1alpha1", "ClusterProviderConfig", False, (), "provider-kubernetes")
RELEASE = Kind("helm.crossplane.io/v1beta1", "Release", False, MANAGED)
RELEASE_CONFIG = Kind("helm.crossplane.io/v1beta1", "ProviderConfig", False)
COMPOSITE = Kind("platform.example.com/v1", "XStack", False, ("composite",))
CLAIM = Kind("platform.example.com/v1", "Stack", True, ("claim",))
USAGE = Kind("protection.crossplane.io/v1beta1", "Usage", True, ("crossplane",), "crossplane")
CLUSTER_USAGE = Kind("protection.crossplane.io/v1beta1", "ClusterUsage", False, ("crossplane",), "crossplane")
DB_INSTANCE = Kind("rds.services.k8s.aws/v1alpha1", "DBInstance", True, (), "ack-rds")
DB_SUBNETS = Kind("rds.services.k8s.aws/v1alpha1", "DBSubnetGroup", True, (), "ack-rds")
GOOGLE_SQL = Kind("sql.cnrm.cloud.google.com/v1beta1", "SQLInstance", True)
GOOGLE_BUCKET = Kind("storage.cnrm.cloud.google.com/v1beta1", "StorageBucket", True)
AZURE_ACCOUNT = Kind("storage.azure.com/v1api20230101", "StorageAccount", True)
AZURE_GROUP = Kind("resources.azure.com/v1api20200601", "ResourceGroup", True)
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization", True, (), "flux")
HELM_RELEASE = Kind("helm.toolkit.fluxcd.io/v2", "HelmRelease", True, (), "flux")
APPLICATION = Kind("argoproj.io/v1alpha1", "Application", True, (), "argo-cd")
PROJECT = Kind("argoproj.io/v1alpha1", "AppProject", True, (), "argo-cd")
APPLICATION_SET = Kind("argoproj.io/v1alpha1", "ApplicationSet", True)
KAPP_APP = Kind("kappctrl.k14s.io/v1alpha1", "App", True)
PACKAGE_INSTALL = Kind("packaging.carvel.dev/v1alpha1", "PackageInstall", True)
SNAPSHOT = Kind("snapshot.storage.k8s.io/v1", "VolumeSnapshot", True)
SNAPSHOT_CONTENT = Kind("snapshot.storage.k8s.io/v1", "VolumeSnapshotContent", False)
CAPI_CLUSTER = Kind("cluster.x-k8s.io/v1beta2", "Cluster", True)


def reference(obj):
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **place(obj)}


def place(obj):
    return {key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]}


def managed(kind, name, namespace=None, for_provider=None, *, config=None, secret=None, spec=None, **options):
    spec = {"forProvider": for_provider or {}, **(spec or {})}
    if config:
        spec["providerConfigRef"] = {"name": config["metadata"]["name"]}
        spec["providerConfigRef"] |= {"kind": config["kind"]} if kind.namespaced else {}
    if secret:
        spec["writeConnectionSecretToRef"] = {"name": secret["metadata"]["name"]} if namespace else place(secret)
    return kind(name, namespace, spec, **{"finalizers": [MANAGED_FINALIZER], **options})


def provider_config(kind, name, secret=None, **options):
    credentials = {"source": "InjectedIdentity"}
    if secret:
        credentials = {"source": "Secret", "secretRef": {**place(secret), "key": "kubeconfig"}}
    return kind(name, spec={"credentials": credentials}, **options)


def bound(composite, claim, **options):
    """A composite and its claim in namespace `shop`, each naming the other. `options` are the claim's."""
    composite, claim = COMPOSITE(composite), CLAIM(claim, "shop", **options)
    composite["spec"], claim["spec"] = {"claimRef": reference(claim)}, {"resourceRef": reference(composite)}
    return composite, claim


def usage(name, namespace, of, by=None, **options):
    def end(obj):
        return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "resourceRef": {"name": obj["metadata"]["name"]}}

    spec = {"of": end(of), **({"by": end(by)} if by else {"reason": "it holds the books"})}
    return (USAGE if namespace else CLUSTER_USAGE)(name, namespace, spec, **options)


def db_instance(name, namespace, spec=None, **options):
    spec = {"dbInstanceClass": "db.t4g.micro", "dbInstanceIdentifier": name, "engine": "postgres", **(spec or {})}
    return DB_INSTANCE(name, namespace, spec, finalizers=["finalizers.rds.services.k8s.aws/DBInstance"], **options)


def inventory(*objects):
    def entry(obj):
        group, _, version = obj["apiVersion"].rpartition("/")
        name = obj["metadata"]["name"].replace(":", "__")
        return {"id": f"{obj['metadata'].get('namespace', '')}_{name}_{group}_{obj['kind']}", "v": version}

    return {"inventory": {"entries": [entry(obj) for obj in objects]}}


def kustomization(name, namespace, *objects, **spec):
    spec = {"interval": "1m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "repo"}, **spec}
    return KUSTOMIZATION(name, namespace, spec, finalizers=[FLUX_FINALIZER], status=inventory(*objects))


def helm_release(name, namespace, *objects, **spec):
    spec = {"interval": "1m", "chartRef": {"kind": "OCIRepository", "name": "chart"}, **spec}
    return HELM_RELEASE(name, namespace, spec, finalizers=[FLUX_FINALIZER], status=inventory(*objects))


def application(name, namespace, *objects, finalizers=(ARGO_FINALIZER,), annotations=None, **spec):
    def entry(obj):
        group, _, version = obj["apiVersion"].rpartition("/")
        return {**({"group": group} if group else {}), "version": version, "kind": obj["kind"], **place(obj)}

    spec = {"project": "default", "destination": {"server": "https://kubernetes.default.svc"}, **spec}
    status = {"resources": [entry(obj) for obj in objects]}
    return APPLICATION(name, namespace, spec, finalizers=list(finalizers), annotations=annotations, status=status)


def in_wave(wave):
    return {"argocd.argoproj.io/sync-wave": str(wave)}


def kapp_app(name, namespace, spec=None, **options):
    status = {"deploy": {"kapp": {"associatedResources": {"label": f"kapp.k14s.io/app={name}"}}}}
    return KAPP_APP(name, namespace, spec, finalizers=["finalizers.kapp-ctrl.k14s.io/delete"], status=status, **options)


def mark(applier, obj):
    """The merge patch that gives an object the marks with which the applier's tool would have applied it."""
    name, namespace = applier["metadata"]["name"], applier["metadata"]["namespace"]
    group, own_name, home = (
        obj["apiVersion"].rpartition("/")[0],
        obj["metadata"]["name"],
        obj["metadata"].get("namespace", ""),
    )
    tool = applier["apiVersion"].partition("/")[0]
    labels, annotations = {f"{tool}/name": name, f"{tool}/namespace": namespace}, {}
    if applier["kind"] == "HelmRelease":
        annotations = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}
    elif applier["kind"] == "Application":
        instance, labels = name if namespace == "argocd" else f"{namespace}_{name}", {}
        annotations = {"argocd.argoproj.io/tracking-id": f"{instance}:{group}/{obj['kind']}:{home}/{own_name}"}
    elif applier["kind"] == "App":
        labels = {"kapp.k14s.io/app": name}
        annotations = {"kapp.k14s.io/identity": f"v1;{home}/{group}/{obj['kind']}/{own_name};{obj['apiVersion']}"}
    return {"metadata": {"labels": labels, "annotations": annotations}}


def listed(applier):
    """The objects in an applier's status, each as a manifest with only its name."""
    status = applier.get("status") or {}
    for entry in (status.get("inventory") or {}).get("entries", ()):
        namespace, name, group, kind = re.fullmatch("(.*?)_(.+)_(.*)_(.+)", entry["id"]).groups()
        yield m.manifest(f"{group}/{entry['v']}".lstrip("/"), kind, name.replace("__", ":"), namespace or None)
    for entry in status.get("resources", ()):
        version = f"{entry.get('group', '')}/{entry['version']}".lstrip("/")
        yield m.manifest(version, entry["kind"], entry["name"], entry.get("namespace"))
