"""Declares the commands that run the daemon, and set up a cluster or a shell."""

from enum import StrEnum
from typing import Annotated

from orchestrator.cli import options as o
from orchestrator.cli.declarations import Flag
from orchestrator.cli.exits import Exit
from orchestrator.cli.verbs import run_command


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def serve(
    access: Annotated[o.ClusterFlags, "kubeconfig", "context"],
    config: Annotated[str | None, Flag("--config FILE", "The daemon's settings.", "--config daemon.yaml")] = None,
    namespace: Annotated[
        str | None,
        Flag("--namespace NAME", "Where its Lease and state live. Default: unwind-system.", "--namespace ops"),
    ] = None,
    listen: Annotated[
        str | None,
        Flag(
            "--listen HOST:PORT",
            "Where to serve probes, metrics, the API and the page. Default: 127.0.0.1:8080.",
            "--listen 127.0.0.1:9090",
        ),
    ] = None,
    webhook_listen: Annotated[
        str | None,
        Flag(
            "--webhook-listen HOST:PORT",
            "Where to serve the guard's deferral webhook, which is off unless this is given.",
            "--webhook-listen 0.0.0.0:8443",
        ),
    ] = None,
    webhook_url: Annotated[
        str | None,
        Flag(
            "--webhook-url URL",
            "Where the API server reaches the webhook, if not through its Service.",
            "--webhook-url https://unwind.example.com:8443",
        ),
    ] = None,
) -> Exit:
    """Run the daemon: Teardowns, the guard, the status API and metrics."""
    from orchestrator.cli.commands.serve import serve

    flags = {"namespace": namespace, "listen": listen, "webhookListen": webhook_listen, "webhookUrl": webhook_url}
    return run_command(serve(access, config, {key: value for key, value in flags.items() if value}))


def register(
    access: o.HubOnly,
    cluster: Annotated[
        str, Flag("NAME[=CONTEXT]", "The cluster's name, and its context if that differs.", "edge=prod-eu")
    ],
    namespace: Annotated[
        str, Flag("--namespace NAME", "The daemon's namespace. Default: unwind-system.", "edge --namespace ops")
    ] = "unwind-system",
    server: Annotated[
        str | None,
        Flag(
            "--server URL",
            "The cluster's API server as the daemon reaches it. Default: the context's.",
            "edge --server https://edge.example.com:6443",
        ),
    ] = None,
    host: Annotated[
        str | None,
        Flag(
            "--host REF",
            "The object whose deletion destroys this cluster.",
            "edge --host clusters.eks.aws.upbound.io/edge",
        ),
    ] = None,
) -> Exit:
    """Add a remote cluster to the hub, after deploy/remote.yaml has been applied to it."""
    from orchestrator.cli.commands.register import register

    return run_command(register(access, cluster, namespace, server, host))


def unguard(
    access: o.AllClusters,
    config: Annotated[
        str | None,
        Flag("--config FILE", "The daemon's settings, for its namespace and allowed commands.", "--config daemon.yaml"),
    ] = None,
) -> Exit:
    """Remove every guard policy, webhook and label, in the hub and its RemoteClusters."""
    from orchestrator.cli.commands.unguard import unguard

    return run_command(unguard(access, config))


def demo(
    keep: Annotated[bool, Flag("--keep", "Leave the clusters and the daemon up until Ctrl-C.", "--keep")] = False,
) -> Exit:
    """Start two real local control planes, and tear a stack down across them."""
    from orchestrator.cli.demo.story import demo

    return Exit(demo(keep))


def completion(
    shell: Annotated[Shell, Flag("bash|zsh|fish", "The shell.", "bash")],
) -> Exit:
    """Print the script that completes commands, types and names in a shell.

    Load it with: source <(unwind completion bash)
    """
    from orchestrator.cli.commands.completion import SCRIPTS

    print(SCRIPTS[shell], end="")
    return Exit.DONE


def version() -> Exit:
    """Show the version. Needs no cluster."""
    from importlib import metadata

    print(f"unwind {metadata.version('unwind')}")
    return Exit.DONE
