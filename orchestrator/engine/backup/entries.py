"""Turns an object into what a backup holds of it. No I/O."""

import msgspec
from msgspec import Struct

from orchestrator.core.model.fields import first
from orchestrator.core.model.patches import contains_patch, inverse_patch, merged
from orchestrator.core.model.plan import Step
from orchestrator.core.model.records import Record, Trait
from orchestrator.engine.backup.format import Entry, Fate, Reversal
from orchestrator.engine.backup.intents import Intent
from orchestrator.kube.client import Object
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.manifests.restorable import BINDINGS, own_owners, restorable, why_skip
from orchestrator.packs.manifests.withholding import WITHHELD_ANNOTATION, annotate, withhold


class Draft(Struct, gc=False):
    """An object that has been read, and has yet to be written."""

    record: Record
    entry: Entry
    manifest: bytes = b""
    withheld: bool = False

    @property
    def is_appliable(self) -> bool:
        return not (self.withheld or self.entry.skip or self.entry.fate is Fate.KEPT)


def draft(
    record: Record,
    obj: Object | None,
    step: Step | None,
    intent: Intent,
    order: int,
    earlier: Entry | None,
    with_secrets: bool,
) -> Draft:
    """Builds an object's entry and manifest, and may modify `obj`. The run's changes since `earlier` are undone."""
    entry = Entry(record.ref, record.uid, record.type.plural, earlier.order if earlier else order, intent.fate)
    if intent.fate is Fate.DELETED:
        # A volume no longer counts as data once its claim has gone.
        entry.destroys = describe_loss(step) or (earlier.destroys if earlier else "")
        entry.unexplained = _is_unexplained(record)
    if step and step.leaves and step.leaves.holder:
        entry.volume = step.leaves.holder.ref
    if obj is None:
        entry.unreadable = True
        return Draft(record, entry)

    owners = own_owners(obj)
    if earlier:
        entry.changes = earlier.changes
        owners = list({owner["uid"]: owner for owner in (*earlier.owners, *owners)}.values())
        for change in reversed(earlier.changes):
            if contains_patch(obj, change.applied):
                obj = merged(obj, change.back)
    known = [change.applied for change in entry.changes]
    entry.changes += tuple(Reversal(each, inverse_patch(obj, each)) for each in intent.patches if each not in known)
    entry.owners = tuple(owners)
    if field := BINDINGS.get(record.type.key):
        entry.bound_to = first(obj, f"spec.{field}.uid") or ""

    survives, destroyed = intent.fate is Fate.ORPHANED, bool(entry.destroys)
    manifest = restorable(record, obj, survives, destroyed)
    # A kept object still has its secret values in the cluster, so they are never saved.
    withheld = [] if with_secrets and intent.fate is not Fate.KEPT else withhold(manifest)
    if withheld:
        annotate(manifest, WITHHELD_ANNOTATION, ", ".join(withheld))
        entry.changes = tuple(Reversal(each.applied, inverse_patch(manifest, each.applied)) for each in entry.changes)
    entry.skip = why_skip(record, manifest if record.type.key == SECRET else obj, owners, survives, destroyed)
    return Draft(record, entry, msgspec.json.encode(manifest), bool(withheld))


def describe_loss(step: Step | None) -> str:
    """The data that a step is known to destroy."""
    if step is None or step.destroys is None or _is_unexplained(step.record):
        return ""
    return f"{step.destroys.what} {step.destroys.name}".rstrip()


def _is_unexplained(record: Record) -> bool:
    return Trait.OPAQUE in record.traits and not record.is_data
