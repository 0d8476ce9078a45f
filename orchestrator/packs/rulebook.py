"""Which rules cover which types. A wrong DeletionPolicy is never skipped: it blocks whatever it might have covered."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import product
from typing import Any

import msgspec
from msgspec.structs import replace

from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.records import Problem
from orchestrator.core.model.references import Catalog, Type, parse_ref
from orchestrator.core.model.selectors import Selector
from orchestrator.packs.kubernetes.kinds import SECRET
from orchestrator.packs.rules import Clause, Match, Rule
from orchestrator.packs.spelling import is_slip
from orchestrator.packs.tables import Entry, Pack, Settle, Table, Types, reads_body


class _Spec(Table, frozen=True):
    """Items are converted one by one, so that a wrong rule leaves the others in force."""

    rules: tuple[Any, ...] = ()
    packs: tuple[Any, ...] = ()


class Rulebook:
    def __init__(
        self,
        policies: Sequence[dict[str, Any]],
        packs: Sequence[Pack],
        served: Iterable[Type],
        own_namespace: str,
    ) -> None:
        self._own_namespace = own_namespace
        self.packs: list[Pack] = []
        self.faults: dict[str, str] = {}
        self.unmatched: dict[str, list[str]] = {}  # policy -> its type words that no known cluster serves
        self._catalog = Catalog(served if policies or packs else ())
        self._clauses: list[tuple[Clause, Types | None]] = []
        for name, spec in sorted(((p["metadata"]["name"], p.get("spec")) for p in policies), key=lambda p: p[0]):
            self._add_policy(name, spec)
        for pack in packs:
            for message, types in self._slips(pack):
                fault = Problem(Reason.INVALID_POLICY, f"pack {pack.name} is wrong: {message}", "correct its file")
                self._clauses.append((Clause(pack.name, Match(), Selector(), fault=fault), types))

    def settles(self) -> list[Settle]:
        return [clause.rule.settle for clause, _ in self._clauses if clause.rule and clause.rule.settle]

    def covering(self, type: Type) -> list[Clause]:
        found = []
        for clause, types in self._clauses:
            words = clause.match.types or ("*",)
            if not (types.matches(type) if types else any(self._means(word, type) for word in words)):
                continue
            if type.key == SECRET and clause.rule and _touches_body(clause.rule):
                message = f"{clause.source} reads or patches the content of a Secret, which Unwind never does"
                clause = replace(clause, fault=Problem(Reason.INVALID_POLICY, message, "narrow its match.types"))
            found.append(clause)
        return found

    def _means(self, word: str, type: Type) -> bool:
        if "*" in word:
            return any(fnmatchcase(name, word.lower()) for name in (type.resource, str(type)))
        if type.key in self._catalog.types:
            return any(candidate.key == type.key for candidate in self._catalog.candidates(word))
        return type.answers_to(word)

    def _add_policy(self, name: str, raw: Any) -> None:
        try:
            spec = msgspec.convert(raw, _Spec)
        except msgspec.ValidationError as error:
            self._fault(name, f"spec: {error}", Match())
            return
        for index, item in enumerate(spec.rules):
            try:
                self._add_rule(name, index, _convert_rule(item))
            except msgspec.ValidationError as error:
                self._fault(name, _located(f"spec.rules[{index}]", error), self._widest(item))
        for index, item in enumerate(spec.packs):
            try:
                self.packs.append(msgspec.convert(item, Pack))
            except msgspec.ValidationError as error:
                self._fault(name, _located(f"spec.packs[{index}]", error), Match(), _pack_types(item))
                continue
            for message, types in self._slips(self.packs[-1]):
                self._fault(name, f"spec.packs[{index}]: {message}", Match(), [types])

    def _slips(self, pack: Pack) -> Iterator[tuple[str, Types]]:
        """Yields a message for each group or kind that looks like a misspelling of a served type, and that type."""
        served = self._catalog.types.values()
        for entry in pack.types:
            for group, kind in product(entry.groups or ("*",), entry.kinds or ("*",)):
                if not any(map(Types(groups=(group,), kinds=(kind,)).matches, served)):
                    for type in served:
                        if _is_near(group, kind, type) and not entry.matches(type):
                            message = f"no cluster serves kind {kind!r} in group {group!r}: did you mean {type.kind}"
                            yield f"{message} in {type.group!r}?", Types(groups=(type.group,), kinds=(type.kind,))

    def _add_rule(self, name: str, index: int, rule: Rule) -> None:
        match = rule.match
        where = f"spec.rules[{index}]"
        clause = _clause(f"DeletionPolicy {name}, rule {rule.name or index + 1}", match, rule)
        self._clauses.append((replace(clause, own_namespace=self._own_namespace), None))
        if not self._catalog.types:
            return
        for word in match.types or ():
            if wrong := self._check_type_word(name, word):
                suspects = tuple(type.resource for type in wrong[1])
                self._fault(name, f"{where}: {wrong[0]}", replace(match, types=suspects))
        for word in (*(match.when_deleting or ()), *(parse_ref(item).type for item in rule.dependencies)):
            if wrong := self._check_type_word(name, word):
                self._fault(name, f"{where}: {wrong[0]}", match)

    def _check_type_word(self, name: str, word: str) -> tuple[str, list[Type]] | None:
        """What is wrong with a type word, and the types that it might have meant."""
        served = self._catalog.types.values()
        meant = [type for type in served if self._means(word, type)] if "*" in word else self._catalog.candidates(word)
        if len(meant) > 1 and "*" not in word:
            return f"type {word!r} is ambiguous: {_listed(meant)}", list(meant)
        if meant:
            return None
        # A type that is only not installed has no objects to cover. One that resembles a served type is a slip.
        if similar := [type for type in served if _resembles(word.lower(), type)]:
            return f"no cluster serves type {word!r}: did you mean {_listed(similar)}?", similar
        self.unmatched[name] = sorted({*self.unmatched.get(name, ()), word})
        return None

    def _widest(self, rule: Any) -> Match:
        """A wrong rule's match, without the fields that cannot be trusted to narrow it."""
        raw = rule.get("match") if isinstance(rule, dict) else None
        sound = {}
        for key, value in raw.items() if isinstance(raw, dict) else ():
            with suppress(msgspec.ValidationError):
                msgspec.convert({key: value}, Match)
                sound[key] = value
        match = msgspec.convert(sound, Match)
        words = match.types or ()
        similar = [t.resource for t in self._catalog.types.values() for w in words if self._is_slip_for(w, t)]
        return replace(match, types=(*words, *similar) or None)

    def _is_slip_for(self, word: str, type: Type) -> bool:
        return not self._catalog.candidates(word) and _resembles(word.lower(), type)

    def _fault(self, name: str, message: str, match: Match, types: Iterable[Types | None] = (None,)) -> None:
        self.faults[name] = f"{self.faults[name]}; {message}" if name in self.faults else message
        source = f"DeletionPolicy {name}"
        remedy = shlex.join(("kubectl", "edit", f"deletionpolicy.unwind.dev/{name}"))
        fault = Problem(Reason.INVALID_POLICY, f"{source} is wrong and might cover this: {message}", remedy)
        self._clauses += [(replace(_clause(source, match, None), fault=fault), each) for each in types]


def _convert_rule(item: Any) -> Rule:
    rule = msgspec.convert(item, Rule)
    # `namespaces:` with nothing after it, as an empty template value leaves it, must not mean every namespace.
    if empty := [key for key, value in item["match"].items() if value is None]:
        raise msgspec.ValidationError(f"match.{empty[0]} has no value: leave it out to match all")
    return rule


def _is_near(group: str, kind: str, type: Type) -> bool:
    group = group.lower()
    kind = kind.lower()
    same_group = fnmatchcase(type.group, group) or is_slip(group, type.group) or (group, type.group) == ("core", "")
    return same_group and (
        fnmatchcase(type.kind.lower(), kind) or kind == type.plural or is_slip(kind, type.kind.lower())
    )


def _clause(source: str, match: Match, rule: Rule | None) -> Clause:
    return Clause(source, match, match.selector.parse() if match.selector else Selector(), rule)


def _touches_body(rule: Rule) -> bool:
    paths = [condition.path for condition in (*rule.require, *(c for step in rule.prepare for c in step.until))]
    return reads_body(paths) or any(step.patch.keys() - {"metadata"} for step in rule.prepare)


def _resembles(word: str, type: Type) -> bool:
    name, _, group = word.partition(".")
    names = {type.kind.lower(), type.plural, type.singular} - {""}
    if "*" in word:
        return name == "*" and is_slip(group, type.group)
    if name in names or name in type.short_names:
        return is_slip(group, type.group) or (group == "core" and not type.group)
    # Short names are so short that any two resemble each other, but a plural of one is a slip.
    close = any(is_slip(name, known) for known in names) or name.removesuffix("s") in type.short_names
    return close and (not group or is_slip(group, type.group) or type.group.startswith(f"{group}."))


def _pack_types(pack: Any) -> list[Types | None]:
    """Returns the types that a wrong pack might cover. None means all, as for a pack with keep markers."""
    try:
        if pack.keys() <= {"name", "types"}:
            lists = ("groups", "kinds", "categories")
            return [msgspec.convert({k: entry[k] for k in lists if k in entry}, Entry) for entry in pack["types"]]
    except (msgspec.ValidationError, AttributeError, LookupError, TypeError):
        pass
    return [None]


def _located(where: str, error: Exception) -> str:
    message, _, path = str(error).partition(" - at `$")
    return f"{where}{path.rstrip('`')}: {message}"


def _listed(types: Iterable[Type]) -> str:
    return " or ".join(sorted(type.resource for type in types))
