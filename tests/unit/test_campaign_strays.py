"""Which writes in the audit log the fault campaign counts as belonging to no schedule."""

import pytest

from tests.faults.site import _is_expected
from tests.support.sandbox.audit import Write


@pytest.mark.parametrize(
    ("verb", "name", "status", "is_stray"),
    [
        ("create", "s7-0", 201, False),
        ("create", None, None, False),
        ("create", None, 400, False),
        ("create", None, 201, True),
        ("create", "other", 403, True),
        ("delete", "other", None, True),
        ("deletecollection", None, None, True),
    ],
)
def test_only_a_create_that_was_cut_short_may_lack_a_schedules_name(verb, name, status, is_stray):
    write = Write("unwind", None, verb, "v1", "configmaps", None, "lane-0", name, None, status, None)
    assert _is_expected(write) is not is_stray
