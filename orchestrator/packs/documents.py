"""Reads manifests, packs and settings, and reports each mistake with its file and line."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import yaml

from orchestrator.core.model.references import InputError
from orchestrator.safe_yaml import YamlError, load_all

MAX_BYTES = 64 * 2**20

_Shape = TypeVar("_Shape")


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


def read_file(path: Path) -> list[Document]:
    try:
        with path.open("rb") as file:
            return parse_documents(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def parse_documents(data: bytes, source: str, *, unique_keys: bool = True) -> list[Document]:
    """Every document that is not empty. `source` names the input in errors."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{source}: larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        return [Document(value, source, node) for value, node in load_all(data, unique_keys=unique_keys)]
    except YamlError as error:
        raise InputError(f"{source}:{error.line}: {error}") from None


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
            line = found[-1][0].start_mark.line
            node = found[-1][1]
        else:
            break
    return int(line) + 1
