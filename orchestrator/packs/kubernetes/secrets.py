"""Marks the Secrets that each release replaces: hooks, and the editions of a Secret with a generated name."""

import re

from msgspec import Struct

from orchestrator.core.model.links import Tag
from orchestrator.core.model.records import PlainFact
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

# Kustomize's hash of the content.
_HASHED = re.compile(r"(.+-)[2456789bcdfghkmt]{10}")


class HookSecret(PlainFact, frozen=True):
    """A fact: its tool deletes it, and makes it again, at every release."""


class Edition(Struct, frozen=True):
    """A fact on a Secret whose name is generated or ends in a hash of its content."""

    series: Tag  # offered by all the editions
    created: str


def hook_secrets(annotation: str) -> Adapter:
    """Returns the adapter for a tool that marks its hooks with this annotation."""

    def read(draft: Draft) -> None:
        if annotation in draft.annotations:
            draft.facts.append(HookSecret())

    return Adapter(read, Types(groups=("",), kinds=("Secret",)), keys=(annotation,))


def _read(draft: Draft) -> None:
    record = draft.record
    if stem := record.series or ((hashed := _HASHED.fullmatch(record.name)) and hashed[1]):
        series = ("edition", record.cluster, record.namespace, stem)
        draft.facts.append(Edition(series, draft.text("metadata.creationTimestamp")))
        draft.tags.append(series)


ADAPTERS = (Adapter(_read, Types(groups=("",), kinds=("Secret",))),)
