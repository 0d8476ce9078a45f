"""The HTTP server. Probes and metrics are open; the page needs a private connection, and the API a token too."""

import logging
from collections.abc import Awaitable, Callable
from importlib.resources import files
from pathlib import PurePath
from typing import TypeVar, get_type_hints

import msgspec
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from orchestrator.core.model.references import InputError
from orchestrator.daemon.api.access import Authorizer, require_privacy
from orchestrator.daemon.api.certificate import serving_context
from orchestrator.daemon.api.diagram.cache import DiagramCache
from orchestrator.daemon.api.endpoints import Endpoints, Handler
from orchestrator.daemon.api.events import Events
from orchestrator.daemon.api.findings import Findings
from orchestrator.daemon.api.metrics import Metrics
from orchestrator.daemon.api.openapi import EVENTS_PATH, openapi
from orchestrator.daemon.api.shapes import EventsQuery, Failure, Refusal
from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.settings import address
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import KubeError

_OPEN = ("/healthz", "/readyz", "/metrics")
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    # With no Trusted Types policy allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
# Event streams never end by themselves, and the Lease is waiting to be handed over.
_SHUT_DOWN_WITHIN = 0.05

_Responder = Callable[[web.Request], Awaitable[web.StreamResponse]]
_T = TypeVar("_T")


async def serve_api(replica: Replica, metrics: Metrics) -> None:
    """Serves until cancelled. Raises InputError for an unusable certificate, and OSError if it cannot listen."""
    settings = replica.settings
    diagrams = DiagramCache(replica)
    findings = Findings(replica)
    context = serving_context(settings.tls) if settings.tls else None
    logger = logging.getLogger(__name__)
    logger.addFilter(_is_not_a_malformed_request)
    runner = web.AppRunner(
        _application(replica, metrics, diagrams, findings),
        access_log=None,
        logger=logger,
        shutdown_timeout=_SHUT_DOWN_WITHIN,
    )
    await runner.setup()
    try:
        host, port = address(settings.listen)
        await web.TCPSite(runner, host or None, port, ssl_context=context).start()
        log.info("listening", port=runner.addresses[0][1], tls=context is not None)
        await together((diagrams.evict_unused(), findings.follow()))
    finally:
        await runner.cleanup()


def _application(replica: Replica, metrics: Metrics, diagrams: DiagramCache, findings: Findings) -> web.Application:
    """Builds the web application, with routes for the probes, the metrics, the API and the page."""
    access = Authorizer(replica.client)
    metrics.follow(replica, findings)
    endpoints = Endpoints(replica, diagrams, findings)
    events = Events(replica, diagrams, access)

    async def readyz(_: web.Request) -> web.Response:
        return _readiness(replica)

    async def expose(_: web.Request) -> web.Response:
        return web.Response(body=metrics.expose(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def admit(request: web.Request) -> None:
        await access.check(request)
        # An empty list would say that there is nothing.
        if not replica.synced:
            raise Refusal(503, "the hub has not been read yet")

    async def stream(request: web.Request) -> web.StreamResponse:
        await admit(request)
        return await events.stream(request, _query(request, EventsQuery))

    def answering(handler: Handler) -> _Responder:
        shape = get_type_hints(handler)["query"]

        async def answer(request: web.Request) -> web.Response:
            await admit(request)
            return _json(await handler(_query(request, shape), **request.match_info))

        return answer

    app = web.Application(middlewares=[_refusing])
    app.on_response_prepare.append(_add_headers)
    app.router.add_get("/healthz", _fixed(b"ok", "text/plain"))
    app.router.add_get("/readyz", readyz)
    app.router.add_get("/metrics", expose)
    app.router.add_get("/openapi.json", _fixed(msgspec.json.encode(openapi(endpoints.routes)), "application/json"))
    app.router.add_get(EVENTS_PATH, stream, allow_head=False)
    for path, handler in endpoints.routes.items():
        app.router.add_get(path, answering(handler))
    _add_page(app.router)
    return app


def _readiness(replica: Replica) -> web.Response:
    if not replica.synced:
        return web.Response(status=503, text="not synced")
    if replica.elector.trouble:
        # The error can name objects, and this route is open to anyone.
        return web.Response(status=503, text="cannot write, since the Lease cannot be renewed; the log says why")
    return web.Response(text="ok")


def _add_page(router: web.UrlDispatcher) -> None:
    """Serves each file of the web page from memory."""
    for file in files(__package__).joinpath("page").iterdir():
        if media := _MEDIA.get(PurePath(file.name).suffix):
            router.add_get(f"/{file.name}".removesuffix("index.html"), _fixed(file.read_bytes(), media))


@web.middleware
async def _refusing(request: web.Request, handler: _Responder) -> web.StreamResponse:
    try:
        if request.path not in _OPEN:
            require_privacy(request)
        return await handler(request)
    except (Refusal, InputError, KubeError) as error:
        status = error.status if isinstance(error, Refusal) else 400 if isinstance(error, InputError) else 503
        response = _json(Failure(str(error)), status)
        if status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _query(request: web.Request, shape: type[_T]) -> _T:
    try:
        return msgspec.convert(dict(request.query), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the query is wrong: {error}") from None


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type="application/json")


def _fixed(body: bytes, media: str) -> _Responder:
    async def answer(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=media, charset="utf-8")

    return answer


def _is_not_a_malformed_request(record: logging.LogRecord) -> bool:
    """aiohttp quotes the line that it could not parse, which may hold a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
