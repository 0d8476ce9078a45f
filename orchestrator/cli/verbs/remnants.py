"""Declares the commands below `unwind remnants`."""

from typing import Annotated

from orchestrator.cli import options as o
from orchestrator.cli.declarations import Flag
from orchestrator.cli.exits import Exit
from orchestrator.cli.verbs import run_command


def list_remnants(access: o.AllClusters, output: o.Format = o.Output.TEXT) -> Exit:
    """Show what was left behind, and whether it is still there."""
    from orchestrator.cli.commands.remnants import show_remnants

    return run_command(show_remnants(access, output))


def export(
    access: o.AllClusters,
    names: Annotated[list[str] | None, Flag("NAME", "The Remnants to export. Default: all.", "data-3f9a1c")] = None,
    with_secrets: Annotated[
        bool, Flag("--with-secrets", "Include kept Secrets, with their values.", "data-3f9a1c --with-secrets")
    ] = False,
) -> Exit:
    """Print the manifests with which a cluster adopts what was left behind."""
    from orchestrator.cli.commands.remnants import export

    return run_command(export(access, names or [], with_secrets))


def forget(
    access: o.HubOnly, names: Annotated[list[str], Flag("NAME", "The Remnants to delete.", "data-3f9a1c")]
) -> Exit:
    """Delete Remnants. What they describe is not touched."""
    from orchestrator.cli.commands.remnants import forget

    return run_command(forget(access, names))
