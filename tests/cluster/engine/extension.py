"""Unwind with one more kind of pre-delete write, and one more reason to wait. Each is a class and a registration."""

import asyncio
from functools import partial

from orchestrator.cli.main import main
from orchestrator.core.model.pre_deletes import Calls, Create, Edit, Read
from orchestrator.core.planner import make_plan
from orchestrator.engine.executor.gates import registry
from orchestrator.engine.executor.gates.gate import Gate, Waiting


class Farewell(Calls, frozen=True):
    def calls(self, before):
        obj = yield Read(self.record, full=True)
        note = {"metadata": {"name": f"{before.name}-farewell"}, "data": obj["data"]}
        created = yield Create("copy", "say farewell", ("", "ConfigMap"), note)
        annotations = {"example.com/farewell": created["metadata"]["uid"]}
        yield Edit("change", "say farewell", {"metadata": {"annotations": annotations}})


def assign_farewells(assign_others, builder, cascade):
    assign_others(builder, cascade)
    for step in builder.removing.values():
        step.pre_deletes += (Farewell(step.record),)


class Embargo(Gate):
    def before_delete(self, attempt):
        if "embargo" not in self.state.graph.records[attempt.id].labels:
            return None
        return Waiting(partial(asyncio.sleep, 0.1), "it is under embargo")


if __name__ == "__main__":
    make_plan.assign_pre_deletes = partial(assign_farewells, make_plan.assign_pre_deletes)
    registry.GATES += (Embargo,)
    main()
