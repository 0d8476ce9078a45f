"""Plans whose target is a release."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB
from orchestrator.core.model.release import RELEASE, Release
from orchestrator.core.model.request import Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.ecosystem.helm import history_tag, release_tag
from tests.support import manifests as m
from tests.unit.packs.ecosystem.landscape import merged
from tests.unit.packs.test_volume_keys import CLAIM, PASSWORD, SERVER, bound
from tests.unit.packs.world import Outcome, World


def marks(name):
    return {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "shop"}


def revision(number):
    return m.secret(f"sh.helm.release.v1.web.v{number}", "shop", labels={"owner": "helm", "name": "web"})


APP = m.configmap("app", "shop", annotations=marks("web"))
SHOP = m.namespace("shop", annotations=marks("web"))


def plan(world, *members):
    release = Release(
        revisions=tuple(world.record(revision(number)).id for number in (1, 2)),
        members=frozenset(world.record(obj).id for obj in members),
        mark=release_tag(HUB, "shop", "web"),
        history=history_tag(HUB, "shop", "web"),
    )
    return Outcome(world, make_plan(world.graph, Request((Target(HUB, RELEASE, "shop", "web", release=release),))))


def test_the_record_outlasts_all_but_its_namespace():
    outcome = plan(World(SHOP, APP, revision(1), revision(2)), SHOP, APP)
    outcome.assert_order(APP, revision(1), revision(2), SHOP)
    assert outcome.reasons == []
    assert not outcome.waits(revision(2), SHOP)


def test_an_object_that_is_taken_over_after_the_release_was_read_stays():
    world = World(SHOP, m.configmap("app", "shop", annotations=marks("other")), revision(1), revision(2))
    assert plan(world, APP).step(APP) is None


def test_a_new_revision_stops_the_run():
    assert plan(World(SHOP, APP, *map(revision, (1, 2, 3))), APP).reasons == [Reason.RECREATED]


@pytest.mark.parametrize(
    ("reclaim", "claims", "action"),
    [("Retain", [CLAIM], Action.KEEP), ("Delete", [], Action.KEEP), ("Delete", [CLAIM], Action.DELETE)],
)
def test_a_releases_password_lasts_as_long_as_its_data_does(reclaim, claims, action):
    members = [merged(obj, {"metadata": {"annotations": marks("web")}}) for obj in (SERVER, PASSWORD, *claims)]
    world = bound(reclaim, revision(1), revision(2))
    world.add(*members)
    outcome = plan(world, *members)
    assert (outcome.action(SERVER), outcome.action(PASSWORD)) == (Action.DELETE, action)
