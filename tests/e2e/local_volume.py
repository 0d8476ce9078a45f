"""A `local` volume on the node's disk, and a stand-in for the provisioner that would erase it."""

import contextlib
import threading

from tests.e2e.node_shell import FOLDER
from tests.support import manifests as m


@contextlib.contextmanager
def local_volume(cluster, node, name):
    """Yield the folder of a new volume, which has a StorageClass of the same name."""
    path = f"{FOLDER}/{name}"
    node.run(f"mkdir {path}")
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node.name]}]}
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "storageClassName": name,
        "persistentVolumeReclaimPolicy": "Delete",
        "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    annotations = {"pv.kubernetes.io/provisioned-by": "local-volume-provisioner"}
    cluster.create(m.manifest("v1", "PersistentVolume", name, annotations=annotations, spec=spec))
    stopped = threading.Event()
    provisioner = threading.Thread(target=_erase_when_released, args=(cluster, node, name, stopped))
    provisioner.start()
    try:
        yield path
    finally:
        stopped.set()
        provisioner.join()
        cluster.kubectl("delete", f"pv/{name}", "--ignore-not-found", "--wait=false")


def _erase_when_released(cluster, node, name, stopped):
    """As the local static provisioner does, empty the folder and then delete the volume."""
    while not stopped.wait(1) and (volume := cluster.get(f"pv/{name}")):
        if volume["status"]["phase"] == "Released" and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            node.run(f"rm -f {FOLDER}/{name}/*")
            cluster.kubectl("delete", f"pv/{name}", "--ignore-not-found")
