"""Turns an object into what a backup holds of it. No I/O."""

from collections.abc import Sequence
from itertools import islice

import msgspec
from msgspec import Struct

from orchestrator.core.model.patches import contains_patch, inverse_patch, merged
from orchestrator.core.model.plan import Step
from orchestrator.core.model.records import Record, Trait
from orchestrator.engine.backup.format import BackupEntry, Fate, Reversal
from orchestrator.engine.backup.intents import Intent
from orchestrator.engine.backup.managers import declared_finalizers, saved_managers
from orchestrator.engine.backup.readable import withhold_from
from orchestrator.kube.client import Object
from orchestrator.packs import tables
from orchestrator.packs.adoption import adopting, adoption_status
from orchestrator.packs.kubernetes.kinds import CLAIM, SECRET
from orchestrator.packs.manifests.bindings import claim_uid, empty_claim
from orchestrator.packs.manifests.declared import Declared, declared_for
from orchestrator.packs.manifests.history import without_history
from orchestrator.packs.manifests.restorable import own_owners, restorable
from orchestrator.packs.manifests.skipping import why_skip
from orchestrator.packs.manifests.withholding import withheld_fields

# A few of the objects that a step waits for are enough to show, later, that the run never reached it.
_WAITS_SAVED = 4


class Subject(Struct, gc=False):
    """An object to save, and what the run knows of it apart from its body."""

    record: Record
    step: Step | None
    intent: Intent
    order: int
    earlier: BackupEntry | None = None  # what this run has saved of it before
    pack_entries: Sequence[tables.Entry] = ()
    holder_was_seen: bool = False  # for a claim, whether the caller could read its volume


class EntryDraft(Struct, gc=False):
    """An object that has been read, and has yet to be written."""

    record: Record
    entry: BackupEntry
    manifest: bytes = b""
    withheld: bool = False

    @property
    def is_appliable(self) -> bool:
        return not (self.withheld or self.entry.skip or self.entry.fate is Fate.KEPT)


def draft(subject: Subject, obj: Object | None, with_secrets: bool) -> EntryDraft:
    """Builds an object's entry and manifest, and may modify `obj`. It is None if the caller may not read it."""
    record = subject.record
    entry = _planned_entry(subject)
    if obj is None:
        entry.unreadable = True
        return EntryDraft(record, entry)

    obj = _note_what_the_run_changes(entry, obj, subject)
    declared = declared_for(subject.pack_entries, obj)
    entry.bound_to = claim_uid(obj)
    entry.secret_fields = declared.secret_fields
    manifest = _manifest(entry, obj, subject, declared)
    # A kept object still has its secret values in the cluster, so they are never saved.
    if not with_secrets or entry.fate is Fate.KEPT:
        withhold_from(entry, manifest)
    entry.skip = why_skip(
        record,
        manifest if record.type.key == SECRET else obj,
        entry.owners,
        declared,
        survives=entry.fate is Fate.ORPHANED,
        destroyed=bool(entry.destroys),
    )
    return EntryDraft(record, entry, msgspec.json.encode(manifest), bool(withheld_fields(manifest)))


def describe_loss(step: Step | None) -> str:
    """Names the data that a step is known to destroy."""
    if step is None or step.destroys is None or _is_unexplained(step.record):
        return ""
    if step.record.type.key == SECRET and not step.record.is_data:
        return ""  # a volume's key needs consent, but comes back whole
    return f"{step.destroys.what} {step.destroys.name}".rstrip()


def _planned_entry(subject: Subject) -> BackupEntry:
    """Returns the part of an entry that comes from the plan."""
    record = subject.record
    step = subject.step
    earlier = subject.earlier
    entry = BackupEntry(record.ref, record.uid, record.type.plural, subject.order, subject.intent.fate)
    if earlier:
        entry.order = earlier.order
        entry.after = earlier.after
    elif step:
        entry.after = _goes_after(step)
    if entry.fate is Fate.DELETED:
        # A volume no longer counts as data once its claim has gone.
        entry.destroys = describe_loss(step) or (earlier.destroys if earlier else "")
        entry.unexplained = _is_unexplained(record)
    if step and step.leaves and step.leaves.holder:
        entry.volume = step.leaves.holder.ref
    return entry


def _goes_after(step: Step) -> tuple[str, ...]:
    """Returns the ids that a backup saves as going first: the container or owner, or else the first few waits."""
    if carrier := step.container or step.owner:
        return (carrier.id,)
    return tuple(wait.record.id for wait in islice(step.waits(), _WAITS_SAVED))


def _note_what_the_run_changes(entry: BackupEntry, obj: Object, subject: Subject) -> Object:
    """Saves the owners, managers and patched fields as they were before the run, and returns the object as it was."""
    owners = own_owners(obj)
    earlier = subject.earlier
    entry.managers = saved_managers(obj, earlier.managers if earlier else ())
    if earlier:
        entry.changes = earlier.changes
        owners = list({owner["uid"]: owner for owner in (*earlier.owners, *owners)}.values())
        for change in reversed(earlier.changes):
            if contains_patch(obj, change.applied):
                obj = merged(obj, change.back)
    known = [change.applied for change in entry.changes]
    new = [patch for patch in subject.intent.patches if patch not in known]
    entry.changes += tuple(Reversal(patch, inverse_patch(obj, patch)) for patch in new)
    entry.owners = tuple(owners)
    return obj


def _manifest(entry: BackupEntry, obj: Object, subject: Subject, declared: Declared) -> Object:
    """Returns the manifest that creates the object again, and notes in its entry how it adopts what it leaves."""
    type = subject.record.type
    if entry.fate is Fate.KEPT:
        return without_history(obj)
    manifest = restorable(obj)
    if finalizers := declared_finalizers(obj, entry.managers):
        manifest["metadata"]["finalizers"] = finalizers
    if entry.fate is Fate.ORPHANED:
        entry.adopts = bool(declared.adoptions)
        entry.status = adoption_status(obj, declared)
        return adopting(type, manifest, obj, declared)
    if type.key == CLAIM and entry.destroys:
        empty_claim(manifest, obj, subject.holder_was_seen)
    return manifest


def _is_unexplained(record: Record) -> bool:
    return Trait.OPAQUE in record.traits and not record.is_data
