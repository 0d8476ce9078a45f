"""The CLI deletes a StatefulSet whose container wrote to a local volume. The node's disk shows what became of it."""

import pytest

from tests.e2e.cluster import eventually
from tests.e2e.local_volume import local_volume
from tests.e2e.node_shell import IDLE
from tests.support import charts
from tests.support import manifests as m

# The last row is written only on a clean stop, so it also shows that the volume outlasted the Pod.
DATABASE = f"""
trap 'sleep 2; echo last >> /data/rows; exit' TERM
log found $(cat /data/rows)
echo first >> /data/rows
{IDLE}
"""


@pytest.fixture
def disk(cluster, node, ns):
    """The folder behind a running database's claim."""
    with local_volume(cluster, node, ns) as path:
        spec = node.pod_spec(DATABASE)
        spec["containers"][0]["volumeMounts"].append({"name": "data", "mountPath": "/data"})
        cluster.create(charts.with_claim_template(m.statefulset("db", ns, pod_spec=spec), storageClassName=ns))
        cluster.wait("jsonpath={.status.readyReplicas}=1", "-n", ns, "sts/db")
        eventually(lambda: node.run(f"ls {path}"), "the first row")
        yield path


def delete(cluster, ns, *flags, expect=0):
    return cluster.unwind("delete", "-n", ns, "sts/db", "--with-claims", "--yes", *flags, expect=expect)


def test_the_bytes_are_erased_only_with_consent(cluster, node, ns, disk):
    delete(cluster, ns, expect=3)
    assert node.run(f"cat {disk}/rows") == "first\n"

    assert "Destroyed for good" in delete(cluster, ns, "--delete-data").stdout
    assert node.run(f"ls {disk}") == ""
    assert not cluster.get(f"pv/{ns}")


@pytest.mark.parametrize("flag", ["--orphan=pvc", "--trash=1d"])
def test_kept_bytes_stop_a_drain_and_come_back_with_an_undo(cluster, node, ns, disk, flag):
    deleted = delete(cluster, ns, flag)
    assert "Destroyed for good" not in deleted.stdout
    assert cluster.list("-n", ns, "pods,pvc") == []
    assert cluster.get(f"pv/{ns}")["spec"]["persistentVolumeReclaimPolicy"] == "Retain"

    drain = cluster.unwind("delete", "--drain=hub", "--yes", expect=3)
    assert f"persistentvolume/{ns}" in drain.prose.partition("Refused")[2]
    assert "is safe to destroy" not in drain.prose
    assert node.run(f"cat {disk}/rows") == "first\nlast\n"

    cluster.unwind(*deleted.undo_arguments, "--yes")
    eventually(lambda: len(node.log(ns)) == 2, "the restored database to start")
    assert node.log(ns) == ["found", "found first last"]
