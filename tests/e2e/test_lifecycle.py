"""The daemon's own Pods: a slow start, failover, an upgrade and the uninstall."""

from tests.e2e.cluster import eventually
from tests.e2e.release import FEATURES, HOME, events_in
from tests.support import manifests as m
from tests.support.daemon import teardown


def name_of(pod):
    return pod["metadata"]["name"]


def start_run(cluster, ns):
    """Start a Teardown that waits on a finalizer, and return a function that lets it finish."""
    app = m.configmap("app", ns, depends_on="cm/db", finalizers=["example.com/hold"])
    cluster.create(m.configmap("db", ns), app, teardown(f"{ns}/cm/db", f"{ns}/cm/app", name=ns))
    cluster.wait("jsonpath={.metadata.deletionTimestamp}", "-n", ns, "cm/app")

    def finish():
        assert cluster.get("-n", ns, "cm/db")
        cluster.kubectl("patch", "-n", ns, "cm/app", "--type=merge", '--patch={"metadata": {"finalizers": null}}')
        cluster.wait_phase("Completed", f"teardown/{ns}")
        assert not cluster.get("-n", ns, "cm/db")

    return finish


def test_a_start_that_outlasts_the_liveness_limit_is_not_killed(cluster, release):
    """A Pod with the chart's probes answers none of them for that long, and then exits by itself."""
    release.install(*FEATURES)
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in release.pods()] == [0, 0]
    spec = cluster.get("-n", HOME, "deploy/unwind")["spec"]["template"]["spec"]
    [container] = spec["containers"]
    probe = container["livenessProbe"]
    delay = probe["periodSeconds"] * (probe["failureThreshold"] + 1)
    container["command"] = ["sh", "-c", f"trap 'exit 1' TERM; sleep {delay} & wait"]

    cluster.create(m.pod("slow", HOME, spec | {"restartPolicy": "Never"}))
    cluster.wait("jsonpath={.status.containerStatuses[0].state.terminated.reason}", "-n", HOME, "pod/slow")
    assert cluster.get("-n", HOME, "pod/slow")["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"] == 0
    events = cluster.kubectl("events", "-n", HOME, "--for=pod/slow").stdout
    assert "Startup probe failed" in events
    assert "Liveness probe failed" not in events
    cluster.kubectl("delete", "-n", HOME, "pod/slow")


def test_the_standby_finishes_a_frozen_leaders_run_and_the_old_leader_logs_why(cluster, node, release, ns):
    release.install(*FEATURES)
    finish = start_run(cluster, ns)
    leader = release.leader()
    [standby] = [pod for pod in release.pods() if name_of(pod) != name_of(leader)]

    node.signal("STOP", leader)
    try:
        eventually(lambda: name_of(release.leader()) == name_of(standby), "the standby to lead")
    finally:
        node.signal("CONT", leader)
    *_, line = eventually(lambda: release.logs(leader, "no longer leading"), "the old leader to stand down")
    assert name_of(standby) in line["reason"] or "could not renew the Lease" in line["reason"]
    finish()


def test_a_run_outlives_an_upgrade(cluster, release, ns):
    release.install(*FEATURES)
    finish = start_run(cluster, ns)
    old = {name_of(pod) for pod in release.pods()}
    follower = cluster.kubectl.start("logs", "--follow", "-n", HOME, name_of(release.leader()))

    release.install(*FEATURES, "settings.logLevel=debug", "replicas=1")
    assert old.isdisjoint(map(name_of, release.pods()))
    follower.wait()
    assert events_in(follower.output, "no longer leading")[-1]["reason"] == "it is stopping"
    finish()


def test_the_uninstall_job_removes_the_guard(cluster, release, ns):
    release.install(*FEATURES, "settings.logLevel=debug", "replicas=1")
    cluster.create(m.configmap("db", ns), m.configmap("app", ns, depends_on="cm/db"))
    cluster.wait_denied("-n", ns, "cm/db")

    release.uninstall()
    assert "unwind.dev/held" not in cluster.get("-n", ns, "cm/db")["metadata"].get("labels", {})
    for kind in ("validatingadmissionpolicy", "validatingadmissionpolicybinding", "mutatingwebhookconfiguration"):
        assert not cluster.get(kind, "unwind-guard")
    kinds = "deployments,jobs,services,serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings"
    assert cluster.list(kinds, "-A", "-l", "app.kubernetes.io/name=unwind") == []
    cluster.kubectl("delete", "-n", ns, "cm/db")
