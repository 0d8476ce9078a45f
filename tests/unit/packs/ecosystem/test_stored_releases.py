"""Plans for a Namespace that stores releases, and for the claims of StatefulSets."""

import pytest
from msgspec.structs import replace

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.plan import Action, Flag
from orchestrator.core.model.pre_deletes import Mark
from orchestrator.core.model.reasons import Reason
from orchestrator.core.planner.set_aside import SetAside
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.charts import hook, marked, stored_release, with_claim_template
from tests.unit.packs.ecosystem.landscape import Landscape, merged
from tests.unit.packs.ecosystem.releases import plan_with_releases, request_for
from tests.unit.packs.world import CATALOG, World, webhook

SHOP = m.namespace("shop")
ROLE = marked(m.role("reader"), "web", "shop")
APP = marked(m.configmap("app", "shop"), "web", "shop")
BACKUP = hook(m.job("backup", "shop"))


def installed(*objects):
    """A world in which Helm has installed the objects, and the release's record."""
    record = stored_release("web", "shop", *objects)
    plain = [obj for obj in objects if "helm.sh/hook" not in obj["metadata"].get("annotations", {})]
    return World(SHOP, record, *plain), record


def plan(world, record, **options):
    return plan_with_releases(world, [record], SHOP, **{"with_releases": True} | options)


def test_without_the_flag_the_plan_says_what_is_stranded_and_what_will_not_run():
    kept = merged(
        marked(m.role("kept"), "web", "shop"), {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}
    )
    world, record = installed(ROLE, APP, kept, BACKUP)
    outcome = plan(world, record, with_releases=False)
    assert (outcome.reasons, outcome.plan.hooks, outcome.step(ROLE)) == ([], [], None)
    assert outcome.plan.as_json()["notes"] == [
        "add --with-releases to uninstall what namespace/shop stores: Helm release web",
        "these hooks of Helm release web will not run: pre-delete hook shop/job.batch/backup",
        f"Helm release web would leave these behind, outside its Namespace: {world.ref(ROLE)}",
    ]


def test_a_releases_webhook_that_blocks_its_namespace_offers_the_flag():
    service = marked(m.service("check", "shop"), "web", "shop")
    world, record = installed(service, marked(webhook(service), "web", "shop"))
    assert [each.flags for each in plan(world, record, with_releases=False).plan.blockers] == [
        (Flag("--with-releases"),)
    ]
    assert plan(world, record).reasons == []


def test_the_objects_go_then_the_record_then_the_namespace():
    world, record = installed(ROLE, APP)
    outcome = plan(world, record)
    outcome.assert_order([ROLE, APP], record, SHOP)
    assert (outcome.reasons, outcome.plan.notes) == ([], [])


def test_the_digest_covers_outside_objects_and_hooks():
    world, record = installed(ROLE, BACKUP)
    digests = {plan(world, record).plan.digest, plan(world, record, no_hooks=True).plan.digest}
    digests.add(plan(world, stored_release("web", "shop", BACKUP)).plan.digest)
    digests.add(
        plan(world, stored_release("web", "shop", ROLE, merged(BACKUP, {"spec": {"parallelism": 2}}))).plan.digest
    )
    assert len(digests) == 4


def test_what_a_post_delete_hook_may_use_outlasts_it():
    server = m.deployment("db", "shop")
    world, record = installed(APP, hook(m.job("farewell", "shop"), "post-delete"))
    world.add(server)
    plan(world, record).assert_order(APP, record, server, SHOP)
    assert not plan(world, record, no_hooks=True).waits(server, record)


@pytest.mark.parametrize(
    "obj",
    [
        m.job("elsewhere", "prod"),
        m.role("cluster-wide"),
        m.binding(m.role("inside", "shop"), m.service_account("me", "shop")),
        m.manifest("acme.io/v1", "Widget", "inside", "shop"),
    ],
)
def test_a_hook_that_does_more_than_run_inside_refuses_only_its_namespace(obj):
    world, record = installed(ROLE, hook(obj))
    other = world.add(m.namespace("other"))
    outcome = plan(world, record)
    assert [(each.reason, each.flags) for each in outcome.plan.blockers] == [(Reason.HOOK, (Flag("--no-hooks"),))]
    assert plan(world, record, no_hooks=True).reasons == []

    request = request_for(world, [record], SHOP, other, with_releases=True)
    rest = SetAside(world.graph).reduce(request, world.make_plan(request).plan)
    assert [step.record.name for step in world.make_plan(rest).plan.steps.values()] == ["other"]


def test_a_retained_namespace_keeps_its_releases():
    world, record = installed(ROLE, BACKUP)
    world.add(m.namespace("shop", annotations={"unwind.dev/policy": "Retain"}))
    outcome = plan(world, record)
    assert (outcome.step(ROLE), outcome.plan.hooks) == (None, [])


def test_a_crd_that_others_use_refuses_the_run_and_data_needs_consent():
    crd = marked(m.crd("acme.io", "Widget"), "web", "shop")
    world, record = installed(crd)
    world.add(m.manifest("acme.io/v1", "Widget", "mine", "shop"))
    assert plan(world, record).reasons == []
    world.add(m.namespace("other"), m.manifest("acme.io/v1", "Widget", "theirs", "other"))
    assert plan(world, record).reasons == [Reason.DEPENDENT]

    data = marked(m.configmap("rows", "other", annotations={"unwind.dev/data": "true"}), "web", "shop")
    assert plan(*installed(data)).reasons == [Reason.NO_CONSENT]


def test_no_release_is_missed_in_silence():
    world, record = installed(ROLE)
    request = request_for(world, [record], SHOP, with_releases=True)
    world.add(stored_release("late", "shop"))
    assert world.make_plan(request).reasons == [Reason.RECREATED]
    assert world.make_plan(replace(request, with_releases=False)).reasons == []

    world, record = installed(ROLE)
    garbled = record | {"data": {"release": "garbage"}}
    assert plan(world, garbled).reasons == [Reason.INVALID_DECLARATION]
    assert plan(world, garbled, with_releases=False).reasons == []

    assert plan_with_releases(world, [], SHOP, with_releases=True).reasons == [Reason.UNLISTABLE]
    assert "cannot read Helm release web" in plan_with_releases(world, [], SHOP).text

    world = World(SHOP)
    world.see(gaps=(Gap("", "forbidden", CATALOG.resolve("secret"), forbidden=True),))
    assert plan_with_releases(world, [], SHOP, with_releases=True, delete_data=True).reasons == [Reason.UNLISTABLE]


def test_with_claims_takes_the_claims_that_a_statefulset_made_and_stamps_them():
    server = with_claim_template(m.statefulset("db", "shop"))
    used = m.pvc("data-db-0", "shop")
    scaled_down = m.pvc("data-db-5", "shop", labels=server["spec"]["selector"]["matchLabels"])
    namesake = m.pvc("data-db-2024", "shop")
    world = World(SHOP, server, used, scaled_down, namesake)

    left = world.plan(server, delete_data=True)
    assert left.step(used) is None
    assert f"--with-claims: {world.ref(used)}, {world.ref(scaled_down)}" in left.text
    assert world.plan(server, with_claims=True).reasons == [Reason.NO_CONSENT] * 2

    outcome = world.plan(server, with_claims=True, delete_data=True)
    assert (outcome.reasons, outcome.step(namesake)) == ([], None)
    outcome.assert_order(server, [used, scaled_down])
    stamped = {write.record.name for write in outcome.step(server).pre_deletes if isinstance(write, Mark)}
    assert stamped == {"data-db-0", "data-db-5"}
    assert world.plan(server, with_claims=True, retain=("persistentvolumeclaim",)).action(used) is Action.KEEP


def test_a_release_that_flux_manages_is_left_to_flux():
    record = stored_release("web", "shop", APP, BACKUP)
    manager = merged(p.helm_release("web", "shop"), {"status": {"storageNamespace": "shop"}})
    world = Landscape(SHOP, record, APP, manager)
    assert plan(world, record).plan.hooks == []
    assert "--with-releases" not in plan(world, record, with_releases=False).text
    world.remove(manager)
    assert len(plan(world, record).plan.hooks) == 1
