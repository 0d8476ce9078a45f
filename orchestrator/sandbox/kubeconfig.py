"""Kubeconfig files for sandbox planes."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml


@dataclass(frozen=True)
class Context:
    """How to reach one plane. `dataclasses.replace` can point it at a proxy."""

    server: str
    authority: str
    user: dict[str, str]  # as a kubeconfig has it: a token or a client certificate
    namespace: str = "default"


def kubeconfig_text(contexts: Mapping[str, Context]) -> str:
    """A self-contained kubeconfig whose current context is the first."""
    clusters = []
    users = []
    entries = []
    for name, context in contexts.items():
        cluster = {"server": context.server, "certificate-authority-data": encoded(context.authority)}
        clusters.append({"name": name, "cluster": cluster})
        users.append({"name": name, "user": context.user})
        entries.append({"name": name, "context": {"cluster": name, "user": name, "namespace": context.namespace}})
    header = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(contexts))}
    return yaml.safe_dump({**header, "clusters": clusters, "users": users, "contexts": entries})


def write_kubeconfig(path: Path, contexts: Mapping[str, Context]) -> Path:
    path.touch(mode=0o600)
    path.write_text(kubeconfig_text(contexts))
    return path


def encoded(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()
