"""An operator takes down what it made. Each stand-in links, keeps and erases as its project's source does."""

import pytest

from orchestrator.sandbox.client import named
from tests.cluster.packs.helpers import alive, refs
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.backends import admission_reply, delete_webhook, https_backend
from tests.support.cluster import install_crds, wait_gone
from tests.support.sandbox.controller import add_finalizer, remove_finalizer, terminating

GROUPS = {
    "Elasticsearch": "elasticsearch.k8s.elastic.co",
    "VMSingle": "operator.victoriametrics.com",
    "Kafka": "kafka.strimzi.io",
    **dict.fromkeys(("BackupTarget", "BackupVolume", "Volume", "Replica", "Setting"), "longhorn.io"),
}
UNCONSENTED = ("--yes", "--timeout", "60s")
GO = ("--delete-data", *UNCONSENTED)


@pytest.fixture(scope="module", autouse=True)
def _kinds(hub):
    plurals = {"Elasticsearch": "elasticsearches"}
    install_crds(hub, *(m.crd(group, kind, plural=plurals.get(kind, "")) for kind, group in GROUPS.items()))


def resource(kind, name, namespace, **options):
    return m.manifest(f"{GROUPS[kind]}/v1", kind, name, namespace, **{"spec": {"size": 1}, **options})


def mounting(claim):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]}


def wait_running(hub, ns):
    wait_for(lambda: [pod for pod in hub.api.list("v1", "Pod", ns) if pod["status"]["phase"] == "Running"], "a Pod")


def test_what_strimzi_made_is_not_deleted_while_it_would_be_made_again(hub, ns, order, controller, unwind):
    api = hub.client("operator")
    kafka = hub.api.apply(resource("Kafka", "events", ns), "kubectl")
    authority = m.secret("events-cluster-ca", ns, {"ca.key": "key"}, owner=kafka)
    attached = hub.api.apply(m.configmap("dashboard", ns, owner=kafka), "kubectl")
    order.track(hub, kafka, authority, attached)

    def reconcile(obj):
        if not api.find(authority) and alive(hub, obj):
            api.apply(authority, "fabric8-kubernetes-client")
        return 0.05

    controller(hub, kafka["apiVersion"], "Kafka", reconcile, ns)
    wait_for(lambda: api.find(authority), "the operator's Secret")
    unwind("delete", *refs(kafka), *GO)
    order.assert_order(attached, kafka, authority)
    assert len(order.lives("Secret")) == 1


class Longhorn:
    """Its owners never control their parts. An owner's finalizer deletes them, and waits."""

    def __init__(self, hub, controller, ns):
        self.erased = []
        self._hub, self._api, self._ns = hub, hub.client("operator"), ns
        self._parts = {}
        for kind in ("BackupTarget", "BackupVolume", "Volume", "Replica"):
            controller(hub, "longhorn.io/v1", kind, self._reconcile, ns)

    def create(self, kind, name, owner=None, author="longhorn-manager", **options):
        obj = self._api.apply(resource(kind, name, self._ns, owner=owner, **options), author)
        add_finalizer(self._api, obj, "longhorn.io", "longhorn-manager")
        if owner:
            self._parts.setdefault(owner["metadata"]["uid"], []).append(obj)
        return obj

    def admit(self, _, review):
        obj = review["request"]["oldObject"]
        if obj["kind"] == "Setting":
            return admission_reply(review, "a setting can be modified but not deleted")
        replicas = [each for each in self._api.list("longhorn.io/v1", "Replica", self._ns) if not terminating(each)]
        is_last = len(replicas) == 1 and not terminating(obj) and self._owner_lives(obj)
        return admission_reply(review, "no other healthy replica is available" if is_last else None)

    def _reconcile(self, obj):
        if not terminating(obj):
            return None
        if parts := list(filter(self._api.find, self._parts.get(obj["metadata"]["uid"], ()))):
            for part in parts:
                self._api.delete(part)
            return 0.05
        if obj["kind"] == "BackupVolume" and self._owner_lives(obj):
            self.erased.append(obj["metadata"]["name"])
        return remove_finalizer(self._api, obj, "longhorn.io", "longhorn-manager")

    def _owner_lives(self, obj):
        (owner,) = obj["metadata"]["ownerReferences"]
        return alive(self._hub, named(owner["apiVersion"], owner["kind"], owner["name"], self._ns))


@pytest.fixture
def longhorn(hub, controller, ns):
    return Longhorn(hub, controller, ns)


def test_longhorns_webhook_denies_nothing(hub, ns, longhorn, order, writes, unwind):
    volume = longhorn.create("Volume", "pvc-1")
    replica = longhorn.create("Replica", "pvc-1-r", volume)
    setting = hub.api.apply(resource("Setting", "default-replica-count", ns), "longhorn-manager")
    order.track(hub, volume, setting)
    with https_backend(hub, longhorn.admit) as port:
        hook = delete_webhook(hub, ns, "replicas", group="longhorn.io", port=port)
        hook["webhooks"][0]["rules"][0]["resources"].append("settings")
        hook = order.create(hub, hook)
        assert f"validatingwebhookconfiguration.admissionregistration.k8s.io/{ns}" in (
            unwind("delete", *refs(setting), *GO, expect=3).output
        )
        unwind("delete", *refs(volume), *GO)
        wait_gone(hub, replica)
        unwind("delete", *refs(setting), "--with-dependents", *GO)
    order.assert_order(volume, hook, setting)
    assert len(writes.deletes(resource="settings")) == 1


# These come last: Orphan propagation waits until the garbage collector knows the new kinds.
def test_deleting_a_backup_target_erases_no_remote_backup(hub, longhorn, unwind):
    target = longhorn.create("BackupTarget", "s3", author="kubectl")
    volume = longhorn.create("BackupVolume", "pvc-1", target, labels={"backup-target": "s3"})
    assert "Destroyed" not in unwind("delete", *refs(target), *UNCONSENTED).prose
    assert not hub.api.find(volume) and longhorn.erased == []


def test_a_claim_that_the_finalizer_unlinks_stays_with_its_bytes(hub, ns, storage, controller, unwind):
    """A VMSingle controls its claim, and puts its finalizer on all that it makes."""
    api, disks, finalizer = hub.client("operator"), storage(hub), "apps.victoriametrics.com/finalizer"
    spec = {"storage": {"resources": {"requests": {"storage": "1Gi"}}}}
    single = hub.api.apply(resource("VMSingle", "metrics", ns, spec=spec), "kubectl")
    add_finalizer(api, single, finalizer, "app")
    made = {"owner": single, "controller": True, "finalizers": [finalizer]}
    claim = disks.claim("vmsingle-metrics", ns, b"history", **made)
    server = api.apply(m.deployment("vmsingle-metrics", ns, pod_spec=mounting("vmsingle-metrics"), **made), "app")
    wait_running(hub, ns)

    def finalize(obj):
        if terminating(obj):
            api.patch(claim, {"metadata": {"ownerReferences": None}})
            for each in filter(None, map(api.find, (claim, server, obj))):
                remove_finalizer(api, each, finalizer, "app")

    controller(hub, single["apiVersion"], "VMSingle", finalize, ns)
    result = unwind("delete", *refs(single), *UNCONSENTED)
    assert "vmsingle.operator.victoriametrics.com/metrics keeps it" in result.prose and "Destroyed" not in result.prose
    assert not hub.api.find(server)
    assert alive(hub, claim) and disks.read(disks.volume(claim)) == b"history"

    unwind("delete", *refs(single), "--ignore-not-found", *GO)
    assert alive(hub, claim)


@pytest.mark.parametrize("claim", ["live", "terminating", "orphaned"])
def test_an_elasticsearch_goes_before_the_claims_that_its_pods_mount(claim, hub, ns, order, unwind):
    """ECK controls the StatefulSet, and then adds itself to each claim as an owner that does not control it."""
    search = hub.api.apply(resource("Elasticsearch", "logs", ns), "kubectl")
    nodes = m.statefulset("logs-es", ns, owner=search, controller=True)
    nodes["spec"]["volumeClaimTemplates"] = [m.pvc("data", None)]
    hub.api.apply(nodes, "elastic-operator")
    wait_running(hub, ns)
    owners = {"ownerReferences": [m.owner_reference(search)]}
    data = hub.api.patch(m.pvc("data-logs-es-0", ns), {"metadata": owners}, field_manager="elastic-operator")
    pod = m.pod("logs-es-0", ns)
    order.track(hub, search, data, pod)
    if claim == "terminating":
        hub.api.delete(data)

    unwind("delete", *refs(search), *(["--orphan", "pvc"] if claim == "orphaned" else []), *GO)
    order.assert_order(search, pod)
    assert not any(map(hub.api.find, (search, nodes, pod, data)))
