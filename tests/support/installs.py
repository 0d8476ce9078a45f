"""Whole installs of real operators, from the `ecosystem` folder, each with the objects that its operator would add."""

from dataclasses import dataclass

import yaml

from orchestrator.core.model.fields import find
from tests.support import manifests as m
from tests.support.cluster import install_crds
from tests.support.sandbox.controller import clears_finalizer

_CLUSTER_SCOPED = ("Namespace", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "PriorityClass")


@dataclass(frozen=True)
class Install:
    manifests: list  # what the project ships
    operator: dict  # its Deployment
    data: dict  # the custom resource that holds data
    made: tuple = ()  # what a user or the operator has added since, apart from `data`

    @property
    def text(self):
        """The install file."""
        return yaml.dump_all(self.manifests, Dumper=yaml.CSafeDumper)


def zalando_postgres(plane, ecosystem, namespace):
    """A `postgresql` has no finalizer, and only labels tie its StatefulSet and claim to it."""
    documents = _moved(ecosystem.load("postgres-operator/manifests/*.yaml"), "default", namespace)
    manifests = [each for each in documents if each["kind"] != "postgresql"]
    operator = _install(plane, manifests, "postgres-operator")
    [cluster] = [plane.api.apply(each) for each in documents if each["kind"] == "postgresql"]
    name = cluster["metadata"]["name"]
    labels = {"application": "spilo", "cluster-name": name}
    made = (m.statefulset(name, namespace, 0, labels=labels), m.pvc(f"pgdata-{name}-0", namespace, labels=labels))
    return Install(manifests, operator, cluster, tuple(map(plane.api.create, made)))


def strimzi(plane, ecosystem, namespace, controller):
    """A Kafka with its node pool, and a finalized topic."""
    manifests = _moved(ecosystem.load("strimzi/install/cluster-operator/*.yaml"), "myproject", namespace)
    operator = _install(plane, manifests, "strimzi-cluster-operator")
    kafka = _moved(ecosystem.load("strimzi/examples/kafka/*.yaml"), "myproject", namespace)
    [topic] = _moved(ecosystem.load("strimzi/examples/topic/*.yaml"), "myproject", namespace)
    made = tuple(map(plane.api.apply, kafka))
    return Install(manifests, operator, _finalized(plane, controller, topic, "strimzi.io/topic-operator"), made)


def longhorn(plane, ecosystem, controller):
    """In `longhorn-system`: a finalized Volume, whose PersistentVolume says Retain."""
    manifests = ecosystem.load("longhorn/longhorn.yaml")
    # The sandbox admits no privileged container.
    for container in (each for document in manifests for each in find(document, "spec.template.spec.containers[*]")):
        container.pop("securityContext", None)
        for mount in container.get("volumeMounts", ()):
            mount.pop("mountPropagation", None)
    operator = _install(plane, manifests, "longhorn-manager")
    name = m.unique("pvc")
    volume = m.manifest("longhorn.io/v1beta2", "Volume", name, "longhorn-system", spec={"size": str(2**30)})
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "persistentVolumeReclaimPolicy": "Retain",
        "csi": {"driver": "driver.longhorn.io", "volumeHandle": name},
    }
    made = (plane.api.create(m.manifest("v1", "PersistentVolume", name, spec=spec)),)
    return Install(manifests, operator, _finalized(plane, controller, volume, "longhorn.io"), made)


def _moved(documents, old, namespace):
    for document in documents:
        if document["kind"] not in _CLUSTER_SCOPED:
            document["metadata"]["namespace"] = namespace
        for subject in document.get("subjects", ()):
            if subject.get("namespace") == old:
                subject["namespace"] = namespace
    return documents


def _install(plane, manifests, operator):
    """Applies the manifests, and returns the workload with this name."""
    install_crds(plane, *(each for each in manifests if each["kind"] == "CustomResourceDefinition"))
    applied = [plane.api.apply(each) for each in manifests if each["kind"] != "CustomResourceDefinition"]
    return next(each for each in applied if "template" in each.get("spec", ()) and each["metadata"]["name"] == operator)


def _finalized(plane, controller, obj, finalizer):
    obj["metadata"]["finalizers"] = [finalizer]
    reconcile = clears_finalizer(plane.client("operator"), finalizer, 0.3)
    controller(plane, obj["apiVersion"], obj["kind"], reconcile, obj["metadata"]["namespace"])
    return plane.api.apply(obj)
