"""Asking for a teardown as a user would, through the CLI, a Teardown or a TeardownRequest, and for what follows."""

import asyncio
import signal
import time

from tests.faults.api import api_version
from tests.faults.oracle.checker import due_at
from tests.faults.processes import PACKS, Failed
from tests.faults.site import TENANT, daemon_namespace
from tests.faults.witness import until
from tests.support import manifests as m


def _is_refused(status):
    return any(each["reason"] in ("DataWithoutConsent", "OutsideDependent") for each in status.get("blockers", ()))


class Doors:
    """Each public method returns once the work is done, or raises Failed."""

    def __init__(self, site, schedule, stage, injector, machine):
        self._site, self._schedule, self._stack = site, schedule, schedule.stack
        self._stage, self._injector, self._machine = stage, injector, machine
        self._ref, self._edge = stage.manifests.ref, stage.manifests.clusters["edge"]
        self._name = f"s{schedule.seed}-run"

    async def ask_without_consent(self):
        try:
            if self._schedule.door == "cli":
                await self._repeat(self._command(self._stack), (3,))
            else:
                life = await self._submit("Teardown", self._name, {"targets": self._targets(self._stack)})
                await self._await(life, _is_refused)
        finally:
            self._stage.evidence.consented = await self._stage.revisions()

    async def tear_down(self):
        rivals, stack = self._schedule.rivals, self._stack
        self._stage.evidence.asked_at = time.time()
        lead = max([0, *(-rival.delay for rival in rivals)])
        runs = [self._main(lead), *(self._rival(each, n, lead + each.delay) for n, each in enumerate(rivals))]
        tasks = [asyncio.create_task(run) for run in runs]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        deferred = [self._stage.evidence.lives[node] for node in stack.targets if node.deferred]
        await self._machine.wait(lambda: all(life.gone for life in deferred), "the deferred delete is not done")
        for file in self._machine.folder.glob("unwind/runs/*/manifests/*/*"):
            if b'"apiVersion"' in file.read_bytes():
                raise Failed("restore", f"the backup's file {file.name} is not encrypted")

    async def purge(self):
        """Erases what is due, which may be nothing."""
        await self._repeat(["purge", "--cluster", f"{self._edge}=edge", "--yes"], (0,))

    async def empty_the_trash(self):
        """Leaves it to the daemon, if there is one. Otherwise it purges too early, if it can, and again when due."""
        evidence = self._stage.evidence
        lives = {node: evidence.lives[node] for node in self._stack.trashed}

        def is_released():
            return all(life.obj["status"]["phase"] != "Bound" for life in lives.values())

        def is_empty():
            """The reserved volume has been reserved, and every other one is erased."""
            return all(
                "uid" not in life.obj["spec"]["claimRef"] if node.reserved else node in evidence.erased and life.gone
                for node, life in lives.items()
            )

        if not self._schedule.replicas:
            due = max(map(due_at, lives.values()))
            if time.time() < due:
                await self.purge()
            await self._machine.wait(lambda: is_released() and time.time() > due, "a volume is not released")
            await self.purge()
        await self._machine.wait(lambda: is_empty() and self._injector.is_calm, "a volume that is due is not erased")

    async def restore(self):
        """Restores each backup, the latest first. Returns the exit codes."""
        runs = sorted((self._machine.folder / "unwind" / "runs").glob("*/manifests"), key=lambda p: -p.stat().st_mtime)
        sources = [run.parent.name for run in runs] if self._schedule.door == "cli" else [f"teardown/{self._name}"]
        flags = ["--cluster", f"{self._edge}=edge", "--yes", "-n", daemon_namespace(self._stage.lane)]
        return [await self._repeat(["restore", source, *flags], (0, 4)) for source in sources]

    async def _main(self, delay):
        await asyncio.sleep(delay)
        stack = self._stack
        if self._schedule.door == "cli":
            command = self._command(stack) + self._consent_flags() + ["--with-dependents"] * stack.with_dependents
            await self._repeat(command, (0 if stack.doomed.issuperset(stack.targets) else 4,))
        else:
            await self._complete("Teardown", self._name, stack, "Delete" if stack.with_dependents else "Block")

    async def _rival(self, rival, number, delay):
        """A rival may be refused or stopped for what only the main run deletes. A Teardown outwaits that."""
        await asyncio.sleep(delay)
        name = f"s{self._schedule.seed}-rival-{number}"
        if rival.door == "cli":
            await self._machine.run(f"rival-{number}", *self._command(rival.stack), *self._consent_flags())
        elif rival.door == "daemon":
            await self._complete("Teardown", name, rival.stack, "Wait")
        else:
            await asyncio.sleep(self._site.tenants_admitted_at - time.monotonic())
            await self._complete("TeardownRequest", name, rival.stack, "Wait", serviceAccountName=TENANT)

    def _command(self, stack):
        command = ["delete", *map(self._ref, stack.named), "--cluster", f"{self._edge}=edge", "--packs", PACKS, "--yes"]
        command += [f"--host={self._edge}={self._ref(stack.host)}"] if stack.host else []
        # A run may be killed just after its last DELETE.
        return [*command, "--ignore-not-found"]

    def _consent_flags(self):
        flags = ["--delete-data"] * self._stack.needs_consent + ["--lift-protection"] * self._stack.needs_lifting
        return flags + [f"--trash={self._stack.trash}"] * bool(self._stack.trash)

    async def _repeat(self, command, expected):
        """A run that a fault has touched may fail. The first that none touches must not."""
        injector = self._injector
        while True:
            began, calm, writes = time.monotonic(), injector.is_calm, injector.writes_accepted["cli"]
            self._stage.evidence.consents += "--delete-data" in command
            code = await self._machine.run("cli", *command)
            untouched = calm and injector.is_calm and injector.disturbed_at < began
            if code == 3 and injector.writes_accepted["cli"] > writes:
                raise Failed("exit code", "3 says that nothing was changed, and something was")
            # A restore says with 4 that running it again may bring more back.
            may_do_more = command[0] == "restore" and code == 4 and not untouched
            if code in expected and not may_do_more:
                return code
            if untouched or (code in (0, 4) and not may_do_more):
                raise Failed("completion", f"exit code {code} of {command[0]} where {expected} was due")
            if code != -signal.SIGKILL:
                await until(lambda: injector.is_calm, timeout=240)
            # To a new command, whatever has a target's name is that target.
            await injector.twins_created()
            for twin in self._stage.evidence.twins:
                await self._stage.dismiss(twin)

    def _targets(self, stack):
        """With UIDs where someone else may get there first."""
        pinned = self._schedule.rivals or any(fault.kind == "plain delete, free" for fault in self._schedule.faults)
        objects = self._stage.manifests.objects
        return [
            {"ref": self._ref(node)} | ({"uid": objects[node]["metadata"]["uid"]} if pinned else {})
            for node in stack.named
        ]

    async def _complete(self, kind, name, stack, dependents, **spec):
        spec |= {"targets": self._targets(stack), "dependents": dependents}
        spec |= {"deleteData": self._stack.needs_consent, "liftProtection": self._stack.needs_lifting}
        spec |= {"trash": self._stack.trash} if self._stack.trash else {}
        life = await self._submit(kind, name, spec)
        await self._await(life, lambda status: status.get("phase") == "Completed")
        # The CLI would exit with 4. No fault keeps what is to go or deletes what is kept, so neither is ever due.
        if "PlanChanged" in (condition["reason"] for condition in life.obj["status"]["conditions"]):
            raise Failed("completion", f"{name} says that it departed from its plan")

    async def _submit(self, kind, name, spec):
        lane = self._stage.lane
        namespace = lane if kind == "TeardownRequest" else None
        obj = await self._site.apis["hub"].apply(
            m.manifest(api_version(kind), kind, name, namespace, labels={"lane": lane}, spec=spec)
        )
        return await self._stage.life_of(obj)

    async def _await(self, life, is_answer):
        def has_answered():
            status = life.obj.get("status", {})
            if not is_answer(status) and status.get("phase") in ("Completed", "Failed", "Expired"):
                raise Failed("completion", f"{life.name} ended with {status}")
            return is_answer(status)

        await self._machine.wait(has_answered, f"{life.name} is not finished")
