"""What other tools' finalizers would really delete, and how a plan keeps them to what it shows."""

import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.request import Dependents
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Applied, Landscape, merged, patches, switched, switches
from tests.unit.packs.world import terminating

SETTINGS, CLAIM = m.configmap("settings", "shop"), m.pvc("data", "shop")
SUSPEND, NO_CASCADE = {"spec": {"suspend": True}}, {"metadata": {"finalizers": None}}
HOOK = "post-delete-finalizer.argocd.argoproj.io"
APPROVED = "argocd.argoproj.io/deletion-approved"


def applied(applier, obj):
    return merged(obj, p.mark(applier, obj))


@pytest.mark.parametrize(
    ("build", "expected"), [(p.helm_release, [SUSPEND]), (p.application, [NO_CASCADE]), (p.kustomization, [])]
)
@pytest.mark.parametrize("taken_over", [True, False])
def test_a_finalizer_that_may_delete_a_listed_stranger_is_detached(build, expected, taken_over):
    applier = build("old", "shop", CLAIM, SETTINGS)
    stranger = applied(build("new", "shop"), CLAIM) if taken_over else CLAIM
    outcome = Landscape(stranger, applied(applier, SETTINGS), applier).plan(applier)
    assert (outcome.reasons, outcome.action(CLAIM), patches(outcome, applier)) == ([], None, expected)
    assert outcome.step(SETTINGS).cascade == (not expected)


def test_an_application_with_hooks_and_a_listed_stranger_is_refused():
    app = p.application("a", "argocd", CLAIM, finalizers=[p.ARGO_FINALIZER, HOOK])
    assert Landscape(CLAIM, app).plan(app).reasons == [Reason.CANNOT_DETACH]


def test_a_release_that_lists_nothing_is_never_uninstalled_blindly():
    release = merged(p.helm_release("db", "shop"), {"status": {"inventory": None, "storageNamespace": "shop"}})
    outcome = Landscape(release, applied(release, SETTINGS)).plan(release)
    assert (patches(outcome, release), outcome.step(SETTINGS).cascade) == ([SUSPEND], False)


def test_a_listed_object_that_something_else_controls_is_saved_from_the_finalizer():
    world = Landscape(applier := p.kustomization("k", "flux", CLAIM))
    world.add(applied(applier, m.pvc("data", "shop", owner=world.add(SETTINGS), controller=True)))
    assert patches(world.plan(applier), applier) == [SUSPEND]


@pytest.mark.parametrize("extra", [{}, {"destination": {"name": "far"}}, {"finalizers": [p.ARGO_FINALIZER, HOOK]}])
def test_an_applications_delete_false_is_not_left_to_argo(extra):
    app = p.application("a", "argocd", CLAIM, syncPolicy={"syncOptions": ["Delete=false"]}, **extra)
    world = Applied(CLAIM, app)
    outcome = world.plan(app)
    [patch] = patches(outcome, app)
    assert (outcome.reasons, outcome.action(CLAIM)) == ([], None)
    assert p.ARGO_FINALIZER not in (patch["metadata"]["finalizers"] or ())
    world.add(switched(app, *switches(outcome, app)))
    assert world.plan(app).plan.digest == outcome.plan.digest


def test_in_an_app_of_apps_the_parent_goes_before_a_child_is_detached():
    child = p.application("child", "argocd", CLAIM, syncPolicy={"syncOptions": ["Delete=false"]})
    root = p.application("root", "argocd", child, syncPolicy={"automated": {"selfHeal": True}})
    world = Applied(CLAIM, child, root)
    assert world.plan(child).reasons == [Reason.PUT_BACK]
    outcome = world.plan(root)
    outcome.assert_order(root, child)
    assert patches(outcome, root) == patches(outcome, child) == [NO_CASCADE]


@pytest.mark.parametrize(
    ("policy", "finalizers", "stays"),
    [
        ("create-only", [p.ARGO_FINALIZER], True),
        ("create-update", [p.ARGO_FINALIZER], True),
        ("create-update", [], False),
        ("sync", [p.ARGO_FINALIZER], False),
    ],
)
def test_an_application_set_keeps_the_applications_that_argo_would(policy, finalizers, stays):
    world, app = Landscape(), p.application("a", "argocd")
    owner = world.add(
        p.APPLICATION_SET("s", "argocd", {"syncPolicy": {"applicationsSync": policy}}, finalizers=finalizers)
    )
    world.add(merged(app, {"metadata": {"ownerReferences": [m.owner_reference(owner, controller=True)]}}))
    outcome = world.plan(owner)
    expected = (None, "Orphan") if stays else (Action.DELETE, "Background")
    assert (outcome.action(app), outcome.step(owner).propagation) == expected


def test_an_approval_is_dated_so_that_argo_accepts_it():
    options = {"annotations": {APPROVED: "2029-01-01T00:00:00Z"}, "syncPolicy": {"syncOptions": ["Delete=confirm"]}}
    world = Applied(SETTINGS, app := p.application("a", "argocd", SETTINGS, **options))
    [switch] = switches(world.plan(app), app)
    for obj, reasons in ((app, [Reason.PROTECTED]), (switched(app, switch), [])):
        world.add(terminating(obj))
        assert world.plan(app).reasons == reasons


@pytest.mark.parametrize(
    ("destination", "name", "blocks"),
    [
        ({"server": "http://foo"}, "cluster-foo-752281925", True),
        ({"name": "prod"}, "prod", True),
        ({"name": "prod"}, "registered-by-hand", False),
    ],
)
def test_an_application_goes_before_the_secret_that_registers_its_cluster(destination, name, blocks):
    secret = m.secret(name, "argocd", labels={"argocd.argoproj.io/secret-type": "cluster"})
    world = Landscape(secret, app := p.application("a", "argocd", destination=destination))
    assert [wait.record.name for wait in world.plan(secret, app).step(secret).after] == ["a"]
    assert world.plan(secret).reasons == ([Reason.DEPENDENT] if blocks else [])


def test_a_kapp_app_takes_what_it_applied_and_needs_its_account():
    app, account = p.kapp_app("db", "shop", {"serviceAccountName": "ci"}), m.service_account("ci", "shop")
    from_template = m.pvc("data-0", "shop", labels={"kapp.k14s.io/app": "db"})
    world = Landscape(app, account, applied(app, CLAIM), from_template)
    assert [blocker.ref for blocker in world.plan(app).plan.blockers] == [world.ref(CLAIM)]
    assert world.plan(account).reasons == [Reason.DEPENDENT]
    assert patches(world.plan(app, retain=("persistentvolumeclaim",)), app) == [{"spec": {"noopDelete": True}}]
    world.add(merged(app, {"spec": {"noopDelete": True}}))
    assert world.plan(app).action(CLAIM) is None


def test_a_kapp_app_is_not_detached_for_its_own_record():
    app, record = p.kapp_app("db", "shop"), m.configmap("db.app", "shop")
    outcome = Landscape(app, record, applied(app, SETTINGS)).plan(app)
    assert (patches(outcome, app), outcome.action(record)) == ([], Action.DELETE)


def test_a_package_install_takes_its_apps_objects_and_cannot_spare_one():
    world = Landscape()
    install = world.add(
        p.PACKAGE_INSTALL("db", "shop", finalizers=["finalizers.packageinstall.packaging.carvel.dev/delete"])
    )
    world.add(app := p.kapp_app("db", "shop", owner=install, controller=True), applied(app, CLAIM))
    assert world.plan(install).reasons == [Reason.NO_CONSENT]
    assert world.plan(install, retain=("persistentvolumeclaim",)).reasons == [Reason.CANNOT_DETACH]


def test_config_connector_resources_are_abandoned_with_their_crd_unless_they_are_targets():
    crd, swept, named = p.GOOGLE_BUCKET.crd(), p.GOOGLE_BUCKET("swept", "shop"), p.GOOGLE_BUCKET("named", "shop")
    outcome = Landscape(crd, swept, named).plan(crd, named, delete_data=True, dependents=Dependents.DELETE)
    assert (outcome.reasons, outcome.action(swept), outcome.action(named)) == ([], Action.ORPHAN, Action.DELETE)
