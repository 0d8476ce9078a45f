"""A change to anything that a plan read holds its run, even if no edge leads from the scope to the object."""

import pytest
from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Link, Relation
from orchestrator.core.model.request import Memory
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.subscriptions import Subscription, Subscriptions
from tests.support import manifests as m
from tests.support.charts import marked, stored_release
from tests.support.volumes import mounting, volume
from tests.unit.core.world import replan
from tests.unit.packs.ecosystem.releases import request_for
from tests.unit.packs.world import World, terminating

SHOP = m.namespace("shop")
APP = m.configmap("app", "shop")


class NewFact(Struct, frozen=True):
    """A fact of which the scheduler has never heard."""


def running(world, *objects, releases=(), **options):
    """Returns an accepted run, which hears of changes through its subscription."""
    state = RunState(world.graph, request_for(world, releases, *objects, **options), Memory())
    subscriptions = Subscriptions(world.graph)
    world.graph.observers.append(subscriptions.observe)
    subscriptions.add(subscription := Subscription(state))
    replan(state)
    state.accept()
    subscriptions.narrow(subscription)
    assert not (state.behind or state.blockers)
    return state


def test_a_protected_volume_that_binds_to_a_claim_holds_its_run():
    world = World(SHOP)
    claim = world.add(m.pvc("data", "shop", {}))
    state = running(world, claim, delete_data=True)
    disk = volume("pv", claim, "Retain")
    disk["metadata"]["annotations"]["unwind.dev/policy"] = "Protect"
    world.add(disk)
    assert state.outdated


@pytest.mark.parametrize("reclaim", ["Delete", "Retain"])
def test_a_volume_whose_reclaim_policy_changes_holds_a_run_with_the_trash(reclaim):
    world = World(SHOP)
    claim = world.add(m.pvc("data", "shop", {"volumeName": "pv"}))
    disk = world.add(volume("pv", claim, reclaim))
    state = running(world, claim, trash="7d")
    disk["spec"]["persistentVolumeReclaimPolicy"] = "Retain" if reclaim == "Delete" else "Delete"
    world.add(disk)
    assert state.outdated


@pytest.mark.parametrize(
    "change",
    [
        {"facts": (NewFact(),)},
        {"links": (Link(Relation.NEEDS, "hub/server", "is stored in it", encloses=True),)},
        {"links": (Link(Relation.STORED_IN, "hub/server", "is stored in it"),)},
    ],
)
def test_only_a_newcomer_that_is_known_to_be_plain_lets_the_run_go_on(change):
    world = World(SHOP, APP)
    state = running(world, SHOP)
    late = world.record(world.add(m.configmap("late", "shop")))
    assert not state.outdated
    world.graph.put(replace(late, **change))
    assert state.outdated


@pytest.mark.parametrize("options", [{"orphan": ("persistentvolumeclaims",)}, {"delete_data": True}])
def test_a_late_secret_holds_the_whole_run_if_it_may_open_a_volume_that_stays(options):
    world = World(SHOP)
    claim = world.add(m.pvc("data", "shop", {"volumeName": "pv"}))
    reads = {"containers": [{"name": "db", "envFrom": [{"secretRef": {"name": "password"}}]}]}
    world.add(volume("pv", claim), m.pod("db", "shop", reads | mounting(claim)))
    state = running(world, SHOP, **options)
    world.add(m.secret("password", "shop"))
    assert state.outdated == ("orphan" in options)


def test_termination_does_not_hide_a_new_fact():
    world = World(SHOP, APP)
    state = running(world, APP)
    going = world.record(world.add(terminating(APP)))
    assert not state.behind
    world.graph.put(replace(going, facts=(NewFact(),)))
    assert state.outdated


def test_an_owner_that_gains_an_operator_holds_the_run_of_its_part():
    world = World(SHOP)
    owner = world.record(world.add(m.manifest("acme.io/v1", "Widget", "db", "shop")))
    reference = {"apiVersion": "acme.io/v1", "kind": "Widget", "name": "db", "uid": owner.uid}
    part = world.add(APP | {"metadata": APP["metadata"] | {"ownerReferences": [reference]}})
    state = running(world, part)
    world.graph.put(replace(owner, operators=("acme-operator",)))
    assert state.outdated


@pytest.mark.parametrize("late", [stored_release("other", "shop"), marked(m.role("late"), "web", "shop")])
def test_a_namespaces_run_is_held_by_a_new_release_and_by_a_releases_new_object(late):
    release = stored_release("web", "shop")
    world = World(SHOP, release)
    state = running(world, SHOP, releases=[release], with_releases=True)
    world.add(late)
    assert state.outdated


def test_what_the_planner_did_not_look_for_holds_nothing():
    world = World(SHOP, APP)
    state = running(world, APP)
    namesake = world.add(m.secret("app", "shop"))
    world.add(m.pvc("data", "shop", {}), m.deployment("web", "shop"))
    world.remove(namesake)
    assert not state.behind
