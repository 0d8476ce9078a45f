"""The OpenAPI document, made from the handlers' own types."""

import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, get_type_hints

import msgspec

from orchestrator.daemon.api.endpoints import Handler
from orchestrator.daemon.api.events import EVENTS
from orchestrator.daemon.api.shapes import EventsQuery, Failure

EVENTS_PATH = "/api/v1/events"

_FAILURES = {
    "400": "A parameter is wrong or unknown.",
    "401": "No token, or one that the hub does not accept.",
    "403": "The token's user may not list Teardowns, or the connection is neither TLS nor loopback.",
    "404": "No such thing.",
    "410": "The plan has changed since the last page.",
    "422": "Too many objects for one graph.",
    "429": "Too many streams, or too many tokens waiting to be checked.",
    "503": "Clusters are still being read, or the hub cannot be reached.",
}


def openapi(routes: Mapping[str, Handler]) -> dict[str, Any]:
    hints = {path: get_type_hints(handler) for path, handler in routes.items()}
    types = [Failure, EventsQuery, *EVENTS.values(), *(h[key] for h in hints.values() for key in ("query", "return"))]
    found, schemas = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schema = dict(zip(types, found, strict=True))
    queries = {query: schema[query]["$ref"].rpartition("/")[2] for query in (h["query"] for h in hints.values())}
    queries[EventsQuery] = EventsQuery.__name__
    fields = {query: schemas.pop(name)["properties"] for query, name in queries.items()}

    def operation(path: str, name: str, summary: str | None, query: type, content: dict[str, Any]) -> dict[str, Any]:
        in_path = {"in": "path", "required": True, "schema": {"type": "string"}}
        parameters = [{"name": word} | in_path for word in re.findall(r"{(\w+)}", path)]
        parameters += [{"name": word, "in": "query", "schema": each} for word, each in fields[query].items()]
        responses = {status: {"$ref": f"#/components/responses/{status}"} for status in _FAILURES}
        answer = {"200": {"description": summary, "content": content}}
        get = {"operationId": name, "summary": summary, "parameters": parameters, "responses": answer | responses}
        return {"get": get}

    def as_json(shape: object) -> dict[str, Any]:
        return {"application/json": {"schema": schema[shape]}}

    paths = {
        path: operation(path, handler.__name__, handler.__doc__, hints[path]["query"], as_json(hints[path]["return"]))
        for path, handler in routes.items()
    }
    stream = {"schema": {"type": "string"}, "x-events": {name: schema[shape] for name, shape in EVENTS.items()}}
    summary = "Changes, as server-sent events. `x-events` gives the JSON data of each."
    paths[EVENTS_PATH] = operation(EVENTS_PATH, "events", summary, EventsQuery, {"text/event-stream": stream})
    failures = {status: {"description": text, "content": as_json(Failure)} for status, text in _FAILURES.items()}
    token = {"type": "http", "scheme": "bearer", "description": "A Kubernetes token whose user may list Teardowns."}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Unwind status API", "version": version("unwind")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "responses": failures, "securitySchemes": {"token": token}},
    }
