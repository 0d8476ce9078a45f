"""Declares the commands that delete, and those that look back on a run or undo it."""

from typing import Annotated

from typer import Argument, Option

from orchestrator.cli import options as o
from orchestrator.cli.verbs import run_command


@o.with_flag_groups
def plan(
    targets: o.TargetFlags, consent: o.ConsentFlags, flags: o.PlanFlags, saving: o.BackupFlags, access: o.ClusterFlags
) -> None:
    """Show what delete would do. Writes nothing."""
    from orchestrator.cli.commands.plan import show_plan

    run_command(show_plan(access, targets, consent, flags, saving))


@o.with_flag_groups
def delete(
    targets: o.TargetFlags,
    consent: o.ConsentFlags,
    flags: o.PlanFlags,
    how: o.RunFlags,
    saving: o.BackupFlags,
    access: o.ClusterFlags,
) -> None:
    """Show the plan, confirm it, and delete in order."""
    from orchestrator.cli.commands.delete import delete

    run_command(delete(access, targets, consent, flags, how, saving))


@o.with_flag_groups
def restore(
    access: o.AllClusters,
    source: Annotated[str, Argument(metavar="RUN|DIR|teardown/NAME", help="What to undo. `last` is the latest run.")],
    yes: Annotated[bool, Option("-y", "--yes", help="Do not ask. Needed where there is no terminal.")] = False,
    dry_run: Annotated[
        o.DryRun, Option(metavar="none|client|server", help="Only show the plan.", show_default=False)
    ] = o.DryRun.NONE,
    timeout: Annotated[
        str, Option(metavar="DURATION", help="Give up once nothing has come back for this long.")
    ] = "2m",
    namespace: Annotated[
        str | None, Option("-n", "--namespace", metavar="NAME", help="The daemon's, for a Teardown that is gone.")
    ] = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """Undo a run: create what it deleted, in reverse order. Destroyed data does not come back."""
    from orchestrator.cli.commands.restore import restore

    run_command(
        restore(access, source, namespace, output, yes=yes, dry_run=dry_run is not o.DryRun.NONE, timeout=timeout)
    )


def history(
    run: Annotated[str | None, Argument(metavar="RUN", help="Show this run's receipt; `last` is the latest.")] = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """List past runs, or show one's receipt. Needs no cluster."""
    from orchestrator.cli.commands.history import show_history

    run_command(show_history(run, output))


@o.with_flag_groups
def expiries(
    access: o.AllClusters,
    files: Annotated[
        list[str] | None, Option("-f", "--filename", metavar="FILE", help="DeletionPolicies to treat as applied.")
    ] = None,
    config: Annotated[
        str | None, Option(metavar="FILE", help="The daemon's settings, for the notices that it has given.")
    ] = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """List what expires and when, or what a rule file would expire."""
    from orchestrator.cli.commands.expiries import show_expiries

    run_command(show_expiries(access, files or [], config, output))
