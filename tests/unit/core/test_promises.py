"""Promises 1 to 4 under random graphs, event orders and faults. UNWIND_SEEDS=100000 runs a longer campaign."""

import os
from collections import Counter

import pytest
from msgspec.structs import replace

from orchestrator.core.model.pre_deletes import Copy, Mark
from orchestrator.core.model.reasons import Reason
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.schedule import Schedule
from tests.unit.core.judge import Broken
from tests.unit.core.simulation import Simulation

SEEDS = int(os.environ.get("UNWIND_SEEDS", "500"))


@pytest.mark.timeout(0)
def test_no_run_breaks_a_promise():
    endings = Counter()
    for seed in range(SEEDS):
        simulation = Simulation(seed)
        try:
            endings[simulation.run()] += 1
        except Broken as broken:
            pytest.fail("\n".join([f"seed {seed}: {broken}", *simulation.log]))
    # A planner that refused everything would keep every promise.
    assert endings["finished"] > SEEDS / 2
    assert endings["refused"] and endings["blocked"]


class Hasty(RunState):
    def publish(self, schedule):
        schedule.is_ready = lambda id: True
        for step in schedule.plan.steps.values():
            schedule.offer(step.record)
        super().publish(schedule)


class Stale(RunState):
    def _hold(self, id, old, new):
        pass


class Selfish(RunState):
    def honour(self, safeguards):
        pass


def skipping(kind):
    class Skipping(RunState):
        def pre_deletes(self, step):
            return [pre_delete for pre_delete in super().pre_deletes(step) if not isinstance(pre_delete, kind)]

    return Skipping


def ignoring(reason):
    class Ignoring(RunState):
        def publish(self, schedule):
            blockers = [blocker for blocker in schedule.plan.blockers if blocker.reason is not reason]
            super().publish(Schedule(replace(schedule.plan, blockers=blockers)))

    return Ignoring


class Greedy(RunState):
    def begin_plan(self, number):
        self.memory.pins.clear()
        return super().begin_plan(number)


@pytest.mark.parametrize(
    ("state", "promise"),
    [
        pytest.param(Hasty, "order", id="waits for nothing"),
        pytest.param(Stale, "order", id="never replans"),
        pytest.param(Greedy, "scope", id="takes a re-created target"),
        pytest.param(Selfish, "kept", id="ignores an overlapping run"),
        pytest.param(skipping(Mark), "completion", id="stamps nothing"),
        pytest.param(skipping(Copy), "kept", id="makes no safety copy"),
        pytest.param(ignoring(Reason.NO_CONSENT), "data", id="asks for no consent"),
        pytest.param(ignoring(Reason.UNREACHABLE), "unknown", id="goes on without a cluster"),
    ],
)
def test_the_judge_catches_a_broken_scheduler(state, promise):
    with pytest.raises(Broken, match=f"^{promise}:"):
        for seed in range(3000):
            try:
                Simulation(seed, state).run()
            except Broken as broken:
                if str(broken).startswith(promise):
                    raise
