"""What is deferred, the certificate's life, and instances that share an object."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from orchestrator.core.model.selectors import parse_selector
from orchestrator.daemon.guard.certificate import renewed
from orchestrator.daemon.guard.deferral import AdmissionReview, is_deferrable, teardown_for
from orchestrator.daemon.guard.marks import unguard_patch
from orchestrator.engine.teardown_spec import read_teardown_spec

NOW = datetime(2030, 1, 1, tzinfo=UTC)
MINE, OTHERS = "held.unwind.dev/unwind", "held.unwind.dev/other"


def deletion(annotations=None, label="u1", **fields):
    metadata = {"name": "db", "namespace": "shop", "uid": "u1", "labels": {"unwind.dev/held": label}}
    request = {
        "uid": "r1",
        "operation": "DELETE",
        "kind": {"group": "batch", "kind": "Job"},
        "resource": {"group": "batch", "resource": "jobs"},
        "userInfo": {"username": "alice", "groups": ["dev"]},
        "oldObject": {"metadata": metadata | {"annotations": {MINE: "u1 Ordered: why", **(annotations or {})}}},
    }
    return msgspec.convert({"request": request | fields}, AdmissionReview).request


@pytest.mark.parametrize(
    "change",
    [
        {"dryRun": True},
        {"label": "copied"},
        {"annotations": {MINE: "u1 Protected: why"}},
        {"annotations": {MINE: "u1 Data: why"}},
        {"annotations": {MINE: "u1 Needed: why"}},
        {"annotations": {OTHERS: "u1 Protected: why"}},
        {"annotations": {"unwind.dev/policy": " protect"}},
        {"userInfo": {"username": "system:serviceaccount:kube-system:generic-garbage-collector"}},
        {"userInfo": {"username": "system:kube-controller-manager"}},
        {"options": {"preconditions": {"uid": "u1", "resourceVersion": "7"}}},
    ],
    ids=str,
)
def test_only_a_persons_delete_that_was_denied_for_order_is_deferred(change):
    assert is_deferrable(deletion(), "unwind")
    assert not is_deferrable(deletion(**change), "unwind")


@pytest.mark.parametrize(
    ("options", "policy"),
    [({}, "Orphan"), ({"propagationPolicy": "Foreground"}, "Foreground"), ({"orphanDependents": False}, "Background")],
)
def test_the_teardown_repeats_the_request(options, policy):
    teardown = teardown_for(deletion(options=options), parse_selector("shard=eu"), NOW)
    order = read_teardown_spec(teardown["spec"])
    assert teardown["metadata"] == {"name": "u1", "labels": {"shard": "eu"}}
    assert (order.replay.propagation_policy, order.replay.requester.groups) == (policy, ("dev",))
    assert (order.targets[0].ref, order.expires_at) == ("shop/job.batch/db", NOW + timedelta(hours=1))
    assert not order.delete_data


def test_each_certificate_is_trusted_before_and_after_its_turn():
    keys = renewed({}, "unwind.ops.svc", NOW)
    assert renewed(keys, "unwind.ops.svc", NOW + timedelta(days=100)) == keys
    for turn in range(1, 6):
        rotated = renewed(keys, "unwind.ops.svc", NOW + turn * timedelta(days=121))
        assert (rotated["tls.crt"], rotated["previous.crt"]) == (keys["next.crt"], keys["tls.crt"])
        assert rotated["path"] == keys["path"]
        keys = rotated


def test_keys_that_cannot_serve_are_replaced():
    keys = renewed({}, "127.0.0.1", NOW)
    assert renewed(keys, "elsewhere.example", NOW)["tls.crt"] != keys["tls.crt"]
    assert renewed(keys, "127.0.0.1", NOW + timedelta(days=400))["tls.crt"] not in keys.values()
    for damage in ({"tls.key": b"junk"}, {"tls.key": keys["next.key"]}, {"path": b""}):
        assert renewed(keys | damage, "127.0.0.1", NOW)["tls.crt"] != keys["tls.crt"]


def test_unguarding_one_instance_leaves_anothers_hold_and_the_real_owners():
    notes = {MINE: "u1 Needed: x", OTHERS: "u1 Needed: y", "mirrored.unwind.dev/unwind": "u1 o2"}
    owners = [{"uid": "o1"}, {"uid": "o2"}]
    metadata = {"uid": "u1", "labels": {"unwind.dev/held": "u1"}, "annotations": notes, "ownerReferences": owners}
    assert unguard_patch(metadata, "unwind")["metadata"] == {
        "annotations": {MINE: None, "mirrored.unwind.dev/unwind": None},
        "ownerReferences": [{"uid": "o1"}],
    }
    assert unguard_patch(metadata, None)["metadata"]["labels"] == {"unwind.dev/held": None}
    assert unguard_patch({"uid": "u1"}, None) is None
