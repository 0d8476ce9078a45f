"""Whatever is added in one namespace, no plan touches more outside it, unless the outsider agrees."""

import os
import random

import pytest

from orchestrator.core.graph import cross_namespace
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, Ref
from orchestrator.core.model.request import Dependents, Target
from orchestrator.core.model.stamps import ANCHOR_ANNOTATION, STAMP_ANNOTATION, StoredStamp
from orchestrator.core.planner import scope
from tests.support import charts, volumes
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, merged, switched
from tests.unit.packs.ecosystem.releases import plan_with_releases

SEEDS = int(os.environ.get("UNWIND_SEEDS", "300"))
TEAM = m.namespace("team")
POLICIES = ("Protect", "Retain", "Retain", "Orphan", "Delete", "nonsense")
# The outsiders that agree: one declares a need for a tenant's object, and one carries a tenant's applier's mark.
AGREEING = {"follower", "marked"}


def _outside(world):
    """Adds a small platform, and returns its objects with their UIDs."""
    objects = []

    def add(*manifests):
        objects.extend(map(world.add, manifests))
        return objects[-1]

    def flux(name, namespace):
        return {"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": namespace}

    add(m.namespace("prod"), m.namespace("ops"), m.configmap("config", "prod"), *volumes.driver("ops"))
    add(m.secret("password", "prod", owner=add(m.configmap("owner", "prod")), controller=True))
    claim = add(m.pvc("data", "prod", {"volumeName": "disk"}))
    add(volumes.volume("disk", claim, finalizers=[volumes.ERASE_FINALIZER]))
    web = add(m.deployment("web", "prod", pod_spec=volumes.mounting(claim)))
    add(m.pod("web-0", "prod", volumes.mounting(claim), owner=web, controller=True))
    applied = add(m.configmap("applied", "prod", labels=flux("apps", "ops")))
    add(p.kustomization("apps", "ops", applied), p.application("web", "ops", applied, finalizers=()))
    release = {"meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "prod"}
    add(m.configmap("released", "prod", annotations=release))
    add(p.COMPOSITE("stack"), p.provider_config(p.SHARED_CONFIG, "default"))
    add(p.provider_config(p.AWS_CONFIG, "default", add(m.secret("aws", "ops"))), p.managed(p.BUCKET, "bucket"))
    add(m.configmap("follower", "prod", depends_on="team/configmap/t0"))
    add(m.configmap("marked", "prod", labels=flux("t0", "team")))
    return objects


def _body(rng, name, other):
    place, reference = p.place(other), p.reference(other)
    driver = {"containers": [{"name": "main", "args": [f"--driver-name={volumes.DRIVER}"]}]}
    manifest = {"apiVersion": other["apiVersion"], "kind": other["kind"], "metadata": place}
    config = {"providerConfigRef": {"kind": p.SHARED_CONFIG.kind, "name": "default"}}
    release = p.helm_release(name, "team", releaseName="db", targetNamespace="prod")
    return rng.choice(
        [
            *[m.configmap(name, "team")] * 4,
            m.secret(name, "team"),
            m.pvc(name, "team", {"volumeName": "disk"}),
            m.deployment(name, "team", pod_spec=driver),
            m.binding(m.role(name, "team"), m.service_account("disk-csi-controller", "ops")),
            p.kustomization(name, "team", other),
            p.application(name, "team", other),
            merged(p.application(rng.choice((name, "web")), "team"), {"status": None}),
            p.helm_release(name, "team", other),
            merged(release, {"status": {"storageNamespace": "team"}}),
            p.managed(p.LOCAL_OBJECT, name, "team", {"manifest": manifest}, spec=config),
            p.managed(p.RDS, name, "team", spec={"writeConnectionSecretToRef": place}),
            p.CLAIM(name, "team", {"resourceRef": reference}, finalizers=["finalizer.apiextensions.crossplane.io"]),
            p.CAPI_CLUSTER(name, "team", {"infrastructureRef": reference}),
            merged(p.usage(name, "team", m.configmap("t0", "team"), other), {"spec": {"by": {"resourceRef": place}}}),
        ]
    )


def _add_tenants_object(rng, world, name, known, targets):
    def pick():
        return rng.choice(rng.choice((known, targets)))

    def annotate(obj, key, value):
        return merged(obj, {"metadata": {"annotations": {key: value}}})

    def ref(obj):
        return Ref(str((record := world.record(obj)).type), record.name, record.namespace)

    obj = world.add(_body(rng, name, rng.choice(known)))
    owner, target = pick(), rng.choice(targets)
    stamp = StoredStamp(
        ref(target),
        target["metadata"]["uid"],
        owner=rng.choice((pick()["metadata"]["uid"], "gone")),
        needs=tuple(ref(pick()) for _ in range(rng.randint(0, 1))),
        policy=rng.choice(("", "Orphan", "Retain")),
        kept=rng.random() < 0.3,
        copy_of=rng.choice(("", "", "password")),
        on=obj["metadata"]["uid"],
    )
    if rng.random() < 0.35:
        obj["metadata"]["ownerReferences"] = [m.owner_reference(owner, controller=rng.random() < 0.7)]
    for odds, key, value in (
        (0.5, "unwind.dev/depends-on", str(ref(pick()))),
        (0.3, "unwind.dev/owned-by", str(ref(pick()))),
        (0.3, "unwind.dev/policy", rng.choice(POLICIES)),
        (0.1, "unwind.dev/data", "true"),
        (0.1, "unwind.dev/connection-secret-policy", "Retain"),
        (0.3, STAMP_ANNOTATION, stamp.encode()),
        (0.1, ANCHOR_ANNOTATION, owner["metadata"]["uid"]),
    ):
        obj = annotate(obj, key, value) if rng.random() < odds else obj
    return world.add(switched(obj, Switch(Purpose.LIFT, "lift", {})) if rng.random() < 0.1 else obj)


def _fates(plan):
    """What the plan does to each object outside the tenant's namespace, where it does anything."""
    changed = {write.record.ref: "change" for step in plan.steps.values() for write in step.pre_deletes}
    steps = {step.record.ref: step.action for step in plan.steps.values() if step.action is not Action.KEEP}
    return {ref: fate for ref, fate in (changed | steps).items() if not ref.startswith("team/")}


def _check(seed):
    rng, world = random.Random(seed), Landscape()
    team, known = world.add(TEAM), _outside(world)
    targets = rng.sample(known, rng.randint(1, 2)) if seed % 3 else [team]
    options = {"dependents": rng.choice((Dependents.BLOCK, Dependents.DELETE, Dependents.DELETE)), "delete_data": True}
    before, added = world.plan(*targets, **options), []
    for index in range(rng.randint(1, 5)):
        added.append(_add_tenants_object(rng, world, f"t{index}", known + added, targets))

    after = world.plan(*targets, **options)
    gained = _fates(after.plan).keys() - _fates(before.plan).keys() - {f"prod/configmap/{name}" for name in AGREEING}
    assert not gained, f"seed {seed}: {added}"

    if team not in targets:
        waived = tuple(Target(HUB, r.type, r.namespace, r.name) for r in map(world.record, added))
        lifted = world.plan(*targets, ignore_dependents=waived, **options)
        assert (lifted.reasons, _fates(lifted.plan)) == (before.reasons, _fates(before.plan)), f"seed {seed}: {added}"


@pytest.mark.timeout(0)
def test_a_tenant_widens_no_plan_and_can_always_be_waived():
    for seed in range(SEEDS):
        _check(seed)


def _forged_record(rng, name, known):
    """A release record that lists outsiders, and has hooks of any kind in any place."""

    def some_hook():
        own = (m.job("job", "team"), m.job("job", "prod"), m.binding(m.role("up", "team"), "mallory"), m.role("up"))
        obj = rng.choice(rng.choice((own, known)))
        return charts.hook(obj, rng.choice(("pre-delete", "post-delete")))

    listed = [charts.marked(obj, name, "team") for obj in rng.sample(known, rng.randint(0, 8))]
    return charts.stored_release(name, "team", *listed, *(some_hook() for _ in range(rng.choice((0, 0, 1, 3)))))


def _check_forged_records(seed):
    rng, world = random.Random(seed), Landscape()
    team, known = world.add(TEAM), _outside(world)
    # Another namespace's release of the same name, and the one object that the tenant's release really installed.
    known.append(world.add(charts.marked(m.role("theirs"), "db", "prod")))
    known.append(world.add(charts.marked(m.configmap("marked-by-helm", "prod"), "db", "team")))
    options = {"dependents": rng.choice((Dependents.BLOCK, Dependents.DELETE)), "delete_data": True}
    before = world.plan(team, **options)
    records = [world.add(_forged_record(rng, name, known)) for name in ("db", "web")]

    for no_hooks in (False, True):
        after = plan_with_releases(world, records, team, with_releases=True, no_hooks=no_hooks, **options)
        assert _fates(after.plan).keys() - _fates(before.plan).keys() <= {"prod/configmap/marked-by-helm"}, (
            f"seed {seed}"
        )
        inside = all(hook.namespace == "team" and hook.type.kind == "Job" for hook in after.plan.hooks)
        assert inside or Reason.HOOK in after.reasons, f"seed {seed}"
    assert (after.reasons, after.plan.hooks) == (before.reasons, []), f"seed {seed}"


@pytest.mark.timeout(0)
def test_a_forged_release_record_reaches_nothing_outside_its_namespace():
    for seed in range(SEEDS // 3):
        _check_forged_records(seed)


@pytest.mark.parametrize(
    ("module", "rule", "answer"), [(cross_namespace, "is_one_sided", False), (scope, "is_beside", True)]
)
def test_the_property_catches_a_planner_that_believes_a_tenant(monkeypatch, module, rule, answer):
    monkeypatch.setattr(module, rule, lambda *_: answer)
    with pytest.raises(AssertionError, match="seed"):
        for seed in range(1000):
            _check(seed)
