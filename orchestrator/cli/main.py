"""The entry points: they tune the process, and hand its command line to the app."""

import codecs
import gc
import io
import os
import sys

import typer
from typer.core import TyperGroup
from typer.main import get_command

from orchestrator.cli.app import app
from orchestrator.cli.arguments import normalise
from orchestrator.cli.exits import Stop

_LOOKALIKES = str.maketrans("└├│─", "`||-")


def main() -> None:
    # Importing makes many objects and frees few. Python would scan them again and again, and once more on the way out.
    gc.disable()
    # While a thread plans, the event loop waits this long for the GIL after each system call.
    sys.setswitchinterval(0.0005)
    _prepare_streams()
    root, words = get_command(app), sys.argv[1:]
    assert isinstance(root, TyperGroup)
    try:
        if words[:1] == ["__complete"]:
            from orchestrator.cli.commands.completion import complete

            typer.echo(complete(root, words[1:]), nl=False)
        else:
            root(normalise(root, words), prog_name="unwind")
    except Stop as stop:
        typer.echo(f"error: {stop}", err=True)
        sys.exit(stop.code)
    finally:
        gc.freeze()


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
