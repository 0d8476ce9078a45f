"""Users' own references, as in `unwind.dev/depends-on` and `unwind.dev/owned-by`, turned into links.

A link keeps the type as the user wrote it: the CRD may not be installed yet, or its cluster not yet read.
"""

from collections.abc import Iterable
from functools import lru_cache
from sys import intern

from orchestrator.core.model.links import Link, Relation, named
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem
from orchestrator.core.model.references import InputError, parse_ref

DEPENDS_ON = "unwind.dev/depends-on"
OWNED_BY = "unwind.dev/owned-by"


def declare(
    items: Iterable[str], relation: Relation, source: str, cluster: str, namespace: str
) -> tuple[list[Link], list[Problem]]:
    """Links for the items that parse, and a problem for each that does not. `source` is the reason on each edge."""
    links: list[Link] = []
    problems = []
    for item in dict.fromkeys(items):
        try:
            links += _links(item, relation, source, cluster, namespace)
        except InputError as error:
            problems.append(Problem(Reason.INVALID_DECLARATION, f"{source}: {error}"))
    return links, problems


def is_own_declaration(link: Link) -> bool:
    """Whether the link comes from one of Unwind's own declarations. Only those give a type word and no kind."""
    return bool(link.word) and link.kind is None


@lru_cache(maxsize=512)
def _links(item: str, relation: Relation, source: str, cluster: str, namespace: str) -> tuple[Link, ...]:
    """Cached so that the dependents of one object share their links."""
    ref = parse_ref(item)
    # Whether the type has namespaces is not known here, and only one of the two can ever match.
    tags = (named(ref.cluster or cluster, place, ref.name) for place in dict.fromkeys((ref.namespace or namespace, "")))
    return tuple(Link(relation, tag, intern(source), word=intern(ref.type)) for tag in tags)
