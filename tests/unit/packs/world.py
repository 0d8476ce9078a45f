"""Raw manifests in, plans and explanations out, with no cluster."""

import copy
import itertools

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.plan import Action
from orchestrator.core.model.references import HUB, Catalog, Type
from orchestrator.core.model.request import Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.evidence.classify import read_spec, with_reading
from orchestrator.packs.inferences import inferences
from orchestrator.packs.reader import Reader
from orchestrator.packs.why import why
from tests.support import manifests as m

_NAMESPACED = {
    "": "Pod Secret ConfigMap Service ServiceAccount PersistentVolumeClaim",
    "apps": "Deployment ReplicaSet StatefulSet DaemonSet",
    "batch": "Job CronJob",
    m.RBAC: "Role RoleBinding",
    "networking.k8s.io": "Ingress",
    "acme.io": "Widget Bucket",
}
_CLUSTER_SCOPED = {
    "": "Namespace Node PersistentVolume",
    m.RBAC: "ClusterRole ClusterRoleBinding",
    "storage.k8s.io": "StorageClass CSIDriver VolumeAttachment",
    "admissionregistration.k8s.io": "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "karpenter.sh": "NodePool",
}
TYPES = [
    Type(group, kind, kind.lower() + ("es" if kind.endswith("s") else "s"), table is _NAMESPACED, kind.lower())
    for table in (_NAMESPACED, _CLUSTER_SCOPED)
    for group, kinds in table.items()
    for kind in kinds.split()
]
CATALOG = Catalog(TYPES)
READY = {"readyReplicas": 1}

_uids = itertools.count()


def terminating(obj):
    return {**obj, "metadata": {**obj["metadata"], "deletionTimestamp": "2030-01-01T00:00:00Z"}}


def policy(*rules, name="rules", **spec):
    return m.manifest("unwind.dev/v1alpha1", "DeletionPolicy", name, spec={"rules": list(rules), **spec})


class World:
    """Objects are named by their manifests. Adding one again updates it."""

    def __init__(self, *objects, policies=(), packs=()):
        self.reader = Reader(policies, packs, served=TYPES)
        self.graph = Graph(inferences())
        self.see()
        self.add(*objects)

    def see(self, contact=Contact.READY, cluster=HUB, **view):
        self.graph.set_cluster(ClusterView(cluster, contact, catalog=CATALOG, **view))

    def add(self, *objects, cluster=HUB):
        """Returns the last one, with its UID."""
        for obj in objects:
            obj = copy.deepcopy(obj)
            known = self.record(obj, cluster)
            obj["metadata"]["uid"] = known.uid if known else f"uid-{next(_uids)}"
            record = self.reader.read(cluster, _type(obj), obj)
            self.graph.put(with_reading(record, read_spec(record, obj.get("spec"), {}, CATALOG, [])))
        return obj if objects else None

    def remove(self, *objects):
        for obj in objects:
            self.graph.remove(self.record(obj).id)

    def record(self, obj, cluster=HUB):
        return self.graph.find(cluster, _type(obj).key, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])

    def ref(self, obj):
        return self.record(obj).ref

    def plan(self, *objects, **options):
        targets = tuple(Target(HUB, r.type, r.namespace, r.name) for r in map(self.record, objects))
        return self.make_plan(Request(targets, **options))

    def make_plan(self, request):
        return Outcome(self, make_plan(self.graph, request))

    def why(self, obj, *running):
        return why(self.graph, self.record(obj), *running)


class Outcome:
    def __init__(self, world, plan):
        self._world = world
        self.plan = plan
        self.reasons = [blocker.reason for blocker in plan.blockers]
        self.text = "\n".join(map(str, (*plan.blockers, *plan.notes)))

    def step(self, obj):
        return self.plan.steps.get(self._world.record(obj).id)

    def action(self, obj):
        return step.action if (step := self.step(obj)) else None

    def waits(self, then, first):
        """Whether `then` starts only after `first` is gone."""
        pending, seen = [self._world.record(then).id], set()
        while pending:
            step = self.plan.steps.get(pending.pop())
            found = {wait.record.id for wait in step.waits()} if step else set()
            found |= {step.container.id} if step and step.action is Action.CONTAINED else set()
            pending += found - seen
            seen |= found
        return self._world.record(first).id in seen

    def assert_order(self, *steps):
        groups = [step if isinstance(step, list) else [step] for step in steps]
        for firsts, thens in itertools.pairwise(groups):
            for first, then in itertools.product(firsts, thens):
                assert self.waits(then, first), f"{self._world.ref(then)} does not wait for {self._world.ref(first)}"


def _type(obj):
    return CATALOG.types[obj["apiVersion"].rpartition("/")[0], obj["kind"]]


def webhook(service, *, group="acme.io", resource="widgets", operations=("UPDATE", "DELETE"), **fields):
    hook = {
        "name": "check.acme.io",
        "clientConfig": {"service": service["metadata"]},
        "rules": [{"operations": list(operations), "apiGroups": [group], "resources": [resource]}],
        **fields,
    }
    return m.manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check", webhooks=[hook])


def written_by(manager, obj):
    """The object, with managedFields that say who added its first finalizer."""
    fields = {"f:metadata": {"f:finalizers": {f'v:"{obj["metadata"]["finalizers"][0]}"': {}}}}
    entry = {"manager": manager, "operation": "Update", "fieldsV1": fields}
    return {**obj, "metadata": {**obj["metadata"], "managedFields": [entry]}}
