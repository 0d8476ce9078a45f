"""Child processes and a scratch folder that never outlive this process, however it ends."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

# The reaper leads the process group. Its standard input closes when the parent dies, even by SIGKILL.
# It then forks a child that leaves the group, kills the group and removes the folder.
_REAPER = """
import os, shutil, signal, sys, time
signal.signal(signal.SIGHUP, signal.SIG_IGN)
sys.stdin.read()
group = os.getpgrp()
if os.fork():
    os.wait()
else:
    os.setsid()
    os.killpg(group, signal.SIGKILL)
    while os.path.exists(sys.argv[1]):
        time.sleep(0.1)
        shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


class ProcessGroup(ExitStack):
    """Starts programs in a process group of their own, beside a private folder (on tmpfs where there is room)."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="unwind-sandbox-", dir=_tmpfs()))
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _REAPER, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self._children: list[subprocess.Popen[bytes]] = []
        self.callback(self._end)

    def start(
        self, name: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a program in the folder, with both its outputs appended to `log(name)`."""
        with self.log(name).open("ab") as log:
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._reaper.pid,
            )
        self._children.append(child)
        return child

    def log(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def _end(self) -> None:
        # Until the reaper is reaped, its id cannot be given to anyone else's group.
        if self._reaper.returncode is None:
            os.killpg(self._reaper.pid, signal.SIGKILL)
            for child in (*self._children, self._reaper):
                child.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)


def _tmpfs() -> str | None:
    # Containers often have 64 MB here, and etcd reserves 128 MB for its log alone.
    folder = "/dev/shm"
    return folder if os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > 2**30 else None
