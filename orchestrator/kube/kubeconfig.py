"""Reads, checks and merges kubeconfig files, for kubernetes-asyncio to load.

The library's own reader has no limits, quotes the file in its errors, and takes `current-context` from the last file
where kubectl takes it from the first. The structs are an allow-list: the library never sees a field that they omit.
"""

import os
from pathlib import Path
from typing import Any

import msgspec

from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.library import ConfigNode
from orchestrator.safe_yaml import MAX_ALIASED, YamlError, load_all

_MAX_BYTES = 16 * 2**20
_MAX_DEPTH = 32


class _Section(msgspec.Struct, rename="kebab"):
    pass


class Variable(_Section):
    name: str
    value: str = ""


class Exec(_Section, rename="camel"):
    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str | None = None
    interactive_mode: str | None = None
    provide_cluster_info: bool | None = None


class AuthProvider(_Section):
    name: str = ""
    config: dict[str, Any] | None = None


class Extension(_Section):
    name: str = ""
    extension: Any = None


class Cluster(_Section):
    server: str | None = None
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    insecure_skip_tls_verify: bool | None = None
    tls_server_name: str | None = None
    proxy_url: str | None = None
    disable_compression: bool | None = None
    extensions: list[Extension] | None = None


class User(_Section):
    token: str | None = None
    token_file: str | None = msgspec.field(default=None, name="tokenFile")
    client_certificate: str | None = None
    client_certificate_data: str | None = None
    client_key: str | None = None
    client_key_data: str | None = None
    username: str | None = None
    password: str | None = None
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str | None = msgspec.field(default=None, name="as")
    as_uid: str | None = None
    as_groups: list[str] | None = None
    as_user_extra: dict[str, list[str]] | None = None

    def __post_init__(self) -> None:
        # kubectl picks among several credentials in this order. The library's order would pick another identity.
        if self.token_file:
            self.token = None
        if self.token or self.token_file:
            self.auth_provider = None
        if self.token or self.token_file or self.password or self.client_certificate or self.client_certificate_data:
            self.exec = None


class Context(_Section):
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None


class _Entry(_Section):
    name: str
    cluster: Cluster | None = None
    user: User | None = None
    context: Context | None = None


class _File(_Section):
    clusters: list[_Entry] | None = None
    users: list[_Entry] | None = None
    contexts: list[_Entry] | None = None
    current_context: str | None = None


class Kubeconfig:
    """Merges files as kubectl does: the first to set a name, or the current context, wins."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, ConfigNode]] = {"cluster": {}, "user": {}, "context": {}}
        self.current = ""
        self.sources: list[str] = []

    def merge(self, document: Any, source: str, path: str | None = None) -> None:
        """Add one parsed file. The paths in it are relative to `path`."""
        try:
            file = msgspec.convert(document, _File)
        except msgspec.ValidationError as error:
            raise CredentialsError(f"{source} is not a kubeconfig: {error}") from None
        for kind, merged in self.entries.items():
            seen: dict[str, _Entry] = {}
            for entry in getattr(file, f"{kind}s") or ():
                if seen.setdefault(entry.name, entry) != entry:
                    raise CredentialsError(f"{source} defines {kind} {entry.name!r} twice")
                # The library takes an empty field for one that is set.
                fields = {key: value for key, value in msgspec.to_builtins(getattr(entry, kind) or {}).items() if value}
                merged.setdefault(entry.name, ConfigNode(source, {"name": entry.name, kind: fields}, path))
        self.current = self.current or file.current_context or ""
        self.sources.append(source)

    def check_context(self, name: str) -> Context:
        """Raise unless the context, its cluster and its user exist. The library would go on as an anonymous user."""
        source, contexts = ", ".join(self.sources), self.entries["context"]
        if name not in contexts:
            problem = f"has no context {name!r}" if name else "sets no current-context"
            raise CredentialsError(f"{source} {problem}; its contexts: {', '.join(sorted(contexts)) or 'none'}")
        context = Context(**contexts[name].value["context"])
        for kind, wanted in (("cluster", context.cluster), ("user", context.user)):
            if wanted not in self.entries[kind] and (wanted or kind == "cluster"):
                raise CredentialsError(f"{source}: context {name!r} names {kind} {wanted!r}, which is missing")
        return context


def read_files(path: str | None) -> Kubeconfig:
    """Read the named file, which must exist, or else those files of KUBECONFIG, or ~/.kube/config, that do."""
    names = [path] if path else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    config = Kubeconfig()
    for name in dict.fromkeys(filter(None, names)):
        file = Path(os.path.expanduser(name))
        try:
            config.merge(read_file(file), f"kubeconfig {file}", str(file.absolute()))
        except OSError as error:
            if path or not isinstance(error, FileNotFoundError):
                raise CredentialsError(f"cannot read kubeconfig {file}: {error.strerror}") from None
    return config


def read_file(file: Path) -> Any:
    with file.open("rb") as stream:
        return parse(stream.read(_MAX_BYTES + 1), f"kubeconfig {file}")


def parse(data: bytes, source: str, max_aliased: int = MAX_ALIASED) -> Any:
    """Return the one document in `data`. No error quotes its text."""
    if len(data) > _MAX_BYTES:
        raise CredentialsError(f"{source} is larger than {_MAX_BYTES // 2**20} MiB")
    try:
        documents = load_all(data, max_depth=_MAX_DEPTH, max_aliased=max_aliased, unique_keys=False)
    except YamlError as error:
        raise CredentialsError(f"{source}, line {error.line}: {error.summary}") from None
    if len(documents) > 1:
        raise CredentialsError(f"{source} holds {len(documents)} YAML documents; a kubeconfig is one")
    return documents[0][0] if documents else {}
