"""Each command's flags and help. A command imports its work only when it runs, so that `--help` is quick."""

from collections.abc import Coroutine
from typing import Any

from orchestrator.cli.exits import Exit


def run_command(command: Coroutine[Any, Any, Exit]) -> Exit:
    from orchestrator.cli.running import run

    return run(command)
