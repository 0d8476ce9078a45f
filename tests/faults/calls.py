"""One request as the proxy sees it, and what kind of write it is."""

import json
from dataclasses import dataclass
from functools import cached_property


@dataclass
class Call:
    cluster: str
    method: str
    path: str
    body: bytes
    watch: bool

    @cached_property
    def write(self):
        """Its kind, as the schedules name it. Empty for reads, and for Leases, Events and other bookkeeping."""
        path = self.path
        if self.method == "GET" or (".k8s.io/" in path and "/customresourcedefinitions/" not in path):
            return ""
        if "/remoteclusters/" in path or "/events" in path or ("/remnants/" in path and path.endswith("/status")):
            return ""
        if self.method == "DELETE":
            return "delete"
        if "/teardowns/" in path:
            return "status" if path.endswith("/status") else "finalizer"
        if "/unwind-system/" in path:
            return "ledger"
        if "/remnants/" in path:
            return "remnant"
        body = json.loads(self.body)
        metadata = body.get("metadata", {})
        if self.method == "POST":
            return "copy" if "-unwind-" in metadata.get("name", "") else "restore"
        if "ownerReferences" in metadata:
            return "unlink"
        if (protection := body.get("spec", {}).get("deletionProtection")) is not None:
            return "revert" if protection else "lift"
        return "switch" if "spec" in body else "release" if "labels" in metadata else "stamp"
