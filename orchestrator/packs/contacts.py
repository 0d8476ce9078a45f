"""Reads `unwind.dev/owner`, which names the person or team that notifications about an object are for."""

from orchestrator.core.model.records import PlainFact
from orchestrator.packs.record_draft import Adapter, Draft

OWNER = "unwind.dev/owner"

_LONGEST = 200


class OwnerContact(PlainFact, frozen=True):
    """A fact on each record that has the annotation, or a label of that name."""

    name: str


def _read(draft: Draft) -> None:
    if name := draft.annotations.get(OWNER) or draft.record.labels.get(OWNER):
        draft.facts.append(OwnerContact(name.strip()[:_LONGEST]))


ADAPTERS = (Adapter(_read, keys=(OWNER,)),)
