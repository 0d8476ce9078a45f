"""Kubeconfig files for sandbox planes."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from orchestrator.sandbox.certificates import KeyPair


@dataclass(frozen=True)
class Context:
    """How to reach one plane. `dataclasses.replace` can point it at a proxy."""

    server: str
    authority: str
    credentials: str | KeyPair  # a bearer token or a client certificate
    namespace: str = "default"


def kubeconfig_text(contexts: Mapping[str, Context]) -> str:
    """A self-contained kubeconfig whose current context is the first."""
    clusters, users, entries = [], [], []
    for name, context in contexts.items():
        cluster = {"server": context.server, "certificate-authority-data": _encoded(context.authority)}
        clusters.append({"name": name, "cluster": cluster})
        users.append({"name": name, "user": _user(context.credentials)})
        entries.append({"name": name, "context": {"cluster": name, "user": name, "namespace": context.namespace}})
    header = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(contexts))}
    return yaml.safe_dump({**header, "clusters": clusters, "users": users, "contexts": entries})


def write_kubeconfig(path: Path, contexts: Mapping[str, Context]) -> Path:
    path.touch(mode=0o600)
    path.write_text(kubeconfig_text(contexts))
    return path


def _user(credentials: str | KeyPair) -> dict[str, str]:
    if isinstance(credentials, str):
        return {"token": credentials}
    return {"client-certificate-data": _encoded(credentials.certificate), "client-key-data": _encoded(credentials.key)}


def _encoded(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()
