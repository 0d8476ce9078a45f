"""Builds one step for each object in the scope, and collects the blockers and notes that later passes add."""

from functools import cached_property

from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.pruning import Pruning, Unseen
from orchestrator.core.graph.sequences import stages_among
from orchestrator.core.model.links import Id, Strength
from orchestrator.core.model.plan import Action, Blocker, Step, unknown_data
from orchestrator.core.model.policy_types import Level, Policy, Ruling
from orchestrator.core.model.pre_deletes import Leave
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Record, Trait
from orchestrator.core.model.references import CRD
from orchestrator.core.model.request import Memory
from orchestrator.core.planner.history import History
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.retention import find_kept
from orchestrator.core.planner.scope import Member, Scope


class PlanBuilder:
    def __init__(self, edges: EdgeCache, memory: Memory, history: History) -> None:
        self.edges = edges
        self.graph = edges.graph
        self.request = edges.request
        self.memory = memory
        self.history = history
        self.policies = Policies(edges, memory.floors)
        self.blockers: list[Blocker] = []
        self.contested: set[Id] = set()
        self.notes: dict[str, None] = {}

        self.scope = reach = Scope(edges, self.policies, memory, history, {})
        if abandoned := self._abandoned():
            self.policies = Policies(edges, {**abandoned, **memory.floors})
            self.scope = reach = Scope(edges, self.policies, memory, history, {})
        if kept := find_kept(edges, self.policies, reach, memory.kept):
            self.scope = Scope(edges, self.policies, memory, history, kept)
        self._dying_types = {
            (record.cluster, record.name)
            for record in (member.record for member in self.scope.members.values())
            if record.type.key == CRD and self.scope.dying(record)
        }

        self.sequences = stages_among(self.graph, (member.record for member in self.scope.members.values()))
        self._staged = {r.id for stages in self.sequences.values() for stage in stages for r in stage.records}

        self.steps: dict[Id, Step] = {id: self._step(member) for id, member in self.scope.members.items()}
        for record, host in self.scope.hosted_rest():
            reason, ruling = f"goes with {host.record.ref}", self.policies.ruling(record)
            self.steps[record.id] = Step(record, Action.CONTAINED, reason, ruling, container=host.record)
        for id, why in kept.items():
            # Show the object that causes a host to be kept, though the host's contents have left the scope.
            if why.own and id not in self.steps:
                record = self.graph.records[id]
                self.steps[id] = Step(record, Action.KEEP, why.reason, self.policies.ruling(record))
        self.removing = {id: step for id, step in self.steps.items() if step.removes}

    def note(self, text: str) -> None:
        self.notes[text] = None

    def block(self, record: Record, reason: Reason, message: str, remedy: str = "", everything: bool = False) -> None:
        if (member := self.scope.members.get(record.id)) and (volunteer := member.volunteer):
            waive = f"leave {volunteer.ref} out with {self.request.option('--ignore-dependent', volunteer.ref)}"
            remedy = f"{remedy}, or {waive}" if remedy else waive
        holds = None if everything else frozenset({record.id})
        self.blockers.append(Blocker(record.ref, reason, message, remedy, holds))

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

    def _abandoned(self) -> dict[Id, Ruling]:
        """Gives Orphan to each instance that the user did not name, if its operator abandons it when its CRD goes."""
        scope, found = self.scope, {}
        for crd in (member.record for member in scope.members.values() if member.record.type.key == CRD):
            for record in self.graph.contents(crd) if scope.dying(crd) else ():
                if Trait.ABANDONED_WITH_CRD not in record.traits or self.policies.ruling(record):
                    continue
                ends = (scope.members.get(end.id) for end in (record, self.edges.namespace(record)) if end)
                if not any(member and member.named for member in ends):
                    found[record.id] = Ruling(Policy.ORPHAN, f"the deletion of {crd.ref}", Level.RUN)
        return found

    def _step(self, member: Member) -> Step:
        record = member.record
        step = Step(record, Action.DELETE, member.reason, self.policies.ruling(record), origin=member.origin)
        step.brings = self.scope.brought.get(record.id)
        if record.stamp and record.stamp.copy_of:
            step.action, step.reason = Action.RESTORE, f"safety copy of secret/{record.stamp.copy_of}"
        elif kept := self.scope.kept.get(record.id):
            step.action, step.reason = Action.KEEP, kept.reason
            # A kept connection Secret is listed in its resource's Remnant.
            secret = self.edges.of(record).writers or (record.stamp and record.stamp.policy == "Retain")
            if (kept.own and not (secret and self._resource_leaves(record))) or record.external:
                step.leaves = Leave(record, kept.reason, True, self._surviving_secrets(record))
        elif namespace := self._goes_with_namespace(member):
            step.action, step.container = Action.CONTAINED, namespace
        else:
            fate = self.policies.fate(record)
            step.destroys = fate.destroys
            if step.destroys is None and any(not unseen.name for unseen in self.unseen(record)):
                step.destroys = External("whatever it has applied of the types that cannot be listed", data=True)
            if step.destroys is None and self._is_swept_unknown(member) and not (fate.survives or fate.unswitchable):
                step.destroys = unknown_data(record)
            if fate.survives and not self._goes_with_enclosure(record):
                step.action = Action.ORPHAN
                step.leaves = Leave(record, fate.survives, False, self._surviving_secrets(record), fate.holder)
        return step

    def _is_swept_unknown(self, member: Member) -> bool:
        """Whether the run would set off an unexplained finalizer on an object that the user did not name.

        The guard never holds such an object, so a deferred DELETE takes it as Kubernetes would have.
        """
        return member.record.is_unknown and not (member.named or member.record.terminating or self.request.replay)

    def _goes_with_enclosure(self, record: Record) -> bool:
        """Whether a resource that nobody asked to keep is destroyed with the server that holds it."""
        if not (record.external and record.external.survives_by_default):
            return False
        outer = (edge.target for edge in self.edges.of(record).dependencies if edge.link.encloses)
        destroyed = any(self.scope.dying(each) and self.policies.fate(each).destroys for each in outer)
        return destroyed and self.policies.policy(record) is not Policy.ORPHAN

    def _resource_leaves(self, secret: Record) -> bool:
        writers = [edge.source for edge in self.edges.of(secret).writers]
        return all(writer.id in self.scope.kept or self.policies.fate(writer).survives for writer in writers)

    def _surviving_secrets(self, record: Record) -> tuple[Record, ...]:
        return tuple(edge.target for edge in self.edges.of(record).secrets if not self.scope.dying(edge.target))

    def _goes_with_namespace(self, member: Member) -> Record | None:
        """Returns the object's Namespace if deleting that is enough, so that the object needs no DELETE of its own."""
        record, members = member.record, self.scope.members
        namespace = self.edges.namespace(record)
        if namespace is None or not self.scope.dying(namespace):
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
            bound = member.named or record.id in self._staged or any(joined)
        return None if bound else namespace
