"""The plan is data: what happens to each object, what it waits for, and what stands in the way."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.model.links import Id, Tag
from orchestrator.core.model.policy_types import Ruling
from orchestrator.core.model.pre_deletes import Change, Leave, Mark, PreDelete
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Record
from orchestrator.core.model.references import Type
from orchestrator.core.model.release import Hook
from orchestrator.core.model.request import Origin


class Action(StrEnum):
    DELETE = "delete"
    ORPHAN = "orphan"  # the object is deleted; what is behind it survives
    KEEP = "keep"
    CONTAINED = "contained"  # gets no request: it goes with its Namespace or its cluster's host
    RESTORE = "restore"  # a safety copy: put the original back if it was lost, then delete the copy


class Wait(Struct, frozen=True, gc=False):
    """`record` must be gone first. It may be outside the scope."""

    record: Record
    reason: str
    settle: float = 0  # seconds for which it must have been gone


class Barrier(Struct, frozen=True, eq=False):
    """A set of waits that many steps share, so that each step needs no copy of them."""

    waits: tuple[Wait, ...]


class Step(Struct):
    record: Record
    action: Action
    reason: str  # why it is in the scope, or why it is kept
    ruling: Ruling | None = None
    after: tuple[Wait, ...] = ()
    barriers: tuple[Barrier, ...] = ()
    pre_deletes: tuple[PreDelete, ...] = ()  # done in order, just before the DELETE
    propagation: str = "Background"
    owner: Record | None = None  # the controlling owner that goes first
    cascade: bool = False  # that owner takes it without a request from Unwind
    runs_operator: bool = False  # its DELETE takes a custom resource, whose operator may then delete any claim
    container: Record | None = None  # for CONTAINED
    destroys: External | None = None  # data that is lost for good
    erased_claims: tuple[Id, ...] = ()  # the claims inside which its deletion erases data
    unlisted: tuple[Type, ...] = ()  # of a container: the types inside it that the caller may not list
    leaves: Leave | None = None
    origin: Origin | None = None
    brings: dict[Id, str] | None = None  # the objects that it brought into the scope, and why
    child_needs: tuple[Record, ...] = ()  # the declared needs that its controlled children inherit
    is_key: bool = False  # a Secret that is kept because it may be needed to open data that stays
    digest_line: str = ""  # what the plan's digest covers of it

    @property
    def removes(self) -> bool:
        """Whether the run waits for this object to be gone."""
        return self.action is not Action.KEEP and self.action is not Action.CONTAINED

    @property
    def trashes(self) -> bool:
        """Whether its volume goes to the trash."""
        return self.leaves is not None and self.leaves.trashed

    def volume_writes(self) -> list[PreDelete]:
        """Returns the writes that make a claim's volume outlast the claim, in order."""
        volume = self.leaves.holder if self.leaves and self.action is Action.ORPHAN else None
        writes = (write for write in self.pre_deletes if isinstance(write, Mark | Change))
        return [write for write in writes if write.record.id == volume.id] if volume else []

    @property
    def data_at_risk(self) -> External | None:
        """What it destroys, or may. A named target needs no consent, but its unknown finalizer may erase as much."""
        if self.destroys is None and self.action is Action.DELETE and self.record.is_unknown:
            return unknown_data(self.record)
        return self.destroys

    def verdict(self) -> dict[str, str]:
        """Returns the object's class and, unless it is harmless, the evidence."""
        record = self.record
        if record.is_unknown:
            return {"class": "unknown", "evidence": str(unknown_data(record))}
        data = self.destroys or (record.external if record.is_data else None)
        return {"class": "data", "evidence": str(data)} if data else {"class": "harmless"}

    def waits(self) -> Iterator[Wait]:
        yield from self.after
        for barrier in self.barriers:
            yield from barrier.waits


def unknown_data(record: Record) -> External:
    """Describes what an object of the class unknown may destroy."""
    finalizers = ", ".join(record.finalizers)
    evidence = f"Unwind cannot tell whether its finalizer {finalizers} erases data or a cloud resource"
    return External("unknown", data=True, evidence=evidence)


class Flag(Struct, frozen=True, order=True):
    """A command-line flag, such as `--destroy pvc`."""

    name: str
    value: str = ""


class Blocker(Struct, frozen=True):
    """Refuses a new run. In a running one it stops the steps in `holds` (None: all) and those that wait for them."""

    ref: str
    reason: Reason
    message: str
    remedy: str = ""
    holds: frozenset[Id] | None = None
    flags: tuple[Flag, ...] = ()  # the narrowest flags that together clear it, if any do
    can_trash: bool = False  # the trash would clear it too, and lose nothing

    def __str__(self) -> str:
        return f"{self.message}; {self.remedy}" if self.remedy else self.message


class Note(Struct, frozen=True):
    """Something that the reader of a plan should know, and that does not stop the run."""

    text: str
    topic: str = ""  # notes with one topic say the same of different objects, so a short plan shows only the first
    count: int = 1  # how many notes of its topic it stands for
    is_routine: bool = False  # it only repeats what the plan shows elsewhere
    remedy: str = ""  # the text ends with it

    def __str__(self) -> str:
        return self.text


class Plan(Struct, frozen=True):
    """Nothing in it changes once it has been made."""

    steps: dict[Id, Step]  # each after the steps that it waits for; kept objects last
    targets: list[Record]
    blockers: list[Blocker]
    notes: list[Note]
    digest: str
    examined: set[Id]  # the objects whose edges were read: a new edge to one of them outdates the plan
    considered: set[Id]  # those, their neighbours and their Namespaces: a change to one of them outdates it
    lookups: set[Tag]  # the tags that were looked up: a change to a pivotal object that offers one outdates it
    searches: set[Tag]  # those that the planner's own rules looked up: any object that offers one may outdate it
    key_holders: set[Id]  # any Secret that one of these uses or owns may be the key to a volume that stays
    contested: set[Id]  # the objects that a blocker is about: it may clear when one of them goes
    dependents: set[Id]  # brought in because they need something in the scope, with their controllers and parts
    kept_along: set[Id]  # kept because of another object, and not only as its container
    safeguards: dict[Id, Ruling]  # policies that only this run knows of, for overlapping runs to honour
    unread: list[Record]  # the objects whose specs have yet to be read
    hooks: list[Hook] = []  # in the order of their release and phase
    risks: dict[str, list[str]] = {}  # for each drained cluster, why it will not yet be safe to destroy afterwards
    number: int = 0  # rises with each plan of a run

    @property
    def kept_targets(self) -> list[Step]:
        return [step for target in self.targets if (step := self.steps[target.id]).action is Action.KEEP]

    def with_notes(self, *texts: str) -> "Plan":
        return replace(self, notes=[*self.notes, *map(Note, texts)])

    def takers(self, id: Id) -> list[Id]:
        """Returns an object's own step, and the steps that take it along: by cascade, or as its container."""
        takers = [id] if id in self.steps else []
        for taker in takers:
            above = (self.steps[taker].owner, self.steps[taker].container)
            takers += [each.id for each in above if each and each.id in self.steps and each.id not in takers]
        return takers

    def as_json(self, compact: bool = False) -> dict[str, Any]:
        """Returns the plan as `-o json` prints it.

        A step's `after` is complete, so each step of a barrier repeats its waits. The `compact` form has no `after`:
        it lists each barrier once, as a group, and a step has its own `waits` and the numbers of its `waitGroups`.
        """
        barriers = dict.fromkeys(barrier for step in self.steps.values() for barrier in step.barriers)
        numbers = {barrier: number for number, barrier in enumerate(barriers)}
        groups = [_entries(barrier.waits) for barrier in barriers]

        def order(step: Step) -> dict[str, Any]:
            if compact:
                return {"waits": _entries(step.after), "waitGroups": [numbers[each] for each in step.barriers]}
            return {"after": sum((groups[numbers[each]] for each in step.barriers), _entries(step.after))}

        return {
            "digest": self.digest,
            "steps": [
                {
                    "ref": step.record.ref,
                    "action": step.action.value,
                    "reason": step.reason,
                    **order(step),
                    **step.verdict(),
                    **({"destroys": step.destroys.what} if step.destroys else {}),
                    **({"trash": True} if step.trashes else {}),
                    **({"unlisted": [type.resource for type in step.unlisted]} if step.unlisted else {}),
                }
                for step in self.steps.values()
            ],
            **({"groups": groups} if compact else {}),
            "blockers": [{"ref": b.ref, "reason": b.reason.value, "message": str(b)} for b in self.blockers],
            "notes": [note.text for note in self.notes],
            **({"risks": self.risks} if self.risks else {}),
            **({"hooks": [{"ref": h.record.ref, "phase": h.phase.value} for h in self.hooks]} if self.hooks else {}),
        }


def _entries(waits: tuple[Wait, ...]) -> list[dict[str, str]]:
    return [{"ref": wait.record.ref, "reason": wait.reason} for wait in waits]
