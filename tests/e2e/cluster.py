"""The cluster under test, as a user sees it through kubectl, helm and unwind."""

import json
import sys
import time
from pathlib import Path

from orchestrator.sandbox.binaries import binary
from tests.support import wait_for
from tests.support.commands import Runner

# Seconds to wait for anything. An emulated node is many times slower than a real one.
PATIENCE = 600
TIMEOUT = f"--timeout={PATIENCE}s"


def eventually(condition, what):
    """Poll about once a second, as each look starts a kubectl and takes CPU from the node."""
    return wait_for(lambda: condition() or time.sleep(1), what, timeout=PATIENCE)


class PatientRunner(Runner):
    def __call__(self, *args, **options):
        return super().__call__(*args, timeout=PATIENCE + 60, **options)


class Cluster:
    def __init__(self, kubeconfig, image):
        self.image = image
        self.kubectl = PatientRunner([binary("kubectl")], lambda: kubeconfig)
        self.helm = PatientRunner([binary("helm")], lambda: kubeconfig)
        self.unwind = PatientRunner([Path(sys.executable).with_name("unwind")], lambda: kubeconfig)

    def create(self, *objects):
        for obj in objects:
            self.kubectl("create", "-f", "-", stdin=json.dumps(obj))

    def get(self, *args):
        """Return an object, or None if it does not exist."""
        found = self.kubectl("get", *args, "--ignore-not-found", "-o", "json")
        return found.json() if found.stdout else None

    def list(self, *args):
        return self.kubectl("get", *args, "-o", "json").json()["items"]

    def wait(self, condition, *args):
        self.kubectl("wait", f"--for={condition}", *args, TIMEOUT)

    def wait_phase(self, phase, *args):
        self.wait(f"jsonpath={{.status.phase}}={phase}", *args)

    def denial(self, *args):
        """Return what the guard says to a delete, without deleting."""
        answer = self.kubectl("delete", *args, "--dry-run=server", expect=None).stderr
        return answer if "denied request" in answer else ""

    def wait_denied(self, *args):
        return eventually(lambda: self.denial(*args), f"the guard to hold {args}")
