"""Every refusal and every cause has a test that follows its remedy."""

from orchestrator.core.explain.causes import Why
from orchestrator.core.model.reasons import Reason
from tests.cluster.daemon.tenants import test_remedies
from tests.cluster.remedies import test_blockers, test_causes, test_stopped_runs
from tests.cluster.storage import test_trash


def test_each_reason_has_a_case():
    modules = (test_blockers, test_causes, test_stopped_runs, test_remedies, test_trash)
    followed = {
        reason for module in modules for test in vars(module).values() for reason in getattr(test, "remedies", ())
    }
    # Protect is the one refusal that promises no way through.
    assert {*Reason, *Why} - followed - {Reason.PROTECTED} == set()
