import msgspec
import pytest

from orchestrator.core.explain.causes import State, Why
from orchestrator.core.model.coverage import Contact, Gap
from orchestrator.core.model.plan import Action, Blocker
from orchestrator.core.model.reasons import Reason
from orchestrator.packs.tables import Pack
from tests.support import manifests as m
from tests.support.operator_stack import OperatorStack
from tests.support.volumes import mounting, volume
from tests.unit.packs.world import CATALOG, READY, World, terminating, webhook

STACK = OperatorStack("ops", "acme.io")
SHOP = m.namespace("shop")
PACK = {
    "name": "acme",
    "types": [
        {
            "kinds": ["Widget"],
            "needs": [{"path": "spec.secretName", "kind": "Secret"}],
            "external": {"what": "database", "namePath": "spec.id"},
            "protection": [{"path": "spec.protected"}],
            "paused": [{"when": [{"path": "spec.paused", "equals": True}], "resume": {"spec": {"paused": False}}}],
        }
    ],
}


def widget(name="widget", **spec):
    return STACK.widget(name, "shop", finalizers=[STACK.finalizer], spec={"id": "db-7", **spec})


WIDGET = widget()


@pytest.fixture
def world():
    healthy = {**STACK.deployment, "status": READY}
    return World(SHOP, STACK.crd, *STACK.operator, healthy, terminating(WIDGET), packs=[msgspec.convert(PACK, Pack)])


def root(explanation):
    return explanation.roots[0].reason, explanation.roots[0].ref


def test_nothing_holds_a_plain_object(world):
    found = world.why(world.add(m.configmap("plain", "shop")))
    assert (found.state, found.causes, found.summary) == (State.FREE, (), "nothing holds shop/configmap/plain")


def test_a_healthy_operator_is_named_with_what_would_leak(world):
    found = world.why(WIDGET)
    [cause] = found.causes
    assert (found.state, cause.reason, cause.leaks) == (State.TERMINATING, Why.FINALIZER, "the database db-7")
    assert "kubectl -n ops logs deployment.apps/widget-operator" in found.summary


@pytest.mark.parametrize(
    ("removed", "reason"),
    [
        ([STACK.deployment], Why.CONTROLLER_GONE),
        (STACK.operator, Why.CONTROLLER_GONE),
        ([STACK.binding], Why.LOST_RIGHTS),
        ([STACK.role], Why.LOST_RIGHTS),
        ([STACK.account], Why.LOST_RIGHTS),
    ],
)
def test_a_missing_piece_of_the_operator_is_the_root_cause(world, removed, reason):
    world.remove(*removed)
    found = world.why(WIDGET)
    assert [cause.reason for cause in found.roots] == [reason]
    assert found.causes[0].leaks == "the database db-7"
    assert "finalizer" not in found.roots[0].remedy


def test_an_operator_that_is_down_is_followed_to_the_secret_that_it_lacks(world):
    world.add({**STACK.deployment, "spec": {**STACK.deployment["spec"], "replicas": 0}})
    assert "scale deployment.apps/widget-operator --replicas=1" in world.why(WIDGET).summary

    broken = STACK.deployment
    broken["spec"]["template"]["spec"]["volumes"] = [{"name": "v", "secret": {"secretName": "key"}}]
    world.add(broken)
    path = [cause.reason for _, cause in world.why(WIDGET).walk()]
    assert path == [Why.FINALIZER, Why.CONTROLLER_NOT_READY, Why.MISSING_CREDENTIALS]


@pytest.mark.parametrize(
    ("spec", "reason", "words"),
    [
        ({"secretName": "key"}, Why.MISSING_CREDENTIALS, "shop/secret/key does not exist"),
        ({"paused": True}, Reason.PAUSED, '{"spec": {"paused": false}}'),
        ({"protected": True}, Reason.DELETION_PROTECTION, "at the provider"),
    ],
)
def test_the_objects_own_settings_come_before_a_guess_at_its_controller(world, spec, reason, words):
    world.remove(*STACK.operator)
    found = world.why(world.add(terminating(widget(**spec))))
    assert found.roots[0].reason is reason
    assert words in found.summary


def test_what_cannot_be_listed_is_not_called_missing(world):
    world.remove(*STACK.operator)
    world.add(terminating(widget(secretName="key")))
    hidden = (CATALOG.resolve(word) for word in ("secret", "deployment"))
    world.see(gaps=tuple(Gap(type.group, "forbidden", type, forbidden=True) for type in hidden))
    assert [cause.reason for cause in world.why(WIDGET).roots] == [Why.FINALIZER]


def test_a_dependent_is_followed_to_what_holds_it(world):
    db = world.add(m.configmap("db", "shop"))
    app = widget("app") | {
        "metadata": widget("app")["metadata"] | {"annotations": {"unwind.dev/depends-on": "configmap/db"}}
    }
    world.add(app)
    found = world.why(db)
    assert (found.state, root(found)) == (State.BLOCKED, (Reason.DEPENDENT, "shop/widget.acme.io/app"))

    world.add(terminating(app))
    world.remove(STACK.binding)
    assert [c.reason for _, c in world.why(db).walk()] == [Reason.DEPENDENT, Why.FINALIZER, Why.LOST_RIGHTS]


@pytest.mark.parametrize("container", [SHOP, STACK.crd])
def test_a_stuck_container_is_followed_to_its_contents_which_are_grouped(world, container):
    world.add(terminating(container), *(terminating(widget(f"w{n}")) for n in range(999)))
    world.add(*(m.configmap(f"c{n}", "shop") for n in range(50)))
    world.remove(STACK.deployment)
    found = world.why(container)
    assert [cause.reason for _, cause in found.walk()] == [Why.CONTENTS, Why.FINALIZER, Why.CONTROLLER_GONE]
    assert "999 more widgets.acme.io" in found.causes[0].causes[0].message


def test_a_pod_freezes_its_namespace(world):
    world.add(terminating(SHOP), WIDGET, terminating(m.pod("web", "shop", finalizers=["mesh.io/drain"])))
    [cause] = world.why(SHOP).causes
    assert (cause.reason, cause.ref) == (Why.FROZEN, "shop/pod/web")
    assert "mesh.io/drain" in cause.message and "deletes nothing else" in cause.message
    assert cause.leaks

    for record in list(world.graph.contents(world.record(SHOP))):
        if not record.terminating:
            world.graph.remove(record.id)
    assert "deletes nothing else" not in world.why(SHOP).causes[0].message


def test_only_a_fail_closed_webhook_on_that_operation_is_blamed(world):
    service = m.service("hook", "ops")
    world.add(webhook(service))
    assert root(world.why(WIDGET))[0] is Why.DEAD_WEBHOOK
    assert "its Service ops/hook does not exist" in world.why(WIDGET).summary
    for harmless in (webhook(service, failurePolicy="Ignore"), webhook(service, operations=["DELETE"])):
        world.add(harmless)
        assert root(world.why(WIDGET))[0] is Why.FINALIZER


def test_a_dead_api_service_holds_any_namespace(world):
    api = world.add(terminating(SHOP), m.api_service("metrics.k8s.io", m.service("adapter", "monitoring")))
    assert root(world.why(SHOP)) == (Why.DEAD_API, world.ref(api))


def test_a_claim_is_held_by_the_pod_that_mounts_it(world):
    claim = world.add(terminating(m.pvc("data", "shop", finalizers=["kubernetes.io/pvc-protection"])))
    world.add(m.pod("db", "shop", {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]}))
    assert world.why(claim).summary.endswith("unwind delete shop/pod/db")


def test_the_guards_hold_keeps_a_namespace_terminating(world):
    held = world.add(terminating(SHOP), m.configmap("db", "shop"))
    held["metadata"]["labels"] = {"unwind.dev/held": held["metadata"]["uid"]}
    world.add(held)
    assert root(world.why(SHOP)) == (Why.HELD, "shop/configmap/db")


def test_an_unreachable_cluster(world):
    world.see(Contact.UNREAD, "edge", error="connection refused")
    found = world.why(world.add(m.configmap("db", "shop")))
    assert root(found) == (Reason.UNREACHABLE, "edge:")
    assert "--ignore-cluster edge" in found.summary


def test_a_running_plan_is_explained_as_the_graph_is_now_and_long_chains_are_shortened():
    chain = [m.configmap(f"c{n}", "shop", depends_on=f"configmap/c{n - 1}" if n else None) for n in range(1500)]
    world = World(*chain)
    plan = world.plan(*chain).plan
    world.remove(chain[-1])
    last = world.record(chain[-2])
    assert world.why(chain[0], plan).state is State.WAITING

    found = world.why(
        chain[0], plan, [Blocker(last.ref, Reason.DENIED, "a webhook\nsaid no", "", frozenset({last.id}))]
    )
    assert (found.state, found.summary) == (State.BLOCKED, "a webhook said no")
    assert len(list(found.walk())) == 8


def test_many_different_causes_are_cut_short(world):
    world.add(
        terminating(SHOP), *(terminating(m.configmap(f"c{n}", "shop", finalizers=[f"f{n}.io/x"])) for n in range(600))
    )
    found = world.why(SHOP)
    assert len(found.causes) == 9
    assert found.causes[-1].reason is Why.MORE


def test_a_kept_object_says_who_keeps_it(world):
    found = world.why(world.add(m.configmap("db", "shop", annotations={"unwind.dev/policy": "Retain"})))
    assert (found.state, found.summary) == (
        State.KEPT,
        "shop/configmap/db is kept: Retain by annotation unwind.dev/policy; "
        "to let it go: kubectl -n shop annotate configmap/db unwind.dev/policy-",
    )


def shop_with_a_password(*others, namespace=SHOP, **claim_options):
    """A Namespace whose Deployment mounts a claim and reads the Secret `pw`."""
    world = World(namespace, m.secret("pw", "shop"), *others)
    claim = world.add(m.pvc("data", "shop", {"volumeName": "pv"}, **claim_options))
    world.add(volume("pv", claim))
    container = {"name": "main", "image": "none", "envFrom": [{"secretRef": {"name": "pw"}}]}
    world.add(m.deployment("db", "shop", pod_spec={**mounting(claim), "containers": [container]}))
    return world


@pytest.mark.parametrize("others", [[], [m.configmap("kept", "shop", annotations={"unwind.dev/policy": "Retain"})]])
def test_a_protection_is_blamed_and_keeps_no_password_in_the_refused_plan(others):
    protect = {"annotations": {"unwind.dev/policy": "Protect"}}
    on_the_claim = shop_with_a_password(*others, **protect)
    on_the_namespace = shop_with_a_password(*others, namespace=m.namespace("shop", **protect))
    for world, culprit in ((on_the_claim, "persistentvolumeclaim/data"), (on_the_namespace, "namespace/shop")):
        found = world.why(SHOP)
        assert found.state is State.BLOCKED
        assert any(root.remedy.endswith(f"annotate {culprit} unwind.dev/policy-") for root in found.roots)
        assert world.plan(SHOP, delete_data=True).action(m.secret("pw", "shop")) is not Action.KEEP


def test_a_kept_namespace_says_how_to_let_go_of_what_keeps_it():
    marked = m.configmap("marked", "shop", annotations={"helm.sh/resource-policy": "keep"})
    found = shop_with_a_password(marked, annotations={"unwind.dev/policy": "Orphan"}).why(SHOP)
    assert found.state is State.KEPT
    assert [root.remedy for root in found.roots] == [
        "to let it go, remove its marker helm.sh/resource-policy: kubectl -n shop edit configmap/marked",
        "save it and then, to let it go: kubectl -n shop annotate secret/pw unwind.dev/policy=Delete",
    ]
