"""The bytes behind a claim are there, or erased, as the plan said."""

from tests.cluster.packs.helpers import refs
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.volumes import mounting


def test_the_bytes_are_found_or_erased_as_the_plan_said(hub, ns, any_storage, order, unwind):
    storage = any_storage(hub)
    claims = {
        "erased": storage.claim("erased", ns, b"erased"),
        "orphaned": storage.claim("orphaned", ns, b"orphaned", annotations={"unwind.dev/policy": "Orphan"}),
        "retained": storage.claim("retained", ns, b"retained", reclaim="Retain"),
    }
    volumes = {name: storage.volume(claim) for name, claim in claims.items()}
    order.track(hub, claims["erased"], volumes["erased"], storage.deployment)
    pod = order.create(hub, m.pod("db", ns, mounting(claims["erased"])))
    wait_for(lambda: hub.api.get(pod)["status"]["phase"] == "Running", "the Pod to run")
    keeping = unwind("delete", *refs(claims["orphaned"], claims["retained"]), "--yes")

    # The driver goes in the same run, and must outlast the volume that it has to erase.
    targets = refs(*storage.manifests, claims["erased"], pod)
    assert "persistentvolumeclaim/erased holds data" in unwind("delete", *targets, "--yes", expect=3).prose
    erasing = unwind("delete", *targets, "--destroy", "pvc", "--yes", "--timeout=60s")
    order.assert_order(pod, claims["erased"], volumes["erased"], storage.deployment)
    contents = {name: storage.read(volume) for name, volume in volumes.items()}
    assert contents == {"erased": None, "orphaned": b"orphaned", "retained": b"retained"}
    destroyed = [run.stdout.partition("Destroyed for good")[2].partition("\n\n")[0] for run in (keeping, erasing)]
    assert [[name for name in claims if f"claim/{name}" in text] for text in destroyed] == [[], ["erased"]]

    assert "persistentvolumeclaim/erased" in unwind(*erasing.undo_arguments, "--yes", expect=4).prose
    unwind(*keeping.undo_arguments, "--yes")
    assert {name: storage.read(storage.volume(claim)) for name, claim in claims.items()} == contents


def test_a_snapshot_that_is_not_ready_is_not_called_kept(hub, ns, any_storage, unwind):
    storage = any_storage(hub, snapshots=True)
    claim = storage.claim("data", ns, b"rows")
    volume = storage.volume(claim)
    command = ("delete", f"ns/{ns}", "--orphan", "volumesnapshot", "--destroy", "pvc", "--yes", "--timeout=60s")
    with storage.slow_snapshots():
        snapshot = storage.snapshot("last", claim)
        assert "volumesnapshot.snapshot.storage.k8s.io/last" in unwind(*command, expect=3).prose
        assert storage.read(volume) == b"rows"

    storage.content(snapshot)
    unwind(*command)
    assert storage.read(volume) is None
    assert list(storage.stored_snapshots().values()) == [b"rows"]
