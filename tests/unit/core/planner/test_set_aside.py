"""Which targets `--keep-going` leaves out."""

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.request import Dependents, Request, Target
from orchestrator.core.model.selectors import Selector
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.planner.set_aside import SetAside
from tests.unit.core import kinds as k
from tests.unit.core.world import World, actions


def keep_going(world, targets, **options):
    """Return the last plan, the names of the targets left out, and how many plans it took."""
    aside, request, plans = SetAside(world.graph), Request(targets, **options), []
    while request:
        plans.append(plan := make_plan(world.graph, request))
        request = aside.reduce(request, plan)
    return plan, {left.record.name for left in aside.targets.values()}, len(plans)


def test_each_kind_of_refusal_costs_only_its_own_preview():
    world = World()
    for n in range(500):
        world.add(f"ns/p{n}")
        world.add(f"p{n}/cm/app{n}", policy="Protect" if n % 10 == 0 else "Delete")
    world.add("p1/pvc/disk")
    world.add("cm/outsider", depends_on="p2/cm/app2")
    world.add("p3/cm/typo", depends_on="nonsense")

    plan, left, plans = keep_going(world, (Target("hub", k.NAMESPACE, selector=Selector()),))
    assert left == {"p1", "p2", "p3", *(f"p{n}" for n in range(0, 500, 10))}
    assert (len(plan.targets), plan.blockers, plans) == (447, [], 2)
    assert not {step.record.namespace for step in plan.steps.values()} & left


def test_what_a_refused_target_needs_stays_however_far_down():
    world = World()
    for n in range(200):
        world.add(f"ns/p{n}")
        world.add(f"p{n}/cm/app{n}", depends_on=f"p{n + 1}/cm/app{n + 1}", policy="Protect" if n == 50 else "Delete")
    targets = world.targets(*(f"ns/p{n}" for n in range(200)))
    plan, left, plans = keep_going(world, targets, dependents=Dependents.DELETE)
    # The first fifty came into the scope as targets, not for the sake of the refused one.
    assert left == {f"p{n}" for n in range(50, 200)}
    assert (len(plan.targets), plan.blockers, plans) == (50, [], 2)


def test_a_part_of_a_refused_target_stays_although_it_is_a_target_too():
    world = World()
    world.add("cm/part", controller=world.add("cm/owner", policy="Protect"))
    world.add("cm/free")
    plan, left, _ = keep_going(world, world.targets("cm/part", "cm/owner", "cm/free"))
    assert (actions(plan), left) == ({"free": "delete"}, {"part", "owner"})


def test_a_shared_part_stays_without_saving_its_other_owner():
    world = World()
    world.add("cm/shared", owners=[world.add("cm/free"), world.add("cm/safe", policy="Protect")])
    plan, left, _ = keep_going(world, world.targets("cm/free", "cm/safe"))
    assert (actions(plan), left) == ({"free": "delete"}, {"safe"})


def test_a_refusal_that_is_no_targets_fault_still_refuses_all():
    world = World()
    world.add("cm/one")
    world.view("edge", contact=Contact.LOST)
    plan, left, _ = keep_going(world, world.targets("cm/one"))
    assert ([blocker.ref for blocker in plan.blockers], left) == (["edge:"], set())
