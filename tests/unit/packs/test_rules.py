"""DeletionPolicy rules, right and wrong."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.unit.packs.world import World, policy

PROD = m.namespace("prod")
BUCKET = m.manifest("acme.io/v1", "Bucket", "logs", "prod", labels={"tier": "gold"}, status={"objects": 3})
SETTINGS = m.configmap("logs", "dev")
BUCKETS = {"types": ["buckets.acme.io"]}


def under(*rules, **spec):
    return World(PROD, BUCKET, SETTINGS, policies=[policy(*rules, **spec)])


@pytest.mark.parametrize(
    ("match", "covered"),
    [
        ({"types": ["Bucket"]}, [BUCKET]),
        ({"types": ["*.acme.io"]}, [BUCKET]),
        ({"types": ["*"]}, [PROD, BUCKET, SETTINGS]),
        ({"names": ["lo*"]}, [BUCKET, SETTINGS]),
        ({"namespaces": ["pro?"]}, [PROD, BUCKET]),
        ({"selector": {"matchLabels": {"tier": "gold"}}}, [BUCKET]),
        ({"names": ["logs"], "namespaces": ["dev"]}, [SETTINGS]),
        ({"clusters": ["edge"]}, []),
        ({"types": ["notinstalled.example.com"]}, []),
    ],
)
def test_what_a_rule_matches(match, covered):
    world = under({"match": match, "policy": "Retain"})
    assert [obj for obj in (PROD, BUCKET, SETTINGS) if world.record(obj).rulings] == covered
    assert world.reader.faults == {}


def test_the_object_overrides_a_rule_unless_that_is_enforced():
    willing = {**BUCKET, "metadata": {**BUCKET["metadata"], "annotations": {"unwind.dev/policy": "Delete"}}}
    for enforce, action in ((False, Action.DELETE), (True, Action.KEEP)):
        world = under({"match": BUCKETS, "policy": "Retain", "enforce": enforce})
        assert world.plan(world.add(willing)).action(BUCKET) is action


def test_of_two_rules_the_safer_wins_and_the_plan_names_it():
    world = under({"match": BUCKETS, "policy": "Delete"}, {"name": "audit", "match": BUCKETS, "policy": "Retain"})
    assert world.plan(BUCKET).step(BUCKET).reason == "Retain by DeletionPolicy rules, rule audit"


def test_a_rule_marks_data_and_another_consents():
    marks = {"match": BUCKETS, "data": True}
    assert under(marks).plan(BUCKET).reasons == [Reason.NO_CONSENT]
    assert under(marks, {"match": {"namespaces": ["prod"]}, "policy": "Delete"}).plan(BUCKET).reasons == []


def test_when_deleting_applies_only_with_that_type_among_the_targets():
    world = under({"match": {**BUCKETS, "whenDeleting": ["namespaces"]}, "policy": "Retain"})
    assert (world.plan(BUCKET).action(BUCKET), world.plan(PROD).action(BUCKET)) == (Action.DELETE, Action.KEEP)


def test_a_rule_adds_dependencies_but_not_on_the_object_itself():
    world = under({"match": {"names": ["logs"]}, "dependsOn": ["prod/bucket/logs"]})
    outcome = world.plan(BUCKET, SETTINGS)
    assert outcome.reasons == []
    outcome.assert_order(SETTINGS, BUCKET)


def test_a_requirement_blocks_until_it_is_met_and_an_absent_field_does_not_meet_it():
    world = under({"match": BUCKETS, "require": [{"path": "status.objects", "equals": 0, "message": "empty it"}]})
    assert world.reader.needs_body(world.record(BUCKET).type)
    assert world.plan(PROD).text.endswith("requires that status.objects is 0; empty it")
    assert world.plan(world.add({**BUCKET, "status": {}})).reasons == [Reason.REQUIREMENT]
    assert world.plan(world.add({**BUCKET, "status": {"objects": 0}})).reasons == []


def test_prepare_steps_keep_their_order_and_proceed_by_default():
    steps = [{"patch": {"spec": {"a": 1}}}, {"patch": {"spec": {"b": 2}}, "timeout": "1m30s", "onTimeout": "Block"}]
    pre_deletes = under({"match": BUCKETS, "prepare": steps}).plan(PROD).step(BUCKET).pre_deletes
    found = [(c.switch.patch["spec"], c.switch.timeout, c.switch.blocks) for c in pre_deletes if isinstance(c, Change)]
    assert found == [({"a": 1}, 300, False), ({"b": 2}, 90, True)]


def requiring(path):
    return {"match": BUCKETS, "require": [{"path": path, "notIn": ["x"]}]}


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"match": BUCKETS, "polcy": "Retain"}, "unknown field `polcy`"),
        ({"match": BUCKETS, "policy": "Keep"}, "is not a policy"),
        ({"match": BUCKETS}, "does nothing"),
        ({"match": BUCKETS, "enforce": True, "data": True}, "enforce needs a policy"),
        ({"match": {**BUCKETS, "namespace": ["dev"]}, "policy": "Delete"}, "unknown field `namespace`"),
        ({"match": {**BUCKETS, "namespaces": []}, "policy": "Delete"}, "is empty"),
        ({"match": {**BUCKETS, "namespaces": None}, "policy": "Delete"}, "has no value"),
        ({"match": {**BUCKETS, "names": ["^logs$"]}, "policy": "Retain"}, "not a name pattern"),
        ({"match": {**BUCKETS, "selector": {"tier": "gold"}}, "policy": "Retain"}, "unknown field `tier`"),
        ({"match": {"types": ["bukets"]}, "policy": "Retain"}, "did you mean buckets.acme.io"),
        ({"match": {**BUCKETS, "whenDeleting": ["namespcae"]}, "policy": "Retain"}, "did you mean namespaces"),
        ({"match": BUCKETS, "dependsOn": ["logs"]}, "is not a reference"),
        ({"match": BUCKETS, "prepare": [{"patch": {"metadata": {"finalizers": None}}}]}, "only labels and"),
        ({"match": BUCKETS, "prepare": [{"patch": {"spec": {"a": 1}}, "timeout": "5"}]}, "not a duration"),
        ({"match": BUCKETS, "prepare": [{"patch": {"spec": {"a": 1}}, "timeout": "0s"}]}, "not a time limit"),
        (requiring("{.status.phase}"), "not a field path"),
        (requiring("/status/phase"), "not a field path"),
        (requiring('status.conditions[?(@.type=="Ready")].status'), "not a field path"),
        (requiring('status.conditions[type="Ready"].status'), "not a field path"),
        (requiring("metadata.annotations.example.com/backup"), "quote a key with dots"),
    ],
)
def test_a_wrong_rule_blocks_what_it_might_cover_and_leaves_other_rules_in_force(rule, words):
    world = under(rule, {"match": {"types": ["configmaps"]}, "policy": "Retain"})
    assert words in world.reader.faults["rules"]
    assert set(world.plan(BUCKET, delete_data=True).reasons) == {Reason.INVALID_POLICY}
    assert (world.plan(SETTINGS).reasons, world.plan(SETTINGS).action(SETTINGS)) == ([], Action.KEEP)


@pytest.mark.parametrize("spec", [None, "text", {"rule": []}, {"rules": ["text"]}, {"rules": [{"policy": "Retain"}]}])
def test_a_policy_that_does_not_say_what_it_covers_blocks_everything(spec):
    world = World(SETTINGS, policies=[{"metadata": {"name": "broken"}, "spec": spec}])
    assert "kubectl edit deletionpolicy.unwind.dev/broken" in world.plan(SETTINGS).text


def test_no_rule_reads_a_secrets_content():
    secret = m.secret("key", "dev")
    world = under({"match": {"types": ["secrets"]}, "require": [{"path": "data.password", "exists": False}]})
    assert world.plan(world.add(secret)).reasons == [Reason.INVALID_POLICY]
    assert not world.reader.needs_body(world.record(secret).type)
