"""Records each finalizer that an operator must clear, and what managedFields say about which operator that is."""

from sys import intern
from typing import Any

from orchestrator.core.model.links import Tag
from orchestrator.core.model.records import Record, Trait, VolatileFact
from orchestrator.core.model.references import is_built_in
from orchestrator.packs.managers import metadata_fields, wrote_content
from orchestrator.packs.metadata import operator_finalizers
from orchestrator.packs.record_draft import Draft


class Duty(VolatileFact, frozen=True):
    """A fact: a finalizer to clear or, on a volume, a disk for its driver to erase."""

    name: str
    managers: tuple[str, ...] = ()  # the field managers that wrote the finalizer or, failing that, the status
    driver: bool = False


def duties_of(record: Record) -> tuple[Duty, ...]:
    return tuple(fact for fact in record.facts if isinstance(fact, Duty))


def operated_tag(cluster: str, namespace: str, group: str) -> Tag:
    """Offered by objects with a Duty. An empty namespace stands for the whole cluster, and `*` for any group."""
    return ("operated", cluster, namespace, group)


def await_operator(draft: Draft, duty: Duty) -> None:
    record = draft.record
    draft.facts.append(duty)
    draft.tags += (operated_tag(record.cluster, n, g) for n in ("", record.namespace) for g in (record.type.group, "*"))


def read_finalizers(draft: Draft) -> None:
    for finalizer in operator_finalizers(draft.record):
        draft.traits.add(Trait.OPERATED)
        if is_built_in(draft.record.type):
            draft.traits.add(Trait.NATIVE)
        await_operator(draft, Duty(finalizer, _managers(draft.metadata.get("managedFields") or [], finalizer)))


def _managers(entries: list[dict[str, Any]], finalizer: str) -> tuple[str, ...]:
    wrote = set()
    reported = set()
    for entry in entries:
        if f'v:"{finalizer}"' in metadata_fields(entry, "f:finalizers"):
            # Whoever applied a manifest with the finalizer already in it is not the one who will clear it.
            if not wrote_content(entry):
                wrote.add(entry.get("manager") or "")
        elif entry.get("subresource") == "status":
            reported.add(entry.get("manager") or "")
    return tuple(map(intern, sorted(wrote or reported)))
