"""A caller who cannot read a claim's volume learns of its policy from the guard's hold, or is told it is unchecked."""

import pytest

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.reasons import Reason
from orchestrator.daemon.guard.marks import hold_patch
from tests.support import manifests as m
from tests.support.volumes import volume
from tests.unit.daemon.guard.test_holds import ORDERED, Guarded
from tests.unit.packs.ecosystem.landscape import merged
from tests.unit.packs.world import CATALOG

CLAIM = m.pvc("disk", "shop", {"volumeName": "pv"})
UNCHECKED = "a policy on its PersistentVolume pv is unchecked"


def unread(policy=None, guard=True, forbidden=True):
    """Returns what a caller sees who cannot list volumes."""
    world = Guarded(m.namespace("shop", labels=ORDERED))
    world.add(disk := volume("pv", world.add(CLAIM), annotations={"unwind.dev/policy": policy} if policy else {}))
    if guard:
        world.add(merged(CLAIM, hold_patch(world.record(CLAIM), "unwind", world.held[world.ref(CLAIM)])))
    world.remove(disk)
    world.see(gaps=(Gap("", "no list", CATALOG.resolve("persistentvolume"), forbidden=forbidden),))
    return world


@pytest.mark.parametrize("policy", ["Protect", "Retain", "Orphan"])
def test_a_hold_for_the_volumes_policy_is_not_taken_for_stale(policy):
    outcome = unread(policy).plan(CLAIM, delete_data=True)
    assert outcome.reasons == [Reason.PROTECTED]
    assert "PersistentVolume pv" in outcome.plan.blockers[0].message


@pytest.mark.parametrize("guard", [False, True])
def test_consent_is_enough_otherwise_and_is_asked_with_the_volumes_name(guard):
    world = unread(guard=guard)
    asking = world.plan(CLAIM)
    assert asking.reasons == [Reason.NO_CONSENT]
    assert UNCHECKED in asking.step(CLAIM).destroys.warning
    assert UNCHECKED in asking.text
    assert world.plan(CLAIM, delete_data=True).reasons == []


def test_a_failed_list_of_volumes_refuses_a_bound_claim():
    world = unread(guard=False, forbidden=False)
    assert world.plan(CLAIM, delete_data=True).reasons == [Reason.UNLISTABLE]
    assert world.plan(world.add(m.pvc("unbound", "shop")), delete_data=True).reasons == []


def test_a_caller_who_reads_the_volume_still_clears_a_stale_hold():
    world = unread("Protect")
    world.see()
    world.add(volume("pv", merged(CLAIM, {"metadata": {"uid": world.record(CLAIM).uid}})))
    outcome = world.plan(CLAIM, delete_data=True)
    assert (outcome.reasons, outcome.step(CLAIM).destroys.warning) == ([], "")
