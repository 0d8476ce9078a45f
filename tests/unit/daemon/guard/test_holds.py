"""Manifests in, holds out."""

import random
import shlex

import pytest

from orchestrator.core.model.coverage import Contact, Gap
from orchestrator.core.model.records import HOLD_LABEL
from orchestrator.core.model.references import Ref, parse_ref
from orchestrator.daemon.guard.holds import HoldIndex
from orchestrator.daemon.guard.unverified_holds import UnverifiedHolds
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.unit.packs.world import CATALOG, World, policy, terminating

PROTECT = {"unwind.dev/policy": "Protect"}
ORPHAN = {"unwind.dev/policy": "Orphan"}
# Earlier releases stored this on users' objects.
REMOTE = "Another cluster depends on it. "
ORDERED = {"unwind.dev/ordered": "true"}


class Guarded(World):
    """`seen` is kept only from what `refresh` reports, as the labels in a cluster are."""

    def __init__(self, *objects, **options):
        super().__init__(**options)
        self.see(cluster="edge")
        self.holds, self.seen = HoldIndex(self.graph), {}
        self.graph.observers.append(self.holds.observe)
        self.add(*objects)

    def work(self):
        """How many pieces of work it took to catch up."""
        pieces = 0
        while not self.holds.current:
            pieces += 1
            for id in self.holds.refresh(1):
                self.seen[id] = id in self.graph.records and self.holds.denial(self.graph.records[id])
        return pieces

    @property
    def held(self):
        self.work()
        return {self.graph.records[id].ref: hold for id, hold in self.seen.items() if hold}

    @property
    def verdicts(self):
        return {ref: hold.reason for ref, hold in self.held.items()}


def widget(name, namespace="shop", **options):
    return m.manifest("acme.io/v1", "Widget", name, namespace, **options)


def test_protection_closes_the_side_doors_and_lifts_with_the_annotation():
    world = Guarded(m.namespace("shop"), m.crd("acme.io", "Widget"), m.configmap("bystander", "shop"))
    owner = world.add(m.configmap("owner", "shop", owner=world.add(m.configmap("root", "shop"))))
    world.add(widget("db", owner=owner, annotations=PROTECT))
    crd = "customresourcedefinition.apiextensions.k8s.io/widgets.acme.io"
    doors = ["shop/widget.acme.io/db", "shop/configmap/owner", "shop/configmap/root", "namespace/shop", crd]
    assert world.verdicts == dict.fromkeys(doors, "Protected")
    assert "contains shop/widget.acme.io/db" in world.held["namespace/shop"].text
    assert "shop" not in world.held[crd].text

    world.add(widget("db", owner=owner))
    assert world.held == {}


def test_what_must_come_and_go_is_never_held():
    world = Guarded(m.namespace("default"), m.namespace("unwind-system"), m.crd("unwind.dev", "Teardown"))
    world.add(m.configmap("ledger", "unwind-system", labels={"app.kubernetes.io/name": "unwind"}))
    world.add(m.pod("pod", "default", annotations=PROTECT), terminating(m.secret("x", "default", annotations=PROTECT)))
    world.add(m.configmap("app", "default", depends_on="pod/pod"))
    web = world.add(m.deployment("web", "default", annotations=PROTECT))
    world.add(m.manifest("apps/v1", "ReplicaSet", "web-1", "default", annotations=PROTECT, owner=web, controller=True))
    assert list(world.held) == ["default/deployment.apps/web"]


def test_the_installation_is_held_where_it_asks_to_be():
    own = {"app.kubernetes.io/name": "unwind"}
    world = Guarded(
        m.namespace("unwind-system"), m.deployment("unwind", "unwind-system", labels=own, annotations=PROTECT)
    )
    assert set(world.held) == {"namespace/unwind-system", "unwind-system/deployment.apps/unwind"}


def test_a_need_holds_until_the_dependent_is_gone_not_merely_terminating():
    app = m.configmap("app", "shop", depends_on="secret/db")
    world = Guarded(app, m.secret("db", "shop"), terminating(app))
    assert str(world.held["shop/secret/db"]) == (
        "Needed: shop/secret/db is needed by shop/configmap/app. Run: unwind delete shop/secret/db --with-dependents"
    )
    world.remove(app)
    assert world.held == {}


def test_a_tenant_holds_nothing_elsewhere_until_that_opts_in():
    bank, vault = m.namespace("bank"), m.secret("vault", "bank")
    world = Guarded(vault, m.role("reader"))
    needs = "bank/secret/vault, namespace/bank, clusterrole/reader"
    world.add(m.configmap("spy", "shop", depends_on=needs))
    world.add(m.configmap("far", "bank", depends_on="hub:bank/secret/vault"), cluster="edge")
    owned = PROTECT | {"unwind.dev/owned-by": needs}
    world.add(m.configmap("a", "shop", annotations=owned, owner=world.add(bank)))
    world.add(m.configmap("b", "shop", annotations=PROTECT, owner=world.add(vault)))
    assert set(world.held) == {"shop/configmap/a", "shop/configmap/b"}

    world.add(m.namespace("bank", labels=ORDERED))
    text = world.held["bank/secret/vault"].text
    assert REMOTE in text
    assert not any(name in text for name in ("shop", "far", "edge"))


def test_a_rule_lets_named_places_hold():
    rule = {"match": {"types": ["secrets"]}, "allowHolds": {"namespaces": ["team-*"]}}
    world = Guarded(m.secret("vault", "bank"), policies=[policy(rule)])
    world.add(m.configmap("app", "shop", depends_on="bank/secret/vault"))
    assert world.held == {}
    world.add(m.configmap("app", "team-a", depends_on="bank/secret/vault"))
    assert world.verdicts == {"bank/secret/vault": "Needed"}


@pytest.mark.parametrize(
    ("given", "verdict"), [(None, "Data"), ("Orphan", "Kept"), ("Retain", "Kept"), ("Delete", None)]
)
def test_data_is_held_in_an_ordered_namespace_unless_it_has_consent(given, verdict):
    world = Guarded(m.namespace("shop"), m.pvc("disk", "shop", annotations=given and {"unwind.dev/policy": given}))
    assert bool(world.held) == (given in ("Orphan", "Retain"))
    world.add(m.namespace("shop", labels=ORDERED))
    assert world.verdicts.get("shop/persistentvolumeclaim/disk") == verdict
    assert world.verdicts["namespace/shop"] == (verdict or "Ordered")


def test_a_denial_suggests_consent_for_the_one_type_that_it_names():
    held = Guarded(m.namespace("shop", labels=ORDERED), m.pvc("disk", "shop")).held
    for ref in ("shop/persistentvolumeclaim/disk", "namespace/shop"):
        assert held[ref].text.endswith(f"Run: unwind delete {ref} --destroy persistentvolumeclaim")


def test_a_protected_volume_holds_the_claim_that_would_erase_it():
    world = Guarded()
    claim = world.add(m.pvc("disk", "shop", {"volumeName": "pv"}))
    spec = {"claimRef": claim["metadata"], "persistentVolumeReclaimPolicy": "Delete"}
    world.add(m.manifest("v1", "PersistentVolume", "pv", spec=spec, annotations=PROTECT))
    assert world.verdicts["shop/persistentvolumeclaim/disk"] == "Protected"


def test_a_finalizer_holds_its_operator_and_nothing_of_ordinary_life():
    stack = OperatorStack("shop", "acme.io")
    world = Guarded(m.namespace("shop", labels=ORDERED), *stack.operator, m.deployment("web", "shop"))
    world.add(m.configmap("settings", "shop"), m.secret("release", "shop", labels={"owner": "helm"}))
    world.add(m.pvc("scratch", "shop", owner=world.add(m.pod("batch", "shop")), controller=True))
    assert list(world.held) == ["namespace/shop"]
    world.add(stack.widget(finalizers=[stack.finalizer]))
    assert world.verdicts == dict.fromkeys(["namespace/shop", *map(world.ref, stack.operator)], "Ordered")
    world.remove(stack.widget())
    assert list(world.held) == ["namespace/shop"]


def test_a_misspelt_policy_holds():
    world = Guarded(m.secret("db", "shop", annotations={"unwind.dev/policy": "Protcet"}))
    assert world.verdicts == {"shop/secret/db": "Protected"}


def test_a_ring_of_owners_does_not_keep_itself_held():
    world = Guarded()
    a = world.add(m.configmap("a", "shop"))
    world.add(m.configmap("a", "shop", owner=world.add(m.configmap("b", "shop", owner=a))))
    world.add(m.configmap("c", "shop", owner=a, annotations=PROTECT))
    assert len(world.held) == 3
    world.remove(m.configmap("c", "shop"))
    assert world.held == {}


@pytest.mark.parametrize("name", ["a b;$(reboot)'\"", "two\nlines\x1b[2J", "x" * 3000])
def test_a_name_stays_text(name):
    [hold] = Guarded(m.role(name, annotations=PROTECT)).held.values()
    assert hold.text.isprintable()
    assert len(hold.text) <= 1500
    if "Run: " in hold.text:
        (target,) = shlex.split(hold.text.partition("Run: ")[2])[2:]
        assert parse_ref(target) == Ref(f"clusterrole.{m.RBAC}", name)


def test_only_what_kubernetes_can_follow_safely_is_mirrored():
    world = Guarded(policies=[policy({"match": {"types": ["configmaps"]}, "mirrorOwnership": True})])
    db = world.add(m.secret("far", "bank"), m.secret("db", "shop"))
    world.add(m.secret("db", "shop"), cluster="edge")

    def mirrored(**options):
        needs = "secret/db bank/secret/far edge:shop/secret/db secret/missing"
        record = world.record(world.add(m.configmap("app", "shop", depends_on=needs, **options)))
        return [need.ref for need in world.holds.rules().mirrored(record)]

    assert mirrored(annotations={"unwind.dev/policy": "Retain"}) == []
    assert mirrored(annotations={"unwind.dev/data": "true"}) == []
    assert mirrored() == ["shop/secret/db"]
    assert world.verdicts == {"shop/secret/db": "Needed"}
    mirrored(owner=db)
    assert world.verdicts == {"shop/secret/db": "Mirrored"}


def test_a_change_costs_what_it_touches():
    stack = OperatorStack("shop", "acme.io")
    world = Guarded(m.namespace("shop", labels=ORDERED), stack.crd, *stack.operator, m.configmap("db", "shop"))
    world.add(*(stack.widget(f"w{n}", finalizers=[stack.finalizer], depends_on="configmap/db") for n in range(500)))
    world.work()
    world.add(stack.widget("new", finalizers=[stack.finalizer], annotations=PROTECT))
    assert world.work() < 10
    world.remove(stack.widget("w0"))
    assert world.work() < 10
    world.add(m.configmap("db", "shop", labels={HOLD_LABEL: world.record(m.configmap("db", "shop")).uid}))
    assert world.work() == 0


@pytest.mark.parametrize("seed", range(15))
def test_following_changes_ends_where_starting_afresh_would(seed):
    rng, stack, world = random.Random(seed), OperatorStack("a", "acme.io"), Guarded()
    made = []

    def options():
        return {
            "annotations": rng.choice([None, None, PROTECT, ORPHAN, {"unwind.dev/data": "true"}]),
            "depends_on": rng.choice(
                [None, f"{rng.choice('ab')}/{rng.choice(['secret', 'widget'])}/{rng.choice('xy')}"]
            ),
            "owner": rng.choice([None, *made[-2:]]),
        }

    for _ in range(60):
        name, place = rng.choice("xy"), rng.choice("ab")
        obj = rng.choice(
            [
                m.namespace(place, labels=rng.choice([None, ORDERED, ORDERED]), annotations=options()["annotations"]),
                m.secret(name, place, **options()),
                stack.widget(name, place, finalizers=rng.choice([None, [stack.finalizer]]), **options()),
                *rng.sample([stack.crd, *stack.operator], 2),
            ]
        )
        if world.record(obj) and rng.random() < 0.3:
            world.remove(obj)
        else:
            made.append(world.add(terminating(obj) if rng.random() < 0.1 else obj))
        if rng.random() < 0.6:
            fresh = HoldIndex(world.graph)
            fresh.refresh(10_000)
            expected = {r.ref: hold.reason for r in world.graph.records.values() if (hold := fresh.denial(r))}
            assert world.verdicts == expected


def test_unknown_is_not_gone():
    world, db = World(), m.secret("db", "shop")
    record = world.record(world.add(m.secret("db", "shop", labels={HOLD_LABEL: world.add(db)["metadata"]["uid"]})))
    gap = Gap("acme.io", "its conversion webhook is down", CATALOG.types["acme.io", "Widget"])
    unverified = UnverifiedHolds(world.graph)

    def keeps(**view):
        world.see(**view)
        unverified.update()
        return unverified.keep(record, "")

    assert keeps(gaps=(gap,))
    assert not keeps()
    # By now its records are in the graph, and speak for themselves.
    assert not keeps(gaps=(gap,))
    assert keeps(cluster="edge", contact=Contact.UNREAD)
    assert not keeps(cluster="edge")


def test_a_protected_namespace_lets_a_pods_scratch_go_but_not_a_statefulsets_claim():
    world = Guarded(m.namespace("prod", annotations=PROTECT))
    job = world.add(m.job("etl", "prod", annotations=PROTECT))
    pod = world.add(m.pod("etl-x", "prod", owner=job, controller=True))
    scratch = world.add(m.pvc("etl-x-scratch", "prod", {"volumeName": "pv"}, owner=pod, controller=True))
    spec = {"claimRef": scratch["metadata"], "persistentVolumeReclaimPolicy": "Delete"}
    world.add(m.manifest("v1", "PersistentVolume", "pv", spec=spec))
    assert set(world.held) == {"namespace/prod", world.ref(job)}
    world.add(m.job("etl", "prod"))
    world.add(m.pvc("data-db-1", "prod", owner=world.add(m.pod("db-1", "prod")), controller=True))
    assert set(world.held) == {"namespace/prod", "prod/persistentvolumeclaim/data-db-1"}


def test_a_delete_that_argo_confirms_is_left_to_argo():
    confirm = {"argocd.argoproj.io/sync-options": "Delete=confirm"}
    world = Guarded(m.namespace("shop", annotations=confirm), m.pvc("disk", "shop", annotations=confirm))
    assert world.held == {}
    world.add(m.pvc("disk", "shop", annotations=confirm | PROTECT))
    assert set(world.verdicts.values()) == {"Protected"}


def test_hooks_and_superseded_secrets_come_and_go_beside_a_finalizer():
    def secret(name, day, **metadata):
        obj = m.secret(name, "shop")
        obj["metadata"] |= {"creationTimestamp": f"2030-01-0{day}T00:00:00Z", **metadata}
        return obj

    old = [secret("env-8f7h2k4t9b", 1), secret("key-x7k2p", 1, generateName="key-")]
    new = [secret("env-c5d6g7m8hh", 2), secret("key-b4n9q", 2, generateName="key-")]
    hook = m.secret("migrate", "shop", annotations={"helm.sh/hook": "pre-upgrade"})
    world = Guarded(m.namespace("shop", labels=ORDERED), widget("w", finalizers=["acme.io/f"]), hook, *old)
    assert set(world.held) == {"namespace/shop", *map(world.ref, old)}
    world.add(*new)
    assert set(world.held) == {"namespace/shop", *map(world.ref, new)}
    world.remove(new[0])
    assert world.ref(old[0]) in world.held


def test_a_load_balancers_finalizer_holds_nothing_that_it_serves():
    service = m.service("web", "shop", finalizers=["service.kubernetes.io/load-balancer-cleanup"])
    spec = {"defaultBackend": {"service": {"name": "web"}}, "tls": [{"secretName": "tls"}]}
    ingress = m.manifest("networking.k8s.io/v1", "Ingress", "web", "shop", spec=spec, finalizers=["ingress.k8s.aws/x"])
    world = Guarded(m.namespace("shop", labels=ORDERED), m.deployment("web", "shop"), m.secret("tls", "shop"))
    world.add(service, ingress)
    assert list(world.held) == ["namespace/shop"]


def test_a_tenant_holds_nothing_cluster_scoped_by_naming_it():
    world = Guarded()
    node, role = map(world.add, (m.manifest("v1", "Node", "n1"), m.role("victim")))
    world.add(*(m.configmap(o["kind"].lower(), "shop", owner=o, annotations=PROTECT) for o in (node, role)))
    volume = world.add(m.manifest("v1", "PersistentVolume", "pv", spec={}))
    claim = world.add(m.pvc("disk", "shop", {"volumeName": "pv"}, labels=ORDERED, finalizers=["acme.io/f"]))
    stack = OperatorStack("shop", "acme.io")
    fast = world.add(m.manifest("storage.k8s.io/v1", "StorageClass", "fast"))
    cache, operator = world.add(m.pvc("cache", "shop", {"storageClassName": "fast"})), stack.deployment
    operator["spec"]["template"]["spec"]["volumes"] = [{"name": "v", "persistentVolumeClaim": {"claimName": "cache"}}]
    world.add(*stack.operator, operator, stack.widget(finalizers=[stack.finalizer], labels=ORDERED))
    assert world.ref(cache) in world.held
    assert world.held.keys().isdisjoint(map(world.ref, (node, role, volume, fast)))

    world.add(m.role("victim", labels=ORDERED), volume | {"spec": {"claimRef": claim["metadata"]}})
    assert world.held.keys() >= {world.ref(role), world.ref(volume)}
