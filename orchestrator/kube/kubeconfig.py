"""Reads, checks and merges kubeconfig files. This is the only kubeconfig reader.

kubernetes-asyncio has one too, which Unwind does not use for these reasons. It can pick another identity than kubectl
does: it takes `current-context` from the last file, ranks credentials differently, ignores `as`, and goes on
anonymously when a user is missing. It writes client keys to temporary files, quotes the file in its errors, never
renews a plugin's token, hides login prompts, and does not verify an OIDC issuer. It also takes 0.3 s to import.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from orchestrator.kube.errors import CredentialsError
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
        # kubectl picks among several credentials in this order.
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


@dataclass(frozen=True, repr=False)
class Selection:
    """Holds what one context names. Paths in the cluster and the user are relative to the files that define them."""

    name: str
    context: Context
    cluster: Cluster
    user: User
    cluster_file: Path = Path()
    user_file: Path = Path()


class Kubeconfig:
    """Merges files as kubectl does: the first to set a name, or the current context, wins."""

    def __init__(self) -> None:
        self.current = ""
        self.sources: list[str] = []
        self._entries: dict[str, dict[str, tuple[_Entry, Path]]] = {"cluster": {}, "user": {}, "context": {}}

    @property
    def contexts(self) -> list[str]:
        return list(self._entries["context"])

    def merge(self, document: Any, source: str, path: Path = Path()) -> None:
        """Adds one parsed file. The paths in it are relative to `path`."""
        try:
            file = msgspec.convert(document, _File)
        except msgspec.ValidationError as error:
            raise CredentialsError(f"{source} is not a kubeconfig: {error}") from None
        for kind, merged in self._entries.items():
            seen: dict[str, _Entry] = {}
            for entry in getattr(file, f"{kind}s") or ():
                if seen.setdefault(entry.name, entry) != entry:
                    raise CredentialsError(f"{source} defines {kind} {entry.name!r} twice")
                merged.setdefault(entry.name, (entry, path))
        self.current = self.current or file.current_context or ""
        self.sources.append(source)

    def select(self, name: str) -> Selection:
        """Looks up a context, and raises unless it, its cluster and its user exist."""
        source = ", ".join(self.sources)
        if name not in self.contexts:
            problem = f"has no context {name!r}" if name else "sets no current-context"
            raise CredentialsError(f"{source} {problem}; its contexts: {', '.join(sorted(self.contexts)) or 'none'}")
        context = self._entries["context"][name][0].context or Context()

        def find(kind: str, wanted: str | None) -> tuple[_Entry, Path]:
            if wanted not in self._entries[kind]:
                raise CredentialsError(f"{source}: context {name!r} names {kind} {wanted!r}, which is missing")
            return self._entries[kind][wanted]

        cluster, cluster_file = find("cluster", context.cluster)
        user, user_file = find("user", context.user) if context.user else (_Entry(""), Path())
        return Selection(name, context, cluster.cluster or Cluster(), user.user or User(), cluster_file, user_file)


def read_files(path: str | None) -> Kubeconfig:
    """Read the named file, which must exist, or else those files of KUBECONFIG, or ~/.kube/config, that do."""
    names = [path] if path else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    config = Kubeconfig()
    for name in dict.fromkeys(filter(None, names)):
        file = Path(os.path.expanduser(name))
        try:
            config.merge(read_file(file), f"kubeconfig {file}", file.absolute())
        except OSError as error:
            if path or not isinstance(error, FileNotFoundError):
                raise CredentialsError(f"cannot read kubeconfig {file}: {error.strerror}") from None
    return config


def read_file(file: Path) -> Any:
    return parse(read_bytes(file), f"kubeconfig {file}")


def read_bytes(file: Path) -> bytes:
    """Reads no more of a file than it takes to see that it is too large."""
    with file.open("rb") as stream:
        return stream.read(_MAX_BYTES + 1)


def parse(data: bytes, source: str, max_aliased: int = MAX_ALIASED) -> Any:
    """Returns the one document in `data`."""
    documents = parse_all(data, source, max_aliased)
    if len(documents) > 1:
        raise CredentialsError(f"{source} holds {len(documents)} YAML documents; a kubeconfig is one")
    return documents[0] if documents else {}


def parse_all(data: bytes, source: str, max_aliased: int = MAX_ALIASED) -> list[Any]:
    """Returns the documents in `data`. No error quotes its text."""
    if len(data) > _MAX_BYTES:
        raise CredentialsError(f"{source} is larger than {_MAX_BYTES // 2**20} MiB")
    try:
        documents = load_all(data, max_depth=_MAX_DEPTH, max_aliased=max_aliased, unique_keys=False)
    except YamlError as error:
        raise CredentialsError(f"{source}, line {error.line}: {error.summary}") from None
    return [document[0] for document in documents]
