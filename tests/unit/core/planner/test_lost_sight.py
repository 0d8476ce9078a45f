"""An object that is no longer visible has not been deleted."""

import msgspec
import pytest

from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Catalog
from orchestrator.core.model.request import Dependents, Memory
from orchestrator.core.scheduler.run_state import RunState
from tests.unit.core import kinds as k
from tests.unit.core.world import ready, reasons, replan


def restarted(state):
    replan(
        state := RunState(
            state.graph, state.request, msgspec.json.decode(msgspec.json.encode(state.memory), type=Memory)
        )
    )
    return state


@pytest.mark.parametrize("contact", list(Contact))
def test_an_unregistered_cluster_holds_the_run_that_it_held(world, contact):
    world.add("cm/base")
    if contact is not Contact.UNREAD:
        world.add("edge:cm/app", depends_on="hub:cm/base")
    world.view("edge", contact=contact)
    state = world.state("cm/base", teardown="t", dependents=Dependents.WAIT)
    assert not ready(state)

    world.graph.remove_cluster("edge")

    assert not ready(state)
    assert reasons(restarted(state).plan) == [Reason.UNREACHABLE]
    world.graph.set_cluster(ClusterView("edge", Contact.READY, catalog=k.CATALOG))
    assert ready(state) == {"base"}


@pytest.mark.parametrize("contact", [Contact.READY, Contact.LOST])
def test_an_unregistered_cluster_leaves_other_runs_alone(world, contact):
    world.add("cm/base")
    world.add("edge:cm/other")
    world.view("edge", contact=contact)
    state = world.state("cm/base", teardown="t")

    world.graph.remove_cluster("edge")

    assert ready(state) == {"base"}


def test_an_object_whose_type_vanishes_is_not_counted_as_gone(world):
    world.add("cm/base")
    app = world.add("secret/app", depends_on="cm/base")
    state = world.state("cm/base", "secret/app")
    assert ready(state) == {"app"}

    world.view("hub", catalog=Catalog(type for type in k.CATALOG.types.values() if type.key == ("", "ConfigMap")))
    world.graph.hide([app])

    assert (reasons(state.plan), ready(state), state.history.gone) == ([Reason.UNLISTABLE], set(), {})
    world.view("hub", catalog=k.CATALOG)
    assert ready(state) == {"base"}
