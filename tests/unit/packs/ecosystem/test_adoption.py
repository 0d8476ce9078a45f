import copy
import json

import pytest

from orchestrator.packs.adoption import adoptable_secret, adoption_manifest
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.volumes import volume
from tests.unit.packs.ecosystem.landscape import Landscape

LAST_APPLIED = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}


def adopt(obj):
    world = Landscape()
    obj = world.add(obj)
    original = copy.deepcopy(obj)
    type = world.record(obj).type
    manifest = adoption_manifest(type, obj, world.reader.entries(type))
    assert obj == original
    assert "status" not in manifest
    assert manifest["metadata"].keys() <= {"name", "namespace", "labels", "annotations"}
    return manifest


def test_crossplane_keeps_its_external_name_and_forgets_its_old_life():
    name = {"crossplane.io/external-name": "db-7"}
    old = {"crossplane.io/external-create-pending": "2030-01-01T00:00:00Z", "unwind.dev/undo": "[]", **LAST_APPLIED}
    obj = p.managed(p.RDS, "db", "shop", annotations=name | old, labels={"crossplane.io/composite": "x"})
    assert adopt(obj)["metadata"] == {"name": "db", "namespace": "shop", "annotations": name}


def test_ack_adopts_by_identifier_and_never_creates():
    status = {"ackResourceMetadata": {"arn": "arn:aws:rds:eu-west-1:1:db:db", "region": "eu-west-1"}}
    annotations = adopt(p.db_instance("db", "shop", status=status))["metadata"]["annotations"]
    assert annotations["services.k8s.aws/adoption-policy"] == "adopt"
    assert annotations["services.k8s.aws/region"] == "eu-west-1"
    fields = json.loads(annotations["services.k8s.aws/adoption-fields"])
    assert fields == {"arn": status["ackResourceMetadata"]["arn"], "dbInstanceIdentifier": "db"}


def test_config_connector_and_azure_name_the_resource_itself():
    bucket = adopt(p.GOOGLE_BUCKET("b", "shop", status={"externalRef": "projects/p/buckets/b-7"}))
    assert bucket["spec"] == {"resourceID": "b-7"}
    group = "/subscriptions/1/resourceGroups/rg"
    status = {"id": f"{group}/providers/Microsoft.Storage/storageAccounts/a"}
    assert adopt(p.AZURE_ACCOUNT("a", "shop", {"owner": {"name": "rg"}}, status=status))["spec"]["owner"] == {
        "armId": group
    }


def test_a_volume_is_reserved_for_a_claim_of_the_old_name():
    claim = Landscape().add(m.pvc("data", "shop"))
    spec = adopt(volume("pv", claim))["spec"]
    assert (spec["claimRef"], spec["persistentVolumeReclaimPolicy"]) == (p.place(claim), "Retain")


WRAPPED = m.manifest("v1", "Secret", "s", "shop", stringData={"password": "hunter2"}, annotations=LAST_APPLIED)


@pytest.mark.parametrize(
    ("obj", "switched_off"),
    [
        (p.managed(p.OBJECT, "o", None, {"manifest": WRAPPED}), '"crossplane.io/paused": "true"'),
        (p.managed(p.RELEASE, "r", None, {"values": {"password": "hunter2"}}), '"crossplane.io/paused": "true"'),
        (p.helm_release("h", "flux", values={"password": "hunter2"}), '"suspend": true'),
        (
            p.application("a", "argocd", sources=[{"helm": {"values": "hunter2"}}], syncPolicy={"automated": {}}),
            '"syncPolicy": {}',
        ),
        (p.GOOGLE_SQL("db", "shop", {"rootPassword": {"value": "hunter2"}}), "spec.rootPassword"),
    ],
)
def test_inline_secrets_are_withheld(obj, switched_off):
    text = json.dumps(adopt(obj))
    assert "hunter2" not in text
    assert WITHHELD_ANNOTATION in text
    assert switched_off in text


def test_a_kept_secret_has_its_data_and_type_but_no_owner():
    owner = Landscape().add(p.managed(p.SQL_ROLE, "app"))
    fields = {"values": {"password": "hunter2"}, "type": "connection.crossplane.io/v1alpha1"}
    secret = m.secret("s", "shop", owner=owner, controller=True, annotations=LAST_APPLIED, **fields)
    assert adoptable_secret(secret) == m.secret("s", "shop", **fields)
