"""Tells a hanging conversion webhook from a list that is only long, or a server that is only slow."""

import asyncio
import time
from contextlib import suppress
from itertools import islice

from orchestrator.core.model.fields import first
from orchestrator.core.model.references import is_built_in
from orchestrator.engine.cache.informer import Informer
from orchestrator.engine.cache.informer_set import InformerSet
from orchestrator.engine.resources import CRDS
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Client
from orchestrator.kube.errors import KubeError

_STALLED_AFTER = 0.2
# As many as the client lists at once. The others are only waiting their turn.
_SUSPECTS = 16
# One object gets this many seconds to be converted, plus this many times what its CRD took to read.
_PATIENCE = 1.0
_SLOWER = 4


async def give_up_on_hanging_conversions(client: Client, informers: InformerSet) -> None:
    """Runs until cancelled. Whenever no list has ended for a while, it asks why the oldest ones have not."""
    asked: set[Informer] = set()

    async def ask(informer: Informer) -> None:
        asked.add(informer)
        if await _hangs(client, informer):
            informers.give_up(informer, KubeError("its conversion webhook does not answer"))

    while True:
        before = set(informers.pending)
        await asyncio.sleep(_STALLED_AFTER)
        if before and informers.pending == before:
            suspects = islice(informers.longest_pending(), _SUSPECTS)
            await together(ask(each) for each in suspects if each not in asked and not is_built_in(each.type))


async def _hangs(client: Client, informer: Informer) -> bool:
    """Whether the type has a conversion webhook, and the server cannot list even one object of it."""
    began = time.monotonic()
    with suppress(KubeError):
        crd = await client.get(CRDS, "", informer.type.resource)
        if first(crd, "spec.conversion.strategy") == "Webhook":
            try:
                async with asyncio.timeout(_PATIENCE + _SLOWER * (time.monotonic() - began)):
                    await client.urgent().request("GET", informer.api.path(informer.namespace), params={"limit": "1"})
            except TimeoutError:
                return True
    return False
