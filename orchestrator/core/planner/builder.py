"""Builds one step for each object in the scope, and collects the blockers and notes that later passes add."""

from collections.abc import Mapping
from functools import cached_property

from msgspec.structs import replace

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.pruning import Pruning, Unseen
from orchestrator.core.graph.sequences import stages_among
from orchestrator.core.graph.storage import stored_in
from orchestrator.core.model.links import Id, Strength
from orchestrator.core.model.plan import Action, Blocker, Flag, Note, Step, unknown_data
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.pre_deletes import Leave
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Record, Trait
from orchestrator.core.model.references import CRD
from orchestrator.core.model.request import Memory
from orchestrator.core.model.stamps import ConnectionStamp, CopyStamp
from orchestrator.core.planner.history import History
from orchestrator.core.planner.policy import ExternalFate, Policies
from orchestrator.core.planner.retention import find_kept
from orchestrator.core.planner.scope import Member, Scope
from orchestrator.core.planner.survival import Loss, LossKind, Survival
from orchestrator.core.planner.volume_keys import SECRET, VolumeKeys
from orchestrator.core.planner.waivers import Waivers

_NOTES_ON_A_TOPIC = 5


class PlanBuilder:
    def __init__(self, edges: EdgeCache, memory: Memory, history: History) -> None:
        self.edges = edges
        self.graph = edges.graph
        self.request = edges.request
        self.memory = memory
        self.history = history
        self.waivers = Waivers(edges, memory.floors)
        self.blockers: list[Blocker] = []
        self.contested: set[Id] = set()
        self.notes: dict[Note, None] = {}

        self.switched: set[Id] = set()  # what has Orphan only so that it does not empty a kept claim
        self._find_scope()
        self._dying_types = {
            (record.cluster, record.name)
            for record in (member.record for member in self.scope.members.values())
            if record.type.key == CRD and self.scope.dying(record)
        }

        self.sequences = stages_among(self.graph, (member.record for member in self.scope.members.values()))
        self._staged = {r.id for stages in self.sequences.values() for stage in stages for r in stage.records}

        self.steps: dict[Id, Step] = {id: self._step(member) for id, member in self.scope.members.items()}
        for record, host in self.scope.deleted_with_host():
            reason = f"goes with {host.record.ref}"
            ruling = self.policies.ruling(record)
            self.steps[record.id] = Step(record, Action.CONTAINED, reason, ruling, container=host.record)
        for id, why in self.scope.kept.items():
            # Show the object that causes a host to be kept, though the host's contents have left the scope.
            if why.own and id not in self.steps:
                record = self.graph.records[id]
                self.steps[id] = Step(record, Action.KEEP, why.reason, self.policies.ruling(record))
        self.removing = {id: step for id, step in self.steps.items() if step.removes}
        for emptier, claim in self.survival.emptied_claims():
            self.steps[emptier.id].erased_claims += (claim.id,)
        self.keys = VolumeKeys(edges, self.policies, self.scope, self.scope.kept)
        self.lost_keys = self._find_lost_keys()

    def note(self, text: str, topic: str = "", is_routine: bool = False, remedy: str = "") -> None:
        text = f"{text}; {remedy}" if remedy else text
        self.notes[Note(text, topic, is_routine=is_routine, remedy=remedy)] = None

    def note_some(self, texts: list[str], topic: str, is_routine: bool = False) -> None:
        """Notes the first few texts, and counts the others as "N more TOPIC"."""
        for text in texts[:_NOTES_ON_A_TOPIC]:
            self.note(text, topic, is_routine)
        if (rest := len(texts) - _NOTES_ON_A_TOPIC) > 0:
            self.notes[Note(f"{rest} more {topic}", topic, rest, is_routine)] = None

    def block(
        self,
        record: Record,
        reason: Reason,
        message: str,
        remedy: str = "",
        everything: bool = False,
        flags: tuple[Flag, ...] = (),
        can_trash: bool = False,
    ) -> None:
        """Adds a blocker that holds this object's step, or every step if `everything` is set."""
        member = self.scope.members.get(record.id)
        if member and (auto_added := member.auto_added) and self.request.may_waive:
            waive = f"leave {auto_added.ref} out with {self.request.option('--ignore-dependent', auto_added.ref)}"
            remedy = f"{remedy}, or {waive}" if remedy else waive
        holds = None if everything else frozenset({record.id})
        self.blockers.append(Blocker(record.ref, reason, message, remedy, holds, flags, can_trash))

    def pruning(self, record: Record) -> Pruning | None:
        """Returns what an object's finalizer deletes, if this run's DELETE would set that finalizer off."""
        pruning = record.fact(Pruning) if record.facts else None
        return None if pruning is None or record.terminating or self.policies.fate(record).switch else pruning

    def unseen(self, record: Record) -> list[Unseen]:
        """Returns what the object's finalizer would delete that may be data and cannot be listed."""
        pruning = self.pruning(record)
        return list(pruning.unseen(self.graph, record)) if pruning else []

    @cached_property
    def ids_by_name(self) -> dict[str, set[Id]]:
        names: dict[str, set[Id]] = {}
        for id, step in self.steps.items():
            names.setdefault(step.record.name, set()).add(id)
        return names

    def _find_scope(self) -> None:
        """Works out the policies, the scope and what is kept. A scope can add policies, which in turn change it."""
        floors = self.memory.floors
        self._reach(floors)
        if abandoned := self._abandoned() | self._orphaning_owners():
            floors = {**abandoned, **floors}
            self._reach(floors)
        self._keep()
        if switches := self.survival.switches():
            self.switched = {id for id in switches if not self.survival.is_wanted(self.graph.records[id])}
            self._reach({**switches, **floors})
            self._keep()

    def _reach(self, floors: Mapping[Id, Ruling]) -> None:
        self.policies = Policies(self.edges, floors)
        self.scope = Scope(self.edges, self.policies, self.memory, self.history, {})

    def _keep(self) -> None:
        """Finds what the run must keep, rebuilds the scope around that, and sets up the survival checks."""
        if kept := find_kept(self.edges, self.policies, self.scope, self.memory.kept):
            self.scope = Scope(self.edges, self.policies, self.memory, self.history, kept)
        self.survival = Survival(self.edges, self.policies, self.scope, self.history)

    def _find_lost_keys(self) -> dict[Id, External]:
        """Returns the keys to surviving volumes that go. Each needs consent, and its step says so."""
        lost = self.keys.lost(self.survival)
        for id in self.memory.consented or ():
            # The workload that showed it to be a key goes first.
            if id in self.steps and self.steps[id].record.type.key == SECRET:
                lost.setdefault(id, External("key", data=True, evidence="it may be needed to open a volume that stays"))
        for id, key in lost.items():
            if (step := self.steps.get(id)) and step.action in (Action.DELETE, Action.CONTAINED):
                step.destroys = step.destroys or key
        return lost

    def _abandoned(self) -> dict[Id, Ruling]:
        """Gives Orphan to each instance that the user did not name, if its operator abandons it when its CRD goes."""
        scope = self.scope
        found = {}
        for crd in (member.record for member in scope.members.values() if member.record.type.key == CRD):
            for record in self.graph.contents(crd) if scope.dying(crd) else ():
                if Trait.ABANDONED_WITH_CRD not in record.traits or self.policies.ruling(record):
                    continue
                ends = (scope.members.get(end.id) for end in (record, self.edges.namespace(record)) if end)
                if not any(member and member.named for member in ends):
                    found[record.id] = Ruling(Policy.ORPHAN, f"the deletion of {crd.ref}", Level.RUN)
        return found

    def _orphaning_owners(self) -> dict[Id, Ruling]:
        """Gives Orphan to each dying owner whose operator leaves what is behind its parts. The parts inherit it."""
        owners = (
            member.record for member in self.scope.members.values() if Trait.ORPHANS_PARTS in member.record.traits
        )
        ruling = Ruling(Policy.ORPHAN, "its operator", Level.RUN)
        return {owner.id: ruling for owner in owners if self.scope.dying(owner)}

    def _step(self, member: Member) -> Step:
        """Builds the step for one object in the scope: to restore, keep, leave to its Namespace, delete or orphan."""
        record = member.record
        step = Step(record, Action.DELETE, member.reason, self.policies.ruling(record), origin=member.origin)
        step.brings = self.scope.brought.get(record.id)
        if isinstance(record.stamp, CopyStamp):
            step.action = Action.RESTORE
            step.reason = f"safety copy of secret/{record.stamp.original}"
        elif kept := self.scope.kept.get(record.id):
            step.action = Action.KEEP
            step.reason = kept.reason
            step.is_key = kept.key is not None
            # A kept connection Secret is listed in its resource's Remnant.
            secret = self.edges.of(record).writers or isinstance(record.stamp, ConnectionStamp)
            if (kept.own and not (secret and self._resource_leaves(record))) or record.external:
                step.leaves = Leave(record, kept.reason, True, self._surviving_secrets(record))
        elif namespace := self._goes_with_namespace(member):
            step.action = Action.CONTAINED
            step.container = namespace
        else:
            self._decide_fate(step, member)
        return step

    def _decide_fate(self, step: Step, member: Member) -> None:
        """Says what the object's deletion destroys, or what it leaves behind."""
        record = step.record
        fate = self.policies.fate(record)
        if fate.survives and (loss := self._unopposed_loss(record, fate)):
            step.destroys = self._lost_data(record, loss)
            return
        step.destroys = fate.destroys or self._destroyed_along(record)
        if fate.survives:
            step.action = Action.ORPHAN
            step.leaves = Leave(
                record, fate.survives, False, self._surviving_secrets(record), fate.holder, fate.trashed
            )
        elif step.destroys is None and self._is_swept_unknown(member) and not fate.unswitchable:
            step.destroys = unknown_data(record)

    def _unopposed_loss(self, record: Record, fate: ExternalFate) -> Loss | None:
        """Returns why data that seems to survive does not, unless someone asked to keep it: that refuses the run."""
        loss = self.survival.loss(record) if record.is_data else None
        if loss is None or record.id in self.switched or self.waivers.is_waived(record, loss.culprit):
            return loss
        by_default = fate.external is not None and fate.external.survives_by_default and not fate.trashed
        return loss if by_default and not self.survival.is_wanted(record) else None

    def _lost_data(self, record: Record, loss: Loss) -> External | None:
        """Describes the lost data. Consent to destroy a server covers the databases in it, so those need no more."""
        in_server = loss.cause is LossKind.STORE_DESTROYED and self.policies.fate(loss.culprit).destroys
        if record.external is None or (in_server and not record.stored_in):
            return None
        return replace(record.external, survives="", evidence=loss.message)

    def _destroyed_along(self, record: Record) -> External | None:
        """Returns data that has no step, and that goes with this object: what it prunes unseen, or what it stores."""
        if any(not unseen.name for unseen in self.unseen(record)):
            return External("whatever it has applied of the types that cannot be listed", data=True)
        if self.edges.of(record).stored and self.survival.is_destroyed(record):
            for content in stored_in(self.edges, record):
                if content.is_data and content.id not in self.scope.members:
                    return External("data", data=True, evidence=f"{content.ref} is stored in it")
        return None

    def _is_swept_unknown(self, member: Member) -> bool:
        """Whether the run would set off an unexplained finalizer on an object that the user did not name.

        The guard never holds such an object, so a deferred DELETE takes it as Kubernetes would have.
        """
        return member.record.is_unknown and not (member.named or member.record.terminating or self.request.replay)

    def _resource_leaves(self, secret: Record) -> bool:
        writers = [edge.source for edge in self.edges.of(secret).writers]
        return all(writer.id in self.scope.kept or self.policies.fate(writer).survives for writer in writers)

    def _surviving_secrets(self, record: Record) -> tuple[Record, ...]:
        return tuple(edge.target for edge in self.edges.of(record).secrets if not self.scope.dying(edge.target))

    def _goes_with_namespace(self, member: Member) -> Record | None:
        """Returns the object's Namespace if deleting that is enough, so that the object needs no DELETE of its own."""
        record = member.record
        members = self.scope.members
        namespace = self.edges.namespace(record)
        if namespace is None or not self.scope.dying(namespace):
            return None
        # Its edges go as the run goes on. It keeps its own DELETE, so that the order stays as it was shown.
        if record.id in self.history.explicit:
            return None
        if record.finalizers or record.external or record.held or record.prepare or Trait.WORKLOAD in record.traits:
            return None
        if (record.cluster, record.type.resource) in self._dying_types or record.id in self.edges.hosted:
            return None
        neighbours = self.edges.of(record)
        recreated = any(edge.link.controlled and edge.target.id not in members for edge in neighbours.owners)
        if recreated or Trait.FIXTURE in record.traits:
            # Deleting it would only bring it back, so that is done only where a declaration demands it.
            needs = neighbours.dependencies
            bound = any(edge.link.strength is Strength.DECLARED and edge.target.id in members for edge in needs)
        else:
            joined = (edge.source.id in members and edge.target.id in members for edge in neighbours.all)
            bound = member.named or record.id in self._staged or record.id in self.scope.released or any(joined)
        return None if bound else namespace
