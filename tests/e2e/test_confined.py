"""A confined install, from `helm install` to `helm uninstall`."""

from tests.e2e import shop
from tests.e2e.cluster import eventually
from tests.e2e.release import HOME
from tests.support import manifests as m
from tests.support.daemon import teardown

ACCOUNT = f"{HOME}:unwind"


def test_it_guards_and_deletes_only_where_its_role_is_bound(cluster, node, release, ns):
    release.uninstall()
    release.install(f"namespaces={{{ns}}}", "replicas=1")
    preview = m.unique("e2e-preview")
    cluster.create(m.namespace(preview), m.secret("token", preview))

    # There is no deferral here, so the user repeats the delete until the guard lets it through.
    cluster.create(*shop.workloads(node, ns))
    shop.wait_running(cluster, node, ns)
    cluster.kubectl("delete", "-n", ns, "deploy/web", "deploy/db", expect=1)
    eventually(lambda: cluster.kubectl("delete", "-n", ns, "deploy/db", expect=None).code == 0, "the hold to lift")
    assert shop.log_once_stopped(cluster, node, ns) == shop.STOPPED_IN_ORDER

    cluster.kubectl(
        "auth", "can-i", "list", "secrets", "-n", preview, f"--as=system:serviceaccount:{ACCOUNT}", expect=1
    )
    cluster.create(teardown(f"namespace/{preview}", name=preview))
    cluster.wait_phase("Blocked", f"teardown/{preview}")
    assert "the chart value namespaces" in cluster.get(f"teardown/{preview}")["status"]["message"]
    assert cluster.get("-n", preview, "secret/token")

    # The Namespace joins with no restart, and the blocked Teardown goes on.
    cluster.create(*shop.workloads(node, preview))
    eventually(lambda: len(node.log(preview)) == 2, "both containers to start")
    role = ("--clusterrole=unwind-namespace", f"--serviceaccount={ACCOUNT}")
    cluster.kubectl("create", "rolebinding", "unwind", "-n", preview, *role)
    cluster.wait_phase("Completed", f"teardown/{preview}")
    assert node.log(preview)[2:] == shop.STOPPED_IN_ORDER
    assert not cluster.get(f"namespace/{preview}")
    assert release.leader()["status"]["containerStatuses"][0]["restartCount"] == 0

    release.uninstall()
    assert not cluster.get("validatingadmissionpolicy/unwind-guard")
