"""Finds the contexts, types and names that shell completion offers. It only reads, and only the hub."""

from typing import Any

from orchestrator.core.model.references import Catalog, Type, escape_ref
from orchestrator.engine.resources import NAMESPACES
from orchestrator.kube.client import Client
from orchestrator.kube.credentials import from_kubeconfig
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.discovery_client import DiscoveryClient
from orchestrator.kube.kubeconfig import read_files

_TYPE_FLAGS = ("--retain", "--orphan", "--destroy")


async def suggest(given: dict[str, Any], flag: str, current: str) -> list[str]:
    """`given` has the flags typed so far. `current` is the value of `flag` or, with none, a target."""
    if flag in ("--context", "--cluster"):
        return read_files(given.get("kubeconfig")).contexts
    if flag not in ("", "-n", "--namespace", "--ignore-dependent", *_TYPE_FLAGS) or "words" not in given:
        return []
    credentials = await from_kubeconfig(
        given["kubeconfig"], given["context"], impersonate=given["user"], groups=given["groups"] or (), uid=given["uid"]
    )
    async with Client(credentials) as client:
        if flag in ("-n", "--namespace"):
            return await _names(client, NAMESPACES, "")
        served = (await DiscoveryClient(client).refresh()).types
        apis = {_type(api): api for api in served if "delete" in api.verbs and api.kind != "Event"}
        catalog = Catalog(apis)
        namespace = given.get("namespace") or credentials.namespace
        head = next(iter(given["words"] or ()), "") if not flag else ""
        if head and "/" not in head:
            return await _names(client, apis[catalog.resolve(head.split(",")[0])], namespace)
        *path, _ = current.split("/")
        if len(path) == 2 or (path and catalog.candidates(path[0])):
            names = await _names(client, apis[catalog.resolve(path[-1])], path[0] if len(path) == 2 else namespace)
            return ["/".join((*path, name)) for name in names]
        words = [t.plural if catalog.candidates(t.plural) == (t,) else t.resource for t in apis]
        if path or head or flag == "--ignore-dependent":
            return ["/".join((*path, word, "")) for word in words]
        earlier = current[: current.rfind(",") + 1]
        return [earlier + word for word in words]


def _type(api: ApiType) -> Type:
    return Type(api.group, api.kind, api.plural, api.namespaced, api.singular, api.short_names)


async def _names(client: Client, api: ApiType, namespace: str) -> list[str]:
    pages = client.list(api, namespace)
    return [escape_ref(f"/{item['metadata']['name']}")[1:] async for page in pages for item in page.items]
