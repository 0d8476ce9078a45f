"""Where a Teardown or a TeardownRequest comes from, and so what its run may do. Nothing else infers this."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Id
from orchestrator.core.model.request import Request, Target, Tenant
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.teardown_spec import Replay, Requester, TeardownSpec, make_request
from orchestrator.kube.client import Object

# On the Teardown of an expiry: the id of the object that has expired.
EXPIRED_OBJECT = "unwind.dev/expired-object"
# Beside it: the rule or the annotation by which that object has expired.
EXPIRED_BY = "unwind.dev/expired-by"


class Source(Struct, frozen=True):
    """At most one field is set. With none, it is an administrator's Teardown, which may do anything."""

    tenant: Tenant | None = None  # a request is confined to this namespace, and writes as this account
    requester: Requester | None = None  # a deferred delete sends its DELETEs as this user
    expired_object: Id = ""  # an expiry may begin only while this object has the terms that were announced
    is_mirror: bool = False  # it only shows a deferred delete to its namespace, and never runs

    @property
    def is_deferred_delete(self) -> bool:
        return self.requester is not None

    @property
    def may_expire_once_begun(self) -> bool:
        """A deferred delete may not, just as a plain DELETE cannot be called off."""
        return not self.is_deferred_delete


def source_of(teardown: Object) -> Source:
    metadata, spec = teardown["metadata"], teardown["spec"]
    if "teardown" in spec:
        return Source(is_mirror=True)
    # This comes before the rest, since a tenant can put any annotation on a request.
    if namespace := metadata.get("namespace"):
        return Source(tenant=Tenant(namespace, spec["serviceAccountName"]))
    if "replay" in spec:
        return Source(requester=msgspec.convert(spec["replay"], Replay).requester)
    return Source(expired_object=(metadata.get("annotations") or {}).get(EXPIRED_OBJECT, ""))


def originator_of(teardown: Object) -> str:
    """Returns the user or the rule for which the daemon made a Teardown. It is empty for any other Teardown."""
    source = source_of(teardown)
    if source.expired_object:
        return f"expiry ({teardown['metadata']['annotations'].get(EXPIRED_BY, 'its rule is unknown')})"
    return source.requester.username if source.requester else ""


def request_of(clusters: ClusterSet, teardown: Object, spec: TeardownSpec, targets: tuple[Target, ...]) -> Request:
    """Builds the request of a Teardown or a TeardownRequest. This is what confines the latter to its tenant."""
    request = make_request(clusters, spec, targets, teardown=key_of(teardown))
    return replace(request, tenant=source_of(teardown).tenant)
