"""Narrows targets by what only the API server can say: `--field-selector`, `--older-than`, and every namespace."""

from collections import defaultdict
from datetime import UTC, datetime

from msgspec.structs import replace

from orchestrator.cli.input.targets import read_duration
from orchestrator.cli.options import TargetFlags
from orchestrator.core.graph.targets import matches
from orchestrator.core.model.links import Id, identify
from orchestrator.core.model.records import Trait
from orchestrator.core.model.references import InputError
from orchestrator.core.model.request import Target
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.tasks import together
from orchestrator.kube.errors import ApiError


async def narrow(clusters: ClusterSet, targets: tuple[Target, ...], flags: TargetFlags) -> tuple[Target, ...]:
    """Drop the named targets that are too young. A selector stays one target, so a second run finds its stamps."""
    if not (flags.everything or flags.all_namespaces or flags.field_selector or flags.older_than):
        return targets
    age = read_duration(flags.older_than, "--older-than") if flags.older_than else None
    collections = defaultdict(list)
    for target in targets:
        everywhere = flags.all_namespaces and target.selector is not None
        widened = replace(target, namespace="") if everywhere else target
        collections[replace(widened, name="")].append(widened)
    listed = await together(_narrowed(clusters, each, flags.field_selector or "", age) for each in collections.values())
    return tuple(dict.fromkeys(target for each in listed for target in each))


async def _narrowed(clusters: ClusterSet, targets: list[Target], fields: str, age: float | None) -> list[Target]:
    """Narrow targets that differ only in their name. `fields` applies to selectors, and `age` to every target."""
    is_selector = targets[0].selector is not None
    if not (is_selector or age):
        return targets
    passing = await _passing(clusters, targets[0], fields if is_selector else "", age)
    narrowed = []
    for target in targets:
        found = matches(clusters.graph, target)
        if is_selector:
            # The control plane would put a fixture such as kube-root-ca.crt straight back.
            ids = (record.id for record in found if record.id in passing and Trait.FIXTURE not in record.traits)
            narrowed.append(replace(target, among=frozenset(ids)))
        elif not found:
            narrowed.append(target)
        elif found[0].id in passing:
            narrowed.append(replace(target, uid=found[0].uid))
    return narrowed


async def _passing(clusters: ClusterSet, target: Target, fields: str, age: float | None) -> set[Id]:
    """List the objects of the target's type and namespace that match `fields` and are at least `age` seconds old."""
    cluster = clusters.by_name[target.cluster]
    informer = cluster.informer(target.type.key, target.namespace)
    if informer is None:
        return set()  # the plan says that the type is not served, or that the cluster cannot be read
    now = datetime.now(UTC)
    passing = set()
    try:
        async for page in cluster.client.list(informer.api, target.namespace, fields=fields):
            for metadata in (item["metadata"] for item in page.items):
                if not age or (now - datetime.fromisoformat(metadata["creationTimestamp"])).total_seconds() >= age:
                    passing.add(identify(target.cluster, metadata["uid"]))
    except ApiError as error:
        if error.status == 400 and fields:
            raise InputError(f"--field-selector {fields!r} for {target.type}: {error}") from None
        raise
    return passing
