"""Puts the commands together, in the order in which `--help` lists them."""

from typing import Annotated

import typer
from typer import Option, Typer

from orchestrator.cli.help import EXAMPLES, OVERVIEW, SectionedCommand, SummarisedGroup
from orchestrator.cli.verbs import remnants
from orchestrator.cli.verbs.deleting import delete, expiries, history, plan, restore
from orchestrator.cli.verbs.diagnosing import abandon, doctor, graph, why
from orchestrator.cli.verbs.setup import completion, demo, register, serve, unguard

app = Typer(
    cls=SummarisedGroup,
    help="Delete Kubernetes objects, and the cloud resources behind them, in dependency order across clusters.",
    epilog=OVERVIEW,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"unwind {version('unwind')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def version() -> None:
    """Show the version. Needs no cluster."""
    _show_version(True)


for verb in (plan, delete):
    app.command(cls=SectionedCommand, epilog=EXAMPLES.format(verb=verb.__name__))(verb)
for command in (restore, history, expiries, why, doctor, abandon, graph, serve, register, unguard, demo, completion):
    app.command(cls=SectionedCommand)(command)
app.command(cls=SectionedCommand, context_settings={"ignore_unknown_options": True, "allow_extra_args": True})(version)

_remnants = Typer(cls=SummarisedGroup, help="List, export or forget what was left behind.", no_args_is_help=True)
_remnants.command("list", cls=SectionedCommand)(remnants.list_remnants)
_remnants.command(cls=SectionedCommand)(remnants.export)
_remnants.command(cls=SectionedCommand)(remnants.forget)
app.add_typer(_remnants, name="remnants")
