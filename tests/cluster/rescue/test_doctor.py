"""The states in which plain kubectl leaves the field cases, and what the printed remedies do about them."""

from orchestrator.core.model.references import Ref
from orchestrator.core.model.stamps import STAMP_ANNOTATION, StoredStamp
from tests.support import installs, volumes, wait_for
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.backends import delete_webhook
from tests.support.cluster import create_namespace, install_crds, wait_gone
from tests.support.daemon import install_unwind
from tests.support.operator_stack import OperatorStack
from tests.support.running_operator import install, report_ready, wait_stopped
from tests.support.sandbox.controller import clears_finalizer

GATEWAYS, RDS = "gateway.networking.k8s.io", "rds.services.k8s.aws"


def causes(findings):
    return {(each["stage"], each["reason"], each["ref"]) for each in findings}


def test_what_outlived_its_controller_or_its_backend(
    private_plane, kubeconfig, doctor, follow, start_deleting, writes, unwind
):
    plane = private_plane()
    api, there = plane.api, {"kubeconfig": kubeconfig(plane)}
    ops, shop, system = (create_namespace(plane, name) for name in ("ops", "shop", "system"))

    # kustomize-controller#301: the CRD and its operator went before the resources.
    flux = OperatorStack(ops, "flux.example.com")
    install(plane, flux)
    widgets = [flux.widget(f"w{n}", shop, finalizers=[flux.finalizer]) for n in range(30)]
    widgets = [api.apply(each) for each in widgets]
    # karpenter-provider-aws#4223: the controller went before its Node, and the driver before its volume.
    node = api.create(m.manifest("v1", "Node", "spot", finalizers=["karpenter.sh/termination"]))
    driver = [api.apply(each) for each in volumes.driver(system)]
    lost = {"metadata": {"name": "data", "namespace": shop, "uid": "gone"}}
    disk = api.create(volumes.volume("erased", lost, finalizers=[volumes.ERASE_FINALIZER]))
    retained = api.create(volumes.volume("retained", lost, "Retain"))
    # kubernetes#110720: a conversion webhook with no backend.
    crd = m.crd("convert.example.com", "Gadget")
    client = {"clientConfig": {"service": {"namespace": ops, "name": "convert"}}, "conversionReviewVersions": ["v1"]}
    install_crds(plane, crd)
    api.patch(crd, {"spec": {"conversion": {"strategy": "Webhook", "webhook": client}}})
    # helm-charts#2726 and kyverno#5355: a fail-closed webhook outlived its backend.
    hook = delete_webhook(plane, "victoria", "configmaps", service=m.service("hook", ops))
    hook["webhooks"][0]["objectSelector"] = {"matchLabels": {"checked": "yes"}}
    api.create(hook)
    api.create(m.configmap("checked", shop, labels={"checked": "yes"}))
    # kube-prometheus#275: an APIService outlived its Service.
    api.create(m.api_service("metrics.example.com", m.service("adapter", ops)))
    # A run was killed after its target went, and before that target's part did.
    part = api.create(m.configmap("part", system))
    stamp = StoredStamp(Ref("deployment.apps", "web", system), "gone", "gone", on=part["metadata"]["uid"])
    api.patch(part, {"metadata": {"annotations": {STAMP_ANNOTATION: stamp.encode()}}})

    start_deleting(
        flux.crd, *flux.operator, node, driver[0], disk, m.namespace(shop), kubeconfig=kubeconfig(plane, user="admin")
    )
    wait_for(lambda: all("deletionTimestamp" in api.get(each)["metadata"] for each in widgets), "the CRD's cascade")
    wait_for(lambda: api.get(retained)["status"]["phase"] == "Released", "the volume to be released")
    # With `--older-than 0`, a Pod that is still stopping counts as stuck.
    for deployment in (flux.deployment, driver[0]):
        wait_stopped(plane, deployment)
    findings = doctor(**there)
    assert causes(findings) == {
        ("Stuck", "ControllerGone", "shop/widget.flux.example.com/w0"),
        ("Stuck", "ControllerGone", "node/spot"),
        ("Stuck", "ControllerGone", "persistentvolume/erased"),
        ("Stuck", "DeadWebhook", "validatingwebhookconfiguration.admissionregistration.k8s.io/victoria"),
        ("Stuck", "DeadAPIService", "apiservice.apiregistration.k8s.io/v1.metrics.example.com"),
        ("WillStick", "DeadWebhook", "customresourcedefinition.apiextensions.k8s.io/gadgets.convert.example.com"),
        ("LeftBehind", "ReleasedVolume", "persistentvolume/retained"),
        ("LeftBehind", "UnfinishedRun", "system/configmap/part"),
    }
    assert findings[0]["count"] == len([*widgets, flux.crd, shop])
    text = unwind("doctor", "--older-than", "0", expect=1, **there).stdout
    assert all(f"-> {each['remedy']}\n" in text for each in findings)
    assert "Stuck" not in {each["stage"] for each in doctor("--older-than", "5m", **there)}
    assert writes() == []

    for finding in findings:
        follow(finding["remedy"], **there)
    wait_gone(plane, *widgets, flux.crd, node, disk, retained, part, m.namespace(shop))
    assert doctor(**there) == []


def test_what_a_running_operator_lacks(private_plane, kubeconfig, doctor, follow, start_deleting, controller):
    plane = private_plane()
    api, there = plane.api, {"kubeconfig": kubeconfig(plane)}
    ops, shop, azure = (create_namespace(plane, name) for name in ("ops", "shop", "azure"))
    stack, kinds = (
        OperatorStack(ops, "acme.io"),
        (p.HELM_RELEASE, p.RELEASE, p.RELEASE_CONFIG, p.OBJECT, p.OBJECT_CONFIG),
    )
    crds = [*(kind.crd() for kind in kinds), m.crd(RDS, "DBInstance"), m.crd(GATEWAYS, "Gateway")]
    crds.append(m.crd(GATEWAYS, "GatewayClass", namespaced=False))
    for crd in crds:
        crd["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    install_crds(plane, *crds)
    install(plane, stack)
    api.apply(m.binding(api.apply(m.role("all", groups=[crd["spec"]["group"] for crd in crds])), stack.account))
    report_ready(plane, stack.deployment)
    held = {"finalizers": [stack.finalizer]}

    secrets = [m.secret(name, shop) for name in ("kubeconfig", "cluster")]
    config, gateway_class = (
        p.provider_config(p.OBJECT_CONFIG, "objects"),
        m.manifest(f"{GATEWAYS}/v1", "GatewayClass", "lb"),
    )
    release_config = api.apply(p.provider_config(p.RELEASE_CONFIG, "releases", secrets[1]))
    needs = {
        "shop/secret/kubeconfig": secrets[0],
        "shop/secret/cluster": secrets[1],
        f"providerconfig.{config['apiVersion'].partition('/')[0]}/objects": config,
        f"gatewayclass.{GATEWAYS}/lb": gateway_class,
    }
    dependents = [
        # flux2#4340, provider-helm#115, crossplane#5849 and aws-application-networking-k8s#115
        p.HELM_RELEASE("app", shop, {"kubeConfig": {"secretRef": {"name": "kubeconfig"}}}),
        p.managed(p.RELEASE, "app", config=release_config),
        p.managed(p.OBJECT, "app", config=config),
        m.manifest(f"{GATEWAYS}/v1", "Gateway", "app", shop, spec={"gatewayClassName": "lb"}),
    ]
    # community#2436, and azure-service-operator#4679, whose credentials no field names.
    database = m.manifest(f"{RDS}/v1", "DBInstance", "db", shop, spec={"deletionProtection": True}, **held)
    unnamed = stack.widget("unnamed", azure, **held)
    for obj in (*needs.values(), *dependents, database, unnamed, stack.credentials(azure)):
        api.apply(obj)
    for obj in dependents:
        api.patch(obj, {"metadata": held})
    assert doctor(**there) == []

    start_deleting(*needs.values(), *dependents, database, m.namespace(azure), **there)
    wait_for(lambda: "deletionTimestamp" in api.get(unnamed)["metadata"], "the Namespace's cascade")
    wait_gone(plane, stack.credentials(azure))
    found = {each["ref"]: each for each in doctor(**there)}
    reasons = ["MissingCredentials"] * 2 + ["MissingDependency"] * 2
    assert {ref: each["reason"] for ref, each in found.items()} == dict(zip(needs, reasons, strict=True)) | {
        f"shop/dbinstance.{RDS}/db": "DeletionProtection",
        "azure/widget.acme.io/unnamed": "Finalizer",
    }
    assert "any Secret that its controller reads there is gone" in found["azure/widget.acme.io/unnamed"]["message"]

    # The operator finishes with an object only while what that object needs exists.
    clear = clears_finalizer(plane.client("operator"), stack.finalizer, 0)
    for obj, need in zip(dependents, needs.values(), strict=True):
        controller(plane, obj["apiVersion"], obj["kind"], lambda obj, need=need: clear(obj) if api.find(need) else 0.1)
    for ref, need in needs.items():
        assert found[ref]["remedy"].startswith("create it again")
        api.apply(need)
    follow(found["azure/widget.acme.io/unnamed"]["remedy"], **there)
    wait_gone(plane, *dependents, unnamed, m.namespace(azure))
    [left] = doctor(**there)
    assert left["remedy"] == "switch the protection off at the provider itself"


def test_a_stopped_operator_as_an_administrator_and_a_tenant_see_it(
    hub, ns, doctor, follow, start_deleting, unwind, kubeconfig, controller
):
    install_unwind(hub)
    stack = OperatorStack(ns, f"{ns}.example.com")
    install(hub, stack)
    hub.api.patch(stack.deployment, {"spec": {"replicas": 0}})
    wait_stopped(hub, stack.deployment)
    start_deleting(widget := hub.api.apply(stack.widget(finalizers=[stack.finalizer])))
    hub.api.create(m.binding(hub.api.create(m.role("tenant", ns)), "alice"))
    [finding] = doctor("-n", ns)
    assert (finding["reason"], finding["objects"]) == ("ControllerNotReady", [f"{ns}/widget.{stack.group}/widget"])

    report = unwind(
        "doctor", "--older-than=0", "-o", "json", kubeconfig=kubeconfig(user="alice", namespace=ns), expect=1
    )
    [partial] = report.json()["findings"]
    assert (partial["reason"], partial["objects"]) == ("Finalizer", finding["objects"])
    assert "cannot be looked for" in partial["message"]
    assert any(f"outside {ns}" in note for note in report.json()["unchecked"])

    clear = clears_finalizer(hub.client("operator"), stack.finalizer, 0)
    scaled = lambda obj: clear(obj) if hub.api.get(stack.deployment)["spec"]["replicas"] else 0.1  # noqa: E731
    controller(hub, stack.api_version, "Widget", scaled, ns)
    follow(finding["remedy"])
    wait_gone(hub, widget)
    assert doctor("-n", ns) == []


def test_healthy_installs_have_no_finding(private_plane, kubeconfig, ecosystem, doctor, controller):
    # With no controller manager, a workload keeps the status that it is given.
    plane = private_plane(controllers=False)
    for name in ("postgres", "kafka"):
        plane.api.create(m.namespace(name))
    installs.zalando_postgres(plane, ecosystem, "postgres")
    installs.strimzi(plane, ecosystem, "kafka", controller)
    installs.longhorn(plane, ecosystem, controller)
    assert {each["reason"] for each in doctor(kubeconfig=kubeconfig(plane))} == {"ControllerNotReady"}

    for kind, status in (("Deployment", {"replicas": 1, "readyReplicas": 1}), ("DaemonSet", {"numberReady": 1})):
        for workload in plane.api.list("apps/v1", kind):
            plane.api.patch(workload, {"status": status}, "status")
    assert doctor(kubeconfig=kubeconfig(plane)) == []
