"""Loads YAML within limits. Manifests, packs, settings and kubeconfigs all come through here."""

from typing import Any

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
        reuses_anchors = _check_limits(data, max_depth, max_aliased)
        loader = (_AnchorReusingLoader if reuses_anchors else _Loader)(data)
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


def _check_limits(data: bytes, max_depth: int, max_aliased: int) -> bool:
    """Check the event stream, because nodes cost much memory, and building deep ones would crash in C.

    Returns whether some document defines an anchor twice.
    """
    anchors: dict[str, tuple[int, int]] = {}  # how many values each stands for, and how deep they go
    stack: list[tuple[str | None, int, int]] = []
    items = [0]  # the documents so far, and the values in each collection that is open
    defined: set[str] = set()
    count = aliased = deepest = 0
    reused = False
    for event in yaml.parse(data, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.NodeEvent):
            items[-1] += 1
            if items[-1] > MAX_ITEMS:
                summary = f"more than the limit of {MAX_ITEMS:,} documents, or values in one list or map"
                raise YamlError(event.start_mark, summary)
            if count - aliased > MAX_VALUES:
                raise YamlError(event.start_mark, f"more than the limit of {MAX_VALUES:,} values")
            if event.anchor and not isinstance(event, yaml.AliasEvent):
                reused |= event.anchor in defined
                defined.add(event.anchor)
                anchors.pop(event.anchor, None)
        if isinstance(event, yaml.ScalarEvent):
            count += 1
            if event.anchor:
                anchors[event.anchor] = (1 + len(event.value) // 64, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append((event.anchor, count, deepest))
            items.append(0)
            count, deepest = count + 1, len(stack)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, outer = stack.pop()
            items.pop()
            # An alias means the latest definition, which may be one inside this collection.
            if anchor and anchor not in anchors:
                anchors[anchor] = (count - before, deepest - len(stack))
            deepest = max(deepest, outer)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise YamlError(
                    event.start_mark,
                    _INVALID,
                    f"alias *{event.anchor} does not follow a complete anchor; quote it if it is text",
                )
            size, depth = anchors[event.anchor]
            count, aliased, deepest = count + size, aliased + size, max(deepest, len(stack) + depth)
            if aliased > max_aliased:
                raise YamlError(event.start_mark, f"aliases expand to more than the limit of {max_aliased:,} values")
        elif isinstance(event, yaml.DocumentStartEvent):
            anchors.clear()
            defined.clear()
        if deepest > max_depth:
            summary = f"nested more than {max_depth} levels deep"
            raise YamlError(event.start_mark, summary, f"nested deeper than the limit of {max_depth} levels")
    return reused


def _refuse_duplicates(root: yaml.Node) -> None:
    pending, seen = [root], set()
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
