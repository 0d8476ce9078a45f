"""Asking for a teardown as a user would, through the CLI or the daemon, until it is done or has plainly failed."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import signal
import time
from pathlib import Path

from tests.faults.api import api_version
from tests.faults.checker import Violation
from tests.faults.site import DAEMON_NAMESPACE
from tests.faults.stacks import CLUSTERS
from tests.faults.witness import until
from tests.support import manifests as m

PACKS = str(Path(__file__).parent / "pack")
# After the last fault. The garbage collector alone can take 30 s to come back from a restart of its API server.
_PATIENCE = 90

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.faults.child"])


class Failed(Exception):
    def __init__(self, promise, text):
        self.violation = Violation(promise, text)


def _run_child(*arguments):
    # Imported here, so that the process that judges never loads the product.
    from tests.faults.child import run

    run(*arguments)


def _kubeconfig(servers):
    """From each cluster's name to its URL and user."""
    config = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(servers))}
    config["clusters"] = [{"name": name, "cluster": {"server": url}} for name, (url, _) in servers.items()]
    config["users"] = [{"name": name, "user": user} for name, (_, user) in servers.items()]
    config["contexts"] = [{"name": name, "context": {"cluster": name, "user": name}} for name in servers]
    return json.dumps(config)


class Door:
    """`exits` has the exit code of each process, negative for a signal."""

    def __init__(self, site, schedule, stage, injector, folder, sabotage):
        self.exits = []
        self._hub, self._schedule, self._stack = site.apis["hub"], schedule, schedule.stack
        self._stage, self._injector, self._folder, self._sabotage = stage, injector, folder, sabotage
        self._process = None
        (folder / "output").touch()

    async def __aenter__(self):
        proxies = self._injector.proxies
        servers = {name: (proxies[name].url, {"tokenFile": str(self._folder / name)}) for name in CLUSTERS}
        (self._folder / "kubeconfig").write_text(_kubeconfig(servers))
        for cluster in CLUSTERS:
            await self.hand_out_token(cluster)
        return self

    async def __aexit__(self, *_):
        if self._process:
            self.kill()
            await until(lambda: self._process.exitcode is not None)
            self._process.close()

    @property
    def output(self):
        return (self._folder / "output").read_text(errors="replace")

    async def hand_out_token(self, cluster):
        (self._folder / "token").write_text(self._injector.proxies[cluster].token)
        (self._folder / "token").replace(self._folder / cluster)

    def kill(self):
        if self._process:
            self._process.kill()

    def interrupt(self):
        if self._process and self._process.is_alive():
            os.kill(self._process.pid, signal.SIGINT)

    def _start(self, *arguments):
        self._injector.log.append((time.monotonic(), f"START {arguments[0]}"))
        self._process = _FORKS.Process(target=_run_child, args=(arguments, self._folder, self._sabotage), daemon=True)
        self._process.start()

    def _reap(self):
        """The exit code, once there is one."""
        if (code := self._process.exitcode) is not None:
            self._process.close()
            self._process = None
            self.exits.append(code)
            self._injector.log.append((time.monotonic(), f"EXIT {code}"))
            if "Traceback" in self.output:
                raise Failed("crash", "a traceback was printed")
        return code

    def _check_patience(self):
        if self._injector.is_calm and time.monotonic() - self._injector.disturbed_at > _PATIENCE:
            raise Failed("completion", f"not finished {_PATIENCE} s after the last fault")


class Cli(Door):
    async def tear_down(self):
        stack = self._stack
        command = ["delete", *map(self._stage.ref, stack.targets), "--cluster", "edge", "--packs", PACKS, "--yes"]
        # A run may be killed just after its last DELETE.
        command.append("--ignore-not-found")
        if self._schedule.refused_first:
            await self._repeat(command, 3)
            self._stage.evidence.consented = await self._stage.revisions()
        command += ["--delete-data"] * stack.needs_consent + ["--with-dependents"] * stack.with_dependents
        command += ["--lift-protection"] * stack.needs_lifting
        await self._repeat(command, 0 if stack.doomed.issuperset(stack.targets) else 4)

    async def _repeat(self, command, expected):
        """A run that a fault has touched may fail. The first that none touches must not."""
        injector = self._injector
        while True:
            began, calm, writes = time.monotonic(), injector.is_calm, injector.writes_accepted
            self._stage.evidence.consents += "--delete-data" in command
            self._start(*command)
            while (code := self._reap()) is None:
                self._check_patience()
                await asyncio.sleep(0.05)
            if code == 3 and injector.writes_accepted > writes:
                raise Failed("exit code", "3 says that nothing was changed, and something was")
            if code == expected:
                return
            if code in (0, 4) or (calm and injector.is_calm and injector.disturbed_at < began):
                raise Failed("completion", f"exit code {code} where {expected} was due")
            if code != -signal.SIGKILL:
                await until(lambda: injector.is_calm, timeout=240)
            # To a new command, whatever has a target's name is that target.
            await injector.twins_created()
            for twin in self._stage.evidence.twins:
                await self._stage.dismiss(twin)


class Daemon(Door):
    """An instance of its own, which selects only this schedule's Teardown and RemoteCluster."""

    async def __aenter__(self):
        await super().__aenter__()
        lane, edge = self._stage.namespace, self._stage.names["edge"]
        settings = {"listen": "127.0.0.1:0", "guard": "Off", "packs": [PACKS], "instance": lane}
        settings |= dict.fromkeys(("teardownSelector", "clusterSelector"), f"lane={lane}")
        (self._folder / "settings").write_text(json.dumps(settings))
        spec = {"kubeconfigSecretRef": {"namespace": DAEMON_NAMESPACE, "name": edge}}
        self._remote = await self._apply("RemoteCluster", edge, spec)
        return self

    async def __aexit__(self, *error):
        if self._process:
            # So that it hands its Lease over.
            self._process.terminate()
            with contextlib.suppress(TimeoutError):
                await until(lambda: self._process.exitcode is not None, timeout=5)
        await super().__aexit__(*error)
        await self._hub.delete(self._remote)

    async def hand_out_token(self, cluster):
        await super().hand_out_token(cluster)
        if cluster == "edge":
            proxy = self._injector.proxies[cluster]
            text = _kubeconfig({cluster: (proxy.url, {"token": proxy.token})})
            await self._hub.apply(m.secret(self._stage.names[cluster], DAEMON_NAMESPACE, {"kubeconfig": text}))

    async def tear_down(self):
        stack = self._stack
        spec = {"targets": [{"ref": self._stage.ref(target)} for target in stack.targets]}
        if self._schedule.refused_first:
            refusals = ("DataWithoutConsent", "OutsideDependent")
            await self._ask(spec, lambda status: any(each["reason"] in refusals for each in status.get("blockers", ())))
            self._stage.evidence.consented = await self._stage.revisions()
        spec |= {"deleteData": stack.needs_consent, "dependents": "Delete" if stack.with_dependents else "Block"}
        spec |= {"liftProtection": stack.needs_lifting}
        await self._ask(spec, lambda status: status.get("phase") == "Completed")

    async def _apply(self, kind, name, spec):
        labels = {"lane": self._stage.namespace}
        return await self._hub.apply(m.manifest(api_version(kind), kind, name, labels=labels, spec=spec))

    async def _ask(self, spec, is_answer):
        obj = await self._apply("Teardown", f"s{self._schedule.seed}-run", spec)
        await until(lambda: self._stage.testimony.of(obj))
        life = self._stage.testimony.of(obj)
        while not is_answer(status := life.obj.get("status", {})):
            if status.get("phase") in ("Completed", "Failed", "Expired"):
                raise Failed("completion", f"the Teardown ended with {status}")
            if self._process and self._reap() not in (None, -signal.SIGKILL):
                raise Failed("crash", f"the daemon exited with {self.exits[-1]}")
            if not self._process:
                self._start("serve", "--config", "settings")
            self._check_patience()
            await asyncio.sleep(0.05)
        if "Traceback" in self.output:
            raise Failed("crash", "a traceback was logged")
