"""What users type and save."""

import json

import pytest

from orchestrator.cli.input.targets import read_duration, read_targets
from orchestrator.cli.options import TargetFlags
from orchestrator.core.model.references import InputError
from orchestrator.daemon.settings import Settings, load_settings
from tests.support.paths import ROOT

ONE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "one", "namespace": "shop"}}
TWO = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "two", "labels": {"app": "\U0001f600"}}}
YAML = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: one\n  namespace: shop\n"
YAML += "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: two}\n"


def read(tmp_path, content, namespace=None):
    path = tmp_path / "file.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(w.type, w.namespace, w.name) for w in read_targets(TargetFlags([], namespace, [str(path)]))]


@pytest.mark.parametrize(
    "content",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n"),
        YAML.encode("utf-16"),
        YAML.replace("  name: one", "  labels: {app: a, app: b}\n  name: first\n  name: one"),
        YAML.replace("  name: one", "  labels: {a: &n other, b: &n one}\n  name: *n"),
        f"---\n# Source: empty.yaml\n---\n{YAML}---\n...\n",
        json.dumps(ONE, indent="\t") + "\n" + json.dumps(TWO),
        "\ufeff" + json.dumps({"apiVersion": "v1", "kind": "List", "items": [ONE, TWO]}),
        json.dumps({"apiVersion": "v1", "kind": "ConfigMapList", "items": [{"metadata": ONE["metadata"]}]})
        + json.dumps(TWO),
        json.dumps(ONE) + "\n---\n" + json.dumps(TWO, ensure_ascii=False),
    ],
)
def test_manifests_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [(("", "ConfigMap"), "shop", "one"), (("apps", "Deployment"), "", "two")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no objects in"),
        ("Error: release not found\n", r"file.yaml:1: apiVersion is missing"),
        (YAML + "---\n- a\n", r"file.yaml:11: this is not a Kubernetes object"),
        (YAML.replace("name: one", "name: 010"), "not text: put it in quotes"),
        (YAML.replace("name: one", "generateName: one"), "metadata.name of a ConfigMap is missing"),
        (YAML.replace("name: one", "name: '${NAME}'"), "is not an object name"),
        (YAML.replace("  name: one", "\tname: one"), r"file.yaml:4"),
        (YAML.replace("---\n", ""), "duplicate key"),
        ("[" * 100_000, "nest"),
        ("[" + "[]," * 250_000, "limit of 200,000"),
        ("a: &x b\nc: &x [*x]\n", "complete anchor"),
        ("a0: &a0 [x,x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n},*a{n}]\n" for n in range(40)), "aliases expand"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_manifest_names_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_manifest_in_another_namespace_than_the_flag_is_refused(tmp_path):
    with pytest.raises(InputError, match="is in namespace shop, but -n says other"):
        read(tmp_path, YAML, "other")


@pytest.mark.parametrize(
    "targets",
    [
        TargetFlags([], None),
        TargetFlags([""], None),
        TargetFlags(["cm"], None),
        TargetFlags(["cm", ""], None),
        TargetFlags(["cm/a"], ""),
        TargetFlags(["cm"], None, selector=""),
        TargetFlags(["cm", "a"], None, selector="app=x"),
        TargetFlags(["cm", "secret/a"], None),
        TargetFlags(["cm/a", "b"], None),
        TargetFlags([], None, [""]),
        TargetFlags(["", "cm/a"], None),
        TargetFlags(["cm/a", ""], None, selector="app=x"),
        TargetFlags(["cm/a"], None, selector="app=x"),
        TargetFlags(["cm/a"], None, all_namespaces=True),
        TargetFlags([], None, everything=True, releases=["web"]),
    ],
)
def test_an_empty_or_muddled_target_never_means_more(targets):
    with pytest.raises(InputError):
        read_targets(targets)


def test_references_types_files_and_releases_mix(tmp_path):
    (path := tmp_path / "file.yaml").write_text(YAML)
    wanted = read_targets(TargetFlags(["cm", "a", "far/secret/b"], files=[str(path)], releases=["web"]))
    assert [each.name for each in wanted] == ["a", "b", "one", "two", "web"]


def test_durations():
    assert [read_duration(text) for text in ("90s", "1h30m", "1.5m", "0", "0s")] == [90, 5400, 90, None, None]
    for text in ("", "10", "ten", "-1s"):
        with pytest.raises(InputError, match="not a duration"):
            read_duration(text)


def test_the_example_settings_are_the_defaults():
    assert load_settings(str(ROOT / "config" / "daemon.yaml"), {}) == Settings()


def test_flags_override_settings_and_a_bare_off_is_off(tmp_path):
    (path := tmp_path / "settings.yaml").write_text("namespace: a\nguard: Off\npacks:\n#  - none\n")
    settings = load_settings(str(path), {"namespace": "b"})
    assert (settings.namespace, settings.guard_mode, settings.packs) == ("b", "Off", ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("namespace: a\ngaurd: Warn\n", r"settings.yaml:2: .*unknown field `gaurd`"),
        ("listen: localhost\n", "not HOST:PORT"),
        ("teardownSelector: a b\n", "not a label selector"),
        ("- a\n", "must be a map"),
    ],
)
def test_a_wrong_setting_names_its_cause(tmp_path, content, message):
    (path := tmp_path / "settings.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_settings(str(path), {})
