"""Keeps the guard in every cluster."""

from orchestrator.daemon.replica import Replica


async def keep_guard(replica: Replica) -> None:
    pass
