import pytest

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.packs.adoption import adoption_manifest
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, patches


def taken(policy):
    world = Landscape()
    snapshot = world.add(p.SNAPSHOT("backup", "shop"))
    spec = {"deletionPolicy": policy, "volumeSnapshotRef": snapshot["metadata"], "source": {"volumeHandle": "vol-1"}}
    return world, snapshot, world.add(p.SNAPSHOT_CONTENT("c", spec=spec, status={"snapshotHandle": "snap-1"}))


def test_a_snapshot_needs_consent_once_for_itself_and_its_content():
    world, snapshot, content = taken("Delete")
    assert world.plan(snapshot).reasons == [Reason.NO_CONSENT]
    world.plan(snapshot, delete_data=True).assert_order(snapshot, content)
    assert world.plan(content, delete_data=True).reasons == [Reason.DEPENDENT]


@pytest.mark.parametrize(("policy", "reasons"), [("Delete", [Reason.NO_CONSENT]), ("Retain", [])])
def test_a_content_alone_is_data_unless_it_is_retained(policy, reasons):
    world, snapshot, content = taken(policy)
    world.remove(snapshot)
    assert world.plan(content).reasons == reasons


def test_a_snapshot_is_free_only_while_its_content_is_known_to_stay():
    world, snapshot, content = taken("Retain")
    outcome = world.plan(snapshot)
    assert (outcome.reasons, outcome.action(snapshot), outcome.action(content)) == ([], Action.ORPHAN, None)
    world.remove(content)
    assert world.plan(snapshot).reasons == [Reason.NO_CONSENT]


def test_an_orphaned_snapshot_keeps_its_content_which_can_be_adopted():
    world, snapshot, content = taken("Delete")
    outcome = world.plan(snapshot, orphan=("volumesnapshot",))
    assert (outcome.reasons, patches(outcome, snapshot)) == ([], [{"spec": {"deletionPolicy": "Retain"}}])
    assert adoption_manifest(world.type(content), content, ())["spec"] == {
        "deletionPolicy": "Retain",
        "source": {"snapshotHandle": "snap-1"},
        "volumeSnapshotRef": p.place(snapshot),
    }


def test_a_content_that_may_not_be_read_is_named_as_unchecked():
    world, snapshot, content = taken("Delete")
    world.remove(content)
    world.see(gaps=(Gap(world.type(content).group, "forbidden", world.type(content), forbidden=True),))
    outcome = world.plan(snapshot, delete_data=True)
    assert outcome.reasons == []
    assert "its VolumeSnapshotContent is unchecked" in outcome.step(snapshot).destroys.warning
