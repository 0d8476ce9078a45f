"""Builds the argparse parser of one command, which reads its flags and lays out its `--help`."""

import argparse
import functools
import shutil
import textwrap
from typing import Any, NoReturn

from orchestrator.cli.declarations import REQUIRED, Command, Parameter
from orchestrator.cli.exits import Exit, Stop

_HELP_COLUMN = 28


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Stop(Exit.USAGE, f"{message}. See `{self.prog} --help`")


def parse(command: Command, name: str, words: list[str], partial: bool = False) -> dict[str, Any]:
    """Return the flags that `words` give, by key. `name` is the command as typed. Raises Stop for bad usage.

    A `partial` command line, which is still being typed, may lack its positional arguments.
    """
    parser = build_parser(command, name, partial)
    known, extra = parser.parse_known_args(words)
    # The `--` before the positional arguments is not the user's: `normalise` puts it there.
    if unknown := [word for word in extra if word != "--"]:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    values = vars(known)
    for parameter in command.parameters:
        if parameter.choices and parameter.key in values:
            values[parameter.key] = parameter.type(values[parameter.key])
    return {key: value for key, value in values.items() if value is not None}


def build_parser(command: Command, name: str, partial: bool = False) -> argparse.ArgumentParser:
    width = max(60, min(120, shutil.get_terminal_size((120, 40)).columns))
    parser = _Parser(
        prog=name,
        usage=argparse.SUPPRESS,
        description=_introduction(command, name, width),
        epilog=command.epilog,
        formatter_class=functools.partial(argparse.RawTextHelpFormatter, max_help_position=_HELP_COLUMN, width=width),
        add_help=False,
        # Otherwise --delete would mean --delete-data.
        allow_abbrev=False,
    )
    sections = functools.cache(parser.add_argument_group)
    for parameter in command.parameters:
        flag = parameter.flag
        text = "\n".join(textwrap.fill(each, width - _HELP_COLUMN) for each in (flag.help, f"Example: {flag.example}"))
        names = flag.names or [parameter.key]
        settings = _settings(parameter, required=parameter.default is REQUIRED and not partial)
        sections(parameter.heading).add_argument(*names, help=text.replace("%", "%%"), **settings)
    sections("Options").add_argument("-h", "--help", action="help", help="Show this help.")
    return parser


def _settings(parameter: Parameter, required: bool) -> dict[str, Any]:
    """Return the keywords that tell argparse how to read the parameter."""
    settings: dict[str, Any] = {}
    if parameter.flag.names:
        settings = {"dest": parameter.key, "default": argparse.SUPPRESS}
    if parameter.is_switch:
        # A switch that is neither on nor off by default also gets a --no- form.
        return settings | {"action": argparse.BooleanOptionalAction if parameter.default is None else "store_true"}
    settings |= {"metavar": parameter.flag.metavar, "choices": parameter.choices or None}
    if parameter.flag.names:
        return settings | {"action": "append" if parameter.is_list else "store"}
    if required:
        return settings | {"nargs": "+" if parameter.is_list else None}
    return settings | {"nargs": "*" if parameter.is_list else "?", "default": [] if parameter.is_list else None}


def _introduction(command: Command, name: str, width: int) -> str:
    paragraphs = [f"Usage: {usage(command, name)}"]
    paragraphs += [textwrap.fill(paragraph, width) for paragraph in command.description.split("\n\n")]
    if command.subcommands:
        paragraphs.append("\n".join(["Commands:", *(_menu_row(each, width) for each in command.subcommands)]))
    return "\n\n".join(paragraphs)


def usage(command: Command, name: str) -> str:
    words = [name, "COMMAND"] if command.subcommands else [name]
    for parameter in command.parameters:
        if not parameter.flag.names:
            word = parameter.flag.metavar + ("..." if parameter.is_list else "")
            words.append(word if parameter.default is REQUIRED else f"[{word}]")
    return " ".join([*words, "[FLAGS]"])


def _menu_row(command: Command, width: int) -> str:
    summary = command.description.partition("\n\n")[0]
    return textwrap.fill(summary, width, initial_indent=f"  {command.name:<12}", subsequent_indent=" " * 14)
