"""The plain manifests, by the commands in docs/guides/run-the-daemon.md."""

from tests.cluster.deploy.kubelet import Kubelet
from tests.cluster.deploy.site import DEPLOY, HOME, audited_flags, forbidden, guard_left, is_denied, programs, wait_held
from tests.support import manifests as m
from tests.support.cluster import wait_gone
from tests.support.daemon import API_VERSION, teardown, wait_phase

OWN = "crds,namespaces,deployments,serviceaccounts,services,pdb,clusterroles,clusterrolebindings,roles,rolebindings"


def test_apply_use_and_remove(private_plane, kubeconfig, tmp_path):
    hub = private_plane("hub", api_flags=audited_flags(tmp_path))
    _, kubectl, unwind = programs(kubeconfig(hub, user="admin"))

    def installed():
        return kubectl("get", OWN, "-A", "-l", "app.kubernetes.io/name=unwind", "-o", "json").json()["items"]

    with Kubelet(hub, HOME) as kubelet:
        assert kubectl("apply", "-k", DEPLOY).stderr == ""
        kubectl("-n", HOME, "rollout", "status", "deployment/unwind", "--timeout=100s")
        kept = hub.api.create(m.configmap("kept", "default", annotations={"unwind.dev/policy": "Retain"}))
        hub.api.create(m.configmap("gone", "default"))
        wait_phase(hub, hub.api.apply(teardown("default/cm/kept", "default/cm/gone")), "Completed")
        [remnant] = hub.api.list(API_VERSION, "Remnant")

        everything = installed()
        for obj in everything:
            wait_held(hub, obj)
        assert "denied" in kubectl("delete", "-k", DEPLOY, "--wait=false", expect=1).stderr
        assert [obj["metadata"].get("deletionTimestamp") for obj in installed()] == [None] * len(everything)
        assert forbidden(hub, "unwind") == set()

        replicas = kubelet.serving
        kubectl("-n", HOME, "scale", "deployment/unwind", "--replicas=0")
        kubectl("-n", HOME, "wait", "pods", "-l", "app.kubernetes.io/name=unwind", "--for=delete", "--timeout=60s")
        unwind("unguard")
        assert not is_denied(hub, everything[0]), "the guard still denied a delete after unguard had returned"
        assert guard_left(hub, kept, *everything) == []
        # Kubernetes lets no policy guard an admission policy, so the denied delete took that one.
        kubectl("delete", "-f", DEPLOY / "manifests", "--ignore-not-found")
        wait_gone(hub, *(each.pod for each in replicas))

    assert {obj["kind"] for obj in installed()} == {"CustomResourceDefinition", "Namespace"}
    assert hub.api.find(remnant)
