"""python -m tests.faults --schedules 2000 --tally FILE"""

import argparse
import asyncio
import asyncio.sslproto
import gc
import math
import subprocess
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

from tests.faults.campaign import run_campaign
from tests.faults.oracle.checker import PROMISES
from tests.faults.oracle.schedules import make_schedule
from tests.faults.sabotage import sabotaged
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
    parser.add_argument("--sabotage", choices=PROMISES, nargs="+", help="break these promises on purpose instead")
    arguments = parser.parse_args()
    if arguments.sabotage and arguments.tally:
        parser.error("a tally counts only runs of the real product")
    if min(arguments.schedules, arguments.jobs) < 1 or min(arguments.replay or [arguments.seed]) < 0:
        parser.error("--schedules and --jobs must be positive, and seeds not negative")
    return arguments


def chosen_schedules(arguments, tally):
    if arguments.sabotage:
        return sabotaged(arguments.sabotage, arguments.seed)
    passed = {row["seed"] for row in read_tally(tally) if row["verdict"] == "passed"}
    seeds = (seed for seed in range(arguments.seed, arguments.seed + arguments.schedules) if seed not in passed)
    return map(make_schedule, dict.fromkeys(arguments.replay or seeds))


def present_commit():
    return subprocess.check_output(
        ["git", "describe", "--always", "--dirty", "--exclude=*"], cwd=ROOT, text=True
    ).strip()


async def main(arguments, planes, folder):
    tally, commit = arguments.tally or folder / "tally.jsonl", present_commit()
    began, failed = time.monotonic(), []

    def report(result):
        seed = result.schedule.seed
        add_to_tally(tally, commit, result)
        detail = ", ".join(result.struck)
        if result.violations:
            failed.append(seed)
            (folder / f"{seed}.txt").write_text(str(result))
            detail = result.violations[0].text.strip().splitlines()[-1][:200]
        print(f"seed {seed:<5} {result.seconds:5.1f}s  {result.verdict}: {detail}", file=sys.stderr, flush=True)

    print(f"Each failure's story goes to {folder}", file=sys.stderr)
    async with Site(planes, arguments.jobs) as site:
        schedules, end = chosen_schedules(arguments, tally), began + 60 * arguments.minutes
        await run_campaign(site, takewhile(lambda _: time.monotonic() < end, schedules), report)
        strays = site.stray_writes()

    print(*summary(read_tally(tally)), sep="\n")
    print(f"\nThis batch: {time.monotonic() - began:.0f} s, {site.restarts} shared restarts of an API server")
    print(f"Writes outside every schedule: {len(strays)}", *sorted(set(strays)), sep="\n  ")
    if failed and not arguments.sabotage:
        print("\nA seed fixes the stack and the faults, but not the timing.")
        print(f"To replay: python -m tests.faults --replay {' '.join(map(str, sorted(failed)))}")
    return 1 if failed or strays else 0


if __name__ == "__main__":
    arguments = parse_arguments()
    # asyncio gives each TLS connection a buffer of 256 KiB, and a schedule opens about a hundred.
    asyncio.sslproto.SSLProtocol.max_size = 32 * 1024
    gc.freeze()
    gc.set_threshold(50_000, 5, 5)
    with start_planes() as planes:
        sys.exit(asyncio.run(main(arguments, planes, Path(tempfile.mkdtemp(prefix="unwind-campaign-")))))
