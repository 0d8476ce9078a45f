"""The expiry decision, alone and under any sequence of edits, downtime and clock jumps."""

import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from orchestrator.core.model.expiry import (
    ExpiryState,
    ExpiryVerdict,
    Lifetime,
    Notice,
    Now,
    RunOptions,
    Terms,
    decide,
    give_notice,
)

LIFETIME = Lifetime("a rule", date=1000, notice=100)
ON_TIME = give_notice(LIFETIME.terms, Now(900, 0))
LATE = give_notice(LIFETIME.terms, Now(5000, 0))


@pytest.mark.parametrize(
    ("notice", "now", "verdict"),
    [
        (None, Now(899, 0), ExpiryVerdict(ExpiryState.SCHEDULED, 1000, 1)),
        (None, Now(900, 0), ExpiryVerdict(ExpiryState.UNANNOUNCED, 1000)),
        (None, Now(5000, 0), ExpiryVerdict(ExpiryState.UNANNOUNCED, 5100)),
        (ON_TIME, Now(999, 99), ExpiryVerdict(ExpiryState.ANNOUNCED, 1000, 1)),
        (ON_TIME, Now(1000, 100), ExpiryVerdict(ExpiryState.DUE, 1000)),
        (
            ON_TIME,
            Now(9e9, 40),
            ExpiryVerdict(ExpiryState.ANNOUNCED, 1000, 60),
        ),  # downtime, or a clock that jumped forwards
        (ON_TIME, Now(0, 9e9), ExpiryVerdict(ExpiryState.ANNOUNCED, 1000, 1000)),  # a clock that jumped back
        (LATE, Now(5099, 9e9), ExpiryVerdict(ExpiryState.ANNOUNCED, 5100, 1)),
        (replace(ON_TIME, started=True), Now(9e9, 9e9), ExpiryVerdict(ExpiryState.STARTED, 1000)),
        (replace(ON_TIME, started=True), Now(0, 0), ExpiryVerdict(ExpiryState.STARTED, 1000)),
    ],
)
def test_the_verdict(notice, now, verdict):
    assert decide(LIFETIME, notice, now) == verdict


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"date": 9000}, ExpiryState.SCHEDULED),
        ({"date": 1001}, ExpiryState.UNANNOUNCED),
        ({"date": 10}, ExpiryState.UNANNOUNCED),
        ({"notice": 1}, ExpiryState.UNANNOUNCED),
        ({"options": RunOptions(delete_data=True)}, ExpiryState.UNANNOUNCED),
        ({"options": RunOptions(dependents="Delete")}, ExpiryState.UNANNOUNCED),
        ({"date": math.inf}, ExpiryState.NEVER),
        ({"date": None}, ExpiryState.NEVER),
        ({"unreadable": True}, ExpiryState.UNREADABLE),
        ({"reason": "the rule, renamed"}, ExpiryState.DUE),
    ],
)
def test_a_notice_counts_only_for_the_terms_that_it_announced(change, state):
    assert decide(replace(LIFETIME, **change), ON_TIME, Now(2000, 2000)).state is state


def test_a_notice_that_0_2_0_stored_keeps_its_terms():
    notice = msgspec.json.decode("[[1000.0, 100.0, true], 1000.0, 7.0, true]", type=Notice)
    assert notice == Notice(Terms(1000, 100, delete_data=True), 1000, 7, started=True)


_STEPS = st.one_of(
    st.tuples(st.sampled_from(["run", "down"]), st.integers(0, 300)),
    st.tuples(st.just("jump"), st.integers(-2000, 2000)),
    st.tuples(st.just("date"), st.integers(0, 1500)),
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(_STEPS, max_size=25))
def test_nothing_expires_early_or_twice_and_all_expires_in_the_end(steps):
    lifetime, notice, wall, uptime = LIFETIME, None, 0, 0
    on_notice, starts = 0, 0
    for kind, amount in [*steps, ("run", 10**6), ("run", 10**6)]:
        if kind == "date" and amount != lifetime.date:
            lifetime, notice, on_notice, starts = replace(lifetime, date=amount), None, 0, 0
        elif kind != "date":
            wall += amount
            uptime += amount * (kind == "run")
            on_notice += amount * (kind == "run" and notice is not None)
        verdict = decide(lifetime, notice, now := Now(wall, uptime))
        if verdict.state is ExpiryState.UNANNOUNCED:
            assert notice is None
            notice = give_notice(lifetime.terms, now)
            promised = verdict.not_before
        elif verdict.state is ExpiryState.DUE:
            assert wall >= promised >= lifetime.date and on_notice >= lifetime.notice
            notice, starts = replace(notice, started=True), starts + 1
    assert starts == 1
