"""The commands and their flags. Each imports its work only when it runs, so that `--help` is quick."""

import gc
from collections.abc import Coroutine
from typing import Annotated, Any

import typer
from typer import Argument, Option

from orchestrator.cli import options as o
from orchestrator.cli.exits import Exit

_SETTINGS = {"help_option_names": ["-h", "--help"]}

app = typer.Typer(
    help="Delete Kubernetes objects, and the cloud resources behind them, in dependency order across clusters.",
    epilog="Exit codes: 0 done, 1 failed, 2 bad input, 3 refused with nothing changed, 4 done but a target was kept.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings=_SETTINGS,
)
remnants = typer.Typer(help="List, export or forget what was left behind.", no_args_is_help=True)


def main() -> None:
    # Importing, and reading a cluster, make many objects and free few. Python would scan them again and again, and
    # once more on the way out.
    gc.set_threshold(50_000, 20, 100)
    try:
        app(prog_name="unwind")
    finally:
        gc.freeze()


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


@app.command()
def plan(
    targets: o.Words = None,
    filename: o.Files = None,
    recursive: o.Recursive = False,
    selector: o.Selector = None,
    namespace: o.Namespace = None,
    with_dependents: o.WithDependents = False,
    ignore_dependent: o.IgnoreDependents = None,
    delete_data: o.DeleteData = False,
    lift_protection: o.LiftProtection = False,
    retain: o.Retain = None,
    orphan: o.Orphan = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
    host: o.Hosts = None,
    ignore_cluster: o.IgnoreClusters = None,
    packs: o.Packs = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """Show what delete would do. Writes nothing."""
    from orchestrator.cli.commands.plan import show_plan

    access = o.Access(kubeconfig, context, user, cluster or [], host or [], packs or [])
    naming = o.Naming(targets or [], namespace, filename or [], recursive, selector)
    ignored = (ignore_dependent or [], ignore_cluster or [])
    consent = o.Consent(with_dependents, *ignored, delete_data, lift_protection, retain or [], orphan or [])
    _run(show_plan(access, naming, consent, output))


@app.command()
def delete(
    targets: o.Words = None,
    filename: o.Files = None,
    recursive: o.Recursive = False,
    selector: o.Selector = None,
    namespace: o.Namespace = None,
    with_dependents: o.WithDependents = False,
    ignore_dependent: o.IgnoreDependents = None,
    delete_data: o.DeleteData = False,
    lift_protection: o.LiftProtection = False,
    retain: o.Retain = None,
    orphan: o.Orphan = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
    host: o.Hosts = None,
    ignore_cluster: o.IgnoreClusters = None,
    packs: o.Packs = None,
    output: o.Format = o.Output.TEXT,
    yes: o.Yes = False,
    timeout: Annotated[
        str | None, Option(metavar="DURATION", help="Stop after this long, such as 90s; 0 is never.  [default: 10m]")
    ] = None,
    submit: Annotated[bool, Option("--submit", help="Hand the run to the daemon, as a Teardown.")] = False,
) -> None:
    """Show the plan, confirm it, and delete in order."""
    from orchestrator.cli.commands.delete import delete

    access = o.Access(kubeconfig, context, user, cluster or [], host or [], packs or [])
    naming = o.Naming(targets or [], namespace, filename or [], recursive, selector)
    ignored = (ignore_dependent or [], ignore_cluster or [])
    consent = o.Consent(with_dependents, *ignored, delete_data, lift_protection, retain or [], orphan or [])
    _run(delete(access, naming, consent, output, yes=yes, timeout=timeout, submit=submit))


@app.command()
def why(
    targets: o.Words = None,
    namespace: o.Namespace = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
    host: o.Hosts = None,
    packs: o.Packs = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """Say what holds an object, down to the root cause, and what to do."""
    from orchestrator.cli.commands.why import show_why

    access = o.Access(kubeconfig, context, user, cluster or [], host or [], packs or [])
    _run(show_why(access, o.Naming(targets or [], namespace), output))


@app.command()
def graph(
    targets: o.Words = None,
    filename: o.Files = None,
    recursive: o.Recursive = False,
    selector: o.Selector = None,
    namespace: o.Namespace = None,
    with_dependents: o.WithDependents = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
    host: o.Hosts = None,
    ignore_cluster: o.IgnoreClusters = None,
    packs: o.Packs = None,
    output: Annotated[o.Diagram, Option("-o", "--output", help="The form of the result.")] = o.Diagram.DOT,
) -> None:
    """Draw the targets' scope or, with none, everything that has an edge."""
    from orchestrator.cli.commands.graph import show_graph

    access = o.Access(kubeconfig, context, user, cluster or [], host or [], packs or [])
    naming = o.Naming(targets or [], namespace, filename or [], recursive, selector)
    _run(show_graph(access, naming, o.Consent(with_dependents, ignore_clusters=ignore_cluster or []), output))


app.add_typer(remnants, name="remnants")


@remnants.command("list")
def list_remnants(
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
    output: o.Format = o.Output.TEXT,
) -> None:
    """Show what was left behind, and whether it is still there."""
    from orchestrator.cli.commands.remnants import show_remnants

    _run(show_remnants(o.Access(kubeconfig, context, user, cluster or []), output))


@remnants.command()
def export(
    names: Annotated[list[str] | None, Argument(help="Remnants' names. Default: all.", show_default=False)] = None,
    with_secrets: Annotated[bool, Option("--with-secrets", help="Include kept Secrets, data and all.")] = False,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
) -> None:
    """Print the manifests with which a cluster adopts what was left behind."""
    from orchestrator.cli.commands.remnants import export

    _run(export(o.Access(kubeconfig, context, user, cluster or []), names or [], with_secrets))


@remnants.command()
def forget(
    names: Annotated[list[str], Argument(help="Remnants' names.", show_default=False)],
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
) -> None:
    """Delete Remnants. What they describe is not touched."""
    from orchestrator.cli.commands.remnants import forget

    _run(forget(o.Access(kubeconfig, context, user), names))


@app.command()
def serve(
    config: Annotated[str | None, Option(metavar="FILE", help="The daemon's settings.")] = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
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
    _run(serve(o.Access(kubeconfig, context), config, {key: value for key, value in flags.items() if value}))


@app.command()
def register(
    cluster: Annotated[str, Argument(metavar="NAME[=CONTEXT]", help="Its name, and its context if that differs.")],
    namespace: Annotated[str, Option(metavar="NAME", help="The daemon's.")] = "unwind-system",
    server: Annotated[
        str | None, Option(metavar="URL", help="Its API server as the daemon reaches it. Default: the context's.")
    ] = None,
    host: Annotated[str | None, Option(metavar="REF", help="The object that is this cluster.")] = None,
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
) -> None:
    """Add a remote cluster to the hub, after deploy/remote.yaml has been applied to it."""
    from orchestrator.cli.commands.register import register

    _run(register(o.Access(kubeconfig, context, user), cluster, namespace, server, host))


@app.command()
def unguard(
    kubeconfig: o.Kubeconfig = None,
    context: o.Context = None,
    user: o.As = None,
    cluster: o.Clusters = None,
    config: Annotated[
        str | None, Option(metavar="FILE", help="The daemon's settings, for its namespace and allowed commands.")
    ] = None,
) -> None:
    """Remove every guard policy, webhook and label, in the hub and its RemoteClusters."""
    from orchestrator.cli.commands.unguard import unguard

    _run(unguard(o.Access(kubeconfig, context, user, cluster or []), config))


@app.command()
def demo(
    keep: Annotated[bool, Option("--keep", help="Leave the clusters and the daemon up until Ctrl-C.")] = False,
) -> None:
    """Start two real local control planes, and tear a stack down across them."""
    from orchestrator.cli.demo.story import demo

    raise typer.Exit(demo(keep))


def _run(command: Coroutine[Any, Any, Exit]) -> None:
    from orchestrator.cli.running import run

    raise typer.Exit(run(command))
