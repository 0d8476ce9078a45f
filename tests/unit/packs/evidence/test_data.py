"""The general rule, on kinds and specs that no pack describes."""

import pytest

from orchestrator.core.model.records import External, Record
from orchestrator.core.model.references import Type
from orchestrator.packs.evidence.data import find_evidence
from orchestrator.packs.evidence.fields import spec_schema
from tests.support import manifests as m
from tests.unit.packs.world import World

CLAIM = Type("", "PersistentVolumeClaim", "persistentvolumeclaims", True)
VOLUME = Type("", "PersistentVolume", "persistentvolumes", False)


def evidence(spec=None, schema=None, kind="Widget", group="acme.io", finalized=False, neighbours=()):
    type = Type(group, kind, f"{kind.lower()}s", True)
    return find_evidence(type, spec, schema or {}, finalized=finalized, name="shop", neighbours=neighbours)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"volume": {"size": "50Gi"}}, "asks for 50Gi in spec.volume.size"),
        ({"pools": [{"disk_size_gb": 20}]}, "asks for 20 in spec.pools.disk_size_gb"),
        ({"a": [{"volumeClaimTemplates": [{"spec": {}}]}]}, "has a claim template in spec.a.volumeClaimTemplates"),
        ({"storageClassName": "fast"}, "names a storage class in spec.storageClassName"),
        ({"persistence": {"enabled": True}}, "asks for persistent storage in spec.persistence"),
        ({"storage": {"type": "persistent-claim"}}, "asks for persistent storage in spec.storage"),
        ({"deletionPolicy": "Retain"}, "spec.deletionPolicy governs what its deletion does"),
        ({"a": {"preservePoolsOnDelete": False}}, "spec.a.preservePoolsOnDelete governs what its deletion does"),
        ({"p@ss word": {"storage": "1Gi"}}, "asks for 1Gi in spec.*.storage"),
    ],
)
def test_a_spec_gives_evidence_at_any_depth(spec, expected):
    assert evidence(spec) == expected


@pytest.mark.parametrize(
    "spec",
    [
        None,
        "text",
        {"size": 3, "storage": {"type": "ephemeral", "batchSize": 100}},
        {"persistence": {"enabled": False, "size": "8Gi"}},
        {"volumes": [{"emptyDir": {"sizeLimit": "1Gi"}}, {"persistentVolumeClaim": {"claimName": "other"}}]},
        {"volumes": [{"ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]},
        {"resources": {"requests": {"memory": "4Gi", "ephemeral-storage": "2Gi"}}},
        {"terminationGracePeriodSeconds": 30, "terminationMessagePolicy": "File", "retention": "10d"},
        {"storage": "hunter2", "volume": {"size": "0"}},
    ],
)
def test_a_stateless_spec_gives_none(spec):
    assert evidence(spec, finalized=True) == ""


def test_the_schema_supplies_defaults_and_unset_choices():
    defaulted = {"properties": {"persistence": {"default": {}, "properties": {"storage": {"default": "10Gi"}}}}}
    assert evidence({}, defaulted) == "asks for 10Gi in spec.persistence.storage"
    choice = {"properties": {"cleanupPolicy": {"type": "string"}}}
    assert evidence({}, choice, finalized=True) == "spec.cleanupPolicy governs what its deletion does, and is unset"
    assert evidence({}, choice) == ""
    assert evidence({}, {"properties": {"persistentVolumeClaimRetentionPolicy": {}}}, finalized=True) == ""


@pytest.mark.parametrize("kind", ["KafkaTopic", "ObjectBucketClaim", "postgresql", "PerconaXtraDBCluster", "Cluster"])
def test_a_finalizer_on_a_kind_that_names_stored_state(kind):
    assert kind in evidence(kind=kind, finalized=True)
    assert evidence(kind=kind) == ""


@pytest.mark.parametrize("kind", ["KafkaUser", "SecretStore", "GitRepository", "BackupPolicy", "Server", "Dashboard"])
def test_other_kinds_name_none(kind):
    assert evidence(kind=kind, finalized=True) == ""


def test_storage_that_must_be_switched_off_is_on():
    def schema(type):
        spec = {"properties": {"node": {"properties": {"ephemeralStorage": {"type": type}}}}}
        version = {"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}}
        return spec_schema({"spec": {"versions": [version]}}, "v1")

    assert evidence({}, schema("boolean")) == "has persistent storage unless spec.node.ephemeralStorage is set"
    assert evidence({"node": {"ephemeralStorage": True}}, schema("boolean")) == ""
    assert evidence({"ephemeral": False}, schema("string")) == ""


def test_a_kind_that_names_stored_state_and_offers_storage_needs_no_finalizer():
    schema = {"properties": {"volume": {"properties": {"storageClassName": {}}}}}
    assert "its CRD has settings for storage" in evidence({}, schema, kind="Backup")
    assert evidence({}, schema, kind="Exporter") == ""


def test_a_group_says_what_a_deployment_runs():
    assert evidence(kind="AcmeDeployment", group="database.acme.io", finalized=True)
    assert evidence(kind="AcmeDeployment", group="ci.acme.io", finalized=True) == ""
    assert evidence(kind="AcmeUser", group="database.acme.io", finalized=True) == ""


@pytest.mark.parametrize(("finalizer", "is_data"), [("acme.io/delete-pvc", True), ("acme.io/delete-pods", False)])
def test_a_finalizer_that_says_what_it_erases(finalizer, is_data):
    widget = m.manifest("acme.io/v1", "Widget", "shop", "a", finalizers=[finalizer])
    assert World(widget).record(widget).is_data is is_data


def test_claims_and_volumes_that_name_it():
    def claim(**labels):
        return [Record("hub/1", "hub", CLAIM, "a", "data-0", labels=labels)]

    assert "carries its name in label cluster-name" in evidence(neighbours=claim(**{"cluster-name": "shop"}))
    assert evidence(neighbours=claim(app="shop")) == ""
    assert evidence(neighbours=claim(app="shop", operator="widget-operator"))
    volume = Record("hub/2", "hub", VOLUME, "", "pv", external=External("volume", "shop"))
    assert evidence(neighbours=[volume]) == "the handle of persistentvolume/pv names it"
