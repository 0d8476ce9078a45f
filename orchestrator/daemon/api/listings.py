"""Teardowns, clusters and Remnants as the API gives them. Annotations and adoption manifests are left out."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from orchestrator.core.explain.findings import Finding
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.fields import find
from orchestrator.core.model.links import held_in, in_cluster
from orchestrator.core.model.references import HUB, InputError
from orchestrator.core.model.release import RELEASE
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.daemon.api.attention import attention_of, phase_of, urgency, waiting_since
from orchestrator.daemon.api.shapes import (
    Cluster,
    HeldObject,
    Page,
    Paging,
    Remnant,
    RemnantsQuery,
    TeardownsQuery,
    TeardownSummary,
)
from orchestrator.daemon.controllers.teardown_status import is_finished
from orchestrator.daemon.replica import Replica
from orchestrator.daemon.source import source_of
from orchestrator.engine.cache.store import key_of
from orchestrator.engine.executor.remnants import command_to_bring_back, read_remnant, state_of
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


def matching(texts: Iterable[str], search: str) -> Iterable[str]:
    wanted = search.lower()
    return (text for text in texts if wanted in text.lower()) if wanted else texts


def list_teardowns(teardowns: Mapping[str, Object], query: TeardownsQuery) -> Page[TeardownSummary]:
    found = {
        f"{urgency(teardown)} {name}" if query.order == "urgency" else name: teardown
        for name, teardown in teardowns.items()
        if query.phase in (None, phase_of(teardown))
        and query.attention in (None, attention_of(teardown))
        and (not query.search or any(matching(_searched(teardown), query.search)))
    }
    return page_of(found, query, lambda key: describe_teardown(found[key]))


def list_remnants(replica: Replica, query: RemnantsQuery) -> Page[Remnant]:
    def is_wanted(name: str) -> bool:
        remnant = describe_remnant(replica, name)
        names = (name, remnant.ref, remnant.volume, remnant.external_name, remnant.teardown)
        texts = (*names, remnant.state, remnant.external, remnant.reason)
        return query.state in (None, remnant.state) and any(matching(texts, query.search))

    names = replica.remnants.objects
    wanted = filter(is_wanted, names) if query.search or query.state else names
    return page_of(wanted, query, lambda name: describe_remnant(replica, name))


def describe_teardown(teardown: Object) -> TeardownSummary:
    status, targets = teardown.get("status") or {}, teardown["spec"]["targets"]
    more = [f"and {len(targets) - _TARGETS_SHOWN} more"] if len(targets) > _TARGETS_SHOWN else []
    causes = status.get("blockers") or status.get("waiting")
    return TeardownSummary(
        key_of(teardown),
        phase_of(teardown),
        status.get("message", ""),
        [*map(_target, targets[:_TARGETS_SHOWN]), *more],
        status.get("gone", 0),
        status.get("remaining", 0),
        teardown["metadata"]["creationTimestamp"],
        status.get("finishedAt"),
        status.get("summary", ""),
        attention_of(teardown),
        waiting_since(teardown),
        causes[0].get("remedy", "") if causes else "",
    )


def describe_cluster(replica: Replica, name: str) -> Cluster:
    graph = replica.clusters.graph
    view = graph.clusters[name]
    return Cluster(
        name,
        "Ended" if graph.has_ended(name) else _STATES[view.contact],
        view.error,
        len(graph.tagged(in_cluster(name))),
        len(graph.tagged(held_in(name))),
        [*map(str, view.gaps)],
        str(view.host) if view.host else None,
        *_guard(replica, name),
    )


def describe_remnant(replica: Replica, name: str) -> Remnant:
    remnant = replica.remnants.objects[name]
    spec, created = read_remnant(remnant), remnant["metadata"]["creationTimestamp"]
    state = state_of(replica.clusters.graph, spec)
    return Remnant(
        name,
        spec.ref,
        state,
        spec.reason,
        spec.external,
        spec.external_name,
        spec.teardown,
        created,
        spec.holder,
        command_to_bring_back(name, spec, state),
    )


def list_held_objects(finding: Finding, paging: Paging) -> Page[HeldObject]:
    direct = finding.count - finding.waiting
    keys = (f"{position >= direct:d} {ref}" for position, ref in enumerate(finding.objects))
    return page_of(keys, paging, lambda key: HeldObject(key[2:], waiting=key[0] == "1"))


def teardowns_held_by(replica: Replica, cluster: str) -> list[str]:
    """Returns the unfinished Teardowns whose status names an unreadable cluster, or something in it, as a cause."""

    def is_held(teardown: Object) -> bool:
        refs = (*find(teardown, "status.blockers[*].ref"), *find(teardown, "status.waiting[*].ref"))
        return not is_finished(teardown) and any(ref.startswith(f"{cluster}:") for ref in refs)

    if replica.clusters.graph.clusters[cluster].contact is Contact.READY:
        return []
    return sorted(name for name, teardown in replica.teardowns.objects.items() if is_held(teardown))


def _searched(teardown: Object) -> list[str]:
    """Returns a Teardown's name, both as the page has it and as kubectl and the guard do, and its targets."""
    metadata = teardown["metadata"]
    kinds = ["teardownrequest" if metadata.get("namespace") else "teardown"]
    if source_of(teardown).is_deferred_delete:
        kinds.append("teardownrequest")  # the one that shows it to its namespace
    handles = (f"{kind}/{metadata['name']}" for kind in kinds)
    return [key_of(teardown), *handles, *map(_target, teardown["spec"]["targets"])]


def _guard(replica: Replica, name: str) -> tuple[bool | None, str]:
    if replica.settings.guard_mode == "Off":
        return None, "the guard is off"
    if replica.clusters.graph.clusters[name].contact is not Contact.READY:
        return None, "the cluster cannot be read"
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
    place = "".join(f"{target[key]}{end}" for key, end in (("cluster", ":"), ("namespace", "/")) if target.get(key))
    if "helmRelease" in target:
        return f"{place}{RELEASE}/{target['helmRelease']}"
    try:
        selector = str(selector_from_object(target.get("selector") or {}))
    except InputError:
        selector = "(invalid)"
    return f"{place}{target.get('type', '')} -l {selector}"
