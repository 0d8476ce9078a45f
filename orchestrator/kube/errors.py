"""The errors of the Kubernetes client. None of them means that an object is absent."""

_LONGEST = 1000
_TRANSIENT = frozenset({408, 410, 429, 500, 502, 503, 504})


def _one_line(text: str) -> str:
    """Servers and plugins write these messages, so control characters must not reach a terminal."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: _LONGEST * 2]).split())
    return line if len(line) <= _LONGEST else line[:_LONGEST] + "..."


class KubeError(Exception):
    """`transient` says whether the same call may succeed later with nothing changed on our side."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(_one_line(message))
        self.transient = transient


class ApiError(KubeError):
    """The server, or a proxy before it, answered with an error.

    `name` is the object that the server says the error is about; it is empty for a proxy's or an unserved path's reply.
    """

    def __init__(
        self, status: int, reason: str, message: str, retry_after: float | None = None, *, name: str = ""
    ) -> None:
        label = f"{status} {reason}".strip()
        super().__init__(f"{message} ({label})" if message else f"HTTP {label}", transient=status in _TRANSIENT)
        self.status = status
        self.reason = _one_line(reason)
        self.message = _one_line(message)
        self.retry_after = retry_after
        self.name = name


class Unreachable(KubeError):
    """No usable answer: connection, TLS or timeout. A write may or may not have taken effect."""

    def __init__(self, message: str, *, transient: bool = True) -> None:
        super().__init__(message, transient=transient)


class CredentialsError(KubeError):
    """Credentials cannot be loaded. The message never quotes them."""
