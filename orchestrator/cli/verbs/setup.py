"""Declares the commands that run the daemon, and set up a cluster or a shell."""

from typing import Annotated, Literal

import typer
from typer import Argument, Option

from orchestrator.cli import options as o
from orchestrator.cli.verbs import run_command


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
    run_command(serve(access, config, {key: value for key, value in flags.items() if value}))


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

    run_command(register(access, cluster, namespace, server, host))


@o.with_flag_groups
def unguard(
    access: o.AllClusters,
    config: Annotated[
        str | None, Option(metavar="FILE", help="The daemon's settings, for its namespace and allowed commands.")
    ] = None,
) -> None:
    """Remove every guard policy, webhook and label, in the hub and its RemoteClusters."""
    from orchestrator.cli.commands.unguard import unguard

    run_command(unguard(access, config))


def demo(
    keep: Annotated[bool, Option("--keep", help="Leave the clusters and the daemon up until Ctrl-C.")] = False,
) -> None:
    """Start two real local control planes, and tear a stack down across them."""
    from orchestrator.cli.demo.story import demo

    raise typer.Exit(demo(keep))


def completion(
    shell: Annotated[Literal["bash", "zsh", "fish"], Argument(metavar="SHELL", help="bash, zsh or fish.")],
) -> None:
    """Print the script that completes commands, types and names in a shell.

    Load it with: source <(unwind completion bash)
    """
    from orchestrator.cli.commands.completion import SCRIPTS

    typer.echo(SCRIPTS[shell], nl=False)
