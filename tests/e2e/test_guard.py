"""Plain kubectl and helm against the guard. The containers themselves record when they were stopped."""

import pytest

from tests.e2e import shop
from tests.e2e.cluster import TIMEOUT, eventually
from tests.e2e.release import FEATURES
from tests.support import charts
from tests.support import manifests as m


@pytest.fixture
def ordered(cluster, release, ns):
    """A namespace in which a denied delete is queued, through the chart's Service and webhook."""
    release.install(*FEATURES)
    cluster.kubectl("label", "namespace", ns, "unwind.dev/ordered=true")
    cluster.create(m.configmap("canary", ns), m.configmap("bird", ns, depends_on="cm/canary"))
    cluster.wait_denied("-n", ns, "cm/canary")
    eventually(lambda: "queued as" in cluster.kubectl("delete", "-n", ns, "cm/canary", expect=1).stderr, "the webhook")
    cluster.kubectl("delete", "-n", ns, "cm/bird")
    cluster.wait("delete", "-n", ns, "cm/canary")
    yield ns
    cluster.kubectl("label", "namespace", ns, "unwind.dev/ordered-")
    eventually(lambda: not cluster.denial("namespace", ns), "the Namespace to be free")


def test_kubectl_delete_of_both_stops_the_dependency_after_the_dependent_has_exited(cluster, node, ordered):
    cluster.create(*shop.workloads(node, ordered))
    shop.wait_running(cluster, node, ordered)

    answer = cluster.kubectl("delete", "-n", ordered, "deploy/web", "deploy/db", expect=1)
    assert "queued as teardown/" in answer.stderr
    assert shop.log_once_stopped(cluster, node, ordered) == shop.STOPPED_IN_ORDER


def test_helm_uninstall_stops_the_dependency_after_the_dependent_has_exited(cluster, node, ordered, tmp_path):
    cluster.helm("install", "shop", charts.write_chart(tmp_path, *shop.workloads(node, ordered)), "-n", ordered)
    shop.wait_running(cluster, node, ordered)

    cluster.helm("uninstall", "shop", "-n", ordered, expect=1)
    assert shop.log_once_stopped(cluster, node, ordered) == shop.STOPPED_IN_ORDER
    cluster.helm("uninstall", "shop", "-n", ordered, TIMEOUT)
    assert cluster.list("-n", ordered, "secrets,deployments") == []


def test_a_delete_is_either_queued_or_done_and_leaves_no_empty_teardown(cluster, ordered):
    """The second delete races with the lifting of its hold. Either may win."""
    for number in range(8):
        db = f"cm/db-{number}"
        cluster.create(m.configmap(f"db-{number}", ordered), m.configmap("app", ordered, depends_on=db))
        cluster.wait_denied("-n", ordered, db)
        teardown = f"teardown/{cluster.get('-n', ordered, db)['metadata']['uid']}"

        answer = cluster.kubectl("delete", "-n", ordered, "cm/app", db, "--wait=false", expect=None)
        if answer.code == 0:
            assert "queued" not in answer.output
            cluster.wait("delete", teardown)
        elif f"queued as {teardown}" in answer.stderr:
            cluster.wait_phase("Completed", teardown)
            assert cluster.get(teardown)["status"]["gone"] == 1
            assert not cluster.get("-n", ordered, db)
        else:
            assert "denied request" in answer.stderr
            assert cluster.get("-n", ordered, db)
