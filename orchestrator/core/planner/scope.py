"""The scope: the targets, their parts and their contents."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import takewhile

from msgspec import Struct

from orchestrator.core.graph.cross_namespace import is_beside, reaches_out
from orchestrator.core.graph.edge_cache import EdgeCache
from orchestrator.core.graph.holders import holders_in, still_needed
from orchestrator.core.graph.pruning import Pruning
from orchestrator.core.graph.storage import CLAIM
from orchestrator.core.graph.targets import matches, pin
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, Relation, Strength, Tag, Tie, in_cluster, program_tag
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import CRD, NAMESPACE
from orchestrator.core.model.request import Dependents, Memory, Origin, Target
from orchestrator.core.model.stamps import CopyStamp, KeptStamp, Stamp, run_tag
from orchestrator.core.planner.history import History
from orchestrator.core.planner.policy import Policies


class Member(Struct, gc=False):
    record: Record
    reason: str
    origin: Origin
    named: bool = False
    drained: bool = False  # a drain takes it for what it holds outside its cluster
    spared: str = ""  # why a part stays although its owner goes, if nothing else brings it into the scope
    dependent: Id | None = None  # the dependent with which it came into the scope: itself, or one of its owners
    auto_added: Record | None = None  # the part or stamped object it came with, if that put itself in the scope
    crd: Record | None = None  # its CRD, if nothing else brings it into the scope
    inherits: tuple[Record, ...] = ()  # declared needs of an owner that went before it could be stamped


class Key(Struct, frozen=True):
    """Why a Secret counts as the key to a volume."""

    opens: str  # the UID of the volume, or of its claim
    path: tuple[Id, ...] = ()  # the objects that tie the two together


class Kept(Struct, frozen=True):
    reason: str
    # It is kept only because it contains something kept, so the rest of its contents still go.
    as_container: bool = False
    own: bool = False  # it is kept for its own sake, not for another object's
    key: Key | None = None


class Scope:
    """Grows from the targets. Nothing is reached through an object that is kept."""

    def __init__(
        self, edges: EdgeCache, policies: Policies, memory: Memory, history: History, kept: Mapping[Id, Kept]
    ) -> None:
        self.members: dict[Id, Member] = {}
        self.kept = kept
        self.brought: dict[Id, dict[Id, str]] = {}  # member -> the objects that it brought in, and why
        self.hosts: dict[str, Member] = {}  # dying cluster -> its host
        self.ending = set(edges.request.drained)  # the clusters about to be destroyed: drained, or in `hosts`
        self.put_back: dict[Id, list[Record]] = {}  # member that came back -> the workloads that may have made it
        self.consented = memory.consented or set()  # the data that the accepted plan destroys
        self.releases: list[Target] = []  # the stored releases that go because their Namespace does
        self.released: set[Id] = set()  # their objects and records
        self.absent: list[Target] = []
        self.unknown: list[Target] = []
        self._edges = edges
        self._reaches = edges.request.reaches
        self._policies = policies
        self._queue: deque[Member] = deque()
        self._crds: deque[Member] = deque()  # the CRDs whose instances have yet to be added
        self._staying: dict[Id, Record] = {}  # what a drain leaves running
        self._run_tags: set[Tag] = set()
        self._spared: list[Member] = []
        self._accepted_dependents = memory.dependents
        self._stored: dict[tuple[str, str], list[Target]] = {}  # by Namespace, until they are added
        for target in edges.request.stored_releases if edges.request.with_releases else ():
            self._stored.setdefault((target.cluster, target.namespace), []).append(target)
        self._add_targets(memory)
        self._add_latecomers(history)
        self._grow()
        self._add_put_back(history)
        self._grow()
        while self._crds:
            self._add_instances(self._crds.popleft())
            self._grow()
        if self.hosts:
            self.members = {id: member for id, member in self.members.items() if not self._is_inert_part(member)}
        for member in self._spared:
            if not kept or member.record.id in kept:
                self.members.setdefault(member.record.id, member)

    def dying(self, record: Record) -> bool:
        member = record.id in self.members and record.id not in self.kept
        return member and self._policies.policy(record) is not Policy.RETAIN

    def waived(self, outsider: Record) -> bool:
        waived = self._edges.cross_namespace.waived
        return bool(waived) and any(r.id in waived for r in (outsider, *self._edges.controllers(outsider)))

    def dependent_of(self, member: Member) -> Member | None:
        """Returns the dependent with which a member came into the scope, if any. For a Pod, that is its controller."""
        if member.dependent not in self.members:
            return None
        topmost = self.members[member.dependent]
        chain = takewhile(lambda owner: owner.id in self.members, self._own_controllers(topmost.record))
        topmost = self.members[[topmost.record, *chain][-1].id]
        return self.members.get(topmost.dependent) if topmost.dependent else None

    def deleted_with_host(self) -> Iterator[tuple[Record, Member]]:
        """Yields each object that needs no DELETE because it goes with its cluster's host, and that host."""
        for cluster, host in self.hosts.items():
            for record in self._edges.graph.tagged(in_cluster(cluster)):
                if record.id not in self.members:
                    yield record, host

    def spares(self, edge: Edge) -> bool:
        """Whether the owner is set to leave this part where it is, so that it needs no protecting."""
        owner = edge.target
        tie = edge.link.tie
        # A workload's parts go by their ownerReferences, even those that its controller has yet to write.
        collected = tie is Tie.COLLECTOR or (tie is Tie.FINALIZER and Trait.WORKLOAD in owner.traits)
        if collected and self._is_pruned_alone(owner):
            return True
        if tie is Tie.FINALIZER:
            return bool(self._policies.fate(owner).switch)
        if tie is Tie.COLLECTOR and Trait.RELEASES in owner.traits:
            return True
        # The collector honours no owner in another namespace.
        if (tie is Tie.NONE or owner.namespace) and self._is_waived_part(edge.source, owner):
            return True
        replay = self._edges.request.replay
        if tie is Tie.NONE:
            return bool(replay) and not edge.link.controlled
        return replay == "Orphan" and self.members[owner.id].named

    def _is_pruned_alone(self, record: Record) -> bool:
        """Whether another object's finalizer deletes this one with Orphan propagation."""
        pruners = (edge.target for edge in self._edges.of(record).owners if edge.link.tie is Tie.FINALIZER)
        return any((pruning := each.fact(Pruning)) and pruning.orphans and self.dying(each) for each in pruners)

    def _is_waived_part(self, part: Record, owner: Record) -> bool:
        return reaches_out(part, owner) and self.waived(part)

    def _add(self, member: Member) -> None:
        """Adds a member and queues it for expansion, unless it is known, in a skipped cluster or out of reach."""
        record = member.record
        if (
            record.id not in self.members
            and record.cluster not in self._edges.skipped_clusters
            and self._reaches(record)
        ):
            self.members[record.id] = member
            self._queue.append(member)

    def _add_with(self, parent: Member, record: Record, reason: str, is_auto_added: bool = False) -> None:
        """Adds an object that `parent` owns or contains."""
        auto_added = record if is_auto_added else parent.auto_added
        self._add(Member(record, reason, parent.origin, dependent=parent.dependent, auto_added=auto_added))

    def _add_targets(self, memory: Memory) -> None:
        """Adds each target's objects and stamped leftovers, and lists the targets that are absent or cannot be seen."""
        graph = self._edges.graph
        targets = self._edges.request.targets
        hooks = not self._edges.request.no_hooks
        found: dict[Target, bool] = {}
        for target in targets:
            if target.is_drain:
                self._add_drain(target, memory)
                found[target] = True
                continue
            pinned = () if target.cluster in self._edges.skipped_clusters else pin(graph, target, memory)
            if pinned is None:
                self.unknown.append(target)
                continue
            live = [graph.records[id] for id in pinned if id in graph.records]
            for record in live:
                reason = target.release.why_taken(record, hooks) if target.release else "target"
                if reason:
                    self._add(Member(record, reason, Origin(target, record.uid), named=True))
            found[target] = bool(live)
        for target, exists in found.items():
            has_leftovers = self._add_stamped(target)
            if not (exists or has_leftovers):
                self.absent.append(target)

    def _add_releases(self, namespace: Record, origin: Origin) -> None:
        """Adds the releases that a Namespace stores. Nobody named their objects, so each is judged as swept in."""
        hooks = not self._edges.request.no_hooks
        for target in self._stored.pop((namespace.cluster, namespace.name), ()):
            if target.release is None or target.release.managed:
                continue
            self.releases.append(target)
            for record in matches(self._edges.graph, target):
                if reason := target.release.why_taken(record, hooks):
                    self.released.add(record.id)
                    self._add(Member(record, reason, origin))

    def _add_stamped(self, target: Target) -> bool:
        """Adds the parts that an earlier run on the target stamped. Returns whether any is still to be deleted."""
        found = False
        for record, stamp in self._stamped(target):
            reason = f"left by an earlier run on {target}"
            origin = Origin(target, stamp.uid)
            if not isinstance(stamp, KeptStamp):
                self._add(Member(record, reason, origin, auto_added=record))
                found = True
            elif record.cluster not in self._edges.skipped_clusters:
                self._spared.append(Member(record, reason, origin, spared="kept when its owner was deleted"))
        return found

    def _add_drain(self, target: Target, memory: Memory) -> None:
        """Adds a drain's objects. They are pinned, so a controller is not added once it has finished cleaning up."""
        edges = self._edges
        cluster = target.cluster
        key = str(target)
        view = edges.graph.clusters.get(cluster)
        if key not in memory.pins and view and view.contact is Contact.READY:
            holders = holders_in(edges, cluster)
            staying = still_needed(edges, cluster, holders)
            memory.pins[key] = tuple(record.id for record in holders if record.id not in staying)
        if key not in memory.pins:
            self.unknown.append(target)
        live = [edges.graph.records[id] for id in memory.pins.get(key, ()) if id in edges.graph.records]
        self._staying |= still_needed(edges, cluster, live)
        for record in live:
            self._add(Member(record, f"would outlast cluster {cluster}", Origin(target, record.uid), drained=True))

    def _stamped(self, target: Target) -> Iterator[tuple[Record, Stamp]]:
        """Yields the objects that a run stamped for this target, and that no living owner brings into the scope."""
        self._run_tags.add(tag := run_tag(target.cluster, target.ref_from(target.cluster)))
        for record in self._edges.graph.tagged(tag):
            stamp = record.stamp
            assert stamp is not None
            # A part whose owner lives comes in through that owner, or not at all.
            ownerless = isinstance(stamp, CopyStamp) or not self._edges.of(record).owners
            if ownerless and target.uid in ("", stamp.uid) and not self.waived(record) and self._reaches(record):
                yield record, stamp

    def _add_latecomers(self, history: History) -> None:
        """Adds the children and contents of what this run saw deleted, and all that it had brought in."""
        records = self._edges.graph.records
        for id, step in history.stranded.items():
            if step.origin and id in records:
                self._add(Member(records[id], "outlasted its Namespace", step.origin))
        for id, step in history.gone.items():
            if step.origin and step.record.type.key == NAMESPACE:
                self._add_releases(step.record, step.origin)  # someone else may have deleted it ahead of them
            for other, reason in (step.brings or {}).items():
                if step.origin and other in records:
                    self._bring(records[other], reason, step.origin)
            for record in self._edges.graph.wanting(id):
                child = any(link.to == id and link.relation is Relation.PART_OF for link in record.links)
                spared = isinstance(record.stamp, KeptStamp)
                left = spared or self._edges.of(record).owners or self._is_waived_part(record, step.record)
                if step.origin and child and not left:
                    self._add(Member(record, f"part of {step.record.ref}", step.origin))
                    if record.id in self.members:
                        self.members[record.id].inherits = step.child_needs

    def _add_put_back(self, history: History) -> None:
        """Add what the run deleted and one of its own workloads made again. What anyone else re-created stays."""
        records = self._edges.graph.records
        returned = [(records[new], history.gone.get(old)) for new, old in history.returned.items() if new in records]
        if not returned:
            return
        doomed = [member.record for member in self.members.values() if self.dying(member.record)]
        workloads = [r for r in (*doomed, *(s.record for s in history.gone.values())) if Trait.WORKLOAD in r.traits]
        for record, step in returned:
            # A field manager is by default the name of the program that made the request.
            makers = [each for each in workloads if program_tag(record.cluster, record.manager) in each.tags]
            if makers and step and step.origin and record.id not in self.members:
                self._add(Member(record, f"put back by {makers[0].ref}", step.origin))
                self.put_back[record.id] = makers

    def _add_instances(self, crd: Member) -> None:
        """Add a CRD's instances last of all, so that only those which nothing else reaches count as dependents."""
        for record in self._edges.graph.contents(crd.record):
            if record.cluster in self.ending or record.terminating:
                self._add_with(crd, record, f"in {crd.record.ref}")
            else:
                self._add(Member(record, f"in {crd.record.ref}", crd.origin, dependent=record.id, crd=crd.record))

    def _grow(self) -> None:
        """Expands each queued member, and adds dependents where they are wanted, until nothing more joins the scope."""
        while self._queue:
            hosts = len(self.hosts)
            fresh = []
            while self._queue:
                fresh.append(self._queue.popleft())
                self._expand(fresh[-1])
            if self.ending or self._edges.request.dependents is Dependents.DELETE:
                for member in fresh if hosts == len(self.hosts) else list(self.members.values()):
                    if self.dying(member.record):
                        self._add_dependents(member)

    def _expand(self, member: Member) -> None:
        """Adds what goes with one member: its contents, stored releases, parts and hosted clusters."""
        record = member.record
        kept = self.kept.get(record.id)
        dying = self.dying(record)
        emptied = dying or (kept and kept.as_container)
        if emptied and record.type.key == NAMESPACE:
            self._add_releases(record, member.origin)
        if emptied and record.type.key == CRD and not self._edges.request.replay:
            self._crds.append(member)
        elif emptied:
            for content in self._edges.graph.contents(record):
                if dying or Trait.FIXTURE not in content.traits:
                    self._add_with(member, content, f"in {record.ref}")
        if dying:
            self._add_parts(member)
            self._add_hosted_clusters(member)

    def _add_parts(self, member: Member) -> None:
        record = member.record
        for edge in self._edges.of(record).parts:
            part = edge.source
            if part.id in self.members or not self._takes(edge):
                continue
            reason = f"part of {record.ref}"
            if Trait.KEEPS_CLAIMS in record.traits and part.type.key == CLAIM and is_beside(part, record):
                self._spared.append(
                    Member(part, reason, member.origin, spared=f"the operator of {record.ref} keeps it")
                )
            else:
                self._add_with(member, part, reason, reaches_out(part, record))

    def _add_hosted_clusters(self, member: Member) -> None:
        """Adds the objects that must go before the clusters that `member` hosts."""
        record = member.record
        for cluster in () if self._edges.request.tenant else self._edges.hosted.get(record.id, ()):
            self.hosts[cluster] = member
            self.ending.add(cluster)
            for content in holders_in(self._edges, cluster):
                self._add_with(member, content, f"would outlast its cluster, {record.ref}")

    def _takes(self, edge: Edge) -> bool:
        """Whether this part joins the scope along with its owner."""
        part = edge.source
        if self._is_waived_part(part, edge.target):
            return False
        if self.spares(edge):
            owners = self._edges.of(part).owners
            if any(self.dying(other.target) and not self.spares(other) and self._takes(other) for other in owners):
                return True  # another owner had left it only because this one was thought to stay
            # A volume with a policy of its own is shown, and handled, although its claim will not erase it.
            fate = self._policies.fate(edge.target)
            return fate.holder is part and bool(part.rulings) and not fate.trashed
        if edge.link.tie is Tie.FINALIZER and edge.target.detach is None:
            return True
        others = (other.target for other in self._edges.of(part).owners if self._anchors(other, edge))
        return all(owner.terminating or self.dying(owner) for owner in others) and not self._edges.has_unseen_owner(
            part
        )

    def _anchors(self, other: Edge, edge: Edge) -> bool:
        """Whether the owner in `other`, if it stays, keeps the owner in `edge` from taking their part."""
        stamp = other.source.stamp
        if other.link.tie is Tie.FINALIZER:
            return edge.link.tie is Tie.FINALIZER or isinstance(stamp, KeptStamp)
        by_stamp = other.link.tie is Tie.NONE and other.link.to == other.target.id
        if stamp and by_stamp and not isinstance(stamp, KeptStamp):
            # This run's own stamp says that the part goes, even if its owner is in the scope only for the part's sake.
            return stamp.tag(other.source.cluster) not in self._run_tags
        return True

    def _is_inert_part(self, member: Member) -> bool:
        """Whether a part in a dying cluster holds nothing, so that it may go with its owner or with the host."""
        record = member.record
        neighbours = self._edges.of(member.record)
        if record.cluster not in self.hosts or member.named or record.finalizers or record.external or record.prepare:
            return False
        if Trait.WORKLOAD in record.traits and any(map(self._declares_a_need, self._edges.controllers(record))):
            return False  # it goes on using what its controller needs after that controller is gone
        alone = len(neighbours.all) == len(neighbours.owners) and not isinstance(record.stamp, CopyStamp)
        return alone and bool(neighbours.owners) and all(e.target.cluster == record.cluster for e in neighbours.owners)

    def _declares_a_need(self, record: Record) -> bool:
        return any(edge.link.strength is Strength.DECLARED for edge in self._edges.of(record).dependencies)

    def _add_dependents(self, member: Member) -> None:
        """Adds the outside objects that need the member, if the run deletes dependents or their cluster is ending."""
        record = member.record
        if record.cluster in self.ending:
            self._bring_controllers(record, member)
        # Direct dependents are yielded and added first, so the search for deep ones does not pass through them.
        for edge in self._edges.needers(record, self.members, confirmed=record.cluster not in self.ending):
            outsider = edge.source
            wanted = outsider.cluster in self.ending or self._edges.request.dependents is Dependents.DELETE
            # The run's own switch can weaken a need, so any need keeps an accepted dependent in the scope.
            depends = edge.link.strength >= Strength.VITAL or outsider.id in self._accepted_dependents
            if wanted and depends and not self._is_settled(outsider):
                self._bring_for(member, outsider, f"needs {record.ref}")
                self._bring_controllers(outsider, member)
        for edge in self._edges.of(record).managers:
            stays = edge.source.pause or edge.source.id in self._staying or self.waived(edge.source)
            if edge.source.cluster in self.ending and not stays:
                self._add_with(member, edge.source, f"would put {record.ref} back")

    def _is_settled(self, outsider: Record) -> bool:
        return outsider.id in self.members or self.waived(outsider) or not self._reaches(outsider)

    def _own_controllers(self, record: Record) -> Iterator[Record]:
        """Yields the controllers that a dependent brings: those in its namespace, or anywhere in a dying cluster."""
        dying = record.cluster in self.ending
        for owner in self._edges.controllers(record):
            if not (owner.cluster == record.cluster if dying else is_beside(owner, record)):
                return
            if owner.type.key == NAMESPACE:
                return
            yield owner

    def _bring_controllers(self, record: Record, cause: Member) -> None:
        for controller in self._own_controllers(record):
            reason = f"controls {record.ref}"
            self._bring_for(cause, controller, reason)
            # A child that declares a need for its controller goes first.
            self.brought.setdefault(record.id, {})[controller.id] = reason

    def _bring_for(self, cause: Member, record: Record, reason: str) -> None:
        """Add `record` so that it stays in the scope even if `cause` has to go before it."""
        self.brought.setdefault(cause.record.id, {})[record.id] = reason
        self._bring(record, reason, cause.origin)

    def _bring(self, record: Record, reason: str, origin: Origin) -> None:
        """Adds an object that joins the scope as a dependent."""
        # What is in a dying cluster goes in any case, so it needs no approval as a dependent.
        dependent = None if record.cluster in self.ending else record.id
        self._add(Member(record, reason, origin, dependent=dependent))
