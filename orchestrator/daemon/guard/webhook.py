"""The deferral webhook."""

from orchestrator.daemon.replica import Replica


async def serve_webhook(replica: Replica) -> None:
    pass
