"""Private planes to install on, and what to ask of them afterwards."""

import json
import sys

from orchestrator.sandbox.binaries import binary
from orchestrator.sandbox.errors import ApiError
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.commands import Runner
from tests.support.paths import ROOT
from tests.support.sandbox import audit

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "unwind"
HOME = "unwind-system"
PROTECTED = {"annotations": {"unwind.dev/policy": "Protect"}}

_ADMISSION = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingWebhookConfiguration")
_ACCOUNTS = f"system:serviceaccounts:{HOME}"


def audited_flags(folder):
    """Has a plane also log what Unwind's ServiceAccounts read and review, which `audit.writes` passes over."""
    logged = {"level": "Metadata", "userGroups": [_ACCOUNTS], "omitStages": ["RequestReceived"]}
    reviews = [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}]
    rules = [logged | {"verbs": ["get", "list", "watch"]}, logged | {"resources": reviews}, *audit.POLICY["rules"]]
    (folder / "audit.json").write_text(json.dumps(audit.POLICY | {"rules": rules}))
    return [f"--audit-policy-file={folder / 'audit.json'}"]


def requests_of(plane, account):
    """The audit entries of one of Unwind's ServiceAccounts that have been answered."""
    entries = map(json.loads, plane.audit.path.read_text().split("\n")[:-1])
    user = f"system:serviceaccount:{HOME}:{account}"
    return [entry for entry in entries if entry["user"].get("username") == user and "responseStatus" in entry]


def forbidden(plane, account):
    """What RBAC refused it. An admission policy's denial is a 403 too, but of a request that was authorized."""
    entries = requests_of(plane, account)
    assert any(entry["verb"] == "list" for entry in entries), f"{account} has read nothing on {plane}"
    refused = [entry for entry in entries if entry["responseStatus"]["code"] == 403]
    return {
        entry["responseStatus"].get("message", entry["requestURI"])
        for entry in refused
        if entry.get("annotations", {}).get("authorization.k8s.io/decision") != "allow"
    }


def programs(config):
    """helm, kubectl and unwind, each with this kubeconfig."""
    commands = [binary("helm")], [binary("kubectl")], [sys.executable, "-m", "orchestrator"]
    return [Runner(command, lambda: config) for command in commands]


def is_denied(plane, obj):
    try:
        plane.api.request("DELETE", plane.api.path(obj), {"dryRun": ["All"]})
    except ApiError as error:
        if "ValidatingAdmissionPolicy" not in str(error):
            raise
        return True
    return False


def wait_held(plane, obj):
    wait_for(lambda: is_denied(plane, obj), f"the guard to hold {obj['metadata']['name']}")


def guard_left(plane, *once_held):
    """Whatever of the guard is still there."""
    found = [obj for kind in _ADMISSION for obj in plane.api.list("admissionregistration.k8s.io/v1", kind)]
    found = [obj for obj in found if obj["metadata"]["name"] not in ("unwind-signatures", "unwind-requests")]
    found += filter(None, [plane.api.find(m.secret("unwind-webhook", HOME))])
    for obj in map(plane.api.get, once_held):
        keys = [*obj["metadata"].get("labels", ()), *obj["metadata"].get("annotations", ())]
        found += [obj] if any("unwind.dev" in key and "held" in key for key in keys) else []
    return [f"{obj['kind']}/{obj['metadata']['name']}" for obj in found]
