"""A seeded slice of the fault campaign, and proof that its checker can fail. `python -m tests.faults` runs it all."""

import subprocess
import sys
from dataclasses import replace

import pytest

from tests.faults.campaign import run_campaign
from tests.faults.oracle.schedules import WEIGHTS, make_schedule
from tests.faults.site import Site, start_planes

# Between them these ask for every kind of fault but the restart, which would take longer than all the rest.
SLICE = (7, 11, 60, 72, 131, 173, 236, 255)
# For each promise, seeds whose stacks give a broken Unwind the chance to break it.
BREAKABLE = {"order": (18, 23), "kept": (18,), "scope": (117,), "completion": (18,)}


@pytest.fixture(scope="module")
def planes():
    with start_planes() as planes:
        yield planes


async def test_a_slice_of_the_campaign_keeps_every_promise(planes):
    schedules = [make_schedule(seed) for seed in SLICE]
    assert {fault.kind for each in schedules for fault in each.faults} >= WEIGHTS.keys() - {"API server restart"}
    assert {each.door for each in schedules} == {"cli", "daemon"}

    async with Site(planes) as site:
        results = await run_campaign(site, schedules, jobs=6)
        assert site.stray_writes() == []
    for result in results:
        assert not result.violations, str(result)
        assert result.struck, str(result)


@pytest.mark.parametrize("promise", BREAKABLE)
async def test_the_checker_fails_a_broken_unwind(planes, promise):
    schedules = [replace(make_schedule(seed), faults=[]) for seed in BREAKABLE[promise]]
    async with Site(planes) as site:
        results = await run_campaign(site, schedules, jobs=len(schedules), sabotage=promise)
    for result in results:
        assert promise in {violation.promise for violation in result.violations}, str(result)


def test_the_process_that_judges_loads_none_of_the_product(pytestconfig):
    script = "import sys, tests.faults.campaign; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath, text=True).split()
    assert {name.split(".")[1] for name in loaded if name.startswith("orchestrator.")} == {"sandbox"}
