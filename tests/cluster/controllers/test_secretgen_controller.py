from tests.cluster.packs.helpers import refs
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, wait_gone
from tests.support.controllers.secretgen import EXPORT, IMPORT, PASSWORD, SecretgenController


def reading(secret):
    source = {"secretRef": {"name": secret["metadata"]["name"]}}
    return {"containers": [{"name": "main", "image": "example.invalid/none", "envFrom": [source]}]}


def test_a_generated_password_comes_back_unchanged(hub, ns, any_controller, delete_as_planned, order, unwind):
    any_controller(SecretgenController, hub)
    password = order.create(hub, m.manifest(*PASSWORD, "db", ns, spec={}))
    secret = wait_for(lambda: hub.api.find(m.secret("db", ns)), "the Secret")
    order.track(hub, secret)

    deleted = delete_as_planned([password])
    order.assert_order(password, secret)
    unwind(*deleted.undo_arguments, "--yes")

    restored = hub.api.get(secret)
    assert restored["data"] == secret["data"]
    assert restored["metadata"]["ownerReferences"][0]["uid"] == hub.api.get(password)["metadata"]["uid"]


def test_an_export_is_not_taken_from_under_its_imports(hub, ns, any_controller, order, unwind, writes):
    any_controller(SecretgenController, hub)
    shop = create_namespace(hub)
    original = order.create(hub, m.secret("db", ns, {"password": "hunter2"}))
    export = order.create(hub, m.manifest(*EXPORT, "db", ns, spec={"toNamespace": shop}))
    request = order.create(hub, m.manifest(*IMPORT, "db", shop, spec={"fromNamespace": ns}))
    copy = wait_for(lambda: hub.api.find(m.secret("db", shop)), "the copy")
    hub.api.create(m.deployment("web", shop, pod_spec=reading(copy)))

    for target in (export, original):
        assert refs(request)[0].lower() in unwind("delete", *refs(target), "--yes", expect=3).prose
    assert writes() == []

    # This is what the refusal prevents.
    hub.api.delete(export)
    wait_gone(hub, copy)
