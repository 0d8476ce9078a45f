"""Declares the commands that delete, and those that look back on a run or undo it."""

from typing import Annotated

from orchestrator.cli import options as o
from orchestrator.cli.declarations import Flag
from orchestrator.cli.exits import Exit
from orchestrator.cli.verbs import connect_early, run_command


def plan(
    targets: o.TargetFlags, consent: o.ConsentFlags, flags: o.PlanFlags, saving: o.BackupFlags, access: o.ClusterFlags
) -> Exit:
    """Show what delete would do. Writes nothing."""
    connect_early(access)
    from orchestrator.cli.commands.plan import show_plan

    return run_command(show_plan(access, targets, consent, flags, saving))


def delete(
    targets: o.TargetFlags,
    consent: o.ConsentFlags,
    flags: o.PlanFlags,
    how: o.RunFlags,
    saving: o.BackupFlags,
    access: o.ClusterFlags,
) -> Exit:
    """Show the plan, confirm it, and delete in order."""
    connect_early(access)
    from orchestrator.cli.commands.delete import delete

    return run_command(delete(access, targets, consent, flags, how, saving))


def restore(
    access: o.AllClusters,
    source: Annotated[
        str, Flag("SOURCE", "What to undo: a run in `unwind history`, `last`, a folder, or teardown/NAME.", "last")
    ],
    yes: Annotated[bool, Flag("-y --yes", "Do not ask. Needed where there is no terminal.", "last --yes")] = False,
    dry_run: Annotated[
        o.DryRun, Flag("--dry-run none|client|server", "Only show what would be created.", "last --dry-run")
    ] = o.DryRun.NONE,
    timeout: Annotated[
        str,
        Flag("--timeout DURATION", "Give up once nothing has come back for this long. Default: 2m.", "--timeout 10m"),
    ] = "2m",
    namespace: Annotated[
        str | None,
        Flag(
            "-n --namespace NAME",
            "The namespace that holds the backup of a Teardown which is gone.",
            "teardown/shop -n unwind-system",
        ),
    ] = None,
    output: o.Format = o.Output.TEXT,
) -> Exit:
    """Undo a run: create what it deleted, in reverse order. Destroyed data does not come back."""
    from orchestrator.cli.commands.restore import restore

    return run_command(
        restore(access, source, namespace, output, yes=yes, dry_run=dry_run is not o.DryRun.NONE, timeout=timeout)
    )


def history(
    access: o.HubOnly,
    run: Annotated[
        str | None, Flag("RUN", "Show this receipt: a run, `last`, teardown/NAME or teardownrequest/NAME.", "last")
    ] = None,
    teardowns: Annotated[
        bool, Flag("--teardowns", "List the daemon's runs, from the cluster, instead of your own.", "--teardowns")
    ] = False,
    search: Annotated[
        str,
        Flag("--search TEXT", "List only runs with this text in a name, user, result or object.", "--search shop"),
    ] = "",
    namespace: Annotated[
        str | None,
        Flag("-n --namespace NAME", "The daemon's namespace, or that of TeardownRequests.", "--teardowns -n shop"),
    ] = None,
    output: o.Format = o.Output.TEXT,
) -> Exit:
    """List past runs, or show one's receipt. Your own need no cluster."""
    from orchestrator.cli.commands.history import show_history

    return run_command(show_history(access, run, namespace, output, teardowns=teardowns, search=search))


def purge(
    access: o.AllClusters,
    yes: Annotated[bool, Flag("-y --yes", "Do not ask before erasing.", "--yes")] = False,
    dry_run: Annotated[
        o.DryRun, Flag("--dry-run none|client|server", "Only list the trash.", "--dry-run")
    ] = o.DryRun.NONE,
    timeout: Annotated[
        str, Flag("--timeout DURATION", "How long to wait for the drivers to erase the volumes.", "--timeout 10m")
    ] = "2m",
    output: o.Format = o.Output.TEXT,
) -> Exit:
    """Erase the volumes whose time in the trash is up."""
    from orchestrator.cli.commands.purge import purge_trash

    return run_command(purge_trash(access, output, yes=yes, dry_run=dry_run is not o.DryRun.NONE, timeout=timeout))


def expiries(
    access: o.AllClusters,
    files: Annotated[
        list[str] | None, Flag("-f --filename FILE", "DeletionPolicies to treat as applied.", "-f previews.yaml")
    ] = None,
    config: Annotated[
        str | None,
        Flag("--config FILE", "The daemon's settings, for the notices that it has given.", "--config daemon.yaml"),
    ] = None,
    output: o.Format = o.Output.TEXT,
) -> Exit:
    """List what expires and when, or what a rule file would expire."""
    from orchestrator.cli.commands.expiries import show_expiries

    return run_command(show_expiries(access, files or [], config, output))
