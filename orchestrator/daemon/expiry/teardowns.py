"""The Teardown that carries out an expiry. Its name follows from the object and the terms, so it is made only once."""

import hashlib
import re

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.expiry import Terms, lifetime_of
from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.core.model.selectors import Selector
from orchestrator.daemon.controllers.teardown_rules import DEFAULT_TTL
from orchestrator.kube.client import Object

PREFIX = "expiry-"
_OBJECT = "unwind.dev/expired-object"
_REASON = "unwind.dev/expired-by"


def teardown_name(record: Record, terms: Terms) -> str:
    digest = hashlib.sha256(f"{record.id} {terms.date:.3f} {terms.notice:.3f} {terms.delete_data}".encode())
    return f"{PREFIX}{re.sub('[^a-z0-9]', '-', record.name[:40].lower())}-{digest.hexdigest()[:12]}"


def teardown_for(record: Record, terms: Terms, reason: str, mine: Selector) -> Object:
    """Builds the Teardown. It takes no dependent along, so an annotation reaches no further than the rule's match."""
    annotations = {_OBJECT: record.id, _REASON: reason}
    return {
        "metadata": {
            "name": teardown_name(record, terms),
            "labels": mine.required_labels(),
            "annotations": annotations,
        },
        "spec": {
            "targets": [{"ref": record.ref, "uid": record.uid}],
            "dependents": "Block",
            "deleteData": terms.delete_data,
            "ttlSecondsAfterFinished": DEFAULT_TTL,
        },
    }


def expired_object(teardown: Object) -> Id:
    """Returns the id of the object whose expiry a Teardown is, or nothing for any other Teardown."""
    metadata = teardown["metadata"]
    # A tenant can put any annotation on a request.
    return "" if "namespace" in metadata else str((metadata.get("annotations") or {}).get(_OBJECT, ""))


def is_withdrawn(graph: Graph, teardown: Object) -> bool:
    """Whether a Teardown is an expiry whose object no longer has the terms that were announced."""
    record = graph.records.get(expired_object(teardown))
    if record is None or record.terminating:
        return False
    terms = lifetime.terms if (lifetime := lifetime_of(record)) else None
    return terms is None or teardown_name(record, terms) != teardown["metadata"]["name"]
