"""What a claim, and its Namespace, say about the data behind its composite."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Mark
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.stamps import STAMP_ANNOTATION
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.daemon.guard.test_holds import ORDERED, Guarded
from tests.unit.packs.ecosystem.landscape import Landscape, merged
from tests.unit.packs.world import terminating


def marked(policy):
    return {"unwind.dev/policy": policy} if policy else None


class Stack(Guarded, Landscape):
    def __init__(self, namespace=None, claim=None, bucket=None, labels=None):
        super().__init__()
        self.namespace = self.add(m.namespace("shop", annotations=marked(namespace), labels=labels))
        self.composite, self.claim = map(self.add, p.bound("x", "db", annotations=marked(claim)))
        child = {"owner": self.composite, "controller": True}
        self.bucket = self.add(p.managed(p.BUCKET, "b", annotations=marked(bucket), **child))
        self.settings = self.add(m.configmap("settings", "infra", **child))

    def verdicts_of(self, *objects):
        return [self.verdicts.get(self.ref(obj)) for obj in objects]


@pytest.mark.parametrize("where", ["namespace", "claim"])
def test_protect_covers_the_parts_that_are_or_own_data(where):
    world = Stack(**{where: "Protect"}, bucket="Delete")
    chain = (world.claim, world.composite, world.bucket)
    for target in chain:
        assert set(world.plan(target, delete_data=True).reasons) == {Reason.PROTECTED}
    assert world.plan(world.settings).reasons == []
    assert world.verdicts_of(*chain, world.settings) == ["Protected"] * 3 + [None]

    world.add(m.namespace("shop"), p.bound("x", "db")[1])
    assert world.held == {}


@pytest.mark.parametrize(
    ("namespace", "claim", "bucket", "action"),
    [
        ("Orphan", None, None, Action.ORPHAN),
        ("Orphan", None, "Delete", Action.DELETE),
        ("Orphan", "Delete", None, Action.DELETE),
    ],
)
def test_the_namespaces_policy_covers_it_unless_a_nearer_one_does(namespace, claim, bucket, action):
    world = Stack(namespace, claim, bucket)
    outcome = world.plan(world.claim, delete_data=True)
    assert (outcome.reasons, outcome.action(world.bucket)) == ([], action)


def test_consent_is_not_handed_down():
    world = Stack("Delete")
    assert world.plan(world.namespace).reasons == [Reason.NO_CONSENT]


def test_a_misspelt_namespace_policy_refuses():
    world = Stack("Orphn")
    assert world.plan(world.claim, delete_data=True).reasons == [Reason.INVALID_POLICY]


def test_a_claim_cannot_go_from_under_what_its_namespace_retains():
    world = Stack("Retain")
    outcome = world.plan(world.claim, delete_data=True)
    assert (outcome.reasons, outcome.action(world.composite)) == ([Reason.CANNOT_DETACH], Action.KEEP)


def test_orphan_outlasts_the_claim():
    world = Stack("Orphan")
    parts = {obj["metadata"]["name"]: obj for obj in (world.composite, world.bucket, world.settings)}
    outcome = world.plan(world.claim, delete_data=True)
    for pre_delete in outcome.step(world.claim).pre_deletes:
        if isinstance(pre_delete, Mark):
            stamp = {"metadata": {"annotations": {STAMP_ANNOTATION: pre_delete.stamp.encode()}}}
            world.add(merged(parts[pre_delete.record.name], stamp))
    world.remove(world.claim)
    assert world.plan(world.composite, delete_data=True).action(world.bucket) is Action.ORPHAN


def test_an_ordered_namespace_holds_the_claim_until_its_delete_is_let_through():
    world = Stack()
    assert world.held == {}
    world.add(m.namespace("shop", labels=ORDERED))
    assert world.verdicts_of(world.namespace, world.claim, world.composite, world.bucket) == ["Data"] * 4
    world.add(terminating(world.claim))
    assert world.verdicts_of(world.composite, world.bucket) == [None, None]


def test_an_inventory_hands_down_orphan_but_protects_and_holds_nothing():
    world, bucket = Stack("Protect", labels=ORDERED), p.managed(p.BUCKET, "theirs")
    applier = p.application("a", "shop", bucket, annotations=marked("Protect"))
    world.add(merged(bucket, p.mark(applier, bucket)), applier)
    assert (world.verdicts_of(bucket), world.plan(bucket, delete_data=True).reasons) == ([None], [])
    world.add(m.namespace("shop", annotations=marked("Orphan")), p.application("a", "shop", bucket))
    assert world.plan(applier, delete_data=True).action(bucket) is Action.ORPHAN


def test_a_volume_has_its_claims_consent_and_protection():
    world = Stack(labels=ORDERED)
    claim = world.add(m.pvc("disk", "shop", {"volumeName": "pv"}, annotations=marked("Delete")))
    spec = {"claimRef": claim["metadata"], "persistentVolumeReclaimPolicy": "Delete"}
    volume = world.add(m.manifest("v1", "PersistentVolume", "pv", spec=spec))
    assert world.verdicts_of(claim, volume) == [None, None]
    world.add(m.namespace("shop", annotations=marked("Protect")))
    assert world.verdicts_of(claim, volume) == ["Protected"] * 2
