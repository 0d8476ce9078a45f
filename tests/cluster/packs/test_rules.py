"""DeletionPolicies and pack folders, through the CLI."""

import pytest
import yaml

from tests.cluster.packs.helpers import refs, said
from tests.support import manifests as m
from tests.support.cluster import install_crds
from tests.support.daemon import install_unwind

VERSION = "rules.example.com/v1"


@pytest.fixture
def rules(hub, ns):
    """Creates a policy whose rules cover this test's Namespace."""
    install_unwind(hub)
    install_crds(hub, m.crd("rules.example.com", "Crate"), keep=True)

    def create(*items):
        scoped = [{**rule, "match": {"namespaces": [ns], **rule["match"]}} for rule in items]
        hub.api.apply(m.manifest("unwind.dev/v1alpha1", "DeletionPolicy", ns, spec={"rules": scoped}))

    return create


def crate(name, namespace, **options):
    return m.manifest(VERSION, "Crate", name, namespace, **{"spec": {}, **options})


def test_a_requirement_refuses_and_prepare_steps_settle_proceed_or_block(hub, ns, order, unwind, rules, controller):
    drain = {"patch": {"spec": {"drain": True}}, "until": [{"path": "status.drained", "equals": True}]}
    rules(
        {"match": {"names": ["full"]}, "require": [{"path": "spec.items", "equals": 0, "message": "empty it first"}]},
        {"match": {"names": ["settles"]}, "prepare": [{**drain, "onTimeout": "Block"}]},
        {"match": {"names": ["proceeds"]}, "prepare": [{**drain, "timeout": "1s"}]},
        {"match": {"names": ["blocks"]}, "prepare": [{**drain, "timeout": "1s", "onTimeout": "Block"}]},
    )
    crates = [order.create(hub, crate(name, ns)) for name in ("full", "settles", "proceeds", "blocks")]
    full, settles, proceeds, blocks = crates

    def reconcile(obj):
        if obj["metadata"]["name"] == "settles" and obj["spec"].get("drain"):
            hub.client("operator").patch(obj, {"status": {"drained": True}}, "status")

    controller(hub, VERSION, "Crate", reconcile, ns)
    assert "empty it first" in said(unwind("delete", *refs(*crates), "--yes", expect=3))

    hub.api.patch(full, {"spec": {"items": 0}})
    assert "status.drained" in said(unwind("delete", *refs(*crates), "--yes", expect=1))
    for gone in (full, settles, proceeds):
        order.wait_gone(gone)
    assert order.life(settles).obj["status"] == {"drained": True}
    assert order.life(proceeds).obj["spec"] == {"drain": True}
    order.assert_untouched(blocks)


def test_when_deleting_keeps_a_type_only_when_its_owner_goes(hub, ns, order, unwind, rules):
    rules({"match": {"types": ["secrets"], "whenDeleting": ["configmaps"]}, "policy": "Retain"})
    owner = order.create(hub, m.configmap("stack", ns))
    key = order.create(hub, m.secret("key", ns, owner=owner))
    unwind("delete", *refs(owner), "--yes")
    order.assert_untouched(key)
    assert "ownerReferences" not in hub.api.get(key)["metadata"]
    unwind("delete", *refs(key), "--yes")
    order.wait_gone(key)


def test_a_wrong_policy_blocks_only_what_it_might_cover(hub, ns, order, writes, unwind, rules):
    rules({"match": {"types": ["secrest"]}, "policy": "Protect"})
    key, settings = order.create(hub, m.secret("key", ns)), order.create(hub, m.configmap("settings", ns))
    assert "did you mean secrets?" in said(unwind("delete", *refs(key), "--yes", expect=3))
    assert writes() == []
    unwind("plan", *refs(settings))


def test_a_pack_folder_teaches_consent_and_the_orphan_switch(hub, ns, order, unwind, rules, tmp_path):
    external = {"data": True, "orphan": {"patch": {"spec": {"keep": True}}}}
    folder = tmp_path / "packs"
    folder.mkdir()
    (folder / "a.yaml").write_text(yaml.safe_dump({"name": "a", "types": [{"kinds": ["Crate"], "external": external}]}))
    obj = order.create(hub, crate("ledger", ns))
    assert "--destroy crate" in unwind("delete", *refs(obj), "--packs", folder, "--yes", expect=3).output
    unwind("delete", *refs(obj), "--packs", folder, "--orphan", "crates", "--yes")
    order.wait_gone(obj)
    assert order.life(obj).obj["spec"] == {"keep": True}
