"""Data that outlives a run keeps the Secrets that may be needed to open it."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Copy, Mark
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.stamps import STAMP_ANNOTATION
from tests.support import manifests as m
from tests.support.volumes import database, mounting, volume
from tests.unit.packs.world import World

SHOP = m.namespace("shop")
CLAIM = m.pvc("data-db-0", "shop", {"volumeName": "pv"})
PASSWORD = m.secret("password", "shop")
READS = {"containers": [{"name": "db", "envFrom": [{"secretRef": {"name": "password"}}]}]}
SERVER = m.deployment("db", "shop", pod_spec=READS | mounting(CLAIM))
CLAIMS = ("persistentvolumeclaims",)


def bound(reclaim, *others, **csi):
    world = World(SHOP, *others)
    disk = volume("pv", world.add(CLAIM), reclaim)
    disk["spec"]["csi"] |= csi
    world.add(disk)
    return world


def operated(reclaim, **options):
    """An operator's resource, which owns a StatefulSet and its password."""
    world = bound(reclaim)
    owner = world.add(m.manifest("acme.io/v1", "Widget", "db", "shop", **options))
    server = database("shop")
    server["metadata"]["ownerReferences"] = [m.owner_reference(owner, controller=True)]
    world.add(server, m.secret("password", "shop", owner=owner, controller=True))
    return world, owner


def writes(outcome, obj, kind):
    return [each for each in outcome.step(obj).pre_deletes if isinstance(each, kind) and each.record.name == "password"]


@pytest.mark.parametrize("flag", ["retain", "orphan"])
def test_a_kept_claim_keeps_what_its_workload_reads_also_in_a_second_run(flag):
    world = bound("Delete", SERVER, PASSWORD, other := m.secret("other", "shop"))
    outcome = world.plan(SHOP, **{flag: CLAIMS})
    assert (outcome.reasons, outcome.action(PASSWORD), outcome.action(other)) == ([], Action.KEEP, Action.DELETE)

    (mark,) = writes(outcome, SERVER, Mark)
    world.add(m.secret("password", "shop", annotations={STAMP_ANNOTATION: mark.stamp.encode()}))
    world.remove(SERVER)
    assert world.plan(SHOP, **{flag: CLAIMS}).action(PASSWORD) is Action.KEEP
    assert world.plan(PASSWORD).action(PASSWORD) is Action.KEEP
    assert world.plan(SHOP, delete_data=True).action(SHOP) is Action.DELETE


def test_a_workload_and_its_secret_go_where_no_policy_keeps_the_claim():
    assert bound("Delete", SERVER, PASSWORD).plan(SERVER, PASSWORD).action(PASSWORD) is Action.DELETE


def test_a_reclaim_policy_alone_keeps_no_namespace_but_the_key_needs_consent():
    world = bound("Retain", SERVER, PASSWORD)
    assert [(each.ref, each.reason) for each in world.plan(SHOP).plan.blockers] == [
        ("shop/secret/password", Reason.NO_CONSENT)
    ]
    outcome = world.plan(SHOP, destroy=("secret",))
    assert (outcome.reasons, outcome.action(PASSWORD), outcome.action(SHOP)) == ([], Action.DELETE, Action.DELETE)


def test_a_generated_password_lasts_as_long_as_its_data_does():
    world, owner = operated("Delete")
    assert world.plan(owner).action(PASSWORD) is Action.KEEP
    assert world.plan(owner, PASSWORD).action(PASSWORD) is Action.DELETE
    assert world.plan(owner, CLAIM, delete_data=True).action(PASSWORD) is Action.DELETE
    world, owner = operated("Retain")
    assert world.plan(owner, CLAIM).action(PASSWORD) is Action.KEEP


def test_a_password_gets_a_safety_copy_while_its_owner_is_finalized():
    world, owner = operated("Delete", finalizers=["acme.io/cleanup"])
    (copy,) = writes(world.plan(owner, retain=CLAIMS), owner, Copy)
    stored = copy.stamp.stored()
    assert (stored.copy_of, stored.kept, stored.opens) == ("password", False, "")
