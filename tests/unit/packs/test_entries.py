"""The table fields `harmless`, `erases` and `settle`."""

import msgspec
import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Trait
from orchestrator.packs.tables import Pack
from tests.support import manifests as m
from tests.unit.packs.world import World, policy

CLAIMS = {"kinds": ["PersistentVolumeClaim"], "labels": {"app": "store", "of": "{name}"}}


def packs(*entries):
    return [msgspec.convert({"name": "acme", "types": [{"kinds": ["Widget"], **entry} for entry in entries]}, Pack)]


def widget(name="db", namespace="shop", **options):
    return m.manifest("acme.io/v1", "Widget", name, namespace, **options)


def claim(name, namespace="shop", annotations=None, **labels):
    return m.pvc(name, namespace, labels={"app": "store", "of": "db", **labels}, annotations=annotations)


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([{"needs": [{"path": "spec.secret", "kind": "Secret"}]}], {Trait.OPAQUE}),
        ([{"harmless": True}], {Trait.HARMLESS}),
        ([{"harmless": True, "when": [{"path": "spec.size", "exists": False}]}], {Trait.OPAQUE}),
        ([{"external": {"data": True}}, {"harmless": True}], set()),
        ([{"harmless": True}, {"traits": ["Opaque"]}], {Trait.OPAQUE}),
    ],
)
def test_only_an_entry_that_says_so_makes_an_object_harmless(entries, expected):
    obj = widget(finalizers=["acme.io/cleanup"], spec={"size": "1Gi"})
    assert World(obj, packs=packs(*entries)).record(obj).traits & {Trait.HARMLESS, Trait.OPAQUE} == expected


def test_what_an_operator_erases_is_a_part():
    own, named = claim("own"), m.secret("db-password", "shop")
    others = [claim("sibling", of="other"), claim("foreign", app="web"), claim("far", "other")]
    erases = [CLAIMS, {"kinds": ["Secret"], "name": "{name}-password"}]
    world = World(own, widget(), named, *others, packs=packs({"erases": erases}))
    outcome = world.plan(widget())
    assert outcome.reasons == [Reason.NO_CONSENT]
    assert [outcome.action(obj) for obj in (own, named, *others)] == [Action.DELETE] * 2 + [None] * 3

    for word, reason in (("Protect", Reason.PROTECTED), ("Retain", Reason.CANNOT_DETACH)):
        world.add(claim("own", annotations={"unwind.dev/policy": word}))
        assert world.plan(widget(), delete_data=True).reasons == [reason]


def test_a_part_in_the_operators_namespace_must_name_the_tenants():
    theirs, ours = claim("theirs", "system", tenant="other"), claim("ours", "system", tenant="shop")
    loose = {**CLAIMS, "namespace": "system"}
    by_name = {"kinds": ["PersistentVolumeClaim"], "name": "{name}", "namespace": "system"}
    world = World(widget(), widget("theirs"), theirs, ours, packs=packs({"erases": [loose, by_name]}))
    assert len(world.plan(widget(), widget("theirs")).plan.steps) == 2

    marked = {**loose, "labels": {**CLAIMS["labels"], "tenant": "{namespace}"}}
    outcome = World(widget(), theirs, ours, packs=packs({"erases": [marked]})).plan(widget())
    assert (outcome.action(ours), outcome.action(theirs)) == (Action.DELETE, None)


def test_a_controller_outlives_its_sources_by_the_settle_time():
    controller = m.deployment("dns", "system", pod_spec={"containers": [{"name": "a", "image": "k8s/external-dns:v1"}]})
    ingress = m.manifest("networking.k8s.io/v1", "Ingress", "web", "shop", depends_on="system/deployment/dns")
    plain = m.manifest("networking.k8s.io/v1", "Ingress", "plain", "shop")

    def times(world):
        return {wait.record.name: wait.settle for wait in world.plan(controller, ingress, plain).step(controller).after}

    assert times(World(controller, ingress, plain)) == {"web": 70, "plain": 70}
    rule = {"match": {"names": ["plain"]}, "settle": {"controller": "external-dns", "time": "5s"}}
    assert times(World(controller, ingress, plain, policies=[policy(rule)])) == {"web": 70, "plain": 5}
    assert World(controller, plain).plan(controller).reasons == []


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"harmless": True, "external": {"data": True}}, "both harmless and data"),
        ({"erases": [{**CLAIMS, "labels": {"app": "store"}}]}, "needs {name}"),
        ({"erases": [{**CLAIMS, "name": "{name}-{uid}"}]}, "a placeholder other than"),
        ({"erases": [{**CLAIMS, "kinds": ["secrets"]}]}, "written like Secret"),
        ({"settle": {"controller": "dns", "time": "1 min"}}, "not a duration"),
        ({"settle": {"controller": "k8s/dns:v1", "time": "1m"}}, "leave out registry and tag"),
    ],
)
def test_a_wrong_entry_is_refused(entry, words):
    with pytest.raises(msgspec.ValidationError) as refusal:
        packs(entry)
    assert words in str(refusal.value)
