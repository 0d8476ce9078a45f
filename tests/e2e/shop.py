"""Two real workloads. `web` needs `db`, and takes ten seconds to stop."""

from tests.e2e.cluster import eventually
from tests.e2e.node_shell import IDLE
from tests.support import manifests as m

STOPPED_IN_ORDER = ["web got SIGTERM", "web exited", "db got SIGTERM", "db exited"]


def workloads(node, namespace):
    def spec(name, seconds):
        stop = f"log {name} got SIGTERM; sleep {seconds}; log {name} exited; exit 0"
        return node.pod_spec(f"trap '{stop}' TERM; log {name} started; {IDLE}")

    return [
        m.deployment("db", namespace, pod_spec=spec("db", 0)),
        m.deployment("web", namespace, pod_spec=spec("web", 10), depends_on="deploy/db"),
    ]


def wait_running(cluster, node, namespace):
    """Wait until both containers run, and the guard holds `db`."""
    cluster.wait("condition=Available", "-n", namespace, "deploy/db", "deploy/web")
    eventually(lambda: sorted(node.log(namespace)) == ["db started", "web started"], "both containers to start")
    cluster.wait_denied("-n", namespace, "deploy/db")


def log_once_stopped(cluster, node, namespace):
    """Wait until no Pod is left, and return what was logged after the two containers started."""
    cluster.wait("delete", "-n", namespace, "pods", "-l", "app in (db, web)")
    return node.log(namespace)[2:]
