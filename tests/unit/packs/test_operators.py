"""Who clears this finalizer?"""

import pytest

from orchestrator.core.model.reasons import Reason
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.unit.packs.world import World, written_by

STACK = OperatorStack("ops", "acme.io")
OPS = m.namespace("ops")
WIDGET = STACK.widget(namespace="shop", finalizers=[STACK.finalizer])


def runner(name, role=None, namespace="tools"):
    """A workload, its account, and the role with its binding."""
    account = m.service_account(name, namespace)
    workload = m.deployment(name, namespace, pod_spec={"serviceAccountName": name})
    return [workload, account, *([role, m.binding(role, account)] if role else [])]


def test_a_resource_needs_its_operator_and_all_that_it_needs_in_any_namespace():
    world = World(OPS, STACK.crd, *STACK.operator, WIDGET)
    outcome = world.plan(*STACK.operator, STACK.crd)
    outcome.assert_order(WIDGET, STACK.deployment, [STACK.account, STACK.binding])
    outcome.assert_order(WIDGET, [STACK.role, STACK.credentials(), STACK.crd])
    [wait] = outcome.step(STACK.deployment).after
    assert "clears its finalizer acme.io/cleanup" in wait.reason
    assert world.ref(STACK.binding) in wait.reason


@pytest.mark.parametrize("target", [OPS, STACK.deployment, STACK.account, STACK.binding, STACK.role])
def test_no_piece_of_the_operator_goes_while_a_finalized_outsider_needs_it(target):
    world = World(OPS, *STACK.operator, WIDGET)
    assert [(b.ref, b.reason) for b in world.plan(target).plan.blockers] == [(world.ref(WIDGET), Reason.DEPENDENT)]
    world.add(STACK.widget(namespace="shop"))
    assert world.plan(target).reasons == []


def test_rights_to_everything_order_a_run_but_do_not_block_one():
    tool = runner("deployer", m.role("everything"))
    world = World(*tool, WIDGET)
    assert world.plan(*tool).reasons == []
    world.plan(*tool, WIDGET).assert_order(WIDGET, tool)
    world.add(written_by("deployer", WIDGET))
    assert world.plan(*tool).reasons == [Reason.DEPENDENT]


@pytest.mark.parametrize(
    "rule",
    [
        {"groups": ["acme.io"], "resources": ["*"], "verbs": ["*"]},
        {"groups": ["*"], "resources": ["widgets"], "verbs": ["update"]},
    ],
)
def test_wildcards_count(rule):
    operator = runner("sync", m.role("sync", **rule))
    assert World(*operator, WIDGET).plan(operator[0]).reasons == [Reason.DEPENDENT]


@pytest.mark.parametrize(
    "role",
    [
        m.role("viewer", groups=["acme.io"], verbs=["get", "list", "watch"]),
        m.role("other-type", groups=["acme.io"], resources=["buckets"]),
        m.role("other-namespace", "tools", groups=["acme.io"]),
        m.role("one") | {"rules": [m.role("x", groups=["acme.io"])["rules"][0] | {"resourceNames": ["another"]}]},
    ],
)
def test_rights_that_cannot_clear_it_do_not(role):
    bystander = runner("bystander", role)
    assert not World(*bystander, WIDGET).plan(bystander[0], WIDGET).waits(bystander[0], WIDGET)


def test_aggregated_roles_count_before_the_controller_has_filled_them_in():
    source = m.role("widgets", groups=["acme.io"], labels={"to": "sync"})
    rule = {"clusterRoleSelectors": [{"matchLabels": {"to": "sync"}}]}
    operator = runner("sync", m.manifest(f"{m.RBAC}/v1", "ClusterRole", "sync", aggregationRule=rule))
    world = World(source, *operator, WIDGET)
    assert world.plan(source).reasons == world.plan(operator[0]).reasons == [Reason.DEPENDENT]


def test_a_binding_to_a_group_of_accounts_counts():
    binding = STACK.binding | {"subjects": [{"kind": "Group", "name": "system:serviceaccounts:ops"}]}
    assert World(*STACK.operator, binding, WIDGET).plan(STACK.deployment).reasons == [Reason.DEPENDENT]


def test_only_the_best_evidence_blocks():
    tool = runner("deployer", m.role("deployer", groups=["acme.io"], resources=["widgets"]))
    world = World(*STACK.operator, *tool, WIDGET)
    assert world.plan(tool[0]).reasons == []
    assert world.plan(STACK.deployment).reasons == [Reason.DEPENDENT]


def test_the_answer_follows_changes_to_rbac():
    world = World(*STACK.operator, WIDGET)
    assert world.plan(STACK.deployment).reasons == [Reason.DEPENDENT]
    world.remove(STACK.binding)
    assert world.plan(STACK.deployment).reasons == []
    world.add(STACK.binding)
    assert world.plan(STACK.deployment).reasons == [Reason.DEPENDENT]


def test_the_account_of_an_operator_outside_the_cluster_outlasts_the_resource():
    pieces = [STACK.account, STACK.role, STACK.binding]
    World(*pieces, WIDGET).plan(*pieces, WIDGET).assert_order(WIDGET, pieces)


def test_a_node_needs_the_controller_that_its_finalizer_is_named_after():
    role = m.role("autoscaler", groups=["", "karpenter.sh"], resources=["nodes", "nodepools"])
    operator = runner("autoscaler", role)
    network = runner("network", m.role("network", groups=[""], resources=["nodes"]))
    world = World(*operator, *network)
    pool = world.add(m.manifest("karpenter.sh/v1", "NodePool", "spot"))
    node = world.add(m.manifest("v1", "Node", "n1", owner=pool, finalizers=["karpenter.sh/termination"]))
    world.plan(pool, *operator).assert_order(node, operator)
    assert world.plan(operator[0]).reasons == [Reason.DEPENDENT]
    assert world.plan(network[0]).reasons == []


def test_the_control_planes_own_finalizers_need_no_operator():
    tool = runner("deployer", m.role("everything"))
    widget = STACK.widget(finalizers=["foregroundDeletion"])
    assert not World(*tool, widget).plan(tool[0], widget).waits(tool[0], widget)


def copy_in(namespace, **watch):
    """One of several copies of an operator, each with rights in the whole cluster."""
    account = m.service_account("widgets", namespace)
    env = [{"name": "WATCH_NAMESPACE", **watch}] if watch else []
    containers = [{"name": "manager", "image": "acme/widgets:1", "env": env}]
    workload = m.deployment("widgets", namespace, pod_spec={"serviceAccountName": "widgets", "containers": containers})
    role = STACK.role | {"metadata": {"name": f"widgets-{namespace}"}}
    return [workload, account, role, m.binding(role, account)]


def test_a_copy_of_an_operator_answers_only_for_its_own_namespace():
    ours, theirs = copy_in("team"), copy_in("shop")
    world = World(*ours, *theirs, WIDGET)
    assert world.plan(*ours).reasons == []
    assert world.plan(*theirs).reasons == [Reason.DEPENDENT]
    world.remove(theirs[0])
    assert world.plan(*ours).reasons == [Reason.DEPENDENT]


@pytest.mark.parametrize(
    ("watch", "blocks"),
    [
        ({"valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}, False),
        ({"value": "team"}, False),
        ({"value": "team, shop"}, True),
        ({"value": ""}, True),
        ({"value": "*"}, True),
        ({"valueFrom": {"configMapKeyRef": {"name": "settings", "key": "watch", "optional": True}}}, True),
    ],
)
def test_an_operator_says_which_namespaces_it_serves(watch, blocks):
    operator = copy_in("team", **watch)
    assert World(*operator, WIDGET).plan(*operator).reasons == [Reason.DEPENDENT] * blocks
