"""Policies, and the sources that set them."""

import math
from enum import IntEnum

from msgspec import Struct

from orchestrator.core.model.links import Tag
from orchestrator.core.model.references import InputError
from orchestrator.core.model.times import parse_duration

POLICY_ANNOTATION = "unwind.dev/policy"
# Offered by an owner once its deletion is approved in the tool that asks for approval.
APPROVED: Tag = ("approved",)


class Policy(IntEnum):
    """Greater is safer."""

    DELETE = 1
    ORPHAN = 2
    RETAIN = 3
    PROTECT = 4

    def __str__(self) -> str:
        return self.name.capitalize()


class Level(IntEnum):
    """Greater is more specific."""

    RUN = 1  # a flag, an owner, or an overlapping run: only ever makes the outcome safer
    RULE = 2
    NAMESPACE = 3
    OBJECT = 4
    BUILT_IN = 5  # always protected; on a Namespace it does not cover the data inside


class Ruling(Struct, frozen=True):
    policy: Policy
    source: str  # for the plan: "annotation unwind.dev/policy"
    level: Level = Level.OBJECT
    enforce: bool = False
    when_deleting: tuple[str, ...] = ()  # only if one of these types is among the targets
    approval: str = ""  # advice on how to approve the deletion, if an approval lifts this ruling; not the approval
    marker: bool = False  # it comes from another tool's keep annotation or label, such as helm.sh/resource-policy
    marked_with: tuple[str, ...] = ()  # that annotation's or label's key and value
    trash: str = ""  # it is an Orphan that keeps the data only in the trash, for this long

    @property
    def safety(self) -> tuple[Policy, float]:
        """Greater is safer. Of two rulings with one policy, the one that keeps the data longer is."""
        return (self.policy, parse_duration(self.trash) if self.trash else math.inf)

    def __str__(self) -> str:
        return f"{self.policy} by {self.source}"


def parse_policy(text: str) -> Policy:
    try:
        return Policy[text.strip().upper()]
    except KeyError:
        raise InputError(f"{text[:100]!r} is not a policy: use Protect, Retain, Orphan or Delete") from None
