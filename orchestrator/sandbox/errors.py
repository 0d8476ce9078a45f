"""The sandbox's errors."""


class SandboxError(Exception):
    """The sandbox cannot do what was asked; the message says why."""


class ApiError(SandboxError):
    """The API server answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message
