"""The entry points: they tune the process, and run the command that its arguments name."""

import codecs
import gc
import io
import os
import sys

from orchestrator.cli.app import UNWIND
from orchestrator.cli.arguments import normalise, split_verb
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.parser import build_parser, parse
from orchestrator.cli.verbs.setup import version

_LOOKALIKES = str.maketrans("└├│─", "`||-")


def main() -> None:
    # Importing makes many objects and frees few. Python would scan them again and again, and once more on the way out.
    gc.disable()
    # While a thread plans, the event loop waits this long for the GIL after each system call.
    sys.setswitchinterval(0.0005)
    _prepare_streams()
    try:
        sys.exit(dispatch(sys.argv[1:]))
    except Stop as stop:
        print(f"error: {stop}", file=sys.stderr)
        sys.exit(stop.code)
    finally:
        gc.freeze()


def dispatch(words: list[str]) -> Exit:
    """Run the command that `words` name. Raises Stop for bad usage."""
    if words[:1] == ["__complete"]:
        from orchestrator.cli.commands.completion import complete

        print(complete(UNWIND, words[1:]), end="")
        return Exit.DONE
    command, verbs, others = split_verb(UNWIND, words)
    wants_help = {"-h", "--help"} & set(others)
    # Scripts pass `version` the flags of `kubectl version`, none of which matters here.
    if (command.function is version and not wants_help) or (command is UNWIND and "--version" in others):
        return version()
    name = " ".join([UNWIND.name, *verbs])
    # A refusal suggests this command again with more flags, and looks for its verb in the first place.
    sys.argv[1:] = [*verbs, *others]
    if command.function:
        return command.call(parse(command, name, normalise(UNWIND, words)))
    if wants_help:
        build_parser(command, name).print_help()
        return Exit.DONE
    build_parser(command, name).print_help(sys.stderr)
    return Exit.USAGE


def complete_plugin() -> None:
    """kubectl runs this, as `kubectl_complete-unwind`, to complete `kubectl unwind`."""
    sys.argv.insert(1, "__complete")
    main()


def _prepare_streams() -> None:
    """Make the standard streams safe to use when they are closed, or cannot encode every character."""
    codecs.register_error("lookalike", _lookalike)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        # This takes the closed descriptor's number, which a socket would otherwise get.
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="lookalike")


def _lookalike(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_LOOKALIKES)
    return text.encode("ascii", "backslashreplace").decode(), error.end
