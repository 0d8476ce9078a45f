"""Users' annotations, and objects of any shape."""

import copy

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.packs.reader import Reader
from tests.support import manifests as m
from tests.support import volumes
from tests.support.operator_stack import OperatorStack
from tests.unit.packs.world import CATALOG, World, webhook, written_by

STACK = OperatorStack("shop", "acme.io")
SERVICE = m.service("hook", "shop")
CLAIM = m.pvc("data", "shop", {"volumeName": "pv"})
SAMPLES = [
    *STACK.operator,
    written_by("operator", STACK.widget(finalizers=[STACK.finalizer], labels={"a": "b"}, depends_on="secret/x")),
    SERVICE,
    CLAIM,
    volumes.volume("pv", {"metadata": {**CLAIM["metadata"], "uid": "1"}}),
    volumes.database("shop", whenDeleted="Delete"),
    m.pod("web", "shop", volumes.mounting(CLAIM)),
    webhook(SERVICE, objectSelector={"matchLabels": {"a": "b"}}),
    m.api_service("other.io", SERVICE),
]
_IDENTITY = {("apiVersion",), ("kind",), ("metadata",), ("metadata", "name"), ("metadata", "namespace")}


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda obj: obj["kind"])
def test_an_odd_value_in_any_field_breaks_neither_plan_nor_explanation(sample):
    world = World(*SAMPLES)
    for *parents, last in set(places(sample)) - _IDENTITY:
        for odd in (None, 7, "text", [[]], {"a": {}}):
            changed = holder = copy.deepcopy(sample)
            for key in parents:
                holder = holder[key]
            holder[last] = odd
            world.add(changed)
            assert world.why(changed).summary, (parents, last, odd)


def test_an_odd_field_is_a_note_and_the_policy_beside_it_still_counts():
    web = m.deployment("web", "shop", pod_spec={"volumes": "none"}, annotations={"unwind.dev/policy": "Retain"})
    outcome = World(web).plan(web)
    assert (outcome.reasons, outcome.action(web)) == ([], Action.KEEP)
    assert "oddly shaped" in outcome.text


def test_bodies_are_fetched_only_for_types_that_a_pack_reads():
    wanted = {word: Reader().needs_body(CATALOG.resolve(word)) for word in ("secret", "configmap", "widget", "pod")}
    assert wanted == {"secret": False, "configmap": False, "widget": False, "pod": True}


def test_the_guards_notes_count_only_on_the_object_that_they_were_written_for():
    world = World()
    obj = world.add(m.configmap("db", "shop"))
    notes = {"held.unwind.dev/a": f"{obj['metadata']['uid']} app needs it", "held.unwind.dev/b": "other copied"}
    world.add(m.configmap("db", "shop", annotations=notes))
    assert world.record(obj).guard_notes == (("held.unwind.dev/a", "app needs it"),)
    assert world.plan(obj).text == ""


def test_no_secret_data_reaches_a_record():
    applied = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "unwind.dev/policy": "Retain"}
    secret = m.secret("key", "shop", annotations=applied, stringData={"password": "hunter2"})
    record = World(secret).record(secret)
    assert "hunter2" not in repr([getattr(record, field) for field in record.__struct_fields__])


@pytest.mark.parametrize(
    ("options", "reason", "words"),
    [
        ({"annotations": {"unwind.dev/policy": "Keep"}}, Reason.INVALID_POLICY, "use Protect, Retain"),
        ({"annotations": {"unwind.dev/polcy": "Retain"}}, Reason.INVALID_POLICY, "did you mean unwind.dev/policy"),
        ({"annotations": {"unwind.dev/dependsOn": "secret/x"}}, Reason.INVALID_DECLARATION, "unwind.dev/depends-on"),
        ({"annotations": {"unwind.dev/data": "yes"}}, Reason.INVALID_POLICY, "neither true nor false"),
        ({"annotations": {"unwind.dev/data": " True\n"}}, Reason.NO_CONSENT, "--destroy configmap"),
        ({"annotations": {"unwind.dev/policy": " protect "}}, Reason.PROTECTED, "annotation unwind.dev/policy"),
        ({"labels": {"unwind.dev/policy": "Protect"}}, Reason.INVALID_POLICY, "must be an annotation"),
        ({"depends_on": "just-a-name"}, Reason.INVALID_DECLARATION, "is not a reference"),
    ],
)
def test_an_annotation_works_or_says_why_not(options, reason, words):
    obj = m.configmap("db", "shop", **options)
    outcome = World(obj).plan(obj)
    assert outcome.reasons == [reason]
    assert words in outcome.text


@pytest.mark.parametrize("name", ["default", "kube-system", "unwind-system"])
def test_system_namespaces_are_protected_whatever_they_say(name):
    namespace = m.namespace(name, annotations={"unwind.dev/policy": "Delete"})
    assert World(namespace).plan(namespace, delete_data=True).reasons == [Reason.PROTECTED]


def test_a_replicaset_does_not_repeat_its_deployments_annotations():
    world, kept = World(), {"unwind.dev/policy": "Protect"}
    web = world.add(m.deployment("web", "shop"))
    world.add(m.manifest("apps/v1", "ReplicaSet", "old", "shop", owner=web, controller=True, annotations=kept))
    assert world.plan(web).reasons == []
