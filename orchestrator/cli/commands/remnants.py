"""`unwind remnants`: lists, exports and forgets what runs left behind."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
import yaml

from orchestrator.cli.connection import connect
from orchestrator.cli.credentials import hub_credentials
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.options import ClusterFlags, Output
from orchestrator.cli.output.terminal import ERR, OUT, table
from orchestrator.core.graph.index import Graph
from orchestrator.core.model.references import InputError, describe_cluster
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.executor.remnants import (
    Place,
    RemnantSpec,
    RemnantState,
    command_to_bring_back,
    manifest_of,
    read_remnant,
    state_of,
)
from orchestrator.engine.executor.writes import delete_own
from orchestrator.engine.resources import REMNANTS, kind_of
from orchestrator.engine.tasks import together
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import KubeError
from orchestrator.packs.adoption import adoptable_secret, rebinding_manifests
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.manifests.history import kind_of as kind_of_manifest
from orchestrator.packs.manifests.withholding import withheld_fields


async def show_remnants(access: ClusterFlags, output: Output) -> Exit:
    async with _remnants(access) as (clusters, specs):
        states = {name: state_of(clusters.graph, spec) for name, spec in specs.items()}
        commands = {name: command_to_bring_back(name, spec, states[name]) for name, spec in specs.items()}
    if output is not Output.TEXT:
        derived = {name: {"name": name, "state": states[name], "command": commands[name]} for name in specs}
        OUT.document([derived[name] | msgspec.to_builtins(spec) for name, spec in specs.items()], output)
    elif not specs:
        OUT.line("Nothing has been left behind.")
    else:
        rows = [("NAME", "STATE", "OBJECT", "EXTERNAL NAME", "WHY")]
        rows += [(name, states[name], s.ref, s.external_name or "-", s.reason) for name, s in specs.items()]
        OUT.lines(table(rows))
    return Exit.DONE


async def export(access: ClusterFlags, names: list[str], with_secrets: bool) -> Exit:
    """Prints the manifests, Secrets first: a provider that does not find its Secret may make a new password."""
    async with _remnants(access) as (clusters, specs):
        chosen = _to_export(clusters.graph, specs, names)
        secrets = dict.fromkeys(place for spec in chosen for place in _secrets_of(spec))
        sources: list[Object | Place] = list(secrets) if with_secrets else []
        for spec in chosen:
            if spec.object.key != SECRET:
                sources += _stored_manifests(clusters.graph, spec) or [spec.object]
        manifests = await together(_manifest(clusters, each) for each in sources)
    for place in () if with_secrets else secrets:
        ERR.warn(
            f"left out Secret {place.namespace}/{place.name}; add --with-secrets, or copy it before you apply this"
        )
    for manifest in manifests:
        name = f"{manifest['kind']} {manifest['metadata']['name']}"
        if withheld := withheld_fields(manifest):
            ERR.warn(f"{name} is switched off until you fill in {withheld}")
        if "status" in manifest:
            ERR.warn(f"{name} adopts by its status: apply it a second time, with --server-side --subresource=status")
    OUT.write(yaml.dump_all(manifests, Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=True))
    return Exit.DONE


def _to_export(graph: Graph, specs: dict[str, RemnantSpec], names: list[str]) -> list[RemnantSpec]:
    """Returns the named Remnants or, with no names, all that still stand for something left behind."""
    if unknown := [name for name in map(_bare, names) if name not in specs]:
        raise InputError(f"no Remnant is called {unknown[0]!r}; see `unwind remnants list`")
    if names:
        return [specs[name] for name in map(_bare, names)]
    chosen = []
    for name, spec in specs.items():
        state = state_of(graph, spec)
        if state in (RemnantState.BACK, RemnantState.NOT_BOUND, RemnantState.GONE, RemnantState.PRESENT):
            ERR.warn(f"left out {name}, whose state is {state}; name it to export it")
        else:
            chosen.append(spec)
    return chosen


def _secrets_of(spec: RemnantSpec) -> list[Place]:
    return [*spec.secrets, spec.object] if spec.object.key == SECRET else list(spec.secrets)


def _stored_manifests(graph: Graph, spec: RemnantSpec) -> list[Object]:
    """Returns a Remnant's manifests. Those of a claim or a snapshot depend on whether its old holder still exists."""
    manifests = list(spec.manifests)
    if not spec.holder:
        return manifests
    holder, claim = manifests
    old = graph.find(spec.object.cluster, kind_of_manifest(holder), "", spec.holder)
    is_released = spec.object.find(graph) is None or (old and old.health)
    return rebinding_manifests(holder, claim, old.version if old and is_released else "")


async def forget(access: ClusterFlags, names: list[str]) -> Exit:
    async with Client(await hub_credentials(access)) as hub:
        found = {name: await hub.get(REMNANTS, "", name, full=False) for name in map(_bare, names)}
        if unknown := [name for name, remnant in found.items() if remnant is None]:
            raise InputError(f"no Remnant is called {unknown[0]!r}; see `unwind remnants list`")
        for metadata in (remnant["metadata"] for remnant in found.values() if remnant):
            await delete_own(hub, REMNANTS, metadata["name"], metadata["uid"])
            OUT.line(f"forgot remnant/{metadata['name']}")
    return Exit.DONE


@asynccontextmanager
async def _remnants(access: ClusterFlags) -> AsyncIterator[tuple[ClusterSet, dict[str, RemnantSpec]]]:
    async with connect(access, stores=[REMNANTS]) as connection:
        clusters = connection.clusters
        informer = clusters.hub.informer(kind_of(REMNANTS))
        if informer is None or informer.error:
            why = informer.error if informer else "this cluster has no Remnant type, so each run printed its own"
            raise Stop(Exit.FAILED, f"cannot list Remnants: {why}")
        yield clusters, {name: read_remnant(obj) for name, obj in sorted(clusters.store(REMNANTS).objects.items())}


async def _manifest(clusters: ClusterSet, source: Object | Place) -> Object:
    """Return a stored manifest as it is, or read the object's from its cluster, with the caller's own rights."""
    if not isinstance(source, Place):
        return source
    record = source.find(clusters.graph)
    found = None
    if record and source.key == SECRET:
        secret = await clusters.by_name[source.cluster].read(record, full=True)
        found = secret and adoptable_secret(secret)
    elif record:
        found = await manifest_of(clusters, record)
    if not found:
        name = "/".join(filter(None, (source.namespace, source.name)))
        raise KubeError(f"{source.kind} {name} in {describe_cluster(source.cluster)} is gone, or you may not read it")
    return found


def _bare(name: str) -> str:
    return name.rpartition("/")[2]
