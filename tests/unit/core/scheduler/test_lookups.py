"""A Namespace, workload, role or webhook holds the runs that it concerns, and no others. The real packs read them."""

import random
from copy import deepcopy

import pytest
from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.references import HUB, Catalog, Type
from orchestrator.core.model.request import Dependents, Memory, Request, Target
from orchestrator.core.planner.make_plan import make_plan
from orchestrator.core.scheduler import run_state
from orchestrator.core.scheduler.lookups import Lookups
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.schedule import Schedule
from orchestrator.core.scheduler.subscriptions import Subscription, Subscriptions
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.core.world import ready, replan
from tests.unit.packs.ecosystem.landscape import Applied
from tests.unit.packs.world import webhook

PLACES = ("a", "b", "c")


class Cluster(Applied):
    """Routes changes to its runs as the daemon does."""

    def __init__(self, *objects, kinds=()):
        super().__init__(*objects, kinds=kinds)
        self.subscriptions = Subscriptions(self.graph)
        self.graph.observers.append(self.subscriptions.observe)

    def run(self, *records, **options):
        targets = tuple(Target(HUB, record.type, record.namespace, record.name) for record in records)
        state = RunState(self.graph, Request(targets, delete_data=True, **options), Memory())
        self.subscriptions.add(subscription := Subscription(state))
        replan(state)
        state.accept()
        replan(state)
        self.subscriptions.narrow(subscription)
        return subscription


def widget(name, namespace, **options):
    return m.manifest("acme.io/v1", "Widget", name, namespace, **options)


def preview(name):
    account, role = m.service_account("web", name), m.role("web", name, groups=["acme.io"])
    web = m.deployment("web", name, pod_spec={"serviceAccountName": "web"})
    return [
        m.namespace(name),
        account,
        role,
        m.binding(role, account),
        web,
        widget("w", name, finalizers=["acme.io/x"]),
    ]


def test_previews_that_come_and_go_do_not_hear_of_each_other():
    cluster, told = Cluster(*preview("mine"), *preview("old")), []
    subscription = cluster.run(cluster.record(m.namespace("mine")))
    subscription.observers.append(lambda *change: told.append(change))
    cluster.add(*preview("new"))
    cluster.remove(*reversed(preview("old")))
    assert not told and ready(subscription.state) == {"w"}


def test_a_binding_between_outsiders_holds_the_run_whose_object_it_gives_an_operator():
    role, account = m.role("operator", groups=["acme.io"]), m.service_account("operator", "system")
    operator = m.deployment("operator", "system", pod_spec={"serviceAccountName": "operator"})
    cluster = Cluster(role, account, operator, *preview("mine"), plain := m.configmap("plain", "other"))
    operated, apart = (cluster.run(cluster.record(obj)).state for obj in (m.namespace("mine"), plain))
    cluster.add(m.binding(role, account))
    assert operated.outdated and not apart.behind


def test_edits_to_an_operator_hold_a_run_only_if_they_change_who_clears_its_finalizers():
    role, account = m.role("operator", groups=["acme.io"]), m.service_account("operator", "system")
    operator = m.deployment("operator", "system", pod_spec={"serviceAccountName": "operator"})
    target = widget("w", "shop", finalizers=["acme.io/x"])
    cluster = Cluster(role, account, m.binding(role, account), operator, target)
    state = cluster.run(cluster.record(target)).state

    other_rule = {"apiGroups": ["other.io"], "resources": ["things"], "verbs": ["update"]}
    cluster.add(role | {"rules": [*role["rules"], other_rule]})
    operator["spec"]["template"]["metadata"]["labels"]["revision"] = "2"
    cluster.add(operator)
    assert not state.behind

    cluster.add(role | {"rules": [other_rule]})
    assert state.outdated


def test_a_role_that_comes_to_name_one_object_holds_the_run_although_it_shared_an_answer():
    def operator(name, role):
        account = m.service_account(name, "system")
        return account, role, m.binding(role, account), m.deployment(name, "system", 1, {"serviceAccountName": name})

    def naming(*names):
        role = m.role("special", groups=["acme.io"])
        role["rules"][0]["resourceNames"] = list(names)
        return role

    targets = [widget(name, "shop", finalizers=["acme.io/x"]) for name in ("one", "two")]
    cluster = Cluster(*operator("special", naming("elsewhere")), *targets)
    state = cluster.run(*map(cluster.record, targets)).state
    cluster.add(naming("elsewhere", "two"))
    assert state.outdated


@pytest.mark.parametrize("planning", [False, True])
def test_a_new_type_holds_only_a_run_that_looked_up_one_of_its_names(planning):
    app = m.configmap("app", "shop", depends_on="widget/w")
    cluster = Cluster(app, widget("w", "shop"))
    state = cluster.run(cluster.record(app)).state

    def is_outdated_by(type):
        schedule = planning and state.begin_plan(state.plan.number + 1)(cluster.graph)
        view = cluster.graph.clusters[HUB]
        cluster.graph.set_cluster(replace(view, catalog=Catalog([*view.catalog.types.values(), type])))
        if schedule:
            state.publish(schedule)
        return state.outdated

    assert not is_outdated_by(Type("other.io", "Gadget", "gadgets", True))
    assert is_outdated_by(Type("other.io", "Widget", "widgets", True))


@pytest.mark.parametrize("finishes", [False, True])
def test_an_operator_is_needed_once_the_pod_that_outranked_it_has_ended(finishes):
    role, account = m.role("operator", groups=["acme.io"]), m.service_account("operator", "system")
    runs = {"serviceAccountName": "operator"}
    operator, rival = m.deployment("web", "system", pod_spec=runs), m.pod("acme-operator", "system", runs)
    cluster = Cluster(role, account, m.binding(role, account), operator, rival)
    cluster.add(widget("w", "shop", finalizers=["example.com/cleanup"]))
    state = cluster.run(cluster.record(operator)).state
    assert ready(state) == {"web"}
    if finishes:
        cluster.add(rival | {"status": {"phase": "Failed"}})
    else:
        cluster.remove(rival)
    assert state.outdated
    replan(state)
    assert [blocker.ref for blocker in state.blockers] == ["shop/widget.acme.io/w"]


def test_the_first_usage_of_a_type_holds_the_run_whose_object_it_names():
    used, user = m.configmap("used", "shop"), m.configmap("user", "shop")
    cluster = Cluster(m.namespace("shop"), used, user)
    state = cluster.run(cluster.record(user)).state
    usage = p.usage("usage", "shop", used, user)
    # While `by` is a selector, the Usage itself has no edge to `user`.
    usage["spec"]["by"] = {"apiVersion": "v1", "kind": "ConfigMap", "resourceSelector": {"matchLabels": {}}}
    cluster.add(usage)
    assert state.outdated


def _webhook_that_comes_to_select_a_newcomer():
    hook = webhook(m.service("backend", "system"), namespaceSelector={"matchLabels": {"checked": "yes"}})
    cluster = Cluster(hook, m.namespace("shop"))
    state = cluster.run(cluster.record(hook)).state
    cluster.add(widget("late", "shop"))
    assert not state.behind
    cluster.add(m.namespace("shop", labels={"checked": "yes"}))
    return state


def test_a_namespace_concerns_a_run_through_an_object_that_came_after_its_plan(monkeypatch):
    assert _webhook_that_comes_to_select_a_newcomer().outdated
    monkeypatch.setattr(Lookups, "follow", lambda *_: None)
    assert not _webhook_that_comes_to_select_a_newcomer().outdated


def test_the_lookups_for_objects_that_come_and_go_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(run_state, "_MOST_LATER_LOOKUPS", 20)
    hook = webhook(m.service("backend", "system"), namespaceSelector={"matchLabels": {"checked": "yes"}})
    cluster = Cluster(hook, *(m.namespace(f"n{n}") for n in range(30)))
    state = cluster.run(cluster.record(hook)).state
    for n in range(30):
        cluster.remove(cluster.add(widget("brief", f"n{n}")))
        replan(state)
        assert len(state.lookups.later) <= 20


def _anything(rng):
    """Returns one of a few objects, which name each other often, with random contents."""
    pick = rng.choice

    def some(make, prefix):
        return make(f"{prefix}{pick('01')}", pick(PLACES))

    def role():
        rule = {"groups": [pick(("acme.io", "acme.io", "*", "other.io"))], "verbs": [pick(("*", "update", "get"))]}
        return m.role(f"role{pick('01')}", pick((None, None, pick(PLACES))), **rule, labels={"part": pick("yn")})

    def listed():
        return some(m.configmap, "config")

    place, selector = pick(PLACES), {"matchLabels": {"checked": "y"}}
    runs = {"serviceAccountName": "account", "volumes": [{"configMap": {"name": f"config{pick('01')}"}}]}
    account, argo = m.service_account("account", place), m.service_account("application-controller", place)
    aggregation = {"clusterRoleSelectors": [{"matchLabels": {"part": "y"}}]}
    makers = (
        (2, lambda: m.namespace(place, labels={"checked": pick("yn")})),
        (3, lambda: m.deployment(pick(("web", "acme-operator")), place, pod_spec=pick((runs, runs, {})))),
        (2, lambda: pick((m.pod, m.job))(pick(("web", "acme-operator")), place, pod_spec=pick((runs, runs, {})))),
        (3, role),
        (1, lambda: m.role("role0", verbs=["get"], aggregationRule=aggregation)),
        (4, lambda: m.binding(role(), pick((account, account, argo, "someone")))),
        (1, lambda: account),
        (3, lambda: widget(f"widget{pick('01')}", place, finalizers=pick((["acme.io/x"], ["acme.io/x"], None)))),
        (2, listed),
        (1, lambda: m.service("web", place)),
        (1, lambda: webhook(m.service("web", place), namespaceSelector=selector)),
        (1, lambda: pick((p.kustomization, p.application))("applier", place, listed(), listed())),
        (1, lambda: p.usage("usage", place, m.configmap("config0", place), m.configmap("config1", place))),
    )
    weights, functions = zip(*makers, strict=True)
    return rng.choices(functions, weights)[0]()


def _operator(rng):
    """Returns a Widget and its operator, of which one piece may be missing."""
    place = rng.choice(PLACES)
    role, account = m.role("role0", groups=["acme.io"]), m.service_account("account", place)
    pieces = [role, m.binding(role, account), m.deployment("web", place, pod_spec={"serviceAccountName": "account"})]
    return [*rng.sample(pieces, rng.choice((2, 3))), widget("widget0", rng.choice(PLACES), finalizers=["acme.io/x"])]


def _outcome(plan):
    """What a plan lets a run do, and the objects that it rests on."""
    steps = {
        id: (step.action, step.propagation, {wait.record.id for wait in step.waits()})
        for id, step in plan.steps.items()
    }
    return steps, {(blocker.ref, blocker.reason, blocker.holds) for blocker in plan.blockers}, plan.considered


def _missed_changes(seed):
    """Returns how many changes left the plan standing, and whether a new plan would have differed after any."""
    rng, standing = random.Random(seed), 0
    cluster = Cluster(*map(m.namespace, PLACES), *(_anything(rng) for _ in range(10)), *_operator(rng))
    graph = cluster.graph
    ends = [record for record in graph.records.values() if record.type.kind in ("Widget", "Deployment", "ConfigMap")]
    target = rng.choice(rng.choice((ends, ends, list(graph.records.values()))))
    subscription = cluster.run(target, dependents=rng.choice(list(Dependents)))
    state = subscription.state
    for _ in range(12):
        schedule = None
        if state.outdated:
            cluster.subscriptions.widen(subscription)
            schedule = state.begin_plan(state.plan.number + 1)(graph)
        # A step's going is the run's own progress, and a Namespace goes only once it is empty.
        outsiders = [r for r in graph.records.values() if r.id not in (schedule or state).plan.steps]
        if rng.random() < 0.25 and (gone := rng.choice(outsiders)).type.kind != "Namespace":
            graph.remove(gone.id)
        else:
            cluster.add(_anything(rng))
        if schedule:
            state.publish(schedule)
            cluster.subscriptions.narrow(subscription)
        if not state.outdated:
            fresh = Schedule(make_plan(graph, state.request, deepcopy(state.memory)))
            standing += not state.behind
            if not state.behind and _outcome(fresh.plan) != _outcome(state.plan):
                return standing, True
            allowed = (id for id in state.remaining if state.current(id))
            if any(fresh.blocked is None or id in fresh.blocked or not fresh.is_ready(id) for id in allowed):
                return standing, True
    return standing, False


SEEDS = range(80)


def test_a_plan_that_stands_after_a_change_is_the_plan_that_would_be_made_now():
    results = [_missed_changes(seed) for seed in SEEDS]
    assert [seed for seed, (_, missed) in zip(SEEDS, results, strict=True) if missed] == []
    assert sum(standing for standing, _ in results) > 4 * len(SEEDS)


@pytest.mark.parametrize(("owner", "method"), [(Lookups, "find"), (Graph, "note_query")])
def test_the_check_catches_a_run_that_overlooks_a_lookup(monkeypatch, owner, method):
    monkeypatch.setattr(owner, method, lambda *_: False)
    assert any(_missed_changes(seed)[1] for seed in SEEDS)


def test_the_check_catches_a_run_that_does_not_ask_its_queries_again(monkeypatch):
    monkeypatch.setattr(Lookups, "survive", lambda *_: True)
    assert any(_missed_changes(seed)[1] for seed in range(400))
