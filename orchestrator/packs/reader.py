"""Turns one raw object into a record.

In order: metadata, tables, adapters, the user's declarations, keep markers, rules, evidence. A step that fails on an
oddly shaped object leaves a note, and never stops the steps after it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from functools import lru_cache, partial
from sys import intern
from typing import Any, NamedTuple, TypeVar

from orchestrator.core.model.links import identify
from orchestrator.core.model.policy_types import Ruling, parse_policy
from orchestrator.core.model.records import GUARD_NOTES, HOLD_LABEL, Record, Trait
from orchestrator.core.model.references import Type, is_built_in
from orchestrator.packs import managers
from orchestrator.packs import metadata as generic
from orchestrator.packs.adapters import ADAPTERS
from orchestrator.packs.catalogue import catalogue_packs
from orchestrator.packs.entries import apply_entry
from orchestrator.packs.entry_index import EntryIndex
from orchestrator.packs.erased import offer_labels
from orchestrator.packs.evidence.classify import classify
from orchestrator.packs.kubernetes.finalizers import read_finalizers
from orchestrator.packs.kubernetes.kinds import INERT, POD, SECRET
from orchestrator.packs.kubernetes.workloads import need_node
from orchestrator.packs.loading import built_in_packs
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.rulebook import Rulebook
from orchestrator.packs.tables import Entry, KeepMarker, Pack, Types, reads_body, seconds

_Step = Callable[[Draft], None]
_Value = TypeVar("_Value", bound=Hashable)
_ODD_SHAPE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_NONE: dict[str, str] = {}


class _Recipe(NamedTuple):
    """How one type is read."""

    steps: tuple[_Step, ...]
    keyed: tuple[Adapter, ...]
    by_name: dict[str, _Step]
    rules: tuple[_Step, ...]
    body: bool
    known: bool
    plain: bool  # an object with no annotations, notable labels or finalizers needs no draft
    signature: object


class Reader:
    """`served` is every type of every known cluster. With it, a rule's misspelt or ambiguous type is a fault."""

    def __init__(
        self,
        policies: Sequence[dict[str, Any]] = (),
        packs: Sequence[Pack] = (),
        own_namespace: str = "unwind-system",
        served: Iterable[Type] = (),
        catalogue: bool = True,
    ) -> None:
        self._rulebook = Rulebook(policies, packs, served, own_namespace)
        self.faults = self._rulebook.faults
        self.unmatched = self._rulebook.unmatched
        self._own_namespace = own_namespace
        every = (*built_in_packs(), *(catalogue_packs() if catalogue else ()), *packs, *self._rulebook.packs)
        self._entries = EntryIndex(entry for pack in every for entry in pack.types)
        settles = (*(entry.settle for pack in every for entry in pack.types), *self._rulebook.settles())
        self.settle_times = {settle.controller: seconds(settle.time) for settle in settles if settle}
        self._keep_markers: dict[str, list[KeepMarker]] = {}
        for marker in (marker for pack in every for marker in pack.keep):
            self._keep_markers.setdefault(marker.key, []).append(marker)
        self._prefixes = (*self._keep_markers, *(key for adapter in ADAPTERS for key in adapter.keys))
        self._notable = lru_cache(maxsize=8192)(self._is_notable)
        self._recipes: dict[Type, _Recipe] = {}

    def needs_body(self, type: Type) -> bool:
        return self._recipe(type).body

    def entries(self, type: Type) -> list[Entry]:
        """Returns every pack entry that matches a type."""
        return self._entries.matching(type)

    def is_harmless(self, type: Type) -> bool:
        """Whether it is known, without reading them, that no object of this type holds data."""
        entries = self._entries.matching(type)
        if any(entry.external or entry.erases for entry in entries):
            return False
        vouched = any(entry.harmless and not entry.when for entry in entries)
        return type.key in INERT or (vouched and not self._rulebook.covering(type))

    def kept_in(self, type: Type) -> tuple[str, ...]:
        """Returns patterns for the namespaces in which a rule that names this type may keep its objects."""
        clauses = (clause for clause in self._rulebook.covering(type) if clause.match.types and clause.keeps)
        return tuple(pattern for clause in clauses for pattern in clause.match.namespaces or ("*",))

    def signature(self, type: Type) -> object:
        """Equal between two Readers when they read this type alike."""
        return self._recipe(type).signature

    def read(self, cluster: str, type: Type, obj: dict[str, Any]) -> Record:
        recipe = self._recipe(type)
        record = self._read(recipe, cluster, type, obj)
        if not recipe.known and record.uid:
            classify(record, obj["metadata"])
        return record

    def _read(self, recipe: _Recipe, cluster: str, type: Type, obj: dict[str, Any]) -> Record:
        """Builds the record by running each reading step. An oddly shaped field gives a note, not an error."""
        metadata: dict[str, Any] = obj.get("metadata") or {}
        try:
            record = _outline(cluster, type, metadata)
            odd = False
        except _ODD_SHAPE:
            metadata = _sound_fields(cluster, type, metadata)
            odd = True
            record = _outline(cluster, type, metadata)
        annotations = metadata.get("annotations") or _NONE
        notable = [*filter(self._notable, annotations), *filter(self._notable, record.labels)]
        if ruling := generic.built_in_protection(record, self._own_namespace):
            record.rulings = (ruling,)
        if recipe.plain and not (notable or record.finalizers or odd or record.name in recipe.by_name):
            return record

        draft = Draft(record, obj, metadata, annotations)
        if odd:
            draft.note("part of its metadata is oddly shaped, and was not read")
        for step in self._steps(recipe, record, notable):
            try:
                step(draft)
            except _ODD_SHAPE as error:
                draft.note(f"part of it is oddly shaped, and was not read ({error.__class__.__name__})")
        try:
            return _finish(draft, recipe.known)
        except TypeError:
            # A list or a map stood where a name should, and went into a link or a tag.
            draft.links = list(filter(_is_hashable, draft.links))
            draft.tags = list(filter(_is_hashable, draft.tags))
            draft.note("a name in it is oddly shaped, and was not followed")
            return _finish(draft, recipe.known)

    def _steps(self, recipe: _Recipe, record: Record, notable: list[str]) -> tuple[_Step, ...]:
        """Returns what reads this object, in order. `notable` are its annotation and label keys that a step knows."""
        steps = (*recipe.steps, read_finalizers) if record.finalizers else recipe.steps
        if step := recipe.by_name.get(record.name):
            steps = (*steps, step)
        if notable:
            steps = (generic.read_run_state, *steps)
            if not generic.has_copied_annotations(record):
                keyed = [a.read for a in recipe.keyed if any(key.startswith(a.keys) for key in notable)]
                steps = (*steps, *keyed, generic.read_declarations, self._read_keep_markers)
        return (*steps, *recipe.rules)

    def _is_notable(self, key: str) -> bool:
        return key.startswith(("unwind.dev/", *self._prefixes)) or generic.meant_declaration(key) is not None

    def _read_keep_markers(self, draft: Draft) -> None:
        for where, values in (("annotation", draft.annotations), ("label", draft.record.labels)):
            for key in sorted(self._keep_markers.keys() & values.keys()):
                for marker in self._keep_markers[key]:
                    if where in marker.where and (found := marker.found_in(values[key])) is not None:
                        source = f"{where} {key}: {found}"
                        ruling = Ruling(parse_policy(marker.policy), source, marker=True, marked_with=(key, found))
                        draft.record.rulings += (ruling,)

    def _recipe(self, type: Type) -> _Recipe:
        """Returns the table entries, adapters and rules that apply to a type, and caches them."""
        if (recipe := self._recipes.get(type)) is None:
            entries = self._entries.matching(type)
            owner_labels = self._entries.owner_labels(type)
            adapters = [adapter for adapter in ADAPTERS if adapter.types.matches(type)]
            rules = self._rulebook.covering(type)
            steps: tuple[_Step, ...] = (
                *(partial(apply_entry, e) for e in entries),
                *([partial(offer_labels, owner_labels)] if owner_labels else ()),
                *(a.read for a in adapters if not (a.keys or a.names)),
            )
            paths = [*(path for e in entries for path in e.paths()), *(path for r in rules for path in r.paths())]
            # An adapter for every type says nothing about this one.
            known = any(a.describes and not a.keys and a.types != Types() for a in adapters)
            recipe = self._recipes[type] = _Recipe(
                steps=steps,
                keyed=tuple(adapter for adapter in adapters if adapter.keys),
                by_name={name: adapter.read for adapter in adapters for name in adapter.names},
                rules=(*(rule.apply for rule in rules), *([need_node] if type.key == POD else ())),
                body=type.key != SECRET and (reads_body(paths) or any(adapter.body for adapter in adapters)),
                known=known or is_built_in(type) or type.group == "unwind.dev",
                plain=not steps and not rules,
                signature=(self._own_namespace, self._keep_markers, entries, owner_labels, rules),
            )
        return recipe


def _outline(cluster: str, type: Type, metadata: dict[str, Any]) -> Record:
    """Builds a record from the object's metadata alone."""
    get = metadata.get
    uid = get("uid") or ""
    record = Record(identify(cluster, uid), cluster, type, intern(get("namespace") or ""), get("name") or "")
    record.version = get("resourceVersion") or ""
    record.created = intern(get("creationTimestamp") or "")
    record.labels = _NONE
    if labels := get("labels"):
        record.held = labels.get(HOLD_LABEL) == uid
        record.labels = _shared_labels(tuple(item for item in labels.items() if item[0] != HOLD_LABEL))
    if annotations := get("annotations"):
        # Annotations get copied, so a note counts only on the object whose UID it starts with.
        notes = ((key, text.partition(" ")) for key, text in annotations.items() if key.startswith(GUARD_NOTES))
        record.guard_notes = tuple(sorted((key, text) for key, (of, space, text) in notes if of == uid and space))
    if finalizers := get("finalizers"):
        record.finalizers = tuple(map(intern, finalizers))
    if deleted := get("deletionTimestamp"):
        # The timestamp is when the grace period ends.
        record.deleted_at = datetime.fromisoformat(deleted).timestamp() - (get("deletionGracePeriodSeconds") or 0)
    if entries := get("managedFields"):
        record.manager = managers.creator(entries)
        if not is_built_in(type):
            record.operators = _shared(managers.operators(entries))
    if series := get("generateName"):
        record.series = intern(series)
    if owners := get("ownerReferences"):
        record.links = generic.owner_links(record, owners, entries or [])
    return record


def _sound_fields(cluster: str, type: Type, metadata: Any) -> dict[str, Any]:
    """Returns the metadata fields that can be read. An aggregated API server need not validate metadata."""
    sound: dict[str, Any] = {}
    for key, value in metadata.items() if isinstance(metadata, dict) else ():
        try:
            _outline(cluster, type, sound | {key: value})
        except _ODD_SHAPE:
            continue
        sound[key] = value
    return sound


def _finish(draft: Draft, known: bool) -> Record:
    record = draft.record
    if record.is_data or Trait.OPAQUE in draft.traits:
        draft.traits.discard(Trait.HARMLESS)
    # An entry that gives only order does not explain what a finalizer does.
    if Trait.OPERATED in draft.traits and not (known or record.external or Trait.HARMLESS in draft.traits):
        draft.traits.add(Trait.OPAQUE)
    if draft.links:
        record.links = _shared(tuple(dict.fromkeys((*record.links, *draft.links))))
    if draft.tags:
        record.tags = _shared(tuple(dict.fromkeys(draft.tags)))
    if draft.traits:
        record.traits = _shared(frozenset(draft.traits))
    record.facts = tuple(draft.facts)
    if draft.problems:
        record.problems = tuple(dict.fromkeys(draft.problems))
    return record


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


@lru_cache(maxsize=512)
def _shared(value: _Value) -> _Value:
    """Returns one shared copy of equal values, which the Pods of a workload mostly have."""
    return value


@lru_cache(maxsize=512)
def _shared_labels(items: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return {intern(key): intern(value) for key, value in items}
