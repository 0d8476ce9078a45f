"""Declares the commands below `unwind remnants`."""

from typing import Annotated

from typer import Argument, Option

from orchestrator.cli import options as o
from orchestrator.cli.verbs import run_command


@o.with_flag_groups
def list_remnants(access: o.AllClusters, output: o.Format = o.Output.TEXT) -> None:
    """Show what was left behind, and whether it is still there."""
    from orchestrator.cli.commands.remnants import show_remnants

    run_command(show_remnants(access, output))


@o.with_flag_groups
def export(
    access: o.AllClusters,
    names: Annotated[list[str] | None, Argument(help="Remnants' names. Default: all.")] = None,
    with_secrets: Annotated[bool, Option("--with-secrets", help="Include kept Secrets, data and all.")] = False,
) -> None:
    """Print the manifests with which a cluster adopts what was left behind."""
    from orchestrator.cli.commands.remnants import export

    run_command(export(access, names or [], with_secrets))


@o.with_flag_groups
def forget(access: o.HubOnly, names: Annotated[list[str], Argument(help="Remnants' names.")]) -> None:
    """Delete Remnants. What they describe is not touched."""
    from orchestrator.cli.commands.remnants import forget

    run_command(forget(access, names))
