"""Other projects' controllers, from the folder that UNWIND_CONTROLLERS names: PROGRAM, and crds/PROGRAM/*.yaml."""

import contextlib
import os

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
        with ProcessGroup() as group:
            pod = Pod(self.folder, group, plane.context(credentials=token))
            try:
                yield pod
            finally:
                pod.print_logs()


class Pod:
    """Processes that share a private folder and one account's kubeconfig, and inherit no variable."""

    def __init__(self, programs, group, context):
        self.folder = group.folder
        self.kubeconfig = write_kubeconfig(self.folder / "kubeconfig", {"pod": context})
        self._programs = programs
        self._group = group
        self._processes = {}

    def start(self, program, *flags, **variables):
        own = {"HOME": self.folder, "TMPDIR": self.folder, "KUBECONFIG": self.kubeconfig}
        environment = {"PATH": f"{self._programs}:{os.defpath}", **own, **variables}
        self._processes[program] = self._group.start(program, [self._programs / program, *flags], environment)
        return self._processes[program]

    def wait_for(self, condition, what):
        def check():
            for program, process in self._processes.items():
                assert process.poll() is None, f"{program} exited:\n{self.log(program)[-3000:]}"
            return condition()

        return wait_for(check, what)

    def log(self, program):
        return self._group.log(program).read_text(errors="replace")

    def print_logs(self):
        # pytest shows this only for a test that failed.
        for program in self._processes:
            print(f"--- {program}\n{self.log(program)[-4000:]}")
