"""Durations and dates as users write them. An instant is a count of seconds since the epoch."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from orchestrator.core.model.references import InputError

_PART = re.compile(r"(\d{1,20}(?:\.\d{1,20})?)(ms|s|m|h|d|w)", re.ASCII)
_DURATION = re.compile(rf"(?:{_PART.pattern})+", re.ASCII)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
# About thirty years, which keeps every sum of a date and a duration printable.
_LONGEST = 1e9
_LATEST = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_DATE_FORMATS = ("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z", "%Y-%m-%dT%H:%M", "%Y-%m-%d")


def parse_duration(text: str) -> float:
    """Returns the seconds. Raises InputError. Units are lower case, because `1M` could mean a month."""
    if not _DURATION.fullmatch(text):
        raise InputError(f"{text[:100]!r} is not a duration such as 90s, 1h30m or 3d")
    return min(sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text)), _LONGEST)


def parse_date(text: str) -> float:
    """Returns the instant. A date with no zone is in UTC. Raises InputError."""
    for form in _DATE_FORMATS:
        with suppress(ValueError):
            date = datetime.strptime(text, form)
            return min(date.replace(tzinfo=date.tzinfo or UTC).timestamp(), _LATEST)
    raise InputError(f"{text[:100]!r} is not a date such as 2030-01-31T18:00:00Z, 2030-01-31T18:00 or 2030-01-31")


def format_date(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
