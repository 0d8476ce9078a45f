"""`unwind serve`: loads the settings and starts the daemon."""

import asyncio

from orchestrator.cli.credentials import hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags
from orchestrator.daemon import main
from orchestrator.daemon.logs import configure_logs, log
from orchestrator.daemon.settings import load_settings


async def serve(access: ClusterFlags, config: str | None, flags: dict[str, str]) -> Exit:
    settings = load_settings(config, flags)
    credentials = await hub_credentials(access)
    configure_logs(settings.log_level)
    try:
        await main.serve(settings, credentials)
    except asyncio.CancelledError:
        log.info("stopped")
    except OSError as error:
        raise Stop(Exit.FAILED, f"cannot serve: {error}") from None
    return Exit.DONE
