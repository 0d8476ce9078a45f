"""Gathers what packs say about saving one object and bringing it back."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from orchestrator.core.model.patches import combined
from orchestrator.packs.manifests.withholding import Manifest
from orchestrator.packs.tables import Adoption, Condition, Entry


class Declared(Struct, frozen=True):
    secret_fields: tuple[str, ...] = ()
    adoptions: tuple[Adoption, ...] = ()
    finished: bool | None = None  # None if no pack says when this type has finished
    suspend: dict[str, Any] = {}


NOTHING_DECLARED = Declared()


def declared_for(entries: Iterable[Entry], obj: Manifest) -> Declared:
    """Adds up those of a type's entries that apply to `obj`."""
    applying = [entry for entry in entries if _hold(entry.when, obj)]
    if not applying:
        return NOTHING_DECLARED
    suspend: dict[str, Any] = {}
    for entry in applying:
        suspend = combined(suspend, entry.suspend)
    endings = [entry.finished for entry in applying if entry.finished is not None]
    return Declared(
        secret_fields=tuple(path for entry in applying for path in entry.secret_fields),
        adoptions=tuple(entry.adopt for entry in applying if entry.adopt is not None),
        finished=any(_hold(case.when, obj) for cases in endings for case in cases) if endings else None,
        suspend=suspend,
    )


def _hold(conditions: Iterable[Condition], obj: Manifest) -> bool:
    return all(condition.check.holds(obj) for condition in conditions)
