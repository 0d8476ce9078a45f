from tests.support import manifests as m
from tests.support.controllers.kapp import KappController


def config_maps(plane, namespace):
    return {each["metadata"]["name"] for each in plane.api.list("v1", "ConfigMap", namespace)} - {"kube-root-ca.crt"}


def label_of(app):
    return app["status"]["deploy"]["kapp"]["associatedResources"]["label"]


def test_an_app_cleans_up_after_itself_before_its_account_and_its_controller_go(
    hub, ns, any_controller, delete_as_planned, order, unwind, writes
):
    kapp = any_controller(KappController, hub)
    account, role = m.service_account("deployer", ns), m.role("deployer", ns)
    rights = [order.create(hub, each) for each in (account, role, m.binding(role, account))]
    db = kapp.deploy("db", account, m.configmap("db", ns), claim := m.pvc("data", ns))
    web = kapp.deploy("web", account, m.configmap("web", ns), m.deployment("web", ns))
    order.track(hub, web, claim, m.configmap("web", ns), m.deployment("web", ns), *kapp.manifests)

    # Its finalizer would take the claim, so this App must leave the deleting to Unwind.
    detached = delete_as_planned([db], "--retain", "pvc")
    order.assert_untouched(claim)
    assert not any(name.startswith("db") for name in config_maps(hub, ns))
    # kapp refuses to take over an object that has another application's label, so its record must come back too.
    unwind(*detached.undo_arguments, "--yes")
    assert label_of(kapp.deployed(db)) == label_of(db)

    writes.reset()
    deleted = delete_as_planned([*kapp.manifests, *rights, web, db], "--destroy", "pvc")
    order.assert_order(web, [*rights, *kapp.manifests])
    assert config_maps(hub, ns) == set()
    deleted_by_kapp = {write.name for write in writes.deletes(user=f"system:serviceaccount:{ns}:deployer")}
    assert "web.app" in deleted_by_kapp, deleted.output
