"""Decodes replies. Anything that is not clearly the expected answer is an error, never an empty result."""

import contextlib
import email.utils
import time
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from orchestrator.kube.errors import ApiError, KubeError

_LONGEST_RETRY_AFTER = 60.0

_T = TypeVar("_T")


class _Details(msgspec.Struct, rename="camel"):
    name: str = ""
    retry_after_seconds: float | None = None


class Status(msgspec.Struct):
    kind: str
    code: int = 500
    reason: str = ""
    message: str = ""
    details: _Details | None = None

    def error(self, retry_after: float | None = None) -> ApiError:
        details = self.details or _Details()
        wait = details.retry_after_seconds if retry_after is None else retry_after
        wait = None if wait is None else max(0.0, min(wait, _LONGEST_RETRY_AFTER))
        return ApiError(self.code, self.reason, self.message, wait, name=details.name)


@dataclass(slots=True, repr=False)
class Reply:
    status: int
    body: bytes
    etag: str = ""
    date: str = ""

    def decode(self, shape: type[_T]) -> _T:
        return decode(self.body, shape)


def decode(data: bytes | msgspec.Raw, shape: type[_T]) -> _T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError):
        raise unexpected() from None


def unexpected() -> KubeError:
    return KubeError("the reply is not what a Kubernetes API server sends; is a proxy in the way?", transient=True)


def api_error(code: int, phrase: str, body: bytes, retry_after: str | None) -> ApiError:
    """Build the error for an HTTP failure. A proxy's page is not quoted: it may echo the request's headers."""
    status = Status("Status", reason=phrase)
    with contextlib.suppress(KubeError):
        if (sent := decode(body, Status)).kind == "Status":
            status = sent
    status.code = code
    return status.error(_seconds(retry_after))


def _seconds(header: str | None) -> float | None:
    if not header:
        return None
    try:
        return (
            float(header) if header.isdigit() else email.utils.parsedate_to_datetime(header).timestamp() - time.time()
        )
    except ValueError:
        return None
