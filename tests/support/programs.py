"""Other projects' controllers, from the folder that UNWIND_CONTROLLERS names: PROGRAM, and crds/PROGRAM/*.yaml."""

import contextlib
import os
from pathlib import Path

import pytest
import yaml

from orchestrator.sandbox.kubeconfig import write_kubeconfig
from orchestrator.sandbox.processes import ProcessGroup
from tests.support import wait_for


class Programs:
    def __init__(self, folder):
        self.folder = folder

    def require(self, *names):
        if missing := [name for name in names if not (self.folder / name).exists()]:
            pytest.skip(f"UNWIND_CONTROLLERS has no {', '.join(missing)}")

    def crds(self, program):
        paths = sorted((self.folder / "crds" / program).glob("*.yaml"))
        assert paths, f"UNWIND_CONTROLLERS has no crds/{program}/*.yaml"
        documents = [each for path in paths for each in yaml.load_all(path.read_text(), yaml.CSafeLoader)]
        return [each for each in documents if each and each["kind"] == "CustomResourceDefinition"]

    @contextlib.contextmanager
    def pod(self, plane, token):
        with contextlib.ExitStack() as resources, ProcessGroup() as group:
            pod = Pod(self.folder, group, plane.context(credentials=token), resources)
            try:
                yield pod
            finally:
                pod.print_logs()
            assert not pod.listeners(), "a controller opened a TCP port"


class Pod:
    """Processes that share a private folder and one account's kubeconfig, and inherit no variable.

    Whatever is added to `resources` outlasts them.
    """

    def __init__(self, programs, group, context, resources):
        self.folder = group.folder
        self.kubeconfig = write_kubeconfig(self.folder / "kubeconfig", {"pod": context})
        self.resources = resources
        self._programs = programs
        self._group = group
        self._processes = []

    def start(self, program, *flags, **variables):
        own = {"HOME": self.folder, "TMPDIR": self.folder, "KUBECONFIG": self.kubeconfig}
        environment = {"PATH": f"{self._programs}:{self.folder}:{os.defpath}", **own, **variables}
        process = self._group.start(program, [self._programs / program, *flags], environment)
        self._processes.append((program, process))
        return process

    def add_script(self, name, text):
        """Put a program on the processes' PATH."""
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o700)

    def wait_for(self, condition, what):
        def check():
            for program, process in self._processes:
                assert process.poll() is None, f"{program} exited:\n{self.log(program)[-3000:]}"
            return condition()

        return wait_for(check, what)

    def listeners(self):
        """Return the programs that listen on a TCP port."""
        tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
        rows = [line.split() for table in tables for line in table.splitlines()[1:]]
        listening = {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}
        return [program for program, process in self._processes if listening & _open_files(process.pid)]

    def log(self, program):
        return self._group.log(program).read_text(errors="replace")

    def print_logs(self):
        # pytest shows this only for a test that failed.
        for program in dict(self._processes):
            print(f"--- {program}\n{self.log(program)[-4000:]}")


def _open_files(pid):
    return {os.path.basename(os.path.realpath(path)) for path in Path(f"/proc/{pid}/fd").glob("*")}
