"""Namespaces, CRDs and hosted clusters go last."""

import pytest

from orchestrator.core.model.coverage import Contact, Gap
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Ref
from tests.unit.core.world import actions, deleted, noted, pre_deletes, reasons, waits


@pytest.fixture
def host(world):
    world.view("edge", host=Ref("fleet", "edge"), host_seen=True)
    world.add("edge:ns/kube-system")
    return world.add("fleet/edge", operated=True)


def test_the_inert_rest_goes_with_its_namespace(world):
    for text in ("ns/a", "cm/inert", "cm/db", "deploy/web"):
        world.add(text)
    world.add("cm/app", depends_on="cm/db")
    world.add("cm/data", data="true")
    world.add("widget/operated", operated=True)
    plan = world.plan("ns/a", delete_data=True)
    assert actions(plan)["inert"] == "contained"
    assert waits(plan, "a") == {"db", "web", "app", "data", "operated"}


def test_an_operators_objects_go_before_what_is_beside_them(world):
    world.add("ns/a")
    world.add("deploy/operator")
    world.add("widget/operated", operated=True)
    world.add("deploy/user", depends_on="widget/operated")
    assert deleted(world.plan("ns/a")) == ["user", "operated", "operator", "a"]


def test_an_outsider_holds_the_namespace_of_an_inert_object(world):
    world.add("ns/a")
    world.add("cm/inert")
    world.add("b/cm/outsider", depends_on="a/cm/inert")
    plan = world.plan("ns/a")
    assert reasons(plan) == [Reason.DEPENDENT] and waits(plan, "a") == {"outsider"}


def test_a_crd_goes_after_its_objects_in_every_namespace(world):
    for text in ("crd/widgets.example.com", "a/widget/one", "b/widget/two", "edge:widget/far"):
        world.add(text)
    assert deleted(world.plan("crd/widgets.example.com")) == ["one", "two", "widgets.example.com"]


def test_a_dead_api_refuses_a_namespace_unless_it_goes_too(world):
    world.add("ns/a")
    world.add("apiservice/v1.dead.io")
    world.view("hub", gaps=(Gap("dead.io", "no endpoints", version="v1"),))
    assert reasons(world.plan("ns/a")) == [Reason.UNLISTABLE]
    plan = world.plan("ns/a", "apiservice/v1.dead.io")
    assert not plan.blockers and waits(plan, "a") == {"v1.dead.io"}


def test_a_hosted_cluster_loses_only_what_holds_something_outside(world, host):
    world.add("edge:cm/inert")
    world.add("edge:bucket/files", controller=world.add("edge:cm/maker"))
    world.add("edge:cm/slice", controller=world.add("edge:cm/user", depends_on="bucket/files"))
    plan = world.plan("fleet/edge", delete_data=True)
    assert not plan.blockers and deleted(plan) == ["user", "maker", "files", "edge"]
    assert actions(plan)["inert"] == actions(plan)["slice"] == "contained" and not pre_deletes(plan, "user")


def test_what_a_hosted_workload_needs_waits_for_its_pods(world, host):
    world.add("cm/db")
    world.add("edge:pod/web-0", controller=world.add("edge:deploy/web", depends_on="hub:a/cm/db"))
    assert deleted(world.plan("fleet/edge", "cm/db"))[:2] == ["web", "web-0"]


def test_anything_kept_inside_keeps_the_host(world, host):
    world.add("edge:cm/kept", policy="Retain")
    world.add("edge:bucket/files")
    assert actions(world.plan("fleet/edge")) == {"edge": "keep", "kept": "keep"}


def test_anything_protected_inside_refuses(world, host):
    world.add("edge:cm/precious", policy="Protect")
    assert reasons(world.plan("fleet/edge")) == [Reason.PROTECTED]


def test_a_cluster_holds_nothing_once_its_host_is_gone(world, host):
    world.add("cm/vpc")
    world.add("edge:cm/app", depends_on="hub:a/cm/vpc")
    world.view("edge", contact=Contact.LOST)
    assert Reason.DEPENDENT in reasons(world.plan("cm/vpc"))
    world.graph.remove(host.id)
    plan = world.plan("cm/vpc")
    assert not plan.blockers and noted(plan, "is gone with its host")
