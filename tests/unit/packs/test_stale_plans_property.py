"""Any change that alters a fresh plan also holds the old one, here among volumes, servers, keys and policies.

The scheduler judges a change without planning. So a planner rule that it does not know of fails here.
"""

import os
import random
from copy import deepcopy

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.scheduler import impact, invalidation, run_state, subscriptions
from orchestrator.core.scheduler.schedule import Schedule
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.volumes import database, driver, mounting, volume
from tests.unit.core.scheduler.test_lookups import Cluster
from tests.unit.core.world import replan
from tests.unit.packs.test_stored_in import FINALIZED, pinned, resource

SEEDS = range(int(os.environ.get("UNWIND_SEEDS", "150")))
PLACES = ("shop", "shop", "team")
CLAIM_NAMES = ("data-db-0", "scratch")
MARIADB, DATABASE = "MariaDB.k8s.mariadb.com", "Database.k8s.mariadb.com"
SINGLE = "VMSingle.operator.victoriametrics.com"
OPTIONS = (
    {},
    {"trash": "7d"},
    {"orphan": ("persistentvolumeclaims",)},
    {"retain": ("secrets",)},
    {"with_claims": True},
)


def _kind(type):
    kind, _, group = type.partition(".")
    return p.Kind(f"{group}/v1", kind, True)


class Storage:
    """Makes objects that often name each other, with random contents. Making one again edits it."""

    def __init__(self, rng):
        self.rng = rng
        self.cluster = Cluster(
            *map(m.namespace, ("shop", "team", "csi")), kinds=map(_kind, (MARIADB, DATABASE, SINGLE))
        )
        self._added = []

    def add_anything(self):
        makers = (self._claim, self._volume, self._workload, self._secret, self._server, self._other)
        obj = self.rng.choice(makers)(self.rng.choice(PLACES))
        metadata = obj["metadata"]
        if self.rng.random() < 0.15:
            policy = self.rng.choice(("Retain", "Orphan", "Orphan", "Delete", "Protect"))
            metadata["annotations"] = {**metadata.get("annotations", {}), "unwind.dev/policy": policy}
        owner = self._some(metadata.get("namespace", ""), "MariaDB", "VMSingle", "StatefulSet")
        if owner and obj["kind"] not in ("MariaDB", "VMSingle", owner["kind"]) and self.rng.random() < 0.4:
            metadata["ownerReferences"] = [m.owner_reference(owner, controller=self.rng.random() < 0.7)]
        self._added.append(self.cluster.add(obj))

    def _some(self, place, *kinds):
        found = [each for each in self._added if each["kind"] in kinds and each["metadata"]["namespace"] == place]
        return self.rng.choice(found) if found else None

    def _claim(self, place):
        name = self.rng.choice(CLAIM_NAMES)
        return m.pvc(name, place, {"volumeName": f"{place}-{name}"} if self.rng.random() < 0.8 else {})

    def _volume(self, place):
        if (claim := self._some(place, "PersistentVolumeClaim")) is None:
            return self._claim(place)
        disk = volume(f"{place}-{claim['metadata']['name']}", claim, self.rng.choice(("Delete", "Retain")))
        disk["spec"] |= self.rng.choice(({}, {}, pinned("kubernetes.io/hostname")))
        return disk

    def _workload(self, place):
        pick = self.rng.choice
        reads = {"containers": [{"name": "db", "envFrom": [{"secretRef": {"name": pick(("password", "token"))}}]}]}
        spec = pick(({}, reads)) | pick(({}, *(mounting(m.pvc(name, place)) for name in CLAIM_NAMES)))
        server = database(place, whenDeleted=pick(("Retain", "Delete")))
        return pick((m.pod("db-0", place, spec), m.deployment("web", place, pod_spec=spec), server))

    def _secret(self, place):
        return m.secret(self.rng.choice(("password", "token")), place)

    def _server(self, place):
        pick = self.rng.choice
        inside = {"mariaDbRef": {"name": "db", "namespace": pick(PLACES)}, "cleanupPolicy": pick(("Skip", "Delete"))}
        single = {"storage": {"size": 1}, "removePvcAfterDelete": pick((True, False))}
        servers = (resource(MARIADB, "db", place), resource(SINGLE, "metrics", place, spec=single, **FINALIZED))
        return pick((*servers, resource(DATABASE, "orders", place, spec=inside, **FINALIZED)))

    def _other(self, place):
        pick = self.rng.choice
        source = {"source": {"persistentVolumeClaimName": pick(CLAIM_NAMES)}}
        snapshot = p.SNAPSHOT("backup", place, source, status={"readyToUse": pick((True, False))})
        node = m.manifest("v1", "Node", "n1", **pick(({}, FINALIZED)))
        return pick((snapshot, node, m.namespace(place), pick(driver("csi"))))


def _fate(step):
    """Says what a step does to its object's data. It may still make a switch that someone else has made meanwhile."""
    return (step.removes, step.action is Action.KEEP, step.propagation, bool(step.destroys), step.trashes)


def _stale_steps(state):
    """Returns the steps that the run may work on, although a fresh plan would hold them or do something else."""
    fresh = Schedule(make_plan(state.graph, state.request, deepcopy(state.memory), state.history.copy()))

    def stands(step):
        id = step.record.id
        now = fresh.plan.steps.get(id)
        if now is None or fresh.blocked is None or id in fresh.blocked or not fresh.is_ready(id):
            return False
        return _fate(now) == _fate(step) and {w.key for w in now.pre_deletes} <= {w.key for w in step.pre_deletes}

    stale = [step.record.ref for id in state.remaining if (step := state.current(id)) and not stands(step)]
    if not state.behind:
        stale += fresh.plan.steps.keys() ^ state.plan.steps.keys()
    return stale


def _explore(seed):
    """Returns how many changes left the plan in use, and the first steps that were stale after one."""
    rng = random.Random(seed)
    storage = Storage(rng)
    for _ in range(16):
        storage.add_anything()
    cluster = storage.cluster
    graph = cluster.graph
    subscription = cluster.run(*rng.sample(list(graph.records.values()), rng.choice((1, 2))), **rng.choice(OPTIONS))
    state = subscription.state
    standing = 0
    for _ in range(10):
        # A step's going is the run's own progress, and a Namespace goes only once it is empty.
        outsiders = [each for each in graph.records.values() if each.id not in state.plan.steps]
        if rng.random() < 0.2 and outsiders and (gone := rng.choice(outsiders)).type.kind != "Namespace":
            graph.remove(gone.id)
        else:
            storage.add_anything()
        if state.outdated:
            replan(state)
            cluster.subscriptions.narrow(subscription)
        elif stale := _stale_steps(state):
            return standing, stale
        else:
            standing += 1
    return standing, []


def test_no_step_rests_on_a_plan_that_a_change_has_altered():
    results = {seed: _explore(seed) for seed in SEEDS}
    assert {seed: stale for seed, (_, stale) in results.items() if stale} == {}
    # A scheduler that planned again after every change would pass too.
    assert sum(standing for standing, _ in results.values()) > 3 * len(SEEDS)


@pytest.mark.parametrize(
    ("module", "function", "answer"),
    [
        (impact, "_is_plain", True),
        (invalidation, "_is_progress", True),
        (run_state, "outdates", False),
        (subscriptions, "_keys_of_change", ()),
    ],
)
def test_the_check_catches_a_scheduler_that_overlooks_a_kind_of_change(monkeypatch, module, function, answer):
    monkeypatch.setattr(module, function, lambda *_: answer)
    assert any(_explore(seed)[1] for seed in range(400))
