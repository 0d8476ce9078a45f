"""Users' packs, the examples that ship, and the reader of YAML."""

import json

import pytest
import yaml

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import InputError
from orchestrator.packs import documents
from orchestrator.packs.documents import parse_documents, read_file
from orchestrator.packs.loading import load_folders
from orchestrator.packs.reader import Reader
from tests.support import manifests as m
from tests.support.paths import ROOT
from tests.unit.packs.world import TYPES, World, policy

PACK = """\
name: acme
types:
  - groups: [acme.io]
    kinds: [Widget]
    needs:
      - {path: spec.secretName, kind: Secret}
    external:
      what: database
      data: true
      orphan: {patch: {spec: {keep: true}}}
"""
WIDGET = m.manifest("acme.io/v1", "Widget", "w", "shop", finalizers=["acme.io/x"], spec={"secretName": "key"})
SECRET = m.secret("key", "shop")


@pytest.fixture
def load(tmp_path):
    def load(content, name="acme.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_folders([tmp_path])

    return load


@pytest.mark.parametrize("source", ["folder", "policy"])
def test_a_users_pack_gives_order_consent_and_an_orphan_switch(load, source):
    given = {"packs": load(PACK)} if source == "folder" else {"policies": [policy(packs=[yaml.safe_load(PACK)])]}
    world = World(WIDGET, SECRET, **given)
    assert world.plan(WIDGET).reasons == [Reason.NO_CONSENT]
    outcome = world.plan(SECRET, WIDGET, orphan=("widget",))
    assert (outcome.reasons, outcome.action(WIDGET)) == ([], Action.ORPHAN)
    assert [wait.reason for wait in outcome.step(SECRET).after] == ["named in spec.secretName"]


def test_a_pack_that_names_no_switch_does_not_turn_orphan_into_delete(load):
    world = World(WIDGET, packs=load(PACK.partition("    external")[0]))
    assert world.plan(WIDGET, orphan=("widget",)).reasons == [Reason.NO_ORPHAN_SWITCH]


@pytest.mark.parametrize(
    ("spec", "reported", "reasons"),
    [
        ({"locked": True}, False, [Reason.DELETION_PROTECTION]),
        ({}, True, [Reason.DELETION_PROTECTION]),
        ({"locked": False}, True, []),
        ({}, False, []),
    ],
)
def test_protection_needs_consent_unless_its_owner_has_switched_it_off(load, spec, reported, reasons):
    packs = load(PACK + "    protection: [{path: spec.locked, observed: status.locked}]")
    world = World({**WIDGET, "spec": spec, "status": {"locked": reported}}, packs=packs)
    assert world.plan(WIDGET, delete_data=True).reasons == reasons


@pytest.mark.parametrize(("right", "typed"), [("Widget", "widgets"), ("Widget", "Wigdet"), ("acme.io", "acme.oi")])
def test_a_misspelt_type_blocks_the_type_that_it_resembles(load, right, typed):
    text = PACK.replace(right, typed)
    for given in ({"packs": load(text)}, {"policies": [policy(packs=[yaml.safe_load(text)])]}):
        world = World(WIDGET, SECRET, **given)
        assert "did you mean Widget in 'acme.io'?" in world.plan(WIDGET).text
        assert world.plan(SECRET).reasons == []


@pytest.mark.parametrize(
    "content",
    [
        PACK.replace("\n", "\r\n").encode("utf-8-sig"),
        PACK.encode("utf-16"),
        f"---\n# nothing\n---\n{PACK}...\n",
        json.dumps(yaml.safe_load(PACK), indent="\t"),
    ],
)
def test_a_pack_reads_the_same_however_it_was_saved(load, content):
    assert load(content) == load(PACK)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PACK.replace("data:", "date:"), "acme.yaml:9: .*unknown field `date`"),
        (PACK.replace("[Widget]", "Widget"), "acme.yaml:4: Expected `array`"),
        (PACK.replace("acme.io]", "acme.io/v1]"), "acme.yaml:3: .*not an API group"),
        (PACK + "      data: false\n", "acme.yaml:11: duplicate key 'data', first on line 9"),
        (PACK.replace("    kinds", "\tkinds"), "acme.yaml:4: "),
        (PACK.replace("database", "café").encode("latin-1"), "acme.yaml:8: not UTF-8"),
        (PACK.replace("[Widget]", "[*Widget]"), "acme.yaml:4: .*quote it"),
        ("", "holds no pack"),
        ("name: acme\ntypes:\n\t- kinds: [A]", "acme.yaml:3: .*a tab cannot indent"),
        ("name: acme\n", "neither types nor keep"),
        ("name: !!python/object/apply:os.getpid []", "acme.yaml:1: could not determine a constructor"),
    ],
)
def test_a_wrong_pack_is_refused_with_its_line(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_folder_that_does_not_exist_is_an_error_and_hidden_files_are_passed_over(load, tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_folders([tmp_path / "pakcs"])
    assert load("not: a pack", ".hidden.yaml") == []


def test_input_past_a_limit_is_refused(monkeypatch):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    for text, limit in ((bomb, "aliases expand"), ("- " * 50_000, "nested deeper"), ("&a [*a]", "complete anchor")):
        with pytest.raises(InputError, match=limit):
            parse_documents(text.encode(), "input")
    monkeypatch.setattr(documents, "MAX_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB"):
        parse_documents(b" " * (2**20 + 1), "input")


def test_dates_stay_text():
    assert parse_documents(b"at: 2030-01-01", "input")[0].value == {"at": "2030-01-01"}


def test_the_examples_are_valid():
    policies = [document.value for path in (ROOT / "config/policies").glob("*.yaml") for document in read_file(path)]
    packs = load_folders([ROOT / "config/packs"])
    assert policies
    assert packs
    assert Reader(policies, packs, served=TYPES).faults == {}
