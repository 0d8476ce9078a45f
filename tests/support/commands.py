"""Running unwind, kubectl and helm as a user would."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
from dataclasses import dataclass

from orchestrator.sandbox.processes import ProcessGroup
from tests.support import wait_for


def installed_path():
    """Return a PATH on which `unwind` is the command that is installed beside this Python."""
    return os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def prose(self):
        """The output as one line, for sentences that the page's width may have broken."""
        return " ".join(self.output.split())

    @property
    def undo_arguments(self):
        """The arguments of the command that a delete suggests for undoing it."""
        return shlex.split(self.stdout.partition("To undo: unwind ")[2].splitlines()[0])

    def json(self):
        return json.loads(self.stdout)


class Background:
    """A running command. `output` is what it has printed so far, on both streams."""

    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def wait_for_output(self, text, timeout=60):
        def printed():
            ended = self.process.poll() is not None
            found = text in self.output
            assert found or not ended, f"exited with {self.process.returncode} before printing {text!r}:\n{self.output}"
            return found

        wait_for(printed, f"{text!r} in the output", timeout=timeout)

    def wait(self, timeout=60):
        """The exit code."""
        return self.process.wait(timeout)

    def stop(self, how=signal.SIGTERM):
        """Send a signal and return the exit code."""
        self.process.send_signal(how)
        return self.wait()

    def kill(self):
        return self.stop(signal.SIGKILL)


class Runner(contextlib.ExitStack):
    """One program. `default_kubeconfig()` gives the file to use when a call names none."""

    def __init__(self, command, default_kubeconfig):
        super().__init__()
        self._command = command
        self._default_kubeconfig = default_kubeconfig

    def __call__(self, *args, expect=0, stdin="", kubeconfig=None, env=None, cwd=None, timeout=120):
        """Run to the end, and fail the test unless it exits with `expect` (None accepts any code)."""
        done = subprocess.run(
            [*self._command, *map(str, args)],
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            env=self._environment(kubeconfig, env),
            cwd=cwd,
            timeout=timeout,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert expect in (None, result.code), f"{args} exited with {result.code}, not {expect}:\n{result.output}"
        return result

    def start(self, *args, kubeconfig=None, env=None):
        """Run in the background, in an empty folder, until the test ends at the latest."""
        group = self.enter_context(ProcessGroup())
        process = group.start("output", [*self._command, *map(str, args)], self._environment(kubeconfig, env))
        running = Background(process, group.log("output"))
        # pytest shows this only for a test that failed.
        self.callback(lambda: print(f"--- {args}\n{running.output[-20000:]}"))
        return running

    def _environment(self, kubeconfig, env):
        path = kubeconfig or self._default_kubeconfig()
        return {**os.environ, "KUBECONFIG": str(path), "PYTHONUNBUFFERED": "1", **(env or {})}
