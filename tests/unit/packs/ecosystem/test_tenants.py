"""What may be written in one namespace brings nothing else into its teardown, and borrows none of Unwind's rights."""

import pytest

from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, Ref
from orchestrator.core.model.request import Dependents, Target
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, merged, switched, switches

APP = p.Kind("platform.example.com/v1", "App", True, ("composite",))
CHART = p.Kind("source.toolkit.fluxcd.io/v1", "HelmChart", True)
SHOP, BANK, VAULT = m.namespace("shop"), m.namespace("bank"), m.configmap("vault", "bank")
THEIRS = p.bound("theirs", "owner")[0]
FINALIZED = {"finalizers": ["finalizer.apiextensions.crossplane.io"]}


@pytest.mark.parametrize("outsider", [BANK, VAULT, THEIRS, CHART("bank-db", "bank")])
def test_naming_an_outsider_does_not_bring_it_in(outsider):
    reference = p.reference(outsider)
    world = Landscape(SHOP, outsider, used := m.configmap("used", "shop"), kinds=[APP, CHART])
    world.add(
        APP("a", "shop", {"crossplane": {"resourceRefs": [reference]}}),
        p.CLAIM("db", "shop", {"resourceRef": reference}, **FINALIZED),
        p.CAPI_CLUSTER("c", "shop", {"infrastructureRef": reference}),
        merged(p.helm_release("h", "shop"), {"status": {"helmChart": "bank/bank-db"}}),
        merged(p.usage("u", "shop", used, outsider), {"spec": {"by": {"resourceRef": p.place(outsider)}}}),
    )
    assert world.plan(SHOP, dependents=Dependents.DELETE).action(outsider) is None


def test_what_is_its_own_still_comes_in():
    part, chart, unbound = m.configmap("part", "shop"), CHART("shop-h", "flux"), p.COMPOSITE("x")
    owners = {
        "part": APP("a", "shop", {"crossplane": {"resourceRefs": [p.reference(part)]}}),
        "shop-h": merged(p.helm_release("h", "shop"), {"status": {"helmChart": "flux/shop-h"}}),
        "x": p.CLAIM("db", "shop", {"resourceRef": p.reference(unbound)}, **FINALIZED),
    }
    world = Landscape(part, chart, unbound, *owners.values(), kinds=[APP, CHART])
    for obj in (part, chart, unbound):
        assert world.plan(owners[obj["metadata"]["name"]]).action(obj) is Action.DELETE


@pytest.mark.parametrize("build", [p.kustomization, p.application, p.helm_release])
def test_an_inventory_takes_only_what_carries_its_mark(build):
    world = Landscape(SHOP, VAULT, applier := build("a", "shop", VAULT))
    for outcome in (world.plan(SHOP), world.plan(applier)):
        assert (outcome.reasons, outcome.action(VAULT)) == ([], None)
    world.add(merged(VAULT, p.mark(applier, VAULT)))
    assert (world.plan(SHOP).reasons, world.plan(SHOP).action(VAULT)) == ([], Action.DELETE)


@pytest.mark.parametrize(
    "marks",
    [p.mark(p.application("web", "argocd"), VAULT), {"metadata": {"labels": {"app.kubernetes.io/instance": "web"}}}],
)
def test_an_application_cannot_pass_for_its_namesake_where_argo_runs(marks):
    forged = merged(p.application("web", "shop", VAULT), {"status": {"controllerNamespace": "shop"}})
    account, role = m.service_account("argocd-application-controller", "shop"), m.role("argo")
    world = Landscape(SHOP, merged(VAULT, marks), m.binding(m.role("argo", "shop"), account))
    for application in (merged(forged, {"status": None}), forged):
        world.add(application)
        assert world.plan(SHOP).action(VAULT) is world.plan(application).action(VAULT) is None
    # Only an administrator can give the namespace's controller rights elsewhere.
    world.add(m.binding(role, account))
    assert world.plan(forged).action(VAULT) is Action.DELETE


def test_a_release_that_only_asked_for_anothers_name_does_not_take_it():
    signed = {"meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "bank"}
    release = p.helm_release("h", "shop", releaseName="db", targetNamespace="bank")
    release["status"] = {"storageNamespace": "shop"}
    world = Landscape(SHOP, release, vault := m.configmap("vault", "bank", annotations=signed))
    assert world.plan(SHOP).reasons == [Reason.INVALID_DECLARATION]
    world.add(merged(release, {"status": {"history": [{"name": "db", "namespace": "bank"}]}}))
    assert world.plan(SHOP).reasons == [Reason.INVALID_DECLARATION]
    world.add(merged(vault, {"metadata": {"labels": p.mark(release, vault)["metadata"]["labels"]}}))
    outcome = world.plan(SHOP)
    assert (outcome.reasons, outcome.action(vault)) == ([], Action.DELETE)


def test_a_claimant_that_comes_in_as_a_dependent_is_refused_and_once_waived_is_detached():
    manifest = {"manifest": VAULT}
    config = {"providerConfigRef": {"kind": p.SHARED_CONFIG.kind, "name": "default"}}
    claimant = p.managed(p.LOCAL_OBJECT, "o", "shop", manifest, spec=config, depends_on="configmap/used")
    world = Landscape(SHOP, VAULT, claimant, p.provider_config(p.SHARED_CONFIG, "default"))
    outcome = world.plan(world.add(m.configmap("used", "shop")), dependents=Dependents.DELETE, delete_data=True)
    assert (outcome.reasons, outcome.action(VAULT)) == ([Reason.INVALID_DECLARATION], None)

    waiver = Target(HUB, world.type(claimant), "shop", "o")
    outcome = world.plan(SHOP, ignore_dependents=(waiver,), delete_data=True)
    assert (outcome.reasons, outcome.action(VAULT)) == ([], None)
    assert [switch.purpose for switch in switches(outcome, claimant)] == [Purpose.DETACH]


def test_a_note_on_a_role_and_a_safety_copy_that_is_no_secret_are_not_believed():
    role = switched(m.role("reader", "shop"), Switch(Purpose.PAUSE, "pause", {}))
    stamp = StoredStamp(Ref("namespace", "shop"), "uid", copy_of="token")
    copy = m.configmap("copy", "shop", annotations={STAMP_ANNOTATION: stamp.encode()})
    world = Landscape(role, copy)
    assert (world.record(role).undo, world.plan(copy).action(copy)) == ((), Action.DELETE)
