"""Which of a step's writes go together, and what a stalled run says that it waits for."""

from orchestrator.core.model.pre_deletes import Leave, Mark
from orchestrator.core.model.request import Dependents
from orchestrator.engine.executor.steps import next_batch
from tests.unit.core.world import World


def test_a_batch_ends_at_another_kind_of_write_and_has_one_write_for_each_object():
    world = World()
    one, two, three = (world.add(f"cm/{name}") for name in "xyz")
    first, second = Mark(one, None), Mark(two, None)
    writes = [first, second, Mark(one, None, frozenset({"again"})), Leave(one, "kept", True), Mark(three, None)]
    assert next_batch(writes) in ([first, second], [second, first])
    assert next_batch(writes[3:]) == [writes[3]]


def test_a_run_awaits_the_steps_whose_turn_has_come_and_then_outsiders():
    world = World()
    world.add("cm/base")
    world.add("cm/top", depends_on="cm/base")
    world.add("cm/outsider", depends_on="cm/base")
    state = world.state("cm/base", "cm/top", dependents=Dependents.WAIT)
    assert [record.name for record in state.awaited()] == ["top", "outsider"]
