"""Running schedules side by side, each in a Namespace and behind proxies of its own."""

import asyncio
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.faults.checker import Violation, check
from tests.faults.doors import Cli, Daemon, Failed
from tests.faults.injector import Injector
from tests.faults.schedules import Schedule
from tests.faults.site import Chores
from tests.faults.stage import Stage
from tests.support import manifests as m


@dataclass
class Result:
    schedule: Schedule
    violations: list = field(default_factory=list)
    struck: Counter = field(default_factory=Counter)
    exits: list = field(default_factory=list)
    seconds: float = 0
    story: str = ""

    @property
    def verdict(self):
        return self.violations[0].promise if self.violations else "passed"

    def __str__(self):
        violations = (f"VIOLATION of {promise}: {text}" for promise, text in self.violations)
        return "\n".join([str(self.schedule), *violations, self.story])


async def run_campaign(site, schedules, jobs, sabotage=None, report=lambda result: None):
    """`sabotage` names an entry of `child.SABOTAGE`."""
    queue, results = list(reversed(schedules)), []

    async def work(lane):
        namespace = f"lane-{lane}"
        for api in site.apis.values():
            await api.apply(m.namespace(namespace))
        while queue:
            results.append(result := await _run_schedule(site, queue.pop(), namespace, sabotage))
            report(result)

    async with asyncio.TaskGroup() as group:
        for lane in range(jobs):
            group.create_task(work(lane))
    return sorted(results, key=lambda result: result.schedule.seed)


async def _run_schedule(site, schedule, namespace, sabotage):
    result, began, chores = Result(schedule), time.monotonic(), Chores()
    stage = Stage(site, schedule, namespace, chores.start)
    injector = Injector(site, schedule, stage, chores.start)
    with tempfile.TemporaryDirectory(prefix="unwind-faults-") as folder:
        kind = Daemon if schedule.door == "daemon" else Cli
        door = injector.door = kind(site, schedule, stage, injector, Path(folder), sabotage)
        try:
            # In a task of its own, so that a chore's failure cancels only this schedule.
            result.violations = await asyncio.create_task(_judge(site, stage, injector, door, chores))
        except Exception:
            result.violations = [Violation("no verdict", traceback.format_exc())]
        logs = [*injector.log, *(line for proxy in injector.proxies.values() for line in proxy.log)]
        story = [f"{moment - began:7.2f} {text}" for moment, text in sorted(logs)]
        story += [
            f"{life.cluster}:{life.name} {life.revisions} {life.started}" for life in stage.testimony.lives.values()
        ]
        result.story = "\n".join([*story, door.output])
    await stage.clear()
    result.struck, result.exits, result.seconds = injector.struck, door.exits, time.monotonic() - began
    return result


async def _judge(site, stage, injector, door, chores):
    async with chores, injector.proxies["hub"], injector.proxies["edge"], door:
        await stage.build()
        site.on_restart.add(injector.notice_restart)
        try:
            await door.tear_down()
            failures = []
        except Failed as failure:
            failures = [failure.violation]
        finally:
            site.on_restart.remove(injector.notice_restart)
        found = check(await stage.gather_evidence())
    # What is left of a run that failed is a consequence, and a broken promise is graver than either.
    return sorted([*failures, *found], key=lambda violation: violation.promise == "completion")
