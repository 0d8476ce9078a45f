"""A few seeds of the differential test. `python -m tests.differential` runs many."""

from tests.differential.comparison import compare
from tests.differential.site import Site
from tests.differential.stacks import Target


def test_unwind_is_never_worse_than_kubectl_or_helm():
    with Site() as site:
        verdicts = compare(site, range(30))
    assert {verdict.stack.target for verdict in verdicts} == set(Target)
    assert not "\n".join(str(verdict) for verdict in verdicts if verdict.faults)
