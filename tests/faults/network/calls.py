"""One request as the proxy sees it, and what kind of write it is."""

import json
from dataclasses import dataclass, field
from functools import cached_property

from tests.faults.oracle.stacks import TRASH_MARK


@dataclass
class Call:
    cluster: str
    method: str
    path: str
    body: bytes
    watch: bool
    caller: str  # what comes before the dot in its token
    selectors: dict = field(default_factory=dict)  # to add to its query

    @cached_property
    def write(self):
        """Its kind, as the schedules name it. Empty for reads, and for Leases, Events and other bookkeeping."""
        path = self.path
        if self.method == "GET" or (".k8s.io/" in path and "/customresourcedefinitions/" not in path):
            return ""
        if "/remoteclusters/" in path or "/events" in path or (path.endswith("/status") and "/teardown" not in path):
            return ""
        if "/namespaces/unwind-" in path or b"unwind.dev/backup" in self.body:
            return "backup" if "/secrets" in path else "checkpoint"
        if self.method == "DELETE":
            return "delete"
        if "/teardown" in path:
            return "queue" if self.method == "POST" else "status" if path.endswith("/status") else "finalizer"
        if "/remnants/" in path:
            return "remnant"
        return self._write_to_volume() or self._write_by_body()

    def _write_to_volume(self):
        """Empty for any write but those that take a volume into the trash or out of it."""
        if "/persistentvolumes/" not in self.path:
            return ""
        body = json.loads(self.body)
        spec = body.get("spec", {})
        annotations = body.get("metadata", {}).get("annotations") or {}
        if annotations.get(TRASH_MARK):
            return "trash"
        if TRASH_MARK in annotations or "claimRef" in spec:
            return "rebind"
        return "purge" if spec.get("persistentVolumeReclaimPolicy") == "Delete" else ""

    def _write_by_body(self):
        body = json.loads(self.body)
        metadata = body.get("metadata", {})
        if self.method == "POST":
            return "copy" if "-unwind-" in metadata.get("name", "") else "restore"
        if any(key.startswith("held.unwind.dev/") for key in metadata.get("annotations") or ()):
            return "hold"
        if "ownerReferences" in metadata:
            return "unlink"
        if (protection := body.get("spec", {}).get("deletionProtection")) is not None:
            return "revert" if protection else "lift"
        return "switch" if "spec" in body else "release" if "labels" in metadata else "stamp"
