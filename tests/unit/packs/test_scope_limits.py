"""What a claim, an approval and a kept volume each cover."""

import msgspec
import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB
from orchestrator.core.model.request import Dependents, Memory, Request, Target
from tests.support import manifests as m
from tests.support import volumes
from tests.unit.core.world import Eager
from tests.unit.packs.world import World

TARGET, TEAM = m.configmap("target", "shop"), m.namespace("team")
NEED = "shop/configmap/target"
INCLUDED = {"dependents": Dependents.DELETE}


def target(world, obj):
    record = world.record(obj)
    return Target(HUB, record.type, record.namespace, record.name)


def follow(world, memory, **options):
    state = Eager(world.graph, Request((target(world, TARGET),), **INCLUDED, **options), memory)
    world.graph.observers.append(state.observe)
    return state


def add_pod(world, name, owner):
    return world.add(m.pod(name, "team", depends_on=NEED, owner=owner, controller=True))


def test_a_dependents_pods_change_neither_the_digest_nor_the_approval():
    world = World(TARGET)
    state = follow(world, Memory())
    alone, web = state.plan.digest, world.add(m.deployment("web", "team"))
    add_pod(world, "web-a", web)
    state.accept()
    shown = state.plan.digest
    add_pod(world, "web-b", web)
    assert (state.plan.digest, state.blockers) == (shown, []) and shown != alone


@pytest.mark.parametrize("automatic", [False, True])
def test_a_later_dependent_is_held_with_its_parts_unless_nobody_approves(automatic):
    world = World(TARGET)
    state = follow(world, Memory(), admits_new_dependents=automatic)
    state.accept()
    late = world.add(m.configmap("late", "team", depends_on=NEED))
    part = world.add(m.configmap("part", "team", owner=late))
    assert [blocker.reason for blocker in state.blockers] == ([] if automatic else [Reason.DEPENDENT])
    assert bool(state.current(world.record(part).id)) == automatic


def test_a_checkpoint_that_lists_no_dependents_asks_for_their_approval():
    world, stored = World(TARGET), b'{"consented":[]}'
    state = follow(world, msgspec.json.decode(stored, type=Memory))
    assert state.blockers == []
    world.add(m.deployment("web", "team", depends_on=NEED))
    assert [blocker.reason for blocker in state.blockers] == [Reason.DEPENDENT]
    state.accept()
    assert state.blockers == []


def test_a_binding_to_an_operator_serves_only_its_own_namespace():
    controller, account, *rights = volumes.driver("ops")
    world = World(TEAM, controller, account, *rights, m.binding(m.role("any", "team"), account))
    disk = world.add(volumes.volume("disk", world.add(m.pvc("data", "prod")), finalizers=[volumes.ERASE_FINALIZER]))
    outcome = world.plan(TEAM, **INCLUDED)
    assert (outcome.reasons, outcome.action(disk)) == ([], None)


def test_a_workload_that_calls_itself_a_driver_brings_volumes_only_as_a_target():
    spec = {"containers": [{"name": "main", "args": [f"--driver-name={volumes.DRIVER}"]}]}
    world = World(TEAM, driver := m.deployment("driver", "team", pod_spec=spec))
    disk = world.add(volumes.volume("disk", world.add(m.pvc("data", "prod"))))
    outcome = world.plan(TEAM, **INCLUDED)
    assert (outcome.reasons, outcome.action(disk)) == ([Reason.DEPENDENT], None)
    assert world.plan(TEAM, ignore_dependents=(target(world, driver),)).reasons == []
    assert world.plan(TEAM, driver, **INCLUDED).action(disk) is Action.DELETE


@pytest.mark.parametrize("flag", ["retain", "orphan"])
def test_a_kept_volume_keeps_the_secrets_of_whatever_made_its_statefulset(flag):
    world = World(claim := m.pvc("data-db-0", "shop"), other := m.secret("other", "shop"))
    owner = world.add(m.manifest("acme.io/v1", "Widget", "db", "shop"))
    database, mine = volumes.database("shop"), {"owner": owner, "controller": True}
    database["metadata"]["ownerReferences"] = [m.owner_reference(owner, controller=True)]
    released = m.secret("token", "shop", annotations={"unwind.dev/connection-secret-policy": "Delete"}, **mine)
    world.add(database, released, password := m.secret("password", "shop", **mine))

    for targets in ((owner, other), (owner, other, claim)):
        outcome = world.plan(*targets, **{flag: ("persistentvolumeclaims",)})
        assert [outcome.action(each) for each in (password, released, other)] == [Action.KEEP, *[Action.DELETE] * 2]
    assert world.plan(owner, claim, delete_data=True).action(password) is Action.DELETE
