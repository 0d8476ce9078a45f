"""Makes a Namespace of the kinds that a pack describes, from the pack's own table."""

import copy
from collections import defaultdict

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.fields import parse_path
from orchestrator.core.model.references import HUB
from orchestrator.packs.evidence.classify import read_spec, with_reading
from orchestrator.packs.inferences import inferences
from tests.support import manifests as m
from tests.support.providers_manifests import Kind
from tests.unit.packs.ecosystem.landscape import Landscape
from tests.unit.packs.world import CATALOG

_SECRET = ("", "Secret")


def read_and_plan(pack, size):
    """Returns the work to time. It reads and plans about `size` objects, as sets that have one object of each kind."""
    # Rounded for each hundred, so that ten times the size is exactly ten times the sets.
    sets = size // 100 * (100 // len(_fields(pack, "", "")))
    objects, kinds = [m.namespace("shop"), *_operator()], {}
    for n in range(sets):
        # Every other set refers to the first, as many resources share one store or issuer.
        for (group, kind), fields in _fields(pack, f"set-{n}", f"set-{0 if n % 2 else n}").items():
            known = CATALOG.types.get((group, kind))
            finalizers = [f"{group}/finalizer"] if "." in group and not group.endswith(".k8s.io") else None
            version, namespaced = f"{group}/v1".lstrip("/"), not known or known.namespaced
            obj = m.manifest(version, kind, f"set-{n}", "shop" if namespaced else None, finalizers=finalizers, spec={})
            for path, value in fields:
                _put(obj, parse_path(path), copy.copy(value))
            objects.append(obj)
            if not known:
                kinds[group, kind] = Kind(version, kind, True, tuple(obj.pop("categories", ())))
    world = Landscape(kinds=kinds.values())
    for n, obj in enumerate(objects):
        obj["metadata"]["uid"] = f"uid-{n}"
    targets = [obj for obj in objects if "namespace" not in obj["metadata"]]

    def work():
        world.graph = Graph(inferences())
        world.see()
        catalog = world.graph.clusters[HUB].catalog
        for obj in objects:
            record = world.reader.read(HUB, world.type(obj), obj)
            world.graph.put(with_reading(record, read_spec(record, obj.get("spec"), {}, catalog, [])))
        plan = world.plan(*targets, delete_data=True, lift_protection=True).plan
        assert len(plan.steps) == len(objects), (pack.name, len(plan.steps), len(objects))
        world.graph = None  # or freeing it would count against the next run

    return work


def _operator():
    account, role = m.service_account("operator", "shop"), m.role("operator", "shop")
    pod_spec = {"serviceAccountName": "operator"}
    return [account, role, m.binding(role, account), m.deployment("operator", "shop", pod_spec=pod_spec)]


def _fields(pack, name, other):
    """Returns the paths and values of one set's objects, by group and kind. Its references name the set `other`."""
    fields = defaultdict(list)
    for number, marker in enumerate(pack.keep):
        path = f'metadata.{marker.where[0]}s["{marker.key}"]'
        fields["acme.io", f"Kept{number}"].append((path, str(marker.values[0]) if marker.values else "yes"))
    for entry in pack.types:
        own = [("categories", entry.categories), *_passing(entry.when)]
        own += [(protection.path, protection.enabled[0]) for protection in entry.protection]
        for need in entry.needs:
            group, kind = (need.group or "", need.kind) if need.kind else _SECRET
            fields.setdefault((group, kind), [])
            own.append((need.path, other if need.kind else {"apiGroup": group, "kind": kind, "name": other}))
            own += [(need.namespace_path, "shop")] if need.namespace_path else []
        if entry.connection_secret:
            fields.setdefault(_SECRET, [])
            own.append((entry.connection_secret, name))
        for erased in entry.erases:
            named = [(f'metadata.labels["{key}"]', value) for key, value in erased.labels.items()]
            named += [("metadata.name", erased.name)] if erased.name else []
            for key in erased.types:
                fields[key] += [(path, value.format(name=name, namespace="shop")) for path, value in named]
        for kind in entry.kinds or ["Thing"]:
            fields[(*entry.groups, "acme.io")[0].replace("*", "x"), kind.replace("*", "X")] += own
    return fields


def _passing(conditions):
    """Yields paths and values that meet the conditions. An absent field meets `notIn`."""
    for check in (condition.check for condition in conditions):
        if check.test in ("in", "contains"):
            yield check.path, check.values[0]
        elif check.test == "present" and check.path != "metadata.finalizers":
            yield check.path, "set"


def _put(node, segments, value):
    """Returns the node, with the value at this path."""
    if not segments:
        return value
    (kind, argument), *rest = segments
    if kind == "key":
        node = node if isinstance(node, dict) else {}
        node[argument] = _put(node.get(argument), rest, value)
        return node
    item = dict([argument.split("=", 1)]) if kind == "where" else None
    return [*(node if isinstance(node, list) else ()), _put(item, rest, value)]
