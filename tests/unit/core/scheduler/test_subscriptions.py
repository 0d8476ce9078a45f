"""Which runs hear of a change. The simulation checks that none is left out which the change would outdate."""

from orchestrator.core.model.references import HUB
from orchestrator.core.model.request import Memory, Request, Target
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.subscriptions import Subscription, Subscriptions
from tests.support import manifests as m
from tests.unit.core.world import replan
from tests.unit.packs.world import World, terminating


def test_a_namespace_that_goes_concerns_only_its_own_run():
    namespaces = [m.namespace(f"preview-{n}") for n in range(3)]
    world, told = World(*namespaces), []
    subscriptions = Subscriptions(world.graph)
    world.graph.observers.append(subscriptions.observe)
    for record in map(world.record, namespaces):
        state = RunState(world.graph, Request((Target(HUB, record.type, "", record.name),)), Memory())
        subscriptions.add(subscription := Subscription(state))
        subscription.observers.append(lambda *_, name=record.name: told.append(name))
        replan(state)
        subscriptions.narrow(subscription)

    world.remove(world.add(m.configmap("late", "preview-0")))
    world.remove(world.add(terminating(namespaces[0])))
    assert set(told) == {"preview-0"} and not state.behind

    world.add(m.namespace("preview-2", labels={"selected-by": "a-webhook"}))
    assert set(told) == {"preview-0", "preview-2"} and state.behind
