from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import Type
from orchestrator.engine.cache.informer import GraphWriter, Informer
from orchestrator.engine.monitor import Monitor
from orchestrator.kube.discovery import ApiType
from orchestrator.packs.reader import Reader

RECORD = Record("hub/uid", "hub", Type("", "ConfigMap", "configmaps", True), "shop", "app")


def graph_writer():
    return GraphWriter("hub", Graph(), Reader(), Monitor(), lambda _: None)


def obj(name, version):
    return {"metadata": {"uid": name, "name": name, "namespace": "shop", "resourceVersion": str(version)}}


def test_a_list_removes_only_what_it_should_have_shown():
    informer = Informer(graph_writer(), ApiType("", "v1", "ConfigMap", "configmaps"), RECORD.type)
    informer.listing(False)
    informer.page([obj("stays", 1), obj("goes", 2), obj("buried", 3)])
    informer.listed("3")

    informer.tombstone("hub/buried")
    informer.listing(False)
    informer.cache_response(obj("came-and-went", 8))
    informer.cache_response(obj("newer-than-the-list", 11))
    informer.page([obj("stays", 1), obj("buried", 3), obj("listed", 9)])
    informer.listed("10")
    informer.changed(obj("buried", 12))
    assert {record.name for record in informer.records()} == {"stays", "newer-than-the-list", "listed"}


def at(version):
    return replace(RECORD, version=version)


def test_versions_are_alike_only_across_an_unbroken_run_of_relabels():
    writer = graph_writer()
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


def test_a_reply_with_the_same_version_is_read_again_under_new_rules():
    writer = graph_writer()
    informer = Informer(writer, ApiType("", "v1", "ConfigMap", "configmaps"), RECORD.type)
    informer.cache_response(obj("app", 2))
    before = writer.graph.records["hub/app"]
    rule = {"match": {"types": ["configmaps"]}, "policy": "Protect"}
    writer.reader = Reader([{"metadata": {"name": "new"}, "spec": {"rules": [rule]}}], served={RECORD.type})
    writer.read_under_old_rules.add("hub/app")

    informer.cache_response(obj("app", 1))
    assert writer.graph.records["hub/app"] == before
    informer.cache_response(obj("app", 2))
    assert writer.graph.records["hub/app"] != before
    assert not writer.read_under_old_rules
