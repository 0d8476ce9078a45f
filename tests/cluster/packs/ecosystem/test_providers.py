"""Consent, orphaning and deletion protection, judged by what is left in a stand-in cloud."""

import base64
import signal

import pytest
import yaml

from tests.support import manifests as m
from tests.support import providers, wait_for
from tests.support import providers_manifests as p
from tests.support.cluster import install_crds, wait_for_collector

pytestmark = pytest.mark.usefixtures("served", "remnants_crd")

KINDS = [p.BUCKET, p.LOCAL_BUCKET, p.RDS, p.SQL_ROLE, p.DB_INSTANCE, p.GOOGLE_BUCKET, p.AZURE_ACCOUNT]
PROTECTED = {"region": "eu-west-1", "instanceClass": "db.t4g.micro", "deletionProtection": True}
ORPHAN = {"unwind.dev/policy": "Orphan"}


@pytest.fixture(scope="module")
def remnants_crd(hub, pytestconfig):
    install_crds(hub, yaml.safe_load((pytestconfig.rootpath / "deploy/crds/remnants.yaml").read_text()))


def reported(plane, obj):
    return wait_for(lambda: plane.api.get(obj).get("status", {}).get("conditions"), "the provider to report")


def test_a_namespace_with_a_claim_and_a_bucket_goes_only_with_consent(hub, ns, create, run, order, writes, unwind):
    credentials = create(m.secret("aws", ns))
    provider = run(p.LOCAL_BUCKET, providers.Crossplane(hub, needs=[credentials, m.namespace(ns)]))
    claim, bucket = create(m.pvc("data", ns)), create(p.managed(p.LOCAL_BUCKET, "photos", ns))
    reported(hub, bucket)

    refusal = unwind("delete", f"namespace/{ns}", "--yes", expect=3).output
    assert all(word in refusal for word in ("persistentvolumeclaim/data", "photos", "--destroy"))
    assert (writes(), list(provider.cloud)) == ([], ["photos"])

    unwind("delete", f"namespace/{ns}", "--yes", "--delete-data")
    order.assert_order(bucket, credentials)
    order.wait_gone(claim)
    assert provider.cloud == {}


def test_each_providers_own_switch_is_set_before_the_delete(hub, ns, create, run, order, writes, unwind):
    cloud, region = {}, {"region": "eu-west-1"}
    overriding = {"deletionPolicy": "Orphan", "managementPolicies": ["Observe", "Create", "Update", "Delete"]}
    finalized = {"annotations": ORPHAN, "finalizers": ["example.com/cloud"]}
    for kind, provider in [
        (p.BUCKET, providers.Crossplane),
        (p.RDS, providers.Crossplane),
        (p.DB_INSTANCE, providers.Ack),
        (p.GOOGLE_BUCKET, providers.ConfigConnector),
        (p.AZURE_ACCOUNT, providers.Azure),
    ]:
        run(kind, provider(hub, cloud))
    objects = [
        create(p.managed(p.BUCKET, "plain", None, region, annotations=ORPHAN)),
        create(p.managed(p.BUCKET, "overridden", None, region, spec=overriding, annotations=ORPHAN)),
        create(p.managed(p.RDS, "namespaced", ns, PROTECTED, annotations=ORPHAN)),
        create(p.db_instance("ack", ns, annotations=ORPHAN)),
        create(p.GOOGLE_BUCKET("google", ns, **finalized)),
        create(p.AZURE_ACCOUNT("azure", ns, **finalized)),
    ]
    wait_for(lambda: len(cloud) == len(objects), "the resources to exist")

    unwind("delete", "-f", "-", "--yes", stdin=yaml.safe_dump_all(objects))

    assert len(cloud) == len(objects)
    assert cloud["namespaced"]["protected"]
    remnants = unwind("remnants", "list").stdout
    for obj in objects:
        name = obj["metadata"]["name"]
        order.wait_gone(obj)
        *earlier, delete = [write for write in writes() if write.name == name and write.status < 300]
        assert ({write.verb for write in earlier}, delete.verb) == ({"patch"}, "delete")
        # So the DELETE cannot land on a version in which someone has switched it back.
        assert "resourceVersion" in delete.body["preconditions"]
        assert name in remnants


def protected_instance(kind, ns):
    if kind is p.DB_INSTANCE:
        return p.db_instance("db", ns, {"deletionProtection": True})
    return p.managed(p.RDS, "db", ns, {**PROTECTED, "skipFinalSnapshot": True})


@pytest.mark.parametrize(
    ("kind", "stand_in"), [(p.RDS, providers.Crossplane), (p.DB_INSTANCE, providers.Ack)], ids=["crossplane", "ack"]
)
def test_protection_is_lifted_and_observed_before_the_delete(kind, stand_in, hub, ns, create, run, writes, unwind):
    """aws-controllers-k8s/community#2436. A DELETE sent within the provider's 2 s would hang for good."""
    provider = run(kind, stand_in(hub, delay=2))
    reported(hub, instance := create(protected_instance(kind, ns)))
    command = ("delete", f"{ns}/{kind.resource}/db", "--yes", "--delete-data", "--timeout", "90s")

    refusal = unwind(*command, expect=3).output
    assert "--lift-protection" in refusal
    assert "no final snapshot" in refusal
    assert writes() == []

    unwind(*command, "--lift-protection")
    assert (provider.cloud, hub.api.find(instance)) == ({}, None)


def test_ctrl_c_puts_the_protection_back(hub, ns, create, run, order, writes, unwind):
    provider = run(p.RDS, providers.Crossplane(hub, delay=600))
    reported(hub, instance := create(protected_instance(p.RDS, ns)))

    running = unwind.start("delete", f"{ns}/{p.RDS.resource}/db", "--yes", "--delete-data", "--lift-protection")
    wait_for(lambda: not provider.protection(hub.api.get(instance)), "the protection to be switched off")
    assert running.stop(signal.SIGINT) != 0

    now = hub.api.get(instance)
    assert (now["spec"], now["metadata"].get("annotations", {})) == (instance["spec"], {})
    assert writes.deletes() == []
    order.assert_untouched(instance)


def test_an_orphaned_role_keeps_its_password_and_is_adopted_elsewhere(
    hub, edge, ns, edge_ns, definitions, create, run, order, unwind, kubectl
):
    [definition] = definitions(p.SQL_ROLE)
    install_crds(edge, definition)
    wait_for_collector(hub, definition, spec={"forProvider": {}})
    server = run(p.SQL_ROLE, providers.StubbornCrossplane(hub)).cloud
    secret = m.secret("app-password", ns)
    reported(hub, role := create(p.managed(p.SQL_ROLE, "app", secret=secret)))
    before, password = hub.api.get(secret), server["app"]["password"]

    unwind("delete", f"{p.SQL_ROLE.resource}/app", "--orphan", p.SQL_ROLE.resource, "--yes")

    order.wait_gone(role)
    [kept] = hub.api.list("v1", "Secret", ns)
    assert (kept["metadata"]["name"], kept["data"], kept["type"]) == ("app-password", before["data"], before["type"])
    assert not kept["metadata"].get("ownerReferences")
    assert before["data"]["password"] not in unwind("remnants", "export").output

    exported = unwind("remnants", "export", "--with-secrets").stdout
    kubectl("--context", "edge", "apply", "-f", "-", stdin=exported)
    run(p.SQL_ROLE, providers.Crossplane(edge, server), edge)
    reported(edge, role)
    adopted = edge.api.get(secret)
    assert base64.b64decode(adopted["data"]["password"]) == password == server["app"]["password"]
    assert adopted["metadata"]["ownerReferences"][0]["uid"] == edge.api.get(role)["metadata"]["uid"]
