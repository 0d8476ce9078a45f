"""What any object's metadata says: owners, finalizers, and Unwind's own annotations."""

import re
from functools import lru_cache
from typing import Any

import msgspec

from orchestrator.core.model.commands import kubectl
from orchestrator.core.model.declarations import DEPENDS_ON, OWNED_BY, declare
from orchestrator.core.model.links import Link, Relation, Tie, identify
from orchestrator.core.model.patches import UNDO_ANNOTATION, Undo
from orchestrator.core.model.policy_types import POLICY_ANNOTATION, Level, Policy, Ruling, parse_policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import External, Problem, Record, Trait
from orchestrator.core.model.references import CRD, NAMESPACE, GroupKind, InputError, is_built_in, split_list
from orchestrator.core.model.stamps import (
    ANCHOR_ANNOTATION,
    STAMP_ANNOTATION,
    CopyStamp,
    PartStamp,
    Stamp,
    decode_stamp,
)
from orchestrator.packs import managers
from orchestrator.packs.record_draft import Draft
from orchestrator.packs.spelling import is_slip

DATA = "unwind.dev/data"
SECRET_POLICY = "unwind.dev/connection-secret-policy"

_DECLARATIONS = (DEPENDS_ON, OWNED_BY, POLICY_ANNOTATION, DATA, SECRET_POLICY)
_SYNONYMS = {"deletionpolicy": POLICY_ANNOTATION, "protect": POLICY_ANNOTATION, "protected": POLICY_ANNOTATION}
_SYNONYMS |= {"retain": POLICY_ANNOTATION, "depends": DEPENDS_ON, "needs": DEPENDS_ON}

# The API server and the controller manager clear these themselves.
_CONTROL_PLANE_FINALIZERS = frozenset(
    {
        "orphan",
        "foregroundDeletion",
        "kubernetes",
        "kubernetes.io/pvc-protection",
        "kubernetes.io/pv-protection",
        "kubernetes.io/pv-controller",
        "kubernetes.io/vac-protection",
        "batch.kubernetes.io/job-tracking",
        "customresourcecleanup.apiextensions.k8s.io",
        "networking.k8s.io/service-cidr-finalizer",
        "resource.kubernetes.io/delete-protection",
    }
)


def operator_finalizers(record: Record) -> list[str]:
    return [finalizer for finalizer in record.finalizers if finalizer not in _CONTROL_PLANE_FINALIZERS]


@lru_cache(maxsize=512)
def _owner_link(cluster: str, uid: str, api_version: str, kind: str, controlled: bool, maker: str | None) -> Link:
    owner: GroupKind = (api_version.rpartition("/")[0], kind)
    tag = identify(cluster, uid)
    return Link(Relation.PART_OF, tag, "ownerReference", owner, tie=Tie.COLLECTOR, controlled=controlled, maker=maker)


def owner_links(record: Record, owners: list[dict[str, Any]], entries: list[managers.Entry]) -> tuple[Link, ...]:
    links = []
    for owner in owners:
        controlled = owner.get("controller") is True
        maker = None if controlled else _maker(record, managers.linker(entries, owner["uid"]))
        links.append(_owner_link(record.cluster, owner["uid"], owner["apiVersion"], owner["kind"], controlled, maker))
    return tuple(links)


def _maker(record: Record, linker: str) -> str | None:
    """Returns the field manager that may have made a part for its owner, or None if a person attached it."""
    # An operator may add the ownerReference to a finalized resource that a person wrote. That resource is the person's.
    is_resource = not is_built_in(record.type) and operator_finalizers(record)
    maker = record.manager if is_resource else linker
    return None if managers.is_for_people(maker) or managers.is_for_people(linker) else maker


def controller(record: Record) -> Link | None:
    return next((link for link in record.links if link.controlled and link.tie is Tie.COLLECTOR), None)


def has_copied_annotations(record: Record) -> bool:
    """A Deployment copies its annotations to its ReplicaSets, and StatefulSets and DaemonSets to their revisions."""
    if record.type.group != "apps" or record.type.kind not in ("ReplicaSet", "ControllerRevision"):
        return False
    # The hash label outlasts the ownerReference, which goes when the Deployment is deleted with Orphan propagation.
    owner = controller(record)
    copied = record.type.kind == "ControllerRevision" or "pod-template-hash" in record.labels
    return copied or (owner is not None and owner.kind == ("apps", "Deployment"))


@lru_cache(maxsize=4096)
def meant_declaration(key: str) -> str | None:
    """The annotation of Unwind's that `key` is, or looks like a mistyping of."""
    domain, _, name = key.lower().partition("/")
    if not (is_slip(domain, "unwind.dev") or domain in ("unwind", "unwind.io")):
        return None
    name = re.sub("[^a-z]", "", name)
    spellings = {known.partition("/")[2].replace("-", ""): known for known in _DECLARATIONS}
    return next((known for spelling, known in spellings.items() if is_slip(name, spelling)), _SYNONYMS.get(name))


def read_run_state(draft: Draft) -> None:
    """Reads the annotations of earlier runs. Anyone who may annotate the object can forge them, so they are checked."""
    record = draft.record
    if anchor := draft.annotations.get(ANCHOR_ANNOTATION):
        links = tuple(
            link for link in record.links if (link.to, link.kind) != (identify(record.cluster, anchor), NAMESPACE)
        )
        if links != record.links:
            record.links = links
            draft.traits.add(Trait.ANCHORED)
    for key in (STAMP_ANNOTATION, UNDO_ANNOTATION):
        if (text := draft.annotations.get(key)) is None:
            continue
        try:
            if key == STAMP_ANNOTATION:
                stamp = decode_stamp(draft.annotations, record.uid)
                record.stamp = stamp if stamp and _still_counts(stamp, record) else None
            # A note holds a patch, which on a role or a binding could grant anything.
            elif not has_copied_annotations(record) and record.type.group != "rbac.authorization.k8s.io":
                record.undo = msgspec.json.decode(text, type=tuple[Undo, ...])
        except (msgspec.MsgspecError, RecursionError) as error:
            remedy = kubectl("annotate", record, f"{key}-")
            draft.block(Reason.INVALID_DECLARATION, f"annotation {key} cannot be read: {error}", remedy)


def _still_counts(stamp: Stamp, record: Record) -> bool:
    owner = controller(record)
    adopted = owner is not None and owner.to != identify(record.cluster, stamp.owner)
    # The run did not unlink it, so its owner's finalizer did, in order to keep it.
    collected = isinstance(stamp, PartStamp) and stamp.collected
    released = collected and not any(link.tie is Tie.COLLECTOR for link in record.links)
    # Restoring a safety copy creates a Secret, so only a Secret may claim to be one.
    forged = isinstance(stamp, CopyStamp) and record.type.key != ("", "Secret")
    return not (adopted or released or forged)


def read_declarations(draft: Draft) -> None:
    record = draft.record
    for key, value in draft.annotations.items():
        if (meant := meant_declaration(key)) == key:
            try:
                _declare(draft, key, value)
            except InputError as error:
                _misdeclared(draft, key, f"annotation {key}: {error}", kubectl("edit", record))
        elif meant:
            message = f"annotation {key} means nothing to Unwind: did you mean {meant}?"
            _misdeclared(draft, meant, message, kubectl("annotate", record, f"{key}-", f"{meant}={value}"))
    for key, value in record.labels.items():
        if (meant := meant_declaration(key)) and not _same(draft.annotations.get(meant), value):
            message = f"label {key} has no effect: {meant} must be an annotation"
            _misdeclared(draft, meant, message, kubectl("annotate --overwrite", record, f"{meant}={value}"))


def mark_data(draft: Draft, source: str) -> None:
    external = draft.record.external or External("data", evidence=f"marked as data by {source}")
    draft.record.external = msgspec.structs.replace(external, data=True)


def built_in_protection(record: Record, own_namespace: str) -> Ruling | None:
    key = record.type.key
    name = record.name
    if key == NAMESPACE and (name == "default" or name.startswith("kube-")):
        return Ruling(Policy.PROTECT, "being a system Namespace", Level.BUILT_IN)
    # What the daemon has saved about a RemoteCluster or a Teardown goes with that object.
    if key == ("", "ConfigMap") and any(link.kind and link.kind[0] == "unwind.dev" for link in record.links):
        return None
    if (
        (key == NAMESPACE and name == own_namespace)
        or (key == CRD and name.partition(".")[2] == "unwind.dev")
        or (record.labels.get("app.kubernetes.io/name") == "unwind" and record.namespace in ("", own_namespace))
    ):
        return Ruling(Policy.PROTECT, "being part of Unwind's own installation", Level.BUILT_IN)
    return None


def _declare(draft: Draft, key: str, value: str) -> None:
    """Applies one of Unwind's own annotations to the draft. Raises InputError for a value that it cannot use."""
    record = draft.record
    if key == POLICY_ANNOTATION:
        record.rulings += (Ruling(parse_policy(value), f"annotation {key}"),)
    elif key == SECRET_POLICY:
        if not (_same(value, "retain") or _same(value, "delete")):
            raise InputError(f"{value[:100]!r} is neither Retain nor Delete")
        record.secret_policy = parse_policy(value)
    elif key == DATA:
        if _same(value, "true"):
            mark_data(draft, f"annotation {key}")
        elif not _same(value, "false"):
            raise InputError(f"{value[:100]!r} is neither true nor false")
        elif not is_built_in(record.type):
            draft.traits.add(Trait.DISCLAIMED)
            record.external = record.external and msgspec.structs.replace(record.external, data=False)
    else:
        relation = Relation.NEEDS if key == DEPENDS_ON else Relation.PART_OF
        links, problems = declare(split_list(value), relation, key, record.cluster, record.namespace)
        draft.links += links
        draft.problems += problems


def _same(text: str | None, other: str) -> bool:
    return text is not None and text.strip().lower() == other.lower()


def _misdeclared(draft: Draft, key: str, message: str, remedy: str) -> None:
    """Records a mistake in one of Unwind's annotations. `key` is the one that was meant."""
    if key in (DEPENDS_ON, OWNED_BY):
        draft.block(Reason.INVALID_DECLARATION, message, remedy)
    else:
        draft.problems.append(Problem(Reason.INVALID_POLICY, message, remedy, is_policy_typo=True))
