"""Decoding what Helm stores, and what only looks like it."""

import pytest
import yaml

from orchestrator.core.model.references import InputError
from orchestrator.engine.helm.record import DONE_ANNOTATION, MAX_BYTES, decode_record
from tests.support import manifests as m
from tests.support.charts import hook, stored_release


def decode(*objects, uid="uid", **fields):
    record = stored_release("web", "shop", *objects, **fields)
    return decode_record(record | {"metadata": record["metadata"] | {"uid": uid}})


def test_the_manifest_gives_addresses_and_keep_markers():
    kept = m.configmap("kept", "other", annotations={"helm.sh/resource-policy": " Keep"})
    bare = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    listed = decode(bare, {"apiVersion": "v1", "kind": "List", "items": [kept]}).objects
    assert [(a.kind[1], a.namespace, a.name, a.keep) for a in listed] == [
        ("Deployment", "shop", "web", False),
        ("ConfigMap", "other", "kept", True),
    ]
    assert decode(bare, info={"status": "uninstalled"}).objects == []


def test_hooks_go_by_weight_then_name():
    hooks = [hook(m.job(name, "shop"), weight=weight) for name, weight in (("c", 10), ("b", 2), ("z", -1), ("a", 2))]
    assert [each.address.name for each in decode(*hooks).hooks] == ["z", "a", "b", "c"]


def test_a_restored_record_has_run_no_hooks():
    annotations = {DONE_ANNOTATION: "uid pre-delete"}
    assert decode(annotations=annotations).done == {"pre-delete"}
    assert decode(annotations=annotations, uid="new").done == set()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"config": {"password": "hunter2" + " " * MAX_BYTES}}, "limit of 32 MiB"),
        ({"manifest": "password: [hunter2"}, "of its manifest"),
        ({"manifest": "- hunter2"}, "not a Kubernetes object"),
        ({"manifest": yaml.safe_dump({"kind": "Secret", "metadata": "hunter2"})}, "lacks an apiVersion"),
        ({"hooks": "hunter2"}, "not a release"),
        ({"namespace": "hunter2"}, "another namespace"),
    ],
)
def test_a_bad_record_is_refused_without_being_quoted(fields, message):
    with pytest.raises(InputError, match=message) as caught:
        decode(**fields)
    assert "hunter2" not in str(caught.value)
