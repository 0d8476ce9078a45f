"""Unwind as a forked process. A fork server imports this once, so that no run pays for the imports."""

import asyncio
import gc
import importlib
import multiprocessing
import os
import pkgutil
import sys
import threading

import orchestrator
from orchestrator.cli.main import main
from orchestrator.core.model.policy_types import Policy
from orchestrator.core.model.trash import TrashMark
from orchestrator.core.planner import scope
from orchestrator.core.planner.policy import Policies
from orchestrator.core.planner.survival import Survival
from orchestrator.core.planner.volume_keys import VolumeKeys
from orchestrator.core.scheduler.schedule import Schedule
from orchestrator.daemon.guard import labeller
from orchestrator.daemon.guard.marks import hold_patch
from orchestrator.engine.executor.patches import Switching
from orchestrator.engine.executor.run import Run
from orchestrator.engine.executor.writes import Writes
from orchestrator.engine.restore import restorer
from orchestrator.kube.client import Client
from orchestrator.kube.lease import Elector
from orchestrator.packs.reader import Reader


async def _nothing(*_):
    pass


def _note_without_label(*arguments):
    return {"metadata": {"annotations": hold_patch(*arguments)["metadata"]["annotations"]}}


def _ignoring_protect(policies, ruling, record, applies=Policies._applies):
    return ruling.policy is not Policy.PROTECT and applies(policies, ruling, record)


async def _delete_late(*arguments, delete=Client.delete, **options):
    """A run on a busy machine must be caught too."""
    await asyncio.sleep(2)
    return await delete(*arguments, **options)


async def _purge_any_version(writes, action, *arguments, patch=Writes.patch, **options):
    return await patch(writes, action, *(arguments[:-1] if action == "purge" else arguments), **options)


# Each breaks one promise, to show that the checker notices.
SABOTAGE = {
    "order": [(Schedule, "is_ready", lambda *_: True)],
    "kept": [(Switching, "apply", _nothing)],
    "volume": [(Switching, "apply", _nothing)],
    "trash": [(TrashMark, "due_at", 0)],
    "reserved": [(Writes, "patch", _purge_any_version)],
    "contents": [(Survival, "switches", lambda _: {}), (Survival, "emptied_claims", lambda _: [])],
    "key": [(VolumeKeys, "_outlives", lambda *_: False)],
    "scope": [(scope.Scope, "_takes", lambda *_: True)],
    "host": [(scope, "holders_in", lambda *_: [])],
    "consent": [(Policies, "consents", lambda *_: True)],
    "policy": [(Policies, "_applies", _ignoring_protect), (Client, "delete", _delete_late)],
    "guard": [(labeller, "hold_patch", _note_without_label)],
    "leader": [(Elector, "_has_renewed_within", lambda *_: True)],
    "restore": [(restorer, "owners_now", lambda *_: []), (restorer, "repair_patch", lambda *_: {})],
    "completion": [(Run, "finished", True)],
}

for module in pkgutil.walk_packages(orchestrator.__path__, "orchestrator."):
    if not module.name.startswith(("orchestrator.__main__", "orchestrator.sandbox", "orchestrator.cli.demo")):
        importlib.import_module(module.name)
Reader((), (), "")
gc.freeze()


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


def run(name, arguments, folder, sabotage):
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.chdir(folder)
    os.environ.update(HOME=str(folder), XDG_STATE_HOME=str(folder), KUBECONFIG=str(folder / f"{name}.kubeconfig"))
    # The run makes its own backup key, below HOME.
    for variable in ("XDG_CONFIG_HOME", "UNWIND_BACKUP_KEY"):
        os.environ.pop(variable, None)
    output = os.open(f"{name}.output", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for descriptor in (1, 2):
        os.dup2(output, descriptor)
    for owner, attribute, value in SABOTAGE.get(sabotage, ()):
        getattr(owner, attribute)  # fails if the product has renamed it
        setattr(owner, attribute, value)
    sys.argv = ["unwind", *arguments]
    main()
