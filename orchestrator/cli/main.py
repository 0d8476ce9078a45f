"""The commands and their flags. Each imports its work only when it runs, so that `--help` is quick."""

import gc
import sys
from collections.abc import Coroutine
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
from typer.core import TyperGroup
from typer.main import get_command

from orchestrator.cli import options as o
from orchestrator.cli.arguments import normalise
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.help import EXAMPLES, OVERVIEW, App
from orchestrator.cli.streams import prepare_streams

_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 120}

app = App(
    help="Delete Kubernetes objects, and the cloud resources behind them, in dependency order across clusters.",
    epilog=OVERVIEW,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings=_SETTINGS,
)
remnants = App(help="List, export or forget what was left behind.", no_args_is_help=True)


def main() -> None:
    # Importing, and reading a cluster, make many objects and free few. Python would scan them again and again, and
    # once more on the way out.
    gc.set_threshold(50_000, 20, 100)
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


@app.command(epilog=EXAMPLES.format(verb="plan"))
@o.with_flag_groups
def plan(
    targets: o.TargetFlags, consent: o.ConsentFlags, flags: o.PlanFlags, saving: o.BackupFlags, access: o.ClusterFlags
) -> None:
    """Show what delete would do. Writes nothing."""
    from orchestrator.cli.commands.plan import show_plan

    _run(show_plan(access, targets, consent, flags, saving))


@app.command(epilog=EXAMPLES.format(verb="delete"))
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

    _run(delete(access, targets, consent, flags, how, saving))


@app.command()
@o.with_flag_groups
def restore(
    access: o.AllClusters,
    source: Annotated[str, Argument(metavar="RUN|DIR|teardown/NAME", help="What to undo.", show_default=False)],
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

    _run(restore(access, source, namespace, output, yes=yes, dry_run=dry_run is not o.DryRun.NONE, timeout=timeout))


@app.command()
def history(
    run: Annotated[str | None, Argument(metavar="RUN", help="Show this run's receipt.", show_default=False)] = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """List past runs, or show one's receipt. Needs no cluster."""
    from orchestrator.cli.commands.history import show_history

    _run(show_history(run, output))


@app.command()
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

    _run(show_expiries(access, files or [], config, output))


@app.command()
@o.with_flag_groups
def why(
    targets: Annotated[o.TargetFlags, "words", "namespace"], access: o.ClusterFlags, output: o.Format = o.Output.TEXT
) -> None:
    """Say what holds an object, down to the root cause, and what to do."""
    from orchestrator.cli.commands.why import show_why

    _run(show_why(access, targets, output))


@app.command()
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

    _run(doctor(access, namespace, older_than, output))


@app.command()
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

    _run(abandon(access, targets, flags, backup))


@app.command()
@o.with_flag_groups
def graph(
    targets: o.TargetFlags,
    consent: Annotated[o.ConsentFlags, "with_dependents", "ignore_clusters"],
    access: o.ClusterFlags,
    output: Annotated[o.Diagram, Option("-o", "--output", help="The form of the result.")] = o.Diagram.DOT,
) -> None:
    """Draw the targets' scope or, with none, everything that has an edge."""
    from orchestrator.cli.commands.graph import show_graph

    _run(show_graph(access, targets, consent, output))


app.add_typer(remnants, name="remnants")


@remnants.command("list")
@o.with_flag_groups
def list_remnants(access: o.AllClusters, output: o.Format = o.Output.TEXT) -> None:
    """Show what was left behind, and whether it is still there."""
    from orchestrator.cli.commands.remnants import show_remnants

    _run(show_remnants(access, output))


@remnants.command()
@o.with_flag_groups
def export(
    access: o.AllClusters,
    names: Annotated[list[str] | None, Argument(help="Remnants' names. Default: all.", show_default=False)] = None,
    with_secrets: Annotated[bool, Option("--with-secrets", help="Include kept Secrets, data and all.")] = False,
) -> None:
    """Print the manifests with which a cluster adopts what was left behind."""
    from orchestrator.cli.commands.remnants import export

    _run(export(access, names or [], with_secrets))


@remnants.command()
@o.with_flag_groups
def forget(
    access: o.HubOnly, names: Annotated[list[str], Argument(help="Remnants' names.", show_default=False)]
) -> None:
    """Delete Remnants. What they describe is not touched."""
    from orchestrator.cli.commands.remnants import forget

    _run(forget(access, names))


@app.command()
@o.with_flag_groups
def serve(
    access: Annotated[o.ClusterFlags, "kubeconfig", "context"],
    config: Annotated[str | None, Option(metavar="FILE", help="The daemon's settings.")] = None,
    namespace: Annotated[
        str | None, Option(metavar="NAME", help="Where its Lease and state live.  [default: unwind-system]")
    ] = None,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Probes, metrics, API and page.  [default: 127.0.0.1:8080]")
    ] = None,
    webhook_listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="The guard's deferral webhook. Off unless given.")
    ] = None,
    webhook_url: Annotated[
        str | None, Option(metavar="URL", help="Where the API server reaches it, if not through its Service.")
    ] = None,
) -> None:
    """Run the daemon: Teardowns, the guard, the status API and metrics."""
    from orchestrator.cli.commands.serve import serve

    flags = {"namespace": namespace, "listen": listen, "webhookListen": webhook_listen, "webhookUrl": webhook_url}
    _run(serve(access, config, {key: value for key, value in flags.items() if value}))


@app.command()
@o.with_flag_groups
def register(
    access: o.HubOnly,
    cluster: Annotated[str, Argument(metavar="NAME[=CONTEXT]", help="Its name, and its context if that differs.")],
    namespace: Annotated[str, Option(metavar="NAME", help="The daemon's.")] = "unwind-system",
    server: Annotated[
        str | None, Option(metavar="URL", help="Its API server as the daemon reaches it. Default: the context's.")
    ] = None,
    host: Annotated[str | None, Option(metavar="REF", help="The object that is this cluster.")] = None,
) -> None:
    """Add a remote cluster to the hub, after deploy/remote.yaml has been applied to it."""
    from orchestrator.cli.commands.register import register

    _run(register(access, cluster, namespace, server, host))


@app.command()
@o.with_flag_groups
def unguard(
    access: o.AllClusters,
    config: Annotated[
        str | None, Option(metavar="FILE", help="The daemon's settings, for its namespace and allowed commands.")
    ] = None,
) -> None:
    """Remove every guard policy, webhook and label, in the hub and its RemoteClusters."""
    from orchestrator.cli.commands.unguard import unguard

    _run(unguard(access, config))


@app.command()
def demo(
    keep: Annotated[bool, Option("--keep", help="Leave the clusters and the daemon up until Ctrl-C.")] = False,
) -> None:
    """Start two real local control planes, and tear a stack down across them."""
    from orchestrator.cli.demo.story import demo

    raise typer.Exit(demo(keep))


@app.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
def version() -> None:
    """Show the version. Needs no cluster."""
    _show_version(True)


@app.command()
def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Argument(metavar="SHELL", help="bash, zsh or fish.")],
) -> None:
    """Print the script that completes commands, types and names in a shell.

    Load it with: source <(unwind completion bash)
    """
    from orchestrator.cli.commands.completion import SCRIPTS

    typer.echo(SCRIPTS[shell], nl=False)


def _run(command: Coroutine[Any, Any, Exit]) -> None:
    from orchestrator.cli.running import run

    raise typer.Exit(run(command))
