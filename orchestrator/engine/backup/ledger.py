"""Works out what became of each object of a run, and whether the run did that. No I/O.

Invariant: a deletion is the run's only if the run had sent a DELETE, for the object or for something that takes it
along, before the object was seen to begin going. A watch event can come before the DELETE's reply, and that reply may
be a refusal. So the ledger keeps what it saw, and judges only when it is asked for the outcomes.
"""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from typing import Self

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


class _ObjectState(Struct, gc=False):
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
    """A context manager: inside it, the ledger follows its objects in the graph.

    `earlier` are the outcomes of the run that this one resumes. `changed` is set whenever an outcome may differ.
    """

    def __init__(self, graph: Graph, earlier: Iterable[Outcome]) -> None:
        self.changed = True
        self._graph = graph
        self._is_following = False
        self._states = {identify(_cluster_of(each), each.uid): _ObjectState(each) for each in earlier}
        self._sent = {id for id, state in self._states.items() if _was_the_runs(state.planned)}
        # The objects that a step which was allowed to write may delete. An earlier process may have allowed any.
        self.reached = {id for id, state in self._states.items() if not state.planned.untouched}
        for id in self.reached - self._sent:
            state = self._states[id]
            state.is_unseen = state.planned.fate is Fate.PENDING or state.planned.deleted_by is DeletedBy.UNKNOWN

    def __enter__(self) -> Self:
        self._catch_up()
        self._is_following = True
        for id in self._states:
            self._graph.follow(id, self._observe)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_following = False
        for id in self._states:
            self._graph.unfollow(id, self._observe)

    def __len__(self) -> int:
        return len(self._states)

    def sending(self, id: Id) -> bool:
        """Notes that a DELETE is about to be sent. Returns whether it is the object's first."""
        is_first = id not in self._sent
        self._sent.add(id)
        self.changed = True
        return is_first

    def accepted(self, id: Id) -> None:
        """Notes that the server has accepted the DELETE."""
        if state := self._states.get(id):
            self._mark_begun(id, state)

    def refused(self, id: Id) -> None:
        """Takes back `sending`, for a DELETE that had no effect."""
        self._sent.discard(id)
        self.changed = True

    def take(self, step: Step) -> None:
        """Enters an object, or what a newer plan means to do to it."""
        id = step.record.id
        state = self._states.get(id)
        if is_safety_copy(step.record) or (state and not _is_news(state, step)):
            return
        planned = _planned(step, state.planned if state else None)
        if state is None:
            state = self._states[id] = _ObjectState(planned)
            if self._is_following:
                self._graph.follow(id, self._observe)
        state.planned = planned
        state.step = step
        self._refresh_from_graph(id, state)
        self.changed = True

    def pending(self) -> set[Id]:
        """Returns the objects that are still to go."""
        waiting = (Fate.PENDING, Fate.TERMINATING)
        return {id for id, state in self._states.items() if state.planned.fate in waiting and not state.is_gone}

    def close(self, planned: Container[Id] | None) -> None:
        """Settles what no event has. `planned` has the objects of the last plan, if this process made one."""
        self._catch_up()
        for id in self.pending():
            state = self._states[id]
            # The event for an object can trail that of its container.
            container = state.step and state.step.container and self._states.get(state.step.container.id)
            if container and container.is_gone:
                self._mark_gone(id, state, container.gone_at)
            elif planned is not None and id not in planned and id in self._graph.records and state.causes is None:
                state.planned = Outcome(state.planned.ref, state.planned.uid, Fate.KEPT, reason=_LEFT_THE_PLAN)

    def outcomes(self, knows_untouched: bool) -> list[Outcome]:
        """With `knows_untouched`, the run has stopped, and whatever is not in `reached` is marked as untouched."""
        remnants = self._graph.tagged(of_type(HUB, kind_of(REMNANTS)))
        abandoned = {remnant.labels.get(ABANDONED_LABEL) for remnant in remnants}
        outcomes = []
        for id, state in self._states.items():
            outcome = self._outcome(id, state, state.planned.uid in abandoned)
            if knows_untouched and outcome.fate is Fate.PENDING and id not in self.reached:
                outcome = replace(outcome, untouched=True)
            outcomes.append(outcome)
        return outcomes

    def _observe(self, old: Record | None, new: Record | None) -> None:
        """Notes from one change in the graph that an object of the run has begun to go, or has gone."""
        record = new or old
        state = self._states.get(record.id) if record else None
        if record is None or state is None or state.is_gone:
            return
        if new is None and not self._graph.removal_is_cache_only:
            self._mark_gone(record.id, state, now())
        elif new:
            self._refresh_from_graph(new.id, state)

    def _catch_up(self) -> None:
        """Notes what has begun to go, or has gone, while the ledger was not following."""
        for id, state in self._states.items():
            if not state.is_gone and state.planned.fate in _OPEN:
                self._refresh_from_graph(id, state)

    def _outcome(self, id: Id, state: _ObjectState, is_abandoned: bool) -> Outcome:
        """Returns what the receipt should say of one object now."""
        planned = state.planned
        # The run deletes a kept Secret only to put it back.
        stays = planned.fate is Fate.KEPT and (state.causes is None or id in self._sent)
        if stays or planned.fate not in _OPEN:
            return planned
        deleted_by = self._who_deleted(id, state)
        if state.is_gone:
            return _final(state, deleted_by, is_abandoned)
        if state.causes is None and not any(map(self._has_begun, self._causes(id))):
            return replace(planned, untouched=False)
        if planned.fate is Fate.KEPT:
            return Outcome(planned.ref, planned.uid, Fate.TERMINATING, None, _KEPT_AND_LOST, deleted_by=deleted_by)
        return replace(planned, fate=Fate.TERMINATING, untouched=False, deleted_by=deleted_by)

    def _who_deleted(self, id: Id, state: _ObjectState) -> DeletedBy:
        """Returns OTHERS also for an object that nobody has deleted."""
        if state.planned.fate is Fate.KEPT or state.planned.deleted_by is DeletedBy.OTHERS:
            return DeletedBy.OTHERS
        causes = self._causes(id) if state.causes is None else (id, *state.causes)
        sent = [self._states.get(cause) for cause in causes if cause in self._sent]
        if not sent:
            return DeletedBy.OTHERS
        is_sure = any(cause is None or not cause.in_doubt for cause in sent)
        return DeletedBy.RUN if is_sure else DeletedBy.UNKNOWN

    def _causes(self, id: Id) -> tuple[Id, ...]:
        """Returns the objects that the run has sent a DELETE for, and whose deletion takes this one."""
        return tuple(each for each in walk([id], self._carriers) if each in self._sent)

    def _carriers(self, id: Id) -> Iterator[Id]:
        """Yields the objects whose deletion takes this one along: its container and its owners."""
        state = self._states.get(id)
        if state is None or state.step is None or state.step.action is Action.KEEP:
            return
        step = state.step
        if step.container:
            yield step.container.id
        if step.owner and (step.cascade or Trait.OPERATED in step.owner.traits):
            yield step.owner.id
        # The run may have unlinked it since it was planned.
        for link in (state.last_seen or step.record).links:
            if link.relation is Relation.PART_OF and not link.reverse and isinstance(link.to, str):
                yield link.to

    def _refresh_from_graph(self, id: Id, state: _ObjectState) -> None:
        """Reads the object from the graph, and notes whether it is still there, terminating or gone."""
        record = self._graph.records.get(id)
        state.last_seen = record or state.last_seen
        if record and record.terminating:
            self._mark_begun(id, state)
        elif record:
            state.is_unseen = False
        elif self._is_absent(state):
            self._mark_gone(id, state, None)

    def _mark_begun(self, id: Id, state: _ObjectState) -> None:
        """Notes, once, that the object has begun to go, and which of the run's DELETEs can have caused that."""
        if state.causes is None:
            state.in_doubt = state.is_unseen and not self._causes(id)
            if state.in_doubt:
                self._sent.add(id)
            state.causes = self._causes(id)
            self.changed = True

    def _mark_gone(self, id: Id, state: _ObjectState, time: datetime | None) -> None:
        """Notes that the object has gone. `time` is None if nobody saw it go."""
        self._mark_begun(id, state)
        state.is_gone = True
        state.gone_at = time
        # A restore leaves alone what someone else deleted before the run had done anything.
        if state.planned.fate is Fate.PENDING:
            state.planned.untouched = not (self.reached or self._sent)
        self.changed = True

    def _has_begun(self, id: Id) -> bool:
        return id in self._states and self._states[id].causes is not None

    def _is_absent(self, state: _ObjectState) -> bool:
        """Whether an object that is not in the graph is gone, and not merely out of sight."""
        view = self._graph.clusters.get(_cluster_of(state.planned))
        if view is None:
            return False
        if view.contact is not Contact.READY:
            return self._graph.has_ended(view.name)
        if not view.gaps:
            return True
        ref = parse_ref(escape_ref(state.planned.ref))
        types = [state.step.record.type] if state.step else view.catalog.candidates(ref.type)
        return all(view.can_see(type.key, ref.namespace) for type in types)


def _is_news(state: _ObjectState, step: Step) -> bool:
    """Whether a newer plan's step changes what the ledger has recorded for its object."""
    if state.is_gone or state.planned.fate not in _OPEN:
        return False
    last = state.step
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
    elif step.data_at_risk and record.is_unknown:
        outcome.destroys = f"perhaps data: {step.data_at_risk}"
    else:
        # A volume no longer counts as data once its claim has gone.
        outcome.destroys = describe_loss(step) or (known.destroys if known else "")
    return outcome


def _final(state: _ObjectState, deleted_by: DeletedBy, is_abandoned: bool) -> Outcome:
    """Returns the outcome of an object that has gone."""
    planned = state.planned
    bare = Outcome(planned.ref, planned.uid, Fate.GONE, state.gone_at, deleted_by=deleted_by)
    if state.step and state.step.leaves and state.step.leaves.abandoned:
        if deleted_by is DeletedBy.RUN:
            return replace(bare, fate=Fate.ABANDONED, reason=planned.reason)
    elif is_abandoned:
        return replace(bare, fate=Fate.ABANDONED, reason=_ABANDONED)
    if planned.fate is Fate.KEPT:
        return replace(bare, reason=_KEPT_AND_LOST)
    if deleted_by is DeletedBy.OTHERS:
        return replace(bare, reason=_BY_OTHERS, untouched=planned.untouched)
    fate = Fate.TRASHED if planned.trashed else Fate.ORPHANED if planned.reason else Fate.DELETED
    return replace(planned, fate=fate, time=state.gone_at, untouched=False, deleted_by=deleted_by)


def _cluster_of(outcome: Outcome) -> str:
    cluster, colon, _ = outcome.ref.partition("/")[0].partition(":")
    return cluster if colon else HUB
