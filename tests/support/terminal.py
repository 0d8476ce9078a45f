"""The CLI on a terminal, stopped at its question."""

import contextlib
import os
import pty
import select
import subprocess
import sys

from tests.support import wait_for


class Terminal:
    def __init__(self, process, keys):
        self.process, self.screen, self._keys = process, bytearray(), keys

    def shows(self, text):
        while select.select([self._keys], [], [], 0)[0]:
            self.screen.extend(os.read(self._keys, 65536))
        return text.encode() in self.screen

    def type(self, text):
        os.write(self._keys, text.encode())

    def wait(self):
        """The exit code. The screen is read meanwhile, so that the command never blocks on it."""
        wait_for(lambda: self.shows("") and self.process.poll() is not None, "the command to end")
        return self.process.returncode


@contextlib.contextmanager
def at_the_prompt(kubeconfig, *args):
    """Runs `unwind ARGS` until it asks whether to go ahead."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "KUBECONFIG": str(kubeconfig), "TERM": "xterm"}
    command = [sys.executable, "-m", "orchestrator", *args]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            terminal = Terminal(process, ours)
            wait_for(lambda: terminal.shows("[y/N]"), "the question")
            yield terminal
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
