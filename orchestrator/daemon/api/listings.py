"""Teardowns, clusters and Remnants as the API gives them. Annotations and adoption manifests are left out."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import TypeVar

from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import in_cluster
from orchestrator.core.model.references import HUB, InputError
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.daemon.api.shapes import Cluster, Page, Paging, Remnant, TeardownSummary
from orchestrator.daemon.controllers.teardown_status import Phase
from orchestrator.daemon.replica import Replica
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.remnants import read_remnant, state_of
from orchestrator.kube.client import Object

_TARGETS_SHOWN = 10
_STATES = {Contact.READY: "Ready", Contact.LOST: "Unreachable", Contact.UNREAD: "Unread"}

_Item = TypeVar("_Item")


def page_of(names: Iterable[str], paging: Paging, describe: Callable[[str], _Item]) -> Page[_Item]:
    """Pages by name, so that an item which comes or goes between two pages shifts no other."""
    ordered = sorted(names)
    start = bisect_right(ordered, paging.after)
    chosen = ordered[start : start + paging.limit]
    return Page([*map(describe, chosen)], len(ordered), chosen[-1] if start + paging.limit < len(ordered) else "")


def phase_of(teardown: Object) -> Phase:
    return Phase((teardown.get("status") or {}).get("phase", Phase.PLANNING))


def describe_teardown(teardown: Object) -> TeardownSummary:
    status, targets = teardown.get("status") or {}, teardown["spec"]["targets"]
    more = [f"and {len(targets) - _TARGETS_SHOWN} more"] if len(targets) > _TARGETS_SHOWN else []
    return TeardownSummary(
        key_of(teardown),
        phase_of(teardown),
        status.get("message", ""),
        [*map(_target, targets[:_TARGETS_SHOWN]), *more],
        status.get("gone", 0),
        status.get("remaining", 0),
        teardown["metadata"]["creationTimestamp"],
        status.get("finishedAt"),
    )


def describe_cluster(replica: Replica, name: str, holds: int) -> Cluster:
    graph = replica.clusters.graph
    view = graph.clusters[name]
    return Cluster(
        name,
        "Ended" if graph.has_ended(name) else _STATES[view.contact],
        view.error,
        len(graph.tagged(in_cluster(name))),
        holds,
        [*map(str, view.gaps)],
        str(view.host) if view.host else None,
        *_guard(replica, name),
    )


def describe_remnant(replica: Replica, name: str) -> Remnant:
    spec = read_remnant(replica.remnants.objects[name])
    state = state_of(replica.clusters.graph, spec)
    return Remnant(name, spec.ref, state, spec.reason, spec.external, spec.external_name, spec.teardown)


def _guard(replica: Replica, name: str) -> tuple[bool | None, str]:
    if replica.settings.guard_mode == "Off":
        return None, "the guard is off"
    if state := replica.guard.get(name):
        return state.guarded, state.message
    status = replica.clusters.remotes.objects.get(name, {}).get("status") or {}
    for condition in status.get("conditions", ()):
        if condition["type"] == "Guarded":
            return condition["status"] == "True", condition.get("message", "")
    return None, "" if replica.elector.leading else "only the leader knows"


def _target(target: Object) -> str:
    if "ref" in target:
        return str(target["ref"])
    if target.get("drain"):
        return f"--drain {target.get('cluster', HUB)}"
    try:
        selector = str(selector_from_object(target.get("selector") or {}))
    except InputError:
        selector = "(invalid)"
    place = "".join(f"{target[key]}{end}" for key, end in (("cluster", ":"), ("namespace", "/")) if target.get(key))
    return f"{place}{target.get('type', '')} -l {selector}"
