"""What the benchmarks share: a control plane with a scratch folder, commands, a daemon, and tables."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from orchestrator.sandbox.processes import ProcessGroup
from tests.support import manifests as m
from tests.support.commands import Background
from tests.support.daemon import Daemon
from tests.support.sandbox.plane import ControlPlane

UNWIND = [sys.executable, "-m", "orchestrator"]
# A child's peak counts that of the process that started it, so a small one has to.
_WEIGH = """
import pathlib, resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


class Bench(contextlib.ExitStack):
    def __init__(self, plane=ControlPlane, **options):
        super().__init__()
        self.hub = plane(audit=False, **options)

    def __enter__(self):
        self.enter_context(self.hub)
        self._group = self.enter_context(ProcessGroup())
        self.folder = self._group.folder
        self.kubeconfig = write_kubeconfig(self.folder / "kubeconfig", {"hub": self.hub.context()})
        self._environment = {**os.environ, "KUBECONFIG": str(self.kubeconfig)}
        return self

    def time(self, *command, limit=600, check=True, stdin=b""):
        """Wall seconds for the whole process, or None if it had to be stopped."""
        began = time.perf_counter()
        try:
            done = subprocess.run(command, env=self._environment, input=stdin, capture_output=True, timeout=limit)
        except subprocess.TimeoutExpired:
            return None
        assert not (check and done.returncode), (command, done.stdout[-2000:], done.stderr[-2000:])
        return time.perf_counter() - began

    def weigh(self, *command):
        """Returns the wall seconds and the peak mebibytes of the whole process."""
        peak = self.folder / "peak"
        return self.time(sys.executable, "-c", _WEIGH, peak, *command), int(peak.read_text()) / 1024

    def versions(self, baseline):
        """Names the command of this version, and that of the baseline if there is one."""
        # From the scratch folder, so that the other Python finds its own package and not the working directory's.
        return {"unwind": UNWIND} | (
            {"baseline": ["env", "-C", self.folder, baseline, *UNWIND[1:]]} if baseline else {}
        )

    def in_turns(self, commands, *words, runs):
        """Returns each command's median seconds."""
        turns = [[self.time(*command, *words) for command in commands] for _ in range(runs)]
        return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]

    def daemon(self, command=UNWIND, **settings):
        name = m.unique("daemon")
        (config := self.folder / f"{name}.json").write_text(json.dumps({"listen": "127.0.0.1:0", **settings}))
        process = self._group.start(name, [*command, "serve", "--config", config], self._environment)
        return Daemon(Background(process, self._group.log(name)), "unwind-system")

    def open(self, url):
        request = urllib.request.Request(url, headers={"Authorization": f"Bearer {self.hub.tokens['admin']}"})
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120)

    def get(self, url):
        with self.open(url) as response:
            return response.read()


def cpu_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def share_of_a_core(daemon, seconds):
    before = cpu_seconds(daemon)
    time.sleep(seconds)
    return (cpu_seconds(daemon) - before) / seconds


def peak_mebibytes(daemon):
    status = Path(f"/proc/{daemon.process.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
