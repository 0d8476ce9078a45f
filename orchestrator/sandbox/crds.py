"""Builds and installs CustomResourceDefinitions."""

import contextlib
from collections.abc import Iterable
from functools import partial

from orchestrator.sandbox.client import Client, Object, named
from orchestrator.sandbox.errors import ApiError
from orchestrator.sandbox.waiting import wait_for


def crd(group: str, kind: str, *, namespaced: bool = True, plural: str = "", short_names: Iterable[str] = ()) -> Object:
    """A CRD of version v1 that accepts any fields and has a status subresource."""
    plural = plural or f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        **named("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}"),
        "spec": {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural, "shortNames": list(short_names)},
            "versions": [
                {"name": "v1", "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
            ],
        },
    }


def served_type(definition: Object) -> tuple[str, str]:
    """The apiVersion and kind under which a CRD's objects are stored."""
    spec = definition["spec"]
    version = next(each["name"] for each in spec["versions"] if each["storage"])
    return f"{spec['group']}/{version}", spec["names"]["kind"]


def install(api: Client, definitions: Iterable[Object]) -> list[Object]:
    """Apply CRDs, and wait until each is in discovery and can be listed."""
    installed = [api.apply(definition) for definition in definitions]
    for definition in installed:
        wait_for(partial(_is_served, api, definition), f"{definition['metadata']['name']} to be served")
    return installed


def _is_served(api: Client, definition: Object) -> bool:
    api_version, kind = served_type(definition)
    with contextlib.suppress(ApiError):
        if any(each["kind"] == kind for each in api.types(api_version)):
            api.list(api_version, kind, "default")
            return True
    return False
