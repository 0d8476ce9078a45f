"""The packs' test world, with other tools' types in it."""

import copy
import itertools

from msgspec import json

from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.patches import UNDO_ANNOTATION, Undo
from orchestrator.core.model.pre_deletes import Change
from orchestrator.core.model.references import HUB, Catalog, Type
from tests.support import providers_manifests as p
from tests.unit.packs.world import TYPES, World

_uids = itertools.count()
_KINDS = [kind for kind in vars(p).values() if isinstance(kind, p.Kind)]


class Landscape(World):
    """`kinds` are further types, or replace those of the same name."""

    def __init__(self, *objects, kinds=()):
        types = [Type(k.group, k.kind, k.plural, k.namespaced, categories=k.categories) for k in (*_KINDS, *kinds)]
        self._catalog = Catalog([*TYPES, *types])
        super().__init__(*objects)

    def see(self, contact=Contact.READY, cluster=HUB, **view):
        self.graph.set_cluster(ClusterView(cluster, contact, catalog=self._catalog, **view))

    def add(self, *objects, cluster=HUB):
        for obj in objects:
            obj = copy.deepcopy(obj)
            known = self.record(obj, cluster)
            obj["metadata"]["uid"] = known.uid if known else f"uid-{next(_uids)}"
            self.graph.put(self.reader.read(cluster, self.type(obj), obj))
        return obj if objects else None

    def record(self, obj, cluster=HUB):
        metadata = obj["metadata"]
        return self.graph.find(cluster, self.type(obj).key, metadata.get("namespace", ""), metadata["name"])

    def type(self, obj):
        return self._catalog.types[obj["apiVersion"].rpartition("/")[0], obj["kind"]]


class Applied(Landscape):
    """An object that an applier lists gets that tool's marks, unless it has its own."""

    def __init__(self, *objects, kinds=()):
        self._marks = {}
        super().__init__(*objects, kinds=kinds)

    def add(self, *objects, cluster=HUB):
        for applier in objects:
            # Neither Helm nor Argo CD marks the CRDs that it leaves.
            for obj in p.listed(applier):
                if obj["kind"] != "CustomResourceDefinition" or applier["kind"] == "Kustomization":
                    self._marks[obj["kind"], obj["metadata"]["name"]] = p.mark(applier, obj)
        marked = (merged(self._marks.get((obj["kind"], obj["metadata"]["name"])), obj) for obj in objects)
        return super().add(*marked, cluster=cluster)


def switches(outcome, obj):
    return [pre_delete.switch for pre_delete in outcome.step(obj).pre_deletes if isinstance(pre_delete, Change)]


def patches(outcome, obj):
    return [switch.patch for switch in switches(outcome, obj)]


def evidence(outcome, then):
    return "\n".join(wait.reason for wait in outcome.step(then).waits())


def merged(document, patch):
    if not isinstance(patch, dict):
        return patch
    result = dict(document) if isinstance(document, dict) else {}
    result |= {key: merged(result.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in result.items() if value is not None}


def switched(obj, switch):
    """The object as it is once a run has applied the switch."""
    note = {"metadata": {"annotations": {UNDO_ANNOTATION: json.encode([Undo(switch, {})]).decode()}}}
    return merged(merged(obj, switch.patch), note)
