from orchestrator.core.model.request import Dependents
from orchestrator.engine.executor.stalls import MOST_EXPLAINED, explain_stalls
from tests.support import manifests as m
from tests.unit.packs.world import World, terminating


def stalls(world, targets, awaited, **options):
    return explain_stalls(world.graph, map(world.record, awaited), world.plan(*targets, **options).plan, [])


def test_objects_under_one_cause_share_one_sentence_and_one_command():
    stuck = [terminating(m.configmap(f"c{n}", "shop", finalizers=["a.io/x"])) for n in range(MOST_EXPLAINED + 1)]
    other = terminating(m.configmap("other", "shop", finalizers=["b.io/x"]))
    world = World(m.namespace("shop"), *stuck, other)
    many, one = stalls(world, [*stuck, other], [*stuck[:15], other])
    assert "(15 objects wait for this)" in many.message and many.message.endswith("configmap/c0 --alike")
    assert one.message.endswith("unwind abandon shop/configmap/other")
    assert f"at least {MOST_EXPLAINED} objects" in stalls(world, stuck, stuck)[0].message


def test_a_stall_names_every_finalizer_of_the_missing_controller():
    stuck = [terminating(m.configmap("c", "shop", finalizers=["a.io/x", "a.io/y"]))]
    [stall] = stalls(World(m.namespace("shop"), *stuck), stuck, stuck)
    assert "a.io/x" in stall.message and "a.io/y" in stall.message


def test_an_outside_dependent_is_said_to_hold_the_run():
    db, app = m.configmap("db", "shop"), m.configmap("app", "shop", depends_on="configmap/db")
    [stall] = stalls(World(m.namespace("shop"), db, app), [db], [app], dependents=Dependents.WAIT)
    assert stall.message.startswith("shop/configmap/app still needs shop/configmap/db")
    assert stall.message.endswith("unwind delete shop/configmap/app")
