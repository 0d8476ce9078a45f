"""A run loses nothing that the tool itself would keep, and lets no finalizer take more than the plan shows."""

import pytest

from tests.cluster.packs.helpers import alive, refs, said
from tests.support import manifests as m
from tests.support import providers, wait_for
from tests.support import providers_manifests as p
from tests.support.cluster import install_crds

pytestmark = pytest.mark.usefixtures("served")

DATABASE = p.Kind("sql.cnrm.cloud.google.com/v1beta1", "SQLDatabase", True)
KINDS = [p.KUSTOMIZATION, p.HELM_RELEASE, p.APPLICATION, p.APPLICATION_SET, p.KAPP_APP, p.GOOGLE_SQL, DATABASE]
GO = ("--yes", "--timeout", "90s")
GOOGLE = {"finalizers": ["cnrm.cloud.google.com/finalizer"]}


def lost(hub, *objects):
    return [obj["metadata"]["name"] for obj in objects if not alive(hub, obj)]


def test_gitops_finalizers_take_only_their_own(hub, ns, create, deploy, run, order, unwind):
    run(p.KUSTOMIZATION, providers.Flux(hub))
    run(p.HELM_RELEASE, providers.Flux(hub))
    run(p.APPLICATION, providers.Argo(hub))
    kept = create(m.configmap("kept-later", ns, annotations={"helm.sh/resource-policy": "keep"}))
    names = ("taken-over", "untracked", "unlabelled", "delete-false", "own")
    moved, untracked, unlabelled, undeletable, own = (create(m.configmap(name, ns)) for name in names)
    appliers = [
        deploy(p.helm_release("keeps", ns, kept)),
        deploy(p.helm_release("old", ns, moved, own)),
        create(p.application("lists", ns, untracked)),
        create(p.kustomization("lists", ns, unlabelled)),
        deploy(p.application("spares", ns, undeletable, syncPolicy={"syncOptions": ["Delete=false"]})),
    ]
    hub.api.patch(moved, p.mark(p.helm_release("new", ns), moved))

    unwind("delete", *refs(*appliers), *GO)
    assert lost(hub, kept, moved, untracked, unlabelled, undeletable, own) == ["own"]


def test_an_application_cannot_pass_for_its_namesake(hub, ns, create, run, unwind):
    run(p.APPLICATION, providers.Argo(hub))
    config = m.configmap("config", "default")
    config = create(
        {**config, "metadata": config["metadata"] | p.mark(p.application(ns, "argocd"), config)["metadata"]}
    )
    namesake = create({**p.application(ns, ns), "status": {}})

    steps = unwind("plan", f"namespace/{ns}", "-o", "json").json()["steps"]
    assert "default/configmap/config" not in [step["ref"] for step in steps]
    unwind("delete", *refs(namesake), *GO)
    assert lost(hub, config) == []
    hub.api.delete(config)


def test_an_application_set_preserves_its_applications(hub, ns, create, run, unwind):
    run(p.APPLICATION_SET, providers.ApplicationSets(hub))
    spec = {"syncPolicy": {"applicationsSync": "create-update"}}
    owner = create(p.APPLICATION_SET("all", ns, spec, finalizers=[p.ARGO_FINALIZER]))
    app = p.application("web", ns, finalizers=[])
    app["metadata"]["ownerReferences"] = [m.owner_reference(owner, controller=True)]
    create(app)

    # The collector clears the orphan finalizer only once it has learnt the new type, so the run is not waited for.
    unwind.start("delete", *refs(owner), *GO)
    wait_for(lambda: not (now := hub.api.find(app)) or not now["metadata"].get("ownerReferences"), "the set to go")
    assert lost(hub, owner, app) == ["all"]


def test_an_approved_application_finishes(hub, ns, create, deploy, run, order, unwind):
    run(p.APPLICATION, providers.Argo(hub))
    guarded = create(m.configmap("guarded", ns, annotations={"argocd.argoproj.io/sync-options": "Delete=confirm"}))
    approval = {"argocd.argoproj.io/deletion-approved": "2020-01-01T00:00:00Z"}
    unwind("delete", *refs(deploy(p.application("web", ns, guarded, annotations=approval))), *GO)
    order.wait_gone(guarded)


def test_a_kapp_app_prunes_only_with_consent_and_before_its_account_goes(hub, ns, create, run, order, unwind):
    account, claim, settings = map(create, (m.service_account("ci", ns), m.pvc("data", ns), m.configmap("a", ns)))
    app = create(p.kapp_app("db", ns, {"serviceAccountName": "ci"}))
    for obj in (claim, settings):
        hub.api.patch(obj, p.mark(app, obj))
    run(p.KAPP_APP, providers.Kapp(hub, [claim, settings], needs=[account]))

    assert "persistentvolumeclaim/data" in unwind("delete", *refs(app), *GO, expect=3).output
    unwind("delete", *refs(app, account), "--retain", "pvc", *GO)
    order.assert_order(app, account)
    assert lost(hub, claim, settings) == ["a"]


def test_a_database_is_not_reported_kept_when_its_instance_goes(hub, ns, create, run, unwind):
    cloud = run(p.GOOGLE_SQL, providers.ConfigConnector(hub)).cloud
    run(DATABASE, providers.ConfigConnector(hub, cloud))
    instance = create(p.GOOGLE_SQL("db", ns, **GOOGLE))
    database = create(DATABASE("books", ns, {"instanceRef": {"name": "db"}}, **GOOGLE))
    wait_for(lambda: len(cloud) == 2, "the resources to exist")

    refusal = unwind("delete", *refs(instance, database), "--orphan", "sqldatabase", "--delete-data", *GO, expect=3)
    assert "books is to be orphaned, but it is stored in" in said(refusal)
    assert sorted(cloud) == ["books", "db"]


def test_config_connector_resources_outlive_their_crd(hub, ns, create, run, unwind):
    kind = p.Kind(f"{ns}.cnrm.cloud.google.com/v1beta1", "PubSubTopic", True)
    [crd] = install_crds(hub, kind.crd())
    cloud = run(kind, providers.ConfigConnector(hub)).cloud
    _, named = (hub.api.create(kind(name, ns, **GOOGLE)) for name in ("swept", "named"))
    wait_for(lambda: len(cloud) == 2, "the resources to exist")

    unwind("delete", *refs(crd, named), "--with-dependents", "--delete-data", *GO)
    assert list(cloud) == ["swept"]


def test_protection_is_seen_behind_a_server_url(edge, ns, edge_ns, create, deploy, unwind):
    protected = create(m.configmap("settings", edge_ns, annotations={"unwind.dev/policy": "Protect"}), edge)
    destination = {"server": f"{edge.context().server}/"}
    app = deploy(p.application("far", ns, protected, destination=destination), edge)
    assert "is protected" in said(unwind("plan", *refs(app), "--cluster", "edge=edge", expect=3))
    assert "unchecked" in said(unwind("plan", *refs(app)))
