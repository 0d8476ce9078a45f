"""Classifies API errors, and turns a step's failure into a blocker."""

from orchestrator.core.model.commands import kubectl, unwind
from orchestrator.core.model.plan import Blocker
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.kube.errors import ApiError, KubeError

# An API server that has just started refuses everyone until it has loaded its RBAC rules.
_FORBIDDEN_TRIES = 6


class StepError(Exception):
    def __init__(self, record: Record, reason: Reason, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.blocker = Blocker(record.ref, reason, f"{record.ref}: {message}", remedy, frozenset({record.id}))


def is_conflict(error: KubeError) -> bool:
    """Whether a write failed on its UID or version precondition. A webhook's refusal can also be a 409."""
    if not isinstance(error, ApiError) or "admission webhook" in error.message:
        return False
    return error.status == 409 or (error.status == 422 and "metadata.uid" in error.message)


def is_missing(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.status == 404


def is_forbidden(error: KubeError) -> bool:
    """Whether RBAC refused, and not admission."""
    return (
        isinstance(error, ApiError) and error.status == 403 and " cannot " in error.message and "User " in error.message
    )


def step_error_for(record: Record, error: KubeError, failures: int) -> StepError:
    if is_forbidden(error) and failures >= _FORBIDDEN_TRIES:
        return StepError(record, Reason.FORBIDDEN, str(error), f"check with {kubectl('auth can-i delete', record)}")
    if isinstance(error, ApiError) and (not error.transient or "webhook" in error.message):
        return StepError(record, Reason.DENIED, str(error), f"see what refuses it: {unwind('why', record.ref)}")
    return StepError(record, Reason.UNREACHABLE, str(error))
