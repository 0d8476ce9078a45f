"""The planner, the guard and a drain agree on every object, for any mix of annotations, typos and rules."""

import os
import random
from collections import Counter

from orchestrator.core.model.plan import Action
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB
from orchestrator.core.model.request import DRAIN, Request, Target
from orchestrator.core.planner.drain_risks import risks_of_destroying
from orchestrator.core.planner.make_plan import make_plan
from tests.support import manifests as m
from tests.unit.daemon.guard.test_holds import ORDERED, Guarded
from tests.unit.packs.world import policy

SEEDS = int(os.environ.get("UNWIND_SEEDS", "150"))
DRAINING = Request((Target(HUB, DRAIN, name=HUB),), delete_data=True)
KEY = "unwind.dev/policy"
NAMESPACES = ("shop", "default")
POLICIES = ("Protect", "Retain", "Orphan", "Delete")
TYPOS = (
    {"annotations": {KEY: "Protected"}},
    {"annotations": {"unwind.dev/polcy": "Retain"}},
    {"labels": {KEY: "Protect"}},
)
# Each name is also the object's class, and what a rule calls it.
TYPES = {"plain": "configmaps", "claim": "persistentvolumeclaims", "data": "buckets", "unknown": "widgets"}


class Case:
    """One random cluster. It works out what is forbidden from the manual's rules, with none of the product's code."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.said = {}
        self.owners = {}
        self.rules = [self._rule() for _ in range(self.random.randrange(3))]
        self.world = Guarded(policies=[policy(*self.rules)] if self.rules else [])
        self.objects = []
        for namespace in NAMESPACES:
            self._add(m.namespace(namespace, **self._marks(("", namespace), labels=ORDERED)))
            owner = self._add(m.configmap("plain", namespace, **self._marks((namespace, "plain"))))
            for name in ("claim", "data", "unknown"):
                self._add(self._object(name, namespace, owner))

    def forbidding_sources(self, namespace, name):
        """Returns where a Protect, or a typo that may mean one, comes from."""
        places = {"own": (namespace, name)}
        if namespace and name != "plain":
            places["namespace"] = ("", namespace)
        if (namespace, name) in self.owners:
            places["owner"] = (namespace, "plain")
        return {source for source, place in places.items() if self._forbids(place, by_rule=source != "namespace")}

    def _forbids(self, place, by_rule):
        namespace, name = place
        ruled = any(
            rule["policy"] == "Protect"
            and rule["match"]["types"] == [TYPES[name] if namespace else "namespaces"]
            and rule["match"]["namespaces"] == [namespace or name]
            for rule in self.rules
        )
        return self.said[place] in ("Protect", "typo") or (by_rule and ruled)

    def _rule(self):
        choose = self.random.choice
        match = {"types": [choose([*TYPES.values(), "namespaces"])], "namespaces": [choose(NAMESPACES)]}
        return {"match": match, "policy": choose(POLICIES), "enforce": choose([True, False])}

    def _marks(self, place, labels=None, annotations=None):
        said = self.said[place] = self.random.choice([*POLICIES, "typo", *[None] * 8])
        marks = {"annotations": {KEY: self.random.choice([said, f" {said.lower()} "])}} if said else {}
        marks = self.random.choice(TYPOS) if said == "typo" else marks
        return {
            "labels": (labels or {}) | marks.get("labels", {}),
            "annotations": (annotations or {}) | marks.get("annotations", {}),
        }

    def _object(self, name, namespace, owner):
        options = self._marks((namespace, name), annotations={"unwind.dev/data": "true"} if name == "data" else {})
        if self.random.random() < 0.3:
            self.owners[namespace, name] = owner
            options |= {"owner": owner, "controller": True}
        if name == "claim":
            return m.pvc(name, namespace, **options)
        kind = "Bucket" if name == "data" else "Widget"
        return m.manifest("acme.io/v1", kind, name, namespace, finalizers=["acme.io/cleanup"], **options)

    def _add(self, obj):
        self.objects.append(self.world.add(obj))
        return self.objects[-1]


def planner_says(world, obj):
    outcome = world.plan(obj)
    reasons = {blocker.reason for blocker in outcome.plan.blockers if blocker.ref == world.ref(obj)}
    step = outcome.step(obj)
    if reasons & {Reason.PROTECTED, Reason.INVALID_POLICY}:
        return "forbidden"
    if step.action is Action.KEEP and not step.reason.startswith("contains"):
        # Nothing is refused where a protected object stays with its controller.
        return "forbidden" if step.ruling and step.ruling.policy is Policy.PROTECT else "retained"
    if step.action is Action.ORPHAN or Reason.NO_ORPHAN_SWITCH in reasons:
        return "orphaned"
    return "needs consent" if Reason.NO_CONSENT in reasons else "free"


def guard_says(world, ref):
    text = world.held[ref].text if ref in world.held else ""
    states = {"is protected": "forbidden", "is data that must": "kept", "is data with no consent": "needs consent"}
    return next((verdict for state, verdict in states.items() if text.startswith(f"{ref} {state}")), "free")


def drain_says(risks, ref):
    risk = next((risk for risk in risks if risk.startswith(f"{ref} would go with the cluster")), "")
    return "retained" if "but is kept" in risk else "forbidden" if risk else "other"


def check(case, obj, risks, refused):
    world = case.world
    namespace, name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
    ref = world.ref(obj)
    sources = case.forbidding_sources(namespace, name)
    drain = drain_says(risks, ref)
    assert (drain == "forbidden") == bool(sources), ref
    # A plan reports a typo once, on the owner that has it.
    named = {ref, f"{namespace}/configmap/plain"} if "owner" in sources else {ref}
    assert named & refused or drain == "other", f"a plan to drain does not name {ref}"
    if name == "default":
        return drain  # no run deletes it, and neither does the API server

    planner = planner_says(world, obj)
    assert drain == (planner if planner in ("forbidden", "retained") else "other"), ref
    if name in ("claim", "data"):
        expected = "kept" if planner in ("retained", "orphaned") else planner
    else:
        # The guard keeps only data, and holds the class unknown only for what the object itself says.
        expected = "forbidden" if "own" in sources else "free"
    assert guard_says(world, ref) == expected, ref
    return planner


def test_the_planner_the_guard_and_a_drain_agree():
    seen = Counter()
    for seed in range(SEEDS):
        case = Case(seed)
        risks = risks_of_destroying(case.world.graph, HUB, DRAINING)
        blockers = make_plan(case.world.graph, DRAINING).blockers
        refused = {blocker.ref for blocker in blockers}
        for obj in case.objects:
            try:
                seen[check(case, obj, risks, refused)] += 1
            except AssertionError as error:
                error.add_note(f"seed {seed}: {case.said} {case.rules} owned: {list(case.owners)}")
                raise
    assert seen.keys() >= {"forbidden", "retained", "orphaned", "needs consent", "free"}
