"""Which deleted objects a restore does not create."""

import msgspec
import pytest

from orchestrator.core.model.references import Type
from orchestrator.packs.manifests.declared import declared_for
from orchestrator.packs.manifests.skipping import Skip, why_skip
from orchestrator.packs.reader import Reader
from orchestrator.packs.tables import Pack
from tests.support import manifests as m

READER = Reader()
NOON = "2030-01-01T12:00:00Z"


def condition(type, status="True"):
    return {"conditions": [{"type": type, "status": status}]}


def skip(name, reader=READER, owners=(), survives=False, **fields):
    kind, _, group = name.partition(".")
    type = Type(group, kind, f"{kind.lower()}s", True)
    obj = m.manifest(f"{group}/v1".lstrip("/"), kind, "one", "shop", **fields)
    declared = declared_for(reader.entries(type), obj)
    return why_skip(reader.read("hub", type, obj), obj, owners, declared, survives, destroyed=False)


@pytest.mark.parametrize(
    ("name", "status", "has_finished"),
    [
        ("PipelineRun.tekton.dev", condition("Succeeded", "False"), True),
        ("PipelineRun.tekton.dev", condition("Succeeded", "Unknown"), False),
        ("Workflow.argoproj.io", {"phase": "Succeeded"}, True),
        ("Workflow.argoproj.io", {"phase": "Running"}, False),
        ("Backup.postgresql.cnpg.io", {"phase": "completed"}, True),
        ("Backup.k8s.mariadb.com", condition("Complete"), True),
        ("Backup.velero.io", {"phase": "InProgress"}, True),
        ("Backup.velero.io", {"phase": "New"}, False),
        ("Prune.k8up.io", condition("Completed"), True),
        ("PerconaXtraDBClusterBackup.pxc.percona.com", {"state": "Succeeded"}, True),
        ("PerconaServerMongoDBBackup.psmdb.percona.com", {"state": "ready"}, True),
        ("Rehearsal.acme.io", {"state": "Done", "finishedAt": NOON}, True),
        ("ClusterServiceVersion.operators.coreos.com", {"phase": "Succeeded"}, False),
        ("DataVolume.cdi.kubevirt.io", {"phase": "Succeeded"}, False),
        ("Server.acme.io", {"phase": "Failed"}, False),
        ("Job.acme.io", {"conditions": "odd", "phase": ["odd"]}, False),
        ("Job.batch", condition("FailureTarget"), True),
        ("Job.batch", condition("Suspended"), False),
        ("Pod", {"phase": "Failed"}, True),
        ("Pod", {"phase": "Running"} | condition("Ready"), False),
        ("PersistentVolume", {"phase": "Failed"}, False),
    ],
)
def test_finished_work_is_not_started_again(name, status, has_finished):
    assert skip(name, status=status) is (Skip.FINISHED if has_finished else None)


def test_a_schedule_has_not_finished_and_a_restore_never_comes_back():
    assert skip("Backup.k8s.mariadb.com", spec={"schedule": {"cron": "@daily"}}, status=condition("Complete")) is None
    assert skip("Restore.k8up.io") is skip("PerconaXtraDBClusterRestore.pxc.percona.com") is Skip.OVERWRITES


def test_a_pack_s_word_replaces_the_general_rule():
    def reader(**entry):
        return Reader(packs=[msgspec.convert({"name": "acme", "types": [{"groups": ["acme.io"], **entry}]}, Pack)])

    spent = reader(finished=[{"when": [{"path": "status.spent", "equals": True}]}])
    assert skip("Ticket.acme.io", spent, status={"spent": True}) is Skip.FINISHED
    assert skip("Backup.acme.io", reader(finished=[]), status={"phase": "Completed"}) is None
    assert skip("Backup.acme.io", reader(adopt={}), survives=True, status={"phase": "Completed"}) is None


@pytest.mark.parametrize(
    ("name", "events", "is_skipped"),
    [
        ("Job.batch", "post-install, pre-delete", True),
        ("ServiceAccount", "pre-delete,post-delete", True),
        ("ServiceAccount", "pre-install,pre-delete", False),
        ("Job.batch", "pre-install", False),
    ],
)
def test_a_helm_delete_hook_does_not_come_back(name, events, is_skipped):
    assert skip(name, annotations={"helm.sh/hook": events}) is (Skip.DELETE_HOOK if is_skipped else None)


@pytest.mark.parametrize(
    ("owner", "child", "is_made"),
    [
        ("apps/v1 Deployment", "ReplicaSet.apps", True),
        ("apps/v1 Deployment", "ConfigMap", False),
        ("batch/v1 Job", "PersistentVolumeClaim", False),
        ("v1 ConfigMap", "ConfigMap", False),
        ("v1 Pod", "ConfigMap", True),
        ("acme.io/v1 Deployment", "ConfigMap", True),
    ],
)
def test_a_child_is_left_only_to_a_controller_that_makes_its_kind(owner, child, is_made):
    reference = dict(zip(("apiVersion", "kind"), owner.split(), strict=True), controller=True)
    assert skip(child, owners=[reference]) is (Skip.CONTROLLED if is_made else None)
