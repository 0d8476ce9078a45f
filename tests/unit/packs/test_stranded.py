"""What `doctor` reports as left behind by earlier deletions, and what it must not."""

import pytest

from orchestrator.core.explain.causes import Why
from orchestrator.core.explain.findings import FindingStage
from orchestrator.core.model.coverage import ClusterView, Contact, Gap
from orchestrator.core.model.links import identify
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, Catalog, Type
from orchestrator.packs.diagnosis.doctor import examine
from orchestrator.packs.remnants import REMNANT, remnant_suffix
from tests.support import manifests as m
from tests.support.charts import marked, stored_release, with_claim_template
from tests.unit.packs.ecosystem.landscape import merged
from tests.unit.packs.world import CATALOG, TYPES, World, policy

SHOP = m.namespace("shop")
ROLE = marked(m.role("reader"), "web", "shop")
BINDING = m.binding(m.role("reader"), m.service_account("web", "shop"))
RECORD = stored_release("web", "shop")
SNAPSHOTS = Type("snapshot.storage.k8s.io", "VolumeSnapshot", "volumesnapshots", True)
CONTENTS = Type("snapshot.storage.k8s.io", "VolumeSnapshotContent", "volumesnapshotcontents", False)
REMNANTS = Type(*REMNANT, "remnants", False)


def findings(world):
    return [each for each in examine(world.graph, 0).findings if each.stage is FindingStage.LEFT_BEHIND]


def reasons(world):
    return [finding.reason for finding in findings(world)]


def hide(world, type):
    gap = Gap(type.group, "forbidden", type, forbidden=True)
    world.graph.set_cluster(ClusterView(HUB, Contact.READY, catalog=Catalog([*TYPES, SNAPSHOTS]), gaps=(gap,)))


def add_remnant(world, uid):
    world.graph.put(Record(identify(HUB, "remnant"), HUB, REMNANTS, "", f"kept-{remnant_suffix(uid)}"))


def with_metadata(obj, **metadata):
    return merged(obj, {"metadata": metadata})


def claim(name, manager="kube-controller-manager"):
    return with_metadata(m.pvc(name, "shop"), managedFields=[{"manager": manager, "operation": "Update"}])


def add_content(world, deletion_policy="Retain", uid="gone", **metadata):
    spec = {"deletionPolicy": deletion_policy, "volumeSnapshotRef": {"namespace": "shop", "name": "s", "uid": uid}}
    obj = {"metadata": {"name": "content", "uid": "content", **metadata}, "spec": spec}
    world.graph.put(world.reader.read(HUB, CONTENTS, obj))
    return world


def test_a_releases_objects_are_one_finding_with_their_age_and_the_command_for_all():
    roles = [marked(m.role(f"r{number:02}"), "web", "shop") for number in range(30)]
    roles[7] = with_metadata(roles[7], creationTimestamp="2020-01-01T00:00:00Z")
    roles[3] = with_metadata(roles[3], creationTimestamp="2021-01-01T00:00:00Z")
    world = World(*roles, marked(BINDING, "web", "shop"))
    [finding] = findings(world)
    assert (finding.reason, finding.count, finding.created) == (Why.STRANDED_RELEASE, 31, "2020-01-01T00:00:00Z")
    assert all(world.ref(role) in finding.remedy.partition("unwind delete ")[2] for role in roles)


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([ROLE], [Why.STRANDED_RELEASE]),
        ([SHOP, ROLE], [Why.STRANDED_RELEASE]),
        ([SHOP, ROLE, RECORD], []),
        ([with_metadata(ROLE, annotations={"helm.sh/resource-policy": "keep"})], []),
        ([with_metadata(ROLE, labels={"app.kubernetes.io/managed-by": "me"})], []),
        ([SHOP, with_metadata(ROLE, labels={"helm.toolkit.fluxcd.io/name": "web"})], []),
        ([ROLE, with_metadata(BINDING, annotations={"unwind.dev/policy": "Retain"})], []),
        ([BINDING], [Why.STRANDED_BINDING]),
        ([SHOP, BINDING], []),
        ([BINDING | {"subjects": [*BINDING["subjects"], {"kind": "User", "name": "alice"}]}], []),
        ([BINDING | {"subjects": [{"kind": "Group", "name": "system:authenticated"}]}], []),
        ([m.namespace("ops"), stored_release("web", "ops"), marked(BINDING, "web", "ops")], []),
        ([SHOP, claim("data-db-0"), claim("data-db-1")], [Why.STRANDED_CLAIM]),
        ([SHOP, claim("data-db-0", "kubectl-create")], []),
        (
            [SHOP, claim("data-db-7"), with_claim_template(m.statefulset("db", "shop", 0))],
            [],
        ),
        ([with_metadata(SHOP, annotations={"unwind.dev/policy": "Retain"}), claim("data-db-0")], []),
    ],
)
def test_what_counts_as_a_leak(objects, expected):
    assert reasons(World(*objects)) == expected


def test_what_has_an_owner_is_its_owners_to_delete():
    world = World(SHOP)
    owner = world.add(m.configmap("owner", "shop"))
    world.add(marked(m.secret("copy", "shop", owner=owner), "web", "shop"))
    assert reasons(world) == []


def test_a_rule_or_a_remnant_explains_an_object():
    assert reasons(World(ROLE, policies=[policy({"match": {"types": ["clusterroles"]}, "policy": "Retain"})])) == []
    world = World(ROLE)
    add_remnant(world, world.record(ROLE).uid)
    assert reasons(world) == []


def test_a_retained_content_is_a_leak_once_its_snapshot_is_gone():
    world = add_content(World(SHOP))
    assert reasons(world) == [Why.STRANDED_SNAPSHOT]
    hide(world, SNAPSHOTS)
    assert reasons(world) == []

    world = add_content(World(SHOP))
    add_remnant(world, "gone")
    assert reasons(world) == []
    assert reasons(add_content(World(SHOP), "Delete")) == []
    assert reasons(add_content(World(SHOP), uid="")) == []
    assert reasons(add_content(World(SHOP), labels={"velero.io/backup-name": "nightly"})) == []
    world = World(SHOP)
    world.graph.put(Record(identify(HUB, "live"), HUB, SNAPSHOTS, "shop", "s"))
    assert reasons(add_content(world, uid="live")) == []


@pytest.mark.parametrize(
    ("objects", "hidden"),
    [
        ([SHOP, ROLE], CATALOG.resolve("secret")),
        ([SHOP, ROLE], CATALOG.resolve("configmap")),
        ([ROLE], REMNANTS),
        ([BINDING], CATALOG.resolve("namespace")),
        ([SHOP, claim("data-db-0")], CATALOG.resolve("statefulset")),
        ([SHOP, claim("data-db-0")], CATALOG.resolve("pod")),
    ],
)
def test_what_cannot_be_read_is_not_gone(objects, hidden):
    world = World(*objects)
    assert reasons(world)
    hide(world, hidden)
    assert reasons(world) == []
