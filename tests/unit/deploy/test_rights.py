"""For each set of values, the daemon's account has exactly the rights that the manual explains."""

import itertools
import re

import pytest
import yaml

from tests.support.install import chart_objects
from tests.support.paths import ROOT

OPTIONS = ("deferral", "requests", "helmHooks")
PLACES = {None: "cluster", "shop": "work", "unwind-system": "own", "default": "`default`"}


def granted(objects, account, places):
    """Each (place, verb, resource) of an account. A right that is limited to names has them in brackets."""
    roles = {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects if "rules" in obj}
    return {
        (places[binding["metadata"].get("namespace")], verb, name(group, resource, rule))
        for binding in objects
        if any(subject["name"] == account for subject in binding.get("subjects", ()))
        for rule in roles[binding["roleRef"]["kind"], binding["roleRef"]["name"]]["rules"]
        for verb, group, resource in itertools.product(rule["verbs"], rule["apiGroups"], rule["resources"])
    }


def name(group, resource, rule):
    whole = "*" if (group, resource) == ("*", "*") else f"*.{group}" if resource == "*" else resource
    return whole + "".join(f"[{each}]" for each in rule.get("resourceNames", ()))


def explained(heading, conditions):
    """The rights in the rows of a table whose `When` holds."""
    table = (ROOT / "docs" / "rights.md").read_text().split(f"## {heading}\n")[1].split("\n## ")[0]
    rights = set()
    for row in [line for line in table.split("\n") if line.startswith("|")][2:]:
        verbs, resources, place, when, why = (cell.strip() for cell in row.strip("|").split("|"))
        assert why
        if set(when.replace("`", "").split(", ")) <= {"always", *conditions}:
            rights |= set(itertools.product([place], verbs.split(", "), re.findall("`(.+?)`", resources)))
    return rights


@pytest.mark.parametrize(
    ("confined", "options"),
    [
        (confined, options)
        for confined in (False, True)
        for options in ((), *((option,) for option in OPTIONS), OPTIONS[confined:])
        if not (confined and "deferral" in options)
    ],
)
def test_the_manual_explains_each_right_on_the_hub(confined, options):
    values = [*(f"{option}.enabled=true" for option in options), *["namespaces={shop}"] * confined]
    rights = granted(chart_objects(*values), "unwind", PLACES)
    listed = explained("On the hub", [*options, *["confined"] * confined])
    assert rights == {("cluster" if place == "work" and not confined else place, *rest) for place, *rest in listed}


def test_the_manual_explains_each_right_in_a_remote_cluster():
    objects = list(yaml.safe_load_all((ROOT / "deploy" / "remote.yaml").read_text()))
    assert granted(objects, "unwind-remote", PLACES) == explained("In a remote cluster", ())


def test_by_default_it_may_not_get_impersonate_or_run_anything():
    rights = granted(chart_objects(), "unwind", PLACES)
    assert {resource for _, verb, resource in rights if verb in ("get", "impersonate")} == {"leases[unwind]"}
    assert not {"pods", "jobs", "*"} & {resource for _, verb, resource in rights if verb == "create"}


def test_confined_it_reads_no_secret_and_writes_only_its_own_objects_elsewhere():
    rights = granted(
        chart_objects("namespaces={shop}", "requests.enabled=true", "helmHooks.enabled=true"), "unwind", PLACES
    )
    everywhere = {(verb, resource) for place, verb, resource in rights if place == "cluster"}
    assert not {"*", "*.", "secrets"} & {resource for _, resource in everywhere}
    own = ("teardown", "remnant", "remotecluster", "deletionpolic", "tokenreviews", "subjectaccessreviews")
    written = {resource for verb, resource in everywhere if verb not in ("list", "watch")}
    assert all(resource.startswith(own) or resource.endswith("[unwind-guard]") for resource in written)
