"""From a delete's plan, through a backup's entries, to a restore's plan."""

import copy
import json

import pytest

from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from orchestrator.engine.backup.entries import Subject, draft
from orchestrator.engine.backup.format import BackupEntry, Fate, Identity, Outcome, Receipt, Reversal, now
from orchestrator.engine.backup.intents import Intents
from orchestrator.engine.backup.reading import Backup, Saved, _better
from orchestrator.engine.restore.items import Move
from orchestrator.engine.restore.plan import Present, plan_restore
from orchestrator.engine.restore.repairs import fill_patch, repair_patch
from tests.support import manifests as m
from tests.unit.packs.world import World

HUB = Identity("hub", "https://hub", "system")
PROVISIONED = {"volume.kubernetes.io/storage-provisioner": "disk"}


def restore_plan(world, backup, outcomes=(), **others):
    receipt = Receipt(1, "run", [], now(), objects=list(outcomes))
    return plan_restore(Present(world.graph, {"hub": HUB, **others}), backup, receipt)


def undo_of(objects, *targets, with_secrets=False, **options):
    """The restore's items by name, once all that the plan takes is gone."""
    world = World()
    bodies = {}
    for obj in objects:
        obj = world.add(obj(bodies) if callable(obj) else obj)
        bodies[obj["metadata"]["name"]] = obj
    plan = world.plan(*targets, **options).plan
    intents, backup = Intents(world.graph, plan), Backup({"hub": HUB})
    for record in intents.everything():
        subject = Subject(record, plan.steps.get(record.id), intents.of(record.id), intents.order[record.id])
        saved = draft(subject, copy.deepcopy(bodies[record.name]), with_secrets)
        backup.objects[record.ref] = Saved("hub", saved.entry, json.loads(saved.manifest))
    for id in plan.steps:
        world.graph.remove(id)
    return {item.name: item for item in restore_plan(world, backup).items}


def test_a_kept_secret_that_the_run_put_back_gets_its_owner_again():
    world, owners = World(), ({"apiVersion": "acme.io/v1", "kind": "Bucket", "name": "db", "uid": "old"},)
    secret = world.add(m.secret("conn", "shop"))
    entry = BackupEntry(world.ref(secret), "collected", "secrets", 0, Fate.KEPT, owners=owners)
    backup = Backup({"hub": HUB}, {entry.ref: Saved("hub", entry, secret)})

    def move():
        return restore_plan(world, backup).items[0].move

    assert move() is Move.EXISTS
    stamp = StoredStamp(Ref("buckets", "db", "shop"), "old", "old", policy="Retain", on=secret["metadata"]["uid"])
    world.add(m.secret("conn", "shop", annotations={STAMP_ANNOTATION: stamp.encode()}))
    assert move() is Move.REPAIR


def test_an_object_cannot_come_back_without_its_namespace():
    world = World()
    entry = BackupEntry("shop/configmap/x", "uid", "configmaps", 0, Fate.ORPHANED)
    backup = Backup({"hub": HUB}, {entry.ref: Saved("hub", entry, m.configmap("x", "shop"))})
    [item] = restore_plan(world, backup).items
    assert item.move is Move.MISSING and "kubectl create namespace shop" in item.reason
    world.add(m.namespace("shop"))
    assert restore_plan(world, backup).items[0].move is Move.CREATE


def test_a_resumed_run_does_not_save_over_the_owners_of_a_secret_that_it_put_back():
    def saved(uid, fate, **fields):
        return Saved(
            "hub", BackupEntry("shop/secret/conn", uid, "secrets", 0, fate, **fields), m.secret("conn", "shop")
        )

    original = saved("collected", Fate.KEPT, owners=({"uid": "old"},))
    assert _better(original, saved("put-back", Fate.KEPT)) is original
    assert _better(original, deleted := saved("new", Fate.DELETED)) is deleted


def test_containers_and_needs_come_first_and_webhooks_last():
    namespace = m.namespace("shop")
    hook = m.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hook", webhooks=[])
    chain = [m.configmap("a", "shop", depends_on="configmap/b"), m.configmap("b", "shop", depends_on="configmap/c")]
    items = undo_of([namespace, hook, *chain, m.configmap("c", "shop"), m.configmap("inert", "shop")], namespace, hook)
    assert list(items) == ["shop", "inert", "c", "b", "a", "hook"]


def test_what_waits_behind_a_barrier_is_created_first():
    finalized = [m.manifest("acme.io/v1", "Widget", f"a{n}", "shop", finalizers=["acme.io/x"]) for n in range(3)]
    rest = [m.deployment(f"z{n}", "shop") for n in range(3)]
    assert [name[0] for name in undo_of([*finalized, *rest], *finalized, *rest)] == list("zzzaaa")


def test_what_is_not_created_and_why():
    namespace = m.namespace("shop")
    done = m.job("done", "shop", status={"conditions": [{"type": "Complete", "status": "True"}]})
    objects = [
        *(namespace, done, m.secret("values", "shop", {"k": "v"}), m.secret("empty", "shop")),
        lambda made: m.pod("child", "shop", owner=made["done"], controller=True),
        m.pvc("data", "shop", {"volumeName": "gone"}, annotations=PROVISIONED),
    ]
    items = undo_of(objects, namespace, delete_data=True)
    assert {name: item.move for name, item in items.items() if item.move is not Move.CREATE} == {
        "done": Move.SKIP,
        "child": Move.SKIP,
        "values": Move.MISSING,
    }
    assert (items["data"].lost, "volumeName" in items["data"].manifest["spec"]) == ("volume gone", False)


def test_secrets_come_before_whatever_might_make_them_anew():
    widget = m.manifest("acme.io/v1", "Widget", "certificate", "shop")
    secret = m.secret("key", "shop", {"k": "v"}, depends_on="widget/certificate")
    assert list(undo_of([widget, secret], widget, secret, with_secrets=True)) == ["key", "certificate"]


@pytest.mark.parametrize(
    ("annotations", "volume_name", "spec"),
    [
        (PROVISIONED, "gone", {}),
        (PROVISIONED, "", {"dataSource": "kept"}),
        ({}, "pinned", {"volumeName": "pinned", "dataSource": "kept"}),
        ({"pv.kubernetes.io/bound-by-controller": "yes"}, "unseen", {"volumeName": "unseen", "dataSource": "kept"}),
    ],
)
def test_a_claim_whose_data_was_given_up_asks_for_a_new_volume_only_if_that_is_safe(annotations, volume_name, spec):
    source = {"kind": "PersistentVolumeClaim", "name": "kept"}
    claim = m.pvc("data", "shop", {"volumeName": volume_name, "dataSource": source}, annotations=annotations)
    restored = undo_of([claim], claim, delete_data=True)["data"].manifest["spec"]
    assert restored.get("volumeName") == spec.get("volumeName")
    assert restored.get("dataSource", {}).get("name") == spec.get("dataSource")


def test_another_cluster_takes_a_guest_s_objects_only_once_its_host_has_gone():
    world = World()
    world.see(cluster="edge")
    host = world.add(m.manifest("acme.io/v1", "Widget", "host", "shop"))
    entry = BackupEntry(world.ref(host), host["metadata"]["uid"], "widgets", 0, Fate.DELETED)
    guest = Identity("edge", "https://edge", "guest", entry.ref)
    backup = Backup({"hub": HUB, "edge": guest}, {entry.ref: Saved("hub", entry, host)})

    def refusals(*outcomes):
        return restore_plan(world, backup, outcomes, edge=Identity("edge", "https://other", "other")).refusals

    assert "from another cluster" in refusals()[0]
    world.remove(host)
    assert "from another cluster" in refusals(Outcome(entry.ref, entry.uid, Fate.PENDING, untouched=True))[0]
    assert refusals(Outcome(entry.ref, entry.uid, Fate.DELETED)) == []


def test_a_repair_leaves_what_someone_has_changed_since():
    changes = tuple(Reversal({"spec": {key: "run"}}, {"spec": {key: "before"}}) for key in ("ours", "theirs"))
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "old"}
    entry = BackupEntry("x", "uid", "widgets", 0, Fate.KEPT, owners=(owner,), changes=changes)
    other = owner | {"name": "other", "uid": "other"}
    metadata = {"uid": "uid", "annotations": {"unwind.dev/run": "{}"}, "ownerReferences": [other]}
    obj = {"metadata": metadata, "spec": {"ours": "run", "theirs": "edited"}}

    assert repair_patch(entry, obj, {}) == {"spec": {"ours": "before"}}
    assert repair_patch(entry, obj, {"old": "new"})["metadata"] == {
        "ownerReferences": [other, owner | {"uid": "new"}],
        "annotations": {"unwind.dev/run": None},
    }


def test_filling_a_blank_account_overwrites_nothing():
    saved = {
        "metadata": {"name": "default", "labels": {"a": "old", "b": "old"}},
        "imagePullSecrets": [1],
        "secrets": [1],
    }
    live = {"metadata": {"name": "default", "labels": {"a": "new"}}, "secrets": [2]}
    assert fill_patch(saved, live) == {"metadata": {"labels": {"b": "old"}}, "imagePullSecrets": [1]}


def test_a_namespace_takes_what_came_after_the_plan():
    world = World(namespace := m.namespace("shop"))
    intents = Intents(world.graph, world.plan(namespace).plan)
    late = world.record(world.add(m.configmap("late", "shop")))

    assert late in intents.affected(world.record(namespace).id)
    assert intents.of(late.id).fate is Fate.DELETED
