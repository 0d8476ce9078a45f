"""The DeletionPolicy CRD, for clients that do not ask for strict field validation."""

import pytest
import yaml

from orchestrator.packs.reader import Reader
from orchestrator.sandbox.errors import ApiError
from tests.support import manifests as m
from tests.support.daemon import install_unwind
from tests.support.paths import ROOT

CRD = ROOT / "deploy/crds/deletionpolicies.yaml"
MATCH = {"types": ["configmaps"]}


def policy(*rules, **fields):
    return m.manifest("unwind.dev/v1alpha1", "DeletionPolicy", m.unique(), **{"spec": {"rules": rules}, **fields})


def matching(**fields):
    return policy({"match": {**MATCH, **fields}, "policy": "Delete"})


def doing(**fields):
    return policy({"match": MATCH, **fields})


FULL = doing(
    name="every field",
    policy="Orphan",
    enforce=True,
    data=True,
    dependsOn=["secret/key"],
    require=[{"path": "data.a", "in": ["b", 1, True], "message": "wait"}],
    prepare=[{"patch": {"data": {"a": None}}}],
    mirrorOwnership=False,
    allowHolds={"namespaces": ["team-*"], "clusters": ["edge"]},
)


@pytest.fixture(autouse=True)
def _crd(hub):
    install_unwind(hub)


def test_the_crd_and_the_examples_are_stored_as_written(hub, kubectl):
    kubectl("apply", "--server-side", "--dry-run=server", "-f", CRD)
    pack = yaml.safe_load((ROOT / "config/packs/in-house-operator.yaml").read_text())
    examples = [yaml.safe_load(path.read_text()) for path in (ROOT / "config/policies").glob("*.yaml")]
    for example in (*examples, policy(spec={"packs": [pack]}), doing(policy=" retain "), FULL):
        stored = hub.api.apply(example)
        assert stored["spec"] == yaml.safe_load(yaml.safe_dump(example["spec"]))
        assert Reader([stored]).faults == {}

    status = {"observedGeneration": 1, "conditions": [{"type": "Valid", "status": "False", "message": "a reason"}]}
    hub.api.patch(stored, {"status": status}, "status")
    hub.api.patch(stored, {"metadata": {"labels": {"edited": "later"}}})
    assert "False   a reason" in kubectl("get", "deletionpolicies").stdout


def test_a_wrong_policy_is_rejected(hub):
    for wrong, words in [
        (matching(namespace=["dev"]), "match has types, names, namespaces"),
        (matching(namespaces=None), "unknown or empty field"),
        (matching(namespaces=[]), "at least 1"),
        (matching(selector={"tier": "gold"}), "a selector has matchLabels"),
        (policy({"match": {}, "policy": "Delete"}), "match is empty"),
        (policy({"policy": "Delete"}), "match: Required"),
        (doing(policy="Delete", namespaces=["dev"]), "a rule has match"),
        (doing(policy="Retain", enforced=True), "a rule has match"),
        (doing(policy="Keep"), "Protect|Retain|Orphan|Delete"),
        (doing(name="idle"), "does nothing"),
        (doing(data=True, enforce=True), "enforce needs a policy"),
        (doing(require=[{"path": "a", "equal": 0}]), "oneOf"),
        (doing(require=[{"path": "a", "equals": 0, "mesage": "x"}]), "anyOf"),
        (doing(prepare=[{"patch": {"a": 1}, "ontimeout": "Block"}]), "a prepare step has"),
        (doing(prepare=[{"patch": {"a": 1}, "timeout": "5 min"}]), "timeout"),
        (policy(spec={"rule": []}), "spec has rules and packs"),
        ({**doing(policy="Retain"), "packs": []}, "beside spec"),
    ]:
        with pytest.raises(ApiError) as refusal:
            hub.api.create(wrong)
        assert words in str(refusal.value), wrong


def test_what_the_schema_lets_through_is_not_pruned_and_is_found_wrong(hub):
    for wrong in (
        policy(spec={"packs": [{"name": "p", "types": [{"kinds": ["Widget"], "external": {"date": True}}]}]}),
        matching(selector={"matchExpressions": [{"key": "a", "operator": "Exists", "value": ["b"]}]}),
        matching(selector={"matchLabels": {"tier": None, "app": "web"}}),
    ):
        assert list(Reader([hub.api.create(wrong)]).faults) == [wrong["metadata"]["name"]]
