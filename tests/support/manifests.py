"""Small manifest builders. Each passes its further keywords to `manifest`."""

import base64
import secrets

from orchestrator.sandbox.client import named
from orchestrator.sandbox.cloud import cloud_object
from orchestrator.sandbox.crds import crd
from tests.support.sandbox.egress import LOOPBACK_NAME
from tests.support.sandbox.node import STOP_SECONDS

__all__ = ["cloud_object", "crd", "named"]

RBAC = "rbac.authorization.k8s.io"
# A `pod_spec` that no node fits, so that its Pods stay Pending.
UNSCHEDULABLE = {"nodeSelector": {"example.com/pool": "none"}}


def unique(prefix="test"):
    return f"{prefix}-{secrets.token_hex(4)}"


def manifest(
    api_version,
    kind,
    name,
    namespace=None,
    *,
    labels=None,
    annotations=None,
    finalizers=None,
    depends_on=None,
    owner=None,
    controller=False,
    **fields,
):
    """Any object. `depends_on` is the annotation's text, `owner` a created object; `fields` go at the top level."""
    obj = named(api_version, kind, name, namespace)
    metadata = {
        "labels": labels,
        "annotations": {**(annotations or {}), **({"unwind.dev/depends-on": depends_on} if depends_on else {})},
        "finalizers": finalizers,
        "ownerReferences": owner and [owner_reference(owner, controller=controller)],
    }
    obj["metadata"].update({key: value for key, value in metadata.items() if value})
    return {**obj, **fields}


def owner_reference(owner, *, controller=False):
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": controller,
        "blockOwnerDeletion": True,
    }


def namespace(name, **options):
    return manifest("v1", "Namespace", name, **options)


def configmap(name, namespace, **options):
    return manifest("v1", "ConfigMap", name, namespace, **options)


def secret(name, namespace, values=None, **options):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in (values or {}).items()}
    return manifest("v1", "Secret", name, namespace, data=data, **options)


def service_account(name, namespace, **options):
    return manifest("v1", "ServiceAccount", name, namespace, **options)


def service(name, namespace, app=None, **options):
    """Selects the Pods of the workload named `app`. No Pod has an address, so it is dead until given endpoints."""
    spec = {"selector": {"app": app or name}, "ports": [{"port": 443}]}
    return manifest("v1", "Service", name, namespace, spec=spec, **options)


def loopback_endpoints(service, port):
    """Makes a Service live: the API server reaches it at this port of 127.0.0.1."""
    name = service["metadata"]["name"]
    return manifest(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        f"{name}-loopback",
        service["metadata"]["namespace"],
        labels={"kubernetes.io/service-name": name},
        addressType="FQDN",
        endpoints=[{"addresses": [LOOPBACK_NAME], "conditions": {"ready": True}}],
        ports=[{"name": service["spec"]["ports"][0].get("name", ""), "port": port}],
    )


def pvc(name, namespace, spec=None, **options):
    base = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, namespace, spec={**base, **(spec or {})}, **options)


def _template(name, pod_spec):
    spec = {"containers": [{"name": "main", "image": "example.invalid/none"}], **(pod_spec or {})}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def pod(name, namespace, pod_spec=None, **options):
    return manifest("v1", "Pod", name, namespace, spec=_template(name, pod_spec)["spec"], **options)


def stopping_in(seconds, obj):
    """Makes a Pod, or each Pod of a workload, take this long to stop."""
    spec = obj["spec"].get("jobTemplate", obj)["spec"]
    spec.get("template", obj)["metadata"].setdefault("annotations", {})[STOP_SECONDS] = str(seconds)
    return obj


def _workload(kind, name, namespace, replicas, pod_spec, options):
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": _template(name, pod_spec)}
    return manifest("apps/v1", kind, name, namespace, spec=spec, **options)


def deployment(name, namespace, replicas=1, pod_spec=None, **options):
    return _workload("Deployment", name, namespace, replicas, pod_spec, options)


def statefulset(name, namespace, replicas=1, pod_spec=None, **options):
    obj = _workload("StatefulSet", name, namespace, replicas, pod_spec, options)
    # In order, the second Pod would wait for the first, which may never be scheduled.
    obj["spec"]["podManagementPolicy"] = "Parallel"
    return obj


def job(name, namespace, pod_spec=None, **options):
    spec = {"template": _template(name, {"restartPolicy": "Never", **(pod_spec or {})})}
    return manifest("batch/v1", "Job", name, namespace, spec=spec, **options)


def cronjob(name, namespace, pod_spec=None, **options):
    # The schedule is the rarest that is valid, so that the controller makes no Job during a test.
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": job(name, namespace, pod_spec)["spec"]}}
    return manifest("batch/v1", "CronJob", name, namespace, spec=spec, **options)


def role(name, namespace=None, *, groups=("*",), resources=("*",), verbs=("*",), **options):
    """A Role with one rule, or a ClusterRole when there is no namespace."""
    rules = [{"apiGroups": list(groups), "resources": list(resources), "verbs": list(verbs)}]
    return manifest(f"{RBAC}/v1", "Role" if namespace else "ClusterRole", name, namespace, rules=rules, **options)


def binding(role, subject, **options):
    """Grants a role to a user's name or a ServiceAccount's manifest, under the role's name and in its scope."""
    name, namespace = role["metadata"]["name"], role["metadata"].get("namespace")
    if isinstance(subject, str):
        who = {"kind": "User", "name": subject}
    else:
        who = {"kind": "ServiceAccount", **{key: subject["metadata"][key] for key in ("name", "namespace")}}
    reference = {"apiGroup": RBAC, "kind": role["kind"], "name": name}
    return manifest(
        f"{RBAC}/v1", f"{role['kind']}Binding", name, namespace, roleRef=reference, subjects=[who], **options
    )


def api_service(group, backend, **options):
    """Serves GROUP/v1 from a Service."""
    target = {"namespace": backend["metadata"]["namespace"], "name": backend["metadata"]["name"], "port": 443}
    spec = {
        "group": group,
        "version": "v1",
        "service": target,
        "insecureSkipTLSVerify": True,
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    return manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec, **options)
