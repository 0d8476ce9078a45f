"""Each refusal of a plan has a way through, which works as printed."""

import dataclasses
import re
import socket

from orchestrator.core.model.reasons import Reason
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.support import charts, wait_for
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.cluster import install_crds, wait_gone
from tests.support.daemon import API_VERSION, install_unwind
from tests.support.remedies import remedy_for

DATA = {"annotations": {"unwind.dev/data": "true"}}
DEAD = {"finalizers": ["gone.example.com/cleanup"]}


def gone(plane, *objects):
    return not any(map(plane.api.find, objects))


@remedy_for(Reason.DEPENDENT, Reason.NO_CONSENT, Reason.DELETION_PROTECTION)
def test_one_command_clears_all_that_flags_can(hub, ns, advice, gadget, packs):
    locked = gadget("locked", protected=True)
    objects = [m.configmap("db", ns, **DATA), m.secret("late", ns, depends_on="cm/db", **DATA)]
    hub.api.create_all(objects)
    refusal = advice.blocker(Reason.DEPENDENT, "-n", ns, "cm/db", "gadget/locked", *packs)
    advice.printed(Reason.NO_CONSENT, "--destroy configmap", refusal)
    advice.printed(Reason.DELETION_PROTECTION, "has deletion protection on", refusal)
    # The command consents to more than the plan above it shows, so it says to what.
    assert f"also destroys the data of {ns}/secret/late" in " ".join(refusal.split())
    advice.follow_last(refusal)
    assert gone(hub, locked, *objects)


@remedy_for(Reason.CYCLE, Reason.INVALID_DECLARATION, Reason.INVALID_POLICY, Reason.PAUSED)
def test_what_must_first_be_changed_in_the_cluster(hub, ns, advice, gadget, packs):
    objects = [
        m.configmap("a", ns, depends_on="cm/b"),
        m.configmap("b", ns, depends_on="cm/a"),
        m.configmap("garbled", ns, depends_on="nonsense"),
        m.configmap("misspelt", ns, annotations={"unwind.dev/polcy": "Delete"}),
        m.configmap("data", ns, **DATA),
    ]
    hub.api.create_all(objects)
    paused = gadget("paused", paused=True)
    names = ("a", "b", "garbled", "misspelt", "data")
    refusal = advice.blocker(Reason.CYCLE, "-n", ns, "cm", *names, "gadget/paused", "--full", *packs)
    advice.printed(Reason.INVALID_DECLARATION, "'nonsense'", refusal)
    advice.printed(Reason.INVALID_POLICY, "did you mean unwind.dev/policy", refusal)
    advice.printed(Reason.PAUSED, "spec.paused", refusal)
    for number in range(4):
        advice.follow(refusal, number, editor="sed -i /depends-on/d")
    advice.follow_last(refusal)
    assert gone(hub, paused, *objects)


@remedy_for(Reason.PLAN_CHANGED, Reason.UNREACHABLE)
def test_a_cluster_that_is_down_and_an_old_digest(hub, ns, advice, tmp_path):
    target = hub.api.create(m.configmap("one", ns))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        far = dataclasses.replace(hub.context(), server=f"https://127.0.0.1:{closed.getsockname()[1]}")
        both = write_kubeconfig(tmp_path / "both", {"hub": hub.context(), "far": far})
        words = (f"{ns}/cm/one", "--cluster", "far=far", "--digest", "0123")
        refusal = advice.blocker(Reason.UNREACHABLE, *words, kubeconfig=both)
        refusal = advice.follow_last(refusal, kubeconfig=both, expect=3)
        advice.follow_last(advice.printed(Reason.PLAN_CHANGED, "no longer has digest", refusal), kubeconfig=both)
    assert gone(hub, target)


@remedy_for(Reason.NO_ORPHAN_SWITCH)
def test_what_cannot_be_orphaned_is_kept(hub, ns, advice, gadget):
    kept = gadget("opaque", **DEAD)
    other = hub.api.create(m.configmap("other", ns))
    refusal = advice.blocker(Reason.NO_ORPHAN_SWITCH, "-n", ns, "gadget/opaque", "cm/other", "--orphan", "gadget")
    advice.follow_last(refusal, expect=4)
    assert gone(hub, other)
    assert "deletionTimestamp" not in hub.api.get(kept)["metadata"]


@remedy_for(Reason.CANNOT_KEEP)
def test_what_is_kept_in_a_cluster_that_is_drained(hub, edge, edge_ns, advice, unwind):
    edge.api.create(m.configmap("notes", edge_ns, annotations={"unwind.dev/policy": "Retain"}))
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/data"}}
    kept = {"unwind.dev/policy": "Retain", "helm.sh/resource-policy": "keep"}
    disk = edge.api.create(m.manifest("v1", "PersistentVolume", edge_ns, spec=spec, annotations=kept))
    # A flag lets the ConfigMap go, which holds no data, but not the volume.
    words = ("--drain", "edge", "--cluster", "edge", "--ignore-dependent", f"edge:pv/{edge_ns}")
    refusal = advice.blocker(Reason.CANNOT_KEEP, *words)
    waiver = re.search(r"--ignore-dependent\s+\S+notes", refusal)[0].split()
    advice.follow(advice.printed(Reason.CANNOT_KEEP, "give up its data by changing the policy", refusal))
    assert "is safe to destroy" in unwind("delete", *words[:4], *waiver, "--yes").stdout
    assert gone(edge, disk)


@remedy_for(Reason.PUT_BACK)
def test_a_manager_that_would_put_the_target_back(hub, ns, advice):
    install_crds(hub, p.KUSTOMIZATION.crd())
    labels = {"kustomize.toolkit.fluxcd.io/name": "app", "kustomize.toolkit.fluxcd.io/namespace": ns}
    target = hub.api.create(m.configmap("applied", ns, labels=labels))
    hub.api.apply(p.kustomization("app", ns, target))
    refusal = advice.blocker(Reason.PUT_BACK, f"{ns}/cm/applied")
    advice.follow(refusal)
    advice.follow_last(refusal)
    assert gone(hub, target)


@remedy_for(Reason.REQUIREMENT)
def test_a_rule_that_requires_a_value(hub, ns, advice):
    install_unwind(hub)
    rule = {"match": {"namespaces": [ns]}, "require": [{"path": "metadata.labels.reviewed", "equals": "yes"}]}
    hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    target = hub.api.create(m.configmap("one", ns, labels={"reviewed": "later"}))
    refusal = advice.blocker(Reason.REQUIREMENT, f"{ns}/cm/one")
    advice.follow(refusal, editor="""sed -i 's/later/"yes"/'""")
    advice.follow_last(refusal)
    assert gone(hub, target)


@remedy_for(Reason.UNLISTABLE)
def test_a_dead_api_in_a_namespace(hub, ns, advice, unwind):
    service = hub.api.apply(m.api_service(f"{ns}.example.com", m.service("adapter", ns)))
    wait_for(lambda: hub.api.get(service)["status"].get("conditions"), "the APIService to be found dead")
    wait_for(lambda: unwind("plan", f"ns/{ns}", expect=None).code == 3, "discovery to show it")
    refusal = advice.blocker(Reason.UNLISTABLE, f"ns/{ns}", "--wait=false")
    advice.follow(refusal)
    advice.follow_last(refusal)
    assert hub.api.get(m.namespace(ns))["status"]["phase"] == "Terminating"


@remedy_for(Reason.FORBIDDEN)
def test_a_missing_right(hub, ns, advice, kubeconfig):
    target = hub.api.create(m.configmap("one", ns))
    hub.api.create(m.binding(hub.api.create(m.role(ns, verbs=["get", "list", "watch"])), "alice"))
    alice = kubeconfig(user="alice")
    refusal = advice.blocker(Reason.FORBIDDEN, f"{ns}/cm/one", kubeconfig=alice)
    advice.follow(refusal)
    advice.follow_last(refusal, kubeconfig=alice)
    assert gone(hub, target)


@remedy_for(Reason.HOOK)
def test_a_hook_that_cannot_be_run(hub, ns, advice):
    hook = charts.hook(m.manifest("gone.example.com/v1", "Ritual", "farewell", ns))
    record = hub.api.create(charts.stored_release("web", ns, hook))
    advice.follow_last(advice.blocker(Reason.HOOK, "-n", ns, "--helm-release", "web"))
    assert gone(hub, record)


@remedy_for(Reason.NOT_TERMINATING, Reason.KUBERNETES_FINALIZER, Reason.CANNOT_DETACH, Reason.CONTROLLER_RUNS)
def test_the_refusals_of_abandon(hub, ns, advice, unwind):
    def refused(reason, sentence, target):
        return advice.printed(reason, sentence, unwind("abandon", "-n", ns, target, "--yes", expect=3).stdout)

    live = hub.api.create(m.configmap("live", ns))
    advice.follow(refused(Reason.NOT_TERMINATING, "is not terminating", "cm/live"))
    assert gone(hub, live)

    claim = hub.api.create(m.pvc("used", ns))
    hub.api.create(m.pod("db", ns, {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "used"}}]}))
    wait_for(lambda: hub.api.get(m.pod("db", ns))["status"]["phase"] == "Running", "the Pod to run")
    hub.api.delete(claim)
    advice.follow(advice.follow(refused(Reason.KUBERNETES_FINALIZER, "has only Kubernetes", "pvc/used")))
    wait_gone(hub, claim)

    owner = hub.api.create(m.configmap("owner", ns, **DEAD))
    kept = hub.api.create(m.configmap("kept", ns, owner=owner, annotations={"unwind.dev/policy": "Retain"}))
    account = m.service_account("bot", ns)
    role = m.role("bot", ns, groups=[""], resources=["configmaps"])
    hub.api.create_all([account, role, m.binding(role, account)])
    hub.api.create(m.deployment("bot", ns, pod_spec={"serviceAccountName": "bot"}))
    hub.api.delete(owner)
    refusal = refused(Reason.CONTROLLER_RUNS, "may be running", "cm/owner")
    refusal = advice.printed(Reason.CANNOT_DETACH, "against its policy", advice.follow(refusal, -1, expect=3))
    advice.follow(refusal, -1)
    unwind("abandon", "-n", ns, "cm/owner", "--yes", "--force")
    assert gone(hub, owner)
    assert "ownerReferences" not in hub.api.get(kept)["metadata"]
