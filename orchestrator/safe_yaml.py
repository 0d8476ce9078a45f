"""Loads YAML within limits. Manifests, packs, settings and kubeconfigs all come through here."""

from typing import Any, NamedTuple

import yaml

MAX_DEPTH = 200
MAX_ALIASED = 1_000_000  # values that aliases may repeat, over the whole input
MAX_VALUES = 2_000_000  # in the whole input
MAX_ITEMS = 200_000  # in one list or map; and documents in one input

_TAG = "tag:yaml.org,2002:"
_INVALID = "not valid YAML"


class YamlError(Exception):
    """`summary` never quotes the input, which may hold credentials. The message may quote it."""

    def __init__(self, where: Any, summary: str, message: str = "") -> None:
        super().__init__(message or summary)
        self.line: int = where if isinstance(where, int) else where.line + 1
        self.summary = summary


class _Loader(yaml.CSafeLoader):
    pass


class _AnchorReusingLoader(yaml.composer.Composer, _Loader):
    """YAML lets an anchor be defined again, as a Helm template does in a loop. PyYAML's composers do not."""

    def __init__(self, data: bytes) -> None:
        _Loader.__init__(self, data)
        yaml.composer.Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event: Any = self.peek_event()
        if not isinstance(event, yaml.AliasEvent):
            self.anchors.pop(event.anchor, None)
        return super().compose_node(parent, index)


# Kubernetes has no dates, and reads a bare `=` as text.
for _kind in ("timestamp", "value"):
    _Loader.add_constructor(_TAG + _kind, lambda loader, node: node.value)


def load_all(
    data: bytes, *, max_depth: int = MAX_DEPTH, max_aliased: int = MAX_ALIASED, unique_keys: bool = True
) -> list[tuple[Any, yaml.Node]]:
    """Return the value and the node of each document that is not empty. The caller limits the size of `data`."""
    documents = []
    try:
        loader = _choose_loader(data, _Limits(max_depth, max_aliased))
        while loader.check_node():
            node: Any = loader.get_node()
            if unique_keys:
                _refuse_duplicates(node)
            try:
                value = loader.construct_document(node)
            except (ValueError, LookupError) as error:
                summary = "a value does not fit its type"
                raise YamlError(node.start_mark, summary, f"{summary}: {str(error)[:100]}") from None
            if value is not None:
                documents.append((value, node))
    except yaml.MarkedYAMLError as error:
        context = f" ({error.context})" if error.context else ""
        if "cannot start any token" in (error.problem or ""):
            context = ": a tab cannot indent, and text that starts with @, % or ` needs quotes"
        raise YamlError(error.problem_mark or error.context_mark or 1, _INVALID, f"{error.problem}{context}") from None
    except yaml.reader.ReaderError as error:
        raise YamlError(data.count(b"\n", 0, error.position) + 1, f"not UTF-8 text: {error.reason}") from None
    return documents


class _Anchor(NamedTuple):
    """What an alias of an anchor would repeat."""

    values: int
    depth: int


class _OpenCollection(NamedTuple):
    anchor: str | None
    values_before: int
    deepest_before: int


class _Limits:
    """Checks the parser's events, because nodes cost much memory, and building deep ones would crash in C."""

    def __init__(self, max_depth: int, max_aliased: int) -> None:
        self.reuses_anchors = False
        self._max_depth = max_depth
        self._max_aliased = max_aliased
        self._defined: set[str] = set()
        self._complete: dict[str, _Anchor] = {}
        self._open: list[_OpenCollection] = []
        self._items = [0]  # the documents so far, and the values in each collection that is open
        self._values = 0
        self._aliased = 0  # how many of those values are repeated by aliases
        self._deepest = 0

    def check(self, event: Any) -> None:
        """Counts one event, and raises YamlError if it takes the input past a limit."""
        if isinstance(event, yaml.ScalarEvent):
            self._add_scalar(event)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._open_collection(event)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close_collection()
        elif isinstance(event, yaml.AliasEvent):
            self._expand_alias(event)
        elif isinstance(event, yaml.DocumentStartEvent):
            self._defined.clear()
            self._complete.clear()
        if self._deepest > self._max_depth:
            summary = f"nested more than {self._max_depth} levels deep"
            raise YamlError(event.start_mark, summary, f"nested deeper than the limit of {self._max_depth} levels")

    def _add_item(self, event: Any) -> None:
        self._items[-1] += 1
        if self._items[-1] > MAX_ITEMS:
            summary = f"more than the limit of {MAX_ITEMS:,} documents, or values in one list or map"
            raise YamlError(event.start_mark, summary)
        if self._values - self._aliased > MAX_VALUES:
            raise YamlError(event.start_mark, f"more than the limit of {MAX_VALUES:,} values")

    def _define(self, anchor: str) -> None:
        self.reuses_anchors |= anchor in self._defined
        self._defined.add(anchor)
        self._complete.pop(anchor, None)

    def _add_scalar(self, event: Any) -> None:
        self._add_item(event)
        self._values += 1
        if event.anchor:
            self._define(event.anchor)
            self._complete[event.anchor] = _Anchor(values=1 + len(event.value) // 64, depth=0)

    def _open_collection(self, event: Any) -> None:
        self._add_item(event)
        if event.anchor:
            self._define(event.anchor)
        self._open.append(_OpenCollection(event.anchor, self._values, self._deepest))
        self._items.append(0)
        self._values += 1
        self._deepest = len(self._open)

    def _close_collection(self) -> None:
        closed = self._open.pop()
        self._items.pop()
        # An alias means the latest definition, which may be one inside this collection.
        if closed.anchor and closed.anchor not in self._complete:
            depth = self._deepest - len(self._open)
            self._complete[closed.anchor] = _Anchor(self._values - closed.values_before, depth)
        self._deepest = max(self._deepest, closed.deepest_before)

    def _expand_alias(self, event: Any) -> None:
        self._add_item(event)
        anchor = self._complete.get(event.anchor)
        if anchor is None:
            message = f"alias *{event.anchor} does not follow a complete anchor; quote it if it is text"
            raise YamlError(event.start_mark, _INVALID, message)
        self._values += anchor.values
        self._aliased += anchor.values
        self._deepest = max(self._deepest, len(self._open) + anchor.depth)
        if self._aliased > self._max_aliased:
            raise YamlError(event.start_mark, f"aliases expand to more than the limit of {self._max_aliased:,} values")


def _choose_loader(data: bytes, limits: _Limits) -> _Loader:
    """Checks the input against the limits, and returns the fastest loader that can read it."""
    for event in yaml.parse(data, Loader=yaml.CSafeLoader):
        limits.check(event)
    return _AnchorReusingLoader(data) if limits.reuses_anchors else _Loader(data)


def _refuse_duplicates(root: yaml.Node) -> None:
    """Raises YamlError if any map under `root` has the same key twice."""
    pending = [root]
    seen = set()
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode) or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
            continue
        keys: dict[str, yaml.Node] = {}
        for key, value in node.value:
            pending.append(value)
            if isinstance(key, yaml.ScalarNode) and key.tag != _TAG + "merge":
                earlier = keys.setdefault(key.value, key)
                if earlier is not key:
                    raise YamlError(
                        key.start_mark,
                        _INVALID,
                        f"duplicate key {key.value[:100]!r}, first on line {earlier.start_mark.line + 1}",
                    )
