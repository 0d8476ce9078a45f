"""The Teardown that carries out an expiry. Its name follows from the object and the terms, so it is made only once."""

import hashlib
import re

import msgspec

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.expiry import RunOptions, Terms, lifetime_of
from orchestrator.core.model.links import Id
from orchestrator.core.model.records import Record
from orchestrator.core.model.selectors import Selector
from orchestrator.daemon.controllers.teardown_rules import DEFAULT_TTL
from orchestrator.kube.client import Object
from orchestrator.packs.contacts import OWNER

PREFIX = "expiry-"
_OBJECT = "unwind.dev/expired-object"
_REASON = "unwind.dev/expired-by"


def teardown_name(record: Record, terms: Terms) -> str:
    """Options at their defaults are left out of the digest, so that adding an option renames no Teardown."""
    chosen = sorted(_spec_of(terms).items() - _spec_of(RunOptions()).items() - {("deleteData", True)})
    words = [record.id, f"{terms.date:.3f}", f"{terms.notice:.3f}", str(terms.delete_data), *map(str, chosen)]
    digest = hashlib.sha256(" ".join(words).encode())
    return f"{PREFIX}{re.sub('[^a-z0-9]', '-', record.name[:40].lower())}-{digest.hexdigest()[:12]}"


def teardown_for(record: Record, terms: Terms, reason: str, mine: Selector, owner: str) -> Object:
    annotations = {_OBJECT: record.id, _REASON: reason}
    if owner:
        annotations[OWNER] = owner
    return {
        "metadata": {
            "name": teardown_name(record, terms),
            "labels": mine.required_labels(),
            "annotations": annotations,
        },
        "spec": {
            "targets": [{"ref": record.ref, "uid": record.uid}],
            "ttlSecondsAfterFinished": DEFAULT_TTL,
            **_spec_of(terms),
        },
    }


def _spec_of(options: RunOptions) -> Object:
    return dict(msgspec.to_builtins(options.options))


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
