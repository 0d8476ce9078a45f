"""A graph built from references, for example tests. An object's UID is its name unless one is given."""

from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import Wanted, resolve_targets
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.plan import Action
from orchestrator.core.model.references import parse_ref
from orchestrator.core.model.request import Memory, Request
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.scheduler.run_state import RunState
from tests.unit.core import kinds as k

OPERATOR = "example.com/cleanup"


def replan(state):
    while state.behind:
        state.publish(state.begin_plan(state.plan.number + 1)(state.graph))


class Eager(RunState):
    """A run whose planner takes no time."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        replan(self)

    def observe(self, old, new):
        super().observe(old, new)
        replan(self)

    def accept(self):
        super().accept()
        replan(self)

    def amend(self, request):
        super().amend(request)
        replan(self)


class World:
    def __init__(self, reader=k.READER):
        self.graph, self._reader = Graph(), reader
        for name in ("hub", "edge"):
            self.graph.set_cluster(ClusterView(name, Contact.READY, catalog=k.CATALOG))

    def view(self, cluster, **changes):
        self.graph.set_cluster(replace(self.graph.clusters[cluster], **changes))

    def add(
        self,
        text,
        *,
        owners=(),
        controller=None,
        spec=None,
        metadata=None,
        operated=False,
        manager="kubectl",
        **declared,
    ):
        """`declared` are Unwind's annotations: depends_on, owned_by, policy, data. The Namespace defaults to "a"."""
        ref = parse_ref(text)
        type = k.CATALOG.resolve(ref.type)
        references = [_reference(owner, owner is controller) for owner in (*owners, controller) if owner]
        metadata = {
            "name": ref.name,
            "namespace": (ref.namespace or "a") if type.namespaced else "",
            "uid": ref.name,
            "resourceVersion": "1",
            "annotations": {f"unwind.dev/{key.replace('_', '-')}": value for key, value in declared.items()},
            "ownerReferences": references,
            "managedFields": [k.created_by(manager, references)],
            "finalizers": [OPERATOR] if operated else [],
            **(metadata or {}),
        }
        record = k.read(ref.cluster or "hub", type, {"metadata": metadata, "spec": spec or {}}, self._reader)
        self.graph.put(record)
        return record

    def claim(self, name, reclaim="Delete", **options):
        claim = self.add(f"pvc/{name}", spec={"volumeName": f"{name}-pv"}, **options)
        spec = {"persistentVolumeReclaimPolicy": reclaim, "claimRef": {"uid": claim.uid}}
        return claim, self.add(f"pv/{name}-pv", spec=spec)

    def change(self, record, **changes):
        record = self.graph.records[record.id]
        self.graph.put(replace(record, version=str(int(record.version) + 1), **changes))

    def targets(self, *texts):
        wanted = [Wanted(r.type, r.name, None, r.namespace, r.cluster) for r in map(parse_ref, texts)]
        return resolve_targets(self.graph, wanted, "a")

    def plan(self, *texts, **options):
        return make_plan(self.graph, Request(self.targets(*texts), **options))

    def state(self, *texts, kind=Eager, **options):
        state = kind(self.graph, Request(self.targets(*texts), **options), Memory())
        self.graph.observers.append(state.observe)
        replan(state)
        state.accept()
        return state


def _reference(owner, controls):
    return {"apiVersion": k.api_version(owner.type), "kind": owner.type.kind, "uid": owner.uid, "controller": controls}


def step(plan, name):
    return next(step for step in plan.steps.values() if step.record.name == name)


def actions(plan):
    return {step.record.name: step.action.value for step in plan.steps.values()}


def deleted(plan):
    """In the order of the plan."""
    return [step.record.name for step in plan.steps.values() if step.action is Action.DELETE]


def waits(plan, name):
    return {wait.record.name for wait in step(plan, name).waits()}


def reasons(plan):
    return [blocker.reason for blocker in plan.blockers]


def pre_deletes(plan, name):
    return [(type(pre_delete).__name__, pre_delete.record.name) for pre_delete in step(plan, name).pre_deletes]


def noted(plan, text):
    return any(text in note.text for note in plan.notes)


def ready(state):
    """The names of the steps that may be worked on now."""
    taken = [step for cluster in ("hub", "edge") for step in iter(lambda c=cluster: state.take(c), None)]
    for each in taken:
        state.release(each.record.id)
    return {each.record.name for each in taken}
