"""Sync waves and change groups order whole groups, through barriers."""

from orchestrator.core.explain.drawing import draw_plan
from orchestrator.core.model.plan import Action
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Applied, Landscape, merged


def in_wave(name, wave, annotations=None):
    return m.configmap(name, "shop", annotations={**p.in_wave(wave), **(annotations or {})})


def test_a_plan_holds_a_few_waits_for_each_object_and_none_for_each_pair():
    waves = [[in_wave(f"c{wave}-{n}", wave) for n in range(20)] for wave in (2, 1, 0)]
    objects = [obj for wave in waves for obj in wave]
    outcome = Applied(*objects, app := p.application("a", "argocd", *objects)).plan(app)
    outcome.assert_order(app, *waves)
    steps = outcome.plan.steps.values()
    barriers = {barrier for step in steps for barrier in step.barriers}
    assert sum(len(step.after) for step in steps) + sum(len(barrier.waits) for barrier in barriers) == 60 + 40


def test_a_declared_need_takes_only_the_one_object_out_of_its_wave():
    first, needed, middle = in_wave("first", 2), in_wave("needed", 2), in_wave("middle", 1)
    last = in_wave("last", 0, {"unwind.dev/depends-on": "configmap/needed"})
    objects = (first, needed, middle, last)
    outcome = Applied(*objects, app := p.application("a", "argocd", *objects)).plan(app)
    outcome.assert_order(first, middle, last, needed)
    assert outcome.reasons == []
    assert "does not wait for shop/configmap/needed" in outcome.text


def test_the_order_reaches_across_a_wave_that_is_kept():
    objects = in_wave("first", 2), in_wave("kept", 1, {"unwind.dev/policy": "Retain"}), in_wave("last", 0)
    Applied(*objects, app := p.application("a", "argocd", *objects)).plan(app).assert_order(objects[0], objects[2])


def test_waves_are_not_left_to_a_namespace():
    first, last, namespace = in_wave("first", 1), in_wave("last", 0), m.namespace("shop")
    tracked = (merged(obj, p.mark(p.application("unseen", "argocd"), obj)) for obj in (first, last))
    outcome = Landscape(namespace, *tracked).plan(namespace)
    assert outcome.action(first) is outcome.action(last) is Action.DELETE
    outcome.assert_order(first, last, namespace)


def test_kapp_fills_placeholders_from_the_annotated_object():
    group = {"kapp.k14s.io/change-group": "acme.io/{kind}-{name}"}
    db, other = (m.secret(name, "shop", annotations=group) for name in ("db", "other"))
    user = m.configmap(
        "db", "shop", annotations={"kapp.k14s.io/change-rule": "delete before deleting acme.io/Secret-{name}"}
    )
    outcome = Landscape(db, other, user).plan(db, other, user)
    assert (outcome.waits(db, user), outcome.waits(other, user)) == (True, False)


def test_json_lists_a_whole_wave_after_each_step_and_a_drawing_joins_each_object_once():
    early, late = ([in_wave(f"c{wave}-{n}", wave) for n in range(20)] for wave in (1, 0))
    world = Applied(*early, *late, app := p.application("a", "argocd", *early, *late))
    plan = world.plan(app).plan
    after = {step["ref"]: {wait["ref"] for wait in step["after"]} for step in plan.as_json()["steps"]}
    assert all(after[world.ref(obj)] == set(map(world.ref, (app, *early))) for obj in late)

    arrows = [arrow for arrow in draw_plan(world.graph, plan).edges if arrow.relation == "goes before"]
    assert len(arrows) == 20 + 20 - 1 and "sync wave 1" in arrows[0].reason
    assert {arrow.source for arrow in arrows} == {world.record(obj).id for obj in early}
    assert {arrow.target for arrow in arrows} == {world.record(obj).id for obj in late}
