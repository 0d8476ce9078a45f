"""How other tools name objects, and the links that several of them share."""

from typing import Any, NamedTuple

from orchestrator.core.model.links import Link, Relation, Strength, Tag, Tie, named
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import GroupKind
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.record_draft import Draft


class Address(NamedTuple):
    """One object in some cluster."""

    kind: GroupKind
    namespace: str
    name: str


def address_of(record: Record) -> Address:
    return Address(record.type.key, record.namespace, record.name)


def read_address(draft: Draft, reference: dict[str, Any], where: str, default: GroupKind = ("", "")) -> Address | None:
    """Reads Kubernetes' usual reference fields. The namespace defaults to that of the object being read."""
    version = reference.get("apiVersion")
    group = str(version).rpartition("/")[0] if version else reference.get("apiGroup", reference.get("group"))
    group = default[0] if group is None else group
    kind = reference.get("kind") or default[1]
    name = reference.get("name")
    namespace = reference.get("namespace") or draft.record.namespace
    if kind and isinstance(name, str) and name and all(isinstance(part, str) for part in (group, kind, namespace)):
        return Address((group, kind), namespace, name)
    draft.note(f"{where} does not give a name and a kind, so it was not followed")
    return None


def addresses_at(draft: Draft, path: str, default: GroupKind = ("", "")) -> list[Address]:
    """Reads every reference at a path."""
    found = (read_address(draft, reference, path.removesuffix("[*]"), default) for reference in draft.maps(path))
    return [address for address in found if address]


def declare_need(draft: Draft, address: Address, reason: str) -> None:
    """Adds a need that the user declared. The link gets a `word`, without which a part cannot go before its owner."""
    word = ".".join(filter(None, reversed(address.kind)))
    for tag in _tags(draft, address):
        draft.links.append(Link(Relation.NEEDS, tag, reason, address.kind, word))


def control(draft: Draft, part: Address, reason: str, tie: Tie) -> None:
    """Makes the object being read control `part`. A namespaced object controls nothing outside its namespace."""
    record = draft.record
    if record.namespace and part.namespace != record.namespace:
        draft.note(f"{part.name}, {reason}, is in another namespace, so it was not followed")
        return
    for tag in [named(record.cluster, record.namespace, part.name)] if record.namespace else _tags(draft, part):
        draft.links.append(Link(Relation.PART_OF, tag, reason, part.kind, reverse=True, tie=tie, controlled=True))


def writer_tag(cluster: str, namespace: str, secret: str) -> Tag:
    return ("writes", cluster, namespace, secret)


def write_secret(draft: Draft, namespace: str, name: str, reason: str) -> None:
    cluster = draft.record.cluster
    draft.links.append(Link(Relation.WRITES, named(cluster, namespace, name), reason, SECRET))
    draft.tags.append(writer_tag(cluster, namespace, name))


def need_credentials(draft: Draft, secret: Address, where: str, strength: Strength) -> None:
    """Adds a need for a Secret, and for the object that wrote it: the server or cluster that it connects to."""
    draft.need(SECRET, secret.name, f"named in {where}", secret.namespace, strength)
    tag = writer_tag(draft.record.cluster, secret.namespace, secret.name)
    reason = f"connects to it with Secret {secret.name}, named in {where}"
    draft.links.append(Link(Relation.NEEDS, tag, reason, strength=strength, deep=strength is Strength.VITAL))


def _tags(draft: Draft, address: Address) -> list[Tag]:
    return [named(draft.record.cluster, place, address.name) for place in draft.places(address.kind, address.namespace)]
