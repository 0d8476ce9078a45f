"""Claims and volumes, under Kubernetes' own controllers and a stand-in for a CSI provisioner."""

import pytest

from tests.cluster.packs.helpers import alive, refs, said
from tests.support import manifests as m
from tests.support import volumes, wait_for
from tests.support.sandbox.controller import clears_finalizer


@pytest.fixture
def driver(hub, ns, order):
    return [order.create(hub, obj) for obj in volumes.driver(ns)]


@pytest.fixture
def erased(hub, driver, controller):
    """The names of the volumes whose disks the provisioner has erased. It works while its Deployment exists."""
    api, names = hub.client("operator"), set()
    finish = clears_finalizer(api, volumes.ERASE_FINALIZER, 0.2)

    def reconcile(volume):
        if not alive(hub, driver[0]):
            return None
        if volume["status"]["phase"] == "Released" and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete":
            names.add(volume["metadata"]["name"])
            api.delete(volume)
        return finish(volume)

    controller(hub, "v1", "PersistentVolume", reconcile)
    return names


@pytest.fixture
def bind(hub, ns, order):
    def bind(claim, reclaim="Delete"):
        claim = wait_for(lambda: hub.api.find(claim), "the claim")
        name = f"{ns}-{claim['metadata']['name']}"
        volume = order.create(hub, volumes.volume(name, claim, reclaim, finalizers=[volumes.ERASE_FINALIZER]))

        def bound():
            # After a conflict, Kubernetes looks at a claim again only when it changes, or after 15 s.
            if hub.api.get(claim)["status"]["phase"] == "Bound":
                return True
            hub.api.patch(claim, {"metadata": {"annotations": {"nudge": m.unique()}}})
            return False

        wait_for(bound, "the claim to be bound")
        order.track(hub, claim)
        return claim, volume

    return bind


def test_data_needs_consent_and_the_driver_outlives_the_volume(hub, ns, order, writes, unwind, driver, erased, bind):
    """aws/karpenter-provider-aws#4223, with a CSI driver."""
    claim, volume = bind(hub.api.create(m.pvc("data", ns)))
    retained_claim, retained = bind(hub.api.create(m.pvc("archive", ns)), "Retain")
    web = order.create(hub, m.deployment("web", ns, pod_spec=volumes.mounting(claim)))

    blockers = unwind("plan", *refs(claim, retained_claim), "-o", "json", expect=3).json()["blockers"]
    assert [(each["reason"], each["ref"]) for each in blockers] == [
        ("DataWithoutConsent", f"{ns}/persistentvolumeclaim/data"),
        ("OutsideDependent", f"{ns}/deployment.apps/web"),
    ]
    assert writes() == []

    unwind("delete", *refs(*driver, claim, web), "--delete-data", "--ignore-dependent", *refs(retained), "--yes")
    order.assert_order(web, claim, volume, driver[:4])
    assert erased == {volume["metadata"]["name"]}


def test_orphaning_a_claim_keeps_its_disk(hub, ns, order, unwind, erased, bind):
    claim, volume = bind(hub.api.create(m.pvc("data", ns)))
    unbound = order.create(hub, m.pvc("pending", ns))
    assert "disk-" in said(unwind("delete", *refs(claim, unbound), "--orphan", "pvc", "--yes"))
    order.wait_gone(unbound)
    order.wait_gone(claim)
    wait_for(lambda: hub.api.get(volume)["status"]["phase"] == "Released", "the volume to be released")
    assert hub.api.get(volume)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert erased == set()


def test_a_statefulset_that_deletes_its_claims_needs_consent_or_leaves_them(hub, ns, order, unwind, erased, bind):
    db = order.create(hub, volumes.database(ns, whenDeleted="Delete"))
    claim, volume = bind(m.pvc("data-db-0", ns))
    wait_for(lambda: hub.api.get(claim)["metadata"].get("ownerReferences"), "the claim to be owned")
    assert "--destroy persistentvolumeclaim" in unwind("delete", *refs(db), "--yes", expect=3).output

    unwind("delete", *refs(db), "--retain", "pvc", "--yes")
    order.wait_gone(db)
    order.assert_untouched(claim, volume)
    assert "ownerReferences" not in hub.api.get(claim)["metadata"]

    db = order.create(hub, volumes.database(ns, whenDeleted="Delete"))
    wait_for(lambda: hub.api.get(claim)["metadata"].get("ownerReferences"), "the claim to be owned again")
    unwind("delete", *refs(db), "--delete-data", "--yes")
    assert not hub.api.find(volume)
    assert erased == {volume["metadata"]["name"]}
