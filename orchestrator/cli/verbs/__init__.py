"""Each command's flags and help. A command imports its work only when it runs, so that `--help` is quick."""

from collections.abc import Coroutine
from typing import Any

from orchestrator.cli.exits import Exit
from orchestrator.cli.options import ClusterFlags


def connect_early(access: ClusterFlags) -> None:
    """Call this before importing a command that reads the whole hub. Its first requests then overlap the imports."""
    from orchestrator.cli import head_start

    head_start.begin(access)


def run_command(command: Coroutine[Any, Any, Exit]) -> Exit:
    from orchestrator.cli.running import run

    return run(command)
