"""A daemon under the account of a confined install. The `daemon` fixture fails a test in which RBAC refuses a write."""

from tests.cluster.daemon.api.reader import Reader
from tests.cluster.daemon.guard.helpers import PROTECT, wait_denied, wait_free, wait_held
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace, wait_gone
from tests.support.daemon import API_VERSION, teardown, wait_phase


def test_teardowns_undo_the_api_and_the_guard_work_in_its_namespaces(hub, ns, daemon, unwind, order, storage):
    outside = create_namespace(hub)
    foreign = order.create(hub, m.secret("foreign", outside))
    db = order.create(hub, m.secret("db", ns))
    app = order.create(hub, m.deployment("app", ns, depends_on="secret/db"))
    disks = storage(hub)
    precious, spare = (disks.claim(name, ns, b"rows") for name in ("precious", "spare"))
    hub.api.patch(disks.volume(precious), {"metadata": {"annotations": PROTECT}})
    first = daemon(confined_to=[ns], guard="Enforce")
    wait_denied(hub, db, precious, hub.api.create(m.secret("annotated", outside, annotations=PROTECT)))

    # A hold whose cause went while no daemon ran is lifted, although most types cannot be listed everywhere.
    stale = hub.api.create(m.configmap("stale", ns))
    needy = hub.api.create(m.configmap("needy", ns, depends_on="cm/stale"))
    wait_held(hub, stale)
    first.process.stop()
    hub.api.delete(needy)
    running = daemon(confined_to=[ns], guard="Enforce")
    wait_free(hub, stale)

    reader = Reader(running.url, hub.tokens["admin"])
    assert f"{ns}/deployment.apps/app" in str(reader.get("why", ref=f"{ns}/secret/db"))
    request = hub.api.create(teardown(f"{ns}/secret/db", dependents="Delete"))
    notes = wait_phase(hub, request, "Completed")["notes"]
    order.assert_order(app, db)
    assert any(note.startswith("unchecked") and "may not list them everywhere" in note for note in notes)
    unwind("restore", f"teardown/{request['metadata']['name']}", "--yes")
    assert hub.api.find(m.deployment("app", ns))

    def blocker(target, **spec):
        return wait_phase(hub, hub.api.create(teardown(target, **spec)), "Blocked")["blockers"][0]

    for target in (f"{outside}/secret/foreign", f"namespace/{outside}"):
        assert "the chart value namespaces" in blocker(target)["message"]
    assert blocker(f"{ns}/pvc/precious", deleteData=True)["reason"] == "Protected"
    volume = disks.volume(spare)
    # It may not delete a volume, so it waits for the driver and does not try.
    disks.is_erasing = False
    request = hub.api.create(teardown(f"{ns}/pvc/spare", deleteData=True))
    wait_for(lambda: hub.api.get(request).get("status", {}).get("gone"), "the claim to go")
    disks.is_erasing = True
    wait_phase(hub, request, "Completed")
    assert disks.read(volume) is None
    disks.claim("kept", ns, b"rows")
    assert blocker(f"{ns}/pvc/kept", orphan=["pvc"])["reason"] == "Forbidden"
    order.assert_untouched(foreign)
    assert reader.metric("unwind_cluster_guarded", cluster="hub") == 1


def test_a_namespace_joins_by_a_binding_and_expires(hub, ns, daemon, kubectl, order):
    running = daemon(confined_to=[ns], guard="Enforce")
    preview, other = (create_namespace(hub, f"{ns}-{name}") for name in ("preview", "other"))
    db = order.create(hub, m.configmap("db", preview))
    app = order.create(hub, m.deployment("app", preview, depends_on="cm/db"))
    order.track(hub, m.namespace(other))
    rule = {"match": {"types": ["namespaces"], "names": [f"{ns}-*"]}, "expire": {"after": "0s", "notice": "0s"}}
    hub.api.create(m.manifest(API_VERSION, "DeletionPolicy", ns, spec={"rules": [rule]}))

    account = f"--serviceaccount={running.namespace}:unwind"
    kubectl("-n", preview, "create", "rolebinding", "unwind", "--clusterrole=unwind-namespace", account)
    wait_gone(hub, m.namespace(preview))
    order.assert_order(app, db)
    [expiry] = hub.api.list(API_VERSION, "Teardown")
    wait_phase(hub, expiry, "Completed")
    order.assert_untouched(m.namespace(other))
    reader = Reader(running.url, hub.tokens["admin"])
    wait_for(lambda: not reader.get("graph", namespace=preview)["nodes"], "its objects to be forgotten")
