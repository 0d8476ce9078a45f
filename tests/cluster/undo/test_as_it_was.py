"""With no flags, every object comes back with its field managers, and the tools that managed it go on working."""

import json
import os
import random
from pathlib import Path

import pytest
import yaml

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import Kubelet, write_chart
from tests.support.cluster import install_crds
from tests.support.snapshots import Snapshot, everything_in

SEEDS = range(int(os.environ.get("UNWIND_ROUND_TRIPS", "6")))


def with_variables(name, ns, **variables):
    env = [{"name": key, "value": value} for key, value in variables.items()]
    return m.deployment(name, ns, pod_spec={"containers": [{"name": "main", "image": "none", "env": env}]})


def random_object(rng, name, ns, group):
    value = f"{rng.random()}"
    makers = (
        lambda: m.configmap(name, ns, data={"password": value, "app.conf": f"token: {value}"}),
        lambda: m.secret(name, ns, {"key": value}),
        lambda: with_variables(name, ns, API_KEY=value),
        lambda: m.statefulset(name, ns),
        lambda: m.service(name, ns) | {"spec": m.service(name, ns)["spec"] | {"type": "NodePort"}},
        lambda: m.cronjob(name, ns),
        lambda: m.service_account(name, ns, imagePullSecrets=[{"name": "registry"}]),
        lambda: m.role(name, ns),
        lambda: m.manifest(f"{group}/v1", "Widget", name, ns, spec={"auth": {"password": value}, "sizes": [1, 2]}),
    )
    return rng.choice(makers)()


def random_stack(rng, api, ns, group, prefix):
    """Makes objects that are applied or created, own each other, and are then changed by other managers."""
    made = []
    for number in range(rng.randint(6, 9)):
        obj = random_object(rng, f"{prefix}-{number}", ns, group)
        owners = [each for each in made if each["kind"] != "Widget"]
        if owners and rng.random() < 0.4:
            controls = obj["kind"] == "ConfigMap" and rng.random() < 0.7
            obj["metadata"]["ownerReferences"] = [m.owner_reference(rng.choice(owners), controller=controls)]
        applies = obj["kind"] == "Widget" or rng.random() < 0.7
        made.append(api.apply(obj, rng.choice(("kubectl", "argocd-controller"))) if applies else api.create(obj))
        if rng.random() < 0.5:
            api.patch(obj, {"metadata": {"labels": {"edited": "yes"}}}, field_manager="kubectl-edit")
        if rng.random() < 0.3:
            api.apply(m.manifest(obj["apiVersion"], obj["kind"], f"{prefix}-{number}", ns, labels={"a": "b"}), "second")
        if obj["kind"] in ("Deployment", "StatefulSet") and rng.random() < 0.6:
            api.patch(obj, {"spec": {"replicas": 0}}, "scale", field_manager="autoscaler")


def test_seeded_stacks_come_back_with_their_field_managers(hub, ns, unwind, kubectl, helm, tmp_path, state):
    api = hub.api
    group = f"{m.unique()}.example.com"
    install_crds(hub, m.crd(group, "Widget"))
    for seed in SEEDS:
        random_stack(random.Random(seed), api, ns, group, f"s{seed}")
    api.apply(m.service_account("default", ns, imagePullSecrets=[{"name": "registry"}]), "kubectl")
    kubectl("apply", "-f", "-", stdin=yaml.safe_dump(m.secret("client-side", ns, {"key": "value"})))
    kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump(with_variables("applied", ns, A="1", B="1")))
    chart = write_chart(tmp_path / "web", with_variables("charted", ns, A="1", DB_PASSWORD="1"))
    helm("install", "web", chart, "-n", ns)
    objects = [m.namespace(ns), *everything_in(kubectl, ns)]
    before = Snapshot((hub, obj) for obj in objects)

    unwind("delete", f"namespace/{ns}", "--yes")
    assert len(before.missing()) == len(objects) > 40
    unwind("restore", "last", "--yes")

    before.assert_as_it_was()
    assert len(everything_in(kubectl, ns)) == len(objects) - 1
    kubectl("apply", "--server-side", "-f", "-", stdin=yaml.safe_dump(with_variables("applied", ns, A="2")))
    helm("upgrade", "web", write_chart(chart, with_variables("charted", ns, A="2")), "-n", ns)
    for name in ("applied", "charted"):
        (container,) = api.get(m.deployment(name, ns))["spec"]["template"]["spec"]["containers"]
        assert container["env"] == [{"name": "A", "value": "2"}]


def test_an_author_s_finalizer_comes_back_and_a_controller_s_does_not(hub, ns, unwind, slow_finalizer):
    authors, controllers = slow_finalizer(hub, ns, 0), slow_finalizer(hub, ns, 0)
    obj = hub.api.apply(m.configmap("app", ns, data={"k": "v"}, finalizers=[authors]), "kubectl")
    hub.api.set_finalizers(obj, [authors, controllers], "operator")

    unwind("delete", f"{ns}/cm/app", "--yes")
    unwind("restore", "last", "--yes")

    assert hub.api.get(obj)["metadata"]["finalizers"] == [authors]


# Each chart's own values, and the one that is changed by an upgrade.
CHARTS = {
    "redis": ((), "master.resourcesPreset=small"),
    "postgresql": ((), "primary.resourcesPreset=small"),
    "rabbitmq": ((), "resourcesPreset=small"),
    "nginx": ((), "resourcesPreset=small"),
    "cert-manager": (("crds.enabled=true", "crds.keep=false"), "global.logLevel=4"),
    "argo-cd": (("crds.keep=false",), "server.replicas=2"),
    "argo-workflows": (("crds.keep=false", "crds.full=false"), "server.replicas=2"),
    "argo-rollouts": (("keepCRDs=false",), "controller.replicas=1"),
    "ingress-nginx": (("controller.service.type=NodePort",), "controller.replicaCount=2"),
    "kube-state-metrics": ((), "replicas=2"),
    "alertmanager": ((), "replicaCount=2"),
    "prometheus-node-exporter": ((), "revisionHistoryLimit=3"),
}


@pytest.fixture
def chart(name):
    if not (folder := os.environ.get("UNWIND_CHARTS")):
        pytest.skip("UNWIND_CHARTS does not name a folder of public Helm charts")
    return Path(folder).absolute() / name


@pytest.mark.parametrize("name", CHARTS)
def test_a_public_chart_can_be_upgraded_after_an_undo(name, chart, hub, ns, helm, unwind, controller):
    values, change = CHARTS[name]
    release = ("demo", "-n", ns)
    Kubelet(hub, ns, controller)
    helm("install", "demo", chart, "-n", ns, *(f"--set={value}" for value in values))
    rendered = [obj for obj in yaml.safe_load_all(helm("get", "manifest", *release).stdout) if obj]
    installed = [hub.api.get(obj | {"metadata": {"namespace": ns} | obj["metadata"]}) for obj in rendered]
    records = hub.api.list("v1", "Secret", ns, "owner=helm")
    before = Snapshot((hub, obj) for obj in (*installed, *records))
    listed = helm("list", "-n", ns, "-o", "json").json()

    steps = unwind("delete", "--helm-release", *release, "--yes", "-o", "json").json()["steps"]
    # A database's password stays with the claims that its StatefulSet leaves.
    kept = [step["ref"] for step in steps if step["action"] == "keep" and "/secret/" in step["ref"]]
    assert len(before.missing()) == len(installed) + len(records) - len(kept)
    unwind("restore", "last", "--yes")

    before.assert_as_it_was()
    assert helm("list", "-n", ns, "-o", "json").json() == listed
    specs = _specs(hub, installed)
    helm("upgrade", "demo", chart, "-n", ns, "--reuse-values", f"--set={change}")
    assert _specs(hub, installed) != specs
    helm("rollback", *release)
    assert _specs(hub, installed) == specs
    helm("uninstall", *release)
    wait_for(lambda: len(before.missing()) == len(installed) + len(records), "the release's objects to go")


def _specs(hub, objects):
    workloads = (obj for obj in objects if obj["kind"] in ("Deployment", "StatefulSet", "DaemonSet"))
    return json.dumps([hub.api.get(obj)["spec"] for obj in workloads], sort_keys=True)
