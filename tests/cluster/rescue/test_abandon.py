import threading

import pytest

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.cluster import install_crds, wait_gone
from tests.support.daemon import API_VERSION, install_unwind
from tests.support.operator_stack import OperatorStack
from tests.support.running_operator import install, report_ready
from tests.support.terminal import at_the_prompt

DEAD = {"finalizers": ["gone.example.com/cleanup"]}
PACK = "name: widgets\ntypes: [{kinds: [Widget], external: {what: database, namePath: spec.id}}]"


@pytest.fixture
def stack(hub, ns):
    install_unwind(hub)
    install(hub, stack := OperatorStack(ns, f"{ns}.example.com"))
    return stack


def remnants(plane):
    return {each["spec"]["ref"]: each["spec"] for each in plane.api.list(API_VERSION, "Remnant")}


def test_each_refusal_writes_nothing(hub, ns, stack, unwind, writes, start_deleting):
    report_ready(hub, stack.deployment)
    widget = hub.api.apply(stack.widget(finalizers=[stack.finalizer]))
    protected = hub.api.create(m.configmap("protected", ns, annotations={"unwind.dev/policy": "Protect"}, **DEAD))
    owner = hub.api.create(m.configmap("owner", ns, **DEAD))
    hub.api.create_all([m.configmap("live", ns, **DEAD), m.pvc("owned", ns, owner=owner), m.pvc("used", ns)])
    mounts = [{"name": "data", "persistentVolumeClaim": {"claimName": "used"}}]
    hub.api.create(m.pod("db", ns, {"volumes": mounts, "nodeName": "somewhere"}))
    start_deleting(widget, protected, owner, m.pvc("used", ns))

    for target, *flags, why in (
        ("cm/live", "--force", "is not terminating"),
        (f"widget.{stack.group}/widget", "which has not been stopped"),
        ("pvc/used", "--force", "own finalizers, which abandon never removes"),
        ("cm/protected", "--force", "is protected"),
        ("cm/owner", "--force", "and destroy its data"),
    ):
        assert why in " ".join(unwind("abandon", "-n", ns, target, "--yes", *flags, expect=3).output.split())
    assert "add --yes" in unwind("abandon", "-n", ns, "cm/owner", "--delete-data", expect=2).stderr
    assert writes() == []

    unwind("abandon", "-n", ns, f"widget.{stack.group}/widget", "--force", "--yes")
    wait_gone(hub, widget)


def test_a_namespace_stands_for_its_contents_which_go_bottom_up(
    hub, ns, stack, unwind, writes, order, start_deleting, tmp_path
):
    held = {"finalizers": [stack.finalizer], "spec": {"id": "db-7"}}
    db = order.create(hub, stack.widget("db", **held))
    app = order.create(hub, stack.widget("app", depends_on=f"widget.{stack.group}/db", **held))
    start_deleting(m.namespace(ns))
    wait_gone(hub, stack.deployment, stack.account)
    wait_for(lambda: all("deletionTimestamp" in hub.api.get(each)["metadata"] for each in (app, db)), "the cascade")
    (tmp_path / "pack.yaml").write_text(PACK)

    said = unwind("abandon", f"ns/{ns}", "--yes", "--packs", tmp_path / "pack.yaml").stdout
    assert said.index("install or start that controller again") < said.index("may leak the database db-7")
    patches = [each for each in writes() if each.resource != "remnants"]
    assert [(each.verb, each.resource, each.name) for each in patches] == [
        ("patch", "widgets", n) for n in ("app", "db")
    ]
    assert all({"uid", "resourceVersion"} < each.body["metadata"].keys() for each in patches)
    assert [each.resource for each in writes()] == ["remnants", "widgets"] * 2
    assert remnants(hub)[f"{ns}/widget.{stack.group}/db"]["externalName"] == "db-7"
    assert not (hub.api.find(app) or hub.api.find(db))


def test_a_kill_between_the_record_and_the_patch(hub, ns, unwind, start_deleting, tmp_path):
    install_unwind(hub)
    stuck = hub.api.create(m.configmap("stuck", ns, labels={"test": ns}, data={"key": "value"}, **DEAD))
    start_deleting(stuck)
    arrived, killed, seen = threading.Event(), threading.Event(), threading.Event()

    def answer(_, review):
        seen.set()
        if review["request"]["userInfo"]["username"] != "unwind":
            return admission_reply(review)
        arrived.set()
        killed.wait(10)
        return admission_reply(review, "too late")

    command = ("abandon", "-n", ns, "cm/stuck", "--yes", "--backup", tmp_path / "backup", "--backup-secrets")
    with https_backend(hub, answer) as port:
        hook = delete_webhook(hub, ns, "configmaps", port=port)
        hook["webhooks"][0] |= {"objectSelector": {"matchLabels": {"test": ns}}}
        hook["webhooks"][0]["rules"][0]["operations"] = ["UPDATE"]
        hub.api.create(hook)
        wait_for(lambda: hub.api.patch(stuck, {"data": {"poke": m.unique()}}) and seen.is_set(), "the webhook")
        running = unwind.start(*command)
        assert arrived.wait(60)
        running.kill()
        killed.set()
        hub.api.delete(hook)

        assert hub.api.get(stuck)["metadata"]["finalizers"] == DEAD["finalizers"]
        assert f"{ns}/configmap/stuck" in remnants(hub)
        assert any('"key": "value"' in path.read_text() for path in (tmp_path / "backup").rglob("*.json"))
        wait_for(lambda: unwind(*command, expect=None).code == 0, "a second run to finish")
    assert not hub.api.find(stuck)
    assert sum(ref.startswith(ns) for ref in remnants(hub)) == 1


def test_without_the_remnant_type_the_receipt_is_the_record(edge, edge_ns, unwind, kubeconfig, tmp_path):
    stuck = edge.api.create(m.configmap("stuck", edge_ns, finalizers=[*DEAD["finalizers"], "foregroundDeletion"]))
    edge.api.delete(stuck)
    wait_for(lambda: edge.api.get(stuck)["metadata"]["finalizers"] == DEAD["finalizers"], "the garbage collector")
    options = {"kubeconfig": kubeconfig(edge), "env": {"XDG_STATE_HOME": str(tmp_path)}}
    said = unwind("abandon", "-n", edge_ns, "cm/stuck", "--yes", **options).stdout
    [outcome] = unwind("history", said.split()[-1], "-o", "json", **options).json()["objects"]
    assert (outcome["ref"], outcome["fate"]) == (f"{edge_ns}/configmap/stuck", "abandoned")
    assert "gone.example.com/cleanup" in outcome["reason"]


def test_what_changes_while_the_user_reads_is_not_abandoned(hub, ns, kubeconfig, writes, start_deleting):
    install_unwind(hub)
    start_deleting(stuck := hub.api.create(m.configmap("stuck", ns, **DEAD)))
    with at_the_prompt(kubeconfig(), "abandon", "-n", ns, "cm/stuck") as terminal:
        hub.api.patch(stuck, {"data": {"controller": "at work after all"}})
        terminal.type("y\n")
        assert terminal.wait() == 1
        assert terminal.shows("it has changed since it was shown")
    assert writes() == []


def test_a_running_operator_that_is_bound_to_cluster_admin_keeps_its_finalizer(
    hub, ns, unwind, writes, start_deleting, follow
):
    stack = OperatorStack(ns, f"{ns}.example.com")
    install_crds(hub, stack.crd)
    account = m.service_account("platform", ns)
    binding = m.binding(m.role("cluster-admin"), account)
    binding["metadata"]["name"] = ns
    operator = m.deployment("platform", ns, pod_spec={"serviceAccountName": "platform"})
    hub.api.create_all([account, binding, operator])
    report_ready(hub, operator)
    start_deleting(widget := hub.api.apply(stack.widget(finalizers=[stack.finalizer])))
    ref = f"{ns}/widget.{stack.group}/widget"

    assert f"perhaps {ns}/deployment.apps/platform" in unwind("abandon", ref, "--yes", expect=3).prose
    assert writes() == []
    [cause] = unwind("why", ref, "-o", "json").json()["causes"][0]["causes"]
    follow(cause["remedy"])
    wait_gone(hub, widget)
