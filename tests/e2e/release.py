"""The chart's release, installed with helm, and its replicas."""

import json

from tests.e2e.cluster import TIMEOUT, eventually
from tests.support.paths import ROOT

HOME = "unwind-system"
CHART = ROOT / "deploy" / "helm" / "unwind"
# Emulation can stall a replica for longer than the default Lease lasts.
LONG_LEASE = "settings.leaseSeconds=25"
FEATURES = ("deferral.enabled=true", "helmHooks.enabled=true")


class Release:
    def __init__(self, cluster):
        self._cluster = cluster

    def install(self, *values):
        """Install or upgrade. If the values have not changed, the replicas stay."""
        repository, _, tag = self._cluster.image.rpartition(":")
        flags = [f"--set=image.repository={repository}", f"--set-string=image.tag={tag}"]
        flags += [f"--set={value}" for value in (LONG_LEASE, *values)]
        self._cluster.helm("upgrade", "--install", "unwind", CHART, "-n", HOME, *flags, "--wait", TIMEOUT)
        eventually(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.pods()), "old Pods to go")
        eventually(self.leader, "a leader")

    def uninstall(self):
        self._cluster.helm("uninstall", "unwind", "-n", HOME, "--ignore-not-found", "--wait", TIMEOUT)
        eventually(lambda: not self.pods(), "the replicas to stop")

    def pods(self):
        return self._cluster.list("-n", HOME, "pods", "-l", "app.kubernetes.io/component=daemon")

    def leader(self):
        """Return the Pod that holds the Lease, if one does."""
        lease = self._cluster.get("-n", HOME, "lease/unwind")
        holder = lease["spec"].get("holderIdentity", "") if lease else ""
        return next((pod for pod in self.pods() if holder.startswith(pod["metadata"]["name"])), None)

    def logs(self, pod, event):
        return events_in(self._cluster.kubectl("logs", "-n", HOME, pod["metadata"]["name"]).stdout, event)


def events_in(output, event):
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return [line for line in lines if line["event"] == event]
