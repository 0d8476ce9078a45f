import pytest

from orchestrator.core.model.fields import Check, find, parse_path
from orchestrator.core.model.patches import contains_patch, inverse_patch
from orchestrator.core.model.references import InputError

OBJECT = {
    "metadata": {"annotations": {"example.com/key": "v"}},
    "spec": {"on": False, "none": None, "items": [{"name": "a", "ok": True}, {"name": "b"}, "odd", None]},
}


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("spec.on", [False]),
        ("spec.none", []),
        ("spec.items[*].name", ["a", "b"]),
        ("spec.items[1].name", ["b"]),
        ("spec.items[9]", []),
        ("spec.items[ok=true].name", ["a"]),
        ('metadata.annotations["example.com/key"]', ["v"]),
        ("metadata.annotations[*]", ["v"]),
        ("spec.on.deeper[0]", []),
    ],
)
def test_a_path_finds_what_fits(path, found):
    assert find(OBJECT, path) == found


@pytest.mark.parametrize("path", ["", "spec..x", "spec.", "spec[", "spec[x]", "spec x"])
def test_a_wrong_path_is_refused(path):
    with pytest.raises(InputError, match="not a field path"):
        parse_path(path)


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        (Check("spec.on", "in", ("false",)), True),
        (Check("spec.missing", "in", ("false",)), False),
        (Check("spec.items[*].name", "in", ("a",)), False),
        (Check("spec.missing", "notIn", ("true",)), True),
        (Check("spec.on", "present"), True),
        (Check("spec.none", "absent"), True),
        (Check("spec.on", "changed"), True),
        (Check("spec.items[0].name", "changed"), False),
    ],
)
def test_checks(check, holds):
    assert check.holds(OBJECT, {"spec.on": ["true"], "spec.items[0].name": ["a"]}) is holds


def test_a_patch_can_be_read_back_and_inverted():
    patch = {"spec": {"on": True, "new": {"x": 1}}}
    inverse = inverse_patch(OBJECT, patch)
    assert inverse == {"spec": {"on": False, "new": {"x": None}}}
    assert contains_patch(OBJECT, inverse) and not contains_patch(OBJECT, patch)
