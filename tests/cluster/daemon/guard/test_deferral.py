"""Plain deletes in ordered namespaces."""

import base64
import contextlib
import json
import ssl
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from tests.cluster.daemon.guard.helpers import (
    ORDERED,
    PROTECT,
    WEBHOOK,
    denial,
    note,
    teardown_of,
    wait_deferring,
    wait_denied,
    wait_free,
    wait_held,
    webhook_settings,
)
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.cluster import create_namespace, install_crds, wait_gone
from tests.support.daemon import API_VERSION, wait_phase
from tests.support.operator_stack import OperatorStack
from tests.support.running_operator import RunningOperator


@pytest.fixture
def shop(hub):
    return create_namespace(hub, labels=ORDERED)


def test_operator_stacks_end_clean_whatever_deletes_them(hub, shop, daemon, kubectl, helm, order, tmp_path):
    """Ten by `kubectl delete namespace`, one by `kubectl delete -f` and one by `helm uninstall`, side by side."""
    stacks = [
        OperatorStack(ns, f"{ns}.example.com") for ns in (create_namespace(hub, labels=ORDERED) for _ in range(12))
    ]
    *trials, listed, released = stacks
    install_crds(hub, *(stack.crd for stack in stacks[:-1]))
    for obj in (obj for stack in stacks[:-1] for obj in stack.operator):
        hub.api.apply(obj)
    release = ("widgets", released.write_chart(tmp_path / "chart"), "-n", released.namespace)
    helm("install", *release)
    running = daemon(**webhook_settings(), leaseSeconds=30)
    with contextlib.ExitStack() as started:
        operators = [started.enter_context(RunningOperator(hub, stack, cleanup_seconds=2)) for stack in stacks]
        helm("upgrade", *release, "--set", "widget=true")
        for stack in stacks[:-1]:
            hub.api.apply(stack.widget())
        widgets = [operator.adopted(stack.widget()) for operator, stack in zip(operators, stacks, strict=True)]
        for stack in stacks:
            wait_held(hub, m.namespace(stack.namespace), *stack.operator)
        for kind in (m.secret("", ""), m.deployment("", "")):
            order.watch(hub, kind["apiVersion"], kind["kind"])
        order.track(hub, *widgets)
        wait_deferring(hub, shop)

        def delete(stack):
            name = teardown_of(hub, m.namespace(stack.namespace))["metadata"]["name"]
            assert f"queued as teardown/{name}" in kubectl("delete", "ns", stack.namespace, expect=1).stderr

        with ThreadPoolExecutor(5) as pool:
            list(pool.map(delete, trials))
        manifests = yaml.safe_dump_all([*listed.operator, listed.crd])
        answer = kubectl("delete", "-f", "-", "--wait=false", stdin=manifests, expect=1)
        assert answer.stderr.count("queued as teardown/") == len(listed.operator)
        helm("uninstall", "widgets", "-n", released.namespace, expect=None)

        for stack, widget, operator in zip(stacks, widgets, operators, strict=True):
            order.assert_order(widget, [stack.credentials(), stack.deployment], timeout=90)
            assert operator.resources == set()
        wait_gone(hub, *(m.namespace(stack.namespace) for stack in trials))
        wait_gone(hub, *listed.operator, listed.crd, *released.operator, released.crd)
    helm("uninstall", "widgets", "-n", released.namespace, "--ignore-not-found")
    assert helm("list", "-n", released.namespace, "-q").stdout == ""
    for teardown in hub.api.list(API_VERSION, "Teardown"):
        wait_phase(hub, teardown, "Completed")
    # Unwind's own DELETEs queued nothing more.
    deferred = [line["ref"] for line in running.logs("write") if line["verb"] == "defer" and shop not in line["ref"]]
    assert len(deferred) == len(trials) + 2 * len(listed.operator)


def test_a_deferred_delete_outlives_the_daemon_and_can_be_cancelled_or_expire(
    hub, shop, daemon, daemon_ns, kubectl, kubeconfig, order, writes
):
    hub.api.apply(m.binding(hub.api.apply(m.role("tenant", shop)), "alice"))
    db, cancelled, expired = (order.create(hub, m.configmap(name, shop)) for name in ("db", "cancelled", "expired"))
    part = order.create(hub, m.configmap("part", shop, owner=db))
    app = order.create(hub, m.configmap("app", shop, depends_on="cm/db cm/cancelled cm/expired"))
    service = hub.api.apply(m.service("unwind", daemon_ns))
    settings = {"guard": "Enforce", "webhookListen": "127.0.0.1:0"}
    leader = daemon(**settings)
    standby = daemon(**settings, until="synced")
    # Only the standby is behind the Service, and it has the leader's certificate.
    hub.api.apply(m.loopback_endpoints(service, standby.wait_for_log("webhook")["port"]))
    wait_deferring(hub, shop)
    alice = kubeconfig(hub, user="alice")
    queued = {obj["metadata"]["name"]: teardown_of(hub, obj) for obj in (db, cancelled, expired)}

    def delete(name, *flags):
        assert "queued as" in kubectl("delete", "-n", shop, "cm", name, *flags, kubeconfig=alice, expect=1).stderr

    for name in ("db", *queued):
        delete(name, "--cascade=orphan")
    hub.api.delete(queued["cancelled"])
    hub.api.patch(queued["expired"], {"spec": {"expiresAt": "2020-01-01T00:00:00Z"}})
    wait_phase(hub, queued["expired"], "Expired")

    # A lost certificate is made anew, and the standby follows.
    hub.api.delete(m.secret("unwind-webhook", daemon_ns))
    wait_for(lambda: [line["verb"] for line in leader.logs("guard")].count("certify") == 2, "a new certificate")
    wait_deferring(hub, shop)

    leader.process.kill()
    standby.wait_for_log("leading")
    hub.api.delete(app)
    order.assert_order(app, db)
    wait_phase(hub, queued["db"], "Completed")
    wait_free(hub, cancelled, expired)
    order.assert_untouched(part, cancelled, expired)
    [replay] = [write for write in writes.deletes(resource="configmaps") if write.name == "db" and write.status < 300]
    assert (replay.impersonated, replay.body["propagationPolicy"]) == ("alice", "Orphan")

    # Asking again after it has expired queues it again.
    app = hub.api.apply(m.configmap("app", shop, depends_on="cm/expired"))
    wait_denied(hub, expired)
    delete("expired")
    hub.api.delete(app)
    wait_gone(hub, expired)


def test_what_a_workload_needs_stays_until_its_pods_have_stopped(hub, ns, shop, daemon, kubectl, order):
    """In `shop` the delete is deferred. In `ns` it is denied, and tried again."""
    pods, databases = {}, {}
    for namespace in (shop, ns):
        databases[namespace] = order.create(hub, m.configmap("db", namespace))
        hub.api.create(m.stopping_in(3, m.deployment("web", namespace, 2, depends_on="cm/db")))
    daemon(**webhook_settings())
    wait_deferring(hub, shop)
    wait_denied(hub, *databases.values())
    for namespace in (shop, ns):

        def running(namespace=namespace):
            found = [pod for pod in hub.api.list("v1", "Pod", namespace) if pod["status"]["phase"] == "Running"]
            return len(found) == 2 and found

        pods[namespace] = wait_for(running, "two running Pods")
        order.track(hub, *pods[namespace])

    for namespace in (shop, ns):
        kubectl("delete", "-n", namespace, "deploy/web", "cm/db", "--wait=false", expect=1)
    wait_for(lambda: not denial(hub, databases[ns]), "the hold to lift")
    hub.api.delete(databases[ns])
    for namespace in (shop, ns):
        order.assert_order(pods[namespace], databases[namespace])


def test_a_delete_that_succeeds_is_not_called_queued_and_leaves_no_teardown(hub, shop, daemon, kubectl):
    db = hub.api.create(m.configmap("db", shop))
    app = hub.api.create(m.configmap("app", shop, depends_on="cm/db"))
    running = daemon(**webhook_settings())
    wait_deferring(hub, shop)
    wait_denied(hub, db)
    assert "Ordered: " in note(hub, db)

    reviews = []

    def lift_the_hold(_, review):
        """Webhooks are called in the order of their names, so Unwind's then reviews the object as it was."""
        reviews.append(request := review["request"])
        if request["name"] == "db" and not request["dryRun"] and hub.api.find(app):
            hub.api.delete(app)
            wait_free(hub, db)
        return admission_reply(review)

    with https_backend(hub, lift_the_hold) as port:
        hub.api.create(delete_webhook(hub, "first", "configmaps", port=port) | {"kind": "MutatingWebhookConfiguration"})
        wait_for(lambda: denial(hub, db) and reviews, "the webhook to be called")
        answer = kubectl("delete", "-n", shop, "cm/db")
    assert "queued" not in answer.output
    running.wait_for_write("defer", f"{shop}/configmap/db")
    wait_gone(hub, m.named(API_VERSION, "Teardown", db["metadata"]["uid"]))


def test_what_must_not_be_queued(hub, ns, shop, daemon, kubectl, kubeconfig, order):
    value = "s3cr3t-" + "x" * 900_000
    db = order.create(hub, m.secret("db", shop, {"password": "replace me"}))
    hub.api.patch(db, {"data": {"password": base64.b64encode(value.encode()).decode()}})
    hub.api.apply(m.configmap("app", shop, depends_on="secret/db"))
    running = daemon(**(settings := webhook_settings()), logLevel="debug")
    wait_deferring(hub, shop)
    vault = order.create(hub, m.secret("vault", shop, annotations=PROTECT))
    disk = order.create(hub, m.pvc("disk", shop))
    plain = hub.api.apply(m.secret("db", ns))
    hub.api.apply(m.configmap("app", ns, depends_on="secret/db"))
    wait_denied(hub, db, vault, disk, plain)
    wait_for(lambda: "Protected" in note(hub, m.namespace(shop)), "the Namespace to be protected")

    kubectl("delete", "-n", shop, "secret/db", "--dry-run=server", expect=1)
    kubectl("delete", "-n", shop, "secret/db", kubeconfig=kubeconfig(hub, user="bob"), expect=1)
    kubectl("delete", "-n", shop, "secret/vault", f"ns/{shop}", expect=1)
    assert "--destroy persistentvolumeclaim" in kubectl("delete", "-n", shop, "pvc/disk", expect=1).stderr
    assert f"Run: unwind delete {ns}/secret/db" in kubectl("delete", "-n", ns, "secret/db", expect=1).stderr

    client = hub.api.get(WEBHOOK)["webhooks"][0]["clientConfig"]
    tls = ssl.create_default_context(cadata=base64.b64decode(client["caBundle"]).decode())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))

    def refusal(url, request):
        with pytest.raises(urllib.error.HTTPError) as refused:
            opener.open(url, json.dumps({"request": request}).encode())
        with refused.value:
            return refused.value.code

    forged = {
        "uid": "forged",
        "operation": "DELETE",
        "kind": {"kind": "Secret"},
        "resource": {"resource": "secrets"},
        "userInfo": {"username": "admin", "groups": ["system:masters"]},
        "oldObject": hub.api.get(db),
    }
    for path in ("", "/", "/mutate", "/" + "0" * 48):
        assert refusal(settings["webhookUrl"] + path, forged) == 404
    assert refusal(client["url"], forged | {"operation": value}) == 400
    assert hub.api.list(API_VERSION, "Teardown") == []

    # The same Secret, asked for properly: its review is larger than a web server takes by default.
    assert "queued as" in kubectl("delete", "-n", shop, "secret/db", expect=1).stderr
    order.assert_untouched(db, vault, disk)
    for secret in ("s3cr3t", base64.b64encode(b"s3cr3t").decode(), client["url"].rpartition("/")[2]):
        assert secret not in running.process.output


def test_a_replay_does_nothing_that_the_requester_could_not(hub, shop, daemon, kubectl, kubeconfig, order):
    role = hub.api.apply(m.role(m.unique(), groups=[""], resources=["namespaces"], verbs=["get", "delete"]))
    hub.api.apply(m.binding(role, "carol"))
    web = order.create(hub, m.deployment("web", shop, 0))
    daemon(**webhook_settings())
    wait_deferring(hub, shop)
    kubectl("delete", "ns", shop, kubeconfig=kubeconfig(hub, user="carol"), expect=1)
    assert "does not let you delete" in wait_phase(hub, teardown_of(hub, m.namespace(shop)), "Blocked")["message"]
    order.assert_untouched(web)


def test_with_deferral_off_a_denial_names_the_value_that_turns_it_on(hub, ns, shop, daemon):
    db = hub.api.create(m.configmap("db", ns))
    hub.api.create(m.configmap("app", ns, depends_on="cm/db"))
    daemon(guard="Enforce")
    wait_denied(hub, m.namespace(shop), db)
    assert f"deferral.enabled=true. Run: unwind delete namespace/{shop}" in denial(hub, m.namespace(shop))
    assert "deferral" not in denial(hub, db)
