"""The chart's objects, and the account that it gives the daemon."""

import functools
import json
import subprocess

import yaml

from orchestrator.sandbox.binaries import binary
from tests.support import wait_for
from tests.support.paths import ROOT

CHART = ROOT / "deploy" / "helm" / "unwind"
EVERY_OPTION = ("deferral.enabled=true", "requests.enabled=true", "helmHooks.enabled=true")

_RELEASE, _NAMESPACE = "the-release", "the-namespace"


@functools.cache
def _template(values):
    command = [binary("helm"), "template", _RELEASE, CHART, f"--namespace={_NAMESPACE}", "--no-hooks"]
    return subprocess.check_output([*command, *(f"--set={v}" for v in ("crds.install=false", *values))], text=True)


def chart_objects(*values, release="unwind", namespace="unwind-system"):
    text = json.dumps([obj for obj in yaml.safe_load_all(_template(values)) if obj])
    return json.loads(text.replace(_RELEASE, release).replace(_NAMESPACE, namespace))


def request_objects():
    """The admission policy and the roles that `requests.enabled` adds."""
    objects = chart_objects("requests.enabled=true")
    return [obj for obj in objects if obj["metadata"]["name"].startswith("unwind-request")]


class ChartAccount:
    """The chart's ServiceAccount, with exactly its rights: with every option on, or confined to some namespaces."""

    def __init__(self, plane, namespace, instance, confined_to=()):
        self.user = f"system:serviceaccount:{namespace}:{instance}"
        self._plane, self._confined, self._mark = plane, bool(confined_to), plane.audit.mark()
        values = (f"namespaces={{{','.join(confined_to)}}}", *EVERY_OPTION[1:]) if confined_to else EVERY_OPTION
        objects = chart_objects(*values, release=instance, namespace=namespace)
        by_name = {(obj["kind"], obj["metadata"]["name"]): obj for obj in objects}
        plane.api.apply(by_name["ServiceAccount", instance])
        for binding in (obj for obj in objects if obj.get("subjects", [{}])[0].get("kind") == "ServiceAccount"):
            role = plane.api.apply(by_name[binding["roleRef"]["kind"], binding["roleRef"]["name"]])
            # Another install may have a binding of the same name on this plane.
            binding["metadata"]["name"] += f"-{namespace}"
            plane.api.apply(binding)
            self._wait_until_granted(role["rules"][0], binding["metadata"].get("namespace", ""))
        self.token = plane.service_account_token(namespace, instance)

    def refusals(self):
        """What RBAC has refused it. A confined daemon learns what it may not list by trying, and its plans say so."""
        with self._plane.audit.path.open("rb") as log:
            log.seek(self._mark)
            lines = [line for line in log if b'"code":403' in line and line.startswith(b'{"kind"')]
        return {
            f"{entry['verb']} {entry['requestURI']}"
            for entry in map(json.loads, lines)
            if entry["user"].get("username") == self.user and "impersonatedUser" not in entry
            if entry.get("annotations", {}).get("authorization.k8s.io/decision") != "allow"
            if not (self._confined and entry["verb"] in ("list", "watch") and "Selector=" not in entry["requestURI"])
        }

    def _wait_until_granted(self, rule, namespace):
        attributes = {"verb": rule["verbs"][0], "group": rule["apiGroups"][0], "resource": rule["resources"][0]}
        review = {"spec": {"user": self.user, "resourceAttributes": attributes | {"namespace": namespace}}}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self._plane.api.request("POST", path, review)["status"]["allowed"], "the daemon's rights")


class ChartAccounts:
    """One account for each install that a test starts daemons of."""

    def __init__(self, plane, write_kubeconfig):
        self._plane, self._write_kubeconfig = plane, write_kubeconfig
        self._accounts = {}

    def kubeconfig_for(self, settings, confined_to):
        if settings["namespace"] == "unwind-system":
            return None  # the test has its own install there
        key = (settings["namespace"], settings.get("instance", "unwind"))
        if key not in self._accounts:
            self._accounts[key] = ChartAccount(self._plane, *key, confined_to)
        return self._write_kubeconfig(self._plane, credentials=self._accounts[key].token)

    def refusals(self):
        return {refusal for account in self._accounts.values() for refusal in account.refusals()}
