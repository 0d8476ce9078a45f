import pytest

from orchestrator.core.model.coverage import Gap
from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Change, Mark
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Applied, evidence, merged, patches, switched, switches
from tests.unit.packs.world import terminating

SETTINGS, CLAIM, CRD = m.configmap("settings", "shop"), m.pvc("data", "shop"), m.crd("acme.io", "Widget")
SUSPEND = {"spec": {"suspend": True}}
HEALS = {"automated": {"selfHeal": True}}
OPTIONS, APPROVED = "argocd.argoproj.io/sync-options", "argocd.argoproj.io/deletion-approved"
LATER = "2030-01-01T00:00:00Z"
KUBECONFIG = {"secretRef": {"name": "kubeconfig"}}
RELEASE = {"meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "shop"}


def annotated(obj, annotations):
    return merged(obj, {"metadata": {"annotations": annotations}})


def labelled_for(name, obj):
    labels = {"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": "flux"}
    return merged(obj, {"metadata": {"labels": labels}})


def tracked(application, obj):
    tracking = f"{application}:/{obj['kind']}:shop/{obj['metadata']['name']}"
    return annotated(obj, {"argocd.argoproj.io/tracking-id": tracking})


@pytest.mark.parametrize(
    ("applier", "prunes"),
    [
        (p.kustomization("k", "flux", CLAIM), True),
        (p.kustomization("k", "flux", CLAIM, prune=False), False),
        (p.kustomization("k", "flux", CLAIM, prune=False, deletionPolicy="Delete"), True),
        (p.kustomization("k", "flux", CLAIM, prune=False, deletionPolicy="WaitForTermination"), True),
        (p.kustomization("k", "flux", CLAIM, deletionPolicy="Orphan"), False),
        (p.helm_release("h", "flux", CLAIM), True),
        (p.application("a", "argocd", CLAIM), True),
        (p.application("a", "argocd", CLAIM, finalizers=[f"{p.ARGO_FINALIZER}/background"]), True),
        (p.application("a", "argocd", CLAIM, finalizers=[]), False),
        (p.application("a", "argocd", CLAIM, syncPolicy={"syncOptions": ["Delete=false"]}), False),
    ],
)
def test_what_a_finalizer_would_prune_needs_consent(applier, prunes):
    world = Applied(CLAIM, applier)
    outcome = world.plan(applier)
    assert [blocker.ref for blocker in outcome.plan.blockers] == ([world.ref(CLAIM)] if prunes else [])
    assert prunes or " stay" in outcome.text


@pytest.mark.parametrize(
    "applier",
    [
        p.kustomization("k", "flux", CLAIM, kubeConfig=KUBECONFIG),
        p.helm_release("h", "flux", CLAIM, kubeConfig={"configMapRef": {"name": "eks"}}),
        p.application("a", "argocd", CLAIM, destination={"server": "https://prod.example.com"}),
        p.application("a", "argocd", CLAIM, destination={"name": "hub"}),
    ],
)
def test_an_unknown_cluster_is_never_taken_for_this_one_and_its_data_still_needs_consent(applier):
    world = Applied(CLAIM, applier)
    outcome = world.plan(applier)
    assert (outcome.reasons, outcome.action(CLAIM)) == ([Reason.NO_CONSENT], None)
    assert "PersistentVolumeClaim" in outcome.text
    assert "unchecked" in outcome.text
    orphaning = world.plan(applier, orphan=(applier["kind"],))
    assert (orphaning.reasons, len(patches(orphaning, applier))) == ([], 1)


@pytest.mark.parametrize(
    "applier",
    [
        p.kustomization("k", "flux", SETTINGS, kubeConfig=KUBECONFIG),
        p.application("a", "argocd", SETTINGS, destination={"name": "edge"}),
    ],
)
def test_an_inventory_in_a_known_cluster_is_in_the_plan(applier):
    world = Applied(SETTINGS, applier)
    world.see(cluster="edge", credentials=Ref("secret", "kubeconfig", "flux"))
    world.add(SETTINGS, cluster="edge")
    steps = world.plan(applier).plan.steps.values()
    assert [step.record.ref for step in steps] == [world.ref(applier), "edge:shop/configmap/settings"]


@pytest.mark.parametrize(
    ("server", "known"),
    [
        ("https://ab12.example.com", True),
        ("https://AB12.example.com:443/", True),
        ("https://ab12.example.com:4430", False),
        ("https://ab12.example.com/clusters/other", False),
        ("", False),
    ],
)
def test_protection_is_seen_in_the_cluster_with_an_applications_server_url(server, known):
    world = Applied(app := p.application("a", "argocd", SETTINGS, destination={"server": server}))
    world.see(cluster="edge", server="https://ab12.example.com")
    world.add(annotated(SETTINGS, {"unwind.dev/policy": "Protect"}), cluster="edge")
    outcome = world.plan(app)
    assert (outcome.reasons, "unchecked" in outcome.text) == (([Reason.PROTECTED], False) if known else ([], True))


def test_a_server_url_that_two_clusters_share_proves_nothing():
    world = Applied(app := p.application("a", "argocd", SETTINGS, destination={"server": "https://10.0.0.1"}))
    for name in ("east", "west"):
        world.see(cluster=name, server="https://10.0.0.1")
        world.add(SETTINGS, cluster=name)
    outcome = world.plan(app)
    assert (len(outcome.plan.steps), "unchecked" in outcome.text) == (1, True)


def test_a_remote_release_that_lists_nothing_needs_consent_once_it_is_installed():
    release = merged(p.helm_release("h", "flux", kubeConfig=KUBECONFIG), {"status": None})
    assert Applied(release).plan(release).reasons == []
    installed = merged(release, {"status": {"storageNamespace": "shop"}})
    assert Applied(installed).plan(installed).reasons == [Reason.NO_CONSENT]


def test_depends_on_is_reversed_inventory_and_all():
    role = m.role("system:widgets")
    base, apps = p.kustomization("base", "flux", role), p.kustomization("apps", "shop", SETTINGS)
    apps["spec"]["dependsOn"] = [p.place(base)]
    world = Applied(role, SETTINGS, base, apps)
    assert world.plan(base).reasons == [Reason.DEPENDENT]
    world.plan(base, apps).assert_order(apps, SETTINGS, base, role)


def test_a_kustomization_may_depend_on_the_one_that_applies_it():
    child = p.kustomization("apps", "flux", SETTINGS, dependsOn=[{"name": "root"}])
    root = p.kustomization("root", "flux", child, p.KUSTOMIZATION("root", "flux"))
    marks = {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"}
    outcome = Applied(m.configmap(**p.place(SETTINGS), labels=marks), child, root).plan(root)
    assert outcome.reasons == []
    outcome.assert_order(child, SETTINGS, root)


def test_flux_needs_its_source_account_and_kubeconfig():
    kind = p.Kind("source.toolkit.fluxcd.io/v1", "GitRepository", True)
    source, account, secret = kind("repo", "flux"), m.service_account("ci", "flux"), m.secret("kubeconfig", "flux")
    applier = p.kustomization("k", "flux", serviceAccountName="ci", kubeConfig=KUBECONFIG)
    world = Applied(source, account, secret, applier, kinds=[kind])
    world.plan(source, account, secret, applier).assert_order(applier, [source, account, secret])
    assert world.plan(account).reasons == world.plan(secret).reasons == [Reason.DEPENDENT]
    assert world.plan(source).reasons == []


@pytest.mark.parametrize(
    ("build", "patch"),
    [(p.kustomization, SUSPEND), (p.helm_release, SUSPEND), (p.application, {"metadata": {"finalizers": None}})],
)
def test_an_inventory_with_an_order_of_its_own_is_detached_and_the_plan_holds_steady(build, patch):
    web = m.deployment("web", "shop", pod_spec={"volumes": [{"name": "v", "configMap": {"name": "settings"}}]})
    world = Applied(web, SETTINGS, applier := build("a", "tools", web, SETTINGS))
    assert patches(world.plan(applier), applier) == []  # pruning both at once strands nothing

    world.add(annotated(web, {"unwind.dev/depends-on": "configmap/settings"}))
    outcome = world.plan(applier)
    outcome.assert_order(applier, web, SETTINGS)
    assert patches(outcome, applier) == [patch]

    world.add(switched(applier, *switches(outcome, applier)))
    again = world.plan(applier)
    assert (again.reasons, again.plan.digest) == ([], outcome.plan.digest)


@pytest.mark.parametrize("hook", [None, "post-delete-finalizer.argocd.argoproj.io"])
def test_argo_keeps_its_finalizer_once_terminating_or_for_its_hooks(hook):
    late = annotated(m.configmap("late", "shop"), p.in_wave(1))
    app = p.application("a", "argocd", SETTINGS, late, finalizers=filter(None, [p.ARGO_FINALIZER, hook]))
    outcome = Applied(SETTINGS, late, app if hook else terminating(app)).plan(app)
    assert (outcome.reasons, patches(outcome, app)) == ([], [])


@pytest.mark.parametrize(("build", "expected"), [(p.application, []), (p.helm_release, [SUSPEND])])
def test_argo_reads_a_keep_marker_on_the_object_but_helm_does_not(build, expected):
    kept = annotated(CLAIM, {"helm.sh/resource-policy": "keep"})
    outcome = Applied(kept, applier := build("a", "tools", kept)).plan(applier)
    assert (outcome.reasons, outcome.action(kept), patches(outcome, applier)) == ([], Action.KEEP, expected)


def test_crds_go_only_where_the_tool_would_delete_them():
    for applier, crd, goes in [
        (p.kustomization("db", "shop", CRD), CRD, True),
        (p.application("db", "shop", CRD), CRD, False),
        (p.helm_release("db", "shop", CRD), CRD, False),
        (p.helm_release("db", "shop", CRD), annotated(CRD, RELEASE), True),
    ]:
        assert (Applied(crd, applier).plan(applier).action(crd) is Action.DELETE) == goes


def test_a_helm_release_with_no_inventory_is_found_by_annotation_but_not_through_copies():
    release = merged(p.helm_release("db", "shop"), {"status": None})
    world = Applied(release, installed := annotated(SETTINGS, RELEASE))
    assert world.plan(release).action(installed) is None

    world.add(merged(release, {"status": {"storageNamespace": "shop"}}))
    history = world.add(m.secret("sh.helm.release.v1.db.v3", "shop", labels={"owner": "helm", "name": "db"}))
    operator = world.add(m.manifest("acme.io/v1", "Widget", "w", "shop"))
    copied = world.add(m.pvc("data", "shop", annotations=RELEASE, owner=operator, controller=True))
    outcome = world.plan(release)
    assert [outcome.action(obj) for obj in (installed, history, copied)] == [Action.DELETE, Action.DELETE, None]


def test_an_object_that_another_applier_has_taken_over_is_left():
    for applier, moved in [
        (p.kustomization("old", "flux", CLAIM), labelled_for("new", CLAIM)),
        (p.application("old", "argocd", CLAIM), tracked("new", CLAIM)),
        (p.helm_release("old", "shop", CLAIM), annotated(CLAIM, RELEASE)),
    ]:
        assert Applied(moved, applier).plan(applier).action(moved) is None


@pytest.mark.parametrize(
    ("applier", "target", "fix"),
    [
        (p.kustomization("k", "flux", SETTINGS, prune=False), SETTINGS, '"suspend":true'),
        (p.kustomization("k", "flux", SETTINGS, suspend=True), SETTINGS, None),
        (merged(p.kustomization("k", "flux"), {"status": None}), labelled_for("k", SETTINGS), '"suspend":true'),
        (p.kustomization("k", "flux", CLAIM), labelled_for("k", SETTINGS), None),
        (p.helm_release("h", "flux", SETTINGS), SETTINGS, None),
        (p.helm_release("h", "flux", SETTINGS, driftDetection={"mode": "enabled"}), SETTINGS, '"suspend":true'),
        (p.application("a", "argocd", SETTINGS, syncPolicy=HEALS), SETTINGS, '"automated":null'),
        (p.application("a", "argocd", syncPolicy=HEALS), tracked("argocd_a", SETTINGS), '"automated":null'),
        (p.application("a", "argocd", syncPolicy=HEALS), merged(tracked("a", CLAIM), SETTINGS), None),
        (p.application("a", "argocd", SETTINGS, syncPolicy={"automated": {}}), SETTINGS, None),
        (
            p.application("a", "argocd", SETTINGS, syncPolicy={"automated": {"selfHeal": True, "enabled": False}}),
            SETTINGS,
            None,
        ),
    ],
)
def test_a_target_that_would_be_put_back_is_refused_with_the_fix(applier, target, fix):
    outcome = Applied(target, applier).plan(target)
    assert outcome.reasons == ([Reason.PUT_BACK] if fix else [])
    assert (fix or "") in outcome.text


def test_in_a_dying_cluster_gitops_is_paused_before_the_load_balancer_goes():
    world = Applied(host := p.CAPI_CLUSTER("edge", "infra"))
    world.see(cluster="edge", host=Ref(p.CAPI_CLUSTER.resource, "edge", "infra"))
    balancer = merged(m.service("web", "shop"), {"spec": {"type": "LoadBalancer"}})
    world.add(balancer, SETTINGS, p.kustomization("k", "flux", balancer, SETTINGS), cluster="edge")
    outcome = world.plan(host, delete_data=True)
    first, last = (step for step in outcome.plan.steps.values() if step.removes)
    assert (outcome.reasons, first.record.name, last.record.name) == ([], "web", "edge")
    assert [pre_delete.switch.patch for pre_delete in first.pre_deletes if isinstance(pre_delete, Change)] == [SUSPEND]


def test_waves_go_highest_first_within_one_application_and_the_project_last():
    high, low, odd, other = (
        m.configmap(name, "shop", annotations=annotations)
        for name, annotations in [
            ("high", p.in_wave("+10")),
            ("low", {**p.in_wave(" 3"), "helm.sh/hook-weight": "-1"}),
            ("odd", p.in_wave("1.5")),
            ("other", p.in_wave(20)),
        ]
    )
    app, project = p.application("a", "argocd", high, low, odd, SETTINGS), p.PROJECT("default", "argocd")
    world = Applied(high, low, odd, other, SETTINGS, app, project, p.application("b", "elsewhere", other))

    outcome = world.plan(app, project, other)
    outcome.assert_order(app, high, [odd, SETTINGS], low)
    outcome.assert_order(app, project)
    assert "sync wave 10" in evidence(outcome, odd)
    assert not outcome.waits(high, other)
    assert world.plan(low).reasons == []


def test_waves_outlast_a_detached_application():
    parts = {"first": m.configmap("first", "shop", annotations=p.in_wave(1)), "settings": SETTINGS}
    world = Applied(*parts.values(), app := p.application("a", "argocd", *parts.values()))
    for pre_delete in world.plan(app).step(app).pre_deletes:
        if isinstance(pre_delete, Mark):
            world.add(annotated(parts[pre_delete.record.name], {STAMP_ANNOTATION: pre_delete.stamp.encode()}))
    world.remove(app)
    world.plan(*parts.values()).assert_order(*parts.values())


def test_waves_count_where_the_application_cannot_be_seen():
    first = tracked("gone", m.configmap("first", "shop", annotations=p.in_wave(1)))
    Applied(first, then := tracked("gone", SETTINGS)).plan(first, then).assert_order(first, then)


def hiding(world, obj):
    world.see(gaps=(Gap("", "forbidden", world.type(obj), forbidden=True, readable=frozenset({"tools"})),))
    return world


@pytest.mark.parametrize("build", [p.kustomization, p.helm_release, p.application])
@pytest.mark.parametrize("unseen", [CLAIM, p.SNAPSHOT("backup", "shop"), p.BUCKET("b"), SETTINGS])
def test_data_that_would_be_pruned_unseen_refuses_the_run(build, unseen):
    world = hiding(Applied(applier := build("a", "tools", unseen)), unseen)
    assert world.plan(applier, delete_data=True).reasons == ([] if unseen is SETTINGS else [Reason.UNLISTABLE])
    assert world.plan(applier, orphan=(applier["kind"],)).reasons == []


def test_a_release_that_lists_nothing_needs_consent_where_data_cannot_be_listed():
    release = merged(p.helm_release("h", "tools"), {"status": {"inventory": None, "storageNamespace": "tools"}})
    world = Applied(release)
    assert hiding(world, SETTINGS).plan(release).reasons == []
    assert hiding(world, CLAIM).plan(release).reasons == [Reason.NO_CONSENT]
    assert world.plan(release, delete_data=True).reasons == []


@pytest.mark.parametrize(("option", "reasons"), [("Delete=true", [Reason.NO_CONSENT]), ("Replace=true", [])])
def test_a_resources_delete_option_overrides_its_applications(option, reasons):
    claim = annotated(CLAIM, {OPTIONS: f"Validate=false, {option}"})
    app = p.application("a", "argocd", claim, syncPolicy={"syncOptions": ["Delete=false"]})
    assert Applied(claim, app).plan(app).reasons == reasons


@pytest.mark.parametrize(("approved", "counts"), [(LATER, True), ("2029-01-01T00:00:00Z", False), ("yes", False)])
def test_an_approval_lifts_delete_confirm_unless_a_sync_has_spent_it(approved, counts):
    guarded = annotated(SETTINGS, {OPTIONS: "Delete=confirm"})
    for part, options in ((guarded, []), (SETTINGS, ["Delete=confirm"])):
        app = p.application("a", "argocd", part, annotations={APPROVED: approved}, syncPolicy={"syncOptions": options})
        app["status"]["operationState"] = {"finishedAt": "2029-01-01T00:00:05Z"}
        outcome = Applied(part, app).plan(app)
        assert outcome.reasons == ([] if counts else [Reason.PROTECTED])
        assert counts or APPROVED in outcome.text


def test_an_approval_outlasts_a_detached_application():
    parts = {"first": m.configmap("first", "shop", annotations=p.in_wave(1))}
    parts["settings"] = annotated(SETTINGS, {OPTIONS: "Delete=confirm"})
    app = p.application("a", "argocd", *parts.values(), annotations={APPROVED: LATER})
    world = Applied(*parts.values(), app)
    for pre_delete in world.plan(app).step(app).pre_deletes:
        if isinstance(pre_delete, Mark):
            world.add(annotated(parts[pre_delete.record.name], {STAMP_ANNOTATION: pre_delete.stamp.encode()}))
    world.remove(app)
    outcome = world.plan(*parts.values())
    assert (outcome.reasons, outcome.action(SETTINGS)) == ([], Action.DELETE)


def test_an_applier_is_detached_from_data_that_the_guard_would_not_let_it_prune():
    world = Applied(applier := p.kustomization("k", "flux", CLAIM))
    uid = world.add(CLAIM)["metadata"]["uid"]
    assert patches(world.plan(applier, delete_data=True), applier) == []
    world.add(merged(CLAIM, {"metadata": {"labels": {"unwind.dev/held": uid}}}))
    assert patches(world.plan(applier, delete_data=True), applier) == [SUSPEND]
