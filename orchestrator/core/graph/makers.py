"""Tells a part that its owner's operator made from one that a person or another tool attached.

Many operators leave `controller: true` out of their ownerReferences. They still re-create those parts while the owner
lives, and may keep or erase them in their finalizer. So such a part counts as controlled. In doubt it does too, since
the owner then goes first, as it would with kubectl.
"""

import re

from msgspec.structs import replace

from orchestrator.core.model.links import Link, program_tag
from orchestrator.core.model.records import Record, Trait
from orchestrator.core.model.references import is_built_in

_OPERATOR_NAME = re.compile(r"(?:(?P<project>[a-z0-9]+)-(?:.+-)?)?(?:operator|controller|manager)")


def link_between(part: Record, owner: Record, link: Link) -> Link:
    """Returns the link of an ownerReference, marked as controlled if the owner's operator made the part."""
    if link.maker is None or not _is_operator(link.maker, part, owner):
        return link
    return replace(link, controlled=True, reason="ownerReference, and its operator made it")


def _is_operator(maker: str, part: Record, owner: Record) -> bool:
    """Whether the field manager `maker`, which wrote the part, is taken to be the owner's operator."""
    if is_built_in(owner.type):
        return program_tag(owner.cluster, maker) in owner.tags
    if maker in owner.operators or _is_named_after(maker, owner):
        return True
    if maker and maker == owner.manager:
        # Whoever wrote the owner's spec wrote the part too. Only an operator does that to keep the two together.
        return _OPERATOR_NAME.fullmatch(maker) is not None
    built_in = is_built_in(part.type)
    if Trait.OPERATED not in part.traits and (built_in or part.external is None):
        return True
    # Cleaning up after the part may take its owner, so another program's part must go first.
    is_another_program = bool(maker and owner.operators)
    return not is_another_program and (built_in or part.type.group == owner.type.group)


def _is_named_after(maker: str, owner: Record) -> bool:
    """Whether a field manager is called like the operator of the owner's API group, as acme-manager is for acme.io."""
    match = _OPERATOR_NAME.fullmatch(maker)
    return match is not None and match["project"] in (*owner.type.group.split("."), owner.type.kind.lower())
