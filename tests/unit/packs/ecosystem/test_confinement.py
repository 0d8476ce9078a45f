"""A tenant's plan stays in its namespace, and does not depend on what the tenant merely names elsewhere."""

import random

import pytest

from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents, Tenant
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape
from tests.unit.packs.ecosystem.test_tenant_property import SEEDS, TEAM, _add_tenants_object, _outside

TENANT = Tenant("team", "ci")


@pytest.mark.timeout(0)
def test_whatever_a_tenant_writes_its_plan_touches_nothing_elsewhere():
    for seed in range(SEEDS):
        rng, world = random.Random(seed), Landscape()
        world.add(TEAM)
        known, added = _outside(world), []
        for index in range(rng.randint(1, 5)):
            added.append(_add_tenants_object(rng, world, f"t{index}", known + added, known + added))
        options = {"dependents": rng.choice(list(Dependents)), "retain": rng.choice(((), ("configmap", "secret")))}
        plan = world.plan(*added, tenant=TENANT, teardown="team/r", delete_data=True, **options).plan

        touched = [step.record for step in plan.steps.values()] + [world.graph.records[id] for id in plan.safeguards]
        if not any(blocker.holds is None for blocker in plan.blockers):
            touched += [write.record for step in plan.steps.values() for write in step.pre_deletes]
        assert all(map(TENANT.contains, touched)), f"seed {seed}"


@pytest.mark.parametrize("exists", [False, True])
def test_naming_an_object_elsewhere_is_refused_whether_or_not_it_exists(exists):
    theirs, owner = m.configmap("theirs", "prod"), m.configmap("owner", "team")
    part = m.configmap("part", "team", annotations={"unwind.dev/owned-by": "configmap/owner prod/configmap/theirs"})
    applier = p.kustomization("app", "team", theirs)
    world = Landscape(owner, part, applier, *[theirs] * exists)
    for target in (owner, applier):
        assert Reason.OUTSIDE in world.plan(target, tenant=TENANT).reasons
    assert world.plan(owner, part, tenant=TENANT).reasons == []


def test_a_part_or_a_dependent_elsewhere_blocks():
    ours = m.configmap("ours", "team")
    for key, reason in (("owned-by", Reason.OUTSIDE), ("depends-on", Reason.DEPENDENT)):
        world = Landscape(ours, m.configmap("theirs", "prod", annotations={f"unwind.dev/{key}": "team/configmap/ours"}))
        assert world.plan(ours, dependents=Dependents.DELETE).reasons == []
        assert world.plan(ours, dependents=Dependents.DELETE, tenant=TENANT).reasons == [reason]


def test_a_claim_goes_without_a_write_to_its_volume_and_under_that_volumes_policy():
    world = Landscape()
    claim = world.add(m.pvc("disk", "team", {"volumeName": "pv"}))
    spec = {"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"uid": claim["metadata"]["uid"]}}

    def reasons(annotations=None, **options):
        world.add(m.manifest("v1", "PersistentVolume", "pv", spec=spec, annotations=annotations))
        return world.plan(claim, tenant=TENANT, **options).reasons

    assert reasons() == [Reason.NO_CONSENT]
    assert reasons(delete_data=True) == []
    assert reasons(orphan=("persistentvolumeclaim",)) == [Reason.OUTSIDE]
    for policy in ("Protect", "Retain", "Orphan", "nonsense"):
        assert Reason.OUTSIDE in reasons({"unwind.dev/policy": policy}, delete_data=True)
    world.add(m.configmap("snapshotter", "prod", depends_on="persistentvolume/pv"))
    assert reasons(delete_data=True) == [Reason.OUTSIDE]
