"""Works out what became of each object of a run, and whether the run did that. No I/O.

Invariant: a deletion is the run's only if the run had sent a DELETE, for the object or for something that takes it
along, before the object was seen to begin going. A watch event can come before the DELETE's reply, and that reply may
be a refusal. So the ledger keeps what it saw, and judges only when it is asked for the outcomes.
"""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import Contact
from orchestrator.core.model.links import Id, Relation, identify, of_type
from orchestrator.core.model.plan import Action, Step
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import HUB, escape_ref, parse_ref
from orchestrator.core.model.walk import walk
from orchestrator.engine.backup.entries import describe_loss
from orchestrator.engine.backup.format import ABANDONED_LABEL, DeletedBy, Fate, Outcome, now
from orchestrator.engine.backup.intents import is_safety_copy
from orchestrator.engine.resources import REMNANTS, kind_of

_OPEN = (Fate.PENDING, Fate.TERMINATING, Fate.KEPT)
_BY_OTHERS = "someone else deleted it"
_KEPT_AND_LOST = "it was to be kept, and someone else deleted it"
_ABANDONED = "its finalizers were removed with unwind abandon, so what was behind it may remain"
_LEFT_THE_PLAN = "the plan no longer includes it"
# These reasons name no other object.
FIXED_REASONS = frozenset({"", _BY_OTHERS, _KEPT_AND_LOST, _ABANDONED, _LEFT_THE_PLAN})


class _Line(Struct, gc=False):
    """What is known of one object."""

    planned: Outcome  # pending or kept; or final, if an earlier process saw it go
    step: Step | None = None  # the latest
    last_seen: Record | None = None
    causes: tuple[Id, ...] | None = None  # once it has begun to go: the DELETEs sent by then that take it
    is_gone: bool = False
    gone_at: datetime | None = None
    is_unseen: bool = False  # an earlier process may have deleted it, and this one has not seen it yet
    in_doubt: bool = False  # it began to go while no process followed the run


class Ledger:
    """`earlier` are the outcomes of the run that this one resumes. `changed` is set whenever an outcome may differ."""

    def __init__(self, graph: Graph, earlier: Iterable[Outcome]) -> None:
        self.changed = True
        self._graph = graph
        self._lines = {identify(_cluster_of(each), each.uid): _Line(each) for each in earlier}
        self._sent = {id for id, line in self._lines.items() if _was_the_runs(line.planned)}
        # The objects that a step which was allowed to write may delete. An earlier process may have allowed any.
        self.reached = {id for id, line in self._lines.items() if not line.planned.untouched}
        for id in self.reached - self._sent:
            line = self._lines[id]
            line.is_unseen = line.planned.fate is Fate.PENDING or line.planned.deleted_by is DeletedBy.UNKNOWN

    def __len__(self) -> int:
        return len(self._lines)

    def sending(self, id: Id) -> bool:
        """Notes that a DELETE is about to be sent. Returns whether it is the object's first."""
        is_first = id not in self._sent
        self._sent.add(id)
        self.changed = True
        return is_first

    def accepted(self, id: Id) -> None:
        """Notes that the server has accepted the DELETE."""
        if line := self._lines.get(id):
            self._mark_begun(id, line)

    def refused(self, id: Id) -> None:
        """Takes back `sending`, for a DELETE that had no effect."""
        self._sent.discard(id)
        self.changed = True

    def take(self, step: Step) -> None:
        """Enters an object, or what a newer plan means to do to it."""
        id = step.record.id
        line = self._lines.get(id)
        if is_safety_copy(step.record) or (line and not _is_news(line, step)):
            return
        planned = _planned(step, line.planned if line else None)
        line = self._lines.setdefault(id, _Line(planned))
        line.planned = planned
        line.step = step
        self._look_at(id, line)
        self.changed = True

    def observe(self, old: Record | None, new: Record | None) -> None:
        """Notes from one change in the graph that an object of the run has begun to go, or has gone."""
        record = new or old
        line = self._lines.get(record.id) if record else None
        if record is None or line is None or line.is_gone:
            return
        if new is None and not self._graph.is_hiding:
            self._mark_gone(record.id, line, now())
        elif new:
            self._look_at(new.id, line)

    def catch_up(self) -> None:
        """Notes what has begun to go, or has gone, while nobody called `observe`."""
        for id, line in self._lines.items():
            if not line.is_gone and line.planned.fate in _OPEN:
                self._look_at(id, line)

    def pending(self) -> set[Id]:
        """Returns the objects that are still to go."""
        waiting = (Fate.PENDING, Fate.TERMINATING)
        return {id for id, line in self._lines.items() if line.planned.fate in waiting and not line.is_gone}

    def close(self, planned: Container[Id] | None) -> None:
        """Settles what no event has. `planned` has the objects of the last plan, if this process made one."""
        self.catch_up()
        for id in self.pending():
            line = self._lines[id]
            # The event for an object can trail that of its container.
            container = line.step and line.step.container and self._lines.get(line.step.container.id)
            if container and container.is_gone:
                self._mark_gone(id, line, container.gone_at)
            elif planned is not None and id not in planned and id in self._graph.records and line.causes is None:
                line.planned = Outcome(line.planned.ref, line.planned.uid, Fate.KEPT, reason=_LEFT_THE_PLAN)

    def outcomes(self, knows_untouched: bool) -> list[Outcome]:
        """With `knows_untouched`, the run has stopped, and whatever is not in `reached` is marked as untouched."""
        remnants = self._graph.tagged(of_type(HUB, kind_of(REMNANTS)))
        abandoned = {remnant.labels.get(ABANDONED_LABEL) for remnant in remnants}
        outcomes = []
        for id, line in self._lines.items():
            outcome = self._outcome(id, line, line.planned.uid in abandoned)
            if knows_untouched and outcome.fate is Fate.PENDING and id not in self.reached:
                outcome = replace(outcome, untouched=True)
            outcomes.append(outcome)
        return outcomes

    def _outcome(self, id: Id, line: _Line, is_abandoned: bool) -> Outcome:
        """Returns what the receipt should say of one object now."""
        planned = line.planned
        # The run deletes a kept Secret only to put it back.
        stays = planned.fate is Fate.KEPT and (line.causes is None or id in self._sent)
        if stays or planned.fate not in _OPEN:
            return planned
        deleted_by = self._who_deleted(id, line)
        if line.is_gone:
            return _final(line, deleted_by, is_abandoned)
        if line.causes is None and not any(map(self._has_begun, self._causes(id))):
            return replace(planned, untouched=False)
        if planned.fate is Fate.KEPT:
            return Outcome(planned.ref, planned.uid, Fate.TERMINATING, None, _KEPT_AND_LOST, deleted_by=deleted_by)
        return replace(planned, fate=Fate.TERMINATING, untouched=False, deleted_by=deleted_by)

    def _who_deleted(self, id: Id, line: _Line) -> DeletedBy:
        """Returns OTHERS also for an object that nobody has deleted."""
        if line.planned.fate is Fate.KEPT or line.planned.deleted_by is DeletedBy.OTHERS:
            return DeletedBy.OTHERS
        causes = self._causes(id) if line.causes is None else (id, *line.causes)
        sent = [self._lines.get(cause) for cause in causes if cause in self._sent]
        if not sent:
            return DeletedBy.OTHERS
        is_sure = any(cause is None or not cause.in_doubt for cause in sent)
        return DeletedBy.RUN if is_sure else DeletedBy.UNKNOWN

    def _causes(self, id: Id) -> tuple[Id, ...]:
        """Returns the objects that the run has sent a DELETE for, and whose deletion takes this one."""
        return tuple(each for each in walk([id], self._carriers) if each in self._sent)

    def _carriers(self, id: Id) -> Iterator[Id]:
        """Yields the objects whose deletion takes this one along: its container and its owners."""
        line = self._lines.get(id)
        if line is None or line.step is None or line.step.action is Action.KEEP:
            return
        step = line.step
        if step.container:
            yield step.container.id
        if step.owner and (step.cascade or Trait.OPERATED in step.owner.traits):
            yield step.owner.id
        # The run may have unlinked it since it was planned.
        for link in (line.last_seen or step.record).links:
            if link.relation is Relation.PART_OF and not link.reverse and isinstance(link.to, str):
                yield link.to

    def _look_at(self, id: Id, line: _Line) -> None:
        """Reads the object from the graph, and notes whether it is still there, terminating or gone."""
        record = self._graph.records.get(id)
        line.last_seen = record or line.last_seen
        if record and record.terminating:
            self._mark_begun(id, line)
        elif record:
            line.is_unseen = False
        elif self._is_absent(line):
            self._mark_gone(id, line, None)

    def _mark_begun(self, id: Id, line: _Line) -> None:
        if line.causes is None:
            line.in_doubt = line.is_unseen and not self._causes(id)
            if line.in_doubt:
                self._sent.add(id)
            line.causes = self._causes(id)
            self.changed = True

    def _mark_gone(self, id: Id, line: _Line, time: datetime | None) -> None:
        """Notes that the object has gone. `time` is None if nobody saw it go."""
        self._mark_begun(id, line)
        line.is_gone = True
        line.gone_at = time
        # A restore leaves alone what someone else deleted before the run had done anything.
        if line.planned.fate is Fate.PENDING:
            line.planned.untouched = not (self.reached or self._sent)
        self.changed = True

    def _has_begun(self, id: Id) -> bool:
        return id in self._lines and self._lines[id].causes is not None

    def _is_absent(self, line: _Line) -> bool:
        """Whether an object that is not in the graph is gone, and not merely out of sight."""
        view = self._graph.clusters.get(_cluster_of(line.planned))
        if view is None:
            return False
        if view.contact is not Contact.READY:
            return self._graph.has_ended(view.name)
        if not view.gaps:
            return True
        ref = parse_ref(escape_ref(line.planned.ref))
        types = [line.step.record.type] if line.step else view.catalog.candidates(ref.type)
        return all(view.can_see(type.key, ref.namespace) for type in types)


def _is_news(line: _Line, step: Step) -> bool:
    """Whether a newer plan's step changes what the ledger has recorded for its object."""
    if line.is_gone or line.planned.fate not in _OPEN:
        return False
    last = line.step
    if last is None or last.action is not step.action or last.destroys != step.destroys:
        return True
    # A plan that is made after an owner has gone no longer names it.
    return step.owner is not None and (last.owner is None or last.cascade != step.cascade)


def _was_the_runs(outcome: Outcome) -> bool:
    return outcome.fate not in (Fate.PENDING, Fate.KEPT) and outcome.deleted_by is DeletedBy.RUN


def _planned(step: Step, known: Outcome | None) -> Outcome:
    """Returns the outcome that the receipt shows for a step until its object begins to go."""
    record = step.record
    if step.action is Action.KEEP:
        return Outcome(record.ref, record.uid, Fate.KEPT, reason=step.reason)
    outcome = Outcome(record.ref, record.uid, Fate.PENDING)
    if step.trashes and step.leaves and step.leaves.holder:
        outcome.trashed = step.leaves.holder.ref
        outcome.reason = f"its volume {step.leaves.holder.name} stays {step.leaves.why}"
    elif step.leaves:
        outcome.reason = "" if step.trashes else step.leaves.why
    elif step.destroys and record.is_unknown:
        outcome.destroys = f"perhaps data: {step.destroys}"
    else:
        # A volume no longer counts as data once its claim has gone.
        outcome.destroys = describe_loss(step) or (known.destroys if known else "")
    return outcome


def _final(line: _Line, deleted_by: DeletedBy, is_abandoned: bool) -> Outcome:
    """Returns the outcome of an object that has gone."""
    planned = line.planned
    bare = Outcome(planned.ref, planned.uid, Fate.GONE, line.gone_at, deleted_by=deleted_by)
    if line.step and line.step.leaves and line.step.leaves.abandoned:
        if deleted_by is DeletedBy.RUN:
            return replace(bare, fate=Fate.ABANDONED, reason=planned.reason)
    elif is_abandoned:
        return replace(bare, fate=Fate.ABANDONED, reason=_ABANDONED)
    if planned.fate is Fate.KEPT:
        return replace(bare, reason=_KEPT_AND_LOST)
    if deleted_by is DeletedBy.OTHERS:
        return replace(bare, reason=_BY_OTHERS, untouched=planned.untouched)
    fate = Fate.TRASHED if planned.trashed else Fate.ORPHANED if planned.reason else Fate.DELETED
    return replace(planned, fate=fate, time=line.gone_at, untouched=False, deleted_by=deleted_by)


def _cluster_of(outcome: Outcome) -> str:
    cluster, colon, _ = outcome.ref.partition("/")[0].partition(":")
    return cluster if colon else HUB
