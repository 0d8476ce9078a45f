"""Reads an object's Lifetime from an `expire` rule that matches it, and from the annotations that change its date."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.expiry import EXPIRING, Lifetime, RunOptions
from orchestrator.core.model.policy_types import Level
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, InputError
from orchestrator.core.model.times import parse_date, parse_duration
from orchestrator.core.model.trash import check_trash
from orchestrator.packs.metadata import has_copied_annotations
from orchestrator.packs.record_draft import Draft
from orchestrator.packs.spelling import is_slip
from orchestrator.packs.tables import matches_any

_TTL_KEYS = ("unwind.dev/ttl", "janitor/ttl")
_DATE_KEYS = ("unwind.dev/expires", "janitor/expires")
_KEYS = (*_TTL_KEYS, *_DATE_KEYS)
# kube-janitor ignores a value of any other form, and so keeps the object.
_JANITOR_FORMS = {
    "janitor/ttl": re.compile(r"\d+[smhdw]\n?"),
    "janitor/expires": re.compile(r"[-\d]+(T\d+:\d+(:\d+Z)?)?"),
}


class Expire(RunOptions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Without `after`, only objects whose annotations give a date expire."""

    after: str | None = None
    age_from: str = ""  # the annotation that holds the time of the last deployment
    notice: str = "1h"

    def __post_init__(self) -> None:
        parse_duration(self.notice)
        if self.trash:
            check_trash(self.trash, self.backup)
        if self.after is not None:
            _or_forever(parse_duration, self.after)


class ExpiryReach(Struct, frozen=True):
    """A fact on each matching record: the remote clusters and system Namespaces in which its rule may delete."""

    source: str
    clusters: tuple[str, ...]
    namespaces: tuple[str, ...]
    own_namespace: str

    def why_not(self, record: Record) -> str:
        """Says why the rule may not delete this object. Returns nothing if it may."""
        if record.cluster != HUB and not matches_any(record.cluster, self.clusters):
            return f"{self.source} does not list cluster {record.cluster} in match.clusters"
        namespace = record.namespace
        is_system = namespace in ("default", self.own_namespace) or namespace.startswith("kube-")
        if is_system and namespace not in self.namespaces:
            return f"{self.source} does not name the system Namespace {namespace} in match.namespaces"
        return ""


def read_lifetime(draft: Draft, expire: Expire, reach: ExpiryReach) -> None:
    # A ReplicaSet's annotations are its Deployment's, and it goes with that.
    if has_copied_annotations(draft.record):
        return
    try:
        date, reason = _date(draft, expire, reach.source)
        lifetime = Lifetime(reason, date, parse_duration(expire.notice), expire.options)
    except InputError as error:
        lifetime = Lifetime(str(error), None, unreadable=True)
    draft.facts.append(replace(lifetime, out_of_reach=reach.why_not(draft.record)))
    draft.facts.append(reach)
    draft.tags.append(EXPIRING)


def drop_past_dates(manifest: dict[str, Any], now: float) -> list[str]:
    """Removes the annotations that would have a restored object deleted again at once, and returns their keys."""
    annotations = manifest["metadata"].get("annotations") or {}
    dropped = []
    for key in filter(annotations.__contains__, _DATE_KEYS):
        with suppress(InputError):
            if _or_forever(parse_date, annotations[key]) <= now:
                del annotations[key]
                dropped.append(key)
    return dropped


def _date(draft: Draft, expire: Expire, source: str) -> tuple[float | None, str]:
    """Returns the date and where it comes from. Annotations override the rule, and the latest of them wins."""
    if always := next((ruling for ruling in draft.record.rulings if ruling.level is Level.BUILT_IN), None):
        return math.inf, f"protected by {always.source}"
    _refuse_near_misses(draft)
    start = parse_date(draft.metadata.get("creationTimestamp") or "")
    if expire.age_from in draft.annotations:
        start = max(start, _read_annotation(draft, expire.age_from, parse_date))
    dates = []
    for key in draft.annotations.keys() & _KEYS:
        text = draft.annotations[key].strip()
        dates.append((_annotated_date(draft, key, start), f"{source}, with annotation {key}: {text[:100]}"))
    if dates:
        return max(dates)
    if expire.after is None:
        return None, f"{source}, with no annotation that gives a date"
    return start + _or_forever(parse_duration, expire.after), f"{source}, after {expire.after}"


def _annotated_date(draft: Draft, key: str, start: float) -> float:
    """Returns the date that one annotation gives. An age counts from `start`."""
    value = _read_annotation(draft, key, parse_duration if key in _TTL_KEYS else parse_date)
    if math.isinf(value) or (key == "janitor/ttl" and value == 0):
        return math.inf
    text = draft.annotations[key]
    if key in _JANITOR_FORMS and not _JANITOR_FORMS[key].fullmatch(text):
        own_key = key.replace("janitor/", "unwind.dev/")
        raise InputError(f"annotation {key}: kube-janitor ignores {text[:100]!r}; to apply it, rename it to {own_key}")
    return start + value if key in _TTL_KEYS else value


def _read_annotation(draft: Draft, key: str, parse: Callable[[str], float]) -> float:
    try:
        return _or_forever(parse, draft.annotations[key])
    except InputError as error:
        raise InputError(f"annotation {key}: {error}") from None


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
