"""One seeded run: the model, watches that lag, a shell that drives `RunState` as the engine does, and faults."""

import random
from collections import defaultdict, deque
from contextlib import ExitStack
from functools import partial

import msgspec

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.coverage import ClusterView, Contact
from orchestrator.core.model.patches import UNDO_ANNOTATION, Undo
from orchestrator.core.model.plan import Action
from orchestrator.core.model.pre_deletes import Change, Copy, Mark
from orchestrator.core.model.references import Ref
from orchestrator.core.model.request import Dependents, Memory
from orchestrator.core.model.stamps import STAMP_ANNOTATION
from orchestrator.core.scheduler.invalidation import outdates
from orchestrator.core.scheduler.run_state import RunState
from orchestrator.core.scheduler.subscriptions import Subscription, Subscriptions
from tests.unit.core import kinds as k
from tests.unit.core import scenario
from tests.unit.core.judge import Broken, Cause, Judge
from tests.unit.core.stacks import Obj
from tests.unit.core.world import replan

MAX_TURNS = 3000
FAULTY_TURNS = 120


class Simulation:
    def __init__(self, seed, state=RunState):
        self.rng = rng = random.Random(seed)
        self.kube = kube = scenario.build(rng)
        names = rng.choice(([""], [""], ["first"], ["first", "second"]))
        self.requests = [scenario.request(rng, kube, name) for name in names]
        faults = (self._crash, self._lose_edge, self._add, self._remake, self._retain, self._interfere)
        self.faults = [fault for fault in faults if rng.random() < 0.3]
        self.judge = kube.judge = Judge(kube, self.requests)
        kube.on_change = self._publish
        self.log = []
        self.time = 0
        self.reachable = True
        self.disturbed = len(names) > 1
        self.memories = {request: Memory() for request in self.requests}
        self.accepted = {}
        self.doomed = None
        self._state = state
        self._start()

    def run(self):
        """Returns how it ended. Raises Broken."""
        rng = self.rng
        weights = [rng.choice((1, 4, 16)) for _ in range(4)]
        for self.time in range(1, MAX_TURNS):
            self._follow_edge()
            self._admit()
            choices = (self.kube.moves(), self._deliveries(), self._shell_moves(), self._planner_moves())
            if self.faults and self.time < FAULTY_TURNS and self.doomed and rng.random() < 0.06:
                rng.choice(self.faults)()
            elif any(choices):
                rng.choice(rng.choices(choices, [w * bool(c) for w, c in zip(weights, choices, strict=True)])[0])()
            elif not self.reachable and self.kube.edge_alive:
                self._lose_edge()
            else:
                return self._verdict()
        raise Broken("completion: the run never comes to rest")

    def _verdict(self):
        self.judge.ended()
        if not self.accepted:
            return "refused"
        for state in self.states:
            if not (state.finished or state.blockers):
                raise Broken(f"completion: waits for {sorted(state.remaining)} and gives no reason")
        blockers = [blocker for state in self.states for blocker in state.blockers]
        for child in () if self.disturbed else self.kube.remade[:1]:
            if child.maker.id in self.doomed and not self.judge.needs_an_owner(child):
                raise Broken(f"completion: {child} was deleted before its controller, which made it again")
        if self.disturbed or self.kube.remade:
            return "blocked" if blockers else "finished"
        if blockers:
            raise Broken(f"completion: an accepted run in a quiet cluster is blocked: {blockers[0]}")
        return "finished"

    def _left(self):
        return [obj for obj in self.kube.live.values() if obj.id in self.doomed or "copy" in obj.name]

    # The process: everything here is lost in a crash, but for a Teardown's memory, which is in the cluster.

    def _start(self):
        self.graph, self.streams, self.workers = Graph(), defaultdict(deque), []
        self.versions = {}
        self.graph.set_cluster(ClusterView("hub", Contact.READY, catalog=k.CATALOG))
        self._set_edge(Contact.UNREAD)
        self._list("hub")
        self._follow_edge()
        self.states, self.planning = [], {}
        self.subscriptions, self.subscription_of = Subscriptions(self.graph), {}
        self.graph.observers.append(self._route)
        for request in self.requests:
            if not request.teardown:
                self.memories[request] = Memory()
            if not self.memories[request].pins:
                self.judge.name_targets(request)
            memory = msgspec.json.decode(msgspec.json.encode(self.memories[request]), type=Memory)
            self.memories[request] = memory
            self.states.append(self._state(self.graph, request, memory))
            self.subscription_of[self.states[-1]] = subscription = Subscription(self.states[-1])
            self.subscriptions.add(subscription)
            replan(self.states[-1])
            self.subscriptions.narrow(subscription)

    def _route(self, old, new):
        """Tells only the subscribed runs, and checks that the change would have outdated no other."""
        told = []
        for state, subscription in self.subscription_of.items():
            subscription.observers[1:] = [lambda *_, state=state: told.append(state)]
        self.subscriptions.observe(old, new)
        for state in self.states:
            since = (state.history, state.unplanned, state.lookups)
            assert state in told or not outdates(self.graph, state.plan, *since, old, new)

    def _set_edge(self, contact):
        host = self.kube.host and Ref("fleets", "edge")
        self.graph.set_cluster(ClusterView("edge", contact, catalog=k.CATALOG, host=host, host_seen=True))

    def _follow_edge(self):
        contact, up = self.graph.clusters["edge"].contact, self.reachable and self.kube.edge_alive
        if up and contact is not Contact.READY:
            self._list("edge")
            self._set_edge(Contact.READY)
        elif not up and contact is Contact.READY:
            self._set_edge(Contact.LOST)

    def _list(self, cluster):
        for obj in self.kube.ever:
            if obj.cluster == cluster:
                self._see(*_event(obj))

    def _publish(self, obj):
        self.streams[obj.cluster, obj.type.kind].append(_event(obj))

    def _see(self, obj, version, manifest):
        if version > self.versions.get(obj.id, 0):
            self.versions[obj.id] = version
            if manifest is None:
                self.graph.remove(obj.id)
            else:
                self.graph.put(k.read(obj.cluster, obj.type, manifest))

    def _deliveries(self):
        open_streams = (s for (cluster, _), s in self.streams.items() if s and self._reaches(cluster))
        return [lambda stream=stream: self._see(*stream.popleft()) for stream in open_streams]

    def _reaches(self, cluster):
        return cluster == "hub" or (self.reachable and self.kube.edge_alive)

    def _admit(self):
        for state in self.states:
            for other in self.states:
                if other is not state:
                    state.honour(other.plan.safeguards)
        for state in self.states:
            if state.memory.consented is None and not (state.behind or state.blockers or self._must_wait(state)):
                state.accept()
                self.accepted[state.request] = frozenset(self.graph.records)
                if self.doomed is None:
                    steps = state.plan.steps
                    self.doomed = {id for id, step in steps.items() if step.action is not Action.KEEP}
                    self.judge.promised = {obj for obj in self.kube.ever if obj.id in steps.keys() - self.doomed}

    def _must_wait(self, state):
        return any(map(state.waits_for, self.states))

    def _planner_moves(self):
        return [partial(self._plan, state) for state in self.states if state.behind or state in self.planning]

    def _plan(self, state):
        """Takes two turns, so that anything may happen between a snapshot and the plan that is made from it."""
        if state in self.planning:
            make, snapshot, stack = self.planning.pop(state)
            with stack:
                state.publish(make(snapshot))
            self.subscriptions.narrow(self.subscription_of[state])
        else:
            self.subscriptions.widen(self.subscription_of[state])
            stack = ExitStack()
            snapshot = stack.enter_context(self.graph.snapshot())
            self.planning[state] = state.begin_plan(state.plan.number + 1), snapshot, stack

    def _shell_moves(self):
        for state in self.states:
            for cluster in ("hub", "edge"):
                may_write = state.memory.consented is not None and not self._must_wait(state)
                while may_write and self._reaches(cluster) and (step := state.take(cluster)):
                    self.workers.append(self._work(state, step.record.id))
            quiet = not (self.disturbed or self.kube.remade) and state.memory.consented is not None
            if quiet and state.stuck and self.graph.clusters["edge"].contact is Contact.READY:
                raise Broken(f"completion: gives up in a quiet cluster: {state.blockers[0]}")
            if quiet and state.finished and (left := self._left()):
                raise Broken(f"completion: calls itself finished while {left} exist")
        return [partial(self._advance, worker) for worker in self.workers]

    def _advance(self, worker):
        if next(worker, "done") == "done":
            self.workers.remove(worker)

    def _work(self, state, id):
        """Yields while a request is on its way, so that anything may happen between a decision and its effect."""
        obj = self._object(id)
        while (step := state.current(id)) and self._reaches(obj.cluster) and not self._must_wait(state):
            if pre_deletes := state.pre_deletes(step):
                yield
                if not self._reaches(pre_deletes[0].record.cluster):
                    break
                self._do(pre_deletes[0])
                state.did(pre_deletes[0])
            elif state.may_delete(id, step.propagation):
                if self.graph.clusters["edge"].contact is Contact.UNREAD and self.kube.edge_alive:
                    raise Broken(f"unknown: {obj} was deleted before cluster edge was read")
                seen, version = frozenset(self.graph.records), self.versions[id]
                cause = Cause(self.time, obj, seen, state.request, self.accepted[state.request])
                yield
                if not self._reaches(obj.cluster):
                    break
                if obj.version == version and not obj.gone:
                    if step.action is Action.RESTORE:
                        self._restore(obj, step.record.stamp)
                    self.log.append(f"DELETE {obj} {step.propagation}")
                    self.kube.delete(obj, cause, step.propagation)
                    state.sent.add(id)
                else:
                    self._see(*_event(obj))
            else:
                break
        state.release(id)

    def _object(self, id):
        return self.kube.ever[int(id.partition("/u")[2])]

    def _do(self, pre_delete):
        obj = self._object(pre_delete.record.id)
        self.log.append(f"{type(pre_delete).__name__} {obj}")
        if not obj.gone:
            if isinstance(pre_delete, Mark):
                obj.owners = {
                    owner: controls for owner, controls in obj.owners.items() if owner.uid not in pre_delete.unlink
                }
                obj.annotations |= {STAMP_ANNOTATION: pre_delete.stamp.encode()} if pre_delete.stamp else {}
                self.kube.touch(obj)
            elif isinstance(pre_delete, Change) and not pre_delete.switch.patch["spec"].items() <= obj.spec.items():
                obj.spec |= pre_delete.switch.patch["spec"]
                obj.annotations[UNDO_ANNOTATION] = msgspec.json.encode([Undo(pre_delete.switch, {})]).decode()
                self.kube.touch(obj)
            elif isinstance(pre_delete, Copy):
                stamp = {STAMP_ANNOTATION: pre_delete.stamp.encode()}
                copy = Obj(obj.cluster, k.SECRET, obj.namespace, f"{obj.name}-copy", annotations=stamp)
                if self.kube.create(copy):
                    self._see(*_event(copy))
        self._see(*_event(obj))

    def _restore(self, copy, stamp):
        if original := self.kube.live.get((*copy.key[:3], stamp.original)):
            original.owners = {owner: c for owner, c in original.owners.items() if owner.uid != stamp.owner}
            self.kube.touch(original)
        else:
            original = Obj(copy.cluster, k.SECRET, copy.namespace, stamp.original, policy="Retain")
            self.kube.create(original)
        self._see(*_event(original))

    # Faults.

    def _crash(self):
        self.log.append("crash")
        # No stamp names such a dependent, so a second run leaves it, and its plan says so.
        self.disturbed |= self.requests[0].dependents is Dependents.DELETE and self.judge.has_loose_ends()
        self._start()

    def _lose_edge(self):
        self.reachable = not self.reachable
        self.log.append(f"edge reachable: {self.reachable}")

    def _add(self):
        cluster = self.rng.choice(("hub", "edge")) if self.kube.edge_alive else "hub"
        known = len(self.kube.ever)
        scenario.add_object(self.rng, self.kube, cluster, self.rng.choice("ab"), 0.3)
        self.disturbed = True
        self.log.append(f"added {self.kube.ever[known:]}")

    def _retain(self):
        """Someone has second thoughts, and Unwind hears of it at once."""
        if pool := [o for o in scenario.plain(self.kube) if self._reaches(o.cluster) and not o.terminating]:
            obj = self.rng.choice(pool)
            if not obj.policy:
                obj.policy, self.judge.retained_at[obj], self.disturbed = "Retain", self.time, True
                # It may no longer bring in the dependents for whose sake something was to be kept.
                if any(request.dependents is Dependents.DELETE for request in self.requests):
                    self.judge.promised.clear()
                self.kube.touch(obj)
                self._see(*_event(obj))
                self.log.append(f"retained {obj}")

    def _interfere(self):
        if pool := [obj for obj in scenario.plain(self.kube) if not obj.writer]:
            obj, self.disturbed = self.rng.choice(pool), True
            self.log.append(f"someone deletes {obj}")
            self.judge.promised.clear()
            self.kube.delete(obj, Cause(self.time, obj, frozenset(), None, frozenset()))

    def _remake(self):
        targets = self.judge.targets[self.requests[0]]
        if gone := [obj for obj in targets if obj.gone and obj.type in (k.CONFIGMAP, k.WIDGET)]:
            again = self.rng.choice(gone).clone()
            again.owners, again.maker, again.owned_by = {}, None, None
            self.disturbed |= self.kube.create(again)
            self.log.append(f"re-created {again}")


def _event(obj):
    return obj, obj.version, None if obj.gone else obj.manifest()
