"""Running schedules side by side, each in a lane and behind proxies of its own."""

import asyncio
import contextlib
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.faults.bystanders import Bystanders
from tests.faults.doors import Doors
from tests.faults.network.injector import Injector
from tests.faults.oracle.checker import Violation, check, check_trash
from tests.faults.oracle.schedules import Schedule
from tests.faults.oracle.undo import check_out_of_trash, check_restore
from tests.faults.processes import Failed, Machine
from tests.faults.replicas import Replicas
from tests.faults.site import TaskScope
from tests.faults.stage import Stage


@dataclass
class Result:
    schedule: Schedule
    violations: list = field(default_factory=list)
    struck: Counter = field(default_factory=Counter)
    seconds: float = 0
    story: str = ""

    @property
    def verdict(self):
        return self.violations[0].promise if self.violations else "passed"

    def __str__(self):
        violations = (f"VIOLATION of {promise}: {text}" for promise, text in self.violations)
        return "\n".join([str(self.schedule), *violations, self.story])


async def run_campaign(site, schedules, report):
    """Each lane takes the next schedule as soon as it is free, and calls `report` with the Result."""
    queue = iter(schedules)

    async def work(lane):
        for schedule in queue:
            report(await _run_schedule(site, schedule, lane))

    async with asyncio.TaskGroup() as group:
        for lane in site.lanes:
            group.create_task(work(lane))


async def _run_schedule(site, schedule, lane):
    result, began, tasks = Result(schedule), time.monotonic(), TaskScope()
    stage = Stage(site, schedule, lane, tasks.start)
    injector = Injector(site, schedule, stage, tasks.start)
    with tempfile.TemporaryDirectory(prefix="unwind-faults-") as folder:
        machine = injector.machine = Machine(injector, Path(folder), schedule.sabotage)
        try:
            # In a task of its own, so that a background task's failure cancels only this schedule.
            result.violations = await asyncio.create_task(_judge(site, schedule, stage, injector, machine, tasks))
        except Exception:
            result.violations = [Violation("no verdict", traceback.format_exc())]
        if "Traceback" in (output := machine.output()):
            result.violations.append(Violation("crash", "a traceback was printed"))
    logs = [*injector.log, *(line for proxy in injector.proxies.values() for line in proxy.log)]
    story = [f"{moment - began:7.2f} {text}" for moment, text in sorted(logs)]
    for life in stage.testimony.lives.values():
        status = life.obj.get("status") if life.obj["kind"].startswith("Teardown") else ""
        story.append(f"{life.cluster}:{life.name} {life.revisions} {life.started} {status}")
    result.story = "\n".join([*story, output])
    await stage.clear()
    result.struck, result.seconds = injector.struck, time.monotonic() - began
    return result


async def _judge(site, schedule, stage, injector, machine, tasks):
    parts = (site, schedule, stage, injector, machine)
    doors, bystanders, failures = Doors(*parts), Bystanders(*parts), []
    async with contextlib.AsyncExitStack() as resources:
        for resource in (tasks, *injector.proxies.values(), machine):
            await resources.enter_async_context(resource)
        await stage.build()
        site.on_restart.add(injector.notice_restart)
        resources.callback(site.on_restart.remove, injector.notice_restart)
        with _noting(failures):
            if schedule.replicas:
                await resources.enter_async_context(Replicas(*parts))
            if schedule.refused_first:
                await doors.ask_without_consent()
            if schedule.replicas:
                await bystanders.try_the_guard()
            await doors.tear_down()
        failures += check(await stage.gather_evidence())
        if schedule.stack.trashed and not failures:
            with _noting(failures):
                await _purge(schedule, stage, doors, machine)
        if schedule.restore is not None and not failures:
            with _noting(failures):
                await machine.wait(lambda: injector.is_calm)
                injector.arm(schedule.restore)
                codes = await doors.restore()
                present = await stage.present()
                failures += check_restore(schedule.stack, stage.generated, present, codes)
                failures += check_out_of_trash(stage.evidence, present)
    # What is left of a run that failed is a consequence, and a broken promise is graver than either.
    return sorted(failures, key=lambda violation: violation.promise == "completion")


async def _purge(schedule, stage, doors, machine):
    """Raises Failed at the first broken promise, since a wrong purge may wait for a driver that never acts."""

    def fail_if_broken():
        for violation in check_trash(stage.evidence):
            raise Failed(*violation)

    machine.on_tick.append(fail_if_broken)
    try:
        await (doors.empty_the_trash() if schedule.purges else doors.purge())
    finally:
        machine.on_tick.remove(fail_if_broken)
    await stage.gather_evidence()
    fail_if_broken()


@contextlib.contextmanager
def _noting(failures):
    try:
        yield
    except Failed as failure:
        failures.append(failure.violation)
