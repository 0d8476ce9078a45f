"""What happens to each object."""

import pytest

from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External
from orchestrator.core.model.references import Ref
from tests.unit.core.world import actions, deleted, pre_deletes, reasons, step

DELETE, ORPHAN, RETAIN, PROTECT = Policy


def rule(policy, **options):
    return Ruling(policy, "a rule", Level.RULE, **options)


def test_protect_refuses_the_whole_run(world):
    world.add("cm/part", owners=[world.add("cm/owner")], policy=" protect ")
    (blocker,) = world.plan("cm/owner").blockers
    assert (blocker.reason, blocker.holds) == (Reason.PROTECTED, None)


def test_a_refusal_names_the_way_on(world):
    world.claim("disk")
    world.add("cm/precious", policy="Protect")
    (data,), (protected,) = world.plan("pvc/disk").blockers, world.plan("cm/precious").blockers
    assert data.remedy == (
        "keep its volume for a while with --trash 7d, "
        "consent with --destroy persistentvolumeclaim, or keep it with --retain persistentvolumeclaim"
    )
    assert protected.remedy.endswith("kubectl -n a annotate configmap/precious unwind.dev/policy-")


def test_what_is_retained_keeps_its_children_needs_namespace_and_crd(world):
    for text in ("ns/a", "crd/widgets.example.com", "cm/db", "cm/rest"):
        world.add(text)
    world.add("cm/child", controller=world.add("widget/kept", policy="Retain", depends_on="cm/db"))
    plan = world.plan("ns/a", "crd/widgets.example.com")
    assert not plan.blockers and deleted(plan) == ["rest"]
    assert [kept.record.name for kept in plan.kept_targets] == ["a", "widgets.example.com"]


def test_a_retained_controller_outside_the_scope_keeps_its_child(world):
    world.add("cm/child", controller=world.add("widget/kept", policy="Retain"))
    assert actions(world.plan("cm/child")) == {"child": "keep"}


def test_a_retained_part_is_recorded_and_unlinked(world):
    world.add("cm/kept", owners=[world.add("cm/owner")], policy="Retain")
    leave, mark = step(world.plan("cm/owner"), "owner").pre_deletes
    assert leave.kept and mark.unlink == {"owner"}


def test_orphan_goes_through_the_switch_and_needs_no_consent(world):
    world.add("bucket/files", policy="Orphan")
    world.add("bucket/safe", spec={"onDelete": "Leave"})
    world.claim("disk", policy="Orphan")
    plan = world.plan("bucket/files", "bucket/safe", "pvc/disk")
    assert not plan.blockers and actions(plan) == dict.fromkeys(("files", "safe", "disk"), "orphan")
    assert pre_deletes(plan, "files") == [("Change", "files"), ("Leave", "files")]
    assert pre_deletes(plan, "safe") == [("Leave", "safe")]
    assert pre_deletes(plan, "disk") == [("Change", "disk-pv"), ("Leave", "disk")]


def test_orphan_without_a_switch(world):
    world.add("cm/plain", policy="Orphan")
    world.add("widget/opaque", policy="Orphan", operated=True)
    plan = world.plan("cm/plain", "widget/opaque")
    assert actions(plan)["plain"] == "delete"
    assert [(b.ref, b.reason) for b in plan.blockers] == [("a/widget.example.com/opaque", Reason.NO_ORPHAN_SWITCH)]


def test_a_retained_volume_is_switched_before_its_claim_goes(world):
    world.claim("disk")
    plan = world.plan("pvc/disk", retain=("pv",))
    assert not plan.blockers and ("Change", "disk-pv") in pre_deletes(plan, "disk")


@pytest.mark.parametrize(
    ("own", "namespace", "rules", "outcome"),
    [
        ("Delete", "Retain", [rule(RETAIN)], DELETE),
        (None, "Delete", [rule(RETAIN)], DELETE),
        (None, None, [rule(DELETE), rule(ORPHAN)], ORPHAN),
        ("Delete", "Protect", [], PROTECT),
        ("Delete", None, [rule(PROTECT)], PROTECT),
        ("Delete", None, [rule(ORPHAN, enforce=True)], ORPHAN),
        ("Retain", None, [rule(ORPHAN, enforce=True)], RETAIN),
        (None, None, [rule(DELETE), rule(RETAIN, when_deleting=("ns",))], DELETE),
        (None, None, [rule(DELETE), rule(RETAIN, when_deleting=("buckets",))], RETAIN),
    ],
)
def test_precedence(world, own, namespace, rules, outcome):
    world.add("ns/a", **({"policy": namespace} if namespace else {}))
    bucket = world.add("bucket/files", **({"policy": own} if own else {}))
    world.change(bucket, rulings=(*bucket.rulings, *rules))
    assert step(world.plan("bucket/files"), "files").ruling.policy is outcome


def test_a_namespaces_policy_covers_itself_and_its_data_only(world):
    world.add("ns/a", metadata={"annotations": {"helm.sh/resource-policy": "keep"}})
    world.add("cm/plain")
    world.add("bucket/files")
    assert actions(world.plan("ns/a", "cm/plain", "bucket/files")) == {"a": "keep", "plain": "delete", "files": "keep"}


def test_a_flag_only_makes_things_safer(world):
    world.add("bucket/kept", policy="Retain")
    world.add("bucket/doomed", policy="Delete")
    assert actions(world.plan("bucket/kept", "bucket/doomed", orphan=("bucket",))) == {
        "kept": "keep",
        "doomed": "orphan",
    }


def test_an_unknown_policy_is_refused_on_the_object_and_on_the_namespace_of_data(world):
    world.add("ns/a", policy="Keep")
    world.add("bucket/files")
    world.add("b/cm/x", policy="Retian")
    assert reasons(world.plan("b/cm/x")) == reasons(world.plan("bucket/files", delete_data=True))
    assert reasons(world.plan("b/cm/x")) == [Reason.INVALID_POLICY]


@pytest.mark.parametrize(
    ("declared", "fate"),
    [
        ({"policy": "Orphan"}, "keep"),
        ({"policy": "Orphan", "connection_secret_policy": "Delete"}, "delete"),
        ({"policy": "Delete"}, "delete"),
        ({"policy": "Delete", "connection_secret_policy": "Retain"}, "keep"),
    ],
)
def test_connection_secrets(world, declared, fate):
    world.add("secret/conn", controller=world.add("bucket/files", operated=True, spec={"secret": "conn"}, **declared))
    plan = world.plan("bucket/files")
    assert actions(plan)["conn"] == fate
    assert (("Copy", "conn") in pre_deletes(plan, "files")) == (fate == "keep")


def test_data_needs_consent_and_an_owners_is_not_inherited(world):
    owner = world.add("cm/owner", policy="Delete")
    world.add("cm/marked", owners=[owner], data="true")
    world.add("bucket/files", owners=[owner], spec={"onDelete": "Erase"})
    world.add("bucket/consented", owners=[owner], policy="Delete")
    world.claim("disk", owners=[owner])
    blockers = world.plan("cm/owner").blockers
    assert {(b.ref.rpartition("/")[2], b.reason) for b in blockers} == {
        (name, Reason.NO_CONSENT) for name in ("marked", "files", "disk")
    }
    assert not world.plan("cm/owner", delete_data=True).blockers


def test_deletion_protection_needs_its_own_consent(world):
    world.add("bucket/files", spec={"locked": True})
    assert reasons(world.plan("bucket/files", delete_data=True)) == [Reason.DELETION_PROTECTION]
    plan = world.plan("bucket/files", delete_data=True, lift_protection=True)
    assert not plan.blockers and pre_deletes(plan, "files") == [("Change", "files")]


@pytest.mark.parametrize("text", ["ns/default", "ns/kube-public", "ns/unwind-system", "crd/teardowns.unwind.dev"])
def test_always_protected(world, text):
    world.add(text, policy="Delete")
    assert reasons(world.plan(text)) == [Reason.PROTECTED]


def test_unwinds_credentials_are_protected(world):
    world.add("secret/edge")
    world.view("edge", credentials=Ref("secret", "edge", "a"))
    assert reasons(world.plan("secret/edge")) == [Reason.PROTECTED]


def test_a_neighbour_can_spare_a_resource(world):
    bucket = world.add("bucket/files")
    world.change(bucket, external=External("bucket", data=True, spared_by=("hub/a", "its Namespace says so")))
    assert actions(world.plan("bucket/files")) == {"files": "delete"}
    world.add("ns/a")
    assert actions(world.plan("bucket/files")) == {"files": "orphan"}


def test_the_digest_covers_data_and_not_pods(world):
    owner = world.add("rs/web")
    digest = world.plan("rs/web").digest
    world.add("pod/web-1", controller=owner)
    assert world.plan("rs/web").digest == digest
    world.add("bucket/files", owners=[owner])
    assert world.plan("rs/web").digest != digest
