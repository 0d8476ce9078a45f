"""Applies one table entry to one object."""

import json
from collections.abc import Iterable, Iterator
from sys import intern
from typing import Any

from msgspec.structs import replace

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.fields import Check, as_text, find, parse_path
from orchestrator.core.model.links import Link, Relation, Strength, named, program_tag
from orchestrator.core.model.patches import Purpose, Switch, combined
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Trait
from orchestrator.packs.erased import erased_links
from orchestrator.packs.record_draft import Draft
from orchestrator.packs.tables import Condition, Entry, Need, Outside, Protection, Settle, seconds

_TRAITS = {trait.name.title().replace("_", ""): trait for trait in Trait}
_CORE_KINDS = frozenset(
    {"Secret", "ConfigMap", "ServiceAccount", "Service", "PersistentVolumeClaim", "PersistentVolume", "Namespace"}
)


def apply_entry(entry: Entry, draft: Draft) -> None:
    if not _hold(entry.when, draft):
        return
    record = draft.record
    draft.traits.update(_TRAITS[name] for name in entry.traits)
    if entry.harmless:
        draft.traits.add(Trait.HARMLESS)
    if entry.external:
        record.external = _external(entry.external, draft)
    _add_switches(entry, draft)
    _add_links(entry, draft)


def _add_switches(entry: Entry, draft: Draft) -> None:
    """Reads how the object is unprotected, paused and detached, and blocks it if someone else has paused it."""
    record = draft.record
    record.prepare += tuple(switch for item in entry.protection if (switch := _lift(item, draft)))
    for paused in entry.paused:
        if _hold(paused.when, draft) and not draft.applied(Purpose.PAUSE, Purpose.DETACH):
            remedy = kubectl("patch", record, "--type=merge", "-p", json.dumps(paused.resume)) if paused.resume else ""
            draft.block(Reason.PAUSED, str(paused), remedy)
    if entry.pause:
        record.pause = entry.pause.switch(Purpose.PAUSE)
    if entry.detach:
        record.detach = entry.detach.switch(Purpose.DETACH)


def _add_links(entry: Entry, draft: Draft) -> None:
    for need in entry.needs:
        draft.links.extend(reference_links(need, draft))
    for erased in entry.erases:
        draft.links.extend(erased_links(erased, draft))
    if entry.settle:
        add_cleanup_dependency(entry.settle, draft)
    if entry.connection_secret:
        draft.links.extend(reference_links(Need(path=entry.connection_secret, kind="Secret"), draft, Relation.WRITES))


def add_cleanup_dependency(settle: Settle, draft: Draft) -> None:
    """Adds a link that makes a controller outlive the object by the time that it needs to clean up.

    It replaces any earlier link to the same controller.
    """
    tag = program_tag(draft.record.cluster, settle.controller)
    reason = intern(f"{settle.controller} needs {settle.time} to clean up after it")
    link = Link(Relation.NEEDS, tag, reason, strength=Strength.ORDER, source_confirms=True, settle=seconds(settle.time))
    draft.links = [*(other for other in draft.links if other.to != tag), link]


def reference_links(need: Need, draft: Draft, relation: Relation = Relation.NEEDS) -> Iterator[Link]:
    """Links to whatever the names or references at `need.path` point at."""
    found = find(draft.obj, need.path) or ([need.default] if need.default else [])
    home = (draft.text(need.namespace_path) if need.namespace_path else "") or need.namespace or draft.record.namespace
    reason = intern(f"named in {need.path}")
    strength = Strength[need.strength.upper()]
    for value in (item for each in found for item in (each if isinstance(each, list) else [each]) if item):
        reference = value if isinstance(value, dict) else _split_name(value)
        name = reference.get("name") or need.default
        namespace = reference.get("namespace") or home
        kind = reference.get("kind") or need.kind
        group = _group(reference, need)
        if not (name and kind and all(isinstance(part, str) for part in (name, namespace, kind, group or ""))):
            draft.note(f"{need.path} does not give a name and a kind, so it was not followed")
            continue
        key = ("", kind) if group is None and kind in _CORE_KINDS else None if group is None else (group, kind)
        for place in draft.places(key, namespace):
            tag = named(draft.record.cluster, place, name)
            # A link by word could join the object to itself, when it shares a name with what it refers to.
            if key or (place, name, kind) != (draft.record.namespace, draft.record.name, draft.record.type.kind):
                word = "" if key else kind
                link = Link(relation, tag, reason, key, word, strength=strength, deep=need.deep)
                yield replace(link, encloses=need.encloses, enforced=need.enforced)


def _split_name(value: Any) -> dict[str, Any]:
    """Reads `name` or `namespace/name` as a reference. No object's name has a slash."""
    if not isinstance(value, str):
        return {"name": value}
    namespace, _, name = value.rpartition("/")
    return {"namespace": namespace, "name": name}


def _group(reference: dict[str, Any], need: Need) -> Any:
    if version := reference.get("apiVersion"):
        return str(version).rpartition("/")[0]
    return next((reference[key] for key in ("apiGroup", "group") if reference.get(key) is not None), need.group)


def _hold(conditions: Iterable[Condition], draft: Draft) -> bool:
    return all(condition.check.holds(draft.obj) for condition in conditions)


def _external(outside: Outside, draft: Draft) -> External:
    known = draft.record.external or External("external resource")
    cases = () if draft.applied(Purpose.PAUSE, Purpose.DETACH) else outside.survives
    warnings = [known.warning, *(str(case) for case in outside.warnings if _hold(case.when, draft))]
    return replace(
        known,
        what=outside.what or known.what,
        name=draft.text(outside.name_path, known.name) if outside.name_path else known.name,
        data=known.data or outside.data,
        survives=next((str(case) for case in cases if _hold(case.when, draft)), known.survives),
        survives_by_default=known.survives_by_default or outside.survives_by_default,
        empties=outside.empties or known.empties,
        orphan=outside.orphan.switch(Purpose.ORPHAN) if outside.orphan else known.orphan,
        warning="; ".join(filter(None, warnings)),
    )


def _lift(protection: Protection, draft: Draft) -> Switch | None:
    """Returns the switch that turns deletion protection off or waits for that, or None if it is off already."""
    enabled = tuple(map(as_text, protection.enabled))
    until = tuple(condition.check for condition in protection.until)
    reported_off = Check(protection.observed or protection.path, "notIn", enabled)
    if protection.observed:
        until = (reported_off, *until)
    timeout = seconds(protection.timeout)
    # A provider may default the protection to on, and then only its report shows it.
    by_default = not find(draft.obj, protection.path) and not reported_off.holds(draft.obj)
    if by_default or Check(protection.path, "in", enabled).holds(draft.obj):
        patch: Any = protection.disabled
        for _, key in reversed(parse_path(protection.path)):
            patch = {key: patch}
        summary = f"set {protection.path} to {as_text(protection.disabled)}"
        return Switch(Purpose.LIFT, summary, combined(protection.also, patch), until, timeout)
    if not reported_off.holds(draft.obj):
        return Switch(Purpose.LIFT, f"wait until {reported_off}", {}, until, timeout)
    return None
