"""One schedule's Unwind processes, each with a token of its own, so that the proxies know who calls."""

import asyncio
import json
import multiprocessing
import os
import signal
import time
from pathlib import Path

from tests.faults.oracle.checker import Violation
from tests.faults.oracle.stacks import CLUSTERS
from tests.faults.witness import until

PACKS = str(Path(__file__).parent / "pack")
# After the last fault. The garbage collector alone can take 30 s to come back from a restart of its API server.
_PATIENCE = 90
_TICK = 0.1

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.faults.warm_up", "tests.faults.child"])


class Failed(Exception):
    def __init__(self, promise, text):
        self.violation = Violation(promise, text)


def _run_child(*arguments):
    # Imported here, so that the process that judges never loads the product.
    from tests.faults.child import run

    run(*arguments)


def kubeconfig(servers):
    """From each cluster's name to its `cluster` and `user` entries."""
    config = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(servers))}
    config["clusters"] = [{"name": name, "cluster": cluster} for name, (cluster, _) in servers.items()]
    config["users"] = [{"name": name, "user": user} for name, (_, user) in servers.items()]
    config["contexts"] = [{"name": name, "context": {"cluster": name, "user": name}} for name in servers]
    return json.dumps(config)


class Machine:
    """Each `wait` calls the functions in `on_tick`. A new token for the edge is announced to those in `on_token`.

    An exit code is negative for a signal.
    """

    def __init__(self, injector, folder, sabotage):
        self.folder, self.frozen = folder, set()
        self.on_tick, self.on_token = [], []
        self._injector, self._sabotage = injector, sabotage
        self._processes = {}

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        for name in list(self._processes):
            self.signal(name, signal.SIGKILL)
        await until(lambda: not self.running())
        for process in self._processes.values():
            process.close()
        self._processes.clear()

    def __contains__(self, name):
        """Whether a process has been started and not yet reaped."""
        return name in self._processes

    def running(self):
        return [name for name, process in self._processes.items() if process.exitcode is None]

    def output(self, name="*"):
        files = sorted(self.folder.glob(f"{name}.output"))
        return "".join(f"--- {file.stem}\n{file.read_text(errors='replace')}" for file in files)

    def start(self, name, *arguments):
        servers = {}
        for cluster in CLUSTERS:
            servers[cluster] = (
                self._injector.proxies[cluster].cluster,
                {"tokenFile": self._write_token(name, cluster)},
            )
        (self.folder / f"{name}.kubeconfig").write_text(kubeconfig(servers))
        self._injector.notice_start(name)
        process = _FORKS.Process(target=_run_child, args=(name, arguments, self.folder, self._sabotage), daemon=True)
        process.start()
        self._processes[name] = process

    async def run(self, name, *arguments):
        """Returns the exit code."""
        before = len(self.output(name))
        self.start(name, *arguments)
        # A fault that a call of this process set off must not strike the next one of that name.
        await self.wait(lambda: name not in self.running() and not self._injector.open_calls[name])
        if "no answer in time" in self.output(name)[before:] and os.getloadavg()[0] > 4 * os.cpu_count():
            self._injector.notice_overload()
        return self.reap(name)

    def reap(self, name):
        """The exit code of a process that has ended, once."""
        if name not in self._processes or (code := self._processes[name].exitcode) is None:
            return None
        self._processes.pop(name).close()
        self.frozen.discard(name)
        self._injector.log.append((time.monotonic(), f"EXIT {name} {code}"))
        return code

    def signal(self, name, number):
        if name in self.running():
            os.kill(self._processes[name].pid, number)
            (self.frozen.add if number == signal.SIGSTOP else self.frozen.discard)(name)

    def tick(self):
        for tend in self.on_tick:
            tend()

    async def wait(self, condition, what="not finished"):
        """Counts its own pauses and not the clock, so that a stalled machine does not run the time out."""
        injector, waited, since = self._injector, 0, None
        while not condition():
            self.tick()
            waited = waited + _TICK if injector.is_calm and injector.disturbed_at == since else 0
            since = injector.disturbed_at
            if waited > _PATIENCE:
                raise Failed("completion", f"{what} {_PATIENCE} s after the last fault")
            await asyncio.sleep(_TICK)

    async def hand_out_token(self, cluster):
        for name in self._processes:
            self._write_token(name, cluster)
        for announce in self.on_token if cluster == "edge" else ():
            await announce()

    def _write_token(self, name, cluster):
        (self.folder / "token").write_text(f"{name}.{self._injector.proxies[cluster].token}")
        return str((self.folder / "token").replace(self.folder / f"{name}.{cluster}"))
