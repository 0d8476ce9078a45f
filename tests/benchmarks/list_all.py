"""The floor for reading a cluster: a bare script that discovers every type and lists its metadata once."""

import asyncio
import json
import ssl
import sys

import aiohttp

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_METADATA = "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadataList"


async def list_all(url, token, authority):
    async def get(path, accept, **query):
        async with session.get(url + path, headers={"Accept": accept}, params=query) as response:
            response.raise_for_status()
            return json.loads(await response.read())

    async def count(path):
        total, after = 0, ""
        while True:
            page = await get(path, _METADATA, limit=500, **{"continue": after})
            total += len(page["items"] or ())
            if not (after := page["metadata"].get("continue")):
                return total

    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority), limit=32)
    async with aiohttp.ClientSession(connector=connector, headers={"Authorization": f"Bearer {token}"}) as session:
        paths = [
            "/".join(filter(None, (root, group["metadata"].get("name"), version["version"], resource["resource"])))
            for root in ("/api", "/apis")
            for group in (await get(root, _DISCOVERY))["items"]
            for version in group["versions"][:1]
            for resource in version["resources"]
            if {"list", "delete"} <= set(resource["verbs"])
        ]
        print(sum(await asyncio.gather(*map(count, paths))), "objects of", len(paths), "types")


asyncio.run(list_all(**json.load(sys.stdin)))
