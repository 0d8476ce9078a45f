"""Declares the commands that explain a cluster, and let go of what is stuck in it."""

from typing import Annotated

from typer import Option

from orchestrator.cli import options as o
from orchestrator.cli.verbs import run_command


@o.with_flag_groups
def why(
    targets: Annotated[o.TargetFlags, "words", "namespace"], access: o.ClusterFlags, output: o.Format = o.Output.TEXT
) -> None:
    """Say what holds an object, down to the root cause, and what to do."""
    from orchestrator.cli.commands.why import show_why

    run_command(show_why(access, targets, output))


@o.with_flag_groups
def doctor(
    access: o.ClusterFlags,
    namespace: Annotated[
        str | None, Option("-n", "--namespace", metavar="NAME", help="Only this namespace. Default: everywhere.")
    ] = None,
    older_than: Annotated[str, Option(metavar="DURATION", help="Terminating for this long is stuck.")] = "5m",
    output: o.Format = o.Output.TEXT,
) -> None:
    """Find all that is stuck, will stick or was left behind, by root cause.

    It writes nothing, and exits 1 if it finds something.
    """
    from orchestrator.cli.commands.doctor import doctor

    run_command(doctor(access, namespace, older_than, output))


@o.with_flag_groups
def abandon(
    targets: Annotated[o.TargetFlags, "words", "namespace"],
    flags: o.AbandonFlags,
    backup: Annotated[o.BackupFlags, "backup", "backup_secrets"],
    access: o.ClusterFlags,
) -> None:
    """Let go of terminating objects whose controller is gone for good.

    It records what may leak, and then removes their finalizers. A Namespace or a CRD stands for what is stuck in it.
    """
    from orchestrator.cli.commands.abandon import abandon

    run_command(abandon(access, targets, flags, backup))


@o.with_flag_groups
def graph(
    targets: o.TargetFlags,
    consent: Annotated[o.ConsentFlags, "with_dependents", "ignore_clusters"],
    access: o.ClusterFlags,
    output: Annotated[o.Diagram, Option("-o", "--output", help="The form of the result.")] = o.Diagram.DOT,
) -> None:
    """Draw the targets' scope or, with none, everything that has an edge."""
    from orchestrator.cli.commands.graph import show_graph

    run_command(show_graph(access, targets, consent, output))
