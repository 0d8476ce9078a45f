"""A seeded slice of the fault campaign, and proof that its checker can fail. `python -m tests.faults` runs it all."""

import subprocess
import sys

from tests.faults.campaign import run_campaign
from tests.faults.oracle.checker import PROMISES
from tests.faults.oracle.schedules import HTTP2_FAULTS, WEIGHTS, make_schedule
from tests.faults.sabotage import sabotaged
from tests.faults.site import Site, start_planes

# Between them these have every feature, and every fault but the restart, which would take longer than all the rest.
SLICE = (20, 21, 39, 91, 165, 207, 223, 224, 370, 396, 725)


async def test_a_slice_keeps_every_promise_and_each_sabotage_is_caught():
    """One test, because the schedules mostly wait, and so take less time side by side."""
    schedules = [make_schedule(seed) for seed in SLICE]
    wanted = {*WEIGHTS, *HTTP2_FAULTS} - {"API server restart"}
    assert {fault.kind for each in schedules for fault in each.faults} >= wanted
    assert any(node.stored_in and node.orphaned for each in schedules for node in each.stack.nodes)
    assert {each.purges for each in schedules if each.stack.trashed} == {True, False}
    assert any(node.reserved for each in schedules for node in each.stack.trashed)
    assert {each.door for each in schedules} == {"cli", "daemon"}
    assert {rival.door for each in schedules for rival in each.rivals} == {"cli", "daemon", "tenant"}

    results = []
    with start_planes() as planes:
        async with Site(planes, lanes=10) as site:
            await run_campaign(site, [*schedules, *sabotaged(PROMISES, first_seed=1000)], results.append)
            assert site.stray_writes() == []
    assert len(results) == len(SLICE) + len(PROMISES)
    for result in results:
        if promise := result.schedule.sabotage:
            assert promise in {violation.promise for violation in result.violations}, f"{promise}: {result}"
        else:
            assert result.struck and not result.violations, str(result)


def test_the_process_that_judges_loads_none_of_the_product(pytestconfig):
    script = "import sys, tests.faults.campaign; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True).split()
    assert {name.split(".")[1] for name in loaded if name.startswith("orchestrator.")} == {"sandbox"}
