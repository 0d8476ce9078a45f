"""Fields whose value forbids deletion."""

import pytest

from orchestrator.packs.evidence.protection import find_protections


@pytest.mark.parametrize(
    ("spec", "lifted"),
    [
        ({"terminationPolicy": "DoNotTerminate"}, {"terminationPolicy": "Delete"}),
        ({"deletionPolicy": "DoNotTerminate"}, {"deletionPolicy": "Delete"}),
        ({"settings": {"deletionProtectionEnabled": True}}, {"settings": {"deletionProtectionEnabled": False}}),
        ({"preventDestroy": True}, {"preventDestroy": False}),
        ({"terminationPolicy": "WipeOut"}, None),
        ({"deletionPolicy": "Retain"}, None),
        ({"deletionProtection": False}, None),
        ({"defaultAction": "Deny"}, None),
        ({"backup": {"enabled": False, "deletionProtection": True}}, None),
        ({"labels": {"deletion-protection": True}}, None),
    ],
)
def test_only_a_value_that_forbids_deletion_is_protection(spec, lifted):
    assert [switch.patch["spec"] for switch in find_protections(spec, {})] == ([lifted] if lifted else [])


def test_the_value_that_lifts_it_is_one_that_the_schema_allows():
    schema = {"properties": {"deletionPolicy": {"enum": ["Prevent", "Allow"]}}}
    (switch,) = find_protections({"deletionPolicy": "Prevent"}, schema)
    assert switch.summary == "set spec.deletionPolicy to Allow"
