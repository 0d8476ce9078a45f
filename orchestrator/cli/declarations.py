"""Describes commands and their flags as data. The parser, `--help`, completion and the manual all read it.

A command is a function. Each of its parameters is either a dataclass that groups flags, or is annotated with one
`Flag`. A flag's type says how it is read: a bool is a switch, a list may be repeated, and a StrEnum lists the choices.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, get_args, get_origin

from orchestrator.cli.exits import Exit

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Flag:
    usage: str  # "-n --namespace NAME", "--all" for a switch, or "RUN" for a positional argument
    help: str
    example: str  # words to type after the command's name

    @property
    def names(self) -> list[str]:
        return [word for word in self.usage.split() if word.startswith("-")]

    @property
    def metavar(self) -> str:
        return self.usage.split()[-1] if len(self.usage.split()) > len(self.names) else ""


@dataclass(frozen=True)
class Parameter:
    """A flag as one command takes it."""

    key: str
    flag: Flag
    type: Any
    default: Any
    heading: str  # its section in `--help`
    group: str = ""  # the function's parameter that holds it, if it is one of a group

    @property
    def is_switch(self) -> bool:
        return not self.flag.metavar

    @property
    def is_list(self) -> bool:
        return any(get_origin(each) is list for each in (self.type, *get_args(self.type)))

    @property
    def choices(self) -> list[str]:
        is_enum = isinstance(self.type, type) and issubclass(self.type, StrEnum)
        return [member.value for member in self.type] if is_enum else []


@dataclass(frozen=True)
class Command:
    """A command to run or, with no function, a menu of further commands."""

    name: str
    function: Callable[..., Exit] | None = None
    summary: str = ""  # for a menu; a function has its docstring
    epilog: str = ""
    subcommands: list["Command"] = field(default_factory=list)

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.function.__doc__ or "") if self.function else self.summary

    @cached_property
    def parameters(self) -> list[Parameter]:
        return [each for declared in self._signature for each in _parameters_of(declared)]

    @cached_property
    def options(self) -> dict[str, Parameter]:
        """The parameters that have a name, by each of their names."""
        return {name: parameter for parameter in self.parameters for name in parameter.flag.names}

    def subcommand(self, name: str) -> "Command | None":
        return next((each for each in self.subcommands if each.name == name), None)

    def walk(self, *parents: str) -> Iterator[tuple[list[str], "Command"]]:
        """Yield this command and all below it, each with the words that name it."""
        yield [*parents, self.name], self
        for each in self.subcommands:
            yield from each.walk(*parents, self.name)

    def call(self, values: dict[str, Any]) -> Exit:
        """Call the function. `values` has the flags that were given, by key."""
        assert self.function is not None
        given = [each for each in self.parameters if each.key in values]
        arguments = {each.key: values[each.key] for each in given if not each.group}
        for declared in self._signature:
            kind, notes = _unpack(declared.annotation)
            if not _flag_among(notes):
                arguments[declared.name] = kind(**{p.key: values[p.key] for p in given if p.group == declared.name})
        return self.function(**arguments)

    @property
    def _signature(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.function).parameters.values()) if self.function else []


def _parameters_of(declared: inspect.Parameter) -> Iterator[Parameter]:
    kind, notes = _unpack(declared.annotation)
    if flag := _flag_among(notes):
        yield Parameter(declared.name, flag, kind, declared.default, "Options" if flag.names else "Arguments")
        return
    # `Annotated[Group, "a", "b"]` takes only those fields of the group.
    for each in fields(kind):
        if not notes or each.name in notes:
            yield Parameter(each.name, each.metadata["flag"], each.type, _default(each), kind.HEADING, declared.name)


def _unpack(annotation: Any) -> tuple[Any, list[Any]]:
    kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    return kind, notes


def _flag_among(notes: list[Any]) -> Flag | None:
    return next((note for note in notes if isinstance(note, Flag)), None)


def _default(member: Field[Any]) -> Any:
    return member.default if member.default_factory is MISSING else member.default_factory()
