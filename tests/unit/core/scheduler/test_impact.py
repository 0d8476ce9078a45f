"""A DELETE never rests on a plan older than a change that concerns it, and other changes do not hold it."""

import random
from copy import deepcopy

import pytest

from orchestrator.core.model.request import Dependents
from orchestrator.core.scheduler.run_state import RunState
from tests.unit.core.world import Eager, World, ready, replan


def pod(world, name, uses=None, **options):
    volumes = [{"secret": {"secretName": uses}}] if uses else []
    return world.add(f"pod/{name}", spec={"volumes": volumes}, **options)


@pytest.fixture
def shop(world):
    world.add("ns/a")
    for name in ("key", "other"):
        world.add(f"secret/{name}", metadata={"finalizers": ["foregroundDeletion"]})
    return world.add("rs/web")


def test_a_new_pod_holds_only_what_it_needs_and_not_its_controller(world, shop):
    state = world.state("ns/a", kind=RunState)
    assert ready(state) == {"key", "other", "web"}
    late = pod(world, "late", uses="key", controller=shop)
    assert ready(state) == {"other", "web"} and state.needs_plan
    world.graph.remove(late.id)
    assert ready(state) == {"key", "other", "web"} and not state.behind


def test_a_new_pod_needs_no_plan_until_its_namespace_is_next(world, shop):
    state = world.state("ns/a", kind=RunState)
    pod(world, "late")
    assert state.behind and not state.needs_plan
    for name in ("key", "other", "web"):
        world.graph.remove(f"hub/{name}")
    assert not ready(state) and state.needs_plan
    replan(state)
    assert ready(state) == {"late"}


def test_an_inert_newcomer_does_not_hold_its_namespace(world):
    world.add("ns/a")
    state = world.state("ns/a", kind=RunState)
    world.add("cm/inert")
    assert ready(state) == {"a"}
    world.add("cm/precious", policy="Protect")
    assert state.outdated and not ready(state)


def test_a_dependent_that_goes_frees_its_target_without_a_plan(world):
    users = [world.add(f"cm/user{n}", depends_on=world.add(f"cm/base{n}").ref) for n in range(2)]
    state = world.state("cm/base0", "cm/base1", kind=RunState, dependents=Dependents.WAIT)
    world.graph.remove(users[0].id)
    assert ready(state) == {"base0"} and not state.needs_plan


@pytest.mark.parametrize("planning", [False, True])
def test_a_dependent_that_is_hidden_before_any_plan_has_it_is_not_taken_for_gone(world, planning):
    base = world.add("cm/base")
    state = world.state("cm/base", kind=RunState, dependents=Dependents.WAIT)
    world.add("edge:cm/user", depends_on="hub:a/cm/base")
    schedule = planning and state.begin_plan(2)(world.graph)
    world.graph.remove_cluster("edge")
    if schedule:
        state.publish(schedule)
    replan(state)
    assert state.blockers and not state.may_delete(base.id, "Background")


def test_a_run_waits_for_another_only_where_that_one_could_keep_its_objects(world):
    mine, theirs = world.add("cm/mine"), world.add("cm/theirs")
    one, apart, overlapping = (
        world.state(*refs, kind=RunState, teardown="t") for refs in ([mine.ref], [theirs.ref], [mine.ref, theirs.ref])
    )
    world.add("cm/theirs", policy="Retain")
    assert one.waits_for(overlapping) and not one.waits_for(apart)
    world.add("cm/mine", policy="Delete")
    replan(one)
    assert one.waits_for(apart)
    replan(apart)
    assert not one.waits_for(apart)


def _change(rng, world, steps=()):
    records = [record for record in world.graph.records.values() if record.namespace]
    # A step's going is the run's own progress, which test_promises judges.
    if (outsiders := [record for record in records if record.id not in steps]) and rng.random() < 0.2:
        return world.graph.remove(rng.choice(outsiders).id)
    namespace, kind = rng.choice("aab"), rng.choice(("pod", "pod", "cm", "secret", "rs"))
    name, options = f"{kind}{rng.randrange(4)}", {}
    others = [record for record in records if record.name != name]
    if beside := [record for record in others if record.namespace == namespace]:
        options |= rng.choice(({}, {"controller": rng.choice(beside)}, {"owners": [rng.choice(beside)]}))
    if others and rng.random() < 0.3:
        options["depends_on"] = rng.choice(others).ref
    if rng.random() < 0.05:
        options |= rng.choice(({"policy": "Retain"}, {"policy": "Protect"}, {"operated": True}))
    spec = {"volumes": [{"secret": {"secretName": f"secret{rng.randrange(8)}"}}]}
    metadata = {"uid": namespace + name, "labels": {"n": str(rng.random())}}
    return world.add(f"{namespace}/{kind}/{name}", spec=spec, metadata=metadata, **options)


def _stale_deletes(seed, kind=RunState):
    """Returns how many DELETEs a plan that is behind allowed, and those that a new plan would not."""
    rng, world, allowed, wrong = random.Random(seed), World(), 0, []
    world.add("ns/a")
    records = [record for _ in range(6) if (record := _change(rng, world)) and record.id in world.graph.records]
    targets = rng.choice((["ns/a"], [record.ref for record in records[:3]]))
    state = world.state(*targets, kind=kind, dependents=rng.choice(list(Dependents)))
    for _ in range(6):
        schedule = state.begin_plan(state.plan.number + 1)(world.graph) if state.outdated else None
        _change(rng, world, (schedule or state).plan.steps)
        if schedule:
            state.publish(schedule)
        fresh = Eager(world.graph, state.request, deepcopy(state.memory))
        fresh.history = state.history.copy()
        fresh.publish(fresh.begin_plan(2)(world.graph))
        for id, step in state.plan.steps.items():
            if state.current(id) and state.wants_delete(step):
                allowed += state.behind
                now = fresh.current(id)
                if not (now and now.removes and now.propagation == step.propagation):
                    wrong.append((seed, id))
    return allowed, wrong


def test_no_delete_rests_on_a_plan_older_than_a_change_that_concerns_it():
    results = [_stale_deletes(seed) for seed in range(400)]
    assert [wrong for _, wrong in results if wrong] == []
    assert sum(allowed for allowed, _ in results) > 50


def test_the_check_catches_a_planner_that_forgets_what_came_while_it_planned():
    class Forgetful(RunState):
        def publish(self, schedule):
            self._planning.missed.clear()
            super().publish(schedule)

    assert any(_stale_deletes(seed, Forgetful)[1] for seed in range(400))
