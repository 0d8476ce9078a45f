"""Declares the commands that explain a cluster, and let go of what is stuck in it."""

from typing import Annotated

from orchestrator.cli import options as o
from orchestrator.cli.declarations import Flag
from orchestrator.cli.exits import Exit
from orchestrator.cli.verbs import connect_early, run_command


def why(
    targets: Annotated[o.TargetFlags, "words", "namespace"], access: o.ClusterFlags, output: o.Format = o.Output.TEXT
) -> Exit:
    """Say what holds an object, down to the root cause, and what to do."""
    connect_early(access)
    from orchestrator.cli.commands.why import show_why

    return run_command(show_why(access, targets, output))


def doctor(
    access: o.ClusterFlags,
    namespace: Annotated[
        str | None, Flag("-n --namespace NAME", "Look only in this namespace. Default: everywhere.", "-n shop")
    ] = None,
    older_than: Annotated[
        str,
        Flag(
            "--older-than DURATION",
            "Call an object stuck once it has been terminating this long. Default: 5m.",
            "--older-than 1h",
        ),
    ] = "5m",
    output: o.Format = o.Output.TEXT,
) -> Exit:
    """Find all that is stuck, will stick or was left behind, by root cause.

    It writes nothing, and exits 1 if it finds something.
    """
    connect_early(access)
    from orchestrator.cli.commands.doctor import doctor

    return run_command(doctor(access, namespace, older_than, output))


def abandon(
    targets: Annotated[o.TargetFlags, "words", "namespace"],
    flags: o.AbandonFlags,
    backup: Annotated[o.BackupFlags, "backup", "backup_secrets"],
    access: o.ClusterFlags,
) -> Exit:
    """Let go of terminating objects whose controller is gone for good.

    It records what may leak, and then removes their finalizers. A Namespace or a CRD stands for what is stuck in it.
    """
    from orchestrator.cli.commands.abandon import abandon

    return run_command(abandon(access, targets, flags, backup))


def graph(
    targets: o.TargetFlags,
    consent: Annotated[o.ConsentFlags, "with_dependents", "ignore_clusters"],
    access: o.ClusterFlags,
    output: Annotated[
        o.GraphFormat,
        Flag("-o --output dot|mermaid|json", "The form of the result. Default: dot.", "ns/shop -o mermaid"),
    ] = o.GraphFormat.DOT,
) -> Exit:
    """Draw the targets' scope or, with none, everything that has an edge."""
    connect_early(access)
    from orchestrator.cli.commands.graph import show_graph

    return run_command(show_graph(access, targets, consent, output))
