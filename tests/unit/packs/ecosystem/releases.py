"""Reads release records with the engine's own reader, from a World in place of a cluster."""

import asyncio
from types import SimpleNamespace

from orchestrator.core.model.references import HUB
from orchestrator.core.model.request import Memory, Request, Target
from orchestrator.engine.helm.releases import read_stored_releases
from orchestrator.kube.discovery import ApiType
from orchestrator.kube.errors import KubeError


class _Cluster:
    """Serves the given Secrets whole, and refuses any other."""

    name = HUB

    def __init__(self, world, secrets):
        self.view = world.graph.clusters[HUB]
        self.client = self
        self._secrets = {secret["metadata"]["name"]: secret for secret in secrets}

    async def read(self, record, full=False):
        if (secret := self._secrets.get(record.name)) is None:
            raise KubeError("forbidden")
        return secret | {"metadata": secret["metadata"] | {"uid": record.uid}}

    def informer(self, kind, namespace):
        return SimpleNamespace(api=ApiType(kind[0], "v1", kind[1], kind[1].lower()))

    async def get(self, api, namespace, name):
        return None

    async def sweep(self, resource):
        """The World is never behind."""


def request_for(world, records, *objects, **options):
    targets = tuple(Target(HUB, r.type, r.namespace, r.name) for r in map(world.record, objects))
    clusters = SimpleNamespace(graph=world.graph, by_name={HUB: _Cluster(world, records)})
    stored = asyncio.run(read_stored_releases(clusters, targets, Memory(), options.get("with_releases", False)))
    return Request(targets, stored_releases=stored, **options)


def plan_with_releases(world, records, *objects, **options):
    return world.make_plan(request_for(world, records, *objects, **options))
