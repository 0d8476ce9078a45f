"""Manifests of volumes and of the driver behind them."""

from orchestrator.sandbox.volumes import DRIVER, ERASE_FINALIZER
from tests.support import manifests as m

__all__ = ["DRIVER", "ERASE_FINALIZER"]


def volume(name, claim, reclaim="Delete", **options):
    """A provisioned CSI volume, bound to a claim that has been created."""
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "persistentVolumeReclaimPolicy": reclaim,
        "csi": {"driver": DRIVER, "volumeHandle": f"disk-{name}"},
        "claimRef": {key: claim["metadata"][key] for key in ("name", "namespace", "uid")},
    }
    annotations = {"pv.kubernetes.io/provisioned-by": DRIVER, **options.pop("annotations", {})}
    return m.manifest("v1", "PersistentVolume", name, annotations=annotations, spec=spec, **options)


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}]}


def database(namespace, **retention):
    """A StatefulSet of one Pod, whose claim is data-db-0."""
    obj = m.statefulset("db", namespace)
    template = {"metadata": {"name": "data"}, "spec": m.pvc("data", namespace)["spec"]}
    obj["spec"] |= {"volumeClaimTemplates": [template], "persistentVolumeClaimRetentionPolicy": retention}
    return obj


def driver(namespace):
    """The controller, its account, role and binding, and the CSIDriver. Only names and rights tie them together."""
    account = m.service_account("disk-csi-controller", namespace)
    role = m.role(f"{namespace}-provisioner", groups=[""], resources=["persistentvolumes"])
    controller = m.deployment("disk-csi-controller", namespace, pod_spec={"serviceAccountName": "disk-csi-controller"})
    registration = m.manifest("storage.k8s.io/v1", "CSIDriver", DRIVER, spec={"attachRequired": False})
    return [controller, account, role, m.binding(role, account), registration]
