"""A release's whole life, with the daemon running from the rendered Pods under exactly the chart's RBAC."""

import json
import shutil

import pytest

from orchestrator.sandbox.errors import ApiError
from tests.cluster.deploy.kubelet import Kubelet
from tests.cluster.deploy.site import (
    CHART,
    DEPLOY,
    HOME,
    PROTECTED,
    audited_flags,
    forbidden,
    guard_left,
    programs,
    requests_of,
    wait_held,
)
from tests.support import charts, wait_for
from tests.support import manifests as m
from tests.support.cluster import create_namespace, install_crds, wait_gone
from tests.support.daemon import API_VERSION, condition, teardown, wait_phase
from tests.support.install import EVERY_OPTION
from tests.support.sandbox.controller import remove_finalizer

WAIT = ("--wait", "--timeout=100s")
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
PACK = {"name": "house", "keep": [{"key": "example.com/keep", "values": ["yes"], "where": ["annotation"]}]}
POLICY = {"rules": [{"match": {"types": ["configmaps"], "names": ["precious"]}, "policy": "Protect"}]}


def operator_rights(plane, name, **options):
    """Roles and bindings that grant what the daemon itself may not do."""
    rights = {"groups": ["acme.io"], "resources": ["widgets"], "verbs": ["update"]}
    roles = [m.role(name, namespace, **rights) for namespace in ("shop", None)]
    objects = [*roles, *(m.binding(role, m.service_account(name, "shop")) for role in roles)]
    return [plane.api.create(obj | {"metadata": obj["metadata"] | options}) for obj in objects]


class Release:
    """Its methods are the chapters of one test, since each needs two planes and what came before."""

    def __init__(self, hub, edge, config, kubelet, order, slow_finalizer, folder):
        self.hub, self.edge, self.kubelet, self.order, self.folder = hub, edge, kubelet, order, folder
        self.helm, self.kubectl, self.unwind = programs(config)
        self.slow = {}
        for plane in (hub, edge):
            create_namespace(plane, "shop", labels={"unwind.dev/ordered": "true"})
            self.slow[plane] = [slow_finalizer(plane, "shop")]

    def install(self):
        """As an earlier version, whose CRD for Remnants lacks a category."""
        earlier = shutil.copytree(CHART, self.folder / "earlier")
        crd = earlier / "files" / "crds" / "remnants.yaml"
        crd.write_text(crd.read_text().replace("categories: [unwind]", "categories: []"))
        self.helm("install", "unwind", earlier, "-n", HOME, f"--set={','.join(EVERY_OPTION)}", *WAIT)
        assert len(self.kubelet.serving) == 2
        assert all(self.kubelet.probe(each, "livenessProbe") for each in self.kubelet.serving)
        with pytest.raises(ApiError, match="violates PodSecurity"):
            self.hub.api.create(m.pod("lax", HOME))
        budget = m.named("policy/v1", "PodDisruptionBudget", "unwind", HOME)
        wait_for(lambda: self.hub.api.get(budget)["status"]["disruptionsAllowed"] == 1, "one Pod to be evictable")

    def users_have_only_their_rights(self):
        hub = self.hub
        hub.api.create(m.binding(m.role("admin"), "alice") | {"metadata": {"name": "alice"}})
        hub.api.create(m.binding(m.role("unwind-viewer"), "bob"))
        assert hub.client("carol").list(API_VERSION, "DeletionPolicy") == []
        for user in ("alice", "bob"):
            with pytest.raises(ApiError, match="cannot create"):
                hub.client(user).create(teardown("namespace/shop"))
        for replica in self.kubelet.serving:
            tokens = ("", hub.tokens["alice"], hub.tokens["bob"])
            assert [self.kubelet.get(replica, "/api/v1/teardowns", each).status for each in tokens] == [401, 403, 200]

    def register_the_edge(self):
        self.kubectl("--context=edge", "apply", "-f", DEPLOY / "remote.yaml")
        assert "the daemon has read edge" in self.unwind("register", "edge").output
        self.kubectl("wait", "remotecluster/edge", "--for=condition=Guarded")

    def tear_down_across_clusters(self):
        hub, edge, create = self.hub, self.edge, self.order.create
        db = create(hub, m.configmap("db", "shop", finalizers=self.slow[hub]))
        kept = create(hub, m.configmap("kept", "shop", owner=db, annotations={"unwind.dev/policy": "Retain"}))
        app = create(edge, m.configmap("app", "shop", depends_on="hub:cm/db", finalizers=self.slow[edge]))
        record = create(hub, m.configmap("www", "shop", depends_on="edge:cm/app", finalizers=self.slow[hub]))
        wait_held(hub, db)
        wait_held(edge, app)

        request = hub.api.apply(teardown("shop/cm/db", dependents="Delete"))
        wait_phase(hub, request, "Completed")
        self.order.assert_order(record, app, db)
        self.order.assert_untouched(kept)
        wait_for(lambda: [r for r in hub.api.list(API_VERSION, "Remnant") if "status" in r], "a Remnant's status")
        events = ("events", "--for", f"teardown/{request['metadata']['name']}")
        wait_for(lambda: "Completed" in self.kubectl(*events).stdout, "the Event")

    def stamp_an_operators_rights(self):
        """Each outlasts its owner, carrying a note of a change that nobody made and that would widen it."""
        hub, finalizer = self.hub, "a.b/hold"
        grant = {"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}
        grant["subjects"] = [{"kind": "User", "name": "carol"}]
        note = [{"switch": {"purpose": "pause", "summary": "pause", "patch": {}}, "patch": grant}]
        owner = hub.api.create(m.role("installer"))
        parts = operator_rights(
            hub,
            "stamped",
            ownerReferences=[m.owner_reference(owner, controller=True)],
            annotations={"unwind.dev/undo": json.dumps(note)},
            finalizers=[finalizer],
        )
        request = hub.api.apply(teardown("clusterrole/installer"))
        wait_gone(hub, owner)
        for part in (*parts[2:], *parts[:2]):
            wait_for(lambda part=part: "deletionTimestamp" in hub.api.get(part)["metadata"], "its turn to come")
            now = hub.api.get(part)
            assert "unwind.dev/run" in now["metadata"]["annotations"]
            assert [now.get(key) for key in grant] == [part.get(key) for key in grant]
            remove_finalizer(hub.api, now, finalizer)
        wait_phase(hub, request, "Completed")

    def defer_a_delete(self):
        """The requester's token is a ServiceAccount's, so the replay must carry a UID and extra fields too."""
        hub = self.hub
        account = hub.api.create(m.service_account("ci", "shop"))
        role = hub.api.create(m.role("ci", "shop", resources=["configmaps"]))
        hub.api.create(m.binding(role, account))
        ci = hub.client(token=hub.service_account_token("shop", "ci"))
        queue = self.order.create(hub, m.configmap("queue", "shop"))
        worker = self.order.create(hub, m.configmap("worker", "shop", depends_on="cm/queue", finalizers=["a.b/hold"]))
        wait_held(hub, queue)

        def is_deferred():
            with pytest.raises(ApiError, match="denied"):
                ci.delete(queue)
            return [each for each in hub.api.list(API_VERSION, "Teardown") if "replay" in each["spec"]]

        [request] = wait_for(is_deferred, "the delete to become a Teardown")
        ci.delete(worker)
        remove_finalizer(hub.api, hub.api.get(worker), "a.b/hold")
        wait_phase(hub, request, "Completed")
        self.order.assert_order(worker, queue)
        # The guard's own release can come between the read and the DELETE, which is then sent again.
        replays = [
            each for each in requests_of(hub, "unwind") if each["verb"] == "delete" and "/queue" in each["requestURI"]
        ]
        assert {each["impersonatedUser"]["username"] for each in replays} == {"system:serviceaccount:shop:ci"}
        assert all(each["impersonatedUser"]["extra"] for each in replays)

    def run_a_tenants_request(self):
        """`alice` has the stock `admin` role."""
        hub = self.hub
        hub.api.create(m.binding(hub.api.create(m.role("backups", "shop")), m.service_account("ci", "shop")))
        cache = hub.api.create(m.configmap("cache", "shop"))
        spec = {"serviceAccountName": "ci", "targets": [{"ref": "cm/cache"}], "ttlSecondsAfterFinished": 0}
        request = hub.client("alice").create(m.manifest(API_VERSION, "TeardownRequest", "cache", "shop", spec=spec))
        wait_gone(hub, cache, request, m.configmap(f"teardownrequest-{request['metadata']['uid']}", HOME))

    def upgrade(self):
        """From the packaged chart, with every option on."""
        hub, old = self.hub, self.kubelet.serving
        install_crds(hub, *(m.crd("monitoring.coreos.com", kind) for kind in ("ServiceMonitor", "PrometheusRule")))
        crd = m.named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "remnants.unwind.dev")
        assert "categories" not in hub.api.get(crd)["spec"]["names"]
        self.helm("package", CHART, "--destination", self.folder)
        [package] = self.folder.glob("unwind-*.tgz")
        pair = hub.authority.server()
        hub.api.create(m.secret("serving", HOME, {"tls.crt": pair.certificate, "tls.key": pair.key}))
        values = {name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "networkPolicy")}
        values |= {"tls": {"secretName": "serving"}, "packs": {"house.json": json.dumps(PACK)}}
        (self.folder / "values.json").write_text(json.dumps(values))

        arguments = ("-n", HOME, "-f", self.folder / "values.json", "--reset-then-reuse-values", *WAIT)
        self.helm("upgrade", "unwind", package, *arguments)
        wait_for(lambda: [each.exit_code for each in old] == [0, 0], "the old replicas to stop cleanly")
        assert hub.api.get(crd)["spec"]["names"]["categories"] == ["unwind"]
        replica, _ = self.kubelet.serving
        assert self.kubelet.get(replica, "/api/v1/clusters", hub.tokens["bob"], "https").status == 200
        marked = self.order.create(hub, m.configmap("marked", "shop", annotations={"example.com/keep": "yes"}))
        request = hub.api.apply(teardown("shop/cm/marked"))
        wait_phase(hub, request, "Completed")
        assert condition(hub, request, "Complete")["reason"] == "TargetKept"
        self.order.assert_untouched(marked)

    def uninstall(self):
        """The replicas get no SIGTERM until the hook has run, so they repair for as long as they are able to."""
        hub, edge = self.hub, self.edge
        policy = hub.api.apply(m.manifest(API_VERSION, "DeletionPolicy", "precious", spec=POLICY))
        held = [(hub, hub.api.create(m.configmap("precious", "shop")))]
        held.append((edge, edge.api.create(m.configmap("annotated", "shop", **PROTECTED))))
        held += [(plane, obj) for plane in (hub, edge) for obj in operator_rights(plane, "operator", **PROTECTED)]
        for plane, obj in held:
            wait_held(plane, obj)
            assert guard_left(plane, obj)
        remnants, replicas = hub.api.list(API_VERSION, "Remnant"), self.kubelet.serving

        self.kubelet.linger = True
        self.helm("uninstall", "unwind", "-n", HOME, "--timeout=100s")
        assert [each.exit_code for each in replicas] == [None, None]
        self.kubelet.linger = False
        wait_gone(hub, *(each.pod for each in replicas))

        assert [name for plane, obj in held for name in guard_left(plane, obj)] == []
        assert all(hub.api.find(obj) for obj in (policy, *remnants))
        kinds = "deployments,jobs,services,serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings,pdb"
        assert self.kubectl("get", kinds, "-A", "-l", "app.kubernetes.io/name=unwind", "-o", "name").stdout == ""
        assert forbidden(hub, "unwind-unguard") == forbidden(edge, "unwind-remote") == set()

    def reinstall_with_fewer_rights(self):
        hub = self.hub
        narrow = "--set=replicas=1,rbac.writableGroups={apps},settings.guard=Off"
        self.helm("install", "unwind", CHART, "-n", HOME, narrow)
        assert hub.api.list(API_VERSION, "Remnant")
        hub.api.create(m.deployment("web", "default", replicas=0))
        hub.api.create(m.configmap("plain", "default"))
        wait_phase(hub, hub.api.apply(teardown("default/deploy/web")), "Completed")
        [blocker] = wait_phase(hub, hub.api.apply(teardown("default/cm/plain")), "Blocked")["blockers"]
        assert blocker["reason"] == "Forbidden"

    def confine_and_uninstall(self):
        hub = self.hub
        self.helm("upgrade", "unwind", CHART, "-n", HOME, "--set=replicas=1,namespaces={shop}", *WAIT)
        hub.api.create(m.configmap("needy", "shop", depends_on="cm/needed"))
        needed = hub.api.create(m.configmap("needed", "shop"))
        wait_held(hub, needed)
        hub.api.create(charts.stored_release("web", "shop", charts.hook(m.job("farewell", "shop"))))
        uninstall = hub.api.create(teardown({"namespace": "shop", "helmRelease": "web"}))
        assert "helmHooks.enabled=true" in wait_phase(hub, uninstall, "Blocked")["message"]
        self.helm("uninstall", "unwind", "-n", HOME, "--timeout=100s")
        assert guard_left(hub) == []


@pytest.mark.timeout(480)
def test_install_use_upgrade_and_uninstall(private_plane, kubeconfig, order, slow_finalizer, tmp_path):
    hub, edge = (private_plane(name, api_flags=audited_flags(tmp_path)) for name in ("hub", "edge"))
    create_namespace(hub, HOME, labels=RESTRICTED)
    with Kubelet(hub, HOME) as kubelet:
        release = Release(hub, edge, kubeconfig(hub, edge, user="admin"), kubelet, order, slow_finalizer, tmp_path)
        release.install()
        release.users_have_only_their_rights()
        release.register_the_edge()
        release.tear_down_across_clusters()
        release.stamp_an_operators_rights()
        release.defer_a_delete()
        release.run_a_tenants_request()
        release.upgrade()
        assert forbidden(hub, "unwind") == set()
        release.uninstall()
        release.reinstall_with_fewer_rights()
        release.confine_and_uninstall()
