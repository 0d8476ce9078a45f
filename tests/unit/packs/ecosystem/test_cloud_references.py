"""What cloud resources, clusters and storage need, and what dies with its parent."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, patches


def google(service, kind):
    return p.Kind(f"{service}.cnrm.cloud.google.com/v1beta1", kind, True)


def infrastructure(kind, namespaced=True):
    return p.Kind("infrastructure.cluster.x-k8s.io/v1beta2", kind, namespaced)


KINDS = [
    DATABASE := google("sql", "SQLDatabase"),
    NETWORK := google("compute", "ComputeNetwork"),
    PROJECT := google("resourcemanager", "Project"),
    GCP_INSTANCE := p.Kind("sql.gcp.upbound.io/v1beta2", "DatabaseInstance", False, p.MANAGED),
    GCP_DATABASE := p.Kind("sql.gcp.upbound.io/v1beta1", "Database", False, p.MANAGED),
    ROLE := infrastructure("AWSClusterRoleIdentity", False),
    GCP_CLUSTER := infrastructure("GCPCluster"),
    CLASS := p.Kind("cluster.x-k8s.io/v1beta2", "ClusterClass", True),
    GATEWAY := p.Kind("gateway.networking.k8s.io/v1", "Gateway", True),
    GATEWAY_CLASS := p.Kind("gateway.networking.k8s.io/v1", "GatewayClass", False),
    DEVICE := p.Kind("resource.k8s.io/v1", "ResourceClaim", True),
    ATTRIBUTES := p.Kind("storage.k8s.io/v1", "VolumeAttributesClass", False),
]
SQL, SECRET = p.GOOGLE_SQL("db", "shop"), m.secret("key", "shop")
IN_PROJECT = {"annotations": {"cnrm.cloud.google.com/project-id": "acme"}}
GROUP_ID = "/subscriptions/1/resourceGroups/RG"
GROUP = p.AZURE_GROUP("rg", "infra", annotations={"serviceoperator.azure.com/resource-id": GROUP_ID})
DELETION_SECRET = {f"snapshot.storage.kubernetes.io/deletion-secret-{k}": v for k, v in p.place(SECRET).items()}
CONTENT = p.SNAPSHOT_CONTENT("c", None, {"driver": "disk.acme.io"}, annotations=DELETION_SECRET)
AZURE_FILE = {"azureFile": {"secretName": "key", "secretNamespace": "shop"}}


@pytest.mark.parametrize(
    ("child", "parent"),
    [
        (DATABASE("books", "shop", {"instanceRef": {"name": "db"}}), SQL),
        (
            DATABASE("books", "shop", {"instanceRef": {"external": "projects/acme/instances/main"}}),
            p.GOOGLE_SQL("db", "infra", {"resourceID": "main"}, **IN_PROJECT),
        ),
        (p.GOOGLE_BUCKET("b", "shop", **IN_PROJECT), PROJECT("acme", "infra")),
        (p.managed(GCP_DATABASE, "books", None, {"instanceRef": {"name": "db"}}), p.managed(GCP_INSTANCE, "db")),
        (p.managed(GCP_DATABASE, "books", None, {"instance": "db"}), p.managed(GCP_INSTANCE, "db")),
        (p.AZURE_ACCOUNT("a", "shop", {"owner": {"armId": GROUP_ID.lower()}}), GROUP),
        (p.AZURE_ACCOUNT("a", "shop", {"owner": {"armId": f"{GROUP_ID}/providers/A/b/c"}}), GROUP),
    ],
)
def test_a_child_that_dies_with_its_parent_is_neither_orphaned_nor_overlooked(child, parent):
    world = Landscape(child, parent, kinds=KINDS)
    orphan = (str(world.type(child)),)
    assert world.plan(child, parent, delete_data=True, orphan=orphan).reasons == [Reason.NO_ORPHAN_SWITCH]
    assert world.plan(parent, delete_data=True).reasons == [Reason.DEPENDENT]
    assert world.plan(child, parent, orphan=(*orphan, str(world.type(parent)))).reasons == []


def test_a_namesake_in_another_project_is_no_parent():
    child = DATABASE("books", "shop", {"instanceRef": {"external": "projects/other/instances/db"}})
    parent = p.GOOGLE_SQL("db", "shop", **IN_PROJECT)
    assert Landscape(child, parent, kinds=KINDS).plan(parent, delete_data=True).reasons == []


@pytest.mark.parametrize(
    ("dependent", "dependency"),
    [
        (p.GOOGLE_SQL("db", "shop", {"settings": {"privateNetworkRef": {"name": "vpc"}}}), NETWORK("vpc", "shop")),
        (p.GOOGLE_SQL("db", "shop", {"rootPassword": {"valueFrom": {"secretKeyRef": {"name": "key"}}}}), SECRET),
        (ROLE("ci", None, {"sourceIdentityRef": {"kind": ROLE.kind, "name": "root"}}), ROLE("root")),
        (GCP_CLUSTER("c", "infra", {"credentialsRef": p.place(SECRET)}), SECRET),
        (p.CAPI_CLUSTER("c", "shop", {"topology": {"class": "k", "classNamespace": "infra"}}), CLASS("k", "infra")),
        (CONTENT, SECRET),
        (CONTENT, m.manifest("storage.k8s.io/v1", "CSIDriver", "disk.acme.io")),
        (GATEWAY("g", "shop", {"gatewayClassName": "public"}), GATEWAY_CLASS("public")),
        (GATEWAY("g", "web", {"listeners": [{"tls": {"certificateRefs": [p.place(SECRET)]}}]}), SECRET),
        (
            m.manifest("v1", "Pod", "p", "shop", spec={"resourceClaims": [{"resourceClaimName": "d"}]}),
            DEVICE("d", "shop"),
        ),
        (m.manifest("v1", "Pod", "p", "shop", spec={"volumes": [AZURE_FILE]}), SECRET),
        (m.manifest("v1", "PersistentVolume", "v", spec=AZURE_FILE), SECRET),
        (m.pvc("data", "shop", {"volumeAttributesClassName": "fast"}), ATTRIBUTES("fast")),
    ],
)
def test_a_reference_is_a_need(dependent, dependency):
    world = Landscape(dependent, dependency, kinds=KINDS)
    world.plan(dependent, dependency).assert_order(dependent, dependency)
    assert f"{world.ref(dependent)} is not being deleted" in world.plan(dependency).text


@pytest.mark.parametrize(
    ("kind", "field", "on", "off"),
    [
        (google("redis", "RedisCluster"), "deletionProtectionEnabled", True, False),
        (google("memorystore", "MemorystoreInstance"), "deletionProtectionEnabled", True, False),
        (google("spanner", "SpannerDatabase"), "enableDropProtection", True, False),
        (google("bigtable", "BigtableLogicalView"), "deletionProtection", True, False),
        (google("bigtable", "BigtableInstance"), "deletionProtection", True, None),
        (
            google("firestore", "FirestoreDatabase"),
            "deleteProtectionState",
            "DELETE_PROTECTION_ENABLED",
            "DELETE_PROTECTION_DISABLED",
        ),
    ],
)
def test_config_connectors_protection_is_refused_or_lifted(kind, field, on, off):
    world = Landscape(obj := kind("db", "shop", {field: on}), kinds=[kind])
    outcome = world.plan(obj, delete_data=True)
    expected = ([], []) if off is None else ([Reason.DELETION_PROTECTION], [{"spec": {field: off}}])
    assert (outcome.reasons, patches(outcome, obj)) == expected


def test_a_policy_in_a_spec_or_on_a_namespace_orphans():
    policy = "serviceoperator.azure.com/reconcile-policy"
    account, managed = p.AZURE_ACCOUNT("a", "shop"), p.AZURE_ACCOUNT("b", "shop", annotations={policy: "manage"})
    database = DATABASE("books", "shop", {"deletionPolicy": "ABANDON"})
    namespace = m.namespace("shop", annotations={policy: "detach-on-delete"})
    outcome = Landscape(namespace, account, managed, database, kinds=KINDS).plan(account, managed, database)
    assert [outcome.action(obj) for obj in (account, database, managed)] == [
        Action.ORPHAN,
        Action.ORPHAN,
        Action.DELETE,
    ]
    # An older operator ignores the Namespace's annotation, so the resource gets its own.
    assert patches(outcome, account) == [{"metadata": {"annotations": {policy: "detach-on-delete"}}}]
