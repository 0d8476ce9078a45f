"""Two CLI runs share nothing but the cluster. However they interleave, nothing that either keeps is lost."""

import os
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from orchestrator.core.model.plan import Action
from orchestrator.core.model.request import Memory, Target
from orchestrator.core.planner import pre_delete
from orchestrator.core.scheduler.run_state import RunState
from tests.unit.core import kinds as k
from tests.unit.core import scenario
from tests.unit.core.judge import Broken, Judge
from tests.unit.core.simulation import MAX_TURNS, Simulation
from tests.unit.core.stacks import Obj
from tests.unit.core.world import replan

SEEDS = int(os.environ.get("UNWIND_SEEDS", "200"))


class KeptJudge(Judge):
    """Judges only what is kept: the other promises are about one run."""

    def __init__(self, kube, requests):
        super().__init__(kube, requests)
        self.shown_deleted = set()

    def accepted(self, plan):
        """What one run keeps only for a third object's sake, the other's user may see listed and agree to delete."""
        doomed = _doomed(self.kube)
        for obj in self.kube.live.values():
            # A container is kept only for as long as something in it is.
            if (step := plan.steps.get(obj.id)) and obj.type not in (k.NAMESPACE, k.CRD):
                (self.promised if step.action is Action.KEEP else self.shown_deleted).add(obj)
        self.promised -= doomed | self.shown_deleted

    def started(self, obj, cause):
        if not (obj.handed_back or "copy" in obj.name):
            self._check_kept(obj, cause)

    def destroyed(self, obj):
        if obj.policy in ("Orphan", "Retain"):
            raise Broken(f"kept: {obj} was destroyed by the DELETE of {obj.cause.obj}")

    def lost_with_host(self, obj, cause):
        if not obj.terminating:
            self.started(obj, cause)


class Process(Simulation):
    """One run, with its own graph and its own lagging watches."""

    def __init__(self, kube, request, log):
        self.kube, self.judge, self.requests, self.log = kube, kube.judge, [request], log
        self.time, self.reachable, self.disturbed = 0, True, True
        self.memories, self.accepted, self._state = {request: Memory()}, {}, RunState
        self._start()

    def moves(self):
        self._follow_edge()
        return [
            *self._deliveries(),
            *((*self._shell_moves(), *self._planner_moves()) if self.accepted else [self._accept]),
        ]

    def _accept(self):
        replan(state := self.states[0])
        self.accepted[state.request] = frozenset(self.graph.records)
        if not state.blockers:
            state.accept()
            self.judge.accepted(state.plan)


def _doomed(kube):
    """What has begun to go before a run has promised anything."""
    doomed = {obj for obj in kube.ever if obj.terminating}
    for obj in kube.ever:
        if (obj.owners and doomed.issuperset(obj.owners)) or obj.claim in doomed:
            doomed.add(obj)
    return doomed


def _share(rng, kube):
    """Adds a part with two owners, which it returns."""
    owners = [Obj("hub", rng.choice((k.CONFIGMAP, k.WIDGET)), "a", name) for name in ("left", "right")]
    for owner in owners:
        kube.create(owner)
    ties = dict(zip(owners, (rng.random() < 0.5, False), strict=True))
    kube.create(Obj("hub", rng.choice((k.CLAIM, k.CONFIGMAP)), "a", "shared", owners=ties, policy="Retain"))
    return owners


def _interleave(seed):
    """Returns how many of the two runs deleted something. Raises Broken."""
    rng, log = random.Random(seed), []
    kube = scenario.build(rng)
    # Flags bind only the run that is given them, so these runs keep by policy.
    requests = [replace(scenario.request(rng, kube, ""), retain=(), orphan=()) for _ in range(2)]
    for index, owner in enumerate(_share(rng, kube)):
        target = Target("hub", owner.type, "a", owner.name)
        requests[index] = replace(requests[index], targets=(target, *requests[index].targets))
    kube.judge = KeptJudge(kube, requests)
    processes = [Process(kube, request, log) for request in requests]
    kube.on_change = lambda obj: [process._publish(obj) for process in processes]
    weights = [rng.choice((1, 4, 16)) for _ in range(3)]
    try:
        for time in range(1, MAX_TURNS):
            for process in processes:
                process.time = time
            choices = [kube.moves(), *(process.moves() for process in processes)]
            if not any(choices):
                break
            rng.choice(rng.choices(choices, [w * bool(c) for w, c in zip(weights, choices, strict=True)])[0])()
        kube.judge.ended()
    except Broken as broken:
        raise Broken("\n".join([f"{broken} (seed {seed})", *log])) from None
    return len({obj.cause.request for obj in kube.ever if obj.cause})


@pytest.mark.timeout(0)
def test_nothing_that_either_run_keeps_is_lost():
    writers = Counter(_interleave(seed) for seed in range(SEEDS))
    assert writers[2] > SEEDS / 4


def test_the_judge_catches_runs_that_count_on_each_others_owner(monkeypatch):
    monkeypatch.setattr(pre_delete, "_may_lose_both_owners", lambda builder, edge: False)
    with pytest.raises(Broken, match=r"^kept: .*shared"):
        for seed in range(SEEDS):
            _interleave(seed)
