"""Commands suggested to the user. Names from the cluster are quoted, so pasting one runs only what it shows."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from msgspec import Struct

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, escape_ref


class ConnectionFlags(Struct, frozen=True):
    """The flags by which the user chose clusters and credentials. Without them, a command could hit another cluster."""

    shared: tuple[str, ...] = ()  # kubectl has these too
    contexts: Mapping[str, str] = {}  # by cluster; the hub is here only if --context chose it
    planning: tuple[str, ...] = ()  # only the commands that make a plan have these

    def for_kubectl(self, cluster: str) -> list[str]:
        """The name of a remote cluster that is not in the kubeconfig stands for its context."""
        context = self.contexts.get(cluster, "" if cluster == HUB else cluster)
        return [*self.shared, "--context", context] if context else list(self.shared)

    def for_unwind(self) -> list[str]:
        remotes = [f"--cluster={name}={context}" for name, context in self.contexts.items() if name != HUB]
        return [*self.for_kubectl(HUB), *remotes]


_NONE = ConnectionFlags()
_flags = ContextVar("connection flags", default=_NONE)


@contextmanager
def suggesting_with(flags: ConnectionFlags) -> Iterator[None]:
    """Put these flags in every command that is suggested within the block, and in the tasks that it starts."""
    token = _flags.set(flags)
    try:
        yield
    finally:
        _flags.reset(token)


def kubectl(verb: str, record: Record, *arguments: str) -> str:
    """Return `kubectl VERB` on one object."""
    namespace = ("-n", record.namespace) if record.namespace else ()
    return kubectl_in(record.cluster, *namespace, *verb.split(), f"{record.type}/{record.name}", *arguments)


def kubectl_in(cluster: str, *arguments: str) -> str:
    return shlex.join(("kubectl", *_flags.get().for_kubectl(cluster), *arguments))


def grant(user: str, verb: str, record: Record) -> str:
    """Return the commands with which an administrator lets a user do `verb` to objects like this one.

    They carry none of the user's own flags, which name the user's credentials.
    """
    kind = "role" if record.namespace else "clusterrole"
    # Outside a namespace, the right covers only this object.
    only = [] if record.namespace or verb == "create" else [record.name]
    name = re.sub("[/%]", "-", ":".join([user, verb, record.type.resource, *only]))
    context = ConnectionFlags(contexts=_flags.get().contexts).for_kubectl(record.cluster)
    create = ["kubectl", *context, *(("-n", record.namespace) if record.namespace else ()), "create"]
    role = [*create, kind, name, f"--verb={verb}", f"--resource={record.type.resource}"]
    role += [f"--resource-name={each}" for each in only]
    binding = [*create, f"{kind}binding", name, f"--{kind}={name}", f"--user={user}"]
    return f"{shlex.join(role)} && {shlex.join(binding)}"


def unwind(*arguments: str) -> str:
    flags = _flags.get()
    return shlex.join(("unwind", *map(escape_ref, arguments), *flags.for_unwind(), *flags.planning))


def unwind_restore(*arguments: str) -> str:
    return shlex.join(("unwind", "restore", *arguments, *_flags.get().for_unwind()))
