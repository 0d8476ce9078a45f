"""One stack across two clusters, through each door."""

import pytest

from tests.support import manifests as m
from tests.support.daemon import condition, register, teardown, wait_phase


@pytest.fixture
def stack(hub, edge, ns, edge_ns, order, cloud_operator):
    """A hub server, its database, a remote app that needs that, and a hub record that needs the app: last first."""
    on_hub, on_edge = cloud_operator(hub, delay=0.3), cloud_operator(edge, delay=0.3)

    def needing(ref):
        return {"annotations": {"unwind.dev/depends-on": ref}}

    server = on_hub.provision(m.cloud_object("Server", "pg", ns))
    database = on_hub.provision(
        m.cloud_object("Database", "shop", ns, "pg", ownerReferences=[m.owner_reference(server)])
    )
    app = on_edge.provision(m.cloud_object("App", "web", ns, "shop", **needing("hub:database/shop")))
    record = on_hub.provision(m.cloud_object("Record", "www", ns, "web", **needing("edge:app/web")))
    order.track(hub, server, database, record)
    order.track(edge, app)
    return record, app, database, server


def test_the_cli_takes_it_down_in_reverse_order(stack, ns, unwind, order, writes, cloud):
    target = (f"{ns}/server/pg", "--cluster", "edge=edge")
    refused = unwind("delete", *target, "--yes", expect=3)
    assert f"edge:{ns}/app.cloud.example.com/web is not being deleted" in refused.output
    assert "--with-dependents" in refused.output

    consent = ("--destroy", "database,app,record")
    plan = unwind("plan", *target, "--with-dependents", *consent, "-o", "json").json()
    assert [step["ref"].rpartition("/")[2] for step in plan["steps"]] == ["www", "web", "shop", "pg"]
    assert plan["steps"][1]["after"] == [{"ref": plan["steps"][0]["ref"], "reason": "unwind.dev/depends-on"}]
    assert writes() == []

    done = unwind("delete", *target, "--with-dependents", *consent, "--yes")
    print(done.output)
    order.assert_order(*stack)
    assert (cloud.resources, cloud.refusals) == ({}, [])
    assert [write.body["preconditions"]["uid"] for write in writes()] == [obj["metadata"]["uid"] for obj in stack]
    assert "\x1b" not in done.output
    assert "already gone" in unwind("delete", *target, "--yes", "--ignore-not-found").output


def test_a_teardown_takes_it_down_in_reverse_order(stack, hub, edge, ns, daemon, kubectl, order, writes, cloud):
    running = daemon()
    remote = register(hub, running.namespace, edge.context("unwind"))
    kubectl("wait", "remotecluster/edge", "--for=condition=Ready")
    request = hub.api.create(teardown(f"{ns}/server/pg", destroy=["database", "app", "record"]))
    name = request["metadata"]["name"]

    status = wait_phase(hub, request, "Blocked")
    assert [blocker["reason"] for blocker in status["blockers"]] == ["OutsideDependent"]
    assert "spec.dependents: Delete" in condition(hub, request, "Blocked")["message"]
    assert writes.deletes() == []

    hub.api.patch(request, {"spec": {"dependents": "Delete"}})
    kubectl("wait", f"teardown/{name}", "--for=condition=Complete", "--timeout=60s")
    order.assert_order(*stack)
    assert (cloud.resources, cloud.refusals) == ({}, [])
    assert kubectl("get", "teardown", name).stdout.split()[-4:-2] == ["Completed", "4/4"]
    assert "Blocked" in kubectl("events", "--for", f"teardown/{name}").stdout
    assert [(line["verb"], line["teardown"]) for line in running.logs("write")] == [("delete", name)] * 4
    assert condition(hub, remote, "Ready")["reason"] == "Connected"
