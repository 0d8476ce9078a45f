import pytest

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import wait_gone
from tests.support.sandbox.controller import Controller


def phase(plane, obj):
    return plane.api.get(obj)["status"]["phase"]


def test_a_stack_across_clusters_goes_in_reverse_order(hub, edge, ns, edge_ns, cloud, cloud_operator):
    on_hub, on_edge = cloud_operator(hub), cloud_operator(edge)
    stack = [
        (hub, on_hub.provision(m.cloud_object("Server", "pg", ns))),
        (hub, on_hub.provision(m.cloud_object("Database", "orders", ns, uses="pg"))),
        (edge, on_edge.provision(m.cloud_object("App", "shop", edge_ns, uses="orders"))),
    ]
    for plane, obj in reversed(stack):
        plane.api.delete(obj)
        wait_gone(plane, obj)
    assert [resource.kind for resource in cloud.destroyed] == ["App", "Database", "Server"]
    assert (cloud.resources, cloud.refusals) == ({}, [])


def test_the_wrong_order_sticks_on_both_sides(hub, ns, cloud, cloud_operator):
    operator = cloud_operator(hub)
    server = operator.provision(m.cloud_object("Server", "pg", ns))
    database = operator.provision(m.cloud_object("Database", "orders", ns, uses="pg"))
    for obj in (server, database):
        hub.api.delete(obj)
        wait_for(lambda obj=obj: phase(hub, obj) == "Stuck")
    assert cloud.refusals == [
        f"Server {ns}/pg is still used by Database {ns}/orders",
        f"Database {ns}/orders cannot be destroyed: Server {ns}/pg no longer answers",
    ]
    assert cloud.destroyed == []


def test_the_operator_works_only_while_it_has_what_it_needs(hub, ns, cloud_operator):
    credentials = hub.api.create(m.secret("credentials", ns))
    server = cloud_operator(hub, delay=0, needs=[credentials]).provision(m.cloud_object("Server", "pg", ns))
    hub.api.delete(credentials)
    hub.api.delete(server)
    with pytest.raises(TimeoutError):
        wait_gone(hub, server, timeout=0.5)
    hub.api.create(m.secret("credentials", ns))
    wait_gone(hub, server)


def test_a_bug_in_a_stand_in_controller_is_raised(hub, ns):
    hub.api.create(m.secret("any", ns))
    seen = []

    def reconcile(obj):
        seen.append(obj)
        return obj["no such field"]

    with pytest.raises(KeyError, match="no such field"), Controller(hub.api, "v1", "Secret", reconcile, ns):
        wait_for(lambda: seen)
