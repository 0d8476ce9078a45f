"""A flag never gives up data that a policy keeps. The refusal prints the commands that change that policy."""

import re
import shlex

import pytest

from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.unit.packs.test_drain import drain
from tests.unit.packs.test_stored_in import (
    CLAIM,
    CLAIMS,
    FINALIZED,
    ORPHAN,
    PROTECT,
    PV,
    RETAIN,
    SHOP,
    add_storage,
    landscape,
    named,
    on_disk,
    resource,
)
from tests.unit.packs.world import World, policy

KEEP = {"helm.sh/resource-policy": "keep"}
LOCAL = {"local": {"path": "/d"}}
OWNER = resource("Widget.acme.io", "owner", annotations=RETAIN)


def follow(world, outcome, *objects):
    """Makes the changes that each printed `kubectl annotate` would."""
    for command in {each.strip() for each in re.findall(r"kubectl [^&\n]*annotate [^&\n]*", outcome.text)}:
        words = shlex.split(command)
        target, change = words[words.index("annotate") + 1 :][:2]
        [obj] = [each for each in objects if world.ref(each).endswith(target)]
        annotations = obj["metadata"].setdefault("annotations", {})
        if change.endswith("-"):
            del annotations[change[:-1]]
        else:
            annotations.update([change.split("=")])
        world.add(obj)


@pytest.mark.parametrize(
    ("on_claim", "on_namespace", "rules", "is_owned"),
    [
        (RETAIN, {}, (), False),
        (ORPHAN, {}, (), False),
        (KEEP, {}, (), False),
        (KEEP | ORPHAN, RETAIN, (), False),
        ({}, ORPHAN, (), False),
        ({}, {}, [policy({"match": {"types": list(CLAIMS)}, "policy": "Orphan"})], False),
        ({}, {}, (), True),
    ],
)
def test_a_drain_loses_a_kept_local_volume_only_once_the_policy_is_changed(on_claim, on_namespace, rules, is_owned):
    world = World(m.namespace("shop", annotations=on_namespace), policies=rules)
    owner = world.add(OWNER if is_owned else m.configmap("other", "shop"))
    options = {"annotations": dict(on_claim), **({"owner": owner, "controller": True} if is_owned else {})}
    on_disk(world, LOCAL, **options)
    claim = m.pvc("data-db-0", "shop", {"volumeName": "pv"}, **options)
    waivers = tuple(target for each in (CLAIM, PV, SHOP, owner) for target in named(world, each))

    refused = drain(world, ignore_dependents=waivers)
    assert set(refused.reasons) == {Reason.CANNOT_KEEP}
    assert "--ignore-dependent" not in refused.text
    follow(world, refused, claim, owner)
    accepted = drain(world, ignore_dependents=named(world, SHOP))
    assert (accepted.reasons, bool(accepted.step(CLAIM).destroys)) == ([], True)


def test_an_enforced_rule_must_itself_be_edited():
    rule = {"match": {"types": list(CLAIMS)}, "policy": "Orphan", "enforce": True}
    world = on_disk(World(SHOP, policies=[policy(rule)]), LOCAL)
    assert "kubectl edit deletionpolicies.unwind.dev" in drain(world, ignore_dependents=named(world, CLAIM)).text


@pytest.mark.parametrize("marks", [RETAIN, ORPHAN])
@pytest.mark.parametrize("waived", ["claim", "database"])
def test_a_flag_does_not_let_a_database_empty_a_claim_that_a_policy_keeps(marks, waived):
    server = resource("Widget.acme.io", "db", spec={"storage": {"size": "5Gi"}})
    inside = resource("Bucket.acme.io", "orders", spec={"widgetRef": {"name": "db"}}, **FINALIZED)
    world = add_storage(World(SHOP, inside), server, annotations=marks)
    waiver = named(world, CLAIM if waived == "claim" else inside)
    assert world.plan(SHOP, delete_data=True, ignore_dependents=waiver).reasons == [Reason.CANNOT_KEEP]


@pytest.mark.parametrize("marks", [RETAIN, ORPHAN, PROTECT])
@pytest.mark.parametrize("namespace", ["shop", "tenant"])
def test_only_data_in_another_namespace_than_its_server_can_be_waived(marks, namespace):
    server = resource("MariaDB.k8s.mariadb.com", "db")
    spec = {"mariaDbRef": {"name": "db", "namespace": "shop"}}
    orders = resource("Database.k8s.mariadb.com", "orders", namespace, spec=spec, annotations=marks, **FINALIZED)
    world = landscape(m.namespace("tenant"), server, orders)
    is_offered = "accept the loss with --ignore-dependent" in world.plan(server, delete_data=True).text
    is_let_through = not world.plan(server, delete_data=True, ignore_dependents=named(world, orders)).reasons
    assert is_offered == is_let_through == (namespace == "tenant")
