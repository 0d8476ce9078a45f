"""Holds a simulation to the promises. It reads the model's own objects, never the core's edges or policies."""

from typing import NamedTuple

from orchestrator.core.model.request import Dependents
from tests.unit.core import kinds as k
from tests.unit.core.stacks import holds_data


class Broken(AssertionError):
    """The first word of the message names the promise."""


class Cause(NamedTuple):
    """One DELETE. An object that Unwind had not seen when it sent it is no part of any promise."""

    time: int
    obj: object
    seen: frozenset
    request: object
    accepted: frozenset  # what it had seen when the plan was accepted


class Judge:
    def __init__(self, kube, requests):
        self.kube, self.requests = kube, requests
        self.targets = {request: [] for request in requests}
        self.promised = set()  # shown as kept in an accepted plan
        self.outlived = {}
        self.retained_at = {}

    def name_targets(self, request):
        keys = ((t.cluster, t.namespace, t.type.plural, t.name) for t in request.targets)
        self.targets[request] += [self.kube.live[key] for key in keys if key in self.kube.live]

    def started(self, obj, cause):
        if obj.id not in cause.seen or "copy" in obj.name:
            return
        if obj is not cause.obj and any(link.id not in cause.seen for link in self._route(obj, cause)):
            return
        if obj.handed_back and obj is not cause.obj:
            return  # nothing can stop the collector then; `ended` checks that a kept one is restored
        self._check_kept(obj, cause)
        # Runs with a target in common find each other's stamps.
        alike = (request for request in self.requests if set(request.targets) & set(cause.request.targets))
        if not any(obj in self.scope(request) for request in alike):
            raise Broken(f"scope: {obj} went by the DELETE of {cause.obj}")
        if obj in self.outlived and obj is cause.obj and cause.request is self.outlived[obj].request:
            raise Broken(f"order: {obj} is a part of {self.outlived[obj].obj}, which went first")
        for other in self.kube.live.values():
            if other.id not in cause.seen or other is obj:
                continue
            if obj.key in other.needs and not self._is_written_off(other):
                raise Broken(f"order: {obj} started, by the DELETE of {cause.obj}, while {other} needs it")
            if obj is cause.obj and other.owners == {obj: False} and not obj.spec.get("infers"):
                self.outlived[other] = cause

    def lost_with_host(self, obj, cause):
        if obj.id not in cause.seen:
            return
        if holds_data(obj):
            raise Broken(f"leak: {obj} went with its host, and nothing released what is behind it")
        if not obj.terminating:
            self._check_kept(obj, cause)
            for other in self.kube.live.values():
                if obj.key in other.needs and other.id in cause.seen:
                    raise Broken(f"order: {obj} went with its host while {other} needs it")

    def destroyed(self, obj):
        cause = obj.cause
        holders = [obj]
        if obj.claim and obj.claim.terminating and obj.claim.cause <= cause:
            cause, holders = obj.claim.cause, [obj, obj.claim]
        if any(holder.id not in cause.seen for holder in holders):
            return
        policies = {self.policy(holder, cause) for holder in holders}
        if policies & {"Orphan", "Retain", "Protect"}:
            raise Broken(f"data: {obj} was destroyed against {policies}, by the DELETE of {cause.obj}")
        if not (cause.request.delete_data or "Delete" in policies):
            raise Broken(f"data: {obj} was destroyed without consent")
        if not any(holder.id in cause.accepted for holder in holders):
            raise Broken(f"data: {obj} was destroyed, and is newer than the accepted plan")

    def ended(self):
        for obj in self.kube.ever:
            names = {obj.key, (*obj.key[:3], f"{obj.name}-copy")}
            if obj.writer and obj in self.promised and names.isdisjoint(self.kube.live):
                raise Broken(f"kept: connection Secret {obj} was not restored")

    def policy(self, obj, cause):
        own = obj.policy if self.retained_at.get(obj, -1) < cause.time else ""
        if not own and obj.type in (k.BUCKET, k.CLAIM):
            own = next(ns.policy for ns in self.kube.ever if ns.key == (obj.cluster, "", "namespaces", obj.namespace))
        found = {own}
        for request in self.requests:
            # Another run's flag covers what that run reaches. Its own targets are the part that is beyond doubt.
            if len(self.requests) == 1 or obj in self.targets[request]:
                found |= {"Retain"} if obj.type.plural in request.retain else set()
                found |= {"Orphan"} if obj.type.plural in request.orphan else set()
        return next((policy for policy in ("Protect", "Retain", "Orphan", "Delete") if policy in found), "")

    def has_loose_ends(self):
        """Whether something may be in the scope only for an object that had to go before it."""
        live, begun = self.kube.live.values(), [obj for obj in self.kube.ever if obj.terminating]
        inferred = {name for obj in live for _, _, name in obj.spec.get("infers", ())}
        return any(o.name in inferred or self.needs_an_owner(o) for o in begun)

    def needs_an_owner(self, obj):
        return any(owner.key in obj.needs for owner in self._inheritance(obj))

    def scope(self, request):
        """The most that a request may take."""
        scope, size = set(self.targets[request]), 0
        while size != len(scope):
            size, keys = len(scope), {obj.key for obj in scope}
            for obj in self.kube.ever:
                pulls = request.dependents is Dependents.DELETE or (obj.cluster == "edge" and self.kube.host in scope)
                inferred = [(*obj.key[:2], *item[1:]) for item in obj.spec.get("infers", ()) if item[0] == "VITAL"]
                needs = [*obj.needs, *inferred, *[(obj.cluster, "", k.VOLUME.plural, obj.spec.get("volumeName"))]]
                if pulls and self._with_heirs(obj, needs) & keys:
                    scope.update(self._inheritance(obj))
                elif self._is_inside(obj, scope, keys):
                    scope.add(obj)
                if obj in scope and obj.type is k.BUNDLE:
                    scope.update(o for o in self.kube.ever if o.key[1:] in obj.spec["inventory"])
        return scope

    def _with_heirs(self, obj, needs):
        return {*needs, *(key for owner in self._inheritance(obj) for key in owner.needs)}

    def _is_inside(self, obj, scope, keys):
        containers = {
            (obj.cluster, "", "namespaces", obj.namespace),
            (obj.cluster, "", k.CRD.plural, obj.type.resource),
        }
        owners = [owner for owner in obj.parents if owner in scope or not owner.terminating]
        return (
            bool(containers & keys)
            or (obj.cluster == "edge" and self.kube.host in scope)
            or (bool(owners) and all(owner in scope for owner in owners))
            or obj.owned_by in keys
            or obj.claim in scope
        )

    def _inheritance(self, obj):
        yield obj
        for owner in obj.parents[:1]:
            yield from self._inheritance(owner)
        for bundle in self.kube.ever:
            if bundle.cluster == obj.cluster and obj.key[1:] in bundle.spec.get("inventory", ()):
                yield bundle

    def _route(self, obj, cause):
        """The owners and claims through which a cascade came."""
        for above in (*obj.owners, *filter(None, [obj.claim])):
            if above.cause is cause:
                yield above
                yield from self._route(above, cause)

    def _check_kept(self, obj, cause):
        if self.policy(obj, cause) in ("Retain", "Protect") or obj in self.promised:
            raise Broken(f"kept: {obj} was lost by the DELETE of {cause.obj}")
        for owner, controls in obj.owners.items():
            if controls and not owner.terminating and self.policy(owner, cause) == "Retain" and owner.id in cause.seen:
                raise Broken(f"kept: {obj} is controlled by {owner}, which is retained")

    def _is_written_off(self, dependent):
        """What is left in a cluster holds nothing once its host is going."""
        return dependent.cluster == "edge" and self.kube.host is not None and self.kube.host.terminating
