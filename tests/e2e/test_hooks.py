"""The daemon uninstalls a Helm release whose hooks are Jobs that really run."""

from tests.e2e import shop
from tests.e2e.release import FEATURES
from tests.support import charts
from tests.support import manifests as m
from tests.support.daemon import teardown


def test_hook_jobs_run_before_and_after_the_releases_pods_stop(cluster, node, release, ns, tmp_path):
    release.install(*FEATURES)
    hooks = [
        charts.hook(m.job(event, ns, node.pod_spec(f"sleep 3; log {event} hook ended")), event, policy="hook-succeeded")
        for event in ("pre-delete", "post-delete")
    ]
    cluster.helm("install", "shop", charts.write_chart(tmp_path, *shop.workloads(node, ns), *hooks), "-n", ns)
    shop.wait_running(cluster, node, ns)

    cluster.create(teardown({"namespace": ns, "helmRelease": "shop"}, name=ns))
    cluster.wait_phase("Completed", f"teardown/{ns}")
    assert node.log(ns)[2:] == ["pre-delete hook ended", *shop.STOPPED_IN_ORDER, "post-delete hook ended"]
    assert cluster.list("-n", ns, "secrets,deployments,jobs") == []
