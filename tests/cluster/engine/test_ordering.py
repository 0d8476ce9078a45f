"""Order on real controllers: owners, workloads, containers, and a plan that follows the cluster."""

import json

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import install_crds, wait_gone
from tests.support.sandbox.controller import terminating

HOLD = "example.com/hold"


def release(plane, obj):
    plane.api.patch(obj, {"metadata": {"finalizers": None}})


def test_workloads_go_with_no_loop_and_no_pod_left(hub, ns, order, unwind):
    order.watch(hub, "v1", "Pod", ns)
    order.watch(hub, "apps/v1", "ReplicaSet", ns)
    settings = order.create(hub, m.configmap("settings", ns))
    needs = {"depends_on": "cm/settings", "labels": {"tier": "app"}}
    workloads = [
        order.create(hub, manifest)
        for manifest in (m.deployment("web", ns, 2, **needs), m.statefulset("db", ns, 2, **needs))
    ]
    workloads.append(order.create(hub, m.job("once", ns, **needs)))
    cron = order.create(hub, m.cronjob("nightly", ns, **needs))
    hub.api.create(m.job("nightly-1", ns, owner=cron, controller=True))
    wait_for(lambda: len(order.lives("Pod")) >= 6, "the Pods")
    pods, replica_sets = order.lives("Pod"), order.lives("ReplicaSet")

    unwind("delete", "-n", ns, "cm/settings", "--with-dependents", "--yes")

    order.assert_order([*workloads, cron, *pods, *replica_sets], settings)
    assert hub.api.list("v1", "Pod", ns) == hub.api.list("batch/v1", "Job", ns) == []
    assert (len(order.lives("Pod")), len(order.lives("ReplicaSet"))) == (len(pods), 1)


def test_ordered_siblings_under_a_live_controller(hub, ns, order, unwind, controller, slow_finalizer):
    slow = [slow_finalizer(hub, ns, 0.3)]
    owner = order.create(hub, m.secret("owner", ns))
    children = [
        m.configmap(name, ns, owner=owner, controller=True, finalizers=slow, depends_on=needs)
        for name, needs in (("top", "cm/middle"), ("middle", "cm/bottom"), ("bottom", None))
    ]

    def put_back(_):
        if (now := hub.api.find(owner)) and not terminating(now):
            for child in children:
                if not hub.api.find(child):
                    hub.api.create(child)
            return 0.05
        return None

    created = [order.create(hub, child) for child in children]
    controller(hub, "v1", "Secret", put_back, ns)
    output = unwind("delete", f"{ns}/secret/owner", "--yes").output

    order.assert_order(owner, *created)
    assert "detached" in output
    assert [life.obj["metadata"]["name"] for life in order.lives("ConfigMap")].count("top") == 1


def test_a_killed_run_is_finished_by_the_next(hub, ns, order, unwind):
    """The owner is gone by then, so only the stamps say what the target was."""
    base = order.create(hub, m.configmap("base", ns))
    owner = order.create(hub, m.secret("owner", ns, depends_on="cm/base"))
    second = order.create(hub, m.configmap("second", ns, owner=owner, controller=True))
    first = m.configmap("first", ns, owner=owner, controller=True, finalizers=[HOLD], depends_on="cm/second")
    first = order.create(hub, first)
    command = ("delete", "-n", ns, "secret/owner", "cm/base", "--yes")

    running = unwind.start(*command)
    order.wait_started(first)
    running.kill()
    order.assert_untouched(second, base)
    stamp = json.loads(hub.api.get(second)["metadata"]["annotations"]["unwind.dev/run"])
    assert stamp["uid"] == owner["metadata"]["uid"]

    again = unwind.start(*command)
    again.wait_for_output("waiting")
    assert HOLD in again.output
    order.assert_untouched(second, base)
    release(hub, first)
    assert again.wait() == 0
    order.assert_order(owner, first, second, base)


def test_the_plan_follows_the_cluster(hub, ns, order, unwind):
    gate = order.create(hub, m.configmap("gate", ns, finalizers=[HOLD], depends_on="cm/db, cm/again"))
    db = order.create(hub, m.configmap("db", ns))
    again = order.create(hub, m.configmap("again", ns))
    running = unwind.start("delete", "-n", ns, "cm", "gate", "db", "again", "--yes")
    order.wait_started(gate)

    hub.api.delete(again)
    recreated = order.create(hub, m.configmap("again", ns))
    part = order.create(hub, m.configmap("part", ns, owner=db))
    data = order.create(hub, m.configmap("data", ns, owner=db, annotations={"unwind.dev/data": "true"}))
    dependent = order.create(hub, m.configmap("late", ns, depends_on="cm/db"))
    order.wait_gone(part)
    running.wait_for_output("holds data")
    hub.api.patch(data, {"metadata": {"ownerReferences": None}})
    running.wait_for_output(f"{ns}/configmap/late is not being deleted")
    release(hub, gate)
    order.wait_gone(gate)
    order.assert_untouched(db)
    hub.api.delete(dependent)

    assert running.wait() == 0
    order.assert_order([gate, part, dependent], db)
    order.assert_untouched(recreated, data)


def test_containers_go_last_and_the_inert_rest_gets_no_request(hub, ns, order, writes, unwind, slow_finalizer):
    group = f"{m.unique()}.example.com"
    (definition,) = install_crds(hub, m.crd(group, "Widget"))
    slow = [slow_finalizer(hub, ns, 0.3, f"{group}/v1", "Widget")]
    widget = order.create(hub, m.manifest(f"{group}/v1", "Widget", "one", ns, finalizers=slow))
    hub.api.create_all(m.configmap(f"inert-{n}", ns) for n in range(20))
    namespace = hub.api.get(m.namespace(ns))
    order.track(hub, namespace, definition)
    command = ("delete", f"ns/{ns}", f"crd/widgets.{group}", f"{ns}/widgets.{group}/one", "--yes")

    unwind(*command)

    order.assert_order(widget, [namespace, definition])
    assert sorted(write.resource for write in writes()) == ["customresourcedefinitions", "namespaces", "widgets"]
    assert "Nothing to delete" in unwind(*command, "--orphan", f"widgets.{group}", "--ignore-not-found").output


def test_a_kept_part_is_unlinked_and_keeps_its_namespace(hub, ns, order, unwind):
    owner = order.create(hub, m.configmap("owner", ns))
    base = order.create(hub, m.configmap("base", ns))
    keep = {"unwind.dev/policy": " retain "}
    kept = order.create(hub, m.configmap("kept", ns, owner=owner, annotations=keep, depends_on="cm/base"))

    output = unwind("delete", f"namespace/{ns}", "--yes", expect=4).output

    wait_gone(hub, owner)
    order.assert_untouched(kept, base)
    assert "ownerReferences" not in hub.api.get(kept)["metadata"]
    assert not terminating(hub.api.get(m.namespace(ns)))
    assert f"Kept namespace/{ns}: contains {ns}/configmap/kept" in output


def test_a_kept_child_survives_a_controller_that_links_it_again_at_the_last_moment(hub, ns, order, unwind):
    owner = order.create(hub, m.secret("owner", ns, finalizers=[HOLD]))
    keep = {"unwind.dev/policy": "Retain"}
    child = order.create(hub, m.configmap("child", ns, owner=owner, controller=True, annotations=keep))
    running = unwind.start("delete", f"{ns}/secret/owner", "--yes")
    order.wait_started(owner)
    wait_for(lambda: hub.api.get(owner)["metadata"]["finalizers"] == [HOLD], "the collector to orphan its children")
    running.kill()

    owners = hub.api.get(child)["metadata"].get("ownerReferences", [])
    hub.api.patch(child, {"metadata": {"ownerReferences": [*owners, m.owner_reference(owner, controller=True)]}})
    release(hub, owner)
    wait_for(lambda: not (now := hub.api.find(child)) or now["metadata"]["ownerReferences"] == owners, "the collector")
    unwind("delete", f"{ns}/secret/owner", "--yes")

    order.assert_untouched(child)
    assert "ownerReferences" not in hub.api.get(child)["metadata"]


def test_a_replica_set_is_found_after_its_deployment_has_copied_a_stamp_over_its_own(hub, ns, order, unwind):
    order.watch(hub, "apps/v1", "ReplicaSet", ns)
    owner = order.create(hub, m.secret("owner", ns))
    web = order.create(hub, m.deployment("web", ns, owner=owner, controller=True, finalizers=[HOLD]))
    hub.api.create(m.configmap("kept", ns, owner=web, controller=True, annotations={"unwind.dev/policy": "Retain"}))
    wait_for(lambda: hub.api.list("v1", "Pod", ns), "the Pod")
    command = ("delete", f"{ns}/secret/owner", "--yes")

    running = unwind.start(*command)
    order.wait_started(web)
    running.kill()
    # The Deployment controller stops copying once the Deployment terminates, so it may not have been quick enough.
    stamp = {"unwind.dev/run": hub.api.get(web)["metadata"]["annotations"]["unwind.dev/run"]}
    hub.api.patch(order.lives("ReplicaSet")[0].obj, {"metadata": {"annotations": stamp}})
    wait_for(lambda: hub.api.get(web)["metadata"]["finalizers"] == [HOLD], "the collector to detach the ReplicaSet")
    release(hub, web)

    unwind(*command)
    assert hub.api.list("apps/v1", "ReplicaSet", ns) == hub.api.list("v1", "Pod", ns) == []


def test_what_kubernetes_leaves_in_a_deleted_namespace_is_deleted_too(hub, order, unwind):
    """The Namespace controller waits five seconds. Finalizing first has the effect of its overlooking a type."""
    namespace = order.create(hub, m.namespace(ns := m.unique()))
    stranded = hub.api.create(m.configmap("stranded", ns))
    running = unwind.start("delete", f"namespace/{ns}", "--yes")
    order.wait_started(namespace)
    hub.api.request("PUT", f"{hub.api.path(namespace)}/finalize", m.namespace(ns))
    assert running.wait() == 0
    assert not hub.api.find(stranded)
