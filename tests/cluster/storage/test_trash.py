"""A volume's bytes come back from the trash, and are gone from the disk after a purge."""

import asyncio
import json
import os
import time
from dataclasses import replace
from urllib.request import urlopen

import pytest

from orchestrator.core.explain.causes import Why
from orchestrator.sandbox.kubeconfig import write_kubeconfig
from tests.cluster.packs.helpers import refs
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.charts import Kubelet, hook, marked, stored_release
from tests.support.cluster import install_crds
from tests.support.daemon import install_unwind, teardown, wait_phase
from tests.support.kube import Relay
from tests.support.remedies import remedy_for
from tests.support.terminal import at_the_prompt

MARK = "unwind.dev/trash"


def states(unwind):
    return {row["claim"].partition("/")[2]: row["state"] for row in unwind("purge", "--dry-run", "-o", "json").json()}


def test_a_namespace_goes_and_comes_back_with_its_bytes(hub, ns, any_storage, unwind):
    storage = any_storage(hub)
    claim = storage.claim("data", ns, b"rows")
    volume = storage.volume(claim)
    before = hub.api.get(volume)["metadata"]["annotations"]

    refusal = unwind("delete", f"ns/{ns}", "--yes", expect=3).prose
    assert refusal.index("--yes --trash 7d") < refusal.index("--yes --destroy persistentvolumeclaim")
    assert "needs a whole backup" in unwind("plan", f"ns/{ns}", "--trash=7d", "--no-backup", expect=2).prose

    run = unwind("delete", f"ns/{ns}", "--trash=7d", "--yes")
    assert not hub.api.find(m.namespace(ns))
    assert "nothing was erased" in unwind("purge", "--yes").stdout
    assert (states(unwind), storage.read(volume)) == ({"data": "Waiting"}, b"rows")

    unwind(*run.undo_arguments, "--yes")
    back = storage.volume(claim)
    assert back["metadata"]["uid"] == volume["metadata"]["uid"]
    assert (back["spec"]["persistentVolumeReclaimPolicy"], back["metadata"]["annotations"]) == ("Delete", before)
    assert storage.read(back) == b"rows"


@remedy_for(Why.TRASH_OVERDUE)
def test_a_purge_erases_only_what_nobody_has_touched(hub, ns, any_storage, unwind, advice):
    storage = any_storage(hub)
    claims = {name: storage.claim(name, ns, name.encode()) for name in ("due", "reserved", "edited", "protected")}
    volumes = {name: storage.volume(claim) for name, claim in claims.items()}
    run = unwind("delete", *refs(*claims.values()), "--trash=1s", "--yes")
    wait_for(lambda: set(states(unwind).values()) == {"Due"}, "the volumes to be due")

    mark = json.loads(hub.api.get(volumes["edited"])["metadata"]["annotations"][MARK])
    hub.api.patch(volumes["edited"], {"metadata": {"annotations": {MARK: json.dumps(mark | {"run": "other"})}}})
    hub.api.patch(volumes["reserved"], {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}})
    hub.api.patch(volumes["protected"], {"metadata": {"annotations": {"unwind.dev/policy": "Protect"}}})
    remedy = advice.finding(Why.TRASH_OVERDUE)
    assert "add --yes" in advice.follow(remedy, expect=2)
    assert "Erased 1 volume." in advice.follow(f"{remedy} --yes")

    contents = {name: storage.read(volume) for name, volume in volumes.items()}
    assert contents == {"due": None, "reserved": b"reserved", "edited": b"edited", "protected": b"protected"}
    assert "persistentvolumeclaim/due" in unwind(*run.undo_arguments, "--yes", expect=4).prose


async def test_a_purge_whose_reply_is_lost_does_not_say_that_the_volume_stays(hub, ns, storage, unwind, tmp_path):
    driver = storage(hub)
    claim = driver.claim("data", ns, b"rows")
    volume = driver.volume(claim)
    unwind("delete", *refs(claim), "--trash=1s", "--yes")
    wait_for(lambda: states(unwind) == {"data": "Due"}, "the volume to be due")
    async with Relay(hub) as relay:
        relay.only = "PATCH"
        relay.faults = ["lose"]
        relayed = write_kubeconfig(tmp_path / "kubeconfig", {"hub": replace(hub.context("unwind"), server=relay.url)})
        result = await asyncio.to_thread(unwind, "purge", "--yes", kubeconfig=relayed, expect=None)
    assert not relay.faults
    # Which of the two it says depends on whether the watch has shown the change by then.
    assert ("Erased 1 volume." if result.code == 0 else "perhaps erased") in result.stdout
    assert "not erased" not in result.stdout
    wait_for(lambda: driver.read(volume) is None, "the driver to erase the volume")


def test_the_second_question_offers_the_trash_and_the_backup_outlasts_pruning(
    hub, ns, storage, kubeconfig, unwind, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    driver = storage(hub)
    claim = driver.claim("data", ns, b"rows")
    volume = driver.volume(claim)
    slow = hub.api.create(m.configmap("slow", ns, depends_on="pvc/data", finalizers=["example.com/hold"]))
    unwind("delete", *refs(claim, slow), "--delete-data", "--timeout=1s", "--yes", expect=1)
    hub.api.set_finalizers(hub.api.get(slow), [])
    with at_the_prompt(kubeconfig(), "delete", *refs(claim, slow)) as terminal:
        terminal.type("y\n")
        wait_for(lambda: terminal.shows("[t/y/N]"), "the second question")
        terminal.type("t\n")
        wait_for(lambda: terminal.shows("Trashed") and terminal.screen.count(b"Go ahead?") == 2, "the new plan")
        terminal.type("y\n")
        assert terminal.wait() == 0
    assert MARK in hub.api.get(volume)["metadata"]["annotations"]
    assert (hub.api.find(claim), driver.read(volume)) == (None, b"rows")

    # The second command resumed the first, so one restore undoes both.
    [backup] = (tmp_path / "unwind" / "runs").iterdir()
    assert json.loads((backup / "receipt.json").read_bytes())["resumedAt"]
    for is_kept in (True, False):
        for path in (backup, *backup.rglob("*")):
            os.utime(path, (time.time() - 90 * 86400,) * 2)
        unwind("delete", *refs(hub.api.create(m.configmap("later", ns))), "--yes")
        assert backup.exists() == is_kept
        hub.api.patch(volume, {"metadata": {"annotations": {MARK: None}}})


def test_a_claim_that_a_helm_hook_deletes_leaves_its_volume_in_the_trash(hub, ns, storage, unwind, controller):
    driver = storage(hub)
    claim = driver.claim("data", ns, b"rows")
    volume = driver.volume(claim)
    hub.api.patch(claim, marked({"metadata": {}}, "web", ns))
    cleaner = m.pod("cleaner", ns, {"restartPolicy": "Never"})
    hub.api.create(stored_release("web", ns, m.pvc("data", ns), hook(cleaner)))
    kubelet = Kubelet(hub, ns, controller, cleaner=None)

    run = unwind.start("delete", "--helm-release", "web", "-n", ns, "--trash=7d", "--yes")
    wait_for(lambda: hub.api.find(cleaner), "the hook")
    hub.api.delete(claim)
    wait_for(lambda: not hub.api.find(claim), "the claim to go")
    kubelet.outcomes["cleaner"] = "Succeeded"
    run.wait()
    assert driver.read(volume) == b"rows"
    assert MARK in hub.api.get(volume)["metadata"]["annotations"]


def test_the_daemon_purges_by_itself_after_a_restart(hub, ns, storage, daemon, unwind):
    driver = storage(hub)
    claims = {name: driver.claim(name, ns, name.encode()) for name in ("brief", "long")}
    volumes = {name: driver.volume(claim) for name, claim in claims.items()}
    # Two Teardowns that overlap agree on the longer time. Both exist before the daemon starts, so each knows the other.
    install_unwind(hub)
    overlapping = [hub.api.create(teardown(*refs(claims["long"]), trash=time)) for time in ("1s", "7d")]
    first = daemon()
    for each in overlapping:
        wait_phase(hub, each, "Completed")
    first.process.stop()
    unwind("delete", *refs(claims["brief"]), "--trash=1s", "--yes")

    second = daemon()
    wait_for(lambda: not hub.api.find(volumes["brief"]), "the purge")
    assert (driver.read(volumes["brief"]), driver.read(volumes["long"])) == (None, b"long")
    with urlopen(f"{second.url}/metrics") as metrics:
        assert 'unwind_trashed_volumes{state="Waiting"} 1.0' in metrics.read().decode()

    mark = json.loads(hub.api.get(volumes["long"])["metadata"]["annotations"][MARK])
    unwind("restore", mark["run"], "-n", second.namespace, "--yes")
    assert driver.read(driver.volume(claims["long"])) == b"long"


@pytest.mark.parametrize("is_terminating", [False, True])
def test_an_operator_that_finds_its_claim_by_name_alone_leaves_the_volume_in_the_trash(
    is_terminating, hub, ns, storage, unwind, controller
):
    group = f"{ns}.example.com"
    install_crds(hub, m.crd(group, "Widget"))
    driver = storage(hub)
    # The declared need holds the claim's own step until the resource has gone.
    claim = driver.claim("scratch", ns, b"rows")
    volume = driver.volume(claim)
    widget = m.manifest(f"{group}/v1", "Widget", "w", ns, finalizers=[f"{group}/cleanup"], depends_on="cm/last")
    last = hub.api.create(m.configmap("last", ns, depends_on="pvc/scratch"))
    widget = hub.api.apply(widget)

    def reconcile(obj):
        if "deletionTimestamp" in obj["metadata"]:
            # An operator that has begun before the run gives it no more than a chance.
            if is_terminating and MARK not in hub.api.get(volume)["metadata"]["annotations"]:
                return 0.1
            if hub.api.find(claim):
                hub.api.delete(claim)
                return 0.1
            hub.api.patch(obj, {"metadata": {"finalizers": None}})
        return None

    controller(hub, f"{group}/v1", "Widget", reconcile)
    # This volume has a policy of its own, so the run deletes the object and leaves its disk.
    other = driver.claim("other", ns, b"more")
    orphan = hub.api.patch(driver.volume(other), {"metadata": {"annotations": {"unwind.dev/policy": "Orphan"}}})
    hub.api.patch(last, {"metadata": {"annotations": {"unwind.dev/depends-on": "pvc/scratch pvc/other"}}})
    if is_terminating:
        hub.api.delete(widget)
    unwind("delete", *refs(widget, last, claim, other), "--trash=7d", "--yes", "--timeout=60s")
    assert (hub.api.find(orphan), driver.read(orphan)) == (None, b"more")
    assert MARK in hub.api.get(volume)["metadata"]["annotations"]
    assert driver.read(volume) == b"rows"
