"""Which objects have a lifetime, and what rules and annotations make of it."""

import itertools
import math
from datetime import datetime

import pytest

from orchestrator.core.model.expiry import EXPIRING, Terms, lifetime_of
from tests.support import manifests as m
from tests.unit.packs.world import World, policy

CREATED = "2030-01-01T00:00:00Z"
HOUR, DAY = 3600, 86400
BORN = datetime.fromisoformat(CREATED).timestamp()


def rule(match=None, **expire):
    return {"match": match or {"types": ["namespaces"], "names": ["preview-*", "kube-*"]}, "expire": expire}


def lifetime(*rules, name="preview-1", kind=("v1", "Namespace"), **metadata):
    obj = m.manifest(*kind, name)
    obj["metadata"] |= {"creationTimestamp": CREATED, **metadata}
    world = World(obj, policies=[policy(*rules)] if rules else ())
    found = lifetime_of(world.record(obj))
    assert len(world.graph.tagged(EXPIRING)) == bool(found)
    return found


def test_an_annotation_expires_nothing_that_no_rule_matches():
    annotations = {"unwind.dev/ttl": "1s", "janitor/expires": "2001-01-01"}
    assert lifetime(annotations=annotations) is None
    assert lifetime(rule(after="1d"), name="shop", annotations=annotations) is None


@pytest.mark.parametrize(
    ("annotations", "after"),
    [
        ({}, 3 * DAY),
        ({"unwind.dev/ttl": " 1h30m\n"}, 1.5 * HOUR),
        ({"unwind.dev/expires": "2030-01-02T02:00:00+02:00"}, DAY),
        ({"unwind.dev/expires": "2030-01-02T00:00:00.000Z"}, DAY),
        ({"unwind.dev/expires": "forever"}, math.inf),
        ({"janitor/ttl": "120s"}, 120),
        ({"janitor/ttl": "5m"}, 300),
        ({"janitor/ttl": "0d"}, math.inf),
        ({"janitor/ttl": "0s", "unwind.dev/ttl": "1s"}, math.inf),
        ({"unwind.dev/ttl": "0s"}, 0),
        ({"janitor/ttl": "2w"}, 14 * DAY),
        ({"janitor/ttl": "Forever"}, math.inf),
        ({"janitor/expires": "2030-01-01T01:00:05Z"}, HOUR + 5),
        ({"janitor/expires": "2030-01-01T01:00"}, HOUR),
        ({"janitor/expires": "2030-01-09", "janitor/notified": "yes"}, 8 * DAY),
        ({"janitor/ttl": "1h", "unwind.dev/expires": "2030-01-03"}, 2 * DAY),
        ({"janitor/ttl": "forever", "unwind.dev/ttl": "1s"}, math.inf),
    ],
)
def test_annotations_change_the_date_and_the_latest_wins(annotations, after):
    assert lifetime(rule(after="3d"), annotations=annotations).date == BORN + after


@pytest.mark.parametrize(
    ("metadata", "said"),
    [
        *(
            ({"annotations": {"janitor/ttl": text}}, "not a duration")
            for text in ("", "7", "1M", "-1d", "3 days", "٣d")
        ),
        *(({"annotations": {"janitor/expires": text}}, "not a date") for text in ("01/02/2031", "1701011200", "3d")),
        ({"annotations": {"unwind.dev/ttl": "1s", "janitor/ttl": "never"}}, "annotation janitor/ttl: 'never'"),
        *(({"annotations": {"janitor/ttl": text}}, "kube-janitor ignores") for text in ("1h30m", "1.5h", "5ms", " 1h")),
        ({"annotations": {"janitor/expires": "2030-01-02T02:00:00+02:00"}}, "rename it to unwind.dev/expires"),
        ({"annotations": {"unwind.dev/expire": "2031-01-01"}}, "did you mean unwind.dev/expires?"),
        ({"labels": {"janitor/ttl": "30d"}}, "must be an annotation"),
        ({"creationTimestamp": None}, "not a date"),
    ],
)
def test_what_cannot_be_read_never_expires_and_says_why(metadata, said):
    found = lifetime(rule(after="3d"), **metadata)
    assert found.unreadable and found.terms is None and said in found.reason


def test_of_several_rules_the_safest_terms_win():
    found = lifetime(rule(after="1d", notice="5h", deleteData=True), rule(after="2d"))
    assert found.terms == Terms(BORN + 2 * DAY, 5 * HOUR)
    assert lifetime(rule(after="1d"), rule(after="forever")).terms is None
    assert lifetime(rule(after="1d"), rule(after="30 days")).unreadable


@pytest.mark.parametrize(
    ("field", "safest_first"),
    [("dependents", ["Block", "Wait", "Delete"]), ("backup", ["WithSecrets", "Manifests", "None"])],
)
def test_of_several_rules_the_safest_option_wins_and_an_unset_one_is_the_safest(field, safest_first):
    def chosen(*values):
        rules = [rule(after="1d", **({field: value} if value else {})) for value in values]
        return getattr(lifetime(*rules).terms, field)

    for one, other in itertools.product(safest_first, repeat=2):
        assert chosen(one, other) == min(one, other, key=safest_first.index)
        assert chosen(one, None) == safest_first[0]


def test_releases_and_claims_go_only_if_every_rule_says_so():
    both = rule(after="1d", withReleases=True, withClaims=True)
    terms = lifetime(both, rule(after="1d", withReleases=True)).terms
    assert (terms.with_releases, terms.with_claims) == (True, False)
    terms = lifetime(both, rule(after="1d", withClaims=True)).terms
    assert (terms.with_releases, terms.with_claims) == (False, True)


def test_an_age_counts_from_the_last_deployment_where_the_rule_says_so():
    def date(deployed, **others):
        found = lifetime(rule(after="3d", ageFrom="deployed"), annotations={"deployed": deployed, **others})
        return found.terms and found.date - BORN

    assert date("2030-01-11T00:00:00Z") == 13 * DAY
    assert date("2030-01-11T00:00:00Z", **{"janitor/ttl": "1d"}) == 11 * DAY
    assert date("2020-01-01T00:00:00Z") == 3 * DAY
    assert date("yesterday") is None
    assert lifetime(rule(after="3d", ageFrom="deployed")).date == BORN + 3 * DAY


@pytest.mark.parametrize("namespace", ["kube-system", "kube-flannel", "default", "unwind-system"])
def test_a_rule_reaches_into_a_system_namespace_only_by_naming_it(namespace):
    def found(*rules):
        return lifetime(*rules, kind=("apps/v1", "Deployment"), namespace=namespace)

    everywhere = {"types": ["deployments"]}
    named = everywhere | {"namespaces": [namespace]}
    for match in (everywhere, everywhere | {"namespaces": ["*"]}):
        left = found(rule(match, after="1d"))
        assert left.terms is None and f"does not name the system Namespace {namespace}" in left.reason
    assert found(rule(named, after="1d")).date == BORN + DAY
    # The rule that does not reach it gives it no date, and still postpones another's.
    assert found(rule(named), rule(everywhere, after="1d")).terms is None
    assert found(rule(named, after="1d"), rule(everywhere, after="forever")).terms is None


def test_a_rule_without_an_age_expires_only_what_is_annotated():
    assert lifetime(rule()).terms is None
    assert lifetime(rule(), annotations={"janitor/ttl": "1d"}).terms == Terms(BORN + DAY, HOUR)
    assert lifetime(rule(), rule(after="2d")).date == BORN + 2 * DAY


def test_system_namespaces_and_a_deployments_replica_sets_never_expire():
    assert lifetime(rule(after="1d"), name="kube-system", annotations={"janitor/ttl": "1s"}).terms is None
    copied = {"namespace": "shop", "labels": {"pod-template-hash": "1"}, "annotations": {"janitor/ttl": "1s"}}
    assert lifetime(rule({"types": ["replicasets"]}), kind=("apps/v1", "ReplicaSet"), **copied) is None


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (rule({"namespaces": ["preview-*"]}, after="1d"), "must name its types"),
        (rule({"types": ["pods", "*.acme.io"]}, after="1d"), "must name its types"),
        (rule({"types": ["pods"], "whenDeleting": ["namespaces"]}, after="1d"), "whenDeleting works only"),
        (rule(after="1d", notice="forever"), "not a duration"),
        (rule(after="1d", dependents="delete"), "Invalid enum value 'delete'"),
        (rule(after=3), "Expected `str"),
        (rule(ttl="3d"), "unknown field `ttl`"),
    ],
)
def test_a_wrong_rule_is_a_fault(wrong, said):
    assert said in World(policies=[policy(wrong)]).reader.faults["rules"]
