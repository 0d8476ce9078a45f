"""A request from `--submit` to `restore`, with a tenant's rights throughout."""

import base64
import gzip
import json

from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import API_VERSION, wait_phase

KEY = "v1.json.gz"


def files(hub, namespace, part="receipt,manifests"):
    chunks = hub.api.list("v1", "Secret", namespace, labels=f"unwind.dev/backup-part in ({part})")
    return [(each, gzip.decompress(base64.b64decode(each["data"][KEY])).decode()) for each in chunks]


def plant(hub, secret, text):
    """Replaces a file, as anyone who may write Secrets in the namespace can."""
    metadata = {key: secret["metadata"][key] for key in ("name", "namespace", "labels", "annotations")}
    hub.api.delete(secret)
    hub.api.create(secret | {"metadata": metadata, "data": {KEY: base64.b64encode(gzip.compress(text)).decode()}})


def test_submit_and_restore_with_a_tenants_own_rights(hub, ns, tenant, daemon, daemon_ns, unwind, kubeconfig):
    alice, other = kubeconfig(hub, user="alice"), create_namespace(hub)
    tenant.grant("narrow", ["get", "delete"], ["configmaps", "persistentvolumeclaims"])
    tenant.grant("narrow", ["create", "delete"], ["secrets"])
    tenant.grant("narrow", ["patch"], ["*"], ["hidden-part"])
    app = hub.api.apply(m.configmap("app", ns, data={"colour": "green"}))
    hub.api.apply(m.secret("hidden-part", ns, {"password": "s3cr3t"}, owner=app, controller=True))
    disk = hub.api.apply(m.pvc("disk", ns))
    claim = {"namespace": ns, "name": "disk", "uid": disk["metadata"]["uid"]}
    spec = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadOnlyMany"], "hostPath": {"path": "/hidden"}}
    hub.api.apply(m.manifest("v1", "PersistentVolume", m.unique("hidden"), spec=spec | {"claimRef": claim}))
    running = daemon(leaseSeconds=2)

    def submit(*arguments, **options):
        return unwind("delete", "-n", ns, *arguments, "--submit", "--yes", "-o", "json", kubeconfig=alice, **options)

    assert "--service-account" in submit("cm/app", expect=2).stderr
    name = json.loads(submit("cm/app", "--service-account=narrow", "--backup-secrets").stdout)["teardownrequest"]
    wait_phase(hub, m.named(API_VERSION, "TeardownRequest", name, ns), "Completed")
    assert hub.api.find(app) is None
    [(chunk, manifests)] = files(hub, ns, "manifests")
    wait_phase(hub, tenant.request("pvc/disk", account="narrow"), "Completed")
    stored = "".join(text for _, text in files(hub, ns))
    assert f"{ns}/configmap/app" in stored and f"{ns}/persistentvolumeclaim/disk" in stored
    system = hub.api.get(m.namespace("kube-system"))["metadata"]["uid"]
    for secret in ("hidden", base64.b64encode(b"s3cr3t").decode(), daemon_ns, system, "127.0.0.1"):
        assert secret not in stored
    assert files(hub, daemon_ns) == []

    restore = ("restore", f"teardownrequest/{name}", "-n", ns, "--yes")
    unwind(*restore, kubeconfig=alice)
    assert hub.api.get(app)["data"] == {"colour": "green"}

    # An administrator who restores a backup that a tenant wrote lends it no rights elsewhere.
    plant(hub, chunk, manifests.replace(ns, other).encode())
    assert "outside its namespace" in unwind(*restore, expect=3).stderr
    assert hub.api.find(m.configmap("app", other)) is None

    # Only Secrets of the backups' own type expire, whatever labels another has.
    decoy = m.secret("decoy", ns, labels=chunk["metadata"]["labels"], annotations=chunk["metadata"]["annotations"])
    hub.api.create(decoy)
    running.process.kill()
    daemon(backupDays=1.5e-5)
    wait_for(lambda: hub.api.find(chunk) is None, "the backup to expire")
    assert hub.api.find(decoy)
