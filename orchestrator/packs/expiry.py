"""Reads an object's Lifetime from an `expire` rule that matches it, and from the annotations that change its date."""

import math
from collections.abc import Callable
from functools import lru_cache

from orchestrator.core.model.expiry import EXPIRING, Lifetime
from orchestrator.core.model.policy_types import Level
from orchestrator.core.model.references import InputError
from orchestrator.core.model.times import parse_date, parse_duration
from orchestrator.packs.metadata import has_copied_annotations
from orchestrator.packs.record_draft import Draft
from orchestrator.packs.spelling import is_slip
from orchestrator.packs.tables import Table

_TTL_KEYS = ("unwind.dev/ttl", "janitor/ttl")
_KEYS = (*_TTL_KEYS, "unwind.dev/expires", "janitor/expires")


class Expire(Table, frozen=True):
    """Without `after`, only objects whose annotations give a date expire."""

    after: str | None = None
    notice: str = "1h"
    delete_data: bool = False

    def __post_init__(self) -> None:
        parse_duration(self.notice)
        if self.after is not None:
            _or_forever(parse_duration, self.after)


def read_lifetime(draft: Draft, expire: Expire, source: str) -> None:
    # A ReplicaSet's annotations are its Deployment's, and it goes with that.
    if has_copied_annotations(draft.record):
        return
    notice = parse_duration(expire.notice)
    try:
        date, reason = _date(draft, expire, source)
        lifetime = Lifetime(reason, date, notice, expire.delete_data)
    except InputError as error:
        lifetime = Lifetime(str(error), None, notice, False, unreadable=True)
    draft.facts.append(lifetime)
    draft.tags.append(EXPIRING)


def _date(draft: Draft, expire: Expire, source: str) -> tuple[float | None, str]:
    """Returns the date and where it comes from. Annotations override the rule, and the latest of them wins."""
    if always := next((ruling for ruling in draft.record.rulings if ruling.level is Level.BUILT_IN), None):
        return math.inf, f"protected by {always.source}"
    _refuse_near_misses(draft)
    created = parse_date(draft.metadata.get("creationTimestamp") or "")
    dates = []
    for key in _KEYS:
        if (text := draft.annotations.get(key)) is not None:
            try:
                date = (
                    created + _or_forever(parse_duration, text) if key in _TTL_KEYS else _or_forever(parse_date, text)
                )
            except InputError as error:
                raise InputError(f"annotation {key}: {error}") from None
            dates.append((date, f"{source}, with annotation {key}: {text.strip()[:100]}"))
    if dates:
        return max(dates)
    if expire.after is None:
        return None, f"{source}, with no annotation that gives a date"
    return created + _or_forever(parse_duration, expire.after), f"{source}, after {expire.after}"


def _refuse_near_misses(draft: Draft) -> None:
    """Raises InputError for a mistyped key, since its author may have meant to extend the date."""
    for key in draft.annotations:
        if (meant := _meant(key)) and meant != key:
            raise InputError(f"annotation {key} means nothing to Unwind: did you mean {meant}?")
    for key in draft.record.labels:
        if (meant := _meant(key)) and meant not in draft.annotations:
            raise InputError(f"label {key} has no effect: {meant} must be an annotation")


@lru_cache(maxsize=4096)
def _meant(key: str) -> str | None:
    return next((known for known in _KEYS if is_slip(key.lower(), known)), None)


def _or_forever(parse: Callable[[str], float], text: str) -> float:
    return math.inf if text.strip().lower() == "forever" else parse(text.strip())
