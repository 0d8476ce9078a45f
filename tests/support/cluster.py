"""Setting a plane up, and waiting on it."""

from orchestrator.sandbox import crds
from tests.support import manifests, wait_for


def create_namespace(plane, name=None, **options):
    """Create a Namespace, wait for the ServiceAccount without which it refuses Pods, and return its name."""
    name = name or manifests.unique()
    plane.api.create(manifests.namespace(name, **options))
    wait_for(lambda: plane.api.find(manifests.service_account("default", name)), f"the default account of {name}")
    return name


def install_crds(plane, *definitions, keep=False):
    """Install CRDs and wait until they are served. With `keep` they stay on a shared plane for the session."""
    return crds.install(plane.client("installer" if keep else "admin"), definitions)


def wait_for_collector(plane, definition, **fields):
    """Wait, for up to 30 s, until the garbage collector watches a new kind. `fields` satisfy its schema."""
    canary = manifests.manifest(*crds.served_type(definition), manifests.unique("canary"), "default", **fields)
    if definition["spec"]["scope"] == "Cluster":
        del canary["metadata"]["namespace"]
    canary["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Namespace", "name": "none", "uid": "none"}]
    plane.api.apply(canary)
    wait_for(lambda: not plane.api.find(canary), f"the garbage collector to know {canary['kind']}", timeout=90)


def wait_gone(plane, *objects, timeout=60):
    for obj in objects:
        what = f"{obj['kind']} {obj['metadata']['name']} to go"
        wait_for(lambda obj=obj: not plane.api.find(obj), what, timeout=timeout)
