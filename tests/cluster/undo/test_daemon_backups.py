"""A Teardown's backup and receipt."""

import base64
import random
import time
from datetime import datetime

import pytest
import yaml

from orchestrator.sandbox.errors import ApiError
from tests.cluster.daemon.api.reader import Reader
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import teardown, wait_phase
from tests.support.paths import ROOT
from tests.support.snapshots import Snapshot


def receipt(hub, running, name):
    return Reader(running.url, hub.tokens["admin"]).get(f"teardowns/{name}/receipt")


def stored(hub, running, part):
    return hub.api.list("v1", "Secret", running.namespace, f"unwind.dev/backup-part={part}")


def test_a_backup_survives_a_failover_and_its_teardown_and_then_expires(hub, ns, daemon, unwind, kubeconfig):
    api, rng = hub.api, random.Random(1)
    noise = [{"noise": base64.b32encode(rng.randbytes(400_000)).decode()} for _ in range(3)]
    big = api.create_all(m.configmap(f"big{n}", ns, data=data) for n, data in enumerate(noise))
    last = api.create(m.secret("last", ns, {"password": "hunter2"}))
    slow = api.create(m.configmap("slow", ns, depends_on="secret/last", finalizers=["example.com/hold"]))
    before = Snapshot((hub, obj) for obj in (*big, last, slow))
    first = daemon(guard="Enforce")
    request = api.create(teardown(*(f"{ns}/cm/big{n}" for n in range(3)), f"{ns}/cm/slow", f"{ns}/secret/last"))
    name = request["metadata"]["name"]
    wait_for(lambda: len(before.missing()) == 3, "the first to go")
    first.process.stop()
    api.patch(slow, {"metadata": {"finalizers": None}})
    second = daemon()
    wait_phase(hub, request, "Completed")

    assert len(stored(hub, second, "manifests")) == 2
    assert len(stored(hub, second, "receipt")) == 1
    unwind(
        "restore", f"teardown/{name}", "-n", second.namespace, "--yes", kubeconfig=kubeconfig(user="alice"), expect=3
    )
    unwind("restore", f"teardown/{name}", "--dry-run")
    api.delete(request)
    found = receipt(hub, second, name)
    assert (found["result"], found["counts"], found["requester"]) == ("done", {"deleted": 5}, "unknown")
    # What went while no daemon ran has no time, since nobody saw it go.
    assert f"{ns}/secret/last" in [each["ref"] for each in found["objects"] if "time" in each]
    unwind(*found["restore"].split()[1:], "--yes")
    before.assert_as_it_was()

    second.process.stop()
    third = daemon(guard="Enforce", backupDays=1.5e-6)
    wait_for(lambda: not api.list("v1", "Secret", third.namespace, "unwind.dev/backup"), "the backup to expire")


def test_signatures_cannot_be_forged_and_a_failed_backup_blocks(hub, ns, daemon, unwind):
    api = hub.api
    objects = api.create_all(m.configmap(name, ns) for name in ("early", "signed", "large"))
    running = daemon(backupMebibytes=0.01)
    claim = {"annotations": {"unwind.dev/requested-by": "alice"}}
    early = teardown(f"{ns}/cm/early", approval="Manual")
    early = api.create(early | {"metadata": early["metadata"] | claim})
    install = yaml.safe_load_all((ROOT / "deploy/manifests/unwind.yaml").read_text())
    pair = [api.create(obj) for obj in install if obj and obj["metadata"]["name"] == "unwind-signatures"]

    api.patch(objects[2], {"data": {"noise": base64.b32encode(random.randbytes(20_000)).decode()}})
    large = api.create(teardown(f"{ns}/cm/large"))
    assert "backupMebibytes" in wait_phase(hub, large, "Blocked")["message"]
    assert api.find(objects[2])
    assert Reader(running.url).metric("unwind_backup_failures_total") > 0
    api.patch(large, {"spec": {"backup": "None"}})
    wait_phase(hub, large, "Completed")
    assert receipt(hub, running, large["metadata"]["name"])["counts"] == {"deleted": 1}

    # A policy counts once it has had time to take effect.
    installed = datetime.fromisoformat(pair[1]["metadata"]["creationTimestamp"]).timestamp()
    wait_for(lambda: time.time() > installed + 3)
    forged = teardown(f"{ns}/cm/signed")
    with pytest.raises(ApiError, match="your own user name"):
        api.create(forged | {"metadata": forged["metadata"] | claim})
    digest = wait_phase(hub, early, "AwaitingApproval")["digest"]
    approval = {"annotations": {"unwind.dev/approved-by": f"{digest} bob"}}
    with pytest.raises(ApiError, match="your own user name"):
        api.patch(early, {"metadata": approval, "spec": {"approvedDigest": digest}})
    api.patch(early, {"spec": {"approvedDigest": digest}})
    name = unwind("delete", f"{ns}/cm/signed", "--submit", "--yes", "-o", "json").json()["teardown"]
    for request, user in ((early, "unknown"), (teardown(name=name), "unwind")):
        wait_phase(hub, request, "Completed")
        found = receipt(hub, running, request["metadata"]["name"])
        assert (found["requester"], found["approver"]) == (user, user)


def test_an_edit_is_saved_although_the_guard_relabels_the_object_after_it(hub, ns, daemon, unwind):
    api = hub.api
    edited, untouched = (api.create(m.configmap(name, ns, data={"k": "old"})) for name in ("edited", "untouched"))
    slow = api.create(m.configmap("slow", ns, depends_on="cm/edited, cm/untouched", finalizers=["example.com/hold"]))
    running = daemon(guard="Enforce")
    wait_for(lambda: len(api.list("v1", "ConfigMap", ns, "unwind.dev/held")) == 2, "the holds")
    request = api.create(teardown(*(f"{ns}/cm/{name}" for name in ("slow", "edited", "untouched"))))
    wait_for(lambda: "deletionTimestamp" in api.get(slow)["metadata"], "the first DELETE")
    api.patch(edited, {"data": {"k": "new"}})
    api.patch(slow, {"metadata": {"finalizers": None}})
    wait_phase(hub, request, "Completed")

    unwind("restore", f"teardown/{request['metadata']['name']}", "-n", running.namespace, "--yes")
    assert [api.get(each)["data"]["k"] for each in (edited, untouched)] == ["new", "old"]
