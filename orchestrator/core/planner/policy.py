"""Which policy applies to an object, and what that does to whatever stands behind it.

The most specific level wins, and at one level the safest. Protect, an enforced rule, a flag and an overlapping run
are floors: each can only make the outcome safer. Owners hand down Orphan, and to their data Protect and their
Namespace's policy, but never consent.
"""

from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.storage import CLAIM, same_data, volume_of
from orchestrator.core.model.links import Id
from orchestrator.core.model.patches import Purpose, Switch
from orchestrator.core.model.policy_types import APPROVED, Level, Policy, Ruling
from orchestrator.core.model.pre_deletes import Change, Trash
from orchestrator.core.model.records import External, Record, Trait
from orchestrator.core.model.stamps import STAMP_ANNOTATION, KeptStamp, policy_of
from orchestrator.core.model.times import parse_duration
from orchestrator.core.model.trash import TRASH_ANNOTATION, Reclaim, is_trashed
from orchestrator.core.planner.policy_inheritance import Inheritance, is_firm


class ExternalFate(Struct, frozen=True):
    """What deleting an object does outside Kubernetes."""

    external: External | None = None
    holder: Record | None = None  # another object that stands for the same resource: a claim's volume
    survives: str = ""  # why the resource outlives the object
    switch: Change | None = None  # the patch that must be applied first for it to survive
    unswitchable: bool = False  # the policy is Orphan, and no switch is known
    trashed: bool = False  # it survives only in the trash

    @property
    def survives_as_is(self) -> bool:
        """Whether even a plain DELETE, which applies no switch, spares the resource."""
        return bool(self.survives) and self.switch is None

    @property
    def destroys(self) -> External | None:
        lost = self.external and self.external.data and not (self.survives or self.unswitchable)
        return self.external if lost else None


_PLAIN = ExternalFate()
_UNTRASH = Switch(
    Purpose.ORPHAN, "take the volume out of the trash", {"metadata": {"annotations": {TRASH_ANNOTATION: None}}}
)


class Policies:
    """Works out each object's policy. With `standing`, only those that apply to every delete, not just to one run.

    With `opted_in`, it ignores other tools' keep markers, and owners whose tie is not `is_firm`. Without `with_flags`,
    it ignores `--retain` and `--orphan`.
    """

    def __init__(
        self,
        edges: EdgeCache,
        floors: Mapping[Id, Ruling],
        standing: bool = False,
        opted_in: bool = False,
        with_flags: bool = True,
    ) -> None:
        self.inheritance = Inheritance(edges, lambda record: _decide(self._stated(record)))
        self._edges = edges
        self._standing = standing
        self._opted_in = opted_in
        self._floors = floors
        self._rulings: dict[Id, Ruling | None] = {}
        self._fates: dict[Id, ExternalFate] = {}
        request = edges.request
        self._target_types = {type for t in request.targets for type in (t.release.types if t.release else (t.type,))}
        self._kept_by_release = {
            id: Ruling(Policy.RETAIN, f"a keep marker in the manifest of {target}", Level.RUN)
            for target in request.releases
            for id in (target.release.kept if target.release else ())
        }
        self._flags = [
            (word, Ruling(policy, request.option(flag, word), Level.RUN))
            for flag, policy, words in (
                ("--retain", Policy.RETAIN, request.retain),
                ("--orphan", Policy.ORPHAN, request.orphan),
            )
            for word in words
            if with_flags
        ]

    def in_force(self, when_deleting: tuple[str, ...]) -> bool:
        return not when_deleting or any(t.answers_to(word) for word in when_deleting for t in self._target_types)

    def ruling(self, record: Record) -> Ruling | None:
        """Returns the ruling that decides the object's policy, or None if no policy applies."""
        if record.id not in self._rulings:
            self._settle(record)
        return self._rulings[record.id]

    def users_ruling(self, record: Record) -> Ruling | None:
        """Returns the ruling that the object would have without its built-in protection."""
        ruling = self.ruling(record)
        if ruling is None or ruling.level is not Level.BUILT_IN:
            return ruling
        return _decide([each for each in self._stated(record) if each.level is not Level.BUILT_IN])

    def protectors(self, record: Record) -> list[Record]:
        """Returns the Namespaces whose Protect would cover the object, and an owner that may have meant to."""
        found = [self._edges.namespace(record)] if self._is_covered_by_namespace(record) else []
        if record.is_data or (record.is_unknown and not self._standing):
            inherited = self.inheritance.inherited(record)
            found.append(inherited.misspelt)
            if inherited.namespaced_owner and inherited.firm:
                found.append(self._edges.namespace(inherited.namespaced_owner))
        return [each for each in found if each]

    def policy(self, record: Record) -> Policy | None:
        ruling = self.ruling(record)
        return ruling.policy if ruling else None

    def only_here(self, record: Record) -> Ruling | None:
        """Returns the ruling that this run gives an object and another run would not know of."""
        if (trash := self._edges.request.trash) and self.fate(record).trashed:
            return Ruling(Policy.ORPHAN, "the trash", Level.RUN, trash=trash)
        if not (self._flags or self._kept_by_release or self._floors or record.rulings):
            return None
        found = [r for r in (*self._flagged(record), *record.rulings) if r.level is Level.RUN or r.when_deleting]
        found += [self._floors[record.id]] if record.id in self._floors else []
        ruling = _safest(r for r in found if self.in_force(r.when_deleting))
        if ruling is None or ruling.policy is Policy.DELETE or ruling.policy is not self.policy(record):
            return None
        # A claim that this run orphans, and does not trash, keeps its volume for good.
        return replace(ruling, trash="") if record.type.key == CLAIM else ruling

    def shared_trash(self, claim: Record) -> str:
        """Returns for how long an overlapping run trashes a claim's volume, if this run would trash it too."""
        floor = self._floors.get(claim.id)
        if not (floor and floor.trash and self._edges.request.trash and claim.type.key == CLAIM):
            return ""
        waived = self._edges.cross_namespace.waived
        return "" if any(each.id in waived for each in same_data(self._edges, claim)) else floor.trash

    def fate(self, record: Record) -> ExternalFate:
        """Returns whether the resource behind the object survives its deletion, and caches the answer."""
        if record.external is None and self.ruling(record) is None:
            return _PLAIN
        if record.id not in self._fates:
            self._fates[record.id] = self._fate(record)
        return self._fates[record.id]

    def _fate(self, record: Record) -> ExternalFate:
        """Works out whether the resource behind the object survives its deletion, and which patch that takes."""
        ruling = self.ruling(record)
        external = record.external
        holder = volume_of(self._edges, record)
        behind = holder.external if holder and holder.external else external
        if holder and (ruling is None or ruling.policy is Policy.DELETE):
            ruling = _safest(r for r in (ruling, self._own(holder)) if r)
        if self._edges.request.trash and self.is_trashable(record):
            return self._trashed(record, holder)
        if behind and behind.survives:
            # A stopped run may have marked the volume, and a purge must not erase what this run says will stay.
            unmark = Change(holder, _UNTRASH) if holder and is_trashed(holder) else None
            # The setting may be this run's own switch, so the policy that asked for it is the reason.
            asked = ruling and ruling.policy in (Policy.ORPHAN, Policy.RETAIN) and behind.orphan
            return ExternalFate(behind, holder, str(ruling) if asked else behind.survives, unmark)
        if external and external.spared_by and self._edges.graph.tagged(external.spared_by[0]):
            # Patch the object itself too, since the neighbour that spares it now may be deleted first.
            switch = Change(record, external.orphan) if external.orphan else None
            return ExternalFate(external, None, external.spared_by[1], switch)
        if ruling is None or ruling.policy is Policy.DELETE:
            return ExternalFate(external, holder)
        if behind and behind.orphan:
            return ExternalFate(behind, holder, str(ruling), Change(holder or record, behind.orphan))
        if ruling.policy is Policy.ORPHAN and record.detach and not behind:
            return ExternalFate(survives=str(ruling), switch=Change(record, record.detach))
        return ExternalFate(external, holder, unswitchable=bool(behind) or Trait.OPAQUE in record.traits)

    def is_trashable(self, record: Record) -> bool:
        """Whether it is a claim whose volume would be erased, or is trashed already, with no policy to keep it."""
        if record.type.key != CLAIM or record.external is None:
            return False
        volume = volume_of(self._edges, record)
        ends = [record, volume] if volume else [record]
        if any(
            self.policy(end) not in (None, Policy.DELETE) or end.id in self._edges.cross_namespace.waived
            for end in ends
        ):
            return False
        if volume is None:
            return record.external.bound_to is None
        reclaim = volume.fact(Reclaim)
        return reclaim is not None and (reclaim.erases or reclaim.is_trashed) and not volume.terminating

    def _trashed(self, claim: Record, volume: Record | None) -> ExternalFate:
        """Returns the fate of a claim that goes to the trash, with the write that makes its volume survive."""
        behind = (volume or claim).external
        assert behind is not None and behind.orphan is not None
        if volume is None:
            return ExternalFate(behind, None, "it has no volume", Change(claim, behind.orphan), trashed=True)
        shared = self.shared_trash(claim)
        duration = max(filter(None, (self._edges.request.trash, shared)), key=parse_duration)
        write = Trash(volume, behind.orphan, claim, duration, is_shared=bool(shared))
        return ExternalFate(behind, volume, f"in the trash for {duration}", write, trashed=True)

    def consents(self, record: Record) -> bool:
        """Whether the request's flags, or the policy Delete, consent to destroying the object's data."""
        request, catalog = self._edges.request, self._edges.graph.clusters[record.cluster].catalog
        by_type = any(record.type in catalog.candidates(word) for word in request.destroy)
        return request.delete_data or by_type or self.policy(record) is Policy.DELETE

    def _settle(self, record: Record) -> None:
        """Decides the policy of `record` and of the owners it may inherit from. Ownership can be deep or circular."""
        rulings, pending = self._rulings, [record]
        heirs: dict[Id, list[Record]] = {}
        for heir in pending:
            if heir.id not in rulings:
                own = rulings[heir.id] = self._own(heir)
                if own is None or (own.policy is Policy.DELETE and own.level < Level.OBJECT):
                    for edge in self._edges.of(heir).owners:
                        if not self._opted_in or is_firm(edge):
                            heirs.setdefault(edge.target.id, []).append(heir)
                            pending.append(edge.target)
        while pending and heirs:
            owner = pending.pop()
            if self.policy(owner) is Policy.ORPHAN:
                for heir in heirs.pop(owner.id, ()):
                    rulings[heir.id] = Ruling(Policy.ORPHAN, f"its owner {owner.ref}", Level.RUN)
                    pending.append(heir)

    def _own(self, record: Record) -> Ruling | None:
        """Returns the ruling that wins among those stated for the object and those that it inherits."""
        found = self._stated(record)
        # Only what may be or own data inherits. The guard already holds the owners of any data that it holds.
        if record.is_data or (not self._standing and (record.is_unknown or self._edges.of(record).parts)):
            found += self._inherited(record, any(ruling.level is Level.OBJECT for ruling in found))
        return _decide(found)

    def _stated(self, record: Record) -> list[Ruling]:
        """Returns the rulings from the object itself, its Namespace, its stamp, the run's flags and its floor."""
        found = [ruling for ruling in record.rulings if self._applies(ruling, record)]
        if self._is_covered_by_namespace(record):
            found += self._of_namespace(record)
        stamped = policy_of(record.stamp)
        if stamped is not None and not any(ruling.level is Level.OBJECT for ruling in found):
            found.append(Ruling(stamped, f"annotation {STAMP_ANNOTATION}", Level.RUN))
        found += self._flagged(record)
        if record.id in self._floors and not self.shared_trash(record):
            found.append(self._floors[record.id])
        return found

    def _is_covered_by_namespace(self, record: Record) -> bool:
        if self._standing:
            return record.is_data and Trait.SCRATCH not in record.traits
        return record.is_data or record.is_unknown

    def _of_namespace(self, record: Record) -> list[Ruling]:
        """Returns the rulings set on the object's Namespace itself, relabelled as Namespace-level rulings."""
        if (namespace := self._edges.namespace(record)) is None:
            return []
        return [
            replace(ruling, level=Level.NAMESPACE, source=f"{ruling.source} on {namespace.ref}")
            for ruling in namespace.rulings
            if ruling.level is Level.OBJECT and self._applies(ruling, namespace)
        ]

    def _inherited(self, record: Record, has_own: bool) -> list[Ruling]:
        """Returns the policies inherited from owners. They are floors, which a run saves, since the owners go first."""
        inherited = self.inheritance.inherited(record)
        owner, firm = inherited.namespaced_owner, inherited.firm
        found = [inherited.protect] if inherited.protect else []
        if owner and (firm or not self._opted_in) and (rulings := self._of_namespace(owner)):
            wanted = {Policy.PROTECT} if firm else set()
            if not (has_own or any(ruling.level is Level.OBJECT for ruling in self._stated(owner))):
                wanted |= {Policy.ORPHAN, Policy.RETAIN} if firm else {Policy.ORPHAN}
            found += [replace(ruling, level=Level.RUN) for ruling in rulings if ruling.policy in wanted]
        if found and (record.is_data or self.inheritance.owns_data(record)):
            return found
        return [ruling for ruling in found if ruling.policy is Policy.PROTECT and record.is_unknown]

    def _applies(self, ruling: Ruling, record: Record) -> bool:
        """Whether the ruling counts for this run: it is in force, and is neither lifted by approval nor ignored."""
        # The tool that asks for an approval enforces it, and must be free to delete once it is given.
        if ruling.approval and (self._standing or any(map(self._is_approved, self._edges.with_owners(record)))):
            return False
        return self.in_force(ruling.when_deleting) and not (ruling.marker and self._opted_in)

    def _is_approved(self, record: Record) -> bool:
        """Whether its deletion was approved. If a run has already deleted its owner, that owner had the approval."""
        stamp = None if isinstance(record.stamp, KeptStamp) else record.stamp
        begun = stamp and stamp.owner_id(record.cluster) not in self._edges.graph.records
        return bool(begun) or APPROVED in record.tags

    def _flagged(self, record: Record) -> list[Ruling]:
        """Returns the rulings that the request gives the object, by a flag or by a release's keep marker."""
        if record.id in self._kept_by_release:
            return [self._kept_by_release[record.id]]
        if not self._flags:
            return []
        catalog = self._edges.graph.clusters[record.cluster].catalog
        return [ruling for word, ruling in self._flags if record.type in catalog.candidates(word)]


def _decide(found: list[Ruling]) -> Ruling | None:
    """Returns the most specific ruling, unless an enforced, run-level or Protect ruling is safer."""
    if not found:
        return None
    specific = max(found, key=lambda ruling: (ruling.level, ruling.policy))
    floors = (r for r in found if r.enforce or r.level is Level.RUN or r.policy is Policy.PROTECT)
    return _safest((specific, *floors))


def _safest(rulings: Iterable[Ruling]) -> Ruling | None:
    return max(rulings, key=lambda ruling: ruling.safety, default=None)
