"""The entry points: they tune the process, and hand its command line to the app."""

import gc
import sys

import typer
from typer.core import TyperGroup
from typer.main import get_command

from orchestrator.cli.app import app
from orchestrator.cli.arguments import normalise
from orchestrator.cli.exits import Stop
from orchestrator.cli.streams import prepare_streams


def main() -> None:
    # Importing makes many objects and frees few. Python would scan them again and again, and once more on the way out.
    gc.disable()
    # While a thread plans, the event loop waits this long for the GIL after each system call.
    sys.setswitchinterval(0.0005)
    prepare_streams()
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
