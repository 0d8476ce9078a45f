"""What an operator keeps by itself needs no consent, and a switch counts only where the operator obeys it."""

import pytest

from orchestrator.core.model.patches import as_merge_patch, contains_patch, inverse_patch, merged
from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.unit.packs.ecosystem.landscape import patches
from tests.unit.packs.test_stored_in import CLAIM, FINALIZED, PROTECT, SHOP, add_storage, landscape, resource

KEEP_LABEL = {"longhorn.io/delete-custom-resource-only": "true"}


def with_claim(marks=None, **spec):
    single = resource("VMSingle.operator.victoriametrics.com", "db", spec={"storage": {"a": 1}, **spec}, **FINALIZED)
    world = add_storage(landscape(single))
    owned = {"owner": world.add(single), "controller": True, "annotations": marks}
    world.add(m.pvc("data-db-0", "shop", {"volumeName": "pv"}, **owned))
    return world, single


@pytest.mark.parametrize("marks", [{}, PROTECT])
@pytest.mark.parametrize("delete_data", [False, True])
def test_a_vm_single_leaves_its_claim(marks, delete_data):
    world, single = with_claim(marks)
    outcome = world.plan(single, delete_data=delete_data)
    assert (outcome.reasons, outcome.action(CLAIM), outcome.plan.kept_targets) == ([], Action.KEEP, [])
    assert not any(step.destroys for step in outcome.plan.steps.values())
    # The claim does not rely on the finalizer to unlink it.
    assert outcome.step(single).propagation == "Orphan"


def test_a_vm_singles_claim_goes_if_it_is_named_or_its_namespace_goes_or_the_spec_says_so():
    world, single = with_claim()
    erasing, _ = with_claim(removePvcAfterDelete=True)
    for outcome in (world.plan(single, CLAIM), world.plan(SHOP), erasing.plan(single)):
        assert outcome.step(CLAIM).destroys and Reason.NO_CONSENT in outcome.reasons


def test_a_backup_target_leaves_its_remote_backups_and_a_backup_volume_does_not():
    target = resource("BackupTarget.longhorn.io", "s3", **FINALIZED)
    volume, backup = (resource(f"{kind}.longhorn.io", "b") for kind in ("BackupVolume", "Backup"))
    world = landscape(target, volume, backup)
    made = {"labels": {"backup-target": "s3"}, **FINALIZED}
    owner = world.add(resource("BackupVolume.longhorn.io", "b", owner=world.add(target), **made))
    world.add(resource("Backup.longhorn.io", "b", owner=owner, **made))
    outcome = world.plan(target)
    assert (outcome.reasons, outcome.action(volume), outcome.action(backup)) == ([], Action.ORPHAN, Action.ORPHAN)
    outcome.assert_order(target, volume, backup)
    assert (outcome.step(target).propagation, patches(outcome, target)) == (
        "Background",
        [{"metadata": {"labels": KEEP_LABEL}}],
    )
    assert world.plan(volume).reasons == [Reason.NO_CONSENT] * 2


@pytest.mark.parametrize("kind", ["Backup", "BackupVolume", "BackupBackingImage"])
@pytest.mark.parametrize("is_recent", [True, False])
def test_longhorns_label_keeps_a_backup_only_from_the_version_that_reads_it(kind, is_recent):
    labels = {"backup-target": "default"} if is_recent else {}
    plain = resource(f"{kind}.longhorn.io", "plain", labels=labels, **FINALIZED)
    labelled = resource(f"{kind}.longhorn.io", "labelled", labels=labels | KEEP_LABEL, **FINALIZED)
    world = landscape(plain, labelled)
    assert world.plan(plain, orphan=(kind,)).reasons == ([] if is_recent else [Reason.NO_ORPHAN_SWITCH])
    assert world.plan(labelled).reasons == ([] if is_recent else [Reason.NO_CONSENT])


def test_a_kyverno_policy_is_orphaned_rule_by_rule_and_its_record_holds_no_rule():
    generating = {"name": "copy", "generate": {"synchronize": True, "data": {"password": "hunter2"}}}
    policy = resource("Policy.kyverno.io", "p", spec={"rules": [{"name": "check", "validate": {}}, generating]})
    world = landscape(policy)
    outcome = world.plan(policy, orphan=("policy",))
    [patch] = patches(outcome, policy)
    assert outcome.reasons == [] and "hunter2" not in str(world.record(policy).external.orphan)

    switched = merged(policy, as_merge_patch(policy, patch))
    orphaning = generating | {"generate": generating["generate"] | {"orphanDownstreamOnPolicyDelete": True}}
    assert switched["spec"]["rules"] == [policy["spec"]["rules"][0], orphaning]
    assert contains_patch(switched, patch) and not contains_patch(policy, patch)
    assert merged(switched, as_merge_patch(switched, inverse_patch(policy, patch))) == policy
    world.add(switched)
    assert world.plan(policy).reasons == []
