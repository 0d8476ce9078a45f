"""Decides whether and when a failed call is tried again."""

import random
from collections.abc import Awaitable, Callable
from typing import TypeVar, cast

import tenacity

from orchestrator.kube.errors import ApiError, KubeError

_ATTEMPTS = 5
_THROTTLED_ATTEMPTS = 10
# No attempt begins once a call has been tried for this many seconds. A server that answers gets longer.
_PATIENCE_UNANSWERED = 3.0
_PATIENCE_ANSWERED = 10.0
_PATIENCE_THROTTLED = 65.0

_T = TypeVar("_T")


def backoff(failures: int, error: BaseException | None = None, *, longest: float = 10.0) -> float:
    """Returns a jittered, exponential delay, plus any Retry-After."""
    asked = error.retry_after if isinstance(error, ApiError) else None
    return (asked or 0.0) + min(longest, 0.05 * 2.0 ** min(failures, 20)) * random.uniform(0.5, 1.0)


async def with_retries(
    attempt: Callable[[], Awaitable[_T]],
    seconds_tried: Callable[[], float],
    observe: Callable[[KubeError], None] | None,
) -> _T:
    """Makes the attempts of one call. `observe` sees each error that is about to be retried.

    `seconds_tried` stands in for tenacity's own clock, which would count the wait behind other calls.
    """

    def stop(state: tenacity.RetryCallState) -> bool:
        attempts, patience = _limits(_error(state))
        return state.attempt_number >= attempts or seconds_tried() + state.upcoming_sleep > patience

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(_is_retryable),
        wait=lambda state: backoff(state.attempt_number, _error(state), longest=2.0),
        stop=stop,
        before_sleep=(lambda state: observe(_error(state))) if observe else None,
        reraise=True,
    )
    try:
        async for catching_errors in retrying:
            with catching_errors:
                return await attempt()
    finally:
        # The policy's state refers back to it, which would keep the whole call alive until a garbage collection.
        vars(retrying).clear()
    raise AssertionError("tenacity raises the last error when it stops")


def _error(state: tenacity.RetryCallState) -> KubeError:
    assert state.outcome is not None
    return cast(KubeError, state.outcome.exception())


def _limits(error: KubeError) -> tuple[int, float]:
    if not isinstance(error, ApiError):
        return _ATTEMPTS, _PATIENCE_UNANSWERED
    if error.status == 429:
        return _THROTTLED_ATTEMPTS, _PATIENCE_THROTTLED
    return _ATTEMPTS, _PATIENCE_ANSWERED


def _is_retryable(error: BaseException) -> bool:
    # An expired version stays expired: the caller has to start its list again.
    is_expired = isinstance(error, ApiError) and error.status == 410
    return isinstance(error, KubeError) and error.transient and not is_expired
