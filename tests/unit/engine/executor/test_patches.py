"""Taking switches back, over a real graph and a server that answers with conflicts."""

from types import SimpleNamespace

import pytest

from orchestrator.core.model.patches import Purpose, Switch, Undo
from orchestrator.engine.executor.patches import Switching
from orchestrator.kube.errors import ApiError
from tests.unit.core.world import World


class Server:
    """Has one object with `switches` applied, and refuses the first `conflicts` patches."""

    def __init__(self, switches, conflicts):
        self.world, self.conflicts = World(), conflicts
        self.graph, self.by_name = self.world.graph, {"hub": self}
        self.spec = {f"field{number}": "changed" for number in range(switches)}
        notes = (
            Undo(Switch(Purpose.LIFT, key, {"spec": {key: "changed"}}), {"spec": {key: "own"}}) for key in self.spec
        )
        record = self.world.add("cm/db")
        self.world.change(record, undo=tuple(notes))
        self.id = record.id

    async def read(self, record, full):
        return {"metadata": {"resourceVersion": "1"}, "spec": self.spec}

    async def patch(self, verb, record, patch, why, permit, version):
        if self.conflicts:
            self.conflicts -= 1
            raise ApiError(409, "Conflict", "the object has been modified")
        self.spec |= patch["spec"]
        self.world.change(record, undo=record.undo[:-1])

    async def take_back(self):
        state = SimpleNamespace(plan=SimpleNamespace(steps=[self.id]), sent=())
        return await Switching(self, self, print).take_back(state)


@pytest.mark.parametrize(("switches", "conflicts"), [(2, 9), (12, 0)])
async def test_every_switch_is_taken_back_however_many_writes_that_takes(switches, conflicts):
    server = Server(switches, conflicts)
    assert await server.take_back() == []
    assert set(server.spec.values()) == {"own"}


async def test_an_object_that_keeps_changing_is_reported_as_left_changed():
    [failure] = await Server(switches=2, conflicts=100).take_back()
    assert "a/configmap/db is left changed" in failure
