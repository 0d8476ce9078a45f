"""What one schedule's processes see of the shared clusters: their own objects, and the types that their stack uses.

Each schedule thus has clusters to itself, and its cost does not grow with the number that run beside it.
"""

import re

import msgspec
from aiohttp import web

from tests.faults.api import plural
from tests.faults.network.proxy import refusal
from tests.faults.oracle.stacks import APPLIER, CONTAINERS, GROUP, seed_in
from tests.faults.site import DAEMONS_ONLY, daemon_namespace

DISCOVERY = ("/api", "/apis")

_COLLECTION = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?/([^/]+)")
_KINDS = ("ConfigMap", "Secret", "Widget", "Database", APPLIER, "Teardown", "DeletionPolicy", *CONTAINERS)
_QUIET = ("remnants", "teardownrequests", "apiservices")
_GUARD = ("validatingadmissionpolicies", "validatingadmissionpolicybindings", "mutatingwebhookconfigurations")
# Unwind and Kubernetes make some of these, without the lane's label.
_UNLABELLED = ("configmaps", "secrets", "leases", "teardownrequests", "persistentvolumeclaims")


def narrow(response, shows, blip=None):
    """Leaves in a discovery reply the resources that `shows(group, resource)` accepts."""
    if response.status != 200:
        return
    document = msgspec.json.decode(response.body)
    for group in list(document["items"]):
        name = group["metadata"].get("name", "")
        for version in group["versions"]:
            version["resources"] = [each for each in version.get("resources", ()) if shows(name, each["resource"])]
            if name == GROUP and blip:
                version |= {"resources": [], "freshness": "Stale"}
        if name == GROUP and blip == 404:
            document["items"].remove(group)
    response.body = msgspec.json.encode(document)
    response.headers.pop("ETag", None)


class View:
    """`blips` has, by cluster and caller, the status of each answer for the stacks' API group while that is lost."""

    def __init__(self, schedule, lane, lanes):
        self.blips = {}
        self.busy = tuple({*map(plural, _KINDS), *(plural(node.kind) for node in schedule.stack.nodes)})
        self._schedule = schedule
        others = [each for each in lanes if each != lane] or ["none"]
        self._others = ",".join(others)
        self._fields = ",".join(f"metadata.namespace!={n}" for each in others for n in (each, daemon_namespace(each)))

    async def serve(self, call, forward):
        if (blip := self.blips.get((call.cluster, call.caller))) and call.path.startswith(f"/apis/{GROUP}"):
            return web.Response(status=404, text="404 page not found") if blip == 404 else refusal(503, "Unavailable")
        if call.method == "GET" and (collection := _COLLECTION.fullmatch(call.path)):
            hidden = self._others if _is_daemon(call.caller) else f"{self._others},{DAEMONS_ONLY}"
            call.selectors["labelSelector"] = f"lane notin ({hidden})"
            if collection[1] in _UNLABELLED:
                call.selectors["fieldSelector"] = self._fields
        response = await forward()
        if call.path in DISCOVERY:
            narrow(response, lambda *type: self._shows(call.caller, *type), blip)
        return response

    def _shows(self, caller, group, resource):
        is_daemon = _is_daemon(caller)
        if resource == "gadgets":
            return seed_in(group) == self._schedule.seed
        # The CLI has a context and a token of its own for the edge.
        if resource == "remoteclusters":
            return is_daemon
        return self._schedule.all_types or resource in (*self.busy, *_QUIET, *_GUARD * is_daemon)


def _is_daemon(caller):
    return caller.startswith(("replica", "daemon"))
