"""The first plan for each of the fault campaign's stacks, against what the campaign expects. It needs no cluster."""

import os

import pytest

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.plan import Action
from orchestrator.core.model.references import Catalog, Type, parse_ref
from orchestrator.core.model.request import Dependents, Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.evidence.classify import read_spec, with_reading
from orchestrator.packs.inferences import inferences
from orchestrator.packs.loading import load_folders
from orchestrator.packs.reader import Reader
from tests.faults.api import plural
from tests.faults.manifests import Manifests
from tests.faults.oracle.schedules import make_schedule
from tests.faults.oracle.stacks import CLAIM, VOLUME
from tests.faults.processes import PACKS

SEEDS = range(int(os.environ.get("UNWIND_SEEDS", "100")))


@pytest.fixture(scope="module")
def reader():
    return Reader((), load_folders([PACKS]))


def applied_by(manager, obj):
    """The planner tells a person's ownerReference from an operator's by its field manager."""
    owners = {f'k:{{"uid":"{owner["uid"]}"}}': {} for owner in obj["metadata"].get("ownerReferences", ())}
    fields = {f"f:{key}": {"f:field": {}} for key in ("spec", "data") if key in obj}
    return {
        "manager": manager,
        "operation": "Apply",
        "fieldsV1": fields | {"f:metadata": {"f:ownerReferences": owners}},
    }


def as_stored(manifests, node, stack):
    obj = manifests.of(node)
    obj["metadata"]["uid"] = f"uid-{node.name}"
    obj["metadata"]["managedFields"] = [applied_by("faults-operator" if node.unmarked else "kubectl", obj)]
    if node.kind == CLAIM:
        obj["spec"]["volumeName"] = next(part.name for part in stack.parts(node) if part.kind == VOLUME)
    manifests.objects[node] = obj
    return obj


def first_plan(reader, schedule):
    """Returns the plan and each node's record."""
    stack, manifests, graph = schedule.stack, Manifests(schedule, "lane"), Graph(inferences())
    objects = {node: as_stored(manifests, node, stack) for node in stack.nodes}
    types = {
        node: Type(obj["apiVersion"].rpartition("/")[0], node.kind, plural(node.kind), bool(manifests.home(node)))
        for node, obj in objects.items()
    }
    catalog, records = Catalog(set(types.values())), {}
    for cluster, name in manifests.clusters.items():
        host = parse_ref(manifests.ref(stack.host)) if stack.host and cluster == "edge" else None
        graph.set_cluster(ClusterView(name, Contact.READY, catalog=catalog, host=host))
    for node, obj in objects.items():
        record = reader.read(manifests.clusters[node.cluster], types[node], obj)
        records[node] = with_reading(record, read_spec(record, obj.get("spec"), {}, catalog, []))
        graph.put(records[node])
    request = Request(
        tuple(Target(each.cluster, each.type, each.namespace, each.name) for each in map(records.get, stack.targets)),
        dependents=Dependents.DELETE if stack.with_dependents else Dependents.BLOCK,
        delete_data=stack.needs_consent,
        trash=stack.trash,
        lift_protection=stack.needs_lifting,
    )
    return make_plan(graph, request), records


def waited_for(plan, record):
    pending, seen = [record.id], set()
    while pending:
        if step := plan.steps.get(pending.pop()):
            found = {wait.record.id for wait in step.waits()} | ({step.container.id} if step.container else set())
            pending += found - seen
            seen |= found
    return seen


def disagreements(stack, plan, records):
    yield from map(str, plan.blockers)
    steps = {node: plan.steps.get(record.id) for node, record in records.items()}
    going = {node for node, step in steps.items() if step and step.action is not Action.KEEP}
    yield from (f"{node} goes" for node in going - stack.doomed)
    yield from (f"{node} stays" for node in stack.doomed - going if stack.host not in node.containers)
    for first, then, why in stack.precedences():
        is_own_step = then in going and steps[then].removes
        if is_own_step and first in going and records[first].id not in waited_for(plan, records[then]):
            yield f"{then} does not wait for {first}, which {why}"


def test_the_planner_agrees_with_the_campaign(reader):
    found = {}
    for schedule in map(make_schedule, SEEDS):
        if texts := list(disagreements(schedule.stack, *first_plan(reader, schedule))):
            found[schedule.seed] = texts
    assert not found, "\n".join(f"seed {seed}: {texts}" for seed, texts in found.items())
