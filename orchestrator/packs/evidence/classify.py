"""Puts evidence on records: first what metadata shows, then what a reading of the spec has found."""

from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Link
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.records import External, Record, Trait, VolatileFact
from orchestrator.core.model.references import Catalog
from orchestrator.packs.evidence.data import finalizer_evidence, find_evidence, is_near, kind_evidence
from orchestrator.packs.evidence.fields import Schema
from orchestrator.packs.evidence.protection import find_protections
from orchestrator.packs.evidence.references import find_references


class Revision(VolatileFact, frozen=True):
    """A fact on each record whose spec a plan wants. A Reading stays valid for as long as this is unchanged."""

    generation: str
    finalized: bool


class Reading(Struct, frozen=True, gc=False):
    """All that is kept of a spec."""

    revision: Revision | None  # None once something has outdated it
    evidence: str
    links: tuple[Link, ...]
    protections: tuple[Switch, ...] = ()


class _Guessed(Struct, frozen=True):
    """A fact: the record's switches that came from a reading, which the next reading replaces."""

    switches: tuple[Switch, ...]


def classify(record: Record, metadata: dict[str, Any]) -> None:
    """Classifies a new record of a custom type. Call it after every pack, declaration and rule has been applied."""
    finalized = Trait.OPERATED in record.traits
    described = record.external or Trait.HARMLESS in record.traits or Trait.DISCLAIMED in record.traits
    if finalized or not described:
        record.facts += (Revision(_generation(metadata), finalized),)
    if not described:
        record.traits = _with(record.traits, Trait.UNDESCRIBED, True)
        if finalized:
            record.external = _data(finalizer_evidence(record.finalizers) or kind_evidence(record.type))


def is_current(record: Record, metadata: dict[str, Any]) -> bool:
    """Whether the object with this metadata has the spec that the record stands for."""
    revision = record.fact(Revision)
    return revision is not None and revision.generation == _generation(metadata)


def read_spec(record: Record, spec: object, schema: Schema, catalog: Catalog, neighbours: list[Record]) -> Reading:
    finalized = Trait.OPERATED in record.traits
    near = (neighbour for neighbour in neighbours if is_near(record, neighbour))
    evidence = find_evidence(record.type, spec, schema, finalized=finalized, name=record.name, neighbours=near)
    if not finalized:
        return Reading(record.fact(Revision), evidence, ())
    protections = tuple(find_protections(spec, schema)) if Trait.UNDESCRIBED in record.traits else ()
    return Reading(record.fact(Revision), evidence, find_references(record, spec, catalog), protections)


def with_reading(record: Record, reading: Reading | None) -> Record:
    """Returns the record with what its last reading found. It is UNREAD unless that reading is still current."""
    if (revision := record.fact(Revision)) is None:
        return record
    # Deletion raises the generation, but what the finalizer will do has been settled by then.
    current = reading is not None and (reading.revision == revision or record.terminating)
    record = replace(record, traits=_with(record.traits, Trait.UNREAD, not current))
    if reading:
        record.links = (*(link for link in record.links if not link.guessed), *reading.links)
        _set_protections(record, reading.protections)
        if Trait.UNDESCRIBED in record.traits and (current or reading.evidence):
            record.external = _data(reading.evidence or finalizer_evidence(record.finalizers))
    return record


def _set_protections(record: Record, found: tuple[Switch, ...]) -> None:
    if earlier := record.fact(_Guessed):
        record.prepare = tuple(switch for switch in record.prepare if switch not in earlier.switches)
        record.facts = tuple(fact for fact in record.facts if fact is not earlier)
    # A pack or a rule that names the protection outranks a guess.
    if found and not any(switch.purpose is Purpose.LIFT for switch in record.prepare):
        record.prepare = (*found, *record.prepare)
        record.facts += (_Guessed(found),)


def _generation(metadata: dict[str, Any]) -> str:
    """An aggregated API server need not count generations."""
    return str(metadata.get("generation") or metadata.get("resourceVersion"))


@lru_cache(maxsize=512)
def _data(evidence: str) -> External | None:
    return External("data", data=True, evidence=evidence) if evidence else None


@lru_cache(maxsize=512)
def _with(traits: frozenset[Trait], trait: Trait, present: bool) -> frozenset[Trait]:
    return traits | {trait} if present else traits - {trait}
