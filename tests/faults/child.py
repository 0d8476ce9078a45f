"""Unwind as a forked process. A fork server imports this once, so that no run pays for the imports."""

import gc
import os
import sys

from orchestrator.cli.main import main
from orchestrator.core.planner.scope import Scope
from orchestrator.core.scheduler.schedule import Schedule
from orchestrator.engine.executor.patches import Switching
from orchestrator.engine.executor.run import Run
from orchestrator.packs.reader import Reader


async def _nothing(*_):
    pass


# Each breaks one promise, to show that the checker notices.
SABOTAGE = {
    "order": (Schedule, "is_ready", lambda *_: True),
    "kept": (Switching, "apply", _nothing),
    "scope": (Scope, "_takes", lambda *_: True),
    "completion": (Run, "finished", True),
}

Reader((), (), "")
gc.freeze()


def run(arguments, folder, sabotage):
    os.chdir(folder)
    os.environ.update(HOME=str(folder), XDG_STATE_HOME=str(folder), KUBECONFIG=str(folder / "kubeconfig"))
    output = os.open("output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    if sabotage:
        setattr(*SABOTAGE[sabotage])
    sys.argv = ["unwind", *arguments]
    main()
