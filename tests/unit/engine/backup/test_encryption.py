"""The key, the encrypted files, and edits to their readable copies."""

import json

import pyrage
import pytest
from pyrage.x25519 import Identity as Key

from orchestrator.core.model.references import InputError
from orchestrator.engine.backup.encryption import KeyNeeded, key_file, writing_key
from orchestrator.engine.backup.folders import FolderStore, Readable
from orchestrator.engine.backup.format import BackupEntry, Damaged, Fate, Identity, Index, Manifests, Reversal, encode
from orchestrator.engine.backup.reading import read_backup
from tests.support import manifests as m

NAME = "manifests/hub/00001.json"
WEB = "shop/deployment.apps/web"
PLAIN = {"name": "COLOUR", "value": "green"}
SECRET = {"name": "DB_PASSWORD", "value": "hunter2"}


@pytest.fixture(autouse=True)
def own_key(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("UNWIND_BACKUP_KEY", raising=False)


async def written(tmp_path, readable=Readable.NONE):
    container = {"name": "main", "image": "old", "env": [SECRET, PLAIN], "args": ["--token=hunter2", "--fast"]}
    items = [m.deployment("web", "shop", pod_spec={"containers": [container]}), m.configmap("plain", "shop")]
    items[0]["spec"]["password"] = "hunter2"
    blanked = Reversal({"spec": {"password": ""}}, {"spec": {"password": "hunter2"}})
    entries = [
        BackupEntry(WEB, "1", "deployments", 0, Fate.DELETED, changes=(blanked,)),
        BackupEntry("shop/configmap/plain", "2", "configmaps", 0, Fate.DELETED),
    ]
    store = FolderStore(tmp_path / "run", readable)
    await store.write(NAME, encode(Manifests("v1", "List", Index(1, Identity("hub", ""), entries, True), items)))
    return store


def container_of(manifest):
    return manifest["spec"]["template"]["spec"]["containers"][0]


async def test_the_only_file_is_in_the_age_format_and_the_key_is_private(tmp_path):
    store = await written(tmp_path)
    (file,) = (path for path in store.path.rglob("*") if path.is_file())
    key = Key.from_str(key_file().read_text().splitlines()[-1])
    assert file.read_bytes().startswith(b"age-encryption.org/v1\n")
    assert json.loads(pyrage.decrypt(file.read_bytes(), [key]))["kind"] == "List"
    assert key_file().stat().st_mode & 0o777 == 0o600
    assert str(writing_key()) == str(key)


async def test_a_missing_or_wrong_key_is_named_and_damage_is_not_blamed_on_it(tmp_path, monkeypatch):
    store = await written(tmp_path)
    public, text = str(writing_key().to_public()), key_file().read_text()
    key_file().unlink()
    with pytest.raises(KeyNeeded, match=f"{public}.*no key here.*UNWIND_BACKUP_KEY"):
        await read_backup(store, 1, public)
    assert not key_file().exists()
    other = writing_key().to_public()
    with pytest.raises(KeyNeeded, match=f"{public}.*{other}"):
        await read_backup(store, 1, public)

    monkeypatch.setenv("UNWIND_BACKUP_KEY", text.replace("\n", " \r\n"))
    assert len((await read_backup(store, 1, public)).objects) == 2
    file = store.path / f"{NAME}.age"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(Damaged, match="is damaged"):
        await read_backup(store, 1, public)


@pytest.mark.parametrize("text", ["", "# only a comment", "/path/to/key", "AGE-SECRET-KEY-1TRUNCATED"])
def test_a_malformed_key_is_refused_without_being_quoted(text, monkeypatch):
    monkeypatch.setenv("UNWIND_BACKUP_KEY", text)
    with pytest.raises(InputError, match="UNWIND_BACKUP_KEY") as raised:
        writing_key()
    assert "TRUNCATED" not in str(raised.value)
    assert not key_file().exists()


async def test_an_edit_to_the_readable_copy_counts_and_loses_no_value(tmp_path):
    store = await written(tmp_path, Readable.WITHOUT_SECRETS)
    file = store.path / NAME
    assert b"hunter2" not in file.read_bytes()
    document = json.loads(file.read_bytes())
    container = container_of(document["heldBack"][0])
    container |= {"image": "new", "env": container["env"][::-1], "args": ["--first", *container["args"]]}
    document["items"] = []
    file.write_text(json.dumps(document))

    backup = await read_backup(store)

    manifest = backup.objects[WEB].manifest
    expected = {
        "name": "main",
        "image": "new",
        "env": [PLAIN, SECRET],
        "args": ["--first", "--token=hunter2", "--fast"],
    }
    assert (container_of(manifest), manifest["metadata"]["annotations"]) == (expected, {})
    assert backup.objects["shop/configmap/plain"].manifest is None

    container["env"][1]["name"] = "RENAMED"
    file.write_text(json.dumps(document))
    with pytest.raises(Damaged, match="no clear place"):
        await read_backup(store)


@pytest.mark.parametrize("readable", [Readable.WITHOUT_SECRETS, Readable.WITH_SECRETS])
async def test_the_readable_copy_serves_without_the_key(tmp_path, readable):
    store = await written(tmp_path, readable)
    key_file().unlink()
    backup = await read_backup(store)
    assert "no key here" in backup.key_needed
    assert (SECRET in container_of(backup.objects[WEB].manifest)["env"]) == (readable is Readable.WITH_SECRETS)
