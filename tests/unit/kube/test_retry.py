"""What a call with retries returns, and what it leaves behind."""

import gc
import weakref

from orchestrator.kube.errors import Unreachable
from orchestrator.kube.retry import with_retries


class FlakyCall:
    def __init__(self, failures):
        self.failures = failures

    async def attempt(self):
        if self.failures:
            self.failures -= 1
            raise Unreachable("no answer in time")
        return "answered"

    def seconds_tried(self):
        return 0.0


async def test_a_transient_error_is_observed_and_tried_again():
    call = FlakyCall(failures=1)
    observed = []

    assert await with_retries(call.attempt, call.seconds_tried, observed.append) == "answered"
    assert [str(error) for error in observed] == ["no answer in time"]


async def test_a_finished_call_is_freed_without_a_garbage_collection():
    call = FlakyCall(failures=0)
    alive = weakref.ref(call)
    gc.disable()
    try:
        await with_retries(call.attempt, call.seconds_tried, None)
        del call
        assert alive() is None
    finally:
        gc.enable()
