"""The writes that come before a DELETE: stamps, unlinking, providers' switches, safety copies and Remnants.

A part that goes by cascade gets no DELETE of its own, so its writes are made before its owner's DELETE.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from orchestrator.core.model.links import Tie
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.plan import Action, Step
from orchestrator.core.model.policy_types import Level, Policy
from orchestrator.core.model.pre_deletes import Change, Copy, Mark, PreDelete, Unanchor
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Edge, Record, Trait
from orchestrator.core.model.references import NAMESPACE, is_built_in
from orchestrator.core.model.stamps import ConnectionStamp, CopyStamp, KeptStamp, KeyStamp, PartStamp, Stamp, policy_of
from orchestrator.core.planner.builder import PlanBuilder
from orchestrator.core.planner.cascade import Cascade


def assign_pre_deletes(builder: PlanBuilder, cascade: Cascade) -> None:
    """Gives each step its writes and propagation. Call it after ordering, which already detaches some owners."""
    _stamp_keys(builder)
    restrained = {id for id, step in builder.removing.items() if _must_restrain(builder, step.record)}
    for id, step in builder.removing.items():
        neighbours = builder.edges.of(step.record)
        if neighbours.parts or neighbours.secrets:
            step.pre_deletes += tuple(_guard_survivors(builder, cascade, step))
        step.pre_deletes += tuple(_switches(builder, step))
        if id in restrained:
            cascade.detached.add(id)
        if id in cascade.parents:
            _detach_for_own_turn(builder, cascade, step, id in restrained)
    for id, step in builder.removing.items():
        _set_owner(cascade, step)
        _set_propagation(builder, cascade, step, id in restrained)
        _record_what_stays(builder, cascade, step)
    for id in cascade.bottom_up():
        _add_writes_for_children(builder, cascade, builder.steps[id])
    for step in builder.steps.values():
        if step.action is Action.KEEP:
            _add_writes_for_kept(builder, step)


def _detach_for_own_turn(builder: PlanBuilder, cascade: Cascade, child: Step, restrained: bool) -> None:
    """Detaches a child's owners if the child needs a DELETE of Unwind's own."""
    record = child.record
    ties = cascade.parents[child.record.id]
    is_container = record.id in builder.edges.hosted or builder.graph.contents(record)
    is_switched = any(isinstance(pre_delete, Change) for pre_delete in child.pre_deletes)
    if is_container or is_switched or restrained or Trait.RELEASES in record.traits:
        cascade.spare(ties)
    elif record.held and record.is_data:
        # The guard would refuse the owner's finalizer, and the hold comes off only once that owner is gone.
        pruners = (edge for edge in ties if edge.link.tie is Tie.FINALIZER)
        cascade.spare([edge for edge in pruners if Trait.OPERATED in edge.target.traits])


def _set_owner(cascade: Cascade, step: Step) -> None:
    if ties := cascade.parents.get(step.record.id):
        step.owner = ties[0].target
        step.cascade = any(cascade.takes(edge) for edge in ties)
        if not step.cascade and step.owner.id in cascade.detached:
            step.reason += "; detached, so that its owner's finalizer can neither delete nor keep it"


def _set_propagation(builder: PlanBuilder, cascade: Cascade, step: Step, restrained: bool) -> None:
    """Chooses the DELETE's propagation policy and, for a detached owner, its own non-cascading switch."""
    record = step.record
    replay = builder.request.replay if builder.scope.members[record.id].named else ""
    step.propagation = "Orphan" if Trait.RELEASES in record.traits else replay or "Background"
    if record.id not in cascade.detached:
        return
    ties = {edge.link.tie for edge in builder.edges.of(record).parts}
    if ties - {Tie.FINALIZER}:
        step.propagation = "Orphan"
    if record.detach and (restrained or Tie.FINALIZER in ties):
        step.pre_deletes += (Change(record, record.detach),)


def _record_what_stays(builder: PlanBuilder, cascade: Cascade, step: Step) -> None:
    if not is_built_in(step.record.type):
        step.runs_operator = True
        step.pre_deletes += tuple(_back_up_switch(builder, cascade, step))
    if step.leaves and not step.trashes:
        step.pre_deletes += (step.leaves,)


def _add_writes_for_kept(builder: PlanBuilder, step: Step) -> None:
    step.pre_deletes = (*_unlink_from_the_gone(builder, step.record), *filter(None, [step.leaves]))
    if Trait.ANCHORED in step.record.traits:
        step.pre_deletes += (Unanchor(step.record),)


def _stamp_keys(builder: PlanBuilder) -> None:
    """Stamps a volume's key Secret before the objects that link the two are deleted. Its owners stamp it themselves."""
    for id, kept in builder.scope.kept.items():
        secret = builder.graph.records[id]
        if kept.key is None or not _is_kept(builder, secret) or isinstance(secret.stamp, KeyStamp):
            continue
        owners = {edge.target.id for edge in builder.edges.of(secret).owners}
        # A stamp counts only if it names the object's controller.
        controller = builder.edges.controller(secret)
        for step in filter(None, (builder.removing.get(each) for each in kept.key.path if each not in owners)):
            stamp = _secret_stamp(builder, step, secret)
            step.pre_deletes += (Mark(secret, replace(stamp, owner=controller.uid if controller else "")),)


def _secret_stamp(builder: PlanBuilder, step: Step, secret: Record) -> Stamp:
    """Returns a kept Secret's stamp. Once the step's object is gone, only this says why the Secret stays."""
    common = _stamp(step, step.record, secret).common
    key = builder.scope.kept[secret.id].key
    return KeyStamp(*common, opens=key.opens) if key else ConnectionStamp(*common)


def _must_restrain(builder: PlanBuilder, record: Record) -> bool:
    """Whether to detach an object whose finalizer may delete more than the plan shows."""
    pruning = builder.pruning(record)
    why = pruning.overreach(builder.graph, record) if pruning else ""
    if why and record.detach:
        builder.note(f"{record.ref}: {why}, so Unwind deletes only the parts shown", topic=why)
    elif why:
        message = f"{record.ref} may delete more than this plan shows, and has no setting to stop that: {why}"
        builder.block(
            record,
            Reason.CANNOT_DETACH,
            message,
            "sync it, so that each object in its status carries its tracking label or is dropped",
        )
    return bool(why and record.detach)


def _switches(builder: PlanBuilder, step: Step) -> Iterator[Change]:
    """Yields the patches that the step needs before its DELETE, such as one that orphans or lifts protection."""
    record = step.record
    if switch := builder.policies.fate(record).switch:
        yield switch
    if record.terminating or not (record.prepare or record.undo):
        return
    due = [switch for switch in record.prepare if builder.policies.in_force(switch.when_deleting)]
    if step.action is Action.ORPHAN:
        # The resource lives on, and keeps its protection.
        yield from (Change(record, switch) for switch in due if switch.purpose is not Purpose.LIFT)
        return
    # If a run was killed after its patch, this one does the waiting. It never applies a patch from the annotation.
    begun = [undo.switch for undo in record.undo if undo.switch.purpose is Purpose.LIFT]
    if not any(switch.purpose is Purpose.LIFT for switch in due):
        due = [replace(switch, patch={}) for switch in begun] + due
    yield from (Change(record, switch) for switch in due)


def _back_up_switch(builder: PlanBuilder, cascade: Cascade, step: Step) -> Iterator[Change]:
    """Retains the volumes of the claims that only an annotation or a label tells an operator to leave.

    Such a switch always reads back, even from an operator that is too old to know it.
    """
    owner = step.record
    is_switched = step.action is Action.ORPHAN or owner.id in cascade.detached
    switch = owner.external.orphan if owner.external and is_switched else None
    if switch is None or switch.patch.keys() != {"metadata"}:
        return
    for claim in builder.survival.claims_of(owner):
        own_step = builder.steps.get(claim.id)
        if own_step and (own_step.destroys or own_step.action is Action.ORPHAN):
            continue  # that step decides what becomes of the volume
        volume = builder.policies.fate(claim).holder
        disk = volume.external if volume else None
        if volume and disk and disk.orphan and not disk.survives:
            yield Change(volume, disk.orphan)


def _guard_survivors(builder: PlanBuilder, cascade: Cascade, step: Step) -> Iterator[PreDelete]:
    """Keep a dying owner from taking the parts that are to stay."""
    owner = step.record
    neighbours = builder.edges.of(step.record)
    secrets = {edge.target.id: edge.target for edge in neighbours.secrets if _is_kept(builder, edge.target)}
    secrets |= {edge.source.id: edge.source for edge in neighbours.parts if _is_owned_key(builder, edge)}
    for edge in neighbours.parts:
        if edge.source.id not in builder.steps or _is_kept(builder, edge.source):
            yield from _guard_part(builder, cascade, step, edge, marks=edge.source.id not in secrets)
    parts = {edge.source.id for edge in neighbours.parts} if secrets else set()
    for secret in secrets.values():
        stamp = _secret_stamp(builder, step, secret)
        owned = secret.id in parts
        if owned and owner.finalizers:
            yield Copy(secret, replace(CopyStamp(*stamp.common, original=secret.name), on=""))
        anchor = _anchor(builder, secret) if owned and not owner.finalizers else None
        yield Mark(secret, stamp, frozenset({owner.uid}), anchor)


def _guard_part(builder: PlanBuilder, cascade: Cascade, step: Step, edge: Edge, marks: bool) -> Iterator[PreDelete]:
    """Keeps the step's object from taking one part. Without `marks`, the caller stamps and unlinks that part."""
    owner = step.record
    part = edge.source
    kept = _is_kept(builder, part)
    at_risk = not builder.scope.spares(edge) and _at_risk(builder, edge)
    if kept and (leaves := builder.steps[part.id].leaves):
        yield leaves
    # Unlinking is enough for a shared part. Detaching would also take the finalizer's say over the other parts.
    taken = at_risk and (kept or not _is_merely_shared(builder, edge)) and cascade.spare([edge])
    unlink = frozenset({owner.uid} if at_risk and not taken and edge.link.tie is Tie.COLLECTOR else ())
    stamp = _kept_stamp(builder, step, edge) if marks and (kept or at_risk) else None
    if marks and (stamp or unlink):
        anchored = kept and stamp and unlink and edge.link.controlled
        yield Mark(part, stamp, unlink, _anchor(builder, part) if anchored else None)
    if not taken:
        return
    if builder.policies.fate(owner).holder is part and part.external and part.external.orphan:
        yield Change(part, part.external.orphan)
    elif not owner.terminating:
        message = f"{part.ref} is to be kept, but {owner.ref} would delete it and has no setting to leave it"
        builder.block(owner, Reason.CANNOT_DETACH, message, f"keep {owner.ref} as well")


def _is_owned_key(builder: PlanBuilder, edge: Edge) -> bool:
    owned = edge.link.tie is not Tie.FINALIZER
    return owned and _is_kept(builder, edge.source) and builder.scope.kept[edge.source.id].key is not None


def _anchor(builder: PlanBuilder, part: Record) -> Record | None:
    """Returns a temporary owner that cannot be deleted before the part: its Namespace, or else kube-system."""
    return builder.graph.find(part.cluster, NAMESPACE, "", part.namespace or "kube-system")


def _kept_stamp(builder: PlanBuilder, step: Step, edge: Edge) -> Stamp | None:
    """Returns the stamp that keeps an unlinked part in the plan, since its controller can still link it again."""
    part = edge.source
    if policy_of(part.stamp) is not None or ((kept := builder.scope.kept.get(part.id)) and kept.key):
        return None
    owners = [other for other in builder.edges.of(part).owners if other.target.id in builder.removing]
    chief = max(owners, key=lambda e: (e.link.controlled, e.link.tie is not Tie.FINALIZER, e.target.id))
    if chief.target is not edge.target:
        return None
    return KeptStamp(*_stamp(step, edge.target, part).common, controlled=chief.link.controlled)


def _is_kept(builder: PlanBuilder, record: Record) -> bool:
    return record.id in builder.steps and builder.steps[record.id].action is Action.KEEP


def _at_risk(builder: PlanBuilder, edge: Edge) -> bool:
    """Whether deleting the owner could take this part along, so that the part needs protecting first."""
    if edge.link.tie is Tie.NONE:
        # Unlinked already, by this run or an earlier one; its controller may link it again.
        return edge.link.controlled
    if edge.link.tie is Tie.FINALIZER or _is_kept(builder, edge.source):
        return True
    if _may_lose_both_owners(builder, edge):
        return True
    # The collector spares it only for an owner that it knows of.
    anchors = (e.target for e in builder.edges.of(edge.source).owners if e.link.tie is Tie.COLLECTOR)
    return all(owner.id in builder.removing for owner in anchors) and not builder.edges.has_unseen_owner(edge.source)


def _is_merely_shared(builder: PlanBuilder, edge: Edge) -> bool:
    """Whether a part stays only for another owner, for which the garbage collector spares it in any case."""
    part = edge.source
    if edge.link.tie is Tie.FINALIZER or (builder.policies.policy(part) or Policy.DELETE) > Policy.DELETE:
        return False
    owners = (other.target for other in builder.edges.of(part).owners if other.link.tie is Tie.COLLECTOR)
    return any(not (owner.id in builder.removing or owner.terminating) for owner in owners)


def _may_lose_both_owners(builder: PlanBuilder, edge: Edge) -> bool:
    """Whether to unlink a shared part anyway: another run may be deleting its other owner, expecting ours to stay."""
    part = edge.source
    neighbours = builder.edges.of(edge.source)
    if (builder.policies.policy(part) or Policy.DELETE) > Policy.DELETE:
        return True
    if builder.request.replay or (edge.link.controlled and Trait.SELF_ORDERING in edge.target.traits):
        return False
    return bool(part.external or neighbours.dependents or neighbours.parts or neighbours.writers)


def _add_writes_for_children(builder: PlanBuilder, cascade: Cascade, step: Step) -> None:
    """Adds to an owner's step the writes that its children need first: stamps, unlinking and their own switches."""
    owner = step.record
    detached = owner.id in cascade.detached
    before: list[PreDelete] = []
    for edge in cascade.children[owner.id]:
        child = builder.steps[edge.source.id]
        record = child.record
        unlink = detached and edge.link.tie is not Tie.FINALIZER and not cascade.takes(edge)
        first_owner = cascade.parents[record.id][0].target is owner
        stamp = replace(_stamp(step, owner, record), collected=first_owner and _is_collected(cascade, record))
        if child.ruling and child.ruling.policy is Policy.ORPHAN and child.ruling.level is Level.RUN:
            stamp = replace(stamp, orphan=True)  # it may come from another owner, which goes too
        # A second run finds the contents of a targeted Namespace without help.
        namespace = builder.edges.namespace(record)
        found_anyway = namespace is not None and namespace.id in builder.removing
        wanted = first_owner and (detached or stamp.needs or stamp.orphan or not found_anyway)
        if (
            cascade.takes(edge)
            and not (detached or stamp.orphan or stamp.needs)
            and _is_beyond_a_namespaced_caller(builder, record, owner)
        ):
            wanted = False
        if wanted or unlink:
            optional = cascade.takes(edge) and not (detached or stamp.orphan or record.external or record.finalizers)
            unlinked = frozenset({owner.uid} if unlink else ())
            before.append(Mark(record, stamp if wanted else None, unlinked, optional=optional))
        if cascade.takes(edge):
            if record.id in cascade.detached and record.pause:
                before.append(Change(record, record.pause))
            before.extend(child.pre_deletes)
            step.runs_operator |= child.runs_operator
    # Stamps come first: a switch can erase the only other sign that a part belongs to the run.
    step.pre_deletes = (*before, *step.pre_deletes)


def _is_beyond_a_namespaced_caller(builder: PlanBuilder, part: Record, owner: Record) -> bool:
    """Whether a part is cluster-scoped, its owner is not, and the caller works only in some namespaces.

    Such a caller cannot stamp a claim's volume, and the stamp would only help a second run to wait for it.
    """
    if part.namespace or not owner.namespace:
        return False
    gap = builder.graph.clusters[owner.cluster].gap(owner.type.key, "")
    return gap is not None and gap.forbidden


def _is_collected(cascade: Cascade, part: Record) -> bool:
    """Whether the run leaves it to the garbage collector to take a part, and removes none of its ownerReferences."""
    ties = [edge for edge in cascade.parents[part.id] if edge.link.tie is not Tie.NONE]
    return bool(ties) and all(edge.link.tie is Tie.COLLECTOR and cascade.takes(edge) for edge in ties)


def _stamp(step: Step, owner: Record, part: Record) -> PartStamp:
    """Builds the stamp by which a later run can tie a part to its target, once the owner has gone."""
    assert step.origin is not None
    needs = {need.id: need.ref_from(part.cluster) for need in step.child_needs if need.id != part.id}
    return PartStamp(
        target=step.origin.target.ref_from(part.cluster),
        uid=step.origin.uid,
        owner=owner.uid,
        owner_cluster="" if owner.cluster == part.cluster else owner.cluster,
        needs=tuple(sorted(needs.values(), key=str)),
        orphan=step.ruling is not None and step.ruling.policy is Policy.ORPHAN,
        on=part.uid,
    )


def _unlink_from_the_gone(builder: PlanBuilder, record: Record) -> Iterator[Mark]:
    # A stamped connection Secret or key has its safety copy, or its anchor, instead.
    if not isinstance(record.stamp, ConnectionStamp | KeyStamp):
        gone = builder.history.gone
        dead = [gone[link.to] for link in record.links if link.tie is Tie.COLLECTOR and link.to in gone]
        if dead:
            yield Mark(record, None, frozenset(step.record.uid for step in dead))
