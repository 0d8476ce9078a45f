"""Runs a command and returns its exit code. Bad input and clusters' failures end in one message, never a traceback."""

import asyncio
import gc
import signal
from collections.abc import Coroutine
from typing import Any

from orchestrator.cli import head_start
from orchestrator.cli.exits import Exit, Stop
from orchestrator.cli.output.terminal import ERR, OUT
from orchestrator.core.model.references import InputError
from orchestrator.kube.errors import CredentialsError, KubeError


def run(command: Coroutine[Any, Any, Exit]) -> Exit:
    """SIGINT and SIGTERM cancel the command, which may catch that to stop in its own way."""
    collect_garbage_rarely()
    try:
        with head_start.runner() as runner:
            code = runner.run(_interruptible(command))
        if not OUT.failure:
            return code
        failure = Stop(Exit.FAILED, f"cannot write the output: {OUT.failure}")
    except (asyncio.CancelledError, KeyboardInterrupt):
        failure = Stop(Exit.FAILED, "interrupted")
    except (InputError, CredentialsError) as error:
        failure = Stop(Exit.USAGE, str(error))
    except KubeError as error:
        failure = Stop(Exit.FAILED, str(error))
    except Stop as stop:
        failure = stop
    ERR.line(("error: ", "red"), str(failure))
    return failure.code


def collect_garbage_rarely() -> None:
    """Makes garbage collection rare, and skips what was imported. Reading a cluster frees few objects."""
    gc.freeze()
    gc.set_threshold(250_000, 20, 100)
    gc.enable()


async def _interruptible(command: Coroutine[Any, Any, Exit]) -> Exit:
    task = asyncio.create_task(command)
    # The command reads its input before it first waits, and only an exception can interrupt that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    await asyncio.sleep(0)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN or number is signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    return await task
