"""Decides when an object expires, from its rules and annotations, the notice that it was given, and the time.

Invariant: an object is Due only when its date has come and a notice of its current terms has run for its full time.
A notice is timed by uptime and not by the wall clock, so neither downtime nor a clock jump can shorten it.
"""

import math
from enum import StrEnum

from msgspec import Struct

from orchestrator.core.model.links import Tag
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record

# Offered by every record that has a Lifetime.
EXPIRING: Tag = ("expiring",)


class Terms(Struct, frozen=True, array_like=True):
    """What a notice announces. Any change to them needs a new notice."""

    date: float
    notice: float
    delete_data: bool


class Lifetime(Struct, frozen=True):
    """A fact on each record that an `expire` rule matches."""

    reason: str  # where the date comes from
    date: float | None  # None if nothing gives one, and infinite for `forever`
    notice: float
    delete_data: bool
    unreadable: bool = False

    @property
    def terms(self) -> Terms | None:
        """None if the object does not expire."""
        if self.unreadable or self.date is None or math.isinf(self.date):
            return None
        return Terms(self.date, self.notice, self.delete_data)


class Now(Struct, frozen=True):
    wall: float
    uptime: float  # the seconds for which some leader has been running, over all restarts


class Notice(Struct, frozen=True, array_like=True):
    terms: Terms
    announced_date: float
    given_at: float  # in uptime
    started: bool = False  # its Teardown was made


class State(StrEnum):
    SCHEDULED = "Scheduled"  # it is too soon for the notice
    UNANNOUNCED = "Unannounced"  # the notice should be given now
    ANNOUNCED = "Announced"
    DUE = "Due"  # its Teardown may be made now
    STARTED = "Started"
    NEVER = "Never"
    UNREADABLE = "Unreadable"


class Verdict(Struct, frozen=True):
    state: State
    not_before: float | None = None
    changes_in: float = math.inf  # the seconds until time alone changes the state


def lifetime_of(record: Record) -> Lifetime | None:
    """Combines a record's rules. The latest date and longest notice win, and all must consent to deleting data."""
    lifetimes = [fact for fact in record.facts if isinstance(fact, Lifetime)]
    if not lifetimes:
        return None
    # A rule that cannot be read might have given a later date.
    if wrong := next((each for each in record.problems if each.reason is Reason.INVALID_POLICY), None):
        return Lifetime(wrong.message, None, 0, False, unreadable=True)
    latest = max(lifetimes, key=lambda each: (each.unreadable, -math.inf if each.date is None else each.date))
    notice, consent = max(each.notice for each in lifetimes), all(each.delete_data for each in lifetimes)
    return Lifetime(latest.reason, latest.date, notice, consent, latest.unreadable)


def decide(lifetime: Lifetime, notice: Notice | None, now: Now) -> Verdict:
    if (terms := lifetime.terms) is None:
        return Verdict(State.UNREADABLE if lifetime.unreadable else State.NEVER)
    if notice is None or notice.terms != terms:
        if (wait := terms.date - terms.notice - now.wall) > 0:
            return Verdict(State.SCHEDULED, terms.date, wait)
        return Verdict(State.UNANNOUNCED, give_notice(terms, now).announced_date)
    if notice.started:
        return Verdict(State.STARTED, notice.announced_date)
    if (wait := max(notice.announced_date - now.wall, notice.given_at + terms.notice - now.uptime)) > 0:
        return Verdict(State.ANNOUNCED, notice.announced_date, wait)
    return Verdict(State.DUE, notice.announced_date)


def give_notice(terms: Terms, now: Now) -> Notice:
    return Notice(terms, max(terms.date, now.wall + terms.notice), now.uptime)
