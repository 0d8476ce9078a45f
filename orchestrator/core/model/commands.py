"""Commands suggested to the user. Names from the cluster are quoted, so pasting one runs only what it shows."""

import shlex

from orchestrator.core.model.records import Record
from orchestrator.core.model.references import HUB, escape_ref


def kubectl(verb: str, record: Record, *arguments: str) -> str:
    """`kubectl VERB` on one object. A remote cluster's name stands for its context."""
    context = () if record.cluster == HUB else ("--context", record.cluster)
    namespace = ("-n", record.namespace) if record.namespace else ()
    return shlex.join(("kubectl", *context, *namespace, *verb.split(), f"{record.type}/{record.name}", *arguments))


def unwind(*arguments: str) -> str:
    return shlex.join(("unwind", *map(escape_ref, arguments)))
