"""The HTTP server."""

import asyncio

from aiohttp import web

from orchestrator.daemon.api.metrics import Metrics
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import address


async def serve_api(replica: Replica, metrics: Metrics) -> None:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def readyz(_: web.Request) -> web.Response:
        return web.Response(text="ok") if replica.synced else web.Response(status=503, text="not synced")

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz)])
    runner = web.AppRunner(app, access_log=None, handle_signals=False)
    await runner.setup()
    try:
        host, port = address(replica.settings.listen)
        await web.TCPSite(runner, host or None, port).start()
        log.info("listening", port=runner.addresses[0][1])
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
