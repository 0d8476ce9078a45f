"""python -m tests.faults --schedules 2000 --tally FILE"""

import argparse
import asyncio
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tests.faults.campaign import run_campaign
from tests.faults.oracle.checker import PROMISES
from tests.faults.oracle.schedules import make_schedule
from tests.faults.site import Site, start_planes
from tests.faults.tally import add_to_tally, read_tally, summary
from tests.support.paths import ROOT


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description="Run the fault campaign.")
    parser.add_argument("--schedules", type=int, default=40, help="how many, with consecutive seeds")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--replay", type=int, nargs="+", metavar="SEED", help="run these seeds instead")
    parser.add_argument("--jobs", type=int, default=12, help="how many run side by side")
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no schedule after this long")
    parser.add_argument("--tally", type=Path, help="add the results to this file, and skip the seeds that passed in it")
    parser.add_argument("--sabotage", choices=PROMISES, default="", help="break Unwind on purpose")
    arguments = parser.parse_args()
    if min(arguments.schedules, arguments.jobs) < 1 or min(arguments.replay or [arguments.seed]) < 0:
        parser.error("--schedules and --jobs must be positive, and seeds not negative")
    return arguments


async def main(arguments, planes, folder):
    tally = arguments.tally or folder / "tally.jsonl"
    commit = subprocess.check_output(["git", "describe", "--always", "--dirty", "--exclude=*"], cwd=ROOT, text=True)  # noqa: ASYNC221
    passed = {row["seed"] for row in read_tally(tally) if row["verdict"] == "passed"}
    seeds = arguments.replay or (
        n for n in range(arguments.seed, arguments.seed + arguments.schedules) if n not in passed
    )
    began, failed = time.monotonic(), []

    def report(result):
        seed = result.schedule.seed
        add_to_tally(tally, commit.strip(), result)
        detail = ", ".join(result.struck)
        if result.violations:
            failed.append(seed)
            (folder / f"{seed}.txt").write_text(str(result))
            detail = result.violations[0].text.strip().splitlines()[-1][:200]
        print(f"seed {seed:<5} {result.seconds:5.1f}s  {result.verdict}: {detail}", file=sys.stderr, flush=True)

    print(f"Each failure's story goes to {folder}", file=sys.stderr)
    async with Site(planes, arguments.jobs) as site:
        in_time = takewhile(lambda _: time.monotonic() - began < 60 * arguments.minutes, dict.fromkeys(seeds))
        schedules = (replace(make_schedule(seed), sabotage=arguments.sabotage) for seed in in_time)
        await run_campaign(site, schedules, report)
        strays = site.stray_writes()

    print(*summary(read_tally(tally)), sep="\n")
    print(f"\nThis batch: {time.monotonic() - began:.0f} s, {site.restarts} shared restarts of an API server")
    print(f"Writes outside every schedule: {len(strays)}", *sorted(set(strays)), sep="\n  ")
    if failed:
        sabotage = f" --sabotage {arguments.sabotage}" if arguments.sabotage else ""
        print("\nA seed fixes the stack and the faults, but not the timing.")
        print(f"To replay: python -m tests.faults --replay {' '.join(map(str, sorted(failed)))}{sabotage}")
    return 1 if failed or strays else 0


if __name__ == "__main__":
    arguments = parse_arguments()
    with start_planes() as planes:
        sys.exit(asyncio.run(main(arguments, planes, Path(tempfile.mkdtemp(prefix="unwind-campaign-")))))
