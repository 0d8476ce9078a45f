"""Measures the general rule, with the catalogue switched off, on the kinds that heldout.yaml labels.

FOLDER holds each kind's CRD and example at OWNER/REPOSITORY/PATH. docs/performance.md has the method and the figures.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import yaml

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import HUB, Catalog, Type
from orchestrator.core.model.request import Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.packs.evidence.classify import read_spec, with_reading
from orchestrator.packs.evidence.fields import spec_schema
from orchestrator.packs.inferences import inferences
from orchestrator.packs.reader import Reader

NAMESPACE = Type("", "Namespace", "namespaces", False)


class Result(NamedTuple):
    kind: str
    label: str
    asked_when_named: bool
    asked_when_swept: bool
    evidence: str


def find(path, kind, name):
    documents = filter(None, yaml.load_all(path.read_text(), yaml.CSafeLoader))
    return next(obj for obj in documents if obj.get("kind") == kind and obj["metadata"].get("name") == name)


def find_crd(path, kind):
    crds = (obj for obj in yaml.load_all(path.read_text(), yaml.CSafeLoader) if obj and "names" in obj.get("spec", {}))
    return next(crd for crd in crds if f"{crd['spec']['names']['kind']}.{crd['spec']['group']}" == kind)


def measure(reader, folder, case):
    """Plans the deletion of the example, alone in a Namespace and with its operator's finalizers."""
    crd = find_crd(folder / case["crd"], case["kind"])
    names = crd["spec"]["names"]
    type = Type(crd["spec"]["group"], names["kind"], names["plural"], True)
    obj = find(folder / case["example"], type.kind, case["name"])
    obj["metadata"] |= {"namespace": "shop", "uid": "example", "generation": 1, "finalizers": case["finalizers"]}

    graph, catalog = Graph(inferences()), Catalog([NAMESPACE, type])
    graph.set_cluster(ClusterView(HUB, Contact.READY, catalog=catalog))
    graph.put(reader.read(HUB, NAMESPACE, {"metadata": {"name": "shop", "uid": "namespace"}}))
    record = reader.read(HUB, type, obj)
    schema = spec_schema(crd, obj["apiVersion"].partition("/")[2])
    record = with_reading(record, read_spec(record, obj["spec"], schema, catalog, []))
    graph.put(record)

    def asks(target):
        plan = make_plan(graph, Request((target,)))
        assert record.id in plan.steps, f"the plan for {target} leaves out {record.ref}"
        return any(blocker.reason is Reason.NO_CONSENT for blocker in plan.blockers)

    named, swept = asks(Target(HUB, type, "shop", record.name)), asks(Target(HUB, NAMESPACE, "", "shop"))
    return Result(case["kind"], case["label"], named, swept, record.external.evidence if record.external else "")


def report(title, results, is_miss):
    misses = list(filter(is_miss, results))
    print(f"{title}: {len(misses)} of {len(results)} ({len(misses) / len(results):.0%})")
    for miss in misses:
        print(f"  {miss.kind} {miss.evidence}".rstrip())


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.heldout", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("sets", nargs="+", choices=["A", "B"])
    options = parser.parse_args()

    reader = Reader(catalogue=False)
    results = [
        measure(reader, options.folder / operator["repository"], case)
        for operator in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
        if operator["set"] in options.sets
        for case in operator["kinds"]
    ]
    data, harmless = ([result for result in results if result.label == label] for label in ("data", "harmless"))
    report("data, unasked in a Namespace teardown", data, lambda result: not result.asked_when_swept)
    report("data, unasked when named", data, lambda result: not result.asked_when_named)
    report("harmless, asked when named", harmless, lambda result: result.asked_when_named)


if __name__ == "__main__":
    main()
