"""What a user sees over a week of small chores is the same from one command to the next."""

import yaml

from tests.support import manifests as m


def test_every_command_says_which_context_it_works_in(hub, ns, unwind):
    stuck = hub.api.create(m.configmap("stuck", ns, finalizers=["example.com/gone"]))
    hub.api.create(m.configmap("wrong", ns))
    hub.api.delete(stuck)
    deleted = unwind("delete", "-n", ns, "cm/wrong", "--yes").stdout
    heading = deleted.splitlines()[0]
    assert heading.startswith("Context hub (https://")

    assert heading in unwind("restore", deleted.split()[-1], "--yes").stdout
    assert heading in unwind("doctor", "-n", ns, expect=1).stdout
    assert heading in unwind("abandon", "-n", ns, "cm/stuck", "--force", "--yes").stdout


def test_undoing_a_wrong_delete(hub, ns, unwind):
    hub.api.create_all(m.configmap(name, ns) for name in ("first", "second"))
    first, second = (unwind("delete", "-n", ns, "cm", name, "--yes").stdout.split()[-1] for name in ("first", "second"))
    unwind("restore", first, "--yes")

    assert [each["run"] for each in yaml.safe_load(unwind("history", "-o", "yaml").stdout)][:2] == [second, first]
    assert yaml.safe_load(unwind("history", first, "-o", "yaml").stdout)["targets"] == [f"{ns}/configmap/first"]
    assert yaml.safe_load(unwind("restore", "last", "--yes", "-o", "yaml").stdout)["created"] == [
        f"{ns}/configmap/second"
    ]


def test_an_undo_does_not_advise_a_second_try_for_what_was_never_saved(hub, ns, unwind, tmp_path):
    hub.api.create(m.secret("key", ns, {"key": "value"}))
    run = unwind("delete", "-n", ns, "secret/key", "--yes", "--backup", tmp_path / "backup")
    # Only the readable copy is left, and that has no secret values.
    for path in (tmp_path / "backup").rglob("*.age"):
        path.unlink()
    assert unwind(*run.undo_arguments, "--yes", expect=4).stdout.endswith(
        'Not back: 1 object. See "Cannot come back".\n'
    )


def test_a_selection_that_is_empty_says_so(ns, unwind):
    assert f"  nothing matches {ns}/pod\n" in unwind("plan", "-n", ns, "pods", "--all").stdout
    assert f"  nothing matches {ns}/pod -l app=web\n" in unwind("plan", "-n", ns, "pods", "-l", "app=web").stdout
