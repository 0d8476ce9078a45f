"""Decides when an object expires, from its rules and annotations, the notice that it was given, and the time.

Invariant: an object is Due only when its date has come and a notice of its current terms has run for its full time.
A notice is timed by uptime and not by the wall clock, so neither downtime nor a clock jump can shorten it.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import asdict

from orchestrator.core.model.links import Tag
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.times import parse_duration

# Offered by every record that has a Lifetime.
EXPIRING: Tag = ("expiring",)


def _first_of(*safest_first: str) -> Callable[[Iterable[str]], str]:
    return partial(min, key=safest_first.index)


def _longest(durations: Iterable[str]) -> str:
    return max(filter(None, durations), key=parse_duration, default="")


class RunOptions(Struct, frozen=True, kw_only=True, rename="camel"):
    """The fields of a Teardown's spec that an `expire` rule sets, each with the function that picks the safest value.

    Notices store these by position, so a new field goes last.
    """

    delete_data: Annotated[bool, all] = False
    dependents: Annotated[Literal["Block", "Wait", "Delete"], _first_of("Block", "Wait", "Delete")] = "Block"
    backup: Annotated[Literal["WithSecrets", "Manifests", "None"], _first_of("WithSecrets", "Manifests", "None")] = (
        "WithSecrets"
    )
    with_releases: Annotated[bool, all] = False
    with_claims: Annotated[bool, all] = False
    trash: Annotated[str, _longest] = ""

    @property
    def options(self) -> "RunOptions":
        """These fields alone, without those that a subclass adds."""
        return _safest_options([self])


def _safest_options(several: Sequence[RunOptions]) -> RunOptions:
    """Merges the options of several expiry rules, taking the safest value of each."""
    chosen: dict[str, Any] = {}
    for name, annotation in RunOptions.__annotations__.items():
        [pick_safest] = annotation.__metadata__
        chosen[name] = pick_safest(getattr(options, name) for options in several)
    # The trash is consent too, so it applies only if every rule gives some.
    if not all(options.trash or options.delete_data for options in several):
        chosen["trash"] = ""
    return RunOptions(**chosen)


class Terms(RunOptions, frozen=True, array_like=True):
    """What a notice announces. Any change to them needs a new notice."""

    date: float
    notice: float


class Lifetime(Struct, frozen=True):
    """A fact on each record that an `expire` rule matches."""

    reason: str  # where the date comes from
    date: float | None  # None if nothing gives one, and infinite for `forever`
    notice: float = 0
    options: RunOptions = RunOptions()
    unreadable: bool = False
    out_of_reach: str = ""  # why the rule may not expire an object in this place

    @property
    def terms(self) -> Terms | None:
        """None if the object does not expire."""
        if self.unreadable or self.date is None or math.isinf(self.date):
            return None
        return Terms(self.date, self.notice, **asdict(self.options))


class Now(Struct, frozen=True):
    wall: float
    uptime: float  # the seconds for which some leader has been running, over all restarts


class Notice(Struct, frozen=True, array_like=True):
    terms: Terms
    announced_date: float
    given_at: float  # in uptime
    started: bool = False  # its Teardown was made


class ExpiryState(StrEnum):
    SCHEDULED = "Scheduled"  # it is too soon for the notice
    UNANNOUNCED = "Unannounced"  # the notice should be given now
    ANNOUNCED = "Announced"
    DUE = "Due"  # its Teardown may be made now
    STARTED = "Started"
    NEVER = "Never"
    UNREADABLE = "Unreadable"


class ExpiryVerdict(Struct, frozen=True):
    state: ExpiryState
    not_before: float | None = None
    changes_in: float = math.inf  # the seconds until time alone changes the state


def lifetime_of(record: Record) -> Lifetime | None:
    """Combines a record's rules. The latest date, the longest notice and the safest options win.

    A rule that does not reach the object expires nothing, but still makes the terms of the others safer.
    """
    lifetimes = [fact for fact in record.facts if isinstance(fact, Lifetime)]
    if not lifetimes:
        return None
    reaching = [each for each in lifetimes if not each.out_of_reach]
    if not reaching:
        return Lifetime(lifetimes[0].out_of_reach, None)
    # A rule that cannot be read might have given a later date.
    if wrong := next((each for each in record.problems if each.reason is Reason.INVALID_POLICY), None):
        return Lifetime(wrong.message, None, unreadable=True)
    if all(each.date is None for each in reaching):
        lifetimes = reaching
    latest = max(lifetimes, key=lambda each: (each.unreadable, -math.inf if each.date is None else each.date))
    notice = max(each.notice for each in lifetimes)
    options = _safest_options([each.options for each in lifetimes])
    return Lifetime(latest.reason, latest.date, notice, options, latest.unreadable)


def decide(lifetime: Lifetime, notice: Notice | None, now: Now) -> ExpiryVerdict:
    """Returns how far an object's expiry has come, its date, and how long to wait before the next stage."""
    if (terms := lifetime.terms) is None:
        return ExpiryVerdict(ExpiryState.UNREADABLE if lifetime.unreadable else ExpiryState.NEVER)
    if notice is None or notice.terms != terms:
        if (wait := terms.date - terms.notice - now.wall) > 0:
            return ExpiryVerdict(ExpiryState.SCHEDULED, terms.date, wait)
        return ExpiryVerdict(ExpiryState.UNANNOUNCED, give_notice(terms, now).announced_date)
    if notice.started:
        return ExpiryVerdict(ExpiryState.STARTED, notice.announced_date)
    if (wait := max(notice.announced_date - now.wall, notice.given_at + terms.notice - now.uptime)) > 0:
        return ExpiryVerdict(ExpiryState.ANNOUNCED, notice.announced_date, wait)
    return ExpiryVerdict(ExpiryState.DUE, notice.announced_date)


def give_notice(terms: Terms, now: Now) -> Notice:
    return Notice(terms, max(terms.date, now.wall + terms.notice), now.uptime)
