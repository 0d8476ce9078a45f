"""Reads the API server's audit log, to tell who wrote what."""

import contextlib
import json
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from orchestrator.sandbox.waiting import wait_for

_CONTROL_PLANE = [
    {"level": "None", "users": ["system:apiserver", "system:kube-controller-manager"]},
    {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"]},
]
# Reviews are POSTed, but change nothing.
_REVIEWS = {"level": "None", "resources": [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}]}
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        *_CONTROL_PLANE,
        _REVIEWS,
        {"level": "Request", "verbs": ["delete", "deletecollection", "patch"]},
        {"level": "Metadata", "verbs": ["create", "update"]},
        # The daemon's reads, for a test to see which were refused.
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"], "omitStages": ["RequestReceived"]},
    ],
}


@dataclass(frozen=True)
class Write:
    """One attempt to write, whether or not it succeeded."""

    user: str
    impersonated: str | None
    verb: str
    api_version: str
    resource: str
    subresource: str | None
    namespace: str | None
    name: str | None
    received: datetime
    status: int | None  # None while unanswered
    body: Any  # the DeleteOptions or the patch


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def mark(self) -> int:
        """Return the present end of the log, to pass to `writes`."""
        return self.path.stat().st_size

    def writes(self, since: int = 0) -> list[Write]:
        """Return the writes received after a mark, in order of arrival.

        A request is logged before it is handled, so none that took effect is missing. Its outcome is logged
        a moment after the client has it, so this waits a little for outstanding ones.
        """
        found: dict[str, Write] = {}
        with self.path.open("rb") as log:
            # One byte back, the rest of the line is either the newline or an entry that the mark cut in two.
            if since:
                log.seek(since - 1)
                log.readline()

            def all_answered() -> bool:
                while (line := log.readline()).endswith(b"\n"):
                    entry = json.loads(line)
                    if "objectRef" in entry and (entry["stage"] == "RequestReceived" or entry["auditID"] in found):
                        found[entry["auditID"]] = _write(entry)
                log.seek(-len(line), 1)
                return all(write.status for write in found.values())

            with contextlib.suppress(TimeoutError):
                wait_for(all_answered, timeout=1)
        return list(found.values())


def _write(entry: dict[str, Any]) -> Write:
    target = entry["objectRef"]
    return Write(
        user=entry["user"].get("username", ""),
        impersonated=entry.get("impersonatedUser", {}).get("username"),
        verb=entry["verb"],
        api_version="/".join(filter(None, (target.get("apiGroup"), target.get("apiVersion")))),
        resource=target["resource"],
        subresource=target.get("subresource"),
        # The server reports a Namespace as lying in itself.
        namespace=None if target["resource"] == "namespaces" else target.get("namespace"),
        name=target.get("name"),
        received=datetime.fromisoformat(entry["requestReceivedTimestamp"]),
        status=entry.get("responseStatus", {}).get("code"),
        body=entry.get("requestObject"),
    )
