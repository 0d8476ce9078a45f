"""The kubeconfig format: parsing, merging, and the rule for one that comes from a Secret.

The structs are the allow-list: a field that is not named here is never read. No error quotes the file's text.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from orchestrator.kube.errors import CredentialsError

MAX_BYTES = 16 * 2**20
_MAX_DEPTH = 32
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# What `*` stands for in an allowed command: a name, region or ARN, but no option, path, URL or shell syntax.
_PLAIN_WORD = re.compile(r"(?!.*(?::/|\.\.))[A-Za-z0-9][A-Za-z0-9_.:/@+-]*")
_ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*=")

_T = TypeVar("_T")


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class Exec(msgspec.Struct, rename="camel"):
    command: str
    api_version: str = "client.authentication.k8s.io/v1beta1"
    args: list[str] | None = None
    env: list[Variable] | None = None
    install_hint: str | None = None
    interactive_mode: str | None = None
    provide_cluster_info: bool | None = None


class AuthProvider(msgspec.Struct):
    name: str = ""
    config: dict[str, Any] | None = None


class Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class Cluster(msgspec.Struct, rename="kebab"):
    server: str | None = None
    certificate_authority: str | None = None
    certificate_authority_data: str | None = None
    insecure_skip_tls_verify: bool | None = None
    tls_server_name: str | None = None
    proxy_url: str | None = None
    disable_compression: bool | None = None
    extensions: list[Extension] | None = None


class User(msgspec.Struct, rename="kebab"):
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


class Context(msgspec.Struct):
    cluster: str | None = None
    user: str | None = None
    namespace: str | None = None


class _NamedCluster(msgspec.Struct):
    name: str
    cluster: Cluster | None = None


class _NamedUser(msgspec.Struct):
    name: str
    user: User | None = None


class _NamedContext(msgspec.Struct):
    name: str
    context: Context | None = None


class _File(msgspec.Struct, rename="kebab"):
    clusters: list[_NamedCluster] | None = None
    users: list[_NamedUser] | None = None
    contexts: list[_NamedContext] | None = None
    current_context: str | None = None


@dataclass(repr=False)
class Kubeconfig:
    """Several files merged as kubectl merges them: the first to set a name, or the current context, wins."""

    clusters: dict[str, Cluster] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)
    contexts: dict[str, Context] = field(default_factory=dict)
    current: str = ""
    sources: list[str] = field(default_factory=list)

    def merge(self, data: bytes, source: str, folder: Path | None) -> None:
        """Add one file. Its paths are relative to `folder`, which is None for a Secret."""
        file = _parse(data, source, aliases=folder is not None)
        clusters = _by_name([(c.name, c.cluster or Cluster()) for c in file.clusters or ()], "cluster", source)
        users = _by_name([(u.name, u.user or User()) for u in file.users or ()], "user", source)
        contexts = _by_name([(c.name, c.context or Context()) for c in file.contexts or ()], "context", source)
        if folder is not None:
            for cluster in clusters.values():
                _anchor(cluster, folder, "certificate_authority")
            for user in users.values():
                _anchor(user, folder, "token_file", "client_certificate", "client_key")
                if user.exec and os.sep in user.exec.command:
                    _anchor(user.exec, folder, "command")
        self.clusters = clusters | self.clusters
        self.users = users | self.users
        self.contexts = contexts | self.contexts
        self.current = self.current or file.current_context or ""
        self.sources.append(source)

    def select(self, name: str | None) -> tuple[Cluster, User, str]:
        """The cluster, user and default namespace of a context."""
        source = ", ".join(self.sources)
        name = name or self.current
        if name not in self.contexts:
            problem = f"has no context {name!r}" if name else "sets no current-context"
            raise CredentialsError(f"{source} {problem}; its contexts: {', '.join(sorted(self.contexts)) or 'none'}")
        context = self.contexts[name]
        if context.cluster not in self.clusters:
            raise CredentialsError(f"{source}: context {name!r} names cluster {context.cluster!r}, which is missing")
        if context.user and context.user not in self.users:
            raise CredentialsError(f"{source}: context {name!r} names user {context.user!r}, which is missing")
        user = self.users[context.user] if context.user else User()
        return self.clusters[context.cluster], user, context.namespace or "default"


def read_files(path: str | None) -> Kubeconfig:
    """The named file, which must exist; otherwise whichever files of KUBECONFIG, or ~/.kube/config, do."""
    names = [path] if path else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    config = Kubeconfig()
    for name in dict.fromkeys(filter(None, names)):
        file = Path(os.path.expanduser(name))
        try:
            with file.open("rb") as stream:
                data = stream.read(MAX_BYTES + 1)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not path:
                continue
            raise CredentialsError(f"cannot read kubeconfig {file}: {error.strerror}") from None
        config.merge(data, f"kubeconfig {file}", file.absolute().parent)
    return config


def read_secret(data: bytes, allowed_commands: Sequence[str]) -> tuple[Cluster, User, str]:
    """Select the context of an untrusted kubeconfig, refusing whatever would reach into this machine."""
    source = "the Secret's kubeconfig"
    config = Kubeconfig()
    config.merge(data, source, None)
    only = next(iter(config.contexts)) if len(config.contexts) == 1 else None
    cluster, user, namespace = config.select(config.current or only)
    for name, value, instead in (
        ("certificate-authority", cluster.certificate_authority, "certificate-authority-data"),
        ("client-certificate", user.client_certificate, "client-certificate-data"),
        ("client-key", user.client_key, "client-key-data"),
        ("tokenFile", user.token_file, "token"),
        ("auth-provider", user.auth_provider, "token"),
    ):
        if value:
            raise CredentialsError(f"{source} may not use {name}, which can read a local file; use {instead}")
    if user.exec and not any(_allows(line, user.exec) for line in allowed_commands):
        raise CredentialsError(
            f"{source} runs {user.exec.command!r}, and no allowed command in the daemon's settings "
            "matches it with all of its arguments and environment variables"
        )
    return cluster, user, namespace


def _allows(line: str, plugin: Exec) -> bool:
    """Match a whole command line, such as `AWS_PROFILE=* aws eks get-token --cluster-name *`.

    A program's name alone would not do: its arguments, PATH or LD_PRELOAD can make it do anything.
    Leading assignments name the variables that may be set. `*` stands for one plain word, never for the program.
    """
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise CredentialsError(f"allowed command {line!r} in the daemon's settings: {error}") from None
    variables = {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    args = plugin.args or []
    return (
        words[:1] == [plugin.command]
        and len(words) == len(args) + 1
        and all(map(_fits, words[1:], args))
        and all(v.name in variables and _fits(variables[v.name], v.value) for v in plugin.env or ())
    )


def _fits(pattern: str, word: str) -> bool:
    return _PLAIN_WORD.fullmatch(word) is not None if pattern == "*" else pattern == word


def _parse(data: bytes, source: str, *, aliases: bool) -> _File:
    if len(data) > MAX_BYTES:
        raise CredentialsError(f"{source} is larger than {MAX_BYTES // 2**20} MiB")
    try:
        # Building a document recurses in C and expands merge keys, so its shape is checked on the event stream first.
        depth = 0
        for event in yaml.parse(data, _LOADER):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _MAX_DEPTH:
                raise CredentialsError(f"{source} is nested more than {_MAX_DEPTH} levels deep")
            if isinstance(event, yaml.AliasEvent) and not aliases:
                raise CredentialsError(f"{source} may not use YAML aliases")
        documents = [document for document in yaml.load_all(data, _LOADER) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise CredentialsError(f"{source}{line}: not valid YAML") from None
    except yaml.YAMLError:
        raise CredentialsError(f"{source} is not UTF-8 text, or holds control characters") from None
    except (ValueError, LookupError, AttributeError):
        raise CredentialsError(f"{source} holds a malformed date, number or tagged value") from None
    if len(documents) > 1:
        raise CredentialsError(f"{source} holds {len(documents)} YAML documents; a kubeconfig is one")
    try:
        return msgspec.convert(documents[0] if documents else {}, _File)
    except msgspec.ValidationError as error:
        raise CredentialsError(f"{source} is not a kubeconfig: {error}") from None


def _by_name(entries: list[tuple[str, _T]], what: str, source: str) -> dict[str, _T]:
    named: dict[str, _T] = {}
    for name, entry in entries:
        if named.setdefault(name, entry) != entry:
            raise CredentialsError(f"{source} defines {what} {name!r} twice")
    return named


def _anchor(entry: msgspec.Struct, folder: Path, *fields: str) -> None:
    for name in fields:
        if path := getattr(entry, name):
            setattr(entry, name, str(folder / path))
