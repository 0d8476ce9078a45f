"""Exit codes. They are public."""

from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1  # failed, timed out, or blocked after a write
    USAGE = 2
    REFUSED = 3  # nothing changed
    KEPT = 4  # done, but a named target had to be kept


class Stop(Exception):
    """Ends a command with one message."""

    def __init__(self, code: Exit, message: str) -> None:
        super().__init__(message)
        self.code = code
