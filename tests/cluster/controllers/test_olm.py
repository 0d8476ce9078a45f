from tests.cluster.packs.helpers import refs
from tests.support import manifests as m
from tests.support.controllers.olm import Olm


def test_the_cluster_roles_of_a_cluster_service_version_are_in_its_plan_and_its_backup(
    hub, ns, any_controller, delete_as_planned, order, unwind, writes
):
    olm = any_controller(Olm, hub)
    csv, role, binding = olm.install("widgets", ns)
    deployment, account = m.deployment("widgets", ns), m.service_account("widgets", ns)
    order.track(hub, csv, role, binding, deployment, account)

    hub.api.patch(role, {"metadata": {"annotations": {"unwind.dev/policy": "Protect"}}})
    assert f"{role['metadata']['name']} is protected" in unwind("delete", *refs(csv), "--yes", expect=3).prose
    assert writes() == []

    hub.api.patch(role, {"metadata": {"annotations": None}})
    deleted = delete_as_planned([csv])
    assert not any(map(hub.api.find, (csv, role, binding, deployment, account)))
    assert order.wait_started(csv).latest < order.wait_started(deployment).earliest

    unwind(*deleted.undo_arguments, "--yes")
    assert hub.api.get(role)["rules"] == role["rules"]
    olm.installed(csv)
