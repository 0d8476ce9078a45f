"""Which earlier run a delete resumes, and which one `last` stands for."""

from datetime import timedelta

import pytest

from orchestrator.cli.recording import can_resume
from orchestrator.cli.state import find_run, runs_folder
from orchestrator.engine.backup.folders import FolderStore
from orchestrator.engine.backup.format import RECEIPT, VERSION, Fate, Outcome, Receipt, encode, now
from tests.support import manifests as m
from tests.unit.packs.world import World

SHOP = m.namespace("shop")
CLAIM = m.pvc("data", "shop")
ACCOUNT = m.service_account("default", "shop")


def stopped_run(world, **fields):
    records = (step.record for step in world.plan(SHOP, delete_data=True).plan.steps.values())
    outcomes = [Outcome(record.ref, record.uid, Fate.PENDING) for record in records]
    return Receipt(VERSION, "run", [], now(), result="stopped", objects=outcomes, **fields)


@pytest.mark.parametrize(("made_again", "resumes"), [(ACCOUNT, True), (CLAIM, False), (SHOP, False)])
def test_a_new_target_or_new_data_under_an_old_name_gets_a_backup_of_its_own(made_again, resumes):
    world = World(SHOP, CLAIM, ACCOUNT)
    receipt = stopped_run(world)
    world.remove(made_again)
    world.add(made_again)
    assert can_resume(receipt, world.plan(SHOP, delete_data=True).plan) is resumes


def test_a_run_that_was_handed_to_the_daemon_is_not_resumed():
    world = World(SHOP)
    assert not can_resume(stopped_run(world, teardown="shop-1a2b3c"), world.plan(SHOP).plan)


async def test_last_is_a_resumed_run_although_another_began_after_its_first_start(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    resumed = Receipt(VERSION, "resumed", [], now() - timedelta(days=2), resumed_at=now())
    between = Receipt(VERSION, "between", [], now() - timedelta(days=1))
    for receipt in (resumed, between):
        await FolderStore(runs_folder() / receipt.run).write(RECEIPT, encode(receipt))
    assert (await find_run("last")).path.name == "resumed"
