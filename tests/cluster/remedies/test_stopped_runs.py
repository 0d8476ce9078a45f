"""What stops a run that has begun has a way through, which works as printed."""

from orchestrator.core.model.reasons import Reason
from tests.support import charts, wait_for
from tests.support import manifests as m
from tests.support.backends import delete_webhook
from tests.support.daemon import API_VERSION, install_unwind
from tests.support.remedies import remedy_for

HOLD = "example.com/hold"


@remedy_for(Reason.NEW_DATA)
def test_data_that_appears_during_the_run(hub, ns, advice, unwind, order):
    owner = hub.api.create(m.secret("owner", ns))
    gate = order.create(hub, m.configmap("gate", ns, owner=owner, finalizers=[HOLD]))
    running = unwind.start("delete", f"{ns}/secret/owner", "--delete-data", "--yes")
    order.wait_started(gate)
    data = hub.api.create(m.configmap("data", ns, owner=owner, annotations={"unwind.dev/data": "true"}))
    running.wait_for_output("not in the accepted plan")
    hub.api.patch(gate, {"metadata": {"finalizers": None}})
    assert running.wait() == 1
    advice.follow_last(advice.printed(Reason.NEW_DATA, "run the command again", running.output))
    assert not hub.api.find(data)
    assert not hub.api.find(owner)


@remedy_for(Reason.RECREATED)
def test_an_object_that_keeps_coming_back(hub, ns, advice, unwind, order, controller):
    owner = order.create(hub, m.secret("owner", ns))
    gate = hub.api.create(m.configmap("gate", ns, owner=owner, finalizers=[HOLD]))
    weed = m.configmap("weed", ns, owner=owner)
    gardener = hub.api.create(m.service_account("gardener", ns))

    def put_back(_):
        if hub.api.find(gardener):
            hub.api.apply(weed, field_manager="gardener")
        return 0.05

    controller(hub, "v1", "Secret", put_back, ns)
    wait_for(lambda: hub.api.find(weed))
    running = unwind.start("delete", f"{ns}/secret/owner", "--yes")
    running.wait_for_output("came back 3 times")
    hub.api.patch(gate, {"metadata": {"finalizers": None}})
    assert running.wait() == 1
    assert "gardener" in running.output
    order.assert_untouched(owner)
    output = advice.printed(Reason.RECREATED, "came back 3 times", running.output)
    assert "manager: gardener" in advice.follow(output)
    hub.api.delete(gardener)
    advice.follow_last(output)
    assert not hub.api.find(owner)


@remedy_for(Reason.NOT_SETTLED)
def test_a_change_that_its_controller_does_not_apply(hub, ns, advice):
    install_unwind(hub)
    until = [{"path": "metadata.labels.drained", "equals": "yes"}]
    step = {"patch": {"metadata": {"labels": {"drain": "now"}}}, "until": until, "timeout": "1s", "onTimeout": "Block"}
    rule = {"match": {"namespaces": [ns]}, "prepare": [step]}
    hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))
    target = hub.api.create(m.configmap("one", ns, data={"status": "the controller says why"}))
    output = advice.blocker(Reason.NOT_SETTLED, f"{ns}/cm/one")
    assert "the controller says why" in advice.follow(output)
    hub.api.patch(target, {"metadata": {"labels": {"drained": "yes"}}})
    advice.follow_last(output)
    assert not hub.api.find(target)


@remedy_for(Reason.DENIED)
def test_a_delete_that_a_dead_webhook_refuses(hub, ns, advice, kubectl, unwind):
    target = hub.api.create(m.configmap("one", ns, labels={"test": ns}))
    hook = delete_webhook(hub, ns, "configmaps", service=m.service("gone", ns))
    hook["webhooks"][0]["objectSelector"] = {"matchLabels": {"test": ns}}
    hub.api.create(hook)
    dry_run = ("delete", "-n", ns, "cm/one", "--dry-run=server")
    wait_for(lambda: kubectl(*dry_run, expect=None).code, "the webhook to be in force")
    running = unwind.start("delete", f"{ns}/cm/one", "--yes")
    running.wait_for_output("see what refuses it")
    advice.follow(advice.follow(advice.printed(Reason.DENIED, "failed calling webhook", running.output)))
    assert running.wait() == 0
    assert not hub.api.find(target)


@remedy_for(Reason.HOOK_FAILED)
def test_a_hook_that_fails(hub, ns, advice, controller):
    charts.Kubelet(hub, ns, controller, farewell="Failed")
    hook = charts.hook(m.pod("farewell", ns, {"restartPolicy": "Never"}))
    record = hub.api.create(charts.stored_release("web", ns, hook))
    advice.follow_last(advice.blocker(Reason.HOOK_FAILED, "-n", ns, "--helm-release", "web"))
    assert not hub.api.find(record)
