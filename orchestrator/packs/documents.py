"""The one reader of YAML and JSON that users write: manifests, packs and settings."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml

from orchestrator.core.model.references import InputError

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 200
MAX_ALIASED = 1_000_000  # values that aliases may repeat, over the whole input

_Shape = TypeVar("_Shape")
_TAG = "tag:yaml.org,2002:"


class Document(NamedTuple):
    value: Any
    source: str
    node: yaml.Node

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    def error(self, message: str) -> InputError:
        return InputError(f"{self.source}:{self.line}: {message}")

    def convert(self, shape: type[_Shape]) -> _Shape:
        """The value as a msgspec type, or an InputError with the line of the field that is wrong."""
        try:
            return msgspec.convert(self.value, shape)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.source}:{_line_of(self.node, str(error))}: {error}") from None


class _Loader(yaml.CSafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _refuse_duplicates(node)
        return super().construct_document(node)


# Kubernetes has no dates, and reads a bare `=` as text.
for _kind in ("timestamp", "value"):
    _Loader.add_constructor(_TAG + _kind, lambda loader, node: node.value)


def read_file(path: Path) -> list[Document]:
    try:
        with path.open("rb") as file:
            return parse_documents(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def parse_documents(data: bytes, source: str) -> list[Document]:
    """Every document that is not empty. `source` names the input in errors."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{source}: larger than the limit of {MAX_BYTES // 2**20} MiB")
    loader = _Loader(data)
    documents = []
    try:
        _check_limits(data)
        while loader.check_node():
            node: Any = loader.get_node()
            try:
                value = loader.construct_document(node)
            except (ValueError, LookupError) as error:
                raise _at(node, f"a value does not fit its type: {str(error)[:100]}") from None
            if value is not None:
                documents.append(Document(value, source, node))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        context = f" ({error.context})" if error.context else ""
        if "cannot start any token" in (error.problem or ""):
            context = ": a tab cannot indent, and text that starts with @, % or ` needs quotes"
        raise InputError(f"{source}:{mark.line + 1 if mark else 1}: {error.problem}{context}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"{source}:{line}: not UTF-8 text: {error.reason}") from None
    return documents


def _at(item: yaml.Node | yaml.Event, problem: str) -> yaml.MarkedYAMLError:
    mark: Any = item.start_mark
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _check_limits(data: bytes) -> None:
    """Measured on the event stream, because building nodes recurses in C and deep input would crash it."""
    anchors: dict[str, tuple[int, int]] = {}  # how many values each stands for, and how deep they go
    stack: list[tuple[str | None, int, int]] = []
    count = aliased = deepest = 0
    for event in yaml.parse(data, Loader=yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            count += 1
            if event.anchor:
                anchors[event.anchor] = (1 + len(event.value) // 64, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append((event.anchor, count, deepest))
            count, deepest = count + 1, len(stack)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, outer = stack.pop()
            if anchor:
                anchors[anchor] = (count - before, deepest - len(stack))
            deepest = max(deepest, outer)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _at(event, f"alias *{event.anchor} does not follow a complete anchor; quote it if it is text")
            size, depth = anchors[event.anchor]
            count, aliased, deepest = count + size, aliased + size, max(deepest, len(stack) + depth)
            if aliased > MAX_ALIASED:
                raise _at(event, f"aliases expand to more than the limit of {MAX_ALIASED:,} values")
        elif isinstance(event, yaml.DocumentStartEvent):
            anchors.clear()
        if deepest > MAX_DEPTH:
            raise _at(event, f"nested deeper than the limit of {MAX_DEPTH} levels")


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
                    raise _at(key, f"duplicate key {key.value[:100]!r}, first on line {earlier.start_mark.line + 1}")


def _line_of(node: yaml.Node, message: str) -> int:
    """msgspec ends its messages with a path such as `$.types[0].needs`."""
    path = message.rpartition(" - at `$")[2].rstrip("`") if " - at `$" in message else ""
    steps = path.replace("[", ".").replace("]", "").split(".")[1:]
    if "unknown field `" in message:
        steps.append(message.partition("unknown field `")[2].partition("`")[0])
    line = node.start_mark.line
    for step in steps:
        if isinstance(node, yaml.SequenceNode) and step.isdigit() and int(step) < len(node.value):
            node = node.value[int(step)]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode) and (found := [item for item in node.value if item[0].value == step]):
            line, node = found[-1][0].start_mark.line, found[-1][1]
        else:
            break
    return int(line) + 1
