"""Unwind with one more kind of pre-delete write, and one more reason to wait. Each is a class and a registration."""

import asyncio
from functools import partial

from orchestrator.cli.main import main
from orchestrator.core.model.pre_deletes import Edit, Patch
from orchestrator.core.planner import make_plan
from orchestrator.engine.executor.gates import registry
from orchestrator.engine.executor.gates.gate import Gate, Waiting


class Farewell(Patch, frozen=True):
    def edit(self, before, obj):
        return Edit("change", "say farewell", {"metadata": {"annotations": {"example.com/farewell": before.name}}})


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
