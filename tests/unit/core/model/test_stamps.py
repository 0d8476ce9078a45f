"""Each kind of stamp keeps the stored form that earlier releases wrote."""

import pytest

from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.stamps import (
    STAMP_ANNOTATION,
    ConnectionStamp,
    CopyStamp,
    KeptStamp,
    KeyStamp,
    PartStamp,
    decode_stamp,
    policy_of,
)

START = '{"target":{"type":"configmap","name":"a","namespace":"b","cluster":""},"uid":"u","owner":"o",'
NEED = '{"type":"secret","name":"c","namespace":"b","cluster":""}'


@pytest.mark.parametrize(
    ("rest", "kind", "policy"),
    [
        ('"on":"me"}', PartStamp, None),
        (f'"ownerCluster":"edge","needs":[{NEED}],"policy":"Orphan","on":"me"}}', PartStamp, Policy.ORPHAN),
        ('"collected":true,"on":"me"}', PartStamp, None),
        ('"kept":true,"controlled":false,"on":"me"}', KeptStamp, None),
        ('"kept":true,"opens":"volume","on":"me"}', KeyStamp, None),
        ('"policy":"Retain","on":"me"}', ConnectionStamp, Policy.RETAIN),
        ('"copyOf":"conn"}', CopyStamp, None),
    ],
)
def test_a_stored_stamp_opens_as_its_kind_and_is_written_back_unchanged(rest, kind, policy):
    stamp = decode_stamp({STAMP_ANNOTATION: START + rest}, "me")
    assert (type(stamp), policy_of(stamp), stamp.encode()) == (kind, policy, START + rest)
