"""The shape of a DeletionPolicy's rules, and what one does to an object."""

import re
from typing import Literal

from msgspec import Struct, field, to_builtins
from msgspec.structs import replace

from orchestrator.core.model.declarations import declare
from orchestrator.core.model.links import Relation
from orchestrator.core.model.patches import Purpose
from orchestrator.core.model.policy_types import Level, Policy, Ruling, parse_policy
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem, Record
from orchestrator.core.model.references import NAMESPACE, InputError, parse_ref, split_list
from orchestrator.core.model.selectors import Selector, selector_from_object
from orchestrator.packs.entries import add_cleanup_dependency
from orchestrator.packs.expiry import Expire, ExpiryReach, read_lifetime
from orchestrator.packs.kubernetes.workloads import erases_claims
from orchestrator.packs.metadata import has_copied_annotations, mark_data
from orchestrator.packs.record_draft import Draft
from orchestrator.packs.tables import Condition, Settle, SwitchTable, Table, matches_any, refuse_changed

_TYPE_WORD = re.compile(r"[A-Za-z0-9*][-A-Za-z0-9.*]*")
_PLACE_PATTERN = re.compile(r"[-a-z0-9.*?\[\]!]+")
_NAME_PATTERN = re.compile(r"[^\s,/^$|()\\+{}]+")


def _check(what: str, items: tuple[str, ...] | None, form: re.Pattern[str]) -> None:
    if items == ():
        raise InputError(f"the list of {what}s is empty: leave it out to match all")
    for item in items or ():
        if not form.fullmatch(item):
            raise InputError(f"{item!r} is not a {what}: give one to an item, with * as the wildcard")


class Expression(Table, frozen=True):
    key: str
    operator: str
    values: tuple[str, ...] = ()


class Labels(Table, frozen=True):
    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Expression, ...] = ()

    def parse(self) -> Selector:
        return selector_from_object(to_builtins(self))


class Match(Table, frozen=True):
    """An object matches when it fits every field that is given."""

    types: tuple[str, ...] | None = None
    names: tuple[str, ...] | None = None
    namespaces: tuple[str, ...] | None = None
    clusters: tuple[str, ...] | None = None
    selector: Labels | None = None
    when_deleting: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        _check("type", self.types, _TYPE_WORD)
        _check("type", self.when_deleting, _TYPE_WORD)
        _check("name pattern", self.names, _NAME_PATTERN)
        _check("namespace pattern", self.namespaces, _PLACE_PATTERN)
        _check("cluster pattern", self.clusters, _PLACE_PATTERN)
        if any("*" in word for word in self.when_deleting or ()):
            raise InputError("whenDeleting takes no wildcards")
        if self.selector and not self.selector.parse().requirements:
            raise InputError("the selector is empty: leave it out to match all")


class RuleRequirement(Condition, frozen=True):
    message: str = ""


class Preparation(SwitchTable, frozen=True):
    on_timeout: Literal["Proceed", "Block"] = "Proceed"


class AllowHolds(Table, frozen=True):
    """Also a fact on matching records: whose declared needs the guard honours from outside the namespace."""

    namespaces: tuple[str, ...] | None = None
    clusters: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        _check("namespace pattern", self.namespaces, _PLACE_PATTERN)
        _check("cluster pattern", self.clusters, _PLACE_PATTERN)
        if not (self.namespaces or self.clusters):
            raise InputError("allowHolds needs namespaces or clusters")

    def allows(self, dependent: Record, held: Record) -> bool:
        cluster = matches_any(dependent.cluster, self.clusters) if self.clusters else dependent.cluster == held.cluster
        return cluster and matches_any(dependent.namespace, self.namespaces or ("*",))


class MirrorOwnership(Struct, frozen=True):
    """A fact on a dependent: the guard mirrors its declared needs as ownerReferences."""


class Rule(Table, frozen=True):
    match: Match
    name: str = ""
    policy: str | None = None
    enforce: bool = False
    data: bool | None = None
    depends_on: tuple[str, ...] = ()
    require: tuple[RuleRequirement, ...] = ()
    prepare: tuple[Preparation, ...] = ()
    settle: Settle | None = None
    mirror_ownership: bool | None = None
    allow_holds: AllowHolds | None = None
    expire: Expire | None = None

    def __post_init__(self) -> None:
        refuse_changed(self.require)
        for item in self.dependencies:
            parse_ref(item)
        if self.policy is not None:
            parse_policy(self.policy)
        elif self.enforce:
            raise InputError("enforce needs a policy")
        if self.data is False:
            raise InputError("data cannot be unmarked: consent with policy: Delete")
        standing = self.data or self.depends_on or self.settle or self.mirror_ownership is not None or self.allow_holds
        if not (standing or self.expire or self.policy or self.require or self.prepare):
            raise InputError("the rule does nothing")
        if (standing or self.expire) and self.match.when_deleting:
            raise InputError("whenDeleting works only with policy, require and prepare")
        if self.expire and any("*" in word for word in self.match.types or ("*",)):
            raise InputError("a rule with expire must name its types in match.types, without wildcards")
        if self.match == Match():
            raise InputError('match is empty: to match everything, say types: ["*"]')

    @property
    def dependencies(self) -> list[str]:
        return split_list(" ".join(self.depends_on))


class Clause(Struct, frozen=True):
    """A rule ready to apply to the types that it covers, or, with a fault, the block that stands in for it."""

    source: str
    match: Match
    selector: Selector
    rule: Rule | None = None
    fault: Problem | None = None
    own_namespace: str = ""  # the daemon's

    @property
    def keeps(self) -> bool:
        """Whether it keeps what it matches, or the data of that. A wrong rule may have meant to."""
        if self.rule and self.rule.policy:
            return parse_policy(self.rule.policy) is not Policy.DELETE
        return self.fault is not None

    def paths(self) -> list[str]:
        return [requirement.path for requirement in self.rule.require] if self.rule else []

    def apply(self, draft: Draft) -> None:
        if not self._matches(draft.record):
            return
        if self.fault:
            draft.problems.append(self.fault)
        elif self.rule:
            self._apply(self.rule, draft)

    def _matches(self, record: Record) -> bool:
        match = self.match
        namespace = record.name if record.type.key == NAMESPACE else record.namespace
        return (
            (not match.namespaces or (bool(namespace) and matches_any(namespace, match.namespaces)))
            and (not match.names or matches_any(record.name, match.names))
            and (not match.clusters or matches_any(record.cluster, match.clusters))
            and self.selector.matches(record.labels)
        )

    def _apply(self, rule: Rule, draft: Draft) -> None:
        """Adds all that one DeletionPolicy rule says to the draft of an object that it matches."""
        record = draft.record
        when = self.match.when_deleting or ()
        if rule.policy:
            record.rulings += (Ruling(parse_policy(rule.policy), self.source, Level.RULE, rule.enforce, when),)
        if rule.data:
            mark_data(draft, self.source)
        if rule.depends_on and not has_copied_annotations(record):
            links, _ = declare(rule.dependencies, Relation.NEEDS, self.source, record.cluster, record.namespace)
            # A rule such as "everything here needs the database" also matches the database.
            own = ("name", record.cluster, record.namespace, record.name)
            draft.links += [link for link in links if link.to != own or not record.type.answers_to(link.word)]
        if rule.settle:
            add_cleanup_dependency(rule.settle, draft)
        for requirement in rule.require:
            self._require(requirement, draft)
        for step in rule.prepare:
            self._prepare(step, draft)
        if rule.mirror_ownership:
            draft.facts.append(MirrorOwnership())
        if rule.allow_holds:
            draft.facts.append(rule.allow_holds)
        if rule.expire:
            reach = ExpiryReach(self.source, self.match.clusters or (), self.match.namespaces or (), self.own_namespace)
            read_lifetime(draft, rule.expire, reach)

    def _require(self, requirement: RuleRequirement, draft: Draft) -> None:
        if not requirement.check.holds(draft.obj):
            message = f"{self.source} requires that {requirement.check}"
            when = self.match.when_deleting or ()
            draft.problems.append(Problem(Reason.REQUIREMENT, message, requirement.message, when))

    def _prepare(self, step: Preparation, draft: Draft) -> None:
        when = self.match.when_deleting or ()
        if erases_claims(draft, step.patch):
            message = f"{self.source} would scale it, which deletes its claims (whenScaled is Delete)"
            remedy = "set spec.persistentVolumeClaimRetentionPolicy.whenScaled to Retain, there or in the patch"
            draft.problems.append(Problem(Reason.REQUIREMENT, message, remedy, when))
        switch = step.switch(Purpose.PREPARE)
        summary = f"{switch.summary} ({self.source})"
        blocks = step.on_timeout == "Block"
        draft.record.prepare += (replace(switch, summary=summary, blocks=blocks, when_deleting=when),)
