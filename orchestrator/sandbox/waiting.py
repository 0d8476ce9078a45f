"""Polls a condition until it holds."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], T | None], what: str = "", *, timeout: float = 60) -> T:
    """Poll until `condition` returns something true, and return that. Raise TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or condition}; it last gave {result!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return result
