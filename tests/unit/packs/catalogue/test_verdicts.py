"""What the catalogue says of real operators' objects."""

from pathlib import Path

import pytest

from orchestrator.core.model.links import Strength
from orchestrator.core.model.patches import merged
from orchestrator.core.model.records import Trait
from orchestrator.core.model.references import HUB, Type
from orchestrator.packs import catalogue
from orchestrator.packs.loading import load_folders
from orchestrator.packs.reader import Reader
from tests.support import manifests as m
from tests.support.paths import ROOT

READER = Reader()


def type_of(name):
    kind, _, group = name.partition(".")
    return Type(group, kind, f"{kind.lower()}s", True)


def read(name, reader=READER, finalizers=("example.com/cleanup",), **fields):
    type = type_of(name)
    obj = m.manifest(f"{type.group}/v1", type.kind, "db", "shop", finalizers=list(finalizers), **fields)
    return reader.read(HUB, type, obj)


def verdict(record):
    if record.is_data:
        return "survives" if record.external.survives else "data"
    return "harmless" if Trait.HARMLESS in record.traits else "unknown" if Trait.OPAQUE in record.traits else "plain"


def generating(*synchronize):
    return {"spec": {"rules": [{"generate": {"synchronize": each}} for each in synchronize]}}


CLAIMED = {"storage": {"volumeClaimTemplate": {"spec": {"storageClassName": "fast"}}}}
ERASED = {**CLAIMED, "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("postgresql.acid.zalan.do", {}, "data"),
        ("Database.k8s.mariadb.com", {}, "data"),
        ("Database.k8s.mariadb.com", {"spec": {"cleanupPolicy": "Skip"}}, "survives"),
        ("Grant.k8s.mariadb.com", {}, "harmless"),
        ("Database.postgresql.cnpg.io", {}, "survives"),
        ("Database.postgresql.cnpg.io", {"spec": {"databaseReclaimPolicy": "delete"}}, "data"),
        ("Subscription.postgresql.cnpg.io", {}, "unknown"),
        ("KafkaTopic.kafka.strimzi.io", {}, "data"),
        ("KafkaTopic.kafka.strimzi.io", {"annotations": {"strimzi.io/managed": "false"}}, "survives"),
        ("KafkaTopic.kafka.strimzi.io", {"annotations": {"strimzi.io/managed": "False"}}, "data"),
        ("Volume.longhorn.io", {}, "data"),
        ("Prometheus.monitoring.coreos.com", {"spec": {}}, "harmless"),
        ("Prometheus.monitoring.coreos.com", {"spec": {"storage": {"emptyDir": {}}}}, "harmless"),
        ("Prometheus.monitoring.coreos.com", {"spec": CLAIMED}, "unknown"),
        ("Prometheus.monitoring.coreos.com", {"spec": ERASED}, "data"),
        ("ClusterPolicy.kyverno.io", generating(False), "harmless"),
        ("ClusterPolicy.kyverno.io", generating(False, True), "data"),
        ("PerconaXtraDBClusterBackup.pxc.percona.com", {"finalizers": ["a/b", "percona.com/delete-backup"]}, "data"),
        ("Module.app.terraform.io", {"spec": {"deletionPolicy": "retain", "destroyOnDeletion": True}}, "data"),
        ("Secret", {"labels": {"sealedsecrets.bitnami.com/sealed-secrets-key": "active"}}, "data"),
        ("Secret", {}, "plain"),
    ],
)
def test_verdicts(name, fields, expected):
    assert verdict(read(name, **fields)) == expected


def test_a_harmless_object_still_names_what_its_finalizer_releases():
    """Otherwise Orphan would delete that, and a dying cluster would leak it."""
    for name in (
        "Challenge.acme.cert-manager.io",
        "VaultDynamicSecret.secrets.hashicorp.com",
        "User.rabbitmq.com",
        "GrafanaDashboard.grafana.integreatly.org",
        "Gateway.gateway.networking.k8s.io",
        "TargetGroupBinding.elbv2.k8s.aws",
    ):
        record = read(name)
        assert verdict(record) == "harmless", name
        assert record.external, name


def test_a_finalized_gateway_needs_its_class():
    [link, _] = read("Gateway.gateway.networking.k8s.io", spec={"gatewayClassName": "lattice"}).links[-2:]
    assert (link.kind[1], link.to[-1], link.strength) == ("GatewayClass", "lattice", Strength.VITAL)


def test_the_catalogue_can_be_switched_off():
    assert verdict(read("KafkaTopic.kafka.strimzi.io", Reader(catalogue=False))) == "unknown"


def test_every_orphan_switch_makes_its_data_survive():
    target = m.manifest("longhorn.io/v1", "BackupTarget", "s3", "shop")
    target["metadata"]["uid"] = "s3"
    # What shows that the operator is recent enough to obey its switch.
    marks = {"longhorn.io": {"labels": {"backup-target": "s3"}, "owner": target}}
    entries = [entry for pack in catalogue.catalogue_packs() for entry in pack.types]
    for entry in (entry for entry in entries if entry.external and entry.external.orphan):
        patch = entry.external.orphan.patch
        for kind in entry.kinds:
            fields = merged(marks.get(entry.groups[0]), patch.get("metadata", {}))
            record = read(f"{kind}.{entry.groups[0]}", spec=patch.get("spec"), **fields)
            assert record.external.survives or kind == "Elasticsearch", kind


def test_numerous_types_are_watched_as_metadata():
    for name in (
        "KafkaTopic.kafka.strimzi.io",
        "ExternalSecret.external-secrets.io",
        "Certificate.cert-manager.io",
        "HTTPRoute.gateway.networking.k8s.io",
        "Replica.longhorn.io",
        "PolicyReport.wgpolicyk8s.io",
        "PrometheusRule.monitoring.coreos.com",
        "GrafanaDashboard.grafana.integreatly.org",
    ):
        assert not READER.needs_body(type_of(name)), name


def test_each_pack_passes_the_checks_on_users_files_and_is_documented():
    packs = catalogue.catalogue_packs()
    assert tuple(load_folders([Path(catalogue.__file__).parent])) == packs
    manual = (ROOT / "docs/reference/catalogue.md").read_text()
    for pack in packs:
        assert f"[{pack.name}](https://{pack.source}) | {pack.version.split()[0]} |" in manual
