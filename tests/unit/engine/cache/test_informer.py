from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Type
from orchestrator.engine.cache.informer import GraphWriter
from orchestrator.engine.monitor import Monitor
from orchestrator.packs.reader import Reader

RECORD = Record("hub/uid", "hub", Type("", "ConfigMap", "configmaps", True), "shop", "app")


def at(version):
    return replace(RECORD, version=version)


def test_versions_are_alike_only_across_an_unbroken_run_of_relabels():
    writer = GraphWriter("hub", Graph(), Reader(), Monitor(), lambda _: None)
    writer.graph.put(at("1"))
    writer.relabelled(at("1"), "2")
    writer.relabelled(at("2"), "3")
    assert writer.like_versions(at("3")) == ("1", "2", "3")
    # Someone else wrote version 4.
    assert writer.like_versions(at("4")) == ("4",)
    writer.relabelled(at("4"), "5")
    assert writer.like_versions(at("5")) == ("4", "5")
    writer.remove(RECORD)
    assert writer.like_versions(at("5")) == ("5",)
