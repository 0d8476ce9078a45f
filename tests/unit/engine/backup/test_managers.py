"""Handing fields back to their managers."""

from orchestrator.engine.backup.managers import handed_back, saved_managers


def entry(manager, *keys, operation="Apply", **more):
    fields = {"f:data": {key if key == "." else f"f:{key}": {} for key in keys}}
    return {"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields, **more}


def ours(*keys):
    return entry("unwind", *keys, operation="Update")


def test_a_field_that_someone_has_written_since_stays_theirs():
    saved = [entry("helm", ".", "a", "taken", "shared"), entry("gone", "taken")]
    live = [ours("a", "shared", "default"), entry("operator", "taken", "shared")]
    assert handed_back(saved, live, {}) == [live[1], entry("helm", ".", "a", "shared")]


def test_a_manager_that_has_written_again_keeps_both():
    assert handed_back([entry("helm", "a")], [ours("a"), entry("helm", "b")], {}) == [entry("helm", "a", "b")]


def test_what_the_run_patched_is_saved_with_the_manager_that_had_it():
    earlier = (entry("helm", "a", "switch"),)
    status = entry("operator", "x", subresource="status")
    obj = {"metadata": {"managedFields": [entry("helm", "a"), ours("switch", "note"), status]}}
    assert saved_managers(obj, earlier) == earlier
