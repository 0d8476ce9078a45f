"""Retries failed calls, with backoff."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

import tenacity

from orchestrator.kube.errors import ApiError, KubeError

_ATTEMPTS = 5
_THROTTLED_ATTEMPTS = 10
# No attempt begins later than this many seconds after the first. A server that answers gets longer.
_PATIENCE_UNANSWERED = 3.0
_PATIENCE_ANSWERED = 10.0
_PATIENCE_THROTTLED = 65.0

_T = TypeVar("_T")


def backoff(failures: int, error: BaseException | None = None, *, longest: float = 10.0) -> float:
    """Return a jittered, exponential delay, plus any Retry-After."""
    asked = error.retry_after if isinstance(error, ApiError) else None
    return (asked or 0.0) + min(longest, 0.05 * 2.0 ** min(failures, 20)) * random.uniform(0.5, 1.0)


async def retry(
    attempt: Callable[[], Awaitable[_T]], first: KubeError, spent: float, observe: Callable[[KubeError], None] | None
) -> _T:
    """Retry a call whose first attempt failed after `spent` seconds. Calls that succeed at once skip tenacity."""
    error = first

    def stop(state: tenacity.RetryCallState) -> bool:
        if not isinstance(error, ApiError):
            attempts, patience = _ATTEMPTS, _PATIENCE_UNANSWERED
        elif error.status == 429:
            attempts, patience = _THROTTLED_ATTEMPTS, _PATIENCE_THROTTLED
        else:
            attempts, patience = _ATTEMPTS, _PATIENCE_ANSWERED
        next_start = spent + (state.seconds_since_start or 0.0) + state.upcoming_sleep
        return state.attempt_number >= attempts or next_start > patience

    trials = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(_is_retryable),
        wait=lambda state: backoff(state.attempt_number, error, longest=2.0),
        stop=stop,
        before_sleep=lambda _: observe(error) if observe else None,
        reraise=True,
    )
    async for trial in trials:
        with trial:
            if trial.retry_state.attempt_number == 1:
                raise first
            try:
                return await attempt()
            except KubeError as latest:
                error = latest
                raise
    raise error


def _is_retryable(error: BaseException) -> bool:
    # An expired version stays expired: the caller has to start its list again.
    return (
        isinstance(error, KubeError) and error.transient and not (isinstance(error, ApiError) and error.status == 410)
    )
