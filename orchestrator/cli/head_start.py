"""Logs in to the hub and begins discovery while the planner and the packs are still being imported.

The imports take about as long as the three round trips to a far cluster's first answer. So this module, and whatever
it imports, must stay light.
"""

import asyncio
import importlib
from dataclasses import dataclass

from orchestrator.cli.credentials import hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.core.model.references import InputError
from orchestrator.kube.client import Client
from orchestrator.kube.credentials import Credentials
from orchestrator.kube.discovery_client import DiscoveryClient
from orchestrator.kube.errors import CredentialsError


@dataclass
class _Login:
    credentials: Credentials
    discovery: DiscoveryClient
    task: asyncio.Task[None]  # the event loop keeps only a weak reference


_runner: asyncio.Runner | None = None
# An error waits here until the command connects, so that a mistake in its input is reported first.
_outcome: _Login | CredentialsError | InputError | None = None


def begin(access: ClusterFlags) -> None:
    """Returns once the imports and the login are done. Discovery goes on when the command runs in `runner()`."""
    global _runner
    _runner = asyncio.Runner()
    try:
        _runner.run(_log_in_while_importing(access))
    except KeyboardInterrupt:
        runner().close()
        raise Stop(Exit.FAILED, "interrupted") from None


def runner() -> asyncio.Runner:
    """Hands over the event loop that `begin` used, or else a new one."""
    global _runner
    begun = _runner
    _runner = None
    return begun or asyncio.Runner()


async def log_in(access: ClusterFlags) -> tuple[Credentials, DiscoveryClient | None]:
    """Returns the hub's credentials, and the discovery that `begin` started with them, if any."""
    global _outcome
    outcome = _outcome
    _outcome = None
    if isinstance(outcome, Exception):
        raise outcome
    return (outcome.credentials, outcome.discovery) if outcome else (await hub_credentials(access), None)


async def _log_in_while_importing(access: ClusterFlags) -> None:
    await asyncio.gather(_log_in(access), asyncio.to_thread(_import_engine))


async def _log_in(access: ClusterFlags) -> None:
    global _outcome
    try:
        credentials = await hub_credentials(access)
    except (CredentialsError, InputError) as error:
        _outcome = error
        return
    discovery = DiscoveryClient(Client(credentials))
    _outcome = _Login(credentials, discovery, asyncio.create_task(_discover(discovery)))


async def _discover(discovery: DiscoveryClient) -> None:
    """Keeps the client open until the runner ends, since the command may fail before it takes the client over."""
    async with discovery.client:
        await discovery.prefetch()
        await asyncio.Event().wait()


def _import_engine() -> None:
    importlib.import_module("orchestrator.cli.connection")
    importlib.import_module("orchestrator.packs.loading").built_in_packs()
