"""A run takes only what it showed: not what a tenant points at, what came later, or what is kept."""

import json

from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, wait_gone
from tests.support.daemon import teardown, wait_phase
from tests.support.terminal import at_the_prompt

HOLD = "example.com/hold"
RETAIN = {"unwind.dev/policy": "Retain"}


def owners(hub, obj):
    return [owner["name"] for owner in hub.api.get(obj)["metadata"].get("ownerReferences", ())]


def test_a_dependent_does_not_bring_the_namespace_that_it_names_as_its_controller(hub, ns, order, unwind):
    prod = order.create(hub, m.namespace(m.unique("prod")))
    target = order.create(hub, m.configmap("target", ns))
    lure = m.configmap("lure", create_namespace(hub), depends_on=f"{ns}/cm/target", owner=prod, controller=True)
    lure = order.create(hub, lure)

    unwind("delete", f"{ns}/cm/target", "--with-dependents", "--yes")
    order.assert_order(lure, target)
    order.assert_untouched(prod)


def test_a_tenants_owned_by_and_stamp_can_be_waived(hub, ns, order, unwind):
    team, target = create_namespace(hub), order.create(hub, m.configmap("target", ns))
    protect = {"unwind.dev/policy": "Protect"}
    owned = order.create(
        hub, m.configmap("owned", team, annotations={"unwind.dev/owned-by": f"{ns}/cm/target", **protect})
    )
    stamped = order.create(hub, m.configmap("stamped", team, annotations=protect))
    stamp = StoredStamp(
        Ref("configmap", "target", ns), target["metadata"]["uid"], "gone", on=stamped["metadata"]["uid"]
    )
    hub.api.patch(stamped, {"metadata": {"annotations": {STAMP_ANNOTATION: stamp.encode()}}})

    refusal = unwind("delete", f"{ns}/cm/target", "--yes", expect=3, env={"COLUMNS": "80"}).output
    waivers = [f"--ignore-dependent {team}/configmap/{name}" for name in ("owned", "stamped")]
    unwind("delete", f"{ns}/cm/target", "--yes", *" ".join(waivers).split())
    assert [waiver for waiver in waivers if waiver not in refusal] == [], refusal
    wait_gone(hub, target)
    order.assert_untouched(owned, stamped)


def test_an_approval_covers_only_the_dependents_that_it_showed(hub, ns, order, daemon):
    daemon()
    team, target = create_namespace(hub), order.create(hub, m.configmap("target", ns))
    request = hub.api.create(teardown(f"{ns}/cm/target", approval="Manual", dependents="Delete"))
    shown = wait_phase(hub, request, "AwaitingApproval")["digest"]

    def add_dependent(manifest):
        """Returns it, and the digest that now covers it."""
        before, dependent = hub.api.get(request)["status"]["digest"], order.create(hub, manifest)
        wait_for(lambda: hub.api.get(request)["status"]["digest"] != before, "a new digest")
        return dependent, hub.api.get(request)["status"]["digest"]

    web, _ = add_dependent(m.deployment("web", team, depends_on=f"{ns}/cm/target", finalizers=[HOLD]))
    # The digest can change until the Deployment has its children.
    wait_for(lambda: hub.api.list("v1", "Pod", team), "its Pod")
    hub.api.patch(request, {"spec": {"approvedDigest": shown}})
    digest = wait_phase(hub, request, "AwaitingApproval")["digest"]
    order.assert_untouched(web, target)

    hub.api.patch(request, {"spec": {"approvedDigest": digest}})
    order.wait_started(web)
    late, _ = add_dependent(m.configmap("late", team, depends_on=f"{ns}/cm/target"))
    hub.api.patch(web, {"metadata": {"finalizers": None}})
    wait_gone(hub, web)
    # The digest can change until the Deployment's children have gone too.
    wait_for(lambda: hub.api.get(request)["status"]["remaining"] == 2, "only the late one and the target")
    status = wait_phase(hub, request, "Blocked")
    order.assert_untouched(late, target)

    hub.api.patch(request, {"spec": {"approvedDigest": status["digest"]}})
    wait_phase(hub, request, "Completed")
    order.assert_order([web, late], target)


def test_only_an_automatic_teardown_takes_a_dependent_that_came_later(hub, ns, order, daemon, kubeconfig):
    target = order.create(hub, m.configmap("target", ns))
    command = ("delete", f"{ns}/cm/target", "--with-dependents")
    with at_the_prompt(kubeconfig(), *command) as run, at_the_prompt(kubeconfig(), *command, "--submit") as submit:
        slow = order.create(hub, m.configmap("slow", ns, depends_on="cm/target", finalizers=[HOLD]))
        daemon()
        run.type("y\n")
        wait_for(lambda: run.shows("not in the accepted plan"), "the refusal")
        assert run.wait() == 3
        submit.type("y\n")
        assert submit.wait() == 0
    submitted = next(t for t in hub.api.list("unwind.dev/v1alpha1", "Teardown") if ns in json.dumps(t["spec"]))
    wait_phase(hub, submitted, "AwaitingApproval")
    order.assert_untouched(slow, target)
    hub.api.delete(submitted)

    automatic = hub.api.create(teardown(f"{ns}/cm/target", dependents="Delete"))
    order.wait_started(slow)
    late = order.create(hub, m.configmap("late", ns, depends_on="cm/target"))
    wait_gone(hub, late)
    hub.api.patch(slow, {"metadata": {"finalizers": None}})
    wait_phase(hub, automatic, "Completed")


def test_two_runs_that_each_delete_one_owner_keep_the_claim(hub, ns, order, kubeconfig):
    left, right = (order.create(hub, m.configmap(name, ns)) for name in ("left", "right"))
    claim = m.pvc("data", ns, annotations=RETAIN)
    claim["metadata"]["ownerReferences"] = [m.owner_reference(left), m.owner_reference(right)]
    claim = order.create(hub, claim)

    with (
        at_the_prompt(kubeconfig(), "delete", f"{ns}/cm/left") as first,
        at_the_prompt(kubeconfig(), "delete", f"{ns}/cm/right") as second,
    ):
        first.type("y\n")
        second.type("y\n")
        assert (first.wait(), second.wait()) == (0, 0)
    wait_gone(hub, left, right)
    assert owners(hub, claim) == []
    order.assert_untouched(claim)


def test_a_retained_claim_keeps_the_password_that_its_owner_made(hub, ns, order, unwind):
    database = order.create(hub, m.configmap("database", ns))
    claim, password, settings = (
        order.create(hub, make(name, ns, owner=database, controller=True))
        for make, name in ((m.pvc, "data"), (m.secret, "password"), (m.configmap, "settings"))
    )
    unwind("delete", f"{ns}/cm/database", "--retain", "pvc", "--yes")
    wait_gone(hub, database, settings)
    order.assert_untouched(claim, password)
    assert owners(hub, password) == []


def test_what_an_outside_workload_mounts_is_refused_unless_optional(hub, ns, order, unwind, writes):
    key, extra = order.create(hub, m.secret("key", ns)), order.create(hub, m.configmap("extra", ns))
    mounts = [
        {"name": "key", "secret": {"secretName": "key"}},
        {"name": "extra", "configMap": {"name": "extra", "optional": True}},
    ]
    hub.api.create(m.deployment("web", ns, pod_spec={"volumes": mounts}))

    assert "deployment.apps/web" in unwind("delete", f"{ns}/secret/key", "--yes", expect=3).output
    assert writes() == []
    unwind("delete", f"{ns}/cm/extra", "--yes")
    wait_gone(hub, extra)
    order.assert_untouched(key)
