"""The Teardown that carries out an expiry. Its name follows from the object and the terms, so it is made only once."""

import hashlib
import re

import msgspec

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.commands import unwind
from orchestrator.core.model.expiry import RunOptions, Terms, lifetime_of
from orchestrator.core.model.fields import find
from orchestrator.core.model.plan import Blocker, Plan
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Record
from orchestrator.core.model.selectors import Selector
from orchestrator.daemon.controllers.teardown_rules import DEFAULT_TTL
from orchestrator.daemon.source import EXPIRED_BY, EXPIRED_OBJECT, source_of
from orchestrator.kube.client import Object
from orchestrator.packs.contacts import OWNER
from orchestrator.packs.expiry import ExpiryReach

PREFIX = "expiry-"
# The reason with which an expiry's Teardown ends when its object is to be given notice again.
PROTECTION_LIFTED = "ProtectionLifted"
_PROTECTIONS = (Reason.PROTECTED, Reason.INVALID_POLICY, Reason.DELETION_PROTECTION)


def teardown_name(record: Record, terms: Terms) -> str:
    """Options at their defaults are left out of the digest, so that adding an option renames no Teardown."""
    chosen = sorted(_spec_of(terms).items() - _spec_of(RunOptions()).items() - {("deleteData", True)})
    words = [record.id, f"{terms.date:.3f}", f"{terms.notice:.3f}", str(terms.delete_data), *map(str, chosen)]
    digest = hashlib.sha256(" ".join(words).encode())
    return f"{PREFIX}{re.sub('[^a-z0-9]', '-', record.name[:40].lower())}-{digest.hexdigest()[:12]}"


def teardown_for(record: Record, terms: Terms, reason: str, mine: Selector, owner: str) -> Object:
    annotations = {EXPIRED_OBJECT: record.id, EXPIRED_BY: reason}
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
    return {field: value for field, value in msgspec.to_builtins(options.options).items() if value != ""}


def is_withdrawn(graph: Graph, teardown: Object) -> bool:
    """Whether a Teardown is an expiry whose object no longer has the terms that were announced."""
    record = graph.records.get(source_of(teardown).expired_object)
    if record is None or record.terminating:
        return False
    terms = lifetime.terms if (lifetime := lifetime_of(record)) else None
    return terms is None or teardown_name(record, terms) != teardown["metadata"]["name"]


def is_protected(plan: Plan) -> bool:
    """Whether something in a plan is protected, or has a policy that may mean so."""
    return any(blocker.reason in _PROTECTIONS for blocker in plan.blockers)


def needs_new_notice(teardown: Object) -> bool:
    """Whether a Teardown is an expiry that ended because the protection which had blocked it was lifted."""
    return PROTECTION_LIFTED in find(teardown, "status.conditions[type=Complete].reason")


def dependents_out_of_reach(graph: Graph, teardown: Object, plan: Plan) -> list[Blocker]:
    """Refuses an expiry whose `dependents: Delete` would take something from where its rules do not reach."""
    expired = graph.records.get(source_of(teardown).expired_object)
    reaches = [fact for fact in expired.facts if isinstance(fact, ExpiryReach)] if expired else []
    blockers = []
    for id in sorted(plan.dependents & plan.steps.keys()) if reaches else ():
        dependent = plan.steps[id].record
        reasons = [reach.why_not(dependent) for reach in reaches]
        if all(reasons):
            message = f"{dependent.ref} would go as a dependent, but {reasons[0]}"
            remedy = f"change that rule, or delete the dependent: {unwind('delete', dependent.ref)}"
            blockers.append(Blocker(dependent.ref, Reason.DEPENDENT, message, remedy))
    return blockers
