"""The stored format, reading it back, and pruning."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.engine.backup.folders import FolderStore, prune
from orchestrator.engine.backup.format import RECEIPT, VERSION, Damaged, Fate, Outcome, Receipt, encode, now
from orchestrator.engine.backup.reading import read_backup, read_receipt
from tests.unit.packs.test_trash import marked

# Files of format 1. Every release must read them: never change them.
VERSION_1 = Path(__file__).with_name("version-1")


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "run")


def edit(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_version_1_opens_however_an_editor_saved_it(run, encoding):
    file = run / "manifests/hub/00001.json"
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    file.with_name("00001.json~").write_text("an editor's copy")

    receipt = await read_receipt(FolderStore(run))
    backup = await read_backup(FolderStore(run), receipt.files)

    assert (receipt.requester, receipt.objects[0].fate) == ("alice", Fate.DELETED)
    settings = backup.objects["shop/configmap/settings"]
    assert (settings.manifest["data"], settings.entry.owners[0]["name"]) == ({"colour": "grün"}, "creds")
    assert backup.objects["shop/secret/creds"].manifest["data"] == {"password": "aHVudGVyMg=="}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda file: file["unwind"].update(version=2), "upgrade Unwind"),
        (lambda file: file.pop("unwind"), "has no version"),
        (lambda file: file["items"][0].pop("metadata"), "metadata"),
        (lambda file: file["items"][0]["metadata"].update(name="other"), "shop/secret/other"),
        (lambda file: file["unwind"]["objects"][0].update(order="first"), "order"),
    ],
)
async def test_damage_is_refused_with_its_cause(run, change, cause):
    edit(run / "manifests/hub/00001.json", change)
    with pytest.raises(Damaged, match=cause):
        await read_backup(FolderStore(run))


async def test_a_missing_file_is_damage(run):
    with pytest.raises(Damaged, match="file 2 of its 2"):
        await read_backup(FolderStore(run), files=2)


async def test_a_later_file_loses_neither_values_nor_the_original(run):
    def resumed(file):
        del file["unwind"]["withSecrets"], file["items"][0]["data"], file["items"][1]["data"]
        file["items"][0]["metadata"]["annotations"] = {"unwind.dev/withheld": "data"}
        file["unwind"]["objects"][1]["uid"] = "made-again"

    edit(shutil.copy(run / "manifests/hub/00001.json", run / "manifests/hub/00002.json"), resumed)
    backup = await read_backup(FolderStore(run))
    assert all(saved.manifest["data"] for saved in backup.objects.values())


@pytest.mark.parametrize(("fate", "colour"), [(Fate.DELETED, "grün"), (Fate.GONE, "blue")])
async def test_an_object_that_someone_else_replaced_comes_back_as_the_run_found_it(run, fate, colour):
    original = (await read_backup(FolderStore(run))).objects["shop/configmap/settings"].entry

    def replaced(file):
        file["items"][1]["data"]["colour"] = "blue"
        file["unwind"]["objects"][1]["uid"] = "made-again"

    edit(shutil.copy(run / "manifests/hub/00001.json", run / "manifests/hub/00002.json"), replaced)
    backup = await read_backup(FolderStore(run), outcomes=[Outcome(original.ref, original.uid, fate)])
    assert backup.objects[original.ref].manifest["data"] == {"colour": colour}


def test_pruning_goes_by_age_and_size_and_spares_what_is_held_or_renamed(tmp_path):
    ages = {"20300101-000000-000a": 1, "20300101-000000-000b": 2, "20300101-000000-000c": 3, "mine": 99}
    ages |= {"20300101-000000-000d": 98, "20300101-000000-000e": 99}
    for name, age in ages.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "receipt.json").write_bytes(bytes(1_000_000))
        for path in (tmp_path / name / "receipt.json", tmp_path / name):
            os.utime(path, (time.time() - age * 60,) * 2)
    held = FolderStore(tmp_path / "20300101-000000-000e")
    assert held.acquire()

    prune(tmp_path, 3600, 2**30, Graph(), "")
    assert sorted(path.name[-1] for path in tmp_path.iterdir()) == list("abcee")
    prune(tmp_path, 3600, 2_500_000, Graph(), "")
    assert sorted(path.name[-1] for path in tmp_path.iterdir()) == list("abee")
    held.release()


@pytest.mark.parametrize("state", ["in the trash", "purged", "unread", "on another hub", "in another cluster"])
def test_a_backup_is_pruned_only_once_its_trashed_volume_is_seen_to_be_gone(tmp_path, state):
    world, disk = marked()
    volume = ("edge:" if state == "in another cluster" else "") + world.ref(disk)
    claim = Outcome("shop/persistentvolumeclaim/data", "uid", Fate.TRASHED, trashed=volume)
    folder = tmp_path / "20300101-000000-000a"
    folder.mkdir()
    (folder / RECEIPT).write_bytes(encode(Receipt(VERSION, folder.name, [], now(), "https://hub", objects=[claim])))
    if state != "in the trash":
        world.remove(disk)
    if state == "unread":
        world.see(Contact.UNREAD)

    prune(tmp_path, -1, 0, world.graph, "https://other" if state == "on another hub" else "https://hub")
    assert folder.exists() == (state != "purged")
